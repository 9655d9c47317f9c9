package client

import (
	"actormq/actors/internal/state"
	"actormq/internal/base/message"
)

// Memo returns what the bridge that the client is has stored with SetMemo, in this run or an earlier one.
func (c *Client) Memo() (memo string, err error) {
	c.group.View(func(v state.View) {
		var q *state.Queue
		if q, err = c.endpoint.BridgeQueue(v); err == nil {
			memo = q.Status(v).Memo
		}
	})
	return memo, err
}

// SetMemo stores a short text with a bridge's subscription. Use After to confirm it.
func (c *Client) SetMemo(memo string) error {
	return c.try(func(tx *state.Txn) error {
		q, err := c.endpoint.BridgeQueue(tx.View)
		if err == nil {
			q.SetMemo(tx, memo)
		}
		return err
	})
}

// ForgetSend lets go of what tells a repeat of a send that had an Origin of its own.
func (c *Client) ForgetSend(to message.Destination, origin string) {
	c.writes.Push(func(tx *state.Txn) { tx.ForgetSend(to, origin) })
}
