package directory

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"

	"go.uber.org/zap"

	"actormq/internal/server/config"
	"actormq/persistence"
)

// The records of persistence.System, as JSON. Both kinds of key go on with the group's id, big-endian.
const (
	groupKind = 'g' // a groupRecord
	userKind  = 'u' // then the name: a userRecord
)

// groupRecord is never removed, so that no id is used twice.
type groupRecord struct {
	Name string `json:"name"`
	// Declared says that the settings are the file's; of those here only Suspended counts.
	Declared bool         `json:"declared,omitempty"`
	Settings config.Group `json:"settings,omitzero"`
	ACL      *importedACL `json:"acl,omitempty"`
	// Unruled says that it is suspended because it was restored without its rules.
	Unruled bool `json:"unruled,omitempty"`
	// SecretChanges counts the changes that show in no setting as operators see it.
	SecretChanges int  `json:"secret_changes,omitempty"`
	Deleted       bool `json:"deleted,omitempty"`
	Cleared       bool `json:"cleared,omitempty"` // a deleted group's messages are gone too
	// Restoring goes with Deleted while a backup is written under the id. So it is cleared if the restore never ends, but not before.
	Restoring bool `json:"restoring,omitempty"`
}

type userRecord struct {
	// Declared says that the user is the file's, or none; of the fields here only Suspended counts.
	Declared bool        `json:"declared,omitempty"`
	User     config.User `json:"user"`
	// Imported says that it is from a password file, and goes when one without it is imported.
	Imported bool `json:"imported,omitempty"`
}

const idKeyBytes = 5

func key(kind byte, id persistence.GroupID, name string) []byte {
	return append(binary.BigEndian.AppendUint32([]byte{kind}, uint32(id)), name...)
}

// change is a batch, and what to do in memory once it is on disk.
type change struct {
	batch   persistence.Batch
	err     error
	effects []func()
}

func (c *change) then(effect func()) { c.effects = append(c.effects, effect) }

func put[R groupRecord | userRecord](c *change, key []byte, record R) {
	value, err := json.Marshal(record)
	c.batch, c.err = append(c.batch, persistence.Entry{Key: key, Value: value}), errors.Join(c.err, err)
}

func (c *change) putGroup(g *Group, record groupRecord) {
	put(c, key(groupKind, g.ID, ""), record)
	c.then(func() { g.record = record })
}

func (c *change) deleteGroup(g *Group) {
	c.putGroup(g, groupRecord{Name: g.Name, Deleted: true})
	for user := range g.userRecords {
		c.deleteUser(g, user)
	}
}

func (c *change) putUser(g *Group, name string, record userRecord) {
	put(c, key(userKind, g.ID, name), record)
	c.then(func() { g.userRecords[name] = record })
}

func (c *change) deleteUser(g *Group, name string) {
	c.batch.Delete(key(userKind, g.ID, name))
	c.then(func() { delete(g.userRecords, name) })
}

func (d *Directory) apply(c *change) error {
	if c.err == nil && d.closed.Load() {
		c.err = persistence.ErrClosed
	}
	if c.err == nil && d.records == nil {
		c.err = persistence.ErrDeposed
	}
	if c.err == nil {
		c.err = persistence.Commit(d.host, d.records, c.batch)
	}
	if c.err != nil {
		return fmt.Errorf("cannot store the groups and users: %w", c.err)
	}
	for _, effect := range c.effects {
		effect()
	}
	if d.spread != nil && len(c.batch) > 0 {
		d.spread()
	}
	return nil
}

// open returns a handle that sees all that earlier ones wrote.
func (d *Directory) open(id persistence.GroupID) (persistence.Handle, error) {
	h, err := d.store.Open(id)
	if err != nil {
		return nil, err
	}
	return h, persistence.Commit(d.host, h, nil)
}

func (d *Directory) load() (err error) {
	if d.records, err = d.open(persistence.System); err != nil {
		return err
	}
	byID := map[persistence.GroupID]*Group{}
	err = each(d.records, groupKind, func(id persistence.GroupID, _ string, record groupRecord) {
		d.lastID = max(d.lastID, id)
		if !record.Deleted {
			g := emptyGroup(id, record.Name)
			g.record, d.groups[g.Name], byID[id] = record, g, g
		} else if !record.Cleared {
			d.deleted = append(d.deleted, id)
		}
	})
	if err != nil {
		return err
	}
	return each(d.records, userKind, func(id persistence.GroupID, name string, record userRecord) {
		if g := byID[id]; g != nil {
			g.userRecords[name] = record
		}
	})
}

func each[R groupRecord | userRecord](h persistence.Handle, kind byte, visit func(persistence.GroupID, string, R)) error {
	return persistence.Each(h, []byte{kind}, func(entry persistence.Entry) error {
		record, err := decode[R](entry)
		if err == nil {
			visit(idIn(entry.Key), string(entry.Key[idKeyBytes:]), record)
		}
		return err
	})
}

func decode[R groupRecord | userRecord](entry persistence.Entry) (record R, _ error) {
	if len(entry.Key) < idKeyBytes || json.Unmarshal(entry.Value, &record) != nil {
		return record, errUnreadable(entry)
	}
	return record, nil
}

func errUnreadable(entry persistence.Entry) error {
	return fmt.Errorf("record %q: %w", entry.Key, persistence.ErrDamaged)
}

func (d *Directory) sweepLater(id persistence.GroupID) {
	d.sweeping.Spawn(d.host, func() {
		// A new leader may begin a second sweep, which fences the first and does its work.
		if err := d.sweep(id); err != nil && !isLeadersWork(err) && !errors.Is(err, persistence.ErrStale) {
			d.log.Error("cannot clear a deleted group's messages; the next start tries again", zap.Uint32("id", uint32(id)), zap.Error(err))
		}
	})
}

// sweep deletes a group's records a page at a time, so that other groups' writes go in between.
func (d *Directory) sweep(id persistence.GroupID) error {
	h, err := d.open(id)
	if err != nil {
		return err
	}
	for r := (persistence.Range{Limit: 4096, MaxBytes: 8 << 20, PastDamage: true}); !d.closed.Load(); {
		page, err := h.Scan(r)
		if err != nil {
			return err
		}
		var c change
		if len(page) == 0 {
			return d.markCleared(id)
		}
		for _, entry := range page {
			c.batch.Delete(entry.Key)
		}
		r.From = persistence.After(page[len(page)-1].Key)
		if err := persistence.Commit(d.host, h, c.batch); err != nil {
			return err
		}
	}
	return nil
}

// markCleared spares the next start a look. In a cluster another node may lead the records, so each new leader looks.
func (d *Directory) markCleared(id persistence.GroupID) error {
	if d.spread != nil {
		return nil
	}
	var c change
	put(&c, key(groupKind, id, ""), groupRecord{Deleted: true, Cleared: true})
	return persistence.Commit(d.host, d.records, c.batch)
}
