//go:build interop && linux

// Package cluster checks real nodes under faults and changes. It needs root: the tests run in a network
// namespace of their own, as the router between the nodes, each of which has another.
package cluster

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"actormq/internal/testkit/brokertest"
)

const isolated = "INTEROP_IN_NAMESPACES"

func TestMain(m *testing.M) {
	var err error
	if os.Getenv(isolated) == "" {
		err = runIsolated()
	} else if err = becomeRouter(); err == nil {
		os.Exit(m.Run())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "the cluster's tests:", err)
		os.Exit(1)
	}
}

// runIsolated runs this program again with its own network, mounts and temporary folder, which end with it.
func runIsolated() error {
	// The broker is built while modules can still be downloaded.
	if printed, err := exec.Command("go", "tool", "-n", "actormq/cmd/broker").CombinedOutput(); err != nil {
		return fmt.Errorf("building the broker: %w\n%s", err, printed)
	}
	scratch, err := os.MkdirTemp("", "cluster-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	again := exec.Command(os.Args[0], os.Args[1:]...)
	again.Env, again.Stdout, again.Stderr = append(os.Environ(), isolated+"=1", "TMPDIR="+scratch), os.Stdout, os.Stderr
	again.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWNS, Pdeathsig: syscall.SIGKILL}
	if err := again.Start(); err != nil {
		return fmt.Errorf("cannot make a network namespace, which needs root: %w", err)
	}
	return again.Wait()
}

func becomeRouter() error {
	const names = "/run/netns" // where ip keeps its namespaces
	if err := os.MkdirAll(names, 0o755); err != nil {
		return err
	}
	err := errors.Join(syscall.Mount("tmpfs", names, "tmpfs", 0, ""), exec.Command("ip", "link", "set", "lo", "up").Run(),
		os.WriteFile("/proc/sys/net/ipv4/ip_forward", []byte("1"), 0))
	if err != nil {
		return fmt.Errorf("cannot set up the network namespace, which needs root and iproute2: %w", err)
	}
	return nil
}

func ip(t *testing.T, format string, values ...string) {
	t.Helper()
	args := strings.Fields(format)
	for i, arg := range args {
		if arg == "?" {
			args[i], values = values[0], values[1:]
		}
	}
	if output, err := exec.Command("ip", args...).CombinedOutput(); err != nil {
		t.Fatalf("ip %s: %v: %s", strings.Join(args, " "), err, output)
	}
}

var subnets atomic.Int32

// newHost makes a namespace that is routed through this one.
func newHost(t *testing.T) (namespace, address string) {
	n := subnets.Add(1)
	subnet := fmt.Sprintf("10.%d.%d.", n>>8, n&255)
	namespace, address = fmt.Sprint("host", n), subnet+"2"
	ip(t, "netns add ?", namespace)
	t.Cleanup(func() { ip(t, "netns delete ?", namespace) })
	ip(t, "link add ? type veth peer name eth0 netns ?", namespace, namespace)
	ip(t, "address add ? dev ?", subnet+"1/24", namespace)
	ip(t, "link set ? up", namespace)
	ip(t, "-netns ? address add ? dev eth0", namespace, address+"/24")
	ip(t, "-netns ? link set eth0 up", namespace)
	ip(t, "-netns ? route add default via ?", namespace, subnet+"1")
	return namespace, address
}

type node = brokertest.Broker

// site is a cluster whose nodes can be cut off from each other. Clients always reach them.
type site struct {
	brokertest.Cluster
	t    *testing.T
	cuts [][2]string
}

func startSite(t *testing.T) *site {
	s := newSite(t, 3)
	for _, n := range s.Cluster {
		s.join(n, s.Cluster...)
	}
	return s
}

// newSite has nodes that are not started, and belong to no cluster.
func newSite(t *testing.T, nodes int) *site {
	s := &site{t: t}
	for range nodes {
		namespace, host := newHost(t)
		n := brokertest.New(t, filepath.Join(t.TempDir(), "data"), brokertest.Config(t, "allow_anonymous: true"))
		n.Launcher, n.AdminPassword = []string{"ip", "netns", "exec", namespace}, brokertest.Secret
		n.MQTT, n.STOMP, n.OpenWire, n.HTTP, n.AMQP, n.WS = host+":1883", host+":61613", host+":61616", host+":8161", "off", "off"
		s.Cluster = append(s.Cluster, n)
	}
	return s
}

func (s *site) peer(n *node) string { return s.name(n) + "=" + hostOf(n) + ":7000" }

// join starts a node with these peers.
func (s *site) join(n *node, peers ...*node) {
	var list []string
	for _, peer := range peers {
		list = append(list, s.peer(peer))
	}
	n.BecomeNode(s.name(n), strings.Join(list, ","))
	n.Restart()
}

func (s *site) name(n *node) string { return fmt.Sprint("n", slices.Index(s.Cluster, n)) }

func hostOf(n *node) string {
	host, _, _ := net.SplitHostPort(n.MQTT)
	return host
}

// cut drops, without a word, all packets in one direction.
func (s *site) cut(from, to *node) {
	ip(s.t, "rule add from ? to ? blackhole", hostOf(from), hostOf(to))
	s.cuts = append(s.cuts, [2]string{hostOf(from), hostOf(to)})
}

// mute lets a node hear the others, but not be heard.
func (s *site) mute(n *node) {
	for _, other := range s.Without(n) {
		s.cut(n, other)
	}
}

func (s *site) deafen(n *node) {
	for _, other := range s.Without(n) {
		s.cut(other, n)
	}
}

func (s *site) isolate(n *node) {
	s.mute(n)
	s.deafen(n)
}

// heal mends the network, wakes the frozen nodes and starts the dead ones.
func (s *site) heal() {
	for _, cut := range s.cuts {
		ip(s.t, "rule delete from ? to ? blackhole", cut[0], cut[1])
	}
	s.cuts = nil
	for _, n := range s.Cluster {
		if n.Running() {
			n.Signal(syscall.SIGCONT)
		} else {
			n.Restart()
		}
	}
}
