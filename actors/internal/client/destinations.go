package client

import (
	"fmt"

	"actormq/actors/internal/errs"
	"actormq/actors/internal/policy"
	"actormq/actors/internal/state"
	"actormq/internal/base/message"
)

// NewTemporaryName returns a name for CreateTemporary, of the shape that JMS clients expect.
func (c *Client) NewTemporaryName() string {
	id := message.ID{Run: c.group.Broker.Run, Producer: c.endpoint.ID}
	return fmt.Sprintf("%s:%d", id.AppendConnection(nil), c.endpoint.NextSerial())
}

// CreateTemporary makes a temporary queue or topic. Making one's own again is harmless.
func (c *Client) CreateTemporary(to message.Destination) error {
	if err := to.Check(); err != nil || !to.IsTemporary() || message.TopicNamed(to.Name).IsPattern() {
		return fmt.Errorf("%w: %q cannot name a temporary destination", errs.ErrBadName, to.Name)
	}
	return c.withoutSync(func(tx *state.Txn) error { return c.endpoint.CreateTemporary(tx, to) })
}

// DeleteTemporary removes one of the client's own temporary destinations.
func (c *Client) DeleteTemporary(to message.Destination) error {
	return c.withoutSync(func(tx *state.Txn) error { return c.endpoint.DeleteTemporary(tx, to) })
}

// withoutSync is try for what no later reply need wait for.
func (c *Client) withoutSync(build func(*state.Txn) error) error {
	err := errs.ErrGroupFailed
	c.group.Update(nil, func(tx *state.Txn) { err = build(tx) })
	return err
}

// WatchTemporaries reports the group's temporary destinations: at once those that exist, then each
// that comes or goes, before any message that could name it. A nil watch ends that.
func (c *Client) WatchTemporaries(watch func(to message.Destination, exists bool)) {
	var existing []message.Destination
	c.watchTemps = watch
	c.group.Update(nil, func(tx *state.Txn) { existing = c.endpoint.WatchTemporaries(tx, watch != nil) })
	for _, to := range existing {
		watch(to, true)
	}
}

func (c *Client) temporaryChanged(m *state.TemporaryChanged) {
	if c.phase == connected && c.watchTemps != nil {
		c.watchTemps(m.To, m.Exists)
	}
}

// DeleteQueue discards a lasting queue that has no consumer, with its messages.
// That takes the rights to create it and to read it. Use After to confirm it.
func (c *Client) DeleteQueue(name string) error {
	to := message.QueueNamed(name)
	if access := c.endpoint.Login.Access; !policy.Allows(access, policy.Create, to) || !policy.Allows(access, policy.Read, to) {
		return fmt.Errorf("%w to delete %s", errs.ErrDenied, to)
	}
	c.flushWrites()
	return c.try(func(tx *state.Txn) error {
		if q := tx.Destination(to); q != nil && q.Status(tx.View).Members > 0 {
			return fmt.Errorf("%s is %w", to, errs.ErrInUse)
		} else if q != nil {
			q.Delete(tx, "a client deleted the queue")
		}
		return nil
	})
}

// AddProducer notes a producer with a destination of its own, for protocols that announce those. That keeps
// its queue from being idle, and is what advisories tell of. id is the client's name for it, unique on the connection.
func (c *Client) AddProducer(id string, to []message.Destination) {
	c.group.Update(nil, func(tx *state.Txn) { c.endpoint.AddProducer(tx, id, to) })
}

// RemoveProducer undoes AddProducer.
func (c *Client) RemoveProducer(id string) {
	c.group.Update(nil, func(tx *state.Txn) { c.endpoint.RemoveProducer(tx, id) })
}
