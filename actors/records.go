package actors

import (
	"time"

	"actormq/actors/backlog"
	"actormq/internal/message"
	"actormq/internal/pack"
	"actormq/internal/selector"
)

// This file is the stored form of a group's records. Each starts with recordVersion.
// What it writes, every later release must read.
const recordVersion = 1

func newRecordReader(value []byte) *pack.Reader {
	r := pack.NewReader(value)
	if r.Byte() != recordVersion {
		r.Fail()
	}
	return r
}

func appendInts(b []byte, fields ...*int64) []byte {
	for _, field := range fields {
		b = pack.Int(b, *field)
	}
	return b
}

func readInts(r *pack.Reader, fields ...*int64) {
	for _, field := range fields {
		*field = r.Int()
	}
}

// counters are the group's own.
type counters struct {
	boxes, shared, schedules, removals uint64 // the last number given out
	scheduledCount, scheduledBytes     int64
	removed                            [backlog.Reasons]int64
	// Since format 2:
	logged, fanOuts, copies, replays uint64 // the last number given out
	sharedBytes                      int64
}

func (n *counters) append(b []byte) []byte {
	b = append(b, recordVersion)
	for _, number := range [...]uint64{n.boxes, n.shared, n.schedules, n.removals} {
		b = pack.Uint(b, number)
	}
	b = pack.Uint(appendInts(b, &n.scheduledCount, &n.scheduledBytes), uint64(len(n.removed)))
	for _, count := range n.removed {
		b = pack.Int(b, count)
	}
	for _, number := range [...]uint64{n.logged, n.fanOuts, n.copies, n.replays} {
		b = pack.Uint(b, number)
	}
	return pack.Int(b, n.sharedBytes)
}

func (n *counters) read(r *pack.Reader) {
	n.boxes, n.shared, n.schedules, n.removals = r.Uint(), r.Uint(), r.Uint(), r.Uint()
	readInts(r, &n.scheduledCount, &n.scheduledBytes)
	for reason := range min(r.Count(), len(n.removed)) {
		n.removed[reason] = r.Int()
	}
	if r.More() {
		n.logged, n.fanOuts, n.copies, n.replays, n.sharedBytes = r.Uint(), r.Uint(), r.Uint(), r.Uint(), r.Int()
	}
}

func (x *boxRecord) append(b []byte) []byte {
	b = append(b, recordVersion, byte(x.kind), pack.Flags(x.paused, x.online, x.will != nil))
	b = pack.Int(pack.Int(pack.Text(pack.Text(b, x.name), x.user), x.lastSeen), int64(x.expiry))
	if x.will != nil {
		b = x.will.Append(pack.Int(b, x.willDue))
	}
	return b
}

func (x *boxRecord) read(r *pack.Reader) {
	var hasWill bool
	if x.kind = boxKind(r.Byte()); x.kind < queueBox || !x.kind.lasts() {
		r.Fail()
	}
	r.Flags(&x.paused, &x.online, &hasWill)
	x.name, x.user, x.lastSeen, x.expiry = r.Text(), r.Text(), r.Int(), time.Duration(r.Int())
	if hasWill {
		x.willDue, x.will = r.Int(), message.Read(r)
	}
}

// totalsBytes is ample for a totals record and its key.
const totalsBytes = 72

func (t *totals) numbers() [9]*int64 {
	return [...]*int64{
		&t.count, &t.bytes, &t.volatileCount, &t.volatileBytes,
		&t.consumed, &t.expired, &t.dropped, &t.deadLettered, &t.nextExpiry,
	}
}

func (t *totals) append(b []byte) []byte {
	numbers := t.numbers()
	b = pack.Uint(pack.Uint(append(b, recordVersion, pack.Flags(t.hasStale)), t.Serial), uint64(t.Lanes))
	if b = appendInts(b, numbers[:]...); t.saved != 0 {
		b = appendInts(b, &t.saved, &t.volatileSaved)
	}
	return b
}

func (t *totals) read(r *pack.Reader) {
	numbers := t.numbers()
	r.Flags(&t.hasStale)
	t.Serial, t.Lanes = r.Uint(), uint16(r.Uint())
	if readInts(r, numbers[:]...); r.More() {
		readInts(r, &t.saved, &t.volatileSaved)
	}
}

func appendProgress(b []byte, p *backlog.Progress) []byte {
	b = pack.Uint(append(b, recordVersion), p.Reserved)
	for _, head := range p.Heads {
		b = pack.Uint(b, head)
	}
	return b
}

