package replicated

import (
	"fmt"
	"maps"
	"slices"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"actormq/internal/base/rare"
	"actormq/persistence"
	"actormq/persistence/commit"
)

// Committed rounds go to the local store with no sync of their own, since the log has them. Every so often they are
// settled: once they are synced the replica stores that they are applied, and may drop their entries.
const (
	settleDelay = 10 * time.Millisecond
	settleBytes = 1 << 20
)

// applier is the state of a replica's writes to its groups.
type applier struct {
	view    *view
	handed  uint64   // the last entry that Raft has given it
	applied progress // the last that ended a round
	rounds  assembler

	touched        map[persistence.GroupID]persistence.Handle // since the last sync
	unsettled      []*pb.Message                              // tell Raft that entries are applied
	unsettledBytes int
	timed, busy    bool // a timer will settle; a settlement is under way
}

func newApplier(r *replica) applier {
	r.spareBytes = weightOf(r.log.between(r.record.base.index, r.record.settled.index))
	return applier{
		view:   newView(r.store.options.Local, func(err error) { r.store.loop.post(func() { r.contain(func() { r.foundDamage(err) }) }) }),
		handed: r.record.settled.index, applied: r.record.settled,
	}
}

func (r *replica) apply(m *pb.Message) {
	for _, e := range m.GetEntries() {
		if err := r.applyEntry(e); err != nil {
			r.fail(fmt.Errorf("entry %d: %w", e.GetIndex(), err))
			return
		}
		if r.handed, r.unsettledBytes = e.GetIndex(), r.unsettledBytes+weight(e); !r.rounds.midRound() {
			r.applied.position = positionOf(e)
		}
	}
	r.unsettled = append(r.unsettled, m.GetResponses()...)
	r.planSettlement()
	r.noteApplied()
}

func (r *replica) applyEntry(e *pb.Entry) error {
	if err := r.applyRound(e); err != nil || e.GetType() == pb.EntryNormal {
		return err
	}
	change := new(pb.ConfChangeV2)
	if err := proto.Unmarshal(e.GetData(), change); err != nil {
		return err
	}
	members := r.raft.ApplyConfChange(change)
	r.applied.voters, r.applied.learners = members.GetVoters(), members.GetLearners()
	return nil
}

// applyRound applies all of an entry that Raft has no part in.
func (r *replica) applyRound(e *pb.Entry) error {
	s, begun := r.store, r.rounds.midRound()
	round := r.rounds.add(e)
	if begun && round != nil {
		r.reach(rare.RoundSplit)
	} else if begun && !r.rounds.midRound() {
		r.reach(rare.RoundCutOff)
	}
	if move := handoverOf(e); move > r.applied.handover {
		r.applied.handover = move
		s.loop.post(func() {
			r.contain(r.publish)
			s.gossip()
			s.hastenMove()
		})
	}
	writes, err := decodeRound(round)
	if err != nil || writes == nil {
		return err
	}
	r.view.add(writes)
	for _, w := range writes {
		if group, inUse := r.layout().GroupStoredAs(w.Group); inUse {
			s.options.Applied(commit.Write{Group: group, Batch: w.Batch})
		}
	}
	return r.write(writes...)
}

// write gives the local store batches that nobody waits for until the next syncGroups.
func (r *replica) write(writes ...commit.Write) error {
	for _, w := range writes {
		h, err := r.view.handle(w.Group)
		if err != nil {
			return err
		}
		if r.touched == nil {
			r.touched = map[persistence.GroupID]persistence.Handle{}
		}
		h.Submit(w.Batch, nil)
		r.touched[w.Group] = h
	}
	return nil
}

// syncGroups calls synced, on the loop, once all that has been written is on disk.
func (r *replica) syncGroups(synced func()) {
	touched, waiting := r.touched, len(r.touched)
	if r.touched = nil; waiting == 0 {
		r.store.loop.post(func() { r.contain(synced) })
	}
	for _, group := range slices.Sorted(maps.Keys(touched)) {
		touched[group].Barrier(func(err error) {
			r.later(err, func() {
				if waiting--; waiting == 0 {
					synced()
				}
			})
		})
	}
}

func (r *replica) planSettlement() {
	switch {
	case r.busy || len(r.unsettled) == 0:
	case r.unsettledBytes >= settleBytes:
		r.settle()
	case !r.timed:
		r.timed = true
		r.store.options.Host.AfterFunc(settleDelay, func() {
			r.later(nil, func() {
				if r.timed = false; !r.busy && len(r.unsettled) > 0 {
					r.settle()
				}
			})
		})
	}
}

func (r *replica) settle() {
	applied, newest, responses := r.applied, r.view.newest, r.unsettled
	r.busy, r.unsettled, r.unsettledBytes = true, nil, 0
	r.syncGroups(func() {
		r.spareBytes += weightOf(r.log.between(r.record.settled.index, applied.index))
		r.busy, r.record.settled = false, applied
		r.view.forgetThrough(newest)
		r.deliverAll(responses)
		r.measureFloor()
		r.truncate(true)
		r.finishReads()
		r.planSettlement()
		r.resumePull()
	})
}

// settled reports whether all that is known to be committed is in the local store.
func (r *replica) settled() bool {
	return !r.busy && len(r.unsettled) == 0 && r.handed == r.raft.BasicStatus().GetCommit()
}
