package cluster

import (
	"errors"

	"actormq/persistence"
)

// This file is for the HTTP port, which does its own waiting. No method here waits.

// HasDirectory reports whether this node has the groups and users yet.
func (m *Member) HasDirectory() bool { return m.directory.loaded.Load() }

// Server returns what Locate would give now, or "".
func (m *Member) Server(group persistence.GroupID, name string) string {
	return m.serverOf(group, name)
}

// NoLeader says why a group may have no Server.
func (m *Member) NoLeader() error { return errors.New(m.whyNoLeader()) }

// HasMajority reports whether this node hears enough others to elect a leader.
func (m *Member) HasMajority() bool {
	up := 0
	for _, node := range m.nodes {
		if m.Store.Up(node) {
			up++
		}
	}
	return up > len(m.nodes)/2
}

// Nodes returns the names of all, in order. The caller must not change them.
func (m *Member) Nodes() []string { return m.nodes }
