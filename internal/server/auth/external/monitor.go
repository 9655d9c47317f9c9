package external

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"go.uber.org/zap"

	"actormq/connectors/conn"
)

// Health is how the calls to one service have gone.
type Health struct {
	Service         string // jwks, http_auth or ldap
	Calls, Failures int64
	Failing         bool // the last call failed
}

// monitor counts a service's calls, and logs why they fail. Clients are strangers, so they are not told that.
type monitor struct {
	env    Environment
	outage error

	mu     sync.Mutex
	counts Health
	logged time.Time
	warned bool // of a failure, with no success since
}

func newMonitor(env Environment, service, inWords string) *monitor {
	return &monitor{env: env, outage: fmt.Errorf("%w: %s gave no usable answer", conn.ErrLoginOutage, inWords), counts: Health{Service: service}}
}

const logInterval = 10 * time.Second

// record takes the outcome of a call, and returns what its client is to be told.
func (m *monitor) record(err error) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.counts.Calls++
	group, service := zap.String("group", m.env.Group), zap.String("service", m.counts.Service)
	if m.counts.Failing = err != nil && !errors.Is(err, conn.ErrBadLogin); !m.counts.Failing {
		if m.warned {
			m.warned = false
			m.env.Log.Info("a login service answers again", group, service)
		}
		return err
	}
	m.counts.Failures++
	if now := m.env.Host.Now(); now.Sub(m.logged) >= logInterval {
		m.logged, m.warned = now, true
		m.env.Log.Warn("a login service has failed", group, service, zap.String("cause", fmt.Sprintf("%.500s", err)))
	}
	return m.outage
}

func (m *monitor) health() Health {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.counts
}
