package replicated

import (
	pb "go.etcd.io/raft/v3/raftpb"

	"actormq/internal/base/pack"
	"actormq/internal/base/rare"
	"actormq/persistence"
)

// diskLogBytes of applied entries stay on a replica's disk for another that lags. More would outlive
// the journal, and cost a write to Badger. A restart therefore leaves only these to catch up from.
const diskLogBytes = 1 << 20

// appender is the state of a replica's writes to its log.
type appender struct {
	synced position
	// syncing is the latest write that has not ended. What Raft has said since must not leave before it does.
	syncing *logWrite
	// floor is how much of the log every replica has, as far as the leader has said.
	floor uint64
	// spareBytes is the weight of the entries on disk that are applied.
	spareBytes int
}

type logWrite struct{ responses []*pb.Message }

// append stores what Raft must not forget, and then lets the answers go that rest on it.
func (r *replica) append(m *pb.Message) {
	record, entries := &r.record, m.GetEntries()
	mustSync := len(entries) > 0 || m.Snapshot != nil
	commit := record.commit
	if m.Term != nil {
		mustSync = mustSync || m.GetTerm() != record.term || m.GetVote() != record.vote
		record.term, record.vote, commit = m.GetTerm(), m.GetVote(), m.GetCommit()
	}
	var batch persistence.Batch
	if m.Snapshot != nil {
		var at progress
		at.read(pack.NewReader(m.Snapshot.GetData())) // this node wrote it, in finishPull
		batch = r.switchTo(at)
	}
	r.store.logBytes -= r.log.bytes
	if len(entries) > 0 {
		for _, replaced := range r.log.append(entries) {
			r.reach(rare.EntriesReplaced)
			batch.Delete(entryKey(replaced))
		}
	}
	r.store.logBytes += r.log.bytes
	bytes := 0
	for _, e := range entries {
		if bytes += weight(e); bytes > 2*entryBytes { // a batch that outgrew the journal's files would need room of its own
			record.commit = min(commit, e.GetIndex()-1)
			r.save(batch, nil)
			batch, bytes = nil, weight(e)
		}
		batch.Put(entryKey(e), entryValue(e))
	}
	switch record.commit = commit; {
	case mustSync:
		r.sync(batch, m.GetResponses())
	case r.syncing != nil:
		r.syncing.responses = append(r.syncing.responses, m.GetResponses()...)
	default:
		r.deliverAll(m.GetResponses())
	}
}

func (r *replica) sync(batch persistence.Batch, responses []*pb.Message) {
	write, last := &logWrite{responses}, r.log.last()
	r.syncing = write
	r.save(batch, func() {
		if r.synced = last; r.syncing == write {
			r.syncing = nil
		}
		r.deliverAll(write.responses)
	})
}

func (r *replica) deliverAll(messages []*pb.Message) {
	for _, m := range messages {
		r.deliver(m)
	}
}

// save writes the replica's record with a batch. synced, which may be nil, runs on the loop.
func (r *replica) save(batch persistence.Batch, synced func()) {
	batch.Put(replicaKey, r.record.encode())
	if synced == nil {
		r.disk.Submit(batch, nil) // a failure fails the next write too
	} else {
		r.disk.Submit(batch, func(_ persistence.Index, err error) { r.later(err, synced) })
	}
}

// dropLog forgets the entries, and returns the batch that deletes them.
func (r *replica) dropLog() (batch persistence.Batch) {
	for _, e := range r.log.between(r.record.base.index, r.log.last().index) {
		batch.Delete(entryKey(e))
	}
	r.store.logBytes -= r.log.bytes
	r.log, r.spareBytes = entryLog{}, 0
	return batch
}

// switchTo makes the records that are in place the replica's state, and returns the batch that deletes its log.
func (r *replica) switchTo(at progress) persistence.Batch {
	batch := r.dropLog()
	r.log.base = at.position
	r.record.base, r.record.settled, r.record.unsound = at.position, at, false
	r.applied, r.handed, r.rounds = at, at.index, assembler{}
	r.store.options.Replaced(r.shard)
	return batch
}

// truncate drops the applied entries that every replica has, and the oldest of the rest while they are over their bounds.
func (r *replica) truncate(recordChanged bool) {
	s, record := r.store, &r.record
	var batch persistence.Batch
	for _, e := range r.log.between(record.base.index, record.settled.index) {
		if e.GetIndex() > r.floor && r.spareBytes <= min(diskLogBytes, s.options.LogBytes) {
			break
		}
		batch.Delete(entryKey(e))
		record.base, r.spareBytes = positionOf(e), r.spareBytes-weight(e)
	}
	if batch != nil || recordChanged {
		r.save(batch, nil)
	}
	s.logBytes -= r.log.bytes
	for bound := s.options.LogBytes; r.log.base.index < record.base.index; r.log.dropFirst() {
		if r.log.base.index >= r.floor && (s.logBytes+r.log.bytes <= bound || r.log.bytes <= bound/len(s.replicas)) {
			break
		}
	}
	s.logBytes += r.log.bytes
}
