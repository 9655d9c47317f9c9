package actors

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"actormq/actors/internal/record"
	"actormq/persistence"
)

// leadership is a store as its leader sees it. Once it is cut off, nothing that it is asked to confirm comes back.
type leadership struct {
	persistence.Store
	cutOff   bool
	outvoted bool // its barriers fail, and it has yet to be told why
	waiting  []func(error)
	failed   func(error)
}

type leadersHandle struct {
	persistence.Handle
	of *leadership
}

func (l *leadership) Open(id persistence.GroupID) (persistence.Handle, error) {
	h, err := l.Store.Open(id)
	return leadersHandle{h, l}, err
}

func (l *leadership) depose() {
	l.failed(persistence.ErrDeposed)
	for _, done := range l.waiting {
		done(persistence.ErrDeposed)
	}
}

func (h leadersHandle) OnFailure(failed func(error)) { h.of.failed = failed }

func (h leadersHandle) Submit(batch persistence.Batch, done func(persistence.Index, error)) {
	if !h.of.cutOff {
		h.Handle.Submit(batch, done)
	} else if done != nil {
		h.of.waiting = append(h.of.waiting, func(err error) { done(0, err) })
	}
}

func (h leadersHandle) Barrier(done func(error)) {
	switch {
	case h.of.outvoted:
		done(persistence.ErrDeposed)
	case h.of.cutOff:
		h.of.waiting = append(h.of.waiting, done)
	default:
		h.Handle.Barrier(done)
	}
}

// lead starts the group again, on a node of a cluster.
func (w *world) lead() *leadership {
	w.broker.CloseGroup("g")
	w.settle()
	l, options := &leadership{Store: w.store}, w.broker.Options
	options.Store, options.Cluster = l, &Cluster{Node: func() uint8 { return 1 }, Name: func() string { return "c" }}
	w.broker = NewBroker(options)
	var err error
	w.group, err = w.broker.OpenGroup("g", 1, w.settings)
	same(w, "opening", err, nil)
	w.settle()
	return l
}

func TestALeaderThatIsCutOffConfirmsNothingEvenIfItWritesNothing(t *testing.T) {
	outcome := func(confirm func()) func(error) {
		return func(err error) {
			if err == nil {
				confirm()
			}
		}
	}
	login := func(as Login) func(*peer, func()) {
		return func(p *peer, confirm func()) {
			if other, _ := p.w.dial(as); p.w.settledWith(other) {
				confirm()
			}
		}
	}
	for name, ask := range map[string]func(p *peer, confirm func()){
		"a send that nobody subscribes to": func(p *peer, confirm func()) {
			p.Publish(Send{Msg: text("topic://nobody", "a"), Done: outcome(confirm)})
		},
		"a send to a plain subscriber": func(p *peer, confirm func()) {
			p.Publish(Send{Msg: text("topic://plain", "a"), Done: outcome(confirm)})
		},
		"an empty transaction": func(p *peer, confirm func()) {
			tx, _ := p.Begin()
			tx.Commit(p.Client, outcome(confirm))
		},
		"a branch that is prepared empty": func(p *peer, confirm func()) {
			_, _ = p.BeginBranch(fmt.Sprint(p.w.host.Now()))
			p.PrepareBranch(fmt.Sprint(p.w.host.Now()), func(_ bool, err error) { outcome(confirm)(err) })
		},
		"a receipt":                 func(p *peer, confirm func()) { p.After(confirm) },
		"a ping":                    func(p *peer, confirm func()) { p.AfterAcks(confirm) },
		"a login without a session": login(Login{}),
		"a session's return":        login(device("d0")),
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 0, Settings{})
			l := w.lead()
			w.sessions(1, "topic://a")
			w.anonymous().read("topic://plain")
			p, confirmed := w.anonymous(), 0
			for _, l.cutOff = range []bool{false, true} {
				ask(p, func() { confirmed++ })
				p.poke()
				w.settle()
			}
			l.depose()
			w.settle()
			same(t, "confirmations, of one before the cut and one after", confirmed, 1)
		})
	}
}

// settledWith reports whether a peer that has just dialled gets in.
func (w *world) settledWith(p *peer) bool {
	w.settle()
	return p.greeting != nil && p.closedBy == nil
}

func TestADeposedLeaderDoesNotTellAnOperatorThatAQueueIsMissing(t *testing.T) {
	w := newWorld(t, 0, Settings{})
	w.lead().outvoted = true
	if err := w.group.Pause(t.Context(), "queue://made-since", false); err == nil || errors.Is(err, ErrNotFound) {
		t.Fatalf("got %v", err)
	}
}

func TestADeposedLeaderClosesItsGroupAndDoesNotLoadItAgain(t *testing.T) {
	w := newWorld(t, 0, Settings{})
	l := w.lead()
	p, idle := w.anonymous(), w.connect(device("idle"))
	p.send("work", "kept")
	l.cutOff = true
	p.send("work", "in doubt")
	l.depose()
	w.host.Run(time.Minute)
	same(t, "the sender was told", errors.Is(p.closedBy, ErrGroupMoved), true)
	same(t, "the other was told", errors.Is(idle.closedBy, ErrGroupMoved), true)
	same(t, "confirmed", fmt.Sprint(p.confirmed), "[kept]")
	same(t, "open", w.broker.IsOpen("g"), false)
	same(t, "outages", len(w.broker.Outages()), 0)
	same(t, "accounts of memory", w.broker.shared.Memory.Groups(), 0)

	w.lead()
	w.anonymous().read("work").expect("kept")
}

func TestHandshakesKeepTheirOrderUnderALeaderWhoseClockIsBehind(t *testing.T) {
	w := newWorld(t, 0, Settings{})
	resume := func(set record.Handshake) []record.Handshake {
		p := w.connect(device("d"))
		p.SetMark(set)
		p.poke()
		w.settle()
		return p.greeting.Marks
	}
	w.host.Run(time.Hour)
	resume(9)
	w.host = nil // so the next one starts at the epoch
	w.restart()
	resume(5)
	w.restart()
	same(t, "the order", fmt.Sprint(resume(1)), "[9 5]")
}

func TestASendsConfirmationDoesNotOvertakeAnEarlierReply(t *testing.T) {
	w := newWorld(t, 0, Settings{})
	w.lead()
	p := w.anonymous()
	var got []string
	note := func(reply string) func() { return func() { got = append(got, reply) } }
	p.AfterAcks(note("ping"))
	p.Flush() // so that the next finds a barrier under way
	p.AfterAcks(note("subscription"))
	p.Publish(Send{Msg: text("topic://nobody", "a"), Done: func(error) { note("send")() }})
	p.Flush()
	w.settle()
	same(t, "replies", fmt.Sprint(got), "[ping subscription send]")
}
