package admin_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi3"
	"go.uber.org/zap"

	"actormq/actors"
	"actormq/internal/server/admin"
	"actormq/internal/server/config"
	"actormq/internal/server/node"
	"actormq/internal/testkit/brokertest"
	"actormq/sim/wire"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func same[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q is not in:\n%.3000s", part, text)
		}
	}
}

// broker runs in the test's process, so that the race detector sees it.
type broker struct {
	*testing.T
	*node.Node
	config *config.Config
	login  string // the password is always "secret"
}

func configure(t testing.TB, yaml string) *config.Config {
	dir := t.TempDir()
	file := filepath.Join(dir, "broker.yaml")
	yaml = fmt.Sprintf("data: %s/data\nmqtt: 127.0.0.1:0\nstomp: 127.0.0.1:0\nhttp: 127.0.0.1:0\nopenwire: off\namqp: off\nws: off\ndisk: {max: 512MB}\n%s", dir, yaml)
	if err := os.WriteFile(file, []byte(yaml), 0o600); err != nil {
		t.Fatal(err)
	}
	return must(config.Load(nil, func(name string) string { return map[string]string{"ACTORMQ_CONFIG": file}[name] }))
}

func start(t *testing.T, yaml string) *broker {
	t.Parallel()
	b := &broker{T: t, config: configure(t, yaml)}
	b.restart()
	t.Cleanup(b.stop)
	return b
}

func (b *broker) stop() {
	ctx, cancel := context.WithTimeout(context.Background(), brokertest.Patience)
	defer cancel()
	if err := b.Stop(ctx); err != nil {
		b.Error(err)
	}
}

func (b *broker) restart() {
	if b.Node != nil {
		b.stop()
	}
	b.Node = must(node.Start(b.config, zap.NewNop()))
}

func (b *broker) as(login string) *broker {
	other := *b
	other.login = login
	return &other
}

func (b *broker) address(protocol config.Protocol) string {
	for _, port := range b.Ports {
		if port.Protocol == protocol {
			return port.Address.String()
		}
	}
	panic("no such port")
}

// open takes a method and a path, as in "GET /metrics".
func (b *broker) open(ctx context.Context, line, body string) *http.Response {
	method, path, _ := strings.Cut(line, " ")
	request := must(http.NewRequestWithContext(ctx, method, "http://"+b.address(config.HTTP)+path, strings.NewReader(body)))
	if b.login != "" {
		request.SetBasicAuth(b.login, "secret")
	}
	return must(http.DefaultTransport.RoundTrip(request))
}

// call holds every reply to the OpenAPI file.
func (b *broker) call(line, body string) (status int, reply string) {
	b.Helper()
	response := b.open(b.Context(), line, body)
	defer response.Body.Close()
	data := must(io.ReadAll(response.Body))
	if err := conforms(response, data); err != nil {
		b.Fatalf("%s does not answer as openapi.yaml says: %v\n%s", line, err, data)
	}
	return response.StatusCode, string(data)
}

func (b *broker) expect(status int, line, body string) string {
	b.Helper()
	got, reply := b.call(line, body)
	if got != status {
		b.Fatalf("%s: got %d, want %d: %s", line, got, status, reply)
	}
	return reply
}

// spec is openapi.yaml, made strict: an object may have no field that it does not list.
var spec = sync.OnceValue(func() *openapi3.T {
	doc := must(openapi3.NewLoader().LoadFromFile("openapi.yaml"))
	for _, schema := range doc.Components.Schemas {
		if len(schema.Value.Properties) > 0 && schema.Value.AdditionalProperties.Has == nil {
			schema.Value.AdditionalProperties.Has = new(false)
		}
	}
	return doc
})

func conforms(response *http.Response, data []byte) error {
	path := spec().Paths.Value(response.Request.URL.Path)
	if path == nil || path.GetOperation(response.Request.Method) == nil {
		return nil
	}
	responses := path.GetOperation(response.Request.Method).Responses
	listed := responses.Status(response.StatusCode)
	if listed == nil && response.StatusCode >= http.StatusBadRequest {
		listed = responses.Default()
	}
	if listed == nil {
		return fmt.Errorf("status %d is not listed", response.StatusCode)
	}
	contentType := response.Header.Get("Content-Type")
	content := listed.Value.Content.Get(contentType)
	if content == nil && len(data) > 0 {
		return fmt.Errorf("%s is not listed", contentType)
	} else if contentType != "application/json" {
		return nil
	}
	var value any
	if err := json.Unmarshal(data, &value); err != nil {
		return err
	}
	return content.Schema.Value.VisitJSON(value)
}

func decoded[T any](text string) (value T) {
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		panic(err)
	}
	return value
}

// query writes a path under /api/v1 with names and values in turn.
func query(path string, pairs ...string) string {
	values := url.Values{}
	for i := 0; i < len(pairs); i += 2 {
		values.Set(pairs[i], pairs[i+1])
	}
	return "/api/v1" + path + "?" + values.Encode()
}

