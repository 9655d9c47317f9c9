package node_test

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"actormq/internal/base/message"
	"actormq/internal/testkit/brokertest"
)

const twoGroups = `
admins:
  root: {password: secret}
groups:
  acme:
    users:
      app: {password: secret}
      boss: {password: secret, role: admin}
      viewer: {password: secret, role: read-only}
  globex:
    users:
      app: {password: secret}
      classified-user: {password: secret}
`

func TestNoProtocolReachesAnotherGroup(t *testing.T) {
	t.Parallel()
	b := brokertest.Start(t, brokertest.Config(t, twoGroups))
	eachProtocol(t, func(t *testing.T, p protocol) {
		refused(t, errorOf(p.try(t, b, login{user: "acme:classified-user"})), badLogin...)
		refused(t, errorOf(p.try(t, b, login{user: "app"})), badLogin...)
		refused(t, errorOf(p.try(t, b, login{})), denied...)

		// Both groups use the same user name, client id and destinations.
		name := p.name + ".x"
		theirs := p.connect(t, b, login{user: "globex:app", clientID: p.name}, topic(p.name+".>"))
		seed := mqtt.connect(t, b, login{user: "globex:app"})
		ok(t, seed.send(topic(name), retainedPrefix+"theirs"))
		theirs.expect(t, retainedPrefix+"theirs")
		ok(t, stomp.connect(t, b, login{user: "globex:app"}).send(queue(name), "theirs"))

		ours := p.connect(t, b, login{user: "acme:app", clientID: p.name}, topic(">"))
		ok(t, theirs.send(topic(name), "theirs"))
		theirs.expect(t, "theirs")
		for _, to := range []string{name, "globex." + name, "globex:" + name} {
			ok(t, ours.send(topic(to), "ours"))
			ours.expect(t, "ours")
		}
		if p.name != "mqtt" {
			ok(t, ours.subscribe(queue(p.name+".>")))
			ok(t, ours.send(queue(name), "ours"))
			ours.expect(t, "ours")
			ok(t, theirs.subscribe(queue(name)))
			theirs.expect(t, "theirs")
			ok(t, theirs.send(queue(name), "last"))
			theirs.expect(t, "last")
		}
		ok(t, theirs.send(topic(name), "last"))
		theirs.expect(t, "last")
	})
}

func TestSessionsPresenceAndFiguresStayInTheirGroup(t *testing.T) {
	t.Parallel()
	b := brokertest.Start(t, brokertest.Config(t, twoGroups))
	watcher := mqtt.connect(t, b, login{user: "acme:app"}, topic("$SYS.presence.phone"))
	phone := mqtt.connect(t, b, login{user: "globex:app", clientID: "phone", stored: true}, topic("news"))
	_ = phone.socket.Close()
	ok(t, mqtt.connect(t, b, login{user: "globex:app"}).send(topic("news"), retainedPrefix+"theirs"))
	mqtt.connect(t, b, login{user: "acme:boss", clientID: "phone"}) // a clean start, which ends a stored session
	if event := await(t, watcher.inbox, "a presence event"); !strings.Contains(event, `"user":"boss"`) {
		t.Fatal(event)
	}
	mqtt.connect(t, b, login{user: "globex:app", clientID: "phone", stored: true}).expect(t, retainedPrefix+"theirs")

	retained := topic(message.SwapMQTT("$SYS/broker/retained messages/count"))
	mqtt.connect(t, b, login{user: "acme:app"}, retained).expect(t, "0")
	mqtt.connect(t, b, login{user: "globex:app"}, retained).expect(t, "1")
	mqtt.connect(t, b, login{user: "acme:app"}, topic("$SYS.broker.clients.connected")).expect(t, "4")
}

