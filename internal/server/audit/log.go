package audit

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"
)

// Log is safe for concurrent use. In a cluster each node's has the others' entries too: logs that have merged the same entries hold the same.
type Log struct {
	node, run string

	mu      sync.Mutex
	rows    map[string]*row
	shelves map[Kind]*shelf
	version uint64
	// repeats has the IDs of this node's entries that may still grow, by all else in them.
	repeats      map[string]string
	repeatsSince int64
	unwritten    map[string]bool

	file file
}

// row's entry is never changed, but replaced.
type row struct {
	entry   *Entry
	version uint64 // the log's, when the row last changed
}

// shelf holds the entries of one kind by group, the oldest first.
type shelf struct {
	groups map[string][]*row
	size   int
}

// repeatMillis is for how long a repeat is counted in the entry of the first.
const repeatMillis = 60_000

// Open reads the log in a data folder. Whatever is wrong with the file is only logged: it must not keep a broker from starting.
func Open(folder, node string, log *zap.Logger) *Log {
	l := &Log{node: node, run: strings.ToLower(rand.Text()[:10]), rows: map[string]*row{}, shelves: map[Kind]*shelf{}, unwritten: map[string]bool{}}
	l.file.open(folder, log, l.take)
	clear(l.unwritten)
	l.recoverPending()
	return l
}

// Add records what has just happened. The entry gets its time, its node and, unless it has one, its ID. It is in the file
// on return, if the disk allows, and synced within a second. A repeat of anything but a change that was done is only counted.
func (l *Log) Add(e Entry) {
	e.bound()
	now := time.Now().UnixMilli()
	var likeness []byte
	if e.Kind != Change && e.Kind != Session || e.Result != Done {
		likeness, _ = json.Marshal(e) // strings always encode
	}
	l.mu.Lock()
	if now-l.repeatsSince > repeatMillis || len(l.repeats) >= Kept[Refusal] {
		l.repeats, l.repeatsSince = map[string]string{}, now
	}
	first := l.rows[l.repeats[string(likeness)]]
	if first != nil {
		e = *first.entry
	} else {
		e.ID, e.At, e.Node = cmp.Or(e.ID, fmt.Sprintf("%s-%010d", l.run, l.version)), now, l.node
	}
	e.Count, e.LastAt = e.Count+1, now
	if l.take(e); likeness != nil {
		l.repeats[string(likeness)] = e.ID
	}
	l.mu.Unlock()
	l.save(first == nil && e.Kind != Refusal) // a flood waits for the timer
}

// Merge takes in another node's entries.
func (l *Log) Merge(entries []Entry) {
	if len(entries) == 0 {
		return
	}
	l.mu.Lock()
	for _, e := range entries {
		l.take(e)
	}
	l.mu.Unlock()
	l.save(true)
}

func (l *Log) take(e Entry) {
	s := l.shelves[e.Kind]
	if s == nil {
		s = &shelf{groups: map[string][]*row{}}
		l.shelves[e.Kind] = s
	}
	old := l.rows[e.ID]
	if e.ID == "" || old != nil && !e.supersedes(old.entry) {
		return
	} else if old != nil {
		l.drop(old)
	}
	l.version++
	r := &row{&e, l.version}
	l.rows[e.ID], l.unwritten[e.ID] = r, true
	s.groups[e.Group] = slices.Insert(s.groups[e.Group], s.find(&e), r)
	if s.size++; s.size > cmp.Or(Kept[e.Kind], Kept[Refusal]) { // a later release may have more kinds
		l.drop(s.groups[s.fullest()][0])
	}
}

func (s *shelf) find(e *Entry) int {
	i, _ := slices.BinarySearchFunc(s.groups[e.Group], e, func(r *row, e *Entry) int { return compare(r.entry, e) })
	return i
}

// fullest is the group that gives way, so that no group's operator can push out the entries of another.
func (s *shelf) fullest() (name string) {
	var most []*row
	for group, rows := range s.groups {
		if len(rows) > len(most) || len(rows) == len(most) && compare(rows[0].entry, most[0].entry) < 0 {
			name, most = group, rows
		}
	}
	return name
}

func (l *Log) drop(r *row) {
	e, s := r.entry, l.shelves[r.entry.Kind]
	i := s.find(e)
	if s.groups[e.Group] = slices.Delete(s.groups[e.Group], i, i+1); len(s.groups[e.Group]) == 0 {
		delete(s.groups, e.Group)
	}
	s.size--
	delete(l.rows, e.ID)
	delete(l.unwritten, e.ID)
}

// Since returns up to so many entries that are new or have grown after a version, and the version to ask with next.
func (l *Log) Since(version uint64, most int) (entries []Entry, next uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if version >= l.version {
		return nil, l.version
	}
	var rows []*row
	for _, r := range l.rows {
		if r.version > version {
			rows = append(rows, r)
		}
	}
	slices.SortFunc(rows, func(a, b *row) int { return cmp.Compare(a.version, b.version) })
	if next = l.version; len(rows) > most {
		rows, next = rows[:most], rows[most-1].version
	}
	for _, r := range rows {
		entries = append(entries, *r.entry)
	}
	return entries, next
}

// Entries returns all, the newest first. The caller must not change them.
func (l *Log) Entries() []*Entry {
	l.mu.Lock()
	entries := l.withIDs(slices.Collect(maps.Keys(l.rows)))
	l.mu.Unlock()
	slices.SortFunc(entries, func(a, b *Entry) int { return compare(b, a) })
	return entries
}

func (l *Log) withIDs(ids []string) []*Entry {
	entries := make([]*Entry, len(ids))
	for i, id := range ids {
		entries[i] = l.rows[id].entry
	}
	return entries
}
