// Package peertest runs other people's brokers for the interop tests, and talks MQTT to any broker.
package peertest

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"actormq/internal/testkit/brokertest"
)

// Peer is a broker's process. It is killed when its test ends.
type Peer struct {
	t       testing.TB
	command []string
	ready   string // the address that it listens on last
	log     string
	cmd     *exec.Cmd
	exited  chan struct{}
}

// Start runs a command, and waits until it listens at an address.
func Start(t testing.TB, ready string, command ...string) *Peer {
	t.Helper()
	p := &Peer{t: t, command: command, ready: ready, log: filepath.Join(t.TempDir(), "log")}
	t.Cleanup(func() {
		if p.Kill(); t.Failed() {
			log := p.Log()
			t.Logf("the output of %s:\n%s", filepath.Base(command[0]), log[max(0, len(log)-4000):])
		}
	})
	p.Restart()
	return p
}

// Restart kills it if it is running, and starts it again.
func (p *Peer) Restart() {
	p.t.Helper()
	p.Kill()
	log, err := os.OpenFile(p.log, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		p.t.Fatal(err)
	}
	cmd, exited := exec.Command(p.command[0], p.command[1:]...), make(chan struct{})
	cmd.Stdout, cmd.Stderr = log, log
	if err := errors.Join(cmd.Start(), log.Close()); err != nil {
		p.t.Fatal(err)
	}
	p.cmd, p.exited = cmd, exited
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()
	brokertest.Eventually(p.t, p.command[0]+" listens", func() bool {
		select {
		case <-exited:
			p.t.Fatalf("%s did not start", p.command[0])
		default:
		}
		c, err := net.Dial("tcp", p.ready)
		return err == nil && c.Close() == nil
	})
}

// Signal sends it a signal.
func (p *Peer) Signal(signal os.Signal) {
	p.t.Helper()
	if err := p.cmd.Process.Signal(signal); err != nil {
		p.t.Fatal(err)
	}
}

// Freeze stops it, with its connections open.
func (p *Peer) Freeze() {
	p.t.Helper()
	brokertest.Freeze(p.t, p.cmd.Process)
}

// Kill ends it as a crash would.
func (p *Peer) Kill() {
	if p.cmd != nil {
		_ = p.cmd.Process.Kill()
		<-p.exited
	}
}

// Stop ends it in good order.
func (p *Peer) Stop() {
	p.t.Helper()
	p.Signal(syscall.SIGTERM)
	<-p.exited
}

// Log returns all that it has printed.
func (p *Peer) Log() string {
	text, _ := os.ReadFile(p.log) // it is empty until the first start
	return string(text)
}

// Write makes a file in a folder, and returns its path.
func Write(t testing.TB, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
		t.Fatal(err)
	}
	return path
}

// Run runs a command to its end, and returns its standard output.
func Run(t testing.TB, command ...string) string {
	t.Helper()
	var problems strings.Builder
	cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
	cmd.Stderr = &problems
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", filepath.Base(command[0]), err, output, &problems)
	}
	return string(output)
}

// Mosquitto runs Debian's on a configuration. A line is added which keeps it under the test's own user.
func Mosquitto(t testing.TB, ready, configuration string) *Peer {
	t.Helper()
	self, err := user.Current()
	if err != nil {
		t.Fatal(err)
	}
	binary, err := exec.LookPath("mosquitto")
	if err != nil {
		binary = "/usr/sbin/mosquitto" // only root has that folder in its PATH
	}
	return Start(t, ready, binary, "-c", Write(t, t.TempDir(), "mosquitto.conf", fmt.Sprintf("%s\nuser %s\n", configuration, self.Username)))
}

// Port returns an address's.
func Port(address string) string {
	_, port, _ := net.SplitHostPort(address) // it has been reserved
	return port
}
