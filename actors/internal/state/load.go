package state

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"actormq/actors/backlog"
	"actormq/actors/internal/memory"
	"actormq/actors/internal/record"
	"actormq/internal/base/message"
	"actormq/internal/base/pack"
	"actormq/internal/base/rare"
	"actormq/persistence"
	"actormq/persistence/keys"
)

// Load reads all that the group keeps in memory, which is everything but its backlogs, and starts its actors. Nothing else
// knows of the group yet. farewell gives the events of a client that was announced, and was connected when the last run ended.
// It blocks on the disk.
func (g *Group) Load(farewell func(record.Presence) []Send) (err error) {
	defer func() {
		if reason := recover(); reason != nil {
			err = fmt.Errorf("loading it panicked: %v", reason)
		}
	}()
	g.handle.OnFailure(g.writeFailed)
	l := loader{g: g}
	for _, step := range []func() error{func() error { return record.Migrate(g.handle) }, l.records, l.windows, g.flow.loadFanOut, l.referenceLog} {
		if err := step(); err != nil {
			return err
		}
	}
	var sends []Send
	for _, client := range l.online {
		sends = append(sends, farewell(client)...)
	}
	g.Update(nil, func(tx *Txn) { sends = append(l.start(tx), sends...) })
	if len(sends) > 0 {
		g.System.Post(append(sends, Send{Options: &Options{Op: endAnnouncing{}}})...)
	}
	return nil
}

// endAnnouncing lets producers go on, once the last run's clients have been announced as gone.
type endAnnouncing struct{ noOp }

func (endAnnouncing) accepted(tx *Txn) { tx.g.flow.announcing, tx.freed = false, true }

// loader rebuilds the catalog, and gathers what the last run left undone.
type loader struct {
	g      *Group
	online []record.Presence
	wills  []orphanedWill
	dead   []uint64
}

func (l *loader) records() error {
	g := l.g
	inQueue := func(read func(*Queue, []byte, *pack.Reader)) func([]byte, *pack.Reader) {
		return func(key []byte, r *pack.Reader) {
			if q := g.queues[keys.Number(key, 0)]; q != nil {
				read(q, key, r)
			}
		}
	}
	for _, part := range []struct {
		kind keys.Kind
		read func(key []byte, r *pack.Reader)
	}{
		{keys.Group, func(_ []byte, r *pack.Reader) { g.counters.Read(r) }},
		{keys.Queue, l.queue},
		{keys.Totals, inQueue(func(q *Queue, _ []byte, r *pack.Reader) { q.totals.Read(r) })},
		{keys.Progress, inQueue(func(q *Queue, _ []byte, r *pack.Reader) { q.progress = record.ReadProgress(r) })},
		{keys.Filter, inQueue(l.filter)},
		{keys.Replay, inQueue(l.replay)},
		{keys.Dead, func(key []byte, _ *pack.Reader) { l.dead = append(l.dead, keys.Number(key, 0)) }},
		{keys.Retained, func(_ []byte, r *pack.Reader) {
			m := message.Read(r)
			g.retained.count(g, m.To.Name, m.Size())
		}},
		{keys.Topic, func(_ []byte, r *pack.Reader) { g.topic(message.TopicNamed(r.Text())).created = true }},
		{keys.Prepared, l.prepared},
		{keys.Online, func(_ []byte, r *pack.Reader) {
			l.online = append(l.online, record.Presence{})
			l.online[len(l.online)-1].Read(r)
		}},
		{keys.Will, func(key []byte, r *pack.Reader) {
			clientID, will := record.ReadWill(r)
			l.wills = append(l.wills, orphanedWill{will, key, clientID})
		}},
	} {
		if err := record.Each(g.handle, part.kind, part.read); err != nil {
			return err
		}
	}
	return nil
}

func (l *loader) queue(key []byte, r *pack.Reader) {
	if id, attributes := record.ReadQueue(key, r); r.Err() == nil {
		l.g.register(&id, attributes)
	}
}

func (l *loader) filter(q *Queue, _ []byte, r *pack.Reader) {
	var f record.StoredFilter
	if f.Read(r); r.Err() == nil && q.Subscriber != nil {
		q.Subscriber.client = f.Client
		q.Subscriber.add(l.g, f.Filter).during = f.During
	}
}

func (l *loader) replay(q *Queue, key []byte, r *pack.Reader) {
	name, from, passed := record.ReadReplay(key, r)
	switch s := q.Subscriber; {
	case s == nil:
	case passed == "":
		if f := s.filters.find(&record.Filter{To: message.TopicNamed(name)}); f != nil {
			(&Replay{Filter: &f.Filter, number: keys.Number(key, 1), from: from}).enter(l.g)
		}
	case s.replays[name] != nil:
		s.replays[name].notePassed(l.g, passed)
	}
}

