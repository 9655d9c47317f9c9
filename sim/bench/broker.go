package bench

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
)

// broker is one server, or a cluster of three if its name ends in 3.
type broker struct {
	*Options
	ctx                context.Context
	name, dir, scripts string
	env                []string
	capMB              int         // RLIMIT_DATA, which unlike a cgroup needs no privilege; 0 for none
	tls                *tls.Config // for a client of the TLS listener, if there is one
	nodes              []*node
	clients            atomic.Int64  // that have been given an address
	startup            time.Duration // from exec until every node has accepted an MQTT login
}

// addr is where the next client connects.
func (b *broker) addr(listener int) string {
	if !b.Spread {
		return b.nodes[0].addr(listener)
	}
	return b.nodes[int(b.clients.Add(1)-1)%len(b.nodes)].addr(listener)
}

func (b *broker) mqttAddr() string  { return b.addr(mqttPort) }
func (b *broker) stompAddr() string { return b.addr(stompPort) }

// scaled sizes a workload.
func (b *broker) scaled(n int) int { return max(1, int(float64(n)*b.Scale)) }

// pause waits, unless the run is interrupted.
func (b *broker) pause(d time.Duration) {
	select {
	case <-time.After(d):
	case <-b.ctx.Done():
	}
}

// configure gives ActorMQ a configuration file.
func (b *broker) configure(yaml string) error {
	if !IsSelf(b.name) {
		return errors.New("the workload needs settings that only ActorMQ has")
	}
	path := filepath.Join(b.scripts, "actormq.yaml")
	b.env = append(slices.Clip(b.env), "ACTORMQ_CONFIG="+path)
	return os.WriteFile(path, []byte(yaml), 0o600)
}

// startEmpty replaces the broker by one with an empty data folder.
func (b *broker) startEmpty() error {
	b.kill()
	if err := os.RemoveAll(b.dir); err != nil {
		return err
	}
	return b.start()
}

// layOut follows the start script, but runs each node of a cluster by itself.
func (b *broker) layOut() []*node {
	product, clustered := strings.CutSuffix(b.name, "3")
	if !clustered {
		return []*node{b.newNode(product, b.dir, b.Port)}
	}
	nodes := make([]*node, 3)
	for i := range nodes {
		nodes[i] = b.newNode(product, filepath.Join(b.dir, fmt.Sprint("n", i)), b.Port+100*i, fmt.Sprint("CLUSTER_NODE=", i), fmt.Sprint("CLUSTER_BASE=", b.Port))
	}
	return nodes
}

func (b *broker) newNode(product, dir string, port int, env ...string) *node {
	args := []string{filepath.Join(b.scripts, "start"), product, dir, strconv.Itoa(port)}
	if b.capMB > 0 {
		args = append([]string{"-c", `ulimit -d "$0" && exec bash "$@"`, strconv.Itoa(b.capMB << 10)}, args...)
	}
	return &node{dir: dir, port: port, args: args, env: slices.Concat(os.Environ(), []string{"BROKER=" + b.Binary}, b.env, env)}
}

func (b *broker) start() error {
	if runtime.GOOS != "linux" {
		return errors.New("the benchmark reads /proc, so it needs Linux")
	}
	b.nodes = b.layOut()
	for _, n := range b.nodes {
		if taken, err := net.Listen("tcp", n.addr(mqttPort)); err != nil {
			return err // or someone else's broker would be measured
		} else if err := taken.Close(); err != nil {
			return err
		}
	}
	began := time.Now()
	for _, n := range b.nodes {
		if err := n.launch(b.ctx); err != nil {
			return err
		}
	}
	for _, n := range b.nodes {
		if err := n.awaitLogin(); err != nil {
			return err
		}
	}
	if b.startup = time.Since(began); b.name == SelfCluster {
		_, err := b.settle()
		return err
	}
	return nil
}

// kill ends the broker as a crash would.
func (b *broker) kill() {
	for _, n := range b.nodes {
		n.kill()
	}
}

// cpu is that of all nodes together, as memory and disk are.
func (b *broker) cpu() (sum time.Duration) {
	for _, n := range b.nodes {
		sum += n.cpu()
	}
	return sum
}

func (b *broker) memoryMB() (sum float64) {
	for _, n := range b.nodes {
		sum += n.memoryMB()
	}
	return sum
}

func (b *broker) diskMB() (allocated, apparent float64) { return diskMB(b.dir) }

// get asks ActorMQ's HTTP port.
func (b *broker) get(path string) ([]byte, error) { return b.nodes[0].get(b.ctx, path) }

func (n *node) get(ctx context.Context, path string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+n.addr(httpPort)+path, nil)
	if err != nil {
		return nil, err
	}
	reply, err := (&http.Client{Timeout: 2 * time.Minute}).Do(request)
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("GET %s: %s", path, reply.Status)
	}
	return io.ReadAll(reply.Body)
}
