package replicated

import (
	"cmp"
	"slices"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
	"go.etcd.io/raft/v3/tracker"
	"go.uber.org/zap"

	"actormq/internal/base/rare"
)

// stallTicks with entries that the leader's own disk has not synced, or that the others do not take, make it give up the shard.
const stallTicks = 5 * silenceTicks

// leading is what a replica keeps for as long as it leads in one term.
type leading struct {
	number    uint64 // the term, or 0
	term      *term  // nil until all that earlier leaders committed is applied
	followers map[uint64]*follower

	commit    uint64 // at the last tick
	synced    position
	stalled   int // ticks for which its disk has synced nothing
	unheard   int // ticks for which what it has synced has not been committed
	transfers int
	// changing is the entry that changes the members, if there is one.
	changing uint64
	// announced says that an entry has followed the last such change.
	announced bool

	planner *planner // in shard 0
	moving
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
	if p := r.leading.planner; p != nil {
		p.end()
	}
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
	case l.term != nil:
		l.term.applied(r.applied.index)
	case r.layout().Version >= r.applied.handover: // or it would not know which group has left
		if l.term = newTerm(r, l.number); r.shard == 0 {
			r.startPlanner()
		}
		r.publish()
		if len(r.placement().Homes) < len(r.layout().Nodes) { // some nodes know of it only by reports
			r.store.loop.post(r.store.gossip)
		}
	}
}

func (r *replica) tickLeader() {
	l := &r.leading
	if l.stalled++; r.syncing == nil || r.synced != l.synced {
		l.stalled, l.synced = 0, r.synced
	}
	if l.unheard++; r.record.commit != l.commit || r.record.commit >= r.synced.index || !r.othersCouldLead() {
		l.unheard = 0
	} else if l.unheard >= stallTicks {
		r.resign()
		return
	}
	for _, id := range r.members() {
		r.tickFollower(id)
	}
	l.outflow.tick()
	r.measureFloor()
	r.reviewMembers()
	if l.term != nil { // before a transfer, during which Raft takes no entries
		l.term.propose()
	}
	r.handOverIfUnfit()
	l.commit = r.record.commit
	switch {
	case l.term == nil:
	case r.shard != 0:
		r.tickMove()
	case l.planner == nil:
		r.startPlanner()
	default:
		l.planner.plan()
	}
	if r.leads() {
		r.raft.Tick()
	}
}

// othersCouldLead reports whether the other voters that are up and whole make a majority.
func (r *replica) othersCouldLead() bool {
	voters := r.applied.voters
	able := slices.DeleteFunc(slices.Clone(voters), func(id uint64) bool {
		p := r.store.peerOf(id)
		if p == nil || !p.live() {
			return true
		}
		other := p.of(r.shard)
		return other == nil || other.id != id || other.unsound || other.pulling || other.doubt
	})
	return 2*len(able) > len(voters)
}

// resign is for a leader whose heartbeats get out, and whose entries do not. No follower can catch up for a transfer.
func (r *replica) resign() {
	r.logger.Warn("the other nodes are not taking this node's entries; it leaves the shard to them")
	r.stop()
	r.reloadAfter(unfitTicks*Tick, r.doubt != nil)
}

func (f *follower) tick() {
	if f.page != nil && f.page.resend != nil {
		resend := f.page.resend
		f.page.resend = nil
		resend()
	}
	if f.nudged = false; f.idle < pullTicks {
		f.idle++
	} else {
		f.page, f.cursor = nil, 0
	}
}

func (r *replica) tickFollower(id uint64) {
	f := r.follower(id)
	f.tick()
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
	r.floor = min(r.record.commit, cmp.Or(r.leading.outflow.cursor, r.record.commit))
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

func (r *replica) handOverIfUnfit() {
	if r.leads() && !r.fit() {
		r.transfer(func(*peer) bool { return true })
	}
}

// transfer hands the shard to the first fit home that may be chosen, unless a transfer is under way.
func (r *replica) transfer(choose func(*peer) bool) {
	if r.advance(); !r.leads() || r.raft.BasicStatus().LeadTransferee != raft.None {
		return
	}
	s := r.store
	// Replicas fill up together, so a lack of room must not keep a shard where it cannot work.
	// One that cannot work goes even to a node that would rather not lead.
	mustGo, nodes := r.mustHandOver(), r.placement().Homes
	if r.broken() {
		nodes = r.placement().Holders()
	}
	for i := range nodes {
		p := s.peer(nodes[(r.leading.transfers+i)%len(nodes)]) // another after one that failed
		if p == nil || p.silent > 2 || p.report.standing == Stopping || !choose(p) {
			continue
		}
		if unwilling := p.report.standing != Serving || r.layout().Node(p.name).Removing; unwilling && !r.broken() {
			continue
		}
		other := p.of(r.shard)
		if other == nil || other.unsound || other.doubt || other.pulling {
			continue
		}
		if (p.report.room >= 0 || mustGo) && slices.Contains(r.applied.voters, other.id) && r.caughtUp(other.id) {
			r.reach(rare.Transferred)
			r.leading.transfers += i + 1
			r.raft.TransferLeader(other.id)
			r.stepped = true
			return
		}
	}
}
