package record

import (
	"actormq/actors/backlog"
	"actormq/persistence"
	"actormq/persistence/keys"
)

// Extent is where in the store a queue's messages lie.
type Extent struct {
	Queue        *Identity
	Tail         backlog.Tail
	Heads        [backlog.Lanes]uint64
	StaleThrough uint64 // volatile messages up to this serial are from an earlier run
	Count        int64
}

// Browse visits a queue's messages after a position, in the order of delivery, until visit says
// otherwise. It changes nothing.
func (s *Store) Browse(x Extent, after backlog.Position, firstPage int, visit func(*backlog.Entry) backlog.Next) error {
	for lane := after.Lane(); lane < backlog.Lanes && x.Count > 0; lane++ {
		if x.Tail.Lanes&(1<<lane) == 0 {
			continue
		}
		from := keys.Of(keys.Message, x.Queue.ID, uint64(max(after, backlog.At(lane, x.Heads[lane]))+1))
		r := persistence.Range{Prefix: from[:keys.MessageKeyBytes-7], From: from, Limit: firstPage, MaxBytes: 1 << 20}
		if next, err := s.scanLane(x, r, visit); err != nil || next == backlog.Finish {
			return err
		}
	}
	return nil
}

func (s *Store) scanLane(x Extent, r persistence.Range, visit func(*backlog.Entry) backlog.Next) (backlog.Next, error) {
	for {
		page, err := s.handle.Scan(r)
		if err != nil || len(page) == 0 {
			return backlog.NextLane, err
		}
		for i, stored := range page {
			pos := backlog.Position(keys.Number(stored.Key, 1))
			if pos.Serial() > x.Tail.Serial {
				return backlog.NextLane, nil
			}
			if len(stored.Key) > keys.MessageKeyBytes {
				continue
			}
			e, err := s.completeEntry(x.Queue, ReadEntry(pos, stored.Value))
			if err == nil {
				err = s.scanReturns(x.Queue, &e.Slot, page[i+1:])
			}
			if err != nil {
				return backlog.Finish, err
			}
			if e.Msg == nil || e.Volatile && pos.Serial() <= x.StaleThrough {
				continue
			}
			if next := visit(&e); next != backlog.NextMessage {
				return next, nil
			}
		}
		r.From, r.Limit = persistence.After(page[len(page)-1].Key), min(2*r.Limit, 1024)
	}
}

// scanReturns fills in a message's count of deliveries, which is the next record of its page if it has one.
func (s *Store) scanReturns(q *Identity, slot *backlog.Slot, rest []persistence.Entry) (err error) {
	var value []byte
	if len(rest) == 0 {
		value, err = s.handle.Get(ReturnsKey(q.ID, slot.Pos))
	} else if key := rest[0].Key; len(key) > keys.MessageKeyBytes && keys.Number(key, 1) == uint64(slot.Pos) {
		value = rest[0].Value
	}
	if value != nil {
		setReturns(slot, value)
	}
	return err
}

// EntryAt returns one message of a queue. Its Msg is nil if it is gone.
func (s *Store) EntryAt(q *Identity, pos backlog.Position) (backlog.Entry, error) {
	value, err := s.handle.Get(keys.Of(keys.Message, q.ID, uint64(pos)))
	if err != nil {
		return backlog.Entry{}, err
	}
	e, err := s.completeEntry(q, ReadEntry(pos, value))
	if err == nil {
		err = s.scanReturns(q, &e.Slot, nil)
	}
	return e, err
}
