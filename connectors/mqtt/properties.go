package mqtt

import (
	"fmt"
	"iter"

	"github.com/mochi-mqtt/server/v2/packets"

	"actormq/internal/base/message"
)

// propertySet has a bit for each MQTT 5 property identifier.
type propertySet uint64

func (s propertySet) has(id byte) bool { return s>>id&1 != 0 }

// The properties that a client may send in each packet.
const (
	messageProperties propertySet = 1<<packets.PropPayloadFormat | 1<<packets.PropMessageExpiryInterval |
		1<<packets.PropContentType | 1<<packets.PropResponseTopic | 1<<packets.PropCorrelationData | 1<<packets.PropUser
	connectProperties propertySet = 1<<packets.PropSessionExpiryInterval | 1<<packets.PropAuthenticationMethod |
		1<<packets.PropAuthenticationData | 1<<packets.PropRequestProblemInfo | 1<<packets.PropRequestResponseInfo |
		1<<packets.PropReceiveMaximum | 1<<packets.PropTopicAliasMaximum | 1<<packets.PropMaximumPacketSize | 1<<packets.PropUser
	ackProperties         propertySet = 1<<packets.PropReasonString | 1<<packets.PropUser
	unsubscribeProperties propertySet = 1 << packets.PropUser

	publishProperties    = messageProperties | 1<<packets.PropTopicAlias
	willProperties       = messageProperties | 1<<packets.PropWillDelayInterval
	subscribeProperties  = unsubscribeProperties | 1<<packets.PropSubscriptionIdentifier
	disconnectProperties = ackProperties | 1<<packets.PropSessionExpiryInterval | 1<<packets.PropServerReference
)

// Properties whose values have a narrower range than their types.
const (
	zeroOrOne propertySet = 1<<packets.PropPayloadFormat | 1<<packets.PropRequestProblemInfo | 1<<packets.PropRequestResponseInfo
	neverZero propertySet = 1<<packets.PropSubscriptionIdentifier | 1<<packets.PropReceiveMaximum | 1<<packets.PropMaximumPacketSize
)

// property is one MQTT 5 property. Its slices point into the read buffer.
type property struct {
	id     byte
	number uint32
	name   []byte // of a user property
	value  []byte
}

func (r *fields) property() (p property) {
	switch p.id = r.byte(); p.id {
	case packets.PropPayloadFormat, packets.PropRequestProblemInfo, packets.PropRequestResponseInfo:
		p.number = r.number(1)
	case packets.PropReceiveMaximum, packets.PropTopicAliasMaximum, packets.PropTopicAlias:
		p.number = r.number(2)
	case packets.PropMessageExpiryInterval, packets.PropSessionExpiryInterval, packets.PropWillDelayInterval,
		packets.PropMaximumPacketSize:
		p.number = r.number(4)
	case packets.PropSubscriptionIdentifier:
		p.number = r.varint()
	case packets.PropCorrelationData, packets.PropAuthenticationData:
		p.value = r.binary()
	case packets.PropContentType, packets.PropResponseTopic, packets.PropAuthenticationMethod,
		packets.PropReasonString, packets.PropServerReference:
		p.value = r.text()
	case packets.PropUser:
		p.name, p.value = r.text(), r.text()
	default:
		r.fail(malformed(fmt.Sprintf("a client cannot send property %#x", p.id)))
	}
	return p
}

// properties is a block of properties that has been checked. It points into the read buffer.
type properties []byte

// properties reads the block that MQTT 5 has here, and checks all of it.
func (r *fields) properties(l level, allowed propertySet) properties {
	if l != v5 {
		return nil
	}
	block := r.take(int(r.varint()))
	var seen propertySet
	for inner, users := (fields{rest: block}), 0; len(inner.rest) > 0; {
		p := inner.property()
		switch {
		case inner.err != nil:
		case !allowed.has(p.id):
			inner.fail(protocolError(fmt.Sprintf("property %#x does not belong in this packet", p.id)))
		case p.id == packets.PropUser:
			if users++; users > message.MaxProperties {
				inner.fail(violation(packets.ErrPacketTooLarge, "more than %d user properties", message.MaxProperties))
			}
		case seen.has(p.id):
			inner.fail(protocolError(fmt.Sprintf("property %#x is repeated", p.id)))
		case zeroOrOne.has(p.id) && p.number > 1, neverZero.has(p.id) && p.number == 0:
			inner.fail(protocolError(fmt.Sprintf("property %#x cannot be %d", p.id, p.number)))
		}
		if inner.err != nil {
			r.fail(inner.err)
			return nil
		}
		seen |= 1 << p.id
	}
	return block
}

func (block properties) all() iter.Seq[property] {
	return func(yield func(property) bool) {
		for r := (fields{rest: block}); len(r.rest) > 0 && yield(r.property()); {
		}
	}
}

func (block properties) find(id byte) (property, bool) {
	for p := range block.all() {
		if p.id == id {
			return p, true
		}
	}
	return property{}, false
}
