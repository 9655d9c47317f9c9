package listen

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"syscall"
	"testing"

	"github.com/gorilla/websocket"
	"github.com/pires/go-proxyproto"
	"go.uber.org/zap"

	"actormq/connectors/conn"
	"actormq/internal/testkit/testcert"
)

func wantRefused(t *testing.T, client net.Conn) {
	t.Helper()
	defer client.Close()
	if n, err := client.Read(make([]byte, 1)); err == nil {
		t.Fatalf("read %d bytes from a connection that should be closed", n)
	}
}

func TestConnectionsPastTheLimitAreRefusedUntilOneLeaves(t *testing.T) {
	f := newFixture(t, 1)
	addr := must(f.Listen(Endpoint{Address: loopback}, f.accept))
	first := dial(addr)
	broker := await(t, f.owners)
	wantRefused(t, dial(addr))

	operators := must(f.ListenHTTP(Endpoint{Address: loopback}))
	defer dial(operators.Addr()).Close()
	defer must(operators.Accept()).Close()

	_ = first.Close()
	broker.Close()
	f.awaitReleased(t)
	defer dial(addr).Close()
	await(t, f.owners)
}

func TestLimitLeavesDescriptorsForTheStore(t *testing.T) {
	if _, most := newFixture(t, 1<<30).Connections(); most != descriptorLimit()-descriptorLimit()/4 {
		t.Fatalf("%d connections for %d descriptors", most, descriptorLimit())
	}
}

func TestTakenPortIsNamed(t *testing.T) {
	f := newFixture(t, 0)
	taken := must(f.Listen(Endpoint{Address: loopback}, f.accept)).String()
	_, err := f.Listen(Endpoint{Name: "mqtt", Address: taken}, f.accept)
	if err == nil || !strings.HasPrefix(err.Error(), "cannot listen for mqtt on "+taken+": bind: ") {
		t.Fatal(err)
	}
}

type failingListener struct {
	net.Listener
	failures int
}

func (l *failingListener) Accept() (net.Conn, error) {
	if l.failures--; l.failures >= 0 {
		return nil, syscall.EMFILE
	}
	return l.Listener.Accept()
}

func TestAcceptOutlivesErrors(t *testing.T) {
	l := &listener{Listener: &failingListener{must(net.Listen("tcp", loopback)), 2}, limit: &limit{most: 1}, log: zap.NewNop()}
	defer l.Close()
	defer dial(l.Addr()).Close()
	client, err := l.Accept()
	if err != nil {
		t.Fatal(err)
	}
	_ = client.Close()
}

func TestMutualTLSBehindAProxy(t *testing.T) {
	f, ca := newFixture(t, 0), testcert.Authority(t)
	certificates := serverCertificates(t, ca, TLSFiles{ClientCA: ca.CertFile})
	addr := must(f.Listen(Endpoint{Address: loopback, Group: "acme", TLS: certificates, Proxies: proxies}, f.accept))
	connect := func(config *tls.Config) *tls.Conn {
		client := dial(addr)
		source := net.TCPAddrFromAddrPort(netip.MustParseAddrPort("192.0.2.7:4000"))
		must(proxyproto.HeaderProxyFromAddrs(2, source, addr).WriteTo(client))
		return tls.Client(client, config)
	}
	wantRefused(t, connect(ca.Client()))
	wantRefused(t, connect(ca.Client(testcert.Authority(t).Issue(t, "stranger"))))
	wantRefused(t, tls.Client(dial(addr), ca.Client(ca.Issue(t, "no header"))))

	client := connect(ca.Client(ca.Issue(t, "sensor")))
	defer client.Close()
	must(client.Write([]byte("1")))
	broker := await(t, f.owners)
	if p := broker.Peer(); p.Address != "192.0.2.7:4000" || p.Transport != "tls" || p.Group != "acme" || p.Certificate.Subject.CommonName != "sensor" {
		t.Fatalf("%+v", p)
	}

	next := testcert.Authority(t)
	certificates.Replace(serverCertificates(t, next, TLSFiles{ClientCA: next.CertFile, ClientOptional: true}))
	later := connect(next.Client())
	defer later.Close()
	must(later.Write([]byte("1")))
	if p := await(t, f.owners).Peer(); p.Certificate != nil {
		t.Fatalf("%+v", p)
	}
	must(client.Write([]byte("2")))
	if got := broker.read(t, 2); string(got) != "12" {
		t.Fatalf("the earlier client sent %q", got)
	}
}

func TestOnlyTrustedProxiesAreHeard(t *testing.T) {
	f := newFixture(t, 0)
	at := Endpoint{Address: loopback, Proxies: []netip.Prefix{netip.MustParsePrefix("192.0.2.0/24")}}
	wantRefused(t, dial(must(f.Listen(at, f.accept))))
}

