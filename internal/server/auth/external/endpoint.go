package external

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"actormq/internal/base/host"
	"actormq/internal/server/config"
)

const maxReplyBytes = 64 << 10

// endpoint is the backend of http_auth.
type endpoint struct {
	settings config.HTTPAuth
	client   *http.Client
	host     host.Host
}

func newEndpoint(settings config.HTTPAuth, env Environment) *service {
	if settings.URL == "" {
		return nil
	}
	e := &endpoint{settings, newHTTPClient(settings.TLS, cmp.Or(settings.MaxCalls, usualMaxCalls)), env.Host}
	return newService(e, settings.Calls, newMonitor(env, "http_auth", "the HTTP endpoint"))
}

func (*endpoint) narrow(q Question) Question { return q }

var errEndpointRefused = badLogin("the HTTP endpoint refused it")

func (e *endpoint) call(ctx context.Context, q Question) (*Grant, error) {
	question, _ := json.Marshal(q) // strings always encode
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, string(e.settings.URL), bytes.NewReader(question))
	if err != nil {
		return nil, errors.New("its url cannot be used")
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header["Idempotency-Key"] = nil // it is not sent, and has a request repeated if an idle connection turns out to be closed
	for name, value := range e.settings.Headers {
		request.Header.Set(name, string(value))
	}
	switch status, body, err := exchange(e.client, request, maxReplyBytes); {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return nil, errEndpointRefused
	case err != nil:
		return nil, err
	case status != http.StatusOK && status != http.StatusNoContent:
		return nil, fmt.Errorf("it answered with status %d", status)
	default:
		return readReply(body, q.User, e.host.Now())
	}
}

// readReply takes no key that it does not know: that could be another broker's way to say no.
func readReply(body []byte, user string, now time.Time) (*Grant, error) {
	reply := struct {
		Allow     json.RawMessage   `json:"allow"`
		User      string            `json:"user"`
		Roles     []config.RoleName `json:"roles"`
		Rules     json.RawMessage   `json:"rules"`
		ExpiresIn *uint32           `json:"expires_in"`
	}{}
	if body = bytes.TrimSpace(body); len(body) > 0 {
		decoder := json.NewDecoder(bytes.NewReader(body))
		decoder.DisallowUnknownFields()
		if body[0] != '{' || !json.Valid(body) {
			return nil, errors.New("its reply is neither empty nor a JSON object")
		} else if err := decoder.Decode(&reply); err != nil {
			return nil, fmt.Errorf("its reply cannot be read: %w", err)
		}
	}
	grant := &Grant{User: cmp.Or(reply.User, user), Roles: reply.Roles, Limited: reply.Roles != nil, trusted: hasEndpoint}
	switch {
	case reply.Allow != nil && string(reply.Allow) != "true":
		return nil, errEndpointRefused
	case !config.IsPrintableName(grant.User):
		return nil, badLogin("neither the client nor the HTTP endpoint gave a user name that can be used")
	case reply.ExpiresIn != nil:
		grant.Expires = now.Add(time.Duration(*reply.ExpiresIn) * time.Second)
	}
	if reply.Rules != nil {
		if err := grant.setRules(reply.Rules); err != nil {
			return nil, fmt.Errorf("its reply cannot be read: %w", err)
		}
	}
	return grant, nil
}

func hasEndpoint(now *config.Logins) bool { return now.HTTPAuth.URL != "" }
