package bench

import (
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
)

// headline returns the figure by which brokers are compared: more is better.
func (r Result) headline() float64 {
	w, _ := find(r.Workload)
	return r.Figures[w.headline]
}

// rival returns the result of ActorMQ that a peer's is compared with: a cluster's for a cluster, and else a single node's.
func (r Result) rival(results []Result) *Result {
	own := Self
	if strings.HasSuffix(r.Broker, "3") {
		own = SelfCluster
	}
	i := slices.IndexFunc(results, func(other Result) bool { return other.Workload == r.Workload && other.Broker == own })
	if i < 0 || IsSelf(r.Broker) {
		return nil
	}
	return &results[i]
}

// WriteTable prints the results, with how many times ActorMQ's rate is each peer's.
func WriteTable(w io.Writer, results []Result) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "WORKLOAD\tBROKER\tPER SECOND\tACTORMQ IS\tFIGURES")
	for _, r := range results {
		rate, ratio := "", ""
		if r.headline() > 0 {
			rate = humanize.Comma(int64(math.Round(r.headline())))
			if own := r.rival(results); own != nil {
				ratio = fmt.Sprintf("%.2f×", own.headline()/r.headline())
			}
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s %s\n", r.Workload, r.Broker, rate, ratio, describe(r.Figures, nil), r.Error)
	}
	return table.Flush()
}

func describe(figures Figures, err error) string {
	if err != nil {
		return "failed: " + err.Error()
	}
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(figures)) {
		digits := 2
		if value := figures[name]; value >= 100 || value == 0 {
			digits = 0
		}
		parts = append(parts, fmt.Sprintf("%s=%.*f", name, digits, figures[name]))
	}
	return strings.Join(parts, " ")
}

// WriteChart draws the rates as an SVG picture. Each workload has its own scale, which starts at zero.
func WriteChart(w io.Writer, results []Result) error {
	const width, barLeft, barRoom, row, gap = 720, 190, 440, 20, 14
	results = slices.DeleteFunc(slices.Clone(results), func(r Result) bool { return r.headline() == 0 })
	best := map[string]float64{}
	for _, r := range results {
		best[r.Workload] = max(best[r.Workload], r.headline())
	}
	var body strings.Builder
	y := 30
	for i, r := range results {
		if i == 0 || results[i-1].Workload != r.Workload {
			y += gap
			fmt.Fprintf(&body, `<text x="16" y="%d" font-weight="bold">%s</text>`+"\n", y+12, r.Workload)
		}
		length, colour := barRoom*r.headline()/best[r.Workload], "#a9b1bc"
		if IsSelf(r.Broker) {
			colour = "#1f6feb"
		}
		fmt.Fprintf(&body, `<text x="%d" y="%d" text-anchor="end">%s</text><rect x="%d" y="%d" width="%.1f" height="15" fill="%s"/><text x="%.1f" y="%d">%s</text>`+"\n",
			barLeft-8, y+12, r.Broker, barLeft, y, length, colour, barLeft+length+6, y+12, humanize.Comma(int64(math.Round(r.headline()))))
		y += row
	}
	_, err := fmt.Fprintf(w, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="13" fill="#1f2328">
<rect width="100%%" height="100%%" fill="#fff"/>
<text x="16" y="24">Messages a second (idle: logins a second). Each workload has its own scale.</text>
%s</svg>
`, width, y+gap, body.String())
	return err
}
