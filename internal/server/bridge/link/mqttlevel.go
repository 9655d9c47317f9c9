package link

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/eclipse/paho.golang/packets"
	packets3 "github.com/eclipse/paho.mqtt.golang/packets"

	"actormq/internal/base/message"
)

// level is CONNECT's version of the protocol. It reads and writes every version as MQTT 5's packets.
type level byte

const (
	level31, level311, level5 level = 3, 4, 5
	// bridgeBit asks, as Mosquitto's bridges do, for what MQTT 5 calls no-local and retain-as-published.
	bridgeBit level = 0x80
)

// maxPacketBytes leaves room for a topic and properties beside the largest payload.
const maxPacketBytes = message.MaxBytes + 256<<10

func (l level) write(w io.Writer, p packets.Packet) error {
	if l != level5 {
		return l.downgrade(p).Write(w)
	}
	if connect, ok := p.(*packets.Connect); ok {
		connect.ProtocolName, connect.ProtocolVersion = "MQTT", byte(l)
	}
	_, err := p.WriteTo(w)
	return err
}

func (l level) downgrade(packet packets.Packet) packets3.ControlPacket {
	header := func(kind byte) packets3.FixedHeader { return packets3.FixedHeader{MessageType: kind} }
	switch p := packet.(type) {
	case *packets.Connect:
		name := "MQTT"
		if l&^bridgeBit == level31 {
			name = "MQIsdp"
		}
		return &packets3.ConnectPacket{
			FixedHeader: header(packets3.Connect), ProtocolName: name, ProtocolVersion: byte(l), CleanSession: p.CleanStart, Keepalive: p.KeepAlive,
			ClientIdentifier: p.ClientID, UsernameFlag: p.UsernameFlag, Username: p.Username, PasswordFlag: p.PasswordFlag, Password: p.Password,
		}
	case *packets.Puback:
		return &packets3.PubackPacket{FixedHeader: header(packets3.Puback), MessageID: p.PacketID}
	case *packets.Pubrec:
		return &packets3.PubrecPacket{FixedHeader: header(packets3.Pubrec), MessageID: p.PacketID}
	case *packets.Pubcomp:
		return &packets3.PubcompPacket{FixedHeader: header(packets3.Pubcomp), MessageID: p.PacketID}
	case *packets.Subscribe:
		old := &packets3.SubscribePacket{FixedHeader: packets3.FixedHeader{MessageType: packets3.Subscribe, Qos: 1}, MessageID: p.PacketID}
		for _, s := range p.Subscriptions {
			old.Topics, old.Qoss = append(old.Topics, s.Topic), append(old.Qoss, s.QoS)
		}
		return old
	case *packets.Unsubscribe:
		return &packets3.UnsubscribePacket{FixedHeader: packets3.FixedHeader{MessageType: packets3.Unsubscribe, Qos: 1}, MessageID: p.PacketID, Topics: p.Topics}
	case *packets.Pingreq:
		return packets3.NewControlPacket(packets3.Pingreq)
	}
	return packets3.NewControlPacket(packets3.Disconnect)
}

// The two packets that carry a backlog are written and read here, since Paho allocates several times for each.

// writePlain writes a PUBLISH of MQTT 3.
func writePlain(w *bufio.Writer, p *packets.Publish) error {
	first, length := packets.PUBLISH<<4|p.QoS<<1, 2+len(p.Topic)+2*int(p.QoS)+len(p.Payload)
	if p.Retain {
		first |= 1
	}
	head := binary.AppendUvarint(append(w.AvailableBuffer(), first), uint64(length))
	head = append(binary.BigEndian.AppendUint16(head, uint16(len(p.Topic))), p.Topic...)
	if p.QoS > 0 {
		head = binary.BigEndian.AppendUint16(head, p.PacketID)
	}
	_, _ = w.Write(head) // its error stays
	_, err := w.Write(p.Payload)
	return err
}

