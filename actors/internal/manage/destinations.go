package manage

import (
	"context"
	"fmt"

	"actormq/actors/internal/errs"
	"actormq/actors/internal/policy"
	"actormq/actors/internal/record"
	"actormq/actors/internal/state"
	"actormq/internal/base/message"
	"actormq/internal/base/selector"
)

// Send publishes a message, and gives it its ID. At a limit it is refused rather than blocked.
func (g Group) Send(ctx context.Context, sender string, m *message.Message) error {
	if err := g.state.Settings().CheckSendToOne(m.To, nil); err != nil {
		return err
	}
	from := g.state.NewProducer(sender)
	from.AssignID(m, g.state.Now())
	g.state.Settings().LimitLifetime(m, g.state.Now())
	plan, err := record.ScheduleOf(m, g.state.Now())
	if err != nil {
		return err
	}
	return g.await(ctx, func(done func(error)) {
		from.Post(state.Send{Msg: m, NoWait: true, Inbound: true, Done: done, Options: &state.Options{Schedule: plan}})
	})
}

// CreateQueue makes a lasting queue.
func (g Group) CreateQueue(ctx context.Context, name string) error {
	to := message.QueueNamed(name)
	if err := g.state.Settings().CheckSendToOne(to, nil); err != nil {
		return err
	}
	return g.update(ctx, func(tx *state.Txn) error {
		if tx.Destination(to) != nil {
			return fmt.Errorf("the name %s is %w", to, errs.ErrInUse)
		}
		_, err := tx.EnsureQueue(name)
		return err
	})
}

// CreateTopic keeps a topic listed while nobody uses it.
func (g Group) CreateTopic(ctx context.Context, name string) error {
	if err := g.state.Settings().CheckSendToOne(message.TopicNamed(name), nil); err != nil {
		return err
	}
	return g.update(ctx, func(tx *state.Txn) error { return tx.CreateTopic(name) })
}

// CreateSubscription makes the durable subscription that a client would, and returns its address.
func (g Group) CreateSubscription(ctx context.Context, clientID, name, topic, selectorText string) (address string, err error) {
	f := record.Filter{To: message.TopicNamed(topic)}
	if clientID == "" || name == "" {
		return "", fmt.Errorf("%w: a durable subscription needs a client id and a name", errs.ErrInvalid)
	} else if err := f.To.Check(); err != nil {
		return "", fmt.Errorf("%w: %w", errs.ErrBadName, err)
	}
	// Not ParseSelector: the client resumes it only if it asks with the very same selector.
	if f.Selector, err = selector.Parse(selectorText, selector.Options{}); err != nil {
		return "", fmt.Errorf("%w: %w", errs.ErrInvalid, err)
	}
	address = "subscription://" + policy.SubscriptionName(clientID, name, false)
	return address, g.update(ctx, func(tx *state.Txn) error { return tx.CreateSubscription(clientID, name, f) })
}

// Pause stops or resumes the deliveries of a queue or a subscriber. Sends still arrive.
func (g Group) Pause(ctx context.Context, address string, paused bool) error {
	return g.update(ctx, func(tx *state.Txn) error {
		q, err := tx.QueueAt(address)
		if err == nil {
			q.Pause(tx, paused)
		}
		return err
	})
}
