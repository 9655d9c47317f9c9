package datadir

import (
	"bytes"
	"cmp"
	"errors"
	"math/rand/v2"
	"os"

	"go.uber.org/zap"

	"actormq/persistence"
	"actormq/persistence/badgerstore"
	"actormq/persistence/commit"
	"actormq/persistence/journal"
)

// build makes a store under an unfinished name, with what fill gives it, or leaves nothing.
// fill returns the index of the last batch that it stands for.
func (f *folder) build(name string, limits Guard, fill func(*loader) (persistence.Index, error)) (err error) {
	if err := errors.Join(os.RemoveAll(f.path(name)), os.MkdirAll(f.path(name, journalDir), 0o700)); err != nil {
		return err
	}
	defer func() {
		if err != nil {
			err = cmp.Or(err, os.RemoveAll(f.path(name)))
		}
	}()
	g, err := newGuard(f, limits, zap.NewNop())
	if err != nil {
		return err
	}
	if err := g.space(3*g.sizes.journalBytes + g.sizes.workBytes()); err != nil {
		return err
	}
	// The generator is seeded by the operating system, and cannot be predicted.
	if err := journal.Create(journal.Folder{Path: f.path(name, journalDir)}, int(g.sizes.journalBytes), rand.Uint64()); err != nil {
		return err
	}
	state, err := badgerstore.Create(f.path(name, stateDir), g.stateOptions())
	if err != nil {
		return err
	}
	state.Stop() // with no room, fail rather than wait
	l := &loader{state: state}
	applied, err := fill(l)
	if err == nil {
		err = state.Apply(l.writes, commit.Mark{Applied: applied})
	}
	if err := cmp.Or(err, state.Close()); err != nil {
		return err
	}
	return errors.Join(badgerstore.SyncPath(f.path(name, journalDir)), badgerstore.SyncPath(f.path(name)))
}

// loader gathers writes into large, sorted steps for a state.
type loader struct {
	state  commit.State
	writes []commit.Write
	bytes  int
}

// add takes over a sorted batch. One that sorts before the last starts a new step, and so wins.
func (l *loader) add(w commit.Write) error {
	if len(w.Batch) == 0 {
		return nil
	}
	order := 1
	var last *commit.Write
	if n := len(l.writes); n > 0 {
		last = &l.writes[n-1]
		order = cmp.Or(cmp.Compare(w.Group, last.Group), bytes.Compare(w.Batch[0].Key, last.Batch[len(last.Batch)-1].Key))
	}
	if order <= 0 || l.bytes >= 8<<20 {
		if err := l.state.Apply(l.writes, commit.Mark{}); err != nil {
			return err
		}
		l.writes, l.bytes, last = nil, 0, nil
	}
	if last != nil && last.Group == w.Group {
		last.Batch = append(last.Batch, w.Batch...)
	} else {
		l.writes = append(l.writes, w)
	}
	for _, entry := range w.Batch {
		l.bytes += len(entry.Key) + len(entry.Value) + 64
	}
	return nil
}
