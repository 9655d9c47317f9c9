package cluster

import (
	"errors"
	"maps"
	"slices"
	"sync"

	"actormq/internal/server/cluster/link"
	"actormq/internal/server/cluster/tunnel"
)

// deadTicks for which a node has been down end the connections that pass through it, so that their wills are sent.
const deadTicks = 20

// The clients' lane carries these frames beside its tunnel's, whose kinds are small letters.
const (
	absorbFrame       = 'D' // a number: take in the directory's latest change, and answer
	absorbedFrame     = 'E' // that number
	passwordsFrame    = 'P' // passwords that have been verified
	askPasswordsFrame = 'Q'
	refusalFrame      = 'R' // a login that was refused, for its group's leader
)

// peers are the links to the other nodes.
type peers struct {
	member *Member
	mu     sync.RWMutex
	byName map[string]*peer
}

type peer struct {
	links         [link.Lanes]link.Link
	tunnel        *tunnel.Tunnel
	refuses       bool // the last try to link
	serving, down int  // ticks in a row
}

func (p *peers) init(m *Member) { p.member, p.byName = m, map[string]*peer{} }

// named makes the peer if there is none. The caller holds the lock.
func (p *peers) named(node string) *peer {
	if p.byName[node] == nil {
		p.byName[node] = new(peer)
	}
	return p.byName[node]
}

func (m *Member) others() []string {
	return slices.DeleteFunc(slices.Clone(m.Nodes()), func(name string) bool { return name == m.Node() })
}

// servingTicks returns for how long a node has been up, and neither drained nor being removed.
func (p *peers) servingTicks(node string) int {
	p.mu.RLock()
	defer p.mu.RUnlock()
	if peer := p.byName[node]; peer != nil {
		return peer.serving
	}
	return 0
}

func (p *peers) refuses(node string) bool {
	p.mu.RLock()
	defer p.mu.RUnlock()
	return p.byName[node] != nil && p.byName[node].refuses
}

func (p *peers) link(node string, lane link.Lane) link.Link {
	p.mu.RLock()
	defer p.mu.RUnlock()
	if peer := p.byName[node]; peer != nil {
		return peer.links[lane]
	}
	return nil
}

func (p *peers) tunnel(node string) *tunnel.Tunnel {
	p.mu.RLock()
	defer p.mu.RUnlock()
	if peer := p.byName[node]; peer != nil {
		return peer.tunnel
	}
	return nil
}

func (p *peers) send(node string, lane link.Lane, frame []byte) bool {
	l := p.link(node, lane)
	return l != nil && l.Send(frame)
}

func (p *peers) sendToStore(node string, bulk bool, frame []byte) bool {
	if bulk {
		return p.send(node, link.Bulk, frame)
	}
	return p.send(node, link.Control, frame)
}

var errDead = errors.New("the node has been down for too long")

func (p *peers) tick() {
	m := p.member
	nodes := m.others()
	serving, up := map[string]bool{}, map[string]bool{}
	for _, node := range nodes {
		serving[node], up[node] = m.Store.Serves(node), m.Store.Up(node)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, node := range nodes {
		peer := p.named(node)
		peer.serving, peer.down = (peer.serving+1)*oneIf(serving[node]), (peer.down+1)*oneIf(!up[node])
		if l := peer.links[link.Clients]; l != nil && peer.down == deadTicks {
			l.Close(errDead)
		}
	}
	maps.DeleteFunc(p.byName, func(node string, peer *peer) bool {
		return !slices.Contains(nodes, node) && peer.links == [link.Lanes]link.Link{}
	})
}

func (p *peers) closeTunnels(cause error) {
	for _, name := range p.member.others() {
		if l := p.link(name, link.Clients); l != nil {
			l.Close(cause)
		}
	}
}

// Peers implements link.Handler. An address may be out of date both in the layout and in this node's file, so it gives both.
func (m *Member) Peers() map[string][]string {
	addresses, l := map[string][]string{}, m.Store.Layout()
	for _, node := range m.others() {
		if l != nil && l.Node(node) != nil {
			addresses[node] = []string{l.Node(node).Address}
		}
		if address := m.options.Peers[node]; address != "" && !slices.Contains(addresses[node], address) {
			addresses[node] = append(addresses[node], address)
		}
	}
	return addresses
}

// Introduction implements link.Handler.
func (m *Member) Introduction() []byte { return m.Store.Introduction() }

// Meet implements link.Handler.
func (m *Member) Meet(node string, introduction []byte) error {
	return m.Store.Meet(node, introduction)
}

// Linked implements link.Handler.
func (m *Member) Linked(node string, lane link.Lane, l link.Link) link.Reader {
	r := &reader{member: m, node: node, lane: lane}
	if lane == link.Clients {
		r.tunnel = tunnel.New(m.host, l, m.Node() < node, func(s *tunnel.Stream, header []byte) { m.router.accept(node, s, header) })
	}
	r.attach(l, r.tunnel)
	if lane == link.Clients {
		m.router.wake()
	}
	return r
}

// Unreachable implements link.Handler.
func (m *Member) Unreachable(node string, cause error) {
	if m.peers.link(node, link.Control) == nil {
		m.peers.mu.Lock()
		m.peers.named(node).refuses = link.Answered(cause)
		m.peers.mu.Unlock()
		m.Store.Unlinked(node, false, cause)
	}
}

// reader passes on what comes over one link.
type reader struct {
	member *Member
	node   string
	lane   link.Lane
	tunnel *tunnel.Tunnel
}

func (r *reader) attach(l link.Link, t *tunnel.Tunnel) {
	p := &r.member.peers
	p.mu.Lock()
	defer p.mu.Unlock()
	peer := p.named(r.node)
	peer.refuses = false
	if peer.links[r.lane] = l; r.lane == link.Clients {
		peer.tunnel = t
	}
}

func (r *reader) Received(frame []byte) error {
	m := r.member
	if r.lane != link.Clients {
		return m.Store.Receive(r.node, frame)
	}
	switch content := frame[1:]; frame[0] {
	case absorbFrame:
		m.directory.absorbFor(r.node, content)
	case absorbedFrame:
		m.directory.absorbedBy(r.node, content)
	case passwordsFrame:
		return m.learnPasswords(r.node, content)
	case refusalFrame:
		return m.learnRefusal(r.node, content)
	case askPasswordsFrame:
		m.host.Go(func() { m.tellPasswords(r.node) })
	default:
		return r.tunnel.Received(frame)
	}
	return nil
}

func (r *reader) Closed(cause error) {
	if r.attach(nil, nil); r.tunnel != nil {
		r.tunnel.Closed(cause)
	} else {
		r.member.Store.Unlinked(r.node, r.lane == link.Bulk, cause)
	}
}
