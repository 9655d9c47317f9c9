package wire

import (
	"encoding/binary"
	"math/bits"
)

// Properties are those of an MQTT 5 packet, encoded. Nil stands for MQTT 3.1.1, which has no place for them.
type Properties []byte

// Property is an identifier of section 2.2.2.2.
type Property byte

// Those that are four-byte numbers.
const (
	MessageExpiry Property = 0x02
	SessionExpiry Property = 0x11
	WillDelay     Property = 0x18
)

// Failure is the least reason code that refuses something.
const Failure = 0x80

// Seconds adds a time.
func (p Properties) Seconds(id Property, seconds uint32) Properties {
	return binary.BigEndian.AppendUint32(append(p, byte(id)), seconds)
}

// ReceiveMaximum adds how many deliveries may be unacknowledged.
func (p Properties) ReceiveMaximum(count uint16) Properties {
	return binary.BigEndian.AppendUint16(append(p, 0x21), count)
}

// Correlation adds the correlation data.
func (p Properties) Correlation(data string) Properties { return appendText(append(p, 0x09), data) }

// User adds a user property.
func (p Properties) User(name, value string) Properties {
	return appendText(appendText(append(p, 0x26), name), value)
}

func (p Properties) size() int {
	if p == nil {
		return 0
	}
	return (bits.Len(uint(len(p))|1)+6)/7 + len(p)
}

func (p Properties) append(b []byte) []byte {
	if p == nil {
		return b
	}
	return append(binary.AppendUvarint(b, uint64(len(p))), p...)
}

// AppendRefusal appends a PUBACK or a PUBREC of MQTT 5 that refuses its message.
func AppendRefusal(b []byte, t Type, id uint16) []byte {
	return append(binary.BigEndian.AppendUint16(appendHead(b, t, 0, 3), id), Failure)
}

// Parse5 is Parse for MQTT 5. It passes over the properties.
func (p *Packet) Parse5(data []byte) (used int, err error) { return p.parse(data, true) }

func (p *Packet) decode5(flags byte, body []byte) (ok bool) {
	switch p.Type {
	case Publish:
		if ok = p.decodePublish(flags, body); ok {
			p.Payload, ok = skipProperties(p.Payload)
		}
		return ok
	case Connack:
		return len(body) > 2 && p.decode(flags, body[:2])
	case Suback:
		codes, whole := skipProperties(body[min(len(body), 2):])
		if ok = whole && len(codes) > 0; ok {
			p.ID, p.Code = binary.BigEndian.Uint16(body), codes[0]
		}
		return ok
	case Puback, Pubrec, Pubrel, Pubcomp:
		if len(body) > 2 {
			p.Code, body = body[2], body[:2]
		}
	case Disconnect:
		if len(body) > 0 {
			p.Code = body[0]
		}
		return true
	default:
	}
	return p.decode(flags, body)
}

func skipProperties(b []byte) (rest []byte, ok bool) {
	size, n := binary.Uvarint(b)
	if n <= 0 || size > uint64(len(b)-n) {
		return nil, false
	}
	return b[n+int(size):], true
}
