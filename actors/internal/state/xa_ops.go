package state

import (
	"slices"

	"actormq/actors/internal/record"
	"actormq/actors/internal/trace"
)

// prepareBranch stores a branch, if its sends would be admitted now.
type prepareBranch struct {
	*branch
	from *Producer
}

func (op prepareBranch) admit(a *admission) error {
	if op.aborted {
		return errBranchAborted
	}
	_ = op.work.admit(a)
	if len(op.sends) == 0 {
		return nil
	}
	if err := a.mayBegin(0); err != nil {
		return err
	}
	return op.measure(a, 0)
}

// measure judges the branch's sends as if they were to go now. Until they do, each is stored.
func (b *branch) measure(a *admission, exempt Exemption) error {
	a.forLater = true
	for _, s := range b.sends {
		s.Edit()
		s.Exempt = exempt
		before := a.diskBytes
		if err := a.measure(&s, true); err != nil {
			return err
		}
		a.diskBytes = max(a.diskBytes, before+s.storedBytes())
	}
	a.measureSteps()
	a.work, a.overflowBytes = 0, 0
	return nil
}

// storedBytes is what a send counts as in a prepared branch.
func (s *Send) storedBytes() int64 { return int64(s.Msg.Size()) + sendOverheadBytes }

func (op prepareBranch) accepted(tx *Txn) {
	stored := record.Prepared{Xid: op.xid, User: op.user}
	routed := slices.ContainsFunc(op.sends, func(s Send) bool { return s.forwarding > kept })
	for _, s := range op.sends {
		if stored.Sends = append(stored.Sends, s.Msg); routed {
			stored.Routed = append(stored.Routed, byte(s.forwarding))
		}
		if s.delivers() {
			tx.expectAt(s.Msg.To)
		}
	}
	for _, ack := range op.acks {
		if ack.Queue != nil && !ack.Slot.Volatile {
			stored.Acks = append(stored.Acks, record.Ack{Queue: ack.Queue.ID, Slot: ack.Slot})
		}
	}
	tx.batch.Put(record.PreparedKey(op.xid), stored.Encode())
	tx.g.xa.noteSends(tx, op.xid, op.sequences)
	op.keepRoom(tx, op.from)
}

func (op prepareBranch) refused(tx *Txn, cause error) {
	op.trace(tx.g, trace.RolledBack, cause.Error())
	op.close(tx, 0)
	op.rollBack(tx)
}

// keepRoom counts a prepared branch's record, and sets room aside for its commit.
func (b *branch) keepRoom(tx *Txn, from *Producer) {
	g := tx.g
	for i := range b.sends {
		b.storedBytes += b.sends[i].storedBytes()
	}
	a := admission{g: g, from: from, now: tx.Now, step: g.flow.stepBytes()}
	_ = b.measure(&a, Promised) // no limit applies to that
	g.disk.bytes += b.storedBytes
	g.retained.expect(b.sends, +1)
	b.stored, b.room = true, g.reserve(max(a.diskBytes-b.storedBytes, 0), a.queues)
	b.enter(branchPrepared)
}

// commitBranch commits an open branch in one phase.
type commitBranch struct{ *branch }

func (op commitBranch) accepted(tx *Txn) {
	tx.g.xa.noteSends(tx, op.xid, op.sequences)
	op.close(tx, committed)
	op.commit(tx)
}

func (op commitBranch) refused(tx *Txn, _ error) {
	op.close(tx, 0)
	op.rollBack(tx)
}

// endBranch commits or rolls back a prepared branch.
type endBranch struct {
	noOp
	branch *branch
	commit bool
}

func (op endBranch) accepted(tx *Txn) {
	b := op.branch
	tx.g.disk.bytes -= b.storedBytes
	tx.g.retained.expect(b.sends, -1)
	b.room.release(tx)
	tx.batch.Delete(record.PreparedKey(b.xid))
	for _, ack := range b.acks {
		if ack.Consumer == nil {
			delete(ack.Queue.pinned, ack.Slot.Pos)
		}
	}
	if op.commit {
		b.close(tx, committed)
		b.commit(tx)
	} else {
		b.close(tx, rolledBack)
		b.trace(tx.g, trace.RolledBack, "")
		b.rollBack(tx)
	}
}

func (op endBranch) refused(*Txn, error) { op.branch.enter(branchPrepared) }
