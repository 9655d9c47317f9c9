package actors

import (
	"errors"
	"strings"
	"testing"
	"time"

	"actormq/actors/internal/memory"
)

// refuseFirst has a transaction refuse the first of two deliveries, acknowledge both, and send to "out".
func refuseFirst(w *world) (*reader, *Tx) {
	p := w.anonymous()
	p.send("in", "1", "2")
	r := p.read("in").expect("1", "2")
	tx, err := p.Begin()
	same(w, "beginning", err, nil)
	tx.Nack(r.Consumer, One(1), "no good")
	tx.Ack(r.Consumer, Through(2))
	same(w, "sending", tx.Publish(p.Client, Send{Msg: text("out", "result")}), nil)
	return r, tx
}

func TestANackIsPartOfItsTransaction(t *testing.T) {
	w := newWorld(t, 1, Settings{})
	r, tx := refuseFirst(w)
	tx.Commit(r.peer.Client, r.peer.outcome("commit"))
	r.expect()
	same(t, "confirmed", strings.Join(r.peer.confirmed, " "), "1 2 commit")
	same(t, "staged bytes", w.memoryFor(memory.Staged), 0)
	w.restart()
	w.anonymous().read("in").expect()
	w.anonymous().read(DefaultDeadLetterQueue).expect("1")
	w.audit()
}

func TestANackIsUndoneWithACommitThatFails(t *testing.T) {
	w := newWorld(t, 1, Settings{Policies: []Policy{{Queue: "out", MaxCount: 1, WhenFull: Refuse}}})
	w.anonymous().send("out", "in the way")
	r, tx := refuseFirst(w)
	tx.Commit(r.peer.Client, r.peer.outcome("commit"))
	r.peer.wasRefused(ErrQuota)
	r.peer.Close(nil)
	w.anonymous().read(DefaultDeadLetterQueue).expect()
	w.anonymous().read("in").expect("1+", "2+")
	w.audit()
}

func TestANackRetriesOnlyOnceItsTransactionCommits(t *testing.T) {
	w := newWorld(t, 1, Settings{Policies: []Policy{{Queue: "in", RetryOnNack: true}}})
	r, tx := refuseFirst(w)
	w.host.Run(time.Minute)
	r.expect()
	tx.Commit(r.peer.Client, r.peer.outcome("commit"))
	r.expect()
	w.host.Run(DefaultRetryDelay)
	r.expect("1+").ackAll()
	w.audit()
}

func TestAHeldTransactionGivesItsMemoryToAConsumerThatCouldMakeRoom(t *testing.T) {
	w := newWorld(t, 1, Settings{Quota: Quota{MemoryBytes: 1 << 20}, Policies: []Policy{{Queue: "in", MaxCount: 1}}})
	w.anonymous().send("in", "first")
	r, large := w.anonymous().read("in").expect("first"), strings.Repeat("x", 400<<10)
	producers := []*peer{w.anonymous(), w.anonymous()}
	for _, p := range producers {
		p.transact(text("in", large))
	}
	w.settle()
	refused := func() int { return len(producers[0].refused) + len(producers[1].refused) }
	sendAndRollBack := func(p *peer) error {
		tx, _ := p.Begin()
		defer w.settle()
		defer tx.Rollback()
		return tx.Publish(p.Client, Send{Msg: text("out", large[:100<<10])})
	}

	same(t, "the consumer is refused", errors.Is(sendAndRollBack(r.peer), ErrQuota), true)
	w.host.Run(time.Minute)
	same(t, "a mere producer is refused", errors.Is(sendAndRollBack(w.anonymous()), ErrQuota), true)
	same(t, "given up for a young hold, or for a producer", refused(), 0)

	same(t, "the consumer is refused again", errors.Is(sendAndRollBack(r.peer), ErrQuota), true)
	same(t, "given up", refused(), 1)
	same(t, "its next try", sendAndRollBack(r.peer), nil)
	r.ackAll()
	w.settle()
	same(t, "committed", len(producers[0].confirmed)+len(producers[1].confirmed), 1)
	w.audit()
}
