//go:build interop && linux

package cluster

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"actormq/internal/testkit/brokertest"
	"actormq/internal/testkit/testcert"
	"actormq/sim/wire"
)

func awaitLog(t *testing.T, n *node, words string, times int) {
	t.Helper()
	brokertest.Eventually(t, "a node logs: "+words, func() bool { return strings.Count(n.Log(), words) >= times })
}

func TestInteropNodesChangeTheirAuthorityByReloading(t *testing.T) {
	t.Parallel()
	files, peers, nodes := t.TempDir(), brokertest.Peers(t, 3), make(brokertest.Cluster, 3)
	config := func(i int) string { return filepath.Join(files, fmt.Sprint(i, ".yaml")) }
	certify := func(i int, ca testcert.Pair) {
		own := ca.IssueByName(t, fmt.Sprint("n", i))
		if err := os.WriteFile(config(i), fmt.Appendf(nil, "cluster: {tls: {cert: %q, key: %q, ca: %q}}", own.CertFile, own.KeyFile, ca.CertFile), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	first, second := testcert.Authority(t), testcert.Authority(t)
	for i := range nodes {
		certify(i, first)
		nodes[i] = brokertest.NewNode(t, filepath.Join(files, fmt.Sprint(i)), fmt.Sprint("n", i), peers, "--config", config(i))
		nodes[i].Env = nil
		nodes[i].Restart()
	}
	nodes.Settle()
	certify(2, second)
	nodes[2].Restart()
	for _, n := range nodes {
		awaitLog(t, n, "its certificate is not accepted", 1)
	}
	nodes[:2].Settle()
	reader := dial(t, nodes[0].MQTT).logIn(wire.Login{ClientID: "reader"}).subscribe("news", 1)
	for i, n := range nodes[:2] {
		certify(i, second)
		n.Signal(syscall.SIGHUP)
	}
	nodes.Settle()
	dial(t, nodes[2].MQTT).logIn(wire.Login{ClientID: "writer"}).publish(atLeastOnce, "news", "renewed")
	reader.expect("renewed")
}

func TestInteropAnotherClustersNodeIsRefusedAndDoesNoHarm(t *testing.T) {
	t.Parallel()
	theirs := brokertest.StartCluster(t)
	theirs.Settle()
	for _, n := range theirs {
		n.Kill()
	}
	ours, peers := make(brokertest.Cluster, 3), brokertest.Peers(t, 3)
	for i := range ours {
		ours[i] = brokertest.StartNode(t, filepath.Join(t.TempDir(), "data"), fmt.Sprint("n", i), peers)
	}
	ours.Settle()
	var readers []*device
	for i, n := range ours {
		readers = append(readers, dial(t, n.MQTT).logIn(wire.Login{ClientID: fmt.Sprint(i)}).subscribe("news", 1))
	}
	stranger := brokertest.StartNode(t, theirs[0].Data, "n0", peers, brokertest.Config(t, "cluster: {listen: '127.0.0.1:0'}"))
	for _, n := range slices.Concat(ours[1:], brokertest.Cluster{stranger}) {
		awaitLog(t, n, "to another", 1)
	}
	readers[0].publish(atLeastOnce, "news", "undisturbed")
	for _, reader := range readers {
		reader.expect("undisturbed")
	}
}
