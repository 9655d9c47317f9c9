// Package record is the stored format of a group: what each kind of key in package keys holds, and how to read it
// back. It has no state and no rules. What it writes, every later release must read; docs/storage.md says how to change it.
package record

import (
	"fmt"

	"actormq/actors/backlog"
	"actormq/internal/base/pack"
	"actormq/persistence"
	"actormq/persistence/keys"
)

// version starts every record.
const version = 1

// Present is the value of a record whose key says it all.
var Present = []byte{1}

func start() []byte { return []byte{version} }

// NewReader reads the fields of a record.
func NewReader(value []byte) *pack.Reader {
	r := pack.NewReader(value)
	if r.Byte() != version {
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

// Each visits the records of one kind, and reports one that visit could not read as damage. It blocks on the disk.
func Each(store persistence.Handle, kind keys.Kind, visit func(key []byte, r *pack.Reader)) error {
	return persistence.Each(store, keys.Of(kind), func(entry persistence.Entry) error {
		r := NewReader(entry.Value)
		if visit(entry.Key, r); r.Err() != nil {
			return fmt.Errorf("%w: cannot read %s", persistence.ErrDamaged, keys.Describe(entry.Key))
		}
		return nil
	})
}

// Sooner returns the earlier of two times in epoch ms, where 0 stands for never, as it does in every record.
func Sooner(a, b int64) int64 {
	if a == 0 || b != 0 && b < a {
		return b
	}
	return a
}

// Counters are the group's own.
type Counters struct {
	Queues, Shared, Schedules, Removals uint64 // the last number given out
	ScheduledCount, ScheduledBytes      int64
	Removed                             [backlog.Reasons]int64
	// Since format 2:
	Logged, FanOuts, Copies, Replays uint64 // the last number given out
	SharedBytes                      int64
	// Starts are when some runs began, in rising order. A queue that is stored as online went offline at the first after its LastSeen.
	Starts []int64
	// Alive is when the group last wrote something while it had clients and stored sessions. Ends has what that was at each of the Starts.
	Alive int64
	Ends  []int64
}

// Encode returns the record.
func (n *Counters) Encode() []byte {
	b := start()
	for _, number := range [...]uint64{n.Queues, n.Shared, n.Schedules, n.Removals} {
		b = pack.Uint(b, number)
	}
	b = pack.Uint(appendInts(b, &n.ScheduledCount, &n.ScheduledBytes), uint64(len(n.Removed)))
	for _, count := range n.Removed {
		b = pack.Int(b, count)
	}
	for _, number := range [...]uint64{n.Logged, n.FanOuts, n.Copies, n.Replays} {
		b = pack.Uint(b, number)
	}
	b = pack.Int(b, n.SharedBytes)
	// A release that knows only Starts takes all that follows for them. Negated, and in front, these are none that it looks for.
	if n.Alive != 0 {
		b = pack.Int(b, -n.Alive)
		for _, end := range n.Ends {
			b = pack.Int(b, -end)
		}
	}
	for _, start := range n.Starts {
		b = pack.Int(b, start)
	}
	return b
}

// Read undoes Encode.
func (n *Counters) Read(r *pack.Reader) {
	n.Queues, n.Shared, n.Schedules, n.Removals = r.Uint(), r.Uint(), r.Uint(), r.Uint()
	readInts(r, &n.ScheduledCount, &n.ScheduledBytes)
	for reason := range min(r.Count(), len(n.Removed)) {
		n.Removed[reason] = r.Int()
	}
	if r.More() {
		n.Logged, n.FanOuts, n.Copies, n.Replays, n.SharedBytes = r.Uint(), r.Uint(), r.Uint(), r.Uint(), r.Int()
	}
	for r.More() {
		switch at := r.Int(); {
		case at >= 0 || len(n.Starts) > 0:
			n.Starts = append(n.Starts, at)
		case n.Alive == 0:
			n.Alive = -at
		default:
			n.Ends = append(n.Ends, -at)
		}
	}
}
