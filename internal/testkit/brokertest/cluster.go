package brokertest

import (
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"testing"
)

// Secret is that of every cluster that a test starts.
const Secret = "only-for-tests-on-loopback"

// Peers returns the value of --peers for so many nodes, named n0, n1 and so on, on ports that were free a moment ago.
func Peers(t testing.TB, nodes int) string {
	t.Helper()
	peers := make([]string, nodes)
	for i := range peers {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		defer l.Close()
		peers[i] = fmt.Sprintf("n%d=%s", i, l.Addr())
	}
	return strings.Join(peers, ",")
}

// StartNode runs one node of a cluster, and waits until it listens. It may not be able to serve yet.
func StartNode(t testing.TB, data, name, peers string, flags ...string) *Broker {
	t.Helper()
	b := newBroker(t, data, append([]string{"--node", name, "--peers", peers}, flags...))
	b.Env = []string{"ACTORMQ_CLUSTER_SECRET=" + Secret}
	b.Restart()
	return b
}

// StartCluster runs three nodes on empty data folders, with these further flags.
func StartCluster(t testing.TB, flags ...string) []*Broker {
	t.Helper()
	nodes, peers := make([]*Broker, 3), Peers(t, 3)
	for i := range nodes {
		nodes[i] = StartNode(t, filepath.Join(t.TempDir(), "data"), fmt.Sprint("n", i), peers, flags...)
	}
	return nodes
}
