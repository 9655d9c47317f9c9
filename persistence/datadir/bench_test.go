package datadir_test

import (
	"testing"

	"actormq/persistence"
	"actormq/persistence/datadir"
	"actormq/persistence/keys"
	"actormq/persistence/storetest"
)

// run returns a batch that puts n messages, or with no body deletes them.
func run(box, from uint64, n int, body []byte) persistence.Batch {
	batch, slab := make(persistence.Batch, n, n+1), make([]byte, 0, n*keys.MessageKeyBytes)
	for i := range batch {
		slab = keys.Append(slab, keys.Message, box, from+uint64(i))
		batch[i] = persistence.Entry{Key: slab[i*keys.MessageKeyBytes:], Value: body}
	}
	return append(batch, persistence.Entry{Key: keys.Of(keys.Totals, box), Value: slab[:16]})
}

func BenchmarkOneAtATime(b *testing.B) {
	h, body := storetest.Open(b, open(b, b.TempDir(), datadir.Options{}), 1), make([]byte, 300)
	for i := uint64(0); b.Loop(); i++ {
		storetest.Commit(b, h, run(1, i, 1, body))
		h.Submit(run(1, i, 1, nil), nil)
	}
}

// BenchmarkPromptConsumers times a put and its delete, from 50 boxes in batches of 16.
func BenchmarkPromptConsumers(b *testing.B) {
	h, body := storetest.Open(b, open(b, b.TempDir(), datadir.Options{}), 1), make([]byte, 300)
	window := make(chan struct{}, 100)
	b.ResetTimer()
	for i := range uint64(b.N / 16) {
		window <- struct{}{}
		h.Submit(run(i%50, i/50*16, 16, body), func(persistence.Index, error) {
			h.Submit(run(i%50, i/50*16, 16, nil), nil)
			<-window
		})
	}
	must(b, storetest.Barrier(h))
}

func fillBacklog(b *testing.B, h persistence.Handle) {
	body, window := make([]byte, 1024), make(chan struct{}, 16)
	for i := uint64(0); i < uint64(b.N); i += 64 {
		window <- struct{}{}
		h.Submit(run(1, i, 64, body), func(persistence.Index, error) { <-window })
	}
	must(b, storetest.Barrier(h))
}

func BenchmarkBacklogFill(b *testing.B) {
	h := storetest.Open(b, open(b, b.TempDir(), datadir.Options{}), 1)
	b.ResetTimer()
	fillBacklog(b, h)
}

func BenchmarkBacklogDrain(b *testing.B) {
	h := storetest.Open(b, open(b, b.TempDir(), datadir.Options{}), 1)
	fillBacklog(b, h)
	b.ResetTimer()
	for i := uint64(0); i < uint64(b.N); i += 512 {
		page, err := h.Scan(persistence.Range{Prefix: keys.Of(keys.Message, 1), From: keys.Of(keys.Message, 1, i), Limit: 512})
		must(b, err)
		h.Submit(run(1, i, len(page), nil), nil)
	}
	must(b, storetest.Barrier(h))
}

// BenchmarkLogin times what a new session asks: a Get and a Scan that find nothing.
func BenchmarkLogin(b *testing.B) {
	h := storetest.Open(b, open(b, b.TempDir(), datadir.Options{}), 1)
	for i := uint64(0); b.Loop(); i++ {
		_, getErr := h.Get(keys.Of(keys.Box, i))
		_, scanErr := h.Scan(persistence.Range{Prefix: keys.Of(keys.Message, i), Limit: 256})
		must(b, getErr)
		must(b, scanErr)
	}
}
