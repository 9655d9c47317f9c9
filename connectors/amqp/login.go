package amqp

import (
	"bytes"
	"errors"
	"fmt"
	"time"

	"actormq/actors"
	"actormq/connectors/conn"
	"actormq/internal/base/body/amqpdata"
	"actormq/internal/base/release"
)

// The protocol headers (2.2, 5.3.1).
const (
	amqpHeader = "AMQP\x00\x01\x00\x00"
	saslHeader = "AMQP\x03\x01\x00\x00"
)

const (
	// idleTimeout closes a silent connection. Clients are told half of it (2.4.5).
	idleTimeout = 30 * time.Second
	// minBeatPeriod keeps a client from having the broker spin.
	minBeatPeriod = 20 * time.Millisecond
	// A JMS client authenticates as it connects, and opens only once it is used or given its client id.
	idleBeforeOpen = 15 * time.Minute
)

// The SASL outcomes (5.3.3.6).
const (
	saslOK       = 0
	saslRefused  = 1
	saslTryLater = 4
)

// soleContainer is the capability by which a client asks that no other connection have its container id.
const soleContainer = "sole-connection-for-container"

var errHeader = errors.New("the client does not speak AMQP 1.0")

// readHeader answers a header that it does not know with the one that it would like.
func (c *connection) readHeader(data []byte) (used int, err error) {
	header, wanted := string(data[:min(len(data), len(amqpHeader))]), amqpHeader
	if c.phase == awaitHeader && header != amqpHeader[:len(header)] {
		wanted = saslHeader
	}
	if header == wanted[:len(header)] && header != wanted {
		return 0, nil
	}
	c.conn.Out = append(c.conn.Out, wanted...)
	switch {
	case header != wanted:
		return 0, errHeader
	case header == saslHeader:
		c.phase = awaitSASL
		c.offerMechanisms()
	case c.phase == awaitSecondHeader:
		c.phase = awaitOpen
	default:
		c.phase = awaitOpen
		c.conn.Authenticate("", nil, "", func(identity conn.Identity, err error) {
			if c.identity = identity; err != nil {
				c.conn.Close(err)
			}
		})
	}
	return len(header), nil
}

func (c *connection) offerMechanisms() {
	mechanisms := []string{"EXTERNAL", "PLAIN", "ANONYMOUS"}
	if c.conn.Peer().Certificate == nil {
		mechanisms = mechanisms[1:]
	}
	w := c.frame(0, amqpdata.SASLMechanisms)
	w.Symbols(mechanisms...)
	c.write(&w)
}

func (c *connection) readSASL(f *frame) error {
	mechanism := "PLAIN" // no other is ever challenged
	if f.kind == amqpdata.SASLInit {
		mechanism = f.fields.Text()
	}
	response := f.fields.Bytes()
	switch err := malformed("SASL frame", &f.fields); {
	case err != nil:
		return err
	case f.kind != amqpdata.SASLInit && (f.kind != amqpdata.SASLResponse || !c.challenged):
		return fail(illegalState, "sasl-init was expected")
	case mechanism == "PLAIN" && len(response) == 0 && !c.challenged:
		c.challenged = true
		w := c.frame(0, amqpdata.SASLChallenge)
		w.Binary(nil)
		c.write(&w)
	case mechanism == "PLAIN":
		c.authenticatePlain(response)
	case mechanism == "ANONYMOUS" || mechanism == "EXTERNAL" && c.conn.Peer().Certificate != nil:
		c.conn.Authenticate("", nil, "", c.authenticated)
	default:
		c.authenticated(conn.Identity{}, fmt.Errorf("%w: the SASL mechanism %.40q was not offered", actors.ErrDenied, mechanism))
	}
	return nil
}

// authenticatePlain reads RFC 4616's message. No user may act as another.
func (c *connection) authenticatePlain(response []byte) {
	parts := bytes.SplitN(response, []byte{0}, 3)
	if len(parts) != 3 || len(parts[0]) > 0 && !bytes.Equal(parts[0], parts[1]) {
		c.authenticated(conn.Identity{}, conn.ErrBadLogin)
		return
	}
	c.conn.Authenticate(string(parts[1]), bytes.Clone(parts[2]), "", c.authenticated)
}

