package actors

import (
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"actormq/actors/backlog"
	"actormq/actors/internal/memory"
	"actormq/actors/internal/state"
	"actormq/internal/base/message"
	"actormq/persistence/keys"
)

func TestNothingIsConfirmedBeforeItsSync(t *testing.T) {
	retained := text("topic://state", "x")
	retained.Retain = true
	for name, act := range map[string]func(p *peer, held *reader, done func(error)){
		"queue send": func(p *peer, _ *reader, done func(error)) { p.Publish(Send{Msg: text("other", "x"), Done: done}) },
		"durable copy": func(p *peer, _ *reader, done func(error)) {
			p.Publish(Send{Msg: text("topic://kept", "x"), Done: done})
		},
		"retained": func(p *peer, _ *reader, done func(error)) { p.Publish(Send{Msg: retained.Clone(), Done: done}) },
		"QoS 2 receipt": func(p *peer, _ *reader, done func(error)) {
			p.Publish(Send{Msg: text("topic://t", "x"), Mark: 7, Done: done})
		},
		"subscription": func(p *peer, _ *reader, done func(error)) {
			p.open(Subscription{Filters: from("topic://t"), Name: "new", Durable: true})
			p.After(func() { done(nil) })
		},
		"ping after an ack": func(p *peer, held *reader, done func(error)) {
			held.Ack(One(1))
			p.AfterAcks(func() { done(nil) })
		},
		"unkept send after an ack": func(p *peer, held *reader, done func(error)) {
			held.Ack(One(1))
			p.Publish(Send{Msg: text("topic://t", "x"), Done: done})
		},
		"rejection": func(p *peer, held *reader, done func(error)) {
			held.Reject(One(1), "")
			p.After(func() { done(nil) })
		},
		"commit": func(p *peer, held *reader, done func(error)) {
			tx, _ := p.Begin()
			tx.Ack(held.Consumer, One(1))
			tx.Commit(p.Client, done)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1, Settings{})
			p := w.connect(device("d"))
			p.feed("topic://kept")
			p.send("q", "held")
			held := p.read("q").expect("held")
			w.store.HoldSyncs()
			act(p, held, p.outcome(name))
			p.poke()
			w.host.Run(time.Minute)
			same(t, "confirmations while the disk is slow", len(p.confirmed), 1)
			w.store.ReleaseSyncs()
			w.settle()
			same(t, "confirmations after the sync", len(p.confirmed), 2)
		})
	}
}

func TestARepeatIsNotConfirmedBeforeItsOriginalIsSynced(t *testing.T) {
	w := newWorld(t, 1, Settings{})
	first, second := w.anonymous(), w.anonymous()
	w.store.HoldSyncs()
	for _, p := range []*peer{first, second} {
		p.post(text("q", "a", message.DuplicateID, "1"))
		w.settle()
	}
	same(t, "confirmations while the disk is slow", len(second.confirmed), 0)
	w.store.ReleaseSyncs()
	second.read("q").expect("a")
	same(t, "confirmations", len(second.confirmed), 1)
}

func TestAFailedSyncIsNeverConfirmed(t *testing.T) {
	w := newWorld(t, 1, Settings{})
	p := w.anonymous()
	w.store.FailSyncs(io.ErrShortWrite)
	p.send("q", "a", "b")
	same(t, "confirmed", len(p.confirmed), 0)
	same(t, "refused", len(p.refused), 2)
}

func TestWhatNobodyKeepsCostsNoSync(t *testing.T) {
	w := newWorld(t, 1, Settings{})
	p := w.anonymous()
	plain, before := p.read("topic://t"), w.store.Syncs()
	p.send("topic://t", "a")
	plain.expect("a").ackAll()
	same(t, "syncs", w.store.Syncs(), before)
}

// TestCrashesLoseAndRepeatNothing crashes actors at seeded moments, with sends and deliveries in flight.
func TestCrashesLoseAndRepeatNothing(t *testing.T) {
	victims := []string{"/groups/g/queues/q", "/groups/g/topics/t.0", "/groups/g/topics/t.1", "/groups/g/sessions/phone",
		"/groups/g/subscriptions/app:feed", "/groups/g", "/groups"}
	for seed := range uint64(40) {
		w, random := newWorld(t, seed, Settings{}), rand.New(rand.NewPCG(seed, 1))
		sender, phone, app := w.anonymous(), w.connect(device("phone")), w.connect(Login{ClientID: "app"})
		readers := []*reader{
			app.open(Subscription{Filters: from("q"), Prefetch: 5}), phone.feed("topic://t.*"), app.read("topic://t.>"),
			app.open(Subscription{Filters: from("topic://t.*"), Name: "feed", Durable: true, Prefetch: 3}),
		}
		bodies, crashes := numbers(150, 0), 0
		for _, body := range bodies {
			sender.post(text("q", body), text(fmt.Sprint("topic://t.", random.IntN(2)), body))
			for range random.IntN(12) {
				w.host.Step()
			}
			r := readers[random.IntN(len(readers))]
			switch span := Through(Tag(random.IntN(len(r.got) + 1))); random.IntN(8) {
			case 0:
				if w.tree.Crash(victims[random.IntN(len(victims))]) == nil {
					crashes++
				}
			case 1:
				w.host.Run(time.Duration(random.IntN(300)) * time.Millisecond)
			case 2:
				tx, _ := r.peer.Begin()
				tx.Ack(r.Consumer, span)
				tx.Commit(r.peer.Client, func(error) {})
			default:
				r.Ack(span)
			}
			r.peer.poke()
		}
		w.host.Run(10 * time.Second)
		for _, r := range readers {
			for before := -1; len(r.got) > before; {
				before = len(r.got)
				r.ackAll()
			}
			var got []string
			for _, d := range r.got {
				got = append(got, string(d.Msg.Body))
			}
			if !slices.Equal(got, bodies) || r.peer.closedBy != nil || crashes == 0 {
				t.Fatalf("seed %d, after %d crashes (closed by %v): %v", seed, crashes, r.peer.closedBy, got)
			}
		}
		same(t, "confirmed", len(sender.confirmed), 2*len(bodies))
		same(t, "left in the store", len(w.stored(keys.Message)), 0)
		w.audit()
	}
}

