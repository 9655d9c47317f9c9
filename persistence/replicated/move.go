package replicated

import (
	"go.uber.org/zap"

	"actormq/internal/base/pack"
	"actormq/internal/base/rare"
	"actormq/persistence"
	"actormq/persistence/replicated/layout"
)

// A group moves to another shard in four steps, and runs until the second.
//
//  1. The new shard's leader pulls its records, as a replica pulls a snapshot, and commits them under another id.
//  2. The old shard's leader closes the group, and commits a handover entry. No later leader there opens it again.
//  3. Once the copy has reached that entry, the new shard commits a handover entry too, and the planner switches the layout.
//  4. Once every replica has the copy, the old shard's leader deletes the original.
//
// Each leader takes its step from the layout and its own log, so a new one carries on.

// maxRefusals in a row make a copy start again, since the old shard's log may no longer reach back to it.
const maxRefusals = 3 * silenceTicks

// moving is a leader's part in a move. Each number is that of a layout.Move.
type moving struct {
	intake   *intake
	outflow  follower // the other shard's leader, as it pulls
	released uint64
	// handover is the move whose part is done but for its entry.
	handover, proposed uint64
	clearing, cleared  uint64
}

// intake is the copying of a group into this shard.
type intake struct {
	fetch
	move   layout.Move
	target persistence.Handle

	cursor   uint64 // in the old shard's log
	from     []byte
	copied   bool // every record has come once
	waiting  bool // for the next tick
	refusals int
}

func (r *replica) tickMove() {
	m, l := r.layout().Move, &r.leading
	if l.intake != nil && l.intake.move != m {
		l.intake = nil
	}
	switch in := l.intake; {
	case m.Number == 0:
	case m.Switched:
		if m.Clearing && r.layout().ShardStoring(m.From) == r.shard && l.clearing != m.Number {
			r.clearRemains(m)
		}
	case l.handover == m.Number:
		r.proposeHandover()
	case r.layout().ShardStoring(m.To) != r.shard || r.applied.handover >= m.Number:
	case in == nil:
		r.beginIntake(m)
	case in.waiting, in.asked != nil && (in.overdue() || in.source != r.store.leaderOf(r.layout().ShardStoring(m.From))):
		r.askForGroup(in)
	}
}

// whileLeading returns a callback that goes on with work on the loop, unless the term has ended by then.
func (r *replica) whileLeading(work func(error)) func(error) {
	t := r.leading.term
	return func(err error) {
		r.later(nil, func() {
			if r.leading.term == t {
				work(err)
			}
		})
	}
}

// nextStep returns a callback that goes on with an intake. After an error the next tick begins another.
func (r *replica) nextStep(in *intake, step func(*intake)) func(error) {
	return r.whileLeading(func(err error) {
		if r.leading.intake == in && err != nil {
			r.leading.intake = nil
		} else if r.leading.intake == in {
			step(in)
		}
	})
}

func (r *replica) beginIntake(m layout.Move) {
	target, err := r.leading.term.open(m.To)
	if err != nil {
		return // the term has ended
	}
	r.reach(rare.MoveBegun)
	r.leading.intake = &intake{move: m, target: target}
	clearGroup(r.store.options.Host, target, r.nextStep(r.leading.intake, r.askForGroup))
}

func (r *replica) askForGroup(in *intake) {
	s, shard := r.store, r.layout().ShardStoring(in.move.From)
	in.source, in.asked = s.leaderOf(shard), nil
	// Once the group may be closed, the rest is little and must not wait.
	if in.waiting = in.source == nil || !in.copied && s.Room() != nil; !in.waiting {
		s.request(&in.fetch, &ask{addressed: addressed{shard}, move: in.move.Number, release: in.copied, cursor: in.cursor, group: in.move.From, from: in.from})
	}
}

func (r *replica) takeGroupPage(in *intake, from *peer, c *part) {
	page, err := r.store.assemble(&in.fetch, from, c)
	if err == nil && page != nil {
		err = in.write(page)
	}
	switch {
	case err != nil:
		if in.waiting, in.refusals = true, in.refusals+1; in.refusals == maxRefusals {
			r.reach(rare.MoveRestarted)
			r.logger.Warn("the copy of a group that is being moved has fallen behind, and starts again", zap.Error(err))
			r.leading.intake = nil
		}
	case page == nil:
	case in.copied && page.cursor.handover == in.move.Number:
		in.target.Barrier(r.nextStep(in, func(*intake) { r.handOver(in.move) }))
	default:
		in.target.Barrier(r.nextStep(in, r.askForGroup))
	}
}

func (in *intake) write(page *page) error {
	for _, round := range page.rounds {
		writes, err := decodeRound(round)
		if err != nil {
			return err
		}
		for _, w := range writes {
			if w.Group == in.move.From {
				in.target.Submit(w.Batch, nil)
			}
		}
	}
	if len(page.records) > 0 {
		in.target.Submit(page.records, nil)
		in.from = persistence.After(page.records[len(page.records)-1].Key)
	}
	in.cursor, in.refusals, in.copied = page.cursor.index, 0, in.copied || page.final
	return nil
}

// release closes a group for good, and has the handover entry follow its last write.
func (r *replica) release(m layout.Move) {
	l := &r.leading
	if l.released = max(l.released, r.applied.handover); l.released >= m.Number {
		return
	}
	r.reach(rare.GroupReleased)
	l.released = m.Number
	r.publish()
	if h, err := l.term.takeAway(m.From); err == nil {
		h.Barrier(r.whileLeading(func(err error) {
			if err == nil {
				r.handOver(m)
			}
		}))
	}
}

func (r *replica) handOver(m layout.Move) {
	r.leading.handover = m.Number
	r.proposeHandover()
}

// proposeHandover is tried again at each tick, since Raft refuses while it hands the shard over.
func (r *replica) proposeHandover() {
	if l := &r.leading; l.proposed != l.handover && r.raft.Propose(pack.Uint([]byte{handoverEntry}, l.handover)) == nil {
		l.proposed, r.stepped = l.handover, true
	}
}

func (r *replica) clearRemains(m layout.Move) {
	l := &r.leading
	if h, err := l.term.open(m.From); err == nil {
		l.clearing = m.Number
		clearGroup(r.store.options.Host, h, r.whileLeading(func(err error) {
			if err != nil {
				l.clearing = 0
			} else {
				l.cleared = m.Number
			}
		}))
	}
}
