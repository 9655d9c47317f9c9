// Package faultdisk is a disk in memory that loses power: the real journal runs on it, and
// one seed decides which of the writes that were not synced vanish, tear or overtake others.
package faultdisk

import (
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"

	"actormq/persistence"
	"actormq/persistence/commit"
	"actormq/persistence/journal"
	"actormq/persistence/memstore"
)

// ErrPowerCut is the outcome of every use of the disk by a store that has lost its power.
var ErrPowerCut = errors.New("the power is cut")

// Disk holds a journal's files and the state behind them. For slow syncs, give
// Start a commit.Delay: a cut during the delay finds a write that is not synced.
type Disk struct {
	mu     sync.Mutex
	random *rand.Rand
	files  []*content
	state  *memstore.State
	boot   int // counts cuts; what was opened before the last one is dead
	steps  int
	cutAt  int // the step that cuts the power, or 0
	// lastSynced is the last write that a sync made durable.
	lastSynced struct {
		*content
		span
	}
	overrun atomic.Int64
}

// New returns a disk with an empty journal, in files of fileBytes each.
// Files of some tens of kilobytes make checkpoints frequent.
func New(seed uint64, fileBytes int) *Disk {
	d := &Disk{random: rand.New(rand.NewPCG(seed, 0x6469736b)), state: memstore.NewState()}
	if err := journal.Create(d, fileBytes, d.random.Uint64()); err != nil {
		panic(err) // only a cut fails a write, and none is planned yet
	}
	return d
}

// SetCapacity limits the bytes of keys and values that checkpoints have stored; 0 lifts the limit.
func (d *Disk) SetCapacity(bytes int64) { d.state.SetCapacity(bytes) }

// SetOverrun has another program take so many bytes beyond the capacity.
func (d *Disk) SetOverrun(bytes int64) { d.overrun.Store(bytes) }

// UsedBytes is what counts against the capacity.
func (d *Disk) UsedBytes() int64 { return d.state.UsedBytes() }

// Start opens the store, recovering from the last cut if there was one.
func (d *Disk) Start(options commit.Options) (*journal.Store, error) {
	d.mu.Lock()
	boot := d.boot
	d.mu.Unlock()
	options.Admit = d.state.Admit
	options.Room = func(bytes, queuedBytes int64) error { return d.state.Room(bytes, queuedBytes+d.overrun.Load()) }
	return journal.Open(d, &state{State: d.state, disk: d, boot: boot}, options)
}

// Mark returns how much of the journal has been checkpointed.
func (d *Disk) Mark() commit.Mark { return d.state.Mark() }

// Cut cuts the power now. The running store fails at its next step, and needs no Close.
func (d *Disk) Cut() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.cut()
}

// Kill ends the running store as Cut does, but the machine keeps what was written and not synced.
func (d *Disk) Kill() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.boot++
}

// CutAt cuts the power in the middle of the n-th step from now, counting from 1. A step
// is a write, sync or truncation of a file, or a write to the state. The store's Fatal hears of it.
func (d *Disk) CutAt(n int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.cutAt = d.steps + n
}

// Steps counts the steps so far.
func (d *Disk) Steps() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.steps
}

func (d *Disk) cut() {
	d.boot++
	d.cutAt = 0
	for _, c := range d.files {
		c.losePower(d.random)
	}
}

// step runs one step for a store of the given boot, telling it whether it is the last before a cut.
func (d *Disk) step(boot int, do func(last bool)) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if boot != d.boot {
		return ErrPowerCut
	}
	d.steps++
	last := d.steps == d.cutAt
	if do(last); last {
		d.cut()
		return ErrPowerCut
	}
	return nil
}

// state is the state as one boot sees it.
type state struct {
	*memstore.State
	disk *Disk
	boot int
}

// Apply makes any part of the writes, or all of them and the mark, if the power fails in it.
func (s *state) Apply(writes []commit.Write, mark commit.Mark) error {
	var err error
	cut := s.disk.step(s.boot, func(last bool) {
		if last && s.disk.random.IntN(3) > 0 {
			writes, mark = s.someOf(writes), s.Mark()
		}
		err = s.State.Apply(writes, mark)
	})
	return errors.Join(cut, err)
}

func (s *state) someOf(writes []commit.Write) []commit.Write {
	var some []commit.Write
	for _, w := range writes {
		for _, entry := range w.Batch {
			if s.disk.random.IntN(2) == 0 {
				some = append(some, commit.Write{Group: w.Group, Batch: persistence.Batch{entry}})
			}
		}
	}
	return some
}
