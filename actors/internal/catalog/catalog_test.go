package catalog

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"actormq/actors/backlog"
	"actormq/actors/internal/record"
	"actormq/internal/base/message"
	"actormq/persistence"
	"actormq/persistence/keys"
)

// stored gives back the records that the catalog was built from. Of a retained message, it knows the size alone.
func stored(t *testing.T, c *Catalog) map[string]string {
	all := map[string]string{}
	for r := Row(1); r < c.End(); r++ {
		if c.ID(r) == 0 {
			continue
		}
		q, attributes := c.Queue(r)
		if c.Find(q.ID) != r || (c.Session(q.Name) == r) != (q.Kind == record.SessionQueue) {
			t.Fatalf("%s is not found in its row", &q)
		}
		all[string(keys.Of(keys.Queue, q.ID))] = string(record.EncodeQueue(&q, &attributes))
		if totals, _ := c.Totals(r); totals.Serial != 0 {
			all[string(keys.Of(keys.Totals, q.ID))] = string(totals.Append(nil))
		}
		if progress := c.Progress(r); progress.Reserved != 0 {
			all[string(keys.Of(keys.Progress, q.ID))] = string(record.EncodeProgress(&progress))
		}
		for id := range c.Filters.Of(*c.List(r)) {
			f := c.Filters.Get(id)
			all[string(record.FilterKey(q.ID, &f.Filter))] = string(f.Encode())
		}
	}
	for topic := range c.Retained.From("") {
		all[string(record.RetainedKey(topic))] = fmt.Sprint(c.Retained.Size(topic))
	}
	return all
}

func randomName(random *rand.Rand, among int) string {
	n := random.IntN(among)
	return strings.Repeat("long", n%50/49*200) + fmt.Sprint("name.", n)
}

func randomRecord(random *rand.Rand) (key, value []byte, want string) {
	id, number := 1+random.Uint64N(200), 1+random.Uint64()>>random.IntN(60)>>4
	switch random.IntN(5) {
	case 0:
		q := record.Identity{ID: id, Kind: []record.Kind{record.SessionQueue, record.DurableQueue}[id%2], Name: fmt.Sprint("client", id)}
		attributes := record.Attributes{User: randomName(random, 100), LastSeen: int64(number)}
		if random.IntN(4) == 0 {
			attributes.Will = &message.Message{To: message.TopicNamed("wills"), Body: []byte("gone")}
		}
		key, value = keys.Of(keys.Queue, id), record.EncodeQueue(&q, &attributes)
	case 1:
		key, value = keys.Of(keys.Totals, id), (&record.Totals{Tail: backlog.Tail{Serial: number}, Bytes: int64(number)}).Append(nil)
	case 2:
		key, value = keys.Of(keys.Progress, id), record.EncodeProgress(&backlog.Progress{Reserved: number})
	case 3:
		f := record.StoredFilter{Filter: record.Filter{To: message.TopicNamed(randomName(random, 50)), ID: uint32(number % 3)}}
		key, value = record.FilterKey(id, &f.Filter), f.Encode()
	default:
		m := &message.Message{To: message.TopicNamed(randomName(random, 500)), Body: make([]byte, 1+number%100)}
		return record.RetainedKey(m.To.Name), record.EncodeMessage(m), fmt.Sprint(m.Size())
	}
	return key, value, string(value)
}

func TestACatalogIsWhatWasApplied(t *testing.T) {
	random, c, model := rand.New(rand.NewPCG(1, 1)), new(Catalog), map[string]string{}
	for step := range 30_000 {
		key, value, want := randomRecord(random)
		ofQueue := func(other string) bool { return other[0] != byte(keys.Retained) && other[1:9] == string(key[1:9]) }
		switch kind := keys.Kind(key[0]); {
		case random.IntN(4) == 0:
			if delete(model, string(key)); kind == keys.Queue {
				maps.DeleteFunc(model, func(other, _ string) bool { return ofQueue(other) })
			}
			value = nil
		case kind == keys.Queue || kind == keys.Retained || model[string(keys.Of(keys.Queue, keys.Number(key, 0)))] != "":
			model[string(key)] = want
		}
		if err := c.Apply(key, value); err != nil {
			t.Fatal(err)
		}
		if clear(value); step%500 == 0 && !maps.Equal(stored(t, c), model) {
			t.Fatalf("step %d: the catalog differs from its records", step)
		}
	}
}

func TestAMalformedRecordIsDamageAndChangesNothing(t *testing.T) {
	random, c := rand.New(rand.NewPCG(2, 2)), new(Catalog)
	for range 1000 {
		key, value, _ := randomRecord(random)
		if err := c.Apply(key, value); err != nil {
			t.Fatal(err)
		}
		if key[0] != byte(keys.Retained) && c.Find(keys.Number(key, 0)) == 0 {
			continue
		}
		before := stored(t, c)
		if err := c.Apply(key, value[:2]); !errors.Is(err, persistence.ErrDamaged) || !maps.Equal(stored(t, c), before) {
			t.Fatalf("%s, cut short: %v", keys.Describe(key), err)
		}
	}
}

func TestRetainedNamesAreInTheOrderOfTheirKeys(t *testing.T) {
	var names Retained
	random, model := rand.New(rand.NewPCG(3, 3)), map[string]int{}
	for step := range 60_000 {
		topic, size := randomName(random, 5000), 1+random.IntN(1000)
		if random.IntN(60_000) < step { // it fills, and then empties
			size = 0
		}
		if old := names.Set(topic, size); old != model[topic] || names.Size(topic) != size {
			t.Fatalf("step %d: the size was %d, want %d", step, old, model[topic])
		}
		if model[topic] = size; step%1000 != 0 {
			continue
		}
		var want []string
		var count, bytes int
		for name, size := range model {
			if count, bytes = count+min(size, 1), bytes+size; size > 0 && record.RetainedOrder(name) >= record.RetainedOrder(topic) {
				want = append(want, name)
			}
		}
		slices.SortFunc(want, func(a, b string) int { return slices.Compare(record.RetainedKey(a), record.RetainedKey(b)) })
		if got := slices.Collect(names.From(record.RetainedOrder(topic))); !slices.Equal(got, want) || names.Len() != count || names.Bytes() != int64(bytes) {
			t.Fatalf("step %d: got %d names, want %d", step, len(got), len(want))
		}
	}
}
