// The nodes here are processes of their own, in which the race detector sees nothing.

//go:build !race

package node_test

import (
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
