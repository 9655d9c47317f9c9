package manage

import (
	"context"
	"fmt"
	"time"

	"actormq/actors/internal/client"
	"actormq/actors/internal/errs"
	"actormq/actors/internal/record"
	"actormq/actors/internal/state"
	"actormq/actors/mail"
)

// Receiver is a consumer for HTTP requests. It hands out one message at a time. Its methods are safe for concurrent use.
type Receiver struct {
	// Deliveries has the next message once the one before is acknowledged.
	Deliveries <-chan client.Delivery

	caller *caller
	// These belong to the caller's actor.
	consumer *client.Consumer
	unasked  bool // it takes messages without a call of Next
	left     int  // how many more of those; no limit if it starts at 0
}

// Receive starts to consume, under the supervisor of connections. count bounds the deliveries, unless it is 0.
func (g Group) Receive(ctx context.Context, supervisor *mail.Ref, login state.Login, from record.Filter, count int) (*Receiver, error) {
	return g.subscribe(ctx, supervisor, login, &Receiver{unasked: true, left: count}, from)
}

// Pull is Receive for a consumer that takes a message only when Next asks for one.
func (g Group) Pull(ctx context.Context, supervisor *mail.Ref, login state.Login, from ...record.Filter) (*Receiver, error) {
	return g.subscribe(ctx, supervisor, login, new(Receiver), from...)
}

func (g Group) subscribe(ctx context.Context, supervisor *mail.Ref, login state.Login, r *Receiver, from ...record.Filter) (_ *Receiver, err error) {
	if r.caller, err = g.logIn(ctx, supervisor, "receiver", login); err != nil {
		return nil, err
	}
	deliveries := make(chan client.Delivery, 1)
	r.Deliveries = deliveries
	deliver := func(d *client.Delivery) client.Answer {
		select {
		case deliveries <- *d:
			return client.Held
		default: // the last one was acknowledged before it had been read
			return client.NotNow
		}
	}
	err = r.caller.do(ctx, func(done func(error)) {
		var refusal error
		if r.consumer, refusal = r.caller.client.Subscribe(client.Subscription{Filters: from, Deliver: deliver}); refusal == nil && r.unasked {
			r.consumer.Allow(1)
		}
		done(refusal)
	})
	if err != nil {
		r.Leave(ctx)
		return nil, err
	}
	return r, nil
}

// Next asks for a message. Once the time is up it still looks at what is there, and returns nil if that is nothing.
func (r *Receiver) Next(ctx context.Context, timeUp <-chan time.Time) (*client.Delivery, error) {
	if d := r.delivered(); d != nil { // it came too late for the last call
		return d, nil
	}
	r.caller.ref.Send(&call{work: func() {
		if !r.caller.closed {
			r.consumer.Allow(1)
		}
	}})
	select {
	case d := <-r.Deliveries:
		return &d, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-r.Ended():
	case <-timeUp:
	}
	if err := r.caller.do(ctx, func(done func(error)) { r.consumer.Drain(func() { done(nil) }) }); err != nil {
		return nil, err
	}
	return r.delivered(), nil
}

func (r *Receiver) delivered() *client.Delivery {
	select {
	case d := <-r.Deliveries:
		return &d
	default:
		return nil
	}
}

// Ack settles a delivery, and returns once that is on disk.
func (r *Receiver) Ack(ctx context.Context, tag client.Tag) error {
	notHeld := fmt.Errorf("%w: the receiver holds no delivery %d", errs.ErrNotFound, tag)
	select {
	case <-r.Ended():
		return notHeld
	default:
	}
	c := r.caller
	return c.do(ctx, func(done func(error)) {
		if !r.consumer.Holds(tag) {
			done(notHeld)
			return
		}
		r.consumer.Ack(client.One(tag))
		c.client.After(func() {
			done(nil)
			if r.left--; r.unasked && r.left != 0 {
				r.consumer.Allow(1)
				c.ref.Send(&state.Nudge{}) // this may run at the end of a flush
			}
		})
	})
}

// Close returns a message that was not acknowledged to its place.
func (r *Receiver) Close() { r.caller.hangUp(nil) }

// Leave is Close, and waits until the receiver no longer counts against the quotas.
func (r *Receiver) Leave(ctx context.Context) { r.caller.leave(ctx) }

// Ended is closed when the receiver is, and Err then says why.
func (r *Receiver) Ended() <-chan struct{} { return r.caller.ended }

// Err is nil after a Close. It must not be called before Ended is closed.
func (r *Receiver) Err() error { return r.caller.cause }
