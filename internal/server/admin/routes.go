package admin

import (
	_ "embed"
	"net/http"
	"slices"

	"actormq/actors"
	"actormq/internal/server/auth"
	"actormq/internal/server/config"
)

//go:embed openapi.yaml
var openAPI []byte

// sendRoute takes a body of more than maxRequestBytes.
const sendRoute = "POST /api/v1/messages"

// routes lists our own routes. A test holds openapi.yaml to it.
func (s *Server) routes() []route {
	routes := []route{
		{"GET /livez", anyone, answerOK},
		{"GET /healthz", anyone, answerOK},
		{"GET /readyz", anyone, s.readiness},
		{"GET /syncz", anyone, s.caughtUp},
		{"GET /metrics", readers, s.metrics},
		{"GET /api/v1/openapi.yaml", readers, func(r *request) error { return r.write(http.StatusOK, "application/yaml", openAPI) }},
		{"GET /api/v1/whoami", readers, s.whoAmI},
		{"GET /api/v1/audit", readers, s.showAudit},
		{"GET /api/v1/backup", brokerAdmins, s.backup},
		{"GET /api/v1/groups/{group}/backup", brokerAdmins, s.backUpGroup},
		{"POST /api/v1/groups/{group}/restore", brokerAdmins, s.restoreGroup},
		{"GET /api/v1/cluster", readers, s.showCluster},
		{"POST " + reloadPath, brokerAdmins, s.reload},

		{"GET /api/v1/overview", readers, s.overview},
		{"GET /api/v1/history", readers, showHistory},
		{"GET /api/v1/disk", readers, showDisk},
		{"GET /api/v1/groups", readers, groupList.serve},
		{"GET /api/v1/bridges", readers, bridgeList.serve},
		{"GET /api/v1/trace", readers, trace},

		{"GET /api/v1/queues", readers, queueList.serve},
		{"POST /api/v1/queues", admins, in(createQueue)},
		{"GET /api/v1/subscribers", readers, subscriberList.serve},
		{"POST /api/v1/subscribers", admins, in(createSubscriber)},
		{"GET /api/v1/backlog", readers, atAddress(showBacklog)},
		{"PATCH /api/v1/backlog", admins, atAddress(pauseBacklog)},
		{"DELETE /api/v1/backlog", admins, atAddress(deleteBacklog)},
		{"GET /api/v1/topics", readers, topicList.serve},
		{"POST /api/v1/topics", admins, in(createTopic)},
		{"DELETE /api/v1/topics", admins, atTopic("name", deleteTopic)},

		{"GET /api/v1/messages", readers, atAddress(browse)},
		{"GET /api/v1/messages/count", readers, atAddress(countMessages)},
		{sendRoute, admins, in(send)},
		{"GET /api/v1/message", readers, in(finder(waitingMessage).show)},
		{"GET /api/v1/message/body", readers, in(finder(waitingMessage).download)},
		{"POST /api/v1/messages/purge", admins, atAddress(purge)},
		{"POST /api/v1/messages/delete", admins, chosen((*actors.Group).DeleteMessages)},
		{"POST /api/v1/messages/retry", admins, chosen((*actors.Group).Retry)},
		{"POST /api/v1/messages/move", admins, atAddress(move)},
		{"POST /api/v1/receivers", admins, in(s.receive)},
		{"POST /api/v1/receivers/{receiver}/ack", admins, in(s.acknowledge)},
		{"GET /api/v1/retained", readers, browseRetained},
		{"DELETE /api/v1/retained", admins, atTopic("topic", deleteRetained)},
		{"GET /api/v1/scheduled", readers, scheduledList.serve},
		{"GET /api/v1/scheduled/count", readers, in(countScheduled)},
		{"GET /api/v1/scheduled/message", readers, in(finder(scheduledMessage).show)},
		{"GET /api/v1/scheduled/message/body", readers, in(finder(scheduledMessage).download)},
		{"POST /api/v1/scheduled/cancel", admins, in(cancelScheduled)},

		{"GET /api/v1/clients", readers, clientList.serve},
		{"GET /api/v1/refusals", readers, refusalList.serve},
		{"GET /api/v1/client", readers, at("name", showClient)},
		{"POST /api/v1/client/disconnect", admins, at("name", disconnectClient)},

		{"GET /debug/actors", readers, s.actorTree},
		{"GET /api/v1/actors", readers, s.actorTree},
	}
	if s.Broker.DebugFaults {
		routes = append(routes, route{"POST /debug/actors/crash", brokerAdmins, s.crashActor})
	}
	return slices.Concat(routes, s.loginRoutes(), s.directoryRoutes(), s.memberRoutes())
}

func (s *Server) whoAmI(r *request) error {
	o, node := r.operator, ""
	if s.Cluster != nil {
		node = s.Cluster.Node()
	}
	return reply(r, http.StatusOK, struct {
		Name        string      `json:"name"`
		Role        config.Role `json:"role"`
		MayChange   bool        `json:"may_change"`
		Group       string      `json:"group"`
		DebugFaults bool        `json:"debug_faults"`
		Node        string      `json:"node,omitempty"`
		BrokerName  string      `json:"broker_name,omitempty"`
		Login       auth.Method `json:"login,omitempty"`
		SessionEnds int64       `json:"session_ends,omitempty"`
	}{o.Name, o.Role, o.MayChange(), o.Group, s.Broker.DebugFaults && o.MayChange() && o.Group == "", node, s.Broker.Name, o.Method, o.SessionEnds()})
}
