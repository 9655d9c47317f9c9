package mqtt

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/mochi-mqtt/server/v2/packets"

	"actormq/actors"
	"actormq/connectors/conn"
	"actormq/internal/base/message"
)

// A stored session keeps each unfinished QoS 2 handshake as a mark: the packet id, and its direction.
const (
	receivedMark actors.Mark = 1 << 16 // the client's message is stored, and its PUBREL has not come
	releasedMark actors.Mark = 1 << 17 // the client has our message, and its PUBCOMP has not come
)

// inbound is the state of what the client publishes.
type inbound struct {
	lastTopic string // in JMS form; most devices repeat it
	aliases   map[uint16]message.Destination
	// received has the QoS 2 packet ids that await PUBREL; true once PUBREC has left.
	received map[uint16]bool
	refused  func(error) // for every QoS 0 message, so that none needs a closure
}

// receiveWindow holds a client to the Receive Maximum that it was told, if any. Handshakes that an earlier connection began do not count.
type receiveWindow struct{ size, used uint16 }

func (w *receiveWindow) take() error {
	if w.used == w.size {
		return violation(packets.ErrReceiveMaximum, "more than %d messages await their answer", w.size)
	}
	w.used++
	return nil
}

func (w *receiveWindow) free() {
	if w.used > 0 {
		w.used--
	}
}

func (in *inbound) setReceived(id uint16, confirmed bool) {
	if in.received == nil {
		in.received = make(map[uint16]bool)
	}
	in.received[id] = confirmed
}

// destination resolves a PUBLISH's topic name and alias.
func (in *inbound) destination(pub *publish) (to message.Destination, err error) {
	if len(pub.properties) == 0 && namesTopic(pub.topic, in.lastTopic) {
		return message.TopicNamed(in.lastTopic), nil
	}
	alias, aliased := pub.properties.find(packets.PropTopicAlias)
	switch {
	case aliased && (alias.number == 0 || alias.number > maxAliases):
		return to, violation(packets.ErrTopicAliasInvalid, "a topic alias must be from 1 to %d", maxAliases)
	case aliased && len(pub.topic) == 0:
		if to = in.aliases[uint16(alias.number)]; to.IsZero() {
			return to, protocolError("the topic alias has not been set")
		}
		return to, nil
	case namesTopic(pub.topic, in.lastTopic):
		to = message.TopicNamed(in.lastTopic)
	default:
		if to, err = parseTopic(pub.topic); to.Kind == message.Topic {
			in.lastTopic = to.Name
		}
	}
	if aliased && err == nil {
		if in.aliases == nil {
			in.aliases = make(map[uint16]message.Destination)
		}
		in.aliases[uint16(alias.number)] = to
	}
	return to, err
}

func (p *protocol) publish(f frame) error {
	var pub publish
	if err := pub.decode(f, p.level); err != nil {
		return err
	}
	to, err := p.in.destination(&pub)
	if err != nil {
		return err
	}
	if p.window.size > 0 && pub.qos > 0 {
		if _, repeat := p.in.received[pub.id]; pub.qos == 1 || !repeat {
			if err := p.window.take(); err != nil {
				return p.client.Refused(actors.Sending, to, err)
			}
		}
	}
	if len(pub.payload) > message.MaxBytes {
		if p.refuse(&pub, to, cmp.Or(p.client.CheckPartial(len(pub.payload)), errLargePayload)) {
			return nil
		}
		return violation(packets.ErrPacketTooLarge, "a payload is over the limit of %d bytes", message.MaxBytes)
	}
	var now int64
	if len(pub.properties) > 0 {
		now = p.conn.Now().UnixMilli()
	}
	m, err := pub.message(to, now, p.conn.Keep)
	if err != nil {
		return p.client.Refused(actors.Sending, to, err)
	}
	switch id := pub.id; pub.qos {
	case 0:
		if p.in.refused == nil {
			p.in.refused = p.conn.Close
		}
		p.client.Publish(actors.Send{Msg: m, Done: p.in.refused, OnlyErrors: true, Closes: true})
	case 1:
		p.client.Publish(actors.Send{Msg: m, Done: func(err error) { p.confirm(packets.Puback, id, err) }})
	default:
		return p.publishOnce(m, id)
	}
	return nil
}

