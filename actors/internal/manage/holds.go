package manage

import (
	"cmp"
	"slices"
	"strings"

	"actormq/actors/internal/policy"
	"actormq/actors/internal/state"
)

// A group tells of this many limits that hold someone, and of this many that wait at each.
const (
	maxHolds   = 100
	maxWaiters = 20
)

// Hold is one limit, and who waits at it.
type Hold struct {
	Group string `json:"group"`
	// Scope is whose limit it is: queue (or subscriber), group, client or disk.
	Scope string `json:"scope"`
	// Limit is its key in the configuration, or "disk".
	Limit   string `json:"limit"`
	Address string `json:"address"`
	Policy  string `json:"policy"`
	Unit    string `json:"unit"`
	Max     int64  `json:"max"`
	Used    int64  `json:"used"`
	Since   int64  `json:"since"`
	// Producers counts those that wait, and Scheduled the destinations whose due messages do.
	Producers int64    `json:"producers"`
	Scheduled int64    `json:"scheduled"`
	Waiting   []Waiter `json:"waiting"`
	// The HTTP API words these.
	Text string `json:"text"`
	Cure string `json:"cure"`
	Link string `json:"link"`

	queue uint64
}

// Waiter is one of those.
type Waiter struct {
	Kind        string `json:"kind"` // send, transaction or scheduled
	Client      string `json:"client"`
	Destination string `json:"destination"`
	Since       int64  `json:"since"`
}

var units = map[string]string{
	state.MaxCount: "messages", state.MaxBytes: "bytes", state.MaxAge: "ms", state.MaxDisk: "bytes",
	state.MaxMessageRate: "messages/s", state.MaxByteRate: "bytes/s", state.Disk: "percent",
}

// Holds returns the limits at which producers or scheduled messages wait, those with the most first. It may block on the disk.
func (g Group) Holds() []Hold { return g.holdsWhere(func(*state.Hold) bool { return true }) }

func (g Group) holdsWhere(wanted func(*state.Hold) bool) []Hold {
	holds, places := []Hold{}, map[state.Limit]int{}
	g.state.Holds().Each(func(v state.View, _ struct{}, h *state.Hold) {
		if !wanted(h) {
			return
		}
		key := state.Limit{Key: h.Key, Queue: h.Queue}
		if _, known := places[key]; !known {
			places[key], holds = len(holds), append(holds, g.holdAt(v, h.Limit))
		}
		holds[places[key]].add(h)
	})
	slices.SortFunc(holds, func(a, b Hold) int {
		return cmp.Or(cmp.Compare(b.Producers+b.Scheduled, a.Producers+a.Scheduled), cmp.Compare(a.queue, b.queue), strings.Compare(a.Limit, b.Limit))
	})
	holds = holds[:min(len(holds), maxHolds)]
	for i := range holds {
		g.measureAge(&holds[i])
	}
	return holds
}

func (g Group) holdAt(v state.View, l state.Limit) Hold {
	h := Hold{Group: g.state.Name, Scope: "group", Limit: l.Key, Unit: units[l.Key], Max: l.Max, Used: l.Used, queue: l.Queue}
	if l.Key == state.Disk {
		h.Scope = "disk"
	} else if l.Queue != 0 {
		h.Scope, h.Policy = "queue", policyName(v.PolicyOf(l.Queue))
		if q := v.Peek(l.Queue); q != nil {
			h.Address = q.String()
		}
	}
	return h
}

// add counts one more that waits, and keeps those that have waited longest.
func (h *Hold) add(held *state.Hold) {
	w := Waiter{Kind: "send", Since: held.Since}
	if held.Scheduled {
		w.Kind, h.Scheduled = "scheduled", h.Scheduled+1
	} else if h.Producers++; held.Transaction {
		w.Kind = "transaction"
	}
	if len(h.Waiting) == maxWaiters && w.Since > h.Waiting[maxWaiters-1].Since {
		return
	}
	if held.From != nil {
		w.Client = held.From.Name
	}
	if !held.To.IsZero() {
		w.Destination = held.To.String()
	}
	at, _ := slices.BinarySearchFunc(h.Waiting, w, func(a, b Waiter) int {
		return cmp.Or(cmp.Compare(a.Since, b.Since), strings.Compare(a.Client, b.Client), strings.Compare(a.Destination, b.Destination))
	})
	h.Waiting = slices.Insert(h.Waiting, at, w)
	h.Waiting, h.Since = h.Waiting[:min(len(h.Waiting), maxWaiters)], h.Waiting[0].Since
}

// measureAge finds the use of a max_age, which admission does not know. It blocks on the disk.
func (g Group) measureAge(h *Hold) {
	if h.Limit != state.MaxAge {
		return
	}
	if oldest, _ := g.readOldest(g.extentOf(h.queue)); oldest.arrived != 0 {
		h.Used = g.state.Now() - oldest.arrived
	}
}

// holdOf returns what a connection waits at, or nil. It may block on the disk.
func (g Group) holdOf(e *state.Endpoint) (hold *Hold) {
	g.state.View(func(v state.View) {
		if held := e.Hold(v); held != nil {
			hold = new(g.holdAt(v, held.Limit))
			hold.add(held)
		}
	})
	if hold == nil {
		return g.ownRateOf(e)
	}
	g.measureAge(hold)
	return hold
}

// ownRateOf is for a connection that is read slowly, since it has used up its own rate.
func (g Group) ownRateOf(e *state.Endpoint) *Hold {
	limits := &g.state.Settings().Limits
	if !limits.HasRate() || !e.Throttled.Load() {
		return nil
	}
	key, rate := state.MaxMessageRate, limits.MessagesPerSecond
	if e.OverByteRate.Load() {
		key, rate = state.MaxByteRate, limits.BytesPerSecond
	}
	return &Hold{
		Group: g.state.Name, Scope: "client", Limit: key, Unit: units[key], Max: rate, Used: rate,
		Producers: 1, Waiting: []Waiter{{Kind: "send", Client: e.Name}},
	}
}

// policyName is the first line of a policy in the configuration. It is empty for the defaults.
func policyName(p *policy.Policy) string {
	switch {
	case p.Queue != "":
		return "queue: " + p.Queue
	case p.Topic != "":
		return "topic: " + p.Topic
	case p.Subscriber != "":
		return "subscriber: " + p.Subscriber
	}
	return ""
}
