package external

import (
	"cmp"
	"context"
	"crypto/rsa"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/go-jose/go-jose/v4"

	"actormq/connectors/conn"
	"actormq/internal/base/host"
	"actormq/internal/server/config"
)

const (
	usualRefresh = 5 * time.Minute
	// While the issuer is down, its last keys serve this long past their refresh.
	outageGrace = 24 * time.Hour
	// retryInterval is the least time from a fetch that failed to the next.
	retryInterval = time.Second
	// Anyone can send a token that no key fits. Such tokens cause a burst of fetches, and then one in each interval.
	refetchBurst, refetchInterval = 3, 5 * time.Second

	maxKeySetBytes, maxKeys = 1 << 20, 128
)

// keySet follows the keys that an issuer publishes (RFC 7517).
type keySet struct {
	url     config.ServiceURL
	refresh time.Duration
	client  *http.Client
	host    host.Host
	monitor *monitor
	trusted func(*config.Logins) bool

	mu       sync.Mutex
	known    []signingKey
	fetched  time.Time
	failed   time.Time // zero unless the last fetch did
	spent    time.Time // when the burst of refetches is whole again
	fetching bool
	waiting  []func([]signingKey, error)
}

func newKeySet(settings *config.JWT, env Environment, trusted func(*config.Logins) bool) *keySet {
	return &keySet{
		url: settings.JWKSURL, refresh: max(cmp.Or(time.Duration(settings.JWKSRefresh), usualRefresh), retryInterval),
		client: newHTTPClient(settings.TLS, 1), host: env.Host, monitor: newMonitor(env, "jwks", "the token issuer's jwks_url"), trusted: trusted,
	}
}

// keys returns those that may be used without waiting for a fetch.
func (s *keySet) keys() []signingKey {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := s.host.Now()
	switch age := now.Sub(s.fetched); {
	case age < s.refresh:
		return s.known
	case !s.failed.IsZero() && age < s.refresh+outageGrace:
		s.begin(now)
		return s.known
	}
	return nil
}

// fetch calls done with the latest keys, and with an error if there may be newer ones. If it is too soon to ask again, it does not.
func (s *keySet) fetch(done func([]signingKey, error)) {
	s.mu.Lock()
	s.begin(s.host.Now())
	busy, known, failing := s.fetching, s.known, !s.failed.IsZero()
	waits := busy && len(s.waiting) < maxWaiting
	if waits {
		s.waiting = append(s.waiting, done)
	}
	s.mu.Unlock()
	switch {
	case waits:
	case failing:
		done(nil, s.monitor.outage)
	case busy:
		done(nil, conn.ErrBusy)
	default:
		done(known, nil) // a fetch may have ended since the caller looked
	}
}

// begin starts a fetch, if one is allowed now.
func (s *keySet) begin(now time.Time) {
	switch {
	case s.fetching, !s.failed.IsZero() && now.Sub(s.failed) < retryInterval:
		return
	case s.failed.IsZero() && now.Sub(s.fetched) < s.refresh:
		owed := max(s.spent.Sub(now), 0)
		if owed > (refetchBurst-1)*refetchInterval {
			return
		}
		s.spent = now.Add(owed + refetchInterval)
	}
	s.fetching = true
	go s.run()
}

func (s *keySet) run() {
	keys, err := s.download()
	err = s.monitor.record(err)
	s.mu.Lock()
	now, waiting := s.host.Now(), s.waiting
	if s.fetching, s.waiting = false, nil; err == nil {
		s.known, s.fetched, s.failed = keys, now, time.Time{}
	} else if s.failed = now; now.Sub(s.fetched) < s.refresh+outageGrace {
		keys = s.known
	}
	s.mu.Unlock()
	for _, done := range waiting {
		done(keys, err)
	}
}

func (s *keySet) download() ([]signingKey, error) {
	ctx, cancel := context.WithTimeout(context.Background(), usualTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, string(s.url), nil)
	if err != nil {
		return nil, errors.New("its url cannot be used")
	}
	status, body, err := exchange(s.client, request, maxKeySetBytes)
	if err != nil {
		return nil, err
	} else if status != http.StatusOK {
		return nil, fmt.Errorf("it answered with status %d", status)
	}
	return readKeySet(body, s.trusted)
}

// readKeySet passes over the keys that cannot sign a token, as RFC 7517 has it. A secret that is published is one of those.
func readKeySet(body []byte, trusted func(*config.Logins) bool) (keys []signingKey, _ error) {
	var set struct {
		Keys []json.RawMessage `json:"keys"`
	}
	if json.Unmarshal(body, &set) != nil || set.Keys == nil || len(set.Keys) > maxKeys {
		return nil, fmt.Errorf("its reply is not a JSON key set of up to %d keys", maxKeys)
	}
	for _, text := range set.Keys {
		var key jose.JSONWebKey
		if key.UnmarshalJSON(text) != nil || !key.IsPublic() || !key.Valid() || key.Use != "" && key.Use != "sig" {
			continue
		}
		if public, ok := key.Key.(*rsa.PublicKey); !ok || public.N.BitLen() >= config.LeastRSABits && public.N.BitLen() <= mostRSABits {
			keys = append(keys, signingKey{id: key.KeyID, algorithm: key.Algorithm, key: key.Key, trusted: trusted})
		}
	}
	return keys, nil
}

// mostRSABits bounds what an issuer can make each login cost.
const mostRSABits = 8192
