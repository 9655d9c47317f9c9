package state

import (
	"fmt"
	"slices"

	"go.uber.org/zap"

	"actormq/actors/internal/errs"
	"actormq/actors/internal/policy"
	"actormq/actors/internal/record"
	"actormq/internal/base/rare"
)

// A client id passes from connection to connection, one at a time. Each step of that changes the stored session too,
// so whoever causes it takes it in its own Txn, and a login or a logout waits for no actor.

// contestMillis is how long a claim waits for a connection that is in its way. The
// client may have closed that one just now, and its end is then on the way.
const contestMillis = 1000

// contest is who wants a client id and cannot have it yet.
type contest struct {
	unjudged       []*Endpoint
	line           []*Endpoint // accepted, in the order in which they get the id
	evicted        bool        // the owner has been told to leave
	publishingWill bool        // a delayed will is on its way, and the next connection has to wait
	alarm          Alarm
	Rivalry
}

// Rivalry is the latest run of takeovers of a client id.
type Rivalry struct {
	Takeovers    int
	TakenOverAt  int64
	RivalAddress string
}

func (s *Session) contested() *contest {
	if s.contest == nil {
		s.contest = new(contest)
	}
	return s.contest
}

func (s *Session) ownedBy(user string) bool {
	return s.owner != nil && s.owner.Login.User == user && !s.owner.Closing()
}

// claim asks for the id. The connection is sent a Welcome, now or later.
func (s *Session) claim(tx *Txn, e *Endpoint) {
	if s.connections > 1 || s.hasWill() {
		c := s.contested()
		c.unjudged = append(c.unjudged, e)
		s.advance(tx)
	} else if _, err := s.objection(tx.g, &e.Login); err != nil {
		e.welcome(Welcome{Err: err, Refused: true})
	} else {
		tx.g.Traffic.Logins.Add(1)
		s.admit(tx, e)
	}
}

func (s *Session) hasWill() bool { return s.queue != nil && s.queue.attributes.Will != nil }

// advance moves the client id on as far as it can go.
func (s *Session) advance(tx *Txn) {
	if s.contest == nil && !s.hasWill() {
		return
	}
	c := s.contested()
	c.unjudged = slices.DeleteFunc(c.unjudged, func(e *Endpoint) bool { return s.judge(tx, e) })
	if c.publishingWill = c.publishingWill && s.hasWill(); s.owner == nil && !c.publishingWill {
		if s.willIsDue(tx) {
			s.publishWill(tx)
		} else if len(c.line) > 0 {
			next := c.line[0]
			c.line = slices.Delete(c.line, 0, 1)
			s.admit(tx, next)
		}
	}
	if s.owner != nil && len(c.line) > 0 && !c.evicted {
		s.takeOver(tx)
	}
}

// judge puts a claim in line or refuses it, and reports whether it has done either.
func (s *Session) judge(tx *Txn, e *Endpoint) bool {
	contested, err := s.objection(tx.g, &e.Login)
	switch until := e.Since + contestMillis; {
	case contested && tx.Now < until:
		rare.ClaimContested.Reach(tx.g.Host)
		s.contest.alarm.Set(tx.g.Host, s.Ref, until)
		return false
	case err != nil:
		e.welcome(Welcome{Err: err, Refused: true})
	default:
		s.contest.line = append(s.contest.line, e)
		tx.g.Traffic.Logins.Add(1)
	}
	return true
}

// objection says why a login may not have the id, and whether that is on account of another connection.
func (s *Session) objection(g *Group, login *Login) (contested bool, _ error) {
	anothers := func() error {
		return fmt.Errorf("%w: the client id %q belongs to another user", errs.ErrDenied, login.ClientID)
	}
	if q := s.queue; q != nil && !q.attributes.BelongsTo(login.User) && policy.Knows(login.Access, q.attributes.User) {
		return false, anothers()
	}
	if q := s.queue; login.Session != nil && (q == nil || q.attributes.User != login.User) {
		if err := g.Settings().MayTake(login.ClientID, "", login.Access); err != nil {
			return false, err
		}
	}
	rival := s.owner
	if c := s.contest; c != nil && len(c.line) > 0 {
		rival = c.line[len(c.line)-1]
	}
	if rival == nil || rival.Closing() {
		return false, nil
	}
	switch other := &rival.Login; {
	case other.User != login.User:
		return true, anothers()
	case login.Session == nil && (login.ConnectionID == "" || login.ConnectionID != other.ConnectionID):
		return true, fmt.Errorf("%w: %q", errs.ErrClientIDInUse, login.ClientID)
	}
	return false, nil
}

