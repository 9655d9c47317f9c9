// Package directory keeps the broker's groups, users and admins. Some are declared in the
// configuration file and the rest are made through the API; a change is on disk before it takes effect.
package directory

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"go.uber.org/zap"

	"actormq/internal/base/host"
	"actormq/internal/server/auth/external"
	"actormq/internal/server/config"
	"actormq/internal/server/password"
	"actormq/persistence"
)

// DefaultID is the default group's, until that is replaced from a backup.
const DefaultID persistence.GroupID = 1

// Origin says where a group or a user is defined.
type Origin string

// The origins.
const (
	FromAPI  Origin = "api"
	FromFile Origin = "file"
	// Removed is a group that the file no longer declares. It keeps its
	// messages, suspended, until it is declared again or deleted.
	Removed Origin = "removed"
)

// Suspension says why a group or a user is suspended. It is empty for one that is not.
type Suspension string

// The suspensions. Only the first two end when an operator resumes it.
const (
	ByOperator Suspension = "operator"
	// ByRestore is for a group whose rules were a file's, and so not in its backup.
	ByRestore Suspension = "restore"
	ByFile    Suspension = "file"
	ByRemoval Suspension = "removal"
)

// Watcher is told of each change once it is in force, one at a time. It must not change the directory.
type Watcher interface {
	// GroupChanged covers a new group, and any change to its settings or users.
	GroupChanged(*Group)
	// GroupDeleted returns once the group writes nothing more to the store.
	GroupDeleted(*Group)
}

// Directory is safe for concurrent use. Reading never waits for the disk.
type Directory struct {
	host   host.Host
	store  persistence.Store
	log    *zap.Logger
	spread func() // nil on a single node

	changing host.Mutex         // held from a change's first look until its watcher has returned
	records  persistence.Handle // nil in a cluster, until this node has led
	file     *config.Config
	watcher  Watcher
	lastID   persistence.GroupID
	deleted  []persistence.GroupID // those whose messages may not be cleared yet, in order
	// restoring has the ids that backups are being written under.
	restoring map[persistence.GroupID]bool
	reversals reversals

	mu     sync.RWMutex
	groups map[string]*Group
	admins map[string]*Admin

	hadLogins, hadAdmins atomic.Bool

	closed   atomic.Bool
	sweeping host.Routines
}

// Group is one group, for as long as it exists. A new group of the same name is another.
type Group struct {
	ID   persistence.GroupID
	Name string
	// Services hold the keys and answers of the systems that vouch for its unlisted users.
	Services external.Services

	state atomic.Pointer[State]
	mu    sync.RWMutex
	users map[string]*User

	// These belong to whoever holds Directory.changing.
	record      groupRecord
	userRecords map[string]userRecord
	declared    *config.Declared
}

// State is a group's settings at one time. It never changes: any change
// to the group or its users puts a new one in its place.
type State struct {
	config.Group
	ACL    *config.ACL
	Origin Origin
	// FileKeys are the keys that the file sets for a group whose other settings are the API's.
	FileKeys    []string
	SuspendedBy Suspension

	id            persistence.GroupID
	secretChanges int
	reversed      []config.Bridge
}

// User is a user at one time.
type User struct {
	config.User
	Name   string
	Origin Origin
	// Checker stays the same for as long as the password does.
	Checker     *password.Checker
	SuspendedBy Suspension

	group persistence.GroupID
}

// Admin is an entry of the file's admins.
type Admin struct {
	config.Admin
	Checker *password.Checker
}

// Open loads the stored groups and users, and lays the file's over them.
func Open(h host.Host, store persistence.Store, file *config.Config, log *zap.Logger) (*Directory, error) {
	d := newDirectory(h, store, log)
	if err := d.load(); err != nil {
		return nil, fmt.Errorf("cannot load the groups and users: %w", err)
	}
	if err := d.Declare(file); err != nil {
		return nil, err
	}
	for _, id := range d.deleted {
		d.sweepLater(id)
	}
	return d, nil
}

func newDirectory(h host.Host, store persistence.Store, log *zap.Logger) *Directory {
	return &Directory{host: h, store: store, log: log, groups: map[string]*Group{}, restoring: map[persistence.GroupID]bool{}, reversals: reversals{}, lastID: DefaultID}
}

// Watch tells the watcher of every group that exists, and of every change from now on.
func (d *Directory) Watch(watcher Watcher) {
	d.changing.Lock(d.host)
	defer d.changing.Unlock()
	d.watcher = watcher
	for _, g := range d.Groups() {
		watcher.GroupChanged(g)
	}
}

// Close ends all work on the store. The next Open finishes clearing any deleted group.
func (d *Directory) Close() {
	d.changing.Lock(d.host)
	d.closed.Store(true)
	d.changing.Unlock()
	d.sweeping.Wait(d.host)
}

// Group finds a group by name.
func (d *Directory) Group(name string) (*Group, error) {
	d.mu.RLock()
	defer d.mu.RUnlock()
	if g := d.groups[name]; g != nil {
		return g, nil
	}
	return nil, fmt.Errorf("the group %.80q %w", name, ErrNotFound)
}

// Groups lists the groups by name.
func (d *Directory) Groups() []*Group {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return slices.SortedFunc(maps.Values(d.groups), func(a, b *Group) int { return cmp.Compare(a.Name, b.Name) })
}

// Empty reports whether there has been no user, password file, login service or group, but the default one, since Open.
// To delete the last user, or to reload a file that was cut short, does not open the broker to all.
func (d *Directory) Empty() bool { return !d.hadLogins.Load() }

// Admin returns the admin with this name, or nil.
func (d *Directory) Admin(name string) *Admin {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return d.admins[name]
}

// HasAdmins reports whether the file has declared any admin since Open.
func (d *Directory) HasAdmins() bool { return d.hadAdmins.Load() }

func (g *Group) isDefault() bool { return g.Name == config.DefaultGroup }

// State returns the group's present settings. A deleted group is suspended for good.
func (g *Group) State() *State { return g.state.Load() }

// User returns the user with this name, or nil.
func (g *Group) User(name string) *User {
	g.mu.RLock()
	defer g.mu.RUnlock()
	return g.users[name]
}

// Users lists the group's users by name.
func (g *Group) Users() []*User {
	g.mu.RLock()
	defer g.mu.RUnlock()
	return slices.SortedFunc(maps.Values(g.users), func(a, b *User) int { return cmp.Compare(a.Name, b.Name) })
}

// UserCount returns how many users the group has.
func (g *Group) UserCount() int {
	g.mu.RLock()
	defer g.mu.RUnlock()
	return len(g.users)
}
