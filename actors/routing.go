package actors

import (
	"cmp"
	"slices"

	"actormq/actors/backlog"
	"actormq/internal/message"
)

// wideRoutes subscribers make a topic wide. Its routing is too large to keep for each
// topic or each send, and is looked up when the message is written.
const wideRoutes = 512

// route is a subscriber of one topic.
type route struct {
	subscriber *subscriber
	grant      *backlog.Grant
	filters    []*filter
}

// routing is the subscribers of one topic, by rank. It does not change.
type routing struct {
	routes []route
	boxes  int // the routes that end in a box, which come first
	// choosy lists the filters that look at each message.
	choosy []*filter
}

func (r *routing) wide() bool { return len(r.routes) > wideRoutes }

// bytes is roughly the memory that it takes.
func (r *routing) bytes() int64 { return 64 + 56*int64(cap(r.routes)) }

// lastWide is the routing of the wide topic that was looked up last. Topics
// that are wide under one wildcard match the same filters, and share it.
type lastWide struct {
	to      message.Destination
	version uint64
	filters []*filter
	routing *routing
}

// routingOf looks a topic up in the index.
func (g *Group) routingOf(to message.Destination) *routing {
	last, version := &g.lastWide, g.version.Load()
	if last.version == version && last.to == to {
		return last.routing
	}
	found := slices.DeleteFunc(g.indexOf(to).Match(nil, to.Name), func(f *filter) bool { return f.hides(to.Name) })
	if len(found) <= wideRoutes {
		return newRouting(found)
	}
	if !slices.Equal(found, last.filters) {
		if last.routing != nil {
			g.memory.add(cached, -last.routing.bytes())
		}
		last.filters, last.routing = found, newRouting(found)
		g.memory.add(cached, last.routing.bytes())
	}
	last.to, last.version = to, version
	return last.routing
}

func newRouting(filters []*filter) *routing {
	r := &routing{routes: make([]route, 0, len(filters))}
	for i, f := range filters {
		if f.Selector != nil || f.NoLocal {
			r.choosy = append(r.choosy, f)
		}
		if s := f.subscriber; s.matched == 0 {
			r.add(route{s, f.grant, filters[i : i+1 : i+1]})
			s.matched = len(r.routes)
		} else {
			known := &r.routes[s.matched-1]
			known.grant, known.filters = mergeGrants(known.grant, f.grant), append(known.filters, f)
		}
	}
	for _, route := range r.routes {
		route.subscriber.matched = 0
	}
	slices.SortFunc(r.routes, func(a, b route) int { return cmp.Compare(a.subscriber.rank, b.subscriber.rank) })
	return r
}

func (r *routing) add(route route) {
	if r.routes = append(r.routes, route); route.subscriber.box != nil {
		r.boxes++
	}
}

// narrow returns the part of a routing that wants this message from this client.
func (g *Group) narrow(r *routing, m *message.Message, client string) *routing {
	if r.choosy == nil {
		return r
	}
	chosen, cost, bytes := new(routing), 0, headerBytes(m)
	for _, f := range r.choosy {
		cost += f.Selector.Cost(bytes)
	}
	g.inTurn(cost, func() {
		for _, candidate := range r.routes {
			if grant := candidate.grantIf(func(f *filter) bool { return f.hears(client) && f.Selector.Matches(m, 1) }); grant != nil {
				chosen.add(route{subscriber: candidate.subscriber, grant: grant})
			}
		}
	})
	return chosen
}

// hears reports whether the filter takes what this client sends.
func (f *filter) hears(client string) bool { return !f.NoLocal || f.client != client }

// grantIf merges the grants of the route's filters that pass a test. It is nil if none does.
func (r *route) grantIf(passes func(*filter) bool) (grant *backlog.Grant) {
	for _, f := range r.filters {
		if passes(f) {
			grant = mergeGrants(grant, f.grant)
		}
	}
	return grant
}

func mergeGrants(a, b *backlog.Grant) *backlog.Grant {
	if a == nil || b == nil {
		return cmp.Or(a, b)
	}
	return &backlog.Grant{
		QoS: max(a.QoS, b.QoS), RetainAsPublished: a.RetainAsPublished || b.RetainAsPublished,
		IDs: slices.Concat(a.IDs, b.IDs),
	}
}
