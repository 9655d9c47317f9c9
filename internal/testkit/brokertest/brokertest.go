// Package brokertest runs the real binary for tests, on loopback ports of the system's choosing.
package brokertest

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// Patience is how long a test waits for something that must happen.
const Patience = 30 * time.Second

// Eventually waits until the condition holds.
func Eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !condition(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

// build has the go command keep the binary in its cache, so that all packages' tests share one link.
var build = sync.OnceValues(func() (string, error) {
	cmd := exec.Command("go", "tool", "-n", "actormq/cmd/broker")
	cmd.Stderr = os.Stderr
	if err := cmd.Run(); err != nil { // the first call may name a file that it then removes
		return "", err
	}
	path, err := exec.Command(cmd.Path, cmd.Args[1:]...).Output()
	return strings.TrimSpace(string(path)), errors.Join(err, dependOnSource())
})

// dependOnSource looks at the broker's folders, which tells the go command
// that a cached test result is stale once a file in one of them has changed.
func dependOnSource() error {
	folders, err := exec.Command("go", "list", "-deps", "-f", "{{if and .Module .Module.Main}}{{.Dir}}{{end}}", "actormq/cmd/broker").Output()
	for folder := range strings.Lines(string(folders)) {
		_, readErr := os.ReadDir(strings.TrimSpace(folder))
		err = errors.Join(err, readErr)
	}
	return err
}

// Binary returns the path of the broker, built from this source.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := build()
	if err != nil {
		t.Fatalf("building the broker: %v", err)
	}
	return path
}

// Broker is a broker process. It is killed when its test ends.
type Broker struct {
	// The addresses, as host:port. They stay the same across restarts.
	MQTT, STOMP, OpenWire, AMQP, WS, HTTP string
	// Data is the data folder.
	Data string
	// Env is added to the environment of its next start.
	Env []string
	// Launcher is a command that becomes the broker, such as `ip netns exec NAME`.
	Launcher []string
	// AdminPassword is that of the admin "admin", if the broker has one.
	AdminPassword string

	t     testing.TB
	flags []string
	// reserved are the addresses that it has yet to be seen listening on.
	reserved map[string]bool
	cmd      *exec.Cmd
	exited   chan struct{}
	output   output
}

// Start runs a broker on an empty data folder, with these further flags, and waits until it is ready.
func Start(t testing.TB, flags ...string) *Broker {
	t.Helper()
	return StartIn(t, filepath.Join(t.TempDir(), "data"), flags...)
}

// StartIn is Start on a given data folder.
func StartIn(t testing.TB, data string, flags ...string) *Broker {
	t.Helper()
	b := New(t, data, flags...)
	b.Restart()
	return b
}

// New is a broker that has yet to be started, by Restart.
func New(t testing.TB, data string, flags ...string) *Broker {
	b := &Broker{Data: data, t: t, flags: flags, reserved: map[string]bool{}}
	for _, address := range b.addresses() {
		*address = ReserveAddress(t)
		b.reserved[*address] = true
	}
	t.Cleanup(func() {
		if b.Kill(); t.Failed() {
			log := b.Log()
			t.Logf("the broker's output:\n%s", log[max(0, len(log)-8000):])
		}
	})
	return b
}

// Config writes a configuration file, and returns the flag that names it.
func Config(t testing.TB, yaml string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "actormq.yaml")
	if err := os.WriteFile(path, []byte(yaml), 0o600); err != nil {
		t.Fatal(err)
	}
	return "--config=" + path
}

func (b *Broker) addresses() map[string]*string {
	return map[string]*string{"mqtt": &b.MQTT, "stomp": &b.STOMP, "openwire": &b.OpenWire, "amqp": &b.AMQP, "ws": &b.WS, "http": &b.HTTP}
}

var listening = regexp.MustCompile(`(?m)^listening for (\w+) on (\S+)$`)

