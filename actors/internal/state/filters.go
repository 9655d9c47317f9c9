package state

import (
	"iter"
	"slices"
	"strings"

	"actormq/actors/backlog"
	"actormq/actors/internal/record"
	"actormq/actors/internal/routing"
	"actormq/internal/base/message"
)

// A subscriber's filters are all in the catalog's table, whether they are stored or not.

// storesFilters reports whether the subscriber's filters have records. The subscriber may be nil, for a plain one yet to be made.
func (s *Subscriber) storesFilters() bool {
	return s != nil && s.Queue != nil && s.Queue.Kind != record.NamedQueue
}

func (s *Subscriber) list(g *Group) *routing.List {
	if s.storesFilters() && s.Queue.row != 0 {
		return g.catalog.List(s.Queue.row)
	}
	return &s.unstored
}

// find returns the filter with the same To and Share, or 0. The subscriber may be nil.
func (s *Subscriber) find(g *Group, like *record.Filter) routing.FilterID {
	if s == nil {
		return 0
	}
	return g.catalog.Filters.Find(*s.list(g), record.FilterKey(s.rank, like))
}

// Filters yields its filters, the oldest first. The subscriber may be nil.
func (s *Subscriber) Filters(v View) iter.Seq[record.Filter] {
	return func(yield func(record.Filter) bool) {
		if s == nil {
			return
		}
		table := &v.g.catalog.Filters
		for id := range table.Of(*s.list(v.g)) {
			if !yield(table.Get(id).Filter) {
				return
			}
		}
	}
}

// topics yields what its filters name.
func (s *Subscriber) topics(g *Group) iter.Seq[message.Destination] {
	return func(yield func(message.Destination) bool) {
		s.Filters(View{g})(func(f record.Filter) bool { return yield(f.To) })
	}
}

// costOf is what a filter's names are charged. The subscriber may be nil.
func (s *Subscriber) costOf(f *record.Filter) nameCost {
	if s.storesFilters() {
		return costOfFilter(f)
	}
	return costOfFilter(f).onlyInMemory()
}

// put enters a filter in the table, or replaces the one with its key. It returns the filter's record.
func (s *Subscriber) put(g *Group, spec record.Filter) (key []byte, f record.StoredFilter, isNew bool) {
	table := &g.catalog.Filters
	key, f = record.FilterKey(s.rank, &spec), record.StoredFilter{Filter: spec}
	if spec.NoLocal || s.storesFilters() && s.Queue.Kind != record.SessionQueue { // a subscription's name does not say whose it is
		f.Client = s.client
	}
	id := table.Find(*s.list(g), key)
	if id != 0 {
		old := table.Get(id)
		g.charge(s.costOf(&old.Filter), -1)
		f.During = old.During
	} else {
		g.advisories.watch(spec.To, +1)
		if g.subscribed++; g.flow.fanOut != nil {
			f.During = g.flow.fanOut.Number
		}
	}
	table.Put(s.list(g), s.rank, key, &f)
	g.charge(s.costOf(&spec), +1)
	g.invalidateRoutes(&spec)
	return key, f, id == 0
}

// takeOut undoes put.
func (s *Subscriber) takeOut(g *Group, id routing.FilterID) record.Filter {
	f := g.catalog.Filters.Get(id).Filter
	g.catalog.Filters.Remove(s.list(g), id)
	g.subscribed--
	g.charge(s.costOf(&f), -1)
	g.invalidateRoutes(&f)
	g.advisories.watch(f.To, -1)
	return f
}

// set is put for a filter that a client asks for. It is stored if the subscriber has a queue.
func (s *Subscriber) set(tx *Txn, spec record.Filter) {
	g := tx.g
	key, f, isNew := s.put(g, spec)
	if g.offerStats(spec.To); isNew && spec.Share != "" {
		joinShare(tx, &spec)
	}
	if q := s.Queue; q != nil {
		tx.batch.Put(key, f.Encode())
		// Choosing looks at every filter, so it is done only if this one could make a difference.
		if g.Settings().Rivals(q.policy, spec.To) {
			g.choosePolicy(q)
		}
	} else if s.overflow != nil {
		g.choosePolicy(s.overflow)
	}
}

// offerStats tells the actor that publishes the statistics of a filter that may match them.
func (g *Group) offerStats(filter message.Destination) {
	if mayMatchStats(filter) {
		g.stats.Send(&Nudge{})
	}
}

func mayMatchStats(filter message.Destination) bool {
	return strings.HasPrefix(filter.Name, "$SYS.") && !strings.HasPrefix(filter.Name, "$SYS.presence.")
}

// sharedBy returns the queue of the shared subscription that a filter is a member of, or nil.
func (g *Group) sharedBy(f *record.Filter) *Queue {
	if f.Share == "" {
		return nil
	}
	return g.subscriptions[f.Key()]
}

// joinShare makes a filter a member of its shared subscription.
func joinShare(tx *Txn, f *record.Filter) {
	q := tx.g.sharedBy(f)
	if q == nil {
		q = tx.createQueue(record.SharedQueue, f.Key(), "")
		q.Subscriber.set(tx, record.Filter{To: f.To, MQTT: f.MQTT, QoS: 2})
	}
	q.join(tx)
}

// remove undoes set.
func (s *Subscriber) remove(tx *Txn, id routing.FilterID) {
	g := tx.g
	f := s.takeOut(g, id)
	s.endReplayOf(tx, &f)
	if shared := g.sharedBy(&f); shared != nil {
		shared.part(tx)
	}
	if s.Queue != nil {
		tx.batch.Delete(record.FilterKey(s.rank, &f))
	}
}

func (s *Subscriber) removeAll(tx *Txn) {
	for _, id := range slices.Collect(tx.g.catalog.Filters.Of(*s.list(tx.g))) {
		s.remove(tx, id)
	}
}

// grantFor returns nil unless the subscriber, which may be nil, takes the topic.
func (s *Subscriber) grantFor(g *Group, to message.Destination) (grant *backlog.Grant) {
	if to.IsQueue() {
		return nil
	}
	if id := s.find(g, &record.Filter{To: to}); id != 0 {
		return routing.GrantOf(g.catalog.Filters.Get(id).Filter)
	}
	for f := range s.Filters(View{g}) {
		if f.Share == "" && message.Matches(f.To.Name, to.Name) {
			grant = routing.MergeGrants(grant, routing.GrantOf(f))
		}
	}
	return grant
}
