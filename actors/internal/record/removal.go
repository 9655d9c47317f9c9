package record

import (
	"strconv"
	"strings"

	"actormq/actors/backlog"
	"actormq/internal/base/message"
	"actormq/internal/base/pack"
	"actormq/persistence/keys"
)

// StoredRemovals is how many records of removals a group keeps.
const StoredRemovals = 65_536

// MaxTextBytes is where names and causes are cut, in those and in the trace.
const MaxTextBytes = 256

// Clip cuts a text there.
func Clip(text string) string {
	if len(text) <= MaxTextBytes {
		return text
	}
	return strings.ToValidUTF8(text[:MaxTextBytes], "") + "…"
}

// Removal is the account of messages that a rule removed.
type Removal struct {
	At, Count             int64
	Reason                backlog.Reason
	ID                    message.ID // zero for a summary
	From, To              string
	SenderID, Correlation string
	Cause, MovedTo        string
	// LastID makes it the record of a run of one sender's messages, whose ids go from SenderID to this.
	LastID string
}

// RemovalOf begins the account of one message.
func RemovalOf(from string, m *message.Message, reason backlog.Reason) Removal {
	head := m.Head()
	return Removal{Reason: reason, ID: m.ID, From: from, To: m.To.String(), SenderID: head.SenderID, Correlation: head.CorrelationID}
}

// RemovalKey is the key of the group's removal with this number. It replaces an old one.
func RemovalKey(number uint64) []byte { return keys.Of(keys.Removal, number%StoredRemovals) }

func (x *Removal) texts() [7]*string {
	return [...]*string{&x.From, &x.To, &x.SenderID, &x.Correlation, &x.Cause, &x.MovedTo, &x.LastID}
}

// Encode returns the record.
func (x *Removal) Encode() []byte {
	b := x.ID.Pack(appendInts(append(start(), byte(x.Reason)), &x.At, &x.Count))
	for _, text := range x.texts() {
		b = pack.Text(b, Clip(*text))
	}
	return b
}

// Read undoes Encode.
func (x *Removal) Read(r *pack.Reader) {
	if x.Reason = backlog.Reason(r.Byte()); x.Reason >= backlog.Reasons {
		r.Fail()
	}
	readInts(r, &x.At, &x.Count)
	x.ID = message.ReadID(r)
	for _, text := range x.texts() {
		*text = r.Text()
	}
}

// Causes words the reasons for a removal, where nobody gave words of their own.
var Causes = [backlog.Reasons]string{
	backlog.Expired:       "the message expired",
	backlog.Exhausted:     "the message was delivered too often without being acknowledged",
	backlog.Poison:        "the message kept crashing its actor",
	backlog.Rejected:      "a consumer rejected the message",
	backlog.OverLimit:     "the destination was over its limit",
	backlog.TooOld:        "the message was older than the destination's limit",
	backlog.Undeliverable: "the consumer's protocol cannot carry the message",
	backlog.Deleted:       "it was deleted",
	backlog.Stale:         "it was not persistent, and the broker restarted",
	backlog.Slow:          "it was not persistent, and the subscriber was too far behind",
	backlog.Denied:        "the subscriber may not read its topic",
	backlog.Damaged:       "its stored record could not be read",
}

// SplitID parts an id of the shape that JMS and this broker give, SENDER:SEQUENCE. Any other gives "".
func SplitID(id string) (sender string, sequence uint64) {
	end := strings.LastIndexByte(id, ':') + 1
	sequence, err := strconv.ParseUint(id[end:], 10, 64)
	if err != nil || len(id) > MaxTextBytes {
		return "", 0
	}
	return id[:end], sequence
}

// Covers reports whether an id lies within a run's record, and whether the run has no gaps.
func (x *Removal) Covers(id string) (within, certain bool) {
	sender, first := SplitID(x.SenderID)
	_, last := SplitID(x.LastID)
	from, sequence := SplitID(id)
	within = x.LastID != "" && from == sender && first <= sequence && sequence <= last
	return within, last-first+1 == uint64(x.Count) || sequence == first || sequence == last
}
