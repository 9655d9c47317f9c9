package client

import (
	"fmt"
	"time"

	"actormq/actors/internal/errs"
	"actormq/actors/internal/policy"
	"actormq/actors/internal/state"
	"actormq/internal/base/message"
)

// Throttled is a Wire that can stop reading. A client that is over its rate then takes none of its group's memory or time.
type Throttled interface {
	// Throttle reads no further frame until Client.RateWait is 0.
	Throttle()
}

// Limits returns those in force. The caller must not change them.
func (c *Client) Limits() *policy.Limits { return &c.group.Settings().Limits }

func checkKeepAlive(limits *policy.Limits, login *state.Login) error {
	switch chosen := time.Duration(login.FixedKeepAlive) * time.Second; {
	case chosen == 0 || limits.KeepAlive == 0:
	case login.FixedKeepAlive == state.NoKeepAlive:
		return fmt.Errorf("%w: the client has none, and needs one of %s at most", errs.ErrKeepAlive, limits.KeepAlive)
	case chosen > limits.KeepAlive:
		return fmt.Errorf("%w: it is %s, and may be %s at most", errs.ErrKeepAlive, chosen, limits.KeepAlive)
	}
	return nil
}

// CheckSize says why a message is too large for the group.
func (c *Client) CheckSize(m *message.Message) error {
	err := c.Limits().CheckSize(m)
	if err != nil && c.endpoint.Login.Bridge != "" && m.To == message.QueueNamed(policy.DefaultDeadLetterQueue) {
		return nil // that is where a bridge puts what was too large
	}
	return err
}

// CheckPartial says why the rest of a message need not be kept, once this much of it has come.
func (c *Client) CheckPartial(bytes int) error {
	if c.endpoint.Login.Bridge != "" { // it needs an answer for each message
		return nil
	}
	return c.Limits().CheckPartial(bytes)
}

// meter charges a message to the client's rate. Up to a second that it has not used stands to its credit.
func (c *Client) meter(limits *policy.Limits, m *message.Message) {
	e := &c.endpoint
	wire, ok := c.wire.(Throttled)
	if !ok || e.Login.Bridge != "" {
		return
	}
	now, cost := c.clock()*int64(time.Millisecond), limits.TimeFor(m)
	next := max(e.NextSend.Load(), now-int64(time.Second)) + int64(cost)
	if e.NextSend.Store(next); next > now {
		e.OverByteRate.Store(limits.MessagesPerSecond == 0 || cost > time.Second/time.Duration(limits.MessagesPerSecond))
		e.Throttled.Store(true)
		wire.Throttle()
	}
}

// RateWait is how long the client has to wait before it may send again.
func (c *Client) RateWait() time.Duration {
	if !c.Limits().HasRate() {
		c.endpoint.NextSend.Store(0)
	}
	wait := max(time.Duration(c.endpoint.NextSend.Load())-time.Duration(c.group.Now())*time.Millisecond, 0)
	c.endpoint.Throttled.Store(wait > 0)
	return wait
}
