package admin_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"testing"
	"time"

	"actormq/internal/server/config"
	"actormq/internal/server/node"
	"actormq/internal/testkit/brokertest"
)

// tab makes requests as the console does. Like a browser, it sends its cookies to every port of a host.
type tab struct {
	*testing.T
	jar *cookiejar.Jar
}

func newTab(t *testing.T) tab { return tab{t, must(cookiejar.New(nil))} }

func (b *broker) url() string { return "http://" + b.address(config.HTTP) + "/" }

// copied is a tab with the cookies that this one has now, as a thief would have them.
func (tb tab) copied(b *broker) tab {
	other, at := newTab(tb.T), must(url.Parse(b.url()))
	other.jar.SetCookies(at, tb.jar.Cookies(at))
	return other
}

// fetched is a response that has been read.
type fetched struct {
	status int
	header http.Header
	text   string
}

// fetch takes headers as names and values in turn.
func (tb tab) fetch(method, address, body string, headers ...string) fetched {
	request := must(http.NewRequestWithContext(tb.Context(), method, address, strings.NewReader(body)))
	request.Close = true
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	client := http.Client{Jar: tb.jar, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if err != nil {
		tb.Fatal(err)
	}
	defer response.Body.Close()
	data := must(io.ReadAll(response.Body))
	if err := conforms(response, data); err != nil {
		tb.Fatalf("%s does not answer as openapi.yaml says: %v\n%s", address, err, data)
	}
	return fetched{response.StatusCode, response.Header, string(data)}
}

func (tb tab) try(b *broker, line, body string, headers ...string) fetched {
	method, path, _ := strings.Cut(line, " ")
	return tb.fetch(method, b.url()+"api/v1"+path, body, append([]string{"Actormq-Console", "idle", "Content-Type", "application/json"}, headers...)...)
}

func (tb tab) expect(status int, b *broker, line, body string, headers ...string) fetched {
	tb.Helper()
	got := tb.try(b, line, body, headers...)
	if got.status != status || got.header.Get("WWW-Authenticate") != "" {
		tb.Fatalf("%s: got %+v, want %d and no challenge", line, got, status)
	}
	return got
}

func credentials(user string) string { return fmt.Sprintf(`{"user": %q, "password": "secret"}`, user) }

func (b *broker) logIn(user string) tab {
	b.Helper()
	tb := newTab(b.T)
	tb.expect(http.StatusOK, b, "POST /login", credentials(user))
	return tb
}

func (tb tab) isIn(b *broker) { tb.Helper(); tb.expect(http.StatusOK, b, "GET /whoami", "") }

func (tb tab) isOut(b *broker, why string) {
	tb.Helper()
	contains(tb.T, tb.expect(http.StatusUnauthorized, b, "GET /whoami", "").text, why)
}

// signalReload puts another file in force, as a signal does.
func (b *broker) signalReload(yaml string) {
	cfg := configure(b.T, yaml)
	cfg.Data, cfg.Cluster = b.config.Data, b.config.Cluster
	b.ReloadFrom(node.Source{Load: func() (*config.Config, error) { return cfg, nil }})
	b.ReloadAll(b.Context())
}

func TestASessionBeginsAndEnds(t *testing.T) {
	b, tb := start(t, clusterGroups), newTab(t)
	contains(t, b.expect(http.StatusOK, "GET /", ""), "main.js")
	tb.isOut(b, "log in")
	same(t, "a program is challenged", tb.fetch("GET", b.url()+"api/v1/whoami", "").header.Get("WWW-Authenticate"), `Basic realm="ActorMQ", charset="UTF-8"`)
	b.as("nobody").expect(http.StatusUnauthorized, "GET /", "")

	wrong := tb.expect(http.StatusUnauthorized, b, "POST /login", `{"user": "root", "password": "wrong"}`)
	same(t, "an unknown name's refusal", tb.expect(http.StatusUnauthorized, b, "POST /login", credentials("nobody")).text, wrong.text)
	tb.expect(http.StatusUnauthorized, b, "POST /login", `{}`)
	tb.expect(http.StatusBadRequest, b, "POST /login", `{"user": "root", "password": "secret", "console_url": "http://h/a;b"}`)
	tb.expect(http.StatusRequestEntityTooLarge, b, "POST /login", credentials(strings.Repeat("x", 40<<10)))

	in := tb.expect(http.StatusOK, b, "POST /login", credentials("watcher"))
	contains(t, in.text, `"name":"watcher"`, `"role":"read-only"`, `"login":"password"`, `"session_ends":1`)
	same(t, "the cookie", strings.SplitN(in.header.Get("Set-Cookie"), "; ", 2)[1], "Path=/; HttpOnly; SameSite=Strict")
	tb.expect(http.StatusForbidden, b, "POST /queues", `{"name": "q"}`)

	earlier := tb.copied(b)
	tb.expect(http.StatusOK, b, "POST /login", credentials("root"))
	earlier.isOut(b, "another log-in")
	tb.expect(http.StatusCreated, b, "POST /queues", `{"name": "q"}`)

	for _, foreign := range [][]string{{"Origin", "http://localhost:1"}, {"Origin", "null"}, {"Sec-Fetch-Site", "same-site"}, {"Sec-Fetch-Site", "cross-site"}} {
		for _, line := range []string{"POST /login", "POST /logout", "POST /messages/purge?address=q"} {
			tb.expect(http.StatusForbidden, b, line, credentials("root"), foreign...)
		}
	}
	tb.expect(http.StatusUnsupportedMediaType, b, "POST /login", credentials("ann"), "Content-Type", "text/plain")

	stolen := tb.copied(b)
	contains(t, tb.expect(http.StatusNoContent, b, "POST /logout", "").header.Get("Set-Cookie"), "Max-Age=0")
	stolen.isOut(b, "logged out")
	tb.expect(http.StatusNoContent, b, "POST /logout", "")

	for _, proxy := range [][]string{{"X-Forwarded-Proto", "https"}, {"Forwarded", `for=192.0.2.1;proto="https"`}} {
		contains(t, newTab(t).expect(http.StatusOK, b, "POST /login", credentials("root"), proxy...).header.Get("Set-Cookie"), "; Secure")
	}
	behind := newTab(t).expect(http.StatusOK, b, "POST /login", `{"user": "root", "password": "secret", "console_url": "https://example.com/ops/mq/"}`)
	contains(t, behind.header.Get("Set-Cookie"), "; Path=/ops/mq/;", "; Secure")

	tb = b.logIn("root")
	b.restart()
	tb.isOut(b, "log in")
}

func TestNothingIsLeftToASessionThatHasEnded(t *testing.T) {
	b := start(t, clusterGroups).as("root")
	tb := b.logIn("root")
	for _, line := range []string{"GET /whoami", "GET /queues", "GET /audit", "GET /groups/a/backup"} {
		same(t, "what caches are told of "+line, tb.expect(http.StatusOK, b, line, "").header.Get("Cache-Control"), "no-store")
	}
	waiting, thief := make(chan fetched), tb.copied(b)
	go func() { waiting <- thief.fetch("DELETE", b.url()+"api/message/q?type=queue", "") }()
	brokertest.Eventually(t, "it waits", func() bool {
		return strings.Contains(b.expect(http.StatusOK, "GET /api/v1/queues", ""), `"consumers":1`)
	})
	tb.expect(http.StatusNoContent, b, "POST /logout", "")
	b.send(to("q"), "later")
	contains(t, (<-waiting).text, "logged out")
	same(t, "the message", b.expect(http.StatusOK, "DELETE /api/message/q?type=queue", ""), "later")
}

func TestTwoBrokersOnOneHostKeepTheirSessionsApart(t *testing.T) {
	one, another := start(t, clusterGroups), &broker{T: t, config: configure(t, clusterGroups)}
	another.restart()
	defer another.stop()
	tb := one.logIn("root")
	tb.isOut(another, "log in")
	tb.expect(http.StatusOK, another, "POST /login", credentials("ann"))
	contains(t, tb.expect(http.StatusOK, one, "GET /whoami", "").text, `"name":"root"`)
	tb.expect(http.StatusNoContent, one, "POST /logout", "")
	contains(t, tb.expect(http.StatusOK, another, "GET /whoami", "").text, `"name":"ann"`)
}

func TestRevokingEndsASessionForGood(t *testing.T) {
	b := start(t, clusterGroups).as("root")
	const user, add = "/api/v1/groups/b/users/eve", `{"name": "eve", "password": "secret", "role": "admin"}`
	b.expect(http.StatusCreated, "POST /api/v1/groups/b/users", add)
	bystander := b.logIn("root")
	for _, change := range [][3]string{
		{`{"password": "other"}`, `{"password": "secret"}`, "password was changed"},
		{`{"role": "read-only"}`, `{"role": "admin"}`, "role or group was changed"},
		{`{"role": null}`, `{"role": "admin"}`, "lost its role"},
		{`{"suspended": true}`, `{"suspended": false}`, "suspended"},
	} {
		tb := b.logIn("b:eve")
		b.expect(http.StatusOK, "PATCH "+user, `{"rules": [{"allow": "read", "queue": "q"}]}`)
		tb.isIn(b)
		b.expect(http.StatusOK, "PATCH "+user, change[0])
		b.expect(http.StatusOK, "PATCH "+user, change[1])
		tb.isOut(b, change[2])
	}
	tb := b.logIn("b:eve")
	b.expect(http.StatusNoContent, "DELETE "+user, "")
	b.expect(http.StatusCreated, "POST /api/v1/groups/b/users", add)
	tb.isOut(b, "deleted")

	ann, watcher := b.logIn("ann"), b.logIn("watcher")
	b.signalReload("admins: {root: {password: secret}, ann: {password: secret, group: a}}")
	b.expect(http.StatusNoContent, "DELETE /api/v1/groups/a", "")
	contains(t, newTab(t).expect(http.StatusForbidden, b, "POST /login", credentials("ann")).text, "group a, which does not exist")
	b.signalReload(clusterGroups)
	watcher.isOut(b, "deleted")
	ann.isOut(b, "group was deleted")
	bystander.isIn(b)
}

func TestOnlyItsOperatorKeepsASessionAlive(t *testing.T) {
	b := start(t, clusterGroups+"console: {idle_timeout: 1h}")
	ends := func(tb tab, activity string) int64 {
		return decoded[struct {
			At int64 `json:"session_ends"`
		}](tb.expect(http.StatusOK, b, "GET /whoami", "", "Actormq-Console", activity).text).At
	}
	tb := b.logIn("root")
	first := ends(tb, "idle")
	brokertest.Eventually(t, "the clock moves", func() bool { return time.Now().Add(time.Hour).UnixMilli() > first })
	same(t, "the end, after polling", ends(tb, "idle"), first)
	same(t, "activity puts the end off", ends(tb, "active") > first, true)

	b.signalReload(clusterGroups + "console: {idle_timeout: 1s}")
	brokertest.Eventually(t, "the polled session ends", func() bool { return tb.try(b, "GET /whoami", "").status != http.StatusOK })
	tb.isOut(b, "not used for too long")

	b.signalReload(clusterGroups + "console: {session_lifetime: 1s}")
	tb.isOut(b, "not used for too long")
	tb = b.logIn("root")
	brokertest.Eventually(t, "the active session ends", func() bool { return tb.try(b, "GET /whoami", "", "Actormq-Console", "active").status != http.StatusOK })
	tb.isOut(b, "as long as a session may")
}

func TestAnOpenBrokerNeedsNoSession(t *testing.T) {
	b, tb := start(t, ""), newTab(t)
	contains(t, tb.expect(http.StatusOK, b, "GET /whoami", "").text, `"may_change":true`)
	tb.expect(http.StatusUnauthorized, b, "POST /login", credentials("admin"))
	for _, line := range []string{"GET /whoami", "GET /login", "POST /login"} {
		tb.expect(http.StatusForbidden, b, line, credentials("admin"), "X-Forwarded-For", "192.0.2.1")
	}
	b.expect(http.StatusCreated, "POST /api/v1/groups/default/users", `{"name": "eve", "password": "secret", "role": "admin"}`)
	tb.expect(http.StatusUnauthorized, b, "GET /whoami", "", "X-Forwarded-For", "192.0.2.1")
	tb.expect(http.StatusOK, b, "POST /login", credentials("eve"), "X-Forwarded-For", "192.0.2.1")
}

func TestSessionsAndTheAuditLogAreOnEveryNode(t *testing.T) {
	t.Parallel()
	var ns nodes
	peers := brokertest.Peers(t, 3)
	for i := range 3 {
		b := &broker{T: t, login: "root", config: configure(t, fmt.Sprintf("cluster: {node: n%d, peers: %q, secret: %s}\n%s", i, peers, brokertest.Secret, clusterGroups))}
		b.restart()
		t.Cleanup(func() {
			if b.Node != nil {
				b.stop()
			}
		})
		if ns = append(ns, b); i == 0 {
			b.logIn("root").expect(http.StatusOK, b, "GET /cluster", "") // before there is a cluster
		}
	}
	ns[0].expect(http.StatusCreated, "POST /api/v1/groups/a/users", `{"name": "eve", "password": "secret", "role": "admin"}`)
	brokertest.Eventually(t, "each node serves", func() bool { return ns[0].Member.Unready()+ns[1].Member.Unready()+ns[2].Member.Unready() == "" })

	root, eve, leaving := ns[0].logIn("root"), ns[1].logIn("a:eve"), ns[2].logIn("watcher")
	for i, n := range ns {
		leaving.isIn(n)
		eve.expect(http.StatusCreated, n, "POST /queues", fmt.Sprintf(`{"name": "q%d"}`, i))
	}
	stolen := leaving.copied(ns[0])
	leaving.expect(http.StatusNoContent, ns[1], "POST /logout", "")
	root.expect(http.StatusOK, ns[2], "PATCH /groups/a/users/eve", `{"password": "other"}`)
	for _, n := range ns {
		stolen.isOut(n, "logged out")
		eve.isOut(n, "password was changed")
		same(t, "the changes at "+n.Member.Node(), n.audit("kind", "change"), `root a Change a user eve [password: set] done
a:eve a Create a queue q2 [] done
a:eve a Create a queue q1 [] done
a:eve a Create a queue q0 [] done
root a Add a user eve [password: set role: unset → admin] done`)
		same(t, "the revocations", n.audit("search", "revoked"), "a:eve a Session revoked  [the login's password was changed] done")
	}

	// A node that has missed an end, as one that is cut off would, cannot act for that session through another.
	ann := ns[0].logIn("ann")
	leader, behind, _ := ns.around("a")
	sessions, _ := leader.Gate.Sessions.Since(0)
	for _, s := range sessions {
		if s.Name == "ann" {
			s.Ended = "it was logged out"
			leader.Gate.Sessions.Merge(time.Now().UnixMilli(), s)
		}
	}
	ann.expect(http.StatusUnauthorized, behind, "POST /messages/purge?address=q0", "")

	theProvidersAnswerMayLandOnAnyNode(t, ns)

	late := ns[0].logIn("watcher")
	ns[0].stop()
	ns[0].Node = nil
	root.isIn(ns[1])
	stolen = late.copied(ns[1])
	late.expect(http.StatusNoContent, ns[1], "POST /logout", "")
	ns[0].restart()
	root.isIn(ns[0])
	stolen.isOut(ns[0], "logged out")
	contains(t, ns[0].audit("limit", "1"), "watcher  Log out")

	for _, n := range ns[1:] {
		n.stop()
		n.Node = nil
	}
	brokertest.Eventually(t, "the majority is gone", func() bool { return !ns[0].Member.HasMajority() })
	root.expect(http.StatusOK, ns[0], "GET /cluster", "")
	brokertest.Eventually(t, "the others are down", func() bool { return !ns[0].Member.Store.Up("n1") })
	newTab(t).expect(http.StatusServiceUnavailable, ns[0], "POST /logout", "", "Cookie", "actormq_session_x=begun-at-another-node")
	root.expect(http.StatusNoContent, ns[0], "POST /logout", "")
	contains(t, ns[0].logIn("watcher").expect(http.StatusOK, ns[0], "GET /audit", "").text, "Change a user", "may have newer entries")
}
