package link

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/eclipse/paho.golang/packets"

	"actormq/internal/base/message"
	"actormq/internal/server/config"
)

// mqttLink uses Paho's packets and not its clients. Those keep messages and resend them by themselves,
// which is the bridge's subscription's work, and can tell of a confirmation only by blocking for it.
type mqttLink struct {
	*stream
	level   level
	limits  packets.Properties // of the CONNACK
	asked   []byte             // the QoS of each filter in the SUBSCRIBE
	awaited int                // answers, before the link is open

	flights sync.Mutex
	tags    map[uint16]uint64 // by packet id
	lastID  uint16
}

// levels lists what to try in turn. Some brokers refuse a version by hanging up, as one that is stopping does too, so 5 gets two tries.
var levels = map[config.MQTTVersion][]level{
	"":             {level5, level5, level311 | bridgeBit, level311},
	config.MQTT5:   {level5},
	config.MQTT311: {level311 | bridgeBit, level311},
	config.MQTT31:  {level31 | bridgeBit, level31},
}

func openMQTT(o Options) Link {
	l := &mqttLink{stream: newStream(o), tags: make(map[uint16]uint64)}
	return l.start(l)
}

var errOnlyQoS0 = errors.New("the remote broker offers only QoS 0, at which nothing is confirmed; to accept that, give the bridge's entries qos: 0")

var errVersion = errors.New("the remote broker does not speak this version of MQTT")

func (l *mqttLink) greet() (err error) {
	var ack *packets.Connack
	for _, l.level = range levels[l.Bridge.MQTTVersion] {
		if ack, err = l.logIn(); !errors.Is(err, errVersion) && !isHangUp(err) {
			break
		}
	}
	if err != nil {
		return err
	}
	if l.limits = *ack.Properties; l.limits.ServerKeepAlive != nil && *l.limits.ServerKeepAlive > 0 {
		l.pingEvery = min(l.pingEvery, time.Duration(*l.limits.ServerKeepAlive)*time.Second/2)
	}
	l.subscribe(ack.SessionPresent)
	return nil
}

func (l *mqttLink) logIn() (*packets.Connack, error) {
	b := l.Bridge
	connect := &packets.Connect{
		ClientID: l.ClientID, CleanStart: len(l.In) == 0, KeepAlive: uint16(min(math.Ceil(l.timeout().Seconds()), math.MaxUint16)),
		UsernameFlag: b.User != "" || b.Password != "" && l.level != level5, Username: b.User, PasswordFlag: b.Password != "", Password: []byte(b.Password),
		Properties: &packets.Properties{ReceiveMaximum: new(uint16(maxUnstored))},
	}
	if !connect.CleanStart {
		connect.Properties.SessionExpiryInterval = new(uint32(math.MaxUint32))
	}
	if err := l.connect(); err != nil {
		return nil, err
	}
	if err := cmp.Or(l.level.write(l.out, connect), l.out.Flush()); err != nil {
		return nil, err
	}
	ack, err := l.level.readConnack(l.in)
	switch {
	case err != nil:
		return nil, err
	case ack.ReasonCode == packets.ConnackUnsupportedProtocolVersion:
		return nil, errVersion
	case ack.ReasonCode != packets.ConnackSuccess:
		return nil, refusal("the login", ack.ReasonCode, ack.Properties)
	}
	return ack, nil
}

// subscribe brings the remote session in line with the bridge. It does not ask again for retained messages that it has had.
func (l *mqttLink) subscribe(resumed bool) {
	subscribe := &packets.Subscribe{PacketID: 1, Properties: new(packets.Properties)}
	for _, m := range l.In {
		if qos, known := l.Subscribed[m.Remote.Name]; l.level == level5 || !resumed || !known || qos != m.QoS {
			l.asked = append(l.asked, m.QoS)
			const retainedIfNew = 1
			subscribe.Subscriptions = append(subscribe.Subscriptions, packets.SubOptions{
				Topic: message.SwapMQTT(m.Remote.Name), QoS: m.QoS, NoLocal: true, RetainAsPublished: true, RetainHandling: retainedIfNew,
			})
		}
	}
	unsubscribe := &packets.Unsubscribe{PacketID: 2, Properties: new(packets.Properties)}
	for _, name := range l.unwanted() {
		unsubscribe.Topics = append(unsubscribe.Topics, message.SwapMQTT(name))
	}
	if subscribe.Subscriptions != nil {
		l.request(subscribe)
	}
	if unsubscribe.Topics != nil {
		l.request(unsubscribe)
	}
	l.awaited++
	l.answered()
}

func (l *mqttLink) request(p packets.Packet) {
	l.awaited++
	l.post(l.frame(p))
}

func (l *mqttLink) frame(p packets.Packet) frame {
	return func(w *bufio.Writer) error { return l.level.write(w, p) }
}

func (l *mqttLink) answered() {
	if l.awaited--; l.awaited == 0 {
		l.Opened(Opening{Window: int(valueOr(l.limits.ReceiveMaximum, 0)), NoProperties: l.level != level5})
	}
}

func valueOr[T any](p *T, otherwise T) T {
	if p == nil {
		return otherwise
	}
	return *p
}

