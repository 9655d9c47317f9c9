package admin

import (
	"net/http"
	"strings"
	"time"

	"actormq/internal/base/printable"
)

// recoveryWait is how long a request waits for recovery to end. It spares a script the 503
// that would come just after the script has found the messaging ports open.
const recoveryWait = 500 * time.Millisecond

func (s *Server) serveOnceRecovered(w http.ResponseWriter, raw *http.Request) {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	select {
	case <-s.recovered:
		s.handler.ServeHTTP(w, raw)
		return
	default:
	}
	r := &request{Request: raw, w: w, server: s}
	if r.URL.Path == "/livez" {
		_ = answerOK(r)
		return
	}
	select {
	case <-s.recovered:
		s.handler.ServeHTTP(w, raw)
	case <-time.After(recoveryWait):
		const why = "the broker is recovering its data"
		if w.Header().Set("Retry-After", "1"); r.URL.Path == "/healthz" || r.URL.Path == "/readyz" {
			_ = r.text(http.StatusServiceUnavailable, why+"\n")
		} else {
			r.fail(failure(http.StatusServiceUnavailable, why))
		}
	}
}

func answerOK(r *request) error { return r.text(http.StatusOK, "ok\n") }

func (s *Server) readiness(r *request) error {
	if s.closing.Err() != nil {
		return r.text(http.StatusServiceUnavailable, "shutting down\n")
	}
	if s.Cluster != nil {
		if why := s.Cluster.Unready(); why != "" {
			return r.text(http.StatusServiceUnavailable, why+"\n")
		}
	}
	outages := s.Outages()
	if len(outages) == 0 {
		return answerOK(r)
	}
	lines := []string{"not every group is running"}
	if r.admit(readers) == nil {
		for _, outage := range outages {
			if r.operator.Sees(outage.Group) {
				lines = append(lines, printable.Line(errOutage(outage).Error()))
			}
		}
	}
	r.w.Header().Del("WWW-Authenticate") // a probe needs no login
	return r.text(http.StatusServiceUnavailable, strings.Join(lines, "\n")+"\n")
}
