package compat

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"os/exec"
	"reflect"
	"strings"
	"testing"
	"time"

	"actormq/internal/testkit/brokertest"
	"actormq/sim/wire"
)

// world is a test and its broker.
type world struct {
	*testing.T
	broker *brokertest.Broker
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (w *world) ok(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) equal(what string, got, want any) {
	w.Helper()
	if !reflect.DeepEqual(got, want) {
		w.Fatalf("%s:\n got %.900s\nwant %.900s", what, fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", want))
	}
}

func (w *world) contains(text string, parts ...string) {
	w.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			w.Fatalf("no %q in %.2000q", part, text)
		}
	}
}

// run runs the binary, which must succeed, and returns what it printed.
func (w *world) run(input io.Reader, args ...string) string {
	w.Helper()
	cmd := exec.Command(brokertest.Binary(w), args...)
	cmd.Stdin = input
	output, err := cmd.CombinedOutput()
	if err != nil {
		w.Fatalf("broker %q: %v: %s", args, err, output)
	}
	return string(output)
}

// call makes an HTTP request, given as "METHOD PATH", which must succeed.
func (w *world) call(route, body string) string {
	w.Helper()
	method, path, _ := strings.Cut(route, " ")
	request := must(http.NewRequest(method, w.broker.URL()+path, strings.NewReader(body)))
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	w.ok(err)
	defer response.Body.Close()
	reply := string(must(io.ReadAll(response.Body)))
	if response.StatusCode >= http.StatusMultipleChoices {
		w.Fatalf("%s: %s: %s", route, response.Status, reply)
	}
	return reply
}

func (w *world) dial(address string) net.Conn {
	socket := must(net.Dial("tcp", address))
	w.Cleanup(func() { _ = socket.Close() })
	w.ok(socket.SetDeadline(time.Now().Add(brokertest.Patience)))
	return socket
}

// filled returns a body of the given size that packs well, and in which a misplaced part shows.
func filled(label string, size int) string {
	var body strings.Builder
	for body.Len() < size {
		fmt.Fprintf(&body, "%-1000s", fmt.Sprint(label, " at ", body.Len()))
	}
	return body.String()[:size]
}

// stompClient is a STOMP 1.2 connection. Its headers are written NAME:VALUE.
type stompClient struct {
	*world
	socket net.Conn
	frames *bufio.Scanner
	early  []wire.Frame // messages that came before a receipt
}

// tryStomp returns a connection and the answer to its CONNECT.
func (w *world) tryStomp(headers ...string) (*stompClient, wire.Frame) {
	w.Helper()
	c := &stompClient{world: w, socket: w.dial(w.broker.STOMP)}
	c.frames = bufio.NewScanner(c.socket)
	c.frames.Buffer(nil, 1<<20)
	c.frames.Split(func(data []byte, _ bool) (int, []byte, error) {
		used, err := new(wire.Frame).Parse(data)
		if used == 0 {
			return 0, nil, err
		}
		return used, data[:used], err
	})
	c.write("CONNECT", "", append(headers, "accept-version:1.2", "host:test")...)
	return c, c.read()
}

func (w *world) stomp(headers ...string) *stompClient {
	w.Helper()
	c, answer := w.tryStomp(headers...)
	c.expect(answer, "CONNECTED")
	return c
}

func (c *stompClient) write(command, body string, headers ...string) {
	must(fmt.Fprintf(c.socket, "%s\n%s\n\n%s\x00", command, strings.Join(headers, "\n"), body))
}

func (c *stompClient) read() (frame wire.Frame) {
	c.Helper()
	for len(frame.Command) == 0 {
		if !c.frames.Scan() {
			c.Fatalf("no frame came: %v", c.frames.Err())
		}
		must(frame.Parse(bytes.Clone(c.frames.Bytes())))
	}
	return frame
}

func (c *stompClient) expect(frame wire.Frame, command string) wire.Frame {
	c.Helper()
	if string(frame.Command) != command {
		c.Fatalf("got %s %s, want %s", frame.Command, frame.Header("message"), command)
	}
	return frame
}

// ask sends a frame and waits for its receipt.
func (c *stompClient) ask(command, body string, headers ...string) {
	c.Helper()
	c.write(command, body, append(headers, "receipt:r")...)
	frame := c.read()
	for ; string(frame.Command) == "MESSAGE"; frame = c.read() {
		c.early = append(c.early, frame)
	}
	c.expect(frame, "RECEIPT")
}

func (c *stompClient) send(to, body string, headers ...string) {
	c.Helper()
	c.ask("SEND", body, append(headers, "destination:"+to, "persistent:true")...)
}

func (c *stompClient) subscribe(from string, headers ...string) *stompClient {
	c.Helper()
	c.ask("SUBSCRIBE", "", append(headers, "destination:"+from, "id:"+from, "ack:client-individual")...)
	return c
}

func (c *stompClient) next() (frame wire.Frame) {
	c.Helper()
	if len(c.early) == 0 {
		return c.expect(c.read(), "MESSAGE")
	}
	frame, c.early = c.early[0], c.early[1:]
	return frame
}

// take wants the next messages to be these, and returns the last. It acknowledges none.
func (c *stompClient) take(bodies ...string) (frame wire.Frame) {
	c.Helper()
	for _, want := range bodies {
		frame = c.next()
		c.equal("a message", string(frame.Body), want)
	}
	return frame
}

func (c *stompClient) settle(command string, frame wire.Frame) {
	c.Helper()
	c.ask(command, "", "id:"+string(frame.Header("ack")))
}

func (c *stompClient) leave() { c.ask("DISCONNECT", "") }

// end is sent after what a fixture holds, to show that there is no more, and that new messages follow the old.
const end = "end"

// holds wants a queue to have these messages and no others.
func (c *stompClient) holds(queue string, bodies ...string) {
	c.Helper()
	c.send(queue, end, "priority:0")
	c.subscribe(queue).take(append(bodies, end)...)
}

// durable attaches to a durable subscription, whose name is also its client's id.
func (w *world) durable(name, topic string, headers ...string) *stompClient {
	w.Helper()
	return w.stomp("client-id:"+name).subscribe(topic, append(headers, "activemq.subscriptionName:"+name)...)
}
