package actors

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"actormq/actors/mail"
	"actormq/internal/host"
	"actormq/internal/message"
)

// Login describes a client that has been admitted to a group.
type Login struct {
	Protocol  string // mqtt, stomp, openwire or amqp
	Transport string
	Address   string
	User      string
	Access    Access
	// ClientID is unique among the group's connections. It may be empty, except with Session.
	ClientID string
	// Container keys the named subscriptions of a client without a ClientID. Many connections may share one.
	Container string
	// Session gives MQTT's rules: the connection takes the client id over, and may resume a stored session.
	Session *SessionOptions
	// ConnectionID is the client's own name for the connection, if its protocol has one. Without
	// Session, a client id in use is refused unless it is held under the same ConnectionID.
	ConnectionID string
	Will         *Will
	// StopAtRefusal refuses every send after a refused one, for protocols that then close:
	// what the client sends again is then still in order.
	StopAtRefusal bool
	// CannotRefuse says that the protocol has no way to refuse one send but to close. See Settings.DropDenied.
	CannotRefuse bool
	// Replays says that after a reconnect the client repeats the begin and the sends of its open
	// XA branches, but not their acknowledgements.
	Replays bool
}

// Welcome is what a client learns as its login completes.
type Welcome struct {
	SessionPresent bool
	Marks          []Mark // of the resumed session, the oldest first
}

// Wire is the connection under a Client.
type Wire interface {
	// Congested reports whether deliveries must wait. Flush is called again when that ends.
	Congested() bool
	// Close ends the connection, and calls Client.Close.
	Close(cause error)
}

// Client is one connection's dealings with its group, and all that a connector needs of
// this package. It is part of the connection's actor: its methods are called there, and
// its callbacks run there. No callback runs after Close.
//
// Replies keep the order of requests: the callbacks of Publish, After and of transactions
// run in the order of the calls, and only when every earlier acknowledgement is on disk.
type Client struct {
	group    *Group
	ref      *mail.Ref
	wire     Wire
	login    Login
	producer *producer
	session  *session
	since    int64
	greeted  func(Welcome, error)

	open        *parcel   // gathering this flush's sends
	parked      []*parcel // waiting for reads
	parkedBytes int64
	lastSize    int
	sent        int64               // messages in this flush
	now         int64               // of this flush, once asked
	checked     message.Destination // the last one sent to
	lookups     fifo[lookup]        // settlements that wait for a read
	replaying   int                 // pages of retained messages being read

	writes          []func(*change) // to go in this flush's batch, with the acknowledgements
	unwritten       bool            // some link has acknowledgements for that batch
	written, synced uint64          // batches
	afterAcks       []func()
	syncing         bool

	consumers    []*Consumer // changed under the group's lock, for operators to read
	stirred      []*Consumer // those with something to do
	reports      []*link     // those with news for their box
	delivery     Delivery    // reused for each
	transactions []*Tx
	sealed       map[string]*Tx // those of them that replay prepared branches
	temporaries  []message.Destination
	watchTemps   func(message.Destination, bool)
	reserved     int64

	state     clientState
	cause     error
	linger    host.Timer
	announced bool // its connect event was published
	wrecked   bool // a parcel of its will never finish
	// Operators read these.
	published, delivered, dropped atomic.Int64
	// The group's lock guards these.
	closing, left bool
	expiry        time.Duration
	lateWill      *Will
	storedWill    *message.Message
}

type clientState uint8

const (
	claiming  clientState = iota // waiting for its session
	connected                    // logged in
	parting                      // its last sends are on their way
	gone
)

// Connect starts a login. done runs later, once it is complete.
// ref is the connection's actor, which passes the Client its letters and calls Flush.
// After an error, from either, the connection must be closed.
func (g *Group) Connect(ref *mail.Ref, wire Wire, login Login, done func(Welcome, error)) (*Client, error) {
	if login.Will != nil {
		err := checkSend(login.Will.Msg.To, login.Access)
		if err != nil && (!errors.Is(err, ErrDenied) || !g.settings.Load().DropDenied) {
			return nil, fmt.Errorf("the will: %w", err)
		}
	}
	c := &Client{group: g, ref: ref, wire: wire, login: login, since: g.now(), greeted: done}
	c.producer = g.newProducer(c, login.ClientID)
	if login.ClientID == "" {
		c.producer.name = cmp.Or(login.ConnectionID, "connection-"+strconv.FormatUint(c.producer.id, 10))
	}
	if login.Will != nil {
		c.nameSender(login.Will.Msg)
	}
	if err := c.tryToEnter(firstContestWait); err != nil {
		return nil, err
	}
	return c, nil
}

