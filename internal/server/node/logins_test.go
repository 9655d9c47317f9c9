package node_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/packets"
	"github.com/golang-jwt/jwt/v5"

	"actormq/internal/testkit/brokertest"
)

const tokenSecret = "a-secret-of-thirty-two-bytes-or-more"

const tokenGroups = `
groups:
  acme:
    jwt: {secret: ` + tokenSecret + `, audience: acme}
    users: {backend: {password: secret, roles: [all]}}
    roles: {all: [{allow: all, topic: ">"}]}
    rules: [{allow: all, topic: own.%u}, {deny: write, topic: barred}]
  other:
    jwt: {secret: ` + tokenSecret + `, audience: other}
`

// token is good for acme, unless the claims say otherwise.
func token(user string, claims jwt.MapClaims) string {
	all := jwt.MapClaims{"sub": user, "aud": "acme", "exp": time.Now().Add(time.Hour).Unix()}
	maps.Copy(all, claims)
	return must(jwt.NewWithClaims(jwt.SigningMethodHS256, all).SignedString([]byte(tokenSecret)))
}

// shortLived ends in two to three seconds.
func shortLived(user string) string { return token(user, jwt.MapClaims{"exp": time.Now().Unix() + 3}) }

func postMessage(t *testing.T, b *brokertest.Broker, to, credentials string) int {
	request := must(http.NewRequestWithContext(t.Context(), http.MethodPost, b.URL()+"/api/message/"+to, strings.NewReader("by HTTP")))
	if request.Header.Set("Authorization", credentials); !strings.HasPrefix(credentials, "Bearer ") {
		name, secret, _ := strings.Cut(credentials, ":")
		request.SetBasicAuth(name, secret)
	}
	response, err := http.DefaultClient.Do(request)
	ok(t, err)
	defer response.Body.Close()
	return response.StatusCode
}

// useTokens tries the groups of tokenGroups through a node. It returns clients whose tokens are about to expire.
func useTokens(t *testing.T, b *brokertest.Broker) (expiring []*client) {
	backend := mqtt.connect(t, b, login{user: "acme:backend"}, topic(">"))
	for _, p := range protocols {
		c := p.connect(t, b, login{user: "acme:backend", password: token("sensor", nil)})
		ok(t, c.send(topic("own.sensor"), p.name))
		backend.expect(t, p.name)
		refused(t, c.send(topic("own.backend"), "x"), denied...)
		c = p.connect(t, b, login{user: "acme:", password: token("sensor", jwt.MapClaims{"roles": []string{"all"}})})
		ok(t, c.send(topic("any"), "by role"))
		backend.expect(t, "by role")
		refused(t, c.send(topic("barred"), "x"), denied...)
		unsigned := must(jwt.NewWithClaims(jwt.SigningMethodNone, jwt.MapClaims{"sub": "s", "aud": "acme"}).SignedString(jwt.UnsafeAllowNoneSignatureType))
		for _, bad := range []string{unsigned, token("s", nil) + "AAAA", token("s", jwt.MapClaims{"exp": 1}), token("s", jwt.MapClaims{"aud": "other"})} {
			refused(t, errorOf(p.try(t, b, login{user: "acme:", password: bad})), badLogin...)
		}
		refused(t, errorOf(p.try(t, b, login{user: "acme:backend", password: token("backend", nil)})), denied...)
		expiring = append(expiring, p.connect(t, b, login{user: "acme:", password: shortLived("brief")}))
	}
	good := token("web", jwt.MapClaims{"rules": []map[string]string{{"allow": "write", "topic": "web"}}})
	for _, credentials := range []string{"acme:" + good, "acme:anything:" + good, "Bearer acme:" + good} {
		if got := fmt.Sprint(postMessage(t, b, "web", credentials), postMessage(t, b, "any", credentials)); got != "200 403" {
			t.Fatalf("%.14s got %s", credentials, got)
		}
		backend.expect(t, "by HTTP")
	}
	if status := postMessage(t, b, "web", "Bearer other:"+good); status != http.StatusUnauthorized {
		t.Errorf("another group's token got %d", status)
	}
	brokertest.Eventually(t, "that refusal is listed", func() bool { return strings.Contains(command(t, b, "refusals --group other"), "audience") })
	return expiring
}

