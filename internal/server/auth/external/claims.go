package external

import (
	"cmp"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"actormq/internal/base/host"
	"actormq/internal/server/config"
)

func newValidator(settings *config.JWT, h host.Host) *jwt.Validator {
	options := []jwt.ParserOption{jwt.WithTimeFunc(h.Now), jwt.WithLeeway(time.Duration(settings.Leeway)), jwt.WithIssuer(settings.Issuer)}
	if settings.Audience != "" {
		options = append(options, jwt.WithAudience(settings.Audience))
	}
	return jwt.NewValidator(options...)
}

// grant reads the claims of a token that this key has signed. Without a key, it refuses.
func (t *Tokens) grant(token *token, key *signingKey) (*Grant, error) {
	if key == nil {
		return nil, errSignature
	}
	settings, claims := &t.settings, token.claims
	if err := t.validate(claims); err != nil {
		return nil, err
	}
	grant := &Grant{Limited: settings.RolesClaim != "" || settings.RulesClaim != "", trusted: key.trusted}
	if expires, _ := claims.GetExpirationTime(); expires != nil {
		grant.Expires = expires.Add(time.Duration(settings.Leeway))
	} else if _, given := claims["exp"]; given || !settings.AllowNoExpiry {
		return nil, badLogin("the token has no expiry")
	}
	userClaim := cmp.Or(settings.UserClaim, "sub")
	if grant.User, _ = claimAt(claims, userClaim).(string); !config.IsPrintableName(grant.User) {
		return nil, badLogin("the token's %s is not a user name of 1 to 256 bytes", userClaim)
	}
	if !grant.setRoles(claimAt(claims, cmp.Or(settings.RolesClaim, "roles"))) {
		return nil, badLogin("the token's roles are not a list of names")
	}
	if rules := claimAt(claims, cmp.Or(settings.RulesClaim, "rules")); rules != nil {
		list, _ := json.Marshal(rules) // it came from JSON
		if err := grant.setRules(list); err != nil {
			return nil, badLogin("the token's rules cannot be read: %.200v", err)
		}
	}
	return grant, nil
}

func (t *Tokens) validate(claims jwt.MapClaims) error {
	switch err := t.validator.Validate(claims); {
	case errors.Is(err, jwt.ErrTokenExpired):
		return badLogin("the token has expired")
	case errors.Is(err, jwt.ErrTokenNotValidYet):
		return badLogin("the token is not valid yet")
	case errors.Is(err, jwt.ErrTokenInvalidAudience):
		return badLogin("the token is for another audience")
	case errors.Is(err, jwt.ErrTokenInvalidIssuer):
		return badLogin("the token is from another issuer")
	case err != nil:
		return badLogin("%.200s", strings.ReplaceAll(err.Error(), "\n", "; ")) // it names claims, and holds no value
	case t.settings.Audience == "" && claims["aud"] != nil: // RFC 7519, 4.1.3
		return badLogin("the token names an audience, and the group has no jwt.audience")
	}
	return nil
}

// claimAt returns the JSON value of the claim with this name or, failing that, at this path.
func claimAt(claims map[string]any, path string) any {
	if value, ok := claims[path]; ok {
		return value
	}
	for i := range len(path) {
		if path[i] != '.' {
			continue
		}
		if inner, ok := claims[path[:i]].(map[string]any); ok {
			return claimAt(inner, path[i+1:])
		}
	}
	return nil
}

// setRoles takes a JSON list of names, or one text with spaces between them, as OAuth's scope has.
func (g *Grant) setRoles(claim any) (ok bool) {
	switch claim := claim.(type) {
	case nil:
		return true
	case string:
		for name := range strings.FieldsSeq(claim) {
			g.Roles = append(g.Roles, config.RoleName(name))
		}
	case []any:
		for _, item := range claim {
			name, ok := item.(string)
			if !ok {
				return false
			}
			g.Roles = append(g.Roles, config.RoleName(name))
		}
	default:
		return false
	}
	g.Limited = true
	return true
}
