package admin

import (
	"net/http"
	"net/http/pprof"
)

// foreignRoutes are those whose shape ActiveMQ or Go's tools have set. They are not in openapi.yaml.
func foreignRoutes() []route {
	routes := []route{
		{"GET /admin/xml/queues.jsp", readers, in(queuesXML)},
		{"GET /admin/xml/topics.jsp", readers, in(topicsXML)},
		{"GET /admin/xml/subscribers.jsp", readers, in(subscribersXML)},
		// The command line is not served: it may hold a password.
		{"GET /debug/pprof/", brokerAdmins, plain(pprof.Index)},
		{"GET /debug/pprof/profile", brokerAdmins, plain(pprof.Profile)},
		{"GET /debug/pprof/trace", brokerAdmins, plain(pprof.Trace)},
	}
	for bookmark, page := range map[string]string{
		"{$}": "", "index.jsp": "", "queues.jsp": "queues", "topics.jsp": "topics", "subscribers.jsp": "subscribers", "connections.jsp": "clients",
	} {
		routes = append(routes, route{"GET /admin/" + bookmark, visitors, func(r *request) error { return r.redirect(http.StatusFound, "../#/"+page) }})
	}
	return routes
}

func plain(handle http.HandlerFunc) func(*request) error {
	return func(r *request) error {
		handle(r.w, r.Request)
		return nil
	}
}
