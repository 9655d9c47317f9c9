package replicated

import (
	"encoding/binary"
	"errors"
	"slices"

	"go.etcd.io/raft/v3"
)

// ErrNoLeader says that a shard had no leader with a majority for as long as the caller would wait.
var ErrNoLeader = errors.New("no leader could be reached")

// read is a question to the leader: how much was committed when it last knew that it leads.
type read struct {
	id    uint64
	index uint64 // the answer, or 0
	// confirmed is for the leader's own question, which ends with its term.
	confirmed func()
	// done is for one that waits until the answer is applied.
	done  func(error)
	ticks int
}

func (r *replica) askLeader(q *read) {
	if r.raft != nil {
		r.raft.ReadIndex(binary.BigEndian.AppendUint64(nil, q.id))
		r.stepped = true
	}
}

func (r *replica) addRead(q *read) {
	q.id = r.store.options.Random.Uint64()
	r.reads = append(r.reads, q)
	r.askLeader(q)
}

// confirmLeader calls confirmed if a majority shows that this replica still leads.
func (r *replica) confirmLeader(confirmed func()) { r.addRead(&read{confirmed: confirmed}) }

func (r *replica) catchUp(ticks int, done func(error)) { r.addRead(&read{done: done, ticks: ticks}) }

func (r *replica) confirmRead(state raft.ReadState) {
	i := slices.IndexFunc(r.reads, func(q *read) bool {
		return len(state.RequestCtx) == 8 && q.id == binary.BigEndian.Uint64(state.RequestCtx)
	})
	if i < 0 {
		return
	}
	if q := r.reads[i]; q.confirmed != nil {
		r.reads = slices.Delete(r.reads, i, i+1)
		q.confirmed()
	} else {
		q.index = state.Index
		r.finishReads()
	}
}

func (r *replica) finishReads() {
	r.endReads(nil, func(q *read) bool { return q.index != 0 && q.index <= r.record.settled.index && !r.lacksState() })
}

func (r *replica) failReads(pick func(*read) bool) { r.endReads(ErrNoLeader, pick) }

func (r *replica) endReads(outcome error, pick func(*read) bool) {
	r.reads = slices.DeleteFunc(r.reads, func(q *read) bool {
		ended := pick(q)
		if ended && q.done != nil {
			r.store.options.Host.Go(func() { q.done(outcome) })
		}
		return ended
	})
}

// tickReads asks again, since the question or its answer may have been lost, or have waited for a voter that has left.
func (r *replica) tickReads() {
	r.finishReads()
	r.failReads(func(q *read) bool {
		q.ticks--
		return q.done != nil && q.ticks < 0
	})
	for _, q := range r.reads {
		if q.index == 0 {
			r.askLeader(q)
		}
	}
}