// readPlainPuback takes a PUBACK that says no more than its id, if one is next in the buffer.
func readPlainPuback(r *bufio.Reader) (id uint16, ok bool) {
	const size = 4
	next, _ := r.Peek(min(size, r.Buffered()))
	if len(next) < size || next[0] != packets.PUBACK<<4 || next[1] != size-2 {
		return 0, false
	}
	id = binary.BigEndian.Uint16(next[2:])
	_, _ = r.Discard(size)
	return id, true
}

// peekHeader returns the next packet's type and length, before anything is allocated for it.
func peekHeader(r *bufio.Reader) (kind byte, length uint64, err error) {
	const longestHeader = 5
	for size := 2; size <= longestHeader; size++ {
		header, err := r.Peek(size)
		if err != nil {
			return 0, 0, err
		}
		if length, used := binary.Uvarint(header[1:]); used > 0 && length <= maxPacketBytes {
			return header[0] >> 4, length, nil
		}
	}
	return 0, 0, fmt.Errorf("the remote broker sent a packet of more than %d bytes", maxPacketBytes)
}

func (l level) read(r *bufio.Reader) (packets.Packet, error) {
	if _, _, err := peekHeader(r); err != nil {
		return nil, err
	}
	if l == level5 {
		p, err := packets.ReadPacket(r)
		if err != nil {
			return nil, err
		}
		return p.Content, nil
	}
	old, err := packets3.ReadPacket(r)
	if err != nil {
		return nil, err
	}
	return upgrade(old)
}

// connackCodes are MQTT 5's for the earlier ones.
var connackCodes = [...]byte{
	packets.ConnackSuccess, packets.ConnackUnsupportedProtocolVersion, packets.ConnackInvalidClientID,
	packets.ConnackServerUnavailable, packets.ConnackBadUsernameOrPassword, packets.ConnackNotAuthorized,
}

func upgrade(old packets3.ControlPacket) (packets.Packet, error) {
	switch p := old.(type) {
	case *packets3.ConnackPacket:
		ack := &packets.Connack{SessionPresent: p.SessionPresent, ReasonCode: max(p.ReturnCode, packets.ConnackUnspecifiedError), Properties: new(packets.Properties)}
		if int(p.ReturnCode) < len(connackCodes) {
			ack.ReasonCode = connackCodes[p.ReturnCode]
		}
		return ack, nil
	case *packets3.PublishPacket:
		return &packets.Publish{Topic: p.TopicName, Payload: p.Payload, PacketID: p.MessageID, QoS: p.Qos, Retain: p.Retain}, nil
	case *packets3.PubackPacket:
		return &packets.Puback{PacketID: p.MessageID}, nil
	case *packets3.PubrelPacket:
		return &packets.Pubrel{PacketID: p.MessageID}, nil
	case *packets3.SubackPacket:
		return &packets.Suback{PacketID: p.MessageID, Reasons: p.ReturnCodes}, nil
	case *packets3.UnsubackPacket:
		return &packets.Unsuback{PacketID: p.MessageID}, nil
	case *packets3.PingrespPacket:
		return new(packets.Pingresp), nil
	}
	return nil, fmt.Errorf("the remote broker sent a %T, which has no place here", old)
}

// readConnack also takes that of MQTT 3, with which an older broker refuses MQTT 5.
func (l level) readConnack(r *bufio.Reader) (*packets.Connack, error) {
	kind, length, err := peekHeader(r)
	if err != nil {
		return nil, err
	} else if kind != packets.CONNACK {
		return nil, errors.New("what answered is not an MQTT broker")
	}
	const oldLength = 2
	if l == level5 && length == oldLength {
		if ack, err := level311.readConnack(r); err != nil || ack.ReasonCode != packets.ConnackSuccess && ack.ReasonCode != packets.ConnackInvalidClientID {
			return ack, err
		}
		return nil, errVersion // it has taken our properties for the client id
	}
	p, err := l.read(r)
	if err != nil {
		return nil, err
	}
	return p.(*packets.Connack), nil
}
