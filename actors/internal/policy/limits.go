package policy

import (
	"fmt"
	"time"

	"actormq/actors/internal/errs"
	"actormq/internal/base/message"
)

// Limits bound each client of a group. Zero means no bound.
type Limits struct {
	// MessageBytes bounds a message's body.
	MessageBytes int
	// KeepAlive is the longest that a client may choose, in whole seconds.
	KeepAlive time.Duration
	// ReceiveMaximum is how many of an MQTT 5 client's messages may await their answer.
	ReceiveMaximum uint16
	// These slow a client, but not a bridge.
	MessagesPerSecond, BytesPerSecond int64
	// QueuedMessages and QueuedBytes bound the backlog of an offline session whose policy has no bound of its own. Newer messages are dropped.
	QueuedMessages, QueuedBytes int64
}

// What may come beside the largest body: in a message, and in the frame that brings it.
const (
	headerAllowance = 64 << 10
	frameAllowance  = 256 << 10
)

// CheckSize says why a message is too large.
func (l *Limits) CheckSize(m *message.Message) error {
	switch {
	case l.MessageBytes == 0:
	case len(m.Body) > l.MessageBytes:
		return l.errLargeBody()
	case m.Size() > l.MessageBytes+headerAllowance:
		return fmt.Errorf("%w: with its headers it may have %d bytes", errs.ErrMessageTooLarge, l.MessageBytes+headerAllowance)
	}
	return nil
}

// CheckPartial says why the rest of a message need not be kept, once this much of it has come.
func (l *Limits) CheckPartial(bytes int) error {
	if l.MessageBytes > 0 && bytes > l.MessageBytes+frameAllowance {
		return l.errLargeBody()
	}
	return nil
}

func (l *Limits) errLargeBody() error {
	return fmt.Errorf("%w: its body may have %d bytes", errs.ErrMessageTooLarge, l.MessageBytes)
}

// AllowsKeepAlive reports whether a client may have this one, where 0 is none.
func (l *Limits) AllowsKeepAlive(period time.Duration) bool {
	return l.KeepAlive == 0 || period > 0 && period <= l.KeepAlive
}

// HasRate reports whether a client's sends are slowed.
func (l *Limits) HasRate() bool { return l.MessagesPerSecond > 0 || l.BytesPerSecond > 0 }

// TimeFor is how much of a client's time one message uses up.
func (l *Limits) TimeFor(m *message.Message) (d time.Duration) {
	if l.MessagesPerSecond > 0 {
		d = time.Second / time.Duration(l.MessagesPerSecond)
	}
	if l.BytesPerSecond > 0 {
		d = max(d, time.Duration(m.Size())*time.Second/time.Duration(l.BytesPerSecond))
	}
	return d
}
