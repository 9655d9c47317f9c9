package admin_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"actormq/actors"
	"actormq/internal/server/admin"
	"actormq/internal/server/config"
	"actormq/internal/testkit/brokertest"
)

const form = "Content-Type: application/x-www-form-urlencoded"

// answer is one from /api/message.
type answer struct {
	http.Header
	status int
	body   string
}

func (b *broker) restRequest(ctx context.Context, line, body string, headers ...string) *http.Request {
	method, path, _ := strings.Cut(line, " ")
	request := must(http.NewRequestWithContext(ctx, method, "http://"+b.address(config.HTTP)+"/api/message"+path, strings.NewReader(body)))
	if b.login != "" {
		request.SetBasicAuth(b.login, "secret")
	}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
	}
	return request
}

// rest takes a method and what follows /api/message, and wants this status.
func (b *broker) rest(status int, line, body string, headers ...string) answer {
	b.Helper()
	response, err := http.DefaultTransport.RoundTrip(b.restRequest(b.Context(), line, body, headers...))
	same(b.T, line, err, nil)
	defer response.Body.Close()
	a := answer{response.Header, response.StatusCode, string(must(io.ReadAll(response.Body)))}
	if a.status != status {
		b.Fatalf("%s: got %d, want %d: %s", line, a.status, status, a.body)
	}
	return a
}

// spelt returns the head of an answer as it is on the wire.
func (b *broker) spelt(line, body string) string {
	p, wire := b.dial(config.HTTP), httptest.NewRecorder()
	request := b.restRequest(b.Context(), line, body)
	same(b.T, "the request", request.Write(p), nil)
	response, err := http.ReadResponse(bufio.NewReader(io.TeeReader(p, wire)), request)
	same(b.T, line, err, nil)
	defer response.Body.Close()
	must(io.ReadAll(response.Body))
	return wire.Body.String()
}

func (b *broker) connections() int64 { return get[admin.Overview](b, "/overview").Totals.Connections }

func TestRESTSendsAsActiveMQDoes(t *testing.T) {
	b := start(t, "")
	sent := b.rest(200, "POST /a/b?type=queue&JMSPriority=7&JMSTimeToLive=900000&colour=red;blue",
		"body=caf%C3%A9+1&JMSCorrelationID=c&JMSReplyTo=topic://r&JMSType=t&JMSXGroupID=g&size=2", form)
	m := get[admin.Messages](b, "/messages", "address", "a.b").Items[0]
	same(t, "the answer", sent.body+" "+sent.Get("messageID"), "Message sent "+m.ID)
	same(t, "the message", fmt.Sprintln(m.Text, m.BodyKind, m.Persistent, m.Priority, m.Expires-m.Timestamp, m.Headers, m.Properties),
		"café 1 text true 7 900000 {c topic://r t  g} [{colour string red;blue} {size string 2}]\n")

	b.rest(200, "POST ?destination=queue://q", "<raw/>", "Content-Type: text/xml")
	b.rest(200, "POST /q?type=queue", `{"sum":"1+1=2"}`, form)
	b.rest(200, "POST ?destination=channel://q", "destination=channel://q&body=form", form)
	b.rest(200, "POST ?destination=q,other&type=queue&body=both", "")
	b.rest(200, "POST /q?type=queue&JMSDeliveryMode=non-persistent", "fleeting")
	b.rest(200, "POST /q", "to the topic")
	b.rest(200, "POST /q?type=queue&AMQ_SCHEDULED_DELAY=900000", "later")
	for _, bad := range []string{"", "/q?JMSPriority=10", "/q?JMSTimeToLive=soon", "/q?a=1&a=2", "/q?a=%zz", "/q?a=%ff", "/%3E.a", "?destination=session://s"} {
		b.rest(400, "POST "+bad, "x")
	}
	b.rest(413, "POST /q?type=queue", strings.Repeat("x", 1<<20+1))
	b.restart()
	same(t, "what was stored", b.bodies("q")+" | "+b.bodies("other"), `<raw/> {"sum":"1+1=2"} form both | both`)
	same(t, "scheduled", get[admin.Overview](b, "/overview").Totals.Scheduled, 1)
}

