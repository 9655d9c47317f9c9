package check

import (
	"maps"
	"slices"

	"actormq/sim/history"
)

// topic is one name of one group.
type topic struct{ group, name string }

func topicOf(c *history.Copy) topic { return topic{c.Conn.Client.Group, c.To.Topic} }

// values are the copies that were sent to a topic to be retained.
type values struct {
	confirmed []*history.Copy // in the order of their sending
	fleeting  bool            // some may have expired, or gone at a restart
}

// retained judges that the last value wins: in what new subscribers are sent, and in what the broker has at the end.
func (j *judge) retained() {
	topics := make(map[topic]*values)
	var names []topic
	for _, c := range j.h.Copies {
		if !c.Retain() {
			continue
		}
		v := topics[topicOf(c)]
		if v == nil {
			v, names = new(values), append(names, topicOf(c))
			topics[topicOf(c)] = v
		}
		if v.fleeting = v.fleeting || c.Expiry() > 0 || c.Message.QoS == 0; c.Confirmed != 0 && !c.Message.Poison() {
			v.confirmed = append(v.confirmed, c)
		}
	}
	if len(topics) == 0 {
		return
	}
	j.retainedDeliveries(topics)
	j.retainedAtEnd(topics, names)
	for _, s := range j.h.Subscriptions {
		j.retainedForNew(s, topics, names)
	}
}

// precedes reports whether the broker must have taken one copy before another, if it took both.
func precedes(a, b *history.Copy) bool {
	switch {
	case a.Confirmed != 0 && a.Confirmed < b.Root.Sent && !a.MayRepeat:
		return true
	case a.Message.Will: // it goes before the next connection's first message
		return a.Conn.Online != 0 && a.Conn.Client == b.Conn.Client && a.Conn.Opened < b.Root.Conn.Opened && !b.Message.Will
	}
	return a.Conn == b.Conn && a.Sent < b.Sent && b.Root == b && !b.Message.Will && a.Tx == b.Tx && a.Message.QoS > 0 && b.Message.QoS > 0
}

// successor returns a copy that had replaced c by this time, or nil. It looks at the latest few.
func (v *values) successor(c *history.Copy, by history.Moment) *history.Copy {
	const few = 32
	end, _ := slices.BinarySearchFunc(v.confirmed, by, func(c *history.Copy, by history.Moment) int { return int(c.Sent - by) })
	for _, later := range v.confirmed[max(end-few, 0):end] {
		if later.Confirmed < by && later.Root != c.Root && precedes(c, later) {
			return later
		}
	}
	return nil
}

// began returns a time before the client first asked for the subscription that it had on this connection.
func (j *judge) began(s *history.Subscription, conn *history.Connection) history.Moment {
	if s.Address == "" {
		return conn.Opened
	}
	return j.h.Connections[slices.IndexFunc(j.h.Connections, func(c *history.Connection) bool { return c.Client == conn.Client })].Opened
}

func (j *judge) retainedDeliveries(topics map[topic]*values) {
	type feed struct {
		conn *history.Connection
		name string
	}
	live := make(map[feed]*history.Copy) // the last that came as it was published
	type offer struct {
		to   *history.Subscription
		copy *history.Copy
	}
	waits := make(map[offer]bool) // for a retry, during which the policy lets later messages pass
	for _, d := range j.h.Deliveries {
		c, key := d.Copy, feed{d.Conn, d.Copy.To.Topic}
		v := topics[topicOf(c)]
		switch {
		case d.Subscription == nil || j.moved(entryOf(d)):
		case !d.Retained:
			if v != nil && (c.Retain() || d.Conn.Subscribed != 0 && c.Root.Sent > d.Conn.Subscribed) {
				live[key] = c
			}
		case !c.Retain():
			j.blameDelivery(&j.Corrupted, d, "as a retained message, which it was not")
		case live[key] != nil && live[key].Root != c.Root && precedes(c, live[key]) && !waits[offer{d.Subscription, c}]:
			j.blameDelivery(&j.Stale, d, "as the retained message, after the newer %s", live[key].Message)
		default:
			if later := v.successor(c, j.began(d.Subscription, d.Conn)); later != nil && j.republished[c.Root] == 0 {
				j.blameDelivery(&j.Stale, d, "as the retained message, although %s had replaced it", later.Message)
			}
		}
		if d.Subscription != nil && d.Retained && retried(d) {
			waits[offer{d.Subscription, c}] = true
		}
	}
}

func (j *judge) retainedAtEnd(topics map[topic]*values, names []topic) {
	if j.h.Audit == nil {
		return
	}
	absent := maps.Clone(topics)
	for _, stored := range j.h.Audit.Retained {
		c := stored.Copy
		if delete(absent, topicOf(c)); !c.Retain() {
			j.blame(&j.Corrupted, j.h.Ended, c.Message, nil, "%s was retained, unasked", c.Message)
		} else if later := topics[topicOf(c)].successor(c, j.h.Ended); later != nil && j.republished[c.Root] == 0 {
			j.blame(&j.Stale, later.Confirmed, c.Message, nil, "%s was still retained at the end, although %s had replaced it", c.Message, later.Message)
		}
	}
	for _, name := range names {
		if v := absent[name]; v != nil && !v.fleeting && len(v.confirmed) > 0 {
			last := v.confirmed[len(v.confirmed)-1]
			j.blame(&j.Lost, last.Confirmed, last.Message, nil, "%s was confirmed, and its topic had no retained message at the end", last.Message)
		}
	}
}

// retainedForNew judges that a stored MQTT session got something of each topic that had a value when it first subscribed.
func (j *judge) retainedForNew(s *history.Subscription, topics map[topic]*values, names []topic) {
	if s.Shared || !s.Durable || s.Limited || len(s.Gaps) != 1 || s.Gaps[0].To == 0 || j.trimmed[placeOf(s)] || !s.Clients[0].Protocol.IsMQTT() {
		return
	}
	got := make(map[string]bool)
	for _, d := range j.h.Deliveries {
		if d.Subscription == s {
			got[d.Copy.To.Topic] = true
		}
	}
	began := j.began(s, &history.Connection{Client: s.Clients[0]})
	for _, name := range names {
		if v := topics[name]; name.group == s.Group && !got[name.name] && !v.fleeting && len(v.confirmed) > 0 {
			if c := v.confirmed[0]; c.Confirmed < began && s.To.Covers(c.To) {
				j.blame(&j.Lost, s.Gaps[0].To, c.Message, s, "%s was retained, and neither it nor a later one reached %s", c.Message, s)
			}
		}
	}
}
