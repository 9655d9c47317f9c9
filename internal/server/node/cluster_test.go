package node_test

import (
	"fmt"
	"net/http"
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
	sees(`is waiting for n2"`)
	if strings.Contains(b.Log(), "sesame") {
		t.Errorf("the log has the secret:\n%s", b.Log())
	}
}
