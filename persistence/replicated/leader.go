package replicated

import (
	"slices"

	"actormq/internal/base/rare"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
	"go.etcd.io/raft/v3/tracker"
	"go.uber.org/zap"
)

// stallTicks with entries that the leader's own disk has not synced make it hand over.
const stallTicks = 5 * silenceTicks

// leading is what a replica keeps for as long as it leads in one term.
type leading struct {
	number    uint64 // the term, or 0
	term      *term  // nil until all that earlier leaders committed is applied
	followers map[uint64]*follower

	commit  uint64 // at the last tick
	synced  position
	stalled int
	// changing is the entry that changes the members, if there is one.
	changing uint64
}

type follower struct {
	nudged bool // in this tick, with a message that has no entries
	// While it pulls a copy:
	page   *servedPage
	cursor uint64
	idle   int // ticks since it asked
}

func (r *replica) follower(id uint64) *follower {
	f := r.leading.followers[id]
	if f == nil {
		f = new(follower)
		r.leading.followers[id] = f
	}
	return f
}

func (r *replica) stepDown() {
	t := r.leading.term
	if r.leading = (leading{}); t != nil {
		r.publish()
		r.reach(rare.Deposed)
		t.end()
		r.failReads(func(q *read) bool { return q.confirmed != nil })
		r.logger.Debug("this node no longer leads the shard", zap.Uint64("term", t.number))
	}
}

// noteApplied opens the term once its first entry is applied, and confirms the round that waits.
func (r *replica) noteApplied() {
	switch l := &r.leading; {
	case l.number == 0 || r.applied.term != l.number:
	case l.term == nil:
		l.term = newTerm(r, l.number)
		r.publish()
	default:
		l.term.applied(r.applied.index)
	}
}

func (r *replica) tickLeader() {
	l := &r.leading
	if l.stalled++; r.syncing == nil || r.synced != l.synced {
		l.stalled, l.synced = 0, r.synced
	}
	for _, id := range r.members() {
		r.tickFollower(id)
	}
	r.measureFloor()
	r.reviewMembers()
	r.handOverIfUnfit()
	if l.commit = r.record.commit; l.term != nil {
		l.term.propose()
	}
	if r.leads() {
		r.raft.Tick()
	}
}

func (r *replica) tickFollower(id uint64) {
	f := r.follower(id)
	if f.nudged = false; f.idle < pullTicks {
		f.idle++
	} else {
		f.page, f.cursor = nil, 0
	}
	if p := r.store.peerOf(id); p != nil && f.idle >= silenceTicks/2 && r.progressOf(id).State == tracker.StateSnapshot {
		if other := p.of(r.shard); other == nil || !other.pulling {
			f.idle = 0
			r.raft.ReportSnapshot(id, raft.SnapshotFailure) // so that it is told again
		}
	}
}

// spares reports whether an append can be left out. Raft follows each commit with one that has no entries, which
// doubles the frames. Followers can wait for the next, except in shard 0, of which they keep a copy in memory.
func (r *replica) spares(m *pb.Message) bool {
	if len(m.GetEntries()) > 0 || r.shard == 0 || r.leading.number == 0 {
		return false
	}
	f := r.follower(m.GetTo())
	spared := f.nudged
	f.nudged = true
	return spared
}

func (r *replica) members() []uint64 { return slices.Concat(r.applied.voters, r.applied.learners) }

// memberOn returns the id under which a node is a member, or raft.None.
func (r *replica) memberOn(p *peer) uint64 {
	for _, id := range r.members() {
		if r.store.peerOf(id) == p {
			return id
		}
	}
	return raft.None
}

func (r *replica) progressOf(id uint64) (found tracker.Progress) {
	r.raft.WithProgress(func(other uint64, _ raft.ProgressType, p tracker.Progress) {
		if other == id {
			found = p
		}
	})
	return found
}

func (r *replica) matchOf(p *peer) uint64 {
	if !r.leads() {
		return 0
	}
	return r.progressOf(r.memberOn(p)).Match
}

func (r *replica) measureFloor() {
	if !r.leads() {
		return
	}
	r.floor = r.record.commit
	r.raft.WithProgress(func(id uint64, _ raft.ProgressType, p tracker.Progress) {
		if cursor := r.follower(id).cursor; cursor != 0 {
			p.Match = cursor
		}
		r.floor = min(r.floor, p.Match)
	})
}

// caughtUp reports whether a follower has all that was committed at the last tick.
func (r *replica) caughtUp(id uint64) bool {
	p := r.progressOf(id)
	return p.State == tracker.StateReplicate && p.Match >= r.leading.commit
}

// reviewMembers makes a learner of each node that has a new id, in place of its old one, and a voter of each learner that has caught up.
func (r *replica) reviewMembers() {
	if r.leading.term == nil || r.record.applied.index < r.leading.changing {
		return
	}
	for _, p := range r.store.peers {
		other, member := p.of(r.shard), r.memberOn(p)
		switch {
		case other == nil || !p.live() || r.store.peerOf(other.id) != p:
		case member == raft.None:
			r.reach(rare.LearnerAdded)
			r.changeMember(pb.ConfChangeAddLearnerNode, other.id)
			return
		case member != other.id && !r.canSpare(member):
		case member != other.id:
			r.logger.Info("a node rejoins as a new replica", zap.String("node", p.name))
			r.changeMember(pb.ConfChangeRemoveNode, member)
			return
		case slices.Contains(r.applied.learners, member) && !other.unsound && r.caughtUp(member):
			r.reach(rare.LearnerPromoted)
			r.changeMember(pb.ConfChangeAddNode, member)
			return
		}
	}
}

// canSpare reports whether a quorum would still be a majority of the nodes without this member. Of five, it would not be without two.
func (r *replica) canSpare(member uint64) bool {
	voters := r.applied.voters
	return !slices.Contains(voters, member) || (len(voters)-1)/2 >= len(r.store.options.Nodes)/2
}

// changeMember makes one change. For two at once Raft would go through a joint configuration, which a progress cannot hold.
func (r *replica) changeMember(kind pb.ConfChangeType, id uint64) {
	if r.raft.ProposeConfChange(&pb.ConfChangeV2{Changes: []*pb.ConfChangeSingle{{Type: kind.Enum(), NodeId: new(id)}}}) == nil {
		r.advance()
		r.leading.changing = r.log.last().index
	}
}

func (r *replica) handOverIfUnfit() {
	if r.leads() && !r.fit() {
		r.transfer(func(*peer) bool { return true })
	}
}

// transfer hands the shard to the first fit voter that may be chosen, unless a transfer is under way.
func (r *replica) transfer(choose func(*peer) bool) {
	if r.advance(); !r.leads() || r.raft.BasicStatus().LeadTransferee != raft.None {
		return
	}
	peers := r.store.peers
	for i := range peers {
		p := peers[(int(r.shard)+i)%len(peers)]
		other := p.of(r.shard)
		if other == nil || p.silent > 2 || p.report.leaving || other.unsound || other.doubt || other.pulling || !choose(p) {
			continue
		}
		if (p.report.room >= 0 || r.store.leaving) && slices.Contains(r.applied.voters, other.id) && r.caughtUp(other.id) {
			r.reach(rare.Transferred)
			r.raft.TransferLeader(other.id)
			r.stepped = true
			return
		}
	}
}
