package admin_test

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
)

type routeTry struct {
	status       int
	line, params string
	body         string
}

// everyRoute leaves a broker as it found it. Each step has the status that an admin of the whole broker gets.
var everyRoute = []routeTry{
	{200, "GET /livez", "", ""},
	{200, "GET /healthz", "", ""},
	{200, "GET /readyz", "", ""},
	{200, "GET /syncz", "", ""},
	{200, "GET /metrics", "", ""},
	{200, "GET /debug/actors", "", ""},
	{404, "POST /debug/actors/crash", "path=/groups/a/queues/none", ""},
	{200, "GET /api/v1/openapi.yaml", "", ""},
	{200, "GET /api/v1/whoami", "", ""},
	{200, "GET /api/v1/login", "", ""},
	{415, "POST /api/v1/login", "", "{}"},
	{204, "POST /api/v1/logout", "", ""},
	{404, "GET /api/v1/oidc/login", "", ""},
	{404, "GET /api/v1/oidc/callback", "", ""},
	{200, "GET /api/v1/audit", "", ""},
	{400, "GET /api/v1/backup", "", ""},
	{200, "GET /api/v1/cluster", "", ""},
	{200, "POST /api/v1/reload", "", ""},
	{200, "GET /api/v1/overview", "", ""},
	{200, "GET /api/v1/history", "", ""},
	{200, "GET /api/v1/disk", "", ""},
	{200, "GET /api/v1/actors", "path=/groups/a", ""},
	{200, "GET /api/v1/trace", "correlation_id=mine", ""},

	{201, "POST /api/v1/queues", "", `{"name": "r"}`},
	{200, "GET /api/v1/queues", "", ""},
	{201, "POST /api/v1/messages", "", `{"to": "r", "body": "x"}`},
	{200, "PATCH /api/v1/backlog", "address=r", `{"paused": true}`},
	{200, "GET /api/v1/backlog", "address=r", ""},
	{200, "GET /api/v1/messages", "address=r", ""},
	{200, "GET /api/v1/messages/count", "address=r", ""},
	{201, "POST /api/v1/messages", "", `{"to": "r", "properties": {"AMQ_SCHEDULED_DELAY": 3600000}}`},
	{200, "GET /api/v1/scheduled", "", ""},
	{200, "GET /api/v1/scheduled/count", "address=r", ""},
	{404, "GET /api/v1/scheduled/message", "position=1-1", ""},
	{404, "GET /api/v1/scheduled/message/body", "position=1-1", ""},
	{200, "POST /api/v1/scheduled/cancel", "", `{"address": "r"}`},
	{400, "GET /api/v1/message", "address=r&position=none", ""},
	{400, "GET /api/v1/message/body", "address=r&position=none", ""},
	{200, "POST /api/v1/messages/move", "address=r", `{"selector": "none = 1", "to": "q1"}`},
	{200, "POST /api/v1/messages/retry", "address=r", `{"selector": "none = 1"}`},
	{200, "POST /api/v1/messages/delete", "address=r", `{"all": true}`},
	{200, "POST /api/v1/messages/purge", "address=r", ""},
	{204, "DELETE /api/v1/backlog", "address=r", ""},
	{400, "POST /api/v1/receivers", "", `{"from": "r", "selector": "("}`},
	{404, "POST /api/v1/receivers/{receiver}/ack", "tag=1", ""},

	{201, "POST /api/v1/topics", "", `{"name": "r"}`},
	{200, "GET /api/v1/topics", "", ""},
	{200, "GET /api/v1/bridges", "", ""},
	{201, "POST /api/v1/subscribers", "", `{"client_id": "r", "name": "r", "topic": "r"}`},
	{200, "GET /api/v1/subscribers", "", ""},
	{204, "DELETE /api/v1/backlog", "address=subscription://r:r", ""},
	{201, "POST /api/v1/messages", "", `{"to": "topic://r", "body": "x", "retain": true}`},
	{200, "GET /api/v1/retained", "", ""},
	{204, "DELETE /api/v1/retained", "topic=r", ""},
	{200, "POST /api/message", "destination=r", "x"},
	{204, "GET /api/message", "destination=r&readTimeout=0&oneShot=true", ""},
	{400, "DELETE /api/message", "", ""},
	{200, "POST /api/message/{name}", "", "x"},
	{400, "GET /api/message/{name}", "readTimeout=soon", ""},
	{204, "DELETE /api/message/{name}", "readTimeout=0&oneShot=true", ""},
	{204, "DELETE /api/v1/topics", "name=r", ""},
	{200, "GET /api/v1/clients", "", ""},
	{200, "GET /api/v1/refusals", "", ""},
	{404, "GET /api/v1/client", "name=none", ""},
	{404, "POST /api/v1/client/disconnect", "name=none", ""},

	{201, "POST /api/v1/groups", "", `{"name": "r"}`},
	{200, "GET /api/v1/groups", "", ""},
	{200, "PATCH /api/v1/groups/{group}", "", `{"quota": {"max_connections": 5}}`},
	{200, "GET /api/v1/groups/{group}", "", ""},
	{200, "POST /api/v1/groups/{group}/import", "", `{"acl": "topic read #"}`},
	{201, "POST /api/v1/groups/{group}/users", "", `{"name": "r"}`},
	{200, "GET /api/v1/groups/{group}/users", "", ""},
	{200, "PATCH /api/v1/groups/{group}/users/{user}", "", `{"suspended": true}`},
	{200, "GET /api/v1/groups/{group}/users/{user}", "", ""},
	{201, "POST /api/v1/groups/{group}/users", "", `{"name": "/"}`},
	{412, "PATCH /api/v1/groups/{group}/user", "name=/&if_version=old", `{"suspended": true}`},
	{200, "GET /api/v1/groups/{group}/user", "name=/", ""},
	{200, "GET /api/v1/groups/{group}/user/usage", "name=/", ""},
	{204, "DELETE /api/v1/groups/{group}/user", "name=/", ""},
	{200, "GET /api/v1/groups/{group}/backup", "", ""},
	{400, "POST /api/v1/groups/{group}/restore", "replace=true", "no backup"},
	{204, "DELETE /api/v1/groups/{group}/users/{user}", "", ""},
	{204, "DELETE /api/v1/groups/{group}", "", ""},

	{200, "GET /api/jolokia", "", ""},
	{200, "GET /api/jolokia/{path}", "", ""},
	{200, "POST /api/jolokia", "", `[{"type": "search", "mbean": "*:*"}]`},
	{400, "POST /api/jolokia/{path}", "", "no JSON"},
	{200, "GET /admin/xml/queues.jsp", "", ""},
	{200, "GET /admin/xml/topics.jsp", "", ""},
	{200, "GET /admin/xml/subscribers.jsp", "", ""},
	{200, "GET /", "", ""},
}

