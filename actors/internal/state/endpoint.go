package state

import (
	"cmp"
	"crypto/x509"
	"fmt"
	"math"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"actormq/actors/internal/errs"
	"actormq/actors/internal/fifo"
	"actormq/actors/internal/policy"
	"actormq/actors/internal/record"
	"actormq/actors/mail"
	"actormq/internal/base/message"
)

// Login describes a client that has been admitted to a group.
type Login struct {
	Protocol  string // mqtt, stomp, openwire or amqp
	Transport string
	Address   string
	User      string
	Access    policy.Access
	// Certificate is the client's, if it has shown one.
	Certificate *x509.Certificate
	// ClientID is unique among the group's connections. It may be empty, except with Session.
	ClientID string
	// Container keys the named subscriptions of a client without a ClientID. Many connections may share one.
	Container string
	// Session gives MQTT's rules: the connection takes the client id over, and may resume a stored session.
	Session *SessionOptions
	// ConnectionID is the client's own name for the connection, if its protocol has one. Without
	// Session, a client id in use is refused unless it is held under the same ConnectionID.
	ConnectionID string
	Will         *record.Will
	// StopAtRefusal refuses every send after a refused one, for protocols that then close:
	// what the client sends again is then still in order.
	StopAtRefusal bool
	// CannotRefuse says that the protocol has no way to refuse one send but to close. See policy.Settings.DropDenied.
	CannotRefuse bool
	// Replays says that after a reconnect the client repeats the begin and the sends of its open
	// XA branches, but not their acknowledgements.
	Replays bool
	// FixedKeepAlive is the keep-alive of a client that cannot be told another, in seconds or NoKeepAlive. It is 0 for any other client.
	FixedKeepAlive int32
	// Bridge names the bridge that the client is, or is an end of. Its named subscription is that of the policy.Bridge.
	// It has no presence events, and max_connections does not count it.
	Bridge string
}

// NoKeepAlive is the FixedKeepAlive of a client that has none.
const NoKeepAlive = -1

// Forever is the expiry of a session that never ends by itself.
const Forever time.Duration = math.MaxInt64

// SessionOptions say what becomes of an MQTT client's stored session.
type SessionOptions struct {
	Fresh  bool          // discard the one there is
	Expiry time.Duration // how long it outlives the connection: 0 to Forever
}

// Owner is a connection's own side of an Endpoint, a Consumer or a Link, by which it finds what a letter is about.
// It is set and read on the connection's actor alone. A type becomes one by embedding Owned.
type Owner interface{ owner() }

// Owned makes the struct that embeds it an Owner.
type Owned struct{}

func (Owned) owner() {}

// Endpoint is all that the rest of the group knows of a connection: who it is, its mailbox, and its counters.
type Endpoint struct {
	Producer
	Mailbox *mail.Ref
	Login   Login // its Will changes, by Endpoint.SetWill
	Since   int64
	Owner   Owner
	// Session is nil without a client id. It is set by Txn.Enter.
	Session *Session

	Sent, Delivered, Dropped atomic.Int64
	// NextSend is when its rate lets it send again, in epoch ns.
	NextSend atomic.Int64
	// Throttled says that it is not being read for that reason.
	Throttled atomic.Bool
	// OverByteRate says that it is the rate of bytes, and not of messages, that has last put that off.
	OverByteRate atomic.Bool
	// LoggedIn is set by its connection, once that has been welcomed.
	LoggedIn, closing, left atomic.Bool

	consumers   []*Consumer
	temporaries fifo.Rare[message.Destination]
	producers   map[string][]message.Destination // by the client's ids
	storedWill  *message.Message
}

// Init readies an endpoint, which its connection embeds.
func (e *Endpoint) Init(g *Group, mailbox *mail.Ref, login Login, owner Owner) {
	e.Mailbox, e.Login, e.Since, e.Owner = mailbox, login, g.Now(), owner
	e.group, e.endpoint, e.ID, e.Name = g, e, g.NewID(), login.ClientID
	if e.Name == "" {
		e.Name = cmp.Or(login.ConnectionID, "connection-"+strconv.FormatUint(e.ID, 10))
	}
}

// Evict has the connection closed.
func (e *Endpoint) Evict(cause error) { e.Mailbox.Send(&Evict{Endpoint: e, Cause: cause}) }

// Closing reports whether the connection has begun to close.
func (e *Endpoint) Closing() bool { return e.closing.Load() }

// Left reports whether it has closed, and all its work is done.
func (e *Endpoint) Left() bool { return e.left.Load() }

// Consumers returns its open consumers.
func (e *Endpoint) Consumers(View) []*Consumer { return e.consumers }

