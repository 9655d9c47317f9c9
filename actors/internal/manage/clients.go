package manage

import (
	"cmp"
	"fmt"
	"iter"
	"slices"

	"actormq/actors/internal/errs"
	"actormq/actors/internal/record"
	"actormq/actors/internal/refusal"
	"actormq/actors/internal/state"
)

// flapReconnects within state.FlapWindowMillis make a client a flapping one.
const flapReconnects = 5

// slowOwedBytes waiting in memory make a client a slow one.
const slowOwedBytes = 1 << 20

// ClientInfo describes a client that is connected, has something stored, or has lately left or been refused.
type ClientInfo struct {
	Group             string           `json:"group"`
	Name              string           `json:"name"`
	Online            bool             `json:"online"`
	Protocol          string           `json:"protocol"`
	Transport         string           `json:"transport"`
	RemoteAddress     string           `json:"remote_address"`
	User              string           `json:"user"`
	Connected         int64            `json:"connected"`
	LastSeen          int64            `json:"last_seen"`
	Pending           int64            `json:"pending"`
	BufferedBytes     int64            `json:"buffered_bytes"`
	InFlight          int64            `json:"in_flight"`
	Dropped           int64            `json:"dropped"`
	Sent              int64            `json:"sent"`
	Delivered         int64            `json:"delivered"`
	SubscriptionCount int              `json:"subscription_count"`
	Held              bool             `json:"held"`
	Slow              bool             `json:"slow"`
	Reconnects        int              `json:"reconnects"`
	Flapping          bool             `json:"flapping"`
	RivalAddress      string           `json:"rival_address"`
	LastDisconnect    *Disconnect      `json:"last_disconnect"`
	LoginExpires      int64            `json:"login_expires,omitempty"`
	Certificate       *CertificateInfo `json:"certificate,omitempty"`
	LastRefusal       *refusal.Refusal `json:"last_refusal"`
	// Paused has the addresses of its own backlogs that an operator has paused and, from Group.ClientNamed, of the queues that it reads.
	Paused []string `json:"paused,omitempty"`
	// While it is connected: its MQTT session ends with the connection, and it has a will.
	CleanSession bool `json:"clean_session"`
	HasWill      bool `json:"has_will"`
	// Only Group.ClientNamed fills in these. The latest refusal comes first.
	Refusals      []refusal.Refusal  `json:"refusals,omitzero"`
	Subscriptions []SubscriptionInfo `json:"subscriptions,omitzero"`
	Hold          *Hold              `json:"hold,omitempty"`

	endpoint *state.Endpoint // nil while offline
	queues   []*state.Queue  // its durable subscriptions
	refusals []refusal.Refusal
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
	name       string // in full, if that is known
	queues     []*state.Queue
	last       state.Departure
	reconnects int
	refusals   []refusal.Refusal // the oldest first
}

// pasts is keyed by record.ClipName, since departures and refusals keep no more of a name.
func (g Group) pasts(now int64) map[string]past {
	var departures []state.Departure
	g.state.View(func(v state.View) { departures = v.Departures() })
	pasts := make(map[string]past)
	for _, d := range departures {
		p := pasts[d.Client]
		if p.last = d; now-d.At < state.FlapWindowMillis {
			p.reconnects++
		}
		pasts[d.Client] = p
	}
	for _, r := range g.Refusals() {
		if r.Client != "" {
			p := pasts[r.Client]
			p.refusals = append(p.refusals, r)
			pasts[r.Client] = p
		}
	}
	g.state.Subscriptions().Each(func(v state.View, _ string, q *state.Queue) {
		if owner := ownerOf(v, q); owner != "" {
			key := record.ClipName(owner)
			p := pasts[key]
			p.name, p.queues = owner, append(p.queues, q)
			pasts[key] = p
		}
	})
	return pasts
}

// Clients yields the clients, in no order. The search also looks at users and addresses.
func (g Group) Clients(search Search) iter.Seq[ClientInfo] {
	return g.listClients(search, true, nil, WithName)
}

// ShortlistClients is Clients without the offline sessions that are not wanted.
func (g Group) ShortlistClients(search Search, wanted Shortlist[ClientInfo], detail Detail) iter.Seq[ClientInfo] {
	return g.listClients(search, true, wanted, detail)
}

// RecentClients is Clients without the stored sessions that have long been away, which may be millions.
func (g Group) RecentClients() iter.Seq[ClientInfo] { return g.listClients(nil, false, nil, WithName) }