// A login that another connection is in the way of is tried again after this wait, which doubles
// up to the last. The client may have closed that one just now, and its end is then on the way.
const firstContestWait, lastContestWait = 2 * time.Millisecond, 512 * time.Millisecond

func (c *Client) tryToEnter(wait time.Duration) error {
	g := c.group
	err := c.try(c.enter)
	if _, contest := errors.AsType[contested](err); contest && wait <= lastContestWait {
		g.broker.Host.AfterFunc(wait, func() {
			c.later(func() {
				if c.state != claiming {
					return
				}
				if err := c.tryToEnter(2 * wait); err != nil {
					c.welcome(&welcome{err: err})
				}
			})
		})
		return nil
	}
	switch {
	case err != nil || c.session != nil:
	case c.login.Will == nil:
		c.ref.Send(&welcome{})
	default:
		g.store.Barrier(func(err error) { c.ref.Send(&welcome{err: storeFailed(err)}) })
	}
	return err
}

// names is what the client's own are charged.
func (c *Client) names() nameCost { return costOfName(c.Name()).onlyInMemory() }

func (c *Client) enter(ch *change) error {
	g, names := c.group, c.names()
	if c.login.Will != nil {
		names = names.plus(costOfWill(c.login.Will.Msg))
	}
	if err := cmp.Or(g.closing, revoked(c.login.Access), g.memory.roomFor(names.memory), g.overDiskQuotaBy(names.disk, overdraftBytes)); err != nil {
		return err
	}
	// A device that replaces its own dead connection must get in even at the quota.
	s := g.sessions[c.login.ClientID]
	replaces := s != nil && s.owner != nil && len(s.claims) == 0
	if quota := g.settings.Load().Quota.Connections; quota > 0 && len(g.clients) >= quota && !replaces {
		return fmt.Errorf("%w: the group may have %d connections", ErrQuota, quota)
	}
	if c.login.ClientID != "" {
		if err := g.claim(c); err != nil {
			return err
		}
	} else {
		c.storeWill(ch)
	}
	g.clients[c.producer.id] = c
	g.charge(c.names(), +1)
	g.Traffic.Logins.Add(1)
	return nil
}

// Group returns the client's group.
func (c *Client) Group() *Group { return c.group }

// Name is the client id or, without one, a name that is unique in this run.
func (c *Client) Name() string { return c.producer.name }

// Reserve accounts for memory that the connection holds on the client's behalf, such as a
// large frame in part, against the group's quota. Each call replaces the last.
func (c *Client) Reserve(bytes int) error {
	if err := c.group.memory.stage(int64(bytes) - c.reserved); err != nil {
		return err
	}
	c.reserved = int64(bytes)
	return nil
}

// clock is the time in epoch ms, read once for each flush.
func (c *Client) clock() int64 {
	if c.now == 0 {
		c.now = c.group.now()
	}
	return c.now
}

// evict has the connection closed. It may be called from anywhere.
func (c *Client) evict(cause error) { c.ref.Send(&evict{client: c, cause: cause}) }

// later runs work on the client's actor. It may be called from anywhere.
func (c *Client) later(work func()) { c.ref.Send(&later{client: c, work: work}) }

// storeFailed words a store's error for a client. It passes nil through.
func storeFailed(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: the store failed: %w", ErrInternal, err)
}

// Receive takes a letter that came to the connection's actor.
func (c *Client) Receive(letter mail.Letter) {
	if c.group.err() != nil {
		return // the flush closes the connection
	}
	switch m := letter.(type) {
	case *copies:
		m.consumer.takeCopies(m.items)
	case *handover:
		m.link.take(m)
	case *parcel:
		c.confirm(m)
	case *later:
		m.work()
		c.flushFormer(m.client)
	case *welcome:
		c.welcome(m)
	case *reattach:
		m.link.consumer.client.flushWrites()
		m.link.attach(m.keeper)
		c.flushFormer(m.link.consumer.client)
	case *offer:
		m.consumer.accept(m)
	case *boxDeleted:
		m.link.consumer.boxDeleted(m.link)
	case *evict:
		if m.client == c {
			c.wire.Close(m.cause)
			c.giveUp()
		}
	}
}

