// Package network joins simulated nodes as link.Mesh joins real ones: a connection on each lane between each two,
// which delays frames, stalls in a partition, breaks when it has been silent for too long, and is dialled again.
package network

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"actormq/internal/base/host"
	"actormq/internal/server/cluster/link"
	"actormq/sim/loop"
	"actormq/sim/scenario"
)

// These are the real mesh's.
const (
	beatEvery    = 500 * time.Millisecond
	silentBeats  = 6
	greetingTime = 3 * time.Second
	firstRedial  = 20 * time.Millisecond
	maxRedial    = 250 * time.Millisecond
)

// retransmission is the longest that TCP takes to notice that a way is open again.
const retransmission = 400 * time.Millisecond

var (
	errRefused  = errors.New("connection refused")
	errNoAnswer = errors.New("it does not answer")
	errSilent   = errors.New("it has fallen silent")
	errHungUp   = errors.New("it closed the connection")
	errReplaced = errors.New("it has connected again")
	errNoPeer   = errors.New("it is not among the peers")
	errReset    = errors.New("connection reset by peer")
)

// Process is one run of a node. Its tasks wait while it is frozen, and are forgotten once it has ended.
type Process interface {
	host.Host
	Frozen() bool
}

// Network is all that lies between the nodes, which it knows by their numbers.
type Network struct {
	loop   *loop.Loop
	random *rand.Rand
	nodes  []node
}

type node struct {
	name     string
	port     *port // nil while no process listens
	dark     bool  // its machine has no power, so not even a refusal comes
	retired  bool
	outbound [][link.Lanes]way
}

// way is one lane from one node to another.
type way struct {
	blockedUntil, slowUntil time.Duration
	slowBy                  scenario.Span
	lastSent                time.Duration // of the frames that have arrived
}

// New returns a network without nodes.
func New(l *loop.Loop, random *rand.Rand) *Network { return &Network{loop: l, random: random} }

// Add gives a machine the next number. Nobody listens on it yet.
func (n *Network) Add(name string) (number int) {
	number = len(n.nodes)
	n.nodes = append(n.nodes, node{name: name, outbound: make([][link.Lanes]way, number)})
	for i := range n.nodes {
		other := &n.nodes[i]
		if other.outbound = append(other.outbound, [link.Lanes]way{}); other.port != nil {
			other.port.ends = append(other.port.ends, [link.Lanes]*end{})
			other.port.dial(number)
		}
	}
	return number
}

// Retire takes a machine away for good.
func (n *Network) Retire(number int) { n.nodes[number].retired = true }

func (n *Network) way(from, to int, lane link.Lane) *way { return &n.nodes[from].outbound[to][lane] }

func (n *Network) open(from, to int, lane link.Lane) bool {
	return n.loop.Now() >= n.way(from, to, lane).blockedUntil
}

func (n *Network) within(d time.Duration) time.Duration { return scenario.Span{Most: d}.Pick(n.random) }

// latency is now and then long enough for a sync, or another lane, to overtake a frame.
func (n *Network) latency(w *way) time.Duration {
	d := 50*time.Microsecond + n.within(500*time.Microsecond)
	if n.random.IntN(64) == 0 {
		d += n.within(20 * time.Millisecond)
	}
	if n.loop.Now() < w.slowUntil {
		d += w.slowBy.Pick(n.random)
	}
	return d
}

// Heard counts the other nodes from which a node has had a frame that was sent at this time or later.
func (n *Network) Heard(number int, since time.Duration) (others int) {
	for _, from := range n.nodes {
		if slices.ContainsFunc(from.outbound[number][:], func(w way) bool { return w.lastSent >= since }) {
			others++
		}
	}
	return others
}

// Block lets nothing pass in one direction for a while.
func (n *Network) Block(from, to int, lane link.Lane, lasting time.Duration) {
	w := n.way(from, to, lane)
	w.blockedUntil = max(w.blockedUntil, n.loop.Now()+lasting)
}

// Slow delays each frame in one direction for a while.
func (n *Network) Slow(from, to int, lane link.Lane, lasting time.Duration, by scenario.Span) {
	w := n.way(from, to, lane)
	w.slowUntil, w.slowBy = max(w.slowUntil, n.loop.Now()+lasting), by
}

