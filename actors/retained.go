package actors

import (
	"slices"

	"actormq/actors/backlog"
	"actormq/internal/message"
	"actormq/persistence"
	"actormq/persistence/keys"
)

func retainedKey(topic string) []byte { return keys.Named(keys.Of(keys.Retained), topic) }

// clearsRetained reports whether a retained send is the empty one that clears its topic.
func clearsRetained(m *message.Message) bool {
	const emptyJavaText = "\x00\x00\x00\x00"
	return len(m.Body) == 0 || m.Kind == message.TextBody && m.Encoding == message.OpenWireData && string(m.Body) == emptyJavaText
}

// retain makes the message its topic's retained one.
func (c *change) retain(m *message.Message) {
	if clearsRetained(m) {
		c.leans = !c.clearRetained(m.To.Name) || c.leans
		return
	}
	c.supersede(m.To.Name)
	c.group.noteRetained(m.To.Name, m.Size())
	c.batch.Put(retainedKey(m.To.Name), m.Append(append(make([]byte, 0, m.Size()+1), recordVersion)))
}

func (c *change) clearRetained(topic string) bool {
	_, exists := c.group.retained[topic]
	if exists {
		c.supersede(topic)
		c.group.noteRetained(topic, 0)
		c.batch.Delete(retainedKey(topic))
		c.freed = true
	}
	return exists
}

// noteRetained accounts for a topic's retained message; a size of 0 stands for none.
func (g *Group) noteRetained(topic string, size int) {
	grown := int64(size) - int64(g.retained[topic])
	g.retainedBytes += grown
	g.diskBytes += grown
	if size == 0 {
		delete(g.retained, topic)
	} else {
		g.retained[topic] = int32(size)
	}
}

// replay is the sending of retained messages to a new filter, a page at a time.
type replay struct {
	filter *filter
	from   []byte
	// superseded are topics whose retained message has changed since the filter was added.
	// The subscriber got that change live, and must not get an older one after it.
	superseded map[string]bool
	reading    bool
}

func (c *change) supersede(topic string) {
	for _, r := range c.group.replays.Match(nil, topic) {
		if r.superseded == nil {
			r.superseded = make(map[string]bool)
		}
		r.superseded[topic] = true
	}
}

// replay has the filter sent the retained messages, if that is wanted and there can be any.
// It takes the place of a replay for the same name that has not begun.
func (c *Consumer) replay(f *filter, wanted bool) {
	g := c.client.group
	if _, exists := g.retained[f.To.Name]; !wanted || f.To.Kind != message.Topic || f.Share != "" ||
		!exists && (len(g.retained) == 0 || !f.To.IsPattern()) {
		return
	}
	if r := c.unbegun[f.To.Name]; r != nil {
		r.filter, r.superseded = f, nil
		return
	}
	if c.unbegun == nil {
		c.unbegun = make(map[string]*replay)
	}
	r := &replay{filter: f}
	g.replays.Add(f.To.Name, r)
	c.replays, c.unbegun[f.To.Name] = append(c.replays, r), r
}

// Retained messages are read in pages of at most this much.
const (
	retainedPageCount = 512
	retainedPageBytes = 1 << 20
)

// readRetained returns the next retained messages that a pattern matches, and the key to go on
// from, which is nil at the end. It blocks on the disk.
func (g *Group) readRetained(pattern message.Destination, from []byte) (found []*message.Message, next []byte, err error) {
	var page []persistence.Entry
	if pattern.IsPattern() {
		prefix := keys.NamePrefix(keys.Of(keys.Retained), message.LiteralPrefix(pattern.Name))
		page, err = g.store.Scan(persistence.Range{Prefix: prefix, From: from, Limit: retainedPageCount, MaxBytes: retainedPageBytes})
		if len(page) > 0 {
			next = persistence.After(page[len(page)-1].Key)
		}
	} else {
		var value []byte
		if value, err = g.store.Get(retainedKey(pattern.Name)); value != nil {
			page = []persistence.Entry{{Value: value}}
		}
	}
	for _, record := range page {
		r := newRecordReader(record.Value)
		if m := message.Read(r); r.Err() == nil && message.Matches(pattern.Name, m.To.Name) {
			found = append(found, m)
		}
	}
	return found, next, err
}

// replayNext reads the next page of retained messages, once the consumer has taken the last.
func (c *Consumer) replayNext() {
	if len(c.replays) == 0 || c.replays[0].reading || c.waiting.len() > retainedPageCount || c.direct.len() > 0 || c.client.wire.Congested() {
		return
	}
	g, r := c.client.group, c.replays[0]
	if r.reading = true; c.unbegun[r.filter.To.Name] == r {
		delete(c.unbegun, r.filter.To.Name)
	}
	c.client.replaying++
	g.read(func(err error) {
		var found []*message.Message
		var next []byte
		if err == nil {
			found, next, err = g.readRetained(r.filter.To, r.from)
		}
		c.client.later(func() {
			if c.client.replaying--; err != nil {
				c.client.wire.Close(storeFailed(err))
			} else if !c.closed {
				c.replayPage(r, found, next)
			}
		})
	})
}

func (c *Consumer) replayPage(r *replay, found []*message.Message, next []byte) {
	g, f := c.client.group, r.filter
	grant := &backlog.Grant{QoS: f.QoS, Retained: true, IDs: f.grant.IDs}
	found = slices.DeleteFunc(found, func(m *message.Message) bool {
		return f.hides(m.To.Name) || !f.Selector.Matches(m, 1) || !allows(c.client.login.Access, Read, m.To)
	})
	g.update(nil, func(ch *change) {
		s := f.subscriber
		if s.filters.find(f.Filter) == nil {
			found, next = nil, nil
		}
		for _, m := range found {
			switch {
			case r.superseded[m.To.Name]:
			case m.Expired(ch.now):
				ch.clearRetained(m.To.Name)
				ch.record(m.To.String(), m, backlog.Expired, "it was the retained message", "")
			case s.box != nil && m.Persistent && g.diskFull(int64(m.Size())) == nil:
				ch.add(s.box, m, grant, 0)
			case s.box == nil: // in line with the live copies
				s.staged, s.stagedBytes = append(s.staged, topicCopy{m, grant}), s.stagedBytes+copyBytes(m)
			default:
				c.waiting.push(waiting{Entry: backlog.Entry{Msg: m, Grant: grant}})
			}
		}
		if s.staged != nil {
			c.direct.push(s.takeStaged(g).items)
		}
		if r.from, r.reading = next, false; next == nil {
			g.replays.Remove(f.To.Name, r)
			if c.replays = c.replays[1:]; len(c.replays) == 0 {
				c.replays, c.unbegun = nil, nil
			}
		}
	})
	c.stir()
}
