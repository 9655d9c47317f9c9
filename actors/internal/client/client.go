// Package client is a connection's dealings with its group, and all that a connector needs of the core. It owns what is
// the connection's alone: its sends until they leave, the order of its replies, its consumers' credit and unacknowledged deliveries.
//
// A Client is part of the connection's actor: its methods are called there, and its callbacks run there. No callback runs
// after Close. Replies keep the order of requests: the callbacks of Publish, After and of transactions run in the
// order of the calls, and only when every earlier acknowledgement is on disk.
package client

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"actormq/actors/internal/errs"
	"actormq/actors/internal/policy"
	"actormq/actors/internal/queue"
	"actormq/actors/internal/record"
	"actormq/actors/internal/session"
	"actormq/actors/internal/state"
	"actormq/actors/internal/trace"
	"actormq/actors/mail"
	"actormq/internal/base/message"
)

// Welcome is what a client learns as its login completes.
type Welcome struct {
	SessionPresent bool
	Marks          []record.Handshake // of the resumed session, the oldest first
}

// Wire is the connection under a Client.
type Wire interface {
	// Congested reports whether deliveries must wait. Flush is called again when that ends.
	Congested() bool
	// Close ends the connection, and calls Client.Close.
	Close(cause error)
}

// Client is one connection's dealings with its group. Its own fields and methods are its life cycle:
// the login, the letters of its actor, and the close. Its parts do the rest.
type Client struct {
	state.Owned
	group    *state.Group
	endpoint state.Endpoint
	wire     Wire
	now      int64       // of this flush, once asked
	steps    trace.Batch // not yet traced

	publisher
	writer
	reads
	replies
	consumers
	transactions *transactions // made on first use

	expiry     time.Duration // of its stored session
	greeted    func(Welcome, error)
	watchTemps func(message.Destination, bool)
	reserved   int64 // see Reserve
	closeState *closeState
	phase      phase
	unwritten  bool // some of the writer's reports have acknowledgements
	announced  bool // its connect event was published
	refused    bool // it was not given its client id
}

type phase uint8

const (
	claiming  phase = iota // waiting for its session
	connected              // logged in
	closing                // its last sends are on their way
	gone
)

// Connect starts a login. done runs later, once it is complete.
// ref is the connection's actor, which passes the Client its letters and calls Flush.
// After an error, from either, the connection must be closed.
func Connect(g *state.Group, ref *mail.Ref, wire Wire, login state.Login, done func(Welcome, error)) (*Client, error) {
	c := &Client{group: g, wire: wire, greeted: done}
	c.publisher.client, c.writer.client, c.reads.client, c.replies.client, c.consumers.client = c, c, c, c, c
	e := &c.endpoint
	e.Init(g, ref, login, c)
	if err := checkKeepAlive(c.Limits(), &e.Login); err != nil {
		return nil, err
	}
	if will := login.Will; will != nil {
		err := cmp.Or(c.CheckSize(will.Msg), g.Settings().CheckSendToOne(will.Msg.To, login.Access))
		if err != nil && (!errors.Is(err, errs.ErrDenied) || !g.Settings().DropDenied) {
			return nil, fmt.Errorf("the will: %w", reword(&e.Login, will.Msg.To, err))
		}
		c.nameSender(will.Msg)
	}
	if login.Session != nil {
		c.expiry = login.Session.Expiry
	}
	if err := c.withoutSync(func(tx *state.Txn) error { return tx.Enter(e) }); err != nil {
		return nil, err
	}
	return c, nil
}

func (c *Client) welcome(m *state.Welcome) {
	if c.refused = m.Refused; c.phase != claiming {
		return
	}
	if m.Err == nil {
		c.phase = connected
		c.endpoint.LoggedIn.Store(true)
		if c.announced = c.watched(); c.announced {
			c.announce("")
		}
	}
	greeted := c.greeted
	c.greeted = nil
	greeted(Welcome{m.Resumed, m.Handshakes}, m.Err)
}

// watched reports whether anyone would get its presence events.
func (c *Client) watched() bool {
	return c.endpoint.Login.Bridge == "" && session.Watched(c.group, c.Name())
}