func TestUnacknowledgedMessagesReturnInOrderAndFlagged(t *testing.T) {
	w := newWorld(t, 1, Settings{})
	p := w.anonymous()
	p.send("q", "a", "b", "c", "d")
	r := p.read("q").expect("a", "b", "c", "d")
	r.Ack(One(2))
	r.Close(3)
	p.read("q").expect("a+", "c+", "d")
	w.restart()
	w.anonymous().read("q").expect("a+", "c+", "d+").ackAll()
	w.audit()
}

func TestAPoisonMessageIsDeadLettered(t *testing.T) {
	for _, destination := range []string{"q", "topic://t"} {
		w := newWorld(t, 1, Settings{})
		p := w.anonymous()
		r := p.read(destination)
		p.post(text(destination, "before"), text(destination, "poison", CrashProperty, "yes"), text(destination, "after"))
		w.host.Run(5 * time.Second)
		if len(r.got) != 2 || string(r.got[1].Msg.Body) != "after" || p.closedBy != nil {
			t.Fatalf("%s: got %d messages; closed by %v", destination, len(r.got), p.closedBy)
		}
		same(t, "origin", p.read(DefaultDeadLetterQueue).expect("poison").got[0].Msg.Head().Original, to(destination))
		w.audit()
	}
}

func TestASlowSubscriberWaitsOnDiskAndSlowsNobody(t *testing.T) {
	w := newWorld(t, 1, Settings{SlowSubscriberBytes: 5 << 20})
	sender, stalled := w.anonymous(), w.anonymous()
	slow, quick := stalled.read("topic://t"), sender.read("topic://t")
	stalled.congested = true
	bodies := numbers(200, 100_000)
	for _, body := range bodies {
		sender.send("topic://t", body)
	}
	quick.expect(bodies...)
	if owed := w.memoryFor(memory.Queued); owed > overflowAtBytes+200_000 || w.counts().DiskBytes < 15_000_000 {
		t.Fatalf("%d bytes wait in memory, and %d on disk", owed, w.counts().DiskBytes)
	}
	for range 30 {
		volatile := text("topic://t", strings.Repeat("v", 100_000))
		volatile.Persistent = false
		sender.post(volatile)
		w.settle()
	}
	dropped := int(w.counts().Removed[backlog.Slow])
	stalled.congested = false
	stalled.poke()
	w.settle()
	same(t, "non-persistent messages delivered or counted", len(slow.got)-len(bodies)+dropped, 30)
	same(t, "some were dropped", dropped > 0 && len(w.stored(keys.Removal)) > 0, true)
	slow.got = slices.DeleteFunc(slow.got, func(d Delivery) bool { return !d.Msg.Persistent })
	slow.expect(bodies...).ackAll()
	same(t, "bytes on disk", w.counts().DiskBytes, 0)
	stalled.Close(nil)
	w.audit()
	same(t, "bytes owed", w.memoryFor(memory.Queued), 0)
}

func TestALargeBodyIsStoredOnce(t *testing.T) {
	w := newWorld(t, 1, Settings{})
	for _, id := range numbers(5, 0) {
		p := w.connect(device(id))
		p.feed("topic://firmware")
		p.Close(nil)
	}
	image := strings.Repeat("x", 50_000)
	w.anonymous().send("topic://firmware", image)
	size := 0
	for _, record := range append(w.stored(keys.Message), w.stored(keys.Body)...) {
		size += len(record.Value)
	}
	same(t, "stored once", size < 2*len(image), true)
	w.restart()
	for _, id := range numbers(4, 0) {
		w.connect(device(id)).feed().expect(image).ackAll()
		w.audit()
	}
	w.connect(Login{ClientID: "4", Session: &SessionOptions{Fresh: true}})
	w.audit()
	same(t, "records left", len(w.stored(keys.Body))+len(w.stored(keys.BodyUse))+len(w.stored(keys.BodyFreed))+len(w.stored(keys.Dead)), 0)
}

func TestNonPersistentMessagesAreGoneAtARestart(t *testing.T) {
	w := newWorld(t, 1, Settings{})
	p, volatile := w.anonymous(), text("q", "volatile")
	volatile.Persistent = false
	p.post(volatile, text("q", "kept"))
	w.settle()
	w.restart()
	same(t, "pending", w.queueAt("q").Count, 1)
	w.audit()
	w.anonymous().read("q").expect("kept")
}

func TestIdleActorsArePassivatedAndComeBack(t *testing.T) {
	w := newWorld(t, 1, Settings{})
	phone, sender := w.connect(device("phone")), w.anonymous()
	phone.feed("topic://t")
	phone.Close(nil)
	sender.send("topic://t", "a")
	w.host.Run(2 * time.Minute)
	same(t, "the session is active", w.queueAt("session://phone").queue.Ref.Active(), false)
	w.group.state.Topics().Each(func(_ state.View, to message.Destination, topic *state.Topic) {
		same(t, to.Name+" is active", topic.Ref != nil && topic.Ref.Active(), false)
	})
	sender.send("topic://t", "b")
	same(t, "woken by a message", w.queueAt("session://phone").queue.Ref.Active(), false)
	w.connect(device("phone")).feed().expect("a", "b")
}
