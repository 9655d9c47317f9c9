package state

import (
	"cmp"
	"fmt"

	"actormq/actors/internal/errs"
	"actormq/actors/internal/policy"
	"actormq/actors/internal/record"
	"actormq/actors/internal/routing"
)

// SubscriberID is what keys the connection's named subscriptions.
func (e *Endpoint) SubscriberID() string { return cmp.Or(e.Login.ClientID, e.Login.Container) }

// WhyUserGone is why a session or a subscription is deleted when another user asks for it.
const WhyUserGone = "its user was deleted, and another took its name"

func (c *Consumer) openNamed(tx *Txn) error {
	g, login, spec := tx.g, &c.Endpoint.Login, c.Spec
	name, kind := policy.SubscriptionName(c.Endpoint.SubscriberID(), spec.Name, spec.Global), record.SharedQueue
	if spec.Durable {
		kind = record.DurableQueue
	}
	if err := c.Endpoint.MayTake(tx.View, spec.Name, spec.Global); err != nil {
		return err
	}
	q := g.subscriptions[name]
	if q != nil && (q.members > 0 || spec.Global || policy.Knows(login.Access, q.attributes.User)) {
		same := q.Kind == kind && q.Subscriber.hasExactly(g, spec.Filters)
		switch {
		case !q.attributes.BelongsTo(login.User) && (!spec.Global || !same):
			return fmt.Errorf("%w: the subscription %q belongs to another user", errs.ErrDenied, spec.Name)
		case q.members > 0 && (!spec.Shared || !same || q.hasSoleConsumer()):
			return fmt.Errorf("the subscription %q is %w", spec.Name, errs.ErrInUse)
		case same:
			c.rejoin(tx, q)
			return nil
		}
	}
	names := costOfName(name)
	for _, f := range spec.Filters {
		if names = names.plus(costOfFilter(&f)); !policy.Allows(login.Access, policy.Create, f.To) {
			return fmt.Errorf("%w to create a subscription to %s", errs.ErrDenied, f.To)
		}
	}
	if err := cmp.Or(g.limits.maySubscribe(len(spec.Filters)), g.limits.roomForRecords(names)); err != nil {
		return err
	}
	if q != nil && !q.attributes.BelongsTo(login.User) {
		q.Delete(tx, WhyUserGone)
	} else if q != nil {
		q.Delete(tx, "its client subscribed with another topic or selector")
	}
	q = tx.createQueue(kind, name, login.User)
	q.Subscriber.client = c.Endpoint.Name
	for _, f := range spec.Filters {
		if q.Subscriber.set(tx, f); !f.To.IsPattern() {
			g.noteTopic(f.To)
		}
		c.catchUp(tx, q.Subscriber, f, spec.Retroactive)
	}
	c.Link(tx, q, record.Filter{})
	return nil
}

// hasSoleConsumer reports whether the queue has a consumer that does not share it. Such a one is the last to have come.
func (q *Queue) hasSoleConsumer() bool {
	return len(q.links) > 0 && !q.links[len(q.links)-1].Consumer.Spec.Shared
}

// rejoin links the consumer to a named subscription that exists.
func (c *Consumer) rejoin(tx *Txn, q *Queue) {
	if s, name := q.Subscriber, c.Endpoint.Name; q.members > 0 {
		q.save(tx) // so that the confirmation waits for the sync of another member's creating it
	} else if s.client != name { // without a client id, each connection has a name of its own
		s.client = name
		for _, f := range c.Spec.Filters {
			if f.NoLocal {
				s.set(tx, f)
			}
		}
	}
	c.Link(tx, q, record.Filter{})
	c.resumeReplays(q.Subscriber)
}

func (s *Subscriber) hasExactly(g *Group, filters []record.Filter) bool {
	wanted := make(map[routing.FilterID]bool)
	for _, f := range filters {
		id := s.find(g, &f)
		if wanted[id] = true; id == 0 {
			return false
		}
		if old := g.catalog.Filters.Get(id); old.NoLocal != f.NoLocal || old.Selector.String() != f.Selector.String() {
			return false
		}
	}
	return len(wanted) == s.list(g).Len()
}

// Subscription returns the queue of one of the connection's named subscriptions, whoever owns it, or nil.
func (e *Endpoint) Subscription(v View, name string, global bool) *Queue {
	return v.g.subscriptions[policy.SubscriptionName(e.SubscriberID(), name, global)]
}

// MayTake says whether the connection may use, replace or delete a named subscription that the group may have declared.
func (e *Endpoint) MayTake(v View, name string, global bool) error {
	if global {
		return nil
	}
	return v.g.Settings().MayTake(e.SubscriberID(), name, e.Login.Access)
}

// CreateSubscription makes the durable subscription that a client would.
func (tx *Txn) CreateSubscription(clientID, name string, f record.Filter) error {
	g, key := tx.g, policy.SubscriptionName(clientID, name, false)
	if g.subscriptions[key] != nil {
		return fmt.Errorf("the subscription's name is %w", errs.ErrInUse)
	}
	if err := cmp.Or(g.limits.maySubscribe(1), g.limits.roomForRecords(costOfName(key).plus(costOfFilter(&f)))); err != nil {
		return err
	}
	tx.createSubscription(clientID, key, f)
	return nil
}

func (tx *Txn) createSubscription(clientID, key string, f record.Filter) {
	s := tx.createQueue(record.DurableQueue, key, "").Subscriber
	s.client = clientID
	s.set(tx, f)
}
