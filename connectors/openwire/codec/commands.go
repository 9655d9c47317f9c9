package codec

import (
	"errors"
	"math"

	"actormq/internal/base/message"
)

const magic = "ActiveMQ"

// WireFormatInfo opens a connection from both sides. Its Header is not on the wire.
type WireFormatInfo struct {
	Header
	Version int32
	Options []byte // a primitive map
}

// Type implements Command.
func (*WireFormatInfo) Type() Type { return TypeWireFormatInfo }

func (x *WireFormatInfo) fields(c *Codec) {
	if !c.reading {
		c.out = append(c.out, magic...)
	} else if string(c.in.Take(len(magic))) != magic {
		c.in.Fail(errors.New("this is not OpenWire"))
	}
	c.int32(&x.Version)
	c.block(&x.Options)
}

// BrokerInfo introduces the broker.
type BrokerInfo struct {
	Header
	Broker ID
	Name   string
}

// Type implements Command.
func (*BrokerInfo) Type() Type { return TypeBrokerInfo }

func (x *BrokerInfo) fields(c *Codec) {
	x.Header.fields(c)
	c.id(&x.Broker)
	c.text(new(string)) // URL
	c.networkOnly()     // peers
	c.text(&x.Name)
	c.unused(5 + 8)     // roles; connection number
	c.text(new(string)) // upload URL
	c.text(new(string)) // network properties
}

// ConnectionInfo logs in.
type ConnectionInfo struct {
	Header
	Connection    ID
	ClientID      string
	Password      string
	User          string
	FaultTolerant bool // the client reconnects by itself, and resends
	Reconnect     bool
	Address       string
}

// Type implements Command.
func (*ConnectionInfo) Type() Type { return TypeConnectionInfo }

func (x *ConnectionInfo) fields(c *Codec) {
	x.Header.fields(c)
	c.id(&x.Connection)
	c.text(&x.ClientID)
	c.text(&x.Password)
	c.text(&x.User)
	c.unusedIDs()
	c.unused(3) // master connector, manageable, client master
	c.bool(&x.FaultTolerant)
	c.bool(&x.Reconnect)
	c.text(&x.Address)
}

// SessionInfo opens a session.
type SessionInfo struct {
	Header
	Session ID
}

// Type implements Command.
func (*SessionInfo) Type() Type { return TypeSessionInfo }

func (x *SessionInfo) fields(c *Codec) {
	x.Header.fields(c)
	c.id(&x.Session)
}

// ProducerInfo opens a producer.
type ProducerInfo struct {
	Header
	Producer    ID
	To          message.Destination // zero if each message names its own
	WindowBytes int32
}

// Type implements Command.
func (*ProducerInfo) Type() Type { return TypeProducerInfo }

func (x *ProducerInfo) fields(c *Codec) {
	x.Header.fields(c)
	c.id(&x.Producer)
	c.destination(&x.To)
	c.unusedIDs()
	c.unused(1) // dispatch async
	c.int32(&x.WindowBytes)
}

// ConsumerInfo subscribes.
type ConsumerInfo struct {
	Header
	Consumer         ID
	Browser          bool
	From             message.Destination
	Prefetch         int32
	Selector         string
	SubscriptionName string // makes it durable
	NoLocal          bool
	Exclusive        bool
	Retroactive      bool
	Priority         byte // signed
	// OptimizedAcknowledge is set only in an AUTO_ACKNOWLEDGE session, which then acknowledges in batches.
	OptimizedAcknowledge bool
}

// Type implements Command.
func (*ConsumerInfo) Type() Type { return TypeConsumerInfo }

func (x *ConsumerInfo) fields(c *Codec) {
	x.Header.fields(c)
	c.id(&x.Consumer)
	c.bool(&x.Browser)
	c.destination(&x.From)
	c.int32(&x.Prefetch)
	c.unused(4 + 1) // pending message limit; dispatch async
	c.text(&x.Selector)
	if c.Version >= 10 {
		c.text(new(string)) // client id
	}
	c.text(&x.SubscriptionName)
	c.bool(&x.NoLocal)
	c.bool(&x.Exclusive)
	c.bool(&x.Retroactive)
	c.byte(&x.Priority)
	c.unusedIDs()
	c.networkOnly() // bridge filter
	c.unused(1)     // network subscription
	c.bool(&x.OptimizedAcknowledge)
	c.unused(1) // no range acks
	c.unusedIDs()
}

// ConsumerControl changes a consumer's prefetch.
type ConsumerControl struct {
	Header
	Consumer ID
	Prefetch int32
}

// Type implements Command.
func (*ConsumerControl) Type() Type { return TypeConsumerControl }

