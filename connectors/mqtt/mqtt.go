// Package mqtt speaks MQTT 3.1, 3.1.1 and 5 on a connection. It keeps what belongs to
// the wire: packet ids, aliases and the steps of each handshake. Delivery rules are in package actors.
package mqtt

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/mochi-mqtt/server/v2/packets"

	"actormq/actors"
	"actormq/connectors/conn"
	"actormq/internal/base/message"
)

const (
	// maxPacketBytes leaves room for a topic and properties beside the largest payload.
	maxPacketBytes = message.MaxBytes + 256<<10
	// largestPacketBytes is the most that a packet's length can say, with the fixed header.
	largestPacketBytes = 1<<28 - 1 + 5
	// maxAliases bounds the topic aliases in each direction.
	maxAliases = 128
)

// protocol is one MQTT connection.
type protocol struct {
	conn   *conn.Conn
	client *actors.Client // nil until CONNACK
	in     inbound
	out    outbound

	clientMaxBytes int
	window         receiveWindow
	level          level // 0 until a CONNECT names it
	bridge         bool
	noProblemInfo  bool
	stored         bool // the session is on disk
	expires        bool // CONNECT gave the session an expiry
}

// New returns the protocol for a new connection.
func New(c *conn.Conn) conn.Protocol { return &protocol{conn: c, clientMaxBytes: largestPacketBytes} }

// Read implements conn.Protocol.
func (p *protocol) Read(data []byte) (used int, err error) {
	for used < len(data) && !p.conn.Paused() {
		if p.client == nil && data[used]>>4 != packets.Connect {
			return used, protocolError("the first packet is not CONNECT")
		}
		f, size, err := split(data[used:], p.conn.MaxFrameBytes(maxPacketBytes))
		if size == 0 {
			_, size, _ = measure(data[used:], maxPacketBytes)
			p.conn.Expect(size)
			return used, err
		}
		if err := p.handle(f); errors.Is(err, conn.ErrUnsettled) {
			break
		} else if err != nil {
			return used, err
		}
		used += size
	}
	return used, nil
}

func (p *protocol) handle(f frame) error {
	switch {
	case p.client == nil:
		return p.connect(f)
	case f.kind() == packets.Publish:
		return p.publish(f)
	}
	if err := f.checkFlags(p.level); err != nil {
		return err
	}
	switch f.kind() {
	case packets.Puback, packets.Pubrec, packets.Pubcomp:
		return p.acknowledged(f)
	case packets.Pubrel:
		return p.released(f)
	case packets.Subscribe:
		return p.subscribe(f)
	case packets.Unsubscribe:
		return p.unsubscribe(f)
	case packets.Pingreq:
		return p.ping(f)
	case packets.Disconnect:
		return p.disconnect(f)
	case packets.Auth:
		return p.renew(f)
	case packets.Reserved:
		return malformed("packet type 0 is reserved")
	default:
		return protocolError(fmt.Sprintf("the packet %s has no place here", packets.PacketNames[f.kind()]))
	}
}

func (p *protocol) connect(f frame) error {
	c, err := decodeConnect(f)
	p.level, p.bridge, p.noProblemInfo = c.level, c.bridge, c.noProblemInfo
	if c.maxPacketBytes > 0 {
		p.clientMaxBytes = int(min(c.maxPacketBytes, largestPacketBytes))
	}
	if err != nil {
		p.conn.RefuseLogin(c.user, c.clientID, err)
		return err
	}
	p.out.setLimits(c.receiveMaximum, c.aliasMaximum)
	login, assignedID, authMethod := c.login(), "", c.authMethod
	if login.ClientID == "" {
		// The time keeps it apart from the ids of earlier runs, whose sessions may still be stored.
		assignedID = "auto-" + strconv.FormatInt(p.conn.Now().UnixMicro(), 36) + "-" + strconv.FormatUint(p.conn.ID(), 36)
		login.ClientID = assignedID
	}
	p.expires = login.Session.Expiry > 0
	keepAlive := time.Duration(c.keepAliveSeconds) * time.Second
	p.conn.Login(c.user, c.password, login, func(client *actors.Client, welcome actors.Welcome, err error) {
		if err == nil {
			err = p.welcome(client, welcome, assignedID, authMethod, keepAlive)
		}
		if err != nil {
			p.conn.Close(err)
		}
	})
	return nil
}

