package conn

import (
	"errors"
	"io"

	"actormq/actors"
)

// RefuseLogin accounts for a login that does not get as far as its group. Only a protocol that refuses one by itself has to call it.
func (c *Conn) RefuseLogin(user, clientID string, cause error) {
	c.clientID = clientID
	c.reportLogin("", user, cause, &Credentials{User: user, ClientID: clientID, Protocol: c.name, Peer: c.Peer()})
}

// reportStranger accounts for a client that is closed before it has offered a login.
func (c *Conn) reportStranger(cause error) {
	if cause != nil && c.client == nil && !c.relaying && !errors.Is(cause, io.EOF) && !errors.Is(cause, actors.ErrShutdown) {
		c.reportLogin("", "", cause, nil)
	}
}

func (c *Conn) reportLogin(group, user string, cause error, credentials *Credentials) {
	if c.server.Refused == nil || c.reported || errors.Is(cause, actors.ErrGroupMoved) { // it is only sent elsewhere
		return
	}
	peer := c.Peer()
	if c.reported = true; group == "" {
		group = peer.Group
	}
	c.server.Refused(actors.Refusal{
		Kind: actors.RefusalKind{Request: actors.LoggingIn, Reason: ReasonFor(cause)}, At: c.Now().UnixMilli(), Cause: cause.Error(),
		Group: group, Client: c.clientID, User: user, Protocol: c.name, Listener: peer.Listener, Address: peer.Address,
	}, credentials)
}

// ReasonFor gives the reason under which a refused login is counted.
func ReasonFor(cause error) string {
	switch {
	case errors.Is(cause, ErrBadLogin):
		return "bad-login"
	case errors.Is(cause, ErrBusy):
		return "busy"
	case errors.Is(cause, ErrSilent):
		return "silent"
	}
	return actors.ReasonFor(cause)
}
