package client

import (
	"actormq/actors/backlog"
	"actormq/actors/internal/errs"
	"actormq/actors/internal/fifo"
	"actormq/actors/internal/state"
	"actormq/internal/base/message"
)

// reads are those that a client is waiting for.
type reads struct {
	client *Client

	lookups   fifo.Rare[lookup] // settlements that need their message
	replaying int               // pages of retained messages
}

// awaitsRead reports whether sends and replies have to wait for a read. They wait for retained
// messages so that the first page of those is in line before anything sent after the subscription is confirmed.
func (r *reads) awaitsRead() bool { return r.lookups.Len() > 0 || r.replaying > 0 }

// lookup is a delivered message that has to be read back.
type lookup struct {
	queue *state.Queue
	pos   backlog.Position
	then  func(*message.Message, error)
}

// readBack gives then a delivered message, or nil if it is no longer stored. The client's later
// sends and replies wait for that. An error also closes the connection.
func (r *reads) readBack(q *state.Queue, pos backlog.Position, then func(*message.Message, error)) {
	if r.lookups.Push(lookup{q, pos, then}); r.lookups.Len() == 1 {
		r.lookUpNext()
	}
}

// lookUpNext does the first in line. One at a time keeps dead letters in order, and memory bounded.
func (r *reads) lookUpNext() {
	c, next := r.client, *r.lookups.First()
	c.group.ReadNow(func() {
		page, err := c.group.Store.Page(next.queue.Identity, backlog.Read{Only: []backlog.Position{next.pos}, MaxCount: 1})
		c.later(func() {
			var m *message.Message
			if len(page.Entries) > 0 {
				m = page.Entries[0].Msg
			}
			if next.then(m, err); err != nil {
				c.wire.Close(errs.Store(err))
			}
			if r.lookups.Pop(); r.lookups.Len() > 0 {
				r.lookUpNext()
			}
		})
	})
}
