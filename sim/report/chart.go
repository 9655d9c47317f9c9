package report

import (
	"fmt"
	"math"
	"strings"
	"time"
)

// Every chart is drawn in a box of this size (the viewBox in page.html), and stretched.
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

func (a axis) percent(at time.Duration) float64 { return math.Round(10*a.x(at)) / (width / 10) }

func (a axis) bucket(at time.Duration) int { return min(int(a.x(at))*buckets/width, buckets-1) }

type tick struct {
	Percent float64
	Label   string
}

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
		ticks = append(ticks, tick{a.percent(at), rounded(at)})
	}
	return ticks
}

// extremes returns the lowest and the highest level in each bucket, so that a chart hides no burst and no outage, however short.
func (a axis) extremes(changes []level) (lows, highs [buckets]int) {
	open := 0
	for i := range buckets {
		lows[i], highs[i] = open, open
		for ; len(changes) > 0 && changes[0].at < a.end && a.bucket(changes[0].at) == i; changes = changes[1:] {
			open = changes[0].open
			lows[i], highs[i] = min(lows[i], open), max(highs[i], open)
		}
	}
	return lows, highs
}

// area draws values as steps, with top at the chart's upper edge.
func area(values [buckets]int, top int) string {
	var path strings.Builder
	fmt.Fprintf(&path, "M0 %d", height)
	last := 0
	for i, value := range values {
		if value != last {
			fmt.Fprintf(&path, "H%dV%.1f", i*width/buckets, height*(1-float64(value)/float64(top)))
		}
		last = value
	}
	fmt.Fprintf(&path, "H%dV%dz", width, height)
	return path.String()
}

// bars draws spans at their full height.
func (a axis) bars(spans []span) string {
	var path strings.Builder
	for _, s := range spans {
		fmt.Fprintf(&path, "M%.1f 0H%.1fV%dH%.1fz", a.x(s.from), a.x(s.until), height, a.x(s.from))
	}
	return path.String()
}

// latencies draws the worst latency in each bucket, and apart from that the worst of the late messages.
func (a axis) latencies(arrivals []arrival) (timely, late string) {
	var worst, worstLate [buckets]time.Duration
	for _, arrived := range arrivals {
		switch i := a.bucket(arrived.Seen); {
		case arrived.late():
			worstLate[i] = max(worstLate[i], arrived.latency())
		case !arrived.repeat:
			worst[i] = max(worst[i], arrived.latency())
		}
	}
	return dots(worst), dots(worstLate)
}

// dots draws latencies on a logarithmic scale that is the same in every chart.
func dots(latencies [buckets]time.Duration) string {
	const lowest, highest, margin = time.Millisecond, 1000 * time.Second, 8
	var path strings.Builder
	for i, latency := range latencies {
		if latency > 0 {
			share := math.Log(float64(min(max(latency, lowest), highest))/float64(lowest)) / math.Log(float64(highest/lowest))
			fmt.Fprintf(&path, "M%d %.0fh0", (2*i+1)*width/buckets/2, height-margin-share*(height-2*margin))
		}
	}
	return path.String()
}
