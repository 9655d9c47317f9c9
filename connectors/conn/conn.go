package conn

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strconv"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"actormq/actors"
	"actormq/actors/mail"
	"actormq/internal/base/host"
)

// Limits before a login.
const (
	LoginBytes   = 256 << 10
	LoginTimeout = 10 * time.Second
)

// Protocol translates between one connection's bytes and its actors.Client.
// Its methods, and every callback that it registers, run on the connection's actor.
type Protocol interface {
	// Read is given all input not yet used, and says how much of it was whole frames that it has
	// dealt with. It copies what it keeps, a body with Conn.Keep. It returns early, before the next frame, once
	// Conn.Paused is true. An error closes the connection.
	Read(data []byte) (used int, err error)
	// Closing is the last chance to write: the protocol's own error frame, if it has one for
	// the cause. The cause is nil after a goodbye, and io.EOF if the peer is gone.
	Closing(cause error)
}

// Flusher is a Protocol that gathers replies, to send many as one frame.
type Flusher interface {
	// Flush appends them to Out, which is about to be written.
	Flush()
}

// Refuser is a Protocol that can refuse one large message and go on. A client that is cut off instead may send it again for ever.
type Refuser interface {
	// Refuse is given the start of a frame that there is no room for, or for which Read has returned ErrTooLarge.
	// It answers the frame and returns its whole length, which is skipped. With 0 the connection closes.
	Refuse(start []byte, cause error) (frameBytes int)
}

// Server makes connection actors.
type Server struct {
	Host host.Host
	Log  *zap.Logger
	Gate Gate
	// BrokerName is for greetings, which come before a client has a group; empty if it has been given none.
	BrokerName string
	// Supervisor is the parent of the connection actors.
	Supervisor *mail.Ref
	// Relays says that the Gate may answer with an Upstream.
	Relays bool
	// Refused, if not nil, accounts for each refused login. The credentials are given if they alone say what its group is.
	Refused func(actors.Refusal, *Credentials)

	serial atomic.Uint64
}

// Serve starts the actor for a new socket. name is the protocol's: mqtt, stomp, openwire or amqp.
// speak runs on the actor, and may write a greeting.
func (s *Server) Serve(name string, socket Socket, speak func(*Conn) Protocol) {
	c := &Conn{server: s, socket: socket, name: name, speak: speak, id: s.serial.Add(1)}
	if s.Relays {
		if c.muted = socket.Peer().Via != ""; !c.muted {
			c.prologue = new(prologue)
		}
	}
	c.ref = s.Supervisor.Child("connection", "", strconv.FormatUint(c.id, 10), func() mail.Behavior { return (*behavior)(c) })
	c.ref.Activate()
}

// Conn is one connection, as its Protocol sees it.
type Conn struct {
	// Out gathers what is to be sent: append whole frames to it. It is written after each run of
	// letters. While it is empty it may be nil, so keep no slice of it.
	Out []byte

	// What each message needs comes first, in few cache lines: among many connections, each line is a miss.
	ref      *mail.Ref
	socket   Socket
	protocol Protocol
	client   *actors.Client

	loggedIn, admitting, leaving, settling, pausing bool
	started, closed, failed                         bool
	hungUp, ended                                   bool // we have closed the socket; it has no more to report
	reported                                        bool // the refusal of its login
	silentLooks                                     uint8
	heard, spoke                                    bool // since the timers last looked
	muted, relaying                                 bool // see relay.go

	input input
	output

	server   *Server
	id       uint64
	name     string
	speak    func(*Conn) Protocol
	clientID string
	timers   timers
	reserved int   // of the group's memory quota
	verdict  error // from CloseAfter
	prologue *prologue
}

// Peer describes the other end.
func (c *Conn) Peer() Peer { return c.socket.Peer() }

// ID numbers the connection within this run of the broker.
func (c *Conn) ID() uint64 { return c.id }

// BrokerName is the name that the broker has been given, or else the usual one in the caller's protocol.
func (c *Conn) BrokerName(usual string) string { return cmp.Or(c.server.BrokerName, usual) }

// Become hands the connection to another Protocol, which it returns. It is for one that has used no input and written nothing.
func (c *Conn) Become(name string, speak func(*Conn) Protocol) Protocol {
	c.name = name
	c.protocol = speak(c)
	return c.protocol
}

// Now is the broker's time.
func (c *Conn) Now() time.Time { return c.server.Host.Now() }

// Host is the one that it runs on.
func (c *Conn) Host() host.Host { return c.server.Host }

// Paused reports whether Read has to stop: the connection is closed, a login is under way, or PauseFor was called.
func (c *Conn) Paused() bool { return c.closed || c.admitting || c.pausing }

// PauseFor stops reading for a time. Read is then given again what it has not used.
func (c *Conn) PauseFor(d time.Duration) {
	c.pausing = true
	c.AfterFunc(d, func() { c.pausing = false })
}

// Reserve accounts for more memory held on the client's behalf, or for less, against its group's quota.
func (c *Conn) Reserve(bytes int) error {
	if bytes == 0 || !c.loggedIn || c.closed {
		return nil
	}
	if err := c.client.Reserve(c.reserved + bytes); err != nil {
		return err
	}
	c.reserved += bytes
	return nil
}

// MaxFrameBytes is the size that a frame may announce: LoginBytes until the login, then limit.
func (c *Conn) MaxFrameBytes(limit int) int {
	if !c.loggedIn {
		return min(limit, LoginBytes)
	}
	return limit
}

