package client

import (
	"fmt"
	"slices"

	"actormq/actors/internal/errs"
	"actormq/actors/internal/policy"
	"actormq/actors/internal/record"
	"actormq/actors/internal/state"
	"actormq/internal/base/message"
)

// Subscription is a request for messages.
type Subscription struct {
	// Filters are the parts of a composite destination. MQTT starts with none, and uses Consumer.Add.
	Filters []record.Filter
	// ID is the client's own name for the consumer, if it has one of JMS's shape. Advisories show it.
	ID string
	// Session makes this the consumer of the client's MQTT session, stored or not. A client has one.
	Session bool
	// Name makes a topic subscription one that can be resumed, or joined. It is keyed with the client id
	// unless Global is set. Asking for it with other filters discards it and starts anew.
	Name    string
	Global  bool
	Durable bool // it stays when its last consumer leaves
	Shared  bool // it may have several consumers at once

	Browse      bool // copies of what a queue holds now; Deliver's answer settles nothing
	Exclusive   bool
	Priority    int
	Retroactive bool // begin with the retained messages
	// Releases says that the client may give back a topic's message and expect it again, so a plain
	// subscriber's unsettled deliveries stay in memory.
	Releases bool
	// Prefetch is how many deliveries may be unacknowledged. With 0, credit comes from Allow alone.
	Prefetch int

	// Deliver is given each message, when there is credit and the socket has room.
	// The Delivery is valid only during the call, which must not call the Consumer.
	Deliver func(*Delivery) Answer
	// DeliverBurst, which may be nil, is first given messages to one topic that have QoS 0 and nothing but their bytes. It returns how
	// many it has sent, as Deliver would have with the answer Consumed. The others go to Deliver. It must not change the list.
	DeliverBurst func([]state.Copy) (sent int)
	// Ended, which may be nil, says that a browse is over (with nil), or that a queue that the consumer
	// relied on was deleted. Without it, the second closes the connection. The consumer stays open.
	Ended func(error)
}

// maxConsumers bounds one connection's consumers.
const maxConsumers = 65_536

// consumers are a client's subscriptions.
type consumers struct {
	client *Client
	open   []*Consumer
	ready  []*Consumer // those with something to do
	round  *round      // nil between flushes
}

// Subscribe makes a consumer, with effect from now. Nothing is delivered before Subscribe
// has returned. Use After to confirm it: a durable subscription is not yet on disk.
func (cs *consumers) Subscribe(request Subscription) (*Consumer, error) {
	c := cs.client
	if err := cs.checkSubscription(&request); err != nil {
		return nil, err
	}
	consumer := newConsumer(c, &request)
	err := c.try(func(tx *state.Txn) error {
		err := consumer.shared.Open(tx)
		if err == nil {
			consumer.takeUp(tx)
			c.transactions.mayConsume(tx)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	cs.open = append(cs.open, consumer)
	consumer.replayNext()
	return consumer, nil
}

func (cs *consumers) checkSubscription(request *Subscription) error {
	e := &cs.client.endpoint
	switch {
	case cs.client.phase != connected:
		return fmt.Errorf("%w: the connection is not logged in", errs.ErrInvalid)
	case len(request.Filters) > MaxDestinations:
		return errTooManyDestinations
	case len(cs.open) >= maxConsumers:
		return fmt.Errorf("%w: a connection may have %d subscriptions", errs.ErrQuota, maxConsumers)
	case request.Name != "" && !request.Global && e.SubscriberID() == "":
		return fmt.Errorf("%w: a durable subscription needs a client id", errs.ErrInvalid)
	}
	for _, f := range request.Filters {
		if request.Name != "" && f.To.Kind != message.Topic {
			return fmt.Errorf("%w: a durable or shared subscription needs a topic, not %s", errs.ErrBadName, f.To)
		}
		if err := e.CheckFilter(f, request.Shared); err != nil {
			return err
		}
	}
	return nil
}

// PolicyPrefetch returns the prefetch that is to replace a client's default for this subscription, or 0.
func (cs *consumers) PolicyPrefetch(request *Subscription) int {
	settings, first := cs.client.group.Settings(), request.Filters[0].To
	switch {
	case request.Browse || len(settings.Policies) == 0:
		return 0
	case first.IsQueue():
		return settings.ForQueue(first.Name).Prefetch
	case request.Name != "":
		name := policy.SubscriptionName(cs.client.endpoint.SubscriberID(), request.Name, request.Global)
		return settings.ForSubscriber(name, slices.Values([]message.Destination{first})).Prefetch
	}
	return settings.ForTopic(first).Prefetch
}

// DeleteSubscription discards a named subscription that has no consumer. Use After to confirm it.
func (cs *consumers) DeleteSubscription(name string, global bool) error {
	c, login := cs.client, &cs.client.endpoint.Login
	c.flushWrites()
	return c.try(func(tx *state.Txn) error {
		q := c.endpoint.Subscription(tx.View, name, global)
		if q == nil {
			return fmt.Errorf("%w: there is no durable subscription %q", errs.ErrNotFound, name)
		} else if err := c.endpoint.MayTake(tx.View, name, global); err != nil {
			return err
		}
		switch status := q.Status(tx.View); {
		case !status.BelongsTo(login.User) && policy.Knows(login.Access, status.User):
			return fmt.Errorf("%w: the subscription %q belongs to another user", errs.ErrDenied, name)
		case status.Members > 0:
			return fmt.Errorf("the subscription %q is %w", name, errs.ErrInUse)
		}
		q.Delete(tx, "its client unsubscribed")
		return nil
	})
}

// SubscriptionFilters returns the filters of a named subscription, or nil if there is none.
func (cs *consumers) SubscriptionFilters(name string, global bool) (filters []record.Filter) {
	e := &cs.client.endpoint
	cs.client.group.View(func(v state.View) {
		q := e.Subscription(v, name, global)
		if q == nil {
			return
		}
		if status := q.Status(v); status.BelongsTo(e.Login.User) {
			for f := range q.Subscriber.Filters(v) {
				filters = append(filters, f)
			}
		}
	})
	return filters
}
