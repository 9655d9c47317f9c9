package admin

import (
	"iter"
	"maps"
	"slices"

	"actormq/actors"
)

var refusalColumns = columns[actors.Refusal]{
	usual: "-at",
	identity: func(r *actors.Refusal) (string, string, string) {
		return r.Client, r.Group, string(r.Request) + " " + r.User + " " + r.Destination + " " + r.Cause
	},
	numbers: map[string]func(*actors.Refusal) int64{
		"at":    func(r *actors.Refusal) int64 { return r.At },
		"count": func(r *actors.Refusal) int64 { return r.Count },
	},
}

var refusalList = newListing("refusals", refusalColumns, func(r *request, best *ranking[actors.Refusal]) error {
	search := r.search()
	return offerEach(r, best, func(g *actors.Group, _ actors.Shortlist[actors.Refusal]) iter.Seq[actors.Refusal] {
		return where(slices.Values(g.Refusals()), func(x actors.Refusal) bool {
			return search == nil || slices.ContainsFunc([]string{x.Client, x.User, x.Address, x.Destination, x.Reason}, search)
		})
	})
}, nil)

// usualRefusals have a series from the start, so that a rate shows their first.
var usualRefusals = map[actors.RefusalKind]int64{
	{Request: actors.LoggingIn, Reason: "bad-login"}: 0, {Request: actors.LoggingIn, Reason: "denied"}: 0,
	{Request: actors.Sending, Reason: "denied"}: 0, {Request: actors.Subscribing, Reason: "denied"}: 0,
}

func (m *scrape) collectRefusals(group string, counts map[actors.RefusalKind]int64) {
	all := maps.Clone(usualRefusals)
	if group == "" { // every node has these, so they stand only where there are any
		clear(all)
	}
	maps.Copy(all, counts)
	for kind, count := range all {
		m.series("group", group, "request", string(kind.Request), "reason", kind.Reason).
			count("refusals_total", "Logins, sends and subscriptions that were refused.", count)
	}
}
