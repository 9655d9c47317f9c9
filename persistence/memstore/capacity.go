package memstore

import (
	"fmt"

	"actormq/persistence"
	"actormq/persistence/commit"
)

// SetCapacity limits the bytes of keys and values, as a disk would; 0 lifts the limit.
func (s *State) SetCapacity(bytes int64) { s.capacity.Store(bytes) }

// UsedBytes returns the size of the keys and values.
func (s *State) UsedBytes() int64 { return s.used.Load() }

// Room is a commit.Options.Room. As in a data folder, a large batch needs twice its size.
func (s *State) Room(bytes, queuedBytes int64) error {
	if bytes >= commit.LargeBytes {
		return s.Admit(bytes, 2*queuedBytes)
	}
	if bytes <= 0 {
		bytes++ // a disk that is exactly at its limit is full
	}
	return s.fits(bytes + queuedBytes)
}

// Admit is a commit.Options.Admit.
func (s *State) Admit(bytes, queuedBytes int64) error { return s.fits(2*bytes + queuedBytes) }

func (s *State) fits(bytes int64) error {
	if capacity, used := s.capacity.Load(), s.used.Load(); capacity > 0 && used+bytes > capacity {
		return fmt.Errorf("%w: the store takes %d of its %d bytes", persistence.ErrFull, used, capacity)
	}
	return nil
}
