package directory

import (
	"bytes"
	"errors"
	"maps"
	"reflect"
	"slices"

	"go.uber.org/zap"

	"actormq/internal/base/host"
	"actormq/internal/server/config"
	"actormq/persistence"
	"actormq/persistence/commit"
)

// In a cluster every node has a directory, which follows the replicated records. Only the leader of
// persistence.System can change them, so only it gives out ids. Each node lays its own file over them.

// OpenReplica returns a directory that has the file's admins, and no group until Absorb.
// spread is called after each change, and returns once the other nodes have it too.
func OpenReplica(h host.Host, store persistence.Store, file *config.Config, log *zap.Logger, spread func()) *Directory {
	d := newDirectory(h, store, log)
	d.spread = spread
	d.layOver(file)
	return d
}

// Lead is for a node that has come to lead persistence.System. It stores the groups that its file declares.
// It skips so many ids, which may have been given to groups that the records have lost.
func (d *Directory) Lead(replica commit.Reader, skip persistence.GroupID) error {
	d.changing.Lock(d.host)
	defer d.changing.Unlock()
	records, err := d.open(persistence.System)
	if err == nil {
		err = d.absorb(replica, nil)
	}
	if err != nil {
		return err
	}
	d.records, d.lastID = records, d.lastID+skip
	if err := d.abandon(slices.Sorted(maps.Keys(d.restoring))...); err != nil { // an earlier leader's
		return err
	}
	return d.declare(d.file)
}

// Absorb puts in force the records with these keys, or all for nil, as the replica has them now.
func (d *Directory) Absorb(replica commit.Reader, keys [][]byte) error {
	d.changing.Lock(d.host)
	defer d.changing.Unlock()
	return d.absorb(replica, keys)
}

func (d *Directory) absorb(replica commit.Reader, keys [][]byte) error {
	if d.closed.Load() {
		return persistence.ErrClosed
	}
	a := absorption{Directory: d, byID: map[persistence.GroupID]*Group{}, users: map[*Group][]string{}}
	for _, g := range d.groups {
		a.byID[g.ID] = g
	}
	if slices.ContainsFunc(keys, func(key []byte) bool { return len(key) == idKeyBytes && d.restoring[idIn(key)] }) {
		keys = nil // one read of all shows a restored group together with its users, and the end of the group that it replaces
	}
	entries, err := a.read(replica, keys)
	for i := 0; i < len(entries) && err == nil; i++ {
		err = a.take(entries[i])
	}
	var changed []*Group
	for _, id := range slices.Sorted(maps.Keys(a.byID)) {
		if g := a.byID[id]; a.users[g] != nil {
			changed = append(changed, g)
		}
	}
	for _, g := range changed {
		for _, name := range a.users[g] {
			g.refreshUser(name)
		}
	}
	d.publish(changed...)
	for _, g := range a.gone {
		if d.groups[g.Name] == g { // or else it has been replaced
			d.remove(g)
		}
	}
	return err
}

// absorption is one pass over records that may have changed.
type absorption struct {
	*Directory
	byID  map[persistence.GroupID]*Group
	users map[*Group][]string // those that have changed, in each group that has
	gone  []*Group
}

// read returns the records in key order, which puts groups before their users. One that is gone has no value.
func (a *absorption) read(replica commit.Reader, keys [][]byte) (entries []persistence.Entry, err error) {
	if keys == nil {
		if entries, err = replica.Scan(persistence.System, persistence.Range{}); err != nil {
			return nil, err
		}
		for _, g := range a.byID {
			for name := range g.userRecords {
				entries = append(entries, persistence.Entry{Key: key(userKind, g.ID, name)})
			}
		}
	}
	for _, key := range keys {
		value, err := replica.Get(persistence.System, key)
		if err != nil {
			return nil, err
		}
		entries = append(entries, persistence.Entry{Key: key, Value: value})
	}
	slices.SortStableFunc(entries, func(a, b persistence.Entry) int { return bytes.Compare(a.Key, b.Key) })
	return slices.CompactFunc(entries, func(a, b persistence.Entry) bool { return bytes.Equal(a.Key, b.Key) }), nil
}

func (a *absorption) take(entry persistence.Entry) error {
	if len(entry.Key) < idKeyBytes {
		return errUnreadable(entry)
	}
	id, name := idIn(entry.Key), string(entry.Key[idKeyBytes:])
	switch g := a.byID[id]; {
	case entry.Key[0] == groupKind && entry.Value != nil:
		record, err := decode[groupRecord](entry)
		if err == nil {
			a.takeGroup(id, record)
		}
		return err
	case entry.Key[0] != userKind || g == nil:
	case entry.Value == nil:
		if _, known := g.userRecords[name]; known {
			delete(g.userRecords, name)
			a.touch(g, name)
		}
	default:
		record, err := decode[userRecord](entry)
		if old, known := g.userRecords[name]; err == nil && (!known || !reflect.DeepEqual(old, record)) {
			g.userRecords[name] = record
			a.touch(g, name)
		}
		return err
	}
	return nil
}

func (a *absorption) touch(g *Group, users ...string) {
	if a.users[g] == nil {
		a.users[g] = []string{}
	}
	a.users[g] = append(a.users[g], users...)
}

func (a *absorption) takeGroup(id persistence.GroupID, record groupRecord) {
	g := a.byID[id]
	switch a.lastID = max(a.lastID, id); {
	case record.Restoring:
		a.restoring[id] = true
	case record.Deleted && g != nil:
		delete(a.byID, id)
		a.gone = append(a.gone, g)
	case record.Deleted:
		if !record.Cleared && !a.isDeleted(id) {
			a.clear(id)
		}
	case g == nil:
		delete(a.restoring, id)
		g = emptyGroup(id, record.Name)
		g.record, g.declared, a.byID[id] = record, declaredIn(a.file, g.Name), g
		g.refreshUsers()
		a.touch(g)
	case !reflect.DeepEqual(g.record, record):
		g.record = record
		a.touch(g)
	}
}

// SweepDeleted clears what is left of the deleted groups that are picked, which this node has come to lead.
func (d *Directory) SweepDeleted(pick func(persistence.GroupID) bool) {
	d.changing.Lock(d.host)
	defer d.changing.Unlock()
	for _, id := range d.deleted {
		if pick(id) && !d.closed.Load() {
			d.sweepLater(id)
		}
	}
}

// isLeadersWork reports whether an error only says that another node has to do this.
func isLeadersWork(err error) bool { return errors.Is(err, persistence.ErrDeposed) }
