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
		if w.Header().Set("Retry-After", "1"); r.URL.Path == "/healthz" || r.URL.Path == "/readyz" || r.URL.Path == "/syncz" {
			_ = r.text(http.StatusServiceUnavailable, why+"\n")
		} else {
			r.fail(failure(http.StatusServiceUnavailable, why))
		}
	}
}

func answerOK(r *request) error { return r.text(http.StatusOK, "ok\n") }

// unready says why the node cannot take clients, or returns "".
func (s *Server) unready() string {
	if s.closing.Err() != nil {
		return "shutting down"
	} else if s.Cluster != nil {
		return s.Cluster.Unready()
	}
	return ""
}

// caughtUp is for a rolling update to wait on. A group that is not running does not fail it, since the update may be what mends that.
func (s *Server) caughtUp(r *request) error {
	if why := s.unready(); why != "" {
		return r.text(http.StatusServiceUnavailable, why+"\n")
	} else if s.Cluster != nil && !s.Cluster.CaughtUp() {
		return r.text(http.StatusServiceUnavailable, "this node has not caught up since it started\n")
	}
	return answerOK(r)
}

func (s *Server) readiness(r *request) error {
	if why := s.unready(); why != "" {
		return r.text(http.StatusServiceUnavailable, why+"\n")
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
