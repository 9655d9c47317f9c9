package actors

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"actormq/actors/backlog"
	"actormq/internal/base/message"
	"actormq/persistence"
	"actormq/persistence/keys"
)

// smallSteps makes a fan-out to a hundred sessions take several batches.
var smallSteps = Settings{Quota: Quota{MemoryBytes: 256 << 10}}

func (p *peer) transact(messages ...*message.Message) {
	tx, err := p.Begin()
	same(p.w, "beginning", err, nil)
	for _, m := range messages {
		same(p.w, "sending", tx.Publish(p.Client, Send{Msg: m}), nil)
	}
	tx.Commit(p.Client, p.outcome("commit"))
	p.poke()
}

func texts(destination string, bodies []string) (messages []*message.Message) {
	for _, body := range bodies {
		messages = append(messages, text(destination, body))
	}
	return messages
}

func TestAMessageIsStoredOnceHoweverManyGetIt(t *testing.T) {
	long := strings.Repeat("x", 2000)
	for name, send := range map[string]func(*peer){
		"a body":          func(p *peer) { p.send("topic://t.a", long) },
		"a name":          func(p *peer) { p.send("topic://t."+long, "") },
		"a header":        func(p *peer) { p.post(text("topic://t.a", "", "name", long)) },
		"a virtual topic": func(p *peer) { p.send("topic://VirtualTopic.t", long) },
		"a composite send": func(p *peer) {
			p.Publish(Send{Msg: text("a", long), Also: []message.Destination{to("b"), to("c"), to("d")}})
		},
		"dead letters": func(p *peer) {
			m := text("topic://VirtualTopic.t", long)
			m.Expires = p.w.group.state.Now() + 10
			p.post(m)
		},
		"a non-persistent one": func(p *peer) {
			m := text("topic://t.a", long)
			m.Persistent = false
			p.post(m)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1, Settings{})
			w.sessions(20, "topic://t.>")
			p := w.anonymous()
			for i := range 20 {
				p.read(fmt.Sprint("Consumer.", i, ".VirtualTopic.t")).Close(0)
			}
			send(p)
			p.poke()
			w.audit()
			copies := 0
			for _, record := range slices.Concat(w.stored(keys.Message), w.stored(keys.Shared)) {
				copies += strings.Count(string(record.Value), long)
			}
			same(t, "times that it is stored", copies, 1)
			w.restart()
			for i := range 20 {
				w.connect(device(fmt.Sprint("d", i))).feed()
			}
			all := w.anonymous().read(">")
			w.settle()
			all.ackAll()
			w.audit()
		})
	}
}

func TestTheLastCopyTakesItsSharedMessageWithIt(t *testing.T) {
	w := newWorld(t, 1, Settings{})
	w.sessions(10, "topic://t")
	body := strings.Repeat("x", 1000)
	w.anonymous().send("topic://t", body)
	for i := range 10 {
		same(t, "shared messages", len(w.stored(keys.Shared)), 1)
		if i%3 == 0 {
			w.restart()
		}
		if i == 4 { // a session that is discarded lets go too
			w.connect(Login{ClientID: "d4", Session: &SessionOptions{Fresh: true}})
		} else {
			w.connect(device(fmt.Sprint("d", i))).feed().expect(body).ackAll()
		}
		w.audit()
	}
	same(t, "bytes on disk", w.counts().DiskBytes, 0)
}

func TestAFanOutStaysWithinItsStepsAndTheMemoryQuota(t *testing.T) {
	const sessions = 600 // which makes the topic wide
	bodies := numbers(30, 900)
	for name, send := range map[string]func(*peer){
		"pipelined":  func(p *peer) { p.post(texts("topic://t", bodies)...) },
		"transacted": func(p *peer) { p.transact(texts("topic://t", bodies)...) },
		"scheduled": func(p *peer) {
			for _, body := range bodies {
				p.post(text("topic://t", body, message.ScheduledDelay, "20"))
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1, Settings{Quota: Quota{MemoryBytes: 1 << 20}})
			w.sessions(sessions, "topic://t")
			send(w.anonymous())
			var most int64
			for w.pending(fmt.Sprint("session://d", sessions-1)) < int64(len(bodies)) {
				if most = max(most, w.group.state.Memory.Used()); !w.host.Step() {
					w.host.Run(time.Millisecond)
				}
				if w.counts().FanOutBytes > w.group.state.Memory.Limit()/4 {
					t.Fatalf("%d bytes of work are in progress", w.counts().FanOutBytes)
				}
			}
			if most > 1<<20 {
				t.Fatalf("it took %d bytes of memory", most)
			}
			w.connect(device("d7")).feed().expect(bodies...)
			w.audit()
		})
	}
}

