package mqtt

import (
	"fmt"
	"math"
	"sync"

	"github.com/mochi-mqtt/server/v2/packets"

	"actormq/actors"
	"actormq/internal/base/body"
	"actormq/internal/base/message"
)

const (
	// maxInFlight bounds the unacknowledged deliveries of a client that states no lower Receive Maximum.
	maxInFlight = 1024
)

// A stored session's packet ids come in three ranges, in this order. Those that are
// derived from serial numbers are the same after a reconnect or a crash (MQTT-4.4.0-1).
const (
	serialIDs = 1<<15 - 1                             // for the session's own messages
	spareIDs  = 4 * maxInFlight                       // for retained messages, which have no serial
	sharedIDs = math.MaxUint16 - serialIDs - spareIDs // for those of shared subscriptions
)

// flight is a delivery whose handshake is unfinished.
type flight struct {
	tag    actors.Tag
	awaits byte // the packet that the client has to send next
}

// outbound is the state of what the client is sent.
type outbound struct {
	consumer *actors.Consumer // nil until it subscribes
	flights  map[uint16]flight
	aliases  map[message.Destination]uint16

	subscribing          int32 // SUBACKs yet to leave; the messages of a filter follow its SUBACK
	window, aliasMaximum uint16
	lastID               uint16
	busy                 bool // it has had much in flight
}

func (out *outbound) setLimits(receiveMaximum, aliasMaximum uint16) {
	out.window, out.aliasMaximum = maxInFlight, min(aliasMaximum, maxAliases)
	if receiveMaximum > 0 {
		out.window = min(receiveMaximum, maxInFlight)
	}
}

// A map never shrinks, so a connection with nothing in flight keeps none. Those that have grown are kept apart, for busy clients.
var smallFlights, largeFlights sync.Pool

func (out *outbound) idleFlights() *sync.Pool {
	if out.busy {
		return &largeFlights
	}
	return &smallFlights
}

func (out *outbound) setFlight(id uint16, f flight) {
	const large = 128
	if out.flights == nil {
		if out.flights, _ = out.idleFlights().Get().(map[uint16]flight); out.flights == nil {
			out.flights = make(map[uint16]flight)
		}
	}
	out.flights[id] = f
	out.busy = out.busy || len(out.flights) > large
}

func (out *outbound) endFlight(id uint16) {
	if delete(out.flights, id); out.flights != nil && len(out.flights) == 0 {
		out.idleFlights().Put(out.flights)
		out.flights = nil
	}
}

// packetID picks a delivery's id. It returns 0 if the delivery has to wait for an acknowledgement.
func (out *outbound) packetID(d *actors.Delivery, stored bool) uint16 {
	fixed := fixedID(d, stored)
	for len(out.flights) < int(out.window) {
		id := fixed
		switch {
		case fixed != 0:
		case stored:
			out.lastID = out.lastID%spareIDs + 1
			id = serialIDs + out.lastID
		default:
			out.lastID = out.lastID%serialIDs + 1
			id = out.lastID
		}
		if _, taken := out.flights[id]; !taken {
			return id
		}
		if fixed != 0 {
			break
		}
	}
	return 0
}

// fixedID returns the id that a delivery must have, or 0 if any will do.
func fixedID(d *actors.Delivery, stored bool) uint16 {
	const stride = 17_719 // sharedIDs over the golden ratio, which starts subscriptions far apart
	switch shared := d.Shared; {
	case d.Serial != 0:
		return uint16((d.Serial-1)%serialIDs + 1)
	case stored && shared.Subscription != 0:
		return uint16(serialIDs + spareIDs + 1 + (shared.Subscription*stride+shared.Serial)%sharedIDs)
	}
	return 0
}

// alias returns the alias to send with a topic, or 0, and whether the client has it already.
// The first topics keep theirs for the whole connection.
func (out *outbound) alias(to message.Destination) (alias uint16, known bool) {
	if out.aliasMaximum == 0 {
		return 0, false
	}
	if alias, known = out.aliases[to]; !known && len(out.aliases) < int(out.aliasMaximum) {
		alias = uint16(len(out.aliases) + 1)
	}
	return alias, known
}

func (p *protocol) openConsumer() (err error) {
	if p.out.consumer == nil {
		request := actors.Subscription{Session: true, Prefetch: int(p.out.window), Deliver: p.deliver}
		if !p.stored { // only a plain subscriber gets bursts
			request.DeliverBurst = p.deliverBurst
		}
		p.out.consumer, err = p.client.Subscribe(request)
	}
	return err
}

func (p *protocol) deliver(d *actors.Delivery) actors.Answer {
	var id uint16
	if d.QoS > 0 {
		id = p.out.packetID(d, p.stored)
	}
	switch {
	case p.out.subscribing > 0 || d.QoS > 0 && id == 0:
		return actors.NotNow
	case !p.writePublish(d, id):
		return actors.Skipped // MQTT-3.1.2-25
	case d.QoS == 0:
		return actors.Consumed
	case d.QoS == 1:
		p.out.setFlight(id, flight{d.Tag, packets.Puback})
	default:
		p.out.setFlight(id, flight{d.Tag, packets.Pubrec})
	}
	return actors.Held
}