// Restart kills the broker if it is running, and starts it again on the same data and ports.
func (b *Broker) Restart() {
	b.t.Helper()
	b.Kill()
	args := slices.Concat(b.Launcher, []string{Binary(b.t), "serve", "--data", b.Data})
	for name, address := range b.addresses() {
		args = append(args, fmt.Sprintf("--%s=%s", name, *address))
	}
	earlier, exited := len(b.Log()), make(chan struct{})
	cmd := exec.Command(args[0], append(args[1:], b.flags...)...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), b.Env...), &b.output, &b.output
	if b.AdminPassword != "" {
		cmd.Env = append(cmd.Env, "ACTORMQ_ADMIN_PASSWORD="+b.AdminPassword)
	}
	if err := cmd.Start(); err != nil {
		b.t.Fatal(err)
	}
	b.cmd, b.exited = cmd, exited
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()
	Eventually(b.t, "the broker is ready", func() bool {
		select {
		case <-exited:
			b.t.Fatalf("the broker did not start: %s", b.Log()[earlier:])
		default:
		}
		return strings.Contains(b.Log()[earlier:], "ready, with data in")
	})
	// A flag may have asked for another address. Of a protocol's listeners, the plain one is the first.
	for _, line := range listening.FindAllStringSubmatch(b.Log()[earlier:], -1) {
		if address := b.addresses()[line[1]]; address != nil && b.reserved[*address] {
			delete(b.reserved, *address)
			*address = line[2]
		}
	}
}

// Kill ends the broker as a crash would.
func (b *Broker) Kill() {
	if b.cmd != nil {
		_ = b.cmd.Process.Kill()
		<-b.exited
	}
}

// Running reports whether the process has been started, and has not ended.
func (b *Broker) Running() bool {
	select {
	case <-b.exited:
		return false
	default:
		return b.cmd != nil
	}
}

// Listener returns the address at which the broker last listened for a protocol, other than its plain one.
func (b *Broker) Listener(protocol string) (address string) {
	for _, line := range regexp.MustCompile(`(?m)^listening for `+protocol+` on (\S+)`).FindAllStringSubmatch(b.Log(), -1) {
		if line[1] != *b.addresses()[protocol] {
			address = line[1]
		}
	}
	return address
}

// Signal sends the broker a signal.
func (b *Broker) Signal(signal os.Signal) {
	b.t.Helper()
	if err := b.cmd.Process.Signal(signal); err != nil {
		b.t.Fatal(err)
	}
}

// Freeze stops the broker, with its connections open.
func (b *Broker) Freeze() {
	b.t.Helper()
	Freeze(b.t, b.cmd.Process)
}

// Freeze sends SIGSTOP, and waits until every thread has stopped: on a busy machine they may go on for a while. It needs Linux.
func Freeze(t testing.TB, process *os.Process) {
	t.Helper()
	if err := process.Signal(syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	Eventually(t, "the broker has stopped", func() bool {
		threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/status", process.Pid))
		return threads != nil && !slices.ContainsFunc(threads, func(path string) bool {
			status, _ := os.ReadFile(path)
			return !bytes.Contains(status, []byte("State:\tT"))
		})
	})
}

// Stop sends SIGTERM, and returns the exit status.
func (b *Broker) Stop() int {
	b.t.Helper()
	b.Signal(syscall.SIGTERM)
	select {
	case <-b.exited:
	case <-time.After(Patience):
		b.t.Fatal("the broker did not stop")
	}
	return b.cmd.ProcessState.ExitCode()
}

// PID is the running process's id.
func (b *Broker) PID() int { return b.cmd.Process.Pid }

// URL is the address of the HTTP port, as the commands take it.
func (b *Broker) URL() string { return "http://" + b.HTTP }

// Log returns all that the broker has printed, over all its runs.
func (b *Broker) Log() string {
	b.output.mu.Lock()
	defer b.output.mu.Unlock()
	return b.output.text.String()
}

type output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}
