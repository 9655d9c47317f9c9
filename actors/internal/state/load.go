package state

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"actormq/actors/backlog"
	"actormq/actors/internal/catalog"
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
// warm, if not nil, is the catalog as the store has it. It blocks on the disk.
func (g *Group) Load(warm *catalog.Catalog, farewell func(record.Presence) []Send) (err error) {
	defer func() {
		if reason := recover(); reason != nil {
			err = fmt.Errorf("loading it panicked: %v", reason)
		}
	}()
	g.handle.OnFailure(g.writeFailed)
	l := loader{g: g, warm: warm}
	for _, step := range []func() error{l.prepare, l.catalog, l.records, l.departures, l.windows, g.flow.loadFanOut, l.referenceLog, l.handshakes} {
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
	warm   *catalog.Catalog
	online []record.Presence
	wills  []orphanedWill
	dead   []uint64
	legacy
}

// prepare refuses the records of an unfinished import, and converts those of an earlier format.
func (l *loader) prepare() error {
	if err := record.CheckImported(l.g.handle); err != nil {
		return err
	}
	return record.Migrate(l.g.handle)
}

func (l *loader) catalog() error {
	g := l.g
	if l.warm != nil {
		rare.CatalogWarm.Reach(g.Host)
		g.catalog = *l.warm
	} else if err := g.catalog.Load(g.handle); err != nil {
		return err
	}
	if err := record.Each(g.handle, keys.Group, func(_ []byte, r *pack.Reader) { g.counters.Read(r) }); err != nil {
		return err
	}
	g.withLock(func() { l.legacy = g.inherit() })
	return nil
}

func (l *loader) records() error {
	g := l.g
	for _, part := range []struct {
		kind keys.Kind
		read func(key []byte, r *pack.Reader)
	}{
		{keys.Replay, l.replay},
		{keys.Dead, func(key []byte, _ *pack.Reader) { l.dead = append(l.dead, keys.Number(key, 0)) }},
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
		if err := record.Each(g.handle, part.kind, func(key []byte, r *pack.Reader) { g.withLock(func() { part.read(key, r) }) }); err != nil {
			return err
		}
	}
	return nil
}

func (l *loader) replay(key []byte, r *pack.Reader) {
	g := l.g
	q := g.queue(keys.Number(key, 0))
	if q == nil {
		return
	}
	name, from, passed := record.ReadReplay(key, r)
	switch s := q.Subscriber; {
	case s == nil:
	case passed == "":
		if id := s.find(g, &record.Filter{To: message.TopicNamed(name)}); id != 0 {
			(&Replay{Filter: Filter{g.catalog.Filters.Get(id).Filter, s}, number: keys.Number(key, 1), from: from}).enter(g)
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
	for i, m := range stored.Sends {
		s := Send{Msg: m}
		if i < len(stored.Routed) {
			s.forwarding = forwarding(stored.Routed[i])
		}
		if plan, _ := record.ScheduleOf(m, g.Now()); plan != nil { // it was checked when it was sent
			s.Edit().Schedule = plan
		}
		b.sends, b.bytes = append(b.sends, s), b.bytes+s.bytes()
	}
	for _, ack := range stored.Acks {
		if q := g.queue(ack.Queue); q != nil {
			if q.pinned == nil {
				q.pinned = make(map[backlog.Position]bool)
			}
			q.pinned[ack.Slot.Pos], b.acks = true, append(b.acks, Ack{Queue: q, Slot: ack.Slot})
		}
	}
	rare.BranchLoaded.Reach(l.g.Host)
	g.xa.byXid[b.xid] = b
	g.Memory.Add(memory.Staged, b.bytes)
}

func (l *loader) windows() error {
	g := l.g
	d := &g.duplicates
	return cmp.Or(d.ids.load(g.handle), d.sends.load(g.handle), d.refusals.load(g.handle), g.xa.seen.load(g.handle))
}

func (l *loader) referenceLog() error {
	g := l.g
	log, err := g.Store.Scan(persistence.Range{Prefix: keys.Of(keys.ReferenceLog), Limit: 1, PastDamage: true})
	if g.disk.folded = g.counters.Logged; len(log) > 0 {
		g.disk.folded = keys.Number(log[0].Key, 0) - 1
	}
	return err
}

func (l *loader) handshakes() error {
	some, err := l.g.Store.Scan(persistence.Range{Prefix: keys.Of(keys.Handshake), Limit: 1, PastDamage: true})
	l.g.hasHandshakes = len(some) > 0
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
	l.settle(tx)
	tx.makeDeclared()
	g.deadlines.wake(tx)
	g.planUnloading()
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

// AuditCatalog lists where the catalog of an idle group differs from one that is loaded now. It blocks on the disk.
func (g *Group) AuditCatalog() (differences []string, err error) {
	var stored catalog.Catalog
	if err = stored.Load(g.handle); err == nil {
		g.View(func(View) { differences = g.catalog.Differences(&stored) })
	}
	return differences, err
}
