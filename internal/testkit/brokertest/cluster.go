package brokertest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// Secret is that of every cluster that a test starts.
const Secret = "only-for-tests-on-loopback"

// Peers returns the value of --peers for so many nodes, named n0, n1 and so on, on ports that are reserved for the test.
func Peers(t testing.TB, nodes int) string {
	t.Helper()
	peers := make([]string, nodes)
	for i := range peers {
		peers[i] = fmt.Sprintf("n%d=%s", i, ReserveAddress(t))
	}
	return strings.Join(peers, ",")
}

// NewNode is a node of a cluster that has yet to be started, by Restart.
func NewNode(t testing.TB, data, name, peers string, flags ...string) *Broker {
	b := New(t, data, flags...)
	b.BecomeNode(name, peers)
	return b
}

// BecomeNode makes the broker a cluster's node, from its next start.
func (b *Broker) BecomeNode(name, peers string) {
	b.flags, b.Env = append([]string{"--node", name, "--peers", peers}, b.flags...), append(b.Env, "ACTORMQ_CLUSTER_SECRET="+Secret)
}

// StartNode runs one node of a cluster, and waits until it listens. It may not be able to serve yet.
func StartNode(t testing.TB, data, name, peers string, flags ...string) *Broker {
	t.Helper()
	b := NewNode(t, data, name, peers, flags...)
	b.Restart()
	return b
}

// Cluster is the nodes n0, n1 and so on.
type Cluster []*Broker

// StartCluster runs three nodes on empty data folders, with these further flags.
func StartCluster(t testing.TB, flags ...string) Cluster {
	t.Helper()
	nodes, peers := make(Cluster, 3), Peers(t, 3)
	for i := range nodes {
		nodes[i] = StartNode(t, filepath.Join(t.TempDir(), "data"), fmt.Sprint("n", i), peers, flags...)
	}
	return nodes
}

// View is the cluster as one node sees it.
type View struct {
	Node, Unready string
	Nodes         []struct{ Name, State, Problem string }
	Shards        []struct {
		Leader string
		Groups []string
	}
}

// Leader returns the name of the node that leads the default group, or "".
func (v View) Leader() string {
	for _, shard := range v.Shards {
		if slices.Contains(shard.Groups, "default") {
			return shard.Leader
		}
	}
	return ""
}

// View asks a node. If there is no answer, Unready says why.
func (b *Broker) View() (view View) {
	request, _ := http.NewRequest(http.MethodGet, b.URL()+"/api/v1/cluster", nil) // the address has been listened on
	if request.Close = true; b.AdminPassword != "" {
		request.SetBasicAuth("admin", b.AdminPassword)
	}
	reply, err := (&http.Client{Timeout: 3 * time.Second, Transport: new(http.Transport)}).Do(request)
	if err != nil {
		return View{Unready: err.Error()}
	}
	defer reply.Body.Close()
	if err := json.NewDecoder(reply.Body).Decode(&view); err != nil || view.Node == "" {
		return View{Unready: reply.Status}
	}
	return view
}

// Without returns the other nodes.
func (c Cluster) Without(node *Broker) Cluster {
	return slices.DeleteFunc(slices.Clone(c), func(b *Broker) bool { return b == node })
}

// Settle waits until these nodes can serve, take each other for full replicas, and agree
// that one of them leads the default group. It returns that one, and the others.
func (c Cluster) Settle() (leader *Broker, followers Cluster) {
	t := c[0].t
	t.Helper()
	for deadline := time.Now().Add(Patience); ; time.Sleep(50 * time.Millisecond) {
		views := make([]View, len(c))
		for i, node := range c {
			views[i] = node.View()
		}
		if i := settled(views); i >= 0 {
			return c[i], c.Without(c[i])
		} else if time.Now().After(deadline) {
			t.Fatalf("the cluster does not settle: %+v", views)
		}
	}
}

// settled returns the index of the leader's view, or -1.
func settled(views []View) int {
	indexOf := func(node string) int { return slices.IndexFunc(views, func(v View) bool { return v.Node == node }) }
	for _, view := range views {
		if view.Unready != "" || view.Leader() != views[0].Leader() {
			return -1
		}
		for _, node := range view.Nodes {
			if indexOf(node.Name) >= 0 && node.State != "up" {
				return -1
			}
		}
	}
	return indexOf(views[0].Leader())
}

// Crash kills all nodes, and starts them again so that follower leads no group.
func (c Cluster) Crash(follower *Broker) {
	follower.t.Helper()
	for _, node := range c {
		node.Kill()
	}
	for _, node := range c.Without(follower) {
		node.Restart()
	}
	c.Without(follower).Settle()
	follower.Restart()
	c.Settle()
}

// FullRun reports whether the interop tests are to run all that they can against a cluster, which takes some minutes more.
func FullRun() bool { return os.Getenv("INTEROP_CLUSTER") == "full" }
