package record

import (
	"actormq/actors/backlog"
	"actormq/internal/base/message"
	"actormq/internal/base/pack"
	"actormq/persistence"
	"actormq/persistence/keys"
)

// EntryOverheadBytes is ample for a message's key and what AppendEntry adds to the message.
const EntryOverheadBytes = 40

// AppendEntry writes a message in a queue. A stub leaves all of it to its shared message; any other that has one, the body.
// failure is nil unless it is a dead letter, and e.Msg is then the message as it was before.
func AppendEntry(b []byte, e *backlog.Entry, failure *Failure) []byte {
	expires := failure != nil && failure.Expires != 0
	b = append(b, version, pack.Flags(e.Volatile, e.Grant != nil, e.Saved != 0, e.Stub, failure != nil, expires))
	b = pack.Int(pack.Uint(pack.Uint(b, uint64(e.Size)), e.Shared), e.Arrived)
	if e.Saved != 0 {
		b = pack.Uint(b, uint64(e.Saved))
	}
	if grant := e.Grant; grant != nil {
		b = pack.Uint(append(b, grant.QoS, pack.Flags(grant.RetainAsPublished, grant.Retained)), uint64(len(grant.IDs)))
		for _, id := range grant.IDs {
			b = pack.Uint(b, uint64(id))
		}
	}
	if failure != nil {
		b = failure.append(b)
	}
	if expires {
		b = pack.Int(b, failure.Expires)
	}
	switch {
	case e.Stub:
		return b
	case e.Shared == 0:
		return e.Msg.Append(b)
	}
	bare := *e.Msg
	bare.Body = nil
	return bare.Append(b)
}

// Entry is what a message's own record holds. Msg is nil in a stub, and unless it is intact.
type Entry struct {
	backlog.Entry
	Failure *Failure
	Intact  bool
}

// ReadEntry undoes AppendEntry.
func ReadEntry(pos backlog.Position, value []byte) Entry {
	r, e := NewReader(value), backlog.Entry{Slot: backlog.Slot{Pos: pos}}
	var hasGrant, hasSaved, hasFailure, expires bool
	r.Flags(&e.Volatile, &hasGrant, &hasSaved, &e.Stub, &hasFailure, &expires)
	if e.Size, e.Shared, e.Arrived = int32(r.Uint()), r.Uint(), r.Int(); hasSaved {
		e.Saved = int32(r.Uint())
	}
	if hasGrant {
		e.Grant = &backlog.Grant{QoS: r.Byte()}
		r.Flags(&e.Grant.RetainAsPublished, &e.Grant.Retained)
		for range r.Count() {
			e.Grant.IDs = append(e.Grant.IDs, uint32(r.Uint()))
		}
	}
	var failure *Failure
	if hasFailure {
		if failure = readFailure(r); expires {
			failure.Expires = r.Int()
		}
	}
	if !e.Stub {
		e.Msg = message.Read(r)
	}
	if r.Err() != nil {
		e.Msg, e.Shared = nil, 0 // a number that may be wrong must not free another's message
	}
	return Entry{e, failure, r.Err() == nil}
}

func appendSlot(b []byte, s backlog.Slot) []byte {
	b = pack.Uint(pack.Uint(append(b, pack.Flags(s.Volatile, s.Returned, s.Saved != 0)), uint64(s.Pos)), s.Shared)
	if b = pack.Uint(pack.Uint(b, uint64(s.Size)), uint64(s.Returns)); s.Saved != 0 {
		b = pack.Uint(b, uint64(s.Saved))
	}
	return b
}

func readSlot(r *pack.Reader) (s backlog.Slot) {
	var hasSaved bool
	r.Flags(&s.Volatile, &s.Returned, &hasSaved)
	if s.Pos, s.Shared, s.Size, s.Returns = backlog.Position(r.Uint()), r.Uint(), int32(r.Uint()), int32(r.Uint()); hasSaved {
		s.Saved = int32(r.Uint())
	}
	return s
}

// ReturnsKey is the key of a message's count of deliveries. It sorts right after the message's own, so one scan reads both.
func ReturnsKey(queue uint64, pos backlog.Position) []byte {
	return append(keys.Of(keys.Message, queue, uint64(pos)), 1)
}

// EncodeReturns returns that record.
func EncodeReturns(returns int32) []byte { return pack.Uint(nil, uint64(returns)) }

func setReturns(slot *backlog.Slot, record []byte) {
	slot.Returns, slot.Returned = int32(pack.NewReader(record).Uint()), true
}

// EncodeMessage returns the record of a shared or a retained message.
func EncodeMessage(m *message.Message) []byte {
	return m.Append(append(make([]byte, 0, m.Size()+1), version))
}

// RetainedKey is the key of a topic's retained message.
func RetainedKey(topic string) []byte { return keys.Named(keys.Of(keys.Retained), topic) }

// RetainedOrder is that key without its first byte. It is the topic itself, unless that is very long.
func RetainedOrder(topic string) string {
	if len(topic) <= keys.PlainNameBytes {
		return topic
	}
	return string(RetainedKey(topic)[1:])
}

// TopicKey is the key of a topic that an operator created.
func TopicKey(name string) []byte { return keys.Named(keys.Of(keys.Topic), name) }

// EncodeTopic returns that topic's record.
func EncodeTopic(name string) []byte { return pack.Text(start(), name) }

// MessageIn returns the message that a record holds whole, or nil if it holds none.
func MessageIn(stored persistence.Entry) *message.Message {
	switch kind := keys.Kind(stored.Key[0]); {
	case stored.Value == nil:
	case kind == keys.Message && len(stored.Key) == keys.MessageKeyBytes:
		if e := ReadEntry(0, stored.Value); e.Shared == 0 {
			return e.Msg
		}
	case kind == keys.Scheduled:
		return ReadJob(stored).Msg
	case kind == keys.Shared || kind == keys.Retained:
		r := NewReader(stored.Value)
		if m := message.Read(r); r.Err() == nil {
			return m
		}
	}
	return nil
}
