package fleet

import (
	"slices"
	"time"

	"actormq/actors"
	"actormq/internal/base/message"
	"actormq/sim/history"
)

// session is what a client can tell of the subscriptions that the broker keeps for it. Where they may have ended,
// it subscribes again whatever the broker says: a session that is present may be one that a lost login has made.
type session struct {
	durables []*history.Subscription // that exist only once it has subscribed
	heldAt   history.Moment          // the broker still had them all then
	gap      *history.Gap            // the one that is open, if any
	deleting bool                    // an operator is at it, and the client stays away meanwhile
}

func (c *client) hasSession() bool { return c.Protocol.IsMQTT() && !c.class.CleanSession }

func (c *client) joinsLate() bool { return c.class.Joins.Most > 0 }

func (c *client) sessionPolicy() actors.Policy {
	var topics []message.Destination
	for _, r := range c.consumers {
		topics = append(topics, r.pattern())
	}
	return *c.group.settings.ForSubscriber(c.Name, slices.Values(topics))
}

// lifetime is the shortest absence that may end any of its subscriptions, or 0 if none does.
func (c *client) lifetime() time.Duration {
	limits := []time.Duration{time.Duration(c.class.SessionExpiry)}
	if c.hasSession() {
		limits = append(limits, c.sessionPolicy().AbandonAfter)
	}
	for _, s := range c.durables {
		limits = append(limits, s.Policy.AbandonAfter)
	}
	if limits = slices.DeleteFunc(limits, func(d time.Duration) bool { return d == 0 }); len(limits) == 0 {
		return 0
	}
	return max(slices.Min(limits)-time.Millisecond-c.fleet.history.ClockSkew, 1) // the broker's clock is no better
}

// noteAbsence opens a gap if the client may have been away for too long.
func (c *client) noteAbsence() {
	if lifetime := c.lifetime(); lifetime > 0 && c.heldAt != 0 && c.fleet.loop.Now() >= c.heldAt+lifetime {
		c.openGap(c.heldAt + lifetime)
	}
}

func (c *client) openGap(from history.Moment) {
	if c.gap != nil {
		c.gap.From = min(c.gap.From, from)
		return
	}
	c.gap = &history.Gap{From: from}
	for _, s := range c.durables {
		s.Gaps = append(s.Gaps, c.gap)
	}
}

// granted counts the broker's answer to one subscription.
func (c *client) granted() {
	if c.link.subscribing--; c.link.subscribing == 0 {
		c.link.Subscribed = c.fleet.stamp()
		c.resumed()
	}
}

// resumed notes that the broker has all of the client's subscriptions.
func (c *client) resumed() {
	if c.noteAbsence(); c.gap != nil {
		c.gap.To, c.gap = c.fleet.stamp(), nil
	}
	c.heldAt = max(c.heldAt, c.link.Answered)
}
