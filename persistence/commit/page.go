package commit

import (
	"bytes"

	"actormq/persistence"
)

// Start returns the first key that a range may hold.
func Start(r persistence.Range) []byte {
	if bytes.Compare(r.From, r.Prefix) > 0 {
		return r.From
	}
	return r.Prefix
}

// Page gathers a scan's entries up to the limits of its range.
type Page struct {
	Range   persistence.Range
	Entries []persistence.Entry
	bytes   int
}

// Add appends an entry, and reports whether there is room for another.
func (p *Page) Add(entry persistence.Entry) bool {
	p.Entries = append(p.Entries, entry)
	p.bytes += len(entry.Value)
	return !p.Full()
}

// Full reports whether a limit was reached, so that the range may hold more.
func (p *Page) Full() bool {
	return p.Range.Limit > 0 && len(p.Entries) >= p.Range.Limit || p.Range.MaxBytes > 0 && p.bytes >= p.Range.MaxBytes
}
