package replicated

import (
	"errors"
	"fmt"
	"slices"

	pb "go.etcd.io/raft/v3/raftpb"

	"actormq/internal/base/host"
	"actormq/persistence"
)

// ErrIncomplete says that a node's records cannot stand alone.
var ErrIncomplete = errors.New("this node was still copying its records from the others, or they are damaged")

var errDetaching = errors.New("a detach of the data folder was interrupted: run `broker cluster detach` again, or start this node with an empty folder")

// Detach makes the local store of a node that is not running that of a single node. It applies all of its logs, since it cannot
// know how much of them the others committed. It blocks on the disk, and can be repeated. With ErrIncomplete it has changed nothing.
func Detach(h host.Host, local Local) error {
	s := new(Store)
	var err error
	if s.records, err = local.Open(nodeGroup); err != nil {
		return err
	}
	if s.record, err = readNodeRecord(s.records); err != nil {
		return err
	} else if !s.record.formed() {
		return forgetCluster(h, local)
	}
	tails := make([][]*pb.Entry, 1+s.record.Shards)
	for shard := range tails {
		var whole bool
		if tails[shard], whole, err = unapplied(local, logGroup(Shard(shard)), s.firstRecord()); err != nil {
			return fmt.Errorf("shard %d: %w", shard, err)
		} else if !whole {
			return ErrIncomplete
		}
	}
	// From here on the records may hold what the cluster never committed, so they must not be a replica again.
	s.record.Detaching = true
	saved := make(chan error, 1)
	s.saveRecord(s.record, func(err error) { saved <- err })
	host.Await(h, func() bool { return len(saved) > 0 })
	if err := <-saved; err != nil {
		return err
	}
	for shard, tail := range tails {
		if err := applyAll(h, local, tail); err != nil {
			return fmt.Errorf("shard %d: %w", shard, err)
		}
	}
	return forgetCluster(h, local)
}

// Salvage is Detach for a repaired copy of a store, which may lack any record. It returns the shards that it knows to lack some.
func Salvage(h host.Host, local Local) (incomplete []Shard, _ error) {
	groups, err := reservedGroups(local)
	if err != nil {
		return nil, err
	}
	for _, group := range groups {
		if group == nodeGroup {
			continue
		}
		tail, whole, err := unapplied(local, group, replicaRecord{})
		if err == nil {
			err = applyAll(h, local, tail)
		}
		if err != nil && !errors.Is(err, persistence.ErrDamaged) {
			return nil, err
		} else if err != nil || !whole {
			incomplete = append(incomplete, Shard(logGroup(0)-group))
		}
	}
	return incomplete, forgetCluster(h, local)
}

// unapplied returns the entries of a log that the local store may lack, and whether it has all that came before them.
func unapplied(local Local, logGroup persistence.GroupID, first replicaRecord) (tail []*pb.Entry, whole bool, _ error) {
	disk, err := local.Open(logGroup)
	if err != nil {
		return nil, false, err
	}
	record, log, err := readReplica(disk, first)
	if err != nil {
		return nil, false, err
	}
	return log.between(record.applied.index, log.last().index), !record.unsound && record.applied.index > 0, nil
}

func applyAll(h host.Host, local Local, entries []*pb.Entry) error {
	var rounds assembler
	for _, e := range entries {
		writes, err := decodeRound(rounds.add(e))
		for i := 0; i < len(writes) && err == nil; i++ {
			var group persistence.Handle
			if group, err = local.Open(writes[i].Group); err == nil {
				err = persistence.Commit(h, group, writes[i].Batch)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// reservedGroups lists those that may hold records: the node's own, and then the logs in the order of their shards.
func reservedGroups(local Local) ([]persistence.GroupID, error) {
	groups, err := local.Groups()
	slices.Reverse(groups)
	return slices.DeleteFunc(groups, func(group persistence.GroupID) bool { return !Reserved(group) }), err
}

// forgetCluster deletes the node's record first, since the logs mean nothing without it.
func forgetCluster(h host.Host, local Local) error {
	groups, err := reservedGroups(local)
	for i := 0; i < len(groups) && err == nil; i++ {
		var handle persistence.Handle
		if handle, err = local.Open(groups[i]); err == nil {
			err = empty(h, handle)
		}
	}
	return err
}

func empty(h host.Host, group persistence.Handle) error {
	batch, err := clearing(group)
	if err != nil {
		return err
	}
	return persistence.Commit(h, group, batch)
}
