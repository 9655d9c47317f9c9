package actors

import (
	"cmp"
	"fmt"
	"strings"
)

var clientEscapes = strings.NewReplacer("%", "%25", ":", "%3A", "$", "%24")

// subscriptionName keys a named subscription. No two pairs of client id and name come out the same.
func (c *Client) subscriptionName(name string, global bool) string {
	if global {
		return "$global/" + name
	}
	return clientEscapes.Replace(c.subscriberID()) + ":" + name
}

func (c *Client) subscriberID() string { return cmp.Or(c.login.ClientID, c.login.Container) }

func (c *Consumer) openNamed(ch *change) error {
	g, client, spec := ch.group, c.client, &c.spec
	name, kind := client.subscriptionName(spec.Name, spec.Global), sharedBox
	if spec.Durable {
		kind = durableBox
	}
	b := g.subscriptions[name]
	if b != nil && (b.members > 0 || spec.Global || knows(client.login.Access, b.user)) {
		same := b.kind == kind && sameFilters(b.subscriber, spec.Filters)
		switch {
		case !b.belongsTo(client.login.User) && (!spec.Global || !same):
			return fmt.Errorf("%w: the subscription %q belongs to another user", ErrDenied, spec.Name)
		case b.members > 0 && (!spec.Shared || !same || b.heldAlone()):
			return fmt.Errorf("the subscription %q is %w", spec.Name, ErrInUse)
		case same:
			c.rejoin(ch, b)
			return nil
		}
	}
	names := costOfName(name)
	for _, f := range spec.Filters {
		if names = names.plus(costOfFilter(&f)); !allows(client.login.Access, Create, f.To) {
			return fmt.Errorf("%w to create a subscription to %s", ErrDenied, f.To)
		}
	}
	if err := cmp.Or(g.maySubscribe(len(spec.Filters)), g.roomForRecords(names)); err != nil {
		return err
	}
	if b != nil && !b.belongsTo(client.login.User) {
		ch.deleteBox(b, whyUserGone)
	} else if b != nil {
		ch.deleteBox(b, "its client subscribed with another topic or selector")
	}
	b = ch.createBox(kind, name, client.login.User)
	b.subscriber.client = client.Name()
	for _, f := range spec.Filters {
		c.replay(ch, ch.setFilter(b.subscriber, f), spec.Retroactive)
	}
	c.connect(ch, b, Filter{})
	return nil
}

// heldAlone reports whether the box has a consumer that does not share it. Such a one is the last to have come.
func (b *box) heldAlone() bool {
	return len(b.links) > 0 && !b.links[len(b.links)-1].consumer.spec.Shared
}

// rejoin connects the consumer to a named subscription that exists.
func (c *Consumer) rejoin(ch *change, b *box) {
	if s, name := b.subscriber, c.client.Name(); b.members > 0 {
		ch.saveBox(b) // so that the confirmation waits for the sync of another member's creating it
	} else if s.client != name { // without a client id, each connection has a name of its own
		s.client = name
		for _, f := range c.spec.Filters {
			if f.NoLocal {
				ch.setFilter(s, f)
			}
		}
	}
	c.connect(ch, b, Filter{})
	c.resumeReplays(b.subscriber)
}

func sameFilters(s *subscriber, filters []Filter) bool {
	wanted := make(map[string]bool)
	for _, f := range filters {
		old := s.filters.find(f)
		if wanted[f.key()] = true; old == nil || old.NoLocal != f.NoLocal || old.Selector.String() != f.Selector.String() {
			return false
		}
	}
	return len(wanted) == len(s.filters)
}

// DeleteSubscription discards a named subscription that has no consumer. Use After to confirm it.
func (c *Client) DeleteSubscription(name string, global bool) error {
	c.flushWrites()
	return c.try(func(ch *change) (err error) {
		switch b := c.group.subscriptions[c.subscriptionName(name, global)]; {
		case b == nil:
			err = fmt.Errorf("%w: there is no durable subscription %q", ErrNotFound, name)
		case !b.belongsTo(c.login.User) && knows(c.login.Access, b.user):
			err = fmt.Errorf("%w: the subscription %q belongs to another user", ErrDenied, name)
		case b.members > 0:
			err = fmt.Errorf("the subscription %q is %w", name, ErrInUse)
		default:
			ch.deleteBox(b, "its client unsubscribed")
		}
		return err
	})
}

// SubscriptionFilters returns the filters of a named subscription, or nil if there is none.
func (c *Client) SubscriptionFilters(name string, global bool) (filters []Filter) {
	c.group.mu.Lock()
	defer c.group.unlock()
	if b := c.group.subscriptions[c.subscriptionName(name, global)]; b != nil && b.belongsTo(c.login.User) {
		for _, f := range b.subscriber.filters {
			filters = append(filters, f.Filter)
		}
	}
	return filters
}
