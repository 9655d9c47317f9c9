package node_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"testing"

	paho "github.com/eclipse/paho.mqtt.golang"
	"github.com/gorilla/websocket"

	"actormq/internal/testkit/brokertest"
	"actormq/internal/testkit/testcert"
)

// secured is a broker with a TLS listener for every protocol, all of the group acme, on which a certificate may log in.
type secured struct {
	*brokertest.Broker
	authority testcert.Pair
	flag      string
}

func securedConfig(t *testing.T, authority testcert.Pair) string {
	server := authority.Issue(t, "broker")
	yaml := fmt.Sprintf(`
admins: {ops: {}}
groups: {acme: {users: {app: {password: secret}, sensor: {}}}}
listeners:
  - {protocol: stomp, address: 0, proxy_protocol: 127.0.0.1}
  - {protocol: http, address: 0, tls: &tls {cert: %q, key: %q, client_ca: %q, client_cert_optional: true}}
`, server.CertFile, server.KeyFile, authority.CertFile)
	for _, name := range []string{"mqtt", "stomp", "openwire", "amqp", "ws"} {
		yaml += fmt.Sprintf("  - {protocol: %s, address: 0, group: acme, tls: *tls}\n", name)
	}
	return yaml
}

func startSecured(t *testing.T) secured {
	t.Parallel()
	s := secured{authority: testcert.Authority(t)}
	s.flag = brokertest.Config(t, securedConfig(t, s.authority))
	s.Broker = brokertest.Start(t, s.flag)
	return s
}

// port finds a listener's address by the note that the broker prints after it.
func (s secured) port(protocol, note string) string {
	return regexp.MustCompile(`listening for ` + protocol + ` on (\S+) \(` + note).FindStringSubmatch(s.Log())[1]
}

func (s secured) try(t *testing.T, p protocol, settings *tls.Config, l login) (*client, error) {
	socket, err := tls.Dial("tcp", s.port(p.name, "TLS"), settings)
	if err != nil {
		return nil, err
	}
	return p.over(t, socket, l)
}

func TestEveryProtocolOverTLSAndMutualTLS(t *testing.T) {
	s := startSecured(t)
	plain := mqtt.connect(t, s.Broker, login{user: "acme:app"}, topic("t"))
	eachProtocol(t, func(t *testing.T, p protocol) {
		ok(t, must(s.try(t, p, s.authority.Client(), login{user: "app"})).send(topic("t"), "by password"))
		ok(t, must(s.try(t, p, s.authority.Client(s.authority.Issue(t, "sensor")), login{})).send(topic("t"), "by certificate"))
		plain.expect(t, "by password", "by certificate")
		refused(t, errorOf(s.try(t, p, s.authority.Client(), login{})), denied...)
		refused(t, errorOf(s.try(t, p, s.authority.Client(s.authority.Issue(t, "stranger")), login{})), denied...)
	})
	for name, want := range map[string]int{"ops": http.StatusOK, "acme:sensor": http.StatusUnauthorized} {
		operator := http.Client{Transport: &http.Transport{TLSClientConfig: s.authority.Client(s.authority.Issue(t, name))}}
		response, err := operator.Get("https://" + s.port("http", "TLS") + "/api/v1/whoami")
		ok(t, err)
		if _ = response.Body.Close(); response.StatusCode != want {
			t.Errorf("the certificate of %s got %s", name, response.Status)
		}
	}
}

func TestReloadRenewsCertificatesAndDropsNobody(t *testing.T) {
	s := startSecured(t)
	early, next := must(s.try(t, mqtt, s.authority.Client(), login{user: "app"})), testcert.Authority(t)
	contains(t, reload(t, s.Broker, s.flag, securedConfig(t, next)), "was reloaded")
	ok(t, errorOf(s.try(t, mqtt, next.Client(next.Issue(t, "sensor")), login{})))
	refused(t, errorOf(s.try(t, mqtt, s.authority.Client(), login{user: "app"})), "unknown authority")
	ok(t, early.send(topic("t"), "still here"))
}

func TestPahoAndSTOMPShareTheWebSocketPort(t *testing.T) {
	s := startSecured(t)
	browser, response, err := (&websocket.Dialer{Subprotocols: []string{"v12.stomp"}}).Dial("ws://"+s.WS+"/", http.Header{"Origin": {"http://localhost:3000"}})
	ok(t, err)
	defer response.Body.Close()
	defer browser.Close()
	next := func() string {
		_, frame, err := browser.ReadMessage()
		ok(t, err)
		return string(frame)
	}
	ok(t, browser.WriteMessage(websocket.TextMessage,
		[]byte("CONNECT\naccept-version:1.2\nlogin:acme:app\npasscode:secret\n\n\x00SUBSCRIBE\nid:1\ndestination:/topic/t\nreceipt:r\n\n\x00")))
	contains(t, next(), "CONNECTED")
	contains(t, next(), "RECEIPT")

	withCertificate := s.authority.Client(s.authority.Issue(t, "sensor"))
	for _, options := range []*paho.ClientOptions{
		paho.NewClientOptions().AddBroker("ws://" + s.WS + "/mqtt").SetUsername("acme:app").SetPassword("secret"),
		paho.NewClientOptions().AddBroker("wss://" + s.port("ws", "TLS")).SetTLSConfig(withCertificate),
		paho.NewClientOptions().AddBroker("ssl://" + s.port("mqtt", "TLS")).SetTLSConfig(withCertificate),
	} {
		device, via := paho.NewClient(options), options.Servers[0].Scheme
		finish := func(token paho.Token) {
			await(t, token.Done(), "an answer over "+via)
			ok(t, token.Error())
		}
		finish(device.Connect())
		finish(device.Publish("t", 2, false, "over "+via))
		contains(t, next(), "MESSAGE", "over "+via)
		device.Disconnect(0)
	}
}

func TestProxyHeaderGivesTheClientsAddress(t *testing.T) {
	s := startSecured(t)
	watcher := mqtt.connect(t, s.Broker, login{user: "acme:app"}, topic("$SYS.presence.far"))
	socket := must(net.Dial("tcp", s.port("stomp", "PROXY")))
	must(io.WriteString(socket, "PROXY TCP4 192.0.2.7 192.0.2.1 4000 61613\r\n"))
	must(stomp.over(t, socket, login{user: "acme:app", clientID: "far"}))
	contains(t, await(t, watcher.inbox, "a presence event"), `"192.0.2.7:4000"`)
}
