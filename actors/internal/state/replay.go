package state

import (
	"maps"
	"runtime"
	"slices"
	"strings"

	"actormq/actors/backlog"
	"actormq/actors/internal/catalog"
	"actormq/actors/internal/memory"
	"actormq/actors/internal/record"
	"actormq/actors/internal/routing"
	"actormq/internal/base/message"
	"actormq/internal/base/rare"
	"actormq/persistence/keys"
)

// Replay is the sending of retained messages to a new filter, a page at a time. A subscriber
// with a queue has it stored, and its next consumer carries on with it.
type Replay struct {
	Filter Filter

	number uint64 // 0 unless it is stored
	from   []byte // the key of the next retained message
	// passed are later topics that it leaves out. The subscriber has had a
	// newer message of theirs, and must not get an older one after that.
	passed map[string]bool
	reader *Consumer // nil while nobody is connected
	ended  bool
}

// passedTopicBytes is the memory that an entry of passed takes, beside the name.
const passedTopicBytes = 64

// beginReplay has the filter sent the retained messages, and returns nil if there can be none. It takes the place of an earlier replay for the same name.
func (s *Subscriber) beginReplay(tx *Txn, f record.Filter) *Replay {
	g := tx.g
	if f.To.Kind != message.Topic || f.Share != "" || !g.retained.has(f.To.Name) && (g.retained.names.Len() == 0 || !f.To.IsPattern()) {
		return nil
	}
	s.endReplayOf(tx, &f)
	r := &Replay{Filter: Filter{f, s}}
	if s.Queue != nil {
		r.number = tx.number(&g.counters.Replays)
		r.save(tx)
	}
	r.enter(g)
	return r
}

// replay is beginReplay with the consumer as its reader.
func (c *Consumer) replay(tx *Txn, s *Subscriber, f record.Filter) {
	r := s.beginReplay(tx, f)
	if r == nil {
		return
	}
	if r.reader = c; c.replays.Len() > 2*len(s.replays) {
		c.replays.Replace(slices.DeleteFunc(c.replays.All(), func(r *Replay) bool { return r.ended }))
	}
	c.replays.Push(r)
}

// resumeReplays takes up those that an earlier consumer of the subscriber left.
func (c *Consumer) resumeReplays(s *Subscriber) {
	for _, name := range slices.Sorted(maps.Keys(s.replays)) {
		if r := s.replays[name]; r.reader == nil {
			rare.ReplayResumed.Reach(c.Endpoint.group.Host)
			r.reader = c
			c.replays.Push(r)
		}
	}
}

// NextReplay returns the replay that the consumer has to go on with, or nil, and the key to read from.
func (c *Consumer) NextReplay(*Txn) (*Replay, []byte) {
	for ; c.replays.Len() > 0; c.replays.Pop() {
		if r := *c.replays.First(); !r.ended {
			return r, r.from
		}
	}
	return nil, nil
}

// TakePage sends a page of retained messages; next is the key after it, or nil at the end. Those that a queue has
// no room for, or need not store, are returned. So are all of a plain subscriber's, and it is owed them.
func (r *Replay) TakePage(tx *Txn, page []*message.Message, next []byte) (unstored []Copy) {
	g, s, grant := tx.g, r.Filter.Subscriber, r.grant()
	for _, m := range page {
		switch size := int64(m.Size()); {
		case r.ended || r.passed[m.To.Name]:
		case m.Expired(tx.Now):
			tx.expireRetained(m)
		case s.Queue != nil && m.Persistent && g.limits.roomForCopy(s.Queue, size, size) == nil:
			tx.add(s.Queue, &source{msg: m}, grant)
		default:
			if unstored = append(unstored, Copy{m, grant}); s.Queue == nil {
				s.Owe(g, unstored[len(unstored)-1].Bytes())
			}
		}
	}
	if r.from = next; !r.ended && next == nil {
		r.end(tx)
	} else if !r.ended {
		rare.ReplayPaged.Reach(tx.g.Host)
		r.save(tx)
	}
	return unstored
}

func (r *Replay) grant() *backlog.Grant {
	return &backlog.Grant{QoS: r.Filter.QoS, Retained: true, IDs: routing.GrantOf(r.Filter.Filter).IDs}
}

// awaits reports whether the replay has yet to send this topic's retained message.
func (r *Replay) awaits(topic string) bool {
	return !r.passed[topic] && string(record.RetainedKey(topic)) >= string(r.from) && !routing.Hides(&r.Filter.Filter, topic)
}