func get[T any](b *broker, path string, pairs ...string) T {
	b.Helper()
	return decoded[T](b.expect(http.StatusOK, "GET "+query(path, pairs...), ""))
}

// send sends each body, and returns the last one's id.
func (b *broker) send(m admin.NewMessage, bodies ...string) (id string) {
	b.Helper()
	for _, body := range bodies {
		m.Body = admin.NewBody([]byte(body))
		id = decoded[admin.Sent](b.expect(http.StatusCreated, "POST /api/v1/messages", string(must(json.Marshal(m))))).ID
	}
	return id
}

func to(destination string) admin.NewMessage { return admin.NewMessage{To: destination} }

// act purges, deletes, moves or retries.
func (b *broker) act(verb, address, choice string) actors.Result {
	b.Helper()
	return decoded[actors.Result](b.expect(http.StatusOK, "POST "+query("/messages/"+verb, "address", address), choice))
}

func (b *broker) backlog(address string) actors.BacklogInfo {
	b.Helper()
	return get[actors.BacklogInfo](b, "/backlog", "address", address)
}

// await waits until an address has this many messages pending, and this many of them in flight.
func (b *broker) await(address string, pending, inFlight int64) {
	b.Helper()
	brokertest.Eventually(b.T, fmt.Sprintf("%s has %d pending and %d in flight", address, pending, inFlight), func() bool {
		_, reply := b.call("GET "+query("/backlog", "address", address), "")
		info := decoded[actors.BacklogInfo](reply)
		return info.Address != "" && info.Pending == pending && info.InFlight == inFlight
	})
}

// bodies browses an address to its end, two messages a page.
func (b *broker) bodies(address string, pairs ...string) string {
	b.Helper()
	var all []string
	for cursor := ""; ; {
		page := get[admin.Messages](b, "/messages", append(pairs, "address", address, "limit", "2", "cursor", cursor)...)
		for _, m := range page.Items {
			all = append(all, m.Text)
		}
		if cursor = page.Next; cursor == "" {
			return strings.Join(all, " ")
		}
	}
}

// peer is a connection that speaks STOMP or MQTT by hand.
type peer struct {
	*testing.T
	net.Conn
	unread []byte
}

func (b *broker) dial(protocol config.Protocol) *peer {
	p := &peer{T: b.T, Conn: must(net.Dial("tcp", b.address(protocol)))}
	b.Cleanup(func() { _ = p.Close() })
	return p
}

// read returns false if the broker hangs up first.
func (p *peer) read(parse func([]byte) (int, error)) bool {
	for buffer := make([]byte, 4096); ; {
		if used := must(parse(p.unread)); used > 0 {
			p.unread = p.unread[used:]
			return true
		}
		_ = p.SetReadDeadline(time.Now().Add(brokertest.Patience))
		n, err := p.Read(buffer)
		if p.unread = append(p.unread, buffer[:n]...); os.IsTimeout(err) {
			p.Fatal("the broker sent nothing")
		} else if err != nil {
			return false
		}
	}
}

func (b *broker) stomp(clientID string) *peer {
	p := b.dial(config.STOMP)
	p.say("CONNECT\naccept-version:1.2\nhost:h\nclient-id:%s", clientID)
	p.hear("CONNECTED")
	return p
}

func (p *peer) say(head string, args ...any) { must(fmt.Fprintf(p.Conn, head+"\n\n\x00", args...)) }

func (p *peer) hear(command string) (frame wire.Frame) {
	p.Helper()
	for len(frame.Command) == 0 && p.read(frame.Parse) {
	}
	same(p.T, "the next frame", string(frame.Command), command)
	return frame
}

// take hears a message, and answers ACK or NACK.
func (p *peer) take(verb string) string {
	p.Helper()
	frame := p.hear("MESSAGE")
	p.say("%s\nid:%s", verb, frame.Header("ack"))
	return string(frame.Body)
}

// device logs in to a stored MQTT session.
func (b *broker) device(id string, filters ...string) *peer {
	p, packet := b.dial(config.MQTT), new(wire.Packet)
	frames := [][]byte{wire.AppendConnect(nil, wire.Login{ClientID: id})}
	for _, filter := range filters {
		frames = append(frames, wire.AppendSubscribe(nil, 1, filter, 1))
	}
	must(p.Write(bytes.Join(frames, nil)))
	for range frames {
		same(b.T, "an answer came", p.read(packet.Parse), true)
	}
	return p
}

// away leaves a stored session behind.
func (b *broker) away(id string, filters ...string) {
	_ = b.device(id, filters...).Close()
	brokertest.Eventually(b.T, id+" is offline", func() bool { return !get[actors.ClientInfo](b, "/client", "name", id).Online })
}
