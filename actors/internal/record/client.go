package record

import (
	"encoding/binary"
	"slices"
	"time"

	"actormq/internal/base/message"
	"actormq/internal/base/pack"
	"actormq/persistence/keys"
)

// Will is published when a connection ends, unless it has been withdrawn. It is stored
// with the login, so the next run publishes it if the broker crashes.
type Will struct {
	Msg *message.Message
	// Delay holds it back, at most until the session ends. A new connection to the session cancels it.
	Delay time.Duration
	// Lifetime sets Msg.Expires, from when it is published; 0 for no end.
	Lifetime time.Duration
}

// WillKey is the key of a connected client's will.
func WillKey(run, connection uint64) []byte { return keys.Of(keys.Will, run, connection) }

// EncodeWill returns that record.
func EncodeWill(clientID string, w *Will) []byte {
	return w.Msg.Append(pack.Int(pack.Int(pack.Text(start(), clientID), int64(w.Delay)), int64(w.Lifetime)))
}

// ReadWill undoes EncodeWill.
func ReadWill(r *pack.Reader) (clientID string, w *Will) {
	clientID, delay, lifetime := r.Text(), time.Duration(r.Int()), time.Duration(r.Int())
	return clientID, &Will{message.Read(r), delay, lifetime}
}

// Presence is a connected client, as its events describe it. It is stored with
// the first event, so that the next run can publish the second after a crash.
type Presence struct {
	ClientID     string `json:"client_id"`
	ConnectionID string `json:"-"`
	User         string `json:"user"`
	Address      string `json:"address"`
	Protocol     string `json:"protocol"`
}

// Fields lists them in their stored order.
func (p *Presence) Fields() [5]*string {
	return [...]*string{&p.ClientID, &p.ConnectionID, &p.User, &p.Address, &p.Protocol}
}

// Key returns the record's key.
func (p *Presence) Key() []byte { return keys.Named(keys.Of(keys.Online), p.ClientID) }

// Encode returns the record.
func (p *Presence) Encode() []byte {
	b := start()
	for _, field := range p.Fields() {
		b = pack.Text(b, *field)
	}
	return b
}

// Read undoes Encode.
func (p *Presence) Read(r *pack.Reader) {
	for _, field := range p.Fields() {
		*field = r.Text()
	}
}

// Handshake is a number that a stored session remembers, for an unfinished QoS 2 handshake. It is never 0.
type Handshake uint32

// HandshakeKey is its key in a session's queue.
func HandshakeKey(queue uint64, h Handshake) []byte {
	return binary.BigEndian.AppendUint32(keys.Of(keys.Handshake, queue), uint32(h))
}

// EncodeHandshake returns its record, which only puts it in order among the others.
func EncodeHandshake(at int64, serial uint64) []byte { return pack.Uint(pack.Int(start(), at), serial) }

// ReplayKey is the key of the retained messages that a durable subscriber has yet to be sent.
func ReplayKey(queue, number uint64) []byte { return keys.Of(keys.Replay, queue, number) }

// EncodeReplay returns that record: the filter's name, and the key to go on from.
func EncodeReplay(filter string, from []byte) []byte {
	return pack.Text(pack.Text(start(), filter), from)
}

// PassedKey is the key of a topic that a replay leaves out. It sorts right after the replay's own.
func PassedKey(queue, number uint64, topic string) []byte {
	return keys.Named(ReplayKey(queue, number), topic)
}

// EncodePassed returns that record.
func EncodePassed(filter, topic string) []byte { return pack.Text(pack.Text(start(), topic), filter) }

// ReadReplay reads either record. The topic is empty in a replay's own.
func ReadReplay(key []byte, r *pack.Reader) (filter string, from []byte, topic string) {
	if len(key) == len(ReplayKey(0, 0)) {
		return r.Text(), slices.Clone(r.Bytes()), ""
	}
	topic = r.Text()
	return r.Text(), nil, topic
}
