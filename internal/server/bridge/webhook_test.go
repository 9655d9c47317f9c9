package bridge_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"actormq/actors"
	"actormq/internal/base/message"
	"actormq/internal/server/bridge"
	"actormq/internal/server/node"
)

type post struct {
	http.Header
	body string
}

// endpoint answers each POST with the status that answer gives.
type endpoint struct {
	*httptest.Server
	mu    sync.Mutex
	posts []post
}

func serve(t *testing.T, answer func(body string, tries int) int) *endpoint {
	e, tries := new(endpoint), map[string]int{}
	e.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		e.mu.Lock()
		defer e.mu.Unlock()
		e.posts = append(e.posts, post{r.Header, string(body)})
		tries[string(body)]++
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(answer(string(body), tries[string(body)]))
	}))
	t.Cleanup(e.Close)
	return e
}

func accepting(string, int) int { return http.StatusNoContent }

func (e *endpoint) await(b broker, count int) (posts []post) {
	b.Helper()
	b.until("the POSTs have come", func() bool {
		e.mu.Lock()
		defer e.mu.Unlock()
		posts = slices.Clone(e.posts)
		return len(posts) >= count
	})
	return posts
}

func TestAPostIsSignedAndNamesItsTopicAndSender(t *testing.T) {
	t.Parallel()
	secrets := []string{"whsec_c2VjcmV0LWtleS1vZi0yNC1ieXRlcy4u", "whsec_YW5vdGhlci1rZXktb2YtMjQtYnl0ZXMu"}
	e := serve(t, accepting)
	b := start(t, "bridges: [{name: b, url: '%s/in', out: ['mqtt://up/#'], secret: [%s], headers: {X-Key: k}}]", e.URL, strings.Join(secrets, ", "))
	m := text("mqtt://up/grün\r\nX: y", "\x00\xff")
	m.Kind, m.Headers = message.BytesBody, &message.Headers{ContentType: "a/b\r\nX: y", Properties: message.Properties{{Name: "a b", Value: message.LongValue(1)}}}
	b.publish(m)
	got := e.await(b, 1)[0]
	for _, secret := range secrets {
		b.ok(must(standardwebhooks.NewWebhook(secret)).Verify([]byte("\x00\xff"), got.Header))
	}
	for name, want := range map[string]string{
		"ActorMQ-Topic": "up/gr%C3%BCn%0D%0AX:%20y", "ActorMQ-Client-Id": "sensor%207", "ActorMQ-User": "ann", "ActorMQ-Group": "default",
		"ActorMQ-Properties": "a+b=1", "Content-Type": "application/octet-stream", "X-Key": "k", "X": "",
	} {
		if got.Get(name) != want {
			t.Errorf("%s is %q, want %q", name, got.Get(name), want)
		}
	}
}

func TestAPostIsRepeatedInItsTurnUnlessItIsRefusedForGood(t *testing.T) {
	t.Parallel()
	e := serve(t, func(body string, tries int) (status int) {
		if _, _ = fmt.Sscan(body, &status); tries > 2 {
			return http.StatusOK
		}
		return status
	})
	b := start(t, "bridges: [{name: b, url: '%s/in?key=hush', out: ['queue://q'], %s}]", e.URL, quick)
	b.send("queue://q", "503", "422", "307", "429", "200")
	posts := e.await(b, 11)
	var bodies []string
	for _, p := range posts {
		bodies = append(bodies, p.body)
	}
	if got := strings.Join(bodies, " "); got != "503 503 503 422 307 307 307 429 429 429 200" {
		t.Errorf("got %s", got)
	}
	if id := func(i int) string { return posts[i].Get("webhook-id") }; id(0) != id(2) || id(2) == id(3) {
		t.Errorf("the ids are %s, %s and %s", id(0), id(2), id(3))
	}
	if cause := causeOf(b.holds(dead, "422")[0]); !strings.Contains(cause, "422 Unprocessable") {
		t.Errorf("the cause is %q", cause)
	}
	e.Close()
	b.send("queue://q", "200")
	s := b.status("is down", func(s bridge.Status) bool { return strings.Contains(s.LastError, "the POST failed") })
	if shown := fmt.Sprint(s, b.logs.All()); strings.Contains(shown, "hush") {
		t.Errorf("the URL's query is in %s", shown)
	}
}

func TestSeveralPostsAtOnceKeepEachTopicsOrder(t *testing.T) {
	t.Parallel()
	e := serve(t, accepting)
	b := start(t, "bridges: [{name: b, url: '%s', out: ['mqtt://#'], max_in_flight: 4}]", e.URL)
	b.ok(b.actors().Pause(t.Context(), "subscription://$bridge/b", true))
	for i, number := range numbers(100, 90) {
		b.send(fmt.Sprint("mqtt://t", i%6), number)
	}
	b.ok(b.actors().Pause(t.Context(), "subscription://$bridge/b", false))
	last := map[string]string{}
	for _, p := range e.await(b, 90) {
		topic := p.Get("ActorMQ-Topic")
		if p.body <= last[topic] {
			t.Fatalf("%s came after %s", p.body, last[topic])
		}
		last[topic] = p.body
	}
}

func TestPresenceEventsArePostedAndTheBridgeMakesNone(t *testing.T) {
	t.Parallel()
	e := serve(t, accepting)
	b := start(t, "bridges: [{name: b, url: '%s', out: ['mqtt://$SYS/presence/#']}]", e.URL)
	b.awaitUp()
	b.ok(b.actors().Publish(t.Context(), b.Tree.Connections, actors.Login{ClientID: "lamp"}, actors.Send{Msg: text("queue://q", "")}))
	for i, p := range e.await(b, 2) {
		event := []string{`"connected"`, `"disconnected"`}[i]
		if p.Get("ActorMQ-Topic") != "$SYS/presence/lamp" || p.Get("Content-Type") != "application/json" || !strings.Contains(p.body, event) {
			t.Errorf("got %+v", p)
		}
	}
}

func TestAMessageForANewTopicWaitsUntilTheBridgeHasHeardOfIt(t *testing.T) {
	t.Parallel()
	e := serve(t, accepting)
	const keys = "bridges: [{name: b, url: '%s', out: [%s]}]"
	b := start(t, keys, e.URL, "'mqtt://old'")
	b.awaitUp()
	b.load(keys, e.URL, "'mqtt://old', 'mqtt://new'")
	b.Broker.Configure(b.group, node.SettingsOf(b.config.Groups[b.group].Group)) // the first half of a reload
	b.send("mqtt://new", "1")
	b.until("the bridge has been offered it", func() bool {
		return must(b.actors().Backlog("subscription://$bridge/b")).InFlight == 1 || len(b.browse(dead)) > 0
	})
	must(b.Reload(b.config))
	if got := e.await(b, 1)[0].body; got != "1" || len(b.browse(dead)) > 0 {
		t.Errorf("got %s, and %d dead letters", got, len(b.browse(dead)))
	}
}
