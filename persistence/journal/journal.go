// Package journal is the store's fast front. A round of batches is one write and one sync of a
// preallocated file; later, a checkpoint moves what is still live into the state behind, and the
// file is used again. What is deleted before its checkpoint never reaches the state.
package journal

import (
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"actormq/internal/base/host"
	"actormq/internal/base/rare"
	"actormq/persistence"
	"actormq/persistence/commit"
)

const (
	// sealAge ends a segment that fills slowly, so that its deletes reach the state and free space.
	sealAge = 2 * time.Second
	// sealLeaves ends a segment of many small, scattered writes, which bounds the index.
	sealLeaves = 1 << 16
)

// Store is a persistence.Store made of a journal and a state.
type Store struct {
	*commit.Store
	journal *journal
	// TornBytes is the size of the unfinished write that Open cut off, or 0.
	TornBytes int
}

// Open recovers the journal that Create made, and takes over the state unless it fails.
// Damage anywhere but in the last write is a *damage.Finding, and changes no file.
func Open(disk Disk, state commit.State, options commit.Options) (*Store, error) {
	return OpenAfter(disk, state, options, func(int) error { return nil })
}

// OpenAfter is Open with a step that runs once the journal is known to be sound, before any file changes.
func OpenAfter(disk Disk, state commit.State, options commit.Options, step func(tornBytes int) error) (*Store, error) {
	j := &journal{host: options.Host, state: state}
	j.index = newIndex(&j.segments)
	torn, err := j.recover(disk, step)
	if err != nil {
		return nil, errors.Join(err, j.closeFiles())
	}
	if torn > 0 {
		rare.JournalTorn.Reach(options.Host)
	}
	// Only a batch that is larger than a file makes one grow, which takes space that may not be there.
	options.RoundBytes = j.label.fileBytes - 2*blockBytes - headerBytes
	s := &Store{Store: commit.New(j, options), journal: j, TornBytes: torn}
	j.fail, j.resume = s.Fail, s.Resume
	j.startCheckpoints()
	return s, nil
}

// PendingBytes returns the size of the frames that wait for a checkpoint.
func (s *Store) PendingBytes() int64 { return s.journal.pendingBytes.Load() }

// journal is a commit.Engine. Its locks are taken in the order of their fields.
type journal struct {
	host     host.Host
	state    commit.State
	label    label
	fail     func(error)
	resume   func() // tells the writer that a checkpoint has ended
	segments [fileCount]segment

	// Segments up to `done` are in the state, those up to `sealed` wait for their checkpoint,
	// and the next is the active one.
	done, sealed atomic.Uint64
	pendingBytes atomic.Int64
	working      atomic.Bool // a task is running checkpoints
	slow         atomic.Bool // a segment has come of age since memory was last given back
	stopped      atomic.Bool // closed or failed: no file may be touched

	writing  sync.Mutex
	appended header // the frame between Append and Sync; its segment is 0 if there is none
	ageTimer host.Timer
	overdue  bool // the active segment came of age during a sync

	checkpointing sync.Mutex

	mu      sync.RWMutex
	index   index
	applied persistence.Index
}

func (j *journal) segment(number uint64) *segment { return &j.segments[number%fileCount] }

func (j *journal) Applied() persistence.Index { return j.applied }

func (j *journal) Append(round []commit.Write, last persistence.Index) error {
	j.writing.Lock()
	defer j.writing.Unlock()
	h := header{after: j.applied, last: last, payloadBytes: payloadBytes(round)}
	frameBytes := wholeBlocks(headerBytes + h.payloadBytes)
	seg, err := j.segmentFor(frameBytes)
	if err != nil {
		return j.stop(err)
	}
	frame := seg.image[seg.end : seg.end+frameBytes]
	h.segment = j.sealed.Load() + 1
	h.payloadSum = checksum(appendPayload(frame[headerBytes:headerBytes], round))
	h.put(frame, j.label.salt, seg.end)
	clear(frame[headerBytes+h.payloadBytes:])
	j.appended = h
	_, err = seg.file.WriteAt(frame, int64(seg.end))
	return j.stop(err)
}

