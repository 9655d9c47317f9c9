package replicated

import (
	"slices"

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
	// reached is where its log of each shard ended, when it last said.
	reached []position
}

func (p *peer) live() bool { return p.silent < silenceTicks }

func (p *peer) note(r *report) {
	p.report, p.silent = r, 0
	for shard, replica := range r.replicas {
		if shard == len(p.reached) {
			p.reached = append(p.reached, position{})
		}
		if replica.id != 0 {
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
	// While the sender has no cluster.
	nonce   uint64
	hasData bool
	// While the receiver has none.
	identity *identity

	room      int64 // the largest batch that it would take, or -1
	overdrawn int64 // the least overdraft that it would grant
	leaving   bool
	replicas  []replicaReport
}

type replicaReport struct {
	id, term        uint64 // the id is 0 while it is loading
	last            position
	commit, applied uint64
	// match is how much of the log the leader takes the receiver to have.
	match                                 uint64
	leads, voter, unsound, doubt, pulling bool
}

func (s *Store) peer(name string) *peer {
	if i := slices.IndexFunc(s.peers, func(p *peer) bool { return p.name == name }); i >= 0 {
		return s.peers[i]
	}
	return nil
}

func (s *Store) peerOf(raftID uint64) *peer { return s.peer(s.record.nodeOf(raftID)) }

func (s *Store) ownReport() *report {
	own := &report{room: s.room.largest, overdrawn: s.room.overdrawn, leaving: s.leaving, replicas: make([]replicaReport, len(s.replicas))}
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
		if own.identity = nil; s.record.formed() && (p.report == nil || p.report.nonce != 0) {
			own.identity = &s.record.identity
		}
		for i, r := range s.replicas {
			own.replicas[i].match = r.matchOf(p)
		}
		s.send(p, false, own)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.published.reports[s.options.Node] = own
}

func (s *Store) takeReport(from *peer, cluster uint64, r *report) {
	if s.record.formed() && cluster != 0 && cluster != s.record.Cluster {
		s.markDown(from, stranger)
		return
	}
	wasLive := from.live()
	from.note(r)
	s.mu.Lock()
	s.published.reports[from.name] = r
	delete(s.published.down, from.name)
	s.mu.Unlock()
	if !wasLive {
		s.options.Log.Info("a node is up", zap.String("node", from.name))
		s.gossip()
		s.options.Changed()
	}
	if !s.record.formed() {
		s.form(r)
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
	known := s.published.down[p.name] == why
	s.published.down[p.name] = why
	s.mu.Unlock()
	if !known {
		s.options.Log.Warn("a node is down", zap.String("node", p.name), zap.String("cause", why))
		s.options.Changed()
	}
}
