package replicated

import (
	"slices"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
	"go.uber.org/zap"

	"actormq/internal/base/rare"
	"actormq/persistence/replicated/layout"
)

// A leader brings its shard's members in line with the layout, one change at a time. A new home joins as a learner, votes once
// it has caught up, and only then does a former home leave. So a shard never has fewer copies than it had.

func (r *replica) layout() *layout.Layout { return r.store.record.Layout }

func (r *replica) placement() *layout.Placement { return &r.layout().Shards[r.shard] }

// fellows are the other nodes that may vote in the shard.
func (r *replica) fellows(yield func(*peer) bool) {
	for _, p := range r.store.peers {
		if r.placement().HeldBy(p.name) && !yield(p) {
			return
		}
	}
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

// majority reports whether most of these voters are this replica, or pass a test.
func (r *replica) majority(voters []uint64, passes func(id uint64, on *peer) bool) bool {
	count := 0
	for _, id := range voters {
		if p := r.store.peerOf(id); id == r.record.id || p != nil && p.live() && passes(id, p) {
			count++
		}
	}
	return 2*count > len(voters)
}

func (r *replica) hasOurLayout(_ uint64, p *peer) bool { return p.report.layout == r.layout().Version }

// mayChangeMembers keeps a leader whose layout is out of date from undoing what an earlier one did.
func (r *replica) mayChangeMembers() bool {
	return r.leading.term != nil && r.record.settled.index >= r.leading.changing && r.majority(r.applied.voters, r.hasOurLayout)
}

func (r *replica) reviewMembers() {
	if !r.mayChangeMembers() || slices.ContainsFunc(r.members(), r.review) || slices.ContainsFunc(r.store.peers, r.invite) {
		return
	}
	// A follower stores the commit index with the next entry. Until most have, they may still need a former home's vote.
	if !r.leading.announced && r.placement().Since != 0 && r.raft.Propose(nil) == nil {
		r.advance()
		r.leading.announced, r.leading.changing = true, r.log.last().index
	}
}

// review proposes the change that a member is due for, and reports whether there was one.
func (r *replica) review(id uint64) bool {
	p, voter := r.store.peerOf(id), slices.Contains(r.applied.voters, id)
	var other *replicaReport
	if p != nil && p.live() {
		other = p.of(r.shard)
	}
	home, reads := p != nil && r.placement().HasHome(p.name), p != nil && r.shard == 0
	rejoined := other != nil && other.id != id && r.store.peerOf(other.id) == p
	switch {
	case id == r.record.id: // it hands over first
		return false
	case rejoined && voter && len(r.applied.voters) < len(r.placement().Homes):
		return false // one at a time: of five, without two the quorum would be no majority of the homes
	case rejoined:
		r.logger.Info("a node rejoins as a new replica", zap.String("node", p.name))
		r.changeMember(pb.ConfChangeRemoveNode, id)
	case home:
		if voter || other == nil || other.unsound || !r.caughtUp(id) {
			return false
		}
		r.reach(rare.LearnerPromoted)
		r.changeMember(pb.ConfChangeAddNode, id)
	case voter && !r.canDoWithout(id):
		return false
	case reads && !voter:
		return false
	case reads:
		r.changeMember(pb.ConfChangeAddLearnerNode, id)
	default:
		r.reach(rare.MemberRemoved)
		r.changeMember(pb.ConfChangeRemoveNode, id)
	}
	return true
}

func (r *replica) canDoWithout(voter uint64) bool {
	rest := slices.DeleteFunc(slices.Clone(r.applied.voters), func(id uint64) bool { return id == voter })
	return (r.homesVote() || r.store.peerOf(voter) == nil) && r.majority(rest, func(id uint64, p *peer) bool {
		other := p.of(r.shard)
		return other != nil && other.id == id && !other.unsound && r.caughtUp(id)
	})
}

func (r *replica) homesVote() bool {
	return !slices.ContainsFunc(r.placement().Homes, func(home string) bool {
		return !slices.ContainsFunc(r.applied.voters, func(id uint64) bool { return r.store.record.nodeOf(id) == home })
	})
}

// invite makes a learner of a node that should have a replica, and reports whether it did.
// The node has to know that it should, or it would delete what it is given.
func (r *replica) invite(p *peer) bool {
	other := p.of(r.shard)
	if r.shard != 0 && !r.placement().HasHome(p.name) || other == nil || !p.live() || !r.hasOurLayout(other.id, p) ||
		r.store.peerOf(other.id) != p || r.memberOn(p) != raft.None {
		return false
	}
	r.reach(rare.LearnerAdded)
	r.changeMember(pb.ConfChangeAddLearnerNode, other.id)
	return true
}

// changeMember makes one change. For two at once Raft would go through a joint configuration, which a progress cannot hold.
func (r *replica) changeMember(kind pb.ConfChangeType, id uint64) {
	if r.raft.ProposeConfChange(&pb.ConfChangeV2{Changes: []*pb.ConfChangeSingle{{Type: kind.Enum(), NodeId: new(id)}}}) == nil {
		r.advance()
		r.leading.announced, r.leading.changing = false, r.log.last().index
	}
}

// placed returns the layout's version if the shard no longer needs its former homes, or else 0.
func (r *replica) placed() uint64 {
	if r.leading.announced && r.mayChangeMembers() && r.homesVote() && len(r.applied.voters) == len(r.placement().Homes) &&
		(r.shard == 0 || len(r.applied.learners) == 0) {
		return r.layout().Version
	}
	return 0
}
