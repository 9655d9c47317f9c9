package node_test

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"regexp"
	"sync/atomic"
	"testing"

	"actormq/internal/testkit/brokertest"
	"actormq/internal/testkit/testcert"
)

// dialAuto connects to the auto listener after whose address the broker prints this note.
func dialAuto(b *brokertest.Broker, note string) net.Conn {
	return must(net.Dial("tcp", regexp.MustCompile(`listening for auto on (\S+)` + note + `\n`).FindStringSubmatch(b.Log())[1]))
}

// nameWatcher notices when the broker says a name.
type nameWatcher struct {
	net.Conn
	name  string
	read  []byte
	heard atomic.Bool
}

func (w *nameWatcher) Read(p []byte) (int, error) {
	n, err := w.Conn.Read(p)
	if w.read = append(w.read, p[:n]...); bytes.Contains(w.read, []byte(w.name)) {
		w.heard.Store(true)
	}
	return n, err
}

// useAuto has a protocol log in and get its own message back. OpenWire and AMQP must be told that the broker is prod-a.
func useAuto(t *testing.T, p protocol, socket net.Conn, l login) *client {
	t.Helper()
	watcher := &nameWatcher{Conn: socket, name: "prod-a"}
	c, err := p.over(t, watcher, l)
	ok(t, err)
	ok(t, c.subscribe(topic("echo."+p.name)))
	ok(t, c.send(topic("echo."+p.name), "back"))
	c.expect(t, "back")
	if want := p.name == "openwire" || p.name == "amqp"; watcher.heard.Load() != want {
		t.Errorf("the broker's name was told: %t", !want)
	}
	return c
}

func TestOnePortServesEveryProtocol(t *testing.T) {
	t.Parallel()
	authority := testcert.Authority(t)
	server := authority.Issue(t, "broker")
	b := brokertest.Start(t, brokertest.Config(t, fmt.Sprintf(`
broker_name: prod-a
auto: 127.0.0.1:0
users: {app: {password: secret}}
groups: {acme: {users: {sensor: {}}}}
listeners: [{protocol: auto, address: 0, group: acme, proxy_protocol: 127.0.0.1, tls: {cert: %q, key: %q, client_ca: %q}}]
`, server.CertFile, server.KeyFile, authority.CertFile)))
	silent := dialAuto(b, "") // it holds up nobody
	defer silent.Close()
	eachProtocol(t, func(t *testing.T, p protocol) {
		useAuto(t, p, dialAuto(b, ""), login{user: "app"})
		refused(t, errorOf(p.over(t, dialAuto(b, ""), login{user: "app", password: "wrong"})), badLogin...)

		socket, settings := dialAuto(b, ` \(TLS, PROXY.*`), authority.Client(authority.Issue(t, "sensor"))
		must(io.WriteString(socket, "PROXY TCP4 192.0.2.7 192.0.2.1 4000 61616\r\n"))
		useAuto(t, p, tls.Client(socket, settings), login{clientID: p.name})
		_, described := call(t, b, "", "GET", "/api/v1/client?group=acme&name="+p.name, "")
		contains(t, described, `"protocol":"`+p.name+`"`, `"tls"`, "192.0.2.7:4000", `"sensor"`)
	})
}
