package directory

import (
	"fmt"
	"reflect"
	"slices"

	"actormq/internal/server/config"
	"actormq/internal/server/password"
	"actormq/persistence"
)

// maxStoredUsers bounds what a group's own admin can make the broker hold in memory.
const maxStoredUsers = 100_000

// CreateGroup makes a group from a JSON object, as config.Patch reads it.
func (d *Directory) CreateGroup(name string, object []byte) (*Group, error) {
	var settings config.Group
	if err := config.CheckGroupName(name); err != nil {
		return nil, ofName(invalid(err))
	} else if err := config.Patch(&settings, object); err != nil {
		return nil, invalid(err)
	} else if err := settings.CheckAs(name); err != nil {
		return nil, invalid(err)
	}
	d.changing.Lock(d.host)
	defer d.changing.Unlock()
	if d.groups[name] != nil {
		return nil, ofName(conflict("group", name, "already exists"))
	}
	g := d.newGroup(name)
	return g, d.saveGroup(g, groupRecord{Name: name, Settings: settings})
}

// ChangeGroup patches a group's settings. One from the file can only be suspended and resumed.
func (d *Directory) ChangeGroup(name string, patch []byte) (*Group, error) {
	return d.ChangeGroupIf("", name, patch)
}

func (d *Directory) groupIf(version Version, name string) (*Group, error) {
	g, err := d.Group(name)
	if err != nil {
		return nil, err
	}
	return g, version.check(g.State().Version, "group", name)
}

// ChangeGroupIf is ChangeGroup for a group that is still at a version.
func (d *Directory) ChangeGroupIf(version Version, name string, patch []byte) (*Group, error) {
	d.changing.Lock(d.host)
	defer d.changing.Unlock()
	g, err := d.groupIf(version, name)
	if err != nil {
		return nil, err
	}
	state, record := g.State(), g.record
	settings := record.Settings
	if state.Origin == FromFile {
		settings = state.Group
	}
	if err := config.Patch(&settings, patch); err != nil {
		return nil, invalid(err)
	} else if err := settings.CheckAs(name); err != nil {
		return nil, invalid(err)
	}
	switch state.Origin {
	case Removed:
		return nil, conflict("group", name, "is no longer in the configuration; declare it again, or delete it")
	case FromFile:
		record.Settings.Suspended = settings.Suspended
		settings.Suspended = settings.Suspended && g.declared.Suspended
		declared := state.Group
		if declared.Suspended = g.declared.Suspended; !reflect.DeepEqual(settings, declared) {
			return nil, conflict("group", name, inFile)
		}
	case FromAPI:
		if onlySecretsDiffer(record.Settings, settings) {
			record.SecretChanges++
		}
		record.Settings, record.Unruled = settings, record.Unruled && settings.Suspended
	}
	return g, d.saveGroup(g, record)
}

func (d *Directory) saveGroup(g *Group, record groupRecord) error {
	var c change
	c.putGroup(g, record)
	if err := d.apply(&c); err != nil {
		return err
	}
	d.publish(g)
	return nil
}

// DeleteGroup deletes a group with its users, and starts to clear its messages from the store.
func (d *Directory) DeleteGroup(name string) error { return d.DeleteGroupIf("", name) }

// DeleteGroupIf is DeleteGroup for a group that is still at a version.
func (d *Directory) DeleteGroupIf(version Version, name string) error {
	d.changing.Lock(d.host)
	defer d.changing.Unlock()
	g, err := d.groupIf(version, name)
	switch {
	case err != nil:
		return err
	case g.isDefault():
		return conflict("group", name, "cannot be deleted; it can be suspended")
	case g.declared != nil:
		return conflict("group", name, inFile)
	}
	var c change
	c.deleteGroup(g)
	if err := d.apply(&c); err != nil {
		return err
	}
	d.remove(g)
	return nil
}

// remove ends a group whose record says that it is deleted.
func (d *Directory) remove(g *Group) {
	d.mu.Lock()
	delete(d.groups, g.Name)
	d.mu.Unlock()
	d.retire(g)
	d.publish(d.adding(nil, d.reversals.note(g.Name, g.State().Bridges, nil))...)
}

// retire stops a group for good, and starts to clear its messages.
func (d *Directory) retire(g *Group) {
	last := *g.State()
	last.Suspended = true
	g.state.Store(&last)
	if d.watcher != nil {
		d.watcher.GroupDeleted(g)
	}
	d.clear(g.ID)
}

