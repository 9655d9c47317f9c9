package badgerstore

import (
	"bytes"

	"github.com/dgraph-io/badger/v4"
)

// cursor goes forward through a view's packs. A checkpoint's keys are sorted and often close
// together, and a step costs a small part of a look-up.
type cursor struct {
	view *view
	txn  *badger.Txn
	it   *badger.Iterator // nil until it is needed
	next []byte           // scratch
}

// mostSteps is how far a cursor steps before it seeks instead.
const mostSteps = 16

// close lets go of Badger's files, until the cursor is used again.
func (c *cursor) close() {
	if c.it != nil {
		c.it.Close()
		c.txn.Discard()
		c.it = nil
	}
}

// at visits one key, if it exists. It must be beyond the keys of earlier calls.
func (c *cursor) at(key []byte, visit func(*badger.Item) error) error {
	if c.advance(key); !c.it.Valid() || !bytes.Equal(c.it.Item().Key(), key) || c.it.Item().IsDeletedOrExpired() {
		return nil
	}
	return visit(c.it.Item())
}

// each is view.each, for a start that is beyond the keys of earlier calls.
func (c *cursor) each(prefix, start []byte, visit func(*badger.Item) (bool, error)) error {
	for c.advance(start); c.it.ValidForPrefix(prefix); c.advance(c.next) {
		item := c.it.Item()
		c.next = append(append(c.next[:0], item.Key()...), 0)
		if item.IsDeletedOrExpired() {
			continue
		}
		if more, err := visit(item); err != nil || !more {
			return err
		}
	}
	return nil
}

// advance moves to the latest version of the first key that is not below the given one.
func (c *cursor) advance(key []byte) {
	if c.it == nil {
		// Unless it is asked for every version, Badger crosses any run of tombstones at each seek.
		c.txn = c.view.state.db.NewTransactionAt(c.view.version, false)
		c.it = c.txn.NewIterator(badger.IteratorOptions{AllVersions: true})
		c.it.Seek(key)
	}
	for steps := 0; c.it.Valid() && bytes.Compare(c.it.Item().Key(), key) < 0; steps++ {
		if steps == mostSteps {
			c.it.Seek(key)
			return
		}
		c.it.Next()
	}
}
