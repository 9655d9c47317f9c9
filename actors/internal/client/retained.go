package client

import (
	"slices"

	"actormq/actors/backlog"
	"actormq/actors/internal/errs"
	"actormq/actors/internal/policy"
	"actormq/actors/internal/record"
	"actormq/actors/internal/routing"
	"actormq/actors/internal/state"
	"actormq/internal/base/message"
)

// replay is a consumer's place in the retained messages that it is being sent.
type replay struct {
	current *state.Replay
	from    []byte
	reading bool
}

// replayNext reads the next page, once the consumer has taken the last.
func (c *Consumer) replayNext() {
	client := c.client
	if c.replay == nil || c.replay.reading || c.outbox.waiting.Len() > record.RetainedPageCount || c.outbox.direct.Len() > 0 || client.wire.Congested() {
		return
	}
	r, from := c.replay.current, c.replay.from
	c.replay.reading = true
	client.replaying++
	client.group.Read(func(err error) {
		var page []*message.Message
		var next []byte
		if err == nil {
			page, next, err = r.ReadPage(client.group, from)
		}
		client.later(func() {
			c.replay.reading = false
			if client.replaying--; err != nil {
				client.wire.Close(errs.Store(err))
			} else if !c.closed {
				c.takePage(r, page, next)
			}
		})
	})
}

func (c *Consumer) takePage(r *state.Replay, page []*message.Message, next []byte) {
	g, f := c.client.group, &r.Filter
	page = slices.DeleteFunc(page, func(m *message.Message) bool {
		return routing.Hides(&f.Filter, m.To.Name) || !g.Selectors.Matches(f.Selector, m, 1) || !policy.Allows(c.client.endpoint.Login.Access, policy.Read, m.To)
	})
	var unstored []state.Copy
	g.Update(nil, func(tx *state.Txn) {
		unstored = r.TakePage(tx, page, next)
		c.takeUp(tx)
	})
	if f.Subscriber.Queue == nil && len(unstored) > 0 { // in line with the live copies
		c.outbox.pushDirect(unstored)
		return
	}
	for _, retained := range unstored {
		c.outbox.push(backlog.Entry{Msg: retained.Msg, Grant: retained.Grant, Slot: backlog.Slot{Size: int32(retained.Msg.Size())}}, nil)
	}
}
