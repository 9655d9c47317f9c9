package actors

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"go.uber.org/zap"

	"actormq/actors/mail"
	"actormq/internal/message"
)

// Forever is the expiry of a session that never ends by itself.
const Forever time.Duration = math.MaxInt64

// SessionOptions say what becomes of an MQTT client's stored session.
type SessionOptions struct {
	Fresh  bool          // discard the one there is
	Expiry time.Duration // how long it outlives the connection: 0 to Forever
}

// session is a client id: who has it, who wants it, and what is stored under it.
// The group's lock guards it, so it outlives its actor.
type session struct {
	id      string
	ref     *mail.Ref
	box     *box
	owner   *Client
	claims  []*Client
	asked   bool // the owner has been told to leave
	willing bool // a delayed will is on its way, and the next connection has to wait
	last    Departure
	// Takeovers in quick succession mean that two devices share the id.
	takeovers    int
	takenOverAt  int64
	rivalAddress string
}

// Departure is how a client id's last connection ended.
type Departure struct {
	At       int64 // epoch ms; 0 if none has in this run
	Cause    string
	Protocol string
	User     string
	Address  string
	Dropped  int64
}

// claimsChanged tells a session that a connection has come or gone.
type claimsChanged struct{ mail.Stamp }

func (g *Group) session(id string) *session {
	s := g.sessions[id]
	if s == nil {
		s = &session{id: id}
		s.ref = g.ref.Child("session", "sessions", id, func() mail.Behavior { return &sessionActor{group: g, session: s} })
		g.sessions[id] = s
	}
	return s
}

// contested is a refusal on account of another connection, which may have closed without our knowing yet.
type contested struct{ error }

func (e contested) Unwrap() error { return e.error }

const whyUserGone = "its user was deleted, and another took its name"

// resumes reports whether the client's login would carry on with this stored session.
func (c *Client) resumes(b *box) bool {
	return c.login.Session != nil && !c.login.Session.Fresh && b.belongsTo(c.login.User)
}

// claim puts a client in line for its client id.
func (g *Group) claim(c *Client) error {
	login := &c.login
	s := g.session(login.ClientID)
	rival := s.owner
	if len(s.claims) > 0 {
		rival = s.claims[len(s.claims)-1]
	}
	live := rival != nil && !rival.closing
	errOthers := func() error {
		return fmt.Errorf("%w: the client id %q belongs to another user", ErrDenied, login.ClientID)
	}
	switch {
	case s.box != nil && !s.box.belongsTo(login.User) && knows(login.Access, s.box.user):
		return errOthers()
	case live && rival.login.User != login.User:
		return contested{errOthers()}
	case live && login.Session == nil && (login.ConnectionID == "" || login.ConnectionID != rival.login.ConnectionID):
		return contested{fmt.Errorf("%w: %q", ErrClientIDInUse, login.ClientID)}
	}
	if login.Session != nil {
		c.expiry = login.Session.Expiry
	}
	c.session, s.claims = s, append(s.claims, c)
	s.ref.Send(&claimsChanged{})
	return nil
}

// belongsTo lets a user adopt what was made before there were logins.
func (b *box) belongsTo(user string) bool { return b.user == "" || b.user == user }

// SetSessionExpiry changes how long the session outlives this connection.
func (c *Client) SetSessionExpiry(expiry time.Duration) {
	c.group.mu.Lock()
	defer c.group.unlock()
	c.expiry = expiry
}

// sessionActor hands a client id from connection to connection, one at a time,
// and keeps the box of a stored session.
type sessionActor struct {
	group          *Group
	session        *session
	keeper         *keeper // nil without a box
	owned, mayRest bool
}

// Start implements mail.Behavior.
func (a *sessionActor) Start() { a.advance() }

// Receive implements mail.Behavior.
func (a *sessionActor) Receive(letter mail.Letter) {
	switch m := letter.(type) {
	case *claimsChanged:
		a.advance()
		return
	case *review:
		a.advance()
	case *task:
		if a.keeper == nil {
			m.done(0, errBoxDeleted)
		}
	}
	if a.keeper != nil {
		a.keeper.Receive(letter)
	}
}

// Flush implements mail.Behavior.
func (a *sessionActor) Flush() {
	if a.keeper != nil {
		a.keeper.Flush()
	}
	if may := !a.owned && (a.keeper == nil || a.keeper.backlog.Idle()); may != a.mayRest {
		a.mayRest = may
		a.session.ref.MayRest(may)
	}
	if !a.owned && a.keeper == nil && len(a.session.id) > freeNameBytes { // nothing is charged for the name any more
		a.session.ref.Rest()
	}
}

// Failed implements mail.Mourner.
func (a *sessionActor) Failed(inHand mail.Letter) {
	if a.keeper != nil {
		a.keeper.Failed(inHand)
	}
}

