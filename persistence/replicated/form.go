package replicated

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"go.uber.org/zap"

	"actormq/internal/base/host"
	"actormq/internal/base/rare"
	"actormq/persistence"
)

// A cluster forms once all its nodes have met. The first by name then draws up its identity, and the others adopt that.
// Each node has a stored nonce, and the identity lists them. So a node that has lost its disk is not among the founders,
// and joins each shard under a new Raft id, which has promised nothing.

// The local store keeps the cluster's own records in the highest groups.
const (
	nodeGroup persistence.GroupID = math.MaxUint32

	// MaxNodes is what a Raft id has room for.
	MaxNodes  = 255
	maxShards = 1024
)

var nodeKey = []byte{'n'}

func logGroup(shard Shard) persistence.GroupID { return nodeGroup - 1 - persistence.GroupID(shard) }

// Reserved reports whether a group of the local store holds the cluster's own records, and no messages.
func Reserved(group persistence.GroupID) bool { return group >= logGroup(maxShards) }

// identity is the same on every node of a cluster.
type identity struct {
	Cluster  uint64    `json:"cluster"` // 0 until it has formed
	Shards   int       `json:"shards"`  // beside shard 0
	Founders []founder `json:"founders"`
	// Seed is the node whose data became the cluster's, if any.
	Seed string `json:"seed,omitempty"`
}

type founder struct {
	Name  string `json:"name"`
	Nonce uint64 `json:"nonce"`
}

func (id *identity) formed() bool { return id.Cluster != 0 }

func (id *identity) names() (names []string) {
	for _, f := range id.Founders {
		names = append(names, f.Name)
	}
	return names
}

// numberOf counts from 1.
func (id *identity) numberOf(node string) int {
	return 1 + slices.IndexFunc(id.Founders, func(f founder) bool { return f.Name == node })
}

// A Raft id is a nonce, and in its lowest byte the number of its node.
func raftID(nonce uint64, number int) uint64 { return nonce<<8 | uint64(number) }

func (id *identity) nodeOf(raftID uint64) string {
	if number := int(uint8(raftID)); number >= 1 && number <= len(id.Founders) {
		return id.Founders[number-1].Name
	}
	return ""
}

// nodeRecord is what a node stores of itself.
type nodeRecord struct {
	identity
	Node  string `json:"node"`
	Nonce uint64 `json:"nonce"`
	// Suspect says that it may have forgotten a write, and has not yet made up for that.
	Suspect bool `json:"suspect,omitempty"`
	// Detaching says that a Detach has begun to change its records.
	Detaching bool `json:"detaching,omitempty"`
}

func (s *Store) newNonce() uint64 { return 1 + s.options.Random.Uint64N(1<<48) }

func readNodeRecord(h persistence.Handle) (record nodeRecord, err error) {
	value, err := h.Get(nodeKey)
	if err == nil && value != nil && json.Unmarshal(value, &record) != nil {
		err = fmt.Errorf("%w: the record of the node's cluster cannot be read", persistence.ErrDamaged)
	}
	return record, err
}

// Member returns the name under which a local store belongs to a cluster, or "". It blocks on the disk.
func Member(local Local) (node string, err error) {
	h, err := local.Open(nodeGroup)
	if err != nil {
		return "", err
	}
	record, err := readNodeRecord(h)
	if !record.formed() {
		return "", err
	}
	return record.Node, err
}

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
		if s.hasData, err = s.clearLogs(groups); err != nil {
			return err
		}
		if r.Node != o.Node {
			r.Node, r.Nonce = o.Node, s.newNonce()
		}
	case r.Detaching:
		return errDetaching
	case r.Node != o.Node:
		return fmt.Errorf("the data folder is that of the node %q, and this is %q", r.Node, o.Node)
	case !slices.Equal(r.names(), o.Nodes):
		return fmt.Errorf("the data folder belongs to a cluster of the nodes %s, and the peers are %s", strings.Join(r.names(), ", "), strings.Join(o.Nodes, ", "))
	default:
		r.Suspect = r.Suspect || o.Torn
	}
	saved := make(chan error, 1)
	s.saveRecord(s.record, func(err error) { saved <- err })
	host.Await(o.Host, func() bool { return len(saved) > 0 })
	return <-saved
}