func (c *connect) login() actors.Login {
	session := &actors.SessionOptions{Fresh: c.clean, Expiry: sessionExpiry(c.sessionExpirySeconds)}
	if c.level != v5 && !c.clean {
		session.Expiry = actors.Forever
	}
	// Before MQTT 5, closing the connection is the only way to refuse a message.
	login := actors.Login{ClientID: c.clientID, Session: session, StopAtRefusal: c.level != v5, CannotRefuse: c.level != v5}
	if c.level != v5 {
		login.FixedKeepAlive = cmp.Or(int32(c.keepAliveSeconds), actors.NoKeepAlive)
	}
	if c.will != nil {
		login.Will = &actors.Will{
			Msg:      c.will,
			Delay:    time.Duration(c.willDelaySeconds) * time.Second,
			Lifetime: time.Duration(c.will.Expires) * time.Millisecond,
		}
	}
	return login
}

func sessionExpiry(seconds uint32) time.Duration {
	if seconds == math.MaxUint32 {
		return actors.Forever
	}
	return time.Duration(seconds) * time.Second
}

// welcome sends CONNACK, and takes up the handshakes that a resumed session had not finished.
func (p *protocol) welcome(client *actors.Client, welcome actors.Welcome, assignedID, authMethod string, keepAlive time.Duration) error {
	p.client, p.stored = client, p.expires || welcome.SessionPresent
	told := packets.Properties{AssignedClientID: assignedID, TopicAliasMaximum: maxAliases, MaximumPacketSize: maxPacketBytes, AuthenticationMethod: authMethod}
	if limits := client.Limits(); p.level == v5 {
		if !limits.AllowsKeepAlive(keepAlive) {
			keepAlive, told.ServerKeepAlive, told.ServerKeepAliveFlag = limits.KeepAlive, uint16(limits.KeepAlive/time.Second), true
		}
		told.MaximumPacketSize = uint32(cmp.Or(limits.MessageBytes, maxPacketBytes))
		told.ReceiveMaximum, p.window.size = limits.ReceiveMaximum, limits.ReceiveMaximum
	}
	p.conn.ExpectEvery(keepAlive * 3 / 2) // MQTT-3.1.2-22
	p.write((*packets.Packet).ConnackEncode, &packets.Packet{
		FixedHeader:    packets.FixedHeader{Type: packets.Connack},
		SessionPresent: welcome.SessionPresent && p.level != v31,
		Properties:     told,
	})
	if !welcome.SessionPresent {
		return nil
	}
	for _, mark := range welcome.Marks {
		if id := uint16(mark); mark&releasedMark != 0 {
			p.out.setFlight(id, flight{awaits: packets.Pubcomp})
			p.writeAck(packets.Pubrel, id)
		} else {
			p.in.setReceived(id, true)
		}
	}
	return p.openConsumer()
}

func (p *protocol) ping(f frame) error {
	if len(f.body) > 0 {
		return malformed("PINGREQ has a body")
	}
	p.client.AfterAcks(func() { p.conn.Out = append(p.conn.Out, packets.Pingresp<<4, 0) })
	return nil
}

func (p *protocol) disconnect(f frame) error {
	d, err := decodeDisconnect(f, p.level)
	if err != nil {
		return err
	}
	if d.setsExpiry {
		if d.sessionExpirySeconds > 0 && !p.expires {
			return protocolError("DISCONNECT sets a session expiry, and CONNECT had none")
		}
		p.client.SetSessionExpiry(sessionExpiry(d.sessionExpirySeconds))
	}
	if d.reason == 0 {
		p.client.SetWill(nil)
	}
	p.conn.Close(nil)
	return nil
}
