package openwire

import (
	"strings"
	"time"

	"actormq/actors"
	"actormq/connectors/openwire/codec"
	"actormq/internal/base/host"
	"actormq/internal/base/rare"
)

// A failover client hides a message that it has handed to the application before, and rejects it with this cause.
// That happens when the acknowledgement was lost with the connection, and the message is then done with.
//
// But it also happens in an INDIVIDUAL_ACKNOWLEDGE session, to a message that the application is still working on.
// In the other modes the client forgets such a message as it reconnects. It never tells the broker its mode,
// so a duplicate is held until the consumer's next acknowledgement shows it.
const duplicateCause = "Suppressing duplicate delivery"

// duplicateWait bounds that, since a held message may be what keeps a full queue's producers waiting.
const duplicateWait = 10 * time.Second

// duplicates is what a consumer knows for settling them.
type duplicates struct {
	harmless bool       // its session is not one that acknowledges individually
	timer    host.Timer // set while some are held
}

// suppress takes a poison acknowledgement if it is of a message that the client has hidden. It would hide a retry too.
func (c *consumer) suppress(ack *codec.MessageAck, span actors.Span) bool {
	entries := c.ledger.within(span)
	if !strings.HasPrefix(ack.Cause.Text, duplicateCause) {
		return false
	} else if len(entries) != 1 || !entries[0].cameAgain {
		c.RejectForGood(span, ack.Cause.String())
		return true
	}
	rare.DuplicateSuppressed.Reach(c.protocol.conn.Host())
	if c.prefetch == 0 { // the application is still waiting
		c.protocol.pull(&codec.MessagePull{Consumer: c.id, TimeoutMillis: c.lastTimeoutMillis})
	}
	if c.duplicatesAreHarmless() {
		c.Ack(span)
		return true
	}
	entries[0].suppressed = true
	if c.Received(span); c.duplicates.timer == nil {
		cause := ack.Cause.String()
		c.duplicates.timer = c.protocol.conn.AfterFunc(duplicateWait, func() {
			c.settleDuplicates(func(span actors.Span) { c.RejectForGood(span, cause) })
		})
	}
	return true
}

// The client remembers a queue's messages for the whole connection, so another of its sessions may be the one at work.
func (c *consumer) duplicatesAreHarmless() bool {
	return c.duplicates.harmless && !c.protocol.acksIndividually
}

// noteMode learns from an acknowledgement that consumes.
func (c *consumer) noteMode(ack *codec.MessageAck) {
	if ack.Kind == codec.AckIndividual && ack.Transaction.Kind == 0 {
		c.protocol.acksIndividually = true
	} else if c.duplicates.harmless = true; c.duplicatesAreHarmless() {
		c.settleDuplicates(c.Ack)
	}
}

func (c *consumer) settleDuplicates(settle func(actors.Span)) {
	if c.duplicates.timer == nil {
		return
	}
	c.duplicates.timer.Stop()
	c.duplicates.timer = nil
	for i := range c.ledger.entries {
		if e := &c.ledger.entries[i]; e.suppressed {
			e.suppressed = false
			settle(actors.One(e.tag))
		}
	}
}
