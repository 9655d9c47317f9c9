package codec

import (
	"fmt"

	"actormq/internal/base/message"
)

// Message is a JMS message, on its way to or from the broker.
type Message struct {
	Header
	Kind          Type // TypeMessage to TypeBlobMessage
	ID            MessageID
	To            message.Destination
	Original      message.Destination
	ReplyTo       message.Destination
	Transaction   TransactionID
	GroupID       string
	GroupSequence int32
	FirstOfGroup  bool // for this consumer; from version 10
	CorrelationID string
	JMSType       string
	UserID        string
	Persistent    bool
	Priority      byte
	Timestamp     int64
	Expires       int64
	Content       []byte
	BareText      bool // for writing: Content is text without its length
	Compressed    bool
	Redeliveries  int32   // as ActiveMQ stores it; a client takes MessageDispatch's
	Properties    []byte  // a primitive map
	Data          Command // what an advisory is about
	Blob          Blob
	// TimeIn and TimeOut are when the broker took it and passed it on.
	TimeIn, TimeOut int64
}

// Type implements Command.
func (x *Message) Type() Type { return x.Kind }

func (x *Message) fields(c *Codec) {
	x.Header.fields(c)
	producer := x.ID.Producer
	x.route(c, &producer)
	c.destination(&x.Original)
	c.messageID(&x.ID)
	c.transactionID(new(TransactionID)) // the original one
	c.text(&x.GroupID)
	c.int32(&x.GroupSequence)
	c.binaryText(&x.CorrelationID)
	c.bool(&x.Persistent)
	c.int64(&x.Expires)
	c.byte(&x.Priority)
	c.destination(&x.ReplyTo)
	c.int64(&x.Timestamp)
	c.name(&x.JMSType)
	c.content(&x.Content, x.BareText)
	c.block(&x.Properties)
	c.data(&x.Data)
	c.id(new(ID)) // target consumer
	c.bool(&x.Compressed)
	c.int32(&x.Redeliveries)
	c.unusedIDs()
	c.unused(8) // arrival
	c.text(&x.UserID)
	c.unused(1) // bridged
	if c.Version >= 2 {
		c.unused(1) // droppable
	}
	if c.Version >= 3 {
		c.unusedIDs()
		c.int64(&x.TimeIn)
		c.int64(&x.TimeOut)
	}
	if c.Version >= 10 {
		c.bool(&x.FirstOfGroup)
	}
	if x.Kind == TypeBlobMessage {
		c.text(&x.Blob.URL)
		c.text(&x.Blob.MimeType)
		c.unused(1) // deleted by the broker
	}
}

func (x *Message) route(c *Codec, producer *ID) {
	c.id(producer)
	c.destination(&x.To)
	c.transactionID(&x.Transaction)
}

// Blob says where a blob message's content is kept. The broker never goes there.
type Blob struct{ URL, MimeType string }

// data is a command within a message. A message may stand there too, but only one deep, so nesting ends.
func (c *Codec) data(p *Command) {
	var kind Type
	if *p != nil {
		kind = (*p).Type()
	}
	last := TypeBlobMessage
	if c.nested {
		last = TypeRemoveInfo
	}
	if !c.object(&kind, TypeBrokerInfo, last) {
		return
	}
	switch {
	case !c.reading:
	case kind >= TypeMessage:
		*p = &Message{Kind: kind}
	case kind <= TypeRemoveInfo:
		*p = newCommand(kind)
	default:
		c.in.Fail(fmt.Errorf("a command of type %d within a message", kind))
		return
	}
	outer := c.nested
	c.nested = true
	(*p).fields(c)
	c.nested = outer
}

// MessageDispatch delivers a message. Without one, it ends a browse or answers a pull.
type MessageDispatch struct {
	Header
	Consumer     ID
	Message      Message // null if its Kind is 0
	Redeliveries int32
}

// Type implements Command.
func (*MessageDispatch) Type() Type { return TypeMessageDispatch }

func (x *MessageDispatch) fields(c *Codec) {
	x.Header.fields(c)
	c.id(&x.Consumer)
	to := x.Message.To
	c.destination(&to)
	if c.object(&x.Message.Kind, TypeMessage, TypeBlobMessage) {
		x.Message.fields(c)
	}
	c.int32(&x.Redeliveries)
}

// AckKind is what a MessageAck says of its messages.
type AckKind byte

// The kinds of acknowledgement.
const (
	AckDelivered   AckKind = iota // the application has them; this only returns credit
	AckPoison                     // dead-letter them
	AckStandard                   // they are consumed
	AckRedelivered                // the client has replayed them by itself
	AckIndividual                 // Last alone is consumed
	AckUnmatched                  // a durable subscriber's selector passed over them
	AckExpired                    // the client found them expired
)

// MessageAck covers the messages from First to Last, in the order that they were dispatched.
type MessageAck struct {
	Header
	From        message.Destination // ActiveMQ finds the consumer by its kind
	Transaction TransactionID
	Consumer    ID
	Kind        AckKind
	First, Last MessageID // First may be null
	Count       int32
	Cause       Exception // of AckPoison
}

// Type implements Command.
func (*MessageAck) Type() Type { return TypeMessageAck }

func (x *MessageAck) fields(c *Codec) {
	x.Header.fields(c)
	c.destination(&x.From)
	c.transactionID(&x.Transaction)
	c.id(&x.Consumer)
	c.byte((*byte)(&x.Kind))
	c.messageID(&x.First)
	c.messageID(&x.Last)
	c.int32(&x.Count)
	c.exception(&x.Cause)
}

// MessagePull asks for one message for a consumer without prefetch.
type MessagePull struct {
	Header
	Consumer      ID
	TimeoutMillis int64 // 0 waits for ever, and -1 not at all
}

// Type implements Command.
func (*MessagePull) Type() Type { return TypeMessagePull }

func (x *MessagePull) fields(c *Codec) {
	x.Header.fields(c)
	c.id(&x.Consumer)
	c.destination(new(message.Destination))
	c.int64(&x.TimeoutMillis)
	c.text(new(string)) // correlation id
	c.messageID(new(MessageID))
}

// ProducerAck reopens a producer's window.
type ProducerAck struct {
	Header
	Producer ID
	Bytes    int32
}

// Type implements Command.
func (*ProducerAck) Type() Type { return TypeProducerAck }

func (x *ProducerAck) fields(c *Codec) {
	x.Header.fields(c)
	c.id(&x.Producer)
	c.int32(&x.Bytes)
}
