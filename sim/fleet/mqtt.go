package fleet

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"actormq/internal/base/message"
	"actormq/sim/history"
	"actormq/sim/scenario"
	"actormq/sim/wire"
)

// firstSubscribeID is above every packet id that a publish gets.
const firstSubscribeID = 30_000

// mqtt is a client of MQTT 3.1.1 or 5.
type mqtt struct {
	*client
	lastID     uint16
	held       map[uint16]bool // QoS 2 packet ids, from PUBLISH to PUBREL
	subscribed bool            // the broker has confirmed every filter
	pings      []history.Moment
}

// properties returns an empty list of them, or nil if the version has none.
func (m *mqtt) properties() wire.Properties {
	if m.Protocol == scenario.MQTT5 {
		return wire.Properties{}
	}
	return nil
}

func seconds(d time.Duration) uint32 { return uint32(d / time.Second) }

func (m *mqtt) login() {
	erasing := m.fleet.phase == leaving
	login := wire.Login{
		ClientID: m.group.clientID(m.Name), User: m.account.User, Password: m.password(),
		Clean: m.class.CleanSession || erasing, KeepAliveSeconds: uint16(seconds(m.KeepAlive)), Properties: m.properties(),
	}
	if login.Properties != nil {
		if login.Properties = login.Properties.ReceiveMaximum(uint16(m.receiveMaximum())); !login.Clean {
			login.Properties = login.Properties.Seconds(wire.SessionExpiry, cmp.Or(seconds(time.Duration(m.class.SessionExpiry)), math.MaxUint32))
		}
	}
	if m.class.Will != nil && !erasing {
		login.Will = m.newWill(m.class.Will)
	}
	if m.pings = nil; login.Clean {
		clear(m.held)
	}
	m.send(wire.Connect.String(), wire.AppendConnect(m.fleet.frame, login))
}

// newWill gives each connection a will of its own.
func (m *mqtt) newWill(spec *scenario.Will) *wire.Will {
	const size = 32
	will := &history.Message{
		To: scenario.Destination{Topic: spec.Topic}.Fill(scenario.Self, m.Name), QoS: uint8(*spec.QoS), Size: size,
		Priority: message.DefaultPriority, Retain: spec.Retain, Will: true,
	}
	if m.hasSession() { // it goes when the session ends, at the latest
		will.Delay = min(time.Duration(spec.Delay), cmp.Or(m.lifetime(), math.MaxInt64))
	}
	m.enter(will)
	sent := m.copyOf(will, will.To)
	encoded := &wire.Will{Topic: m.group.scoped(will.To), Payload: m.fleet.bodyOf(sent), QoS: will.QoS, Retain: will.Retain, Properties: m.properties()}
	if encoded.Properties != nil {
		encoded.Properties = encoded.Properties.Seconds(wire.WillDelay, seconds(time.Duration(spec.Delay))).Correlation(strconv.Itoa(sent.Number))
	}
	return encoded
}

func (m *mqtt) read(data []byte) (used int, err error) {
	var p wire.Packet
	if m.Protocol == scenario.MQTT5 {
		used, err = p.Parse5(data)
	} else {
		used, err = p.Parse(data)
	}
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
		m.answeredSubscribe(p)
	case wire.Publish:
		m.received(p)
	case wire.Pubrel:
		delete(m.held, p.ID)
		m.sendAck(wire.Pubcomp, p.ID)
	case wire.Disconnect:
		m.drop(fmt.Sprintf("the broker closed it with code %#x", p.Code), true)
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
		m.drop("the broker refused the login with "+describeCode(p.Code), true)
		return
	}
	if m.noteAbsence(); m.gap != nil {
		clear(m.held)
		for _, o := range m.window() {
			o.forgotten = o.first != nil
		}
	} else if m.subscribed && !p.SessionPresent && m.hasSession() && m.fleet.phase != leaving {
		m.fleet.find(history.Lost, "%s was told that it has no session, although nothing could have ended that", m.Client)
	}
	m.subscribed = m.subscribed && p.SessionPresent && m.gap == nil
	m.loggedIn()
}

func (m *mqtt) subscribe() (requests int) {
	if m.subscribed {
		return 0
	}
	for _, r := range m.consumers {
		m.send(wire.Subscribe.String(), wire.AppendSubscribeWith(m.fleet.frame, uint16(firstSubscribeID+r.index), m.properties(), r.filter(), r.qos))
	}
	m.subscribed = len(m.consumers) == 0
	return len(m.consumers)
}

