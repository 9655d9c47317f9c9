package replicated

import (
	"math"
	"slices"

	pb "go.etcd.io/raft/v3/raftpb"
	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"

	"actormq/internal/base/rare"
)

// A write that a power cut tore looks the same as one that was synced, answered for, and damaged since. So a replica
// that has lost its last write may have forgotten a vote, or entries that the leader counted. It cannot simply take a new
// id, since a power cut may leave all nodes in doubt at once. Instead it takes no part until it has heard how far
// every other has come, and then helps to elect only a leader that has as much as each of them.

const (
	// nobody is the vote of a replica that may have given one, and no longer knows to whom.
	nobody = math.MaxUint64
	// rejoinTicks under a leader that does without it make a replica stop waiting for the others, and take a new id.
	rejoinTicks = 5 * silenceTicks
)

type doubt struct {
	led    int // ticks in a row for which another has claimed to lead
	saving bool
}

func (r *replica) tickDoubt() {
	switch {
	case r.doubt.saving:
	case r.raft == nil:
		r.awaitReports()
	case r.hasAllThatOthersHave(r.synced):
		r.doubt = nil
	}
}

func (r *replica) awaitReports() {
	record, last := &r.record, r.log.last()
	all, led := true, false
	var term, outrun uint64
	for p := range r.fellows {
		other := p.of(r.shard)
		if all = all && other != nil && p.report.layout <= r.layout().Version; other == nil {
			continue
		}
		term, led = max(term, other.term), led || other.leads && p.live()
		if other.leads && other.match > 0 && (last.term != other.term || last.index < other.match) {
			outrun = max(outrun, other.term)
		}
	}
	if r.doubt.led++; !led {
		r.doubt.led = 0
	}
	switch {
	case all && outrun >= max(term, record.term) && outrun > 0:
		// Only a new term makes a leader forget what it has counted.
		r.reach(rare.ElectionForced)
		r.logger.Warn("this node has lost entries that it had confirmed, and forces an election")
		record.term, record.vote = outrun+1, 0
	case all && (term > record.term || term == record.term && record.vote == 0):
		record.term, record.vote = term, nobody
	case all:
	case r.doubt.led >= rejoinTicks:
		r.reach(rare.DoubtGivenUp)
		r.logger.Warn("this node may have lost its last write, and not all others are up; it rejoins as a new replica")
		record.id, record.vote = r.newID(), 0
	default:
		return
	}
	r.doubt.saving = true
	r.save(nil, func() {
		if r.doubt.saving = false; !all { // it has a new id
			r.doubt = nil
		}
		r.takePart()
	})
}

// hasAllThatOthersHave reports whether a log that ends here is as up to date as every other replica's was lately.
func (r *replica) hasAllThatOthersHave(last position) bool {
	for p := range r.fellows {
		if int(r.shard) < len(p.reached) && !last.atLeast(p.reached[r.shard]) {
			return false
		}
	}
	return true
}

// uncounted reports whether the replica is a learner, with no entry in its log after one that may have made it a voter. What only it has
// was never committed. Since it cannot be elected either, a replica in doubt that waited for a log as long would wait for ever.
func (r *replica) uncounted() bool {
	if !slices.Contains(r.applied.learners, r.record.id) {
		return false
	}
	return !slices.ContainsFunc(r.log.between(r.applied.index, max(r.log.last().index-1, r.applied.index)), func(e *pb.Entry) bool {
		change := new(pb.ConfChangeV2)
		return e.GetType() != pb.EntryNormal && proto.Unmarshal(e.GetData(), change) == nil &&
			slices.ContainsFunc(change.GetChanges(), func(c *pb.ConfChangeSingle) bool {
				return c.GetType() == pb.ConfChangeAddNode && c.GetNodeId() == r.record.id
			})
	})
}

// foundForgotten is for a replica whose leader has counted entries that it lacks, as after a folder was put back from a copy.
func (r *replica) foundForgotten() {
	s := r.store
	r.logger.Error("this node has lost entries that it had confirmed; its data folder may be an earlier copy", zap.Uint64("last", r.log.last().index))
	s.saved.Suspect = true
	s.saveRecord(nil)
	r.doubt = new(doubt)
	r.stop()
	r.reloadAfter(Tick, true)
}

func (s *Store) endSuspicion() {
	if !s.saved.Suspect {
		return
	}
	for _, r := range s.replicas {
		if r.doubt != nil {
			return
		}
	}
	s.saved.Suspect = false
	s.saveRecord(nil)
}
