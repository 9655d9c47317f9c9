package cluster

import (
	"errors"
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
)

// peers are the links to the other nodes.
type peers struct {
	member *Member
	mu     sync.RWMutex
	byName map[string]*peer // only its values change
}

type peer struct {
	links    [link.Lanes]link.Link
	tunnel   *tunnel.Tunnel
	up, down int // ticks in a row
}

func (p *peers) init(m *Member) {
	p.member, p.byName = m, map[string]*peer{}
	for _, name := range m.others() {
		p.byName[name] = new(peer)
	}
}

func (m *Member) others() (names []string) {
	for _, name := range m.nodes {
		if name != m.Node() {
			names = append(names, name)
		}
	}
	return names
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
	for _, name := range p.member.others() {
		peer := p.byName[name]
		if p.member.Store.Up(name) {
			peer.up, peer.down = peer.up+1, 0
			continue
		}
		peer.up, peer.down = 0, peer.down+1
		if l := p.link(name, link.Clients); l != nil && peer.down == deadTicks {
			l.Close(errDead)
		}
	}
}

func (p *peers) closeTunnels(cause error) {
	for _, name := range p.member.others() {
		if l := p.link(name, link.Clients); l != nil {
			l.Close(cause)
		}
	}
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
	peer := p.byName[r.node]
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
