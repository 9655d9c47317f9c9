package node_test

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"actormq/actors"
	"actormq/internal/testkit/brokertest"
)

const fleets = `
admins: {root: {password: secret}, ada: {password: secret, group: acme}, bob: {password: secret, group: other}}
groups:
  other: {}
  acme:
    users: {dev: {password: secret, rules: [{topic: "mine.>", allow: [read, write, create]}]}}
`

// refusalsOf is what the group's own operator is shown of a client.
func refusalsOf(t *testing.T, b *brokertest.Broker, clientID string) []actors.Refusal {
	var info actors.ClientInfo
	if status, reply := call(t, b, "ada", http.MethodGet, "/api/v1/client?name="+clientID, ""); status == http.StatusOK {
		ok(t, json.Unmarshal([]byte(reply), &info))
	}
	return info.Refusals
}

func TestARefusalIsLoggedCountedAndShownToItsGroupAlone(t *testing.T) {
	t.Parallel()
	b := brokertest.Start(t, brokertest.Config(t, fleets))
	eachProtocol(t, func(t *testing.T, p protocol) {
		who := login{user: "acme:dev", clientID: "dev-" + p.name}
		refused(t, errorOf(p.try(t, b, login{user: who.user, clientID: who.clientID, password: "a wrong guess"})), badLogin...)
		refused(t, p.connect(t, b, who).subscribe(topic("theirs.a")), denied...)
		who.clientID += "-2"
		refused(t, p.connect(t, b, who).send(topic("theirs.b"), "x"), denied...)

		var shown string
		for _, r := range append(refusalsOf(t, b, who.clientID), refusalsOf(t, b, "dev-"+p.name)...) {
			if shown += fmt.Sprintln(r.Request, r.Reason, r.Cause); r.User != "dev" || r.Listener != p.address(b) || r.Protocol != p.name || r.Count != 1 {
				t.Errorf("got %+v", r)
			}
		}
		want := "send denied not authorized to send to topic://theirs.b\nsubscription denied not authorized to read topic://theirs.a\n"
		if p.name == "mqtt" {
			want = strings.ReplaceAll(want, "topic://theirs.", "mqtt://theirs/")
		}
		if p.name != "amqp" { // which gives its client id only after its password
			want += "login bad-login bad user name or password\n"
		}
		if shown != want {
			t.Errorf("got\n%swant\n%s", shown, want)
		}
	})
	refused(t, errorOf(mqtt.try(t, b, login{user: "nowhere:dev", clientID: "lost"})), badLogin...)
	refused(t, errorOf(mqtt.try(t, b, login{user: "other:eyJhbGciOiJIUzI1NiJ9.e30.c2lnbmVk", clientID: "confused"})), badLogin...)
	_, metrics := call(t, b, "root", http.MethodGet, "/metrics", "")
	for _, series := range []string{
		`"acme",reason="bad-login",request="login"} 4`, `"acme",reason="denied",request="send"} 4`,
		`"acme",reason="denied",request="subscription"} 4`, `"",reason="bad-login",request="login"} 1`,
	} {
		if !strings.Contains(metrics, "actormq_refusals_total{group="+series) {
			t.Errorf("the metrics lack %s", series)
		}
	}
	if _, own := call(t, b, "ada", http.MethodGet, "/api/v1/refusals?search=bad-login", ""); !strings.Contains(own, `"total":4`) {
		t.Errorf("its operator sees %s", own)
	}
	for _, path := range []string{"/api/v1/refusals", "/api/v1/clients", "/metrics"} {
		if _, theirs := call(t, b, "bob", http.MethodGet, path, ""); strings.Contains(theirs, "acme") || strings.Contains(theirs, "lost\"") {
			t.Errorf("another group's operator sees %s", theirs)
		}
	}
	line := regexp.MustCompile(`login refused.*acme.*dev-mqtt.*dev.*` + b.MQTT + `.*bad user name`)
	brokertest.Eventually(t, "the login is in the log", func() bool { return line.MatchString(b.Log()) })
	if strings.Contains(b.Log(), "a wrong guess") || strings.Contains(b.Log(), "c2lnbmVk") {
		t.Error("the log has a password or a token")
	}
}

