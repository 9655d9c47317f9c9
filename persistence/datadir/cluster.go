package datadir

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"go.uber.org/zap"

	"actormq/persistence/badgerstore"
	"actormq/persistence/replicated"
)

const (
	// clusterFile says that the folder is that of a cluster's node, and outlasts any damage to the store.
	clusterFile = "CLUSTER"
	// tornFile outlasts a start that cuts off a torn write, and ends before the node has stored that it may have lost one.
	tornFile = "TORN"
	// replacedDir, among what is damaged, is the last store that the node gave up and copied from the others.
	replacedDir = "replaced"

	firstClusterFormat = 2
)

// ErrInCluster refuses a folder whose messages are also on other nodes, which may have moved on.
var ErrInCluster = errors.New("belongs to a cluster")

// InCluster words ErrInCluster for an operator.
func InCluster(dir string) error {
	return fmt.Errorf("the data folder %s %w: start it with --node and --peers, or run `broker cluster detach --data %s` to make it a single node's for good",
		dir, ErrInCluster, dir)
}

// notMendedAlone refuses a repair, after which a voter would have forgotten what it promised.
func notMendedAlone(dir string) error {
	return fmt.Errorf("the data folder %s %w: start the node with an empty folder, and it copies everything from the others. "+
		"If they are lost too, run `broker cluster detach --salvage --data %s`", dir, ErrInCluster, dir)
}

// MarkInCluster durably marks the folder as a cluster's.
func (s *Store) MarkInCluster() error { return s.guard.folder.mark(clusterFile, true) }

// MarkedInCluster reports whether MarkInCluster has been called, at any start.
func (s *Store) MarkedInCluster() bool { return s.guard.folder.has(clusterFile) }

// Torn reports whether the store of a cluster's node has lost its last write, at this start or at any since ForgetTorn.
func (s *Store) Torn() bool { return s.guard.folder.has(tornFile) }

// ForgetTorn is for when the store's own records tell of the loss.
func (s *Store) ForgetTorn() error { return s.guard.folder.mark(tornFile, false) }

// markIfMember makes up for a node that ended between joining its cluster and marking its folder.
func (f *folder) markIfMember(local replicated.Local) error {
	node, err := replicated.Member(local)
	if node != "" {
		err = f.mark(clusterFile, true)
	}
	return err
}

// mark durably makes or removes an empty file.
func (f *folder) mark(name string, present bool) error {
	var err error
	switch {
	case present == f.has(name):
		return nil
	case present:
		err = os.WriteFile(f.path(name), nil, 0o600)
	default:
		err = os.Remove(f.path(name))
	}
	return cmp.Or(err, badgerstore.SyncPath(f.dir))
}

// replaceStore sets a store that does not open aside, and makes an empty one.
func (f *folder) replaceStore(cause error, options Options) error {
	kept := f.path(damagedDir, replacedDir)
	cmp.Or(options.Logger, zap.NewNop()).Error("this node's store cannot be used; it starts empty, and copies everything from the others", zap.Error(cause), zap.String("kept", kept))
	if err := os.MkdirAll(f.path(damagedDir), 0o700); err != nil {
		return err
	}
	if f.has(storeDir) {
		if err := cmp.Or(os.RemoveAll(kept), os.Rename(f.path(storeDir), kept)); err != nil {
			return err
		}
	}
	if err := os.Remove(f.path(formatFile)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return f.ensureStore(options.Guard)
}

// DiscardReplaced deletes the store that was set aside, once the node has all that the others have.
func (s *Store) DiscardReplaced() error {
	return os.RemoveAll(s.guard.folder.path(damagedDir, replacedDir))
}