// memberRoutes are those that a single node refuses. None of these requests changes anything.
var memberRoutes = []routeTry{
	{400, "POST /api/v1/cluster/nodes", "", `{"name": "r", "address": "nowhere"}`},
	{404, "DELETE /api/v1/cluster/nodes/{node}", "", ""},
	{404, "POST /api/v1/cluster/nodes/{node}/drain", "", ""},
	{404, "DELETE /api/v1/cluster/nodes/{node}/drain", "", ""},
	{404, "POST /api/v1/cluster/moves", "", `{"group": "a", "shard": 99}`},
	{409, "POST /api/v1/cluster/recovery", "", `{"lost": ["n1"], "force": true}`},
}

func onlyAnAdminOfTheBrokerChangesACluster(t *testing.T, ns nodes, alone *broker) {
	for _, step := range memberRoutes {
		status := func(b *broker) int {
			response := b.open(t.Context(), strings.ReplaceAll(step.line, "{node}", "r"), step.body)
			_ = response.Body.Close()
			return response.StatusCode
		}
		same(t, step.line+" alone", status(alone.as("root")), http.StatusConflict)
		for login, want := range map[string]int{"": http.StatusUnauthorized, "watcher": http.StatusForbidden, "ann": http.StatusForbidden, "root": step.status} {
			for _, n := range ns {
				same(t, step.line+" as "+login, status(n.as(login)), want)
			}
		}
	}
}

func TestEveryRouteIsTriedOnACluster(t *testing.T) {
	var tried []string
	for _, step := range slices.Concat(everyRoute, memberRoutes) {
		tried = append(tried, step.line)
	}
	for path, item := range spec().Paths.Map() {
		for method := range item.Operations() {
			if !slices.Contains(tried, method+" "+path) {
				t.Errorf("everyRoute lacks %s %s", method, path)
			}
		}
	}
}

// rightsAreASingleNodes wants the same status and the same refusal from each node as from a single one, for each kind of login.
func rightsAreASingleNodes(t *testing.T, ns nodes, alone *broker) {
	onlyAnAdminOfTheBrokerChangesACluster(t, ns, alone)
	names := strings.NewReplacer("{group}", "r", "{user}", "r", "{receiver}", "r", "{name}", "r", "{path}", "version")
	outcomes := func(b *broker) (all []string) {
		for _, step := range everyRoute {
			response := b.open(t.Context(), names.Replace(step.line)+"?group=a&"+step.params, step.body)
			reply := string(must(io.ReadAll(response.Body)))
			if _ = response.Body.Close(); b.login == "root" && response.StatusCode != step.status {
				t.Fatalf("%s: got %d, want %d: %s", step.line, response.StatusCode, step.status, reply)
			} else if response.StatusCode < http.StatusBadRequest {
				reply = ""
			}
			all = append(all, fmt.Sprint(step.line, " ", response.StatusCode, " ", reply))
		}
		return all
	}
	for _, login := range []string{"", "watcher", "ann", "root"} {
		want := outcomes(alone.as(login))
		for _, n := range ns {
			for i, got := range outcomes(n.as(login)) {
				same(t, login+" at "+n.Member.Node(), got, want[i])
			}
		}
	}
}
