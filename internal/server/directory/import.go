package directory

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"actormq/internal/server/config"
)

// Files is the text of Mosquitto's files. Each replaces what was imported before, and one that is nil leaves that as it is.
type Files struct {
	Passwords *string `json:"passwords,omitempty"`
	ACL       *string `json:"acl,omitempty"`
	// RemoveACL is not the same as an empty file, which allows nothing.
	RemoveACL bool `json:"remove_acl,omitempty"`
}

// Imported is what an import has done.
type Imported struct {
	Added    int `json:"users_added"`
	Changed  int `json:"users_changed"`
	Removed  int `json:"users_removed"`
	ACLRules int `json:"acl_rules"`
}

// importedACL is stored as its text.
type importedACL struct {
	text  string
	rules *config.ACL
}

// MarshalText implements encoding.TextMarshaler.
func (a *importedACL) MarshalText() ([]byte, error) { return []byte(a.text), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (a *importedACL) UnmarshalText(text []byte) (err error) {
	a.text = string(text)
	a.rules, err = config.ParseACL(a.text)
	return err
}

func (f Files) parse() (users map[string]config.User, acl *importedACL, err error) {
	switch {
	case f == Files{}:
		return nil, nil, errors.New("there is nothing to import: give a password file, an ACL file or both")
	case f.ACL != nil && f.RemoveACL:
		return nil, nil, errors.New("give an ACL file or remove it, not both")
	case f.ACL != nil:
		acl = new(importedACL)
		err = acl.UnmarshalText([]byte(*f.ACL))
	}
	if f.Passwords != nil && err == nil {
		users, err = config.ParsePasswords(*f.Passwords)
	}
	return users, acl, err
}

// Import gives a group what the keys password_file and acl_file would, all at once or not at all.
func (d *Directory) Import(group string, files Files) (done Imported, _ error) {
	users, acl, err := files.parse()
	if err != nil {
		return done, invalid(err)
	}
	d.changing.Lock(d.host)
	defer d.changing.Unlock()
	g, err := d.Group(group)
	if err != nil {
		return done, err
	}
	var c change
	if acl != nil || files.RemoveACL {
		if g.State().Origin != FromAPI || g.hasRulesFromFile() {
			return done, conflict("group", group, inFile)
		}
		record := g.record
		record.ACL = acl
		c.putGroup(g, record)
	}
	if users != nil {
		if done, err = c.importUsers(g, users); err != nil {
			return Imported{}, err
		}
	}
	if err := d.apply(&c); err != nil {
		return Imported{}, err
	}
	g.refreshUsers()
	if d.publish(g); g.State().ACL != nil {
		done.ACLRules = g.State().ACL.Len()
	}
	return done, nil
}

// importUsers writes only what differs, so that the other users' clients stay connected.
func (c *change) importUsers(g *Group, users map[string]config.User) (done Imported, _ error) {
	count := len(g.userRecords)
	for _, name := range slices.Sorted(maps.Keys(g.userRecords)) {
		if _, stays := users[name]; !stays && g.userRecords[name].Imported {
			c.deleteUser(g, name)
			done.Removed, count = done.Removed+1, count-1
		}
	}
	for _, name := range slices.Sorted(maps.Keys(users)) {
		record, stored := g.userRecords[name]
		switch _, declared := g.declaredUser(name); {
		case declared:
			return done, conflict("user", g.Name+":"+name, inFile)
		case !record.Imported && record.User.Secret != config.Secret{}:
			return done, conflict("user", g.Name+":"+name, "already has a password; delete the user, or leave it out of the file")
		case record.User.Secret == users[name].Secret:
			continue
		case g.User(name) != nil:
			done.Changed++
		default:
			done.Added++
		}
		if !stored {
			count++
		}
		record.User.Secret = users[name].Secret
		c.putUser(g, name, userRecord{User: record.User, Imported: true})
	}
	if count > maxStoredUsers && count > len(g.userRecords) {
		return done, conflict("group", g.Name, fmt.Sprintf("can store %d users; declare it with a password_file for more", maxStoredUsers))
	}
	return done, nil
}
