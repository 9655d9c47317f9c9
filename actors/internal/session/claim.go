package session

import (
	"cmp"
	"fmt"
	"slices"

	"go.uber.org/zap"

	"actormq/actors/internal/errs"
	"actormq/actors/internal/policy"
	"actormq/actors/internal/record"
	"actormq/actors/internal/state"
	"actormq/internal/base/rare"
)

// contestMillis is how long a claim waits for a connection that is in its way. The
// client may have closed that one just now, and its end is then on the way.
const contestMillis = 1000

// judge puts a claim in line or refuses it, and reports whether it has done either.
func (a *actor) judge(tx *state.Txn, c *Claim) bool {
	contested, err := a.objection(tx.View, &c.Endpoint.Login)
	if c.contestedUntil = cmp.Or(c.contestedUntil, tx.Now+contestMillis); contested && tx.Now < c.contestedUntil {
		rare.ClaimContested.Reach()
		a.alarm.Set(a.group.Host, a.session.Ref, c.contestedUntil)
		return false
	}
	if err != nil {
		c.answer(Welcome{Err: err, Refused: true})
	} else {
		a.line = append(a.line, c)
		a.group.Traffic.Logins.Add(1)
	}
	return true
}

// objection says why a login may not have the id, and whether that is on account of another connection.
func (a *actor) objection(v state.View, login *state.Login) (contested bool, _ error) {
	anothers := func() error {
		return fmt.Errorf("%w: the client id %q belongs to another user", errs.ErrDenied, login.ClientID)
	}
	if q := a.session.Queue(v); q != nil {
		if stored := q.Status(v); !stored.BelongsTo(login.User) && policy.Knows(login.Access, stored.User) {
			return false, anothers()
		}
	}
	rival := a.owner
	if len(a.line) > 0 {
		rival = a.line[len(a.line)-1]
	}
	if rival == nil || rival.Endpoint.Closing() {
		return false, nil
	}
	switch other := &rival.Endpoint.Login; {
	case other.User != login.User:
		return true, anothers()
	case login.Session == nil && (login.ConnectionID == "" || login.ConnectionID != other.ConnectionID):
		return true, fmt.Errorf("%w: %q", errs.ErrClientIDInUse, login.ClientID)
	}
	return false, nil
}

func (c *Claim) answer(w Welcome) {
	w.Endpoint = c.Endpoint
	c.Endpoint.Mailbox.Send(&w)
}

func (a *actor) takeOver(now int64) {
	owner, s := a.owner.Endpoint, &a.status
	a.evicted = true
	if owner.Evict(errs.ErrTakenOver); owner.Closing() {
		return
	}
	if now-s.TakenOverAt > state.FlapWindowMillis {
		s.Takeovers = 0
	}
	s.Takeovers, s.TakenOverAt, s.RivalAddress = s.Takeovers+1, now, owner.Login.Address
	if a.publishStatus(); s.Takeovers == state.FlapTakeovers || s.Takeovers%1000 == 0 {
		a.group.Log.Warn("two devices seem to share one client id, and keep evicting each other",
			zap.String("client", a.session.ID), zap.Int("takeovers", s.Takeovers),
			zap.Strings("addresses", []string{owner.Login.Address, a.line[0].Endpoint.Login.Address}))
	}
}

// release ends the last owner's time.
func (a *actor) release(tx *state.Txn) {
	owner := a.owner
	a.owner, a.evicted, a.status.Owner, a.status.Last = nil, false, nil, owner.Departure
	a.publishStatus()
	if owner.Endpoint.DeleteWill(tx); owner.Endpoint.Login.Session != nil {
		a.session.Close(tx, owner.Expiry, owner.Will)
	}
}

// admit gives the client id to the first in line. What it returns welcomes that client, once the Txn is submitted.
func (a *actor) admit(tx *state.Txn) func() {
	g, c := a.group, a.line[0]
	a.owner, a.line, a.status.Owner = c, slices.Delete(a.line, 0, 1), c.Endpoint
	a.publishStatus()
	c.Endpoint.StoreWill(tx)
	var resumed *state.Queue
	if login := &c.Endpoint.Login; login.Session != nil {
		resumed = a.resumable(tx, login)
		if err := a.session.Open(tx, login.User, login.Session.Expiry); err != nil {
			return func() { c.answer(Welcome{Err: err}) }
		}
	}
	switch {
	case resumed != nil:
		return func() {
			g.Read(func(err error) {
				var handshakes []record.Handshake
				if err == nil {
					handshakes, err = g.Store.Handshakes(resumed.Identity)
				}
				c.answer(Welcome{Resumed: true, Handshakes: handshakes, Err: errs.Store(err)})
			})
		}
	case tx.Writes():
		return func() { g.Barrier(func(err error) { c.answer(Welcome{Err: errs.Store(err)}) }) }
	}
	return func() { c.answer(Welcome{}) }
}

// resumable returns the stored session that a login carries on with. One that it does not is deleted.
func (a *actor) resumable(tx *state.Txn, login *state.Login) *state.Queue {
	q := a.session.Queue(tx.View)
	if q == nil {
		return nil
	}
	switch stored, end := q.Status(tx.View), q.EndsAt(tx.View); {
	case !stored.BelongsTo(login.User):
		q.Delete(tx, state.WhyUserGone)
	case login.Session.Fresh:
		q.Delete(tx, "its client asked for a clean session")
	case end != 0 && end <= tx.Now:
		q.Delete(tx, "nobody came back for it in time")
	}
	return a.session.Queue(tx.View)
}