func (l *loader) prepared(_ []byte, r *pack.Reader) {
	g := l.g
	var stored record.Prepared
	stored.Read(r)
	b := &branch{xid: stored.Xid, user: stored.User, state: branchPrepared}
	for _, m := range stored.Sends {
		s := Send{Msg: m}
		if plan, _ := record.ScheduleOf(m, g.Now()); plan != nil { // it was checked when it was sent
			s.Edit().Schedule = plan
		}
		b.sends, b.bytes = append(b.sends, s), b.bytes+s.bytes()
	}
	for _, ack := range stored.Acks {
		if q := g.queues[ack.Queue]; q != nil {
			if q.pinned == nil {
				q.pinned = make(map[backlog.Position]bool)
			}
			q.pinned[ack.Slot.Pos], b.acks = true, append(b.acks, Ack{Queue: q, Slot: ack.Slot})
		}
	}
	rare.BranchLoaded.Reach()
	g.xa.byXid[b.xid] = b
	g.Memory.Add(memory.Staged, b.bytes)
}

func (l *loader) windows() error {
	g := l.g
	return cmp.Or(g.duplicates.ids.load(g.handle), g.duplicates.sends.load(g.handle), g.xa.seen.load(g.handle))
}

func (l *loader) referenceLog() error {
	g := l.g
	log, err := g.Store.Scan(persistence.Range{Prefix: keys.Of(keys.ReferenceLog), Limit: 1, PastDamage: true})
	if g.disk.folded = g.counters.Logged; len(log) > 0 {
		g.disk.folded = keys.Number(log[0].Key, 0) - 1
	}
	return err
}

// start runs the actors that have work, and returns the wills that are due.
func (l *loader) start(tx *Txn) (wills []Send) {
	g := tx.g
	g.supervisor.Activate()
	for _, will := range l.wills {
		wills = append(wills, will.resume(tx)...)
	}
	g.disk.bytes += g.counters.ScheduledBytes + g.counters.SharedBytes
	queues := sortedByID(g.queues)
	for _, q := range queues {
		q.restart(tx)
	}
	for _, q := range queues {
		q.activate(tx)
	}
	for _, xid := range slices.Sorted(maps.Keys(g.xa.byXid)) {
		g.xa.byXid[xid].keepRoom(tx, g.System)
	}
	for _, id := range l.dead {
		g.janitor.Send(&Clear{Queue: id})
	}
	if g.disk.folded < g.counters.Logged {
		g.janitor.Send(&Nudge{})
	}
	if g.counters.ScheduledCount > 0 {
		g.scheduler.Send(&Nudge{})
	}
	if g.flow.announcing = len(wills)+len(l.online) > 0; g.flow.fanOut != nil {
		g.flow.carryOnFanOut(nil)
	}
	return wills
}

// restart brings a loaded queue up to date with the end of the last run.
func (q *Queue) restart(tx *Txn) {
	g, t := tx.g, &q.totals
	if t.VolatileCount > 0 {
		tx.recordMany(q.String(), backlog.Stale, t.VolatileCount, "")
		t.Count, t.Bytes, t.Saved, t.Dropped = t.Count-t.VolatileCount, t.Bytes-t.VolatileBytes, t.Saved-t.VolatileSaved, t.Dropped+t.VolatileCount
		t.VolatileCount, t.VolatileBytes, t.VolatileSaved, t.HasStale = 0, 0, 0, true
		tx.touch(q)
	}
	g.disk.count(q, t.Bytes, t.Saved)
	q.staleThrough, q.policy = t.Serial, g.policyFor(q)
	if a := &q.attributes; a.Online || q.Kind == record.SharedQueue {
		a.Online, a.LastSeen = false, tx.Now
		q.save(tx)
	}
}

// activate starts a loaded queue's actor. A session's stays passive until it has something to do.
func (q *Queue) activate(tx *Txn) {
	for topic := range q.Subscriber.topics {
		tx.g.offerStats(topic)
	}
	if q.Kind != record.SessionQueue {
		q.Ref.Activate()
		return
	}
	for _, f := range q.Subscriber.filters {
		if f.Share != "" {
			f.joinShare(tx)
		}
	}
	if q.totals.HasStale || q.totals.Count > 0 && q.policy.Limited() {
		q.Ref.Activate()
	} else {
		q.Alarm.Set(tx.g.Host, q.Ref, record.Sooner(record.Sooner(q.totals.NextExpiry, q.EndsAt(tx.View)), q.attributes.WillDue))
	}
}
