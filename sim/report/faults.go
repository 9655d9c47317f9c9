package report

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"actormq/sim/history"
	"actormq/sim/scenario"
)

// faultKind sums up the faults of one kind.
type faultKind struct {
	Name           scenario.FaultKind
	Hue            int
	Count          int
	broker         bool
	clients        map[*history.Client]bool
	total, longest time.Duration
}

// Hit says whom they hit.
func (k *faultKind) Hit() string {
	switch {
	case !k.broker:
		return plural(len(k.clients), "client")
	case len(k.clients) == 0:
		return "the broker"
	}
	return "the broker and " + plural(len(k.clients), "client")
}

func (k *faultKind) Total() string   { return roundedOrDash(k.total) }
func (k *faultKind) Longest() string { return roundedOrDash(k.longest) }

type faultKinds map[scenario.FaultKind]*faultKind

// kindsOf spreads the kinds that a run met over the hues, so that any number of them can be told apart.
func kindsOf(faults []history.Fault) faultKinds {
	kinds := make(faultKinds)
	for _, f := range faults {
		k := kinds[f.Kind]
		if k == nil {
			k = &faultKind{Name: f.Kind, clients: make(map[*history.Client]bool)}
			kinds[f.Kind] = k
		}
		k.Count, k.total, k.longest = k.Count+1, k.total+f.Lasting, max(k.longest, f.Lasting)
		if f.Client == nil {
			k.broker = true
		} else {
			k.clients[f.Client] = true
		}
	}
	const firstHue = 60 // red is for what went wrong
	for i, k := range kinds.sorted() {
		k.Hue = firstHue + 320*i/len(kinds)
	}
	return kinds
}

func (kinds faultKinds) sorted() []*faultKind {
	return slices.SortedFunc(maps.Values(kinds), func(a, b *faultKind) int { return cmp.Compare(a.Name, b.Name) })
}

// mark is a fault on the time axis.
type mark struct {
	Left, Width float64 // in percent
	Hue         int
	Label       scenario.FaultKind // if it fits, and no other mark covers it
}

// marks places at most limit faults, the longest first so that none hides a shorter one.
func (kinds faultKinds) marks(faults []history.Fault, axis axis, limit int) []mark {
	const perLetter = 1.0 // percent of a chart's width
	faults = slices.SortedStableFunc(slices.Values(faults), func(a, b history.Fault) int { return cmp.Compare(b.Lasting, a.Lasting) })
	marks := make([]mark, min(len(faults), limit))
	for i, f := range faults[:len(marks)] {
		marks[i] = mark{Left: axis.percent(f.At), Width: axis.percent(min(f.Lasting, axis.end-f.At)), Hue: kinds[f.Kind].Hue}
	}
	for i := range marks {
		end := marks[i].Left + perLetter*float64(len(faults[i].Kind))
		covers := func(m mark) bool { return m.Left < end && m.Left+m.Width >= marks[i].Left }
		if end <= marks[i].Left+marks[i].Width && !slices.ContainsFunc(marks[i+1:], covers) {
			marks[i].Label = faults[i].Kind
		}
	}
	return marks
}
