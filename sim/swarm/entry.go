package swarm

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// entry is a YAML mapping that keeps the order of its keys.
type entry struct{ fields []field }

type field struct {
	key   string
	value string // in YAML's flow style
	list  []*entry
}

func newEntry(key, value string) *entry { return new(entry).set(key, value) }

func (e *entry) field(key string) *field {
	i := slices.IndexFunc(e.fields, func(f field) bool { return f.key == key })
	if i < 0 {
		i, e.fields = len(e.fields), append(e.fields, field{key: key})
	}
	return &e.fields[i]
}

func (e *entry) set(key, value string) *entry {
	e.field(key).value = value
	return e
}

func (e *entry) setIf(wanted bool, key, value string) *entry {
	if wanted {
		e.set(key, value)
	}
	return e
}

func (e *entry) remove(key string) {
	e.fields = slices.DeleteFunc(e.fields, func(f field) bool { return f.key == key })
}

// add appends to the list under a key, and returns the item.
func (e *entry) add(key string, item *entry) *entry {
	f := e.field(key)
	f.list = append(f.list, item)
	return item
}

// flow is for an entry without lists.
func (e *entry) flow() string {
	pairs := make([]string, len(e.fields))
	for i, f := range e.fields {
		pairs[i] = f.key + ": " + f.value
	}
	return "{" + strings.Join(pairs, ", ") + "}"
}

// write starts the first line with lead, and the others with as many blanks.
func (e *entry) write(text *strings.Builder, lead string) {
	indent := strings.Repeat(" ", len(lead))
	for _, f := range e.fields {
		fmt.Fprintln(text, strings.TrimRight(lead+f.key+": "+f.value, " "))
		for _, item := range f.list {
			if slices.ContainsFunc(item.fields, func(f field) bool { return f.list != nil }) {
				item.write(text, indent+"  - ")
			} else {
				fmt.Fprintln(text, indent+"  - "+item.flow())
			}
		}
		lead = indent
	}
}

func number(n int) string { return strconv.Itoa(n) }

func millis(n int) string { return (time.Duration(n) * time.Millisecond).String() }

func quoted(text string) string { return strconv.Quote(text) }
