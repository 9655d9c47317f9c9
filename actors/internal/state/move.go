package state

import (
	"fmt"

	"actormq/actors/backlog"
	"actormq/actors/internal/record"
	"actormq/actors/internal/trace"
	"actormq/internal/base/message"
)

// Removals is one operator's action on the messages of a queue: it removes them, or moves them elsewhere.
type Removals struct {
	From   *Queue // it is in use by its actor meanwhile
	Reason backlog.Reason
	Cause  string

	moves  map[backlog.Position]move // planned, and yet to be written
	room   reservation               // for those
	ledger ledger
}

// move is a message on its way to a queue or, with none, through the scheduler.
type move struct {
	msg      *message.Message
	to       *Queue
	unrouted bool
}

// PlanMove finds room for a message that is to become m: with the subscriber at this address or, without one,
// at m's destination. It is the last chance to leave the message where it is.
func (r *Removals) PlanMove(tx *Txn, slot backlog.Slot, m *message.Message, subscriber string) error {
	m.Edit().Copy = tx.NumberCopy()
	to, err := placeFor(tx, m.To, subscriber)
	if err != nil {
		return err
	}
	from, size := sourceFrom(slot, m), int64(m.Size())
	if to == nil {
		from.bodyOf = nil
	}
	// It may take more in its new place: by a longer name, or since it was only a reference.
	grows := max(from.diskBytes()-slot.DiskBytes(), 0)
	if err = tx.g.limits.overDiskQuota(grows); slot.Shared == 0 && slot.Saved > 0 && grows > 0 { // a dead letter's headers, and no more
		err = tx.g.limits.roomToOverdraw(grows)
	}
	switch {
	case err != nil:
	case to == r.From:
		err = fmt.Errorf("it is in %s already", to)
	case to != nil:
		err = tx.g.limits.full(to, Amount{1, size})
	case subscriber != Unrouted:
		err = r.planPublish(tx, m)
	}
	if err != nil {
		return err
	}
	if r.moves == nil {
		r.moves = make(map[backlog.Position]move)
	}
	r.moves[slot.Pos] = move{m, to, subscriber == Unrouted}
	r.room.addMove(tx.g, grows, to, size)
	return nil
}

// planPublish finds room with each subscriber of a topic that has limits.
func (r *Removals) planPublish(tx *Txn, m *message.Message) error {
	routes, size := tx.Routes(m.To).Narrow(m, "", &tx.g.Selectors), int64(m.Size())
	for q := range tx.g.limitedAmong(routes, m.To) {
		if err := tx.g.limits.full(q, Amount{1, size}); err != nil {
			return err
		}
	}
	for q := range tx.g.limitedAmong(routes, m.To) {
		r.room.addCopy(tx.g, q.ID, size)
	}
	return nil
}

// placeFor returns the queue that a moved message goes to, or nil for all subscribers of a topic.
func placeFor(tx *Txn, to message.Destination, subscriber string) (*Queue, error) {
	switch {
	case subscriber == Unrouted:
		return nil, nil
	case subscriber != "":
		// Any sender can write the property that named it, so it has to be a subscriber of that topic.
		if q, _ := tx.QueueAt(subscriber); q != nil && q.Subscriber.grantFor(tx.g, to) != nil {
			return q, nil
		}
		return nil, fmt.Errorf("%s no longer subscribes to %s", subscriber, to)
	case !to.IsQueue():
		if len(tx.Routes(to).Routes) == 0 {
			return nil, fmt.Errorf("nobody subscribes to %s", to)
		}
		return nil, nil
	case to.Kind == message.Queue:
		return tx.EnsureQueue(to.Name)
	}
	return tx.QueueAt(to.String())
}

// Remove takes a message out, in one batch with its move if one was planned. It reports
// false if the new place has been deleted since, and the message went to the back of its queue.
func (r *Removals) Remove(tx *Txn, e *backlog.Entry) bool {
	q := r.From
	q.remove(tx, e.Slot)
	next, moved := r.moves[e.Pos]
	delete(r.moves, e.Pos)
	r.End(tx) // all that the room was for is in this batch
	x := record.RemovalOf(q.String(), e.Msg, r.Reason)
	switch x.Cause = r.Cause; {
	case !moved:
		q.totals.Dropped++
	case next.unrouted:
		x.MovedTo = next.msg.To.String()
		tx.schedule(next.msg, record.AtOnce(tx.Now))
	case next.to == nil:
		x.MovedTo = next.msg.To.String()
		tx.schedule(next.msg, record.Resend(tx.Now)) // which gives it a turn at admission, and at fan-out
	case next.to.deleted:
		tx.g.Trace.Step(tx.Now, trace.Step{ID: e.Msg.ID, Place: trace.In(q.Identity, e.Pos), Kind: trace.PassedOn})
		tx.add(q, sourceFrom(e.Slot, e.Msg), e.Grant)
		return false
	default:
		x.MovedTo = next.to.String()
		tx.add(next.to, sourceFrom(e.Slot, next.msg), next.to.Subscriber.grantFor(tx.g, next.msg.To))
	}
	tx.traceRemoval(trace.In(q.Identity, e.Pos), x)
	r.ledger.enter(tx, x)
	return true
}

// End gives up the room of moves that were planned and not made.
func (r *Removals) End(tx *Txn) { r.room.release(tx) }
