package actors

import (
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
	c.changeRetained(m.To.Name)
	c.group.noteRetained(m.To.Name, m.Size())
	c.batch.Put(retainedKey(m.To.Name), m.Append(append(make([]byte, 0, m.Size()+1), recordVersion)))
}

func (c *change) clearRetained(topic string) bool {
	_, exists := c.group.retained[topic]
	if exists {
		c.changeRetained(topic)
		c.group.noteRetained(topic, 0)
		c.batch.Delete(retainedKey(topic))
		c.freed = true
	}
	return exists
}

// changeRetained keeps a retained message that is about to go from those who are being sent it.
func (c *change) changeRetained(topic string) {
	if g := c.group; g.replaying > 0 {
		c.supersede(topic, nil)
	}
	if c.group.readsAhead[topic] {
		c.group.readsAhead[topic] = false
	}
}

// noteRetained accounts for a topic's retained message; a size of 0 stands for none.
func (g *Group) noteRetained(topic string, size int) {
	old, existed := g.retained[topic]
	name := costOfName(topic).onlyInMemory() // on disk it is part of the message
	if existed {
		g.charge(name, -1)
	}
	grown := int64(size) - int64(old)
	g.retainedBytes += grown
	g.diskBytes += grown
	if size == 0 {
		delete(g.retained, topic)
	} else {
		g.retained[topic] = int32(size)
		g.charge(name, +1)
	}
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
