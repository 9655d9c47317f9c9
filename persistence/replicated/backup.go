package replicated

import (
	"context"
	"fmt"
	"time"

	"actormq/internal/base/pack"
	"actormq/persistence"
	"actormq/persistence/replicated/layout"
)

// Snapshot is one moment of the local store.
type Snapshot interface {
	Get(group persistence.GroupID, key []byte) ([]byte, error)
	Release()
}

// Capture returns a snapshot in which each group of these shards is as one of its batches left it, with all that was
// committed before the call. It blocks, and fails if this node lacks a shard, or cannot catch up within the timeout.
func Capture[S Snapshot](ctx context.Context, s *Store, shards []Shard, timeout time.Duration, take func() S) (none S, _ error) {
	views, outcomes := make([]*view, len(shards)), make(chan error, len(shards))
	for i, shard := range shards {
		if views[i] = s.viewOf(shard); views[i] == nil {
			return none, inShard(shard, errNotLoaded)
		}
		s.CatchUp(shard, timeout, func(err error) { outcomes <- inShard(shard, err) })
	}
	for range shards {
		select {
		case err := <-outcomes:
			if err != nil {
				return none, err
			}
		case <-ctx.Done():
			return none, ctx.Err()
		}
	}
	snapshot := take()
	for i, shard := range shards {
		if err := s.checkCaptured(snapshot, shard, views[i]); err != nil {
			snapshot.Release()
			return none, inShard(shard, err)
		}
	}
	return snapshot, nil
}

// checkCaptured refuses a replica that was being copied, or that has been loaded again: to replay its log, or to be vacated.
func (s *Store) checkCaptured(snapshot Snapshot, shard Shard, caughtUp *view) error {
	value, err := snapshot.Get(logGroup(shard), replicaKey)
	if err != nil {
		return err
	}
	var record replicaRecord
	fields := pack.NewReader(value)
	if record.read(fields); fields.Err() != nil || record.unsound {
		return ErrIncomplete
	} else if s.viewOf(shard) != caughtUp {
		return errNotLoaded
	}
	return nil
}

func (s *Store) viewOf(shard Shard) *view {
	s.mu.Lock()
	defer s.mu.Unlock()
	if shard < 0 || int(shard) >= len(s.published.shards) {
		return nil
	}
	return s.published.shards[shard].view
}

func inShard(shard Shard, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("shard %d: %w", shard, err)
}

// LayoutAt returns a layout that is no older than a snapshot of shard 0. Layout alone may lag behind what is committed.
func (s *Store) LayoutAt(snapshot Snapshot) (*layout.Layout, error) {
	committed, err := decodeLayout(snapshot.Get(layout.Record, layoutKey))
	return layout.Later(s.Layout(), committed), err
}
