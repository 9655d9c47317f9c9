// Package catalog is a group's lasting queues, their filters and the names of its retained messages, as the store has them. It is
// loaded by applying stored records, one at a time. A running group applies its queues' records as it writes them, but changes
// Filters and Retained directly. Its rows hold no pointers: a million of them cost the garbage collector nothing.
package catalog

import (
	"cmp"
	"fmt"
	"hash/maphash"
	"math"
	"slices"

	"actormq/actors/backlog"
	"actormq/actors/internal/record"
	"actormq/actors/internal/routing"
	"actormq/actors/internal/slab"
	"actormq/internal/base/message"
	"actormq/internal/base/pack"
	"actormq/persistence"
	"actormq/persistence/keys"
)

// kinds are the records that a Catalog is built from, in an order in which it can take them.
var kinds = [...]keys.Kind{keys.Queue, keys.Totals, keys.Progress, keys.Filter, keys.Retained}

// Catalog is empty at first. It is not safe for concurrent use.
type Catalog struct {
	Filters  routing.Table
	Retained Retained

	rows     slab.Rows[row]
	records  slab.Bytes
	byID     slab.Index
	sessions slab.Index // by client id
	sums     Sessions
}

// Sessions sums up the stored sessions.
type Sessions struct{ Count, Pending int64 }

// Row is a queue's number in its Catalog, for as long as it is there; 0 for none.
type Row uint32

type row struct {
	id                      uint64 // 0 in a row that is free
	queue, totals, progress slab.Value
	filters                 routing.List
	// These repeat parts of the records, so that a list can pass over a row without reading them.
	pending   uint32 // or math.MaxUint32, for as many or more
	kind      record.Kind
	paused    bool
	inherited bool
}

// seed keeps clients from choosing ids that collide. No result depends on it.
var seed = maphash.MakeSeed()

func (c *Catalog) row(r Row) *row { return c.rows.At(uint32(r)) }

// Scanner reads a group's records, as a persistence.Handle does.
type Scanner interface {
	Scan(persistence.Range) ([]persistence.Entry, error)
}

