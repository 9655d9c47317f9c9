package auth

import (
	"bytes"
	"sync"
	"time"

	"actormq/connectors/conn"
	"actormq/internal/base/host"
	"actormq/internal/server/password"
)

const (
	// maxWait keeps a check within the time that a client has to log in.
	maxWait = 8 * time.Second
	// The most checks that may wait: of one asker, of one group, and in all.
	maxPerAsker = 4096
	maxPerGroup = 2 * maxPerAsker
	maxWaiting  = 4 * maxPerGroup
)

// asker is who wants a password checked. The group and the user are empty unless they exist.
type asker struct{ group, user, host string }

type check struct {
	checker *password.Checker
	guess   []byte
	since   time.Time
	done    func(error)
}

// verifier runs the slow checks on at most half the processors. Groups take turns, and
// so do the askers within a group, so a storm of logins or guesses delays only its own kind.
type verifier struct {
	host    host.Host
	mu      sync.Mutex
	idle    int // workers that may yet be started
	waiting int
	groups  rota[string, groupQueue]
}

type groupQueue struct {
	waiting int
	askers  rota[asker, []check]
}

func newVerifier(h host.Host) *verifier {
	return &verifier{host: h, idle: max(1, host.ProcessorsOf(h)/2)}
}

// verify never blocks. It calls done once, with nil, conn.ErrBadLogin or conn.ErrBusy.
func (v *verifier) verify(who asker, checker *password.Checker, guess []byte, done func(error)) {
	switch {
	case len(guess) > password.MaxBytes:
		done(conn.ErrBadLogin)
	case checker.Remembers(guess):
		done(nil)
	case !v.enqueue(who, check{checker, bytes.Clone(guess), v.host.Now(), done}):
		done(conn.ErrBusy)
	}
}

func (v *verifier) enqueue(who asker, c check) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	// A group with nothing waiting always gets a place.
	if group := v.groups.members[who.group]; group != nil {
		checks := group.askers.members[who]
		if v.waiting >= maxWaiting || group.waiting >= maxPerGroup || checks != nil && len(*checks) >= maxPerAsker {
			return false
		}
	}
	group := v.groups.join(who.group)
	checks := group.askers.join(who)
	*checks = append(*checks, c)
	group.waiting++
	v.waiting++
	if v.idle > 0 {
		v.idle--
		v.host.Go(v.work)
	}
	return true
}

func (v *verifier) dequeue() (c check, ok bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.waiting == 0 {
		v.idle++
		return c, false
	}
	v.waiting--
	v.groups.serve(func(group *groupQueue) bool {
		group.askers.serve(func(checks *[]check) bool {
			c, (*checks)[0] = (*checks)[0], check{}
			*checks = (*checks)[1:]
			return len(*checks) > 0
		})
		group.waiting--
		return group.waiting > 0
	})
	return c, true
}

func (v *verifier) work() {
	for c, ok := v.dequeue(); ok; c, ok = v.dequeue() {
		start := v.host.Now()
		switch {
		case start.Sub(c.since) > maxWait:
			c.done(conn.ErrBusy)
		case c.checker.Accepts(c.guess):
			c.done(nil)
		default:
			c.done(conn.ErrBadLogin)
			v.host.AfterFunc(v.host.Now().Sub(start), v.work) // wrong guesses get half of a worker's time at most
			return
		}
	}
}

// rota serves its members in turn.
type rota[Key comparable, Member any] struct {
	members map[Key]*Member
	order   []Key
}

// join returns the member with this key, adding it at the back if it is new.
func (r *rota[Key, Member]) join(key Key) *Member {
	if r.members == nil {
		r.members = map[Key]*Member{}
	}
	if r.members[key] == nil {
		r.members[key], r.order = new(Member), append(r.order, key)
	}
	return r.members[key]
}

// serve gives the first member its turn. It goes to the back if turn reports that it has more to do, or else leaves.
func (r *rota[Key, Member]) serve(turn func(*Member) (more bool)) {
	key := r.order[0]
	if r.order = r.order[1:]; turn(r.members[key]) {
		r.order = append(r.order, key)
	} else {
		delete(r.members, key)
	}
}
