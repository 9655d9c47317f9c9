package state

import (
	"actormq/actors/backlog"
	"actormq/actors/internal/record"
	"actormq/internal/base/message"
	"actormq/persistence/keys"
)

// A message with many copies, or a large one, is stored once as a shared message, and each copy refers to it.
// Its count of references is written with it. Later changes go to a log, which the janitor folds
// into the counts, so that no acknowledgement has to read anything.

const (
	// stubBytes is what a copy counts as when it is no more than a reference.
	stubBytes = 48
	// largeBytes make a message shared even with one copy, so that scans pass over it and readers share it.
	largeBytes = 256 << 10
	// sharedBodyBytes is the least body that the parts of one send store only once.
	sharedBodyBytes = 1 << 10
)

// worthSharing reports whether a message of this size is better stored once than in each of its copies.
func worthSharing(size, copies int) bool {
	return size >= largeBytes || size >= 128 && (size-stubBytes)*(copies-1) >= 4<<10
}

// source is a message of which copies are being made.
type source struct {
	msg    *message.Message
	share  bool   // its copies are to be stubs
	shared uint64 // 0 until it is stored
	// bodyOf, if not nil, is another message with the same body, which the copies leave there.
	bodyOf *source
	// failure, if not nil, makes the copy a dead letter.
	failure *record.Failure
}

func (s *source) copyIn(q *Queue) *message.Message {
	if s.failure != nil {
		return s.failure.Letter(s.msg, q.Identity)
	}
	return q.CopyOf(s.msg)
}

// sameAs is for a new copy of a stored message, with the same headers.
func sameAs(e *backlog.Entry) *source {
	if e.Stub && e.Shared != 0 {
		return &source{msg: e.Msg, share: true, shared: e.Shared}
	}
	return sourceFrom(e.Slot, e.Msg)
}

// sourceFrom is for a new copy of a stored message, with other headers perhaps.
func sourceFrom(slot backlog.Slot, m *message.Message) *source {
	if slot.Shared == 0 || len(m.Body) <= stubBytes {
		return &source{msg: m}
	}
	return &source{msg: m, bodyOf: &source{shared: slot.Shared}}
}

// diskBytes is what the next copy would add.
func (s *source) diskBytes() int64 {
	size := s.msg.Size()
	switch {
	case s.bodyOf != nil && s.bodyOf.shared != 0:
		return int64(size - len(s.msg.Body))
	case s.share && s.shared != 0:
		return stubBytes
	case s.share || size >= largeBytes:
		return int64(size + stubBytes)
	}
	return int64(size)
}

// ShareBody has the parts of a composite send store their body once, if that is worth it.
func ShareBody(parts []Send) {
	if m := parts[0].Msg; len(parts) > 1 && len(m.Body) >= sharedBodyBytes {
		body := &source{msg: m}
		for i := range parts {
			parts[i].Edit().bodyOf = body
		}
	}
}

// refer has a new copy refer to a shared message, if the source calls for that, and works out what it saves.
func (s *source) refer(tx *Txn, slot *backlog.Slot) {
	shared, own := s.bodyOf, slot.Size
	if s.failure != nil {
		own = int32(s.msg.Size())
	}
	if shared != nil {
		own -= int32(len(s.msg.Body))
	} else if slot.Stub = s.share || own >= largeBytes; slot.Stub {
		shared, own = s, stubBytes
	}
	if s.failure != nil {
		own += int32(s.failure.Bytes())
	}
	if slot.Saved = max(slot.Size-own, 0); shared != nil {
		shared.store(tx)
		slot.Shared = shared.shared
		tx.shared.refer(slot.Shared, +1)
	}
}

// store writes the shared message, unless there is one.
func (s *source) store(tx *Txn) {
	if s.shared != 0 {
		return
	}
	g, size := tx.g, int64(s.msg.Size())
	s.shared = tx.number(&g.counters.Shared)
	g.counters.SharedBytes += size
	g.disk.bytes += size
	tx.batch.Put(tx.arena.key(keys.Shared, s.shared), record.EncodeMessage(s.msg))
	tx.shared.stored = append(tx.shared.stored, reference{id: s.shared, bytes: size})
}

// sharedChanges is what one Txn does to the counts of shared messages.
type sharedChanges struct {
	stored  []reference // those that it stores, whose ids are consecutive
	earlier []reference
}

type reference struct {
	id    uint64
	delta int64
	bytes int64 // what a new one counts as
}

func (c *sharedChanges) refer(id uint64, delta int64) {
	if len(c.stored) > 0 && id >= c.stored[0].id {
		c.stored[id-c.stored[0].id].delta += delta
		return
	}
	// Changes tend to repeat the last id, or a run of consecutive ids that ends with it.
	if last := len(c.earlier) - 1; last >= 0 {
		if back := c.earlier[last].id - id; back <= uint64(last) && c.earlier[last-int(back)].id == id {
			c.earlier[last-int(back)].delta += delta
			return
		}
	}
	c.earlier = append(c.earlier, reference{id: id, delta: delta})
}

// seal writes the counts of the new ones, and logs the changes to the others.
func (c *sharedChanges) seal(tx *Txn) {
	var log []byte
	for _, r := range c.stored {
		if tx.batch.Put(keys.Of(keys.References, r.id), record.References{Count: r.delta, Bytes: r.bytes}.Encode()); r.delta == 0 {
			log = record.AppendReferenceChange(log, r.id, 0) // the janitor deletes it
		}
	}
	for _, r := range c.earlier {
		if r.delta != 0 {
			log = record.AppendReferenceChange(log, r.id, r.delta)
		}
	}
	if log != nil {
		tx.batch.Put(keys.Of(keys.ReferenceLog, tx.number(&tx.g.counters.Logged)), log)
		tx.afterCommit = append(tx.afterCommit, envelope{tx.g.janitor, &Nudge{}})
	}
}