func (d *Directory) clear(id persistence.GroupID) {
	delete(d.restoring, id)
	if i, known := slices.BinarySearch(d.deleted, id); !known {
		d.deleted = slices.Insert(d.deleted, i, id)
	}
	d.sweepLater(id)
}

func (d *Directory) isDeleted(id persistence.GroupID) bool {
	_, found := slices.BinarySearch(d.deleted, id)
	return found
}

// AddUser makes a user from a JSON object, as config.Patch reads it.
func (d *Directory) AddUser(group, name string, object []byte) (*User, error) {
	var user config.User
	if err := config.Patch(&user, object); err != nil {
		return nil, invalid(err)
	}
	// A name that only another system can give may be listed too, to bar its user.
	if err := config.CheckUserName(name); err != nil && (user.Secret != config.Secret{} || !config.IsPrintableName(name)) {
		return nil, ofName(invalid(err))
	}
	return d.editUser(group, name, func(g *Group, c *change) error {
		if g.User(name) != nil {
			return ofName(conflict("user", group+":"+name, "already exists"))
		}
		if len(g.userRecords) >= maxStoredUsers {
			return conflict("group", group, fmt.Sprintf("has %d users; declare more in a password file", maxStoredUsers))
		}
		c.putUser(g, name, userRecord{User: hashed(user)})
		return nil
	})
}

// ChangeUser patches a user. One from the file can only be suspended and resumed.
func (d *Directory) ChangeUser(group, name string, patch []byte) (*User, error) {
	return d.ChangeUserIf("", group, name, patch)
}

func (g *Group) userIf(version Version, name string) (*User, error) {
	u := g.User(name)
	if u == nil {
		return nil, NoUser(g.Name, name)
	}
	return u, version.check(u.Version, "user", g.Name+":"+name)
}

// ChangeUserIf is ChangeUser for a user that is still at a version.
func (d *Directory) ChangeUserIf(version Version, group, name string, patch []byte) (*User, error) {
	return d.editUser(group, name, func(g *Group, c *change) error {
		old, err := g.userIf(version, name)
		if err != nil {
			return err
		}
		user := old.User
		if err := config.Patch(&user, patch); err != nil {
			return invalid(err)
		}
		declared, ok := g.declaredUser(name)
		if !ok {
			c.putUser(g, name, userRecord{User: hashed(user), Imported: g.userRecords[name].Imported && user.Secret == old.Secret})
			return nil
		}
		c.putUser(g, name, userRecord{Declared: true, User: config.User{Suspended: user.Suspended}})
		if user.Suspended = user.Suspended && declared.Suspended; !reflect.DeepEqual(user, declared) {
			return conflict("user", group+":"+name, inFile)
		}
		return nil
	})
}

// DeleteUser deletes a user. Its queues and subscriptions stay with the group.
func (d *Directory) DeleteUser(group, name string) error { return d.DeleteUserIf("", group, name) }

// DeleteUserIf is DeleteUser for a user that is still at a version.
func (d *Directory) DeleteUserIf(version Version, group, name string) error {
	_, err := d.editUser(group, name, func(g *Group, c *change) error {
		if _, err := g.userIf(version, name); err != nil {
			return err
		}
		if _, ok := g.declaredUser(name); ok {
			return conflict("user", group+":"+name, inFile)
		}
		c.deleteUser(g, name)
		return nil
	})
	return err
}

// NoUser is the error for a user that does not exist.
func NoUser(group, name string) error {
	return fmt.Errorf("the user %.340q %w", group+":"+name, ErrNotFound)
}

func (d *Directory) editUser(group, name string, edit func(*Group, *change) error) (*User, error) {
	d.changing.Lock(d.host)
	defer d.changing.Unlock()
	g, err := d.Group(group)
	if err != nil {
		return nil, err
	}
	var c change
	if err := edit(g, &c); err != nil {
		return nil, err
	}
	if err := d.apply(&c); err != nil {
		return nil, err
	}
	g.refreshUser(name)
	d.publish(g)
	return g.User(name), nil
}

func hashed(user config.User) config.User {
	if user.Password != "" {
		user.Secret = config.Secret{Hash: password.New(user.Password)}
	}
	return user
}
