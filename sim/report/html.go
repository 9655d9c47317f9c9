package report

import (
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"slices"
	"time"

	"actormq/sim"
	"actormq/sim/check"
	"actormq/sim/history"
	"actormq/sim/scenario"
)

var (
	//go:embed page.html
	pageText string
	//go:embed page.css
	pageStyle string

	pageTemplate = template.Must(template.Must(template.New("page").Parse(pageText)).Parse(`{{define "style"}}` + pageStyle + `{{end}}`))
)

// The stories of a page share maxLines, and none has more than maxStory. A row draws as many faults as its story may have lines.
const (
	maxLines = 100_000
	maxStory = 2000
)

type page struct {
	*sim.Result
	Summary, Where, Duration, Drained string
	Traffic, Violations               []check.Tally
	Ticks                             []tick
	Kinds                             []*faultKind
	BrokerMarks                       []mark
	BrokerStory                       story
	Charts                            []chart
	Tables                            []table
	AnyLate                           bool
}

// plot is the paths of one picture, any of which may be empty.
type plot struct {
	Online, Backlog, Latency, Late string
	Calm                           float64
}

type chart struct {
	Title, Peak string
	plot
}

// table is a class of clients.
type table struct {
	Title   string
	Size    int
	Total   figures
	Rows    []row
	Counted []row // with a name and figures alone
	LeftOut int
}

// figures are the columns of a row.
type figures struct {
	counts
	Share, Worst string
	PeakBacklog  int
}

type row struct {
	Name string
	figures
	Plot   plot
	Marks  []mark
	PeakAt string
	Story  story
}

// HTML writes one page that needs no other file and runs no script: the verdict, and the run over time for each client.
func HTML(w io.Writer, s *scenario.Scenario, r *sim.Result) error {
	h := r.History
	clients := measure(h)
	l := layout{axis: axis{h.Ended}, calm: h.Calm, kinds: kindsOf(h.Faults), lines: min(maxLines/min(len(clients)+1, maxRows), maxStory)}
	ofBroker := slices.DeleteFunc(slices.Clone(h.Faults), func(f history.Fault) bool { return f.Client != nil })
	l.brokerLines = l.kinds.lines("the broker meets a fault: ", ofBroker)
	all := together(clients)
	p := &page{
		Result: r, Summary: s.Summary, Where: where(r), Duration: rounded(h.Calm - h.Began), Drained: rounded(h.Ended - h.Calm),
		Ticks: l.ticks(), Kinds: l.kinds.sorted(), Charts: l.charts(all, len(clients)), AnyLate: all.Late > 0,
		BrokerMarks: l.kinds.marks(ofBroker, l.axis, maxStory), BrokerStory: shortened(l.kinds.lines("", ofBroker), maxStory),
	}
	p.Traffic, p.Violations = r.Tallies()
	for _, c := range classify(clients) {
		p.Tables = append(p.Tables, l.table(c))
	}
	return pageTemplate.Execute(w, p)
}

// layout is what all parts of a page have in common.
type layout struct {
	axis
	calm        history.Moment
	kinds       faultKinds
	brokerLines []line
	lines       int // of each story
}

func (l *layout) charts(all *activity, clients int) []chart {
	online, backlog, calm := levels(all.sessions), levels(all.waits), l.x(l.calm)
	fewest, _ := l.extremes(online)
	_, most := l.extremes(backlog)
	timely, late := l.latencies(all.arrivals)
	top, topText := peak(backlog), "none"
	if top.open > 0 {
		topText = fmt.Sprintf("peak %d at %s", top.open, history.Clock(top.at))
	}
	return []chart{
		{"Clients online", fmt.Sprintf("peak %d of %d", peak(online).open, clients), plot{Online: area(fewest, clients), Calm: calm}},
		{"Backlog", topText, plot{Backlog: area(most, top.open), Calm: calm}},
		{"Worst latency", "peak " + rounded(all.worst), plot{Latency: timely, Late: late, Calm: calm}},
	}
}

func (l *layout) table(c *class) table {
	all := together(c.clients)
	t := table{Title: c.title, Size: len(c.clients), LeftOut: len(c.clients) - len(c.shown)}
	t.Total = l.figures(all, t.Size, peak(levels(all.waits)))
	for _, member := range c.shown {
		t.Rows = append(t.Rows, l.row(member))
	}
	for _, member := range c.counted {
		t.Counted = append(t.Counted, row{Name: member.Name, figures: l.figures(&member.activity, 1, peak(levels(member.waits)))})
	}
	return t
}

func (l *layout) row(c *client) row {
	const lowestTop = 4 // so that one waiting message does not fill a row
	backlog := levels(c.waits)
	top := peak(backlog)
	_, most := l.extremes(backlog)
	r := row{
		Name: c.Name, figures: l.figures(&c.activity, 1, top), PeakAt: history.Clock(top.at), Marks: l.kinds.marks(c.faults, l.axis, l.lines),
		Plot:  plot{Online: l.bars(c.sessions), Backlog: area(most, max(top.open, lowestTop)), Calm: l.x(l.calm)},
		Story: c.tell(slices.Concat(l.brokerLines, l.kinds.lines("meets a fault: ", c.faults)), l.lines),
	}
	r.Plot.Latency, r.Plot.Late = l.latencies(c.arrivals)
	return r
}

func (l *layout) figures(a *activity, clients int, top level) figures {
	var online float64
	for _, s := range a.sessions {
		online += float64(s.until-s.from) / float64(l.end)
	}
	return figures{a.counts, fmt.Sprintf("%.0f%%", 100*online/float64(clients)), roundedOrDash(a.worst), top.open}
}

func roundedOrDash(d time.Duration) string {
	if d == 0 {
		return "–"
	}
	return rounded(d)
}
