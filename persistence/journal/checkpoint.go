package journal

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"actormq/persistence"
	"actormq/persistence/commit"
)

const (
	// stepSlots bounds the writes that a checkpoint or a scan has in hand.
	stepSlots = 16 << 10
	// lockedLeaves bounds a checkpoint's work under one hold of the index's lock, for which commits wait.
	lockedLeaves = 512
)

var errStopped = errors.New("the journal stopped after a failed write")

// startCheckpoints has a task checkpoint the sealed segments, unless one is at it.
func (j *journal) startCheckpoints() {
	if j.done.Load() == j.sealed.Load() || j.stopped.Load() || !j.working.CompareAndSwap(false, true) {
		return
	}
	through := j.sealed.Load()
	j.host.Go(func() {
		var err error
		for err == nil && j.done.Load() < through {
			err = j.checkpointNext(through)
			j.resume()
		}
		j.working.Store(false)
		switch {
		case err == nil:
			j.releaseImages()
			j.startCheckpoints()
		// A state waits for room, and says that there is none only while it is being closed.
		case !errors.Is(err, errStopped) && !errors.Is(err, persistence.ErrFull):
			j.fail(err)
		}
	})
}

// releaseImages gives back the memory of the empty segments when writes are few. A busy journal would only fault it in again.
func (j *journal) releaseImages() {
	if !j.slow.Swap(false) {
		return
	}
	j.writing.Lock()
	defer j.writing.Unlock()
	if !j.checkpointing.TryLock() {
		return
	}
	defer j.checkpointing.Unlock()
	for i := range j.segments {
		seg := &j.segments[i]
		if appendedTo := j.appended.segment != 0 && seg == j.segment(j.appended.segment); seg.empty() && !appendedTo && seg.memory != nil {
			seg.memory.release()
		}
	}
}

// checkpointThrough returns once the given segment is in the state, and its file is free.
func (j *journal) checkpointThrough(number uint64) error {
	for j.done.Load() < number {
		if err := j.checkpointNext(number); err != nil {
			return err
		}
	}
	return nil
}

func (j *journal) checkpointNext(limit uint64) error {
	j.checkpointing.Lock()
	defer j.checkpointing.Unlock()
	number := j.done.Load() + 1
	if number > limit {
		return nil
	}
	if j.stopped.Load() {
		return errStopped
	}
	if err := j.checkpoint(number); err != nil {
		return j.stop(fmt.Errorf("checkpoint: %w", err))
	}
	j.done.Store(number)
	return nil
}

// checkpoint moves a segment's writes into the state, except those that a later segment has
// replaced. It need not be atomic: until the mark has moved, recovery replays the segment.
func (j *journal) checkpoint(number uint64) error {
	seg, file := j.segment(number), uint8(number%fileCount)
	slices.SortFunc(seg.leaves, func(a, b *leaf) int { return strings.Compare(a.name, b.name) })
	for mark, rest := j.state.Mark(), seg.leaves; mark.Segment != number; {
		var writes []commit.Write
		n := 0
		for slots := 0; n < len(rest) && slots < stepSlots; {
			j.mu.RLock()
			for end := min(n+lockedLeaves, len(rest)); n < end && slots < stepSlots; n++ {
				writes = j.index.collect(writes, rest[n], func(s slot) bool { return s.file == file })
				slots += len(rest[n].slots)
			}
			j.mu.RUnlock()
		}

		if n == len(rest) {
			mark = commit.Mark{Segment: number, Applied: seg.last}
		}
		if err := j.state.Apply(writes, mark); err != nil {
			return err
		}

		for leaves := range slices.Chunk(rest[:n], lockedLeaves) {
			j.mu.Lock()
			for _, l := range leaves {
				j.index.forget(l, file)
			}
			j.mu.Unlock()
		}
		rest = rest[n:]
	}
	j.pendingBytes.Add(-int64(seg.end - blockBytes))
	return seg.recycle(j.label)
}
