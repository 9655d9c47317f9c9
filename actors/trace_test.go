package actors

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"actormq/actors/internal/state"
	"actormq/actors/internal/trace"
	"actormq/internal/base/host/seeded"
	"actormq/internal/base/message"
)

// act runs an operator's call that has to succeed, once all is quiet.
func (w *world) act(call func() error) {
	w.Helper()
	w.settle()
	w.operate(func() { same(w, "the operator's call", call(), nil) })
}

func (w *world) trace(query TraceQuery) (answer TraceAnswer) {
	w.Helper()
	if query.Limit == 0 {
		query.Limit = 20
	}
	w.act(func() (err error) {
		answer, err = w.group.Trace(w.Context(), query, w.host.Now().Add(time.Minute))
		return err
	})
	return answer
}

// expectFates checks each story, the newest first, as "STATE HOLDER, STATE HOLDER". A holder is an address or a client, if there is one.
func (w *world) expectFates(query TraceQuery, want ...string) TraceAnswer {
	w.Helper()
	answer := w.trace(query)
	var got []string
	for _, story := range answer.Items {
		var fates []string
		for _, e := range story.Fates {
			holder := e.Address
			if holder == "" && e.Client != story.Sender {
				holder = e.Client
			}
			fates = append(fates, strings.TrimSpace(e.State+" "+holder))
		}
		got = append(got, strings.Join(fates, ", "))
	}
	if !slices.Equal(got, want) {
		w.Fatalf("%+v:\n got %q\nwant %q\n%+v", query, got, want, answer.Items)
	}
	return answer
}

func (w *world) expectFate(m *message.Message, want, words string) {
	w.Helper()
	if story := w.expectFates(TraceQuery{ID: m.PublicID()}, want).Items[0]; !strings.Contains(fmt.Sprint(story.Fates), words) {
		w.Fatalf("%+v lacks %q", story.Fates, words)
	}
}

func (p *peer) publish(m *message.Message) *message.Message {
	p.post(m)
	p.w.settle()
	return m
}

// smallTrace leaves the trace room for a few hundred events.
var smallTrace = Settings{Quota: Quota{MemoryBytes: 4 << 20}}

// pushOut makes a small trace forget what has gone well.
func (w *world) pushOut() {
	p := w.anonymous()
	r := p.read("noise")
	for range 3 {
		p.send("noise", numbers(500, 0)...)
		r.ackAll()
	}
}

func TestTheTraceNamesWhatEndedWithASession(t *testing.T) {
	for why, end := range map[string]func(*world){
		"nobody came back": func(w *world) { w.host.Run(time.Minute) },
		"clean session": func(w *world) {
			w.connect(Login{ClientID: "dev", Session: &SessionOptions{Fresh: true}})
		},
		"ada deleted": func(w *world) {
			w.act(func() error { return w.group.DeleteBacklog(w.Context(), "session://dev", "ada") })
		},
	} {
		for _, meanwhile := range []func(*world){(*world).settle, (*world).pushOut, (*world).restart} {
			w := newWorld(t, 1, smallTrace)
			dev := w.connect(Login{ClientID: "dev", Session: &SessionOptions{Expiry: 30 * time.Second}})
			dev.feed("topic://cmd.>")
			dev.Close(nil)
			m := w.anonymous().publish(text("topic://cmd.x", "reboot"))
			meanwhile(w)
			query := TraceQuery{Client: "dev", Destination: "cmd/x"}
			w.expectFates(query, "waiting session://dev")
			end(w)
			w.expectFate(m, "deleted session://dev", why)
			w.pushOut()
			same(t, "it is named", w.expectFates(query, "deleted session://dev").Items[0].ID, m.PublicID())
			w.restart()
			same(t, "only the count is stored", w.expectFates(query, "deleted session://dev").Items[0].ID, "")
			w.expectFates(TraceQuery{ID: m.PublicID()})
		}
	}
}

func TestTheTraceShowsWhatADeviceMissed(t *testing.T) {
	w := newWorld(t, 1, smallTrace)
	backend, dev := w.connect(Login{ClientID: "backend"}), w.connect(device("dev"))
	dev.feed("topic://command.dev")
	w.sessions(1, "topic://audited.>")
	backend.publish(text("topic://cmd.dev", "misspelt"))
	backend.publish(text("topic://cmd.other", "not its own"))
	backend.publish(text("topic://audited.dev", "for another"))
	dev.publish(text("topic://up", "its own"))

	answer := w.expectFates(TraceQuery{Client: "dev", Direction: ToClient}, "unmatched dev", "unrouted")
	same(t, "its filters", answer.Filters[0].Destination, "topic://command.dev")
	same(t, "missed", answer.Items[0].Missed && answer.Items[1].Missed, true)
	same(t, "from it", w.expectFates(TraceQuery{Client: "dev", Direction: FromClient}, "unrouted").Items[0].Destination, "topic://up")
	w.expectFates(TraceQuery{Client: "dev", Destination: "cmd/other"}, "unrouted")

	w.pushOut()
	answer = w.expectFates(TraceQuery{Client: "dev", Direction: ToClient}, "unrouted")
	same(t, "it says how far it sees", answer.Forgotten && answer.FailuresSince < answer.Items[0].At && answer.Items[0].At < answer.Since, true)
	w.restart()
	answer = w.expectFates(TraceQuery{Client: "dev"})
	same(t, "it sees back to the start", !answer.Forgotten && answer.Since > answer.FailuresSince-1 && answer.Since > seeded.Epoch.UnixMilli()+1000, true)
}

