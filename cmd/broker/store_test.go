package main_test

import (
	"bytes"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"actormq/internal/testkit/brokertest"
	"actormq/sim/wire"
)

// queueClient is a STOMP connection that sends and takes numbered messages.
type queueClient struct {
	t      *testing.T
	socket net.Conn
	unread []byte
}

func dialQueues(t *testing.T, b *brokertest.Broker) *queueClient {
	socket, err := net.Dial("tcp", b.STOMP)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = socket.Close() })
	c := &queueClient{t: t, socket: socket}
	c.write("CONNECT\naccept-version:1.2\nhost:test\n\n\x00")
	c.expect("CONNECTED")
	return c
}

func (c *queueClient) write(format string, args ...any) {
	c.t.Helper()
	if _, err := fmt.Fprintf(c.socket, format, args...); err != nil {
		c.t.Fatal(err)
	}
}

func (c *queueClient) expect(command string) (frame wire.Frame) {
	c.t.Helper()
	for {
		used, err := frame.Parse(c.unread)
		if c.unread = c.unread[used:]; len(frame.Command) > 0 && used > 0 {
			if string(frame.Command) != command {
				c.t.Fatalf("got %s %s, want %s", frame.Command, frame.Header("message"), command)
			}
			return frame
		}
		chunk, n := make([]byte, 64<<10), 0
		if err == nil {
			_ = c.socket.SetReadDeadline(time.Now().Add(brokertest.Patience))
			n, err = c.socket.Read(chunk)
		}
		if c.unread = append(c.unread, chunk[:n]...); err != nil {
			c.t.Fatalf("waiting for %s: %v", command, err)
		}
	}
}

func numberedBody(n, size int) string { return fmt.Sprintf("%-*s", size, fmt.Sprintf("<body %d>", n)) }

const sendNumbered = "SEND\ndestination:/queue/%s\npersistent:true\nreceipt:r\n\n%s\x00"

func (c *queueClient) send(queue string, from, to int) {
	for n := from; n < to; n++ {
		c.write(sendNumbered, queue, numberedBody(n, 200))
	}
	for range to - from {
		c.expect("RECEIPT")
	}
}

// take consumes the messages from..to, but for the missing ones, in order.
func (c *queueClient) take(queue string, size, from, to int, missing ...int) {
	c.t.Helper()
	c.write("SUBSCRIBE\nid:%s\ndestination:/queue/%[1]s\nack:client-individual\n\n\x00", queue)
	for n := from; n < to; n++ {
		if slices.Contains(missing, n) {
			continue
		}
		frame := c.expect("MESSAGE")
		if string(frame.Body) != numberedBody(n, size) {
			c.t.Fatalf("got %.20q, want message %d", frame.Body, n)
		}
		c.write("ACK\nid:%s\n\n\x00", frame.Header("ack"))
	}
}

// storeTool runs a command, and checks its exit status and that it says the given things.
func storeTool(t *testing.T, args []string, status int, says ...string) {
	t.Helper()
	cmd := exec.Command(brokertest.Binary(t), args...)
	out, _ := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != status || slices.ContainsFunc(says, func(words string) bool { return !strings.Contains(string(out), words) }) {
		t.Fatalf("broker %q ended with %v, saying:\n%s\nwant status %d and %q", args, cmd.ProcessState, out, status, says)
	}
}

func TestBackupAndRestore(t *testing.T) {
	t.Parallel()
	b, file, data := brokertest.Start(t), filepath.Join(t.TempDir(), "backup"), t.TempDir()
	dialQueues(t, b).send("orders", 0, 500)
	storeTool(t, []string{"backup", file, "--url", b.URL()}, 0, "backing up: ", "backed up ")
	storeTool(t, []string{"backup", file, "--url", b.URL(), "--group", "nobody"}, 1, `the group "nobody" does not exist`)
	storeTool(t, []string{"restore", file, "--data", b.Data}, 1, "already holds data")
	storeTool(t, []string{"store", "verify", "--data", b.Data}, 1, "in use by another broker")

	whole, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(file+".cut", whole[:len(whole)/2], 0o600); err != nil {
		t.Fatal(err)
	}
	storeTool(t, []string{"restore", file + ".cut", "--data", data}, 1, "cut short")
	storeTool(t, []string{"restore", file, "--data", data}, 0, "restoring: ", "restored ")
	storeTool(t, []string{"store", "verify", "--data", data}, 0, "no damage")
	dialQueues(t, brokertest.StartIn(t, data)).take("orders", 200, 0, 500)
}

// spoilValue flips a bit where the value logs first hold the text.
func spoilValue(t *testing.T, data, text string) {
	paths, _ := filepath.Glob(filepath.Join(data, "store", "state", "*.vlog"))
	for _, path := range paths {
		b, err := os.ReadFile(path)
		if err == nil {
			err = os.WriteFile(path, bytes.ReplaceAll(b, []byte(text), append([]byte{text[0] ^ 1}, text[1:]...)), 0o600)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestRepairSavesAndRecounts(t *testing.T) {
	t.Parallel()
	b := brokertest.Start(t)
	nameless := strings.Repeat("long", 40) // so that its record is in a value log
	c := dialQueues(t, b)
	c.send("orders", 0, 100)
	c.send(nameless, 100, 103)
	if status := b.Stop(); status != 0 {
		t.Fatalf("exit status %d", status)
	}
	spoilValue(t, b.Data, "<body 41>")
	spoilValue(t, b.Data, "\x00\xa0\x01"+nameless) // its flags and the length come before the name
	data := []string{"--data", b.Data}
	storeTool(t, append([]string{"store", "verify"}, data...), 1, ".vlog", "lost: message 42 of box 1", "store repair")
	storeTool(t, append([]string{"store", "repair"}, data...), 0, "queue://orders (box 1) lost 1 of its 100 messages", "its 3 messages are in queue://Recovered.2", "damaged store is kept in")
	storeTool(t, append([]string{"store", "repair"}, data...), 0, "no damage")

	b.Restart()
	c = dialQueues(t, b)
	c.send("orders", 100, 110)
	c.take("orders", 200, 0, 110, 41)
	c.take("Recovered.2", 200, 100, 103)
}
