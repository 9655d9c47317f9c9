package codec

// Type is the number that stands before a command or a nested object.
type Type byte

// The types of command.
const (
	TypeWireFormatInfo         Type = 1
	TypeBrokerInfo             Type = 2
	TypeConnectionInfo         Type = 3
	TypeSessionInfo            Type = 4
	TypeConsumerInfo           Type = 5
	TypeProducerInfo           Type = 6
	TypeTransactionInfo        Type = 7
	TypeDestinationInfo        Type = 8
	TypeRemoveSubscriptionInfo Type = 9
	TypeKeepAliveInfo          Type = 10
	TypeShutdownInfo           Type = 11
	TypeRemoveInfo             Type = 12
	TypeControlCommand         Type = 14
	TypeFlushCommand           Type = 15
	TypeConnectionError        Type = 16
	TypeConsumerControl        Type = 17
	TypeConnectionControl      Type = 18
	TypeProducerAck            Type = 19
	TypeMessagePull            Type = 20
	TypeMessageDispatch        Type = 21
	TypeMessageAck             Type = 22
	TypeMessage                Type = 23
	TypeBytesMessage           Type = 24
	TypeMapMessage             Type = 25
	TypeObjectMessage          Type = 26
	TypeStreamMessage          Type = 27
	TypeTextMessage            Type = 28
	TypeBlobMessage            Type = 29
	TypeResponse               Type = 30
	TypeExceptionResponse      Type = 31
	TypeDataArrayResponse      Type = 33
	TypeIntegerResponse        Type = 34
)

// The types of nested object.
const (
	TypeQueue              Type = 100
	TypeTempTopic          Type = 103
	TypeMessageID          Type = 110
	TypeLocalTransactionID Type = 111
	TypeXATransactionID    Type = 112
	TypeConnectionID       Type = 120
	TypeSessionID          Type = 121
	TypeConsumerID         Type = 122
	TypeProducerID         Type = 123
	TypeBrokerID           Type = 124
)

func (t Type) isMessage() bool { return TypeMessage <= t && t <= TypeBlobMessage }

// Command is the content of a frame.
type Command interface {
	Type() Type
	Head() *Header
	fields(c *Codec)
}

// Header starts every command.
type Header struct {
	CommandID        int32
	ResponseRequired bool
}

// Head implements Command.
func (h *Header) Head() *Header { return h }

func (h *Header) fields(c *Codec) {
	c.int32(&h.CommandID)
	c.bool(&h.ResponseRequired)
}

// newCommand returns nil for a type that is not a command.
func newCommand(kind Type) Command {
	switch kind {
	case TypeWireFormatInfo:
		return new(WireFormatInfo)
	case TypeBrokerInfo:
		return new(BrokerInfo)
	case TypeConnectionInfo:
		return new(ConnectionInfo)
	case TypeSessionInfo:
		return new(SessionInfo)
	case TypeConsumerInfo:
		return new(ConsumerInfo)
	case TypeProducerInfo:
		return new(ProducerInfo)
	case TypeTransactionInfo:
		return new(TransactionInfo)
	case TypeDestinationInfo:
		return new(DestinationInfo)
	case TypeRemoveSubscriptionInfo:
		return new(RemoveSubscriptionInfo)
	case TypeKeepAliveInfo, TypeShutdownInfo, TypeControlCommand, TypeFlushCommand, TypeConnectionControl:
		return &Signal{Kind: kind}
	case TypeRemoveInfo:
		return new(RemoveInfo)
	case TypeConnectionError:
		return new(ConnectionError)
	case TypeConsumerControl:
		return new(ConsumerControl)
	case TypeProducerAck:
		return new(ProducerAck)
	case TypeMessagePull:
		return new(MessagePull)
	case TypeMessageDispatch:
		return new(MessageDispatch)
	case TypeResponse, TypeExceptionResponse, TypeDataArrayResponse, TypeIntegerResponse:
		return &Response{Kind: kind}
	}
	return nil
}
