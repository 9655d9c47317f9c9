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
	exhausted bool
}

func (s *Store) measureRoom() {
	local := s.options.Local
	s.room = room{largest: -1, exhausted: local.Fits(-overdraftBytes) != nil}
	switch {
	case local.Fits(0) != nil:
	case local.Fits(twice(1<<30)) == nil:
		s.room.largest = ampleRoom
	default:
		s.room.largest = persistence.LargeBytes - 1
		for size := int64(persistence.LargeBytes); size < 1<<30 && local.Fits(twice(size)) == nil; size *= 2 {
			s.room.largest = size
		}
	}
	quorumRoom, others := int64(ampleRoom), s.othersRoom()
	if needed := len(s.options.Nodes) / 2; needed > 0 && len(others) >= needed { // with fewer, it is not room that is lacking
		quorumRoom = others[len(others)-needed]
	}
	s.quorumRoom.Store(quorumRoom)
}

// othersRoom lists that of the nodes that are up, the least first.
func (s *Store) othersRoom() (rooms []int64) {
	for _, p := range s.peers {
		if p.live() {
			rooms = append(rooms, p.report.room)
		}
	}
	slices.Sort(rooms)
	return rooms
}

func (s *Store) othersHaveRoom() bool {
	others, majority := s.othersRoom(), len(s.options.Nodes)/2+1
	return len(others) >= majority && others[len(others)-majority] >= 0
}

func (r *replica) hasRoomToAppend() bool {
	if r.store.room.exhausted && r.store.othersHaveRoom() {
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
func (s *Store) RoomFor(bytes int64) error {
	if bytes >= 0 && bytes > s.quorumRoom.Load() {
		return errOthersFull
	}
	return s.options.Local.RoomFor(twice(bytes))
}

// Fits implements persistence.Store.
func (s *Store) Fits(bytes int64) error {
	if bytes >= 0 && bytes > s.quorumRoom.Load() {
		return errOthersFull
	}
	return s.options.Local.Fits(twice(bytes))
}
