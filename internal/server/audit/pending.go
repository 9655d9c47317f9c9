package audit

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// A change is noted in a file of its own before it is made, and the file is removed once the change has its entry.
// So the files that a start finds are of changes that a crash has cut short, and that may have taken effect.

const pendingFolder = "audit.pending"

// Pending is a change that is under way. The zero value has not begun.
type Pending struct{ id string }

// Begin notes what is about to be done, or replaces the note. Without room for it, the change goes ahead unnoted.
func (l *Log) Begin(p *Pending, e Entry) {
	f := &l.file
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		return
	}
	if p.id == "" {
		f.begun++
		p.id = fmt.Sprintf("%s-pending-%d", l.run, f.begun)
	}
	e.bound()
	e.ID, e.At, e.Count, e.Node = p.id, time.Now().UnixMilli(), 1, l.node
	e.LastAt, e.Kind, e.Result, e.Error = e.At, Change, Unknown, "the broker stopped while this was under way"
	text, _ := json.Marshal(e) // strings always encode
	if os.MkdirAll(f.pending(), 0o700) == nil {
		_ = os.WriteFile(filepath.Join(f.pending(), p.id), text, 0o600) // the entry that follows reports a failing disk
	}
	l.syncSoon()
}

// End removes the note, if there is one. After Close it stays, since the change's entry is then not stored.
func (l *Log) End(p *Pending) {
	if p.id == "" {
		return
	}
	f := &l.file
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.closed {
		_ = os.Remove(filepath.Join(f.pending(), p.id)) // it may not have been made
		l.syncSoon()
	}
	*p = Pending{}
}

func (f *file) pending() string { return filepath.Join(filepath.Dir(f.path), pendingFolder) }

func (f *file) pendingFiles() (paths []string) {
	notes, _ := os.ReadDir(f.pending()) // there may be no folder
	for _, note := range notes {
		paths = append(paths, filepath.Join(f.pending(), note.Name()))
	}
	return paths
}

// recoverPending makes entries of the last run's notes. It keeps the notes until those are on disk.
func (l *Log) recoverPending() {
	notes := l.file.pendingFiles()
	if notes == nil {
		return
	}
	var entries []Entry
	for _, path := range notes {
		var e Entry
		if text, err := os.ReadFile(path); err == nil && json.Unmarshal(text, &e) == nil { // or else the change had yet to start
			entries = append(entries, e)
		}
	}
	l.Merge(entries)
	l.file.mu.Lock()
	defer l.file.mu.Unlock()
	if !l.file.failing {
		l.file.sync()
		_ = os.RemoveAll(l.file.pending()) // a note that stays only gives the same entry again
	}
}
