package report

import (
	"cmp"
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"slices"
	"strings"
	"time"

	"actormq/sim"
	"actormq/sim/check"
	"actormq/sim/history"
	"actormq/sim/scenario"
)

//go:embed page.html
var pageText string

var pageTemplate = template.Must(template.New("page").Parse(pageText))

// maxRows keeps the page of a large fleet within what a browser draws.
const maxRows = 1000

type page struct {
	*sim.Result
	Summary, Where, Duration, Drained string
	Traffic, Violations               []check.Tally
	Ticks                             []tick
	Calm                              float64
	Kinds                             []scenario.FaultKind
	BrokerFaults                      []mark
	Charts                            []chart
	Classes                           []*class
	LeftOut                           int
	Width                             int
}

type tick struct {
	Percent float64
	Label   string
}

// mark is a fault on the time axis.
type mark struct {
	X, Width float64
	Kind     scenario.FaultKind
	Title    string
}

type chart struct {
	Title, Peak, Style, Path string
}

type class struct {
	Title string
	Rows  []row
}

type row struct {
	Name, Share, PeakBacklog, PeakLatency string
	Online, Backlog, Latency              string // paths
	Faults                                []mark
}

// HTML writes one page that needs no other file: the verdict, and the run over time for each client.
func HTML(w io.Writer, s *scenario.Scenario, r *sim.Result) error {
	h := r.History
	axis := axis{h.Ended}
	p := &page{
		Result: r, Summary: s.Summary, Where: where(r), Duration: rounded(h.Calm - h.Began), Drained: rounded(h.Ended - h.Calm),
		Ticks: axis.ticks(), Calm: axis.x(h.Calm), Width: width, LeftOut: max(len(h.Clients)-maxRows, 0),
	}
	p.Traffic, p.Violations = r.Tallies()
	faults := make(map[*history.Client][]mark)
	longestFirst := func(a, b history.Fault) int { return cmp.Compare(b.Lasting, a.Lasting) } // so that none hides a shorter one
	for _, f := range slices.SortedStableFunc(slices.Values(h.Faults), longestFirst) {
		const thinnest = 2.5
		title := history.Clock(f.At) + " " + f.String()
		faults[f.Client] = append(faults[f.Client], mark{axis.x(f.At), max(axis.x(f.Lasting), thinnest), f.Kind, title})
		if !slices.Contains(p.Kinds, f.Kind) {
			p.Kinds = append(p.Kinds, f.Kind)
		}
	}
	slices.Sort(p.Kinds)
	p.BrokerFaults = faults[nil]

	all, each := measure(h, axis)
	p.Charts = []chart{
		{"Clients online", fmt.Sprintf("peak %.0f of %d", peak(all.online()), len(h.Clients)), "online", area(all.online(), float64(len(h.Clients)))},
		{"Backlog", fmt.Sprintf("peak %.0f", peak(all.backlog())), "backlog", area(all.backlog(), peak(all.backlog()))},
		{"Worst latency", "peak " + rounded(all.worst), "latency", dots(all.latency[:])},
	}
	for _, c := range h.Clients[:min(len(h.Clients), maxRows)] {
		title := fmt.Sprintf("%s / %s · %s", c.Group, c.Class, strings.ToUpper(string(c.Protocol)))
		if len(p.Classes) == 0 || p.Classes[len(p.Classes)-1].Title != title {
			p.Classes = append(p.Classes, &class{Title: title})
		}
		last := p.Classes[len(p.Classes)-1]
		last.Rows = append(last.Rows, rowOf(c, &each[c.Number], axis, faults[c]))
	}
	return pageTemplate.Execute(w, p)
}

func rowOf(c *history.Client, s *series, axis axis, faults []mark) row {
	backlog := s.backlog()
	r := row{
		Name: c.Name, Faults: faults, PeakBacklog: fmt.Sprintf("%.0f", peak(backlog)), PeakLatency: "–",
		Backlog: area(backlog, max(peak(backlog), 4)), Latency: dots(s.latency[:]),
	}
	var online time.Duration
	var path strings.Builder
	for _, span := range s.sessions {
		online += span.until - span.from
		fmt.Fprintf(&path, "M%.1f 0H%.1fV%dH%.1fz", axis.x(span.from), axis.x(span.until), height, axis.x(span.from))
	}
	r.Online, r.Share = path.String(), fmt.Sprintf("%.0f%%", 100*float64(online)/float64(axis.end))
	if s.worst > 0 {
		r.PeakLatency = rounded(s.worst)
	}
	return r
}