// deliverBurst encodes what precedes a payload only when its length differs from the last one's.
func (p *protocol) deliverBurst(burst []actors.Copy) (sent int) {
	if p.out.subscribing > 0 || p.out.aliasMaximum > 0 {
		return 0
	}
	var head []byte
	to, payloadBytes := burst[0].Msg.To, -1
	for ; sent < len(burst) && !p.conn.Congested(); sent++ {
		payload, b := burst[sent].Msg.Body, p.conn.Out
		if len(payload) == payloadBytes {
			b = append(b, head...)
		} else {
			length := 2 + topicBytes(to) + len(payload)
			if p.level == v5 {
				length++
			}
			if 1+varintBytes(length)+length > p.clientMaxBytes {
				break
			}
			if b = appendTopic(appendVarint(append(b, packets.Publish<<4), length), to); p.level == v5 {
				b = append(b, 0) // no properties
			}
			head, payloadBytes = b[len(p.conn.Out):], len(payload)
		}
		p.conn.Out = p.conn.AppendBody(b, payload)
	}
	return sent
}

// writePublish reports false, having written nothing, if the packet would be too large for the client.
func (p *protocol) writePublish(d *actors.Delivery, id uint16) bool {
	to, payload := d.Msg.To, body.Shown(d.Msg)
	var alias uint16
	var aliasKnown bool
	var block []byte
	if p.level == v5 {
		if alias, aliasKnown = p.out.alias(to); aliasKnown {
			to = message.TopicNamed("")
		}
		block = p.appendProperties(make([]byte, 0, 128), d, payload, alias)
	}
	first, length := packets.Publish<<4|d.QoS<<1, 2+topicBytes(to)+len(payload)
	if d.Retain {
		first |= retainFlag
	}
	if id != 0 {
		if length += 2; d.Earlier > 0 {
			first |= dupFlag
		}
	}
	if p.level == v5 {
		length += varintBytes(len(block)) + len(block)
	}
	if 1+varintBytes(length)+length > p.clientMaxBytes {
		return false
	}

	b := appendTopic(appendVarint(append(p.conn.Out, first), length), to)
	if id != 0 {
		b = appendUint16(b, id)
	}
	if p.level == v5 {
		b = append(appendVarint(b, len(block)), block...)
	}
	p.conn.Out = p.conn.AppendBody(b, payload)
	if alias != 0 && !aliasKnown {
		if p.out.aliases == nil {
			p.out.aliases = make(map[message.Destination]uint16)
		}
		p.out.aliases[to] = alias
	}
	return true
}

func (p *protocol) appendProperties(b []byte, d *actors.Delivery, payload []byte, alias uint16) []byte {
	var now int64
	if d.Msg.Expires != 0 {
		now = p.conn.Now().UnixMilli()
	}
	b = appendMessageProperties(b, d.Msg, payload, now)
	for _, id := range d.IDs {
		b = appendVarint(append(b, packets.PropSubscriptionIdentifier), int(id))
	}
	if alias != 0 {
		b = appendUint16(append(b, packets.PropTopicAlias), alias)
	}
	return b
}

// acknowledged takes a PUBACK, PUBREC or PUBCOMP.
func (p *protocol) acknowledged(f frame) error {
	id, reason, err := decodeAck(f, p.level)
	if err != nil {
		return err
	}
	switch flight, known := p.out.flights[id]; {
	case !known:
		// Left from an earlier connection. A stored session may be about to send that message
		// again, and a PUBREL now would have the client take it for a new one.
		if f.kind() == packets.Pubrec && !p.stored {
			p.writeNotFound(packets.Pubrel, id)
		}
	case f.kind() == packets.Pubrec && flight.awaits == packets.Pubcomp:
		p.release(id)
	case f.kind() != flight.awaits:
		return protocolError(fmt.Sprintf("%s came for a message that awaits %s", packets.PacketNames[f.kind()], packets.PacketNames[flight.awaits]))
	case f.kind() == packets.Pubcomp:
		p.complete(id)
	case reason >= packets.ErrUnspecifiedError.Code:
		p.out.endFlight(id)
		p.out.consumer.Reject(actors.One(flight.tag), fmt.Sprintf("the client refused it with reason code %#x", reason))
	case f.kind() == packets.Puback:
		p.out.endFlight(id)
		p.out.consumer.Ack(actors.One(flight.tag))
	default:
		if p.out.consumer.Ack(actors.One(flight.tag)); p.stored {
			p.client.SetMark(releasedMark | actors.Mark(id))
		}
		flight.awaits = packets.Pubcomp
		p.out.flights[id] = flight
		p.release(id)
	}
	return nil
}

// release sends PUBREL once the message is off the disk, so that it is never published again (MQTT-4.3.3-6).
func (p *protocol) release(id uint16) {
	p.client.AfterAcks(func() { p.writeAck(packets.Pubrel, id) })
}

// complete frees a packet id once its mark is off the disk: after a crash, a stale one would release the id's next message.
func (p *protocol) complete(id uint16) {
	if p.stored {
		p.client.ClearMark(releasedMark | actors.Mark(id))
	}
	p.client.AfterAcks(func() {
		if p.out.flights[id].awaits == packets.Pubcomp {
			p.out.endFlight(id)
		}
		p.out.consumer.Resume()
	})
}