// connections is who is connected to a group.
type connections struct {
	endpoints  map[uint64]*Endpoint
	bridges    int         // among those
	watchers   []*Endpoint // of temporary destinations
	departures departures
	closing    error // why the group takes no more
	onDrained  []func()
}

func (c *connections) clients() int { return len(c.endpoints) - c.bridges }

// Enter lets a connection into the group. It is sent a Welcome once it has its client id, or has been refused it.
func (tx *Txn) Enter(e *Endpoint) error {
	g, c, login := tx.g, &tx.g.connections, &e.Login
	names := e.names()
	if login.Will != nil {
		names = names.plus(costOfWill(login.Will.Msg))
	}
	if err := cmp.Or(c.closing, policy.Revoked(login.Access), g.Memory.RoomFor(names.memory), g.limits.overDiskQuotaBy(names.disk, overdraftBytes)); err != nil {
		return err
	}
	if login.Bridge == "" && strings.HasPrefix(login.ClientID, policy.BridgePrefix) {
		return fmt.Errorf("%w: client ids that begin with %s are the broker's own", errs.ErrDenied, policy.BridgePrefix)
	}
	// A device that replaces its own dead connection must get in even at the quota.
	s := g.sessions[login.ClientID]
	replaces := s != nil && (s.connections == 1 || s.connections == 2 && s.ownedBy(login.User) && login.Session != nil) // the second may be a rival
	if quota := g.Settings().Quota.Connections; login.Bridge != "" {
		c.bridges++
	} else if quota > 0 && c.clients() >= quota && !replaces {
		return fmt.Errorf("%w: the group may have %d connections", errs.ErrQuota, quota)
	}
	c.endpoints[e.ID] = e
	if g.charge(e.names(), +1); login.ClientID == "" {
		g.Traffic.Logins.Add(1)
		e.StoreWill(tx)
		e.welcomeAfter(tx, false)
		return nil
	}
	e.Session = g.session(login.ClientID)
	e.Session.connections++
	e.Session.claim(tx, e)
	return nil
}

func (e *Endpoint) names() nameCost { return costOfName(e.Name).onlyInMemory() }

// BeginClose marks a connection as closing.
func (tx *Txn) BeginClose(e *Endpoint) {
	if e.closing.Store(true); e.Session != nil && e.Session.connections > 1 {
		e.Session.advance(tx) // another may be waiting for just that
	}
	tx.g.connections.watchers = without(tx.g.connections.watchers, e)
}

// Parting is what a connection leaves behind.
type Parting struct {
	Departure Departure
	Listed    bool          // that is worth a place among the group's latest
	Expiry    time.Duration // of its stored session
	Will      *record.Will  // to be published after its delay
}

// Leave undoes Enter.
func (tx *Txn) Leave(e *Endpoint, p *Parting) {
	c := &tx.g.connections
	e.removeProducers(tx)
	for _, to := range e.temporaries.All() {
		deleteTemporary(tx, to)
	}
	if e.DeleteWill(tx); p.Listed {
		c.departures.latest.add(p.Departure)
	}
	if delete(c.endpoints, e.ID); e.Login.Bridge != "" {
		c.bridges--
	}
	tx.g.charge(e.names(), -1)
	if e.left.Store(true); e.Session != nil {
		e.Session.leave(tx, e, p)
	}
	if p.Listed && e.Login.Bridge == "" && e.Session.Queue(tx.View) == nil {
		c.departures.saveSoon(tx.g, p.Departure)
	}
	if tx.drained = len(c.endpoints) == 0; tx.drained && c.closing != nil {
		c.departures.save(tx)
	}
}

// Evict closes the connections for which cause gives one, and returns their number.
func (v View) Evict(cause func(*Login) error) (count int) {
	for _, e := range sortedByID(v.g.connections.endpoints) {
		if err := cause(&e.Login); err != nil {
			e.Evict(err)
			count++
		}
	}
	return count
}

// Logins yields those of the connections, in no order.
func (v View) Logins(yield func(*Login) bool) {
	for _, e := range v.g.connections.endpoints {
		if !yield(&e.Login) {
			return
		}
	}
}

// Draining says why the group takes no more connections, or is nil.
func (v View) Draining() error { return v.g.connections.closing }

// Drain refuses new connections and closes the present ones, for this cause.
// It calls done when the last has left, with all that it had sent committed.
func (g *Group) Drain(cause error, done func()) {
	g.Update(nil, g.connections.departures.save)
	g.withLock(func() {
		g.connections.closing, g.connections.onDrained = cause, append(g.connections.onDrained, done)
		g.checkDrained()
		View{g}.Evict(func(*Login) error { return cause })
	})
}

func (g *Group) checkDrained() {
	if c := &g.connections; len(c.endpoints) == 0 {
		for _, done := range c.onDrained {
			g.Barrier(func(error) { done() })
		}
		c.onDrained = nil
	}
}
