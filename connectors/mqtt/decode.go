package mqtt

import (
	"bytes"
	"errors"
	"strings"
	"sync"

	"github.com/mochi-mqtt/server/v2/packets"

	"actormq/internal/base/message"
)

// Mochi decodes the packets that come once in a while. It lets much through that the
// specification forbids, and panics on a short SUBSCRIBE, so each is walked here first.
// PUBLISH and its acknowledgements are read here alone, without allocating.

// maxFilters bounds one SUBSCRIBE or UNSUBSCRIBE.
const maxFilters = 10_000

// scratchPackets spare a login four allocations of 900 bytes: any packet that mochi is given escapes to the heap.
var scratchPackets = sync.Pool{New: func() any { return new(packets.Packet) }}

func freePacket(pk *packets.Packet) {
	*pk = packets.Packet{}
	scratchPackets.Put(pk)
}

// decodeWith runs one of mochi's decoders. The packet's strings point into the read buffer.
func decodeWith(decode func(*packets.Packet, []byte) error, f frame, l level) (_ packets.Packet, err error) {
	pk := scratchPackets.Get().(*packets.Packet)
	defer func() {
		if freePacket(pk); recover() != nil {
			err = malformed("it cannot be decoded")
		}
	}()
	pk.ProtocolVersion, pk.FixedHeader = byte(l), packets.FixedHeader{Type: f.kind(), Remaining: len(f.body)}
	if err := decode(pk, f.body); err != nil {
		return packets.Packet{}, malformed(err.Error())
	}
	return *pk, nil
}

// connect is a CONNECT. It shares nothing with the read buffer.
type connect struct {
	level            level
	clientID, user   string
	password         []byte
	clean, bridge    bool
	keepAliveSeconds uint16
	will             *message.Message // its Expires counts from the moment it is published

	// MQTT 5 only; zero where absent.
	willDelaySeconds, sessionExpirySeconds uint32
	maxPacketBytes                         uint32
	receiveMaximum, aliasMaximum           uint16
	noProblemInfo                          bool
	authMethod                             string
}

// Bits of a CONNECT's flags.
const (
	reservedBit  = 0x01
	willBit      = 0x04
	willQoSBits  = 0x18
	willRetained = 0x20
	passwordBit  = 0x40
	userBit      = 0x80
)

var errNotMQTT = errors.New("the client does not speak MQTT")

// decodeConnect sets the level even if it fails, where it can, so that the refusal is in the client's dialect.
func decodeConnect(f frame) (c connect, err error) {
	r := fields{rest: f.body}
	name, l := string(r.binary()), level(r.byte())
	if c.bridge = l == v31|bridgeBit || l == v311|bridgeBit; c.bridge {
		l &^= bridgeBit
	}
	switch {
	case name == "MQIsdp" && l == v31, name == "MQTT" && (l == v311 || l == v5):
		c.level = l
	case name == "MQIsdp", name == "MQTT":
		return c, violation(packets.ErrUnsupportedProtocolVersion, "protocol level %d is not supported", l)
	default:
		return c, errNotMQTT
	}
	willBlock, err := checkConnect(&r, c.level)
	if err != nil {
		return c, err
	}
	if err := f.checkFlags(c.level); err != nil {
		return c, err
	}
	pk, err := decodeWith((*packets.Packet).ConnectDecode, f, c.level)
	if err != nil {
		return c, err
	}
	params, props := &pk.Connect, &pk.Properties
	c.clientID, c.user, c.password = strings.Clone(params.ClientIdentifier), string(params.Username), bytes.Clone(params.Password)
	c.clean, c.keepAliveSeconds = params.Clean, params.Keepalive
	c.willDelaySeconds, c.sessionExpirySeconds = params.WillProperties.WillDelayInterval, props.SessionExpiryInterval
	c.maxPacketBytes, c.receiveMaximum, c.aliasMaximum = props.MaximumPacketSize, props.ReceiveMaximum, props.TopicAliasMaximum
	c.noProblemInfo = props.RequestProblemInfoFlag && props.RequestProblemInfo == 0
	if c.authMethod = strings.Clone(props.AuthenticationMethod); len(props.AuthenticationData) > 0 {
		c.password = bytes.Clone(props.AuthenticationData)
	}
	if c.clientID == "" && (c.level == v31 || c.level == v311 && !c.clean) {
		return c, violation(packets.ErrClientIdentifierNotValid, "the client id is empty")
	}
	if params.WillFlag {
		to, err := parseTopic([]byte(params.WillTopic))
		if err != nil {
			return c, err
		}
		will := publish{qos: params.WillQos, retain: params.WillRetain, properties: willBlock, payload: params.WillPayload}
		c.will, err = will.message(to, 0, bytes.Clone)
		return c, err
	}
	return c, nil
}

