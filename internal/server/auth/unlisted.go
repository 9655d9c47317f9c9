package auth

import (
	"cmp"
	"fmt"
	"time"

	"actormq/actors"
	"actormq/connectors/conn"
	"actormq/internal/server/auth/external"
	"actormq/internal/server/directory"
)

// This file admits the users that another system vouches for.

// Services returns a group's, as its settings are now.
func (g *Gate) Services(group *directory.Group) external.Set {
	return group.Services.For(&group.State().Logins, external.Environment{Host: g.host, Log: g.Log, Group: group.Name})
}

// offersToken is true whatever the user name is, which then only picks the group.
func offersToken(group *directory.Group, password []byte) bool {
	return group.State().JWT.On() && external.IsToken(password)
}

// proveElsewhere reports whether the login is for another system to judge. A listed user's password is sent to none.
func (g *Gate) proveElsewhere(login *Login, c conn.Credentials, done func(*Login, error)) bool {
	state := login.group.State()
	if !state.External() {
		return false
	}
	services := g.Services(login.group)
	answer := func(grant *external.Grant, err error) {
		if err != nil {
			done(nil, err)
			return
		}
		login.user, login.gate = grant.User, g
		login.grant.Store(grant)
		done(login, nil)
	}
	isToken := services.Tokens != nil && external.IsToken(c.Password)
	if !isToken && (!services.TakesPasswords() || login.group.User(login.user) != nil || login.user == "" && len(c.Password) == 0) {
		return false
	}
	switch why := login.shutOut(state); {
	case why != "":
		done(nil, denied(why))
	case isToken:
		login.proof = byToken
		services.Tokens.Check(string(c.Password), answer)
	default:
		login.proof = byService
		q := external.Question{
			Group: login.group.Name, User: login.user, Password: string(c.Password), ClientID: c.ClientID,
			Protocol: c.Protocol, Transport: cmp.Or(c.Peer.Transport, "tcp"), Address: hostOf(c.Peer.Address),
		}
		if c.Peer.Certificate != nil {
			q.Certificate = c.Peer.Certificate.Subject.String()
		}
		services.Ask(q, answer)
	}
	return true
}

// lapsed says why another system's word no longer counts, or is empty.
func (l *Login) lapsed(grant *external.Grant, state *directory.State, isListed bool) string {
	switch {
	case isListed: // or it would have that user's sessions, and pass for it in rules and in messages
		return "the group lists a user of this name, which logs in only by its own password or certificate"
	case !grant.Trusted(&state.Logins):
		return "the group no longer trusts the key or service that vouched for this login"
	case grant.Expires.IsZero() || l.gate.host.Now().Before(grant.Expires):
		return ""
	case l.proof == byToken:
		return "the token has expired"
	}
	return "the login has expired"
}

// Expires implements actors.Expiring.
func (l *Login) Expires() time.Time {
	if grant := l.grant.Load(); grant != nil {
		return grant.Expires
	}
	return time.Time{}
}

// Renew implements conn.Lease.
func (l *Login) Renew(token []byte, done func(error)) {
	var tokens *external.Tokens
	if l.proof == byToken {
		tokens = l.gate.Services(l.group).Tokens
	}
	if tokens == nil {
		done(denied("only a login by token can be renewed"))
		return
	}
	tokens.Check(string(token), func(grant *external.Grant, err error) {
		if err == nil && grant.User != l.user {
			err = denied("the new token is another user's")
		} else if err == nil {
			l.grant.Store(grant)
			err = l.Revoked()
		}
		done(err)
	})
}

func denied(why string) error { return fmt.Errorf("%w: %s", actors.ErrDenied, why) }