// Load applies all that a store has. It blocks on the disk.
func (c *Catalog) Load(store Scanner) error {
	for _, kind := range kinds {
		r := persistence.Range{Prefix: keys.Of(kind), Limit: 8192, MaxBytes: 1 << 20}
		page, err := store.Scan(r)
		for err == nil && len(page) > 0 {
			// Each page is applied while the next is read. That touches nothing of the host's, so a seeded run stays the same.
			applied := make(chan error, 1)
			go func(page []persistence.Entry) { applied <- c.applyEach(page) }(page)
			r.From = persistence.After(page[len(page)-1].Key)
			page, err = store.Scan(r)
			err = cmp.Or(<-applied, err)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *Catalog) applyEach(records []persistence.Entry) (err error) {
	defer func() {
		if reason := recover(); reason != nil {
			err = fmt.Errorf("loading the catalog panicked: %v", reason)
		}
	}()
	for i := 0; i < len(records) && err == nil; i++ {
		err = c.Apply(records[i].Key, records[i].Value)
	}
	return err
}

// Apply takes in a stored record or, with no value, its deletion. It keeps neither slice. It passes over records of other
// kinds, and those of a queue that it does not know. After an error, nothing has changed.
func (c *Catalog) Apply(key, value []byte) error {
	if keys.Kind(key[0]) == keys.Message { // most of what a follower is given
		return nil
	}
	r := record.NewReader(value)
	switch kind := keys.Kind(key[0]); kind {
	case keys.Queue:
		c.applyQueue(key, value, r)
	case keys.Totals, keys.Progress, keys.Filter:
		if n := c.Find(keys.Number(key, 0)); n != 0 {
			c.applyPart(n, key, value, r)
		}
	case keys.Retained:
		if len(value) == 0 {
			c.Retained.remove(string(key[1:]))
		} else if m := message.Read(r); r.Err() == nil {
			c.Retained.Set(m.To.Name, m.Size())
			c.Retained.Expiry = record.Sooner(c.Retained.Expiry, m.Expires)
		}
	default:
		return nil
	}
	if len(value) > 0 && r.Err() != nil {
		return fmt.Errorf("%w: cannot read %s", persistence.ErrDamaged, keys.Describe(key))
	}
	return nil
}

func (c *Catalog) applyQueue(key, value []byte, r *pack.Reader) {
	n := c.Find(keys.Number(key, 0))
	if len(value) == 0 {
		c.remove(n)
		return
	}
	var q record.Identity
	var attributes record.Attributes
	if record.BorrowQueue(&q, &attributes, keys.Number(key, 0), r); r.Err() != nil {
		return
	}
	if n == 0 {
		n = Row(c.rows.Add(row{id: q.ID, kind: q.Kind}))
		c.byID.Add(uint32(q.ID), uint32(n)) // ids are the broker's own, and neighbours are used together
		if q.Kind == record.SessionQueue {
			c.sessions.Add(uint32(maphash.String(seed, q.Name)), uint32(n))
			c.sums.Count++
		}
	}
	c.records.Set(&c.row(n).queue, value)
	c.row(n).paused = attributes.Paused
}

func (c *Catalog) remove(n Row) {
	if n == 0 {
		return
	}
	q := c.row(n)
	c.setPending(n, 0)
	for id := range c.Filters.Of(q.filters) {
		c.Filters.Remove(&q.filters, id)
	}
	for _, value := range [...]*slab.Value{&q.queue, &q.totals, &q.progress} {
		c.records.Set(value, nil)
	}
	if c.byID.Remove(uint32(n)); q.kind == record.SessionQueue {
		c.sessions.Remove(uint32(n))
		c.sums.Count--
	}
	c.rows.Remove(uint32(n))
}

func (c *Catalog) applyPart(n Row, key, value []byte, r *pack.Reader) {
	q := c.row(n)
	switch kind := keys.Kind(key[0]); {
	case kind == keys.Totals:
		var t record.Totals
		if t.Read(r); r.Err() == nil || len(value) == 0 {
			c.setPending(n, t.Count)
			c.records.Set(&q.totals, value)
			q.inherited = false
		}
	case kind == keys.Progress:
		if record.ReadProgress(r); r.Err() == nil || len(value) == 0 {
			c.records.Set(&q.progress, value)
		}
	case len(value) == 0:
		if id := c.Filters.Find(q.filters, key); id != 0 {
			c.Filters.Remove(&q.filters, id)
		}
	default:
		var f record.StoredFilter
		if f.Read(r); r.Err() == nil && q.kind != record.NamedQueue {
			c.Filters.Put(&q.filters, q.id, key, &f)
		}
	}
}

// Find returns the row of the queue with this id, or 0.
func (c *Catalog) Find(id uint64) Row {
	for n := range c.byID.Find(uint32(id)) {
		if c.rows.At(n).id == id {
			return Row(n)
		}
	}
	return 0
}

// Session returns the row of the stored session with this client id, or 0.
func (c *Catalog) Session(clientID string) Row {
	for n := range c.sessions.Find(uint32(maphash.String(seed, clientID))) {
		if c.Name(Row(n)) == clientID {
			return Row(n)
		}
	}
	return 0
}

// Len is the number of queues.
func (c *Catalog) Len() int { return c.rows.Len() }

// Footprint estimates its memory.
func (c *Catalog) Footprint() int64 {
	const perRow, perFilter, perRetained = 150, 100, 50
	return int64(perRow*c.Len() + perFilter*c.Filters.Len() + perRetained*c.Retained.Len())
}

// End is greater than every queue's row.
func (c *Catalog) End() Row { return Row(c.rows.End()) }

// ID returns the id of the queue in a row below End, or 0 if there is none.
func (c *Catalog) ID(r Row) uint64 { return c.row(r).id }

// Kind returns that of the queue in a row below End, or 0 if there is none.
func (c *Catalog) Kind(r Row) record.Kind { return c.row(r).kind }

// Queue returns a queue's own record.
func (c *Catalog) Queue(r Row) (record.Identity, record.Attributes) {
	q := c.row(r)
	identity, attributes := record.ReadQueue(q.id, record.NewReader(c.records.Get(q.queue)))
	if attributes.Will != nil { // it must not keep a part of the row
		_, attributes = record.ReadQueue(q.id, record.NewReader(append([]byte(nil), c.records.Get(q.queue)...)))
	}
	return identity, attributes
}

// Borrow is Queue for a reader that keeps nothing: what it gets is valid until the catalog changes.
func (c *Catalog) Borrow(r Row, identity *record.Identity, attributes *record.Attributes) {
	q := c.row(r)
	record.BorrowQueue(identity, attributes, q.id, record.NewReader(c.records.Get(q.queue)))
}

// Name returns a queue's, which is valid until the catalog changes.
func (c *Catalog) Name(r Row) string {
	return slab.Lend(record.QueueName(c.records.Get(c.row(r).queue)))
}

// Outline reads the start of a queue's own record, which is valid until the catalog changes.
func (c *Catalog) Outline(r Row, o *record.QueueOutline) { o.Read(c.records.Get(c.row(r).queue)) }

// Totals returns a queue's, and whether they were last applied before Inherit.
func (c *Catalog) Totals(r Row) (t record.Totals, inherited bool) {
	q := c.row(r)
	if q.totals != 0 {
		t.Read(record.NewReader(c.records.Get(q.totals)))
	}
	return t, q.inherited
}

// Inherit marks a queue's totals as those of an earlier run.
func (c *Catalog) Inherit(r Row) {
	if c.row(r).pending > 0 {
		t, _ := c.Totals(r)
		t.Restart()
		c.setPending(r, t.Count)
	}
	c.row(r).inherited = true
}

// Pending returns the number of a queue's messages, without the volatile ones of an earlier run.
func (c *Catalog) Pending(r Row) int64 {
	if pending := c.row(r).pending; pending < math.MaxUint32 {
		return int64(pending)
	}
	t, inherited := c.Totals(r)
	if inherited {
		t.Restart()
	}
	return t.Count
}

// setPending comes before the change to the row's totals.
func (c *Catalog) setPending(r Row, count int64) {
	q := c.row(r)
	if q.kind == record.SessionQueue {
		c.sums.Pending += count - c.Pending(r)
	}
	q.pending = uint32(min(uint64(count), math.MaxUint32))
}

// Paused reports whether a queue is.
func (c *Catalog) Paused(r Row) bool { return c.row(r).paused }

// Sessions returns the sums, which take no time to find.
func (c *Catalog) Sessions() Sessions { return c.sums }

// Progress returns a queue's.
func (c *Catalog) Progress(r Row) (p backlog.Progress) {
	if stored := c.row(r).progress; stored != 0 {
		p = record.ReadProgress(record.NewReader(c.records.Get(stored)))
	}
	return p
}

// List returns the place of a queue's stored filters, which is valid until the next queue is added.
func (c *Catalog) List(r Row) *routing.List { return &c.row(r).filters }

// Differences lists what is not the same in another catalog, but for filters that are not stored.
func (c *Catalog) Differences(other *Catalog) (differences []string) {
	if c.Len() != other.Len() || c.Retained.Len() != other.Retained.Len() || c.Retained.Bytes() != other.Retained.Bytes() {
		differences = append(differences, "the number of queues, or the retained messages")
	}
	for r := Row(1); r < c.End(); r++ {
		if id := c.ID(r); id != 0 && !slices.Equal(c.recordsOf(r), other.recordsOf(other.Find(id))) {
			q, _ := c.Queue(r)
			differences = append(differences, "the records of "+q.String())
		}
	}
	return differences
}

func (c *Catalog) recordsOf(r Row) (records []string) {
	if r == 0 {
		return nil
	}
	q := c.row(r)
	for id := range c.Filters.Of(q.filters) {
		records = append(records, string(new(c.Filters.Get(id)).Encode()))
	}
	slices.Sort(records)
	return append(records, string(c.records.Get(q.queue)), string(c.records.Get(q.totals)), string(c.records.Get(q.progress)))
}
