package fleet

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"actormq/connectors/openwire/codec"
)

// An XA client is its own transaction manager, with a log that outlives its connections.

// branch is an XA transaction that is not over.
type branch struct {
	*transaction
	decision codec.Step // CommitTwoPhase or Rollback, once it has been made
	known    bool       // the broker has answered its end
	voted    bool       // the broker has said that it is prepared
}

// The codes of the XA specification that a client acts on.
const (
	xaReadOnly = 3
	xaUnknown  = "xaErrorCode:-4"
)

func (o *openWire) branchOf(tx *transaction) *branch {
	return pick(o.branches, 0, func(b *branch) bool { return b.transaction == tx })
}

// prepare ends a branch's work, and asks for the vote.
func (o *openWire) prepare(b *branch) {
	o.call("End", o.step(o.transactionID(b.transaction), codec.End), func(*codec.Response) {
		b.known = true
		o.vote(b)
	})
}

// vote asks for the broker's, and decides by that.
func (o *openWire) vote(b *branch) {
	o.call("Prepare", o.step(o.transactionID(b.transaction), codec.Prepare), func(r *codec.Response) {
		b.voted, b.decision = !failed(r), codec.Rollback
		if b.voted && !b.rollback {
			b.decision, b.Committed = codec.CommitTwoPhase, o.fleet.stamp()
		}
		if b.voted && r.Result == xaReadOnly {
			o.closeBranch(b)
		} else {
			o.decide(b)
		}
	})
}

// decide tells the broker the decision until that has taken it, or knows the branch no more.
func (o *openWire) decide(b *branch) {
	const again = 500 * time.Millisecond
	l := o.link
	o.call("Commit", o.step(o.transactionID(b.transaction), b.decision), func(r *codec.Response) {
		if !failed(r) || strings.HasSuffix(r.Exception.Text, xaUnknown) {
			o.closeBranch(b)
			return
		}
		o.lastCause = fmt.Sprintf("the broker said %.200q", r.Exception)
		o.fleet.loop.After(again, func() {
			if o.link == l {
				o.decide(b)
			}
		})
	})
}

func (o *openWire) closeBranch(b *branch) {
	o.branches = slices.DeleteFunc(o.branches, func(other *branch) bool { return other == b })
	o.ended(b.transaction, b.decision == codec.CommitTwoPhase)
}

// resumeBranches carries on, over a new connection, with those that the last one left. Without failover, one that has no
// decision rolls back. So does one that has consumed, if the broker may never have heard of it: a replay would look like a new branch.
func (o *openWire) resumeBranches() {
	for _, b := range o.branches {
		if b.Ending == 0 {
			b.Ending = o.fleet.stamp()
		}
		if o.class.Failover {
			o.replay(b)
		}
		if b.decision == 0 && (!o.class.Failover || b.acks > 0 && !b.known) {
			b.decision = codec.Rollback
		}
		if b.decision == 0 {
			o.prepare(b)
		} else {
			o.decide(b)
		}
	}
	if o.class.XA {
		o.recoverBranches()
	}
}

// replay repeats a branch's begin, its sends and any prepare that was answered, but none of its acknowledgements.
func (o *openWire) replay(b *branch) {
	id := o.transactionID(b.transaction)
	o.post("Begin", o.step(id, codec.Begin))
	for _, sent := range b.Copies {
		o.sendIn(b.transaction, sent)
	}
	if b.voted {
		o.post("End", o.step(id, codec.End))
		o.call("Prepare", o.step(id, codec.Prepare), func(*codec.Response) {})
	}
}

// recoverBranches rolls back those of the client's that it has given up, and that a lost connection has prepared since.
func (o *openWire) recoverBranches() {
	o.call("Recover", o.step(codec.TransactionID{}, codec.Recover), func(r *codec.Response) {
		for _, id := range r.Recovered {
			if id.Global == o.group.clientID(o.Name) && !slices.ContainsFunc(o.branches, func(b *branch) bool { return o.transactionID(b.transaction) == id }) {
				o.call("Rollback", o.step(id, codec.Rollback), func(*codec.Response) {})
			}
		}
	})
}
