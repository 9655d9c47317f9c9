package external

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"actormq/connectors/conn"
	"actormq/internal/base/host"
	"actormq/internal/server/config"
)

// Question is a login, as the HTTP endpoint is sent it.
type Question struct {
	Group     string `json:"group"`
	User      string `json:"user"`
	Password  string `json:"password"`
	ClientID  string `json:"client_id"`
	Protocol  string `json:"protocol"`
	Transport string `json:"transport"`
	Address   string `json:"address"` // without the port
	// Certificate is the subject of one that was verified.
	Certificate string `json:"certificate,omitempty"`
}

const (
	usualCacheTime = time.Minute
	usualMaxCalls  = 16
	// refusalCacheTime spares the service a client that retries in a loop.
	refusalCacheTime = 2 * time.Second
	// Refusals are cached apart, so that guesses push out no accepted login.
	maxCachedGrants, maxCachedRefusals = 1 << 16, 1 << 12
	maxCachedBytes                     = 64 << 20
	maxClientIDBytes                   = 1024
)

// backend is what a service calls.
type backend interface {
	// narrow leaves out of a question what cannot change the answer.
	narrow(Question) Question
	// call wraps conn.ErrBadLogin if the answer is no. Any other error is an outage.
	call(context.Context, Question) (*Grant, error)
}

// service caches a backend's answers, and bounds the calls to it.
type service struct {
	backend            backend
	host               host.Host
	monitor            *monitor
	timeout, cacheTime time.Duration
	salt               string // so that the cache holds no plain hash of a password
	workers            workers

	mu               sync.Mutex
	grants, refusals *simplelru.LRU[questionKey, cached]
	grantBytes       int
	asking           map[questionKey][]Answer
	askers           int // in all of asking
}

type questionKey [sha256.Size]byte

type cached struct {
	grant *Grant
	err   error
	until time.Time
	bytes int // an estimate
}

func newService(b backend, calls config.Calls, m *monitor) *service {
	s := &service{
		backend: b, host: m.env.Host, monitor: m, salt: rand.Text(), asking: map[questionKey][]Answer{},
		timeout: cmp.Or(time.Duration(calls.Timeout), usualTimeout), cacheTime: usualCacheTime,
	}
	if calls.CacheFor != nil {
		s.cacheTime = time.Duration(*calls.CacheFor)
	}
	s.workers.idle = cmp.Or(calls.MaxCalls, usualMaxCalls)
	s.grants, _ = simplelru.NewLRU[questionKey, cached](maxCachedGrants, func(_ questionKey, old cached) { s.grantBytes -= old.bytes }) // only a size of 0 fails
	s.refusals, _ = simplelru.NewLRU[questionKey, cached](maxCachedRefusals, nil)
	return s
}

func (s *service) ask(q Question, done Answer) {
	q = s.backend.narrow(q)
	// JSON would give two passwords that are not text one spelling.
	if len(q.Password) > maxTokenBytes || !utf8.ValidString(q.Password) || len(q.ClientID) > maxClientIDBytes ||
		!utf8.ValidString(q.ClientID) || q.User != "" && !config.IsPrintableName(q.User) {
		done(nil, badLogin("the user name, password or client id is too long, or is not text"))
		return
	}
	text, _ := json.Marshal(q) // strings always encode
	key, now := questionKey(sha256.Sum256(append(text, s.salt...))), s.host.Now()
	switch known, first := s.join(key, now, done); {
	case known != nil:
		done(known.grant, known.err)
	case first && !s.workers.submit(func() { s.finish(key, s.call(q, now)) }):
		s.finish(key, cached{err: s.overloaded()})
	}
}

// join returns the answer if there is one already. If not, done waits for it, with any others that have asked the same.
func (s *service) join(key questionKey, now time.Time, done Answer) (known *cached, first bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, cache := range [...]*simplelru.LRU[questionKey, cached]{s.grants, s.refusals} {
		if answer, ok := cache.Get(key); ok && now.Before(answer.until) {
			return &answer, false
		} else if ok {
			cache.Remove(key)
		}
	}
	if s.askers >= maxWaiting {
		return &cached{err: s.overloaded()}, false
	}
	s.askers++
	s.asking[key] = append(s.asking[key], done)
	return nil, len(s.asking[key]) == 1
}

// overloaded names the outage if that is why logins pile up.
func (s *service) overloaded() error {
	if s.monitor.health().Failing {
		return s.monitor.outage
	}
	return conn.ErrBusy
}

func (s *service) call(q Question, asked time.Time) cached {
	waited := s.host.Now().Sub(asked)
	if waited > maxWait/2 || waited >= s.timeout && s.monitor.health().Failing {
		return cached{err: s.overloaded()}
	}
	ctx, cancel := context.WithTimeout(context.Background(), min(s.timeout, maxWait-waited))
	defer cancel()
	grant, err := s.callBackend(ctx, q)
	switch told := s.monitor.record(err); {
	case err == nil:
		const entryBytes, decodedGrowth = 256, 8
		text, _ := json.Marshal(grant) // it came from text
		answer := cached{grant: grant, until: s.host.Now().Add(s.cacheTime), bytes: entryBytes + decodedGrowth*len(text)}
		if !grant.Expires.IsZero() && grant.Expires.Before(answer.until) {
			answer.until = grant.Expires
		}
		return answer
	case errors.Is(told, conn.ErrBadLogin):
		return cached{err: told, until: s.host.Now().Add(min(s.cacheTime, refusalCacheTime))}
	default:
		return cached{err: told}
	}
}

// callBackend keeps one group's server from ending the process: the LDAP library panics on some malformed replies.
func (s *service) callBackend(ctx context.Context, q Question) (grant *Grant, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			grant, err = nil, fmt.Errorf("its reply cannot be read: %v", cause)
		}
	}()
	return s.backend.call(ctx, q)
}

func (s *service) finish(key questionKey, answer cached) {
	s.mu.Lock()
	if answer.err == nil {
		s.remember(key, answer)
	} else if !answer.until.IsZero() {
		s.refusals.Add(key, answer)
	}
	askers := s.asking[key]
	delete(s.asking, key)
	s.askers -= len(askers)
	s.mu.Unlock()
	for _, done := range askers {
		done(answer.grant, answer.err)
	}
}

// remember caches a grant, and forgets the least used ones while they have expired or take too much room.
func (s *service) remember(key questionKey, answer cached) {
	s.grants.Remove(key)
	s.grants.Add(key, answer)
	s.grantBytes += answer.bytes
	for now := s.host.Now(); ; s.grants.RemoveOldest() {
		if _, oldest, ok := s.grants.GetOldest(); !ok || now.Before(oldest.until) && s.grantBytes <= maxCachedBytes {
			return
		}
	}
}