func (x *ConsumerControl) fields(c *Codec) {
	x.Header.fields(c)
	c.destination(new(message.Destination))
	c.unused(1) // close
	c.id(&x.Consumer)
	c.int32(&x.Prefetch)
	c.unused(3) // flush, start, stop
}

// UnknownSequence in RemoveInfo says that the application may have seen any message.
const UnknownSequence = -2

// RemoveInfo closes a connection, a session, a consumer or a producer.
type RemoveInfo struct {
	Header
	Object ID
	// LastDelivered is the BrokerSequence of the last message that the application saw.
	LastDelivered int64
}

// Type implements Command.
func (*RemoveInfo) Type() Type { return TypeRemoveInfo }

func (x *RemoveInfo) fields(c *Codec) {
	x.Header.fields(c)
	c.id(&x.Object)
	c.int64(&x.LastDelivered)
}

// RemoveSubscriptionInfo deletes a durable subscription.
type RemoveSubscriptionInfo struct {
	Header
	Connection ID
	Name       string
	ClientID   string
}

// Type implements Command.
func (*RemoveSubscriptionInfo) Type() Type { return TypeRemoveSubscriptionInfo }

func (x *RemoveSubscriptionInfo) fields(c *Codec) {
	x.Header.fields(c)
	c.id(&x.Connection)
	c.text(&x.Name)
	c.text(&x.ClientID)
}

// DestinationInfo adds or removes a destination.
type DestinationInfo struct {
	Header
	Connection  ID
	Destination message.Destination
	Remove      bool
}

// Type implements Command.
func (*DestinationInfo) Type() Type { return TypeDestinationInfo }

func (x *DestinationInfo) fields(c *Codec) {
	x.Header.fields(c)
	c.id(&x.Connection)
	c.destination(&x.Destination)
	c.bool(&x.Remove)
	c.unused(8) // timeout
	c.unusedIDs()
}

// Step is what a TransactionInfo asks for.
type Step byte

// The steps. Local transactions use only Begin, CommitOnePhase and Rollback.
const (
	Begin Step = iota
	Prepare
	CommitOnePhase
	CommitTwoPhase
	Rollback
	Recover
	Forget
	End
)

// TransactionInfo moves a transaction on.
type TransactionInfo struct {
	Header
	Connection  ID
	Transaction TransactionID
	Step        Step
}

// Type implements Command.
func (*TransactionInfo) Type() Type { return TypeTransactionInfo }

func (x *TransactionInfo) fields(c *Codec) {
	x.Header.fields(c)
	c.id(&x.Connection)
	c.transactionID(&x.Transaction)
	c.byte((*byte)(&x.Step))
}

// Signal is a command of which only the type matters: KeepAliveInfo, ShutdownInfo,
// ControlCommand, FlushCommand or ConnectionControl.
type Signal struct {
	Header
	Kind Type
}

// Type implements Command.
func (x *Signal) Type() Type { return x.Kind }

func (x *Signal) fields(c *Codec) {
	x.Header.fields(c)
	switch x.Kind {
	case TypeControlCommand:
		c.text(new(string))
	case TypeConnectionControl:
		c.unused(5)          // close, exit, fault tolerant, resume, suspend
		c.text(new(string))  // connected brokers
		c.text(new(string))  // reconnect to
		c.unused(1)          // rebalance
		c.block(new([]byte)) // token
	}
}

// MaxRecovered is how many transactions one response can list.
const MaxRecovered = math.MaxInt16

// Response answers a command. Its Kind says which of the last three fields it carries, if any.
type Response struct {
	Header
	Kind          Type
	CorrelationID int32
	Exception     Exception
	Result        int32
	Recovered     []TransactionID
}

// Type implements Command.
func (x *Response) Type() Type { return x.Kind }

func (x *Response) fields(c *Codec) {
	x.Header.fields(c)
	c.int32(&x.CorrelationID)
	switch x.Kind {
	case TypeExceptionResponse:
		c.exception(&x.Exception)
	case TypeIntegerResponse:
		c.int32(&x.Result)
	case TypeDataArrayResponse:
		if !c.present(true) {
			return
		}
		for i := range c.count(len(x.Recovered)) {
			if c.reading {
				if c.in.Err() != nil {
					return
				}
				x.Recovered = append(x.Recovered, TransactionID{})
			}
			c.transactionID(&x.Recovered[i])
		}
	}
}

// ConnectionError reports a failure that no response can.
type ConnectionError struct {
	Header
	Exception  Exception
	Connection ID
}

// Type implements Command.
func (*ConnectionError) Type() Type { return TypeConnectionError }

func (x *ConnectionError) fields(c *Codec) {
	x.Header.fields(c)
	c.exception(&x.Exception)
	c.id(&x.Connection)
}
