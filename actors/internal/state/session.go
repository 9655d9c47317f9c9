package state

import (
	"cmp"

	"actormq/actors/internal/record"
	"actormq/actors/mail"
)

// Takeovers in this number, with no pause as long as this between them, mean that two devices share an id.
const (
	FlapTakeovers    = 3
	FlapWindowMillis = 60_000
)

// Session is a client id that is in use: it is connected, or its stored session is not cold.
type Session struct {
	ID  string
	Ref *mail.Ref

	queue       *Queue
	owner       *Endpoint // nil while nobody has the id
	contest     *contest  // nil until two connections, or a connection and a will, have met
	connections int32     // that have entered under this id
	listed      bool      // among the idle ones
	unloaded    bool
}

// session returns the one with this client id, loading or making it if need be.
func (g *Group) session(id string) *Session {
	if g.sessionQueue(id); g.sessions[id] == nil {
		return g.newSession(id)
	}
	return g.sessions[id]
}

func (g *Group) newSession(id string) *Session {
	s := &Session{ID: id}
	s.Ref, g.sessions[id] = g.supervisor.Child("session", "sessions", id, g.Broker.Actors.Session(g, s)), s
	return s
}

// sessionQueue returns the queue of the stored session with this client id, loading it if need be, or nil.
func (g *Group) sessionQueue(id string) *Queue {
	if s := g.sessions[id]; s != nil {
		return s.queue
	}
	if row := g.catalog.Session(id); row != 0 {
		return g.loadQueue(row)
	}
	return nil
}

// Queue returns the stored session's, or nil. The session may be nil.
func (s *Session) Queue(View) *Queue {
	if s == nil {
		return nil
	}
	return s.queue
}

// SessionStatus is who has a client id, and who has had it.
type SessionStatus struct {
	Owner *Endpoint // nil while nobody has the id
	Rivalry
}

// SessionStatus returns that of a client id.
func (v View) SessionStatus(clientID string) (status SessionStatus) {
	if s := v.g.sessions[clientID]; s != nil {
		if status.Owner = s.owner; s.contest != nil {
			status.Rivalry = s.contest.Rivalry
		}
	}
	return status
}

// HasLongName reports whether its name takes memory that only a connection or a queue is charged for.
func (s *Session) HasLongName() bool { return len(s.ID) > freeNameBytes }

// Review is for the session's actor. It does what has fallen due, and returns the queue to dispatch, if any.
func (s *Session) Review(tx *Txn) *Queue {
	if s.unloaded { // a late letter has started the actor, and may have been meant for the session's next objects
		tx.g.reviewBy(tx.g.catalog.Session(s.ID), tx.Now)
		return nil
	}
	if s.contest != nil {
		s.contest.alarm.Clear()
	}
	s.advance(tx)
	return s.queue
}

// Passivated is told when its actor has stopped for being idle, and when that wants to run again, or 0.
func (s *Session) Passivated(tx *Txn, until int64) {
	if until != 0 {
		tx.g.reviewBy(tx.g.catalog.Session(s.ID), until)
	}
	s.unloadIfUnused(tx)
}

func (s *Session) unloadIfUnused(tx *Txn) {
	switch {
	case s.connections > 0 || s.unloaded:
	case s.queue == nil && !s.Ref.Active() && (s.HasLongName() || !s.inUse(tx.Now)):
		s.unload(tx)
	default:
		tx.g.mayUnload(s)
	}
}

// open marks the stored session as connected, and cancels its delayed will. Without one, it stores one unless the login's expiry is 0.
func (s *Session) open(tx *Txn, login *Login) error {
	g, user, expiry := tx.g, login.User, login.Session.Expiry
	if s.queue == nil && expiry > 0 {
		if err := cmp.Or(g.limits.maySubscribe(1), g.limits.roomForRecords(costOfName(s.ID))); err != nil {
			return err
		}
		tx.createQueue(record.SessionQueue, s.ID, user)
	}
	if q := s.queue; q != nil {
		a := &q.attributes
		if wasCutOff(a) {
			a.Departure = string(new(g.cutOff(s.ID, a)).Encode(a.User))
		}
		a.Address = login.Address
		a.Online, a.LastSeen, a.Expiry, a.User, a.Will, a.WillDue = true, tx.Now, expiry, user, nil, 0
		if starts := g.counters.Starts; len(starts) > 0 { // the clock may have been set back
			a.LastSeen = max(a.LastSeen, starts[len(starts)-1])
		}
		q.save(tx)
	}
	return nil
}

// close undoes open.
func (s *Session) close(tx *Txn, p *Parting) {
	q := s.queue
	if q == nil {
		return
	}
	if p.Expiry == 0 {
		q.Delete(tx, "its session ended")
		return
	}
	a := &q.attributes
	a.Online, a.LastSeen, a.Expiry = false, tx.Now, p.Expiry
	a.Address, a.Departure = "", string(p.Departure.Encode(a.User))
	if p.Will != nil {
		a.Will, a.WillDue = p.Will.Msg, tx.Now+p.Will.Delay.Milliseconds()
	}
	q.save(tx)
	tx.g.reviewBy(q.row, record.Sooner(a.WillDue, q.EndsAt(tx.View)))
}

// SetHandshake stores or deletes a QoS 2 handshake in the connection's session, if that is a stored one.
func (e *Endpoint) SetHandshake(tx *Txn, h record.Handshake, set bool) {
	if e.Login.Session == nil || e.Session.queue == nil {
		return
	}
	if key := record.HandshakeKey(e.Session.queue.ID, h); set {
		tx.g.hasHandshakes = true
		tx.batch.Put(key, record.EncodeHandshake(max(tx.Now, tx.g.resumedHandshake+1), e.NextSerial()))
	} else {
		tx.batch.Delete(key)
	}
}
