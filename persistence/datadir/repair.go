package datadir

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"actormq/persistence"
	"actormq/persistence/badgerstore"
	"actormq/persistence/commit"
	"actormq/persistence/damage"
	"actormq/persistence/journal"
	"actormq/persistence/replicated"
)

// Report is what Verify or Repair found.
type Report struct {
	Summary  // of what is intact
	Findings []*damage.Finding
	// KeptIn is where Repair moved the damaged store.
	KeptIn string
	// InCluster says that Verify read the folder of a cluster's node.
	InCluster bool
	// Incomplete are the shards of which Salvage found only a part.
	Incomplete []replicated.Shard
	// System has the intact records of persistence.System, which name the groups.
	System   persistence.Batch
	Holdings replicated.Holdings
}

// Progress hears how many bytes are done, of about how many.
type Progress func(doneBytes, totalBytes int64)

// Mend makes the saved records, of the given groups, agree with each other again.
// It need not wait for its writes: if one fails, so does the repair.
type Mend func(saved persistence.Store, groups []persistence.GroupID) error

// all mends the groups that have records. The cluster's own are no group's.
func (mend Mend) all(saved *journal.Store) error {
	listed, err := saved.Groups()
	if err != nil {
		return err
	}
	var groups []persistence.GroupID
	for _, group := range slices.DeleteFunc(listed, replicated.Reserved) {
		h, err := saved.Open(group)
		if err != nil {
			return err
		}
		if first, err := h.Scan(persistence.Range{Limit: 1}); err != nil {
			return err
		} else if len(first) > 0 {
			groups = append(groups, group)
		}
	}
	return mend(saved, groups)
}

// Verify reads every record of a data folder that no broker is using, and changes nothing.
func Verify(dir string, progress Progress) (Report, error) {
	f, err := lockExisting(dir)
	if err != nil {
		return Report{}, err
	}
	report, err := f.salvage(progress, func(commit.Write) error { return nil })
	report.InCluster = f.has(clusterFile)
	return report, f.unlock(err)
}

// Repair builds a new store from all that is intact, if Verify finds damage.
// The new store is mended. The old store is moved aside as it is.
func Repair(dir string, mend Mend, progress Progress) (Report, error) {
	f, err := lockExisting(dir)
	if err != nil {
		return Report{}, err
	}
	report, err := f.repair(mend, progress)
	return report, f.unlock(err)
}

func lockExisting(dir string) (*folder, error) {
	if f := (&folder{dir: dir}); !f.has(storeDir) && !f.has(repairing) {
		return nil, fmt.Errorf("the folder %s holds no store", dir)
	}
	return lockFolder(dir)
}

func (f *folder) repair(mend Mend, progress Progress) (Report, error) {
	if f.has(clusterFile) {
		return Report{}, notMendedAlone(f.dir)
	}
	if err := f.finishRepair(); err != nil {
		return Report{}, err
	}
	report, err := f.salvage(progress, func(commit.Write) error { return nil })
	if err != nil || len(report.Findings) == 0 {
		return report, err
	}
	return f.rebuild(progress, func(saved *journal.Store) error {
		if err := f.markIfMember(saved); err != nil {
			return err
		} else if f.has(clusterFile) {
			return notMendedAlone(f.dir)
		}
		return mend.all(saved)
	})
}

// finishRepair completes one that was interrupted between its two renames.
func (f *folder) finishRepair() error {
	if f.has(storeDir) {
		return nil
	}
	if err := f.checkFormat(); err != nil && !errors.Is(err, persistence.ErrDamaged) {
		return err
	}
	return f.install(repairing)
}

// rebuild puts a copy of all that is intact in the store's place, once finish has worked on it.
func (f *folder) rebuild(progress Progress, finish func(saved *journal.Store) error) (report Report, err error) {
	err = f.build(repairing, Guard{}, func(l *loader) (_ persistence.Index, err error) {
		report, err = f.salvage(progress, l.add)
		return report.Applied, err
	})
	var saved *journal.Store
	if err == nil {
		saved, err = f.openOffline(repairing)
	}
	if err == nil {
		err = cmp.Or(finish(saved), saved.Close())
	}
	if err != nil {
		err = fmt.Errorf("the store was left as it is, since a repaired copy could not be built: %w", err)
		return report, cmp.Or(err, os.RemoveAll(f.path(repairing)))
	}
	// From here on, an earlier broker must not finish the repair: the copy may hold records that it does not know.
	if err := cmp.Or(f.writeFormat(), os.MkdirAll(f.path(damagedDir), 0o700)); err != nil {
		return report, err
	}
	kept, err := os.MkdirTemp(f.path(damagedDir), time.Now().UTC().Format("2006-01-02T150405Z-"))
	if err != nil {
		return report, err
	}
	report.KeptIn = kept
	if err := os.Rename(f.path(storeDir), filepath.Join(kept, storeDir)); err != nil {
		return report, err
	}
	return report, cmp.Or(badgerstore.SyncPath(kept), badgerstore.SyncPath(f.path(damagedDir)), f.install(repairing))
}

// salvage visits the state's intact entries that the journal has not replaced, then the journal's.
func (f *folder) salvage(progress Progress, visit func(commit.Write) error) (Report, error) {
	var report Report
	var finding *damage.Finding
	if err := f.checkFormat(); errors.As(err, &finding) {
		report.Findings = append(report.Findings, finding)
	} else if err != nil {
		return report, err
	}
	wreck, err := badgerstore.Inspect(f.path(storeDir, stateDir))
	if err != nil {
		return report, err
	}
	recent, err := journal.Salvage(journal.Folder{Path: f.path(storeDir, journalDir), ReadOnly: true}, wreck.Mark())
	if err != nil {
		return report, err
	}
	report.Applied = recent.Applied
	keep := func(w commit.Write, lose func(persistence.Entry) bool) error {
		w.Batch = slices.DeleteFunc(w.Batch, lose)
		for i := 0; i < len(w.Batch) && w.Group == persistence.System; i++ {
			report.System = append(report.System, persistence.Entry{Key: slices.Clone(w.Batch[i].Key), Value: slices.Clone(w.Batch[i].Value)})
		}
		report.Holdings.Read(w)
		if report.add(w.Batch); progress != nil {
			progress(report.Bytes, max(wreck.LiveBytes(), report.Bytes))
		}
		return visit(w)
	}
	type name struct {
		group persistence.GroupID
		key   string
	}
	replaced := map[name]bool{}
	for _, w := range recent.Writes {
		for _, entry := range w.Batch {
			replaced[name{w.Group, string(entry.Key)}] = true
		}
	}
	err = wreck.Each(func(w commit.Write) error {
		return keep(w, func(entry persistence.Entry) bool { return replaced[name{w.Group, string(entry.Key)}] })
	})
	for i := 0; err == nil && i < len(recent.Writes); i++ {
		err = keep(recent.Writes[i], func(entry persistence.Entry) bool { return len(entry.Value) == 0 })
	}
	report.Findings = slices.Concat(report.Findings, wreck.Findings, recent.Findings)
	return report, err
}
