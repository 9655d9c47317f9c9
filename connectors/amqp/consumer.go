package amqp

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"actormq/actors"
	"actormq/internal/base/body/amqpdata"
	"actormq/internal/base/message"
	"actormq/internal/base/selector"
)

// consumer is a link on which the client receives.
type consumer struct {
	*link
	source          *actors.Consumer // nil if the link was refused
	held            int              // its share of the session's unsettled
	presettled      bool
	releases        bool // the default outcome does not count as a delivery
	maxMessageBytes int  // 0 for no limit

	durable       string // the subscription that closing the link deletes
	global        bool
	unsubscribing bool // the client has closed the link
	lookedUp      bool // it was attached by name alone, which is how JMS unsubscribes

	draining  bool
	waiting   bool // it is among the session's stalled
	owesDrain bool // the drain ended in the middle of a message
	failing   bool
}

func (c *consumer) open(a *attach) (t terminus, err error) {
	if t, err = readTerminus(a.source); err != nil {
		return t, err
	}
	var spec actors.Subscription
	switch {
	case t.descriptor != 0 && t.descriptor != amqpdata.Source:
		err = fail(invalidField, "a receiver's attach needs a source")
	case t.address == "" && !t.dynamic:
		t, spec, err = c.lookUp(a)
	case t.dynamic:
		if err = c.createTemporary(&t); err != nil {
			break
		}
		fallthrough
	default:
		spec, err = subscription(a.name, &t)
	}
	if err != nil {
		return t, err
	}
	if priority, ok := a.properties.Get("priority").Integer(); ok {
		spec.Priority = int(int32(priority))
	}
	spec.Deliver, spec.Ended, spec.Releases = c.deliver, c.ended, a.senderMode != senderSettles
	if c.source, err = c.client.Subscribe(spec); err == nil && spec.Durable {
		c.durable, c.global = spec.Name, spec.Global
	}
	c.presettled, c.releases, c.maxMessageBytes = a.senderMode == senderSettles, t.releases, a.maxMessageBytes
	return t, err
}

// subscription reads what a source asks for.
func subscription(linkName string, t *terminus) (spec actors.Subscription, err error) {
	condition, err := selector.Parse(t.selector.text, selector.Options{})
	if err != nil {
		return spec, fail(invalidField, "%v", err)
	}
	for _, to := range t.destination().Parts() {
		spec.Filters = append(spec.Filters, actors.Filter{To: to, Selector: condition, NoLocal: t.noLocal.key != ""})
	}
	options := t.options()
	spec.Exclusive, spec.Retroactive = options.Get("consumer.exclusive") == "true", options.Get("consumer.retroactive") == "true"
	spec.Priority, _ = strconv.Atoi(options.Get("consumer.priority"))
	first := spec.Filters[0].To
	if first.IsQueue() {
		spec.Browse, t.noLocal = t.copies, filter{}
	}
	if first.Kind != message.Topic || t.durability == 0 && !t.shared {
		return spec, nil
	}
	spec.Name, spec.Durable, spec.Shared, spec.Global = linkName, t.durability > 0, t.shared, t.shared && t.global
	if spec.Shared {
		spec.Name = sharedName(linkName)
	}
	if spec.Name == "" {
		return spec, fail(invalidField, "a durable or shared subscription needs a link name")
	}
	if !spec.Durable { // JMS keeps these names apart from the durable ones
		spec.Name += "|volatile"
	}
	return spec, nil
}

// sharedName drops what keeps the link names of a shared subscription's members apart.
func sharedName(linkName string) string {
	name, _, _ := strings.Cut(linkName, "|")
	return name
}