// pass has the replay leave a topic out. One that there is no memory for ends.
func (r *Replay) pass(tx *Txn, topic string) {
	rare.ReplayPassed.Reach(tx.g.Host)
	s := r.Filter.Subscriber
	if g := tx.g; g.retained.passedBytes > g.Memory.Limit()/4 || g.Memory.RoomFor(passedTopicBytes+int64(len(topic))) != nil {
		tx.recordMany(s.String(), backlog.OverLimit, 1, "it fell too far behind to be sent the rest of the retained messages")
		r.end(tx)
		return
	}
	if r.notePassed(tx.g, topic); r.number != 0 {
		tx.batch.Put(record.PassedKey(s.Queue.ID, r.number, topic), record.EncodePassed(r.Filter.To.Name, topic))
	}
}

func (r *Replay) notePassed(g *Group, topic string) {
	if r.passed == nil {
		r.passed = make(map[string]bool)
	}
	r.passed[topic] = true
	g.chargePassed(topic, +1)
}

func (g *Group) chargePassed(topic string, sign int64) {
	bytes := sign * (passedTopicBytes + int64(len(topic)))
	g.retained.passedBytes += bytes
	g.Memory.Add(memory.Named, bytes)
}

// enter puts the replay in the catalog.
func (r *Replay) enter(g *Group) {
	s, name := r.Filter.Subscriber, r.Filter.To.Name
	if s.replays == nil {
		s.replays = make(map[string]*Replay)
	}
	s.replays[name] = r
	g.retained.replays.Add(name, r)
	g.retained.replaying++
}

func (r *Replay) save(tx *Txn) {
	if r.number != 0 {
		tx.batch.Put(record.ReplayKey(r.Filter.Subscriber.Queue.ID, r.number), record.EncodeReplay(r.Filter.To.Name, r.from))
	}
}

func (s *Subscriber) endReplayOf(tx *Txn, f *record.Filter) {
	if r := s.replays[f.To.Name]; r != nil && f.Share == "" && f.To.Kind == message.Topic {
		r.end(tx)
	}
}

func (r *Replay) end(tx *Txn) {
	g, s, name := tx.g, r.Filter.Subscriber, r.Filter.To.Name
	if delete(s.replays, name); len(s.replays) == 0 {
		s.replays = nil
	}
	g.retained.replays.Remove(name, r)
	g.retained.replaying--
	for _, topic := range slices.Sorted(maps.Keys(r.passed)) {
		if g.chargePassed(topic, -1); r.number != 0 {
			tx.batch.Delete(record.PassedKey(s.Queue.ID, r.number, topic))
		}
	}
	if r.ended, r.passed = true, nil; r.number != 0 {
		tx.batch.Delete(record.ReplayKey(s.Queue.ID, r.number))
	}
}

// namesAtOnce retained names are matched under one hold of the lock.
const namesAtOnce = 4096

// ReadPage returns the next retained messages that the replay's filter matches, and the key to go on from, which is nil
// at the end. It matches in the names, and reads only what they lead to. It blocks on the disk.
func (r *Replay) ReadPage(g *Group, from []byte) (page []*message.Message, next []byte, err error) {
	topics, next := []string{r.Filter.To.Name}, []byte(nil)
	var dense bool
	if r.Filter.To.IsPattern() {
		for topics, next = nil, from; len(topics) == 0; runtime.Gosched() {
			if g.View(func(View) { topics, next, dense = r.match(g.retained.names, next) }); next == nil {
				break
			}
		}
	}
	page, read, err := g.Store.RetainedPage(topics, dense)
	if read < len(topics) {
		next = record.RetainedKey(topics[read])
	}
	return page, next, err
}

// match returns some topics that the filter matches, from a key on, and whether few others lie between them.
func (r *Replay) match(names *catalog.Retained, from []byte) (topics []string, next []byte, dense bool) {
	pattern, looked, between := r.Filter.To.Name, 0, 0
	prefix := message.LiteralPrefix(pattern)
	prefix = prefix[:min(len(prefix), keys.PlainNameBytes)]
	for topic := range names.From(max(prefix, string(from[min(len(from), 1):]))) {
		if !strings.HasPrefix(topic, prefix) {
			break
		}
		if looked++; looked > namesAtOnce || len(topics) == record.RetainedPageCount {
			next = record.RetainedKey(topic)
			break
		}
		if message.Matches(pattern, topic) && !routing.Hides(&r.Filter.Filter, topic) {
			topics = append(topics, topic)
		} else if len(topics) > 0 {
			between++
		}
	}
	return topics, next, between < len(topics)
}