// checkConnect walks a CONNECT from its flags to its end, and returns the will's properties.
func checkConnect(r *fields, l level) (will properties, err error) {
	flags, _ := r.byte(), r.number(2)
	switch {
	case flags&reservedBit != 0:
		r.fail(malformed("the reserved connect flag is set"))
	case flags&willQoSBits == willQoSBits:
		r.fail(malformed("the will has QoS 3"))
	case flags&willBit == 0 && flags&(willQoSBits|willRetained) != 0 && l != v31:
		r.fail(malformed("will flags are set without a will"))
	case flags&(userBit|passwordBit) == passwordBit && l != v5:
		r.fail(malformed("a password comes without a user name"))
	}
	block := r.properties(l, connectProperties)
	r.text()
	if flags&willBit != 0 {
		will = r.properties(l, willProperties)
		r.text()
		r.binary()
	}
	if flags&userBit != 0 {
		r.text()
	}
	if flags&passwordBit != 0 {
		r.binary()
	}
	if err := r.end(); err != nil {
		return nil, err
	}
	return will, checkAuthMethod(block)
}

// publish is a client's PUBLISH. Its slices point into the read buffer.
type publish struct {
	topic      []byte // not yet checked: see parseTopic
	properties properties
	payload    []byte
	id         uint16
	qos        byte
	retain     bool
}

func (p *publish) decode(f frame, l level) error {
	p.qos, p.retain, p.id = f.first>>1&3, f.first&retainFlag != 0, 0
	r := fields{rest: f.body}
	p.topic = r.binary()
	switch {
	case p.qos == 3:
		return malformed("QoS 3 does not exist")
	case p.qos > 0:
		p.id = r.packetID()
	case f.first&dupFlag != 0 && l != v31:
		return malformed("DUP is set at QoS 0")
	}
	p.properties = r.properties(l, publishProperties)
	p.payload = r.rest
	return r.err
}

// decodeAck reads a PUBACK, PUBREC, PUBREL or PUBCOMP.
func decodeAck(f frame, l level) (id uint16, reason byte, err error) {
	r := fields{rest: f.body}
	id = r.packetID()
	reason, _ = r.reason(l, ackProperties)
	return id, reason, r.end()
}

// reason reads MQTT 5's reason code and properties. A packet may end before either.
func (r *fields) reason(l level, allowed propertySet) (code byte, block properties) {
	if l == v5 && len(r.rest) > 0 {
		code = r.byte()
		if len(r.rest) > 0 {
			block = r.properties(l, allowed)
		}
	}
	return code, block
}

// disconnect is a client's DISCONNECT.
type disconnect struct {
	reason               byte // only 0 discards the will
	setsExpiry           bool
	sessionExpirySeconds uint32
}

func decodeDisconnect(f frame, l level) (disconnect, error) {
	r := fields{rest: f.body}
	reason, block := r.reason(l, disconnectProperties)
	expiry, ok := block.find(packets.PropSessionExpiryInterval)
	return disconnect{reason, ok, expiry.number}, r.end()
}

// decodeFilters reads a SUBSCRIBE or an UNSUBSCRIBE. The filters share nothing with the read buffer.
func decodeFilters(f frame, l level) (id uint16, filters packets.Subscriptions, err error) {
	subscribing := f.kind() == packets.Subscribe
	allowed, decode := unsubscribeProperties, (*packets.Packet).UnsubscribeDecode
	if subscribing {
		allowed, decode = subscribeProperties, (*packets.Packet).SubscribeDecode
	}
	r := fields{rest: f.body}
	id = r.packetID()
	r.properties(l, allowed)
	if len(r.rest) == 0 {
		r.fail(protocolError("there is no topic filter"))
	}
	for count := 1; len(r.rest) > 0; count++ {
		r.text()
		if subscribing {
			r.options(l)
		}
		if count > maxFilters {
			r.fail(violation(packets.ErrPacketTooLarge, "more than %d topic filters in one packet", maxFilters))
		}
	}
	if r.err != nil {
		return 0, nil, r.err
	}
	pk, err := decodeWith(decode, f, l)
	if err != nil {
		return 0, nil, err
	}
	for i := range pk.Filters {
		pk.Filters[i].Filter = strings.Clone(pk.Filters[i].Filter)
	}
	return id, pk.Filters, nil
}

// options checks the byte that follows a filter in a SUBSCRIBE.
func (r *fields) options(l level) {
	reserved := byte(0xfc)
	if l == v5 {
		reserved = 0xc0
	}
	switch options := r.byte(); {
	case options&reserved != 0:
		r.fail(malformed("reserved subscription options are set"))
	case options&3 == 3:
		r.fail(protocolError("QoS 3 does not exist"))
	case options>>4 == 3:
		r.fail(protocolError("retain handling 3 does not exist"))
	}
}
