package actors

import (
	"maps"
	"sync"

	"actormq/actors/internal/catalog"
	"actormq/actors/internal/memory"
	"actormq/persistence"
	"actormq/persistence/commit"
)

// standbys are the groups that other nodes of a cluster run. Each has its catalog here, so that a takeover need not load it.
type standbys struct {
	mu      sync.Mutex
	byGroup map[persistence.GroupID]*standby
}

type standby struct {
	catalog catalog.Warm
	memory  memory.Account
}

// StandBy loads the catalog of a group that is not open, unless it has that already, and keeps it for OpenGroup.
// It blocks on the disk. The caller must pass every batch that the replica applies to Replicated.
func (b *Broker) StandBy(name string, id persistence.GroupID, replica commit.Reader) error {
	s := b.addStandby(name, id)
	if s == nil {
		return nil
	}
	err := s.catalog.Load(groupOf{replica, id})
	b.standbys.apply(id, s, nil, err)
	return err
}

func (b *Broker) addStandby(name string, id persistence.GroupID) *standby {
	b.mu.Lock()
	defer b.mu.Unlock()
	all := &b.standbys
	all.mu.Lock()
	defer all.mu.Unlock()
	if b.groups[name] != nil || all.byGroup[id] != nil {
		return nil
	}
	if all.byGroup == nil {
		all.byGroup = map[persistence.GroupID]*standby{}
	}
	s := new(standby)
	s.memory.Open(&b.shared.Memory)
	all.byGroup[id] = s
	return s
}

type groupOf struct {
	replica commit.Reader
	id      persistence.GroupID
}

func (g groupOf) Scan(r persistence.Range) ([]persistence.Entry, error) {
	return g.replica.Scan(g.id, r)
}

// Replicated takes in a batch that this node's replica has applied.
func (b *Broker) Replicated(w commit.Write) {
	b.standbys.mu.Lock()
	s := b.standbys.byGroup[w.Group]
	b.standbys.mu.Unlock()
	if s != nil {
		b.standbys.apply(w.Group, s, w.Batch, nil)
	}
}

func (all *standbys) apply(id persistence.GroupID, s *standby, batch persistence.Batch, err error) {
	if err == nil {
		var bytes int64
		bytes, err = s.catalog.Apply(batch)
		s.memory.SetCatalog(bytes)
	}
	if err != nil {
		all.drop(func(other persistence.GroupID) bool { return other == id && all.byGroup[id] == s })
	}
}

// DropStandbys forgets the catalogs of the groups that are picked, which were deleted or have changed by other means.
func (b *Broker) DropStandbys(pick func(persistence.GroupID) bool) { b.standbys.drop(pick) }

func (all *standbys) drop(pick func(persistence.GroupID) bool) {
	all.mu.Lock()
	defer all.mu.Unlock()
	maps.DeleteFunc(all.byGroup, func(id persistence.GroupID, s *standby) bool {
		picked := pick(id)
		if picked {
			s.memory.Close()
		}
		return picked
	})
}

// take returns a group's catalog, or nil if it has to be loaded.
func (all *standbys) take(id persistence.GroupID) *catalog.Catalog {
	all.mu.Lock()
	defer all.mu.Unlock()
	s := all.byGroup[id]
	if s == nil {
		return nil
	}
	delete(all.byGroup, id)
	s.memory.Close()
	return s.catalog.Take()
}
