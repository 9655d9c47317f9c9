package manage

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"actormq/actors/internal/client"
	"actormq/actors/internal/errs"
	"actormq/actors/internal/state"
	"actormq/actors/mail"
)

// caller is a client like any other, whose actor serves blocking calls in place of a socket.
// Every incarnation shares it: the successor of a failed one has only to close it.
type caller struct {
	group Group
	login state.Login
	ref   *mail.Ref
	ended chan struct{}

	client          *client.Client
	waiting         []*func(error) // the calls that are under way
	welcome         func(error)    // who waits for the login
	left            func(error)    // who waits for the client to have gone
	started, closed bool
	cause           error
}

// call runs work on a caller's actor.
type call struct {
	mail.Stamp
	work func()
}

// logIn starts a caller under the supervisor of connections.
func (g Group) logIn(ctx context.Context, supervisor *mail.Ref, kind string, login state.Login) (*caller, error) {
	c := &caller{group: g, login: login, ended: make(chan struct{})}
	c.ref = supervisor.Child(kind, "", kind+"-"+strconv.FormatUint(g.state.NewID(), 10), func() mail.Behavior { return c })
	err := g.await(ctx, func(done func(error)) {
		c.welcome = c.expect(done)
		c.ref.Activate()
	})
	if err != nil {
		c.hangUp(nil)
		return nil, err
	}
	return c, nil
}

// Publish sends a message as a client would, under a login's rights and the group's quotas, and returns once it is on disk.
// If ctx ends first, a send that is blocked at a limit is withdrawn.
func (g Group) Publish(ctx context.Context, supervisor *mail.Ref, login state.Login, send client.Send) error {
	c, err := g.logIn(ctx, supervisor, "sender", login)
	if err != nil {
		return err
	}
	defer c.leave(ctx)
	return c.do(ctx, func(done func(error)) {
		send.Done = done
		c.client.Publish(send)
	})
}

// do runs work on the actor, and waits until it is done or the client has closed.
func (c *caller) do(ctx context.Context, work func(done func(error))) error {
	return c.group.await(ctx, func(done func(error)) {
		c.ref.Send(&call{work: func() {
			if c.closed {
				done(cmp.Or(c.cause, context.Canceled))
			} else {
				work(c.expect(done))
			}
		}})
	})
}

// expect returns a way to call done that works only once, and that a close uses too.
func (c *caller) expect(done func(error)) (once func(error)) {
	once = func(err error) {
		if i := slices.Index(c.waiting, &once); i >= 0 {
			c.waiting = slices.Delete(c.waiting, i, i+1)
			done(err)
		}
	}
	c.waiting = append(c.waiting, &once)
	return once
}

// hangUp closes the client, and calls left, if that is not nil, when it has gone.
func (c *caller) hangUp(left func(error)) {
	c.ref.Send(&call{work: func() {
		c.left = left
		c.Close(nil)
	}})
}

// leave closes the client, and waits until it no longer counts against the quotas.
func (c *caller) leave(ctx context.Context) {
	if cause := ctx.Err(); cause != nil { // after a goodbye, a blocked send would go on waiting
		c.ref.Send(&call{work: func() { c.Close(cause) }})
	}
	_ = c.group.await(ctx, c.hangUp) // it goes all the same
}

// Start implements mail.Behavior.
func (c *caller) Start() {
	if c.started {
		c.Close(errs.ErrInternal)
		return
	}
	var err error
	c.started = true
	if c.client, err = client.Connect(c.group.state, c.ref, c, c.login, func(_ client.Welcome, err error) { c.welcome(err) }); err != nil {
		c.Close(err)
	}
}

// Receive implements mail.Behavior.
func (c *caller) Receive(letter mail.Letter) {
	if m, ok := letter.(*call); ok {
		m.work()
	} else if c.client != nil {
		c.client.Receive(letter)
	}
}

// Flush implements mail.Behavior.
func (c *caller) Flush() {
	if c.client != nil {
		c.client.Flush()
	}
	if !c.closed || c.client != nil && !c.client.Gone() {
		return
	}
	if left := c.left; left != nil {
		c.left = nil
		left(nil)
	}
	c.ref.Passivate()
}

// Congested implements client.Wire.
func (c *caller) Congested() bool { return c.closed }

// Close implements client.Wire.
func (c *caller) Close(cause error) {
	if c.closed {
		return
	}
	c.closed, c.cause = true, cause
	close(c.ended)
	for len(c.waiting) > 0 {
		(*c.waiting[0])(cmp.Or(cause, context.Canceled))
	}
	if c.client != nil {
		c.client.Close(cause)
		c.ref.Send(&state.Nudge{})
	}
}
