package replicated

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"actormq/internal/base/host"
	"actormq/persistence"
	"actormq/persistence/replicated/layout"
)

// ErrIncomplete says that a node's records cannot stand alone.
var ErrIncomplete = errors.New("this node was still copying its records from the others, or they are damaged")

// ErrPartial says that some shards are only on other nodes.
var ErrPartial = errors.New("this node holds only some of the cluster's shards")

type detachStage int

const (
	attached  detachStage = iota
	gathering             // the groups' records, from the logs and from under their aliases
	clearing              // all else
)

// detachment is the work of Detach.
type detachment struct {
	host   host.Host
	local  Local
	record nodeRecord
}

// Detach makes the local store of a node that is not running that of a single node. It applies all of its logs, since it cannot know
// how much of them the others committed. It blocks on the disk, and can be repeated. With ErrIncomplete or ErrPartial it has changed nothing.
func Detach(h host.Host, local Local) error {
	records, err := local.Open(nodeGroup)
	if err != nil {
		return err
	}
	d := detachment{host: h, local: local}
	if d.record, err = readNodeRecord(records); err != nil {
		return err
	}
	// Once it gathers, the records may hold what the cluster never committed, so they must not be a replica again.
	for steps := []func() error{d.check, d.gather}; d.record.formed() && d.record.Detaching < clearing; {
		if err := steps[d.record.Detaching](); err != nil {
			return err
		}
		d.record.Detaching++
		if err := persistence.Commit(h, records, d.record.batch()); err != nil {
			return err
		}
	}
	return d.clear()
}

// Salvage is Detach for a repaired copy of a store, which may lack any record. It returns the shards that it knows to lack some.
func Salvage(h host.Host, local Local) (incomplete []Shard, _ error) {
	records, err := local.Open(nodeGroup)
	if err != nil {
		return nil, err
	}
	groups, err := local.Groups()
	if err != nil {
		return nil, err
	}
	d := detachment{host: h, local: local}
	d.record, _ = readNodeRecord(records) // shard 0 has the layout too
	for _, group := range slices.Backward(groups) {
		if !private(group) || group == nodeGroup {
			continue
		}
		record, log, err := d.replica(group, replicaRecord{})
		if err == nil {
			err = d.apply(record, log)
		}
		if err != nil && !errors.Is(err, persistence.ErrDamaged) {
			return nil, err
		} else if err != nil || record.unsound || record.settled.index == 0 {
			incomplete = append(incomplete, Shard(logGroup(0)-group))
		}
	}
	if err := d.dropAliases(); err != nil {
		return nil, err
	}
	for shard := Shard(0); d.record.formed() && int(shard) < len(d.record.Layout.Shards); shard++ {
		if !d.record.Layout.Holds(d.record.Node, shard) {
			incomplete = append(incomplete, shard)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(incomplete))), d.clear()
}

func (d *detachment) replica(logGroup persistence.GroupID, first replicaRecord) (replicaRecord, entryLog, error) {
	disk, err := d.local.Open(logGroup)
	if err != nil {
		return replicaRecord{}, entryLog{}, err
	}
	return readReplica(disk, first)
}

func (d *detachment) eachReplica(visit func(Shard, replicaRecord, entryLog) error) error {
	for shard := range Shard(len(d.record.Layout.Shards)) {
		record, log, err := d.replica(logGroup(shard), d.record.firstRecord(shard))
		if err == nil {
			err = visit(shard, record, log)
		}
		if err != nil {
			return fmt.Errorf("shard %d: %w", shard, err)
		}
	}
	return nil
}

func (d *detachment) check() error {
	if own := d.record.Layout.Node(d.record.Node); own == nil || own.Number != d.record.Number {
		return ErrRemoved
	}
	return d.eachReplica(func(shard Shard, record replicaRecord, log entryLog) error {
		handover := record.settled.handover
		for _, e := range log.entries {
			handover = max(handover, handoverOf(e))
		}
		switch l := d.record.Layout; {
		case !l.Holds(d.record.Node, shard):
			return ErrPartial
		case record.unsound || record.settled.index == 0 || handover < l.Shards[shard].Received || handover > l.Version:
			return ErrIncomplete
		}
		return nil
	})
}

func (d *detachment) gather() error {
	if err := d.eachReplica(func(_ Shard, record replicaRecord, log entryLog) error { return d.apply(record, log) }); err != nil {
		return err
	}
	return d.dropAliases()
}

func (d *detachment) apply(record replicaRecord, log entryLog) error {
	var rounds assembler
	for _, e := range log.between(record.settled.index, log.last().index) {
		writes, err := decodeRound(rounds.add(e))
		for i := 0; i < len(writes) && err == nil; i++ {
			err = d.commit(writes[i].Group, writes[i].Batch)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// dropAliases copies each group that was moved to under its own id.
func (d *detachment) dropAliases() error {
	h, err := d.local.Open(layout.Record)
	if err != nil {
		return err
	}
	committed, err := readLayout(h)
	latest := layout.Later(d.record.Layout, committed)
	if err != nil || latest == nil {
		return err
	}
	for _, group := range slices.Sorted(maps.Keys(latest.Aliases)) {
		if err := d.copy(latest.Aliases[group], group); err != nil {
			return err
		}
	}
	plain := *latest
	plain.Aliases, d.record.Layout = nil, &plain
	return nil
}

// clear deletes all that is no group's, the node's record last.
func (d *detachment) clear() error {
	groups, err := d.local.Groups()
	for _, stored := range groups {
		inUse := !Reserved(stored)
		if d.record.Layout != nil {
			_, inUse = d.record.Layout.GroupStoredAs(stored)
		}
		if err == nil && !inUse {
			err = d.empty(stored)
		}
	}
	return err
}

func (d *detachment) commit(group persistence.GroupID, batch persistence.Batch) error {
	h, err := d.local.Open(group)
	if err != nil {
		return err
	}
	return persistence.Commit(d.host, h, batch)
}

func (d *detachment) copy(from, to persistence.GroupID) error {
	source, err := d.local.Open(from)
	if err == nil {
		err = d.empty(to)
	}
	for r := (persistence.Range{Limit: pageEntries, MaxBytes: entryBytes}); err == nil; {
		var page []persistence.Entry
		if page, err = source.Scan(r); len(page) == 0 {
			break
		}
		r.From, err = persistence.After(page[len(page)-1].Key), d.commit(to, page)
	}
	return err
}

func (d *detachment) empty(group persistence.GroupID) error {
	h, err := d.local.Open(group)
	if err != nil {
		return err
	}
	cleared := make(chan error, 1)
	clearGroup(d.host, h, func(err error) { cleared <- err })
	host.Await(d.host, func() bool { return len(cleared) > 0 })
	return <-cleared
}
