package admin

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"actormq/actors"
	"actormq/persistence"
)

const (
	samplePeriod = 2 * time.Second
	keptSamples  = 450
	// sampleRest is how many times longer than a sample took the next one waits, so that a vast broker pays little.
	sampleRest = 100
	// maxTrends bounds the backlogs of one group whose course is followed.
	maxTrends = 10_000
)

// Point is the state of some groups at one time.
type Point struct {
	At           int64   `json:"at"`
	InPerSecond  float64 `json:"in_per_second"`
	OutPerSecond float64 `json:"out_per_second"`
	Pending      int64   `json:"pending"`
	LiveBytes    int64   `json:"live_bytes"`
	Connections  int64   `json:"connections"`
}

// history samples every group in the background.
type history struct {
	mu     sync.Mutex
	groups map[string]*course
}

// course is one group's recent past. It never changes: each sample makes another.
type course struct {
	id             persistence.GroupID // a group that was deleted leaves no past to the next of its name
	points         []Point
	totals         actors.Totals
	bytesPerSecond float64
	trends         map[backlogKey]trend
}

type backlogKey struct{ kind, name string }

// trend is the course of a backlog that is not empty. Times are in epoch ms.
type trend struct {
	dequeued, stillSince int64 // nothing has left it since then
	base, risingSince    int64 // it has not been this small since then
	peak, peakAt         int64
}

func (t trend) next(b *actors.BacklogInfo, now int64) trend {
	if t.stillSince == 0 || b.Dequeued != t.dequeued || b.Consumers == 0 || b.Paused {
		t.dequeued, t.stillSince = b.Dequeued, now
	}
	if t.risingSince == 0 || b.Pending <= t.base || b.Pending < t.peak-t.peak/10 || now-t.peakAt > patience.Milliseconds() {
		t.base, t.risingSince, t.peak = b.Pending, now, 0
	}
	if b.Pending > t.peak {
		t.peak, t.peakAt = b.Pending, now
	}
	return t
}

func (h *history) run(ctx context.Context, groups func() []*actors.Group, outages func() []actors.Outage) {
	for {
		began := time.Now()
		h.sample(groups(), outages(), began)
		select {
		case <-time.After(min(max(samplePeriod, sampleRest*time.Since(began)), patience/2)):
		case <-ctx.Done():
			return
		}
	}
}

func (h *history) sample(groups []*actors.Group, outages []actors.Outage, now time.Time) {
	fresh := make(map[string]*course, len(groups))
	for _, g := range groups {
		fresh[g.Name] = h.of(g).next(g, now.UnixMilli())
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, outage := range outages {
		fresh[outage.Group] = h.groups[outage.Group]
	}
	h.groups = fresh
}

func (h *history) of(g *actors.Group) *course {
	h.mu.Lock()
	defer h.mu.Unlock()
	if c := h.groups[g.Name]; c != nil && c.id == g.ID {
		return c
	}
	return new(course)
}

func (c *course) next(g *actors.Group, now int64) *course {
	next := &course{id: g.ID, trends: make(map[backlogKey]trend)}
	t := &next.totals
	g.AddTotals(t)
	for b := range mayRaiseAlarms(g) {
		if b.Pending == 0 || b.Consumers == 0 && b.Pending < notableBacklog {
			continue
		}
		key := backlogKey{b.Kind, b.Name}
		if old, followed := c.trends[key]; followed || len(next.trends) < maxTrends {
			next.trends[key] = old.next(&b, now)
		}
	}
	point := Point{At: now, Pending: t.Pending, LiveBytes: t.LiveBytes, Connections: t.Connections}
	if last := c.last(); last.At != 0 && now > last.At {
		seconds := float64(now-last.At) / 1000
		point.InPerSecond = increase(c.totals.MessagesIn, t.MessagesIn) / seconds
		point.OutPerSecond = increase(c.totals.MessagesOut, t.MessagesOut) / seconds
		next.bytesPerSecond = increase(c.totals.BytesIn, t.BytesIn) / seconds
	}
	next.points = append(c.points[max(0, len(c.points)+1-keptSamples):], point) // readers of the old slice never see its end move
	return next
}

// increase allows for a counter that began again at 0, when its group was loaded anew.
func increase(before, now int64) float64 {
	if now < before {
		return float64(now)
	}
	return float64(now - before)
}

func (c *course) last() Point {
	if len(c.points) == 0 {
		return Point{}
	}
	return c.points[len(c.points)-1]
}

// points sums up the groups' samples.
func (h *history) points(groups []*actors.Group) []Point {
	sums := make(map[int64]Point)
	for _, g := range groups {
		for _, p := range h.of(g).points {
			sums[p.At] = p.plus(sums[p.At])
		}
	}
	points := make([]Point, 0, len(sums))
	for _, at := range slices.Sorted(maps.Keys(sums)) {
		points = append(points, sums[at])
	}
	return points
}

// quotaUse completes the group's own account with its rates.
func (c *course) quotaUse(g *actors.Group) actors.QuotaUse {
	use := g.QuotaUse()
	use.MessagesPerSecond.Used, use.BytesPerSecond.Used = int64(c.last().InPerSecond), int64(c.bytesPerSecond)
	return use
}

// History answers a request for the points.
type History struct {
	Items []Point `json:"items"`
	Gaps
}

var historyOfNode = newQuestion("history", leaders, func(r *request, _ none) ([]Point, error) {
	groups, err := r.groups()
	return r.server.history.points(groups), err
})

func showHistory(r *request) error {
	parts, err := historyOfNode.ask(r, none{})
	if err != nil {
		return err
	}
	slices.SortStableFunc(parts, func(a, b part[[]Point]) int { return cmp.Compare(len(b.Answer), len(a.Answer)) })
	for _, p := range parts[1:] {
		addSeries(parts[0].Answer, p.Answer)
	}
	return reply(r, http.StatusOK, History{parts[0].Answer, r.gaps()})
}

// addSeries adds to each sum the point that is nearest in time, since each node samples at times of its own.
func addSeries(sums, points []Point) {
	if len(points) == 0 {
		return
	}
	begins := points[0].At - samplePeriod.Milliseconds()
	for i := range sums {
		at := sums[i].At
		for len(points) > 1 && points[1].At-at < at-points[0].At {
			points = points[1:]
		}
		if at >= begins {
			sums[i] = sums[i].plus(points[0])
		}
	}
}

// plus keeps p's time.
func (p Point) plus(q Point) Point {
	return Point{p.At, p.InPerSecond + q.InPerSecond, p.OutPerSecond + q.OutPerSecond, p.Pending + q.Pending, p.LiveBytes + q.LiveBytes, p.Connections + q.Connections}
}
