package auth

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"net/http"
	"reflect"
	"strings"
	"sync/atomic"

	"actormq/internal/server/auth/external"
	"actormq/internal/server/auth/session"
	"actormq/internal/server/config"
)

// This file says for how long a session of the console holds.

// Sessions is the part of a Gate that the console's log-in uses.
type Sessions struct {
	session.Table
	// Revoked, if set, is told of each session that has ended because its operator's rights have changed.
	Revoked func(session.Session)
	// CatchUp, if set, returns once the table has what the other nodes that are up know. Set it before the first request.
	CatchUp func(r *http.Request, unknown bool)

	settings    atomic.Pointer[consoleSettings]
	hadProvider atomic.Bool
}

type consoleSettings struct {
	config.Console
	provider *external.Provider // nil if there is none
}

// Configure puts the console's settings in force, and ends the sessions that they or the directory no longer allow.
func (g *Gate) Configure(console config.Console) {
	g.ReviewSessions() // or a longer timeout would bring back one that has just run out
	next := &consoleSettings{Console: console}
	if old := g.Sessions.settings.Load(); old != nil && reflect.DeepEqual(old.OIDC, console.OIDC) {
		next.provider = old.provider
	} else if console.OIDC.On() {
		next.provider = external.NewProvider(console.OIDC)
		g.Sessions.hadProvider.Store(true)
	}
	g.Sessions.settings.Store(next)
	g.ReviewSessions()
}

// HasAdmins reports whether the HTTP port needs a login. Once it does, it goes on doing so.
func (g *Gate) HasAdmins() bool { return g.directory.HasAdmins() || g.Sessions.hadProvider.Load() }

// Why a session ends, if not for a change of rights.
const (
	loggedOut  = "it was logged out"
	wentIdle   = "it was not used for too long"
	tooOld     = "it has lasted as long as a session may"
	superseded = "another log-in took its place"
)

// ReviewSessions ends those that no longer hold. A request checks its own, but a change that is undone must not bring one back.
func (g *Gate) ReviewSessions() {
	for _, s := range g.Sessions.Review(g.millis(), g.whyOver) {
		if s.Ended != wentIdle && s.Ended != tooOld && g.Sessions.Revoked != nil {
			g.Sessions.Revoked(s)
		}
	}
}

func (g *Gate) millis() int64 { return g.host.Now().UnixMilli() }

// deadlines says when a session ends if it is left alone, and when in any case.
func (g *Gate) deadlines(s session.Session) (idle, last int64) {
	settings := g.Sessions.settings.Load()
	return s.Active + settings.Idle().Milliseconds(), min(s.Expires, s.Began+settings.Lifetime().Milliseconds())
}

// whyOver returns "" for a session that holds.
func (g *Gate) whyOver(s session.Session) string {
	switch idle, last := g.deadlines(s); {
	case s.Ended != "":
		return s.Ended
	case g.millis() >= last:
		return tooOld
	case g.millis() >= idle:
		return wentIdle
	}
	if s.Group != "" {
		if group, err := g.directory.Group(s.Group); err != nil || group.ID != s.GroupID {
			return "its group was deleted"
		}
	}
	if s.ByOIDC {
		settings := &g.Sessions.settings.Load().OIDC
		for i := range settings.Operators {
			if s.Basis == oidcBasis(settings, i) {
				return ""
			}
		}
		return "the settings of OpenID Connect that admitted it were changed"
	}
	now, checker := g.account(s.Name)
	return whyRevoked(Operator{Role: s.Role, Group: s.Group}, now, checker != nil, s.Basis != g.passwordBasis(s.ID, s.Name))
}

// passwordBasis is the same on every node, for as long as the login's password is.
func (g *Gate) passwordBasis(id, login string) string {
	var secret config.Secret
	if admin := g.directory.Admin(login); admin != nil {
		secret = admin.Secret
	} else if user := g.listedUser(login); user != nil {
		secret = user.Secret
	}
	return hashOf(id, secret.Password, string(secret.Hash))
}

// oidcBasis covers the entry that matched and those before it, any of which might match once changed.
func oidcBasis(settings *config.OIDC, match int) string {
	entries, _ := json.Marshal(settings.Operators[:match+1]) // strings always encode
	return hashOf(string(settings.Issuer), settings.ClientID, string(entries))
}

func hashOf(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:])
}

func sessionEnded(reason string) *Refusal {
	return &Refusal{http.StatusUnauthorized, "the session has ended: " + reason}
}

func (g *Gate) operatorOf(s session.Session) Operator {
	o := Operator{Name: s.Name, Role: s.Role, Group: s.Group, Method: ByPassword, gate: g, session: s.ID}
	if s.ByOIDC {
		o.Method = ByOIDC
	}
	return o
}

// SessionEnds is when the operator's session ends if it is left alone, in epoch ms; 0 if it has none.
func (o Operator) SessionEnds() int64 {
	if s, ok := o.ownSession(); ok {
		return min(o.gate.deadlines(s))
	}
	return 0
}

// LoggedOut refuses an operator whose session this node knows to have ended. The node that vouches for it may not know yet.
func (o Operator) LoggedOut() *Refusal {
	if s, _ := o.ownSession(); s.Ended != "" {
		return sessionEnded(s.Ended)
	}
	return nil
}

func (o Operator) ownSession() (session.Session, bool) {
	if o.session == "" {
		return session.Session{}, false
	}
	return o.gate.Sessions.Get(o.session)
}