func TestTheTraceFollowsAPlainSubscribersCopies(t *testing.T) {
	w := newWorld(t, 1, smallTrace)
	p, dev := w.anonymous(), w.connect(Login{ClientID: "dev", Session: &SessionOptions{Fresh: true}})
	r := dev.open(Subscription{Filters: from("topic://cmd"), Prefetch: 1})
	r.skips = func(d *Delivery) bool { return string(d.Msg.Body) == "too large" }
	large, acked := p.publish(text("topic://cmd", "too large")), p.publish(text("topic://cmd", "1"))
	r.ackAll()
	sent, unsent := p.publish(text("topic://cmd", "2")), p.publish(text("topic://cmd", "3"))
	w.expectFate(large, "dropped dev", "undeliverable")
	w.expectFate(acked, "settled dev", "consumed")
	w.expectFate(sent, "delivered dev", "awaits")
	w.expectFate(unsent, "waiting dev", "in memory")
	dev.Close(io.EOF)
	w.expectFate(sent, "dropped dev", "connection")
	w.expectFate(unsent, "dropped dev", "connection")
	w.pushOut()
	w.expectFates(TraceQuery{Client: "dev", Destination: "cmd"}, "dropped dev", "dropped dev", "dropped dev")

	quick := w.connect(Login{ClientID: "quick"})
	_, err := quick.Subscribe(Subscription{Filters: from("topic://news"), Prefetch: 10, Deliver: func(*Delivery) Answer { return Consumed }})
	same(t, "subscribing", err, nil)
	volatile := text("topic://news", "x")
	volatile.Persistent, volatile.QoS = false, 0
	w.expectFate(p.publish(volatile), "settled quick", "QoS 0")
}

func TestTheTraceTellsRetainedMessagesApart(t *testing.T) {
	w := newWorld(t, 1, Settings{})
	p := w.anonymous()
	retain := func(body string) *message.Message {
		m := text("topic://state", body)
		m.Retain = true
		return p.publish(m)
	}
	plain, first, second := p.publish(text("topic://state", "plain")), retain("1"), retain("2")
	w.expectFate(first, "unrouted, replaced topic://state", second.PublicID())
	w.expectFate(second, "unrouted, retained topic://state", "")
	w.act(func() error { return w.group.DeleteRetained(w.Context(), "state", "") })
	w.expectFates(TraceQuery{Destination: "state"}, "unrouted, deleted topic://state", "unrouted, replaced topic://state", "unrouted")
	w.expectFate(plain, "unrouted", "matched nothing")

	emptied := retain("3")
	retain("")
	w.expectFate(emptied, "unrouted, deleted topic://state", "empty")
	last := text("topic://state", "4")
	last.Retain, last.Expires = true, w.host.Now().Add(time.Minute).UnixMilli()
	p.publish(last)
	w.restart()
	w.expectFate(last, "retained topic://state", "")
	w.host.Run(time.Minute)
	w.expectFate(last, "expired topic://state", "")
}

func TestTheTracePagesFromTheNewest(t *testing.T) {
	for _, meanwhile := range []func(*world){(*world).settle, (*world).pushOut, (*world).restart} {
		w := newWorld(t, 1, smallTrace)
		w.sessions(2, "topic://cmd")
		var want, got []string
		for range 4 {
			p := w.anonymous()
			for range 50 {
				m := text("topic://cmd", "x")
				p.post(m)
				want = append(want, m.PublicID())
			}
			w.settle()
		}
		slices.Reverse(want)
		meanwhile(w)
		for _, query := range []TraceQuery{{Client: "d1", Limit: 30}, {Destination: "cmd", Limit: 70}} {
			for got = nil; len(got) == 0 || query.Cursor != ""; {
				page := w.trace(query)
				for _, story := range page.Items {
					got = append(got, story.ID)
				}
				query.Cursor = page.Next
				same(t, "complete", page.Complete, page.Next == "")
			}
			same(t, "all, once, in order", strings.Join(got, " "), strings.Join(want, " "))
		}
	}
}

func TestABroadcastIsTracedForOneClient(t *testing.T) {
	w := newWorld(t, 1, Settings{})
	w.sessions(150, "topic://all")
	m := w.anonymous().publish(text("topic://all", "x"))
	story := w.trace(TraceQuery{ID: m.PublicID()}).Items[0]
	same(t, "a part, and marked so", fmt.Sprint(len(story.Fates), story.OtherCopies), "100 50")
	same(t, "the others", w.expectFates(TraceQuery{ID: m.PublicID(), Client: "d99"}, "waiting session://d99").Items[0].OtherCopies, 149)
	w.expectFates(TraceQuery{ID: m.PublicID(), Client: "stranger"}, "unmatched stranger")
	w.restart()
	same(t, "complete", w.expectFates(TraceQuery{ID: m.PublicID(), Client: "d99"}, "waiting session://d99").Items[0].Complete, false)
}