// lookUp resumes the durable subscription that an attach without an address names.
func (c *consumer) lookUp(a *attach) (terminus, actors.Subscription, error) {
	spec := actors.Subscription{Name: a.name, Durable: true, Global: a.desired.Has(globalCapability)}
	if spec.Filters = c.client.SubscriptionFilters(spec.Name, spec.Global); spec.Filters == nil {
		spec.Name, spec.Shared = sharedName(a.name), true
		spec.Filters = c.client.SubscriptionFilters(spec.Name, spec.Global)
	}
	if spec.Filters == nil {
		return terminus{}, spec, fmt.Errorf("%w: the link has no address, and names no durable subscription", actors.ErrNotFound)
	}
	const unsettledState = 2
	first := spec.Filters[0]
	t := terminus{
		descriptor: amqpdata.Source, address: first.To.String(), kind: message.Topic,
		durability: unsettledState, expiry: "never", copies: true, shared: spec.Shared, global: spec.Global,
	}
	if first.Selector != nil {
		t.selector = filter{"jms-selector", first.Selector.String()}
	}
	if first.NoLocal {
		t.noLocal.key = "no-local"
	}
	c.lookedUp = true
	return t, spec, nil
}

// unsubscribe is for a link that the client has closed, and not merely detached.
// A shared subscription stays while it has other members.
func (c *consumer) unsubscribe() error {
	if c.durable == "" {
		return nil
	}
	err := c.client.DeleteSubscription(c.durable, c.global)
	if errors.Is(err, actors.ErrInUse) && !c.lookedUp {
		return nil
	}
	return err
}

func (c *consumer) ended(cause error) {
	if cause != nil { // a finished browse has no signal: clients drain to find its end
		c.fail(fail(resourceDeleted, "%v", cause))
	}
}

func (c *consumer) start() { c.grant() }

func (c *consumer) flow(f linkFlow) {
	if !f.properties.Get("txn-id").IsNull() {
		c.fail(fail(notImplemented, "transactional acquisition is not supported"))
		return
	}
	if f.hasCredit {
		c.credit = remaining(f.credit, f.deliveryCount, c.deliveryCount)
	}
	if c.draining, c.owesDrain = f.drain, false; c.attached {
		c.grant()
	}
	if f.echo {
		c.inTurn(func() { c.writeFlow(false) })
	}
}

func (c *consumer) grant() {
	c.source.Allow(int(min(c.credit, math.MaxInt32)))
	if c.draining {
		c.source.Drain(c.drained)
	}
}

// drained uses up the credit that is left (2.6.7), once the last message is whole.
func (c *consumer) drained() {
	if c.owesDrain = c.outgoing.from == c; c.owesDrain {
		c.wait()
		return
	}
	c.deliveryCount += c.credit
	c.credit, c.draining = 0, false
	c.writeFlow(true)
}

func (c *consumer) wait() {
	if !c.waiting {
		c.waiting, c.stalled = true, append(c.stalled, c)
	}
}

func (c *consumer) resume() {
	if c.waiting = false; c.released {
		return
	}
	if c.owesDrain {
		c.drained()
	}
	c.source.Resume()
}

// leave is for a client that ends the link in good order. What it has not settled by then was only
// prefetched, and counts as no delivery: JMS clients say so themselves of what the application has had.
func (c *consumer) leave() {
	if c.source == nil || c.released {
		return
	}
	if c.held > 0 {
		for _, d := range c.unsettled {
			if d.to == c && d.rolledBack {
				c.source.Redelivered(actors.One(d.tag))
			}
		}
	}
	c.releases = true
	c.release()
}

func (c *consumer) stop() {
	if c.source == nil {
		return
	}
	if c.releases {
		c.source.Close(0)
	} else {
		c.source.Close(actors.AllSeen)
	}
	if c.held > 0 {
		maps.DeleteFunc(c.unsettled, func(_ uint32, d delivery) bool { return d.to == c })
	}
	if c.waiting {
		c.stalled = slices.DeleteFunc(c.stalled, func(other *consumer) bool { return other == c })
	}
	if c.outgoing.from == c {
		c.outgoing = outgoing{}
		c.session.resume()
	}
}