func TestRESTConsumesFromAQueue(t *testing.T) {
	b := start(t, "")
	for i := range 4 {
		b.rest(200, fmt.Sprintf("POST /q?type=queue&n=%d&JMSCorrelationID=c", i), fmt.Sprint("m", i))
	}
	b.rest(405, "HEAD /q?type=queue", "")
	b.rest(400, "GET /q?type=queue&readTimeout=soon", "")
	b.rest(400, "GET /q?type=queue", "", "selector: (")
	first := b.rest(200, "GET /q?type=queue&readTimeout=0&clientId=one", "")
	same(t, "the first", fmt.Sprintln(first.body, first.Get("destination"), first.Get("n"), first.Get("JMSCorrelationID"), first.Get("Content-Type")),
		"m0 queue://q 0 c text/plain; charset=utf-8\n")
	same(t, "it is gone, and no other is held", b.backlog("q").Figures, actors.Figures{Pending: 3, Enqueued: 4, Dequeued: 1})
	same(t, "by a selector", b.rest(200, "DELETE /q?type=queue", "", "selector: n = '2'").body, "m2")
	b.rest(204, "GET /q?type=queue&readTimeout=1", "", "selector: n = '9'")
	contains(t, b.spelt("GET /q?type=queue&json=true", ""), "\r\nn: 1\r\n", "\r\nid: ID:", "application/json")
	b.restart()
	same(t, "what is left", b.bodies("q"), "m3")

	ctx, leave := context.WithCancel(t.Context())
	waiting := make(chan string, 2)
	poll := func(ctx context.Context, consumers int64) {
		go func() {
			if response, err := http.DefaultTransport.RoundTrip(b.restRequest(ctx, "GET /empty?type=queue", "")); err == nil {
				defer response.Body.Close()
				waiting <- string(must(io.ReadAll(response.Body)))
			}
		}()
		brokertest.Eventually(t, "it waits", func() bool { return get[admin.Overview](b, "/overview").Totals.Consumers == consumers })
	}
	poll(ctx, 1)
	poll(t.Context(), 2)
	leave()
	brokertest.Eventually(t, "one has left", func() bool { return b.connections() == 1 })
	b.send(to("empty"), "awaited")
	same(t, "the one that stayed gets", <-waiting, "awaited")
}

// The body is more than the sockets' buffers hold, so the broker is still writing when the reader goes.
func TestRESTKeepsAMessageWhoseReaderHangsUp(t *testing.T) {
	b := start(t, "")
	const size = 12 << 20
	b.send(to("q"), strings.Repeat("x", size))
	reader := b.dial(config.HTTP)
	same(t, "the request", b.restRequest(t.Context(), "GET /q?type=queue", "").Write(reader), nil)
	must(io.ReadFull(reader, make([]byte, 1000)))
	same(t, "hanging up", reader.Close(), nil)
	b.await("q", 1, 0)
	again := b.rest(200, "GET /q?type=queue", "")
	same(t, "the next reader gets", len(again.body), size)
	same(t, "it is flagged", again.Get("JMSRedelivered"), "true")
	b.await("q", 0, 0)
}

func TestRESTKeepsATopicsSubscription(t *testing.T) {
	b := start(t, "")
	const next = "GET /news?readTimeout=0&clientId=one"
	b.rest(204, next, "")
	b.send(to("topic://news"), "1", "2", "3")
	b.rest(204, "GET /news?readTimeout=0&clientId=two&oneShot=true", "")
	same(t, "in order", b.rest(200, next, "").body+b.rest(200, next+"&oneShot=true", "").body, "12")
	b.rest(204, next, "")
	same(t, "one is kept", b.connections(), 1)
	b.rest(200, "POST ?clientId=one&action=unsubscribe", "")
	same(t, "none is kept", b.connections(), 0)

	var cookie string
	for range 5 {
		cookie, _, _ = strings.Cut(b.rest(204, "GET /news?readTimeout=0", "").Get("Set-Cookie"), ";")
	}
	brokertest.Eventually(t, "clients that ignore the cookie leave one behind", func() bool { return b.connections() == 1 })
	b.send(to("topic://news"), "4")
	same(t, "by its cookie", b.rest(200, "GET /news", "", "Cookie: "+cookie).body, "4")

	for i := range 255 {
		b.rest(204, fmt.Sprint("GET /news?readTimeout=0&clientId=", i), "")
	}
	contains(t, b.rest(429, next, "").body, "256 subscriptions")
}

func TestRESTIsUnderLoginsRulesAndQuotas(t *testing.T) {
	nobody := start(t, `
admins: {root: {password: secret}, watcher: {password: secret, role: read-only}}
groups:
  acme:
    deny_by_default: true
    set_user_id: true
    quota: {max_connections: 1}
    policies: [{queue: orders.small, max_count: 1, when_full: refuse}]
    roles: {producers: [{allow: [write, create], queue: orders.>}], consumers: [{allow: read, queue: orders.>}, {allow: read, topic: news}]}
    users:
      shop: {password: secret, roles: [producers]}
      billing: {password: secret, roles: [consumers]}
      former: {password: secret, roles: [producers], suspended: true}
      other: {password: different, roles: [producers]}
`)
	const orders = " /orders.eu?type=queue&readTimeout=0"
	shop, billing, root := nobody.as("acme:shop"), nobody.as("acme:billing"), nobody.as("root")
	for login, status := range map[string]int{"": 401, "acme:other": 401, "acme:none": 401, "acme:former": 403, "watcher": 403} {
		nobody.as(login).rest(status, "POST"+orders, "x")
		nobody.as(login).rest(status, "GET"+orders, "")
	}
	shop.expect(http.StatusUnauthorized, "GET /api/v1/queues", "")
	shop.rest(200, "POST"+orders+"&group=default&JMSXUserID=root", "mine")
	shop.rest(403, "GET"+orders, "")
	shop.rest(403, "POST ?destination=queue://orders.eu,secrets", "x")
	billing.rest(403, "POST"+orders, "x")
	root.rest(204, "GET"+orders, "")
	got := billing.rest(200, "GET"+orders, "")
	same(t, "in its own group", fmt.Sprintln(got.body, got.Get("JMSXUserID"), got.Get("group")), "mine shop default\n")
	root.rest(200, "POST /orders.small?type=queue&group=acme", "1")
	shop.rest(429, "POST /orders.small?type=queue", "2")
	billing.rest(204, "GET /news?readTimeout=0&clientId=c", "")
	root.rest(200, "POST ?clientId=c&action=unsubscribe&group=acme", "") // it is another login's
	contains(t, shop.rest(429, "POST"+orders, "x").body, "1 connections")
	root.expect(http.StatusOK, "PATCH /api/v1/groups/acme/users/billing", `{"suspended": true}`)
	brokertest.Eventually(t, "its subscription has ended", func() bool { return root.connections() == 0 })
}