func TestALoginThatAFollowerRefusesIsShownByEveryNode(t *testing.T) {
	t.Parallel()
	nodes := brokertest.StartCluster(t, brokertest.Config(t, "groups: {acme: {users: {dev: {password: secret}}, limits: {max_message_size: 10}}}"))
	nodes.Settle()
	for i, b := range nodes { // two of them do not lead acme, whichever does
		name := fmt.Sprint("never-in-", i)
		var c *client
		brokertest.Eventually(t, "the node serves the group", func() bool {
			var err error
			c, err = mqtt.try(t, b, login{user: "acme:dev", clientID: fmt.Sprint("wordy-", i)})
			return err == nil
		})
		refused(t, c.send(topic("t"), "more than ten bytes"), "reason 0x99")
		refused(t, errorOf(mqtt.try(t, b, login{user: "acme:dev", clientID: name, password: "wrong"})), badLogin...)
		want := regexp.MustCompile(name + ` +dev +login .*` + b.MQTT + `.*bad user name(?s:.*)send mqtt://t .*` + b.MQTT + ` .*too large`)
		brokertest.Eventually(t, "the refusals are listed", func() bool { return want.MatchString(command(t, nodes[0], "refusals --group acme --sort name")) })
	}
	if shown := command(t, nodes[1], "clients --group acme --name never-in-0"); !strings.Contains(shown, "offline,refused") {
		t.Errorf("got %s", shown)
	}
}

func TestAReloadOpensAndClosesListenersOrChangesNothing(t *testing.T) {
	t.Parallel()
	flag := brokertest.Config(t, "groups: {acme: {allow_anonymous: true}}")
	b := brokertest.Start(t, flag)
	with := func(listeners string, values ...any) string {
		return reload(t, b, flag, fmt.Sprintf("groups: {acme: {allow_anonymous: true}}\nlisteners: ["+listeners+"]", values...))
	}
	log := with("{protocol: mqtt, address: 0, group: acme}")
	added := regexp.MustCompile(`mqtt on (127\.0\.0\.1:\d+)`).FindStringSubmatch(log)
	if added == nil || strings.Contains(log, "restart") {
		t.Fatalf("logged %s", log)
	}
	speak := func(p protocol) (*client, error) {
		socket, err := net.Dial("tcp", added[1])
		if err != nil {
			return nil, err
		}
		return p.over(t, socket, login{})
	}
	first := must(speak(mqtt))
	ok(t, first.subscribe(topic("t")))

	const changed = "{protocol: stomp, address: %q, group: acme}"
	if log := with(changed+", {protocol: amqp, address: %q}", added[1], b.HTTP); !strings.Contains(log, "not reloaded") {
		t.Fatalf("a port that is taken: %s", log)
	}
	ok(t, must(speak(mqtt)).send(topic("t"), "as before"))
	with(changed, added[1])
	ok(t, must(speak(stomp)).send(topic("t"), "in another protocol"))
	with("")
	refused(t, errorOf(speak(stomp)), "connection refused")
	ok(t, first.send(topic("t"), "still connected"))
	first.expect(t, "as before", "in another protocol", "still connected")
}

func TestAReloadDoesNotOpenABrokerWithoutUsersToOtherMachines(t *testing.T) {
	t.Parallel()
	flag := brokertest.Config(t, "{}")
	b := brokertest.Start(t, flag)
	if log := reload(t, b, flag, "listeners: [{protocol: mqtt, address: 0, proxy_protocol: 127.0.0.1}]"); !strings.Contains(log, "there are no users") {
		t.Errorf("logged %s", log)
	}
	mqtt.connect(t, b, login{})
}
