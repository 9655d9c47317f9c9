package cluster

import (
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"actormq/actors"
	"actormq/connectors/conn"
	"actormq/internal/base/pack"
	"actormq/internal/base/rare"
	"actormq/internal/server/cluster/tunnel"
	"actormq/internal/server/directory"
	"actormq/persistence"
)

const (
	// electionWait is how long a login waits for a leader. It is within conn.LoginTimeout.
	electionWait = 6 * time.Second
	maxWaiting   = 1 << 17
)

// ErrUnavailable says that no node can serve a group now. It is an actors.ErrInternal, after which clients try again.
var ErrUnavailable = fmt.Errorf("%w: the cluster cannot serve", actors.ErrInternal)

// router holds the logins that wait for their group's leader.
type router struct {
	member *Member

	mu      sync.Mutex
	waiting []*attempt
	woken   bool
	leaders []string // the last that was known of each shard
}

// attempt is tried until it reports true, or has to fail.
type attempt struct {
	until time.Time
	try   func() bool
	fail  func(error)
}

func (r *router) begin(try func() bool, fail func(error)) {
	r.run(&attempt{r.member.host.Now().Add(electionWait), try, fail})
}

func (r *router) run(a *attempt) {
	if !r.member.running() {
		a.fail(actors.ErrShutdown)
	} else if !a.try() {
		r.wait(a)
	}
}

func (r *router) wait(a *attempt) {
	m := r.member
	if m.host.Now().After(a.until) {
		a.fail(fmt.Errorf("%w: %s", ErrUnavailable, m.whyNoLeader()))
		return
	}
	rare.LoginWaited.Reach(m.host)
	r.mu.Lock()
	room := len(r.waiting) < maxWaiting
	if room {
		r.waiting = append(r.waiting, a)
	}
	r.mu.Unlock()
	if !room {
		a.fail(conn.ErrBusy)
	} else if !m.running() { // no tick will come
		r.retry()
	}
}

func (r *router) wake() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.woken {
		r.woken = true
		r.member.host.Go(r.retry)
	}
}

func (r *router) retry() {
	r.mu.Lock()
	waiting := r.waiting
	r.waiting, r.woken = nil, false
	r.followLeaders()
	r.mu.Unlock()
	for _, a := range waiting {
		r.run(a)
	}
}

// followLeaders ends the connections that were passed to a shard's last leader, which may be frozen and unable to.
func (r *router) followLeaders() {
	for shard, leader := range r.member.Store.Leaders() {
		if shard == len(r.leaders) {
			r.leaders = append(r.leaders, "")
		}
		if last := r.leaders[shard]; leader != "" && leader != last {
			if t := r.member.peers.tunnel(last); t != nil {
				t.CloseTagged(shard, actors.ErrGroupMoved)
			}
			r.leaders[shard] = leader
		}
	}
}

// AwaitDirectory implements auth.Cluster.
func (m *Member) AwaitDirectory(done func(error)) {
	m.router.begin(func() bool {
		loaded := m.directory.loaded.Load()
		if loaded {
			done(nil)
		}
		return loaded
	}, done)
}

// Locate waits out an election, and gives the node that leads a group, or the directory for persistence.System.
// If that is this node, the group has been loaded, or has failed to be. done may be called before Locate returns.
func (m *Member) Locate(group persistence.GroupID, name string, done func(node string, err error)) {
	m.router.begin(func() bool {
		node := m.serverOf(group, name)
		if node != "" {
			done(node, nil)
		}
		return node != ""
	}, func(err error) { done("", err) })
}

// serverOf returns the node that serves a group, or "" if that is not known yet.
func (m *Member) serverOf(group persistence.GroupID, name string) string {
	leader, term := m.Store.Leader(group)
	switch broker := m.parts.Broker; {
	case !m.directory.loaded.Load() || leader != m.Node() && !m.Store.Up(leader):
		return ""
	case leader != m.Node():
		return leader
	case term == 0:
		return ""
	case group == persistence.System && m.directory.term.Load() == term,
		group != persistence.System && (broker.Group(name) != nil || slices.ContainsFunc(broker.Outages(), func(o actors.Outage) bool { return o.Group == name })):
		return leader
	}
	return ""
}

// Route implements auth.Cluster.
func (m *Member) Route(g *directory.Group, c conn.Credentials, done func(conn.Upstream, error)) {
	a := &attempt{until: m.host.Now().Add(electionWait), fail: func(err error) { done(nil, err) }}
	a.try = func() bool {
		node := m.serverOf(g.ID, g.Name)
		switch t, closed := m.peers.tunnel(node), m.closedToClients(); {
		case closed != nil && c.Peer.Via == "":
			done(nil, fmt.Errorf("%w: %w", actors.ErrInternal, closed))
		case node == m.Node():
			done(nil, nil)
		case node != "" && c.Peer.Via != "": // the node that accepted it knows best where to pass it next
			done(nil, actors.ErrGroupMoved)
		case t != nil:
			m.router.open(t, g, c, a, done)
		default:
			return false
		}
		return true
	}
	m.router.run(a)
}

func (r *router) open(t *tunnel.Tunnel, g *directory.Group, c conn.Credentials, a *attempt, done func(conn.Upstream, error)) {
	shard, _ := r.member.Store.ShardOf(g.ID)
	t.Open(opening{g.ID, g.Name, c.Protocol, c.Peer}.encode(), int(shard), func(s *tunnel.Stream) {
		if s == nil {
			r.wait(a)
		} else {
			rare.LoginRelayed.Reach(r.member.host)
			done(s, nil)
		}
	})
}

// accept serves a client that another node has admitted, once its group runs here.
func (r *router) accept(from string, s *tunnel.Stream, header []byte) {
	m := r.member
	o, err := decodeOpening(header)
	if leader, _ := m.Store.Leader(o.group); err != nil || !m.Store.Up(from) || leader != m.Node() {
		s.Close()
		return
	}
	m.Locate(o.group, o.name, func(node string, _ error) {
		if o.peer.Via = from; node != m.Node() {
			s.Close()
			return
		}
		s.Accept(o.peer)
		m.parts.Serve(o.protocol, s)
	})
}

// opening is what the leader is told of a client. Its login follows, in the client's own bytes.
type opening struct {
	group          persistence.GroupID
	name, protocol string
	peer           conn.Peer
}

func (o opening) encode() []byte {
	b := pack.Uint(nil, uint64(o.group))
	for _, text := range []string{o.name, o.protocol, o.peer.Address, o.peer.Transport, o.peer.Listener, o.peer.Group, o.peer.NameFrom} {
		b = pack.Text(b, text)
	}
	if o.peer.Certificate != nil {
		b = append(b, o.peer.Certificate.Raw...)
	}
	return b
}

func decodeOpening(header []byte) (o opening, err error) {
	r := pack.NewReader(header)
	o.group = persistence.GroupID(r.Uint())
	for _, text := range []*string{&o.name, &o.protocol, &o.peer.Address, &o.peer.Transport, &o.peer.Listener, &o.peer.Group, &o.peer.NameFrom} {
		*text = r.Text()
	}
	if r.More() {
		o.peer.Certificate, err = x509.ParseCertificate(slices.Clone(r.Rest()))
	}
	return o, errors.Join(err, r.Err())
}
