// Package message defines the envelope that all protocols share, and the names of destinations.
package message

import (
	"encoding/hex"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Limits that every connector checks before it allocates.
const (
	MaxBytes      = 100 << 20 // one message, also once inflated
	MaxProperties = 1000
	MaxNesting    = 32 // lists and maps within each other
)

// DefaultPriority is the priority of a message whose sender chose none.
const DefaultPriority = 4

// HighestPriority is the greatest that there is.
const HighestPriority = 9

// Message is one message, whichever protocol brought it. Once published it is
// shared between actors and must not change: use Clone.
type Message struct {
	ID        ID // given by the broker
	To        Destination
	Timestamp int64 // epoch ms; the broker fills it in if zero
	Expires   int64 // epoch ms; 0 for never
	Body      []byte
	Headers   *Headers // nil if there are none; read them through Head

	Persistent bool
	Retain     bool  // also keep it as the topic's retained message; an empty body clears that
	QoS        uint8 // the most that an MQTT subscriber gets; other protocols send 1
	FromMQTT   bool  // so other protocols show QoS as ActiveMQ.MQTT.QoS
	QueuesFed  bool  // another broker has made the copies for its virtual topic's queues
	Priority   uint8 // 0 to 9
	Kind       BodyKind
	Encoding   Encoding
}

// Headers are the parts of a message that most device traffic lacks.
type Headers struct {
	SenderID      string // the message id that the sender chose, shown in place of the broker's
	CorrelationID string // any bytes
	ReplyTo       Destination
	Type          string
	ContentType   string
	UserID        string
	GroupID       string
	GroupSequence int32 // negative closes the group
	// Original is where a dead letter, or a virtual topic's copy, was sent.
	Original Destination
	// Copy is 0 for a message as it was sent. One that the broker stores anew, as a dead letter or in
	// a move, keeps its ids and gets a number here that no other copy in its group has.
	Copy uint64
	// Sender is set only in a group that has a use for it. No client is shown it.
	Sender     Sender
	Properties Properties
	// Native holds what only the sender's protocol can use, in that connector's own form.
	// Its first byte is a Protocol.
	Native []byte
}

// Sender is the client that sent a message.
type Sender struct{ Client, User string }

// BinaryIDPrefix starts the text that stands for a binary AMQP id in JMS. Hex digits follow.
const BinaryIDPrefix = "ID:AMQP_BINARY:"

// CorrelationData is the correlation id for MQTT. Data that is not text reaches AMQP as a binary id,
// and is given its bytes back here. Any other id stays text, so that an answer which repeats it keeps its AMQP type.
func (h *Headers) CorrelationData() string {
	if digits, ok := strings.CutPrefix(h.CorrelationID, BinaryIDPrefix); ok {
		if data, err := hex.DecodeString(digits); err == nil && !utf8.Valid(data) {
			return string(data)
		}
	}
	return h.CorrelationID
}

// Protocol names a connector in Headers.Native. The values are stored.
type Protocol byte

// The protocols.
const (
	MQTT Protocol = 1 + iota
	STOMP
	OpenWire
	AMQP
	Advisory // no connector's: the headers of the message that an advisory is about follow
)

// BodyKind is the JMS type of a body. The values are stored.
type BodyKind uint8

// The kinds of body.
const (
	BytesBody BodyKind = iota
	TextBody
	MapBody
	StreamBody
	ObjectBody // serialized by Java; never opened
	NoBody
)

// Encoding says how Body holds its content; package body converts it. The values are stored.
type Encoding uint8

// The encodings.
const (
	Plain        Encoding = iota // the bytes themselves, or UTF-8 text
	OpenWireData                 // an OpenWire content field
	OpenWireZlib                 // the same, compressed
	AMQPSections                 // an AMQP bare message
)

// Properties that the broker reads or sets.
const (
	DuplicateID          = "_AMQ_DUPL_ID"
	ScheduledDelay       = "AMQ_SCHEDULED_DELAY"
	ScheduledPeriod      = "AMQ_SCHEDULED_PERIOD"
	ScheduledRepeat      = "AMQ_SCHEDULED_REPEAT"
	ScheduledCron        = "AMQ_SCHEDULED_CRON"
	ScheduledJobID       = "scheduledJobId"
	FailureCause         = "dlqDeliveryFailureCause"
	OriginalExpiration   = "originalExpiration"
	OriginalDeliveryMode = "originalDeliveryMode"
	FailedSubscriber     = "dlqSubscriber" // the durable subscriber whose copy a dead letter was
)

var noHeaders Headers

// Head returns the headers for reading. It is never nil.
func (m *Message) Head() *Headers {
	if m.Headers == nil {
		return &noHeaders
	}
	return m.Headers
}

// Edit returns the headers for writing, on a message that is not yet published.
func (m *Message) Edit() *Headers {
	if m.Headers == nil {
		m.Headers = new(Headers)
	}
	return m.Headers
}

// Clone returns a copy that may be edited, and that has fed no queue yet. It shares the body.
func (m *Message) Clone() *Message {
	clone := *m
	if clone.QueuesFed = false; m.Headers != nil {
		headers := *m.Headers
		headers.Properties = append(Properties(nil), headers.Properties...)
		clone.Headers = &headers
	}
	return &clone
}

// PublicID is the id that clients and operators see.
func (m *Message) PublicID() string {
	if id := m.Head().SenderID; id != "" {
		return id
	}
	return m.ID.String()
}

// Expired reports whether the message's time had run out by now, in epoch ms.
func (m *Message) Expired(now int64) bool { return m.Expires != 0 && m.Expires <= now }

// Size is roughly the bytes that the message takes when stored.
func (m *Message) Size() int {
	const fixed = 48
	size := fixed + len(m.To.Name) + len(m.Body)
	if h := m.Headers; h != nil {
		size += fixed + len(h.SenderID) + len(h.CorrelationID) + len(h.ReplyTo.Name) + len(h.Type) + len(h.ContentType) +
			len(h.UserID) + len(h.GroupID) + len(h.Original.Name) + len(h.Native) + len(h.Sender.Client) + len(h.Sender.User) + h.Properties.size()
	}
	return size
}

// HeaderSize is Size without the body.
func (m *Message) HeaderSize() int { return m.Size() - len(m.Body) }

// Overhead is roughly the memory that the message takes beyond its Size.
func (m *Message) Overhead() int {
	const bare, headers = 160, 224
	if m.Headers == nil {
		return bare
	}
	return bare + headers + m.Headers.Properties.overhead()
}

// ID identifies a message for good. It has the shape of a JMS message id.
type ID struct {
	Run      uint64 // one run of the broker
	Producer uint64 // one connection in that run
	Sequence uint64
}

const idPrefix = "ID:actormq-"

// String gives ID:actormq-RUN-PRODUCER:1:1:SEQUENCE.
func (id ID) String() string { return string(id.Append(make([]byte, 0, 48))) }

// Append appends what String gives.
func (id ID) Append(b []byte) []byte {
	return strconv.AppendUint(append(id.AppendConnection(b), ":1:1:"...), id.Sequence, 10)
}

// AppendConnection appends the part of the id that JMS calls the connection id.
func (id ID) AppendConnection(b []byte) []byte {
	b = strconv.AppendUint(append(b, idPrefix...), id.Run, 36)
	return strconv.AppendUint(append(b, '-'), id.Producer, 10)
}

// ParseID reads what String gives.
func ParseID(text string) (id ID, ok bool) {
	run, rest, _ := strings.Cut(strings.TrimPrefix(text, idPrefix), "-")
	producer, sequence, _ := strings.Cut(rest, ":1:1:")
	// Any mistake shows in the comparison.
	id.Run, _ = strconv.ParseUint(run, 36, 64)
	id.Producer, _ = strconv.ParseUint(producer, 10, 64)
	id.Sequence, _ = strconv.ParseUint(sequence, 10, 64)
	return id, id.String() == text
}
