package manage

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"actormq/actors/backlog"
	"actormq/actors/internal/record"
	"actormq/actors/internal/state"
)

// Only the store knows which message of a backlog is the oldest: selectors, priorities and retries let any leave first.
// But it stays the oldest until one leaves, so what has been read is kept, and a backlog that stands still is read once.

// rereads is how many of the backlogs that have moved one call reads again.
const rereads = 100

// oldest is what one reading of a backlog found.
type oldest struct {
	arrived, readAt int64 // epoch ms; arrived is 0 if it found no message
	dequeued        int64 // as it stood before the reading
	// heads spare the next reading a scan over what has been deleted.
	heads [backlog.Lanes]uint64
}

// ages has the last readings of the backlogs that were last asked for, by their ids.
type ages struct {
	mu       sync.Mutex
	readings map[uint64]*oldest
}

// Ages returns how long the oldest message of each backlog has been in it, or 0. One that could not be read in time is left out.
// If more have moved than it reads again, they take turns, and the others get their age at their last reading.
func (g Group) Ages(ctx context.Context, backlogs []*BacklogInfo) map[*BacklogInfo]time.Duration {
	g.ages.mu.Lock()
	defer g.ages.mu.Unlock()
	readings := make(map[uint64]*oldest, len(backlogs))
	var unread, moved []uint64
	for _, b := range backlogs {
		id := b.queue.ID
		switch last := g.ages.readings[id]; {
		case b.Pending == 0:
		case last == nil:
			unread = append(unread, id)
		case last.dequeued != b.Dequeued || last.arrived == 0:
			moved = append(moved, id)
		}
		readings[id] = g.ages.readings[id]
	}
	slices.SortStableFunc(moved, func(a, b uint64) int { return cmp.Compare(readings[a].readAt, readings[b].readAt) })
	g.readAll(ctx, append(unread, moved[:min(len(moved), rereads)]...), readings)
	g.ages.readings = readings

	found, now := make(map[*BacklogInfo]time.Duration, len(backlogs)), g.state.Now()
	for _, b := range backlogs {
		last, until := readings[b.queue.ID], now
		if last != nil && b.Pending == 0 {
			last.arrived = 0
		}
		if b.Pending == 0 || last != nil && last.arrived == 0 {
			found[b] = 0
		} else if last != nil {
			if last.dequeued < b.Dequeued {
				until = last.readAt
			}
			found[b] = time.Duration(max(until-last.arrived, 0)) * time.Millisecond
		}
	}
	return found
}

// readAll renews some readings, until ctx ends.
func (g Group) readAll(ctx context.Context, ids []uint64, readings map[uint64]*oldest) {
	extents := make([]record.Extent, len(ids))
	for i, id := range ids {
		extents[i] = g.extentOf(id)
	}
	// Without the barrier, a message whose removal has been counted could still be read, and would be kept as the oldest.
	if len(ids) == 0 || ctx.Err() != nil || g.await(ctx, g.state.Barrier) != nil {
		return
	}
	for i := 0; i < len(ids) && ctx.Err() == nil; i++ {
		if last := readings[ids[i]]; last != nil {
			for lane, head := range last.heads {
				extents[i].Heads[lane] = max(extents[i].Heads[lane], head)
			}
		}
		if found, err := g.readOldest(extents[i]); err == nil {
			readings[ids[i]] = &found
		}
	}
}

// extentOf is empty for a queue that has been deleted.
func (g Group) extentOf(id uint64) (x record.Extent) {
	g.state.View(func(v state.View) {
		if q := v.Peek(id); q != nil {
			x = q.Extent(v)
		}
	})
	return x
}

// readOldest reads the first message of each priority. It blocks on the disk.
func (g Group) readOldest(x record.Extent) (oldest, error) {
	found := oldest{readAt: g.state.Now(), dequeued: int64(x.Tail.Serial) - x.Count}
	for lane := range found.heads {
		found.heads[lane] = x.Tail.Serial
	}
	err := g.state.Store.Browse(x, 0, 1, func(e *backlog.Entry) backlog.Next {
		found.arrived, found.heads[e.Pos.Lane()] = record.Sooner(found.arrived, e.Arrived), e.Pos.Serial()-1
		return backlog.NextLane
	})
	return found, err
}
