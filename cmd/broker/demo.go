package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
)

const (
	demoNodes = 3
	// demoStartTime bounds the wait for the cluster to form.
	demoStartTime = time.Minute
)

// demoPorts are the keys of a node's addresses, in the order in which they are shown.
var demoPorts = []string{"http", "mqtt", "stomp", "openwire", "amqp", "ws"}

func demoCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "demo",
		Short: "Run three nodes on this machine, to try a cluster out",
		Long: "Run three nodes on loopback, each a process of its own, until Ctrl-C. Their data is in a temporary folder,\n" +
			"which is deleted at the end. SIGUSR1 starts again the nodes that have ended.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return runDemo(cmd.Context(), cmd.OutOrStdout()) },
	}
}

// demo is three node processes, and their folder.
type demo struct {
	out   io.Writer
	dir   string
	nodes []*demoNode
	ended chan *demoNode
}

type demoNode struct {
	name      string
	addresses map[string]string
	// These are files.
	config, log string
	process     *exec.Cmd // the latest
	running     bool
}

func (n *demoNode) url() string { return "http://" + n.addresses["http"] }

func runDemo(ctx context.Context, out io.Writer) (err error) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	restarts := make(chan os.Signal, 1)
	signal.Notify(restarts, syscall.SIGUSR1)
	signal.Ignore(syscall.SIGPIPE) // or a closed output would end the demo before it has cleaned up

	d := &demo{out: out, ended: make(chan *demoNode, demoNodes)}
	if d.dir, err = os.MkdirTemp("", "actormq-demo-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.end()) }()
	if err := d.configure(); err != nil {
		return err
	}
	for _, n := range d.nodes {
		if err := d.start(n); err != nil {
			return err
		}
	}
	if err := d.awaitReady(ctx); err != nil || ctx.Err() != nil {
		return err
	}
	for err = d.introduce(); err == nil; {
		select {
		case n := <-d.ended:
			n.running = false
			err = d.say("%s has ended (%s). To start it again: kill -USR1 %d", n.name, n.fate(), os.Getpid())
		case <-restarts:
			err = d.restart()
		case <-ctx.Done():
			return nil
		}
	}
	return err
}

func (d *demo) say(format string, args ...any) error {
	p := newPage(d.out)
	p.line(format, args...)
	return p.flush()
}

// configure writes each node's file. It holds the secret, which a command line would show to every user of the machine.
func (d *demo) configure() error {
	free, err := freeAddresses(demoNodes * (1 + len(demoPorts)))
	if err != nil {
		return err
	}
	peers, secret := make([]string, demoNodes), rand.Text()
	for i := range peers {
		peers[i] = fmt.Sprintf("n%d=%s", i, free[i])
	}
	for own := range slices.Chunk(free[demoNodes:], len(demoPorts)) {
		name := fmt.Sprint("n", len(d.nodes))
		n := &demoNode{name: name, addresses: map[string]string{}, config: filepath.Join(d.dir, name+".yaml"), log: filepath.Join(d.dir, name+".log")}
		text := fmt.Appendf(nil, "data: %s\ncluster:\n  node: %[1]s\n  peers: %s\n  secret: %s\n", name, strings.Join(peers, ","), secret)
		for i, key := range demoPorts {
			n.addresses[key], text = own[i], fmt.Appendf(text, "%s: %s\n", key, own[i])
		}
		if err := os.WriteFile(n.config, text, 0o600); err != nil {
			return err
		}
		d.nodes = append(d.nodes, n)
	}
	return nil
}

// freeAddresses returns distinct ones on loopback that were free a moment ago.
func freeAddresses(count int) (addresses []string, _ error) {
	for range count {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer func() { _ = l.Close() }()
		addresses = append(addresses, l.Addr().String())
	}
	return addresses, nil
}

func (d *demo) start(n *demoNode) error {
	binary, err := os.Executable()
	if err != nil {
		return err
	}
	log, err := os.OpenFile(n.log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }() // the node has its own copy
	process := exec.Command(binary, "serve", "--config", n.config)
	// The variables of a real broker would win over the file, and give the node that broker's folder or ports.
	process.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "ACTORMQ_") })
	process.Stdout, process.Stderr, process.SysProcAttr = log, log, childAttributes()
	if err := process.Start(); err != nil {
		return err
	}
	n.process, n.running = process, true
	go func() {
		_ = process.Wait() // fate tells how it ended
		d.ended <- n
	}()
	return nil
}

// fate says how the node's process ended, with its last line if it gave up by itself.
func (n *demoNode) fate() string {
	state := n.process.ProcessState
	if state.ExitCode() <= 0 {
		return state.String()
	}
	log, _ := os.ReadFile(n.log) // the status will do
	lines := strings.Split(strings.TrimSpace(string(log)), "\n")
	return state.String() + "; " + lines[len(lines)-1]
}

// awaitReady returns nil too if ctx ends.
func (d *demo) awaitReady(ctx context.Context) error {
	probe := &http.Client{Timeout: time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	unready := func(n *demoNode) bool {
		response, err := probe.Get(n.url() + "/readyz")
		return err != nil || response.Body.Close() != nil || response.StatusCode != http.StatusOK
	}
	for late := time.After(demoStartTime); slices.ContainsFunc(d.nodes, unready); {
		select {
		case <-time.After(50 * time.Millisecond):
		case n := <-d.ended:
			n.running = false
			return fmt.Errorf("the node %s did not start (%s)", n.name, n.fate())
		case <-late:
			return fmt.Errorf("the cluster did not form within %s", demoStartTime)
		case <-ctx.Done():
			return nil
		}
	}
	return nil
}

func (d *demo) introduce() error {
	p := newPage(d.out)
	p.row(strings.Fields("NODE PID " + strings.ToUpper(strings.Join(demoPorts, " ")))...)
	for _, n := range d.nodes {
		cells := []string{n.name, number(n.process.Process.Pid)}
		for _, key := range demoPorts {
			cells = append(cells, n.addresses[key])
		}
		p.row(cells...)
	}
	first, second, broker := d.nodes[0], d.nodes[1], os.Args[0]
	p.row()
	p.line("The cluster is ready, and its console is at %s. Try this in another terminal:", second.url())
	p.row()
	p.line("  %s send orders hello --url %s", broker, first.url())
	p.line("  kill -9 %d", first.process.Process.Pid)
	p.line("  %s receive orders --url %s", broker, second.url())
	p.line("  %s cluster status --url %s", broker, second.url())
	p.row()
	p.line("Data and logs are in %s. Ctrl-C stops the nodes, and deletes that folder.", d.dir)
	return p.flush()
}

func (d *demo) restart() error {
	if !slices.ContainsFunc(d.nodes, func(n *demoNode) bool { return !n.running }) {
		return d.say("All nodes are running.")
	}
	for _, n := range d.nodes {
		if n.running {
			continue
		}
		if err := d.start(n); err != nil {
			return err
		}
		if err := d.say("%s is starting again, as process %d.", n.name, n.process.Process.Pid); err != nil {
			return err
		}
	}
	return nil
}

// end kills the nodes, which also ends one that is frozen. Their data is not wanted any more.
func (d *demo) end() error {
	running := 0
	for _, n := range d.nodes {
		if n.running {
			_ = n.process.Process.Kill() // it may just have ended
			running++
		}
	}
	for range running {
		<-d.ended
	}
	return os.RemoveAll(d.dir)
}