func TestAFanOutIsWholeOrAbsentAfterACrashAtAnyStep(t *testing.T) {
	const sessions = 100
	bodies, whole, absent := numbers(3, 200), 0, 0
	for steps := 0; ; steps += 3 {
		w := newWorld(t, uint64(steps), smallSteps)
		w.sessions(sessions, "topic://t")
		p := w.anonymous()
		p.send("in", "cause")
		in := p.read("in").expect("cause")
		tx, _ := p.Begin()
		tx.Ack(in.Consumer, One(1))
		for _, m := range append(texts("topic://t", bodies), text("out", "effect")) {
			same(t, "sending", tx.Publish(p.Client, Send{Msg: m}), nil)
		}
		tx.Commit(p.Client, p.outcome("commit"))
		p.poke()
		for i := 0; i < steps && w.host.Step(); i++ {
		}
		confirmed := len(p.confirmed) == 2
		w.restart()
		w.anonymous().send("topic://t", "later")
		want := []string{"later"}
		if w.pending("in") == 0 {
			whole, want = whole+1, append(slices.Clone(bodies), "later")
		} else {
			absent++
			same(t, "confirmed, yet absent", confirmed, false)
		}
		same(t, "the effect, with its cause gone", w.pending("out"), 1-w.pending("in"))
		for i := range sessions {
			same(t, "a session's copies", w.pending(fmt.Sprint("session://d", i)), int64(len(want)))
		}
		w.connect(device("d99")).feed().expect(want...)
		if w.audit(); confirmed {
			break
		}
	}
	if whole < 3 || absent == 0 {
		t.Fatalf("%d crashes left it whole, and %d absent", whole, absent)
	}
}

// halfway starts a transaction's fan-out, and stops with its first step on disk.
func halfway(w *world, p *peer, messages ...*message.Message) {
	p.transact(messages...)
	for len(w.stored(keys.FanOut)) == 0 {
		same(w, "a fan-out in steps", w.host.Step(), true)
	}
	w.store.HoldSyncs()
}

func TestAFilterThatIsAddedDuringAFanOutGetsNoneOfIt(t *testing.T) {
	for _, crash := range []bool{false, true} {
		w := newWorld(t, 1, smallSteps)
		w.sessions(100, "topic://t")
		late := w.connect(device("late")).feed()
		halfway(w, w.anonymous(), texts("topic://t", numbers(5, 0))...)
		same(t, "adding", late.Add(from("topic://t")[0], RetainedNever), nil)
		w.store.ReleaseSyncs()
		for len(w.stored(keys.Filter)) == 100 {
			w.host.Step()
		}
		if same(t, "still in steps", len(w.stored(keys.FanOut)), 1); crash {
			w.restart()
		}
		w.audit()
		same(t, "the late one's copies", w.pending("session://late"), 0)
		same(t, "another's", w.pending("session://d99"), 5)
	}
}

func TestOthersPassAFanOutButCannotTakeItsRoom(t *testing.T) {
	settings := smallSteps
	settings.Policies = []Policy{{Subscriber: "d99", MaxCount: 5, WhenFull: Refuse}}
	w := newWorld(t, 1, settings)
	w.sessions(100, "topic://t")
	w.connect(device("d99")).feed("topic://own").peer.Close(nil)
	other := w.anonymous()
	halfway(w, w.anonymous(), texts("topic://t", numbers(5, 0))...)
	other.post(text("q", "passes"), text("topic://own", "has no room"))
	w.store.ReleaseSyncs()
	for len(other.confirmed)+len(other.refused) < 2 {
		w.host.Step()
	}
	same(t, "still in steps", w.counts().SteppedFanOuts, 1)
	other.wasRefused(ErrQuota)
	same(t, "the limited session's copies", w.pending("session://d99"), 5)
	w.audit()
}

