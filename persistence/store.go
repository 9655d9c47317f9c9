// Package persistence says what the broker needs of a store: ordered, atomic
// batches of puts and deletes, each within one group, confirmed after their sync.
package persistence

import (
	"errors"

	"actormq/internal/base/host"
)

// GroupID starts every stored key of a group. It is never reused.
type GroupID uint32

// System is the group that holds the broker's own records: groups and users.
const System GroupID = 0

// Index numbers the batches that a store has applied. It only rises.
type Index uint64

var (
	// ErrClosed is the outcome of anything asked of a closed store.
	ErrClosed = errors.New("the store is closed")
	// ErrStale is the outcome of a write through a handle whose group was opened again.
	ErrStale = errors.New("the group was opened again")
	// ErrDeposed says that this node does not lead the group in its cluster, or has stopped leading it.
	// A write that ends so may yet be committed by the next leader.
	ErrDeposed = errors.New("this node does not lead the group")
	// ErrFull says that the disk has no room for new messages.
	ErrFull = errors.New("the disk is full")
	// ErrDamaged says that stored bytes failed their checksum or are missing.
	ErrDamaged = errors.New("stored data is damaged")
)

// LargeBytes is the size from which a batch may be refused, and so has room set aside for it.
const LargeBytes = 1 << 20

// Store holds every group's records. Its methods are safe for concurrent use.
type Store interface {
	// Open starts a new epoch for the group: earlier handles' writes are finished or refused.
	Open(group GroupID) (Handle, error)
	// Room returns an error wrapping ErrFull while new messages must be kept out.
	// Submit still works then, so that consumers can drain. It is cheap enough to ask per batch.
	Room() error
	// RoomFor is Room for a batch with so many bytes of keys and values: it also refuses one that would
	// not fit. A batch that it allows, and that is submitted at once, is not refused. To that end a yes
	// for a megabyte or more keeps other large batches from that room, until the Submit or for up to
	// a second: so ask once for each batch, after every other limit.
	//
	// RoomFor(-n) asks for an overdraft, for small writes that must pass a full disk. It succeeds while
	// the disk is over its limit by less than n bytes, and the store's own margin is safe.
	RoomFor(bytes int64) error
	// Fits gives RoomFor's answer, and keeps no room.
	Fits(bytes int64) error
	// Close commits what was submitted, and releases the files.
	Close() error
}

// Handle is one group's part of the store. Keys are relative to the group.
//
// Submit and Barrier never block, and never call done before returning, so a
// caller may hold a lock. A handle's callbacks run one at a time, in the order
// of the calls. They must not block, and may call Submit. After one failed
// write every later callback gets an error.
type Handle interface {
	// Submit applies the batch, of any size, wholly or not at all, and calls done after the sync.
	// With a nil done, nobody is waiting: the batch joins the next commit, within 10 ms.
	// The store owns the batch and its bytes from here on.
	Submit(batch Batch, done func(Index, error))
	// Barrier calls done once all earlier batches are synced. It syncs nothing if they are.
	Barrier(done func(error))
	// OnFailure has f told, once, of the handle's first failed Submit or Barrier, be its done nil or not.
	// f runs as a callback, before that call's own. If one has failed already, f is told soon.
	OnFailure(f func(error))
	// Scan returns committed entries in key order. It may block on the disk.
	// The result is empty only if the range is. The caller must not change its bytes.
	Scan(r Range) ([]Entry, error)
	// Get returns a committed value, or nil if there is none. It may block on the disk.
	Get(key []byte) ([]byte, error)
}

// Entry is a key and its value. A stored value is never empty; but see Range.PastDamage.
type Entry struct {
	Key, Value []byte
}

// Batch is a run of writes, applied in order. An entry with no value deletes its key.
type Batch []Entry

// Put sets a key. The value must not be empty.
func (b *Batch) Put(key, value []byte) {
	if len(value) == 0 {
		panic("persistence: put of an empty value")
	}
	*b = append(*b, Entry{Key: key, Value: value})
}

// Delete removes a key, if it exists.
func (b *Batch) Delete(key []byte) { *b = append(*b, Entry{Key: key}) }

// MaxKeyBytes bounds a key. Names that may be longer are hashed into their keys.
const MaxKeyBytes = 1024

// Range picks the keys that start with Prefix and are not below From.
type Range struct {
	Prefix []byte
	From   []byte // a whole key; nil starts at Prefix
	Limit  int    // most entries; 0 for no limit
	// MaxBytes ends the scan after the entry whose value reaches this total; 0 for no limit.
	MaxBytes int
	// PastDamage is for deleting. Where a scan would fail with ErrDamaged, it yields an entry with
	// a nil Value for each record that is or may be there. Deleting those keys clears the damage;
	// the unreadable delivery counts of messages go with it, and are not listed.
	PastDamage bool
}

// Each calls visit for every committed entry under prefix, reading a page at a time.
func Each(h Handle, prefix []byte, visit func(Entry) error) error {
	r := Range{Prefix: prefix, Limit: 1024, MaxBytes: 4 << 20}
	for {
		page, err := h.Scan(r)
		if err != nil || len(page) == 0 {
			return err
		}
		for _, entry := range page {
			if err := visit(entry); err != nil {
				return err
			}
		}
		r.From = After(page[len(page)-1].Key)
	}
}

// Commit returns once a batch, which may be empty, and all before it are on disk.
func Commit(on host.Host, h Handle, batch Batch) error {
	done := make(chan error, 1)
	h.Submit(batch, func(_ Index, err error) { done <- err })
	host.Await(on, func() bool { return len(done) > 0 })
	return <-done
}

// After returns the first key that sorts after key.
func After(key []byte) []byte { return append(key[:len(key):len(key)], 0) }
