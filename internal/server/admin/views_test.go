package admin_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"actormq/actors"
	"actormq/internal/server/admin"
	"actormq/internal/testkit/brokertest"
	"actormq/supervisor"
)

func TestListsAreSortedFilteredAndPaged(t *testing.T) {
	b := start(t, "")
	for i := range 12 {
		b.send(to(fmt.Sprintf("Q.%02d", i)), slices.Repeat([]string{"x"}, 1+i%3)...)
	}
	names := func(pairs ...string) string {
		page := get[admin.List[actors.BacklogInfo]](b, "/queues", pairs...)
		text := fmt.Sprint(page.Total, ":")
		for _, queue := range page.Items {
			text += " " + queue.Name
		}
		return text
	}
	same(t, "by name", names("limit", "2"), "12: Q.00 Q.01")
	same(t, "backwards", names("limit", "1", "sort", "-name"), "12: Q.11")
	same(t, "ties", names("limit", "2", "offset", "3", "sort", "-pending"), "12: Q.11 Q.01")
	same(t, "searched", names("search", "q.1"), "2: Q.10 Q.11")
	same(t, "past the end", names("offset", "12"), "12:")
}

func TestTheDiskListsItsHolders(t *testing.T) {
	b := start(t, "")
	b.away("sleeper", "data/#")
	b.send(to("q"), "small")
	b.send(admin.NewMessage{To: "topic://data.x", Retain: true}, strings.Repeat("x", 1000), strings.Repeat("x", 1000))
	disk := get[admin.Disk](b, "/disk")
	sleeper, sum := disk.Items[0], int64(0)
	same(t, "holders", fmt.Sprintln(sleeper.Address, sleeper.Messages, disk.Items[1].Kind, disk.Items[2].Address), "session://sleeper 2 retained queue://q\n")
	same(t, "its oldest message", sleeper.Oldest, get[admin.Messages](b, "/messages", "address", sleeper.Address).Items[0].Arrived)
	same(t, "it was seen before that", sleeper.LastSeen > 0 && sleeper.LastSeen <= sleeper.Oldest, true)
	for _, holder := range disk.Items {
		sum += holder.Bytes
	}
	same(t, "their sum", sum, disk.LiveBytes)
}

func TestClientsOnlineAndOffline(t *testing.T) {
	b := start(t, "")
	b.away("sleeper", "a/+", "b")
	worker := b.stomp("worker")
	worker.say("SUBSCRIBE\nid:1\ndestination:/queue/q\nack:client\nselector:n IS NULL")
	worker.say("SUBSCRIBE\nid:2\ndestination:/topic/a.>\nreceipt:r")
	worker.hear("RECEIPT")
	b.send(to("q"), "1", "2")
	b.send(to("topic://b"), "1")
	var c actors.ClientInfo
	brokertest.Eventually(t, "the worker has two in flight", func() bool {
		c = get[actors.ClientInfo](b, "/client", "name", "worker")
		return c.InFlight == 2
	})
	same(t, "its subscriptions", fmt.Sprint(c.Subscriptions), "[{queue queue://q [{queue://q  convert_string_expressions:n IS NULL 0}] 2 2 1000} {plain  [{topic://a.>   0}] 0 0 32767}]")
	same(t, "the queue's side", b.backlog("q").Attached[0].Client, "worker")

	all := get[admin.List[actors.ClientInfo]](b, "/clients", "sort", "-pending").Items
	same(t, "by backlog", fmt.Sprintln(len(all), all[0].Name, all[0].Pending, all[0].SubscriptionCount, all[0].LastDisconnect.Reason), "2 sleeper 1 2 the connection was lost\n")
	same(t, "online", get[admin.List[actors.ClientInfo]](b, "/clients", "state", "online").Total, 1)
	same(t, "as it wrote them", get[actors.ClientInfo](b, "/client", "name", "sleeper").Subscriptions[0].Filters[0].MQTT, "a/+")

	b.expect(http.StatusNoContent, "POST /api/v1/client/disconnect?name=worker", "")
	worker.hear("MESSAGE")
	worker.hear("MESSAGE")
	worker.hear("ERROR")
	brokertest.Eventually(t, "the worker has left", func() bool {
		c = get[actors.ClientInfo](b, "/client", "name", "worker")
		return !c.Online
	})
	same(t, "why", c.LastDisconnect.Reason, actors.ErrEvicted.Error())
	b.expect(http.StatusNotFound, "POST /api/v1/client/disconnect?name=worker", "")
}