// flushFormer serves a client that had the connection before this one. Its prepared transactions outlive it.
func (c *Client) flushFormer(addressee *Client) {
	if addressee != c {
		addressee.Flush()
	}
}

func (c *Client) welcome(m *welcome) {
	if c.state != claiming {
		return
	}
	if m.err == nil {
		c.state = connected
		c.announce()
	}
	greeted := c.greeted
	c.greeted = nil
	greeted(m.Welcome, m.err)
}

// Flush does what the letters and calls since the last one have left to do.
func (c *Client) Flush() {
	if err := c.group.err(); err != nil {
		if c.state != gone {
			c.state = gone
			c.wire.Close(err)
		}
		return
	}
	c.deliver()
	c.flushWrites()
	c.launch()
	c.sync()
	if c.state == parting && (c.wrecked || c.lookups.len() == 0 && c.await(c.idle)) {
		c.leave()
	}
}

// await reports whether the condition on the client's parcels holds. If not, Flush
// is called again when one has finished.
func (c *Client) await(condition func() bool) bool {
	if condition() {
		return true
	}
	c.producer.watched.Store(true)
	return condition()
}

// lingering is how long the held sends of a client that simply hung up may go on waiting.
const lingering = 10 * time.Second

// Close ends the client. Open transactions roll back, unacknowledged messages return, the
// will is published, and only then may another connection have the client id.
// cause is nil for a goodbye in good order.
func (c *Client) Close(cause error) {
	if c.state >= parting {
		return
	}
	g, wasConnected, sending := c.group, c.state == connected, !c.idle()
	c.state = parting
	if g.err() != nil {
		c.state = gone
		return
	}
	g.view(func() {
		c.closing, c.cause = true, cause
		g.tempWatchers = without(g.tempWatchers, c)
	})
	c.clearHarmlessMarks()
	for _, tx := range slices.Clone(c.transactions) {
		tx.Rollback()
	}
	for _, consumer := range slices.Clone(c.consumers) {
		// While its commit is on the way it keeps its place, or a successor would overtake that.
		if !sending || !consumer.hasClaims() {
			consumer.Close(AllSeen)
		}
	}
	_ = c.Reserve(0)
	if will := c.login.Will; wasConnected && will != nil {
		c.leaveWill(will)
	}
	if wasConnected {
		c.announceEnd()
	}
	if sending && c.login.Will == nil && (cause == nil || errors.Is(cause, io.EOF)) {
		c.linger = g.host.AfterFunc(lingering, c.giveUp)
	} else {
		c.giveUp()
	}
}

// giveUp refuses the sends that wait at a limit, now or later. None of them was confirmed.
func (c *Client) giveUp() {
	c.group.mu.Lock()
	defer c.group.unlock()
	c.producer.gaveUp = true
	c.group.retrySoon()
}

func (c *Client) leave() {
	g := c.group
	for _, consumer := range slices.Clone(c.consumers) {
		consumer.Close(AllSeen)
	}
	c.flushWrites()
	c.state = gone
	if c.linger != nil {
		c.linger.Stop()
	}
	c.producer.watched.Store(false)
	g.update(nil, func(ch *change) {
		for _, to := range c.temporaries {
			ch.deleteTemporary(to)
		}
		if c.left = true; g.clients[c.producer.id] != c { // it never got in
			return
		}
		if c.lateWill == nil {
			c.deleteWill(ch)
		}
		g.charge(c.names(), -1)
		c.noteDeparture(ch.now)
		delete(g.clients, c.producer.id)
		if c.session != nil {
			c.session.ref.Send(&claimsChanged{})
		}
	})
	g.mu.Lock()
	defer g.unlock()
	g.checkDrained()
}

// Gone reports whether the client has closed and all its work is done.
// A late letter may still come, and must still be passed on.
func (c *Client) Gone() bool { return c.state == gone }
