package actors

import (
	"errors"
	"fmt"
	"testing"

	"actormq/actors/internal/memory"
	"actormq/internal/base/message"
)

// prepareSends prepares an XA branch that sends one message to each destination.
func (p *peer) prepareSends(xid string, destinations ...string) {
	p.w.Helper()
	tx, err := p.BeginBranch(xid)
	same(p.w, "beginning", err, nil)
	for _, destination := range destinations {
		same(p.w, "sending", tx.Publish(p.Client, Send{Msg: text(destination, "a body of some length")}), nil)
	}
	p.PrepareBranch(xid, func(_ bool, err error) { p.outcome(xid)(err) })
	p.poke()
	p.w.settle()
}

func (p *peer) wasRefused(cause error) {
	p.w.Helper()
	p.poke()
	if p.w.settle(); !errors.Is(errors.Join(p.refused...), cause) {
		p.w.Fatalf("got %v, want %v", p.refused, cause)
	}
}

func TestNoWayOfMakingDestinationsPassesTheQuota(t *testing.T) {
	names := []string{"a", "b", "c"}
	for name, create := range map[string]func(*peer){
		"a composite send": func(p *peer) {
			p.Publish(Send{Msg: text("a", ""), Also: []message.Destination{to("b"), to("c")}, Done: p.outcome("")})
		},
		"a composite subscription": func(p *peer) {
			_, err := p.Subscribe(Subscription{Filters: []Filter{{To: to("a")}, {To: to("b")}, {To: to("c")}}})
			p.outcome("")(err)
		},
		"retained messages in a transaction": func(p *peer) {
			tx, _ := p.Begin()
			for _, name := range names {
				m := text("topic://"+name, "kept")
				m.Retain = true
				same(t, "sending", tx.Publish(p.Client, Send{Msg: m}), nil)
			}
			tx.Commit(p.Client, p.outcome(""))
		},
		"scheduled sends": func(p *peer) {
			for _, name := range names {
				p.post(text(name, "", message.ScheduledDelay, "1000"))
			}
		},
		"prepared branches": func(p *peer) {
			for _, name := range names {
				p.prepareSends(name, name)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := newWorld(t, 1, Settings{Quota: Quota{Destinations: 2}}).anonymous()
			create(p)
			p.wasRefused(ErrQuota)
		})
	}
}

type mayNotCreate struct{}

func (mayNotCreate) Allows(action Action, _ message.Destination) bool    { return action != Create }
func (mayNotCreate) AllowsAll(action Action, _ message.Destination) bool { return action != Create }

func TestAPrepareMeetsTheChecksThatItsCommitIsSpared(t *testing.T) {
	p := newWorld(t, 1, Settings{}).connect(Login{Access: mayNotCreate{}})
	p.prepareSends("x", "new")
	p.wasRefused(ErrDenied)

	p = newWorld(t, 1, Settings{Quota: Quota{DiskBytes: 10}}).anonymous()
	p.prepareSends("x", "q")
	p.wasRefused(ErrQuota)

	p = newWorld(t, 1, Settings{Policies: []Policy{{Topic: "t", MaxCount: 1, WhenFull: Refuse}}}).connect(device("d"))
	p.feed("topic://t")
	p.send("topic://t", "in the way")
	p.prepareSends("x", "topic://t")
	p.wasRefused(ErrQuota)
}

func TestMemoryDoesNotFollowTheNumberOfSlowConsumers(t *testing.T) {
	const quota, consumers = 1 << 20, 12
	for _, kind := range []string{"queue", "topic"} {
		t.Run(kind, func(t *testing.T) {
			w := newWorld(t, 1, Settings{Quota: Quota{MemoryBytes: quota}})
			producer, bodies := w.anonymous(), numbers(64, 32<<10)
			var readers []*reader
			for i := range consumers {
				name := fmt.Sprint(kind, "://", i)
				r := w.anonymous().read(name).expect()
				r.peer.congested, readers = true, append(readers, r)
				for _, body := range bodies {
					producer.send(name, body)
				}
			}
			held := w.group.state.Memory.Used()
			if sent := int64(consumers * 2 << 20); held > sent/2 {
				t.Fatalf("%d of %d bytes are in memory", held, sent)
			}
			for _, r := range readers {
				r.peer.congested = false
				r.expect(bodies...).ackAll()
			}
			same(t, "bytes at hand", w.memoryFor(memory.Queued), 0)
			w.audit()
		})
	}
}

func TestAForwarderMovesMessagesOnAtTheDiskQuota(t *testing.T) {
	w := newWorld(t, 1, Settings{Quota: Quota{DiskBytes: 3500}})
	w.anonymous().send("in", numbers(3, 1000)...)
	p := w.anonymous()
	r := p.read("in").expect(numbers(3, 1000)...)
	tx, _ := p.Begin()
	tx.Ack(r.Consumer, One(1))
	same(t, "sending", tx.Publish(p.Client, Send{Msg: text("out", numbers(1, 1000)[0])}), nil)
	tx.Commit(p.Client, p.outcome("commit"))
	r.expect()
	same(t, "commits", len(p.confirmed), 1)
	w.audit()
}

func TestAMessageCanGoToTheBackOfItsOwnFullQueue(t *testing.T) {
	w := newWorld(t, 1, Settings{Policies: []Policy{{Queue: "q", MaxCount: 2}}})
	p := w.anonymous()
	p.send("q", "1", "2")
	r := p.read("q").expect("1", "2")
	tx, _ := p.Begin()
	tx.Ack(r.Consumer, One(1))
	same(t, "sending", tx.Publish(p.Client, Send{Msg: text("q", "1 again")}), nil)
	tx.Commit(p.Client, p.outcome("commit"))
	r.expect("1 again")
	w.audit()
}
