package cluster

import (
	"encoding/json"
	"sync"

	"actormq/actors"
	"actormq/internal/server/cluster/link"
	"actormq/internal/server/directory"
)

// The node that accepts a client checks its login, but operators ask the group's leader. So that is told of each refusal.

// toldRefusals a second leave the link to the clients that have got in.
const toldRefusals = 2000

// refusalBudget counts those of the present second.
type refusalBudget struct {
	mu     sync.Mutex
	second int64
	told   int
}

func (b *refusalBudget) take(second int64) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.second != second {
		b.second, b.told = second, 0
	}
	b.told++
	return b.told <= toldRefusals
}

// PassOnRefusal reports whether another node leads the group, and has been sent the refusal.
func (m *Member) PassOnRefusal(g *directory.Group, r actors.Refusal) bool {
	node := m.serverOf(g.ID, g.Name)
	if node == "" || node == m.Node() || !m.refusals.take(m.host.Now().Unix()) {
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
