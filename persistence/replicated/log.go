package replicated

import (
	"cmp"
	"slices"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
)

// position names an entry.
type position struct{ index, term uint64 }

func positionOf(e *pb.Entry) position { return position{e.GetIndex(), e.GetTerm()} }

// atLeast is Raft's test of whether a log that ends here is as up to date as another.
func (p position) atLeast(other position) bool {
	return cmp.Or(cmp.Compare(p.term, other.term), cmp.Compare(p.index, other.index)) >= 0
}

// progress is an entry that ends a round, and the shard's members once it is applied.
type progress struct {
	position
	voters, learners []uint64
	// handover is the last move in which the shard has released or received a group.
	handover uint64
}

func (p *progress) confState() *pb.ConfState {
	return &pb.ConfState{Voters: p.voters, Learners: p.learners, AutoLeave: new(false)}
}

func (p *progress) snapshot() *pb.Snapshot {
	return &pb.Snapshot{Data: p.appendTo(nil), Metadata: &pb.SnapshotMetadata{Index: new(p.index), Term: new(p.term), ConfState: p.confState()}}
}

// entryLog is a replica's log, all of which is in memory.
type entryLog struct {
	base    position // the entry before the first
	entries []*pb.Entry
	bytes   int
}

// weight is the memory that an entry takes.
func weight(e *pb.Entry) int {
	const overheadBytes = 160
	return len(e.GetData()) + overheadBytes
}

func weightOf(entries []*pb.Entry) (bytes int) {
	for _, e := range entries {
		bytes += weight(e)
	}
	return bytes
}

func (l *entryLog) last() position {
	if len(l.entries) == 0 {
		return l.base
	}
	return positionOf(l.entries[len(l.entries)-1])
}

// between returns the entries after one index, through another.
func (l *entryLog) between(after, through uint64) []*pb.Entry {
	return slices.Clip(l.entries[after-l.base.index : through-l.base.index])
}

// append adds entries, and returns those that they replace.
func (l *entryLog) append(entries []*pb.Entry) (replaced []*pb.Entry) {
	if keep := entries[0].GetIndex() - 1 - l.base.index; keep < uint64(len(l.entries)) {
		// Raft may still hold a slice of the old ones.
		replaced, l.entries = l.entries[keep:], slices.Clip(l.entries[:keep])
	}
	l.entries = append(l.entries, entries...)
	l.bytes += weightOf(entries) - weightOf(replaced)
	return replaced
}

// dropFirst forgets the oldest entry.
func (l *entryLog) dropFirst() {
	first := l.entries[0]
	l.base, l.bytes, l.entries[0], l.entries = positionOf(first), l.bytes-weight(first), nil, l.entries[1:]
}

// storage is a replica as Raft reads it.
type storage replica

func (s *storage) InitialState() (*pb.HardState, *pb.ConfState, error) {
	r := &s.record
	return &pb.HardState{Term: new(r.term), Vote: new(r.vote), Commit: new(r.commit)}, r.settled.confState(), nil
}

func (s *storage) Entries(low, high, maxBytes uint64) ([]*pb.Entry, error) {
	if low <= s.log.base.index {
		return nil, raft.ErrCompacted
	}
	entries, bytes := s.log.between(low-1, high-1), uint64(0)
	for i, e := range entries {
		if bytes += uint64(weight(e)); bytes > maxBytes && i > 0 {
			entries = entries[:i]
			break
		}
	}
	return slices.Clone(entries), nil // dropFirst clears the log's own
}

func (s *storage) Term(index uint64) (uint64, error) {
	switch l := &s.log; {
	case index < l.base.index:
		return 0, raft.ErrCompacted
	case index == l.base.index:
		return l.base.term, nil
	case index > l.last().index:
		return 0, raft.ErrUnavailable
	default:
		return l.entries[index-l.base.index-1].GetTerm(), nil
	}
}

func (s *storage) FirstIndex() (uint64, error) { return s.log.base.index + 1, nil }

func (s *storage) LastIndex() (uint64, error) { return s.log.last().index, nil }

// Snapshot holds no records. It only tells the follower to pull a copy.
func (s *storage) Snapshot() (*pb.Snapshot, error) { return s.applied.snapshot(), nil }
