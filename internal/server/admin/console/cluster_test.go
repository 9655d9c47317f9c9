//go:build interop

package console_test

import (
	"testing"

	"actormq/internal/testkit/brokertest"
)

func TestInteropTheConsoleSaysWhatAClusterLacks(t *testing.T) {
	t.Parallel()
	leader, followers := brokertest.StartCluster(t).Settle()
	here, leaderName := followers[0], leader.View().Node
	b := open(t, here.URL())
	b.see(text("3 of 3 nodes are up, and this is " + here.View().Node))
	b.see(at("section", "Nodes"), at("dd", "up"))

	leader.Kill()
	b.see(at(".alarm", "Node "+leaderName+" is down"))
	b.see(at("section", "Nodes"), at("dd", "down"))

	followers[1].Kill()
	b.see(at("[role=status]", "This page leaves out group default: there is no majority"))
}
