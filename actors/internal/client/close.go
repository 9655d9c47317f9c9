package client

import (
	"errors"
	"io"
	"slices"
	"time"

	"actormq/actors/internal/errs"
	"actormq/actors/internal/record"
	"actormq/actors/internal/state"
	"actormq/internal/base/host"
)

// closeState is what a client keeps while it closes.
type closeState struct {
	cause  error
	linger host.Timer
	will   *record.Will // to be left with its session
	lost   bool         // a batch of its will never finish
}

// Lingering is how long the blocked sends of a client that simply hung up may go on waiting.
const Lingering = 10 * time.Second

// Close ends the client. Open transactions roll back, unacknowledged messages return, the
// will is published, and only then may another connection have the client id.
// cause is nil for a goodbye in good order.
func (c *Client) Close(cause error) {
	if c.phase >= closing {
		return
	}
	g, e, wasConnected, sending := c.group, &c.endpoint, c.phase == connected, !c.idle()
	if c.phase, c.closeState = closing, (&closeState{cause: cause}); g.Err() != nil {
		c.phase = gone
		return
	}
	g.Update(nil, func(tx *state.Txn) { tx.BeginClose(e) })
	c.transactions.rollBackAll()
	for _, consumer := range slices.Clone(c.open) {
		// While its commit is on the way it keeps its place, or a successor would overtake that.
		if !sending || !consumer.unacked.hasClaims() {
			consumer.Close(AllSeen)
		}
	}
	_ = c.Reserve(0)
	if wasConnected && e.Login.Will != nil {
		c.leaveWill()
	}
	if wasConnected && (c.announced || c.watched()) {
		c.announce(describeEnd(cause))
	}
	if sending && e.Login.Will == nil && (cause == nil || errors.Is(cause, io.EOF)) {
		c.closeState.linger = g.Host.AfterFunc(Lingering, c.giveUp)
	} else {
		c.giveUp()
	}
}

// leaveWill publishes the will as the client's last send, or leaves it with the session for later.
func (c *Client) leaveWill() {
	c.write(func(tx *state.Txn) {
		if now, later := c.endpoint.LeaveWill(tx, c.expiry); now != nil {
			c.enqueue(*now)
		} else {
			c.closeState.will = later
		}
	})
}

// giveUp may be called from anywhere.
func (c *Client) giveUp() { c.group.Update(nil, c.endpoint.GiveUp) }

// evict does nothing for a client that had the connection before.
func (c *Client) evict(cause error) {
	if c.phase != gone {
		c.wire.Close(cause)
		c.giveUp()
	}
}

func (c *Client) loseBatch() {
	c.wire.Close(errs.ErrInternal)
	if c.closeState != nil {
		c.closeState.lost = true
	}
}

func (c *Client) leave() {
	e, cause := &c.endpoint, c.closeState.cause
	for _, consumer := range slices.Clone(c.open) {
		consumer.Close(AllSeen)
	}
	c.flushWrites()
	if c.phase = gone; c.closeState.linger != nil {
		c.closeState.linger.Stop()
	}
	e.Watched.Store(false)
	parting := state.Parting{Expiry: c.expiry, Will: c.closeState.will, Departure: state.Departure{
		Client: record.ClipName(e.Name), At: c.group.Now(), Cause: record.Clip(describeEnd(cause)),
		Protocol: e.Login.Protocol, User: e.Login.User, Address: e.Login.Address, Dropped: e.Dropped.Load(),
	}}
	// A client with no id never comes back under its name, so it is worth remembering only if the broker closed it.
	parting.Listed = !c.refused && (e.Session != nil || cause != nil && !errors.Is(cause, io.EOF))
	c.group.Update(nil, func(tx *state.Txn) { tx.Leave(e, &parting) })
}

// Gone reports whether the client has closed and all its work is done.
// A late letter may still come, and must still be passed on.
func (c *Client) Gone() bool { return c.phase == gone }

func describeEnd(cause error) string {
	switch {
	case cause == nil:
		return record.Disconnected
	case errors.Is(cause, io.EOF):
		return record.ConnectionLost
	}
	return cause.Error()
}
