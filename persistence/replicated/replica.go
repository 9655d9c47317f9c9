package replicated

import (
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
	"go.uber.org/zap"

	"actormq/internal/base/rare"
	"actormq/persistence"
)

const (
	// inflightBytes may be on their way to one follower.
	inflightBytes = 8 << 20
	// applyingBytes may be committed and not yet in the local store. Past that, the leader confirms nothing.
	applyingBytes = 16 << 20
	reloadWait    = time.Second
)

// replica is one node's part in one shard. It is crash-only: after a failure another is loaded from the local store.
type replica struct {
	store  *Store
	shard  Shard
	logger *zap.Logger
	disk   persistence.Handle // of its logGroup

	// record is what the disk has, or is about to have.
	record replicaRecord
	log    entryLog
	raft   *raft.RawNode // nil until it takes part

	loaded, stopped bool
	stepped         bool // Raft may have something ready

	appender
	applier
	election
	leading  leading
	doubt    *doubt
	pull     *pull
	pullWait int // ticks
	reads    []*read
}

func (s *Store) startReplica(shard Shard, suspect bool) {
	r := &replica{store: s, shard: shard, logger: s.options.Log.With(zap.Int("shard", int(shard)))}
	if s.replicas[shard] = r; suspect {
		r.reach(rare.Doubted)
		r.doubt = new(doubt)
	}
	var err error
	if r.disk, err = s.options.Local.Open(logGroup(shard)); err != nil {
		r.fail(err)
		return
	}
	first := s.record.firstRecord(shard)
	r.disk.Barrier(func(err error) {
		s.options.Host.Go(func() {
			var record replicaRecord
			var log entryLog
			if err == nil {
				record, log, err = readReplica(r.disk, first)
			}
			if errors.Is(err, persistence.ErrDamaged) {
				r.discardLog(err)
			} else {
				r.later(err, func() { r.load(record, log) })
			}
		})
	})
}

// discardLog starts the replica anew, under an id that has promised nothing. It blocks on the disk.
func (r *replica) discardLog(cause error) {
	batch, err := allDeletions(r.disk)
	r.later(err, func() {
		r.reach(rare.LogDiscarded)
		r.logger.Error("this node's log is damaged; it rejoins as a new replica", zap.Error(cause))
		r.record = replicaRecord{id: r.newID(), unsound: true}
		r.save(batch, func() { r.load(r.record, entryLog{}) })
	})
}

func (r *replica) reach(branch rare.Branch) { branch.Reach(r.store.options.Host) }

func (r *replica) newID() uint64 {
	s := r.store
	return raftID(s.newNonce(), s.record.Number)
}

func (r *replica) load(record replicaRecord, log entryLog) {
	r.record, r.log, r.synced = record, log, log.last()
	r.store.logBytes += log.bytes
	switch r.applier = newApplier(r); {
	case r.dueToRevive():
		r.revive()
	case r.dueToVacate():
		r.vacate()
	default:
		if r.loaded = true; !r.held() {
			r.doubt = nil // it has nothing to forget
		}
		if r.doubt == nil {
			r.takePart()
		}
		r.publish()
	}
}

func (r *replica) takePart() {
	var err error
	r.raft, err = raft.NewRawNode(&raft.Config{
		ID: r.record.id, Storage: (*storage)(r), Applied: r.record.settled.index, Logger: raftLogger{r.logger.Sugar()},
		ElectionTick: silenceTicks, HeartbeatTick: 1,
		PreVote: true, CheckQuorum: true, DisableProposalForwarding: true, StepDownOnRemoval: true, AsyncStorageWrites: true,
		MaxSizePerMsg: uint64(r.store.options.EntryBytes), MaxInflightMsgs: 256, MaxInflightBytes: inflightBytes, MaxCommittedSizePerReady: applyingBytes,
	})
	if err != nil {
		r.fail(err)
		return
	}
	r.planCampaign()
	r.stepped = true
}

// contain runs work unless the replica has stopped. Raft panics at what it cannot make sense of, which must not end the node.
func (r *replica) contain(work func()) {
	if r.stopped {
		return
	}
	defer func() {
		if reason := recover(); reason != nil {
			r.fail(fmt.Errorf("it panicked: %v\n%s", reason, debug.Stack()))
		}
	}()
	work()
}

// later goes on with work on the loop, or fails the replica. It is for callers that hold no lock.
func (r *replica) later(err error, work func()) {
	r.store.loop.run(func() {
		r.contain(func() {
			if err != nil {
				r.fail(err)
			} else {
				work()
			}
		})
	})
}

func (r *replica) fail(cause error) {
	stopped := r.stopped
	if r.stop(); stopped || errors.Is(cause, persistence.ErrClosed) {
		return
	}
	r.logger.Error("a replica failed, and is loaded again", zap.Error(cause))
	r.reloadAfter(reloadWait, r.doubt != nil)
}

func (r *replica) reloadAfter(wait time.Duration, suspect bool) {
	s := r.store
	s.options.Host.AfterFunc(wait, func() { s.loop.run(func() { s.startReplica(r.shard, suspect) }) })
}

func (r *replica) stop() {
	if r.stopped {
		return
	}
	r.stopped, r.loaded, r.raft, r.pull, r.leader = true, false, nil, nil, raft.None
	r.store.logBytes -= r.log.bytes
	if r.stepDown(); r.view != nil {
		r.view.close()
	}
	r.failReads(func(*read) bool { return true })
	r.publish()
}

