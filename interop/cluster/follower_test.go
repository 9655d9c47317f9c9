//go:build interop && linux

package cluster

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/gorilla/websocket"

	"actormq/internal/testkit/brokertest"
	"actormq/internal/testkit/testcert"
	"actormq/sim/wire"
)

// runSuite runs the checks that match part, or in a full run all of them, through a node that does not lead.
func runSuite(t *testing.T, suite *exec.Cmd, part string) {
	// A whole suite keeps two cores busy, and its checks have time limits, so it runs by itself.
	if suite.Args = append(suite.Args, "actormq3-follower"); !brokertest.FullRun() {
		t.Parallel()
		suite.Args = append(suite.Args, part)
	}
	suite.Env = append(os.Environ(), "BROKER="+brokertest.Binary(t))
	printed, err := suite.CombinedOutput()
	if t.Logf("%s", regexp.MustCompile(`(?m)^ok .*\n`).ReplaceAll(printed, nil)); err != nil {
		t.Error(err)
	}
}

func TestInteropWireThroughAFollower(t *testing.T) {
	runSuite(t, python(t, "../wire/wire.py"), "will|takeover|large|any_pieces|order_holds|^crash_")
}

func TestInteropJMSThroughAFollower(t *testing.T) {
	runSuite(t, exec.CommandContext(t.Context(), "../jms/run"), "^(wire|message|xa)-")
}

// overWebSocket returns a connection whose bytes travel in binary messages.
func overWebSocket(t *testing.T, url string, config *tls.Config) net.Conn {
	ws, reply, err := (&websocket.Dialer{Subprotocols: []string{"mqtt"}, TLSClientConfig: config}).Dial(url, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	return &messages{Conn: ws.NetConn(), ws: ws}
}

type messages struct {
	net.Conn
	ws     *websocket.Conn
	unread []byte
}

func (m *messages) Write(p []byte) (int, error) {
	return len(p), m.ws.WriteMessage(websocket.BinaryMessage, p)
}

func (m *messages) Read(p []byte) (n int, err error) {
	if len(m.unread) == 0 {
		_, m.unread, err = m.ws.ReadMessage()
	}
	n = copy(p, m.unread)
	m.unread = m.unread[n:]
	return n, err
}

func TestInteropAFollowerPassesOnCertificatesWebSocketsAndProxiedAddresses(t *testing.T) {
	t.Parallel()
	ca := testcert.Authority(t)
	server := ca.Issue(t, "localhost")
	nodes := brokertest.StartCluster(t, brokertest.Config(t, fmt.Sprintf(`
allow_anonymous: true
users:
  ann: {rules: [{allow: all, mqtt: "ann/#"}]}
listeners:
  - {protocol: mqtt, address: "127.0.0.1:0", proxy_protocol: [127.0.0.1], tls: &tls {cert: %q, key: %q, client_ca: %q}}
  - {protocol: ws, address: "127.0.0.1:0", tls: *tls}
`, server.CertFile, server.KeyFile, ca.CertFile)))
	leader, followers := nodes.Settle()
	front, ann := followers[0], ca.Client(ca.Issue(t, "ann"))
	proxied := dial(t, front.Listener("mqtt"))
	proxied.send([]byte("PROXY TCP4 192.0.2.7 192.0.2.1 4242 8883\r\n"))
	sender, large := dial(t, leader.MQTT).logIn(wire.Login{ClientID: "sender"}), strings.Repeat("0123456789", 100_000)
	for id, conn := range map[string]net.Conn{
		"tls": tls.Client(proxied.Conn, ann),
		"ws":  overWebSocket(t, "ws://"+front.WS+"/mqtt", nil),
		"wss": overWebSocket(t, "wss://"+front.Listener("ws")+"/mqtt", ann),
	} {
		d := speakOn(t, conn).logIn(wire.Login{ClientID: id}).subscribe("ann/"+id, 1)
		sender.publish(atLeastOnce, "ann/"+id, "to "+id)
		d.publish(atLeastOnce, "ann/"+id, large)
		d.expect("to "+id, large)
		d.send(wire.AppendSubscribe(nil, 1, "bob/#", 1))
		if refused := d.take(wire.Suback).Code == 0x80; refused != (id != "ws") {
			t.Errorf("over %s, whether ann's rules hold: %t", id, refused)
		}
	}
	reply, err := http.Get(leader.URL() + "/api/v1/clients")
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	var clients json.RawMessage
	if err := json.NewDecoder(reply.Body).Decode(&clients); err != nil || !strings.Contains(string(clients), `"192.0.2.7:4242"`) {
		t.Errorf("the leader lists %s: %v", clients, err)
	}
}
