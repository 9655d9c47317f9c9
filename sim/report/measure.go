package report

import (
	"cmp"
	"slices"
	"time"

	"actormq/sim/history"
)

// counts are what one client did, or several.
type counts struct {
	Published, Confirmed int
	// Received counts a message once for each subscription, and Repeats the deliveries after that.
	Received, Repeats, Late int
	// Missed counts the confirmed messages that it was owed and never got.
	Missed         int
	Logins, Faults int
}

func (c *counts) add(other counts) {
	c.Published += other.Published
	c.Confirmed += other.Confirmed
	c.Received += other.Received
	c.Repeats += other.Repeats
	c.Late += other.Late
	c.Missed += other.Missed
	c.Logins += other.Logins
	c.Faults += other.Faults
}

type span struct{ from, until history.Moment }

// arrival is a delivery that the application was told of.
type arrival struct {
	*history.Delivery
	repeat bool
}

func (a arrival) latency() time.Duration {
	return a.Seen - a.Copy.Message.Created - a.Copy.Message.Delay
}

func (a arrival) late() bool {
	s := a.Subscription
	return !a.repeat && !a.Copy.Message.Will && s != nil && s.MaxLatency > 0 && a.latency() > s.MaxLatency
}

// activity is one client's part of a run, or that of several together.
type activity struct {
	counts
	sessions []span
	waits    []span // of messages, to be confirmed or to arrive
	arrivals []arrival
	worst    time.Duration // latency
}

func (a *activity) wait(from, until history.Moment) {
	if from != 0 && from < until {
		a.waits = append(a.waits, span{from, until})
	}
}

// client is an activity with what only a single client's row and story need.
type client struct {
	*history.Client
	activity
	connections []*history.Connection
	messages    []*history.Message
	missed      []history.Arrival
	faults      []history.Fault
}

// measure deals a history out to its clients. A message is in its producer's backlog until it is confirmed, and then
// in that of each client that it is owed to until it arrives. A queue's counts for the consumer that gets it.
func measure(h *history.History) []*client {
	clients := make([]*client, len(h.Clients))
	for i, c := range h.Clients {
		clients[i] = &client{Client: c}
	}
	for _, c := range h.Connections {
		clients[c.Client.Number].connect(c, h.Ended)
	}
	for _, f := range h.Faults {
		if f.Client != nil {
			c := clients[f.Client.Number]
			c.faults, c.Faults = append(c.faults, f), c.Faults+1
		}
	}
	arrived := make(map[history.Arrival]bool)
	for _, d := range h.Deliveries {
		if !d.Hidden && !d.Retained {
			clients[d.Conn.Client.Number].receive(arrival{d, arrived[d.Arrival()]})
			arrived[d.Arrival()] = true
		}
	}
	for _, m := range h.Messages {
		if m.Will {
			continue // most are never published
		}
		clients[m.Producer.Number].publish(m, h.Ended)
		for _, s := range m.Owed {
			switch owed := (history.Arrival{Subscription: s, Message: m}); {
			case m.Confirmed == 0 || arrived[owed] || len(s.Clients) == 0:
			case h.Removed[m] != 0:
				clients[s.Clients[0].Number].wait(m.Confirmed, max(h.Removed[m], m.Confirmed))
			default:
				clients[s.Clients[0].Number].miss(owed, h.Ended)
			}
		}
	}
	return clients
}

func (c *client) connect(conn *history.Connection, end history.Moment) {
	c.connections = append(c.connections, conn)
	if conn.Online != 0 {
		c.Logins++
		c.sessions = append(c.sessions, span{conn.Online, cmp.Or(conn.Ended, end)})
	}
}

func (c *client) publish(m *history.Message, end history.Moment) {
	c.messages = append(c.messages, m)
	if c.Published++; m.Confirmed != 0 {
		c.Confirmed++
	}
	if m.QoS > 0 {
		c.wait(m.Created, cmp.Or(m.Confirmed, m.Abandoned, end))
	}
}

func (c *client) receive(a arrival) {
	if c.arrivals = append(c.arrivals, a); a.repeat {
		c.Repeats++
		return
	}
	if c.Received++; a.late() {
		c.Late++
	}
	c.worst = max(c.worst, a.latency())
	c.wait(a.Copy.Message.Confirmed, a.Seen)
}

func (c *client) miss(owed history.Arrival, until history.Moment) {
	c.missed, c.Missed = append(c.missed, owed), c.Missed+1
	c.wait(owed.Message.Confirmed, until)
}

// together joins the activities of several clients.
func together(clients []*client) *activity {
	all := new(activity)
	for _, c := range clients {
		all.add(c.counts)
		all.sessions = append(all.sessions, c.sessions...)
		all.waits = append(all.waits, c.waits...)
		all.arrivals = append(all.arrivals, c.arrivals...)
		all.worst = max(all.worst, c.worst)
	}
	return all
}

// level is how many spans are open from a moment on.
type level struct {
	at   history.Moment
	open int
}

// levels lists every change in the number of open spans, in order.
func levels(spans []span) []level {
	steps := make([]level, 0, 2*len(spans))
	for _, s := range spans {
		steps = append(steps, level{s.from, 1}, level{s.until, -1})
	}
	slices.SortFunc(steps, func(a, b level) int { return cmp.Compare(a.at, b.at) })
	changes, open := steps[:0], 0
	for i, step := range steps {
		// Steps at one moment are one change: a confirmation moves a message from one backlog to another.
		if open += step.open; i+1 == len(steps) || steps[i+1].at != step.at {
			changes = append(changes, level{step.at, open})
		}
	}
	return changes
}

// peak is the first of the highest levels.
func peak(changes []level) (highest level) {
	for _, l := range changes {
		if l.open > highest.open {
			highest = l
		}
	}
	return highest
}
