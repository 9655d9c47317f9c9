package directory

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"

	"go.uber.org/zap"

	"actormq/internal/base/host"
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
	Deleted  bool         `json:"deleted,omitempty"`
	Cleared  bool         `json:"cleared,omitempty"` // a deleted group's messages are gone too
}

type userRecord struct {
	// Declared says that the user is the file's, or none; of the fields here only Suspended counts.
	Declared bool        `json:"declared,omitempty"`
	User     config.User `json:"user"`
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
	if c.err == nil {
		c.err = d.commit(d.records, c.batch)
	}
	if c.err != nil {
		return fmt.Errorf("cannot store the groups and users: %w", c.err)
	}
	for _, effect := range c.effects {
		effect()
	}
	return nil
}

// commit returns once the batch, and all before it, are on disk.
func (d *Directory) commit(h persistence.Handle, batch persistence.Batch) error {
	done := make(chan error, 1)
	if len(batch) == 0 {
		h.Barrier(func(err error) { done <- err })
	} else {
		h.Submit(batch, func(_ persistence.Index, err error) { done <- err })
	}
	host.Await(d.host, func() bool { return len(done) > 0 })
	return <-done
}

// open returns a handle that sees all that earlier ones wrote.
func (d *Directory) open(id persistence.GroupID) (persistence.Handle, error) {
	h, err := d.store.Open(id)
	if err != nil {
		return nil, err
	}
	return h, d.commit(h, nil)
}

// load reads the records, and returns the deleted groups that are still to be cleared.
func (d *Directory) load() (deleted []persistence.GroupID, err error) {
	if d.records, err = d.open(persistence.System); err != nil {
		return nil, err
	}
	byID := map[persistence.GroupID]*Group{}
	err = each(d.records, groupKind, func(id persistence.GroupID, _ string, record groupRecord) {
		d.lastID = max(d.lastID, id)
		if !record.Deleted {
			g := emptyGroup(id, record.Name)
			g.record, d.groups[g.Name], byID[id] = record, g, g
		} else if !record.Cleared {
			deleted = append(deleted, id)
		}
	})
	if err != nil {
		return nil, err
	}
	return deleted, each(d.records, userKind, func(id persistence.GroupID, name string, record userRecord) {
		if g := byID[id]; g != nil {
			g.userRecords[name] = record
		}
	})
}

func each[R groupRecord | userRecord](h persistence.Handle, kind byte, visit func(persistence.GroupID, string, R)) error {
	return persistence.Each(h, []byte{kind}, func(entry persistence.Entry) error {
		var record R
		if len(entry.Key) < idKeyBytes || json.Unmarshal(entry.Value, &record) != nil {
			return fmt.Errorf("record %q: %w", entry.Key, persistence.ErrDamaged)
		}
		visit(persistence.GroupID(binary.BigEndian.Uint32(entry.Key[1:])), string(entry.Key[idKeyBytes:]), record)
		return nil
	})
}

func (d *Directory) sweepLater(id persistence.GroupID) {
	d.sweeping.Spawn(d.host, func() {
		if err := d.sweep(id); err != nil {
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
			put(&c, key(groupKind, id, ""), groupRecord{Deleted: true, Cleared: true})
			return d.commit(d.records, c.batch)
		}
		for _, entry := range page {
			c.batch.Delete(entry.Key)
		}
		r.From = persistence.After(page[len(page)-1].Key)
		if err := d.commit(h, c.batch); err != nil {
			return err
		}
	}
	return nil
}
