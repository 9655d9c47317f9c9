package state

import (
	"slices"
	"sync/atomic"

	"actormq/actors/backlog"
	"actormq/actors/internal/fifo"
	"actormq/actors/internal/record"
	"actormq/actors/internal/routing"
	"actormq/actors/internal/trace"
	"actormq/internal/base/selector"
)

// Consumer is a subscription as the rest of the group sees it.
type Consumer struct {
	Endpoint *Endpoint
	Owner    Owner
	// Subscriber has its topic filters, unless it is a named subscription. Its connection sets it, in a Txn.
	Subscriber *Subscriber
	Spec       *Subscription
	InFlight   atomic.Int32 // unsettled deliveries at its last flush
	// Wide is set once it reads many queues, which then keep less at hand.
	Wide      atomic.Bool
	Delivered atomic.Int64

	number  uint64
	place   uint64 // see Place
	links   []*Link
	linkOf  map[*Queue]*Link   // the same, once there are many
	replays fifo.Rare[*Replay] // in the order of sending; some may have ended
	queues  *queueFilters      // nil unless it has asked for some
	opening fifo.Rare[Copy]    // what a plain one is to get before all else
}

// queueFilters are a consumer's share of the group's subscriptions that no subscriber accounts for.
type queueFilters struct {
	count    int
	names    nameCost // what they are charged
	patterns []*queuePattern
}

// Subscription is what a consumer asks for.
type Subscription struct {
	Filters []record.Filter
	Name    string
	ID      string
	// These are as in the client's request.
	Session, Global, Durable, Shared bool
	Browse, Exclusive, Retroactive   bool
	Priority, Prefetch               int
}

// queuePattern is a consumer's wish for every queue that matches, present or to come.
type queuePattern struct {
	consumer *Consumer
	filter   record.Filter
}

// Link joins a consumer to one queue.
type Link struct {
	Consumer *Consumer
	Queue    *Queue
	Selector *selector.Selector
	ID       uint64 // rises with the time of linking
	Owner    Owner
	// Grant replaces the stored one, for a member of a shared subscription. Its connection changes it, under the lock.
	Grant *backlog.Grant

	Returns  atomic.Int64 // messages that it has given back
	InFlight atomic.Int32 // those that it held at the last flush
	// Dormant says that its queue had no actor and nothing to dispatch. The link need not attach until an actor starts, and asks.
	Dormant bool

	closed bool
}

// Consumes reports whether the link takes messages from its queue.
func (l *Link) Consumes(View) bool { return !l.closed && !l.Consumer.Spec.Browse }

// Links returns the consumer's open links, the newest last.
func (c *Consumer) Links(View) []*Link { return c.links }

// QueueFilters is the number of queues, and patterns of them, that it asked for.
func (c *Consumer) QueueFilters(View) int {
	if c.queues == nil {
		return 0
	}
	return c.queues.count
}

// Link joins the consumer to a queue, unless it is linked already or the queue is gone.
func (c *Consumer) Link(tx *Txn, q *Queue, f record.Filter) {
	const manyLinks = 16
	l := c.linkTo(q)
	if l == nil && q.deleted {
		return
	}
	if l == nil {
		l = &Link{Consumer: c, Queue: q, Selector: f.Selector, ID: tx.g.NewID(), Dormant: q.dormant()}
		q.links, c.links = append(q.links, l), append(c.links, l)
		if c.linkOf != nil {
			c.linkOf[q] = l
		} else if len(c.links) == manyLinks {
			c.linkOf = make(map[*Queue]*Link)
			for _, l := range c.links {
				c.linkOf[l.Queue] = l
			}
			c.Wide.Store(true)
		}
		if !c.Spec.Browse {
			q.join(tx)
			q.consumersChanged(tx, l)
		}
	}
	if f.Share != "" {
		l.Grant = routing.GrantOf(f)
	}
}

// Relink joins the consumer to the new, empty queue that takes the place of a deleted one which it had named.
func (l *Link) Relink(tx *Txn) {
	l.Consumer.Link(tx, tx.namedQueue(l.Queue.Name), record.Filter{Selector: l.Selector})
}

func (c *Consumer) linkTo(q *Queue) *Link {
	if c.linkOf != nil {
		return c.linkOf[q]
	}
	if i := slices.IndexFunc(c.links, func(l *Link) bool { return l.Queue == q }); i >= 0 {
		return c.links[i]
	}
	return nil
}

// Unlink closes some of its links. A shared subscription may end here.
func (c *Consumer) Unlink(tx *Txn, links []*Link) {
	for _, l := range links {
		l.closed = true
		if delete(c.linkOf, l.Queue); !c.Spec.Browse {
			l.Queue.part(tx)
			l.Queue.consumersChanged(tx, nil)
		}
	}
	c.links = slices.DeleteFunc(c.links, func(l *Link) bool { return l.closed })
}

// Finish takes a link that holds nothing any more off its queue, and reports whether the queue's actor has to be told.
func (l *Link) Finish(tx *Txn) (tell bool) {
	q := l.Queue
	q.links = without(q.links, l)
	if q.noteUse(tx); !q.dormant() {
		return true
	}
	if progress := q.progress(tx.g); progress.Reserved != 0 { // what comes from now on has not gone out
		progress.Reserved = 0
		q.SaveProgress(tx, &progress)
	}
	return false
}

// Adopt moves a shared subscription's QoS 2 message into the member's stored session,
// since its handshake has to be finished by this client and no other.
func (l *Link) Adopt(tx *Txn, e backlog.Entry) {
	own := l.Consumer.Subscriber.Queue
	if own.deleted {
		l.Queue.Discard(tx, &e, backlog.Deleted, "its session was deleted")
		return
	}
	if l.Queue.deleted {
		e.Shared = 0 // the janitor may have let go of it
	}
	if tx.add(own, sameAs(&e), l.Grant); e.Earlier() > 0 { // another member may have had it
		added := tx.touch(own).added
		adopted := &added[len(added)-1]
		adopted.Returns, adopted.Returned = int32(e.Earlier()), true
		own.SaveReturns(tx, adopted.Pos, adopted.Returns)
	}
	tx.g.Trace.Step(tx.Now, trace.Step{ID: e.Msg.ID, Place: trace.In(l.Queue.Identity, e.Pos), Kind: trace.PassedOn})
	l.Queue.Consume(tx, e.Slot)
}

// Close takes a consumer without links out of the group. A durable subscription or a stored session stays.
func (c *Consumer) Close(tx *Txn) {
	g := tx.g
	c.adviseAll(tx.View, false)
	c.Endpoint.consumers = without(c.Endpoint.consumers, c)
	if asked := c.queues; asked != nil {
		g.subscribed -= asked.count
		g.charge(asked.names, -1)
		for _, p := range asked.patterns {
			g.queuePatterns.Remove(p.filter.To.Name, p)
		}
	}
	for _, r := range c.replays.All() {
		r.reader = nil
	}
	if s := c.Subscriber; s != nil && s.Queue == nil {
		s.removeAll(tx)
		if g.index.RemovePlain(s.rank); s.overflow != nil {
			s.overflow.Delete(tx, "its subscriber left, and was not durable")
		}
	}
}
