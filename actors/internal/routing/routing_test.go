package routing

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"actormq/actors/internal/record"
	"actormq/internal/base/message"
)

func randomName(random *rand.Rand, levels ...string) string {
	name := make([]string, 1+random.IntN(4))
	for i := range name {
		name[i] = levels[random.IntN(len(levels))]
	}
	return strings.Join(name, ".")
}

func randomFilter(random *rand.Rand) record.StoredFilter {
	f := record.Filter{To: message.TopicNamed(randomName(random, "a", "b", "$SYS", "", "*", "*")), MQTT: random.IntN(2) == 0, QoS: uint8(random.IntN(3))}
	switch random.IntN(12) {
	case 0:
		f.To.Name = ">"
	case 1, 2, 3:
		f.To.Name += ".>"
	case 4:
		f.To = message.Destination{Kind: message.TempTopic, Name: randomName(random, "a", "b")}
	case 5:
		f.Share = "team"
	case 6:
		f.ID, f.NoLocal = 7, true
		return record.StoredFilter{Filter: f, Client: strings.Repeat("c", 300), During: 3}
	}
	return record.StoredFilter{Filter: f}
}

// The model is a list for each subscriber, and message.Matches. With many subscribers, the sets are wide.
func TestLookUpAgreesWithMatchingEveryFilter(t *testing.T) {
	for _, subscribers := range []uint64{3, 3 * WideRoutes} {
		random, table := rand.New(rand.NewPCG(subscribers, 1)), new(Table)
		index, lists, model := NewIndex[string](table), make([]List, subscribers+1), map[uint64][]record.StoredFilter{}
		wide := 0
		for step := range 12_000 {
			rank, f := 1+random.Uint64N(subscribers), randomFilter(random)
			if own := model[rank]; len(own) > random.IntN(12) {
				f.To, f.Share = own[random.IntN(len(own))].To, ""
			}
			key := record.FilterKey(rank, &f.Filter)
			at := slices.IndexFunc(model[rank], func(old record.StoredFilter) bool { return old.Key() == f.Key() })
			switch id := table.Find(lists[rank], key); {
			case (id != 0) != (at >= 0):
				t.Fatalf("step %d: found %d for %s", step, id, f.Key())
			case id == 0:
				table.Put(&lists[rank], rank, key, &f)
				model[rank] = append(model[rank], f)
			case random.IntN(4) == 0:
				table.Put(&lists[rank], rank, key, &f)
				model[rank][at] = f
			default:
				table.Remove(&lists[rank], id)
				model[rank] = slices.Delete(model[rank], at, at+1)
			}
			index.Changed(f.To)
			var own []record.StoredFilter
			for id := range table.Of(lists[rank]) {
				own = append(own, table.Get(id))
			}
			if !slices.Equal(own, model[rank]) {
				t.Fatalf("step %d: the subscriber has %v, want %v", step, own, model[rank])
			}
			if subscribers > WideRoutes && step%20 != 0 {
				continue
			}
			for range 2 {
				topic := message.Destination{Kind: message.Topic, Name: randomName(random, "a", "a", "a", "b", "$SYS", "", "c*")}
				if random.IntN(10) == 0 {
					topic.Kind = message.TempTopic
				}
				set, got := index.LookUp(topic), []string(nil)
				for _, r := range set.Routes {
					got = append(got, fmt.Sprint(r.Rank, r.Grant.QoS, len(r.Grant.IDs)))
				}
				if want := matchAll(model, topic); !slices.Equal(got, want) {
					t.Fatalf("step %d: %s goes to %v, want %v", step, topic, got, want)
				} else if set.Wide() {
					wide++
				}
			}
		}
		if subscribers > WideRoutes && wide == 0 {
			t.Fatal("no set was wide")
		}
		for rank := range lists {
			for id := range table.Of(lists[rank]) {
				table.Remove(&lists[rank], id)
			}
		}
		if table.Len() != 0 || len(table.names.stars) != 0 {
			t.Fatalf("%d filters and %d prefixes are left", table.Len(), len(table.names.stars))
		}
	}
}

func matchAll(model map[uint64][]record.StoredFilter, topic message.Destination) (routes []string) {
	for _, rank := range slices.Sorted(maps.Keys(model)) {
		qos, ids := -1, 0
		for _, f := range model[rank] {
			if f.Share == "" && f.To.Kind == topic.Kind && message.Matches(f.To.Name, topic.Name) && !Hides(&f.Filter, topic.Name) {
				qos, ids = max(qos, int(f.QoS)), ids+min(int(f.ID), 1)
			}
		}
		if qos >= 0 {
			routes = append(routes, fmt.Sprint(rank, qos, ids))
		}
	}
	return routes
}

func TestAFewWideSetsAreKeptAndOperatorsPushNoneOut(t *testing.T) {
	table := new(Table)
	index, lists := NewIndex[string](table), make([]List, WideRoutes+1)
	topic := func(n int) message.Destination { return message.TopicNamed(fmt.Sprint("t.", n)) }
	subscribe := func(to message.Destination, subscribers int) {
		for i := range subscribers {
			f := record.StoredFilter{Filter: record.Filter{To: to}}
			table.Put(&lists[i], uint64(i+1), record.FilterKey(uint64(i+1), &f.Filter), &f)
			index.Changed(to)
		}
	}
	for n := range 3 * maxWideSets {
		subscribe(topic(n), len(lists))
	}
	var sets []*Set[string]
	for n := range maxWideSets {
		sets = append(sets, index.LookUp(topic(n)))
	}
	for n := range 3 * maxWideSets {
		index.Survey(topic(n))
	}
	subscribe(topic(1), 1)
	for n, set := range sets {
		if kept := index.LookUp(topic(n)) == set; kept != (n != 1) {
			t.Fatalf("the set of topic %d is kept: %t", n, kept)
		}
	}
	index.LookUp(topic(0))
	if index.LookUp(topic(maxWideSets)); index.LookUp(topic(0)) != sets[0] || len(index.wide) != maxWideSets || len(index.surveyed) != maxWideSets {
		t.Fatalf("%d and %d sets are kept, or not those used last", len(index.wide), len(index.surveyed))
	}

	// Each of these sets has nearly all of the table.
	table = new(Table)
	index, lists = NewIndex[string](table), make([]List, WideRoutes+1)
	subscribe(message.TopicNamed("t.*"), len(lists))
	for n := range maxWideSets {
		subscribe(topic(n), 1)
	}
	for n := range maxWideSets {
		index.LookUp(topic(n))
	}
	if len(index.wide) != matchesPerFilter {
		t.Fatalf("%d sets of the whole table are kept", len(index.wide))
	}
}
