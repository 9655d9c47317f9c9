package admin_test

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"

	"actormq/actors"
	"actormq/internal/server/admin"
	"actormq/internal/server/audit"
	"actormq/internal/server/config"
)

// withOutages sends the test's requests to a second HTTP port, which takes these groups for not running.
func (b *broker) withOutages(outages ...actors.Outage) {
	server, l := admin.NewServer(zap.NewNop()), must(net.Listen("tcp", "127.0.0.1:0"))
	log := audit.Open(b.TempDir(), "", zap.NewNop())
	b.Cleanup(log.Close)
	server.Start(admin.Options{Broker: b.Broker, Tree: b.Tree, Store: b.Store, Directory: b.Directory, Gate: b.Gate, Audit: log, Bridges: b.Bridges, Outages: func() []actors.Outage { return outages }})
	server.Serve(l)
	b.Cleanup(server.Close)
	for i := range b.Ports {
		if b.Ports[i].Protocol == config.HTTP {
			b.Ports[i].Address = l.Addr()
		}
	}
}

func TestAGroupThatCannotLoadIsToldOfEverywhere(t *testing.T) {
	const cause = "record 7 is damaged"
	nobody := start(t, `
groups: {acme: {}, globex: {}}
admins:
  root: {password: secret}
  acme-ops: {password: secret, group: acme}
  globex-ops: {password: secret, group: globex}
`)
	root, acme, globex := nobody.as("root"), nobody.as("acme-ops"), nobody.as("globex-ops")
	root.send(to("q"), "x")
	nobody.expect(http.StatusOK, "GET /readyz", "")
	nobody.withOutages(actors.Outage{Group: "acme", Since: time.Now().Add(-3 * time.Minute), Cause: errors.New(cause), Attempts: 4})

	nobody.expect(http.StatusOK, "GET /healthz", "")
	for _, b := range []*broker{nobody, nobody.as("stranger"), globex} {
		same(t, "readiness to "+b.login, b.expect(http.StatusServiceUnavailable, "GET /readyz", ""), "not every group is running\n")
	}
	for _, b := range []*broker{root, acme} {
		contains(t, b.expect(http.StatusServiceUnavailable, "GET /readyz", ""), "acme", cause)
		alarm := get[admin.Overview](b, "/overview").Alarms[0]
		same(t, "the alarm", alarm.Level+" "+alarm.Kind+" "+alarm.Group, "critical group-down acme")
		contains(t, alarm.Text, cause, "4 loads failed in 3 minutes")
		contains(t, b.expect(http.StatusOK, "GET /metrics", ""), `actormq_group_up{group="acme"} 0`)
		same(t, "in the list", get[admin.List[admin.GroupInfo]](b, "/groups").Items[0].Outage, cause)
		for _, line := range []string{"GET /api/v1/queues", "GET /api/v1/backlog", "POST /api/v1/messages", "GET /api/v1/trace", "GET /admin/xml/queues.jsp"} {
			contains(t, b.expect(http.StatusServiceUnavailable, line+"?group=acme", "{}"), cause)
		}
		// The default group has a queue of this name, which must not stand in.
		contains(t, b.expect(http.StatusOK, "GET /api/jolokia/read/org.apache.activemq:type=Broker,brokerName=acme,destinationType=Queue,destinationName=q", ""),
			`"status":503`, cause)
		b.expect(http.StatusOK, "GET /api/v1/groups/acme", "")
	}
	contains(t, acme.expect(http.StatusServiceUnavailable, "GET /api/v1/queues", ""), cause)

	same(t, "the other groups' queues", get[admin.List[actors.BacklogInfo]](root, "/queues").Total, 1)
	same(t, "a trace is complete", get[admin.Trace](root, "/trace", "destination", "q").Complete, false)
	same(t, "a running group", root.metrics("group")[[2]string{"actormq_group_up", "globex"}], 1)
	globex.expect(http.StatusNotFound, "GET /api/v1/queues?group=acme", "")
	for _, path := range []string{"/api/v1/overview", "/api/v1/groups", "/metrics"} {
		same(t, "acme in globex's "+path, strings.Contains(globex.expect(http.StatusOK, "GET "+path, ""), "acme"), false)
	}
}

func TestRatesGoOnWhenAGroupIsLoadedAnew(t *testing.T) {
	b := start(t, "")
	survey, now := admin.Watch(func(name string) *actors.Group { return b.Broker.Group(name) }), time.Now()
	var rates []float64
	sample := func() {
		now = now.Add(time.Second)
		rates = append(rates, survey(now).InPerSecond)
	}
	sample()
	b.send(to("q"), "1", "2", "3")
	sample()
	b.restart()
	b.send(to("q"), "4")
	sample()
	same(t, "messages a second", fmt.Sprint(rates), "[0 3 1]")
}
