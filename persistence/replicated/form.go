package replicated

import (
	"errors"
	"fmt"
	"slices"

	"go.uber.org/zap"

	"actormq/internal/base/rare"
	"actormq/persistence"
	"actormq/persistence/replicated/layout"
)

// A cluster forms once all its nodes have met. The first by name then draws up its identity, and the others adopt that.
// Each node has a stored nonce, and the identity lists them. So a node that has lost its disk is not among the founders,
// and joins each shard under a new Raft id, which has promised nothing. A node that is added later does the same.

const aloneTicks = 2 * silenceTicks

func (s *Store) newNonce() uint64 { return 1 + s.options.Random.Uint64N(1<<48) }

func (s *Store) loadRecord() (err error) {
	o := &s.options
	if s.records, err = o.Local.Open(nodeGroup); err != nil {
		return err
	}
	if s.record, err = readNodeRecord(s.records); err != nil {
		return err
	}
	switch r := &s.record; {
	case !r.formed():
		groups, err := o.Local.Groups()
		if err != nil {
			return err
		}
		s.hasData = slices.ContainsFunc(groups, func(g persistence.GroupID) bool { return !Reserved(g) })
		if r.Node != o.Node {
			r.Node, r.Nonce = o.Node, s.newNonce()
		}
	case r.Node != o.Node:
		return fmt.Errorf("the data folder is that of the node %q, and this is %q", r.Node, o.Node)
	default:
		if err := r.barred(o.Format); err != nil {
			return err
		}
		r.Suspect = r.Suspect || o.Torn
	}
	s.saved = s.record
	return persistence.Commit(o.Host, s.records, s.saved.batch())
}

// seeds lists the nodes that have said that they hold a single node's data.
func (s *Store) seeds() (names []string) {
	if s.hasData {
		names = append(names, s.options.Node)
	}
	for _, p := range s.peers {
		if p.live() && p.report.hasData {
			names = append(names, p.name)
		}
	}
	return names
}

// drawUp founds the cluster, if that is for this node to do and all the others are waiting for it.
func (s *Store) drawUp() {
	o := &s.options
	if s.saved.formed() || len(s.peers) > 0 && s.peers[0].name < o.Node {
		return
	}
	// One that has lost its disk may have been given company since it was the only peer. Those nodes are looking for it.
	if len(s.peers) == 0 && !s.hasData && s.ticks < aloneTicks {
		return
	}
	m := membership{identity: identity{Founders: []founder{{o.Node, s.record.Nonce}}}}
	nodes, format := []layout.Node{{Name: o.Node, Address: o.Peers[o.Node], Zone: o.Zone}}, o.Format
	for _, p := range s.peers {
		if !p.live() || p.report.nonce == 0 {
			return
		}
		m.Founders = append(m.Founders, founder{p.name, p.report.nonce})
		nodes, format = append(nodes, layout.Node{Name: p.name, Address: o.Peers[p.name], Zone: p.report.Zone}), min(format, p.report.Format)
	}
	switch seeds := s.seeds(); len(seeds) {
	case 0:
	case 1:
		rare.SeedAdopted.Reach(o.Host)
		m.Seed = seeds[0]
	default:
		return
	}
	m.Cluster, m.Layout = max(o.Random.Uint64(), 1), layout.New(nodes, o.Shards, o.Replicas, format, m.Seed)
	for _, p := range m.Layout.Shards {
		m.FirstHomes = append(m.FirstHomes, p.Homes)
	}
	s.learn(m)
}

var errOwnData = errors.New("the data folder holds a single node's messages, and the cluster has formed without them: start this node with an empty folder")

var errNoneLeft = errors.New("this node has lost its store, and no other has the cluster's data either. " +
	"Save what is left with `broker cluster detach --salvage`, or start this node with an empty folder")

// learn takes in a membership, if it is later than this node's. It comes into force once it is synced.
func (s *Store) learn(m membership) {
	next := s.saved
	switch own := m.Layout.Node(next.Node); {
	case s.refused || m.version() <= next.version():
		return
	case next.formed() && (m.Cluster != next.Cluster || len(m.FirstHomes) != len(next.FirstHomes)):
		return
	case next.formed():
		next.Layout = m.Layout
	case own == nil: // it has yet to be added
		return
	default:
		if next.membership, next.Number = m, own.Number; s.hasData && !next.isSeed() {
			s.refuse(errOwnData)
			return
		} else if s.options.Rejoins && next.isFounder() {
			s.refuse(errNoneLeft)
			return
		}
	}
	s.saved = next
	s.saveRecord(func() { s.enter(next) })
}

// saveRecord writes s.saved. synced, which may be nil, runs on the loop.
func (s *Store) saveRecord(synced func()) {
	s.records.Submit(s.saved.batch(), func(_ persistence.Index, err error) {
		if err == nil && synced != nil { // a failure of the local store ends the process
			s.loop.post(synced)
		}
	})
}

func (s *Store) refuse(cause error) {
	if !s.refused {
		s.refused = true
		s.options.Fatal(cause)
	}
}

// enter puts a record in force.
func (s *Store) enter(record nodeRecord) {
	o, earlier := &s.options, s.record.Layout
	if err := record.barred(o.Format); err != nil {
		s.refuse(err)
		return
	}
	s.record, s.hasData = record, false
	if s.showRecord(earlier); earlier == nil {
		o.Log.Info("this node is part of a cluster", zap.String("cluster", Name(record.Cluster)), zap.Bool("founder", record.isFounder()))
		s.startReplicas()
	} else {
		for _, r := range s.replicas {
			r.contain(func() { r.followLayout(earlier) })
		}
	}
	s.gossip()
	o.Changed()
}

// showRecord brings the peers, and what other tasks see, in line with the record.
func (s *Store) showRecord(earlier *layout.Layout) {
	l, names := s.record.Layout, s.options.names()
	if l != nil {
		names = l.Names()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	shown := &s.published
	if shown.membership, shown.number, shown.names = s.record.membership, s.record.Number, names; l != nil && shown.shards == nil {
		shown.shards, shown.commits = make([]shardState, len(l.Shards)), make([]commits, len(l.Shards))
	}
	var peers []*peer
	for _, name := range names {
		switch p := s.peer(name); {
		case name == s.options.Node:
		case p != nil && (earlier == nil || earlier.Node(name).Number == l.Node(name).Number):
			peers = append(peers, p)
		default:
			peers = append(peers, &peer{name: name, silent: silenceTicks})
		}
	}
	for _, p := range s.peers {
		if !slices.Contains(peers, p) {
			delete(shown.heard, p.name)
		}
	}
	s.peers = peers
}

func (s *Store) startReplicas() {
	s.replicas = make([]*replica, len(s.record.Layout.Shards))
	s.leaderless = make([]int, len(s.replicas))
	for shard := range s.replicas {
		s.startReplica(Shard(shard), s.record.Suspect)
	}
	s.options.Changed()
}
