package inspect

import (
	"slices"

	"actormq/actors"
	"actormq/sim/history"
	"actormq/sim/scenario"
)

// absence is a session's time offline: when it began, and the most that the session was then known to hold.
type absence struct{ since, pending int64 }

// checkOffline finds a session that has grown past max_queued_messages while it was away. It may have left with more.
func (in *Inspector) checkOffline(g *actors.Group, l *limits) {
	bound := int64(l.Limits.QueuedMessages)
	if bound == 0 || slices.ContainsFunc(l.Operator, func(a scenario.Action) bool { return a.Kind == scenario.Retry }) { // which passes the bound
		return
	}
	before, worst := l.absences, ""
	l.absences = make(map[string]absence)
	for client := range g.Clients(nil) {
		info, err := g.Backlog("session://" + client.Name)
		if err != nil || client.Online {
			continue
		}
		if p := l.policyOf(info); p.MaxCount > 0 || p.MaxBytes > 0 {
			continue
		}
		away, known := before[client.Name]
		if !known || away.since != info.LastSeen {
			away = absence{info.LastSeen, info.Pending}
		}
		if l.absences[client.Name] = away; info.Pending > max(bound, away.pending) {
			worst = max(worst, client.Name) // they come in no order
		}
	}
	if worst != "" {
		in.Find(history.Exceeded, "the session %s of %s grew past %d messages while it was offline", worst, l.Name, bound)
	}
}
