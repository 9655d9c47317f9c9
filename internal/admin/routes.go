package admin

import (
	_ "embed"
	"net/http"

	"actormq/internal/config"
)

//go:embed openapi.yaml
var openAPI []byte

// routes lists every route. A test holds openapi.yaml to it.
func (s *Server) routes() []route {
	routes := []route{
		{"GET /healthz", anyone, func(r *request) error { return r.text(http.StatusOK, "ok\n") }},
		{"GET /readyz", anyone, s.readiness},
		{"GET /api/v1/openapi.yaml", readers, func(r *request) error { return r.write(http.StatusOK, "application/yaml", openAPI) }},
		{"GET /api/v1/whoami", readers, s.whoAmI},
		{"GET /api/v1/backup", brokerAdmins, s.backup},

		{"GET /debug/actors", readers, s.actorTree},
		{"GET /api/v1/actors", readers, s.actorTree},
	}
	if s.Broker.DebugFaults {
		routes = append(routes, route{"POST /debug/actors/crash", brokerAdmins, s.crashActor})
	}
	return append(routes, s.directoryRoutes()...)
}

func (s *Server) readiness(r *request) error {
	if !s.ready.Load() {
		return r.text(http.StatusServiceUnavailable, "shutting down\n")
	}
	return r.text(http.StatusOK, "ok\n")
}

func (s *Server) whoAmI(r *request) error {
	o := r.operator
	return reply(r, http.StatusOK, struct {
		Name        string      `json:"name"`
		Role        config.Role `json:"role"`
		MayChange   bool        `json:"may_change"`
		Group       string      `json:"group"`
		DebugFaults bool        `json:"debug_faults"`
	}{o.Name, o.Role, o.MayChange(), o.Group, s.Broker.DebugFaults && o.MayChange() && o.Group == ""})
}
