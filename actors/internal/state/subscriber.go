package state

import (
	"iter"
	"strings"
	"sync/atomic"

	"actormq/actors/backlog"
	"actormq/actors/internal/memory"
	"actormq/actors/internal/record"
	"actormq/actors/internal/routing"
	"actormq/internal/base/message"
)

// Filter is a subscriber's filter as the index has it.
type Filter = routing.Filter[*Subscriber]

// ownFilter is the same as its subscriber has it.
type ownFilter struct {
	Filter
	shared *Queue // if it has a Share
	during uint64 // the fan-out in steps that was running when it was added
}

// Subscriber is where topic messages go: into a queue, or straight to a plain consumer.
type Subscriber struct {
	// One of these is set.
	Queue    *Queue
	Consumer *Consumer

	rank    uint64
	client  string // whose sends NoLocal leaves out
	filters filterSet
	replays map[string]*Replay // by the filter's name

	// For a plain consumer:
	owedBytes   atomic.Int64 // on their way to it, or waiting there
	staged      []Copy
	stagedBytes int64
	overflow    *Queue
	// Drops are recorded at most once a second.
	unrecordedDrops int64
	dropRecordedAt  int64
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
func (s *Subscriber) Status(View) SubscriberStatus {
	return SubscriberStatus{s.client, len(s.filters), s.owedBytes.Load(), s.overflow, s.dropRecordedAt}
}

// Filters yields its filters. The subscriber may be nil.
func (s *Subscriber) Filters(View) iter.Seq[*record.Filter] {
	return func(yield func(*record.Filter) bool) {
		for i := 0; s != nil && i < len(s.filters) && yield(&s.filters[i].Filter.Filter); i++ {
		}
	}
}

// topics yields what its filters name. The subscriber may be nil.
func (s *Subscriber) topics(yield func(message.Destination) bool) {
	for i := 0; s != nil && i < len(s.filters) && yield(s.filters[i].To); i++ {
	}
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

func (s *Subscriber) takeStaged(g *Group) []Copy {
	items := s.staged
	s.Owe(g, s.stagedBytes)
	s.staged, s.stagedBytes = nil, 0
	return items
}

// Owe counts copies that a plain subscriber has yet to deliver; a negative number takes them off. It needs no lock.
func (s *Subscriber) Owe(g *Group, bytes int64) {
	s.owedBytes.Add(bytes)
	g.Memory.Add(memory.Queued, bytes)
}

// costOf is what a filter's names are charged. The subscriber may be nil, for a plain one yet to be made.
func (s *Subscriber) costOf(f *record.Filter) nameCost {
	if s == nil || s.Queue == nil || s.Queue.Kind == record.NamedQueue {
		return costOfFilter(f).onlyInMemory()
	}
	return costOfFilter(f)
}

// add enters a filter in the catalog.
func (s *Subscriber) add(g *Group, spec record.Filter) *ownFilter {
	f := &ownFilter{Filter: Filter{Filter: spec, Subscriber: s, Rank: s.rank, Client: s.client, Grant: routing.GrantOf(spec)}}
	if g.flow.fanOut != nil {
		f.during = g.flow.fanOut.Number
	}
	s.filters.add(f)
	g.subscribed++
	if g.charge(s.costOf(&spec), +1); spec.Share == "" {
		g.index.Add(&f.Filter)
	}
	return f
}

// set adds a filter, or replaces the one with its key, and stores it if the subscriber has a queue.
func (s *Subscriber) set(tx *Txn, spec record.Filter) *ownFilter {
	g, old := tx.g, s.filters.find(&spec)
	if old != nil {
		s.unindex(g, old)
	}
	f := s.add(g, spec)
	if g.offerStats(spec.To); old != nil {
		f.shared, f.during = old.shared, old.during
	} else if f.Share != "" {
		f.joinShare(tx)
	}
	if q := s.Queue; q != nil {
		tx.batch.Put(record.FilterKey(q.ID, &spec), (&record.StoredFilter{Filter: spec, Client: s.client, During: f.during}).Encode())
		// Choosing looks at every filter, so it is done only if this one could make a difference.
		if g.Settings().Rivals(q.policy, spec.To) {
			g.choosePolicy(q)
		}
	} else if s.overflow != nil {
		g.choosePolicy(s.overflow)
	}
	return f
}

// offerStats tells the actor that publishes the statistics of a filter that may match them.
func (g *Group) offerStats(filter message.Destination) {
	if strings.HasPrefix(filter.Name, "$SYS.") && !strings.HasPrefix(filter.Name, "$SYS.presence.") {
		g.stats.Send(&Nudge{})
	}
}

// joinShare makes the filter a member of its shared subscription.
func (f *ownFilter) joinShare(tx *Txn) {
	if f.shared = tx.g.subscriptions[f.Key()]; f.shared == nil {
		f.shared = tx.createQueue(record.SharedQueue, f.Key(), "")
		f.shared.Subscriber.set(tx, record.Filter{To: f.To, MQTT: f.MQTT, QoS: 2})
	}
	f.shared.join(tx)
}

// unindex undoes add.
func (s *Subscriber) unindex(g *Group, f *ownFilter) {
	s.filters.remove(f)
	g.subscribed--
	if g.charge(s.costOf(&f.Filter.Filter), -1); f.Share == "" {
		g.index.Remove(&f.Filter)
	}
}

// remove undoes set.
func (s *Subscriber) remove(tx *Txn, f *ownFilter) {
	s.unindex(tx.g, f)
	s.endReplayOf(tx, &f.Filter)
	if f.shared != nil {
		f.shared.part(tx)
	}
	if s.Queue != nil {
		tx.batch.Delete(record.FilterKey(s.Queue.ID, &f.Filter.Filter))
	}
}

// removeAll works from the end, where removing is cheap.
func (s *Subscriber) removeAll(tx *Txn) {
	for len(s.filters) > 0 {
		s.remove(tx, s.filters[len(s.filters)-1])
	}
}

// grantFor returns nil unless the subscriber, which may be nil, takes the topic.
func (s *Subscriber) grantFor(to message.Destination) (grant *backlog.Grant) {
	if s == nil || to.IsQueue() {
		return nil
	}
	if f := s.filters.find(&record.Filter{To: to}); f != nil {
		return f.Grant
	}
	for _, f := range s.filters {
		if f.Share == "" && message.Matches(f.To.Name, to.Name) {
			grant = routing.MergeGrants(grant, f.Grant)
		}
	}
	return grant
}
