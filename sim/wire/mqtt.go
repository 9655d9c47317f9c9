// Package wire is the client's side of MQTT 3.1.1, MQTT 5 and STOMP 1.2, for the simulator and the load
// workloads. It shares no code with the connectors, so a mistake in one is not hidden by the other.
//
// Nothing here allocates: frames are appended to the caller's buffer, and what is parsed points
// into the caller's input.
package wire

import (
	"encoding/binary"
	"errors"
)

// ErrMalformed says that the broker sent bytes that its protocol does not allow.
var ErrMalformed = errors.New("the broker sent a malformed frame")

// Type is an MQTT packet type.
type Type byte

// The packet types.
const (
	Connect Type = iota + 1
	Connack
	Publish
	Puback
	Pubrec
	Pubrel
	Pubcomp
	Subscribe
	Suback
	Unsubscribe
	Unsuback
	Pingreq
	Pingresp
	Disconnect
)

var typeNames = [16]string{
	"RESERVED", "CONNECT", "CONNACK", "PUBLISH", "PUBACK", "PUBREC", "PUBREL", "PUBCOMP",
	"SUBSCRIBE", "SUBACK", "UNSUBSCRIBE", "UNSUBACK", "PINGREQ", "PINGRESP", "DISCONNECT", "RESERVED",
}

func (t Type) String() string { return typeNames[t&15] }

// Login is what a CONNECT says.
type Login struct {
	ClientID, User, Password string
	Clean                    bool
	KeepAliveSeconds         uint16
	Will                     *Will
	// Properties, if not nil, make it a login of MQTT 5.
	Properties Properties
}

// Will is a login's last message.
type Will struct {
	Topic      string
	Payload    []byte
	QoS        byte
	Retain     bool
	Properties Properties // in MQTT 5
}

// Header is the part of a PUBLISH that is neither topic nor payload.
type Header struct {
	ID          uint16 // of the packet; not sent at QoS 0
	QoS         byte
	Dup, Retain bool
}

// Packet is a parsed MQTT packet. ID is set for every type that has one.
type Packet struct {
	Type Type
	Header
	Topic, Payload []byte
	// Code is a CONNACK's return code or a SUBACK's first; in MQTT 5, also the reason of an acknowledgement or a DISCONNECT.
	Code           byte
	SessionPresent bool
}

func appendHead(b []byte, t Type, flags byte, size int) []byte {
	return binary.AppendUvarint(append(b, byte(t)<<4|flags), uint64(size))
}

func appendText(b []byte, text string) []byte {
	return append(binary.BigEndian.AppendUint16(b, uint16(len(text))), text...)
}

func bit(set bool, value byte) byte {
	if set {
		return value
	}
	return 0
}

// AppendConnect appends a CONNECT. The password goes only with a user.
func AppendConnect(b []byte, login Login) []byte {
	var short [128]byte
	level, flags, will := byte(4), bit(login.User != "", 0xc0)|bit(login.Clean, 2), login.Will
	if login.Properties != nil {
		level = 5
	}
	if will != nil {
		flags |= 4 | will.QoS<<3 | bit(will.Retain, 0x20)
	}
	body := binary.BigEndian.AppendUint16(append(appendText(short[:0], "MQTT"), level, flags), login.KeepAliveSeconds)
	if body = appendText(login.Properties.append(body), login.ClientID); will != nil {
		body = appendText(appendText(will.Properties.append(body), will.Topic), string(will.Payload))
	}
	if login.User != "" {
		body = appendText(appendText(body, login.User), login.Password)
	}
	return append(appendHead(b, Connect, 0, len(body)), body...)
}

// AppendPublish appends a PUBLISH.
func AppendPublish(b []byte, h Header, topic string, payload []byte) []byte {
	return AppendPublishWith(b, h, topic, nil, payload)
}

// AppendPublishWith is AppendPublish for either version.
func AppendPublishWith(b []byte, h Header, topic string, properties Properties, payload []byte) []byte {
	size := 2 + len(topic) + int(bit(h.QoS > 0, 2)) + properties.size() + len(payload)
	b = appendText(appendHead(b, Publish, bit(h.Dup, 8)|h.QoS<<1|bit(h.Retain, 1), size), topic)
	if h.QoS > 0 {
		b = binary.BigEndian.AppendUint16(b, h.ID)
	}
	return append(properties.append(b), payload...)
}

// AppendAck appends a PUBACK, PUBREC, PUBREL or PUBCOMP.
func AppendAck(b []byte, t Type, id uint16) []byte {
	return binary.BigEndian.AppendUint16(appendHead(b, t, bit(t == Pubrel, 2), 2), id)
}

// AppendSubscribe appends a SUBSCRIBE for one filter.
func AppendSubscribe(b []byte, id uint16, filter string, qos byte) []byte {
	return AppendSubscribeWith(b, id, nil, filter, qos)
}

// AppendSubscribeWith is AppendSubscribe for either version.
func AppendSubscribeWith(b []byte, id uint16, properties Properties, filter string, qos byte) []byte {
	b = binary.BigEndian.AppendUint16(appendHead(b, Subscribe, 2, 5+properties.size()+len(filter)), id)
	return append(appendText(properties.append(b), filter), qos)
}

// AppendEmpty appends a PINGREQ or a DISCONNECT.
func AppendEmpty(b []byte, t Type) []byte { return appendHead(b, t, 0, 0) }

// Parse reads the packet at the start of data, and returns its length, or 0 if it is not yet whole.
func (p *Packet) Parse(data []byte) (used int, err error) { return p.parse(data, false) }

func (p *Packet) parse(data []byte, version5 bool) (used int, err error) {
	const maxLengthBytes = 4
	if len(data) < 2 {
		return 0, nil
	}
	size, n := binary.Uvarint(data[1:min(len(data), 1+maxLengthBytes)])
	if n == 0 && len(data) > maxLengthBytes {
		return 0, ErrMalformed
	}
	if used = 1 + n + int(size); n == 0 || len(data) < used {
		return 0, nil
	}
	*p = Packet{Type: Type(data[0] >> 4)}
	if flags, body := data[0]&15, data[1+n:used]; version5 && !p.decode5(flags, body) || !version5 && !p.decode(flags, body) {
		return 0, ErrMalformed
	}
	return used, nil
}

func (p *Packet) decode(flags byte, body []byte) (ok bool) {
	switch p.Type {
	case Publish:
		return p.decodePublish(flags, body)
	case Connack:
		if ok = len(body) == 2; ok {
			p.SessionPresent, p.Code = body[0]&1 != 0, body[1]
		}
	case Suback:
		if ok = len(body) > 2; ok {
			p.ID, p.Code = binary.BigEndian.Uint16(body), body[2]
		}
	case Puback, Pubrec, Pubrel, Pubcomp, Unsuback:
		if ok = len(body) == 2; ok {
			p.ID = binary.BigEndian.Uint16(body)
		}
	case Pingresp:
		ok = len(body) == 0
	default: // not a packet that a broker sends
	}
	return ok
}

func (p *Packet) decodePublish(flags byte, body []byte) (ok bool) {
	p.Dup, p.QoS, p.Retain = flags&8 != 0, flags>>1&3, flags&1 != 0
	if len(body) < 2 || p.QoS > 2 {
		return false
	}
	topicEnd := 2 + int(binary.BigEndian.Uint16(body))
	start := topicEnd + int(bit(p.QoS > 0, 2))
	if len(body) < start {
		return false
	}
	if p.Topic, p.Payload = body[2:topicEnd], body[start:]; p.QoS > 0 {
		p.ID = binary.BigEndian.Uint16(body[topicEnd:])
	}
	return true
}
