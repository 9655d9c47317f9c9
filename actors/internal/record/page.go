package record

import (
	"bytes"

	"go.uber.org/zap"

	"actormq/actors/backlog"
	"actormq/persistence"
	"actormq/persistence/keys"
)

// Page answers a Read.
func (s *Store) Page(q *Identity, r backlog.Read) (backlog.Page, error) {
	page, size := backlog.Page{Through: r.Through}, 0
	// take reports whether there is room for more.
	take := func(pos backlog.Position, value []byte) (bool, error) {
		e, err := s.decodeEntry(q, pos, value)
		page.Entries, size = append(page.Entries, e), size+int(e.Size)
		if e.Msg != nil {
			size += e.Msg.Overhead()
		}
		return len(page.Entries) < r.MaxCount && size < r.MaxBytes, err
	}
	if r.Only != nil {
		return page, s.readListed(q, r.Only, &page, take)
	}
	return page, s.readRun(q, r, &page, take)
}

type taker func(pos backlog.Position, value []byte) (more bool, err error)

func (s *Store) readListed(q *Identity, positions []backlog.Position, page *backlog.Page, take taker) error {
	for _, pos := range positions {
		value, err := s.handle.Get(keys.Of(keys.Message, q.ID, uint64(pos)))
		if err != nil {
			return err
		} else if value == nil {
			continue
		}
		more, err := take(pos, value)
		if err == nil {
			err = s.readReturns(q, page)
		}
		if err != nil || !more {
			page.Through = pos
			return err
		}
	}
	return nil
}

func (s *Store) readRun(q *Identity, r backlog.Read, page *backlog.Page, take taker) error {
	from := keys.Of(keys.Message, q.ID, uint64(r.After+1))
	lane := bytes.Clone(from[:keys.MessageKeyBytes-7])
	limit := int(min(uint64(r.MaxCount), uint64(r.Through-r.After)))
	found, err := s.handle.Scan(persistence.Range{Prefix: lane, From: from, Limit: limit, MaxBytes: r.MaxBytes})
	if err != nil {
		return err
	}
	page.Entries = make([]backlog.Entry, 0, len(found))
	for i, stored := range found {
		pos := backlog.Position(keys.Number(stored.Key, 1))
		if pos > r.Through {
			page.Through = r.Through
			return nil
		}
		page.Through = pos
		if len(stored.Key) > keys.MessageKeyBytes {
			if last := len(page.Entries) - 1; last >= 0 && page.Entries[last].Pos == pos {
				setReturns(&page.Entries[last].Slot, stored.Value)
			}
			continue
		}
		if more, err := take(pos, stored.Value); err != nil {
			return err
		} else if !more || i == len(found)-1 {
			return s.readReturns(q, page) // the page may have ended between a message and its count
		}
	}
	return nil
}

// readReturns fills in the count of the page's last entry.
func (s *Store) readReturns(q *Identity, page *backlog.Page) error {
	last := &page.Entries[len(page.Entries)-1]
	value, err := s.handle.Get(ReturnsKey(q.ID, last.Pos))
	if value != nil {
		setReturns(&last.Slot, value)
	}
	return err
}

// decodeEntry gives an entry with no message for a record that cannot be read, and keeps its bytes aside.
func (s *Store) decodeEntry(q *Identity, pos backlog.Position, value []byte) (backlog.Entry, error) {
	stored := ReadEntry(pos, value)
	e, err := s.completeEntry(q, stored)
	if err != nil {
		return e, err
	}
	if e.Msg == nil && stored.Intact { // its consumer may have settled it since it was scanned; if so, the Backlog knows
		if still, err := s.handle.Get(keys.Of(keys.Message, q.ID, uint64(pos))); still == nil {
			return e, err
		}
	}
	if e.Msg == nil {
		s.log.Error("a stored message cannot be read, and is set aside", zap.Stringer("in", q), zap.Uint64("serial", pos.Serial()))
		s.handle.Submit(persistence.Batch{{Key: keys.Of(keys.Damaged, q.ID, uint64(pos)), Value: value}}, nil)
	}
	return e, nil
}
