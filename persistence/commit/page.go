package commit

import (
	"bytes"
	"slices"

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
	if n := len(p.Entries); n == cap(p.Entries) && n >= 256 && p.Range.Limit > n { // append would grow by a quarter, and copy five times as much
		p.Entries = slices.Grow(p.Entries, min(7*n, p.Range.Limit-n))
	}
	p.Entries = append(p.Entries, entry)
	p.bytes += len(entry.Value)
	return !p.Full()
}

// Full reports whether a limit was reached, so that the range may hold more.
func (p *Page) Full() bool { return Reached(p.Range, len(p.Entries), p.bytes) }

// Rest returns the range with what is left of its limits. The page must not be full.
func (p *Page) Rest() persistence.Range {
	r := p.Range
	r.Limit, r.MaxBytes = max(r.Limit-len(p.Entries), 0), max(r.MaxBytes-p.bytes, 0)
	return r
}

// Reached reports whether so many entries, with so many bytes of values, end a scan.
func Reached(r persistence.Range, entries, valueBytes int) bool {
	return r.Limit > 0 && entries >= r.Limit || r.MaxBytes > 0 && valueBytes >= r.MaxBytes
}

// Filled reports whether a scan's result reached a limit of its range.
func Filled(r persistence.Range, entries []persistence.Entry) bool {
	valueBytes := 0
	for i := range entries {
		valueBytes += len(entries[i].Value)
	}
	return Reached(r, len(entries), valueBytes)
}
