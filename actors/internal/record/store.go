package record

import (
	"cmp"
	"encoding/binary"
	"slices"

	"go.uber.org/zap"

	"actormq/actors/backlog"
	"actormq/internal/base/message"
	"actormq/persistence"
	"actormq/persistence/keys"
)

// Store reads a group's messages back. Its methods block on the disk, and are safe for concurrent use.
type Store struct {
	handle  persistence.Handle
	log     *zap.Logger
	records recordCache
}

// NewStore reads through a handle. It writes only to set aside a record that it cannot read.
func NewStore(handle persistence.Handle, log *zap.Logger) *Store {
	return &Store{handle: handle, log: log}
}

// Scan is persistence.Handle's.
func (s *Store) Scan(r persistence.Range) ([]persistence.Entry, error) { return s.handle.Scan(r) }

// Get is persistence.Handle's.
func (s *Store) Get(key []byte) ([]byte, error) { return s.handle.Get(key) }

// Each visits every entry of one kind.
func (s *Store) Each(kind keys.Kind, visit func(persistence.Entry) error) error {
	return persistence.Each(s.handle, keys.Of(kind), visit)
}

// Shared returns a shared message, or nil if it is gone or malformed.
func (s *Store) Shared(id uint64, size int32) (*message.Message, error) {
	read := func() ([]byte, error) { return s.handle.Get(keys.Of(keys.Shared, id)) }
	var stored []byte
	var err error
	if size < cachedBytes {
		stored, err = read()
	} else {
		stored, err = s.records.get(id, read)
	}
	r := NewReader(stored)
	if m := message.Read(r); r.Err() == nil {
		return m, err
	}
	return nil, err
}

func (s *Store) completeEntry(q *Identity, stored Entry) (backlog.Entry, error) {
	e := stored.Entry
	if !stored.Intact {
		return e, nil
	}
	if e.Shared != 0 {
		shared, err := s.Shared(e.Shared, e.Size)
		switch {
		case shared == nil:
			e.Msg = nil
			return e, err
		case !e.Stub:
			e.Msg.Body = shared.Body
		case stored.Failure == nil:
			e.Msg = q.CopyOf(shared)
		default:
			e.Msg = shared
		}
	}
	if stored.Failure != nil {
		e.Msg = stored.Failure.Letter(e.Msg, q)
	}
	return e, nil
}

// Retained messages are read in pages of at most this much.
const (
	RetainedPageCount = 512
	retainedPageBytes = 1 << 20
)

// Retained returns the next retained messages that a pattern matches, and the key to go on
// from, which is nil at the end.
func (s *Store) Retained(pattern message.Destination, from []byte) (found []*message.Message, next []byte, err error) {
	var page []persistence.Entry
	if pattern.IsPattern() {
		prefix := keys.NamePrefix(keys.Of(keys.Retained), message.LiteralPrefix(pattern.Name))
		page, err = s.handle.Scan(persistence.Range{Prefix: prefix, From: from, Limit: RetainedPageCount, MaxBytes: retainedPageBytes})
		if len(page) > 0 {
			next = persistence.After(page[len(page)-1].Key)
		}
	} else {
		var value []byte
		if value, err = s.handle.Get(RetainedKey(pattern.Name)); value != nil {
			page = []persistence.Entry{{Value: value}}
		}
	}
	for _, stored := range page {
		r := NewReader(stored.Value)
		if m := message.Read(r); r.Err() == nil && message.Matches(pattern.Name, m.To.Name) {
			found = append(found, m)
		}
	}
	return found, next, err
}

// Handshakes returns a session's, the oldest first.
func (s *Store) Handshakes(q *Identity) ([]Handshake, error) {
	records, err := s.handle.Scan(persistence.Range{Prefix: keys.Of(keys.Handshake, q.ID)})
	slices.SortFunc(records, func(a, b persistence.Entry) int {
		first, second := NewReader(a.Value), NewReader(b.Value)
		return cmp.Or(cmp.Compare(first.Int(), second.Int()), cmp.Compare(first.Uint(), second.Uint()))
	})
	handshakes := make([]Handshake, len(records))
	for i, stored := range records {
		handshakes[i] = Handshake(binary.BigEndian.Uint32(stored.Key[len(stored.Key)-4:]))
	}
	return handshakes, err
}
