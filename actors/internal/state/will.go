package state

import (
	"time"

	"actormq/actors/backlog"
	"actormq/actors/internal/policy"
	"actormq/actors/internal/record"
	"actormq/internal/base/message"
	"actormq/internal/base/rare"
)

func (e *Endpoint) willKey() []byte { return record.WillKey(e.group.Broker.Run, e.ID) }

// StoreWill stores the login's will, if it has one that it may send.
func (e *Endpoint) StoreWill(tx *Txn) {
	if will := e.Login.Will; will != nil && policy.Allows(e.Login.Access, policy.Write, will.Msg.To) {
		tx.batch.Put(e.willKey(), record.EncodeWill(e.Login.ClientID, will))
		e.storedWill = will.Msg
		tx.g.charge(costOfWill(will.Msg), +1)
	}
}

// DeleteWill undoes StoreWill.
func (e *Endpoint) DeleteWill(tx *Txn) {
	if e.storedWill != nil {
		tx.batch.Delete(e.willKey())
		tx.g.charge(costOfWill(e.storedWill), -1)
		e.storedWill = nil
	}
}

// SetWill replaces the will; nil withdraws it.
func (e *Endpoint) SetWill(tx *Txn, will *record.Will) {
	e.DeleteWill(tx)
	e.Login.Will = will
	e.StoreWill(tx)
}

// LeaveWill returns the will of a connection that is closing: as its last send, or for its Parting
// if it is delayed, by expiry at most. It returns neither for one that the login may not send.
func (e *Endpoint) LeaveWill(tx *Txn, expiry time.Duration) (now *Send, later *record.Will) {
	will := e.Login.Will
	delay := min(will.Delay, expiry)
	if e.Session.Queue(tx.View) == nil {
		delay = 0
	}
	m := e.willMessage(will, tx.Now+delay.Milliseconds())
	if err := tx.g.Settings().CheckSendToOne(m.To, e.Login.Access); err != nil {
		tx.record("client://"+e.Name, m, backlog.Denied, "its will: "+err.Error(), "")
		return nil, nil
	}
	if delay > 0 {
		return nil, &record.Will{Msg: m, Delay: delay}
	}
	send := publishWill{msg: m, of: e}.send()
	return &send, nil
}

// willMessage returns a will as it is published at this time.
func (p *Producer) willMessage(will *record.Will, due int64) *message.Message {
	m := will.Msg.Clone()
	if p.AssignID(m, due); will.Lifetime > 0 {
		m.Expires = due + will.Lifetime.Milliseconds()
	}
	return m
}

// orphanedWill is that of a client which was connected when the last run ended.
type orphanedWill struct {
	*record.Will
	key      []byte
	clientID string
}

// resume leaves the will with its session, whose client may be back in time, or returns its send.
func (w orphanedWill) resume(tx *Txn) []Send {
	rare.WillOrphaned.Reach(tx.g.Host)
	g := tx.g
	if q := g.sessionQueue(w.clientID); q != nil && min(w.Delay, q.attributes.Expiry) > 0 {
		a := &q.attributes
		a.WillDue = tx.Now + min(w.Delay, a.Expiry).Milliseconds()
		a.Will = g.System.willMessage(w.Will, a.WillDue)
		q.save(tx)
		g.reviewBy(q.row, a.WillDue)
		tx.batch.Delete(w.key)
		return nil
	}
	return []Send{publishWill{msg: g.System.willMessage(w.Will, tx.Now), key: w.key}.send()}
}

// publishWill forgets a will in the batch that publishes it, or records that it found no room.
type publishWill struct {
	noOp
	msg *message.Message
	// One of these says where it is stored.
	of        *Endpoint
	delayedIn *Queue
	key       []byte
}

// send does not block at a limit, since the next connection waits for it.
func (op publishWill) send() Send {
	return Send{Msg: op.msg, NoWait: true, Exempt: Overdraw, Options: &Options{Op: op}}
}

func (op publishWill) accepted(tx *Txn) {
	switch {
	case op.of != nil:
		op.of.DeleteWill(tx)
	case op.delayedIn != nil:
		rare.WillDelayed.Reach(tx.g.Host)
		op.delayedIn.attributes.Will, op.delayedIn.attributes.WillDue = nil, 0
		op.delayedIn.save(tx)
	default:
		tx.batch.Delete(op.key)
	}
}

func (op publishWill) refused(tx *Txn, cause error) {
	tx.record(op.msg.To.String(), op.msg, backlog.OverLimit, "a will found no room: "+cause.Error(), "")
	op.accepted(tx)
}
