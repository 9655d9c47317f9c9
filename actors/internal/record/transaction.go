package record

import (
	"crypto/sha256"

	"actormq/actors/backlog"
	"actormq/internal/base/message"
	"actormq/internal/base/pack"
	"actormq/persistence/keys"
)

// Prepared is an XA branch that has promised to commit if asked.
type Prepared struct {
	Xid, User string
	Sends     []*message.Message
	// Routed says, for each of those in turn, what the routes have made of it. It is empty if they made nothing of any.
	Routed []byte
	Acks   []Ack
}

// Ack is a message that a prepared branch has acknowledged.
type Ack struct {
	Queue uint64
	Slot  backlog.Slot
}

// PreparedKey is a prepared branch's key.
func PreparedKey(xid string) []byte { return keys.Named(keys.Of(keys.Prepared), xid) }

// Encode returns the record.
func (p *Prepared) Encode() []byte {
	b := pack.Uint(pack.Text(pack.Text(start(), p.Xid), p.User), uint64(len(p.Sends)))
	for _, m := range p.Sends {
		b = m.Append(b)
	}
	b = pack.Uint(b, uint64(len(p.Acks)))
	for _, ack := range p.Acks {
		b = appendSlot(pack.Uint(b, ack.Queue), ack.Slot)
	}
	if len(p.Routed) > 0 {
		b = pack.Text(b, p.Routed)
	}
	return b
}

// Read undoes Encode.
func (p *Prepared) Read(r *pack.Reader) {
	p.Xid, p.User = r.Text(), r.Text()
	for count := r.Count(); count > 0 && r.Err() == nil; count-- {
		p.Sends = append(p.Sends, message.Read(r))
	}
	for range r.Count() {
		p.Acks = append(p.Acks, Ack{r.Uint(), readSlot(r)})
	}
	if r.More() {
		p.Routed = r.Bytes()
	}
}

// Fingerprint stands for an id at one destination.
type Fingerprint [16]byte

// FingerprintOf makes one.
func FingerprintOf(to message.Destination, id string) Fingerprint {
	var short [256]byte
	sum := sha256.Sum256(append(to.Append(short[:0]), id...))
	return Fingerprint(sum[:])
}

// Key is its key in the window of this kind.
func (f Fingerprint) Key(kind keys.Kind) []byte { return append(keys.Of(kind), f[:]...) }

// Sighting is an entry of a window of duplicate ids, producers' sequence numbers or xids.
type Sighting struct {
	ID     Fingerprint
	Number uint64
	Clock  uint64 // puts it in order among the others
}

// Encode returns the record.
func (s *Sighting) Encode() []byte { return pack.Uint(pack.Uint(start(), s.Number), s.Clock) }

// Read undoes Encode.
func (s *Sighting) Read(key []byte, r *pack.Reader) {
	s.Number, s.Clock = r.Uint(), r.Uint()
	copy(s.ID[:], key[1:])
}
