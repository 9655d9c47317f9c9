package conn

import (
	"errors"
	"fmt"

	"actormq/actors"
)

// ErrBadLogin says that a user name and password were not accepted.
var ErrBadLogin = errors.New("bad user name or password")

// ErrBusy says that too many logins are being checked; the client should try again.
var ErrBusy = errors.New("too many logins at once; try again")

// ErrLoginOutage says that the system which checks a group's logins has failed. It is an actors.ErrInternal, after which clients try again.
var ErrLoginOutage = fmt.Errorf("%w: the login service is unavailable", actors.ErrInternal)

// ErrCertificateRevoked is how a Socket ends whose client's certificate is on a revocation list.
var ErrCertificateRevoked = fmt.Errorf("%w: the certificate is revoked", actors.ErrDenied)

// Gate decides who a client is.
type Gate interface {
	// Admit never blocks. It calls done once, from any goroutine, perhaps before it returns.
	// A refusal wraps ErrBadLogin, ErrBusy, ErrLoginOutage or actors.ErrDenied.
	Admit(credentials Credentials, done func(Identity, error))
}

// Credentials are what a client offers, in any protocol.
type Credentials struct {
	User     string // GROUP:USER, USER, or empty
	Password []byte
	ClientID string
	Protocol string
	Peer     Peer
}

// Identity is an admitted client.
type Identity struct {
	Group  *actors.Group
	User   string // without the group; empty if anonymous
	Access actors.Access
	// AccessAs, if not nil, gives the rights under a client id that was not among the Credentials.
	AccessAs func(clientID string) actors.Access
	// Upstream, if not nil, leads to the node that serves the client, and takes the place of all the rest.
	Upstream Upstream
}

// OpenGate admits everyone to one group, with every right.
type OpenGate struct{ Group *actors.Group }

// Admit implements Gate.
func (g OpenGate) Admit(_ Credentials, done func(Identity, error)) {
	done(Identity{Group: g.Group}, nil)
}
