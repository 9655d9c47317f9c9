//go:build interop

package console_test

import (
	"bufio"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"actormq/internal/testkit/brokertest"
)

// application is a STOMP client that gives the operator something to look at.
type application struct {
	t      *testing.T
	conn   net.Conn
	frames *bufio.Reader
}

func connect(t *testing.T, broker *brokertest.Broker, headers ...string) *application {
	t.Helper()
	conn, err := net.Dial("tcp", broker.STOMP)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	a := &application{t, conn, bufio.NewReader(conn)}
	a.write("CONNECT", "", append(headers, "accept-version:1.2", "host:localhost")...)
	a.read("CONNECTED")
	return a
}

func (a *application) write(command, body string, headers ...string) {
	a.t.Helper()
	if _, err := fmt.Fprintf(a.conn, "%s\n%s\n\n%s\x00", command, strings.Join(headers, "\n"), body); err != nil {
		a.t.Fatal(err)
	}
}

// read returns the next frame, which must be of this kind.
func (a *application) read(command string) string {
	a.t.Helper()
	_ = a.conn.SetReadDeadline(time.Now().Add(brokertest.Patience)) // the read reports a closed socket
	frame, err := a.frames.ReadString(0)
	if frame = strings.TrimLeft(frame, "\n"); err != nil || !strings.HasPrefix(frame, command) {
		a.t.Fatalf("expected %s, got %q, %v", command, frame, err)
	}
	return frame
}

// call sends a frame, and waits for its receipt.
func (a *application) call(command, body string, headers ...string) {
	a.t.Helper()
	a.write(command, body, append(headers, "receipt:r")...)
	a.read("RECEIPT")
}

func (a *application) send(to, body string, headers ...string) {
	a.t.Helper()
	a.call("SEND", body, append(headers, "destination:"+to, "persistent:true")...)
}

// sendNumbered sends "message 1" and so on, each with its number as the property n.
func (a *application) sendNumbered(to string, count int) {
	a.t.Helper()
	for n := 1; n < count; n++ {
		a.write("SEND", fmt.Sprint("message ", n, "."), fmt.Sprint("n:", n), "destination:"+to, "persistent:true")
	}
	a.send(to, fmt.Sprint("message ", count, "."), fmt.Sprint("n:", count))
}

// subscribeDurably makes a subscription of the client id that the application connected with.
func (a *application) subscribeDurably(topic, name string) {
	a.t.Helper()
	a.call("SUBSCRIBE", "", "id:"+name, "destination:/topic/"+topic, "ack:client-individual", "activemq.subscriptionName:"+name)
}

func (a *application) leave() {
	a.t.Helper()
	a.call("DISCONNECT", "")
	a.conn.Close()
}

// reject takes a queue's messages, turns each into a dead letter, and leaves.
func (a *application) reject(queue string, count int) {
	a.t.Helper()
	a.write("SUBSCRIBE", "", "id:1", "destination:/queue/"+queue, "ack:client-individual")
	for range count {
		_, rest, _ := strings.Cut(a.read("MESSAGE"), "\nack:")
		id, _, _ := strings.Cut(rest, "\n")
		a.write("NACK", "", "id:"+id)
	}
	a.leave()
}
