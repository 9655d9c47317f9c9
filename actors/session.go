package actors

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"time"

	"go.uber.org/zap"

	"actormq/actors/backlog"
	"actormq/actors/mail"
	"actormq/internal/message"
	"actormq/internal/pack"
	"actormq/persistence"
	"actormq/persistence/keys"
)

// Forever is the expiry of a session that never ends by itself.
const Forever time.Duration = math.MaxInt64

// SessionOptions say what becomes of an MQTT client's stored session.
type SessionOptions struct {
	Fresh  bool          // discard the one there is
	Expiry time.Duration // how long it outlives the connection: 0 to Forever
}

// Mark is a number that a stored session remembers, for a QoS 2 handshake. It is never 0.
type Mark uint32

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

// claim puts a client in line for its client id.
func (g *Group) claim(c *Client) error {
	login := &c.login
	s := g.session(login.ClientID)
	rival := s.owner
	if len(s.claims) > 0 {
		rival = s.claims[len(s.claims)-1]
	}
	live := rival != nil && !rival.closing
	if live && rival.login.User != login.User || s.box != nil && !s.box.belongsTo(login.User) {
		return fmt.Errorf("%w: the client id %q belongs to another user", ErrDenied, login.ClientID)
	}
	if live && login.Session == nil && (login.ConnectionID == "" || login.ConnectionID != rival.login.ConnectionID) {
		return fmt.Errorf("%w: %q", ErrClientIDInUse, login.ClientID)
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
	defer c.group.mu.Unlock()
	c.expiry = expiry
}

// SetMark stores a mark in the client's session, if that is a stored one. It is written in
// one batch with the acknowledgements made since the last flush.
func (c *Client) SetMark(mark Mark) {
	c.writes = append(c.writes, func(ch *change) { c.writeMark(ch, mark, true) })
}

// ClearMark undoes SetMark, or a Send's Mark once that send is done.
func (c *Client) ClearMark(mark Mark) {
	c.writes = append(c.writes, func(ch *change) { c.writeMark(ch, mark, false) })
}

func (c *Client) writeMark(ch *change, mark Mark, set bool) {
	if c.login.Session == nil || c.session.box == nil {
		return
	}
	key := binary.BigEndian.AppendUint32(keys.Of(keys.Mark, c.session.box.id), uint32(mark))
	if set {
		// The value orders the marks.
		ch.batch.Put(key, pack.Uint(pack.Int([]byte{recordVersion}, ch.now), c.producer.serial.Add(1)))
	} else {
		ch.batch.Delete(key)
	}
}

// readMarks blocks on the disk.
func (g *Group) readMarks(b *box) ([]Mark, error) {
	records, err := g.store.Scan(persistence.Range{Prefix: keys.Of(keys.Mark, b.id)})
	slices.SortFunc(records, func(a, b persistence.Entry) int {
		first, second := newRecordReader(a.Value), newRecordReader(b.Value)
		return cmp.Or(cmp.Compare(first.Int(), second.Int()), cmp.Compare(first.Uint(), second.Uint()))
	})
	marks := make([]Mark, len(records))
	for i, record := range records {
		marks[i] = Mark(binary.BigEndian.Uint32(record.Key[len(record.Key)-4:]))
	}
	return marks, err
}

// leaveWill publishes the will as the client's last send, or leaves it with the session for later.
func (c *Client) leaveWill(will *Will) {
	g := c.group
	if !allows(c.login.Access, Write, will.Msg.To) {
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	delay, m := min(will.Delay, c.expiry), will.Msg.Clone()
	if c.session == nil || c.session.box == nil {
		delay = 0
	}
	due := g.now() + delay.Milliseconds()
	if c.producer.stamp(m, due); will.Lifetime > 0 {
		m.Expires = due + will.Lifetime.Milliseconds()
	}
	if delay > 0 {
		c.lateWill = &Will{Msg: m, Delay: delay}
	} else {
		c.enqueue(willSend(m))
	}
}

// willSend is not held at a limit, since the next connection waits for it. A refusal is recorded.
func willSend(m *message.Message) send {
	return send{msg: m, noWait: true, will: true, sendExtras: &sendExtras{otherwise: func(c *change) {
		c.record(m.To.String(), m, backlog.OverLimit, "a will found no room", "")
	}}}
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
	defer g.mu.Unlock()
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
		a.keeper.abandon(errBoxDeleted)
		a.keeper.box.alarm.clear()
		a.keeper = nil
	}
	if a.keeper == nil && b != nil {
		a.keeper = &keeper{group: g, box: b}
		a.keeper.Start()
	}
}

// willIsDue reports whether a delayed will's time has come, or its session is about to end.
func (s *session) willIsDue(now int64) bool {
	if s.box == nil || s.box.will == nil {
		return false
	}
	end := s.box.endsAt()
	return s.box.willDue <= now || end != 0 && end <= now ||
		len(s.claims) > 0 && s.claims[0].login.Session != nil && s.claims[0].login.Session.Fresh
}

func (a *sessionActor) publishWill(b *box, will *message.Message) {
	s, out := a.session, willSend(will)
	refused := out.otherwise
	out.also = func(c *change) {
		b.will, b.willDue, s.willing = nil, 0, false
		c.saveBox(b)
	}
	out.otherwise = func(c *change) { refused(c); out.also(c) }
	out.done = func(error) { s.ref.Send(&review{}) }
	a.group.system.post(out)
}

// release ends the last owner's time.
func (c *change) release(s *session) {
	owner := s.owner
	s.owner, s.asked = nil, false
	s.last = owner.departure(c.now)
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
	options := client.login.Session
	if options == nil {
		return func() { greet(Welcome{}, nil) }
	}
	if b := s.box; b != nil && options.Fresh {
		c.deleteBox(b, "its client asked for a clean session")
	} else if b != nil && b.endsAt() != 0 && b.endsAt() <= c.now {
		c.deleteBox(b, "nobody came back for it in time")
	}
	resumed := s.box
	if s.box == nil && options.Expiry > 0 {
		if err := cmp.Or(g.maySubscribe(1), g.roomForRecords()); err != nil {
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
		return func() { g.store.Barrier(func(err error) { greet(Welcome{}, storeFailed(err)) }) }
	}
	return func() { greet(Welcome{}, nil) }
}

// roomForRecords keeps new boxes off a disk that is full.
func (g *Group) roomForRecords() error {
	if err := g.broker.Store.Room(); err != nil {
		return fmt.Errorf("%w: %w", ErrQuota, err)
	}
	return nil
}
