package activemq

import (
	"fmt"
	"iter"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"actormq/internal/server/config"
	"actormq/internal/server/migrate"
)

// finding is what the report will say of an element or an attribute. The last one made counts.
type finding struct {
	made    bool
	verdict migrate.Verdict
	detail  string
}

func (f *finding) carried(format string, args ...any) {
	*f = finding{true, migrate.Carried, fmt.Sprintf(format, args...)}
}

func (f *finding) notNeeded(format string, args ...any) {
	*f = finding{true, migrate.NotNeeded, fmt.Sprintf(format, args...)}
}

func (f *finding) notCarried(format string, args ...any) {
	*f = finding{true, migrate.NotCarried, fmt.Sprintf(format, args...)}
}

// element is an XML element. Once normalized, it is either a bean or a property that holds beans.
type element struct {
	migrate.Place
	finding
	lastLine   int
	name       string
	class      string // of a bean that is not ActiveMQ's own
	attributes []*attribute
	children   []*element
	text       []byte
	// opened says that the converter has looked inside. Otherwise the finding stands for all that is inside, too.
	opened bool
	// reported says that the report has a note on it already.
	reported bool
}

// attribute is an XML attribute, or a bean's property that has text for its value.
type attribute struct {
	migrate.Place
	finding
	name, value string
	// unknown says why the value cannot be told, if it cannot.
	unknown string
	// guessed says that the value is a placeholder's default, which a file that could not be read may replace.
	guessed bool
	read    bool
}

// all yields an element and everything inside it.
func (e *element) all() iter.Seq[*element] {
	return func(yield func(*element) bool) { e.visit(yield) }
}

func (e *element) visit(yield func(*element) bool) bool {
	return yield(e) && !slices.ContainsFunc(e.children, func(child *element) bool { return !child.visit(yield) })
}

// peek returns the first attribute with one of these names, or an empty one, and does not count as reading it.
func (e *element) peek(names ...string) *attribute {
	for _, a := range e.attributes {
		if slices.Contains(names, a.name) {
			return a
		}
	}
	return &attribute{}
}

// attr is peek for an attribute that the caller accounts for.
func (e *element) attr(names ...string) *attribute {
	a := e.peek(names...)
	a.read, e.opened = true, true
	return a
}

func (a *attribute) given() bool { return a.name != "" }

// as notes the key that the attribute is carried to. Reading a bad value afterwards takes that back.
func (a *attribute) as(key string) *attribute {
	a.carried("as %s", key)
	return a
}

// text returns the value, or the fallback if none is given. It is not ok if the value cannot be told.
func (a *attribute) text(fallback string) (value string, ok bool) {
	switch {
	case !a.given():
		return fallback, true
	case a.unknown != "":
		a.notCarried("%s", a.unknown)
		return "", false
	}
	return a.value, true
}

// parse returns the fallback for a value that is absent or unusable, and notes the latter.
func parse[T any](a *attribute, fallback T, kind string, read func(string) (T, error)) T {
	if !a.given() {
		return fallback
	}
	value, err := read(strings.TrimSpace(a.value))
	switch {
	case a.unknown != "":
		a.notCarried("%s. Until then it counts as not set", a.unknown)
	case err != nil:
		a.notCarried("%.60q is not %s, so it counts as not set", a.value, kind)
	default:
		return value
	}
	return fallback
}

func (a *attribute) flag(fallback bool) bool {
	return parse(a, fallback, "true or false", func(text string) (bool, error) {
		switch strings.ToLower(text) {
		case "yes", "on":
			return true, nil
		case "no", "off":
			return false, nil
		}
		return strconv.ParseBool(strings.ToLower(text))
	})
}

func (a *attribute) number(fallback int) int {
	return parse(a, fallback, "a whole number", strconv.Atoi)
}

func (a *attribute) factor(fallback float64) float64 {
	return parse(a, fallback, "a number", func(text string) (float64, error) { return strconv.ParseFloat(text, 64) })
}

func (a *attribute) size() config.Size { return parse(a, 0, "a size", config.ParseSize) }

// forever is longer than any broker runs, and short enough to add to a time.
const forever = config.Duration(100 * 365 * 24 * time.Hour)

// millis reads a number of milliseconds. ActiveMQ's -1, for none, gives 0.
func (a *attribute) millis(fallback int) config.Duration {
	n := min(max(a.number(fallback), 0), math.MaxInt64/int(time.Millisecond))
	return min(config.Duration(time.Duration(n)*time.Millisecond), forever)
}

// list splits a value at its commas.
func list(value string) (items []string) {
	for item := range strings.SplitSeq(value, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}