func (r *replica) publish() {
	s := r.store
	state := shardState{leader: s.record.nodeOf(r.leader), term: r.leading.term, loaded: r.loaded, released: max(r.leading.released, r.applied.handover)}
	if r.leader == raft.None && (r.lacksState() || !r.placement().HasHome(s.options.Node)) {
		if leader := s.leaderOf(r.shard); leader != nil {
			state.leader = leader.name
		}
	}
	if r.loaded && r.held() && r.applied.handover >= r.placement().Received {
		state.view = r.view
	}
	s.publish(r.shard, state)
}

func (r *replica) report() replicaReport {
	if !r.loaded {
		return replicaReport{}
	}
	own := replicaReport{
		id: r.record.id, term: r.record.term, last: r.log.last(), commit: r.record.commit, applied: r.applied.index,
		placed: r.placed(), handover: r.applied.handover, cleared: r.leading.cleared,
		leads: r.leads(), voter: slices.Contains(r.applied.voters, r.record.id), unsound: r.lacksState(), doubt: r.doubt != nil,
		uncounted: r.uncounted(),
	}
	if r.pull != nil {
		own.pulling, own.copied = true, r.pull.copied
	}
	return own
}

func (r *replica) lacksState() bool { return r.record.unsound || r.applied.index == 0 }

func (r *replica) tick() {
	r.tickReads()
	if r.loaded && r.doubt != nil {
		r.tickDoubt()
	}
	if r.advance(); r.raft == nil {
		return
	}
	if r.dueToVacate() { // it was given records after it had been removed
		r.reload()
		return
	}
	if r.leads() {
		r.tickLeader()
	} else {
		r.tickElection()
		r.tickPull()
	}
	r.truncate(false)
	r.stepped = true
}

func (r *replica) receive(from *peer, c forShard) {
	if r.raft == nil {
		return
	}
	switch c := c.(type) {
	case *raftMessage:
		if c.GetTo() == r.record.id && r.store.peerOf(c.GetFrom()) == from && r.admits(from, c.Message) {
			r.step(c.Message)
			r.heard(c)
		}
	case *ask:
		r.answer(from, c)
	case *part:
		if in := r.leading.intake; in != nil {
			r.takeGroupPage(in, from, c)
		} else if r.pull != nil {
			r.takePage(r.pull, from, c)
		}
	}
}

// admits decides whether Raft is to see a message, which to its sender is as if it had been lost.
func (r *replica) admits(from *peer, m *pb.Message) bool {
	switch m.GetType() {
	case pb.MsgHeartbeat:
		if m.GetTerm() >= r.record.term && m.GetCommit() > r.log.last().index {
			r.foundForgotten()
			return false
		}
		if r.pull != nil {
			m.Commit = nil
		}
	case pb.MsgApp:
		return r.pull == nil && (len(m.GetEntries()) == 0 || r.hasRoomToAppend())
	case pb.MsgSnap:
		if r.pull == nil && r.pullWait == 0 && m.GetFrom() == r.leader {
			r.beginPull(from)
		}
		return false
	case pb.MsgPreVote, pb.MsgVote:
		if r.doubt != nil && !r.hasAllThatOthersHave(position{m.GetIndex(), m.GetLogTerm()}) {
			r.reach(rare.VoteWithheld)
			return false
		}
	case pb.MsgTimeoutNow:
		return r.pull == nil && r.mayLead()
	default:
	}
	return true
}

func (r *replica) step(m *pb.Message) {
	_ = r.raft.Step(m) // it refuses only answers from those that are no longer members
	r.stepped = true
}

func (r *replica) unlinked(p *peer, bulk bool) {
	if r.raft == nil {
		return
	}
	if r.pull != nil && r.pull.source == p {
		r.abandonPull("the link to the leader broke")
	}
	if in := r.leading.intake; in != nil && in.asked != nil && in.source == p {
		in.asked, in.waiting = nil, true
	}
	if id := r.memberOn(p); r.leads() && id != raft.None {
		r.raft.ReportUnreachable(id)
	} else if !bulk && r.store.peerOf(r.leader) == p {
		r.loseLeader()
	}
	r.stepped = true
}

// advance does what Raft has ready.
func (r *replica) advance() {
	for r.raft != nil && r.raft.HasReady() {
		ready := r.raft.Ready()
		r.noteRole()
		for _, m := range ready.Messages {
			switch {
			case r.raft == nil:
				return
			case m.GetTo() == raft.LocalAppendThread:
				r.append(m)
			case m.GetTo() == raft.LocalApplyThread:
				r.apply(m)
			default:
				r.deliver(m)
			}
		}
		for _, state := range ready.ReadStates {
			r.confirmRead(state)
		}
	}
	r.stepped = false
}

// deliver passes on a message that may leave now.
func (r *replica) deliver(m *pb.Message) {
	if m.GetTo() == r.record.id {
		r.step(m)
		return
	}
	to, bulk := r.store.peerOf(m.GetTo()), m.GetType() == pb.MsgApp
	if to == nil || bulk && r.spares(m) {
		return
	}
	c := &raftMessage{addressed: addressed{r.shard}, Message: m}
	if r.leads() {
		c.floor = r.floor
	}
	if !r.store.send(to, bulk, c) && bulk {
		r.raft.ReportUnreachable(m.GetTo())
	}
}

// raftLogger keeps Raft's running commentary at the debug level. The replica says what operators need.
type raftLogger struct{ *zap.SugaredLogger }

func (l raftLogger) Info(v ...any)                    { l.Debug(v...) }
func (l raftLogger) Infof(format string, v ...any)    { l.Debugf(format, v...) }
func (l raftLogger) Warning(v ...any)                 { l.Debug(v...) }
func (l raftLogger) Warningf(format string, v ...any) { l.Debugf(format, v...) }
