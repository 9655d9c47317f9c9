package slab

import (
	"bytes"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

// Each test holds a structure to a map, through random steps that fill several blocks.
const (
	steps = 40_000
	keys  = 3 * blockItems
)

func TestRowsKeepTheirNumbers(t *testing.T) {
	var rows Rows[int]
	random, model := rand.New(rand.NewPCG(1, 1)), map[uint32]int{}
	for step := range steps {
		if n := random.Uint32N(keys); model[n] != 0 {
			rows.Remove(n)
			delete(model, n)
		} else if n = rows.Add(step + 1); n == 0 || model[n] != 0 {
			t.Fatalf("the number %d is not free", n)
		} else {
			model[n] = step + 1
		}
	}
	for n := uint32(1); n < rows.End(); n++ {
		if *rows.At(n) != model[n] {
			t.Fatalf("row %d is %d, want %d", n, *rows.At(n), model[n])
		}
	}
	if rows.Len() != len(model) || rows.End() > keys+1 {
		t.Fatalf("%d rows below %d, want %d", rows.Len(), rows.End(), len(model))
	}
}

func TestBytesKeepTheirValues(t *testing.T) {
	var store Bytes
	random, values, model := rand.New(rand.NewPCG(2, 2)), make([]Value, keys), make([][]byte, keys)
	for step := range steps {
		i, longest := random.IntN(keys), []int{1, classStep, classStep, 2 * shortBytes}[random.IntN(4)]
		if got := store.Get(values[i]); !bytes.Equal(got, model[i]) {
			t.Fatalf("step %d: got %x, want %x", step, got, model[i])
		}
		model[i] = bytes.Repeat([]byte{byte(step)}, random.IntN(longest))
		store.Set(&values[i], model[i])
	}
	for class, c := range store.short {
		if c.count > keys {
			t.Fatalf("class %d has %d cells for %d values", class, c.count, keys)
		}
	}
}

func TestIndexFindsRowsByHash(t *testing.T) {
	var index Index
	random, model := rand.New(rand.NewPCG(3, 3)), map[uint32]uint32{}
	for step := range steps {
		row, hash := 1+random.Uint32N(keys), random.Uint32N(keys)*2654435761 // some are shared
		if old, there := model[row]; !there {
			index.Add(hash, row)
			model[row] = hash
		} else if hash = index.Remove(row); hash != old {
			t.Fatalf("row %d had the hash %d, want %d", row, hash, old)
		} else {
			delete(model, row)
		}
		if step > 1000 && step%50 != 0 {
			continue
		}
		want := slices.DeleteFunc(slices.Sorted(maps.Keys(model)), func(row uint32) bool { return model[row] != hash })
		if got := slices.Sorted(index.Find(hash)); !slices.Equal(got, want) {
			t.Fatalf("step %d: got %v, want %v", step, got, want)
		}
	}
}

func TestHeapGivesTheSoonestFirst(t *testing.T) {
	var heap Heap
	random, model := rand.New(rand.NewPCG(4, 4)), map[uint32]int64{}
	for step := range steps {
		row := 1 + random.Uint32N(keys)
		if got := heap.Of(row); got != model[row] {
			t.Fatalf("step %d: got %d, want %d", step, got, model[row])
		}
		model[row] = max(random.Int64N(1500)-500, 0)
		heap.Set(row, model[row])
	}
	maps.DeleteFunc(model, func(_ uint32, at int64) bool { return at == 0 })
	for _, want := range append(slices.Sorted(maps.Values(model)), 0) {
		at, row := heap.First()
		if at != want || model[row] != at {
			t.Fatalf("got row %d at %d, want one at %d", row, at, want)
		}
		heap.Set(row, 0)
	}
}