func TestTokensLogInEverywhereUntilTheyExpire(t *testing.T) {
	t.Parallel()
	b := brokertest.Start(t, brokertest.Config(t, tokenGroups))
	expiring := useTokens(t, b)
	owner := mqtt.connect(t, b, login{user: "acme:", password: token("ann", nil), clientID: "kept", stored: true}, topic("own.ann"))
	ok(t, owner.socket.Close())
	ok(t, mqtt.connect(t, b, login{user: "acme:backend"}).send(topic("own.ann"), "kept"))
	for _, c := range expiring {
		c.expectClosed(t)
	}
	_, settings := call(t, b, "", http.MethodGet, "/api/v1/groups/acme", "")
	if contains(t, b.Log(), "the token has expired"); strings.Contains(b.Log()+settings, tokenSecret) || strings.Contains(b.Log(), "eyJ") {
		t.Errorf("a secret is shown:\n%s\n%s", settings, b.Log())
	}
	b.Kill()
	b.Restart()
	refused(t, errorOf(mqtt.try(t, b, login{user: "acme:ann", password: token("bob", nil), clientID: "kept"})), denied...)
	mqtt.connect(t, b, login{user: "acme:", password: token("ann", nil), clientID: "kept", stored: true}).expect(t, "kept")
}

func TestTokenSettingsChangeWhileRunning(t *testing.T) {
	t.Parallel()
	b := brokertest.Start(t)
	change := func(group, keys string) {
		t.Helper()
		if status, reply := call(t, b, "", http.MethodPatch, "/api/v1/groups/"+group, keys); status != http.StatusOK {
			t.Fatal(reply)
		}
	}
	connect := func(user string) *client { return stomp.connect(t, b, login{user: "any", password: token(user, nil)}) }
	change("default", `{"jwt": {"secret": "`+tokenSecret+`", "audience": "acme"}}`)
	refused(t, errorOf(stomp.try(t, b, login{})), denied...) // the broker is no longer open
	ann, bob := connect("ann"), connect("bob")
	change("default", `{"allow_anonymous": true, "jwt": {"secret": "********", "leeway": "1s"}}`)
	refused(t, errorOf(stomp.try(t, b, login{user: "any", password: token("ann", nil) + "AAAA"})), badLogin...)
	command(t, b, "user add ann --password-stdin")
	ann.expectClosed(t)
	device := connect("device:7")
	command(t, b, "user add default:device:7 --no-password")
	device.expectClosed(t)
	ok(t, bob.send(topic("t"), "still here"))
	change("default", `{"require_tls": true}`)
	bob.expectClosed(t)
	refused(t, errorOf(stomp.try(t, b, login{user: "ann"})), "demands TLS")
	change("default", `{"require_tls": false, "require_own_listener": true}`)
	refused(t, errorOf(stomp.try(t, b, login{})), "a listener of its own")
	change("default", `{"require_own_listener": false}`)
	bob = connect("bob")
	change("default", `{"jwt": {"secret": "another"}}`)
	bob.expectClosed(t)
}

// renewing logs in to acme by MQTT 5's authentication method. What it returns sends AUTH, and reads the answer.
func renewing(t *testing.T, b *brokertest.Broker, first string) (renew func(token string) packets.Packet) {
	socket := must(net.Dial("tcp", b.MQTT))
	t.Cleanup(func() { _ = socket.Close() })
	ok(t, socket.SetDeadline(time.Now().Add(brokertest.Patience)))
	exchange := func(p packets.Packet) packets.Packet {
		if p != nil {
			must(p.WriteTo(socket))
		}
		return must(packets.ReadPacket(socket)).Content
	}
	offer := func(token string) *packets.Properties {
		return &packets.Properties{AuthMethod: "JWT", AuthData: []byte(token)}
	}
	ack := exchange(&packets.Connect{ProtocolName: "MQTT", ProtocolVersion: 5, CleanStart: true, UsernameFlag: true, Username: "acme:", Properties: offer(first)})
	if ack := ack.(*packets.Connack); ack.ReasonCode != 0 || ack.Properties.AuthMethod != "JWT" {
		t.Fatal(ack)
	}
	return func(token string) packets.Packet {
		if token == "" {
			return exchange(nil)
		}
		return exchange(&packets.Auth{ReasonCode: packets.AuthReauthenticate, Properties: offer(token)})
	}
}