func TestTheTraceGivesEachEndItsOwnFate(t *testing.T) {
	w := newWorld(t, 1, Settings{
		Limits: Limits{QueuedMessages: 1},
		Policies: []Policy{
			{Queue: "newest", MaxCount: 1, WhenFull: DropNewest}, {Queue: "oldest", MaxCount: 1, WhenFull: DropOldest}, {Queue: "full", MaxCount: 1, WhenFull: Refuse},
		},
	})
	p := w.connect(Login{ClientID: "sender"})
	two := func(destination string) (first, second *message.Message) {
		return p.publish(text(destination, "1")), p.publish(text(destination, "2"))
	}
	w.sessions(1, "topic://cmd")
	_, second := two("topic://cmd")
	w.expectFate(second, "dropped session://d0", "backlog was full")
	same(t, "its send", w.trace(TraceQuery{ID: second.PublicID()}).Items[0].Events[0].Detail, "1 subscriber had no room for it")
	_, second = two("newest")
	w.expectFate(second, "dropped queue://newest", "newest")
	first, _ := two("oldest")
	w.expectFate(first, "dropped queue://oldest", "over its limit")
	_, second = two("full")
	w.expectFate(second, "refused", "queue://full")

	p.publish(text("once", "1", message.DuplicateID, "same"))
	w.expectFate(p.publish(text("once", "2", message.DuplicateID, "same")), "duplicate", "")
	w.anonymous().open(Subscription{Filters: where("topic://picky", "colour = 'red'")})
	w.expectFate(p.publish(text("topic://picky", "x", "colour", "blue")), "unrouted", "selector")

	later := p.publish(text("later", "x", message.ScheduledDelay, "5000"))
	w.expectFate(later, "scheduled", "due at")
	w.host.Run(5 * time.Second)
	w.expectFate(later, "waiting queue://later", "")
	w.act(func() error { return w.group.DeleteBacklog(w.Context(), "later", "ada") })
	w.expectFate(later, "deleted queue://later", "ada")

	undone := text("q", "x")
	tx, err := p.Begin()
	same(t, "sending", errors.Join(err, tx.Publish(p.Client, Send{Msg: undone})), nil)
	tx.Rollback()
	w.expectFate(undone, "rolled-back", "")

	prepared := text("q", "x")
	tx, err = p.BeginBranch("xid")
	same(t, "sending", errors.Join(err, tx.Publish(p.Client, Send{Msg: prepared})), nil)
	p.PrepareBranch("xid", func(bool, error) {})
	p.poke()
	w.expectFate(prepared, "prepared", "")
	w.restart()
	w.expectFate(prepared, "prepared", "")
	p = w.anonymous()
	p.RollbackBranch("xid", func(error) {})
	p.poke()
	w.expectFate(prepared, "rolled-back", "")
}

func TestTheTraceSaysWhatItHasForgotten(t *testing.T) {
	w := newWorld(t, 1, smallTrace)
	p := w.anonymous()
	stored, plain := p.read("q"), p.read("topic://t")
	first, second := p.publish(text("q", "x")), p.publish(text("topic://t", "x"))
	stored.ackAll()
	plain.ackAll()
	w.expectFate(first, "settled queue://q", "")
	for range trace.MaxSteps { // which leaves the sends, and the making of their copies
		w.group.state.Update(nil, func(tx *state.Txn) { w.group.state.Trace.Step(tx.Now, trace.Step{Kind: trace.Settled}) })
	}
	w.expectFate(first, "unknown queue://q", "no longer knows")
	w.expectFate(second, "unknown", "no longer knows")
}

func TestADropByTheBoundOnOfflineSessionsIsNotLaidToAPolicy(t *testing.T) {
	w := newWorld(t, 1, Settings{Limits: Limits{QueuedMessages: 1}, Policies: []Policy{{Topic: "cmd", MaxAge: time.Hour, WhenFull: DropNewest}}})
	w.sessions(1, "topic://cmd")
	p := w.anonymous()
	p.publish(text("topic://cmd", "1"))
	w.expectFate(p.publish(text("topic://cmd", "2")), "dropped session://d0", "the session was offline")
}

func TestTheTraceSearchesAFleetThatItCannotListAtOnce(t *testing.T) {
	const fleet = 2500
	w := newWorld(t, 1, Settings{})
	w.sessions(fleet, "topic://all")
	p := w.anonymous()
	p.publish(text("topic://all", "x"))
	p.send("deep", numbers(3, 0)...)
	m := p.publish(text("deep", "x"))
	w.host.Run(time.Second)
	w.restart()
	w.expectFates(TraceQuery{ID: m.PublicID()}, "waiting queue://deep")
}
