package replicated

import (
	"fmt"
	"math"
	"slices"

	"actormq/persistence"
)

// A follower may not refuse what the leader has accepted. So new messages need room on a majority, and a node
// whose disk is full beyond an overdraft stops taking entries while the others can do without it.
const (
	ampleRoom      = math.MaxInt64
	overdraftBytes = 16 << 20
	// unappliedBytes of entries that a follower's disk has not caught up with make it take no more.
	unappliedBytes = 64 << 20
)

// room is that of the local store, as of the last tick.
type room struct {
	largest   int64 // the largest batch that fits, to a power of two, or -1 if new messages are kept out
	overdrawn int64 // the least overdraft that it would grant, to a power of two, or 0 if it needs none
	exhausted bool
}

func (s *Store) measureRoom() {
	local := s.options.Local
	s.room = room{largest: -1, exhausted: local.Fits(-overdraftBytes) != nil}
	switch {
	case local.Fits(0) != nil:
		s.room.overdrawn = 1 << 20
		for s.room.overdrawn <= overdraftBytes && local.Fits(-s.room.overdrawn) != nil {
			s.room.overdrawn *= 2
		}
	case local.Fits(twice(1<<30)) == nil:
		s.room.largest = ampleRoom
	default:
		s.room.largest = persistence.LargeBytes - 1
		for size := int64(persistence.LargeBytes); size < 1<<30 && local.Fits(twice(size)) == nil; size *= 2 {
			s.room.largest = size
		}
	}
	quorumRoom, quorumOverdrawn := int64(ampleRoom), int64(0)
	for _, r := range s.replicas {
		switch needed := len(r.placement().Homes) / 2; { // to make a majority with this node
		case !r.placement().HasHome(s.options.Node):
		case needed == 0:
			quorumOverdrawn = math.MaxInt64
		default:
			quorumRoom = min(quorumRoom, r.ranked(needed, roomOf, ampleRoom)) // with fewer up, it is not room that is lacking
			quorumOverdrawn = max(quorumOverdrawn, r.ranked(needed, func(r *report) int64 { return r.overdrawn }, 0))
		}
	}
	s.quorumRoom.Store(quorumRoom)
	s.quorumOverdrawn.Store(quorumOverdrawn)
}

func roomOf(r *report) int64 { return r.room }

// ranked returns the nth greatest of a figure among the shard's other homes that are up, or otherwise if there are too few.
func (r *replica) ranked(n int, figure func(*report) int64, otherwise int64) int64 {
	var figures []int64
	for _, p := range r.store.peers {
		if p.live() && r.placement().HasHome(p.name) {
			figures = append(figures, figure(p.report))
		}
	}
	if len(figures) < n {
		return otherwise
	}
	slices.Sort(figures)
	return figures[len(figures)-n]
}

// othersHaveRoom reports whether the shard can do without this replica.
func (r *replica) othersHaveRoom() bool {
	return r.placement().Former == nil && r.ranked(len(r.placement().Homes)/2+1, roomOf, -1) >= 0
}

func (r *replica) hasRoomToAppend() bool {
	if r.store.room.exhausted && r.othersHaveRoom() {
		return false
	}
	return r.log.bytes <= unappliedBytes || weightOf(r.log.between(r.handed, max(r.record.commit, r.handed))) <= unappliedBytes
}

// twice is the room for a batch: a large one is on the disk both in the log and in its group for a while.
func twice(bytes int64) int64 {
	if bytes < persistence.LargeBytes {
		return bytes
	}
	return 2 * bytes
}

var errOthersFull = fmt.Errorf("%w: too few nodes of the cluster have room", persistence.ErrFull)

// Room implements persistence.Store.
func (s *Store) Room() error { return s.RoomFor(0) }

// RoomFor implements persistence.Store.
func (s *Store) RoomFor(bytes int64) error { return s.roomFor(bytes, s.options.Local.RoomFor) }

// Fits implements persistence.Store.
func (s *Store) Fits(bytes int64) error { return s.roomFor(bytes, s.options.Local.Fits) }

// roomFor refuses an overdraft only if a majority would. What asks for one, such as a will, is dropped
// and cannot wait until this node has handed over; and as a follower it would have had to take it.
func (s *Store) roomFor(bytes int64, local func(int64) error) error {
	switch {
	case bytes < 0 && -bytes >= s.quorumOverdrawn.Load():
		return nil
	case bytes > s.quorumRoom.Load() && bytes >= 0:
		return errOthersFull
	}
	return local(twice(bytes))
}