func (l *mqttLink) read() error {
	if id, ok := readPlainPuback(l.in); ok {
		return l.acknowledged(&packets.Puback{PacketID: id})
	}
	packet, err := l.level.read(l.in)
	switch p := packet.(type) {
	case nil:
		return err
	case *packets.Publish:
		return l.published(p)
	case *packets.Puback:
		return l.acknowledged(p)
	case *packets.Pubrel:
		return l.receive(new(message.Message), l.frame(&packets.Pubcomp{PacketID: p.PacketID, Properties: new(packets.Properties)}))
	case *packets.Suback:
		for i, code := range p.Reasons[:min(len(p.Reasons), len(l.asked))] {
			if isFailure(code) {
				return refusal("a subscription", code, p.Properties)
			} else if code < l.asked[i] {
				return errOnlyQoS0
			}
		}
		l.answered()
	case *packets.Unsuback:
		l.answered()
	case *packets.Disconnect:
		if err = refusal("to go on", p.ReasonCode, p.Properties); refusesForGood(p.ReasonCode) || p.ReasonCode == packets.DisconnectMalformedPacket || p.ReasonCode == packets.DisconnectProtocolError {
			err = fmt.Errorf("%w: %w", ErrHungUp, err)
		}
		return err
	case *packets.Pingresp:
	default:
		return fmt.Errorf("the remote broker sent a %T, which has no place here", p)
	}
	return nil
}

// published takes QoS 2 as well, at least once. The bridge never asks for that, but may have taken over another's session.
func (l *mqttLink) published(p *packets.Publish) error {
	var reply frame
	switch p.QoS {
	case 0:
	case 1:
		reply = l.frame(&packets.Puback{PacketID: p.PacketID, Properties: new(packets.Properties)})
	case 2:
		reply = l.frame(&packets.Pubrec{PacketID: p.PacketID, Properties: new(packets.Properties)})
	default:
		return errors.New("the remote broker sent a message with no valid QoS")
	}
	return l.receive(importPublish(p, time.Now()), reply)
}

func (l *mqttLink) acknowledged(p *packets.Puback) error {
	l.flights.Lock()
	tag, known := l.tags[p.PacketID]
	delete(l.tags, p.PacketID)
	l.flights.Unlock()
	switch {
	case !known:
	case !isFailure(p.ReasonCode):
		l.Settled(tag, nil)
	case refusesForGood(p.ReasonCode):
		l.Settled(tag, refusal("the message", p.ReasonCode, p.Properties))
	default:
		return refusal("a message", p.ReasonCode, p.Properties)
	}
	return nil
}

func (l *mqttLink) send(w *bufio.Writer, o Outgoing) error {
	if l.level != level5 {
		p, err := exportPlain(o.Msg)
		if err != nil {
			l.Settled(o.Tag, err)
			return nil
		}
		l.number(&p, o.Tag)
		return writePlain(w, &p)
	}
	p, err := exportPublish(o.Msg, time.Now())
	if err == nil {
		if p.QoS > valueOr(l.limits.MaximumQOS, 1) {
			return errOnlyQoS0
		}
		p.Retain = p.Retain && valueOr(l.limits.RetainAvailable, 1) == 1
		err = checkSize(p, l.limits.MaximumPacketSize)
	}
	if err != nil {
		l.Settled(o.Tag, err)
		return nil
	}
	l.number(p, o.Tag)
	return l.level.write(w, p)
}

// number gives a packet its id or, if none will answer it, settles it before it leaves, so that it never leaves twice.
func (l *mqttLink) number(p *packets.Publish, tag uint64) {
	if p.QoS == 0 {
		l.Settled(tag, nil)
	} else {
		p.PacketID = l.takeID(tag)
	}
}

func (l *mqttLink) due() int {
	l.flights.Lock()
	defer l.flights.Unlock()
	return len(l.tags)
}

func (l *mqttLink) takeID(tag uint64) uint16 {
	l.flights.Lock()
	defer l.flights.Unlock()
	for taken := true; taken; _, taken = l.tags[l.lastID] {
		l.lastID = l.lastID%math.MaxUint16 + 1
	}
	l.tags[l.lastID] = tag
	return l.lastID
}

func (l *mqttLink) ping(w *bufio.Writer) error { return l.level.write(w, new(packets.Pingreq)) }

func (l *mqttLink) goodbye(w *bufio.Writer) error {
	return l.level.write(w, &packets.Disconnect{Properties: new(packets.Properties)})
}

func isFailure(code byte) bool { return code >= packets.ConnackUnspecifiedError }

// reasons are MQTT 5's codes, which mean the same in every packet.
var reasons = map[byte]struct {
	text    string
	forGood bool // of a message
}{
	0x80: {text: "no reason given"}, 0x81: {text: "malformed packet"}, 0x82: {text: "protocol error"}, 0x85: {text: "client id not valid"},
	0x86: {text: "bad user name or password"}, 0x87: {"not authorized", true}, 0x88: {text: "server unavailable"}, 0x89: {text: "server busy"},
	0x8A: {text: "banned"}, 0x8B: {text: "server shutting down"}, 0x8E: {text: "another client took the client id"}, 0x8F: {text: "topic filter invalid"},
	0x90: {"topic name invalid", true}, 0x95: {"packet too large", true}, 0x96: {text: "message rate too high"}, 0x97: {text: "quota exceeded"},
	0x99: {"payload format invalid", true}, 0x9A: {"retain not supported", true},
}

func refusesForGood(code byte) bool { return reasons[code].forGood }

func refusal(what string, code byte, properties *packets.Properties) error {
	why := fmt.Sprintf("%s (0x%02X)", cmp.Or(reasons[code].text, "another reason"), code)
	if properties != nil && properties.ReasonString != "" {
		why += ": " + properties.ReasonString
	}
	return fmt.Errorf("the remote broker refused %s: %s", what, why)
}
