package codec

import (
	"strconv"
	"strings"

	"actormq/internal/base/message"
)

// ID names a connection, a session, a consumer, a producer or a broker. The zero ID is null.
type ID struct {
	Kind       Type
	Connection string // or the broker
	Session    int64
	Value      int64 // of a consumer or producer
}

func (c *Codec) id(p *ID) {
	if !c.object(&p.Kind, TypeConnectionID, TypeBrokerID) {
		return
	}
	c.name(&p.Connection)
	switch p.Kind {
	case TypeSessionID:
		c.int64(&p.Session)
	case TypeConsumerID:
		c.int64(&p.Session)
		c.int64(&p.Value)
	case TypeProducerID:
		c.int64(&p.Value)
		c.int64(&p.Session)
	}
}

// Append appends CONNECTION:SESSION:VALUE.
func (id ID) Append(b []byte) []byte {
	b = strconv.AppendInt(append(append(b, id.Connection...), ':'), id.Session, 10)
	return strconv.AppendInt(append(b, ':'), id.Value, 10)
}

// MessageID identifies a message by its producer and sequence. Without a producer it is null.
type MessageID struct {
	Text     string // shown as JMSMessageID in place of the rest; from version 10
	Producer ID
	Sequence int64
	// BrokerSequence is the broker's own number, which a client returns in acknowledgements.
	BrokerSequence int64
}

func (c *Codec) messageID(p *MessageID) {
	if !c.objectOf(TypeMessageID, p.Producer.Kind != 0) {
		return
	}
	if c.Version >= 10 {
		c.text(&p.Text)
	}
	c.id(&p.Producer)
	c.int64(&p.Sequence)
	c.int64(&p.BrokerSequence)
}

// String gives the JMSMessageID.
func (id MessageID) String() string {
	if id.Text != "" {
		return "ID:" + strings.TrimPrefix(id.Text, "ID:")
	}
	var short [96]byte
	return string(strconv.AppendInt(append(id.Producer.Append(short[:0]), ':'), id.Sequence, 10))
}

// ParseMessageID reads CONNECTION:SESSION:PRODUCER:SEQUENCE, if String would give back the same text.
func ParseMessageID(text string) (id MessageID, ok bool) {
	for _, number := range [...]*int64{&id.Sequence, &id.Producer.Value, &id.Producer.Session} {
		colon := strings.LastIndexByte(text, ':')
		if colon < 1 {
			return MessageID{}, false
		}
		digits := text[colon+1:]
		*number, _ = strconv.ParseInt(digits, 10, 64) // a mistake shows in the comparison
		var short [20]byte
		if string(strconv.AppendInt(short[:0], *number, 10)) != digits {
			return MessageID{}, false
		}
		text = text[:colon]
	}
	id.Producer.Kind, id.Producer.Connection = TypeProducerID, text
	return id, true
}

// TransactionID names a local or an XA transaction. The zero TransactionID is null.
type TransactionID struct {
	Kind Type

	Connection ID // local
	Value      int64

	Format         int32 // XA
	Global, Branch string
}

func (c *Codec) transactionID(p *TransactionID) {
	if !c.object(&p.Kind, TypeLocalTransactionID, TypeXATransactionID) {
		return
	}
	if p.Kind == TypeLocalTransactionID {
		c.int64(&p.Value)
		c.id(&p.Connection)
		return
	}
	c.int32(&p.Format)
	for _, part := range [...]*string{&p.Global, &p.Branch} {
		raw := append([]byte{}, *part...) // never null: the client would fail on it
		if c.block(&raw); c.reading {
			*part = string(raw)
		}
	}
}

// destination reads the name as it stands: it may list several destinations.
func (c *Codec) destination(p *message.Destination) {
	const offset = TypeQueue - Type(message.Queue) // both list the kinds in one order
	var kind Type
	if !p.IsZero() {
		kind = Type(p.Kind) + offset
	}
	if !c.object(&kind, TypeQueue, TypeTempTopic) {
		return
	}
	if c.name(&p.Name); c.reading {
		p.Kind = message.DestinationKind(kind - offset)
	}
}

// Exception is a Java throwable without its stack trace. Without a class it is null.
type Exception struct{ Class, Text string }

// String is what Java's toString gives.
func (e Exception) String() string {
	if e.Class == "" || e.Text == "" {
		return e.Class + e.Text
	}
	return e.Class + ": " + e.Text
}

func (c *Codec) exception(p *Exception) {
	if c.present(p.Class != "") {
		c.text(&p.Class)
		c.text(&p.Text)
	}
}
