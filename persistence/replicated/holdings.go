package replicated

import (
	"bytes"
	"encoding/json"
	"fmt"

	"actormq/persistence"
	"actormq/persistence/commit"
	"actormq/persistence/replicated/layout"
)

// Holdings say what the store of a node that is not running has of its cluster. They are zero for a single node's.
type Holdings struct {
	Node   string
	Layout *layout.Layout
}

// Read learns what it can from a page of the store, which may lack any record.
func (h *Holdings) Read(page commit.Write) {
	for i := 0; i < len(page.Batch) && Reserved(page.Group); i++ {
		var record nodeRecord
		switch entry := page.Batch[i]; {
		case page.Group == layout.Record && bytes.Equal(entry.Key, layoutKey):
			committed, _ := decodeLayout(entry.Value, nil) // the node's record has one too
			h.Layout = layout.Later(h.Layout, committed)
		case page.Group == nodeGroup && json.Unmarshal(entry.Value, &record) == nil && record.sound():
			h.Node, h.Layout = record.Node, layout.Later(h.Layout, record.Layout)
		}
	}
}

// Lacks reports whether a shard is known to be only on other nodes.
func (h *Holdings) Lacks(shard Shard) bool {
	return h.Node != "" && int(shard) < len(h.Layout.Shards) && !h.Layout.Holds(h.Node, shard)
}

// Describe says in words what is stored under an id. name does that for a group's own id.
func (h *Holdings) Describe(stored persistence.GroupID, name func(persistence.GroupID) string) string {
	switch {
	case stored == nodeGroup:
		return "the node's own record"
	case stored == layout.Record:
		return "the cluster's layout"
	case Reserved(stored):
		return fmt.Sprint("the log of shard ", logGroup(0)-stored)
	case h.Layout == nil:
		return name(stored)
	}
	if group, inUse := h.Layout.GroupStoredAs(stored); inUse {
		return name(group)
	} else if m := h.Layout.Move; m.Number != 0 && (stored == m.From || stored == m.To) {
		return "the spare copy of " + name(m.Group) + ", which is being moved"
	}
	return "the remains of a group that was moved"
}
