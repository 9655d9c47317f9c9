package state

import (
	"cmp"
	"sync/atomic"
	"time"

	"actormq/actors/internal/record"
	"actormq/actors/mail"
)

// Takeovers in this number, with no pause as long as this between them, mean that two devices share an id.
const (
	FlapTakeovers    = 3
	FlapWindowMillis = 60_000
)

// Session is a client id that is connected, or has a stored session. Who holds it is its actor's affair.
type Session struct {
	ID  string
	Ref *mail.Ref
	// Status is published by its actor, for operators. It is nil until it has had a connection in this run.
	Status atomic.Pointer[SessionStatus]

	queue       *Queue
	connections int // that have entered under this id
}

// SessionStatus never changes: its actor replaces it.
type SessionStatus struct {
	Owner        *Endpoint // nil while nobody has the id
	Last         Departure
	Takeovers    int
	TakenOverAt  int64
	RivalAddress string
}

func (g *Group) session(id string) *Session {
	s := g.sessions[id]
	if s == nil {
		s = &Session{ID: id}
		s.Ref = g.supervisor.Child("session", "sessions", id, g.Broker.Actors.Session(g, s))
		g.sessions[id] = s
	}
	return s
}

// Session returns the one with this client id, or nil.
func (v View) Session(id string) *Session { return v.g.sessions[id] }

func (s *Session) ownedBy(user string) bool {
	status := s.Status.Load()
	return status != nil && status.Owner != nil && status.Owner.Login.User == user && !status.Owner.Closing()
}

// Queue returns the stored session's, or nil. The session may be nil.
func (s *Session) Queue(View) *Queue {
	if s == nil {
		return nil
	}
	return s.queue
}

// HasLongName reports whether its name takes memory that only a connection or a queue is charged for.
func (s *Session) HasLongName() bool { return len(s.ID) > freeNameBytes }

// ForgetIfUnused is told when its actor has stopped for being idle.
func (s *Session) ForgetIfUnused(tx *Txn) {
	if g := tx.g; s.queue == nil && s.connections == 0 && g.sessions[s.ID] == s {
		delete(g.sessions, s.ID)
	}
}

// Open marks the stored session as connected, and cancels its delayed will. Without one, it stores one unless expiry is 0.
func (s *Session) Open(tx *Txn, user string, expiry time.Duration) error {
	if g := tx.g; s.queue == nil && expiry > 0 {
		if err := cmp.Or(g.limits.maySubscribe(1), g.limits.roomForRecords(costOfName(s.ID))); err != nil {
			return err
		}
		tx.createQueue(record.SessionQueue, s.ID, user)
	}
	if q := s.queue; q != nil {
		a := &q.attributes
		a.Online, a.Expiry, a.User, a.Will, a.WillDue = true, expiry, user, nil, 0
		q.save(tx)
	}
	return nil
}

// Close undoes Open. will, unless it is nil, is to be published after its delay.
func (s *Session) Close(tx *Txn, expiry time.Duration, will *record.Will) {
	q := s.queue
	if q == nil {
		return
	}
	if expiry == 0 {
		q.Delete(tx, "its session ended")
		return
	}
	a := &q.attributes
	a.Online, a.LastSeen, a.Expiry = false, tx.Now, expiry
	if will != nil {
		a.Will, a.WillDue = will.Msg, tx.Now+will.Delay.Milliseconds()
	}
	q.save(tx)
	if a.Will != nil || q.EndsAt(tx.View) != 0 {
		s.Ref.Send(&Review{})
	}
}

// SetHandshake stores or deletes a QoS 2 handshake in the connection's session, if that is a stored one.
func (e *Endpoint) SetHandshake(tx *Txn, h record.Handshake, set bool) {
	if e.Login.Session == nil || e.Session.queue == nil {
		return
	}
	if key := record.HandshakeKey(e.Session.queue.ID, h); set {
		tx.batch.Put(key, record.EncodeHandshake(tx.Now, e.NextSerial()))
	} else {
		tx.batch.Delete(key)
	}
}