// ErrUnsettled is for a frame's handler to tell its own Read that Settled was false.
var ErrUnsettled = errors.New("earlier sends are still on their way")

// Settled reports whether all earlier sends have taken effect. Ask it before a frame that begins or ends
// a subscription; if it is false, return from Read without using that frame, and Read is called again.
func (c *Conn) Settled() bool {
	c.settling = c.client != nil && !c.client.Settled()
	return !c.settling
}

// Login checks credentials and joins their group. Conn fills in the login's Protocol, Transport,
// Address, User and Access. Reading pauses until done has run, which is never before Login returns.
// After an error, done writes the protocol's refusal and calls Close. If another node is to serve the client, done never runs.
func (c *Conn) Login(user string, password []byte, login actors.Login, done func(*actors.Client, actors.Welcome, error)) {
	c.Authenticate(user, password, login.ClientID, func(identity Identity, err error) {
		if err != nil {
			done(nil, actors.Welcome{}, err)
			return
		}
		c.Join(identity, login, done)
	})
}

// Authenticate is the first half of Login, for a protocol that learns the client id only later.
func (c *Conn) Authenticate(user string, password []byte, clientID string, done func(Identity, error)) {
	c.admitting, c.clientID = true, clientID
	credentials := Credentials{User: user, Password: password, ClientID: clientID, Protocol: c.name, Peer: c.Peer()}
	c.server.Gate.Admit(credentials, func(identity Identity, err error) {
		c.ref.Send(&admitted{identity: identity, err: err, user: user, done: done})
	})
}

// Join is the second half of Login.
func (c *Conn) Join(identity Identity, login actors.Login, done func(*actors.Client, actors.Welcome, error)) {
	peer := c.Peer()
	login.Protocol, login.Transport, login.Address = c.name, peer.Transport, peer.Address
	login.User, login.Access, login.Certificate = identity.User, identity.Access, peer.Certificate
	if login.ClientID != c.clientID && identity.AccessAs != nil {
		login.Access = identity.AccessAs(login.ClientID)
	}
	c.admitting, c.clientID = true, login.ClientID
	group, user := identity.Group.Name, identity.User
	finish := func(welcome actors.Welcome, err error) {
		if c.admitting = false; err != nil {
			c.reportLogin(group, user, err, nil)
			done(nil, welcome, err)
			return
		}
		c.loggedIn, c.reported = true, false
		c.watchExpiry()
		done(c.client, welcome, nil)
	}
	client, err := identity.Group.Connect(c.ref, (*wire)(c), login, finish)
	if err != nil { // a client that has logged out stays, to be given the letters about its prepared transactions
		c.ref.Send(&call{work: func() { finish(actors.Welcome{}, err) }})
		return
	}
	c.client = client
}

// Logout ends the client in good order and keeps the socket, for a protocol that may log in on it again.
// Reading pauses until the client has left.
func (c *Conn) Logout() {
	if c.client != nil {
		c.client.Close(nil)
		c.admitting, c.leaving, c.loggedIn = true, true, false
		c.reserved, c.charged, c.input.charged = 0, 0, 0
		c.timers.beginLogin(c)
	}
}

// Close ends the connection, after sending what is in Out. A nil cause is a goodbye
// in good order. Any other gets one line in the log, so it must hold no password or body.
func (c *Conn) Close(cause error) {
	if c.closed {
		return
	}
	if c.closed = true; c.verdict != nil {
		cause = c.verdict
	}
	c.timers.stop()
	c.reportStranger(cause)
	c.logEnd(cause)
	if c.protocol != nil && !c.failed {
		c.protocol.Closing(cause)
	}
	if c.client != nil {
		c.client.Close(cause)
	}
	if c.relaying {
		c.protocol.(*relay).upstream.Close()
	}
}

// CloseAfter is Close with a delay. If the connection ends sooner, the log still has this cause.
func (c *Conn) CloseAfter(delay time.Duration, cause error) {
	c.verdict = cause
	c.AfterFunc(delay, func() { c.Close(cause) })
}

func (c *Conn) logEnd(cause error) {
	level := zap.WarnLevel
	if cause == nil || errors.Is(cause, io.EOF) || errors.Is(cause, actors.ErrShutdown) || errors.Is(cause, actors.ErrTakenOver) ||
		errors.Is(cause, actors.ErrGroupMoved) || c.reported || actors.IsReported(cause) {
		level = zap.DebugLevel
	}
	if line := c.server.Log.Check(level, "connection closed"); line != nil {
		line.Write(c.logFields(cause)...)
	}
}

func (c *Conn) logFields(cause error) []zap.Field {
	fields := []zap.Field{zap.String("protocol", c.name), zap.String("address", c.Peer().Address), zap.String("client", clip(c.clientID))}
	if c.client != nil {
		fields = append(fields, zap.String("group", c.client.Group().Name))
	}
	if cause != nil {
		fields = append(fields, zap.String("cause", clip(cause.Error())))
	}
	return fields
}

// clip keeps a client from filling the log with one line.
func clip(text string) string {
	const maxBytes = 512
	if len(text) > maxBytes {
		return text[:maxBytes] + "…"
	}
	return text
}

var errCrashed = fmt.Errorf("%w: the connection's actor failed", actors.ErrInternal)
