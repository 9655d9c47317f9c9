package kahadb

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// Names that ActiveMQ gives.
const (
	indexName          = "db"
	schedulerIndexName = "scheduleDB"
	lockFile           = "lock"
	schedulerFolder    = "scheduler"
	archiveFolder      = "data-archive"
	outcomesFolder     = "txStore"     // mKahaDB's record of the transactions that span its stores
	temporaryFolder    = "tmp_storage" // non-persistent messages, which a restart deletes
)

// searchDepth reaches INSTALLATION/INSTANCE/data/BROKER/mKahaDB/STORE.
const searchDepth = 5

// layout is the folders of one broker.
type layout struct {
	roots     []string // of KahaDB, or of all the stores of an mKahaDB
	stores    []string
	outcomes  []string
	scheduler string
}

func (l *layout) all() []string {
	all := slices.Concat(l.outcomes, l.stores)
	if l.scheduler != "" {
		all = append(all, l.scheduler)
	}
	return all
}

func (l *layout) lockable() []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(l.roots, l.all()))))
}

// indexOf returns the folder of a store's index, or "" if it is not to be used.
func (l *layout) indexOf(store, chosen string) string {
	switch {
	case chosen == None:
		return ""
	case chosen == "":
		return store
	case slices.Contains(l.roots, store):
		return chosen
	}
	return filepath.Join(chosen, filepath.Base(store))
}

func findStores(options Options, findings *Findings) (*layout, error) {
	var l layout
	var schedulers []string
	if options.Index != "" && options.Index != None {
		if _, err := os.ReadDir(options.Index); err != nil {
			return nil, err
		}
	}
	for _, dir := range options.Folders {
		s := search{findings: findings}
		if err := s.begin(dir, searchDepth); err != nil {
			return nil, err
		}
		switch {
		case len(s.roots) > 1:
			return nil, fmt.Errorf("%s holds several stores: name the folder of the one to read, or of each if they are one broker's: %s", dir, strings.Join(s.roots, ", "))
		case len(s.roots)+len(s.schedulers) == 0:
			return nil, fmt.Errorf("%s holds no KahaDB: there is no journal file such as db-1.log in it or below it", dir)
		case len(s.schedulers) == 0 && s.roots[0] == s.start && options.Scheduler == "":
			s.lookBeside()
		}
		l.roots, l.stores, l.outcomes = union(l.roots, s.roots), union(l.stores, s.stores), union(l.outcomes, s.outcomes)
		schedulers = union(schedulers, s.schedulers)
	}
	switch {
	case options.Scheduler == None:
	case options.Scheduler != "":
		s := search{findings: findings}
		if err := s.begin(options.Scheduler, 0); err != nil {
			return nil, err
		}
		if l.scheduler = s.start; slices.Contains(l.stores, s.start) || len(s.stores)+len(s.schedulers) == 0 || exists(filepath.Join(s.start, indexName+".data")) {
			return nil, fmt.Errorf("%s is not a scheduler's folder", options.Scheduler)
		}
	case len(schedulers) > 1:
		return nil, fmt.Errorf("there are several schedulers' stores: choose one, or %s, with --scheduler: %s", None, strings.Join(schedulers, ", "))
	case len(schedulers) == 1:
		l.scheduler = schedulers[0]
	}
	return &l, nil
}

func union(known, more []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(known, more))))
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// search gathers the folders that hold a journal. It follows symbolic links, and knows each folder by its real path.
type search struct {
	layout
	start      string
	schedulers []string
	seen       map[string]bool
	findings   *Findings
}

func (s *search) begin(dir string, depth int) (err error) {
	if dir, err = filepath.Abs(dir); err != nil {
		return err
	}
	if s.start, err = filepath.EvalSymlinks(dir); err != nil {
		return err
	}
	s.seen = make(map[string]bool)
	return s.visit(s.start, depth)
}

func (s *search) visit(dir string, depth int) error {
	if s.seen[dir] {
		return nil
	}
	s.seen[dir] = true
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return journalNumber(e.Name()) > 0 }) {
		s.classify(dir)
	}
	for _, entry := range entries {
		name := entry.Name()
		if depth == 0 || entry.Type().IsRegular() || name == archiveFolder || name == temporaryFolder || name == "lost+found" {
			continue
		}
		path, err := filepath.EvalSymlinks(filepath.Join(dir, name))
		if err == nil {
			err = s.visit(path, depth-1)
		}
		switch {
		case err == nil || errors.Is(err, syscall.ENOTDIR):
		case exists(filepath.Join(dir, outcomesFolder)): // it is one of mKahaDB's stores
			return err
		default:
			s.findings.Note("%s was not searched: %v", filepath.Join(dir, name), err)
		}
	}
	return nil
}

func (s *search) classify(dir string) {
	name, parent := filepath.Base(dir), filepath.Dir(dir)
	switch {
	case exists(filepath.Join(dir, schedulerIndexName+".data")) || name == schedulerFolder:
		s.schedulers = append(s.schedulers, dir)
	case name == outcomesFolder:
		s.outcomes = append(s.outcomes, dir)
	case exists(filepath.Join(parent, outcomesFolder)) || strings.Contains(name, "#3a#2f#2f"): // "://" in a destination's name
		s.roots, s.stores = union(s.roots, []string{parent}), append(s.stores, dir)
		if outcomes := filepath.Join(parent, outcomesFolder); exists(outcomes) {
			s.outcomes = union(s.outcomes, []string{outcomes})
		}
	default:
		s.roots, s.stores = append(s.roots, dir), append(s.stores, dir)
	}
}

// lookBeside finds the scheduler of a store that was named by itself: data/BROKER/scheduler for
// data/kahadb or, in an embedded broker, BROKER/scheduler for BROKER/KahaDB.
func (s *search) lookBeside() {
	parent := filepath.Dir(s.start)
	entries, _ := os.ReadDir(parent) // the operator may have been given the store alone
	candidates := []string{parent}
	for _, entry := range entries {
		candidates = append(candidates, filepath.Join(parent, entry.Name()))
	}
	for _, dir := range candidates {
		files, _ := listJournal(filepath.Join(dir, schedulerFolder))
		if isAnothers := dir != parent && exists(filepath.Join(dir, "KahaDB")); len(files) > 0 && !isAnothers {
			s.schedulers = append(s.schedulers, filepath.Join(dir, schedulerFolder))
		}
	}
}

// ErrRunning says that ActiveMQ holds the lock of its folder.
var ErrRunning = errors.New("is in use by ActiveMQ: stop it first, and any standby that would take its place")

// lockAll takes a shared lock on each folder's lock file, against the exclusive one that ActiveMQ takes. It returns those that it holds, also with an error.
func lockAll(dirs []string) (locks []*os.File, _ error) {
	for _, dir := range dirs {
		file, err := os.Open(filepath.Join(dir, lockFile))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return locks, err
		}
		locks = append(locks, file)
		switch err := syscall.FcntlFlock(file.Fd(), syscall.F_SETLK, &syscall.Flock_t{Type: syscall.F_RDLCK}); {
		case errors.Is(err, syscall.EAGAIN) || errors.Is(err, syscall.EACCES):
			return locks, fmt.Errorf("%s %w", dir, ErrRunning)
		case err != nil:
			return locks, fmt.Errorf("cannot tell whether ActiveMQ is using %s, so read a copy of it: %w", dir, err)
		}
	}
	return locks, nil
}
