// Package inspect looks into the simulated broker, through what operators can ask and what it gives its store.
// It holds the broker to its limits while it runs, its memory to its disk, and its counts to its records.
package inspect

import (
	"strconv"
	"time"

	"actormq/internal/base/message"
	"actormq/internal/server/config"
	"actormq/persistence"
	"actormq/sim/history"
	"actormq/sim/scenario"
	"actormq/supervisor"
)

// Inspector follows one run, through all the broker's starts.
type Inspector struct {
	// Findings are the first few.
	Findings  []history.Finding
	Takeovers []history.Takeover

	now          func() time.Duration
	system       *supervisor.System // for cold loads
	groups       map[string]*scenario.Group
	limited      []*limits
	delayedUntil time.Duration
	copies       map[message.ID]int            // the number in the body of each message that has been stored
	reigns       map[persistence.GroupID]reign // the latest of each
	replicas     map[position]replica
}

// New returns an inspector that tells the time by now.
func New(s *scenario.Scenario, system *supervisor.System, now func() time.Duration) *Inspector {
	in := &Inspector{now: now, system: system, groups: make(map[string]*scenario.Group), copies: make(map[message.ID]int)}
	in.reigns, in.replicas = make(map[persistence.GroupID]reign), make(map[position]replica)
	for i := range s.Groups {
		g := &s.Groups[i]
		if in.groups[g.Name] = g; g.Quota != (config.Quota{}) || g.Limits != (config.Limits{}) || len(g.Policies) > 0 {
			in.limited = append(in.limited, limitsOf(g))
		}
	}
	return in
}

// ExpectDelays says that a fault of the broker's will last this long. Its actors may need a backoff more.
func (in *Inspector) ExpectDelays(lasting time.Duration) {
	const recovery = 3 * time.Second
	in.delayedUntil = max(in.delayedUntil, in.now()+lasting+recovery)
}

// Find notes a broken promise.
func (in *Inspector) Find(kind history.FindingKind, format string, values ...any) {
	in.note(history.Find(kind, in.now(), format, values...))
}

func (in *Inspector) note(finding history.Finding) {
	const maxFindings = 100 // what is wrong at one look is mostly wrong at the next
	if len(in.Findings) < maxFindings {
		in.Findings = append(in.Findings, finding)
	}
}

// numberOf returns that of the copy which a message is, or -1. Only MQTT 3.1.1 cannot put it in the correlation id.
func numberOf(m *message.Message) int {
	if number, err := strconv.Atoi(m.Head().CorrelationID); err == nil {
		return number
	}
	return history.NumberIn(m.Body)
}