func (m *mqtt) answeredSubscribe(p *wire.Packet) {
	i := int(p.ID) - firstSubscribeID
	if i < 0 || i >= len(m.consumers) || p.Code != m.consumers[i].qos {
		m.drop("the broker answered a subscription with "+describeCode(p.Code), true)
		return
	}
	m.granted()
	m.subscribed = m.ready()
}

func (m *mqtt) publish(o *outgoing) {
	if o.Confirmed != 0 {
		m.sendAck(wire.Pubrel, o.packetID)
		return
	}
	again := o.first != nil
	if !again && o.QoS > 0 {
		o.packetID = m.freeID()
	}
	sent, properties := m.transmit(o, o.QoS == 2), m.properties()
	if properties != nil {
		if properties = properties.Correlation(strconv.Itoa(sent.Number)); o.Expiry > 0 {
			properties = properties.Seconds(wire.MessageExpiry, seconds(o.Expiry))
		}
		if group := m.groupOf(sent); group != "" {
			properties = properties.User("JMSXGroupID", group)
		}
		for _, p := range m.propertiesOf(sent) {
			properties = properties.User(p.Name, p.Value.String())
		}
	}
	header := wire.Header{ID: o.packetID, QoS: o.QoS, Dup: again, Retain: o.Retain}
	m.send(wire.Publish.String(), wire.AppendPublishWith(m.fleet.frame, header, m.group.scoped(sent.SentTo()), properties, m.fleet.bodyOf(sent)))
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
	case p.Type == wire.Pubrec && o.QoS == 2 && o.Confirmed == 0 && p.Code < wire.Failure:
		m.answered(o.asked)
		m.confirmed(o)
		o.asked = m.fleet.stamp()
		m.sendAck(wire.Pubrel, p.ID)
	case p.Type == wire.Puback && o.QoS == 1, p.Type == wire.Pubrec && o.QoS == 2 && o.Confirmed == 0:
		m.answer(o, p.Code < wire.Failure)
	case p.Type == wire.Pubcomp && o.Confirmed != 0:
		m.answer(o, true)
	}
}

func (m *mqtt) received(p *wire.Packet) {
	name := m.group.unscoped(string(p.Topic))
	in := &incoming{number: uint32(p.ID), Delivery: &history.Delivery{
		ID: strconv.Itoa(int(p.ID)), QoS: p.QoS, Flagged: p.Dup, Retained: p.Retain, Hidden: p.QoS == 2 && m.held[p.ID],
	}}
	if p.QoS == 2 {
		m.held[p.ID] = true
	}
	to := scenario.Destination{Topic: name}
	if !strings.HasPrefix(name, scenario.Presence) {
		if in.Copy = m.identify(p.Payload); in.Copy != nil {
			to = in.Copy.To
		}
	}
	if in.consumer = pick(m.consumers, 0, func(r *consumer) bool { return r.from.Matches(to) }); in.consumer != nil && in.consumer.from.IsPresence() {
		m.notePresence(in, strings.TrimPrefix(name, scenario.Presence), p.Payload)
	}
	m.deliver(in, string(p.Topic))
}

func (m *mqtt) notePresence(in *incoming, of string, body []byte) {
	var parsed struct{ Event string }
	if json.Unmarshal(body, &parsed) != nil || parsed.Event != "connected" && parsed.Event != "disconnected" {
		m.garbage("a presence event that says nothing, %.80q", body)
	} else if h := &m.fleet.history; !in.Hidden && m.fleet.phase != leaving {
		h.Presence = append(h.Presence, history.Presence{
			Subscription: in.consumer.topic, Of: of, Connected: parsed.Event == "connected", Seen: m.fleet.stamp(), Event: string(body), Flagged: in.Flagged,
		})
	}
}

func (m *mqtt) settle(in *incoming) {
	t, id := handshakes[in.QoS][1], uint16(in.number)
	if in.Rejected {
		delete(m.held, id)
		m.send(t.String(), wire.AppendRefusal(m.fleet.frame, t, id))
	} else {
		m.sendAck(t, id)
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

// erase has nothing left to do, since that login asks for a clean session.
func (m *mqtt) erase() {}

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

// codes are the refusals that a scenario's own limits can cause, in either version.
var codes = map[byte]string{
	3: "server unavailable, as at max_connections", 4: "bad user name or password", 5: "not authorized", 0x80: "failure, as at max_subscriptions",
	0x86: "bad user name or password", 0x87: "not authorized", 0x88: "server unavailable", 0x97: "quota exceeded",
}

func describeCode(code byte) string {
	if meaning := codes[code]; meaning != "" {
		return fmt.Sprintf("code %d (%s)", code, meaning)
	}
	return fmt.Sprintf("code %d", code)
}
