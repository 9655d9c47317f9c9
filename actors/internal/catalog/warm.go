package catalog

import (
	"bytes"
	"errors"
	"slices"
	"sync"

	"actormq/persistence"
	"actormq/persistence/keys"
)

// maxBehindBytes of records may come while a Warm catalog loads.
const maxBehindBytes = 64 << 20

var errOutrun = errors.New("the records changed faster than they could be loaded")

// Warm is the catalog of a group that another node runs, kept in line with the batches that it commits. It is loaded while
// they keep coming: those that came meanwhile are applied afterwards, which makes up for whatever the scan saw of them.
// It is safe for concurrent use.
type Warm struct {
	mu          sync.Mutex
	catalog     *Catalog // nil until it is loaded, and once it is taken
	behind      []persistence.Entry
	behindBytes int
	err         error
}

// Load blocks on the disk. Apply must be given every batch that is committed from before this call on.
func (w *Warm) Load(store Scanner) error {
	loaded := new(Catalog)
	err := loaded.Load(store)
	for err == nil {
		var behind []persistence.Entry
		if behind, err = w.catchUp(loaded); behind == nil {
			break
		}
		err = loaded.applyEach(behind)
	}
	return err
}

// catchUp returns the records that have come meanwhile or, if there are none, puts the catalog in use.
func (w *Warm) catchUp(loaded *Catalog) (behind []persistence.Entry, _ error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if behind, w.behind = w.behind, nil; behind == nil && w.err == nil {
		w.catalog = loaded
	}
	return behind, w.err
}

// Apply takes in a committed batch, and returns the catalog's size. After an error the Warm is of no more use.
func (w *Warm) Apply(batch persistence.Batch) (footprint int64, _ error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case w.err != nil:
	case w.catalog != nil:
		if w.err = w.catalog.applyEach(batch); w.err == nil {
			return w.catalog.Footprint(), nil
		}
	default:
		w.keep(batch)
	}
	return int64(w.behindBytes), w.err
}

func (w *Warm) keep(batch persistence.Batch) {
	const entryBytes = 64
	for _, entry := range batch {
		if slices.Contains(kinds[:], keys.Kind(entry.Key[0])) {
			w.behind = append(w.behind, persistence.Entry{Key: bytes.Clone(entry.Key), Value: bytes.Clone(entry.Value)})
			w.behindBytes += len(entry.Key) + len(entry.Value) + entryBytes
		}
	}
	if w.behindBytes > maxBehindBytes {
		w.behind, w.err = nil, errOutrun
	}
}

var errTaken = errors.New("the catalog was taken")

// Take hands the catalog over, or returns nil if it is not whole.
func (w *Warm) Take() (taken *Catalog) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.err == nil {
		taken = w.catalog
	}
	w.catalog, w.behind, w.err = nil, nil, errTaken
	return taken
}
