package replicated

import (
	"fmt"

	pb "go.etcd.io/raft/v3/raftpb"

	"actormq/internal/base/pack"
	"actormq/persistence"
	"actormq/persistence/keys"
)

// A replica's group in the local store holds one replicaRecord, and the entries that follow its base.
var replicaKey = []byte{'r'}

type replicaRecord struct {
	id                 uint64
	term, vote, commit uint64
	base               position
	// settled is how far the local store is known to have the groups' records. It may have later ones too.
	settled progress
	// unsound says that those records are damaged, or half copied.
	unsound bool
}

func (r *replicaRecord) encode() []byte {
	b := appendUints(make([]byte, 0, 96), r.id, r.term, r.vote, r.commit, r.base.index, r.base.term)
	return append(r.settled.appendTo(b), pack.Flags(r.unsound))
}

func (r *replicaRecord) read(fields *pack.Reader) {
	readUints(fields, &r.id, &r.term, &r.vote, &r.commit, &r.base.index, &r.base.term)
	r.settled.read(fields)
	fields.Flags(&r.unsound)
}

func (p *progress) appendTo(b []byte) []byte {
	b = appendUints(b, p.index, p.term, p.handover)
	for _, ids := range [...][]uint64{p.voters, p.learners} {
		b = appendUints(pack.Uint(b, uint64(len(ids))), ids...)
	}
	return b
}

func (p *progress) read(r *pack.Reader) {
	readUints(r, &p.index, &p.term, &p.handover)
	for _, ids := range [...]*[]uint64{&p.voters, &p.learners} {
		for range r.Count() {
			*ids = append(*ids, r.Uint())
		}
	}
}

func entryKey(e *pb.Entry) []byte { return keys.Of(keys.LogEntry, e.GetTerm(), e.GetIndex()) }

func entryValue(e *pb.Entry) []byte {
	switch {
	case e.GetType() != pb.EntryNormal:
		return append([]byte{membershipEntry}, e.GetData()...)
	case len(e.GetData()) == 0:
		return []byte{emptyEntry}
	}
	return e.GetData()
}

func storedEntry(stored persistence.Entry) *pb.Entry {
	e := &pb.Entry{Term: new(keys.Number(stored.Key, 0)), Index: new(keys.Number(stored.Key, 1))}
	switch stored.Value[0] {
	case emptyEntry:
	case membershipEntry:
		e.Type, e.Data = pb.EntryConfChangeV2.Enum(), stored.Value[1:]
	default:
		e.Data = stored.Value
	}
	return e
}

// readReplica returns a replica's record, or the given first one, and its log. It blocks on the disk.
func readReplica(h persistence.Handle, first replicaRecord) (record replicaRecord, log entryLog, err error) {
	value, err := h.Get(replicaKey)
	if err != nil {
		return record, log, err
	}
	if fields := pack.NewReader(value); value == nil {
		record = first
	} else if record.read(fields); fields.Err() != nil {
		return record, log, fmt.Errorf("%w: the replica's record cannot be read", persistence.ErrDamaged)
	}
	errGap := fmt.Errorf("%w: entries of the log are missing", persistence.ErrDamaged)
	log.base = record.base
	err = persistence.Each(h, keys.Of(keys.LogEntry), func(stored persistence.Entry) error {
		if len(stored.Key) != keys.MessageKeyBytes || keys.Number(stored.Key, 1) != log.last().index+1 {
			return errGap
		}
		log.append([]*pb.Entry{storedEntry(stored)})
		return nil
	})
	if record.commit = max(record.commit, record.settled.index); err == nil && (record.commit > log.last().index || record.settled.index < record.base.index) {
		err = errGap
	}
	return record, log, err
}

// allDeletions returns the one batch that deletes all of a group's records. It blocks on the disk.
func allDeletions(h persistence.Handle) (all persistence.Batch, _ error) {
	for from := []byte(nil); ; {
		batch, next, err := deletions(h, from)
		if batch == nil {
			return all, err
		}
		all, from = append(all, batch...), next
	}
}
