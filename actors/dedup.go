package actors

import (
	"cmp"
	"container/list"
	"crypto/sha256"
	"slices"

	"actormq/internal/message"
	"actormq/internal/pack"
	"actormq/persistence/keys"
)

// maxSeenProducers is how many producers' highest sequence numbers a group remembers.
const maxSeenProducers = 65_536

type fingerprint [16]byte

// fingerprintOf stands for an id at one destination.
func fingerprintOf(to message.Destination, id string) fingerprint {
	var short [256]byte
	sum := sha256.Sum256(append(to.Append(short[:0]), id...))
	return fingerprint(sum[:])
}

// window remembers the highest number seen under each of the most recently used fingerprints.
// Every change to it is stored in the batch of the message that caused it.
type window struct {
	byID  map[fingerprint]*list.Element
	order list.List // of *sighting, the oldest first
	clock uint64
}

type sighting struct {
	id            fingerprint
	number, clock uint64
}

func (w *window) has(id fingerprint, number uint64) bool {
	e := w.byID[id]
	return e != nil && number <= e.Value.(*sighting).number
}

// number returns 0 for a fingerprint that is not remembered.
func (w *window) number(id fingerprint) uint64 {
	if e := w.byID[id]; e != nil {
		return e.Value.(*sighting).number
	}
	return 0
}

func (w *window) forget(c *change, kind keys.Kind, id fingerprint) {
	if e := w.byID[id]; e != nil {
		w.order.Remove(e)
		delete(w.byID, id)
		c.batch.Delete(append(keys.Of(kind), id[:]...))
	}
}

func (w *window) push(s *sighting) {
	if w.byID == nil {
		w.byID = make(map[fingerprint]*list.Element)
	}
	w.byID[s.id] = w.order.PushBack(s)
}

func (w *window) note(c *change, kind keys.Kind, size int, id fingerprint, number uint64) {
	w.clock++
	if e := w.byID[id]; e != nil {
		*e.Value.(*sighting) = sighting{id, number, w.clock}
		w.order.MoveToBack(e)
	} else {
		w.push(&sighting{id, number, w.clock})
	}
	c.batch.Put(append(keys.Of(kind), id[:]...), pack.Uint(pack.Uint([]byte{recordVersion}, number), w.clock))
	for w.order.Len() > size {
		w.forget(c, kind, w.order.Front().Value.(*sighting).id)
	}
}

func (w *window) load(key []byte, r *pack.Reader) {
	s := &sighting{number: r.Uint(), clock: r.Uint()}
	copy(s.id[:], key[1:])
	w.push(s)
	w.clock = max(w.clock, s.clock)
}

// sort restores the order after loading.
func (w *window) sort() {
	var all []*list.Element
	for e := w.order.Front(); e != nil; e = e.Next() {
		all = append(all, e)
	}
	slices.SortFunc(all, func(a, b *list.Element) int { return cmp.Compare(a.Value.(*sighting).clock, b.Value.(*sighting).clock) })
	for _, e := range all {
		w.order.MoveToBack(e)
	}
}

func duplicateID(m *message.Message) (fingerprint, bool) {
	if m.Headers != nil {
		if id, ok := m.Headers.Properties.Get(message.DuplicateID); ok && id.Kind != message.Null {
			return fingerprintOf(m.To, id.String()), true
		}
	}
	return fingerprint{}, false
}

// seen reports whether the send repeats one that was accepted.
func (g *Group) seen(s *send) bool {
	if s.origin != "" && g.seenSends.has(fingerprintOf(s.msg.To, s.origin), s.sequence) {
		return true
	}
	id, ok := duplicateID(s.msg)
	return ok && !s.resent && g.seenIDs.has(id, 1)
}

// noteSeen remembers an accepted send. It reports false if its duplicate id is known already,
// as happens within a transaction.
func (c *change) noteSeen(s *send) bool {
	g := c.group
	if id, ok := duplicateID(s.msg); ok && !s.resent {
		if g.seenIDs.has(id, 1) {
			return false
		}
		g.seenIDs.note(c, keys.SeenID, cmp.Or(g.settings.Load().DuplicateWindow, DefaultDuplicateWindow), id, 1)
	}
	if s.origin != "" {
		g.seenSends.note(c, keys.SeenSend, maxSeenProducers, fingerprintOf(s.msg.To, s.origin), s.sequence)
	}
	return true
}
