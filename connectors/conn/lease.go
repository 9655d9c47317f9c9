package conn

import (
	"fmt"
	"time"

	"actormq/actors"
)

// Lease is an actors.Access that may hold only for a time, as a token does.
type Lease interface {
	actors.Expiring
	// Renew puts a new token in place of the one that the client logged in with. It calls done as Gate.Admit does.
	Renew(token []byte, done func(error))
}

// maxExpiryWait bounds how late a client is cut after the clock has been set forward.
const maxExpiryWait = time.Hour

// watchExpiry closes the connection when its login ends. It takes the place of the deadline to log in.
func (c *Conn) watchExpiry() {
	c.timers.endLogin()
	access := c.client.Access()
	lease, ok := access.(actors.Expiring)
	if !ok || lease.Expires().IsZero() {
		return
	}
	c.timers.login = c.AfterFunc(min(lease.Expires().Sub(c.Now()), maxExpiryWait), func() {
		if !c.loggedIn {
			return
		}
		if err := lease.Revoked(); err != nil && c.client.Access() == access {
			c.Close(err)
		} else {
			c.watchExpiry()
		}
	})
}

// Renew gives a client that has logged in a new token, and calls done. A refusal closes the connection. Reading pauses meanwhile.
func (c *Conn) Renew(token []byte, done func()) {
	lease, ok := c.client.Access().(Lease)
	if !ok {
		c.Close(fmt.Errorf("%w: the client did not log in with a token", actors.ErrDenied))
		return
	}
	c.admitting = true
	lease.Renew(token, func(err error) {
		c.ref.Send(&call{work: func() {
			if c.admitting = false; err != nil {
				c.reportLogin(c.client.Group().Name, c.client.User(), err, nil)
				c.Close(err)
				return
			}
			c.watchExpiry()
			done()
		}})
	})
}
