package state

import (
	"slices"
	"time"

	"actormq/actors/backlog"
	"actormq/actors/internal/catalog"
	"actormq/actors/internal/record"
	"actormq/actors/internal/trace"
	"actormq/internal/base/message"
)

// retained is what a group knows of its retained messages without reading them.
type retained struct {
	names *catalog.Retained
	// expected counts, by topic, the messages that prepared branches will retain. Those cannot be refused, so their topics count already.
	expected map[string]int

	replays     message.Tree[*Replay]
	replaying   int   // their number
	passedBytes int64 // the memory of the topics that they leave out
	// readsAhead are the topics whose message is being read for replays out of turn; false once it has changed.
	readsAhead map[string]bool
	watches    []*RetainedWatch
}

// HasRetained reports whether a topic has a retained message.
func (v View) HasRetained(topic string) bool { return v.g.retained.has(topic) }

func (r *retained) has(topic string) bool { return r.names.Size(topic) > 0 }

// expect counts a prepared branch's sends in, or with -1 out.
func (r *retained) expect(sends []Send, change int) {
	for _, s := range sends {
		if m := s.Msg; m.Retain && m.To.Kind == message.Topic && !clearsRetained(m) {
			if r.expected == nil {
				r.expected = make(map[string]int)
			}
			if r.expected[m.To.Name] += change; r.expected[m.To.Name] == 0 {
				delete(r.expected, m.To.Name)
			}
		}
	}
}

// topics counts those that have a retained message, or expect one.
func (r *retained) topics() int {
	count := r.names.Len()
	for topic := range r.expected {
		if !r.has(topic) {
			count++
		}
	}
	return count
}

// clearsRetained reports whether a retained send is the empty one that clears its topic.
func clearsRetained(m *message.Message) bool {
	const emptyJavaText = "\x00\x00\x00\x00"
	return len(m.Body) == 0 || m.Kind == message.TextBody && m.Encoding == message.OpenWireData && string(m.Body) == emptyJavaText
}

// set makes the message its topic's retained one.
func (r *retained) set(tx *Txn, m *message.Message) {
	if clearsRetained(m) {
		tx.needsBarrier = !r.clear(tx, m.To.Name, "an empty retained message cleared it") || tx.needsBarrier
		return
	}
	tx.g.Trace.Send(tx.Now, m, "", trace.Retained, "")
	r.change(tx, m.To.Name, m.Size())
	r.noteExpiry(tx, m)
	tx.batch.Put(record.RetainedKey(m.To.Name), record.EncodeMessage(m))
}

func (r *retained) clear(tx *Txn, topic, why string) bool {
	existed := r.has(topic)
	if existed {
		tx.g.Trace.Send(tx.Now, &message.Message{To: message.TopicNamed(topic)}, "", trace.Cleared, why)
		r.change(tx, topic, 0)
		tx.batch.Delete(record.RetainedKey(topic))
		tx.freed = true
	}
	return existed
}

// DeleteRetained clears a topic's retained message for an operator, and reports whether there was one.
func (tx *Txn) DeleteRetained(topic string) bool {
	const why = "an operator cleared the retained message"
	had := tx.g.retained.clear(tx, topic, why)
	if had {
		tx.recordMany(message.TopicNamed(topic).String(), backlog.Deleted, 1, why)
	}
	return had
}

// change keeps the message that is about to go from those who are being sent it, and counts the new one.
func (r *retained) change(tx *Txn, topic string, size int) {
	if r.replaying > 0 {
		r.supersede(tx, topic, nil)
	}
	if r.readsAhead[topic] {
		r.readsAhead[topic] = false
	}
	for _, w := range r.watches {
		delete(w.unchanged, topic)
	}
	g, old := tx.g, r.names.Set(topic, size)
	g.disk.bytes += int64(size - old)
	g.charge(costOfName(topic).onlyInMemory(), int64(min(size, 1)-min(old, 1))) // on disk the name is part of the message
}

// awaiting lists the replays that have yet to send a topic's retained message.
func (r *retained) awaiting(topic string) []*Replay {
	return slices.DeleteFunc(r.replays.Match(nil, topic), func(replay *Replay) bool { return !replay.awaits(topic) })
}

// supersede keeps a topic's retained message from following a newer one. only, unless nil, picks the filters.
func (r *retained) supersede(tx *Txn, topic string, only func(*Filter) bool) {
	for _, replay := range r.awaiting(topic) {
		if only == nil || only(&replay.Filter) {
			replay.pass(tx, topic)
		}
	}
}

// overtake is supersede for a message that is not retained itself.
func (r *retained) overtake(tx *Txn, topic string, only func(*Filter) bool) {
	if r.has(topic) {
		r.supersede(tx, topic, only)
	}
}

// retainedPatience bounds how long one send lets new subscribers have the retained message first.
// After that they go without it, since they get the newer one.
const retainedPatience = 2 * time.Second

// readAhead reports whether a message to this topic would overtake its retained one. If so,
// it has that read and sent out of turn, after which waiting producers are tried again.
func (r *retained) readAhead(g *Group, to message.Destination) bool {
	if to.Kind != message.Topic || !r.has(to.Name) || len(r.awaiting(to.Name)) == 0 {
		return false
	}
	if _, reading := r.readsAhead[to.Name]; reading {
		return true
	}
	r.readsAhead[to.Name] = true
	g.Read(func(err error) {
		var found *message.Message
		if err == nil {
			found, _ = g.Store.Retained(to.Name) // the replay reports an error when it gets there
		}
		g.Update(nil, func(tx *Txn) {
			if r.readsAhead[to.Name] {
				if found != nil {
					r.sendAhead(tx, found)
				}
				r.supersede(tx, to.Name, nil)
			}
			delete(r.readsAhead, to.Name)
			tx.freed = true
		})
	})
	return true
}

func (r *retained) sendAhead(tx *Txn, m *message.Message) {
	g, replays := tx.g, r.awaiting(m.To.Name)
	from := &source{msg: m, share: worthSharing(m.Size(), len(replays))}
	for _, replay := range replays {
		switch s := replay.Filter.Subscriber; {
		case m.Expired(tx.Now) || !g.Selectors.Matches(replay.Filter.Selector, m, 1):
		case s.Queue == nil:
			s.stage(tx, m, replay.grant(), 1)
		case !s.Queue.dropsNewest(g, m) && g.limits.roomForCopy(s.Queue, int64(m.Size()), from.diskBytes()) == nil:
			tx.add(s.Queue, from, replay.grant())
		}
	}
	// The message is on disk already, and the newer one may reach a plain subscriber without a sync.
	tx.sealCopies()
	tx.sendCopies()
}
