package transfer

import (
	"errors"
	"fmt"
	"path/filepath"

	"go.uber.org/zap"

	"actormq/actors"
	"actormq/internal/base/host"
	"actormq/internal/server/config"
	"actormq/internal/server/directory"
	"actormq/internal/server/node"
	"actormq/persistence/datadir"
	"actormq/persistence/replicated"
)

// Folder is the data folder of a stopped broker, or a new one, open for an import.
type Folder struct {
	store     *datadir.Store
	directory *directory.Directory
}

// OpenFolder opens the one that a configuration names, and refuses it if it is in use or a cluster's.
func OpenFolder(file *config.Config, log *zap.Logger) (*Folder, error) {
	store, err := datadir.Open(file.Data, datadir.Options{
		Logger: log, Host: host.Real{}, Guard: datadir.Guard{MinFreeBytes: int64(file.Disk.MinFree), MaxBytes: int64(file.Disk.Max)},
	})
	f := &Folder{store: store}
	if err == nil {
		if err = f.openDirectory(file, log); err != nil {
			err = errors.Join(err, store.Close())
		}
	}
	if errors.Is(err, datadir.ErrInCluster) {
		return nil, fmt.Errorf("the data folder %s %w: import into a new folder, which can then be the start of a new cluster, "+
			"or give its group to this one with `broker backup --group` and `broker restore --group`", file.Data, datadir.ErrInCluster)
	}
	return f, err
}

func (f *Folder) openDirectory(file *config.Config, log *zap.Logger) error {
	member, err := replicated.Member(f.store)
	if member != "" {
		return datadir.ErrInCluster
	} else if err == nil {
		f.directory, err = directory.Open(host.Real{}, f.store, file, log)
	}
	return err
}

// Target returns the group with this name.
func (f *Folder) Target(group string) (actors.ImportTarget, error) {
	g, err := f.directory.Group(group)
	if err != nil {
		return actors.ImportTarget{}, err
	}
	return actors.ImportTarget{Host: host.Real{}, Store: f.store, Group: g.ID, Settings: node.SettingsOf(g.State().Group)}, nil
}

// EnsureGroup makes the group with this name unless the folder or the configuration has it, and reports whether it did.
func (f *Folder) EnsureGroup(name string) (made bool, err error) {
	if _, err := f.directory.Group(name); !errors.Is(err, directory.ErrNotFound) {
		return false, err
	}
	_, err = f.directory.CreateGroup(name, []byte("{}"))
	return err == nil, err
}

// Close commits what has been written, and unlocks the folder.
func (f *Folder) Close() error {
	f.directory.Close()
	return f.store.Close()
}

// CheckApart refuses a data folder that is, or would be, within one of ActiveMQ's.
func CheckApart(data string, old ...string) error {
	for _, dir := range old {
		if within, err := filepath.Rel(realPath(dir), realPath(data)); err == nil && filepath.IsLocal(within) {
			return fmt.Errorf("the data folder %s is within %s, which is to stay as it is: name another with --data", data, dir)
		}
	}
	return nil
}

// realPath resolves as much of a path as exists.
func realPath(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	} else if parent := filepath.Dir(path); parent != path {
		return filepath.Join(realPath(parent), filepath.Base(path))
	}
	return path
}