// clearLogs deletes those that a Detach left when it was cut short, and reports whether any other group has records.
func (s *Store) clearLogs(groups []persistence.GroupID) (hasData bool, _ error) {
	for _, group := range groups {
		if hasData = hasData || !Reserved(group); !Reserved(group) || group == nodeGroup {
			continue
		}
		h, err := s.options.Local.Open(group)
		if err == nil {
			err = empty(s.options.Host, h)
		}
		if err != nil {
			return false, err
		}
	}
	return hasData, nil
}

func (s *Store) saveRecord(record nodeRecord, done func(error)) {
	value, _ := json.Marshal(record) // numbers and strings always encode
	s.records.Submit(persistence.Batch{{Key: nodeKey, Value: value}}, func(_ persistence.Index, err error) { done(err) })
}

// form is called by a node that has no cluster, whenever another has reported.
func (s *Store) form(from *report) {
	o := &s.options
	switch {
	case s.saving:
	case from.identity != nil:
		s.adopt(*from.identity)
	case o.Node == o.Nodes[0]:
		s.found()
	}
}

// holders lists the nodes that have said that they hold a single node's data.
func (s *Store) holders() (names []string) {
	if s.hasData {
		names = append(names, s.options.Node)
	}
	for _, p := range s.peers {
		if p.live() && p.report.hasData {
			names = append(names, p.name)
		}
	}
	slices.Sort(names)
	return names
}

func (s *Store) found() {
	id := identity{Shards: s.options.Shards, Founders: []founder{{s.options.Node, s.record.Nonce}}}
	for _, p := range s.peers {
		if !p.live() || p.report.nonce == 0 {
			return
		}
		id.Founders = append(id.Founders, founder{p.name, p.report.nonce})
	}
	switch holders := s.holders(); len(holders) {
	case 0:
	case 1:
		rare.SeedAdopted.Reach(s.options.Host)
		id.Seed = holders[0]
	default:
		return
	}
	id.Cluster = max(s.options.Random.Uint64(), 1)
	s.adopt(id)
}

var errOwnData = errors.New("the data folder holds a single node's messages, and the cluster has formed without them: start this node with an empty folder")

var errNoneLeft = errors.New("this node has lost its store, and no other has the cluster's data either. " +
	"Save what is left with `broker cluster detach --salvage`, or start this node with an empty folder")

func (s *Store) adopt(id identity) {
	o := &s.options
	if !slices.Equal(id.names(), o.Nodes) {
		return // the link has refused such a node already
	}
	record := s.record
	record.identity, s.saving = id, true
	if s.hasData && !record.isSeed() {
		o.Fatal(errOwnData)
		return
	} else if o.Rejoins && record.isFounder() {
		o.Fatal(errNoneLeft)
		return
	}
	s.saveRecord(record, func(err error) {
		if err != nil {
			return // the local store has failed, which ends the process
		}
		s.loop.post(func() {
			s.record, s.saving, s.hasData = record, false, false
			o.Log.Info("this node is part of a cluster", zap.String("cluster", Name(id.Cluster)), zap.Bool("founder", record.isFounder()))
			s.startReplicas()
			s.gossip()
		})
	})
}

func (r *nodeRecord) isFounder() bool { return slices.Contains(r.Founders, founder{r.Node, r.Nonce}) }

func (r *nodeRecord) isSeed() bool { return r.Seed == r.Node && r.isFounder() }

// Name spells a cluster's number for people.
func Name(cluster uint64) string { return fmt.Sprintf("%016x", cluster) }

func (s *Store) startReplicas() {
	s.mu.Lock()
	s.published.cluster, s.published.shards = s.record.Cluster, make([]shardState, 1+s.record.Shards)
	s.mu.Unlock()
	s.replicas = make([]*replica, 1+s.record.Shards)
	for shard := range s.replicas {
		s.startReplica(Shard(shard), s.record.Suspect)
	}
	s.options.Changed()
}

// firstRecord is that of a replica which has stored none.
func (s *Store) firstRecord() replicaRecord {
	node := &s.record
	record := replicaRecord{id: raftID(node.Nonce, node.numberOf(node.Node))}
	if !node.isFounder() {
		return record
	}
	for i, f := range node.Founders {
		record.applied.voters = append(record.applied.voters, raftID(f.Nonce, i+1))
	}
	// The first state stands for entry 1. Where that is the seed's, the others have nothing, and must copy it.
	if node.Seed == "" || node.isSeed() {
		first := position{index: 1, term: 1}
		record.term, record.commit, record.base, record.applied.position = first.term, first.index, first, first
	}
	return record
}
