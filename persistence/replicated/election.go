package replicated

import (
	"slices"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
	"go.uber.org/zap"

	"actormq/internal/base/rare"
)

// Raft would draw its election timeouts from crypto/rand, which no seed repeats. So only a leader's
// Raft is ticked, and a follower decides for itself when its leader is lost and when to campaign.
const (
	// staggerTicks part the campaigns of a shard's replicas, so that they seldom split the vote.
	staggerTicks = 2
	// retryTicks is the least wait after a campaign. It doubles, up to maxRetryTicks, while votes take longer to be synced.
	retryTicks    = 3
	maxRetryTicks = 24
	// unfitTicks are left to the others by a replica that had better not lead.
	unfitTicks = 2 * silenceTicks
)

type election struct {
	leader uint64 // as last published
	silent int    // ticks since the leader was heard
	wait   int    // ticks until the next campaign, while there is no leader
	retry  int
	// Since it last had a leader, it has campaigned, or heard of a handover. One whose votes are slow ends in a campaign too.
	campaigned, handover bool
}

func (r *replica) leads() bool { return r.raft != nil && r.leader == r.record.id }

// noteRole follows a change of leader or of term.
func (r *replica) noteRole() {
	status := r.raft.BasicStatus()
	if r.leading.number != 0 && (status.RaftState != raft.StateLeader || status.GetTerm() != r.leading.number) {
		r.stepDown()
	}
	if status.RaftState == raft.StateLeader && r.leading.number == 0 {
		r.leading = leading{number: status.GetTerm(), followers: map[uint64]*follower{}}
	}
	if status.Lead != r.leader {
		if r.leader, r.silent = status.Lead, 0; r.leader == raft.None {
			r.wait = max(r.wait, r.campaignDelay())
		} else {
			if r.campaigned && !r.handover && r.leads() {
				r.store.noteElection(r.shard)
			}
			r.wait, r.retry, r.campaigned, r.handover = 0, 0, false, false
			r.logger.Debug("the shard has a leader", zap.String("node", r.store.record.nodeOf(r.leader)), zap.Uint64("term", status.GetTerm()))
		}
		if r.pull != nil {
			r.abandonPull("the leader changed")
		}
	}
	r.publish()
}

// heard is told of each message that Raft has been given.
func (r *replica) heard(m *raftMessage) {
	switch m.GetType() {
	case pb.MsgApp, pb.MsgHeartbeat:
		if m.GetFrom() == r.leader && m.GetTerm() == r.record.term {
			r.silent, r.floor = 0, m.floor
		}
	case pb.MsgTimeoutNow:
		r.handover = true
	case pb.MsgVote:
		r.handover = r.handover || len(m.GetContext()) > 0 // only the votes of a handover have one
		if r.raft.BasicStatus().GetVote() == m.GetFrom() {
			r.wait = silenceTicks
		}
	default:
	}
}

func (r *replica) tickElection() {
	if r.leader != raft.None {
		if r.silent++; r.silent >= silenceTicks {
			r.loseLeader()
		}
		return
	}
	if r.wait--; r.wait > 0 {
		return
	}
	if r.raft.BasicStatus().RaftState == raft.StateCandidate {
		r.retry = min(2*r.retry, maxRetryTicks)
	}
	r.retry = max(r.retry, retryTicks)
	if r.wait = r.retry + r.store.options.Random.IntN(r.retry); r.mayLead() && r.store.standing != Stopping {
		r.reach(rare.Campaigned)
		r.campaigned = true
		_ = r.raft.Campaign() // it cannot fail
	}
}

// loseLeader has the replica grant votes again. If the leader is alive, the others still refuse theirs.
func (r *replica) loseLeader() {
	_ = r.raft.ForgetLeader() // it cannot fail
	r.stepped = true
}

// planCampaign is for a replica that has just started. It gives a leader the time to be heard.
func (r *replica) planCampaign() { r.wait = staggerTicks + r.campaignDelay() }

// campaignDelay lets the shard's homes that are up campaign in turn.
func (r *replica) campaignDelay() (ticks int) {
	s := r.store
	for _, home := range r.placement().Homes {
		if p := s.peer(home); p == nil {
			break
		} else if p.live() && p.silent < silenceTicks/2 && p.report.standing == Serving {
			ticks += staggerTicks
		}
	}
	if !r.fit() {
		ticks += unfitTicks
	}
	return ticks
}

// mayLead reports whether it is safe. A replica that has no state would lead the others to delete theirs.
func (r *replica) mayLead() bool {
	return r.applied.index > 0 && !r.superseded() && slices.Contains(r.applied.voters, r.record.id) &&
		(r.doubt == nil || r.hasAllThatOthersHave(r.log.last()))
}

// fit reports whether the replica would lead as well as any.
func (r *replica) fit() bool { return !r.mustHandOver() && r.store.room.largest >= 0 }

func (r *replica) mustHandOver() bool {
	return r.broken() || r.store.leaving() || !r.placement().HasHome(r.store.options.Node)
}

func (r *replica) broken() bool { return r.record.unsound || r.leading.stalled >= stallTicks }
