package state

import (
	"actormq/actors/internal/record"
	"actormq/internal/base/message"
)

// sweepPageCount is how many retained messages a sweep looks at in one step.
const sweepPageCount = 256

// RetainedSweep is the janitor's pass through the retained messages. It clears those that have expired, and finds out when the next will.
type RetainedSweep struct {
	from  string
	watch *RetainedWatch
}

// RetainedExpiry returns a time before which no retained message expires, or 0 if none does, and the number of all.
func (v View) RetainedExpiry() (at int64, count int) {
	return v.g.retained.names.Expiry, v.g.retained.names.Len()
}

// noteExpiry tells the janitor of a retained message that expires before all others.
func (r *retained) noteExpiry(tx *Txn, m *message.Message) {
	if sooner := record.Sooner(r.names.Expiry, m.Expires); sooner != r.names.Expiry {
		r.names.Expiry, tx.afterCommit = sooner, append(tx.afterCommit, envelope{tx.g.janitor, &Nudge{}})
	}
}

// BeginRetainedSweep begins one, which has to be taken to its end.
func (tx *Txn) BeginRetainedSweep() *RetainedSweep {
	tx.g.retained.names.Expiry = 0
	return new(RetainedSweep)
}

// NextTopics returns those whose messages are to be read behind a Barrier, and given to Apply. At the end there are none.
func (s *RetainedSweep) NextTopics(tx *Txn) (topics []string) {
	s.endWatch(tx, nil) // the janitor may have crashed before Apply
	for topic := range tx.g.retained.names.From(s.from) {
		if topics = append(topics, topic); len(topics) == sweepPageCount {
			break
		}
	}
	if len(topics) > 0 {
		s.watch = tx.WatchRetained(topics)
	}
	return topics
}

// Apply takes the messages of the topics up to last.
func (s *RetainedSweep) Apply(tx *Txn, page []*message.Message, last string) {
	var expired []*message.Message
	names := tx.g.retained.names
	for _, m := range page {
		if m.Expired(tx.Now) {
			expired = append(expired, m)
		} else {
			names.Expiry = record.Sooner(names.Expiry, m.Expires)
		}
	}
	s.from = record.RetainedOrder(last) + "\x00"
	s.endWatch(tx, expired)
}

func (s *RetainedSweep) endWatch(tx *Txn, expired []*message.Message) {
	if s.watch != nil {
		s.watch.End(tx, expired)
		s.watch = nil
	}
}
