package actors

import (
	"fmt"
	"maps"
	"sync"
	"unsafe"
	"weak"

	"actormq/actors/backlog"
	"actormq/internal/message"
	"actormq/internal/pack"
	"actormq/persistence"
	"actormq/persistence/keys"
)

// A message with many copies, or a large one, is stored once as a shared message, and each copy refers to it.
// Its count of references is written with it. Later changes go to a log, which the janitor folds
// into the counts, so that no acknowledgement has to read anything.

const (
	// stubBytes is what a copy counts as when it is no more than a reference.
	stubBytes = 48
	// largeBytes make a message shared even with one copy, so that scans pass over it and readers share it.
	largeBytes = 256 << 10
)

// worthSharing reports whether a message of this size is better stored once than in each of its copies.
func worthSharing(size, copies int) bool {
	return size >= largeBytes || size >= 128 && (size-stubBytes)*(copies-1) >= 4<<10
}

// source is a message of which copies are being made.
type source struct {
	msg    *message.Message
	share  bool   // its copies are to be stubs
	shared uint64 // 0 until it is stored
	// bodyOf, if not nil, is another message with the same body, which the copies leave there.
	bodyOf *source
}

// sourceFrom is for a new copy of a stored message, with other headers perhaps.
func sourceFrom(slot backlog.Slot, m *message.Message) *source {
	if slot.Shared == 0 || len(m.Body) <= stubBytes {
		return &source{msg: m}
	}
	return &source{msg: m, bodyOf: &source{shared: slot.Shared}}
}

// diskBytes is what the next copy would add.
func (s *source) diskBytes() int64 {
	size := s.msg.Size()
	switch {
	case s.bodyOf != nil && s.bodyOf.shared != 0:
		return int64(size - len(s.msg.Body))
	case s.share && s.shared != 0:
		return stubBytes
	case s.share || size >= largeBytes:
		return int64(size + stubBytes)
	}
	return int64(size)
}

// share has a new copy refer to a shared message, if its source calls for that. It reports whether the copy is a stub.
func (c *change) share(from *source, slot *backlog.Slot) (stub bool) {
	shared := from.bodyOf
	if shared != nil {
		slot.Saved = int32(len(from.msg.Body))
	} else if stub = from.share || slot.Size >= largeBytes; stub {
		shared, slot.Saved = from, slot.Size-stubBytes
	} else {
		return false
	}
	c.storeShared(shared)
	slot.Shared = shared.shared
	c.refer(slot.Shared, +1)
	return stub
}

// reference is a change to a shared message's count.
type reference struct {
	id    uint64
	delta int64
	bytes int64 // what the message counts as, if this change stores it
}

// storeShared writes a source's shared message, unless it has one.
func (c *change) storeShared(from *source) {
	if from.shared != 0 {
		return
	}
	g, size := c.group, from.msg.Size()
	g.counters.shared++
	g.counters.sharedBytes += int64(size)
	g.diskBytes += int64(size)
	from.shared, c.countersChanged = g.counters.shared, true
	c.batch.Put(c.key(keys.Shared, from.shared), from.msg.Append(append(make([]byte, 0, size+1), recordVersion)))
	c.stored = append(c.stored, reference{id: from.shared, bytes: int64(size)})
}

func (c *change) refer(id uint64, delta int64) {
	// The counts of those that this change stores are written at once, so they have to be found. Their ids are consecutive.
	last := len(c.references) - 1
	switch {
	case len(c.stored) > 0 && id >= c.stored[0].id:
		c.stored[id-c.stored[0].id].delta += delta
	case last >= 0 && c.references[last].id == id:
		c.references[last].delta += delta
	default:
		c.references = append(c.references, reference{id: id, delta: delta})
	}
}

// sealReferences writes the counts of new shared messages, and logs the changes to the others.
func (c *change) sealReferences() {
	var log []byte
	for _, r := range c.stored {
		if c.batch.Put(keys.Of(keys.References, r.id), appendReferences(nil, r.delta, r.bytes)); r.delta == 0 {
			log = pack.Int(pack.Uint(log, r.id), 0) // the janitor deletes it
		}
	}
	for _, r := range c.references {
		if r.delta != 0 {
			log = pack.Int(pack.Uint(log, r.id), r.delta)
		}
	}
	if log != nil {
		g := c.group
		g.counters.logged++
		c.batch.Put(keys.Of(keys.ReferenceLog, g.counters.logged), append([]byte{recordVersion}, log...))
		c.countersChanged, c.litter = true, true
	}
}

