package cluster

import (
	"encoding/json"
	"sync"

	"actormq/actors"
	"actormq/internal/server/cluster/link"
	"actormq/internal/server/directory"
)

// The node that accepts a client checks its login, but operators ask the group's leader. So that is told of each refusal.

// toldRefusals a second leave the link to the clients that have got in. Each group has
// ownRefusals besides, so that another's storm does not hide its own.
const toldRefusals, ownRefusals = 2000, 50

// refusalBudget counts those of the present second.
type refusalBudget struct {
	mu      sync.Mutex
	second  int64
	told    int
	byGroup map[string]int
}

func (b *refusalBudget) take(group string, second int64) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.second != second || b.byGroup == nil {
		b.second, b.told, b.byGroup = second, 0, make(map[string]int)
	}
	if b.byGroup[group]++; b.byGroup[group] <= ownRefusals {
		return true
	}
	b.told++
	return b.told <= toldRefusals
}

// PassOnRefusal reports whether another node leads the group, and has been sent the refusal.
func (m *Member) PassOnRefusal(g *directory.Group, r actors.Refusal) bool {
	node := m.serverOf(g.ID, g.Name)
	if node == "" || node == m.Node() || !m.refusals.take(g.Name, m.host.Now().Unix()) {
		return false
	}
	r.Clip()
	content, _ := json.Marshal(r) // it always encodes
	return m.peers.send(node, link.Clients, append([]byte{refusalFrame}, content...))
}

func (m *Member) learnRefusal(from string, content []byte) error {
	var r actors.Refusal
	if err := json.Unmarshal(content, &r); err != nil {
		return err
	}
	if r.Node = from; m.Store.Up(from) {
		m.parts.Broker.KeepRefusal(r)
	}
	return nil
}
