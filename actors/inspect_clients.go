package actors

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
)

// flapReconnects within flapWindowMillis make a client a flapping one.
const flapReconnects = 5

// slowOwedBytes waiting in memory make a client a slow one.
const slowOwedBytes = 1 << 20

// ClientInfo describes a client that is connected, has something stored, or left lately.
type ClientInfo struct {
	Group             string      `json:"group"`
	Name              string      `json:"name"`
	Online            bool        `json:"online"`
	Protocol          string      `json:"protocol"`
	Transport         string      `json:"transport"`
	RemoteAddress     string      `json:"remote_address"`
	User              string      `json:"user"`
	Connected         int64       `json:"connected"`
	LastSeen          int64       `json:"last_seen"`
	Pending           int64       `json:"pending"`
	BufferedBytes     int64       `json:"buffered_bytes"`
	InFlight          int64       `json:"in_flight"`
	Dropped           int64       `json:"dropped"`
	Sent              int64       `json:"sent"`
	Delivered         int64       `json:"delivered"`
	SubscriptionCount int         `json:"subscription_count"`
	Held              bool        `json:"held"`
	Slow              bool        `json:"slow"`
	Reconnects        int         `json:"reconnects"`
	Flapping          bool        `json:"flapping"`
	RivalAddress      string      `json:"rival_address"`
	LastDisconnect    *Disconnect `json:"last_disconnect"`
	// Only Group.ClientNamed fills in this.
	Subscriptions []SubscriptionInfo `json:"subscriptions,omitzero"`

	client *Client // nil while offline
	boxes  []*box  // its durable subscriptions
}

// Disconnect is how a connection ended.
type Disconnect struct {
	At            int64  `json:"at"`
	Reason        string `json:"reason"`
	RemoteAddress string `json:"remote_address"`
}

// SubscriptionInfo is one source of a client's messages.
type SubscriptionInfo struct {
	Kind     string       `json:"kind"`
	Address  string       `json:"address"`
	Filters  []FilterInfo `json:"filters"`
	Pending  int64        `json:"pending"`
	InFlight int32        `json:"in_flight"`
	Prefetch int          `json:"prefetch"`
}

// past is what is known of a client's name apart from its connection and its session.
type past struct {
	boxes      []*box
	last       Departure
	reconnects int
}

func (g *Group) pasts(now int64) map[string]past {
	var departures []departure
	g.view(func() { departures = g.departures.snapshot() })
	pasts := make(map[string]past)
	for _, d := range departures {
		p := pasts[d.client]
		if p.last = d.Departure; now-d.At < flapWindowMillis {
			p.reconnects++
		}
		pasts[d.client] = p
	}
	glance(g, g.subscriptions, func(_ string, b *box) {
		if owner := b.owner(); owner != "" {
			p := pasts[owner]
			p.boxes = append(p.boxes, b)
			pasts[owner] = p
		}
	})
	return pasts
}

// Clients yields the clients, in no order. The search also looks at users and addresses.
func (g *Group) Clients(search Search) iter.Seq[ClientInfo] { return g.listClients(search, true) }

// RecentClients is Clients without the stored sessions that have long been away, which may be millions.
func (g *Group) RecentClients() iter.Seq[ClientInfo] { return g.listClients(nil, false) }

func (g *Group) listClients(search Search, away bool) iter.Seq[ClientInfo] {
	return func(yield func(ClientInfo) bool) {
		now := g.now()
		pasts := g.pasts(now)
		look := func(name string, c *Client, s *session) (ClientInfo, bool) {
			info := g.clientInfo(name, c, s, pasts[name], now)
			delete(pasts, name)
			return info, search.finds(name, info.User, info.RemoteAddress)
		}
		connected := briefly(g, g.clients, func(_ uint64, c *Client) (ClientInfo, bool) {
			if c.session != nil && (away || c.session.owner != c) {
				return ClientInfo{}, false
			}
			return look(c.Name(), c, c.session)
		})
		sessions := briefly(g, g.sessions, func(id string, s *session) (ClientInfo, bool) {
			if s.owner == nil && s.box == nil {
				return ClientInfo{}, false
			}
			return look(id, s.owner, s)
		})
		rest := briefly(g, pasts, func(name string, _ past) (ClientInfo, bool) { return look(name, nil, g.sessions[name]) })
		passes := []iter.Seq[ClientInfo]{connected, rest}
		if away {
			passes = []iter.Seq[ClientInfo]{sessions, connected, rest}
		}
		for _, pass := range passes {
			for info := range pass {
				if !yield(info) {
					return
				}
			}
		}
	}
}