func appendReferences(b []byte, count, bytes int64) []byte {
	return appendInts(append(b, recordVersion), &count, &bytes)
}

// readShared returns a shared message, or nil if it is gone or malformed. It blocks on the disk.
func (g *Group) readShared(id uint64, size int32) (*message.Message, error) {
	read := func() ([]byte, error) { return g.store.Get(keys.Of(keys.Shared, id)) }
	var record []byte
	var err error
	if size < cachedBytes {
		record, err = read()
	} else {
		record, err = g.records.get(id, read)
	}
	r := newRecordReader(record)
	if m := message.Read(r); r.Err() == nil {
		return m, err
	}
	return nil, err
}

// cachedBytes is the size from which all who read a shared message get the same bytes.
const cachedBytes = 16 << 10

// recordCache finds records that something still holds a part of, such as a body in a stalled
// socket. It keeps none alive itself. It is safe for concurrent use.
type recordCache struct {
	mu      sync.Mutex
	records map[uint64]weakBytes
	pruneAt int
}

type weakBytes struct {
	first  weak.Pointer[byte]
	length int
}

func (c *recordCache) get(id uint64, read func() ([]byte, error)) ([]byte, error) {
	c.mu.Lock() // through the read, so that two readers never make two copies
	defer c.mu.Unlock()
	known := c.records[id]
	if first := known.first.Value(); first != nil {
		return unsafe.Slice(first, known.length), nil
	}
	record, err := read()
	if len(record) == 0 {
		return nil, err
	}
	if len(c.records) >= c.pruneAt {
		maps.DeleteFunc(c.records, func(_ uint64, b weakBytes) bool { return b.first.Value() == nil })
		c.pruneAt = 2*len(c.records) + 64
	}
	if c.records == nil {
		c.records = make(map[uint64]weakBytes)
	}
	c.records[id] = weakBytes{weak.Make(&record[0]), len(record)}
	return record, nil
}

// completeEntry gives a stored copy what its shared message has. It leaves Msg nil if that is gone. It blocks on the disk.
func (g *Group) completeEntry(b *box, stored storedEntry) (backlog.Entry, error) {
	e := stored.Entry
	if e.Shared == 0 || !stored.intact {
		return e, nil
	}
	shared, err := g.readShared(e.Shared, e.Size)
	switch {
	case shared == nil:
		e.Msg = nil
	case e.Msg != nil:
		e.Msg.Body = shared.Body
	default:
		e.Msg = b.copyOf(shared)
	}
	return e, err
}

// copyOf returns a message as the box delivers it, which differs in the queue of a virtual topic.
func (b *box) copyOf(m *message.Message) *message.Message {
	if b.kind != queueBox || m.To.IsQueue() {
		return m
	}
	virtual := m.Clone()
	virtual.To, virtual.Edit().Original = b.destination(), m.To
	return virtual
}

// migrateBodies turns the shared bodies of format 1, which had a record for each use, into shared messages.
// Each batch stands by itself, so it can be interrupted. It blocks on the disk.
func (g *Group) migrateBodies() error {
	var batch persistence.Batch
	var bytes int
	flush := func() {
		if len(batch) > 0 {
			g.store.Submit(batch, nil)
		}
		batch, bytes = nil, 0
	}
	err := persistence.Each(g.store, keys.Of(keys.Body), func(body persistence.Entry) error {
		id, count := keys.Number(body.Key, 0), int64(0)
		err := persistence.Each(g.store, keys.Of(keys.BodyUse, id), func(use persistence.Entry) error {
			batch.Delete(use.Key)
			count++
			return nil
		})
		if batch.Delete(body.Key); count > 0 {
			batch.Put(keys.Of(keys.Shared, id), (&message.Message{Body: body.Value}).Append([]byte{recordVersion}))
			batch.Put(keys.Of(keys.References, id), appendReferences(nil, count, 0)) // its copies count it in full
		}
		if bytes += len(body.Value); err == nil && bytes+32*len(batch) > 1<<20 {
			flush()
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("cannot bring the shared bodies up to date: %w", err)
	}
	err = persistence.Each(g.store, keys.Of(keys.BodyFreed), func(mark persistence.Entry) error {
		batch.Delete(mark.Key)
		return nil
	})
	flush()
	return err
}