func dialWebSocket(dialer websocket.Dialer, url string, header http.Header) (*websocket.Conn, int) {
	ws, reply, _ := dialer.Dial(url, header)
	_ = reply.Body.Close()
	return ws, reply.StatusCode
}

func TestWebSocketServesEachProtocolItsOwnWay(t *testing.T) {
	mqtt, stomp := newFixture(t, 0), newFixture(t, 0)
	url := "ws://" + must(mqtt.ListenWebSocket(Endpoint{Address: loopback}, WebSocketProtocols{MQTT: mqtt.accept, STOMP: stomp.accept})).String()

	ws, _ := dialWebSocket(websocket.Dialer{Subprotocols: []string{"chat", "mqtt"}}, url, nil)
	defer ws.Close()
	if p := await(t, mqtt.owners).Peer(); ws.Subprotocol() != "mqtt" || p.Transport != "ws" {
		t.Fatalf("%q, %+v", ws.Subprotocol(), p)
	}
	if _, status := dialWebSocket(websocket.Dialer{Subprotocols: []string{"chat"}}, url, nil); status != http.StatusBadRequest {
		t.Fatalf("an unknown subprotocol got %d", status)
	}
	if _, status := dialWebSocket(websocket.Dialer{}, url, http.Header{"Origin": {"https://other.example"}}); status != http.StatusForbidden {
		t.Fatalf("a foreign page got %d", status)
	}

	ws, _ = dialWebSocket(websocket.Dialer{Subprotocols: []string{"v12.stomp"}}, url, nil)
	defer ws.Close()
	broker := await(t, stomp.owners)
	for _, kind := range []int{websocket.TextMessage, websocket.BinaryMessage} {
		w := must(ws.NextWriter(kind))
		must(io.WriteString(w, "ab"))
		_ = w.Close()
	}
	if got := broker.read(t, 4); string(got) != "abab" {
		t.Fatalf("got %q", got)
	}
	frames := []string{"\n", "RECEIPT\nreceipt-id:1\n\n\x00\n", "MESSAGE\ncontent-length:3\n\n\xff\x00\n\x00", "MESSAGE\n\nhi\x00"}
	broker.Write([]byte(strings.Join(frames, "")))
	for i, want := range frames {
		kind, got, err := ws.ReadMessage()
		if err != nil || string(got) != want || (kind == websocket.BinaryMessage) != (i == 2) {
			t.Fatalf("message %d is %q of kind %d: %v", i, got, kind, err)
		}
	}

	const head, receipt = "MESSAGE\n\n", "RECEIPT\n\n" + stompEnd
	text, binary := strings.Repeat("é", 50_000), strings.Repeat("\xff\x00", 50_000)
	broker.Write([]byte("\n"+head+stompEnd+receipt+head+stompEnd+receipt),
		conn.Splice{At: 1 + len(head), Body: []byte(text)}, conn.Splice{At: 1 + len(head+stompEnd+receipt+head), Body: []byte(binary)})
	for i, want := range []string{"\n", head + text + stompEnd, receipt, head + binary + stompEnd, receipt} {
		kind, got, err := ws.ReadMessage()
		if err != nil || string(got) != want || (kind == websocket.BinaryMessage) != (i == 3) {
			t.Fatalf("message %d is %.40q of kind %d: %v", i, got, kind, err)
		}
	}
}

func TestOrigins(t *testing.T) {
	for _, c := range []struct {
		list, local, host, origin string
		want                      bool
	}{
		{"", "127.0.0.1", "localhost:61614", "", true},
		{"", "127.0.0.1", "localhost:61614", "http://localhost:3000", true},
		{"", "127.0.0.1", "localhost:61614", "https://other.example", false},
		{"", "127.0.0.1", "localhost:61614", "null", false},
		{"", "127.0.0.1", "rebound.example:61614", "http://rebound.example:61614", false},
		{"", "192.0.2.1", "mq.example:61614", "https://mq.example", true},
		{"https://App.example/", "192.0.2.1", "mq.example:61614", "https://app.example", true},
		{"https://app.example", "192.0.2.1", "mq.example:61614", "https://mq.example:61614", true},
		{"https://app.example", "192.0.2.1", "mq.example:61614", "http://localhost", false},
		{"https://app.example", "192.0.2.1", "mq.example:61614", "https://app.example.other.example", false},
		{"https://*.app.example", "192.0.2.1", "mq.example:61614", "https://eu.app.example", true},
		{"https://*.app.example", "192.0.2.1", "mq.example:61614", "https://myapp.example", false},
		{"*", "127.0.0.1", "mq.example", "null", true},
	} {
		ctx := context.WithValue(t.Context(), http.LocalAddrContextKey, &net.TCPAddr{IP: net.ParseIP(c.local), Port: 61614})
		r := httptest.NewRequestWithContext(ctx, http.MethodGet, "http://"+c.host, nil)
		r.Header.Set("Origin", c.origin)
		if got := allowsOrigin(strings.Fields(c.list), r); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}
