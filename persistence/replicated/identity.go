package replicated

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"

	"actormq/persistence"
	"actormq/persistence/replicated/layout"
)

// The local store keeps the cluster's own records in the highest groups: the node's, a log for each shard, and layout.Record.
const nodeGroup persistence.GroupID = math.MaxUint32

var nodeKey = []byte{'n'}

func logGroup(shard Shard) persistence.GroupID { return nodeGroup - 1 - persistence.GroupID(shard) }

// Reserved reports whether a group of the local store holds the cluster's own records, and no messages.
func Reserved(group persistence.GroupID) bool { return group >= layout.Record }

// private reports whether a group of the local store is no replica of anything.
func private(group persistence.GroupID) bool { return group > layout.Record }

// identity says how a cluster began, and never changes.
type identity struct {
	Cluster  uint64    `json:"cluster"`  // 0 until it has formed
	Founders []founder `json:"founders"` // in the order of their numbers
	// FirstHomes has those of each shard.
	FirstHomes [][]string `json:"first_homes"`
	// Seed is the node whose data became the cluster's, if any.
	Seed string `json:"seed,omitempty"`
}

type founder struct {
	Name  string `json:"name"`
	Nonce uint64 `json:"nonce"`
}

// Name spells a cluster's number for people.
func Name(cluster uint64) string { return fmt.Sprintf("%016x", cluster) }

// membership is what a node has to know to take its part. Nodes pass it on to those whose layout is older.
type membership struct {
	identity
	Layout *layout.Layout `json:"layout"`
}

func (m *membership) formed() bool { return m.Cluster != 0 }

func (m *membership) sound() bool {
	return m.formed() && m.Layout != nil && m.Layout.Check() == nil && len(m.FirstHomes) == len(m.Layout.Shards)
}

func (m *membership) version() uint64 {
	if m.Layout == nil {
		return 0
	}
	return m.Layout.Version
}

// A Raft id is a nonce, and in its lowest byte the number of its node.
func raftID(nonce uint64, number int) uint64 { return nonce<<8 | uint64(number) }

// nodeOf returns "" for a replica on a node that has been removed.
func (m *membership) nodeOf(raftID uint64) string { return m.Layout.Named(int(uint8(raftID))) }

// nodeRecord is what a node stores of itself.
type nodeRecord struct {
	membership
	Node   string `json:"node"`
	Number int    `json:"number"`
	Nonce  uint64 `json:"nonce"`
	// Suspect says that it may have forgotten a write, and has not yet made up for that.
	Suspect bool `json:"suspect,omitempty"`
	// Detaching is how far a Detach has come.
	Detaching detachStage `json:"detaching,omitempty"`
}

func (r *nodeRecord) isFounder() bool { return slices.Contains(r.Founders, founder{r.Node, r.Nonce}) }

func (r *nodeRecord) isSeed() bool { return r.Seed == r.Node && r.isFounder() }

// ErrRemoved says that a node is no longer a member of its cluster.
var ErrRemoved = errors.New("this node has been removed from its cluster; to use it again, give it an empty data folder and add it")

// barred says why a node that reads formats up to this one cannot take part, or returns nil.
func (r *nodeRecord) barred(format int) error {
	switch own := r.Layout.Node(r.Node); {
	case own == nil || own.Number != r.Number:
		return ErrRemoved
	case format < r.Layout.Format:
		return errTooOld(r.Node, format, r.Layout)
	case r.Detaching != attached:
		return errors.New("a detach of the data folder was interrupted: run `broker cluster detach` again, or start this node with an empty folder")
	}
	return nil
}

func errTooOld(node string, format int, l *layout.Layout) error {
	return fmt.Errorf("the cluster stores format %d, and %.80q reads none after %d: upgrade it", l.Format, node, format)
}

// firstRecord is that of a replica which has stored none.
func (r *nodeRecord) firstRecord(shard Shard) replicaRecord {
	record, homes := replicaRecord{id: raftID(r.Nonce, r.Number)}, r.FirstHomes[shard]
	if !r.isFounder() || !slices.Contains(homes, r.Node) {
		return record
	}
	for i, f := range r.Founders {
		if slices.Contains(homes, f.Name) {
			record.settled.voters = append(record.settled.voters, raftID(f.Nonce, i+1))
		}
	}
	// The first state stands for entry 1. Where that is the seed's, the others have nothing, and must copy it.
	if r.Seed == "" || r.isSeed() {
		first := position{index: 1, term: 1}
		record.term, record.commit, record.base, record.settled.position = first.term, first.index, first, first
	}
	return record
}

func (r *nodeRecord) batch() persistence.Batch {
	value, _ := json.Marshal(r) // numbers and strings always encode
	return persistence.Batch{{Key: nodeKey, Value: value}}
}

func readNodeRecord(h persistence.Handle) (record nodeRecord, err error) {
	value, err := h.Get(nodeKey)
	if err == nil && value != nil && (json.Unmarshal(value, &record) != nil || record.formed() && !record.sound()) {
		return nodeRecord{}, fmt.Errorf("%w: the record of the node's cluster cannot be read", persistence.ErrDamaged)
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
