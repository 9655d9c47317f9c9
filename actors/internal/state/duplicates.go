package state

import (
	"cmp"
	"container/list"
	"fmt"
	"slices"
	"strconv"

	"actormq/actors/internal/errs"
	"actormq/actors/internal/policy"
	"actormq/actors/internal/record"
	"actormq/internal/base/message"
	"actormq/internal/base/pack"
	"actormq/persistence"
	"actormq/persistence/keys"
)

// A group remembers so many producers' highest sequence numbers, and so many of their sends that it has refused.
const maxSeenProducers, maxSeenRefusals = 65_536, 65_536

// duplicates is what tells a send that is repeated.
type duplicates struct {
	ids, sends window
	// refusals are the exceptions to sends: a later one may have been accepted before the producer heard of the refusal.
	refusals window
}

func refusalOf(s *Send) record.Fingerprint {
	return record.FingerprintOf(s.Msg.To, s.Origin+":"+strconv.FormatUint(s.Sequence, 10))
}

func duplicateID(m *message.Message) (record.Fingerprint, bool) {
	if m.Headers != nil {
		if id, ok := m.Headers.Properties.Get(message.DuplicateID); ok && id.Kind != message.Null {
			return record.FingerprintOf(m.To, id.String()), true
		}
	}
	return record.Fingerprint{}, false
}

// has reports whether the send repeats one that was accepted.
func (d *duplicates) has(s *Send) bool {
	if d.hasSequence(s) {
		return true
	}
	id, ok := duplicateID(s.Msg)
	return ok && !s.Resent && d.ids.has(id, 1)
}

func (d *duplicates) hasSequence(s *Send) bool {
	return s.Origin != "" && d.sends.has(record.FingerprintOf(s.Msg.To, s.Origin), s.Sequence)
}

var errRefusedBefore = fmt.Errorf("%w: this send was refused before, and later ones have been accepted since", errs.ErrQuota)

// overtaken reports whether the send repeats one that was refused, and would now be out of order.
func (d *duplicates) overtaken(s *Send) bool {
	return len(d.refusals.byID) > 0 && d.hasSequence(s) && d.refusals.has(refusalOf(s), 1)
}

// noteRefusal keeps a refused send from being confirmed, if it comes again, as the repeat of one that was accepted.
func (d *duplicates) noteRefusal(tx *Txn, s *Send) {
	if s.Origin != "" && !d.hasSequence(s) {
		d.refusals.note(tx, maxSeenRefusals, refusalOf(s), 1)
	}
}

// note remembers an accepted send. It reports false if its duplicate id is known already, as happens within a transaction.
func (d *duplicates) note(tx *Txn, s *Send) bool {
	if id, ok := duplicateID(s.Msg); ok && !s.Resent {
		if d.ids.has(id, 1) {
			return false
		}
		d.ids.note(tx, cmp.Or(tx.g.Settings().DuplicateWindow, policy.DefaultDuplicateWindow), id, 1)
	}
	if s.Origin == "" {
		return true
	}
	if d.sends.note(tx, maxSeenProducers, record.FingerprintOf(s.Msg.To, s.Origin), s.Sequence); len(d.refusals.byID) > 0 {
		d.refusals.forget(tx, refusalOf(s))
	}
	return true
}

// ForgetSend is for an origin that will send no more to a destination.
func (tx *Txn) ForgetSend(to message.Destination, origin string) {
	tx.g.duplicates.sends.forget(tx, record.FingerprintOf(to, origin))
}

// window remembers a number under each of the most recently used fingerprints.
// Every change to it is stored in the batch of the message that caused it.
type window struct {
	kind  keys.Kind
	byID  map[record.Fingerprint]*list.Element
	order list.List // of *record.Sighting, the oldest first
	clock uint64
}

// number returns 0 for a fingerprint that is not remembered.
func (w *window) number(id record.Fingerprint) uint64 {
	if e := w.byID[id]; e != nil {
		return e.Value.(*record.Sighting).Number
	}
	return 0
}

// has reports whether this number, or a higher one, was seen.
func (w *window) has(id record.Fingerprint, number uint64) bool {
	return w.byID[id] != nil && number <= w.number(id)
}

func (w *window) note(tx *Txn, size int, id record.Fingerprint, number uint64) {
	w.clock++
	sighting := record.Sighting{ID: id, Number: number, Clock: w.clock}
	if e := w.byID[id]; e != nil {
		*e.Value.(*record.Sighting) = sighting
		w.order.MoveToBack(e)
	} else {
		w.push(sighting)
	}
	tx.batch.Put(id.Key(w.kind), sighting.Encode())
	for w.order.Len() > size {
		w.forget(tx, w.order.Front().Value.(*record.Sighting).ID)
	}
}

func (w *window) push(s record.Sighting) {
	if w.byID == nil {
		w.byID = make(map[record.Fingerprint]*list.Element)
	}
	w.byID[s.ID], w.clock = w.order.PushBack(&s), s.Clock
}

func (w *window) forget(tx *Txn, id record.Fingerprint) {
	if e := w.byID[id]; e != nil {
		w.order.Remove(e)
		delete(w.byID, id)
		tx.batch.Delete(id.Key(w.kind))
	}
}

// load blocks on the disk.
func (w *window) load(store persistence.Handle) error {
	var all []record.Sighting
	err := record.Each(store, w.kind, func(key []byte, r *pack.Reader) {
		all = append(all, record.Sighting{})
		all[len(all)-1].Read(key, r)
	})
	slices.SortFunc(all, func(a, b record.Sighting) int { return cmp.Compare(a.Clock, b.Clock) })
	for _, s := range all {
		w.push(s)
	}
	return err
}
