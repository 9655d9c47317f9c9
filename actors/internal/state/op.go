package state

import (
	"cmp"

	"actormq/actors/backlog"
	"actormq/actors/internal/record"
	"actormq/actors/mail"
	"actormq/internal/base/message"
)

// Op is what else a send does, in the Txn that accepts or refuses it. The set is closed, and all are in this package:
// those below, and those of wills, scheduled messages, transactions and XA branches.
type Op interface {
	// admit adds what the op needs or frees to its unit's admission, or says what the unit meets.
	admit(*admission) error
	accepted(*Txn)
	refused(tx *Txn, cause error)
}

// noOp does nothing, for an Op to embed.
type noOp struct{}

func (noOp) admit(*admission) error { return nil }
func (noOp) accepted(*Txn)          {}
func (noOp) refused(*Txn, error)    {}

// Reply returns a send that answers in its turn, once all that the answer may rest on is on disk.
func Reply(done func(error), answer error) Send {
	return Send{Done: func(err error) { done(cmp.Or(err, answer)) }, Options: &Options{Op: awaitSync{}}}
}

type awaitSync struct{ noOp }

func (awaitSync) accepted(tx *Txn) { tx.needsBarrier = true }

// Notify sends a letter once its send has been accepted, and is on disk.
func Notify(to *mail.Ref, letter mail.Letter) Op { return notify{envelope: envelope{to, letter}} }

// NotifyScheduler is Notify for the group's scheduler.
func (g *Group) NotifyScheduler(letter mail.Letter) Op { return Notify(g.scheduler, letter) }

// NotifyInquiries is Notify for the actor that answers requests for statistics.
func (g *Group) NotifyInquiries(letter mail.Letter) Op { return Notify(g.inquiries, letter) }

type notify struct {
	noOp
	envelope
}

func (op notify) accepted(tx *Txn) { tx.afterCommit = append(tx.afterCommit, op.envelope) }

// BeginHandshake stores a QoS 2 handshake with the message that begins it.
func (e *Endpoint) BeginHandshake(h record.Handshake) Op {
	return beginHandshake{endpoint: e, handshake: h}
}

type beginHandshake struct {
	noOp
	endpoint  *Endpoint
	handshake record.Handshake
}

func (op beginHandshake) accepted(tx *Txn) { op.endpoint.SetHandshake(tx, op.handshake, true) }

// Announce stores, or deletes, who is connected along with the event that says so.
func Announce(event *message.Message, who record.Presence, connected bool) Op {
	return announce{event: event, who: who, connected: connected}
}

type announce struct {
	noOp
	event     *message.Message
	who       record.Presence
	connected bool
}

func (op announce) accepted(tx *Txn) {
	if op.connected {
		tx.batch.Put(op.who.Key(), op.who.Encode())
	} else {
		tx.batch.Delete(op.who.Key())
	}
}

func (op announce) refused(tx *Txn, cause error) {
	tx.record(op.event.To.String(), op.event, backlog.OverLimit, "a presence event found no room: "+cause.Error(), "")
	op.accepted(tx)
}
