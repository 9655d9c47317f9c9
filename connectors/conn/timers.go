package conn

import (
	"errors"
	"fmt"
	"time"

	"actormq/internal/base/host"
)

// ErrSilent says that a client missed its keep-alive, or did not log in in time.
var ErrSilent = errors.New("the client was silent for too long")

// timers are a connection's deadlines. Traffic only sets a flag, and resets no timer.
type timers struct {
	login, watch, beat host.Timer
	silenceLimit       time.Duration
}

// AfterFunc runs work on the connection's actor when d has passed, unless the connection has closed.
// Work that was already due may still run after the timer is stopped.
func (c *Conn) AfterFunc(d time.Duration, work func()) host.Timer {
	ref := c.ref
	return c.server.Host.AfterFunc(d, func() { ref.Send(&call{work: work}) })
}

// ExpectEvery closes the connection once nothing has come for this long, or at most a quarter
// longer. Time in which the broker itself was not reading does not count. Call it once.
func (c *Conn) ExpectEvery(limit time.Duration) {
	if limit > 0 && !c.closed {
		c.timers.silenceLimit = limit
		c.timers.planLook(c)
	}
}

// silenceLooks is how many looks in a row must find that nothing has come.
const silenceLooks = 4

// planLook uses a letter of its own in place of a call, since every idle connection would keep that closure.
func (t *timers) planLook(c *Conn) {
	ref := c.ref
	c.heard, t.watch = false, c.server.Host.AfterFunc(t.silenceLimit/silenceLooks, func() { ref.Send(&lookDue{}) })
}

func (t *timers) look(c *Conn) {
	if c.silentLooks++; c.heard || c.input.blocked && c.piled < deafBytes {
		c.silentLooks = 0
	}
	if c.silentLooks < silenceLooks {
		t.planLook(c)
	} else {
		c.Close(fmt.Errorf("%w: nothing came for %s", ErrSilent, t.silenceLimit))
	}
}

// BeatEvery calls beat as needed for something to be written at least this often. Call it once.
func (c *Conn) BeatEvery(period time.Duration, beat func()) {
	t := &c.timers
	var look func()
	look = func() {
		if !c.spoke && c.unsent == 0 {
			beat()
			c.write()
		}
		c.spoke, t.beat = false, c.AfterFunc(period/2, look)
	}
	if period > 0 && !c.closed {
		t.beat = c.AfterFunc(period/2, look)
	}
}

// AllowLoginWithin replaces LoginTimeout, for a protocol whose clients connect well before they log in.
func (c *Conn) AllowLoginWithin(limit time.Duration) {
	c.timers.endLogin()
	c.timers.login = c.AfterFunc(limit, func() {
		if !c.loggedIn {
			c.Close(fmt.Errorf("%w: no login within %s", ErrSilent, limit))
		}
	})
}

func (t *timers) beginLogin(c *Conn) { c.AllowLoginWithin(LoginTimeout) }

func (t *timers) endLogin() {
	if t.login != nil {
		t.login.Stop()
		t.login = nil
	}
}

func (t *timers) stop() {
	for _, timer := range [...]host.Timer{t.login, t.watch, t.beat} {
		if timer != nil {
			timer.Stop()
		}
	}
}