func (c *connection) authenticated(identity conn.Identity, err error) {
	if errors.Is(err, actors.ErrInternal) || errors.Is(err, actors.ErrShutdown) {
		c.conn.Close(err) // Proton takes every outcome but success for a wrong password, and stops reconnecting
		return
	}
	w := c.frame(0, amqpdata.SASLOutcome)
	switch {
	case err == nil:
		w.Ubyte(saslOK)
	case errors.Is(err, conn.ErrBusy):
		w.Ubyte(saslTryLater)
	default:
		w.Ubyte(saslRefused)
	}
	if c.write(&w); err != nil {
		c.conn.Close(err)
		return
	}
	c.identity, c.phase = identity, awaitSecondHeader
	c.conn.AllowLoginWithin(idleBeforeOpen)
}

func (c *connection) open(f *frame) error {
	if f.kind != amqpdata.Open {
		return fail(illegalState, "open was expected")
	}
	container := f.fields.Text()
	f.fields.Skip(1)
	frameBytes := f.fields.Uint(maxFrameBytes)
	f.fields.Skip(1)
	peerTimeout := time.Duration(f.fields.Uint(0)) * time.Millisecond
	f.fields.Skip(3)
	desired, properties := f.fields.Next(), f.fields.Next()
	if err := malformed("open", &f.fields); err != nil {
		return err
	}
	if frameBytes < minFrameBytes {
		return fail(invalidField, "max-frame-size must be at least %d", minFrameBytes)
	}
	c.frameBytes, c.qpidJMS = int(min(frameBytes, maxFrameBytes)), properties.Get("product").Is("QpidJMS")

	// Most libraries give all of a program's connections one container id, so it is exclusive only on request.
	login := actors.Login{Container: container}
	if desired.Has(soleContainer) {
		login.ClientID = container
	} else if container != "" {
		login.ConnectionID = fmt.Sprintf("%.200s#%d", container, c.conn.ID())
	}
	c.conn.Join(c.identity, login, func(client *actors.Client, _ actors.Welcome, err error) {
		if err != nil {
			c.conn.Close(err)
			return
		}
		c.client, c.phase = client, opened
		c.writeOpen(false)
		c.conn.ExpectEvery(c.silenceLimit())
		if peerTimeout > 0 {
			c.conn.BeatEvery(max(peerTimeout/2, minBeatPeriod), c.beat)
		}
	})
	return nil
}

// silenceLimit is idleTimeout, unless the group wants to hear from its clients more often.
func (c *connection) silenceLimit() time.Duration {
	if c.client != nil && !c.client.Limits().AllowsKeepAlive(idleTimeout/2) {
		return 2 * c.client.Limits().KeepAlive
	}
	return idleTimeout
}

// writeOpen tells a refused client that a close follows, so that it waits for the reason.
func (c *connection) writeOpen(refused bool) {
	w := c.frame(0, amqpdata.Open)
	w.String(c.conn.BrokerName("actormq"))
	w.Null()
	w.Uint(maxFrameBytes)
	w.Ushort(maxChannel)
	w.Uint(uint32(c.silenceLimit().Milliseconds() / 2))
	w.Skip(2)
	w.Symbols("ANONYMOUS-RELAY", "DELAYED_DELIVERY", "SHARED-SUBS", soleContainer)
	w.Null()
	properties := w.Map()
	for _, p := range [...][2]string{
		{"product", "ActorMQ"}, {"version", release.Version}, {"queue-prefix", "queue://"}, {"topic-prefix", "topic://"},
	} {
		w.Symbol(p[0])
		w.String(p[1])
	}
	if refused {
		w.Symbol("amqp:connection-establishment-failed")
		w.Bool(true)
	}
	w.Close(properties)
	c.write(&w)
}
