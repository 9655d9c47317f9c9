package cluster

import "actormq/persistence"

// This file is for the HTTP port, which does its own waiting. No method here waits.

// HasDirectory reports whether this node has the groups and users yet.
func (m *Member) HasDirectory() bool { return m.directory.loaded.Load() }

// Server returns what Locate would give now, or "".
func (m *Member) Server(group persistence.GroupID, name string) string {
	return m.serverOf(group, name)
}

// Nodes returns the names of all, in order. The caller must not change them.
func (m *Member) Nodes() []string { return m.Store.Nodes() }
