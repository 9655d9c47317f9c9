// The nodes here are processes of their own, in which the race detector sees nothing.

//go:build !race

package node_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"actormq/internal/testkit/brokertest"
)

func TestAReloadTakesANewSecretAndLeavesThePeersForARestart(t *testing.T) {
	t.Parallel()
	const old, fresh = "sesame-until-the-reload", "sesame-after-the-reload"
	peers := brokertest.Peers(t, 3)
	keys := func(node, peers, secret string) string {
		return fmt.Sprintf("cluster: {node: %s, peers: %q, secret: %s}", node, peers, secret)
	}
	file := brokertest.Config(t, keys("n0", peers, old))
	b := brokertest.Start(t, file)
	brokertest.Start(t, brokertest.Config(t, keys("n1", peers, fresh)))
	sees := func(text string) {
		t.Helper()
		brokertest.Eventually(t, "the status has "+text, func() bool {
			_, status := call(t, b, "", http.MethodGet, "/api/v1/cluster", "")
			return strings.Contains(status, text)
		})
	}
	sees("the two nodes do not have the same cluster secret")

	for _, step := range []struct{ yaml, want string }{
		{keys("n0", peers, "sesame"), "not reloaded"},
		{keys("n2", peers, old), `only at a restart	{"keys": ["cluster"]}`},
		{keys("n0", brokertest.Peers(t, 5), old), `only at a restart	{"keys": ["cluster"]}`},
		{"log_level: info", `only at a restart	{"keys": ["cluster"]}`},
	} {
		if log := reload(t, b, file, step.yaml); !strings.Contains(log, step.want) {
			t.Errorf("after %s, the log has no %q:\n%s", step.yaml, step.want, log)
		}
	}
	if log := reload(t, b, file, keys("n0", peers, fresh)); strings.Contains(log, "restart") {
		t.Errorf("a new secret needs a restart:\n%s", log)
	}
	sees(`is waiting for n2;`)
	if strings.Contains(b.Log(), "sesame") {
		t.Errorf("the log has the secret:\n%s", b.Log())
	}
}

func TestADamagedStoreIsKeptUntilTheOthersHaveReplacedIt(t *testing.T) {
	t.Parallel()
	nodes := brokertest.StartCluster(t)
	has := func(b *brokertest.Broker, name string) bool {
		return errorOf(os.Stat(filepath.Join(b.Data, name))) == nil
	}
	damage := func(b *brokertest.Broker) {
		brokertest.Eventually(t, "the folder is marked", func() bool { return has(b, "CLUSTER") })
		b.Kill()
		ok(t, os.Remove(filepath.Join(b.Data, "store", "state", "MANIFEST")))
	}
	command(t, nodes[0], "send orders kept")
	damage(nodes[0])
	nodes[0].Restart()
	brokertest.Eventually(t, "the damaged store is deleted", func() bool { return has(nodes[0], "damaged") && !has(nodes[0], "damaged/replaced") })
	if body := command(t, nodes[0], "browse orders"); !strings.Contains(body, "kept") {
		t.Fatalf("the queue holds %q", body)
	}

	for _, b := range nodes {
		damage(b)
	}
	for _, b := range nodes { // the first can give up only once it has met the others
		b.Restart()
	}
	brokertest.Eventually(t, "the first node gives up", func() bool { return strings.Contains(nodes[0].Log(), "no other has the cluster's data either") })
	for _, b := range nodes {
		if b.Kill(); !has(b, "damaged/replaced") {
			t.Errorf("%s has lost its damaged store", b.Data)
		}
	}
}

func TestOneReloadGivesEveryNodeANewSecret(t *testing.T) {
	t.Parallel()
	file, peers := filepath.Join(t.TempDir(), "broker.yaml"), brokertest.Peers(t, 3)
	write := func(secret string) {
		if err := os.WriteFile(file, []byte("cluster: {secret: "+secret+"}"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write("the-first-of-two-secrets")
	var nodes brokertest.Cluster
	for _, name := range []string{"n0", "n1", "n2"} {
		nodes = append(nodes, brokertest.Start(t, "--config", file, "--node", name, "--peers", peers))
	}
	_, followers := nodes.Settle()
	write("the-second-of-two-secrets")
	if _, reply := call(t, followers[0], "", http.MethodPost, "/api/v1/reload", ""); !strings.Contains(reply, `"complete":true`) {
		t.Fatal(reply)
	}
	followers[1].Restart()
	nodes.Settle()
}

func TestOnePortAndRolesThroughANodeThatDoesNotLead(t *testing.T) {
	t.Parallel()
	nodes := brokertest.StartCluster(t, brokertest.Config(t, "{broker_name: prod-a, auto: 127.0.0.1:0}"))
	_, followers := nodes.Settle()
	makeRoles(t, followers[0])
	for _, b := range nodes { // two of them do not lead acme, whichever does
		brokertest.Eventually(t, "the node knows the user", func() bool { return errorOf(mqtt.try(t, b, login{user: "acme:app"})) == nil })
		for _, p := range protocols {
			refused(t, useAuto(t, p, dialAuto(b, ""), login{user: "acme:app"}).send(topic("other"), "x"), denied...)
		}
	}
	connected := must(mqtt.over(t, dialAuto(followers[1], ""), login{user: "acme:app"}))
	command(t, followers[0], "user change acme:app --roles guests")
	brokertest.Eventually(t, "it has lost its role", func() bool { return connected.send(topic("echo.a"), "x") != nil })
	refused(t, connected.send(topic("echo.a"), "x"), denied...)
}