// segmentFor returns the active segment, with room for a frame. Batches are deferred
// while every file is in use, but for those of a Close: then the writer does a checkpoint's work itself.
func (j *journal) segmentFor(frameBytes int) (*segment, error) {
	if seg := j.begun(); seg != nil {
		if seg.end+frameBytes <= j.label.fileBytes-blockBytes {
			return seg, nil
		}
		j.overdue = false
		j.sealed.Add(1)
	}
	number := j.sealed.Load() + 1
	if number > fileCount {
		if err := j.checkpointThrough(number - fileCount); err != nil {
			return nil, err
		}
	}
	return j.segment(number), j.segment(number).reserve(frameBytes, j.label)
}

// begun returns the active segment if it has frames.
func (j *journal) begun() *segment {
	number := j.sealed.Load() + 1
	if seg := j.segment(number); number-j.done.Load() <= fileCount && !seg.empty() {
		return seg
	}
	return nil
}

func (j *journal) Sync() error {
	j.writing.Lock()
	defer j.writing.Unlock()
	h := j.appended
	seg := j.segment(h.segment)
	if err := seg.file.Sync(); err != nil {
		return j.stop(err)
	}
	j.appended = header{}
	j.publish(h)

	if (j.overdue || len(seg.leaves) >= sealLeaves) && j.maySeal() || seg.end >= j.label.fileBytes {
		j.overdue = false
		j.sealed.Add(1)
		j.startCheckpoints()
		return nil
	}
	// By now, prompt consumers have deleted what the previous segment put.
	if seg.end >= j.label.fileBytes/4 {
		j.startCheckpoints()
	}
	j.watchAge()
	return nil
}

// publish shows readers the frame at the end of its segment.
func (j *journal) publish(h header) {
	j.mu.Lock()
	defer j.mu.Unlock()
	seg := j.segment(h.segment)
	j.index.add(h.segment, seg.end+headerBytes, seg.end+headerBytes+h.payloadBytes)
	seg.end += wholeBlocks(headerBytes + h.payloadBytes)
	j.pendingBytes.Add(int64(wholeBlocks(headerBytes + h.payloadBytes)))
	seg.last, j.applied = h.last, h.last
}

// watchAge sees to it that the active segment is sealed in time. The caller holds writing.
func (j *journal) watchAge() {
	if j.ageTimer != nil {
		return
	}
	sealed := j.sealed.Load()
	j.ageTimer = j.host.AfterFunc(sealAge, func() {
		j.writing.Lock()
		defer j.writing.Unlock()
		j.ageTimer = nil
		switch {
		case j.stopped.Load() || j.begun() == nil:
		case j.sealed.Load() != sealed || !j.maySeal():
			j.startCheckpoints()
			j.watchAge()
		case j.appended.segment != 0:
			j.overdue = true
			j.slow.Store(true)
		default:
			j.slow.Store(true)
			j.sealed.Add(1)
			j.startCheckpoints()
		}
	})
}

// stop ends all work on the files if err is a failure, and returns it.
func (j *journal) stop(err error) error {
	if err != nil {
		j.stopped.Store(true)
	}
	return err
}

// Close checkpoints everything, so that after a clean stop no write can be taken for a torn one.
func (j *journal) Close() error {
	j.writing.Lock()
	defer j.writing.Unlock()
	if j.ageTimer != nil {
		j.ageTimer.Stop()
	}
	var err error
	if !j.stopped.Load() {
		if j.begun() != nil {
			j.sealed.Add(1)
		}
		// With no room for a checkpoint, the journal keeps it all for the next start.
		if err = j.checkpointThrough(j.sealed.Load()); errors.Is(err, persistence.ErrFull) || errors.Is(err, errStopped) {
			err = nil
		}
	}
	j.stopped.Store(true)
	j.checkpointing.Lock()
	defer j.checkpointing.Unlock()
	return errors.Join(err, j.closeFiles(), j.state.Close())
}

func (j *journal) closeFiles() error {
	var err error
	for i := range j.segments {
		if file := j.segments[i].file; file != nil {
			err = errors.Join(err, file.Close())
		}
	}
	return err
}