// announce publishes the client's presence events; reason is empty for its coming.
func (c *Client) announce(reason string) {
	c.enqueue(session.Events(c.group, c.endpoint.Presence(), &c.endpoint.Producer, reason)...)
}

// Name is the client id or, without one, a name that is unique in this run.
func (c *Client) Name() string { return c.endpoint.Name }

// User is the one that it logged in as.
func (c *Client) User() string { return c.endpoint.Login.User }

// Reserve accounts for memory that the connection holds on the client's behalf, such as a
// large frame in part, against the group's quota. Each call replaces the last.
func (c *Client) Reserve(bytes int) error {
	if err := c.group.Memory.Stage(int64(bytes) - c.reserved); err != nil {
		return err
	}
	c.reserved = int64(bytes)
	return nil
}

// SetWill replaces the will; nil withdraws it.
func (c *Client) SetWill(will *record.Will) {
	c.write(func(tx *state.Txn) { c.endpoint.SetWill(tx, will) })
}

// SetSessionExpiry changes how long the session outlives this connection.
func (c *Client) SetSessionExpiry(expiry time.Duration) {
	if c.phase < closing {
		c.expiry = expiry
	}
}

// clock is the time in epoch ms, read once for each flush.
func (c *Client) clock() int64 {
	if c.now == 0 {
		c.now = c.group.Now()
	}
	return c.now
}

// later is a letter that runs work on a client's actor.
type later struct {
	mail.Stamp
	client *Client
	work   func()
}

// later may be called from anywhere.
func (c *Client) later(work func()) { c.endpoint.Mailbox.Send(&later{client: c, work: work}) }

// Receive takes a letter that came to the connection's actor. It may be for a client
// that had the connection before this one, since prepared transactions outlive a client.
func (c *Client) Receive(letter mail.Letter) {
	if c.group.Err() != nil {
		return // the flush closes the connection
	}
	if addressee := pass(letter); addressee != nil && addressee != c {
		addressee.Flush()
	}
}

// pass gives a letter to the part of a client that it is about, and returns that client.
func pass(letter mail.Letter) (to *Client) {
	switch m := letter.(type) {
	case *state.Batch:
		to = m.Endpoint().Owner.(*Client)
		to.confirm(m)
	case *queue.Handover:
		l := m.Link.Owner.(*link)
		to = l.consumer.client
		l.take(m)
	case *state.Copies:
		consumer := m.Consumer.Owner.(*Consumer)
		to = consumer.client
		consumer.takeCopies(m)
	case *queue.Reattach:
		l := m.Link.Owner.(*link)
		to = l.consumer.client
		to.flushWrites()
		l.attach(m.Dispatcher)
	case *state.TxEnded:
		consumer := m.Acks[0].Consumer.Owner.(*Consumer)
		to = consumer.client
		consumer.endAcks(m)
	case *state.Offer:
		m.Consumer.Owner.(*Consumer).accept(m)
	case *state.QueueDeleted:
		m.Link.Owner.(*link).queueDeleted()
	case *state.Welcome:
		m.Endpoint.Owner.(*Client).welcome(m)
	case *state.TemporaryChanged:
		m.Endpoint.Owner.(*Client).temporaryChanged(m)
	case *state.Evict:
		m.Endpoint.Owner.(*Client).evict(m.Cause)
	case *state.BatchLost:
		m.Endpoint.Owner.(*Client).loseBatch()
	case *later:
		to = m.client
		m.work()
	}
	return to
}

// Flush does what the letters and calls since the last one have left to do.
func (c *Client) Flush() {
	if err := c.group.Err(); err != nil {
		if c.phase != gone {
			c.phase = gone
			c.wire.Close(err)
		}
		return
	}
	c.deliver()
	c.flushWrites()
	c.sync()
	c.launch()
	if c.now = 0; c.phase == closing && (c.closeState.lost || c.lookups.Len() == 0 && c.await(c.idle)) {
		c.leave()
	}
}

// Access returns its login's rights.
func (c *Client) Access() policy.Access { return c.endpoint.Login.Access }