func TestTheLastRetainedValueIsTheLastToArrive(t *testing.T) {
	w := newWorld(t, 1, smallSteps)
	w.sessions(100, "topic://wide")
	reader := w.connect(device("r")).feed("topic://state")
	old, fresh := text("topic://state", "old"), text("topic://state", "new")
	old.Retain, fresh.Retain = true, true
	other := w.anonymous()
	halfway(w, w.anonymous(), append(texts("topic://wide", numbers(5, 0)), old)...)
	other.post(fresh)
	w.store.ReleaseSyncs()
	reader.expect("old", "new")
}

func TestTheDiskQuotaCountsEveryCopy(t *testing.T) {
	w := newWorld(t, 1, Settings{Quota: Quota{DiskBytes: 20_000}, WhenFull: Refuse})
	w.sessions(100, "topic://t")
	p := w.anonymous()
	p.send("topic://t", numbers(10, 900)...)
	same(t, "confirmed", len(p.confirmed), 20_000/(100*stubBytes+950))
	w.audit()
}

func TestASendThatTheDiskCannotHoldStopsNothingElse(t *testing.T) {
	w := newWorld(t, 1, Settings{WhenFull: Refuse})
	w.store.SetCapacity(3 << 20)
	p := w.anonymous()
	p.send("q", "before", strings.Repeat("x", 4<<20), "after")
	p.wasRefused(persistence.ErrFull)
	p.read("q").expect("before", "after")
}

func TestALargeMessageIsInMemoryOnce(t *testing.T) {
	w := newWorld(t, 1, Settings{})
	body := strings.Repeat("x", largeBytes)
	w.anonymous().send("q", body)
	w.restart()
	first := w.anonymous().open(Subscription{Filters: from("q"), Browse: true}).expect(body)
	second := w.anonymous().open(Subscription{Filters: from("q"), Browse: true}).expect(body)
	same(t, "where its body is", &first.got[0].Msg.Body[0], &second.got[0].Msg.Body[0])
}

func TestRoomThatALargeMessageLeftIsThereAtOnce(t *testing.T) {
	for seed := range uint64(10) {
		w := newWorld(t, seed, Settings{Quota: Quota{DiskBytes: largeBytes * 3 / 2}, WhenFull: Refuse})
		p, body := w.anonymous(), strings.Repeat("x", largeBytes)
		p.send("q", body)
		r := p.read("q").expect(body)
		r.Ack(One(1))
		p.send("q", body)
		same(t, "refusals", len(p.refused), 0)
	}
}

func TestAStalledPlainSubscriberHoldsNoProducer(t *testing.T) {
	const count = 1200
	for name, settings := range map[string]Settings{
		"at the disk quota":    {Quota: Quota{DiskBytes: 1 << 20}, WhenFull: Refuse},
		"under a policy":       {Policies: []Policy{{Topic: "dash", MaxCount: 20}}},
		"on a disk that fills": {},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1, settings)
			if name == "on a disk that fills" {
				w.store.SetCapacity(3 << 20)
			}
			stalled, p, bodies := w.anonymous().read("topic://dash"), w.anonymous(), numbers(count, 10_000)
			stalled.peer.congested = true
			for _, body := range bodies {
				p.send("topic://dash", body)
				if quota := settings.Quota.DiskBytes; quota > 0 && w.counts().DiskBytes > quota {
					t.Fatalf("%d bytes are on disk", w.counts().DiskBytes)
				}
			}
			p.send("unrelated", strings.Repeat("x", 200_000))
			same(t, "confirmed", len(p.confirmed), count+1)
			stalled.peer.congested = false
			stalled.peer.poke()
			w.settle()
			same(t, "delivered or counted", int64(len(stalled.got))+w.removed(backlog.OverLimit), count)
			same(t, "the newest", string(stalled.got[len(stalled.got)-1].Msg.Body), bodies[count-1])
			same(t, "in order", slices.IsSortedFunc(stalled.got, func(a, b Delivery) int { return cmp.Compare(a.Msg.ID.Sequence, b.Msg.ID.Sequence) }), true)
			if w.removed(backlog.OverLimit) == 0 {
				t.Fatal("nothing was dropped")
			}
			w.audit()
		})
	}
}