func (s *Session) takeOver(tx *Txn) {
	c := s.contest
	c.evicted = true
	if s.owner.Evict(errs.ErrTakenOver); s.owner.Closing() {
		return
	}
	if tx.Now-c.TakenOverAt > FlapWindowMillis {
		c.Takeovers = 0
	}
	c.Rivalry = Rivalry{c.Takeovers + 1, tx.Now, s.owner.Login.Address}
	if c.Takeovers == FlapTakeovers || c.Takeovers%1000 == 0 {
		tx.g.Log.Warn("two devices seem to share one client id, and keep evicting each other",
			zap.String("client", s.ID), zap.Int("takeovers", c.Takeovers),
			zap.Strings("addresses", []string{s.owner.Login.Address, c.line[0].Login.Address}))
	}
}

// willIsDue reports whether a delayed will's time has come, its session is about to end,
// or the client id is about to go to a connection that does not resume the session.
func (s *Session) willIsDue(tx *Txn) bool {
	if !s.hasWill() {
		return false
	}
	stored, end := &s.queue.attributes, s.queue.EndsAt(tx.View)
	if line := s.contest.line; len(line) > 0 {
		if next := &line[0].Login; next.Session == nil || next.Session.Fresh || !stored.BelongsTo(next.User) {
			return true
		}
	}
	return stored.WillDue <= tx.Now || end != 0 && end <= tx.Now
}

func (s *Session) publishWill(tx *Txn) {
	g, will := tx.g, publishWill{msg: s.queue.attributes.Will, delayedIn: s.queue}.send()
	s.contest.publishingWill, will.Done = true, func(error) { s.Ref.Send(&Review{}) }
	g.Host.Go(func() { g.System.Post(will) })
}

// admit gives the client id to a connection, and welcomes it once all that the welcome rests on is on disk.
func (s *Session) admit(tx *Txn, e *Endpoint) {
	g, login := tx.g, &e.Login
	if s.owner = e; len(g.sessions) <= g.Broker.EagerActors {
		s.Ref.Activate()
	}
	e.StoreWill(tx)
	var resumed *Queue
	if login.Session != nil {
		resumed = s.resumable(tx, login)
		if err := s.open(tx, login); err != nil {
			e.welcome(Welcome{Err: err})
			return
		}
	}
	if resumed == nil || !g.hasHandshakes {
		e.welcomeAfter(tx, resumed != nil)
		return
	}
	tx.then = append(tx.then, func() {
		g.Read(func(err error) {
			var handshakes []record.Handshake
			if err == nil {
				var latest int64
				handshakes, latest, err = g.Store.Handshakes(resumed.Identity)
				g.withLock(func() { g.resumedHandshake = max(g.resumedHandshake, latest) })
			}
			e.welcome(Welcome{Resumed: true, Handshakes: handshakes, Err: errs.Store(err)})
		})
	})
}

func (e *Endpoint) welcome(w Welcome) {
	w.Endpoint = e
	e.Mailbox.Send(&w)
}

// welcomeAfter welcomes the connection once the Txn, if it stores anything, is on disk.
func (e *Endpoint) welcomeAfter(tx *Txn, resumed bool) {
	if !tx.Writes() && !tx.g.Broker.Replicated {
		e.welcome(Welcome{Resumed: resumed})
		return
	}
	tx.then = append(tx.then, func() { tx.g.Barrier(func(err error) { e.welcome(Welcome{Resumed: resumed, Err: errs.Store(err)}) }) })
}

// resumable returns the stored session that a login carries on with. One that it does not is deleted.
func (s *Session) resumable(tx *Txn, login *Login) *Queue {
	q := s.queue
	if q == nil {
		return nil
	}
	switch end := q.EndsAt(tx.View); {
	case !q.attributes.BelongsTo(login.User):
		q.Delete(tx, WhyUserGone)
	case login.Session.Fresh:
		q.Delete(tx, "its client asked for a clean session")
	case end != 0 && end <= tx.Now:
		q.Delete(tx, "nobody came back for it in time")
	}
	return s.queue
}

// leave takes a connection that has ended out of the line or, if it had the id, passes that on.
func (s *Session) leave(tx *Txn, e *Endpoint, p *Parting) {
	s.connections--
	if c := s.contest; c != nil {
		c.unjudged, c.line, c.evicted = without(c.unjudged, e), without(c.line, e), c.evicted && s.owner != e
	}
	if s.owner == e {
		if s.owner = nil; e.Login.Session != nil {
			s.close(tx, p)
		}
	}
	s.advance(tx)
	s.unloadIfUnused(tx)
}
