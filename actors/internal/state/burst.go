package state

import (
	"actormq/actors/internal/record"
	"actormq/actors/internal/routing"
	"actormq/actors/internal/trace"
	"actormq/internal/base/message"
	"actormq/internal/base/rare"
)

// A burst is bare messages that one producer has sent in a row to a topic whose subscribers are all plain. No limit can
// tell one from the next, so they are admitted with the first. The subscribers share one list of copies.

// maxBurstBytes is what a subscriber may be owed however short memory is, so one that is owed nothing has room for a burst.
const maxBurstBytes = fairShareBytes / 4

// bare reports whether the send is a message at QoS 0 that has nothing but its topic and its bytes.
func (s *Send) bare() bool {
	m := s.Msg
	return s.Options == &noOptions && s.Err == nil && s.Exempt == 0 && !s.Joined && s.forwarding == kept && !s.poison &&
		m != nil && m.QoS == 0 && !m.Persistent && !m.Retain && m.Headers == nil && m.Expires == 0 &&
		m.Kind == message.BytesBody && m.Encoding == message.Plain && m.To.Kind == message.Topic
}

// holdsForMore reports whether the admission of a bare message with these routes holds for the next ones to its topic.
func (a *admission) holdsForMore(routes *Routes) bool {
	// A set is narrowed whenever a filter looks at each message, even if this one passed them all.
	if routes == nil || routes != routes.Whole() || routes.Stored > 0 {
		return false
	}
	quota := &a.g.Settings().Quota
	return quota.MessagesPerSecond == 0 && quota.BytesPerSecond == 0 && a.g.retained.replaying == 0
}

// burstOf returns the burst that these sends begin with, once the first has been admitted. It is empty if there is none.
func (a *admission) burstOf(tx *Txn, sends []Send) []Send {
	first := &sends[0]
	if len(sends) == 1 || !first.bare() || !a.holdsForMore(first.routes) {
		return nil
	}
	length, bytes, next := 0, int64(0), first.Msg.ID
	for ; length < len(sends); length, next.Sequence = length+1, next.Sequence+1 {
		s := &sends[length]
		// The ids must be consecutive, since a subscriber traces a burst as one run.
		if !s.bare() || s.Msg.ID != next || s.Msg.To != first.Msg.To {
			if s.Joined { // to the one before it, which is then no unit by itself
				length--
			}
			break
		}
		if bytes += s.bytes(); bytes > maxBurstBytes || tx.work+int64(length+1)*a.work > a.step {
			break
		}
	}
	if length < 2 {
		return nil
	}
	return sends[:length]
}

// acceptBurst is accept for each of a burst's sends.
func acceptBurst(tx *Txn, from *Producer, burst []Send) {
	rare.BurstTaken.Reach(tx.g.Host)
	g, routes, topic := tx.g, burst[0].routes.Routes, burst[0].topic
	// Filters differ only by their ids in how a bare message is delivered.
	copies, grant := make([]Copy, len(burst)), routing.GrantOf(record.Filter{})
	for i := range burst {
		copies[i] = Copy{burst[i].Msg, grant}
	}
	bytes := BytesOf(copies)
	var others []*Route // they get their copies one by one
	for i := range routes {
		// Staged copies leave when the Txn is sealed, so a burst would overtake them.
		if to := routes[i].Plain; routes[i].Grant.IDs == nil && to.staged == nil && !to.owes(g, bytes, g.slowSubscriberBytes()) {
			to.enlist(tx)
			to.burstBytes += bytes
			tx.copies = append(tx.copies, &Copies{Consumer: to.Consumer, Items: copies, Bytes: bytes, Burst: true})
		} else {
			others = append(others, &routes[i])
		}
	}
	for i := range burst {
		s, audience := &burst[i], trace.Audience{Copies: int32(len(routes) - len(others))}
		s.begin(tx, from)
		for _, r := range others {
			r.Plain.count(&audience, s.Msg, r.Plain.give(tx, &source{msg: s.Msg}, r.Grant, false, len(burst)-i))
		}
		topic.count(int(audience.Copies))
		g.Trace.Sent(tx.Now, s.Msg, from.Name, trace.Sent, audience)
		s.routes = nil
	}
}
