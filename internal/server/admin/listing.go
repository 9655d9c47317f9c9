package admin

import (
	"cmp"
	"iter"
	"math"
	"net/http"
	"slices"

	"actormq/actors"
)

// listing is a list that spans groups.
type listing[T any] struct {
	columns[T]
	page question[window, List[T]]
	// keys gives a node's first so many, which is enough to tell how much of an offset falls to it.
	keys question[int, []sortKey]
}

// window is a page's place in a list.
type window struct{ Offset, Limit int }

// newListing takes what offers one node's items, and what completes those that make it to a page, if anything does.
func newListing[T any](name string, c columns[T], offer func(*request, *ranking[T]) error, describe func(*T)) listing[T] {
	rank := func(r *request, size int) (*ranking[T], error) {
		order, err := c.order(r.param("sort"))
		if err != nil {
			return nil, err
		}
		best := &ranking[T]{size: size, order: order}
		return best, offer(r, best)
	}
	page := func(r *request, w window) (List[T], error) {
		best, err := rank(r, w.Offset+w.Limit)
		if err != nil {
			return List[T]{}, err
		}
		page := List[T]{Items: []T{}, Total: best.offered}
		for _, item := range best.sorted()[min(w.Offset, best.offered):] {
			if describe != nil {
				describe(item)
			}
			page.Items = append(page.Items, *item)
		}
		return page, nil
	}
	keys := func(r *request, count int) (keys []sortKey, _ error) {
		best, err := rank(r, count)
		if err != nil {
			return nil, err
		}
		for _, item := range best.sorted() {
			keys = append(keys, c.keyOf(r.param("sort"), item))
		}
		return keys, nil
	}
	return listing[T]{c, newQuestion(name, leaders, page), newQuestion(name+"-keys", leaders, keys)}
}

// offerEach offers the items of each group that a request is about.
// An item that the shortlist turns down has been counted, and must not be yielded.
func offerEach[T any](r *request, best *ranking[T], items func(*actors.Group, actors.Shortlist[T]) iter.Seq[T]) error {
	groups, err := r.groups()
	for _, g := range groups {
		for item := range items(g, best.shortlist) {
			best.offer(item)
		}
	}
	return err
}

func (l listing[T]) serve(r *request) error {
	page, err := l.read(r)
	if err != nil {
		return err
	}
	return reply(r, http.StatusOK, page)
}

// read returns the page that a request asks for.
func (l listing[T]) read(r *request) (List[T], error) {
	offset, badOffset := r.number("offset", 0, 0, math.MaxInt32)
	limit, badLimit := r.limit()
	order, badSort := l.order(r.param("sort"))
	if err := cmp.Or(badOffset, badLimit, badSort); err != nil {
		return List[T]{}, err
	}
	offsets, err := l.split(r, offset)
	if err != nil {
		return List[T]{}, err
	}
	parts, err := l.page.askEach(r, func(node string) window { return window{offsets[node], limit} })
	if err != nil {
		return List[T]{}, err
	}
	page := parts[0].Answer
	for _, p := range parts[1:] {
		page.Items, page.Total = append(page.Items, p.Answer.Items...), page.Total+p.Answer.Total
	}
	if len(parts) > 1 {
		slices.SortFunc(page.Items, func(a, b T) int { return order(&a, &b) })
	}
	page.Items, page.Gaps = page.Items[:min(len(page.Items), limit)], r.gaps()
	return page, nil
}

// split says how many of the items before an offset are each node's.
func (l listing[T]) split(r *request, offset int) (map[string]int, error) {
	nodes, err := r.nodes(leaders)
	if err != nil || offset == 0 {
		return nil, err
	} else if len(nodes) == 1 {
		return map[string]int{nodes[0]: offset}, nil
	}
	parts, err := l.keys.ask(r, offset)
	if err != nil {
		return nil, err
	}
	order, offsets := keyOrder(r.param("sort"), l.usual), map[string]int{}
	for range offset {
		var first *part[[]sortKey]
		for i := range parts {
			if p := &parts[i]; len(p.Answer) > 0 && (first == nil || order(&p.Answer[0], &first.Answer[0]) < 0) {
				first = p
			}
		}
		if first == nil {
			break
		}
		first.Answer = first.Answer[1:]
		offsets[first.Node]++
	}
	return offsets, nil
}