func TestAlarmsRiseAndClear(t *testing.T) {
	b := start(t, "quota: {max_destinations: 4}")
	survey, now := admin.Watch(b.Broker.Group), time.Now()
	after := func(d time.Duration) string {
		now = now.Add(d)
		var all []string
		for _, alarm := range survey(now).Alarms {
			all = append(all, strings.TrimSpace(alarm.Level+" "+alarm.Kind+" "+alarm.Address+alarm.Client))
		}
		return strings.Join(all, ", ")
	}
	same(t, "at first", after(0), "")

	b.send(to("q"), "x")
	same(t, "a moment later", after(time.Second), "info no-consumer queue://q")
	same(t, "much later", after(10*time.Minute), "warning no-consumer queue://q")
	worker := b.stomp("worker")
	worker.say("SUBSCRIBE\nid:1\ndestination:/queue/q\nack:client")
	b.await("q", 1, 1)
	same(t, "with a consumer", after(time.Second), "")
	same(t, "that does nothing", after(time.Minute), "warning stuck-consumer queue://q")
	worker.take("ACK")
	b.await("q", 0, 0)
	same(t, "and then does", after(time.Second), "")

	producer := b.stomp("producer")
	grow := func() string {
		for range 1000 {
			producer.say("SEND\ndestination:/queue/deep")
		}
		producer.say("SEND\ndestination:/queue/deep\nreceipt:r")
		producer.hear("RECEIPT")
		return after(40 * time.Second)
	}
	grow()
	same(t, "growing for a short time", grow(), "warning no-consumer queue://deep")
	same(t, "and for longer", grow(), "warning backlog-growing queue://deep")
	b.act("purge", "deep", "")

	for range 4 {
		b.device("twin")
	}
	for _, name := range []string{"a", "b"} {
		if err := b.Broker.Group("default").CreateQueue(t.Context(), name); err != nil {
			t.Fatal(err)
		}
	}
	same(t, "at last", after(time.Second), "critical quota, warning flapping-client twin")
	contains(t, get[admin.Overview](b, "/overview").Alarms[0].Text, "100% of its quota of destinations: 4 of 4")
	same(t, "history", len(get[admin.List[admin.Point]](b, "/history").Items) > 0, true)
}

func TestACrashedActorReturns(t *testing.T) {
	b := start(t, "debug_faults: true")
	const path = "/groups/default/queues/a/b"
	b.send(to("a/b"), "kept")
	brokertest.Eventually(t, "the queue's actor runs", func() bool {
		status, _ := b.call("POST /debug/actors/crash?path="+path, "")
		return status == http.StatusOK
	})
	brokertest.Eventually(t, "it has a successor", func() bool {
		node := get[supervisor.Node](b, "/actors", "path", path)
		return node.Incarnation == 2 && node.LastFailure != nil
	})
	contains(t, b.expect(http.StatusOK, "GET /debug/actors?format=text", ""), "a/b  queue #2")
	same(t, "its messages", b.act("purge", "a/b", "").Count, 1)
}

const tenants = `
debug_faults: true
admins:
  root: {password: secret}
  viewer: {password: secret, role: read-only}
  acme-ops: {password: secret, group: acme}
groups:
  acme: {quota: {max_connections: 5}}
  globex: {suspended: true}
`

