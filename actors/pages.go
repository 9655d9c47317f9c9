package actors

import (
	"bytes"

	"go.uber.org/zap"

	"actormq/actors/backlog"
	"actormq/internal/pack"
	"actormq/persistence"
	"actormq/persistence/keys"
)

// readPage answers a Read from the store. It blocks on the disk.
func (g *Group) readPage(b *box, r backlog.Read) (backlog.Page, error) {
	page, size := backlog.Page{Through: r.Through}, 0
	// take reports whether there is room for more.
	take := func(pos backlog.Position, value []byte) (bool, error) {
		e, err := g.decodeEntry(b, pos, value)
		page.Entries, size = append(page.Entries, e), size+int(e.Size)
		if e.Msg != nil {
			size += e.Msg.Overhead()
		}
		return len(page.Entries) < r.MaxCount && size < r.MaxBytes, err
	}
	if r.Only != nil {
		return page, g.readListed(b, r.Only, &page, take)
	}
	return page, g.readRun(b, r, &page, take)
}

type taker func(pos backlog.Position, value []byte) (more bool, err error)

func (g *Group) readListed(b *box, positions []backlog.Position, page *backlog.Page, take taker) error {
	for _, pos := range positions {
		value, err := g.store.Get(keys.Of(keys.Message, b.id, uint64(pos)))
		if err != nil {
			return err
		} else if value == nil {
			continue
		}
		more, err := take(pos, value)
		if err == nil {
			err = g.readReturns(b, page)
		}
		if err != nil || !more {
			page.Through = pos
			return err
		}
	}
	return nil
}

func (g *Group) readRun(b *box, r backlog.Read, page *backlog.Page, take taker) error {
	from := keys.Of(keys.Message, b.id, uint64(r.After+1))
	lane := bytes.Clone(from[:keys.MessageKeyBytes-7])
	limit := int(min(uint64(r.MaxCount), uint64(r.Through-r.After)))
	found, err := g.store.Scan(persistence.Range{Prefix: lane, From: from, Limit: limit, MaxBytes: r.MaxBytes})
	if err != nil {
		return err
	}
	page.Entries = make([]backlog.Entry, 0, len(found))
	for i, record := range found {
		pos := backlog.Position(keys.Number(record.Key, 1))
		if pos > r.Through {
			page.Through = r.Through
			return nil
		}
		page.Through = pos
		if len(record.Key) > keys.MessageKeyBytes {
			if last := len(page.Entries) - 1; last >= 0 && page.Entries[last].Pos == pos {
				setReturns(&page.Entries[last].Slot, record.Value)
			}
			continue
		}
		if more, err := take(pos, record.Value); err != nil {
			return err
		} else if !more || i == len(found)-1 {
			return g.readReturns(b, page) // the page may have ended between a message and its count
		}
	}
	return nil
}

// readReturns fills in the count of the page's last entry.
func (g *Group) readReturns(b *box, page *backlog.Page) error {
	last := &page.Entries[len(page.Entries)-1]
	value, err := g.store.Get(returnsKey(b.id, last.Pos))
	if value != nil {
		setReturns(&last.Slot, value)
	}
	return err
}

func setReturns(slot *backlog.Slot, record []byte) {
	slot.Returns, slot.Returned = int32(pack.NewReader(record).Uint()), true
}

// decodeEntry gives an entry with no message for a record that cannot be read, and keeps its bytes aside.
func (g *Group) decodeEntry(b *box, pos backlog.Position, value []byte) (backlog.Entry, error) {
	stored := readEntry(pos, value)
	e, err := g.completeEntry(b, stored)
	if err != nil {
		return e, err
	}
	if e.Msg == nil && stored.intact { // its consumer may have settled it since it was scanned; if so, the Backlog knows
		if still, err := g.store.Get(keys.Of(keys.Message, b.id, uint64(pos))); still == nil {
			return e, err
		}
	}
	if e.Msg == nil {
		g.log.Error("a stored message cannot be read, and is set aside", zap.Stringer("in", b), zap.Uint64("serial", pos.Serial()))
		g.store.Submit(persistence.Batch{{Key: keys.Of(keys.Damaged, b.id, uint64(pos)), Value: value}}, nil)
	}
	return e, nil
}
