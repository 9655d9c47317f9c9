package replicated

import (
	"errors"
	"fmt"

	"actormq/internal/base/host"
	"actormq/persistence"
)

// ErrIncomplete says that a node's records cannot stand alone.
var ErrIncomplete = errors.New("this node was still copying its records from the others, or they are damaged")

// Detach makes the local store of a node that is not running that of a single node. It applies all of its
// logs, since it cannot know how much of them the others committed. It blocks on the disk, and can be repeated.
func Detach(h host.Host, local Local) error {
	records, err := local.Open(nodeGroup)
	if err != nil {
		return err
	}
	s := new(Store)
	if s.record, err = readNodeRecord(records); err != nil || !s.record.formed() {
		return err
	}
	logs := make([]persistence.Handle, 1+s.record.Shards)
	for shard := range logs {
		if logs[shard], err = local.Open(logGroup(Shard(shard))); err == nil {
			err = applyAll(h, local, logs[shard], s.firstRecord())
		}
		if err != nil {
			return fmt.Errorf("shard %d: %w", shard, err)
		}
	}
	// The node's record goes first, since the logs mean nothing without it.
	for _, handle := range append([]persistence.Handle{records}, logs...) {
		if err := empty(h, handle); err != nil {
			return err
		}
	}
	return nil
}

func applyAll(h host.Host, local Local, disk persistence.Handle, first replicaRecord) error {
	record, log, err := readReplica(disk, first)
	if err != nil {
		return err
	}
	if record.unsound || record.applied.index == 0 {
		return ErrIncomplete
	}
	var rounds assembler
	for _, e := range log.between(record.applied.index, log.last().index) {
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

func empty(h host.Host, group persistence.Handle) error {
	batch, err := clearing(group)
	if err != nil {
		return err
	}
	return persistence.Commit(h, group, batch)
}
