package actors

import (
	"cmp"
	"fmt"
	"strings"

	"actormq/internal/message"
)

// Subscription is a request for messages.
type Subscription struct {
	// Filters are the parts of a composite destination. MQTT starts with none, and uses Consumer.Add.
	Filters []Filter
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
	// Ended, which may be nil, says that a browse is over (with nil), or that a box that the consumer
	// relied on was deleted. Without it, the second closes the connection. The consumer stays open.
	Ended func(error)
}

// maxFilters bounds one consumer's filters, and maxConsumers one connection's consumers.
const (
	maxFilters   = 200_000
	maxConsumers = 65_536
)

// maxFilterLevels bounds what one filter can add to the index.
const maxFilterLevels = 256

func tooDeep(pattern string) bool { return strings.Count(pattern, ".") >= maxFilterLevels }

// queuePattern is a consumer's wish for every queue that matches, present or to come.
type queuePattern struct {
	consumer *Consumer
	filter   Filter
}

// Subscribe makes a consumer, with effect from now. Nothing is delivered before Subscribe
// has returned. Use After to confirm it: a durable subscription is not yet on disk.
func (c *Client) Subscribe(spec Subscription) (*Consumer, error) {
	if err := c.checkSubscription(&spec); err != nil {
		return nil, err
	}
	consumer := &Consumer{client: c, spec: spec, prefetch: spec.Prefetch}
	err := c.try(func(ch *change) (err error) {
		switch {
		case spec.Session && c.session != nil && c.session.box != nil:
			consumer.resumeSession(c.session.box, ch)
		case spec.Name != "":
			err = consumer.openNamed(ch)
		default:
			err = consumer.openFilters(ch)
		}
		if err == nil {
			c.consumers = append(c.consumers, consumer)
			for b := range c.ownBranches {
				c.markUnrepeatable(ch, b)
			}
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	consumer.replayNext()
	consumer.stir()
	return consumer, nil
}

func (c *Client) checkSubscription(spec *Subscription) error {
	switch {
	case c.state != connected:
		return fmt.Errorf("%w: the connection is not logged in", ErrInvalid)
	case len(spec.Filters) > MaxDestinations:
		return errTooManyDestinations
	case len(c.consumers) >= maxConsumers:
		return fmt.Errorf("%w: a connection may have %d subscriptions", ErrQuota, maxConsumers)
	case spec.Name != "" && !spec.Global && c.subscriberID() == "":
		return fmt.Errorf("%w: a durable subscription needs a client id", ErrInvalid)
	}
	for _, f := range spec.Filters {
		if spec.Name != "" && f.To.Kind != message.Topic {
			return fmt.Errorf("%w: a durable or shared subscription needs a topic, not %s", ErrBadName, f.To)
		}
		if err := c.checkFilter(f, spec.Shared); err != nil {
			return err
		}
	}
	return nil
}

func (c *Client) checkFilter(f Filter, shared bool) error {
	if err := f.To.Check(); err != nil {
		return fmt.Errorf("%w: %w", ErrBadName, err)
	}
	if tooDeep(f.To.Name) {
		return fmt.Errorf("%w: a filter may have %d levels", ErrBadName, maxFilterLevels)
	}
	access := c.login.Access
	if access == nil {
		return nil
	}
	// What a member may not read would be lost to the other members, or would reach it by another name.
	topic, virtual := virtualTopicOf(f.To.Name)
	shared = (shared || f.Share != "") && !c.group.settings.Load().DropDenied
	if !access.Allows(Read, f.To) || shared && !access.AllowsAll(Read, f.To) ||
		virtual && f.To.IsQueue() && !access.AllowsAll(Read, topic) {
		return fmt.Errorf("%w to read %s", ErrDenied, f.To)
	}
	return nil
}

func (c *Consumer) resumeSession(b *box, ch *change) {
	c.subscriber = b.subscriber
	c.connect(ch, b, Filter{})
	c.resumeReplays(b.subscriber)
	for _, f := range b.subscriber.filters {
		if f.shared != nil && c.client.checkFilter(f.Filter, true) == nil {
			c.connect(ch, f.shared, f.Filter)
		}
	}
}

// openFilters subscribes to all of the filters, or to none.
func (c *Consumer) openFilters(ch *change) error {
	g, access := ch.group, c.client.login.Access
	if err := g.maySubscribe(len(c.spec.Filters)); err != nil {
		return err
	}
	var d demand
	var names nameCost
	for _, f := range c.spec.Filters {
		names = names.plus(costOfFilter(&f).onlyInMemory())
		t := g.temporaries[f.To]
		switch {
		case f.To.IsTemporary() && t == nil:
			return fmt.Errorf("%w: %s does not exist, or its connection has ended", ErrNotFound, f.To)
		case f.To.IsTemporary() && t.owner != c.client:
			return fmt.Errorf("%w: %s belongs to another connection", ErrBadName, f.To)
		case c.spec.Browse && !f.To.IsQueue():
			return fmt.Errorf("%w: only a queue can be browsed", ErrBadName)
		case f.To.Kind == message.Queue && !isQueuePattern(f.To) && g.queues[f.To.Name] == nil:
			if err := cmp.Or(d.create(g, f.To, access), g.roomForRecords(d.names)); err != nil {
				return err
			}
		}
	}
	if err := g.roomForName(names.plus(d.names)); err != nil {
		return err
	}
	for _, f := range c.spec.Filters {
		switch {
		case !f.To.IsQueue():
			c.addFilter(ch, f, c.spec.Retroactive)
			continue
		case f.To.IsTemporary():
			c.connect(ch, g.temporaries[f.To].box, f)
		case isQueuePattern(f.To):
			c.openPattern(ch, f)
		default:
			c.connect(ch, ch.queue(f.To.Name), f)
		}
		cost := costOfFilter(&f).onlyInMemory()
		g.charge(cost, +1)
		g.subscribed++
		c.queueFilters, c.queueNames = c.queueFilters+1, c.queueNames.plus(cost)
	}
	return nil
}

// isQueuePattern is false for a virtual topic's queue, whose name may hold the topic's pattern.
func isQueuePattern(to message.Destination) bool {
	_, virtual := virtualTopicOf(to.Name)
	return to.IsPattern() && !virtual
}

func (c *Consumer) openPattern(ch *change, f Filter) {
	g := ch.group
	for _, b := range sortedByID(g.boxes) {
		if b.kind == queueBox && message.Matches(f.To.Name, b.name) && c.mayRead(b) {
			c.connect(ch, b, f)
		}
	}
	if !c.spec.Browse {
		p := &queuePattern{c, f}
		g.queuePatterns.Add(f.To.Name, p)
		c.patterns = append(c.patterns, p)
	}
}

func (c *Consumer) mayRead(queue *box) bool {
	return c.client.checkFilter(Filter{To: queue.destination()}, false) == nil
}

// accept takes up an offer of a box.
func (c *Consumer) accept(m *offer) {
	if c.closed || m.box.kind == queueBox && !c.mayRead(m.box) {
		return
	}
	c.client.write(func(ch *change) {
		if !m.box.deleted {
			c.connect(ch, m.box, m.filter)
		}
	})
	c.stir()
}

// Retained says when a new filter is sent the retained messages. The values are MQTT 5's.
type Retained uint8

// The choices.
const (
	RetainedAlways Retained = iota
	RetainedIfNew
	RetainedNever
)

// Add gives a session's consumer a topic filter, or replaces the one with the same To and Share.
// Use After to confirm it.
func (c *Consumer) Add(f Filter, retained Retained) (err error) {
	if err := c.client.checkFilter(f, false); err != nil {
		return err
	}
	err = c.client.try(func(ch *change) (err error) {
		isNew := c.subscriber == nil || c.subscriber.filters.find(f) == nil
		switch {
		case c.subscriber != nil && c.subscriber.box != nil && c.subscriber.box.deleted:
			err = errBoxDeleted
		case isNew && c.subscriber != nil && len(c.subscriber.filters) >= maxFilters:
			err = fmt.Errorf("%w: a session may have %d subscriptions", ErrQuota, maxFilters)
		case isNew:
			cost := c.subscriber.costOf(&f)
			if f.Share != "" && ch.group.subscriptions[f.key()] == nil { // its box has a name and a filter too
				cost = cost.plus(costOfName(f.key())).plus(costOfFilter(&f))
			}
			err = cmp.Or(ch.group.maySubscribe(1), ch.group.roomForName(cost))
		}
		if err == nil {
			c.addFilter(ch, f, retained == RetainedAlways || retained == RetainedIfNew && isNew)
		}
		return err
	})
	c.replayNext()
	c.stir()
	return err
}

func (c *Consumer) addFilter(ch *change, spec Filter, retained bool) {
	if c.subscriber == nil {
		c.subscriber = &subscriber{consumer: c, rank: 1<<63 | ch.group.broker.producers.Add(1), client: c.client.Name()}
	}
	f := ch.setFilter(c.subscriber, spec)
	if f.shared != nil {
		c.connect(ch, f.shared, spec)
	}
	c.replay(ch, f, retained)
}

// Remove undoes Add, and reports whether there was such a filter. Use After to confirm it.
// What has been delivered can still be acknowledged.
func (c *Consumer) Remove(f Filter) (found bool) {
	var shared *box
	c.client.write(func(ch *change) {
		if found = c.subscriber != nil && c.subscriber.filters.find(f) != nil; found {
			shared = c.subscriber.filters.find(f).shared
			ch.removeFilter(c.subscriber.filters.find(f))
			if b := c.subscriber.box; b != nil && b.policy.covers(f.To) {
				ch.group.choosePolicy(b)
			}
		}
	})
	if l := c.linkTo(shared); l != nil {
		c.disconnect(l)
	}
	return found
}