// clientInfo takes a connection and a session of which either may be nil.
func (g *Group) clientInfo(name string, c *Client, s *session, p past, now int64) ClientInfo {
	info := ClientInfo{Group: g.Name, Name: name, Reconnects: p.reconnects, Flapping: p.reconnects >= flapReconnects, boxes: p.boxes}
	for _, b := range p.boxes {
		info.addStored(b)
	}
	if s != nil {
		if s.box != nil {
			info.Protocol = "mqtt"
			info.addStored(s.box)
		}
		if s.last.At > p.last.At {
			p.last = s.last
		}
		if now-s.takenOverAt < flapWindowMillis {
			info.RivalAddress, info.Flapping = s.rivalAddress, info.Flapping || s.takeovers >= flapTakeovers
		}
	}
	if last := p.last; last.At != 0 {
		info.LastDisconnect = &Disconnect{last.At, last.Cause, last.Address}
		info.Protocol, info.User, info.RemoteAddress, info.LastSeen = last.Protocol, last.User, last.Address, last.At
	}
	if c == nil || c.left {
		info.Dropped += p.last.Dropped
	} else {
		info.addConnection(c, now)
	}
	return info
}

func (info *ClientInfo) addStored(b *box) {
	if !b.deleted {
		info.Pending += b.totals.count
		info.Dropped += b.totals.dropped
		info.SubscriptionCount += len(b.subscriber.filters)
		info.User, info.LastSeen = cmp.Or(b.user, info.User), max(b.lastSeen, info.LastSeen)
	}
}

func (info *ClientInfo) addConnection(c *Client, now int64) {
	const lately = 60_000
	login := &c.login
	info.client, info.Online, info.Connected, info.LastSeen = c, true, c.since, now
	info.Protocol, info.Transport, info.RemoteAddress, info.User = login.Protocol, login.Transport, login.Address, login.User
	info.Sent, info.Delivered, info.Held = c.published.Load(), c.delivered.Load(), c.producer.held.Load()
	info.Dropped += c.dropped.Load()
	for _, consumer := range c.consumers {
		info.InFlight += int64(consumer.inFlight.Load())
		info.SubscriptionCount += consumer.queueFilters
		if consumer.spec.Global {
			info.SubscriptionCount++
		}
		s := consumer.subscriber
		if s == nil {
			continue
		}
		if info.Slow = info.Slow || now-s.dropRecordedAt < lately; s.box == nil {
			info.SubscriptionCount += len(s.filters)
			info.BufferedBytes += s.owedBytes.Load()
		}
		if s.spill != nil {
			info.Pending += s.spill.totals.count
		}
	}
	info.Slow = info.Slow || info.BufferedBytes > slowOwedBytes
}

// ClientNamed describes one client, with its subscriptions.
func (g *Group) ClientNamed(name string) (ClientInfo, error) {
	for info := range g.Clients(func(text string) bool { return text == name }) {
		if info.Name == name {
			g.view(func() { info.Subscriptions = g.subscriptionsOf(&info) })
			return info, nil
		}
	}
	return ClientInfo{}, fmt.Errorf("%w: group %s knows no client %q", ErrNotFound, g.Name, name)
}

func (g *Group) subscriptionsOf(info *ClientInfo) []SubscriptionInfo {
	list, stored := []SubscriptionInfo{}, slices.Clone(info.boxes)
	if s := g.sessions[info.Name]; s != nil && s.box != nil {
		stored = append(stored, s.box)
	}
	describe := func(b *box) SubscriptionInfo {
		return SubscriptionInfo{Kind: boxKindNames[b.kind], Address: b.String(), Filters: b.subscriber.filterInfos(), Pending: b.totals.count}
	}
	var consumers []*Consumer
	if info.client != nil {
		consumers = info.client.consumers
	}
	for _, c := range consumers[:min(len(consumers), maxListed)] {
		direct := c.inFlight.Load()
		for _, l := range c.links[:min(len(c.links), maxListed)] {
			linked := describe(l.box)
			if linked.InFlight, linked.Prefetch = l.inFlight.Load(), c.spec.Prefetch; l.box.kind.isQueue() {
				linked.Filters = []FilterInfo{{Destination: linked.Address, Selector: l.filter.Selector.String()}}
			}
			list, stored, direct = append(list, linked), without(stored, l.box), direct-linked.InFlight
		}
		if s := c.subscriber; s != nil && s.box == nil && len(s.filters) > 0 {
			list = append(list, SubscriptionInfo{Kind: "plain", Filters: s.filterInfos(), InFlight: max(direct, 0), Prefetch: c.spec.Prefetch})
		}
	}
	slices.SortFunc(stored, func(a, b *box) int { return cmp.Compare(a.id, b.id) })
	for _, b := range stored[:min(len(stored), maxListed)] {
		list = append(list, describe(b))
	}
	return list[:min(len(list), maxListed)]
}
