package actors

import (
	"maps"
	"slices"
	"time"

	"actormq/actors/backlog"
	"actormq/internal/message"
	"actormq/internal/pack"
	"actormq/persistence/keys"
)

// replay is the sending of retained messages to a new filter, a page at a time. A subscriber with a box has it
// stored, and its next consumer carries on with it. The group's lock guards it.
type replay struct {
	filter *filter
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

func (r *replay) key() []byte { return keys.Of(keys.Replay, r.filter.subscriber.box.id, r.number) }

// passedKey sorts right after the replay's own key.
func (r *replay) passedKey(topic string) []byte { return keys.Named(r.key(), topic) }

// awaits reports whether the replay has yet to send this topic's retained message.
func (r *replay) awaits(topic string) bool {
	return !r.passed[topic] && string(retainedKey(topic)) >= string(r.from) && !r.filter.hides(topic)
}

// replay has the filter sent the retained messages, if that is wanted and there can be any.
// It takes the place of an earlier replay for the same name.
func (c *Consumer) replay(ch *change, f *filter, wanted bool) {
	g, s := ch.group, f.subscriber
	if _, exists := g.retained[f.To.Name]; !wanted || f.To.Kind != message.Topic || f.Share != "" ||
		!exists && (len(g.retained) == 0 || !f.To.IsPattern()) {
		return
	}
	ch.endReplaysOf(f)
	r := &replay{filter: f, reader: c}
	if s.box != nil {
		g.counters.replays++
		r.number, ch.countersChanged = g.counters.replays, true
		ch.saveReplay(r)
	}
	g.addReplay(r)
	if len(c.replays) > 2*len(s.replays) {
		c.replays = slices.DeleteFunc(c.replays, func(r *replay) bool { return r.ended })
	}
	c.replays = append(c.replays, r)
}

func (g *Group) addReplay(r *replay) {
	s := r.filter.subscriber
	if s.replays == nil {
		s.replays = make(map[string]*replay)
	}
	s.replays[r.filter.To.Name] = r
	g.replays.Add(r.filter.To.Name, r)
	g.replaying++
}

// resumeReplays takes up those that an earlier consumer of the subscriber left.
func (c *Consumer) resumeReplays(s *subscriber) {
	for _, f := range s.filters {
		if r := s.replays[f.To.Name]; r != nil && r.reader == nil {
			r.reader, c.replays = c, append(c.replays, r)
		}
	}
}

func (c *change) saveReplay(r *replay) {
	if r.number != 0 {
		c.batch.Put(r.key(), pack.Text(pack.Text([]byte{recordVersion}, r.filter.To.Name), r.from))
	}
}

func (g *Group) loadReplay(b *box, key []byte, value *pack.Reader) {
	name := value.Text()
	if b.subscriber == nil {
		return
	}
	if len(key) == len(keys.Of(keys.Replay, 0, 0)) {
		if f := b.subscriber.filters.find(Filter{To: message.TopicNamed(name)}); f != nil {
			g.addReplay(&replay{filter: f, number: keys.Number(key, 1), from: slices.Clone(value.Bytes())})
		}
	} else if r := b.subscriber.replays[value.Text()]; r != nil {
		g.notePassed(r, name)
	}
}

func (c *change) endReplaysOf(f *filter) {
	if r := f.subscriber.replays[f.To.Name]; r != nil && f.Share == "" && f.To.Kind == message.Topic {
		c.endReplay(r)
	}
}

func (c *change) endReplay(r *replay) {
	g, s := c.group, r.filter.subscriber
	if delete(s.replays, r.filter.To.Name); len(s.replays) == 0 {
		s.replays = nil
	}
	g.replays.Remove(r.filter.To.Name, r)
	g.replaying--
	for _, topic := range slices.Sorted(maps.Keys(r.passed)) {
		if g.memory.add(named, -passedTopicBytes-int64(len(topic))); r.number != 0 {
			c.batch.Delete(r.passedKey(topic))
		}
	}
	if r.ended, r.passed = true, nil; r.number != 0 {
		c.batch.Delete(r.key())
	}
}

func (g *Group) notePassed(r *replay, topic string) {
	if r.passed == nil {
		r.passed = make(map[string]bool)
	}
	r.passed[topic] = true
	g.memory.add(named, passedTopicBytes+int64(len(topic)))
}

// pass has a replay leave a topic out. One that there is no memory for ends.
func (c *change) pass(r *replay, topic string) {
	g := c.group
	if g.memory.roomFor(passedTopicBytes+int64(len(topic))) != nil {
		c.recordMany(r.filter.subscriber.String(), backlog.OverLimit, 1, "it fell too far behind to be sent the rest of the retained messages")
		c.endReplay(r)
		return
	}
	if g.notePassed(r, topic); r.number != 0 {
		c.batch.Put(r.passedKey(topic), pack.Text(pack.Text([]byte{recordVersion}, topic), r.filter.To.Name))
	}
}

// awaiting lists the replays that have yet to send a topic's retained message.
func (g *Group) awaiting(topic string) []*replay {
	return slices.DeleteFunc(g.replays.Match(nil, topic), func(r *replay) bool { return !r.awaits(topic) })
}

// supersede keeps a topic's retained message from following a newer one. only, unless nil, picks the filters.
func (c *change) supersede(topic string, only func(*filter) bool) {
	for _, r := range c.group.awaiting(topic) {
		if only == nil || only(r.filter) {
			c.pass(r, topic)
		}
	}
}

// overtake is supersede for a message that is not retained itself.
func (c *change) overtake(topic string, only func(*filter) bool) {
	if _, exists := c.group.retained[topic]; exists {
		c.supersede(topic, only)
	}
}

// retainedPatience bounds how long one send lets new subscribers have the retained message first.
// After that they go without it, since they get the newer one.
const retainedPatience = 2 * time.Second

// readAhead reports whether a message to this topic would overtake its retained one. If so,
// it has that read and sent out of turn, after which waiting producers are tried again.
func (g *Group) readAhead(to message.Destination) bool {
	if _, exists := g.retained[to.Name]; !exists || to.Kind != message.Topic || len(g.awaiting(to.Name)) == 0 {
		return false
	}
	if _, reading := g.readsAhead[to.Name]; reading {
		return true
	}
	g.readsAhead[to.Name] = true
	g.read(func(err error) {
		var found []*message.Message
		if err == nil {
			found, _, _ = g.readRetained(to, nil) // the replay reports an error when it gets there
		}
		g.update(nil, func(c *change) {
			if g.readsAhead[to.Name] {
				c.sendAhead(to.Name, found)
			}
			delete(g.readsAhead, to.Name)
			c.freed = true
		})
	})
	return true
}

func (c *change) sendAhead(topic string, found []*message.Message) {
	g := c.group
	for _, m := range found {
		from := &source{msg: m, share: worthSharing(m.Size(), len(g.awaiting(topic)))}
		for _, r := range g.awaiting(topic) {
			switch f, s := r.filter, r.filter.subscriber; {
			case m.Expired(c.now) || !g.selects(f.Selector, m, 1):
			case s.box == nil:
				c.stage(s, m, r.grant(), 1)
			case g.roomForCopy(s.box, int64(m.Size()), from.diskBytes()) == nil:
				c.add(s.box, from, r.grant())
			}
		}
	}
	c.supersede(topic, nil)
	// The message is on disk already, and the newer one may reach a plain subscriber without a sync.
	c.sealCopies()
	c.sendCopies()
}

func (r *replay) grant() *backlog.Grant {
	return &backlog.Grant{QoS: r.filter.QoS, Retained: true, IDs: r.filter.grant.IDs}
}

// replayNext reads the next page of retained messages, once the consumer has taken the last.
func (c *Consumer) replayNext() {
	if len(c.replays) == 0 || c.replaying || c.waiting.len() > retainedPageCount || c.direct.len() > 0 || c.client.wire.Congested() {
		return
	}
	g, r := c.client.group, c.replays[0]
	to, from := r.filter.To, r.from // only its reader changes that
	c.replaying = true
	c.client.replaying++
	g.read(func(err error) {
		var found []*message.Message
		var next []byte
		if err == nil {
			found, next, err = g.readRetained(to, from)
		}
		c.client.later(func() {
			c.replaying = false
			if c.client.replaying--; err != nil {
				c.client.wire.Close(storeFailed(err))
			} else if !c.closed {
				c.replayPage(r, found, next)
			}
		})
	})
}

func (c *Consumer) replayPage(r *replay, found []*message.Message, next []byte) {
	g, f, grant := c.client.group, r.filter, r.grant()
	found = slices.DeleteFunc(found, func(m *message.Message) bool {
		return f.hides(m.To.Name) || !g.selects(f.Selector, m, 1) || !allows(c.client.login.Access, Read, m.To)
	})
	g.update(nil, func(ch *change) {
		s := f.subscriber
		for _, m := range found {
			switch size := int64(m.Size()); {
			case r.ended || r.passed[m.To.Name]:
			case m.Expired(ch.now):
				ch.clearRetained(m.To.Name)
				ch.record(m.To.String(), m, backlog.Expired, "it was the retained message", "")
			case s.box != nil && m.Persistent && g.roomForCopy(s.box, size, size) == nil:
				ch.add(s.box, &source{msg: m}, grant)
			case s.box == nil: // in line with the live copies
				s.staged, s.stagedBytes = append(s.staged, topicCopy{m, grant}), s.stagedBytes+copyBytes(m)
			default:
				c.wait(backlog.Entry{Msg: m, Grant: grant, Slot: backlog.Slot{Size: int32(size)}})
			}
		}
		if s.staged != nil {
			c.direct.push(s.takeStaged(g).items)
		}
		if r.from = next; !r.ended && next == nil {
			ch.endReplay(r)
		} else if !r.ended {
			ch.saveReplay(r)
		}
		for len(c.replays) > 0 && c.replays[0].ended {
			c.replays = c.replays[1:]
		}
		if len(c.replays) == 0 {
			c.replays = nil
		}
	})
	c.stir()
}
