package admin

import (
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"actormq/actors"
	"actormq/internal/server/bridge"
)

var bridgeList = newListing("bridges", columns[bridge.Status]{
	usual:    "group",
	identity: func(b *bridge.Status) (string, string, string) { return b.Name, b.Group, "" },
	numbers:  map[string]func(*bridge.Status) int64{"pending": func(b *bridge.Status) int64 { return b.Pending }},
}, func(r *request, best *ranking[bridge.Status]) error {
	search := r.search()
	return offerEach(r, best, func(g *actors.Group, _ actors.Shortlist[bridge.Status]) iter.Seq[bridge.Status] {
		return where(slices.Values(r.server.Bridges.Statuses(g)), func(b bridge.Status) bool { return search == nil || search(b.Name) })
	})
}, nil)

func (as *alarms) checkBridge(b *bridge.Status) {
	if b.State == bridge.Down {
		var link string
		if strings.Contains(b.Name, "/") { // it is set in another group
			link = consolePage("bridges", "search", b.Name)
		}
		as.raise(bridgeAlarm, Alarm{Level: warning, Link: link, Group: b.Group, Address: b.Backlog, weight: groupWeight, Text: fmt.Sprintf(
			"Bridge %s has been down for %s, with %s waiting: %s.", b.Name, Span(time.Duration(as.now-b.Since)*time.Millisecond), Count(b.Pending, "message"), b.LastError)})
	}
}

func (m *scrape) collectBridges(g *actors.Group) {
	now := m.server.Broker.Host.Now().UnixMilli()
	for _, b := range m.server.Bridges.Statuses(g) {
		s, lag := m.series("group", g.Name, "bridge", b.Name), int64(0)
		if b.Oldest != 0 {
			lag = max(now-b.Oldest, 0)
		}
		s.add("bridge_up", "1 while it is connected.", oneIf(b.State == bridge.Up))
		s.count("bridge_pending_messages", "Waiting to go out, or in flight.", b.Pending)
		s.add("bridge_lag_seconds", "The age of the oldest of those.", float64(lag)/1000)
		s.count("bridge_sent_total", "Messages that the remote side has confirmed.", b.Sent)
		s.count("bridge_received_total", "Messages that it has brought in.", b.Received)
		s.count("bridge_refused_total", "Messages that either side has refused for good.", b.Refused)
		s.count("bridge_returned_total", "Messages that it has not passed on, since they had crossed it before.", b.Returned)
		s.count("bridge_failures_total", "Connections that failed or could not be made.", b.Failures)
		if b.LastError != "" {
			m.series("group", g.Name, "bridge", b.Name, "error", b.LastError).
				add("bridge_last_error_timestamp_seconds", "When it last failed, with the error as a label.", float64(b.LastErrorAt)/1000)
		}
	}
}
