package datadir

import (
	"cmp"
	"errors"
	"fmt"

	"actormq/internal/base/host"
	"actormq/persistence"
	"actormq/persistence/journal"
	"actormq/persistence/replicated"
)

// ErrAlone says that there is no cluster to leave.
var ErrAlone = errors.New("belongs to no cluster")

// Detach makes the folder of a cluster's node, which is not running, that of a single node.
// A folder that lacks records is refused, and can still be started as a node.
func Detach(dir string) error {
	f, err := lockToLeave(dir)
	if err != nil {
		return err
	}
	if err = f.detach(); f.has(clusterFile) && (errors.Is(err, replicated.ErrIncomplete) || errors.Is(err, persistence.ErrDamaged)) {
		err = fmt.Errorf("the data folder %s cannot stand alone: %w. Detach another node's, or add --salvage to keep what is intact", dir, err)
	} else if errors.Is(err, replicated.ErrPartial) {
		err = fmt.Errorf("the data folder %s cannot stand alone: %w. Remove nodes until each holds all, restore a backup, or add --salvage to keep this node's share", dir, err)
	}
	return f.unlock(err)
}

func (f *folder) detach() (err error) {
	if err := f.ensureStore(Guard{}); err != nil {
		return err
	}
	if format, err := f.format(); err != nil || format < firstClusterFormat { // opening it would raise its format
		return cmp.Or(err, f.alone())
	}
	s, err := f.openOffline(storeDir)
	if err != nil {
		return err
	}
	if err = f.markIfMember(s); err == nil && !f.has(clusterFile) {
		err = f.alone()
	} else if err == nil {
		err = replicated.Detach(host.Real{}, s)
	}
	if err = cmp.Or(err, s.Close()); err != nil {
		return err
	}
	return f.unmark()
}

func (f *folder) alone() error { return fmt.Errorf("the data folder %s %w", f.dir, ErrAlone) }

// Salvage is Detach and Repair in one, for the last node of a cluster whose folder is damaged or half copied.
func Salvage(dir string, mend Mend, progress Progress) (Report, error) {
	f, err := lockToLeave(dir)
	if err != nil {
		return Report{}, err
	}
	if !f.has(clusterFile) {
		return Report{}, f.unlock(f.alone())
	}
	if err := f.finishRepair(); err != nil {
		return Report{}, f.unlock(err)
	}
	var incomplete []replicated.Shard
	report, err := f.rebuild(progress, func(saved *journal.Store) (err error) {
		if incomplete, err = replicated.Salvage(host.Real{}, saved); err != nil {
			return err
		}
		return mend.all(saved)
	})
	if report.Incomplete = incomplete; err == nil {
		err = f.unmark()
	}
	return report, f.unlock(err)
}

// lockToLeave refuses a node that has given its store up and is not whole again, since the older store may hold more.
func lockToLeave(dir string) (*folder, error) {
	f, err := lockExisting(dir)
	if err == nil && f.has(damagedDir, replacedDir) {
		return nil, f.unlock(fmt.Errorf("this node gave up a damaged store, and has not finished its copy from the others. Detach another node's folder, "+
			"or move %s to %s in place of what is there, and add --salvage", f.path(damagedDir, replacedDir), f.path(storeDir)))
	}
	return f, err
}

func (f *folder) unmark() error { return cmp.Or(f.mark(tornFile, false), f.mark(clusterFile, false)) }