// Rested implements mail.Sleeper.
func (a *sessionActor) Rested() {
	g, s := a.group, a.session
	g.mu.Lock()
	defer g.unlock()
	if s.box == nil && s.owner == nil && len(s.claims) == 0 && g.sessions[s.id] == s {
		delete(g.sessions, s.id)
	}
}

// advance moves the client id on as far as it can go. It works from the session's
// record alone, so a successor picks up wherever its predecessor stopped.
func (a *sessionActor) advance() {
	g, s := a.group, a.session
	var b *box
	var will *message.Message
	var admitted func()
	g.update(nil, func(c *change) {
		if s.owner != nil && s.owner.left {
			c.release(s)
		}
		s.claims = slices.DeleteFunc(s.claims, func(claim *Client) bool { return claim.left })
		switch {
		case s.owner != nil:
			if len(s.claims) > 0 && !s.asked {
				c.takeOver(s)
			}
		case s.willing:
		case s.willIsDue(c.now):
			will, s.willing = s.box.will, true
		case len(s.claims) > 0:
			admitted = c.admitClaim(s)
		}
		b, a.owned = s.box, s.owner != nil
	})
	if will != nil {
		a.publishWill(b, will)
	}
	if admitted != nil {
		admitted()
		a.advance() // another may be waiting already
		return
	}
	if a.keeper != nil && a.keeper.box != b {
		a.keeper.stop()
		a.keeper = nil
	}
	if a.keeper == nil && b != nil {
		a.keeper = &keeper{group: g, box: b}
		a.keeper.Start()
	}
}

// release ends the last owner's time.
func (c *change) release(s *session) {
	owner := s.owner
	s.owner, s.asked = nil, false
	s.last = owner.departure(c.now)
	owner.deleteWill(c)
	b := s.box
	if b == nil || owner.login.Session == nil {
		return
	}
	if owner.expiry == 0 {
		c.deleteBox(b, "its session ended")
		return
	}
	b.online, b.lastSeen, b.expiry = false, c.now, owner.expiry
	if will := owner.lateWill; will != nil {
		b.will, b.willDue = will.Msg, c.now+will.Delay.Milliseconds()
	}
	c.saveBox(b)
	if b.will != nil || b.endsAt() != 0 {
		s.ref.Send(&review{})
	}
}

const (
	flapWindowMillis = 60_000
	flapTakeovers    = 3
)

func (c *change) takeOver(s *session) {
	s.asked = true
	s.owner.evict(ErrTakenOver)
	if s.owner.closing {
		return
	}
	if c.now-s.takenOverAt > flapWindowMillis {
		s.takeovers = 0
	}
	s.takeovers, s.takenOverAt, s.rivalAddress = s.takeovers+1, c.now, s.owner.login.Address
	if s.takeovers == flapTakeovers || s.takeovers%1000 == 0 {
		c.group.log.Warn("two devices seem to share one client id, and keep evicting each other",
			zap.String("client", s.id), zap.Int("takeovers", s.takeovers),
			zap.Strings("addresses", []string{s.owner.login.Address, s.claims[0].login.Address}))
	}
}

// admitClaim gives the client id to the first in line. What it returns
// welcomes that client, and is to be called once the change is submitted.
func (c *change) admitClaim(s *session) func() {
	g, client := c.group, s.claims[0]
	s.owner, s.claims = client, slices.Delete(s.claims, 0, 1)
	greet := func(w Welcome, err error) { client.ref.Send(&welcome{Welcome: w, err: err}) }
	afterSync := func() { g.store.Barrier(func(err error) { greet(Welcome{}, storeFailed(err)) }) }
	options := client.login.Session
	if client.storeWill(c); options == nil && client.storedWill != nil {
		return afterSync
	} else if options == nil {
		return func() { greet(Welcome{}, nil) }
	}
	if b := s.box; b != nil && !b.belongsTo(client.login.User) {
		c.deleteBox(b, whyUserGone)
	} else if b != nil && options.Fresh {
		c.deleteBox(b, "its client asked for a clean session")
	} else if b != nil && b.endsAt() != 0 && b.endsAt() <= c.now {
		c.deleteBox(b, "nobody came back for it in time")
	}
	resumed := s.box
	if s.box == nil && options.Expiry > 0 {
		if err := cmp.Or(g.maySubscribe(1), g.roomForRecords(costOfName(s.id))); err != nil {
			return func() { greet(Welcome{}, err) }
		}
		c.createBox(sessionBox, s.id, client.login.User)
	}
	if b := s.box; b != nil {
		b.online, b.expiry, b.user, b.will, b.willDue = true, options.Expiry, client.login.User, nil, 0
		c.saveBox(b)
	}
	switch {
	case resumed != nil:
		return func() {
			g.read(func(err error) {
				w := Welcome{SessionPresent: true}
				if err == nil {
					w.Marks, err = g.readMarks(resumed)
				}
				greet(w, storeFailed(err))
			})
		}
	case len(c.batch) > 0:
		return afterSync
	}
	return func() { greet(Welcome{}, nil) }
}