func (g Group) listClients(search Search, away bool, wanted Shortlist[ClientInfo], detail Detail) iter.Seq[ClientInfo] {
	return func(yield func(ClientInfo) bool) {
		now := g.state.Now()
		pasts := g.pasts(now)
		look := func(v state.View, name string, e *state.Endpoint, stored *state.Queue) (ClientInfo, bool) {
			key := record.ClipName(name)
			p, known := pasts[key]
			if known {
				delete(pasts, key)
			}
			info := g.clientInfo(v, name, e, stored, p, now)
			return info, search.finds(name, info.User, info.RemoteAddress)
		}
		outline := &ClientInfo{Group: g.state.Name}
		stored := state.Walk(g.state.QueuesWhere(func(o *state.Outline) bool {
			if search != nil && !o.Mentions(search) { // if it has a past, it is looked at with the rest
				return false
			}
			if _, known := pasts[record.ClipName(o.ClientID)]; known {
				return true
			}
			if outline.Name, outline.Pending = o.ClientID, o.Count; search != nil || detail == WithNumbers {
				attributes := o.Attributes()
				last := o.LastDeparture(&attributes)
				if !search.finds(o.ClientID, cmp.Or(last.User, attributes.User), last.Address) {
					return false
				}
				if detail == WithNumbers {
					outline.RemoteAddress, outline.LastSeen, outline.Dropped = last.Address, cmp.Or(last.At, attributes.LastSeen), o.Totals().Dropped+last.Dropped
				}
			}
			return wanted == nil || wanted(outline)
		}), func(v state.View, _ uint64, q *state.Queue) (ClientInfo, bool) {
			if q.Kind != record.SessionQueue {
				return ClientInfo{}, false
			}
			return look(v, q.Name, nil, q)
		})
		connected := state.Walk(g.state.Endpoints(), func(v state.View, _ uint64, e *state.Endpoint) (ClientInfo, bool) {
			q := e.Session.Queue(v)
			if e.Session != nil && (away && q != nil || v.SessionStatus(e.Name).Owner != e) {
				return ClientInfo{}, false
			}
			return look(v, e.Name, e, q)
		})
		rest := state.Walk(state.TableOf(g.state, pasts), func(v state.View, key string, p past) (ClientInfo, bool) {
			name := cmp.Or(p.name, key)
			return look(v, name, nil, v.PeekSession(name))
		})
		if away {
			concat(stored, connected, rest)(yield)
		} else {
			concat(connected, rest)(yield)
		}
	}
}

// clientInfo takes a connection and a stored session, of which either may be nil. The connection that has the client id need not be given.
func (g Group) clientInfo(v state.View, name string, e *state.Endpoint, stored *state.Queue, p past, now int64) ClientInfo {
	info := ClientInfo{Group: g.state.Name, Name: name, Reconnects: p.reconnects, Flapping: p.reconnects >= flapReconnects, queues: p.queues}
	for _, q := range p.queues {
		info.addStored(v, q)
	}
	if stored != nil {
		info.Protocol = "mqtt"
		info.addStored(v, stored)
		if last := stored.LastDeparture(v); last.At != 0 && max(last.At, stored.Status(v).LastSeen) > p.last.At { // after a crash, last.At is a little early
			p.last = last
		}
	}
	if e == nil || e.Session != nil {
		status := v.SessionStatus(name)
		if e = status.Owner; now-status.TakenOverAt < state.FlapWindowMillis {
			info.RivalAddress, info.Flapping = status.RivalAddress, info.Flapping || status.Takeovers >= state.FlapTakeovers
		}
	}
	if last := p.last; last.At != 0 {
		info.LastDisconnect = &Disconnect{last.At, last.Cause, last.Address}
		info.Protocol, info.User, info.RemoteAddress, info.LastSeen = last.Protocol, last.User, last.Address, last.At
	}
	if info.refusals = p.refusals; len(p.refusals) > 0 {
		r := &p.refusals[len(p.refusals)-1]
		if info.LastRefusal = r; info.LastSeen == 0 { // it has never got in
			info.Protocol, info.User, info.RemoteAddress = r.Protocol, r.User, r.Address
		}
	}
	if e == nil || e.Left() {
		info.Dropped += p.last.Dropped
	} else {
		info.addConnection(v, e, now)
		info.CleanSession = e.Login.Session != nil && (stored == nil || stored.Status(v).Expiry == 0)
	}
	return info
}

func (info *ClientInfo) addStored(v state.View, q *state.Queue) {
	if status := q.Status(v); !status.Deleted {
		info.notePause(v, q)
		info.Pending += status.Count
		info.Dropped += status.Dropped
		info.SubscriptionCount += q.Subscriber.Status(v).Filters
		info.User, info.LastSeen = cmp.Or(status.User, info.User), max(status.LastSeen, info.LastSeen)
	}
}

func (info *ClientInfo) notePause(v state.View, q *state.Queue) {
	if q.Status(v).Paused && len(info.Paused) < maxListed && !slices.Contains(info.Paused, q.String()) {
		info.Paused = append(info.Paused, q.String())
	}
}

