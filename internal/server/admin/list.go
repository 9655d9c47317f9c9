package admin

import (
	"cmp"
	"iter"
	"maps"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"actormq/actors"
	"actormq/internal/base/message"
	"actormq/internal/server/address"
)

const (
	defaultLimit = 100
	maxLimit     = 1000
)

// List is one page of a list.
type List[T any] struct {
	Items []T `json:"items"`
	Total int `json:"total"` // of all pages
	Gaps
}

// columns say how a list of T may be sorted.
type columns[T any] struct {
	identity func(*T) (name, group, kind string) // breaks ties, so that pages do not overlap
	numbers  map[string]func(*T) int64
	usual    string
}

func (c columns[T]) order(sort string) (func(a, b *T) int, error) {
	field, descending := strings.CutPrefix(cmp.Or(sort, c.usual), "-")
	number := c.numbers[field]
	if number == nil && field != "name" && field != "group" {
		return nil, failure(http.StatusBadRequest, "sort takes name, group, %s", strings.Join(slices.Sorted(maps.Keys(c.numbers)), ", "))
	}
	sign := 1
	if descending {
		sign = -1
	}
	return func(a, b *T) int {
		if number != nil {
			if order := cmp.Compare(number(a), number(b)); order != 0 {
				return sign * order
			}
		}
		name, group, kind := c.identity(a)
		otherName, otherGroup, otherKind := c.identity(b)
		switch byName := strings.Compare(name, otherName); {
		case field == "group" && group != otherGroup:
			return sign * strings.Compare(group, otherGroup)
		case field == "name" && byName != 0:
			return sign * byName
		case byName != 0:
			return byName
		}
		return cmp.Or(strings.Compare(group, otherGroup), strings.Compare(kind, otherKind))
	}, nil
}

// sortKey is all of an item that one order looks at.
type sortKey struct {
	Number int64  `json:"v,omitempty"`
	Name   string `json:"n"`
	Group  string `json:"g"`
	Kind   string `json:"k,omitempty"`
}

func (c columns[T]) keyOf(sort string, item *T) (key sortKey) {
	if number := c.numbers[strings.TrimPrefix(cmp.Or(sort, c.usual), "-")]; number != nil {
		key.Number = number(item)
	}
	key.Name, key.Group, key.Kind = c.identity(item)
	return key
}

// keyOrder orders keys as a valid sort orders their items.
func keyOrder(sort, usual string) func(a, b *sortKey) int {
	order, _ := columns[sortKey]{
		usual:    usual,
		identity: func(k *sortKey) (string, string, string) { return k.Name, k.Group, k.Kind },
		numbers:  map[string]func(*sortKey) int64{strings.TrimPrefix(cmp.Or(sort, usual), "-"): func(k *sortKey) int64 { return k.Number }},
	}.order(sort) // it has that column
	return order
}

// ranking keeps the first items in an order, in memory that follows their number and not the list's.
type ranking[T any] struct {
	size    int
	order   func(a, b *T) int
	offered int
	kept    []*T
	last    *T // whatever comes after this is out
	spare   *T
}

func (k *ranking[T]) offer(item T) {
	if k.offered++; k.spare == nil {
		k.spare = new(T)
	}
	if *k.spare = item; k.last != nil && k.order(k.spare, k.last) > 0 {
		return
	}
	if k.kept, k.spare = append(k.kept, k.spare), nil; len(k.kept) == 2*k.size {
		k.last = k.sorted()[k.size-1]
	}
}

// shortlist reports whether an item is worth offering. One that is not is counted.
func (k *ranking[T]) shortlist(outline *T) bool {
	if k.last != nil && k.order(outline, k.last) > 0 {
		k.offered++
		return false
	}
	return true
}

func (k *ranking[T]) sorted() []*T {
	slices.SortFunc(k.kept, k.order)
	k.kept = k.kept[:min(len(k.kept), k.size)]
	return k.kept
}

// where filters a sequence.
func where[T any](items iter.Seq[T], keep func(T) bool) iter.Seq[T] {
	return func(yield func(T) bool) {
		for item := range items {
			if keep(item) && !yield(item) {
				return
			}
		}
	}
}

func (r *request) limit() (int, error) { return r.number("limit", defaultLimit, 1, maxLimit) }

// detail is what the request's order needs of an outline, in a list that is usually sorted by name.
func (r *request) detail() actors.Detail {
	switch strings.TrimPrefix(r.param("sort"), "-") {
	case "", "name", "group":
		return actors.WithName
	case "pending":
		return actors.WithPending
	}
	return actors.WithNumbers
}

// search finds names that hold the request's text in any case, as it stands or turned from MQTT's form,
// and with or without its prefix and the spaces around it.
func (r *request) search() actors.Search { return searchFor(r.param("search")) }

func searchFor(text string) actors.Search {
	if text = lowerCase(text); text == "" {
		return nil
	}
	forms := []string{text, message.SwapMQTT(text)}
	if name := address.Parse(address.Trim(text), "").Name; name != "" && name != text {
		forms = append(forms, name, message.SwapMQTT(name))
	}
	slices.Sort(forms)
	forms = slices.Compact(forms)
	return func(name string) bool {
		for _, form := range forms {
			if containsLower(name, form) {
				return true
			}
		}
		return false
	}
}

// lowerCase gives all forms of a letter the same one, such as both of the Greek sigma's.
func lowerCase(text string) string { return strings.ToLower(strings.ToUpper(text)) }

// containsLower is strings.Contains(lowerCase(name), part), for a part that is not empty. It makes no copy of a name in ASCII.
func containsLower(name, part string) bool {
	lower := func(c byte) byte {
		if 'A' <= c && c <= 'Z' {
			return c + 'a' - 'A'
		}
		return c
	}
	const shortName = 256 // past which the plain loop below could be slow
	const caseBit = 'a' - 'A'
	first := part[0] | caseBit
	for i := range len(name) {
		if c := name[i]; c >= utf8.RuneSelf || len(name) > shortName {
			return strings.Contains(lowerCase(name), part)
		} else if c|caseBit != first || len(name)-i < len(part) {
			continue
		}
		same := 0
		for same < len(part) && lower(name[i+same]) == part[same] {
			same++
		}
		if same == len(part) {
			return true
		}
	}
	return false
}

// state returns a test of whether something that is online, or not, was asked for.
func (r *request) state() (func(online bool) bool, error) {
	state := r.param("state")
	if state != "" && state != "online" && state != "offline" {
		return nil, failure(http.StatusBadRequest, "state must be online or offline")
	}
	return func(online bool) bool { return state == "" || online == (state == "online") }, nil
}
