package state

import (
	"slices"

	"actormq/actors/internal/record"
	"actormq/internal/base/selector"
)

// The queue of a virtual topic has a subscriber with one filter. That is not stored: it follows from the queue's name and the settings.

// placeNamed makes a named queue what the settings say of its name: a virtual topic's, a wildcard's, or neither.
func (g *Group) placeNamed(q *Queue) {
	if g.Settings().IsPattern(q.Destination()) {
		g.wildcards = append(g.wildcards, q)
	}
	g.feed(q)
}

// feed brings the queue's filter up to date.
func (g *Group) feed(q *Queue) {
	topic, virtual := g.Settings().VirtualTopicOf(q.Destination())
	wanted := record.Filter{To: topic}
	if virtual != nil && virtual.SelectorAware {
		wanted.Selector = q.selection(virtual.RememberSelectors)
	}
	if s := q.Subscriber; s != nil {
		for _, id := range slices.Collect(g.catalog.Filters.Of(s.unstored)) {
			if has := g.catalog.Filters.Get(id); has.To != topic {
				s.takeOut(g, id)
			} else if has.Selector.String() == wanted.Selector.String() {
				return
			}
		}
	}
	if virtual == nil {
		return
	}
	if q.Subscriber == nil {
		q.Subscriber = &Subscriber{Queue: q, rank: q.ID}
	}
	q.Subscriber.put(g, wanted)
}

// selection matches what one of the queue's consumers does.
func (q *Queue) selection(remembered bool) *selector.Selector {
	var all []*selector.Selector
	for _, l := range q.links {
		if l.Consumes(View{}) {
			all = append(all, l.Selector)
		}
	}
	if remembered {
		if len(all)+len(q.attributes.Selectors) == 0 {
			return nil
		}
		for _, text := range q.attributes.Selectors {
			parsed, _ := selector.Parse(text, selector.Options{}) // one that no longer parses matches all
			all = append(all, parsed)
		}
	}
	return selector.AnyOf(all)
}

// A queue remembers this much of selectors. Past that it collects all messages, rather than miss any.
const maxRememberedSelectors, maxRememberedBytes = 256, 16 << 10

// consumersChanged is told of each link that opens, and with nil of those that close.
func (q *Queue) consumersChanged(tx *Txn, opened *Link) {
	if q.Kind != record.NamedQueue || q.Subscriber == nil || q.deleted {
		return
	}
	_, virtual := tx.g.Settings().VirtualTopicOf(q.Destination())
	if virtual == nil || !virtual.SelectorAware {
		return
	}
	if opened != nil && virtual.RememberSelectors {
		q.remember(tx, opened.Selector.String())
	}
	tx.g.feed(q)
}

func (q *Queue) remember(tx *Txn, text string) {
	known := q.attributes.Selectors
	if slices.Contains(known, text) || slices.Contains(known, "") {
		return
	}
	bytes := len(text)
	for _, other := range known {
		bytes += len(other)
	}
	if q.attributes.Selectors = append(slices.Clip(known), text); text == "" || len(known) == maxRememberedSelectors || bytes > maxRememberedBytes {
		q.attributes.Selectors = []string{""}
	}
	q.save(tx)
}
