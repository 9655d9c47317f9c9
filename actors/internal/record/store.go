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
	recent  recentCache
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
		stored, err = s.recent.get(id, read)
	} else {
		stored, err = s.records.get(id, read)
	}
	r := NewReader(stored)
	if m := message.Read(r); r.Err() == nil {
		return m, err
	}
	return nil, err
}

// ForgetShared is told of a shared message that is being deleted.
func (s *Store) ForgetShared(id uint64) { s.recent.forget(id) }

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

// Retained returns a topic's retained message, or nil if it has none that can be read.
func (s *Store) Retained(topic string) (*message.Message, error) {
	value, err := s.handle.Get(RetainedKey(topic))
	return readRetained(value), err
}

func readRetained(value []byte) *message.Message {
	r := NewReader(value)
	if m := message.Read(r); r.Err() == nil {
		return m
	}
	return nil
}

// RetainedPage returns the retained messages of the first of these topics, which are in the order of their keys,
// and how many of the topics it has looked for. If they are dense, few others lie between them, and one scan beats a look-up for each.
func (s *Store) RetainedPage(topics []string, dense bool) (page []*message.Message, read int, err error) {
	var scanned []persistence.Entry
	for bytes := 0; read < len(topics) && bytes < retainedPageBytes; read++ {
		key := RetainedKey(topics[read])
		for len(scanned) > 0 && string(scanned[0].Key) < string(key) {
			scanned = scanned[1:]
		}
		var value []byte
		if left := len(topics) - read; len(scanned) == 0 && dense && left > 1 {
			scanned, err = s.handle.Scan(persistence.Range{Prefix: keys.Of(keys.Retained), From: key, Limit: left, MaxBytes: retainedPageBytes - bytes})
		} else if len(scanned) == 0 {
			value, err = s.handle.Get(key)
		}
		if err != nil {
			return nil, read, err
		}
		if len(scanned) > 0 && string(scanned[0].Key) == string(key) {
			value = scanned[0].Value
		}
		if m := readRetained(value); m != nil {
			page, bytes = append(page, m), bytes+len(value)
		}
	}
	return page, read, nil
}

// Handshakes returns a session's, the oldest first, and the time of the last.
func (s *Store) Handshakes(q *Identity) (_ []Handshake, latest int64, _ error) {
	records, err := s.handle.Scan(persistence.Range{Prefix: keys.Of(keys.Handshake, q.ID)})
	slices.SortFunc(records, func(a, b persistence.Entry) int {
		first, second := NewReader(a.Value), NewReader(b.Value)
		return cmp.Or(cmp.Compare(first.Int(), second.Int()), cmp.Compare(first.Uint(), second.Uint()))
	})
	handshakes := make([]Handshake, len(records))
	for i, stored := range records {
		handshakes[i] = Handshake(binary.BigEndian.Uint32(stored.Key[len(stored.Key)-4:]))
		latest = NewReader(stored.Value).Int()
	}
	return handshakes, latest, err
}
