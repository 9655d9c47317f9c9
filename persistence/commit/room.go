package commit

import (
	"time"

	"actormq/persistence"
)

// LargeBytes is persistence.LargeBytes.
const LargeBytes = persistence.LargeBytes

// Room implements persistence.Store.
func (s *Store) Room() error { return s.RoomFor(0) }

// RoomFor implements persistence.Store.
func (s *Store) RoomFor(bytes int64) error { return s.room(bytes, bytes) }

// Fits implements persistence.Store.
func (s *Store) Fits(bytes int64) error { return s.room(bytes, 0) }

// room takes a lock only for a question about a large batch.
func (s *Store) room(bytes, keep int64) error {
	switch {
	case s.options.Room == nil:
		return nil
	case bytes < LargeBytes:
		return s.options.Room(bytes, s.queued.Load())
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.reserved.expire(s.options.Host.Now())
	if err := s.options.Room(bytes, s.queued.Load()+s.reserved.older+s.reserved.newer); err != nil {
		return err
	}
	s.reserved.newer += keep
	return nil
}

// admit decides on a batch with so many bytes of keys and values. The caller holds mu.
func (s *Store) admit(bytes int64) error {
	if bytes < LargeBytes || s.options.Admit == nil {
		return nil
	}
	s.reserved.use(bytes)
	return s.options.Admit(bytes, s.queued.Load())
}

// reservationTerm is how long room is kept for a batch that has not come. It is gone after twice that.
const reservationTerm = 500 * time.Millisecond

// reservations is the room that RoomFor has granted to large batches which are not yet submitted.
type reservations struct {
	older, newer int64
	since        time.Time // when the term of newer began
}

func (r *reservations) expire(now time.Time) {
	switch age := now.Sub(r.since); {
	case age < 0 || age >= 2*reservationTerm:
		*r = reservations{since: now}
	case age >= reservationTerm:
		*r = reservations{older: r.newer, since: r.since.Add(reservationTerm)}
	}
}

func (r *reservations) use(bytes int64) {
	fromOlder := min(bytes, r.older)
	r.older, r.newer = r.older-fromOlder, max(r.newer-(bytes-fromOlder), 0)
}
