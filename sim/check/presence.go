package check

import (
	"slices"

	"actormq/sim/history"
)

// presence judges, for each subscriber that can have missed none, that a client's events alternate and that the last is true.
func (j *judge) presence() {
	for _, s := range j.h.Subscriptions {
		if s.To.IsPresence() && s.Durable && len(s.Gaps) == 0 && !j.trimmed[placeOf(s)] && !s.Policy.Retries(0, true) {
			j.presenceFor(s)
		}
	}
}

func (j *judge) presenceFor(s *history.Subscription) {
	connected, seen := make(map[string]bool), make(map[string]bool)
	for _, p := range j.h.Presence {
		if p.Subscription != s || p.Flagged && seen[p.Event] {
			continue
		}
		if was, known := connected[p.Of]; known && was == p.Connected {
			j.blame(&j.Stale, p.Seen, nil, s, "%s was told of %s the same twice in a row: %s", s.Clients[0], p.Of, p.Event)
		}
		connected[p.Of], seen[p.Event] = p.Connected, true
	}
	first := slices.IndexFunc(j.h.Connections, func(c *history.Connection) bool { return c.Client == s.Clients[0] && c.Subscribed != 0 })
	for _, c := range j.h.Connections {
		watched := first >= 0 && c.Opened > j.h.Connections[first].Subscribed && c.Client.Group == s.Group && c.Client.Protocol.IsMQTT()
		if watched && c.Online != 0 && c.Ended == 0 && !connected[c.Client.Name] && j.h.Audit != nil {
			j.blame(&j.Stale, j.h.Ended, nil, s, "%s was connected at the end, and %s had not been told so", c.Client, s.Clients[0])
		}
	}
}
