package replicated

import (
	"bytes"

	"go.etcd.io/raft/v3"

	"actormq/internal/base/pack"
	"actormq/persistence"
	"actormq/persistence/commit"
)

// A snapshot is no file, and of no one moment. A replica pulls it from the leader a page at a time, and each page
// comes with the rounds that were committed since the last. So the leader holds nothing back for it, but those rounds.

const (
	pageEntries = 4096
	// pageRoundEntries, of the largest size, leave no room in a page for records.
	pageRoundEntries = 4
)

type page struct {
	// rounds take the copy from the cursor that was asked with to this one.
	rounds [][]byte
	cursor progress
	// groups are those to ask for. Only the first page has them, and it has nothing else.
	groups []persistence.GroupID

	hasRecords bool
	records    []persistence.Entry // as of the cursor, or later
	final      bool                // of its group
}

func (p *page) encode() []byte {
	b := pack.Uint(p.cursor.appendTo([]byte{pack.Flags(p.hasRecords, p.final)}), uint64(len(p.rounds)))
	for _, round := range p.rounds {
		b = pack.Text(b, round)
	}
	b = pack.Uint(b, uint64(len(p.groups)))
	for _, group := range p.groups {
		b = pack.Uint(b, uint64(group))
	}
	return appendEntries(pack.Uint(b, uint64(len(p.records))), p.records)
}

func decodePage(b []byte) (*page, error) {
	p, r := new(page), pack.NewReader(b)
	r.Flags(&p.hasRecords, &p.final)
	p.cursor.read(r)
	for range r.Count() {
		p.rounds = append(p.rounds, r.Bytes())
	}
	for range r.Count() {
		p.groups = append(p.groups, readGroup(r))
	}
	p.records = readEntries(r)
	for i, record := range p.records {
		if len(record.Value) == 0 || i > 0 && bytes.Compare(p.records[i-1].Key, record.Key) >= 0 {
			r.Fail()
		}
	}
	if p.hasRecords && !p.final && len(p.records) == 0 {
		r.Fail()
	}
	return p, r.Err()
}

// servedPage is one that the leader sends in parts, as it may hold a large message.
type servedPage struct {
	id     uint64
	bytes  []byte // nil while it is being read
	resend func() // at the next tick
}

// answer serves the request of a follower, or of the leader of a shard that a group is moving to.
func (r *replica) answer(from *peer, a *ask) {
	f, l := r.asker(from, a), r.layout()
	to := addressed{r.shard}
	if a.move != 0 {
		to.to = l.ShardStoring(l.Move.To)
	}
	// Only a page's first part needs the log, which may have been dropped by the time of the next.
	compacted := a.offset == 0 && a.cursor != 0 && a.cursor < r.log.base.index
	if f == nil || a.cursor > r.applied.index || compacted || private(a.group) {
		r.sendPart(from, to, a, nil)
		return
	}
	if f.idle = 0; a.offset > 0 {
		r.sendPart(from, to, a, f.page)
		return
	}
	p, served := r.roundsAfter(a.cursor), &servedPage{id: a.id}
	f.page, f.cursor = served, p.cursor.index
	if a.release && p.hasRecords { // so the copy has caught up
		r.release(l.Move)
	}
	r.store.options.Host.Go(func() {
		var err error
		if a.cursor == 0 {
			p.groups, err = r.view.groups(r.shard, l)
		} else if p.hasRecords = p.hasRecords && !a.release; p.hasRecords {
			p.records, p.final, err = r.store.readPage(func(x persistence.Range) ([]persistence.Entry, error) { return r.view.Scan(a.group, x) }, a.from)
		}
		var encoded []byte
		if err == nil {
			encoded = p.encode()
		}
		r.later(nil, func() {
			served.bytes = encoded
			r.sendPart(from, to, a, served)
		})
	})
}

// asker returns nil for one that this replica does not serve.
func (r *replica) asker(from *peer, a *ask) *follower {
	switch m := r.layout().Move; {
	case a.move == 0 && !a.release && r.leads() && r.memberOn(from) != raft.None:
		return r.follower(r.memberOn(from))
	case a.move != 0 && a.move == m.Number && !m.Switched && r.layout().ShardStoring(m.From) == r.shard && r.leading.term != nil:
		return &r.leading.outflow
	}
	return nil
}

// roundsAfter begins the page for a copy that has reached the cursor.
func (r *replica) roundsAfter(cursor uint64) *page {
	p := &page{cursor: r.applied, hasRecords: cursor != 0}
	if cursor == 0 {
		return p
	}
	var rounds assembler
	bytes := 0
	for _, e := range r.log.between(cursor, r.applied.index) {
		round := rounds.add(e)
		if round != nil {
			p.rounds, bytes = append(p.rounds, round), bytes+len(round)
		}
		if round != nil && bytes >= pageRoundEntries*r.store.options.EntryBytes && e.GetIndex() < r.applied.index {
			p.cursor, p.hasRecords = progress{position: positionOf(e)}, false
			break
		}
	}
	return p
}

func (r *replica) sendPart(to *peer, replica addressed, a *ask, p *servedPage) {
	c := &part{addressed: replica, id: a.id}
	if p != nil && p.id == a.id && a.offset < uint64(len(p.bytes)) {
		rest, most := p.bytes[a.offset:], 2*r.store.options.EntryBytes
		c.bytes, c.last = rest[:min(len(rest), most)], len(rest) <= most
	}
	switch sent := r.store.send(to, true, c); {
	case c.bytes == nil:
	case !sent: // the link's queue is full
		p.resend = func() { r.sendPart(to, replica, a, p) }
	case c.last:
		p.bytes = nil
	}
}

// readPage returns a group's next records, and whether they are its last.
func (s *Store) readPage(scan func(persistence.Range) ([]persistence.Entry, error), from []byte) (records []persistence.Entry, final bool, err error) {
	r := persistence.Range{From: from, Limit: pageEntries, MaxBytes: s.options.EntryBytes}
	records, err = scan(r)
	return records, !commit.Filled(r, records), err
}