func readProgress(r *pack.Reader) (p backlog.Progress) {
	p.Reserved = r.Uint()
	for lane := range p.Heads {
		p.Heads[lane] = r.Uint()
	}
	return p
}

// append writes a filter with the client whose own messages NoLocal keeps out.
func (f *filter) append(b []byte) []byte {
	b = append(b, recordVersion, f.QoS, pack.Flags(f.NoLocal, f.RetainAsPublished, f.MQTT))
	b = pack.Text(pack.Text(f.To.Append(b), f.Selector.String()), f.Share)
	if b = pack.Text(pack.Uint(b, uint64(f.ID)), f.client); f.during != 0 {
		b = pack.Uint(b, f.during)
	}
	return b
}

func (f *filter) read(r *pack.Reader) {
	f.QoS = r.Byte()
	r.Flags(&f.NoLocal, &f.RetainAsPublished, &f.MQTT)
	f.To = message.ReadDestination(r)
	var err error
	if f.Selector, err = selector.Parse(r.Text(), selector.Options{}); err != nil {
		r.Fail()
	}
	if f.Share, f.ID, f.client = r.Text(), uint32(r.Uint()), r.Text(); r.More() {
		f.during = r.Uint()
	}
}

// entryOverheadBytes is ample for a message's key and what appendEntry adds to the message.
const entryOverheadBytes = 40

// appendEntry writes a message in a box. A stub leaves all of it to its shared message; any other that has one, the body.
func appendEntry(b []byte, e *backlog.Entry, stub bool) []byte {
	b = append(b, recordVersion, pack.Flags(e.Volatile, e.Grant != nil, e.Saved != 0, stub))
	b = pack.Int(pack.Uint(pack.Uint(b, uint64(e.Size)), e.Shared), e.Arrived)
	if e.Saved != 0 {
		b = pack.Uint(b, uint64(e.Saved))
	}
	if grant := e.Grant; grant != nil {
		b = pack.Uint(append(b, grant.QoS, pack.Flags(grant.RetainAsPublished, grant.Retained)), uint64(len(grant.IDs)))
		for _, id := range grant.IDs {
			b = pack.Uint(b, uint64(id))
		}
	}
	switch {
	case stub:
		return b
	case e.Shared == 0:
		return e.Msg.Append(b)
	}
	bare := *e.Msg
	bare.Body = nil
	return bare.Append(b)
}

// storedEntry is what a message's own record holds. Msg is nil in a stub, and unless it is intact.
type storedEntry struct {
	backlog.Entry
	intact bool
}

func readEntry(pos backlog.Position, value []byte) storedEntry {
	r, e := newRecordReader(value), backlog.Entry{Slot: backlog.Slot{Pos: pos}}
	var hasGrant, hasSaved, stub bool
	r.Flags(&e.Volatile, &hasGrant, &hasSaved, &stub)
	if e.Size, e.Shared, e.Arrived = int32(r.Uint()), r.Uint(), r.Int(); hasSaved {
		e.Saved = int32(r.Uint())
	}
	if hasGrant {
		e.Grant = &backlog.Grant{QoS: r.Byte()}
		r.Flags(&e.Grant.RetainAsPublished, &e.Grant.Retained)
		for range r.Count() {
			e.Grant.IDs = append(e.Grant.IDs, uint32(r.Uint()))
		}
	}
	if !stub {
		e.Msg = message.Read(r)
	}
	if r.Err() != nil {
		e.Msg, e.Shared = nil, 0 // a number that may be wrong must not free another's message
	}
	return storedEntry{e, r.Err() == nil}
}

func appendSlot(b []byte, s backlog.Slot) []byte {
	b = pack.Uint(pack.Uint(append(b, pack.Flags(s.Volatile, s.Returned, s.Saved != 0)), uint64(s.Pos)), s.Shared)
	if b = pack.Uint(pack.Uint(b, uint64(s.Size)), uint64(s.Returns)); s.Saved != 0 {
		b = pack.Uint(b, uint64(s.Saved))
	}
	return b
}

func readSlot(r *pack.Reader) (s backlog.Slot) {
	var hasSaved bool
	r.Flags(&s.Volatile, &s.Returned, &hasSaved)
	if s.Pos, s.Shared, s.Size, s.Returns = backlog.Position(r.Uint()), r.Uint(), int32(r.Uint()), int32(r.Uint()); hasSaved {
		s.Saved = int32(r.Uint())
	}
	return s
}
