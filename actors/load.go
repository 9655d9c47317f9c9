package actors

import (
	"fmt"
	"maps"
	"slices"

	"actormq/actors/backlog"
	"actormq/internal/message"
	"actormq/internal/pack"
	"actormq/persistence"
	"actormq/persistence/keys"
)

// load reads all that the group keeps in memory, which is everything but its
// backlogs, and starts its actors. Nothing else knows of the group yet.
func (g *Group) load() (err error) {
	defer func() {
		if reason := recover(); reason != nil {
			err = fmt.Errorf("loading it panicked: %v", reason)
		}
	}()
	g.store.OnFailure(g.writeFailed)
	if err := g.migrateBodies(); err != nil {
		return err
	}
	last, err := g.loadRecords()
	if err != nil {
		return err
	}
	if err := g.loadFanOut(); err != nil {
		return err
	}
	log, err := g.store.Scan(persistence.Range{Prefix: keys.Of(keys.ReferenceLog), Limit: 1})
	if err != nil {
		return err
	}
	if g.folded = g.counters.logged; len(log) > 0 {
		g.folded = keys.Number(log[0].Key, 0) - 1
	}
	g.start(last)
	return nil
}

// lastClients is what is stored of the clients that were connected when the last run ended.
type lastClients struct {
	online []presence
	wills  []orphanedWill
}

func (g *Group) loadRecords() (last lastClients, _ error) {
	inBox := func(read func(*box, *pack.Reader)) func([]byte, *pack.Reader) {
		return func(key []byte, r *pack.Reader) {
			if b := g.boxes[keys.Number(key, 0)]; b != nil {
				read(b, r)
			}
		}
	}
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
		{keys.SeenXid, g.seenXids.load},
		{keys.Prepared, func(_ []byte, r *pack.Reader) { g.loadPrepared(r) }},
		{keys.Online, func(_ []byte, r *pack.Reader) { last.online = append(last.online, readPresence(r)) }},
		{keys.Will, func(key []byte, r *pack.Reader) { last.wills = append(last.wills, readWill(key, r)) }},
		{keys.Replay, func(key []byte, r *pack.Reader) {
			inBox(func(b *box, r *pack.Reader) { g.loadReplay(b, key, r) })(key, r)
		}},
	} {
		err := persistence.Each(g.store, keys.Of(part.kind), func(entry persistence.Entry) error {
			r := newRecordReader(entry.Value)
			if part.read(entry.Key, r); r.Err() != nil {
				return fmt.Errorf("%w: cannot read %s", persistence.ErrDamaged, keys.Describe(entry.Key))
			}
			return nil
		})
		if err != nil {
			return last, err
		}
	}
	g.seenIDs.sort()
	g.seenSends.sort()
	g.seenXids.sort()
	return last, nil
}

// start runs the actors, and has what the last run left undone come before any new send.
func (g *Group) start(last lastClients) {
	var sends []send
	g.started = g.host.Now()
	g.update(nil, func(c *change) {
		g.ref.Wake()
		for _, will := range last.wills {
			sends = append(sends, c.resumeWill(will)...)
		}
		c.resume()
		for _, xid := range slices.Sorted(maps.Keys(g.branches)) {
			c.holdPrepared(g.branches[xid], g.system)
		}
		g.resumeFigures()
		c.litter, c.scheduled = len(g.dead) > 0 || g.folded < g.counters.logged, g.counters.scheduledCount > 0
		if g.announcing = len(sends)+len(last.online) > 0; g.fanOut != nil {
			g.carryOnFanOut(nil)
		}
	})
	for _, client := range last.online {
		sends = append(sends, client.events(g, g.system, false, "the broker stopped")...)
	}
	if len(sends) > 0 {
		g.system.post(append(sends, send{sendExtras: &sendExtras{also: func(c *change) { g.announcing, c.freed = false, true }}})...)
	}
}

func (g *Group) loadBox(key []byte, r *pack.Reader) {
	var record boxRecord
	if record.read(r); r.Err() == nil {
		g.register(keys.Number(key, 0), record)
	}
}

func (g *Group) loadFilter(b *box, r *pack.Reader) {
	var f filter
	if f.read(r); r.Err() == nil && b.subscriber != nil {
		b.subscriber.client = f.client
		g.addFilter(b.subscriber, f.Filter).during = f.during
	}
}

// resume brings the loaded boxes up to date with the restart, and starts those that have work.
func (c *change) resume() {
	g := c.group
	g.diskBytes += g.counters.scheduledBytes + g.counters.sharedBytes
	boxes := sortedByID(g.boxes)
	for _, b := range boxes {
		t := &b.totals
		if t.volatileCount > 0 {
			c.recordMany(b.String(), backlog.Stale, t.volatileCount, "")
			t.count, t.bytes, t.dropped = t.count-t.volatileCount, t.bytes-t.volatileBytes, t.dropped+t.volatileCount
			t.saved -= t.volatileSaved
			t.volatileCount, t.volatileBytes, t.volatileSaved, t.hasStale = 0, 0, 0, true
			c.touch(b)
		}
		g.diskBytes += t.bytes - t.saved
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
