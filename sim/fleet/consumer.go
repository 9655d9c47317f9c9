package fleet

import (
	"slices"
	"strconv"
	"time"

	"actormq/internal/base/message"
	"actormq/internal/base/selector"
	"actormq/sim/history"
	"actormq/sim/scenario"
)

// consumer is an entry of the scenario as one client has it.
type consumer struct {
	client   *client
	index    int // among the client's
	spec     *scenario.Subscribe
	from     scenario.Destination
	selector *selector.Selector
	qos      uint8
	topic    *history.Subscription // nil if it reads queues
}

func (c *client) addConsumers() {
	g := c.group
	for i := range c.class.Subscribe {
		spec := &c.class.Subscribe[i]
		r := &consumer{client: c, index: len(c.consumers), spec: spec, from: spec.Fill(scenario.Self, c.Name), qos: c.qos(*spec.QoS)}
		if g.leavesOut(spec) {
			continue
		}
		r.selector, _ = selector.Parse(spec.Selector, selector.Options{ConvertStrings: c.Protocol == scenario.STOMP}) // it has been checked
		if c.consumers = append(c.consumers, r); spec.Queue != "" {
			g.readers = append(g.readers, r)
		}
	}
	for _, r := range c.consumers {
		switch {
		case r.spec.Share != "":
			r.joinShare()
		case r.spec.Topic != "":
			r.subscribeAlone()
		}
	}
}

func (g *group) leavesOut(s *scenario.Subscribe) bool {
	return g.fleet.simulated == nil && g.ReadsOthers(*s)
}

func (r *consumer) newSubscription() *history.Subscription {
	return r.client.group.add(&history.Subscription{
		To: r.from, QoS: r.qos, Selectors: []*selector.Selector{r.selector}, MaxLatency: time.Duration(r.spec.MaxLatency),
	})
}

func (r *consumer) subscribeAlone() {
	c, s := r.client, r.newSubscription()
	r.topic, s.Clients, s.Durable = s, []*history.Client{c.Client}, !c.class.CleanSession && r.qos > 0
	switch id := c.group.clientID(c.Name); {
	case c.hasSession():
		s.Address, s.Policy = "session://"+id, c.sessionPolicy()
		if l := &c.group.settings.Limits; s.Policy.MaxCount == 0 && s.Policy.MaxBytes == 0 {
			s.Queued.MaxCount, s.Queued.MaxBytes = l.QueuedMessages, l.QueuedBytes
		}
	case s.Durable:
		name := id + ":" + r.name()
		s.Address, s.Policy = "subscription://"+name, *c.group.settings.ForSubscriber(name, slices.Values([]message.Destination{r.pattern()}))
	}
	s.Ordered = r.keepsOrder(s)
}

func (r *consumer) joinShare() {
	c, g, name := r.client, r.client.group, r.filter()
	s := g.shares[name]
	if s == nil {
		s = r.newSubscription()
		s.Shared, s.Address, s.Policy = true, "subscription://"+name, *g.settings.ForSubscriber(name, slices.Values([]message.Destination{r.pattern()}))
		g.shares[name] = s
	}
	r.topic, s.Clients, s.QoS = s, append(s.Clients, c.Client), min(s.QoS, r.qos)
	s.Durable = (s.Durable || c.hasSession()) && s.QoS > 0
}

// keepsOrder reports whether it lets no message pass another, by returning one or by leaving one prepared.
func (r *consumer) keepsOrder(s *history.Subscription) bool {
	returns, prepares := r.spec.Reject > 0 && s.Policy.Retries(0, true), r.spec.Transaction > 0 && r.client.class.XA
	return !returns && !prepares
}

// name is that of its durable subscription.
func (r *consumer) name() string { return strconv.Itoa(r.index) }

// stored reports whether the broker keeps a subscription for it under its client's id.
func (r *consumer) stored() bool { return r.topic != nil && r.topic.Durable }

// filter is what it subscribes to in MQTT.
func (r *consumer) filter() string {
	name := r.client.group.scoped(r.from)
	if r.spec.Share != "" {
		return "$share/" + r.spec.Share + "/" + name
	}
	return name
}

func (r *consumer) pattern() message.Destination {
	return message.TopicNamed(message.SwapMQTT(r.from.Topic))
}

// findQueues enters those that the client reads by name, once all their consumers are known.
func (c *client) findQueues() {
	for _, r := range c.consumers {
		for _, part := range r.from.Parts() {
			if part.VirtualTopic().Topic != "" {
				c.durables = append(c.durables, c.group.queue(part.Queue))
			}
		}
		if r.topic != nil {
			c.durables = append(c.durables, r.topic)
		}
	}
	if c.joinsLate() {
		c.openGap(1)
	}
}

// sourceOf returns the subscription that a copy has come from under this name, or nil if the consumer has asked for no such thing.
func (r *consumer) sourceOf(sent *history.Copy, name string) *history.Subscription {
	g := r.client.group
	switch name = g.unscoped(name); {
	case !sent.Message.Meets(r.selector):
		return nil
	case r.topic != nil && name == sent.To.Topic:
		return r.topic
	case r.topic == nil && r.from.Matches(scenario.Destination{Queue: name}):
		return g.queue(name)
	case sent.Message.Producer.Group == g.Name:
		r.client.garbage("%s under the name %.80q", sent.Message, name)
	}
	return r.topic
}