// Reset breaks a connection at one end, as a firewall might. The other end learns of it a little later.
func (n *Network) Reset(at, other int, lane link.Lane) {
	if p := n.nodes[at].port; p != nil && p.ends[other][lane] != nil {
		p.ends[other][lane].Close(errReset)
	}
}

// Join has a process listen, and dial the nodes that follow its own.
func (n *Network) Join(number int, process Process, handler link.Handler) {
	p := &port{Network: n, number: number, process: process, handler: handler, ends: make([][link.Lanes]*end, len(n.nodes))}
	n.nodes[number].port, n.nodes[number].dark = p, false
	for other := number + 1; other < len(n.nodes); other++ {
		p.dial(other)
	}
	process.AfterFunc(beatEvery, p.beat)
}

// Leave follows the end of a node's process. Its machine closes the connections, if it still has power.
func (n *Network) Leave(number int, powered bool) {
	p := n.nodes[number].port
	if n.nodes[number].port, n.nodes[number].dark = nil, !powered; p == nil {
		return
	}
	for e := range p.each {
		if e.cause == nil {
			e.shut(errHungUp, powered)
		}
	}
}

// port is a process's part of the network.
type port struct {
	*Network
	number  int
	process Process
	handler link.Handler
	ends    [][link.Lanes]*end // those whose readers have yet to be closed
}

func (p *port) listens() bool { return p.nodes[p.number].port == p }

func (p *port) each(yield func(*end) bool) {
	for _, lanes := range p.ends {
		for _, e := range lanes {
			if e != nil && !yield(e) {
				return
			}
		}
	}
}

// beat ends the links that have been silent. The beats themselves are not sent: one is heard if it would have been.
func (p *port) beat() {
	peers := p.handler.Peers()
	for e := range p.each {
		far := e.far
		passes := p.open(far.port.number, p.number, e.lane)
		switch e.silent++; {
		case peers[p.nodes[far.port.number].name] == nil:
			e.Close(errNoPeer)
		case passes && far.cause == nil && far.port.listens() && !far.port.process.Frozen():
			e.silent = 0
		case passes && !far.port.listens() && !p.nodes[far.port.number].dark && len(e.inbox) == 0:
			e.Close(errReset) // the machine is back, and knows nothing of it
		case e.silent >= silentBeats:
			e.Close(errSilent)
		}
	}
	p.process.AfterFunc(beatEvery, p.beat)
}

func (p *port) dial(other int) {
	for lane := range link.Lanes {
		p.dialAfter(0, other, lane, p.loop.Now())
	}
}

// meet is the greeting, be it this node's or the other's probe.
func (p *port) meet(far *port) error {
	name, other := p.nodes[p.number].name, p.nodes[far.number].name
	dials := p.handler.Peers()[other] != nil
	if !dials && far.handler.Peers()[name] == nil {
		return errNoPeer
	}
	err := cmp.Or(far.handler.Meet(name, p.handler.Introduction()), p.handler.Meet(other, far.handler.Introduction()))
	if err == nil && !dials {
		return errNoPeer
	}
	return err
}

// dialAfter keeps trying until there is a connection. since is when the other node last answered in any way.
func (p *port) dialAfter(wait time.Duration, other int, lane link.Lane, since time.Duration) {
	p.process.AfterFunc(wait+2*p.latency(p.way(p.number, other, lane)), func() {
		far, now := &p.nodes[other], p.loop.Now()
		var err error
		switch {
		case far.retired:
			return
		case far.dark || !p.open(p.number, other, lane) || !p.open(other, p.number, lane) || far.port != nil && far.port.process.Frozen():
			if now-since >= greetingTime {
				err, since = errNoAnswer, now
			}
		case far.port == nil:
			err, since = errRefused, now
		default:
			if err = p.meet(far.port); err == nil {
				connect(p, far.port, lane)
				return
			}
		}
		if err != nil && lane == link.Control {
			p.handler.Unreachable(far.name, err)
		}
		p.dialAfter(min(max(2*wait, firstRedial), maxRedial), other, lane, since)
	})
}