func renewTokens(t *testing.T, b *brokertest.Broker) {
	renewed := func(p packets.Packet) {
		t.Helper()
		if auth, is := p.(*packets.Auth); !is || auth.ReasonCode != 0 || auth.Properties.AuthMethod != "JWT" {
			t.Fatal(p)
		}
	}
	cut := func(p packets.Packet, why string) {
		t.Helper()
		if end, is := p.(*packets.Disconnect); !is || end.ReasonCode != packets.DisconnectNotAuthorized || !strings.Contains(end.Properties.ReasonString, why) {
			t.Fatal(p)
		}
	}
	longer, shorter := renewing(t, b, shortLived("ann")), renewing(t, b, token("bob", nil))
	renewed(longer(token("ann", nil)))
	renewed(shorter(shortLived("bob")))
	cut(shorter(""), "the token has expired")
	renewed(longer(token("ann", nil)))
	cut(longer(token("bob", nil)), "another user's")
	cut(renewing(t, b, token("ann", nil))(token("ann", nil)+"AAAA"), "not signed")
}

func TestAUTHRenewsAToken(t *testing.T) {
	t.Parallel()
	renewTokens(t, brokertest.Start(t, brokertest.Config(t, tokenGroups)))
}

func TestAnEndpointsOutageReachesOnlyItsGroup(t *testing.T) {
	t.Parallel()
	var hang atomic.Bool
	hanging := make(chan struct{}, 1)
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var q struct{ Group, User, Password string }
		switch _ = json.Unmarshal(must(io.ReadAll(r.Body)), &q); {
		case q.User == "listed":
			t.Error("a listed user's password was sent")
		case q.Group == "acme" && hang.Swap(false):
			hanging <- struct{}{}
			<-r.Context().Done()
		case q.Password != "secret":
			w.WriteHeader(http.StatusForbidden)
		default:
			_, _ = fmt.Fprintf(w, `{"user": %q, "rules": [{"allow": "all", "topic": "own.%%u"}]}`, cmp.Or(q.User, "named"))
		}
	}))
	defer endpoint.Close()
	b := brokertest.Start(t, brokertest.Config(t, fmt.Sprintf(
		`groups: {acme: {http_auth: &a {url: "%s/?key=hush", max_calls: 1, timeout: 8s}, users: {listed: {password: p}}}, other: {http_auth: *a}}`, endpoint.URL)))
	eachProtocol(t, func(t *testing.T, p protocol) {
		c := p.connect(t, b, login{user: "acme:ann"})
		ok(t, c.send(topic("own.ann"), "x"))
		refused(t, c.send(topic("own.bob"), "x"), denied...)
		refused(t, errorOf(p.try(t, b, login{user: "acme:ann", password: "wrong"})), badLogin...)
	})
	refused(t, errorOf(stomp.try(t, b, login{user: "acme:listed"})), badLogin...)
	early := mqtt.connect(t, b, login{user: "acme:"})
	if status := postMessage(t, b, "own.web", "acme:web:secret"); status != http.StatusOK {
		t.Errorf("got %d", status)
	}

	hang.Store(true)
	stuck := make(chan error, 1)
	go func() { stuck <- errorOf(stomp.try(t, b, login{user: "acme:new"})) }()
	await(t, hanging, "the call")
	mqtt.connect(t, b, login{user: "other:new"})
	stomp.connect(t, b, login{user: "acme:ann"}) // from the cache
	ok(t, endpoint.Listener.Close())
	endpoint.CloseClientConnections()
	refused(t, await(t, stuck, "the refusal"), "the login service is unavailable")
	refused(t, errorOf(mqtt.try(t, b, login{user: "acme:new"})), "reason 0x88")
	if status := postMessage(t, b, "own.new", "acme:new:secret"); status != http.StatusServiceUnavailable {
		t.Errorf("got %d", status)
	}
	ok(t, early.send(topic("own.named"), "still here"))
	_, metrics := call(t, b, "", http.MethodGet, "/metrics", "")
	contains(t, metrics, `actormq_login_service_up{group="acme",service="http_auth"} 0`)
	if contains(t, b.Log(), "a login service has failed"); strings.Contains(b.Log(), "hush") {
		t.Errorf("the log has the URL's key:\n%s", b.Log())
	}
}