func TestRESTWithdrawsABlockedSendWhoseClientHasLeft(t *testing.T) {
	b := start(t, "policies: [{queue: q, max_count: 1}]")
	b.rest(200, "POST /q?type=queue", "1")
	ctx, leave := context.WithCancel(t.Context())
	go func() {
		if response, err := http.DefaultTransport.RoundTrip(b.restRequest(ctx, "POST /q?type=queue", "2")); err == nil {
			t.Error("a blocked send was answered: ", response.Status, response.Body.Close())
		}
	}()
	brokertest.Eventually(t, "it is blocked", func() bool { return get[admin.Overview](b, "/overview").Totals.HeldProducers == 1 })
	leave()
	brokertest.Eventually(t, "it has left", func() bool { return b.connections() == 0 })
	b.rest(200, "GET /q?type=queue", "")
	b.rest(204, "GET /q?type=queue&readTimeout=0", "")
}

func TestRESTIsSafeFromPagesAndSenders(t *testing.T) {
	b := start(t, "")
	b.rest(200, "POST /q?type=queue&Set-Cookie=a&content-type=text/html&Location=x&id=1&my-tag=a%0D%0Ab&a+b:=c&big="+strings.Repeat("x", 40<<10), "<html/>")
	for _, page := range [][]string{
		{"Sec-Fetch-Site: cross-site", "Sec-Fetch-Mode: navigate", "Sec-Fetch-Dest: document"},
		{"Sec-Fetch-Site: none"}, {"User-Agent: Mozilla/5.0"}, {"Origin: http://other.example"},
	} {
		b.rest(403, "GET /q?type=queue", "", page...)
	}
	b.rest(403, "POST /q?type=queue", "body=x", form, "Origin: http://other.example")
	b.rest(403, "DELETE /q?type=queue", "", "Origin: http://other.example")
	got := b.rest(200, "DELETE /q?type=queue", "", "User-Agent: Mozilla/5.0")
	for name, want := range map[string]string{
		"Set-Cookie": "", "Property-Set-Cookie": "a", "Location": "", "Property-id": "1", "my-tag": `a\r\nb`, "a+b%3A": "c", "Properties-Omitted": "1",
		"Content-Type": "application/xml", "Content-Disposition": "attachment", "X-Content-Type-Options": "nosniff",
		"Content-Security-Policy": "sandbox; default-src 'none'",
	} {
		same(t, name, got.Get(name), want)
	}
	b.rest(204, "GET /q?type=queue&readTimeout=0", "")
}

func restPassesThrough(t *testing.T, ns nodes) {
	leader, one, another := ns.around("b")
	leader.expect(http.StatusCreated, "POST /api/v1/groups/b/users", `{"name": "app", "password": "secret", "rules": [{"allow": "all", "queue": "q0"}, {"allow": "all", "topic": "news"}]}`)
	defer leader.expect(http.StatusNoContent, "DELETE /api/v1/groups/b/users/app", "")
	for _, n := range ns {
		brokertest.Eventually(t, "the user is known", func() bool { return must(n.Directory.Group("b")).User("app") != nil })
	}
	one, another = one.as("b:app"), another.as("b:app")
	one.rest(200, "POST /q0?type=queue", "body=passed&orderId=7", form)
	one.rest(403, "POST /q1?type=queue", "x")
	same(t, "by its selector", another.rest(200, "GET /q0?type=queue", "", "selector: orderId = '7'").body, "passed")
	cookie, _, _ := strings.Cut(one.rest(204, "GET /news?readTimeout=0", "").Get("Set-Cookie"), ";")
	contains(t, another.spelt("POST /news", "kept"), "\r\nmessageID: ID:")
	same(t, "through another node", another.rest(200, "GET /news?oneShot=true", "", "Cookie: "+cookie).body, "kept")
	contains(t, one.as("root").expect(http.StatusOK, "GET /api/jolokia/search/*:brokerName=b,destinationName=q0,*", ""), "destinationType=Queue")
}
