package actors

import (
	"cmp"
	"context"
	"fmt"

	"actormq/actors/backlog"
	"actormq/internal/message"
	"actormq/internal/pack"
	"actormq/internal/selector"
	"actormq/persistence/keys"
)

// The operate files are what operators do to a group. Each action returns once it is on disk, so no
// actor calls one. If its context ends first, it may take effect all the same.

// operate makes one change. build must change nothing if it fails.
func (g *Group) operate(ctx context.Context, build func(*change) error) error {
	return g.await(ctx, func(done func(error)) {
		var refusal error
		g.update(func(err error) { done(cmp.Or(refusal, err)) }, func(c *change) {
			if refusal = g.closing; refusal == nil {
				refusal = build(c)
			}
		})
	})
}

// Send publishes a message, and gives it its ID. At a limit it is refused rather than held.
func (g *Group) Send(ctx context.Context, sender string, m *message.Message) error {
	if err := checkSend(m.To, nil); err != nil {
		return err
	}
	from := g.newProducer(nil, sender)
	from.stamp(m, g.now())
	plan, err := scheduleOf(m, g.now())
	if err != nil {
		return err
	}
	g.Traffic.MessagesIn.Add(1)
	return g.await(ctx, func(done func(error)) {
		from.post(send{msg: m, noWait: true, done: done, sendExtras: &sendExtras{schedule: plan}})
	})
}

// CreateQueue makes a lasting queue.
func (g *Group) CreateQueue(ctx context.Context, name string) error {
	to := message.QueueNamed(name)
	if err := checkSend(to, nil); err != nil {
		return err
	}
	return g.operate(ctx, func(c *change) error {
		if g.queues[name] != nil {
			return fmt.Errorf("the name %s is %w", to, ErrInUse)
		}
		return c.ensureQueue(to)
	})
}

func (c *change) ensureQueue(to message.Destination) error {
	if g := c.group; g.queues[to.Name] == nil {
		if err := cmp.Or(g.mayCreate(to, nil), g.roomForRecords(costOfName(to.Name))); err != nil {
			return err
		}
		c.queue(to.Name)
	}
	return nil
}

func topicKey(name string) []byte { return keys.Named(keys.Of(keys.Topic), name) }

// CreateTopic keeps a topic listed while nobody uses it.
func (g *Group) CreateTopic(ctx context.Context, name string) error {
	to := message.TopicNamed(name)
	if err := checkSend(to, nil); err != nil {
		return err
	}
	return g.operate(ctx, func(c *change) error {
		if t := g.topics[to]; t != nil && t.created {
			return fmt.Errorf("the name %s is %w", to, ErrInUse)
		} else if t == nil && len(g.topics) >= 2*maxRestingTopics {
			return fmt.Errorf("%w: the group lists %d topics", ErrQuota, len(g.topics))
		} else if len(name) > freeNameBytes && !g.memory.roomToCache() {
			return fmt.Errorf("%w: the group has no memory for more topics with long names", ErrQuota)
		}
		if err := g.roomForRecords(costOfName(name)); err != nil {
			return err
		}
		g.topic(to).created = true
		c.batch.Put(topicKey(name), pack.Text([]byte{recordVersion}, name))
		return nil
	})
}

// DeleteTopic forgets a topic's counts and its retained message. Its subscribers stay.
func (g *Group) DeleteTopic(ctx context.Context, name string) error {
	return g.operate(ctx, func(c *change) error {
		t := g.topics[message.TopicNamed(name)]
		if !c.deleteRetained(name) && t == nil {
			return fmt.Errorf("%w: nothing is kept of the topic %q", ErrNotFound, name)
		}
		if t != nil {
			g.forgetTopic(t)
			c.batch.Delete(topicKey(name))
		}
		return nil
	})
}

// DeleteRetained clears a topic's retained message.
func (g *Group) DeleteRetained(ctx context.Context, topic string) error {
	return g.operate(ctx, func(c *change) error {
		if !c.deleteRetained(topic) {
			return errNoRetained(topic)
		}
		return nil
	})
}

func (c *change) deleteRetained(topic string) bool {
	had := c.clearRetained(topic)
	if had {
		c.recordMany(message.TopicNamed(topic).String(), backlog.Deleted, 1, "an operator cleared the retained message")
	}
	return had
}

// CreateSubscription makes the durable subscription that a client would, and returns its address.
func (g *Group) CreateSubscription(ctx context.Context, clientID, name, topic, selectorText string) (address string, err error) {
	f := Filter{To: message.TopicNamed(topic)}
	if clientID == "" || name == "" {
		return "", fmt.Errorf("%w: a durable subscription needs a client id and a name", ErrInvalid)
	} else if err := f.To.Check(); err != nil {
		return "", fmt.Errorf("%w: %w", ErrBadName, err)
	}
	// Not ParseSelector: the client resumes it only if it asks with the very same selector.
	if f.Selector, err = selector.Parse(selectorText, selector.Options{}); err != nil {
		return "", fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	key := (&Client{login: Login{ClientID: clientID}}).subscriptionName(name, false)
	return "subscription://" + key, g.operate(ctx, func(c *change) error {
		if g.subscriptions[key] != nil {
			return fmt.Errorf("the subscription's name is %w", ErrInUse)
		}
		if err := cmp.Or(g.maySubscribe(1), g.roomForRecords(costOfName(key).plus(costOfFilter(&f)))); err != nil {
			return err
		}
		b := c.createBox(durableBox, key, "")
		b.subscriber.client = clientID
		c.setFilter(b.subscriber, f)
		return nil
	})
}

// Pause stops or resumes the deliveries of a queue or a subscriber. Sends still arrive.
func (g *Group) Pause(ctx context.Context, address string, paused bool) error {
	return g.operate(ctx, func(c *change) error {
		b, err := g.boxAt(address)
		if err == nil {
			b.paused = paused
			c.saveBox(b)
			b.ref.Send(&review{})
		}
		return err
	})
}

// DeleteBacklog deletes a lasting queue, or a subscriber that nobody is using, with its messages.
func (g *Group) DeleteBacklog(ctx context.Context, address, operator string) error {
	return g.operate(ctx, func(c *change) error {
		b, err := g.boxAt(address)
		switch {
		case err != nil:
			return err
		case !b.kind.lasts():
			return fmt.Errorf("%s is %w: it ends with its client's connection", b, ErrInUse)
		case b.kind == sessionBox && (b.online || g.sessions[b.name].willing), b.kind != queueBox && b.members > 0:
			return fmt.Errorf("%s is %w: disconnect its clients first", b, ErrInUse)
		}
		c.deleteBox(b, fmt.Sprintf("%s deleted %s", operator, b))
		return nil
	})
}

// Disconnect closes a client's connection. What it has stored stays.
func (g *Group) Disconnect(name string) error {
	info, err := g.ClientNamed(name)
	if err == nil && info.client == nil {
		err = fmt.Errorf("%w: the client %q is not connected", ErrNotFound, name)
	}
	if err == nil {
		info.client.evict(ErrEvicted)
	}
	return err
}