func (info *ClientInfo) addConnection(v state.View, e *state.Endpoint, now int64) {
	const lately = 60_000
	login := &e.Login
	info.endpoint, info.Online, info.Connected, info.LastSeen = e, true, e.Since, now
	info.Protocol, info.Transport, info.RemoteAddress, info.User = login.Protocol, login.Transport, login.Address, login.User
	info.addProof(login)
	info.HasWill = login.Will != nil
	info.Sent, info.Delivered, info.Held = e.Sent.Load(), e.Delivered.Load(), e.Blocked() || e.Throttled.Load()
	info.Dropped += e.Dropped.Load()
	for _, c := range e.Consumers(v) {
		info.InFlight += int64(c.InFlight.Load())
		info.SubscriptionCount += c.QueueFilters(v)
		if c.Spec.Global {
			info.SubscriptionCount++
		}
		if c.Subscriber == nil {
			continue
		}
		s := c.Subscriber.Status(v)
		if info.Slow = info.Slow || now-s.DroppedAt < lately; c.Subscriber.Queue == nil {
			info.SubscriptionCount += s.Filters
			info.BufferedBytes += s.OwedBytes
		}
		if s.Overflow != nil {
			info.Pending += s.Overflow.Status(v).Count
		}
	}
	info.Slow = info.Slow || info.BufferedBytes > slowOwedBytes
}

// ClientNamed describes one client, with its subscriptions.
func (g Group) ClientNamed(name string) (info ClientInfo, err error) {
	now := g.state.Now()
	p, known := g.pasts(now)[record.ClipName(name)]
	describe := func(v state.View, e *state.Endpoint) {
		if stored := v.PeekSession(name); known || stored != nil || e != nil {
			info = g.clientInfo(v, name, e, stored, p, now)
			info.Subscriptions = info.subscriptions(v)
		}
	}
	g.state.View(func(v state.View) { describe(v, v.SessionStatus(name).Owner) })
	if !info.Online { // it may be connected without a client id
		g.state.Endpoints().Each(func(v state.View, _ uint64, e *state.Endpoint) {
			if e.Session == nil && e.Name == name {
				describe(v, e)
			}
		})
	}
	if info.Name == "" {
		return ClientInfo{}, fmt.Errorf("%w: group %s knows no client %q; if it is in another group, name that", errs.ErrNotFound, g.state.Name, name)
	}
	if info.Held {
		info.Hold = g.holdOf(info.endpoint)
		info.Held = info.Hold != nil
	}
	info.Refusals = append([]refusal.Refusal{}, info.refusals...)
	slices.Reverse(info.Refusals)
	return info, nil
}

// Refusals returns the latest of the clients that were refused last.
func (g Group) Refusals() []refusal.Refusal { return g.state.Traffic.Refusals.All() }

func (info *ClientInfo) subscriptions(v state.View) []SubscriptionInfo {
	list, stored := []SubscriptionInfo{}, slices.Clone(info.queues)
	if q := v.PeekSession(info.Name); q != nil {
		stored = append(stored, q)
	}
	describe := func(q *state.Queue) SubscriptionInfo {
		return SubscriptionInfo{Kind: kindNames[q.Kind], Address: q.String(), Filters: filterInfos(v, q.Subscriber), Pending: q.Status(v).Count}
	}
	var consumers []*state.Consumer
	if info.endpoint != nil {
		consumers = info.endpoint.Consumers(v)
	}
	for _, c := range firstListed(consumers) {
		direct := c.InFlight.Load()
		for _, l := range firstListed(c.Links(v)) {
			info.notePause(v, l.Queue)
			linked := describe(l.Queue)
			if linked.InFlight, linked.Prefetch = l.InFlight.Load(), c.Spec.Prefetch; l.Queue.Kind.IsDestination() {
				linked.Filters = []FilterInfo{{Destination: linked.Address, Selector: l.Selector.String()}}
			}
			list, direct = append(list, linked), direct-linked.InFlight
			stored = slices.DeleteFunc(stored, func(q *state.Queue) bool { return q == l.Queue })
		}
		if s := c.Subscriber; s != nil && s.Queue == nil && s.Status(v).Filters > 0 {
			list = append(list, SubscriptionInfo{Kind: "plain", Filters: filterInfos(v, s), InFlight: max(direct, 0), Prefetch: c.Spec.Prefetch})
		}
	}
	slices.SortFunc(stored, func(a, b *state.Queue) int { return cmp.Compare(a.ID, b.ID) })
	for _, q := range firstListed(stored) {
		list = append(list, describe(q))
	}
	return firstListed(list)
}

// Disconnect closes a client's connection. What it has stored stays.
func (g Group) Disconnect(name string) error {
	info, err := g.ClientNamed(name)
	if err == nil && info.endpoint == nil {
		err = fmt.Errorf("%w: the client %q is not connected", errs.ErrNotFound, name)
	}
	if err == nil {
		info.endpoint.Evict(errs.ErrEvicted)
	}
	return err
}
