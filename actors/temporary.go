package actors

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"actormq/internal/message"
)

// temporary is a destination that ends with its connection. Anyone in
// the group may send to it; only its owner may consume from it.
type temporary struct {
	owner *Client
	box   *box // nil for a topic
}

// InstanceID sets the group apart from the others, and from those of other brokers and runs.
func (g *Group) InstanceID() string {
	return fmt.Sprintf("%s:%d", message.ID{Run: g.broker.run}.AppendConnection(nil), g.ID)
}

// NewTemporaryName returns a name for CreateTemporary, of the shape that JMS clients expect.
func (c *Client) NewTemporaryName() string {
	id := message.ID{Run: c.group.broker.run, Producer: c.producer.id}
	return fmt.Sprintf("%s:%d", id.AppendConnection(nil), c.producer.serial.Add(1))
}

// maxTemporaries bounds one connection's temporary destinations.
const maxTemporaries = 10_000

// CreateTemporary makes a temporary queue or topic. Making one's own again is harmless.
func (c *Client) CreateTemporary(to message.Destination) (err error) {
	if err := to.Check(); err != nil || !to.IsTemporary() || message.TopicNamed(to.Name).IsPattern() {
		return fmt.Errorf("%w: %q cannot name a temporary destination", ErrBadName, to.Name)
	}
	g := c.group
	err = errGroupFailed
	g.update(nil, func(ch *change) {
		if t := g.temporaries[to]; t != nil {
			if err = nil; t.owner != c {
				err = fmt.Errorf("%s is %w", to, ErrInUse)
			}
			return
		}
		if err = g.mayCreate(to, c.login.Access); err == nil && len(c.temporaries) >= maxTemporaries {
			err = fmt.Errorf("%w: a connection may have %d temporary destinations", ErrQuota, maxTemporaries)
		}
		if err != nil {
			return
		}
		t := &temporary{owner: c}
		if to.IsQueue() {
			t.box = ch.createBox(tempQueueBox, to.Name, "")
		} else {
			g.charge(costOfName(to.Name).onlyInMemory(), +1)
		}
		g.temporaries[to], c.temporaries = t, append(c.temporaries, to)
		g.tellWatchers(to, true)
	})
	return err
}

// DeleteTemporary removes one of the client's own temporary destinations.
func (c *Client) DeleteTemporary(to message.Destination) error {
	if !slices.Contains(c.temporaries, to) {
		return fmt.Errorf("%w: this connection has no %s", ErrNotFound, to)
	}
	c.temporaries = without(c.temporaries, to)
	c.group.update(nil, func(ch *change) { ch.deleteTemporary(to) })
	return nil
}

// DeleteQueue discards a lasting queue that has no consumer, with its messages.
// That takes the rights to create it and to read it. Use After to confirm it.
func (c *Client) DeleteQueue(name string) (err error) {
	to := message.QueueNamed(name)
	if access := c.login.Access; !allows(access, Create, to) || !allows(access, Read, to) {
		return fmt.Errorf("%w to delete %s", ErrDenied, to)
	}
	c.flushWrites()
	c.write(func(ch *change) {
		if b := c.group.queues[name]; b != nil && b.members > 0 {
			err = fmt.Errorf("%s is %w", to, ErrInUse)
		} else if b != nil {
			ch.deleteBox(b, "a client deleted the queue")
		}
	})
	return err
}

func (c *change) deleteTemporary(to message.Destination) {
	g := c.group
	if b := g.temporaries[to].box; b != nil {
		c.deleteBox(b, "the temporary queue ended")
	} else {
		g.charge(costOfName(to.Name).onlyInMemory(), -1)
	}
	delete(g.temporaries, to)
	g.tellWatchers(to, false)
}

// WatchTemporaries reports the group's temporary destinations: at once those that exist, then each
// that comes or goes, before any message that could name it. A nil watch ends that.
func (c *Client) WatchTemporaries(watch func(to message.Destination, exists bool)) {
	g := c.group
	var existing []message.Destination
	g.view(func() {
		if g.tempWatchers, c.watchTemps = without(g.tempWatchers, c), watch; watch != nil {
			g.tempWatchers = append(g.tempWatchers, c)
			existing = slices.SortedFunc(maps.Keys(g.temporaries), func(a, b message.Destination) int { return strings.Compare(a.String(), b.String()) })
		}
	})
	for _, to := range existing {
		watch(to, true)
	}
}

func (g *Group) tellWatchers(to message.Destination, exists bool) {
	for _, c := range g.tempWatchers {
		c.later(func() {
			if c.state == connected && c.watchTemps != nil {
				c.watchTemps(to, exists)
			}
		})
	}
}
