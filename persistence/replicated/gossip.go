package replicated

import (
	"slices"

	"go.etcd.io/raft/v3"
	"go.uber.org/zap"
)

// silenceTicks without a word make a node count as down, and a leader as lost.
const silenceTicks = 10

const (
	neverHeard = "it has not been heard from"
	fellSilent = "it has fallen silent"
	stranger   = "it belongs to another cluster"
)

// peer is another node.
type peer struct {
	name   string
	report *report // its latest, or nil if it has sent none since this node started
	silent int     // ticks since then
	// reached is where its log of each shard ended, when it last said, unless it was a learner's.
	reached []position
}

func (p *peer) live() bool { return p.silent < silenceTicks }

func (p *peer) note(r *report) {
	p.report, p.silent = r, 0
	for shard, replica := range r.replicas {
		if shard == len(p.reached) {
			p.reached = append(p.reached, position{})
		}
		if replica.uncounted {
			p.reached[shard] = position{}
		} else if replica.id != 0 {
			p.reached[shard] = replica.last
		}
	}
}

// of returns what the peer last said of its replica, or nil.
func (p *peer) of(shard Shard) *replicaReport {
	if p.report == nil || int(shard) >= len(p.report.replicas) || p.report.replicas[shard].id == 0 {
		return nil
	}
	return &p.report.replicas[shard]
}

// report is what each node tells each other at every tick.
type report struct {
	About
	address string // among its own peers
	// While the sender has no cluster.
	nonce   uint64
	hasData bool

	layout uint64 // its version
	// news is for a receiver whose layout is older.
	news *membership

	room      int64 // the largest batch that it would take, or -1
	overdrawn int64 // the least overdraft that it would grant
	standing  Standing
	replicas  []replicaReport
}

type replicaReport struct {
	id, term        uint64 // the id is 0 while it is loading
	last            position
	commit, applied uint64
	// match is how much of the log the leader takes the receiver to have.
	match uint64
	// These are as in layout.ShardFacts.
	placed, handover, cleared             uint64
	copied                                uint64 // bytes, in the pull that is under way
	leads, voter, unsound, doubt, pulling bool
	// uncounted says that no quorum has counted its log.
	uncounted bool
}

func (s *Store) peer(name string) *peer {
	if i := slices.IndexFunc(s.peers, func(p *peer) bool { return p.name == name }); i >= 0 {
		return s.peers[i]
	}
	return nil
}

func (s *Store) peerOf(raftID uint64) *peer { return s.peer(s.record.nodeOf(raftID)) }

// leaderOf returns the node, perhaps s.self, that has lately said that it leads a shard, or nil.
func (s *Store) leaderOf(shard Shard) (leader *peer) {
	var term uint64
	if r := s.replicas[shard]; r.leads() {
		leader, term = s.self, r.record.term
	}
	for _, p := range s.peers {
		if other := p.of(shard); other != nil && other.leads && other.term > term && p.live() {
			leader, term = p, other.term
		}
	}
	return leader
}

func (s *Store) ownReport() *report {
	own := &report{About: s.options.About, layout: s.record.version(), standing: s.standing, replicas: make([]replicaReport, len(s.replicas))}
	own.address, own.room, own.overdrawn = s.options.Peers[s.options.Node], s.room.largest, s.room.overdrawn
	if !s.record.formed() {
		own.nonce, own.hasData = s.record.Nonce, s.hasData
	}
	for i, r := range s.replicas {
		own.replicas[i] = r.report()
	}
	return own
}

func (s *Store) gossip() {
	own := s.ownReport()
	for _, p := range s.peers {
		if own.news = nil; p.live() && p.report.layout < own.layout {
			own.news = &s.record.membership
		}
		for i, r := range s.replicas {
			own.replicas[i].match = r.matchOf(p)
		}
		s.send(p, false, own)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.published.heard[s.options.Node] = heard{report: own}
}

func (s *Store) takeReport(from *peer, cluster uint64, r *report) {
	if s.record.formed() && cluster != 0 && cluster != s.record.Cluster {
		s.markDown(from, stranger)
		return
	}
	wasLive := from.live()
	from.note(r)
	s.mu.Lock()
	s.published.heard[from.name] = heard{report: r}
	s.mu.Unlock()
	s.showLeaders()
	if !wasLive {
		s.options.Log.Info("a node is up", zap.String("node", from.name))
		s.gossip()
		s.options.Changed()
	}
	if s.drawUp(); r.news != nil {
		s.learn(*r.news)
	}
	s.hastenMove()
}

// showLeaders is for the shards of which this node knows only by reports.
func (s *Store) showLeaders() {
	for _, r := range s.replicas {
		if r.leader == raft.None {
			r.publish()
		}
	}
}

// hastenMove spares a group that is closed for its move the wait for the next tick.
func (s *Store) hastenMove() {
	if p := s.planner(); p != nil && s.record.Layout.Move.Number != 0 && !s.record.Layout.Move.Switched {
		p.plan()
	}
}

func (s *Store) tickPeers() {
	for _, p := range s.peers {
		if p.live() && p.silent+1 == silenceTicks {
			s.markDown(p, fellSilent)
		} else if p.live() {
			p.silent++
		}
	}
}

func (s *Store) markDown(p *peer, why string) {
	p.silent = silenceTicks
	s.mu.Lock()
	known := s.published.heard[p.name].down == why
	s.published.heard[p.name] = heard{p.report, why}
	s.mu.Unlock()
	if !known {
		s.showLeaders()
		s.options.Log.Warn("a node is down", zap.String("node", p.name), zap.String("cause", why))
		s.options.Changed()
	}
}
