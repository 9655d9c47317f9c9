// Package kahadb reads the data folder of a stopped ActiveMQ Classic: KahaDB, mKahaDB and the scheduler's store.
// It opens every file read-only, and leaves messages in the OpenWire form in which they are stored.
//
// A store is a journal of commands and an index of what they came to. A journal that has all its files is replayed alone.
// Once ActiveMQ has collected some, the journal may lack the command that deleted a queue, so the replay starts from the
// index's last checkpoint, provided that the index is whole and agrees with the journal.
package kahadb

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// None, for a folder in Options, says not to look for one.
const None = "none"

// Options say what to read.
type Options struct {
	// Folders hold the stores, at any depth up to that of an installation. All must be one broker's.
	Folders []string
	// Scheduler and Index are for a scheduler's store and an index that are not in their usual places.
	Scheduler, Index string
	// HeapBytes, if not 0, is how much of the list of waiting messages is kept in memory. The rest goes to a temporary file.
	HeapBytes int64
	// Progress, if not nil, hears how much of the journals has been replayed.
	Progress func(doneBytes, totalBytes int64)
}

// Source is what one broker has left. Until it is closed, it holds what locks there are against that broker's start.
type Source struct {
	Stores []*Store
	// Scheduler is nil if none was found.
	Scheduler *Scheduler
	Findings

	locks    []*os.File
	journals []*journal
	scratch  scratch
}

// Open finds the stores and replays them. Damage is no error: it is among the Findings.
func Open(ctx context.Context, options Options) (*Source, error) {
	s := &Source{scratch: scratch{heapBytes: cmp.Or(options.HeapBytes, usualHeapBytes)}}
	if err := s.open(ctx, options); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Source) open(ctx context.Context, options Options) error {
	found, err := findStores(options, &s.Findings)
	if err != nil {
		return err
	}
	if s.locks, err = lockAll(found.lockable()); err != nil {
		return err
	}
	progress := &progress{ctx: ctx, report: options.Progress}
	journals := make(map[string]*journal)
	for _, dir := range found.all() {
		j, err := openJournal(dir, progress, &s.scratch)
		if err != nil {
			return err
		}
		journals[dir], s.journals = j, append(s.journals, j)
		progress.totalBytes += j.bytes()
	}
	decided := make(map[string]bool)
	for _, dir := range found.outcomes {
		if err := readOutcomes(journals[dir], decided, &s.Findings); err != nil {
			return err
		}
	}
	for _, dir := range found.stores {
		store, err := readStore(journals[dir], found.indexOf(dir, options.Index), decided, &s.Findings)
		if err != nil {
			return err
		}
		s.Stores = append(s.Stores, store)
	}
	if s.scratch.err != nil {
		s.Note("the list of messages was kept in memory, since TMPDIR could not take it: %v", s.scratch.err)
	}
	if found.scheduler != "" {
		s.Scheduler, err = readScheduler(journals[found.scheduler], options.Index != None, &s.Findings)
	}
	return err
}

// CheckUnchanged fails if a journal has been written to since Open. ActiveMQ deletes its lock files when it stops, and then nothing keeps it from starting.
func (s *Source) CheckUnchanged() error {
	for _, j := range s.journals {
		if err := j.checkUnchanged(); err != nil {
			return err
		}
	}
	return nil
}

// Close releases the files and the locks. The stores can then no longer be read.
func (s *Source) Close() error {
	err := s.scratch.close()
	for _, j := range s.journals {
		j.release()
	}
	for _, lock := range s.locks {
		err = errors.Join(err, lock.Close())
	}
	return err
}

// Place is an offset in a journal file, or a store as a whole.
type Place struct {
	File   string
	Offset int64
}

func (p Place) String() string {
	if journalNumber(filepath.Base(p.File)) == 0 {
		return p.File
	}
	return fmt.Sprintf("%s, offset %d", p.File, p.Offset)
}

// Damage is something that cannot be read, with what it may have held.
type Damage struct {
	Place
	Problem string
}

func (d Damage) String() string { return d.Place.String() + ": " + d.Problem }

// mostFindings bounds each list of Findings.
const mostFindings = 200

// Findings are what an operator should know of a folder.
type Findings struct {
	Damage []Damage
	// Notes are of things that lose nothing which ActiveMQ had confirmed.
	Notes []string
	// These count what the lists had no room for.
	MoreDamage, MoreNotes int
}

// Damaged adds to the damage.
func (f *Findings) Damaged(at Place, format string, args ...any) {
	if len(f.Damage) == mostFindings {
		f.MoreDamage++
		return
	}
	f.Damage = append(f.Damage, Damage{at, fmt.Sprintf(format, args...)})
}

// Note adds to the notes.
func (f *Findings) Note(format string, args ...any) {
	if len(f.Notes) == mostFindings {
		f.MoreNotes++
		return
	}
	f.Notes = append(f.Notes, fmt.Sprintf(format, args...))
}

func (f *Findings) add(more *Findings) {
	for _, d := range more.Damage {
		f.Damaged(d.Place, "%s", d.Problem)
	}
	for _, note := range more.Notes {
		f.Note("%s", note)
	}
	f.MoreDamage, f.MoreNotes = f.MoreDamage+more.MoreDamage, f.MoreNotes+more.MoreNotes
}

// progress counts the bytes replayed, and ends a replay that is no longer wanted.
type progress struct {
	ctx                   context.Context
	report                func(doneBytes, totalBytes int64)
	doneBytes, totalBytes int64
}

func (p *progress) advance(bytes int64) error {
	if p.doneBytes += bytes; p.report != nil {
		p.report(p.doneBytes, p.totalBytes)
	}
	return p.ctx.Err()
}
