//go:build interop

// Package amqp checks the broker with Qpid Proton, and each protocol's stock client against the others'.
package amqp

import (
	"bufio"
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"actormq/internal/testkit/brokertest"
	"actormq/internal/testkit/testcert"
)

// output runs a program. Looking at the folder tells the go command that a cached result is stale once a script has changed.
func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	if _, err := os.ReadDir("."); err != nil {
		t.Fatal(err)
	}
	var errors bytes.Buffer
	cmd.Stderr = &errors
	printed, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, printed, &errors)
	}
	return strings.TrimSpace(string(printed))
}

// python is the system's own, which has the distribution's client libraries.
func python(t *testing.T, args ...string) *exec.Cmd {
	for _, folder := range filepath.SplitList(output(t, exec.Command("getconf", "PATH"))) {
		if path, err := exec.LookPath(filepath.Join(folder, "python3")); err == nil {
			return exec.CommandContext(t.Context(), path, append([]string{"-B"}, args...)...)
		}
	}
	t.Fatal("the system has no python3")
	return nil
}

// starter returns the broker that clients talk to, and a function that kills it and starts it again.
type starter func(t *testing.T, flags ...string) (b *brokertest.Broker, crash func())

func alone(t *testing.T, flags ...string) (*brokertest.Broker, func()) {
	b := brokertest.Start(t, flags...)
	return b, b.Restart
}

func follower(t *testing.T, flags ...string) (*brokertest.Broker, func()) {
	nodes := brokertest.StartCluster(t, flags...)
	nodes.Settle()
	nodes.Crash(nodes[2])
	return nodes[2], func() { nodes.Crash(nodes[2]) }
}

func TestInteropProton(t *testing.T) {
	t.Run("alone", func(t *testing.T) { checkProton(t, alone) })
	t.Run("through a follower", func(t *testing.T) { checkProton(t, follower) })
}

func checkProton(t *testing.T, start starter) {
	authority := testcert.Authority(t)
	server, client := authority.Issue(t, "localhost"), authority.Issue(t, "acme:ann")
	b, crash := start(t, brokertest.Config(t, fmt.Sprintf(`
allow_anonymous: true
listeners:
  - protocol: amqp
    address: 127.0.0.1:0
    tls: {cert: %q, key: %q, client_ca: %q}
groups:
  acme:
    users:
      ann: {password: secret, rules: [{allow: all, queue: "ann.>"}]}
`, server.CertFile, server.KeyFile, authority.CertFile)))

	cmd := python(t, "proton_checks.py", "--verbose")
	cmd.Env = append(os.Environ(), "AMQP="+b.AMQP, "AMQPS="+b.Listener("amqp"), "CA="+authority.CertFile, "CERT="+client.CertFile, "KEY="+client.KeyFile)
	var report bytes.Buffer
	cmd.Stderr = &report
	answers, _ := cmd.StdinPipe() // these fail only once the command has started
	requests, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	for lines := bufio.NewScanner(requests); lines.Scan(); {
		if lines.Text() == "kill and restart" {
			crash()
			fmt.Fprintln(answers, "done")
		}
	}
	if err := cmd.Wait(); err != nil {
		t.Fatalf("%v\n%s", err, &report)
	}
	t.Log(&report)
}

// TestInteropEachProtocolToEach has every protocol publish text and bytes to a topic on which every protocol
// has a durable subscriber, and kills the broker before they are read.
func TestInteropEachProtocolToEach(t *testing.T) {
	t.Run("alone", func(t *testing.T) { checkMatrix(t, alone) })
	if brokertest.FullRun() {
		t.Run("through a follower", func(t *testing.T) { checkMatrix(t, follower) })
	}
}

func checkMatrix(t *testing.T, start starter) {
	b, crash := start(t)
	classes, jars := t.TempDir(), output(t, exec.Command("../brokers/classpath"))
	output(t, exec.CommandContext(t.Context(), "javac", "-proc:none", "-cp", jars, "-d", classes, "Matrix.java"))
	protocols, addresses := []string{"amqp", "jms", "stomp", "mqtt"}, []string{b.AMQP, b.OpenWire, b.STOMP, b.MQTT}
	run := func(i int, action string) string {
		if protocols[i] == "jms" {
			return output(t, exec.CommandContext(t.Context(), "java", "-cp", classes+":"+jars, "Matrix", action, addresses[i]))
		}
		return output(t, python(t, "matrix.py", protocols[i], action, addresses[i]))
	}
	for _, action := range []string{"subscribe", "send"} {
		for i := range protocols {
			run(i, action)
		}
	}
	crash()
	for i, to := range protocols {
		got := strings.Split(run(i, "receive"), "\n")
		if len(got) != 2*len(protocols) {
			t.Fatalf("%s received %q", to, got)
		}
		for j, from := range protocols {
			t.Run(from+" to "+to, func(t *testing.T) {
				for k, body := range []string{fmt.Sprintf("text %x", "žluť 😀"), "bytes 00ff0a80"} {
					if want := body + " persistent from=" + from + " size=7 correlation=order-1 reply=replies.here"; got[2*j+k] != want {
						t.Errorf("\n got %s\nwant %s", got[2*j+k], want)
					}
				}
			})
		}
	}
}
