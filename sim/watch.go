package sim

import (
	"errors"
	"slices"
	"time"

	"actormq/actors"
	"actormq/sim/history"
)

// When the machine has the inspector look into the broker.

// watch has the groups compared with a cold load at a few moments of the run.
func (m *machine) watch(duration time.Duration) {
	const looks = 2
	for i := 0; i < looks && !m.tamper.unwatched; i++ {
		m.loop.After(time.Duration(m.random.Int64N(int64(duration))), func() {
			if b := m.serving(); b != nil {
				m.inspector.CompareWithColdLoad(b.Broker, b.store)
			}
		})
	}
}

// checkLimitsSoon follows each write to the disk.
func (m *machine) checkLimitsSoon() {
	if m.inspector.HasLimits() && !m.tamper.unwatched {
		m.loop.After(0, m.checkLimits)
	}
}

func (m *machine) checkLimits() {
	if b := m.serving(); b == nil || !m.inspector.CheckLimits(b.Broker) || m.rechecking {
		return
	}
	m.rechecking = true
	m.loop.After(100*time.Millisecond, func() {
		m.rechecking = false
		m.checkLimits()
	})
}

// Idle implements fleet.Simulated.
func (m *machine) Idle(connections int) bool {
	b := m.serving()
	if b == nil || len(b.Broker.Outages()) > 0 {
		return false
	}
	var all actors.Totals
	for _, g := range b.Broker.Groups() {
		g.AddTotals(&all)
	}
	return all.Connections == int64(connections) && all.Scheduled+all.PreparedTransactions+all.InFlight == 0
}

// Audit implements fleet.Simulated.
func (m *machine) Audit(h *history.History, done func(*history.Audit, error)) {
	down := func() { done(nil, errors.New("it is down")) }
	if b := m.serving(); b != nil {
		b.spawn(func() { done(m.inspector.Audit(b.Broker, h)) }, down)
	} else {
		m.loop.After(0, down)
	}
}

// conclude waits until the clients have gone, and looks for what they have left behind.
func (m *machine) conclude() {
	b := m.serving()
	if b == nil || m.tamper.unwatched {
		return
	}
	m.runUntil(func() bool {
		return !slices.ContainsFunc(b.Broker.Groups(), func(g *actors.Group) bool { return g.QuotaUse().Connections.Used > 0 })
	})
	m.inspector.CompareWithColdLoad(b.Broker, b.store)
	for _, g := range b.Broker.Groups() {
		m.inspector.AuditCounts(g, "after the run", m.loop.Advance)
	}
}
