package record

import (
	"actormq/internal/base/pack"
	"actormq/persistence/keys"
)

// References is the count of a shared message, as far as the log has been folded in.
type References struct {
	Count int64
	Bytes int64 // what the message counts as on the disk
}

// Encode returns the record.
func (x References) Encode() []byte { return appendInts(start(), &x.Count, &x.Bytes) }

// Read undoes Encode.
func (x *References) Read(r *pack.Reader) { readInts(r, &x.Count, &x.Bytes) }

// UncountedKey is set when a record of the log is lost to damage. It holds the id of the last shared message whose count
// may be too low since. None up to that one is deleted, until a repair has counted them again.
var UncountedKey = append(keys.Of(keys.Damaged), keys.Of(keys.ReferenceLog)...)

// EncodeUncounted returns that record.
func EncodeUncounted(through uint64) []byte { return pack.Uint(start(), through) }

// AppendReferenceChange adds to a record of the reference log, which is nil at first.
func AppendReferenceChange(log []byte, id uint64, delta int64) []byte {
	if log == nil {
		log = start()
	}
	return pack.Int(pack.Uint(log, id), delta)
}

// SumReferenceChanges adds up such a record, by shared message.
func SumReferenceChanges(deltas map[uint64]int64, log []byte) {
	for r := NewReader(log); r.More(); {
		id := r.Uint()
		deltas[id] += r.Int()
	}
}

// FanOut is a unit of sends whose copies are being made in steps.
type FanOut struct {
	Number    uint64 // filters added while it runs bear this, and get none of it
	LastQueue uint64 // nor do later queues
	Sender    string
	// The messages are shared ones, with consecutive ids.
	First, Count uint64
	// The cursor: the subscribers up to this rank have had the run of messages that begins with this one.
	Next, After uint64
	Run         uint64 // its length, once some subscriber has had it
}

func (x *FanOut) numbers() [6]*uint64 {
	return [...]*uint64{&x.Number, &x.LastQueue, &x.First, &x.Count, &x.Next, &x.After}
}

// Encode returns the record.
func (x *FanOut) Encode() []byte {
	b := pack.Text(start(), x.Sender)
	for _, number := range x.numbers() {
		b = pack.Uint(b, *number)
	}
	return pack.Uint(b, x.Run)
}

// Read undoes Encode.
func (x *FanOut) Read(r *pack.Reader) {
	x.Sender = r.Text()
	for _, number := range x.numbers() {
		*number = r.Uint()
	}
	if x.Run = 1; r.More() {
		x.Run = r.Uint()
	}
}
