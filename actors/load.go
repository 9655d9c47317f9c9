package actors

import (
	"fmt"

	"actormq/actors/backlog"
	"actormq/internal/message"
	"actormq/internal/pack"
	"actormq/persistence"
	"actormq/persistence/keys"
)

// load reads all that the group keeps in memory, which is everything but its
// backlogs, and starts its actors. Nothing else knows of the group yet.
func (g *Group) load() error {
	inBox := func(read func(*box, *pack.Reader)) func([]byte, *pack.Reader) {
		return func(key []byte, r *pack.Reader) {
			if b := g.boxes[keys.Number(key, 0)]; b != nil {
				read(b, r)
			}
		}
	}
	var online []presence
	for _, part := range []struct {
		kind keys.Kind
		read func(key []byte, r *pack.Reader)
	}{
		{keys.Group, func(_ []byte, r *pack.Reader) { g.counters.read(r) }},
		{keys.Box, g.loadBox},
		{keys.Totals, inBox(func(b *box, r *pack.Reader) { b.totals.read(r) })},
		{keys.Progress, inBox(func(b *box, r *pack.Reader) { b.progress = readProgress(r) })},
		{keys.Filter, inBox(g.loadFilter)},
		{keys.Dead, func(key []byte, _ *pack.Reader) { g.dead = append(g.dead, keys.Number(key, 0)) }},
		{keys.Retained, func(_ []byte, r *pack.Reader) {
			m := message.Read(r)
			g.noteRetained(m.To.Name, m.Size())
		}},
		{keys.Topic, func(_ []byte, r *pack.Reader) { g.topic(message.TopicNamed(r.Text())).created = true }},
		{keys.SeenID, g.seenIDs.load},
		{keys.SeenSend, g.seenSends.load},
		{keys.Prepared, func(_ []byte, r *pack.Reader) { g.loadPrepared(r) }},
		{keys.Online, func(_ []byte, r *pack.Reader) { online = append(online, readPresence(r)) }},
	} {
		err := persistence.Each(g.store, keys.Of(part.kind), func(entry persistence.Entry) error {
			r := newRecordReader(entry.Value)
			if part.read(entry.Key, r); r.Err() != nil {
				return fmt.Errorf("%w: cannot read %s", persistence.ErrDamaged, keys.Describe(entry.Key))
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	freed, err := g.store.Scan(persistence.Range{Prefix: keys.Of(keys.BodyFreed), Limit: 1})
	if err != nil {
		return err
	}
	g.seenIDs.sort()
	g.seenSends.sort()
	g.update(nil, func(c *change) {
		g.ref.Wake()
		c.resume()
		g.resumeFigures()
		c.litter, c.scheduled = len(g.dead)+len(freed) > 0, g.counters.scheduledCount > 0
	})
	for _, client := range online {
		// Routed here and now, so that the client cannot be back before it is announced as gone.
		events := client.events(g, g.system, false, "the broker stopped")
		g.mu.Lock()
		for i := range events {
			s := &events[i]
			s.topic, s.routing = new(topic), g.routingOf(s.msg.To).of(s.msg, g.system.name)
		}
		g.mu.Unlock()
		g.system.post(events...)
	}
	return nil
}

func (g *Group) loadBox(key []byte, r *pack.Reader) {
	var record boxRecord
	if record.read(r); r.Err() == nil {
		g.register(keys.Number(key, 0), record)
	}
}

func (g *Group) loadFilter(b *box, r *pack.Reader) {
	var f Filter
	if client := f.read(r); r.Err() == nil && b.subscriber != nil {
		b.subscriber.client = client
		g.addFilter(b.subscriber, f)
	}
}

// resume brings the loaded boxes up to date with the restart, and starts those that have work.
func (c *change) resume() {
	g := c.group
	g.diskBytes += g.counters.scheduledBytes
	boxes := sortedByID(g.boxes)
	for _, b := range boxes {
		t := &b.totals
		if t.volatileCount > 0 {
			c.recordMany(b.String(), backlog.Stale, t.volatileCount, "")
			t.count, t.bytes, t.dropped = t.count-t.volatileCount, t.bytes-t.volatileBytes, t.dropped+t.volatileCount
			t.volatileCount, t.volatileBytes, t.hasStale = 0, 0, true
			c.touch(b)
		}
		g.diskBytes += t.bytes
		b.staleThrough, b.policy = t.Serial, g.settings.Load().policyFor(b)
		if b.online || b.kind == sharedBox {
			b.online, b.lastSeen = false, c.now
			c.saveBox(b)
		}
	}
	for _, b := range boxes {
		if b.kind != sessionBox {
			b.ref.Wake()
			continue
		}
		for _, f := range b.subscriber.filters {
			if f.Share != "" {
				c.joinShare(f)
			}
		}
		if b.totals.hasStale || b.totals.count > 0 && b.policy.limited() {
			b.ref.Wake()
		} else {
			b.alarm.set(g.host, b.ref, sooner(sooner(b.totals.nextExpiry, b.endsAt()), b.willDue))
		}
	}
}
