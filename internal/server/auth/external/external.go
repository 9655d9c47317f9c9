// Package external lets other systems vouch for the users that a group does not list: the issuer of a token,
// an HTTP endpoint, or an LDAP directory. Each group has its own keys, caches and workers, and no method blocks.
package external

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"sync"
	"time"

	"go.uber.org/zap"

	"actormq/connectors/conn"
	"actormq/internal/base/host"
	"actormq/internal/server/config"
)

// Grant is what another system says of a user. It never changes.
type Grant struct {
	User  string            `json:"user"`
	Roles []config.RoleName `json:"roles,omitempty"`
	Rules []config.Rule     `json:"rules,omitempty"`
	// Limited says that the system gives rights, so that to be given none allows nothing.
	Limited bool      `json:"limited,omitempty"`
	Expires time.Time `json:"expires,omitzero"`

	trusted func(*config.Logins) bool // nil if another node has vouched for it
}

// Trusted reports whether a group with these settings still takes the word of whoever made the grant.
func (g *Grant) Trusted(now *config.Logins) bool {
	if g.trusted == nil {
		return now.External()
	}
	return g.trusted(now)
}

const maxRules = 256

// setRules reads a JSON list of rules, written as in the configuration file.
func (g *Grant) setRules(list json.RawMessage) error {
	var holder config.User
	if err := config.Patch(&holder, fmt.Appendf(nil, `{"rules":%s}`, list)); err != nil {
		return err
	} else if len(holder.Rules) > maxRules {
		return fmt.Errorf("there are more than %d rules", maxRules)
	}
	g.Rules, g.Limited = holder.Rules, true
	return nil
}

// Answer is called once, from any goroutine, perhaps at once. An error wraps conn.ErrBadLogin, conn.ErrBusy or conn.ErrLoginOutage.
type Answer func(*Grant, error)

func badLogin(format string, args ...any) error {
	return fmt.Errorf("%w: %s", conn.ErrBadLogin, fmt.Sprintf(format, args...))
}

// Environment is what a group's services run on.
type Environment struct {
	Host  host.Host
	Log   *zap.Logger
	Group string
}

// Services are one group's. The zero value is ready, and each is made when it is first needed.
type Services struct {
	mu       sync.Mutex
	settings *config.Logins
	current  Set
}

// Set holds the services that a group has at one time. Each may be nil.
type Set struct {
	Tokens     *Tokens
	http, ldap *service
}

// For returns the services for settings that never change. One whose own keys are as before keeps its cache.
func (s *Services) For(now *config.Logins, env Environment) Set {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.settings == now {
		return s.current
	}
	before := cmp.Or(s.settings, new(config.Logins))
	if !reflect.DeepEqual(before.JWT, now.JWT) {
		s.current.Tokens = newTokens(now.JWT, env)
	}
	if !reflect.DeepEqual(before.HTTPAuth, now.HTTPAuth) {
		s.current.http = newEndpoint(now.HTTPAuth, env)
	}
	if !reflect.DeepEqual(before.LDAP, now.LDAP) {
		s.current.ldap = newLDAP(now.LDAP, env)
	}
	s.settings = now
	return s.current
}

// TakesPasswords reports whether there is anything to Ask.
func (s Set) TakesPasswords() bool { return s.http != nil || s.ldap != nil }

// Ask puts a login to the endpoint and then, unless that accepts it, to LDAP.
func (s Set) Ask(q Question, done Answer) {
	if s.http == nil || s.ldap == nil {
		cmp.Or(s.http, s.ldap).ask(q, done)
		return
	}
	s.http.ask(q, func(grant *Grant, first error) {
		if first == nil {
			done(grant, nil)
			return
		}
		s.ldap.ask(q, func(grant *Grant, err error) {
			if errors.Is(err, conn.ErrBadLogin) {
				err = first // the password may be one that the endpoint would accept, were it up
			}
			done(grant, err)
		})
	})
}

// Health tells how the calls to each service have gone on this node.
func (s Set) Health() (all []Health) {
	if s.Tokens != nil && s.Tokens.published != nil {
		all = append(all, s.Tokens.published.monitor.health())
	}
	for _, service := range []*service{s.http, s.ldap} {
		if service != nil {
			all = append(all, service.monitor.health())
		}
	}
	return all
}
