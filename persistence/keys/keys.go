// Package keys lays out a group's records. Every key starts with a Kind, and
// numbers are big-endian, so a scan meets them in rising order.
package keys

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
)

// Kind is a key's first byte. The values are part of the stored format.
type Kind byte

// The kinds of record, each with what follows it in the key.
// A durable subscription and a session each have a queue too.
const (
	Queue     Kind = 'B' // queue: its name and kind
	Totals    Kind = 'C' // queue: what went in and came out
	Progress  Kind = 'P' // queue: where reading starts, and what may have gone out
	Filter    Kind = 'F' // queue, name: a topic filter that feeds it
	Handshake Kind = 'K' // queue, number: a session's QoS 2 handshake
	Dead      Kind = 'Z' // queue: deleted, its messages still to be cleared
	Message   Kind = 'm' // queue, position: a message; with one more byte, its delivery count
	Retained  Kind = 'R' // name: a topic's retained message
	Scheduled Kind = 'S' // due time, serial: a message for later
	Prepared  Kind = 'X' // name: a prepared XA transaction
	SeenID    Kind = 'D' // hash: a duplicate id in the window
	SeenSend  Kind = 'E' // hash: a producer's highest sequence number
	Online    Kind = 'O' // name: a client whose connect event was published
	Removal   Kind = 'T' // slot: why a message was removed
	Topic     Kind = 'N' // name: a topic that an operator created
	Damaged   Kind = 'Q' // queue, position: a record that could not be decoded
	Group     Kind = 'G' // the group's own counters

	// Since format 2.
	Shared       Kind = 'h' // id: a message that its copies refer to
	References   Kind = 'r' // id: how many do, as far as the log has been folded in
	ReferenceLog Kind = 'l' // serial: the changes that one batch made to those counts
	FanOut       Kind = 'W' // the publish whose copies are being made in steps
	SeenXid      Kind = 'Y' // hash: an XA branch's outcome, or a producer's highest sequence number in it
	SeenRefusal  Kind = 'e' // hash: a send that was refused, and that its producer may repeat
	Will         Kind = 'w' // run, connection: the will of a connected client
	Replay       Kind = 'y' // queue, number: retained messages still to be sent; with a name, a topic to leave out
	Departure    Kind = 'd' // slot: how the connection of a client without a stored session ended
	Import       Kind = 'i' // part, then more: how far an import from another broker has come, or that it is done

	// LogEntry is no group's. A node of a cluster keeps each shard's log under a reserved group id.
	LogEntry Kind = 'L' // term, index

	// In format 1 only. Loading a group turns them into Shared and References.
	Body      Kind = 'b' // body: a large body that several queues share
	BodyUse   Kind = 'u' // body, queue: that queue still needs it
	BodyFreed Kind = 'f' // body, queue: that queue let go, so the body may be unused
)

// Earlier names of two kinds.
const (
	Box  = Queue
	Mark = Handshake
)

// Of returns the key, or the prefix, made of a kind and numbers.
func Of(kind Kind, numbers ...uint64) []byte {
	return Append(make([]byte, 0, 1+8*len(numbers)), kind, numbers...)
}

// Append is Of into a buffer.
func Append(b []byte, kind Kind, numbers ...uint64) []byte {
	b = append(b, byte(kind))
	for _, n := range numbers {
		b = binary.BigEndian.AppendUint64(b, n)
	}
	return b
}

// Number returns the key's i-th number, counting from 0.
func Number(key []byte, i int) uint64 { return binary.BigEndian.Uint64(key[1+8*i:]) }

// PlainNameBytes is how much of a name stands in a key as it is.
const PlainNameBytes = 512

// Named appends a name to a prefix. The end of a long name is replaced by its hash.
func Named(prefix []byte, name string) []byte {
	key := NamePrefix(prefix, name)
	if len(name) > PlainNameBytes {
		sum := sha256.Sum256([]byte(name))
		key = append(key, sum[:]...)
	}
	return key
}

// NamePrefix returns a prefix of the Named keys of all names that begin with start.
func NamePrefix(prefix []byte, start string) []byte {
	return append(prefix[:len(prefix):len(prefix)], start[:min(len(start), PlainNameBytes)]...)
}

// MessageKeyBytes is the length of a message's key; its delivery count's is one more.
const MessageKeyBytes = 17

// Describe says in words which record a key names, for damage reports.
func Describe(key []byte) string {
	if len(key) == 0 {
		return "an empty key"
	}
	kind := Kind(key[0])
	switch {
	case kind == Message && len(key) == MessageKeyBytes:
		return fmt.Sprintf("message %d of box %d", Number(key, 1)&(1<<56-1), Number(key, 0))
	case kind == Retained:
		return fmt.Sprintf("the retained message of topic %q", key[1:])
	case kind == Shared && len(key) == 9:
		return fmt.Sprintf("shared message %d", Number(key, 0))
	case kind == Body && len(key) == 9:
		return fmt.Sprintf("shared body %d", Number(key, 0))
	case kind == LogEntry:
		return "an entry of the cluster's log"
	case kind == Scheduled:
		return "a scheduled message"
	case kind == Prepared:
		return "a prepared transaction"
	case len(key) >= 9 && (kind == Queue || kind == Totals || kind == Progress || kind == Filter || kind == Handshake):
		return fmt.Sprintf("a record of kind %c of box %d", kind, Number(key, 0))
	}
	return fmt.Sprintf("record %q", key)
}
