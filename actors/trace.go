package actors

import (
	"strings"
	"sync"
	"sync/atomic"

	"actormq/actors/backlog"
	"actormq/internal/message"
	"actormq/internal/pack"
	"actormq/persistence/keys"
)

// The bounds of a group's trace.
const (
	tracedSends    = 16_384 // in memory
	tracedSteps    = 32_768 // in memory
	storedRemovals = 65_536
	// Longer names and causes are cut.
	tracedTextBytes = 256
)

type eventKind uint8

const (
	sentEvent eventKind = iota
	refusedEvent
	repeatEvent
	scheduledEvent
	deliveredEvent
	settledEvent
	returnedEvent
	droppedEvent
)

// trace is a window of what has lately happened to a group's messages.
type trace struct {
	off    bool
	memory *memory
	bytes  atomic.Int64
	sends  ring[sendEvent] // under the group's lock

	mu    sync.Mutex
	steps ring[stepEvent]
}

type sendEvent struct {
	at                    int64
	id                    message.ID
	to, client            string
	senderID, correlation string
	copies                int32
	toKind                message.DestinationKind
	kind                  eventKind
}

type stepEvent struct {
	at     int64
	id     message.ID
	client string
	box    *box // nil for a plain subscriber
	kind   eventKind
}

func (t *trace) sent(now int64, m *message.Message, client string, kind eventKind, copies int) {
	if t.off {
		return
	}
	head := m.Head()
	const eventBytes = 112
	event := sendEvent{now, m.ID, clip(m.To.Name), clip(client), clip(head.SenderID), clip(head.CorrelationID), int32(copies), m.To.Kind, kind}
	bytes := eventBytes + len(event.to) + len(event.senderID) + len(event.correlation)
	*t.sends.next(t.size(t.sends.len(), t.sends.oldest, tracedSends, bytes)) = event
}

// size returns how long a ring may be with one more event: it stops growing at the trace's part of the group's memory.
func (t *trace) size(length, oldest, most, eventBytes int) int {
	const least = 256
	if length == most || oldest != 0 || length >= least && t.bytes.Load() > t.memory.limit()/16 {
		return length
	}
	t.bytes.Add(int64(eventBytes))
	t.memory.add(cached, int64(eventBytes))
	return length + 1
}

func (t *trace) step(now int64, id message.ID, kind eventKind, client string, b *box) {
	if t.off {
		return
	}
	const eventBytes = 64
	t.mu.Lock()
	*t.steps.next(t.size(t.steps.len(), t.steps.oldest, tracedSteps, eventBytes)) = stepEvent{now, id, clip(client), b, kind}
	t.mu.Unlock()
}

func clip(text string) string {
	if len(text) <= tracedTextBytes {
		return text
	}
	return strings.ToValidUTF8(text[:tracedTextBytes], "") + "…"
}

// ring keeps the latest items. It grows with use, so a quiet group pays little.
type ring[T any] struct {
	items  []T
	oldest int
}

func (r *ring[T]) len() int { return len(r.items) }

// next returns the place for a new item. The ring grows if it is shorter than size.
func (r *ring[T]) next(size int) *T {
	if len(r.items) < size && r.oldest == 0 {
		var zero T
		r.items = append(r.items, zero)
		return &r.items[len(r.items)-1]
	}
	item := &r.items[r.oldest]
	if r.oldest++; r.oldest == len(r.items) {
		r.oldest = 0
	}
	return item
}

// snapshot copies the items, the oldest first.
func (r *ring[T]) snapshot() []T {
	return append(append(make([]T, 0, len(r.items)), r.items[r.oldest:]...), r.items[:r.oldest]...)
}

// removalRecord is the stored account of messages that a rule removed.
type removalRecord struct {
	at, count             int64
	reason                backlog.Reason
	id                    message.ID // zero for a summary
	from, to              string
	senderID, correlation string
	cause, movedTo        string
	// lastID makes it the record of a run of one sender's messages, whose ids go from senderID to this.
	lastID string
}

func (x *removalRecord) texts() [7]*string {
	return [...]*string{&x.from, &x.to, &x.senderID, &x.correlation, &x.cause, &x.movedTo, &x.lastID}
}

func (x *removalRecord) append(b []byte) []byte {
	b = x.id.Pack(appendInts(append(b, recordVersion, byte(x.reason)), &x.at, &x.count))
	for _, text := range x.texts() {
		b = pack.Text(b, clip(*text))
	}
	return b
}

func (x *removalRecord) read(r *pack.Reader) {
	if x.reason = backlog.Reason(r.Byte()); x.reason >= backlog.Reasons {
		r.Fail()
	}
	readInts(r, &x.at, &x.count)
	x.id = message.ReadID(r)
	for _, text := range x.texts() {
		*text = r.Text()
	}
}

func removalOf(from string, m *message.Message, reason backlog.Reason) removalRecord {
	head := m.Head()
	return removalRecord{reason: reason, id: m.ID, from: from, to: m.To.String(), senderID: head.SenderID, correlation: head.CorrelationID}
}

// record counts and stores the removal of one message. movedTo is the queue that has it now, if any.
func (c *change) record(from string, m *message.Message, reason backlog.Reason, cause, movedTo string) {
	x := removalOf(from, m, reason)
	x.cause, x.movedTo = cause, movedTo
	c.group.counters.removed[reason]++
	c.storeRemoval(x, 1)
}

// recordMany counts and stores a removal of messages that were not read one by one.
func (c *change) recordMany(from string, reason backlog.Reason, count int64, cause string) {
	c.group.counters.removed[reason] += count
	c.storeRemoval(removalRecord{reason: reason, from: from, cause: cause}, count)
}

func (c *change) storeRemoval(x removalRecord, count int64) {
	g := c.group
	x.at, x.count = c.now, count
	g.counters.removals++
	c.countersChanged = true
	c.batch.Put(keys.Of(keys.Removal, g.counters.removals%storedRemovals), x.append(nil))
}
