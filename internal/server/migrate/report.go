// Package migrate holds what the converters of other brokers' configurations have in common:
// the report on what became of each setting, and the YAML that they print.
package migrate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"actormq/internal/base/printable"
)

// Verdict is what became of a setting.
type Verdict uint8

// The verdicts.
const (
	Carried    Verdict = iota // the new configuration has its effect
	NotNeeded                 // clients see no difference without it
	NotCarried                // something changes
)

func (v Verdict) String() string { return [...]string{"carried", "not needed", "not carried"}[v] }

// Place is a line of a file, counted from 1.
type Place struct {
	File string
	Line int
}

func (p Place) String() string { return fmt.Sprintf("%s:%d", p.File, p.Line) }

// Note is the verdict on one setting. It never holds a password.
type Note struct {
	Place
	Verdict Verdict
	Subject string
	// Detail says what the setting became, or what follows from its loss.
	Detail string
}

func (n Note) String() string {
	line := fmt.Sprintf("%s: %s: %s", n.Place, n.Verdict, n.Subject)
	if n.Detail != "" {
		line += ": " + n.Detail
	}
	return printable.Line(line)
}

// Report is a converter's notes.
type Report []Note

// Add adds a note.
func (r *Report) Add(at Place, verdict Verdict, subject, detail string) {
	*r = append(*r, Note{at, verdict, subject, detail})
}

// String gives a line for each distinct note, and the totals. What was not carried comes last, where a terminal leaves it in view.
func (r Report) String() string {
	sorted := slices.Clone(r)
	slices.SortStableFunc(sorted, func(a, b Note) int { return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line)) })
	var text strings.Builder
	var totals []string
	for _, verdict := range []Verdict{Carried, NotNeeded, NotCarried} {
		shown := map[Note]bool{}
		for _, note := range sorted {
			if note.Verdict == verdict && !shown[note] {
				shown[note] = true
				fmt.Fprintln(&text, note)
			}
		}
		if len(shown) > 0 {
			fmt.Fprintln(&text)
		}
		totals = append(totals, fmt.Sprintf("%d %s", len(shown), verdict))
	}
	return text.String() + strings.Join(totals, ", ") + "\n"
}
