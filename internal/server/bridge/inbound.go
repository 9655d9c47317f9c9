package bridge

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"actormq/actors"
	"actormq/internal/base/message"
	"actormq/internal/base/pack"
	"actormq/internal/server/bridge/link"
	"actormq/internal/server/config"
)

// fingerprint knows a message again when the remote side repeats it.
type fingerprint [sha256.Size]byte

func fingerprintOf(m *message.Message) fingerprint {
	hash := sha256.New()
	_, _ = hash.Write(m.To.Append(nil))
	for _, p := range m.Head().Properties {
		_, _ = hash.Write(pack.Text(pack.Text(nil, p.Name), p.Value.String()))
	}
	_, _ = hash.Write(m.Body)
	return fingerprint(hash.Sum(nil))
}

var errNoLongerWanted = errors.New("no entry of the bridge's in covers it any more")

// publish gives the group a message that has come in, and confirms it once it is on disk.
func (c *connection) publish(m *message.Message, receipt link.Receipt) {
	if c.cause != nil {
		return
	}
	confirm := func() { c.receipts = append(c.receipts, receipt) }
	refusal := errNoLongerWanted
	if i := slices.IndexFunc(c.plan.in, func(in config.Mapping) bool { return covers(in.Remote, m.To) }); i >= 0 {
		remote := m.To
		m.To = c.plan.in[i].ToLocal(remote)
		refusal = c.marks.mark(m, m.To, remote)
	} else if m.To.IsZero() { // the link could not read it, and its receipt says so
		refusal = errors.New("a message could not be read")
	}
	if errors.Is(refusal, errReturned) {
		c.bridge.record.returned.Add(1)
		c.client.After(confirm)
		return
	}
	if refusal == nil {
		refusal = c.foresee(m)
	}
	sent := m.Clone() // the broker may change it
	if refusal != nil {
		c.bridge.record.noteRefusal(refusal, c.bridge.now())
		if !m.Persistent {
			c.client.After(confirm)
			return
		}
		m = c.deadLetterOf(m, refusal)
	}
	c.client.Publish(actors.Send{Msg: m, Done: func(err error) {
		if err != nil { // all that follows it is refused too, and comes again
			if link.RefusedForGood(err) && sent.Persistent {
				c.doubts.incoming, c.doubts.refusal = fingerprintOf(sent), err
			}
			c.Close(fmt.Errorf("the group refused a message: %w", err))
			return
		}
		if c.proved(); refusal == nil {
			c.bridge.record.received.Add(1)
		}
		confirm()
	}})
}

// foresee says why the group would refuse a message for good, as far as that is known before it is sent.
func (c *connection) foresee(m *message.Message) error {
	if d := &c.doubts; d.refusal != nil && d.incoming == fingerprintOf(m) {
		refusal := d.refusal
		d.refusal = nil
		return refusal
	}
	return cmp.Or(c.client.CheckSend(m.To), c.client.CheckSize(m))
}

func (c *connection) deadLetterOf(m *message.Message, cause error) *message.Message {
	h := m.Edit()
	if m.To.Check() == nil {
		h.Original = m.To
	}
	m.To, m.Retain, m.Expires = message.QueueNamed(actors.DefaultDeadLetterQueue), false, 0
	h.Properties.Delete(message.ScheduledDelay, message.ScheduledPeriod, message.ScheduledRepeat, message.ScheduledCron, marksProperty)
	h.Properties.Set(message.FailureCause, message.StringValue(fmt.Sprintf("the bridge %s could not bring it in: %s", c.plan.Name, describe(cause))))
	return m
}