var errLargePayload = fmt.Errorf("%w: a payload may have %d bytes", actors.ErrQuota, message.MaxBytes)

// Refuse implements conn.Refuser.
func (p *protocol) Refuse(start []byte, cause error) (packetBytes int) {
	headerBytes, size, _ := measure(start, maxPacketBytes) // Read has checked it
	f := frame{start[0], start[headerBytes:]}
	var pub publish
	if f.kind() != packets.Publish || pub.decode(f, p.level) != nil {
		return 0
	}
	if to, err := p.in.destination(&pub); err != nil || !p.refuse(&pub, to, cause) { // it may set an alias
		return 0
	}
	return size
}

// refuse answers a message that is not published, in its turn. It reports false if the protocol has no such answer.
func (p *protocol) refuse(pub *publish, to message.Destination, cause error) bool {
	kind, id := packets.Puback, pub.id
	if pub.qos == 2 {
		kind = packets.Pubrec
	}
	if _, repeat := p.in.received[id]; p.level != v5 || pub.qos == 0 || pub.qos == 2 && repeat {
		return false
	}
	cause = p.client.Refused(actors.Sending, to, cause)
	p.client.After(func() { p.confirm(kind, id, cause) })
	return true
}

// publishOnce takes a QoS 2 message, unless its packet id shows it to be a repeat (MQTT-4.3.3-10).
func (p *protocol) publishOnce(m *message.Message, id uint16) error {
	switch confirmed, repeat := p.in.received[id]; {
	case repeat && !p.conn.Settled():
		return conn.ErrUnsettled
	case confirmed:
		p.client.After(func() { p.writeAck(packets.Pubrec, id) })
		return nil
	case repeat:
		return nil // the first is held at a limit, and its PUBREC will answer both
	}
	p.in.setReceived(id, false)
	send := actors.Send{Msg: m, Done: func(err error) {
		if p.in.received[id] = true; err != nil {
			delete(p.in.received, id)
		}
		p.confirm(packets.Pubrec, id, err)
	}}
	if p.stored {
		send.Mark = receivedMark | actors.Mark(id)
	}
	p.client.Publish(send)
	return nil
}

// confirm answers a PUBLISH. A refusal in the answer is final for the client, so a failure
// of the broker's own closes the connection instead, and the client sends the message again.
func (p *protocol) confirm(kind byte, id uint16, err error) {
	if err != nil || kind == packets.Puback {
		p.window.free()
	}
	if err == nil {
		p.writeAck(kind, id)
		return
	}
	code, _ := reasonFor(err)
	if errors.Is(err, actors.ErrMessageTooLarge) { // no acknowledgement may say "packet too large", and of those that it may say, this is final
		code = packets.ErrPayloadFormatInvalid.Code
	}
	if p.level != v5 || !refusesMessage(code) {
		p.conn.Close(err)
		return
	}
	pk := refusal(kind, code, err)
	pk.PacketID = id
	p.write((*packets.Packet).PubackEncode, pk) // a PUBREC differs only in its type
}

func refusesMessage(code byte) bool {
	return code == packets.ErrNotAuthorized.Code || code == packets.ErrQuotaExceeded.Code ||
		code == packets.ErrTopicNameInvalid.Code || code == packets.ErrImplementationSpecificError.Code || code == packets.ErrPayloadFormatInvalid.Code
}

// released takes a PUBREL. The client may use the id again after PUBCOMP, so that waits until the mark is off the disk.
func (p *protocol) released(f frame) error {
	id, _, err := decodeAck(f, p.level)
	if err != nil {
		return err
	}
	switch confirmed, known := p.in.received[id]; {
	case !known:
		p.client.AfterAcks(func() { p.writeNotFound(packets.Pubcomp, id) })
	case confirmed:
		p.window.free()
		if delete(p.in.received, id); p.stored {
			p.client.ClearMark(receivedMark | actors.Mark(id))
		}
		p.client.AfterAcks(func() { p.writeAck(packets.Pubcomp, id) })
	case !p.conn.Settled():
		return conn.ErrUnsettled
	default:
		return protocolError("PUBREL came before PUBREC")
	}
	return nil
}
