// Package selector parses and evaluates JMS message selectors, a subset of SQL-92 conditions.
//
// A missing property is NULL, and logic has three values: a message matches only if
// the condition is TRUE. Beyond JMS, a selector may use "%", "+" on strings, comments,
// REGEX('pattern', text) and "quoted identifiers".
package selector

import (
	"fmt"
	"slices"
	"strings"

	"actormq/internal/base/message"
)

// Limits on a selector's text.
const (
	MaxBytes   = 64 << 10
	MaxNesting = 100 // parentheses and prefix operators within each other
)

// Prefixes that switch an option on from within the text.
const (
	convertPrefix = "convert_string_expressions:"
	hyphensPrefix = "hyphenated_props:"
)

// Options adapt a selector to its protocol.
type Options struct {
	// ConvertStrings reads text as a number or a boolean where one is expected.
	// It is for protocols whose headers have no types.
	ConvertStrings bool
}

// Selector is a parsed condition. It is safe for concurrent use. Nil matches every message.
type Selector struct {
	text      string
	condition evaluator
	// scans is how many steps its patterns may take for each character that they are tried on.
	scans int
}

// Parse compiles a selector. Blank text gives nil.
func Parse(text string, options Options) (*Selector, error) {
	p := parser{convert: options.ConvertStrings}
	for {
		text = strings.TrimSpace(text)
		if rest, ok := strings.CutPrefix(text, convertPrefix); ok {
			text, p.convert = rest, true
		} else if rest, ok := strings.CutPrefix(text, hyphensPrefix); ok {
			text, p.hyphens = rest, true
		} else {
			break
		}
	}
	if text == "" {
		return nil, nil
	}
	if len(text) > MaxBytes {
		return nil, fmt.Errorf("invalid selector: longer than %d bytes", MaxBytes)
	}
	condition, err := p.parse(text)
	if err != nil {
		return nil, err
	}
	if p.hyphens {
		text = hyphensPrefix + text
	}
	if p.convert {
		text = convertPrefix + text
	}
	return &Selector{text, condition, p.scans}, nil
}

// AnyOf returns a selector that matches what one of these does, and with none nothing.
// Its String tells it from any other, but is not for Parse.
func AnyOf(selectors []*Selector) *Selector {
	if slices.Contains(selectors, nil) {
		return nil
	}
	parts := slices.SortedFunc(slices.Values(selectors), func(a, b *Selector) int { return strings.Compare(a.text, b.text) })
	parts = slices.CompactFunc(parts, func(a, b *Selector) bool { return a.text == b.text })
	union, texts := new(Selector), []string{"FALSE"}
	for _, part := range parts {
		union.scans, texts = union.scans+part.scans, append(texts, "("+part.text+")")
	}
	union.text = strings.Join(texts, " OR ")
	union.condition = func(s subject) value {
		if slices.ContainsFunc(parts, func(part *Selector) bool { return part.condition(s) == yes }) {
			return yes
		}
		return no
	}
	return union
}

// Matches reports whether the condition is true of m. The first delivery has a deliveryCount of 1.
func (s *Selector) Matches(m *message.Message, deliveryCount int) bool {
	return s == nil || s.condition(subject{m, deliveryCount}) == yes
}

// Cost bounds the work of Matches on a message whose headers take this many bytes, in steps of a few nanoseconds.
func (s *Selector) Cost(headerBytes int) int {
	if s == nil {
		return 0
	}
	return len(s.text) + (s.scans+len(s.text)/64)*headerBytes
}

// Footprint is roughly the memory that the selector takes.
func (s *Selector) Footprint() int {
	if s == nil {
		return 0
	}
	return 16*len(s.text) + 40*s.scans
}

// String gives text that Parse, with no options, turns into the same selector.
func (s *Selector) String() string {
	if s == nil {
		return ""
	}
	return s.text
}
