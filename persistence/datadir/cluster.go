package datadir

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"go.uber.org/zap"

	"actormq/persistence/badgerstore"
)

// The folder of a cluster's node has a file that says so, which outlasts any damage to the store.
const (
	clusterFile = "CLUSTER"
	// replacedDir, among what is damaged, is the last store that the node gave up and copied from the others.
	replacedDir = "replaced"
)

// ErrInCluster refuses a folder whose messages are also on other nodes, which may have moved on.
var ErrInCluster = errors.New("belongs to a cluster")

// InCluster words ErrInCluster for an operator.
func InCluster(dir string) error {
	return fmt.Errorf("the data folder %s %w: start it with --node and --peers, or run `broker cluster detach --data %s` to make it a single node's for good",
		dir, ErrInCluster, dir)
}

// SetInCluster durably marks the folder as a cluster's, or as no longer one's.
func (s *Store) SetInCluster(in bool) error {
	f, path := s.guard.folder, s.guard.folder.path(clusterFile)
	var err error
	switch {
	case in == f.has(clusterFile):
		return nil
	case in:
		err = os.WriteFile(path, nil, 0o600)
	default:
		err = os.Remove(path)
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
