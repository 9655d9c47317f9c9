package manage

import (
	"cmp"
	"context"
	"fmt"
	"strconv"

	"actormq/actors/internal/client"
	"actormq/actors/internal/errs"
	"actormq/actors/internal/record"
	"actormq/actors/internal/state"
	"actormq/actors/mail"
)

// Receiver is an operator's consumer: a client like any other, with an actor in place of a
// connection's. It hands out one message at a time. Its methods are safe for concurrent use.
type Receiver struct {
	// Deliveries has the next message once the one before is acknowledged.
	Deliveries <-chan client.Delivery
	actor      *receiver
}

// Receive starts to consume, under the supervisor of connections. count bounds the deliveries, unless it is 0.
func (g Group) Receive(ctx context.Context, supervisor *mail.Ref, login state.Login, from record.Filter, count int) (*Receiver, error) {
	a := &receiver{group: g, login: login, from: from, left: count, deliveries: make(chan client.Delivery, 1), ended: make(chan struct{})}
	a.ref = supervisor.Child("receiver", "", "receiver-"+strconv.FormatUint(g.state.NewID(), 10), func() mail.Behavior { return a })
	r := &Receiver{Deliveries: a.deliveries, actor: a}
	err := g.await(ctx, func(done func(error)) {
		a.subscribed = done
		a.ref.Activate()
	})
	if err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// Ack settles a delivery, and returns once that is on disk.
func (r *Receiver) Ack(ctx context.Context, tag client.Tag) error {
	a := r.actor
	return a.group.await(ctx, func(done func(error)) { a.ref.Send(&call{work: func() { a.ack(tag, done) }}) })
}

// Close returns a message that was not acknowledged to its place.
func (r *Receiver) Close() {
	r.actor.ref.Send(&call{work: func() { r.actor.Close(nil) }})
}

// Ended is closed when the receiver is, and Err then says why.
func (r *Receiver) Ended() <-chan struct{} { return r.actor.ended }

// Err is nil after a Close. It must not be called before Ended is closed.
func (r *Receiver) Err() error { return r.actor.cause }

// call runs work on a receiver's actor.
type call struct {
	mail.Stamp
	work func()
}

// receiver is the actor. Every incarnation shares it: the successor of a failed one has only to close it.
type receiver struct {
	group      Group
	login      state.Login
	from       record.Filter
	left       int // deliveries still to come; no limit if it starts at 0
	ref        *mail.Ref
	deliveries chan client.Delivery
	ended      chan struct{}

	client          *client.Client
	consumer        *client.Consumer
	subscribed      func(error) // who waits for the start
	acked           func(error) // who waits for an acknowledgement
	started, closed bool
	cause           error
}

// Start implements mail.Behavior.
func (a *receiver) Start() {
	if a.started {
		a.Close(errs.ErrInternal)
		return
	}
	var err error
	a.started = true
	if a.client, err = client.Connect(a.group.state, a.ref, a, a.login, a.subscribe); err != nil {
		a.Close(err)
	}
}

func (a *receiver) subscribe(_ client.Welcome, err error) {
	if err == nil {
		a.consumer, err = a.client.Subscribe(client.Subscription{Filters: []record.Filter{a.from}, Deliver: func(d *client.Delivery) client.Answer {
			select {
			case a.deliveries <- *d:
				return client.Held
			default: // the last one was acknowledged before it had been read
				return client.NotNow
			}
		}})
	}
	if err != nil {
		a.Close(err)
		return
	}
	a.consumer.Allow(1)
	answer(&a.subscribed, nil)
}

// answer calls back whoever is waiting, once.
func answer(waiting *func(error), err error) {
	if done := *waiting; done != nil {
		*waiting = nil
		done(err)
	}
}

func (a *receiver) ack(tag client.Tag, done func(error)) {
	if a.closed || a.acked != nil || !a.consumer.Holds(tag) {
		done(fmt.Errorf("%w: the receiver holds no delivery %d", errs.ErrNotFound, tag))
		return
	}
	a.acked = done
	a.consumer.Ack(client.One(tag))
	a.client.After(func() {
		answer(&a.acked, nil)
		if a.left--; a.left != 0 {
			a.consumer.Allow(1)
			a.ref.Send(&state.Nudge{}) // this may run at the end of a flush
		}
	})
}

// Receive implements mail.Behavior.
func (a *receiver) Receive(letter mail.Letter) {
	if m, ok := letter.(*call); ok {
		m.work()
	} else if a.client != nil {
		a.client.Receive(letter)
	}
}

// Flush implements mail.Behavior.
func (a *receiver) Flush() {
	if a.client != nil {
		a.client.Flush()
	}
	if a.closed && (a.client == nil || a.client.Gone()) {
		a.ref.Passivate()
	}
}

// Congested implements client.Wire.
func (a *receiver) Congested() bool { return a.closed }

// Close implements client.Wire.
func (a *receiver) Close(cause error) {
	if a.closed {
		return
	}
	a.closed, a.cause = true, cause
	close(a.ended)
	for _, waiting := range []*func(error){&a.subscribed, &a.acked} {
		answer(waiting, cmp.Or(cause, context.Canceled))
	}
	if a.client != nil {
		a.client.Close(cause)
		a.ref.Send(&state.Nudge{})
	}
}
