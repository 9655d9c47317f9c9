//go:build interop

package console_test

import (
	"fmt"
	"testing"

	"github.com/chromedp/chromedp"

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

func TestInteropAnOperatorDrainsANodeOfFive(t *testing.T) {
	t.Parallel()
	peers, nodes := brokertest.Peers(t, 5), make(brokertest.Cluster, 5)
	admins := brokertest.Config(t, "admins: {watcher: {password: secret, role: read-only}}")
	for i := range nodes {
		nodes[i] = brokertest.NewNode(t, t.TempDir(), fmt.Sprint("n", i), peers, admins)
		nodes[i].Env, nodes[i].AdminPassword = append(nodes[i].Env, fmt.Sprint("ACTORMQ_CLUSTER_ZONE=rack-", i)), "secret"
		nodes[i].Restart()
	}
	leader, _ := nodes.Settle()
	node := func(name string) []part { return []part{at("table[aria-label=nodes]", ""), row(name)} }
	b := open(t, nodes[0].URL())
	b.logIn("admin", "secret")
	b.goTo("Actors")
	b.see(row("default"), at("[data-title=Node]", leader.View().Node))

	b.goTo("Cluster")
	b.see(append(node("n3"), at("[data-title=Zone]", "rack-3"))...)
	b.see(at("table[aria-label=shards]", ""), row("default"), at(".badge", leader.View().Node+" leader"))
	b.click(append(node("n1"), button("Drain"))...)
	b.confirm("Drain", "n1 is handing over")
	b.see(append(node("n1"), at(".badge", "drained"))...)
	b.click(append(node("n2"), button("Drain"))...)
	b.click(dialog, button("Drain"))
	b.see(dialog, at("[role=alert]", "down, drained or catching up: n1"))
	b.click(dialog, button("Cancel"))
	b.click(append(node("n1"), button("Undo drain"))...)
	b.see(at("#notices", "n1 serves again"))

	nodes[4].Kill()
	b.logOut()
	b.do(chromedp.Navigate(nodes[1].URL() + "/#/cluster"))
	b.logIn("watcher", "secret")
	b.see(append(node("n4"), at(".badge", "down"))...)
	b.miss(button("Drain"))

	b.do(chromedp.Navigate(brokertest.Start(t).URL()))
	b.see(text("Ready for a first message"))
	b.miss(link("Cluster"))
	b.visit("cluster")
	b.see(at("[role=alert]", "single node"), link("Go to Overview"))
}
