// The nodes here are processes of their own, in which the race detector sees nothing.

//go:build !race

package node_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"

	"actormq/internal/testkit/brokertest"
)

func TestTokensAndRevocationThroughEveryNode(t *testing.T) {
	t.Parallel()
	r := newRevoking(t)
	nodes := brokertest.StartCluster(t, brokertest.Config(t, strings.Replace(r.yaml, "\ngroups:\n", tokenGroups, 1)))
	nodes.Settle()
	stolen := r.authority.Issue(t, "stolen")
	var ending []*client
	for _, b := range nodes { // two of them do not lead a group, whichever does
		brokertest.Eventually(t, "the node serves the groups", func() bool {
			return errorOf(mqtt.try(t, b, login{user: "acme:backend"})) == nil && errorOf(secured{Broker: b}.try(t, mqtt, r.authority.Client(stolen), login{})) == nil
		})
		ending = append(append(ending, useTokens(t, b)...), r.logsInBySAN(t, secured{Broker: b}, stolen))
	}
	r.revoke(t, stolen)
	nodes[0].Signal(syscall.SIGHUP)
	t.Run("renewal", func(t *testing.T) {
		for _, b := range nodes[:2] {
			t.Run("", func(t *testing.T) {
				t.Parallel()
				renewTokens(t, b)
			})
		}
	})
	for _, c := range ending {
		c.expectClosed(t)
	}
}

func TestAnEndpointAnswersForEveryNode(t *testing.T) {
	t.Parallel()
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.Contains(string(must(io.ReadAll(r.Body))), `"password":"secret"`) {
			w.WriteHeader(http.StatusForbidden)
		}
		_, _ = io.WriteString(w, `{"rules": [{"allow": "all", "topic": "own.%u"}]}`)
	}))
	defer endpoint.Close()
	nodes := brokertest.StartCluster(t, brokertest.Config(t, "groups: {acme: {http_auth: {url: '"+endpoint.URL+"'}}}"))
	nodes.Settle()
	for _, b := range nodes {
		brokertest.Eventually(t, "the node serves the group", func() bool { return errorOf(mqtt.try(t, b, login{user: "acme:ann"})) == nil })
		c := stomp.connect(t, b, login{user: "acme:ann"})
		ok(t, c.send(topic("own.ann"), "x"))
		refused(t, c.send(topic("own.bob"), "x"), denied...)
		refused(t, errorOf(mqtt.try(t, b, login{user: "acme:ann", password: "wrong"})), badLogin...)
	}
	endpoint.Close()
	for _, b := range nodes {
		refused(t, errorOf(mqtt.try(t, b, login{user: "acme:new"})), "reason 0x88")
	}
}
