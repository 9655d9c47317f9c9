package external

import (
	"encoding/json"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/zap"

	"actormq/internal/base/host"
	"actormq/internal/server/config"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// clock moves only when a test moves it.
type clock struct {
	host.Real
	passed atomic.Int64
}

var epoch = time.Unix(1_800_000_000, 0)

func (c *clock) Now() time.Time       { return epoch.Add(time.Duration(c.passed.Load())) }
func (c *clock) pass(d time.Duration) { c.passed.Add(int64(d)) }

type object = map[string]any

func settingsOf(t testing.TB, keys object) *config.Logins {
	t.Helper()
	var group config.Group
	if err := config.Patch(&group, must(json.Marshal(keys))); err != nil {
		t.Fatal(err)
	}
	return &group.Logins
}

func open(t testing.TB, keys object) (Set, *clock) {
	c := new(clock)
	return new(Services).For(settingsOf(t, keys), Environment{Host: c, Log: zap.NewNop(), Group: "acme"}), c
}

type result struct {
	*Grant
	err error
}

func begin(ask func(Answer)) <-chan result {
	answered := make(chan result, 1)
	ask(func(g *Grant, err error) { answered <- result{g, err} })
	return answered
}

func (s Set) check(token string) result {
	return <-begin(func(done Answer) { s.Tokens.Check(token, done) })
}

func (s Set) logIn(user, password string) <-chan result {
	return begin(func(done Answer) { s.Ask(Question{Group: "acme", User: user, Password: password}, done) })
}

// expect wants this user, or an error with this text.
func (r result) expect(t *testing.T, want string) *Grant {
	t.Helper()
	if r.err == nil && r.User != want || r.err != nil && (!strings.Contains(want, " ") || !strings.Contains(r.err.Error(), want)) {
		t.Errorf("got %+v, %v; want %q", r.Grant, r.err, want)
	}
	return r.Grant
}
