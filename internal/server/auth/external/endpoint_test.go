package external

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"actormq/connectors/conn"
	"actormq/internal/server/config"
)

// serve starts an endpoint that replies with the status and the body in each password. With "wait" it is silent until released.
func serve(t *testing.T, keys object) (_ Set, _ *clock, calls *atomic.Int64, release chan struct{}) {
	calls, release = new(atomic.Int64), make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var q Question
		if json.Unmarshal(must(io.ReadAll(r.Body)), &q) != nil || r.Header.Get("Authorization") != "key" || q.Group != "acme" {
			t.Errorf("got %+v with %v", q, r.Header)
		}
		if calls.Add(1); q.Password == "wait" {
			select {
			case <-release:
			case <-r.Context().Done():
			}
			return
		}
		status, body, _ := strings.Cut(q.Password, " ")
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(must(strconv.Atoi(status)))
		_, _ = io.WriteString(w, body)
	}))
	t.Cleanup(server.Close)
	keys["url"], keys["headers"] = server.URL, object{"Authorization": "key"}
	s, clock := open(t, object{"http_auth": keys})
	return s, clock, calls, release
}

const outage = "the login service is unavailable"

func TestOnlyAClearYesLetsAClientIn(t *testing.T) {
	s, _, _, _ := serve(t, object{})
	for reply, want := range map[string]string{
		"200": "ann", "204": "ann", `200 {"allow": true, "user": "bob"}`: "bob",
		"401": "refused it", "403 {}": "refused it", `200 {"allow": false}`: "refused it", `200 {"allow": null}`: "refused it", "\xff": "not text",
		"500": outage, "404": outage, "307": outage, "200 <html>": outage, "200 null": outage, `200 {"result": "deny"}`: outage,
		`200 {} {"allow": false}`: outage, `200 {"rules": [{"deny": "all"}]}`: outage,
	} {
		(<-s.logIn("ann", reply)).expect(t, want)
	}
	g := (<-s.logIn("ann", `200 {"roles": ["r"], "rules": [{"allow": "read", "queue": "q"}], "expires_in": 9}`)).expect(t, "ann")
	if len(g.Roles) != 1 || g.Rules[0].Queue != "q" || !g.Limited || g.Expires.Sub(epoch) != 9*time.Second {
		t.Errorf("got %+v", g)
	}
}

func TestAnswersAreCachedAndOutagesAreNot(t *testing.T) {
	s, clock, calls, _ := serve(t, object{})
	for _, step := range []struct {
		after     time.Duration
		wantCalls int64
	}{{0, 4}, {0, 1}, {refusalCacheTime, 2}, {10 * time.Second, 3}, {usualCacheTime, 4}} {
		clock.pass(step.after)
		for _, reply := range []string{"200", `200 {"expires_in": 10}`, "403", "500"} {
			<-s.logIn("ann", reply)
		}
		if n := calls.Swap(0); n != step.wantCalls {
			t.Errorf("%d calls after %s, want %d", n, step.after, step.wantCalls)
		}
	}
	if h := s.Health()[0]; h != (Health{"http_auth", 14, 5, true}) {
		t.Errorf("got %+v", h)
	}
}

func TestCallsAreBoundedAndShared(t *testing.T) {
	s, _, calls, release := serve(t, object{"max_calls": 2, "timeout": "8s"})
	var waiting []<-chan result
	for i := range maxWaiting {
		waiting = append(waiting, s.logIn("u"+strconv.Itoa(i%5), "wait"))
	}
	if r := <-s.logIn("late", "wait"); !errors.Is(r.err, conn.ErrBusy) {
		t.Errorf("past the bound: %+v", r)
	}
	if queued := len(s.http.workers.waiting); queued != 3 {
		t.Errorf("%d calls wait", queued)
	}
	close(release)
	for i, answer := range waiting {
		(<-answer).expect(t, "u"+strconv.Itoa(i%5))
	}
	if n := calls.Load(); n != 5 {
		t.Errorf("%d calls", n)
	}
}

func TestSilenceIsAnOutage(t *testing.T) {
	s, _, _, _ := serve(t, object{"timeout": "20ms"})
	(<-s.logIn("ann", "wait")).expect(t, outage)
}

func FuzzReplies(f *testing.F) {
	f.Add([]byte(`{"user": "u", "roles": ["r"], "rules": [{"allow": "all", "mqtt": "a/%u"}], "expires_in": 1}`))
	f.Add([]byte(`{"keys": [{"kty": "oct", "k": "AA"}, {"kty": "OKP", "crv": "Ed25519", "x": "11qYAYKxCrfVS_7TyWQHOg7hcvPapiMlrwIaaPcHURo"}]}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		if g, err := readReply(body, "ann", epoch); err == nil && (!config.IsPrintableName(g.User) || len(g.Rules) > maxRules) {
			t.Fatalf("got %+v", g)
		}
		keys, _ := readKeySet(body, nil)
		for _, key := range keys {
			if _, isSecret := key.key.([]byte); isSecret {
				t.Fatal("a published secret is taken as a key")
			}
		}
	})
}

func TestTheCacheIsBoundedInBytesAndForgetsWhatHasExpired(t *testing.T) {
	reply := `{"roles":[` + strings.Repeat(`"a",`, 16000) + `"a"]}`
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte(reply)) }))
	defer server.Close()
	s, clock := open(t, object{"http_auth": object{"url": server.URL}})
	const fit = maxCachedBytes / (8 * 64000)
	for i := range fit + 5 {
		if r := <-s.logIn(fmt.Sprint("u", i), "p"); r.err != nil {
			t.Fatal(r.err)
		}
	}
	if n := s.http.grants.Len(); n > fit || n < fit-5 {
		t.Errorf("%d grants are cached, of which %d fit", n, fit)
	}
	clock.pass(time.Hour)
	if <-s.logIn("late", "p"); s.http.grants.Len() != 1 {
		t.Errorf("%d grants are cached, of which one is valid", s.http.grants.Len())
	}
}