// TestNoRouteReachesAnotherGroup tries every route in the OpenAPI file, so a new one is covered unasked.
func TestNoRouteReachesAnotherGroup(t *testing.T) {
	t.Parallel()
	b := brokertest.Start(t, brokertest.Config(t, twoGroups), "--debug-faults")
	// The requests name one of each thing. The others, and every body, hold a word that no reply may.
	const name = "classified"
	ok(t, mqtt.connect(t, b, login{user: "globex:app", clientID: "topsecret", stored: true}, topic("topsecret")).send(topic("topsecret"), retainedPrefix))
	ok(t, stomp.connect(t, b, login{user: "globex:app"}).send(queue("topsecret"), "x"))
	theirs := mqtt.connect(t, b, login{user: "globex:classified-user", clientID: name, stored: true}, topic(name))
	ok(t, theirs.send(topic(name), retainedPrefix+"topsecret"))
	theirs.expect(t, retainedPrefix+"topsecret")
	ok(t, stomp.connect(t, b, login{user: "globex:app"}).send(queue(name), "topsecret"))

	var api struct {
		Paths map[string]map[string]yaml.Node
	}
	_, document := call(t, b, "root", http.MethodGet, "/api/v1/openapi.yaml", "")
	ok(t, yaml.Unmarshal([]byte(document), &api))
	bean := "/api/jolokia/read/org.apache.activemq:type=Broker,brokerName=localhost,destinationType=Queue,destinationName=*/Name"
	for _, path := range []string{"/admin/xml/queues.jsp", "/admin/xml/topics.jsp", "/admin/xml/subscribers.jsp", "/debug/pprof/", bean} {
		api.Paths[path] = map[string]yaml.Node{"get": {}}
	}
	aimed := url.Values{"address": {name}, "name": {name}, "id": {name}, "client": {name}, "topic": {name}, "destination": {name}, "position": {"1"}, "path": {"/groups/globex"}}.Encode()
	aimed += "&readTimeout=0" // or /api/message would wait for one
	fill := strings.NewReplacer("{group}", "globex", "{user}", "app", "{receiver}", "1")
	withoutLogin := []string{"/livez", "/healthz", "/readyz", "/syncz", "/api/v1/login", "/api/v1/logout", "/api/v1/oidc/login", "/api/v1/oidc/callback"}
	for path, operations := range api.Paths {
		delete(operations, "parameters")
		delete(operations, "description")
		for method := range operations {
			method, path := strings.ToUpper(method), fill.Replace(path)
			needsLogin := !slices.Contains(withoutLogin, path)
			for _, query := range []string{"?readTimeout=0", "?group=globex&readTimeout=0", "?" + aimed, "?group=globex&" + aimed} {
				for _, body := range []string{`{"all": true}`, `{"name": "intruder"}`, `{"suspended": true}`, `{"all": true, "to": "intruder"}`, `{"to": "classified", "body": "intruder"}`} {
					status, reply := call(t, b, "acme:boss", method, path+query, body)
					if strings.Contains(reply, "topsecret") || strings.Contains(reply, "classified-user") || strings.Contains(reply, `"group":"globex"`) || status >= 500 {
						t.Errorf("%s %s%s: %d %.300s", method, path, query, status, reply)
					}
					if status, _ := call(t, b, "acme:viewer", method, path+query, body); method != http.MethodGet && status != http.StatusForbidden && needsLogin && !strings.HasPrefix(path, "/api/jolokia") {
						t.Errorf("%s %s%s: a read-only operator got %d", method, path, query, status)
					}
				}
			}
			if status, _ := call(t, b, "", method, path, ""); status != http.StatusUnauthorized && needsLogin {
				t.Errorf("%s %s: %d without a login", method, path, status)
			}
		}
	}
	for _, path := range []string{"/debug/pprof/", "/api/v1/backup"} {
		if status, _ := call(t, b, "acme:boss", http.MethodGet, path, ""); status < http.StatusBadRequest {
			t.Errorf("%s holds every group's data, and a group's admin got %d", path, status)
		}
	}
	if status, _ := call(t, b, "acme:boss", http.MethodPatch, "/api/v1/groups/acme", `{}`); status != http.StatusForbidden {
		t.Errorf("a group's admin got %d for its own quota", status)
	}

	ok(t, theirs.send(topic(name), "last"))
	theirs.expect(t, "last")
	mqtt.connect(t, b, login{user: "globex:app"}, topic(name)).expect(t, retainedPrefix+"topsecret")
	reader := stomp.connect(t, b, login{user: "globex:app"}, queue(name))
	ok(t, reader.send(queue(name), "last"))
	reader.expect(t, "topsecret", "last")
	if _, tree := call(t, b, "root", http.MethodGet, "/debug/actors?path=/groups/globex&format=text", ""); !strings.Contains(tree, name) || strings.Contains(tree, "intruder") || strings.Contains(tree, "failure") {
		t.Fatal(tree)
	}
}
