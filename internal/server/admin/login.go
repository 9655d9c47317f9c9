package admin

import (
	"cmp"
	"net/http"
	"time"

	"go.uber.org/zap"

	"actormq/internal/server/audit"
	"actormq/internal/server/auth"
	"actormq/internal/server/config"
)

// loginRoutes begin and end the console's sessions. The gate checks each for itself.
func (s *Server) loginRoutes() []route {
	return []route{
		{"GET /api/v1/login", visitors, s.showLogin},
		{"POST /api/v1/login", anyone, s.logIn},
		{"POST /api/v1/logout", anyone, s.logOut},
		{"GET /" + oidcLoginPath, anyone, s.beginOIDC},
		{"GET /" + config.OIDCCallback, anyone, s.finishOIDC},
	}
}

const (
	oidcLoginPath = "api/v1/oidc/login"
	maxLoginBytes = 32 << 10
)

// LoginOptions is what the log-in page offers, beside a password.
type LoginOptions struct {
	OIDCLabel string `json:"oidc_label,omitempty"`
	// OIDCURL is at the address that the provider sends browsers back to, where the log-in's cookie has to be.
	OIDCURL string `json:"oidc_url,omitempty"`
}

func (s *Server) showLogin(r *request) error {
	var options LoginOptions
	if oidc := s.Gate.OIDC(); oidc.On() {
		options = LoginOptions{cmp.Or(oidc.Label, oidc.Issuer.Parsed().Hostname()), oidc.ConsoleURL() + oidcLoginPath}
	}
	return reply(r, http.StatusOK, options)
}

func (s *Server) logIn(r *request) error {
	credentials, err := decode[auth.Credentials](r, maxLoginBytes)
	if err != nil {
		return err
	}
	operator, refusal := s.Gate.LogIn(r.w, r.Request, credentials)
	if r.recordLogin("Log in", operator, refusal); refusal != nil {
		return errRefused(refusal)
	}
	return s.whoAmI(r)
}

func (s *Server) logOut(r *request) error {
	ended, refusal := s.Gate.LogOut(r.w, r.Request, s.unreached() == nil)
	if refusal != nil {
		return errRefused(refusal)
	}
	for _, operator := range ended {
		r.recordLogin("Log out", operator, nil)
	}
	return r.done(nil)
}

func (s *Server) beginOIDC(r *request) error {
	return r.follow(s.Gate.BeginOIDC(r.w, r.Request, r.param("page")))
}

func (s *Server) finishOIDC(r *request) error { return r.follow(s.Gate.FinishOIDC(r.w, r.Request)) }

// follow sends a browser on its way through a log-in by OpenID Connect.
func (r *request) follow(step auth.OIDCStep, refusal *auth.Refusal) error {
	switch {
	case refusal != nil:
		return errRefused(refusal)
	case step.Subject != "":
		r.recordLogin("Log in", step.Operator, step.Failure, "subject: "+step.Subject)
	case step.Failure != nil:
		r.recordLogin("Log in", step.Operator, step.Failure)
	}
	if step.Failure != nil && step.Failure.Status == http.StatusServiceUnavailable { // nobody may be able to read the audit log
		if minute := time.Now().Unix() / 60; r.server.providerWarned.Swap(minute) != minute {
			r.server.log.Warn("an operator cannot log in", zap.Error(step.Failure))
		}
	}
	r.w.Header().Set("Referrer-Policy", "no-referrer")
	return r.redirect(http.StatusSeeOther, step.Location)
}

// redirect leaves a relative location as it is, since the broker does not know a proxy's prefix.
func (r *request) redirect(status int, location string) error {
	r.w.Header().Set("Location", location)
	r.w.WriteHeader(status)
	return nil
}

// recordLogin returns once the other nodes know of a session that has begun or ended.
func (r *request) recordLogin(action string, operator auth.Operator, refusal *auth.Refusal, details ...string) {
	r.operator = operator
	e := r.actor()
	e.Kind, e.Action, e.Result, e.Details = audit.Session, action, audit.Done, details
	if r.server.placeIn(&e, operator.Group); refusal != nil {
		e.Kind, e.Result, e.Error = audit.Refusal, audit.Refused, refusal.Text
	}
	if r.server.Audit.Add(e); refusal == nil {
		r.server.spread()
	}
}

func errRefused(refusal *auth.Refusal) error { return failure(refusal.Status, "%s", refusal.Text) }
