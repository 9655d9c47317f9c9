package client

import (
	"actormq/actors/internal/memory"
)

// A client's credit: it may have this much sent and not yet committed.
const (
	creditBytes = 1 << 20
	// While its sends are blocked at a limit it is read further, so that acknowledgements
	// and pings behind them still arrive.
	blockedCreditBytes = 16 << 20
)

// idle reports whether every send so far has been finished and answered.
func (p *publisher) idle() bool {
	return p.batch == nil && p.parked.Len() == 0 && p.client.endpoint.PendingBytes() == 0
}

// await reports whether a condition on the client's batches holds. If not, Flush is called again when one has finished.
func (p *publisher) await(condition func() bool) bool {
	if condition() {
		return true
	}
	p.client.endpoint.Watched.Store(true)
	return condition()
}

// Settled reports whether a subscription made or ended now would come after all of the client's
// sends. If not, Flush is called again when that may have changed. Sends blocked at a limit do not count.
func (p *publisher) Settled() bool {
	return p.await(func() bool { return p.idle() || p.client.endpoint.Blocked() })
}

// HasCredit reports whether more input may be read. If not, Flush is called again when that may have changed.
func (p *publisher) HasCredit() bool {
	c := p.client
	return !c.backedUp() && p.await(func() bool {
		pending, limit := c.endpoint.PendingBytes()+p.parkedBytes, int64(creditBytes)
		if c.endpoint.Blocked() {
			limit = blockedCreditBytes
		}
		if m := &c.group.Memory; m.UsedFor(memory.Inbound) > m.Limit()/4 && m.Pressure() == memory.AtLimit {
			limit = 1
		}
		if p.batch != nil {
			pending += p.batch.Bytes()
		}
		return pending < limit
	})
}

// Awaiting says whether the connection is still waiting on Settled or HasCredit.
func (p *publisher) Awaiting(waiting bool) {
	if c := p.client; !waiting && c.phase < closing && c.endpoint.Watched.Load() {
		c.endpoint.Watched.Store(false)
	}
}
