package node_test

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/gorilla/websocket"

	"actormq/internal/testkit/brokertest"
	"actormq/internal/testkit/testcert"
)

// revoking is the configuration of TLS listeners that read a revocation list.
type revoking struct {
	authority  testcert.Pair
	list, yaml string
}

func newRevoking(t *testing.T) revoking {
	r := revoking{authority: testcert.Authority(t), list: filepath.Join(t.TempDir(), "crl.pem")}
	r.revoke(t)
	server := r.authority.Issue(t, "broker")
	r.yaml = fmt.Sprintf(`
groups:
  fleet:
    allow_unlisted_certificates: true
    require_tls: true
    require_own_listener: true
    rules: [{allow: all, topic: own.%%u}]
listeners:
  - {protocol: http, address: 0, tls: &tls {cert: %q, key: %q, client_ca: %q, crl: %q}}
  - {protocol: auto, address: 0, group: fleet, tls: {<<: *tls, name_from: san-dns}}
`, server.CertFile, server.KeyFile, r.authority.CertFile, r.list)
	for _, name := range []string{"mqtt", "stomp", "openwire", "amqp", "ws"} {
		r.yaml += fmt.Sprintf("  - {protocol: %s, address: 0, group: fleet, tls: *tls}\n", name)
	}
	return r
}

func (r revoking) revoke(t *testing.T, pairs ...testcert.Pair) {
	ok(t, os.WriteFile(r.list, r.authority.Revoke(t, pairs...), 0o600))
}

func (r revoking) logsInBySAN(t *testing.T, s secured, pair testcert.Pair) *client {
	c := must(mqtt.over(t, must(tls.Dial("tcp", s.port("auto", "TLS"), r.authority.Client(pair))), login{}))
	ok(t, c.send(topic("own.localhost"), "x"))
	return c
}

func TestARevokedCertificateIsCutOffAlone(t *testing.T) {
	t.Parallel()
	const mac = "00:1a:2b:3c:4d:5e"
	r := newRevoking(t)
	flag := brokertest.Config(t, r.yaml)
	s := secured{Broker: brokertest.Start(t, flag)}
	stolen, good := r.authority.Issue(t, mac), r.authority.Issue(t, mac)
	stays := must(s.try(t, mqtt, r.authority.Client(good), login{clientID: "good"}))
	_, shown := call(t, s.Broker, "", http.MethodGet, "/api/v1/client?group=fleet&name=good", "")
	contains(t, shown, fmt.Sprintf("%X", good.Leaf.SerialNumber.Bytes()))
	_, metrics := call(t, s.Broker, "", http.MethodGet, "/metrics", "")
	contains(t, metrics, `actormq_client_certificates_expiring{group="fleet",within="1d"} 1`)

	cut, resuming := []*client{r.logsInBySAN(t, s, stolen)}, map[string]*tls.Config{}
	for i, p := range protocols {
		settings := r.authority.Client(stolen)
		settings.ClientSessionCache, settings.MaxVersion = tls.NewLRUClientSessionCache(1), uint16(tls.VersionTLS12+i%2)
		ok(t, must(s.try(t, p, settings, login{})).send(topic("own."+mac), "x"))
		c := must(s.try(t, p, settings, login{}))
		if !c.socket.Conn.(*tls.Conn).ConnectionState().DidResume {
			t.Errorf("%s: the session was not resumed", p.name)
		}
		cut, resuming[p.name] = append(cut, c), settings
	}
	web, response, err := (&websocket.Dialer{TLSClientConfig: r.authority.Client(stolen)}).Dial("wss://"+s.port("ws", "TLS"), nil)
	ok(t, err)
	defer response.Body.Close()
	ok(t, web.WriteMessage(websocket.TextMessage, []byte("CONNECT\n\n\x00")))
	_, _, err = web.ReadMessage()
	ok(t, err)
	operator := http.Client{Transport: &http.Transport{TLSClientConfig: r.authority.Client(stolen)}}
	probe := func() error {
		response, err := operator.Get("https://" + s.port("http", "TLS") + "/livez")
		if err != nil {
			return err
		}
		defer response.Body.Close()
		return errorOf(io.ReadAll(response.Body))
	}
	ok(t, probe())

	ok(t, os.WriteFile(r.list, []byte("cut short"), 0o600))
	contains(t, reload(t, s.Broker, flag, r.yaml), "not a revocation list")
	r.yaml = regexp.MustCompile(`.*protocol: auto.*\n`).ReplaceAllString(r.yaml, "") // its client stays, until it is revoked
	r.revoke(t)
	contains(t, reload(t, s.Broker, flag, r.yaml), "no longer listening")
	ok(t, cut[0].send(topic("own.localhost"), "x"))
	r.revoke(t, stolen)
	contains(t, reload(t, s.Broker, flag, r.yaml), "was reloaded")
	for _, c := range cut {
		c.expectClosed(t)
	}
	_, goodbye, _ := web.ReadMessage()
	contains(t, string(goodbye), "the certificate is revoked")
	for _, p := range protocols {
		if errorOf(s.try(t, p, resuming[p.name], login{})) == nil || errorOf(s.try(t, p, r.authority.Client(stolen), login{})) == nil {
			t.Errorf("%s: a revoked certificate got in", p.name)
		}
	}
	if probe() == nil {
		t.Error("a revoked certificate is served on the HTTP port")
	}
	ok(t, stays.send(topic("own."+mac), "still here"))
}

func TestARevokedClientsUnreadMessagesAreDropped(t *testing.T) {
	t.Parallel()
	r := newRevoking(t)
	r.yaml = strings.Replace(r.yaml, "rules: [{allow: all, topic: own.%u}]", "limits: {max_message_rate: 5}", 1)
	flag := brokertest.Config(t, r.yaml)
	s, stolen := secured{Broker: brokertest.Start(t, flag)}, r.authority.Issue(t, "dev")
	c := must(s.try(t, mqtt, r.authority.Client(stolen), login{clientID: "d"}))
	must(c.socket.Write(bytes.Repeat([]byte{0x30, 5, 0, 1, 't', 0, 'x'}, 2000))) // which takes 400 s at that rate
	r.revoke(t, stolen)
	reload(t, s.Broker, flag, r.yaml)
	brokertest.Eventually(t, "the client is gone", func() bool {
		return strings.Contains(command(t, s.Broker, "clients --group fleet --name d"), "the certificate is revoked")
	})
}
