package directory

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"go.uber.org/zap"

	"actormq/internal/server/config"
	"actormq/persistence"
)

// A group is restored under a new id, whose record says that it is deleted. So no client can reach it, and a crash
// leaves only what is cleared anyway. One batch then gives it its name and users, and deletes the group that it replaces.

// ErrInterrupted says that a restore was given up by another leader of the directory.
var ErrInterrupted = errors.New("the cluster changed its leader meanwhile; try again")

// Restore is one that has begun. End it with Finish or Abandon.
type Restore struct {
	// ID is the one to write the group's records under.
	ID persistence.GroupID

	directory  *Directory
	from, name string
	replaced   *Group // the one that had the name as it began, if any

	// As the backup has them.
	savedID persistence.GroupID // System until it is found
	record  groupRecord
	users   map[string]userRecord
}

// BeginRestore is for the group that a backup has under one name, and that is to have another or the same.
func (d *Directory) BeginRestore(from, name string, replace bool) (*Restore, error) {
	if err := config.CheckGroupName(name); err != nil {
		return nil, invalid(err)
	}
	d.changing.Lock(d.host)
	defer d.changing.Unlock()
	r := &Restore{directory: d, from: from, name: name, replaced: d.groups[name], users: map[string]userRecord{}}
	if r.replaced != nil && !replace {
		return nil, conflict("group", name, "already exists; restore under another name, or replace it, which deletes its users and all that it stores")
	}
	d.lastID++
	r.ID = d.lastID
	var c change
	put(&c, key(groupKind, r.ID, ""), groupRecord{Name: name, Deleted: true, Restoring: true})
	c.then(func() { d.restoring[r.ID] = true })
	return r, d.apply(&c)
}

// Read takes what it needs from the backup's next page of persistence.System.
func (r *Restore) Read(page persistence.Batch) error {
	for _, entry := range page {
		if err := r.read(entry); err != nil {
			return invalid(fmt.Errorf("the backup's groups and users cannot be used: %w", err))
		}
	}
	return nil
}

func (r *Restore) read(entry persistence.Entry) error {
	switch {
	case len(entry.Key) < idKeyBytes:
		return errUnreadable(entry)
	case entry.Key[0] == groupKind:
		record, err := decode[groupRecord](entry)
		if err != nil || record.Deleted || record.Name != r.from {
			return err
		}
		r.savedID, r.record = idIn(entry.Key), record
		return config.Patch(&record.Settings, []byte("{}")) // which checks them
	case entry.Key[0] != userKind || idIn(entry.Key) != r.savedID:
		return nil
	case len(r.users) >= 2*maxStoredUsers: // the file's users that were suspended come on top
		return fmt.Errorf("the group has more than %d users", len(r.users))
	}
	name := string(entry.Key[idKeyBytes:])
	record, err := decode[userRecord](entry)
	r.users[name] = record
	if config.IsPrintableName(name) {
		return err
	}
	return errors.Join(err, config.CheckUserName(name))
}

// SavedID returns the id under which the backup has the group's records. Ask once its groups have been read.
func (r *Restore) SavedID() (persistence.GroupID, error) {
	if r.savedID == persistence.System {
		return 0, refusal{kind: ErrNotFound, text: fmt.Sprintf("the backup has no group %.80q", r.from)}
	}
	return r.savedID, nil
}

// WriteRestored commits a page of records under the ID of a Restore, which may be another node's. It can be repeated.
func (d *Directory) WriteRestored(id persistence.GroupID, page persistence.Batch) error {
	h, err := d.openRestoring(id)
	if err != nil {
		return err
	}
	return persistence.Commit(d.host, h, page)
}

// openRestoring comes before the sweep of an abandoned restore, which then fences its handle, or else fails.
func (d *Directory) openRestoring(id persistence.GroupID) (persistence.Handle, error) {
	d.changing.Lock(d.host)
	defer d.changing.Unlock()
	if !d.restoring[id] {
		return nil, ErrInterrupted
	}
	return d.store.Open(id)
}

// Finish makes the group exist. Where the file declares its name, the file's settings and users count, as after a start.
func (r *Restore) Finish() (*Group, error) {
	d := r.directory
	d.changing.Lock(d.host)
	defer d.changing.Unlock()
	if _, err := r.SavedID(); err != nil {
		return nil, err
	} else if !d.restoring[r.ID] {
		return nil, ErrInterrupted
	} else if old := d.groups[r.name]; old != nil && old != r.replaced {
		return nil, conflict("group", r.name, "was made during the restore, and is left as it is")
	}
	g := emptyGroup(r.ID, r.name)
	g.record, g.userRecords, g.declared = groupRecord{Name: r.name, Declared: r.record.Declared, Settings: r.record.Settings, ACL: r.record.ACL, Unruled: r.record.Unruled}, r.users, declaredIn(d.file, r.name)
	// A file's rules are not in the backup. The default group may have had an ACL file without being declared.
	if (g.record.Declared || r.from == config.DefaultGroup && !g.isDefault()) && !g.hasRulesFromFile() {
		g.record.Declared, g.record.Settings.Suspended, g.record.Unruled = false, true, true
	}
	var c change
	if old := d.groups[r.name]; old != nil {
		g.record.Settings.Suspended = g.record.Settings.Suspended || old.record.Settings.Suspended
		for name, was := range old.userRecords {
			if record, saved := r.users[name]; was.User.Suspended && (saved || was.Declared) {
				record.Declared, record.User.Suspended = record.Declared || !saved, true
				r.users[name] = record
			}
		}
		c.deleteGroup(old)
	}
	c.putGroup(g, g.record)
	for _, name := range slices.Sorted(maps.Keys(r.users)) {
		c.putUser(g, name, r.users[name])
	}
	if g.declared != nil {
		c.declare(g, g.declared, false)
	}
	if err := d.apply(&c); err != nil {
		return nil, err
	}
	delete(d.restoring, r.ID)
	g.refreshUsers()
	d.publish(g)
	return g, nil
}

// Abandon has the records that were written cleared, unless the restore has finished.
func (r *Restore) Abandon() {
	d := r.directory
	d.changing.Lock(d.host)
	defer d.changing.Unlock()
	if !d.restoring[r.ID] {
		return
	}
	if err := d.abandon(r.ID); err != nil && !isLeadersWork(err) && !errors.Is(err, persistence.ErrClosed) {
		d.log.Error("cannot clear an unfinished restore; the next start tries again", zap.String("group", r.name), zap.Error(err))
	}
}

func (d *Directory) abandon(ids ...persistence.GroupID) error {
	if len(ids) == 0 {
		return nil
	}
	var c change
	for _, id := range ids {
		put(&c, key(groupKind, id, ""), groupRecord{Deleted: true})
		c.then(func() { d.clear(id) })
	}
	return d.apply(&c)
}