// TestRolesAndGroupsApplyToEveryRoute asks each described route about another tenant's queue.
func TestRolesAndGroupsApplyToEveryRoute(t *testing.T) {
	nobody := start(t, tenants)
	root, viewer, acme := nobody.as("root"), nobody.as("viewer"), nobody.as("acme-ops")
	root.expect(http.StatusCreated, "POST /api/v1/messages?group=globex", `{"to": "classified", "body": "classified"}`)
	root.expect(http.StatusCreated, "POST /api/v1/messages?group=globex", `{"to": "topic://classified", "body": "classified", "retain": true}`)
	acme.send(to("own"), "x")

	lines := []string{
		"GET /nothing", "GET /admin/xml/queues.jsp", "GET /admin/xml/topics.jsp", "GET /debug/pprof/heap",
		"GET /api/jolokia/read/org.apache.activemq:type=Broker,brokerName=globex,destinationType=*,destinationName=*",
	}
	for path, item := range spec().Paths.Map() {
		for method, operation := range item.Operations() {
			if operation.Security == nil { // another test says which routes may need no login
				lines = append(lines, method+" "+strings.NewReplacer("{group}", "globex", "{user}", "u", "{receiver}", "r").Replace(path))
			}
		}
	}
	const about = "?address=classified&name=classified&topic=classified&destination=classified&position=5-1&path=/groups/globex"
	for _, line := range lines {
		nobody.expect(http.StatusUnauthorized, line, "")
		changes, body, groups := !strings.HasPrefix(line, "GET "), `{"all": true}`, []string{"", "&group=globex"}
		if strings.HasPrefix(line, "POST /api/jolokia") {
			changes, body = false, `{"type": "search", "mbean": "*:brokerName=globex,*"}`
		} else if strings.Contains(line, " /api/message") { // without a group it would make a topic in its own
			changes, groups = true, groups[1:]
		}
		if changes {
			viewer.expect(http.StatusForbidden, line+about+"&group=globex", body)
		}
		telltale := "classified"
		if line == "GET /api/v1/audit" { // which repeats the names that this test has asked for
			telltale = `"operator":"root"`
		}
		for _, group := range groups {
			if status, reply := acme.call(line+about+group, body); status < 300 && (changes || strings.Contains(reply, telltale)) {
				t.Errorf("%s%s reaches another group: %.300s", line, group, reply)
			}
		}
	}
	for _, line := range []string{"GET /debug/pprof/heap", "GET /debug/pprof/profile", "POST /debug/actors/crash?path=/groups/acme"} {
		viewer.expect(http.StatusForbidden, line, "")
		acme.expect(http.StatusForbidden, line, "")
	}
	root.expect(http.StatusOK, "GET /debug/pprof/heap", "")
	nobody.expect(http.StatusOK, "GET /readyz", "")

	same(t, "all queues", get[admin.List[actors.BacklogInfo]](viewer, "/queues").Total, 2)
	same(t, "untouched", viewer.bodies("classified", "group", "globex"), "classified")
	same(t, "acme's tree", get[supervisor.Node](acme, "/actors").Path, "/groups/acme")
	overview := get[admin.Overview](acme, "/overview")
	same(t, "acme's overview", fmt.Sprint(overview.Groups, overview.Totals.Pending, overview.Store == nil), "1 1 true")
	same(t, "the process's metrics", strings.Contains(acme.expect(http.StatusOK, "GET /metrics", ""), "go_goroutines"), false)
	groups := get[admin.List[admin.GroupInfo]](viewer, "/groups").Items
	same(t, "groups", fmt.Sprintf("%s %v %s %v", groups[0].Name, groups[0].Quota.Connections, groups[2].Name, groups[2].Suspended), "acme {0 5} globex true")
	same(t, "who", string(get[json.RawMessage](acme, "/whoami")), `{"name":"acme-ops","role":"admin","may_change":true,"group":"acme","debug_faults":false,"login":"basic"}`)
}
