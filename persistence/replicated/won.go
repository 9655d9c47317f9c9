package replicated

import (
	"maps"
	"slices"
	"time"
)

// keptElections bounds the times that are kept for each shard.
const keptElections = 8

// Elections are those that this node has won in one shard, for want of a leader. A handover is none.
type Elections struct {
	Count  uint64
	Latest []time.Time
}

// Elections covers the time since this node started.
func (s *Store) Elections() map[Shard]Elections {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.published.elections)
}

func (s *Store) noteElection(shard Shard) {
	now := s.options.Host.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.published.elections == nil {
		s.published.elections = map[Shard]Elections{}
	}
	won := s.published.elections[shard]
	kept := won.Latest[max(0, len(won.Latest)+1-keptElections):]
	s.published.elections[shard] = Elections{won.Count + 1, append(slices.Clone(kept), now)}
}
