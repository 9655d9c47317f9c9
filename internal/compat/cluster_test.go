// The nodes here are processes of their own, in which the race detector sees nothing.

//go:build !race

package compat

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"actormq/internal/testkit/brokertest"
	"actormq/persistence/datadir"
	"actormq/persistence/keys"
	"actormq/persistence/replicated"
	"actormq/persistence/storetest"
)

func TestEveryFormatBecomesAClustersFirstState(t *testing.T) {
	t.Parallel()
	for format := 1; format <= datadir.Format; format++ {
		t.Run(fmt.Sprint(format), func(t *testing.T) {
			t.Parallel()
			w, peers, nodes := &world{T: t}, brokertest.Peers(t, 3), make(brokertest.Cluster, 3)
			seed := format % len(nodes) // the first node draws the cluster up, and need not be the one with the data
			for i := range nodes {
				data := t.TempDir()
				if i == seed {
					unpackFolder(w, fixture(format), data)
				}
				nodes[i] = brokertest.StartNode(t, data, fmt.Sprint("n", i), peers, "--allow-anonymous")
			}
			nodes.Settle()
			nodes[seed].Kill()
			_, followers := nodes.Without(nodes[seed]).Settle()
			for _, e := range exhibits(format) {
				t.Run(e.name, func(t *testing.T) { e.check(&world{t, followers[0]}) })
			}
		})
	}
}

func TestTwoFoldersWithDataFormNoCluster(t *testing.T) {
	t.Parallel()
	w, peers, nodes := &world{T: t}, brokertest.Peers(t, 3), make(brokertest.Cluster, 3)
	for i := range nodes {
		data := t.TempDir()
		if i > 0 {
			unpackFolder(w, fixture(i), data)
		}
		nodes[i] = brokertest.StartNode(t, data, fmt.Sprint("n", i), peers, "--allow-anonymous")
	}
	const why = "the cluster cannot form, since more than one node holds data (n1, n2); all but one must start with an empty folder"
	for _, node := range nodes {
		brokertest.Eventually(t, "the node says why, in its log too", func() bool {
			response, err := http.Get(node.URL() + "/readyz")
			w.ok(err)
			defer response.Body.Close()
			return string(must(io.ReadAll(response.Body))) == why+"\n" && strings.Contains(node.Log(), why)
		})
	}
	w.contains(w.run(nil, "cluster", "status", "--url", nodes[0].URL()), "not formed yet", why)
	nodes[1].Kill()
	w.broker = brokertest.StartIn(t, nodes[1].Data, "--allow-anonymous")
	journalTail.check(w) // it is still a single node's folder
}

// nodeFile holds the folder of a cluster of one, which was killed with its last message in the log alone.
const nodeFile, firstClusterFormat = "node.tar.gz", 2

var nodeBodies = []string{"applied", "only in the log"}

func TestANodeOfEveryFormatStillOpens(t *testing.T) {
	for format := firstClusterFormat; format <= datadir.Format; format++ {
		for way, start := range map[string]func(w *world, data string) *brokertest.Broker{
			"as a node": func(w *world, data string) *brokertest.Broker {
				return brokertest.StartNode(w, data, "n0", brokertest.Peers(w, 1))
			},
			"detached": func(w *world, data string) *brokertest.Broker {
				w.run(nil, "cluster", "detach", "--data", data)
				return brokertest.StartIn(w, data)
			},
		} {
			t.Run(fmt.Sprint(format, "/", way), func(t *testing.T) {
				t.Parallel()
				w, data := &world{T: t}, t.TempDir()
				w.untar(filepath.Join(fixture(format), nodeFile), data)
				w.broker = start(w, data)
				w.stomp().holds("/queue/orders", nodeBodies...)
			})
		}
	}
}

func TestCurrentNodeFixtureHoldsALogEntry(t *testing.T) {
	w, path := &world{T: t}, filepath.Join(fixture(datadir.Format), nodeFile)
	if *write {
		writeNodeFixture(w, path)
	}
	data := t.TempDir()
	w.untar(path, data)
	store := must(datadir.Open(data, datadir.Options{InCluster: true}))
	defer func() { w.ok(store.Close()) }()
	var inLog, applied bool
	for _, group := range must(store.Groups()) {
		for key, value := range storetest.Read(w, storetest.Open(w, store, group)) {
			if strings.Contains(string(value), nodeBodies[1]) {
				inLog = inLog || replicated.Reserved(group) && keys.Kind(key[0]) == keys.LogEntry
				applied = applied || !replicated.Reserved(group)
			}
		}
	}
	if !inLog || applied {
		t.Fatal("the kill came too late to leave the last message in the log alone: write the fixture again")
	}
}

func writeNodeFixture(w *world, path string) {
	if datadir.Format <= released {
		w.Fatalf("%s is released, and is never written again", path)
	}
	w.broker = brokertest.StartNode(w, w.TempDir(), "n0", brokertest.Peers(w, 1), brokertest.Config(w, "disk: {max: 64MB}"))
	w.stomp().send("/queue/orders", nodeBodies[0])
	brokertest.Eventually(w, "the folder is marked", func() bool {
		_, err := os.Stat(filepath.Join(w.broker.Data, "CLUSTER"))
		return err == nil
	})
	w.equal("the exit status", w.broker.Stop(), 0)
	w.broker.Restart()
	w.stomp().send("/queue/orders", nodeBodies[1])
	w.broker.Kill()
	w.tar(path, w.broker.Data)
}
