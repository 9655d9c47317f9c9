package actors

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

// churn has consumers of two queues do all that they can, at any point in one another's work.
type churn struct {
	*world
	random  *rand.Rand
	workers []*worker
	// Each message is waiting, out or done. One that is refused waits in the dead-letter queue.
	fates map[string]string
}

type worker struct {
	*reader
	holding  []Delivery
	busy     bool // with a commit
	prefetch int
}

func (c *churn) hire() *worker {
	k := &worker{reader: &reader{peer: c.anonymous()}}
	queue := []string{"a", "b", "*"}[c.random.IntN(3)]
	spec := Subscription{Filters: from(queue), Prefetch: c.random.IntN(3) * 3, Exclusive: c.random.IntN(8) == 0}
	if c.random.IntN(3) == 0 {
		spec.Filters = where(queue, "side = '1'")
	}
	spec.Deliver = func(d *Delivery) Answer {
		c.move(*d, "waiting", "out")
		k.holding = append(k.holding, *d)
		return Held
	}
	var err error
	k.prefetch = spec.Prefetch
	k.Consumer, err = k.peer.Subscribe(spec)
	same(c, "subscribing", err, nil)
	k.peer.poke()
	return k
}

func (c *churn) move(d Delivery, from, to string) {
	body := string(d.Msg.Body)
	same(c, "message "+body, c.fates[body], from)
	c.fates[body] = to
}

func (c *churn) post(p *peer) {
	for range 1 + c.random.IntN(6) {
		body := fmt.Sprint(len(c.fates))
		m := text([]string{"a", "b"}[c.random.IntN(2)], body, "side", fmt.Sprint(c.random.IntN(2)))
		if m.Priority = uint8(c.random.IntN(3)); c.random.IntN(4) == 0 {
			m.Edit().GroupID = fmt.Sprint(c.random.IntN(3))
		}
		c.fates[body] = "waiting"
		p.post(m)
	}
}

func (c *churn) settleOne(k *worker) {
	i := c.random.IntN(len(k.holding))
	d := k.holding[i]
	k.holding = slices.Delete(k.holding, i, i+1)
	tx, _ := k.peer.Begin()
	committed := func(err error) { k.busy = false; same(c, "committing", err, nil) }
	fate := "waiting"
	switch c.random.IntN(7) {
	case 0:
		k.Release(One(d.Tag), true)
	case 1:
		k.Nack(One(d.Tag), "")
	case 2:
		tx.Nack(k.Consumer, One(d.Tag), "")
		k.busy = true
		tx.Commit(k.peer.Client, committed)
	case 3:
		tx.Ack(k.Consumer, One(d.Tag))
		k.holding, fate = append(k.holding, d), "out"
	case 4:
		tx.Ack(k.Consumer, One(d.Tag))
		k.busy, fate = true, "done"
		tx.Commit(k.peer.Client, committed)
	default:
		k.Ack(One(d.Tag))
		fate = "done"
	}
	tx.Rollback()
	c.move(d, "out", fate)
}

func (c *churn) dismiss(k *worker) {
	for _, d := range k.holding {
		c.move(d, "out", "waiting")
	}
	k.peer.Close(nil)
}

func (c *churn) act(producer *peer) {
	i := c.random.IntN(len(c.workers))
	k := c.workers[i]
	switch n := c.random.IntN(40); {
	case n < 4:
		c.post(producer)
	case n == 4:
		_ = c.tree.Crash([]string{"/groups/g/queues/a", "/groups/g/queues/b", "/groups/g"}[c.random.IntN(3)]) // unless it is down already
	case n == 5:
		next := c.hire()
		c.dismiss(k)
		c.workers[i] = next
	case n == 6:
		k.peer.congested = !k.peer.congested
	case n == 7:
		c.host.Run(time.Second)
	case n < 14 && k.prefetch == 0:
		if k.Allow(c.random.IntN(3)); n < 11 {
			k.Drain(func() {})
		}
	case len(k.holding) > 0 && !k.busy:
		c.settleOne(k)
	}
	k.peer.poke()
	for range c.random.IntN(6) {
		c.host.Step()
	}
}

func TestChurnLeavesEachMessageInOnePlace(t *testing.T) {
	for seed := range uint64(20) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			settings := Settings{Policies: []Policy{{Queue: "b", Prioritize: true, RetryOnNack: true}}}
			c := &churn{world: newWorld(t, seed, settings), random: rand.New(rand.NewPCG(seed, 0)), fates: map[string]string{}}
			c.group.broker.DebugFaults = false // which would give every consumer a filter
			producer := c.anonymous()
			c.workers = []*worker{c.hire(), c.hire(), c.hire()}
			for range 600 {
				c.act(producer)
			}
			for _, k := range c.workers {
				c.dismiss(k)
			}
			last := producer.read(">")
			c.host.Run(2 * DefaultRetryMaxDelay)
			for _, d := range last.got {
				c.move(d, "waiting", "done")
			}
			for body, fate := range c.fates {
				same(t, "in the end, message "+body, fate, "done")
			}
			last.ackAll()
			c.audit()
		})
	}
}
