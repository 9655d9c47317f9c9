package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"actormq/sim/history"
)

// Every chart is drawn in a box of this size, and stretched.
const (
	width   = 1000
	height  = 100
	buckets = 250
)

// axis maps a run's time onto a chart.
type axis struct{ end time.Duration }

func (a axis) x(at time.Duration) float64 {
	return math.Round(10*width*float64(at)/float64(a.end)) / 10
}

func (a axis) bucket(at time.Duration) int { return min(int(a.x(at))*buckets/width, buckets-1) }

func (a axis) ticks() (ticks []tick) {
	const most = 10
	step := time.Second
	for _, factor := range []time.Duration{2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600} {
		if a.end > most*step {
			step = factor * time.Second
		}
	}
	for a.end > most*step {
		step *= 2
	}
	for at := step; at < a.end-step/4; at += step {
		ticks = append(ticks, tick{a.x(at) * 100 / width, rounded(at)})
	}
	return ticks
}

type span struct{ from, until time.Duration }

// series is one client's run, or the whole fleet's.
type series struct {
	axis     axis
	sessions []span
	waits    []span                 // of messages, to be confirmed or to arrive
	latency  [buckets]time.Duration // the worst in each
	worst    time.Duration
}

// measure charges a message to its producer until it is confirmed, and then to each client that
// it is owed to until it arrives. A queue's is charged to the consumer that gets it.
func measure(h *history.History, axis axis) (all *series, each []series) {
	all, each = &series{axis: axis}, make([]series, min(len(h.Clients), maxRows))
	for i := range each {
		each[i].axis = axis
	}
	charge := func(c *history.Client, add func(*series)) {
		if add(all); c.Number < len(each) {
			add(&each[c.Number])
		}
	}
	wait := func(c *history.Client, from, until time.Duration) {
		if from != 0 && from < until {
			charge(c, func(s *series) { s.waits = append(s.waits, span{from, until}) })
		}
	}
	for _, c := range h.Connections {
		if c.Online != 0 {
			charge(c.Client, func(s *series) { s.sessions = append(s.sessions, span{c.Online, cmp.Or(c.Ended, h.Ended)}) })
		}
	}
	arrived := make(map[history.Arrival]bool)
	for _, d := range h.Deliveries {
		if m := d.Copy.Message; !d.Hidden && !arrived[d.Arrival()] {
			arrived[d.Arrival()] = true
			wait(d.Conn.Client, m.Confirmed, d.Seen)
			charge(d.Conn.Client, func(s *series) {
				i, latency := axis.bucket(d.Seen), d.Seen-m.Created
				s.latency[i], s.worst = max(s.latency[i], latency), max(s.worst, latency)
			})
		}
	}
	for _, m := range h.Messages {
		if m.QoS > 0 {
			wait(m.Producer, m.Created, cmp.Or(m.Confirmed, m.Abandoned, h.Ended))
		}
		for _, s := range m.Owed {
			if !arrived[history.Arrival{Subscription: s, Message: m}] {
				wait(s.Clients[0], m.Confirmed, h.Ended)
			}
		}
	}
	return all, each
}

func (s *series) online() []float64  { return s.overlaps(s.sessions) }
func (s *series) backlog() []float64 { return s.overlaps(s.waits) }

// overlaps counts the spans that are open in the middle of each bucket.
func (s *series) overlaps(spans []span) []float64 {
	counts, half := make([]float64, buckets+1), s.axis.end/buckets/2
	next := func(at time.Duration) int { return min(int(float64(at+half)/float64(s.axis.end)*buckets), buckets) }
	for _, span := range spans {
		counts[next(span.from)]++
		counts[next(span.until)]--
	}
	for i := range buckets {
		counts[i+1] += counts[i]
	}
	return counts[:buckets]
}

func peak(values []float64) float64 { return slices.Max(values) }

// area draws values as steps, with top at the chart's upper edge.
func area(values []float64, top float64) string {
	var path strings.Builder
	fmt.Fprintf(&path, "M0 %d", height)
	last := 0.0
	for i, value := range values {
		if value != last {
			fmt.Fprintf(&path, "H%dV%.1f", i*width/buckets, height*(1-value/top))
		}
		last = value
	}
	fmt.Fprintf(&path, "H%dV%dz", width, height)
	return path.String()
}

// dots draws latencies on a logarithmic scale that is the same in every chart.
func dots(latencies []time.Duration) string {
	const lowest, highest, margin = time.Millisecond, 1000 * time.Second, 8
	var path strings.Builder
	for i, latency := range latencies {
		if latency > 0 {
			level := math.Log(float64(min(max(latency, lowest), highest))/float64(lowest)) / math.Log(float64(highest/lowest))
			fmt.Fprintf(&path, "M%d %.0fh0", (2*i+1)*width/buckets/2, height-margin-level*(height-2*margin))
		}
	}
	return path.String()
}
