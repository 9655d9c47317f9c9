package amqpdata

import "math"

// Descriptor says what a described value stands for.
type Descriptor uint64

// The descriptors of the specification, and of Apache's JMS filters.
const (
	Open Descriptor = 0x10 + iota
	Begin
	Attach
	Flow
	Transfer
	Disposition
	Detach
	End
	Close

	Error Descriptor = 0x1d

	Received Descriptor = 0x23
	Accepted Descriptor = 0x24
	Rejected Descriptor = 0x25
	Released Descriptor = 0x26
	Modified Descriptor = 0x27
	Source   Descriptor = 0x28
	Target   Descriptor = 0x29

	Coordinator        Descriptor = 0x30
	Declare            Descriptor = 0x31
	Discharge          Descriptor = 0x32
	Declared           Descriptor = 0x33
	TransactionalState Descriptor = 0x34

	SASLMechanisms Descriptor = 0x40
	SASLInit       Descriptor = 0x41
	SASLChallenge  Descriptor = 0x42
	SASLResponse   Descriptor = 0x43
	SASLOutcome    Descriptor = 0x44

	Header                Descriptor = 0x70
	DeliveryAnnotations   Descriptor = 0x71
	MessageAnnotations    Descriptor = 0x72
	Properties            Descriptor = 0x73
	ApplicationProperties Descriptor = 0x74
	Data                  Descriptor = 0x75
	Sequence              Descriptor = 0x76
	AMQPValue             Descriptor = 0x77
	Footer                Descriptor = 0x78

	NoLocalFilter  Descriptor = 0x468c_0000_0003
	SelectorFilter Descriptor = 0x468c_0000_0004

	Unknown Descriptor = math.MaxUint64
)

// descriptorNames holds the symbols that a client may send in place of the numbers.
var descriptorNames = map[string]Descriptor{
	"amqp:open:list": Open, "amqp:begin:list": Begin, "amqp:attach:list": Attach, "amqp:flow:list": Flow,
	"amqp:transfer:list": Transfer, "amqp:disposition:list": Disposition, "amqp:detach:list": Detach,
	"amqp:end:list": End, "amqp:close:list": Close, "amqp:error:list": Error,

	"amqp:received:list": Received, "amqp:accepted:list": Accepted, "amqp:rejected:list": Rejected,
	"amqp:released:list": Released, "amqp:modified:list": Modified, "amqp:source:list": Source, "amqp:target:list": Target,

	"amqp:coordinator:list": Coordinator, "amqp:declare:list": Declare, "amqp:discharge:list": Discharge,
	"amqp:transactional-state:list": TransactionalState,

	"amqp:sasl-init:list": SASLInit, "amqp:sasl-response:list": SASLResponse,

	"amqp:header:list": Header, "amqp:delivery-annotations:map": DeliveryAnnotations,
	"amqp:message-annotations:map": MessageAnnotations, "amqp:properties:list": Properties,
	"amqp:application-properties:map": ApplicationProperties, "amqp:data:binary": Data,
	"amqp:amqp-sequence:list": Sequence, "amqp:amqp-value:*": AMQPValue, "amqp:footer:map": Footer,

	"apache.org:no-local-filter:list": NoLocalFilter, "apache.org:selector-filter:string": SelectorFilter,
}
