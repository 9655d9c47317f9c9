package state

import (
	"sync/atomic"

	"actormq/actors/backlog"
	"actormq/actors/internal/memory"
	"actormq/actors/internal/record"
	"actormq/actors/internal/routing"
	"actormq/internal/base/message"
)

// Filter is one of a subscriber's.
type Filter struct {
	record.Filter
	Subscriber *Subscriber
}

// Subscriber is where topic messages go: into a queue, or straight to a plain consumer.
type Subscriber struct {
	Queue *Queue // nil for a plain one

	rank     uint64
	client   string             // whose sends NoLocal leaves out
	unstored routing.List       // its filters, unless its row in the catalog has them
	replays  map[string]*Replay // by the filter's name
	*plain                      // nil if it has a queue

	// Drops are recorded at most once a second, each with the earlier ones that had its reason.
	unrecordedSlow, unrecordedOverLimit int32
	dropRecordedAt                      int64
}

// plain is what a subscriber without a queue has instead.
type plain struct {
	Consumer *Consumer

	owedBytes atomic.Int64 // on their way to it, or waiting there
	staged    []Copy
	// The Txn in the making has given it so much, staged and in bursts. Both are charged when that is sealed.
	stagedBytes, burstBytes int64
	overflow                *Queue
}

// SubscriberStatus is a subscriber as it stands.
type SubscriberStatus struct {
	Client    string
	Filters   int
	OwedBytes int64
	Overflow  *Queue // nil if it has never been that far behind
	DroppedAt int64  // within a second of when it last missed a message
}

// Status returns it.
func (s *Subscriber) Status(v View) SubscriberStatus {
	status := SubscriberStatus{Client: s.client, Filters: s.list(v.g).Len(), DroppedAt: s.dropRecordedAt}
	if s.plain != nil {
		status.OwedBytes, status.Overflow = s.owedBytes.Load(), s.overflow
	}
	return status
}

// subscriberOf returns a route's, loading it if need be. It is nil if its queue has been deleted.
func (g *Group) subscriberOf(r *Route) *Subscriber {
	if r.Plain != nil {
		return r.Plain
	}
	if q := g.queue(r.Rank); q != nil {
		return q.Subscriber
	}
	return nil
}

// String names the subscriber in the trace.
func (s *Subscriber) String() string {
	if s.Queue != nil {
		return s.Queue.String()
	}
	return "client://" + s.client
}

// Copy is a topic message for a plain subscriber.
type Copy struct {
	Msg   *message.Message
	Grant *backlog.Grant
}

// Bytes is what it counts as: the message, and the memory around it.
func (c Copy) Bytes() int64 { return int64(c.Msg.Size() + c.Msg.Overhead()) }

// BytesOf adds up what copies count as.
func BytesOf(copies []Copy) (bytes int64) {
	for _, c := range copies {
		bytes += c.Bytes()
	}
	return bytes
}

// enlist is called before the Txn gives a plain subscriber anything.
func (s *Subscriber) enlist(tx *Txn) {
	if s.staged == nil && s.burstBytes == 0 {
		tx.subscribers = append(tx.subscribers, s)
	}
}

// seal charges for what the Txn has given it, and puts the staged copies behind the bursts.
func (s *Subscriber) seal(tx *Txn) {
	if s.Owe(tx.g, s.stagedBytes+s.burstBytes); s.staged != nil {
		tx.copies = append(tx.copies, &Copies{Consumer: s.Consumer, Items: s.staged, Bytes: s.stagedBytes})
	}
	s.staged, s.stagedBytes, s.burstBytes = nil, 0, 0
}

// Owe counts copies that a plain subscriber has yet to deliver; a negative number takes them off. It needs no lock.
func (s *Subscriber) Owe(g *Group, bytes int64) {
	s.owedBytes.Add(bytes)
	g.Memory.Add(memory.Queued, bytes)
}
