package fleet

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"actormq/sim/history"
	"actormq/sim/scenario"
	"actormq/sim/wire"
)

// firstSubscribeID is above every packet id that a publish gets.
const firstSubscribeID = 30_000

// mqtt is an MQTT 3.1.1 client.
type mqtt struct {
	*client
	lastID     uint16
	held       map[uint16]bool // QoS 2 packet ids, from PUBLISH to PUBREL
	subscribed bool            // the broker has confirmed every filter
	pings      []history.Moment
}

func (m *mqtt) appendConnect(clean bool) []byte {
	return wire.AppendConnect(m.fleet.frame, wire.Login{
		ClientID: m.group.scoped(m.Name, "-"), User: m.group.account.User, Password: m.group.account.Password,
		Clean: clean, KeepAliveSeconds: uint16(time.Duration(m.class.KeepAlive) / time.Second),
	})
}

func (m *mqtt) login() {
	if m.pings = nil; m.class.CleanSession {
		clear(m.held)
	}
	m.send(wire.Connect.String(), m.appendConnect(m.class.CleanSession))
}

func (m *mqtt) read(data []byte) (int, error) {
	var p wire.Packet
	used, err := p.Parse(data)
	if used > 0 {
		m.handle(p.Type.String(), func() { m.dispatch(&p) })
	}
	return used, err
}

func (m *mqtt) dispatch(p *wire.Packet) {
	switch p.Type {
	case wire.Connack:
		m.welcomed(p)
	case wire.Suback:
		m.granted(p)
	case wire.Publish:
		m.received(p)
	case wire.Pubrel:
		delete(m.held, p.ID)
		m.sendAck(wire.Pubcomp, p.ID)
	case wire.Pingresp:
		if len(m.pings) > 0 {
			m.answered(m.pings[0])
			m.pings = m.pings[1:]
		}
	default:
		m.advance(p)
	}
}

// welcomed resumes the session. It keeps its own state even if the broker denies having any, as Paho does.
func (m *mqtt) welcomed(p *wire.Packet) {
	if p.Code != 0 {
		m.drop(fmt.Sprintf("the broker refused the login with code %d", p.Code), true)
		return
	}
	if m.loggedIn(); !p.SessionPresent || !m.subscribed {
		m.link.subscribing = len(m.subscriptions)
		for i, s := range m.subscriptions {
			m.send(wire.Subscribe.String(), wire.AppendSubscribe(m.fleet.frame, uint16(firstSubscribeID+i), m.group.scoped(s.To.Topic, "/"), s.QoS))
		}
	}
	m.pump()
}

func (m *mqtt) granted(p *wire.Packet) {
	i := int(p.ID) - firstSubscribeID
	if i < 0 || i >= len(m.subscriptions) || p.Code != m.subscriptions[i].QoS {
		m.drop(fmt.Sprintf("the broker answered a subscription with code %d", p.Code), true)
		return
	}
	m.link.subscribing--
	m.subscribed = m.link.subscribing == 0
}

func (m *mqtt) publish(o *outgoing) {
	if o.Confirmed != 0 {
		m.sendAck(wire.Pubrel, o.packetID)
		return
	}
	sent, again := m.copyOf(o.Message, o.To), o.first != nil
	if !again && o.QoS > 0 {
		o.first, o.packetID = sent, m.freeID()
	}
	if o.QoS == 2 {
		sent.Root = o.first
	}
	header := wire.Header{ID: o.packetID, QoS: o.QoS, Dup: again}
	m.send(wire.Publish.String(), wire.AppendPublish(m.fleet.frame, header, m.group.scoped(o.To.Topic, "/"), m.fleet.bodyOf(sent)))
}

// freeID uses packet ids again as soon as it may, so a broker that remembers one too long is caught.
func (m *mqtt) freeID() uint16 {
	id := uint16(1)
	if len(m.outbox) > 1 {
		id = m.lastID%(2*uint16(m.class.InFlight)) + 1
	}
	for m.inFlight(id) != nil {
		id++
	}
	m.lastID = id
	return id
}

func (m *mqtt) inFlight(id uint16) *outgoing {
	if i := slices.IndexFunc(m.window(), func(o *outgoing) bool { return o.packetID == id }); i >= 0 {
		return m.outbox[i]
	}
	return nil
}

// advance takes a publish's handshake one step on.
func (m *mqtt) advance(p *wire.Packet) {
	switch o := m.inFlight(p.ID); {
	case o == nil || o.link != m.link: // some brokers repeat their last answer to a resumed session
	case p.Type == wire.Pubrec && o.QoS == 2 && o.Confirmed == 0:
		m.confirmed(o)
		o.asked = m.fleet.stamp()
		m.sendAck(wire.Pubrel, p.ID)
	case p.Type == wire.Puback && o.QoS == 1, p.Type == wire.Pubcomp && o.Confirmed != 0:
		m.confirmed(o)
		m.finish(o)
	}
}

func (m *mqtt) received(p *wire.Packet) {
	in := &incoming{packetID: p.ID, Delivery: &history.Delivery{
		Copy: m.identify(p.Payload), ID: strconv.Itoa(int(p.ID)), QoS: p.QoS, Flagged: p.Dup, Hidden: p.QoS == 2 && m.held[p.ID],
	}}
	if p.QoS == 2 {
		m.held[p.ID] = true
	}
	if in.Copy != nil {
		m.checkName(in.Copy, p.Topic, m.group.scoped(in.Copy.To.Name(), "/"))
		if i := slices.IndexFunc(m.subscriptions, func(s *subscription) bool { return s.To.Covers(in.Copy.To) }); i >= 0 {
			in.subscription = m.subscriptions[i]
		}
	}
	m.deliver(in)
}

func (m *mqtt) acknowledge(in *incoming) {
	if in.Acked = m.fleet.stamp(); in.QoS == 2 {
		m.sendAck(wire.Pubrec, in.packetID)
	} else {
		m.sendAck(wire.Puback, in.packetID)
	}
}

func (m *mqtt) sendAck(t wire.Type, id uint16) {
	m.send(t.String(), wire.AppendAck(m.fleet.frame, t, id))
}

func (m *mqtt) ping() {
	m.pings = append(m.pings, m.fleet.stamp())
	m.send(wire.Pingreq.String(), wire.AppendEmpty(m.fleet.frame, wire.Pingreq))
}

func (m *mqtt) goodbye() {
	m.send(wire.Disconnect.String(), wire.AppendEmpty(m.fleet.frame, wire.Disconnect))
}

// erase logs in once more, with a clean session.
func (m *mqtt) erase() {
	if !m.class.CleanSession {
		m.dial()
		m.send(wire.Connect.String(), m.appendConnect(true))
		m.fleet.loop.After(time.Second, m.goodbye)
	}
}

// handshakes lists each QoS's packets: the sender's and the receiver's in turn.
var handshakes = [...][]wire.Type{{wire.Publish}, {wire.Publish, wire.Puback}, {wire.Publish, wire.Pubrec, wire.Pubrel, wire.Pubcomp}}

func (m *mqtt) steps() []step {
	steps := []step{sending(wire.Connect.String()), receiving(wire.Connack.String())}
	add := func(qos scenario.QoS, receiver bool) {
		for i, t := range handshakes[qos] {
			steps = append(steps, step{t.String(), receiver == (i%2 == 0)})
		}
	}
	for _, p := range m.class.Publish {
		add(*p.QoS, false)
	}
	for _, s := range m.class.Subscribe {
		add(*s.QoS, true)
	}
	return steps
}
