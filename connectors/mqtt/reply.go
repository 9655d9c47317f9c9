package mqtt

import (
	"bytes"
	"errors"
	"io"
	"strings"

	"github.com/mochi-mqtt/server/v2/packets"

	"actormq/actors"
	"actormq/connectors/conn"
)

// reasons gives MQTT 5's code for each cause, in a DISCONNECT or an acknowledgement, and in a CONNACK.
var reasons = [...]struct {
	cause            error
	later, atConnect packets.Code
}{
	{actors.ErrInternal, packets.ErrUnspecifiedError, packets.ErrServerUnavailable},
	{conn.ErrBadLogin, packets.ErrNotAuthorized, packets.ErrBadUsernameOrPassword},
	{conn.ErrBusy, packets.ErrServerBusy, packets.ErrServerBusy},
	{conn.ErrSilent, packets.ErrKeepAliveTimeout, packets.ErrServerBusy},
	{conn.ErrTooLarge, packets.ErrPacketTooLarge, packets.ErrPacketTooLarge},
	{actors.ErrMessageTooLarge, packets.ErrPacketTooLarge, packets.ErrPacketTooLarge},
	{actors.ErrKeepAlive, packets.ErrClientIdentifierNotValid, packets.ErrClientIdentifierNotValid}, // as Mosquitto has it
	{actors.ErrDenied, packets.ErrNotAuthorized, packets.ErrNotAuthorized},
	{actors.ErrQuota, packets.ErrQuotaExceeded, packets.ErrQuotaExceeded},
	{actors.ErrBadName, packets.ErrTopicNameInvalid, packets.ErrTopicNameInvalid},
	{actors.ErrNotFound, packets.ErrTopicNameInvalid, packets.ErrTopicNameInvalid},
	{actors.ErrInvalid, packets.ErrImplementationSpecificError, packets.ErrImplementationSpecificError},
	{actors.ErrTakenOver, packets.ErrSessionTakenOver, packets.ErrServerUnavailable},
	{actors.ErrEvicted, packets.ErrAdministrativeAction, packets.ErrServerUnavailable},
	{actors.ErrShutdown, packets.ErrServerShuttingDown, packets.ErrServerUnavailable},
}

func reasonFor(err error) (later, atConnect byte) {
	if code, ok := errors.AsType[packets.Code](err); ok {
		return code.Code, code.Code
	}
	for _, r := range reasons {
		if errors.Is(err, r.cause) {
			return r.later.Code, r.atConnect.Code
		}
	}
	return packets.ErrUnspecifiedError.Code, packets.ErrServerUnavailable.Code
}

// returnCode gives the CONNACK code of MQTT 3 for a reason. It has none for a malformed packet.
func returnCode(reason byte) (code byte, ok bool) {
	switch reason {
	case packets.ErrUnsupportedProtocolVersion.Code:
		return 1, true
	case packets.ErrClientIdentifierNotValid.Code:
		return 2, true
	case packets.ErrServerUnavailable.Code, packets.ErrServerBusy.Code, packets.ErrQuotaExceeded.Code:
		return 3, true
	case packets.ErrBadUsernameOrPassword.Code:
		return 4, true
	case packets.ErrNotAuthorized.Code:
		return 5, true
	}
	return 0, false
}

// Closing implements conn.Protocol.
func (p *protocol) Closing(cause error) {
	if cause == nil || errors.Is(cause, io.EOF) {
		return
	}
	later, atConnect := reasonFor(cause)
	switch {
	case p.level == v5 && p.client != nil:
		p.write((*packets.Packet).DisconnectEncode, refusal(packets.Disconnect, later, cause))
	case p.level == v5:
		p.write((*packets.Packet).ConnackEncode, refusal(packets.Connack, atConnect, cause))
	case p.client == nil && (p.level != 0 || atConnect == packets.ErrUnsupportedProtocolVersion.Code):
		if code, ok := returnCode(atConnect); ok {
			p.write((*packets.Packet).ConnackEncode, refusal(packets.Connack, code, cause))
		}
	}
}

// refusal makes a packet that carries a reason code, and the cause as its reason string.
func refusal(kind, code byte, cause error) *packets.Packet {
	return &packets.Packet{FixedHeader: packets.FixedHeader{Type: kind}, ReasonCode: code, Properties: explanation(cause)}
}

func explanation(cause error) packets.Properties {
	const maxBytes = 256
	if cause == nil {
		return packets.Properties{}
	}
	text := cause.Error()
	return packets.Properties{ReasonString: strings.ToValidUTF8(strings.ReplaceAll(text[:min(len(text), maxBytes)], "\x00", ""), "")}
}

// write sends a packet through one of mochi's encoders, without
// its reason string if the client wants none or has no room for it.
func (p *protocol) write(encode func(*packets.Packet, *bytes.Buffer) error, packet *packets.Packet) {
	pk := scratchPackets.Get().(*packets.Packet)
	defer freePacket(pk)
	*pk = *packet
	pk.ProtocolVersion = byte(p.level)
	if kind := pk.FixedHeader.Type; p.noProblemInfo && kind != packets.Connack && kind != packets.Disconnect {
		pk.Properties.ReasonString = ""
	}
	out := bytes.NewBuffer(p.conn.Out)
	_ = encode(pk, out) // the encoders of a broker's packets cannot fail
	if out.Len()-len(p.conn.Out) > p.clientMaxBytes && pk.Properties.ReasonString != "" {
		pk.Properties.ReasonString = ""
		p.write(encode, pk)
		return
	}
	p.conn.Out = out.Bytes()
}

func ackFirstByte(kind byte) byte {
	if kind == packets.Pubrel {
		return kind<<4 | 2
	}
	return kind << 4
}

// writeAck sends a PUBACK, PUBREC, PUBREL or PUBCOMP that reports success.
func (p *protocol) writeAck(kind byte, id uint16) {
	p.conn.Out = append(p.conn.Out, ackFirstByte(kind), 2, byte(id>>8), byte(id))
}

// writeNotFound sends the PUBREL or PUBCOMP for a packet id that is in no handshake.
func (p *protocol) writeNotFound(kind byte, id uint16) {
	if p.level != v5 {
		p.writeAck(kind, id)
		return
	}
	p.conn.Out = append(p.conn.Out, ackFirstByte(kind), 3, byte(id>>8), byte(id), packets.ErrPacketIdentifierNotFound.Code)
}
