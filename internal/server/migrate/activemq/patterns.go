package activemq

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"actormq/internal/base/message"
	"actormq/internal/server/config"
	"actormq/internal/server/migrate"
)

var everything = []message.Destination{message.QueueNamed(">"), message.TopicNamed(">")}

// names reads a name of ActiveMQ's, which may be a list.
func names(kind message.DestinationKind, a *attribute) ([]message.Destination, error) {
	text, ok := a.text("")
	if !ok {
		return nil, errors.New("its name is not known")
	}
	var all []message.Destination
	for _, name := range list(text) {
		name, _, _ = strings.Cut(name, "?") // a client's options
		d := message.ParseDestination(name, kind)
		if d.IsTemporary() {
			return nil, errors.New("it names a temporary destination")
		} else if err := migrate.Check(config.Group{Policies: []config.Policy{{Pattern: patternOf(d)}}}); err != nil {
			return nil, err
		}
		all = append(all, d)
	}
	if len(all) == 0 {
		return nil, errors.New("it names no queue or topic")
	}
	return all, nil
}

// named reads a <queue> or a <topic>.
func named(e *element) ([]message.Destination, error) {
	name := e.attr("physicalName", "constructor-arg", "name")
	if physical := e.attr("physicalName"); physical.given() {
		name = physical
	}
	switch e.name {
	case "queue":
		return names(message.Queue, name)
	case "topic":
		return names(message.Topic, name)
	}
	return nil, errors.New("it is neither a queue nor a topic")
}

// covered returns what an entry of one of ActiveMQ's maps applies to.
func (c *converter) covered(entry *element) ([]message.Destination, error) {
	for _, destination := range c.beans(entry, "destination") {
		destination.carried("")
		return named(destination)
	}
	if topic := entry.attr("topic"); topic.given() {
		if queue := entry.attr("queue"); queue.given() {
			queue.notNeeded("an entry has one destination, and ActiveMQ takes the topic")
		}
		return names(message.Topic, topic)
	}
	return names(message.Queue, entry.attr("queue"))
}

func isForTemporaries(entry *element) bool { return entry.peek("tempQueue", "tempTopic").given() }

func patternOf(d message.Destination) config.Pattern {
	switch {
	case d.Kind == message.Queue:
		return config.Pattern{Queue: d.Name}
	case strings.Contains(d.Name, "/") || d.Name == "#" || d.Name == "+": // under the key topic, these are taken for a slip
		return config.Pattern{MQTT: message.SwapMQTT(d.Name)}
	}
	return config.Pattern{Topic: d.Name}
}

func covers(pattern, name message.Destination) bool {
	return pattern.Kind == name.Kind && message.Matches(pattern.Name, name.Name)
}

// intersection returns the pattern of the names that two patterns share. They must overlap.
func intersection(a, b string) string {
	levelsA, levelsB := strings.Split(a, "."), strings.Split(b, ".")
	var shared []string
	for i := 0; i < len(levelsA) && i < len(levelsB); i++ {
		switch {
		case levelsA[i] == ">":
			return strings.Join(append(shared, levelsB[i:]...), ".")
		case levelsB[i] == ">":
			return strings.Join(append(shared, levelsA[i:]...), ".")
		case levelsA[i] == "*":
			shared = append(shared, levelsB[i])
		default:
			shared = append(shared, levelsA[i])
		}
	}
	return strings.Join(shared, ".")
}

// maxOverlaps bounds the patterns that are added for overlaps, which can double with each entry.
const maxOverlaps = 2048

// withOverlaps adds the pattern of each overlap, so that all the patterns which match a name cover the narrowest of them.
// They are returned in the order in which ActorMQ ranks policies, the weakest first.
func withOverlaps(patterns []message.Destination) (all []message.Destination, complete bool) {
	seen, room := map[message.Destination]bool{}, len(patterns)+maxOverlaps
	add := func(d message.Destination) {
		if !seen[d] {
			seen[d], all = true, append(all, d)
		}
	}
	for _, pattern := range patterns {
		add(pattern)
	}
	for i, given := 0, len(all); i < len(all) && len(all) <= room; i++ {
		for _, other := range all[:min(i, given)] {
			if d := all[i]; d.Kind == other.Kind && message.Overlaps(d.Name, other.Name) {
				add(message.Destination{Kind: d.Kind, Name: intersection(d.Name, other.Name)})
			}
		}
	}
	slices.SortStableFunc(all, func(a, b message.Destination) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), slices.Compare(rank(a.Name), rank(b.Name)))
	})
	return all, len(all) <= room
}

// rank orders patterns as ActorMQ does: by their plain levels, then by their "*". Of A.> and A, it puts A last, to win the tie.
func rank(pattern string) []int {
	plain, single, open := 0, 0, 0
	for level := range strings.SplitSeq(pattern, ".") {
		switch level {
		case ">":
			open++
		case "*":
			single++
		default:
			plain++
		}
	}
	return []int{plain, single, -open}
}

// entry is one of a destinationMap's.
type entry[T any] struct {
	pattern message.Destination
	value   T
	source  *element
}

// destinationMap is a policy map or a redelivery policy map of ActiveMQ's. One entry applies to a name, whole.
type destinationMap[T any] struct {
	entries  []entry[T]
	fallback map[message.DestinationKind]T
}

func (m *destinationMap[T]) patterns() (all []message.Destination) {
	for _, e := range m.entries {
		all = append(all, e.pattern)
	}
	return all
}

// choose returns what ActiveMQ applies to the names of a pattern that no narrower entry matches.
func (m *destinationMap[T]) choose(names message.Destination) (value T, found bool) {
	var best *entry[T]
	for i := range m.entries {
		switch e := &m.entries[i]; {
		case !covers(e.pattern, names):
		case !e.pattern.IsPattern():
			return e.value, true
		case best == nil || precedes(e.pattern.Name, best.pattern.Name):
			best = e
		}
	}
	if best != nil {
		return best.value, true
	}
	value, found = m.fallback[names.Kind]
	return value, found
}

// precedes is ActiveMQ's order of two patterns that match the same name: one that the other
// matches comes first, and otherwise the alphabet decides, however narrow either is.
func precedes(a, b string) bool {
	if aInB, bInA := matchesAsText(b, a), matchesAsText(a, b); aInB != bInA {
		return aInB
	}
	return a < b
}

// matchesAsText is ActiveMQ's filter, applied to another pattern as if that were a name.
func matchesAsText(pattern, text string) bool {
	want, got := strings.Split(pattern, "."), strings.Split(text, ".")
	if want[len(want)-1] != ">" {
		return slices.EqualFunc(want, got, func(w, g string) bool { return w == "*" || w == g })
	}
	want = want[:len(want)-1]
	return len(got) >= len(want) && slices.EqualFunc(want, got[:len(want)], func(w, g string) bool { return w == "*" || g == "*" || w == g })
}

// readMap reads the entries of a map, which are of one kind of element, and its default entry.
func readMap[T any](c *converter, m *destinationMap[T], from *element, property, kind string, read func(*element, message.DestinationKind) T) {
	for _, e := range c.beansOf(from, property, kind) {
		if isForTemporaries(e) {
			e.notCarried("temporary destinations have no policies")
			continue
		}
		patterns, err := c.covered(e)
		if err != nil {
			e.opened = false
			e.notCarried("%v. What it was meant for gets the policy of a wider entry, or none", err)
			continue
		}
		e.carried("as policies")
		for _, pattern := range patterns {
			m.add(entry[T]{pattern, read(e, pattern.Kind), e})
		}
	}
	for _, e := range c.beansOf(from, "defaultEntry", kind) {
		e.carried("as the policy of all that no other entry covers")
		e.attr("queue", "topic")
		m.fallback = map[message.DestinationKind]T{message.Queue: read(e, message.Queue), message.Topic: read(e, message.Topic)}
	}
}

func (m *destinationMap[T]) add(e entry[T]) {
	i := slices.IndexFunc(m.entries, func(earlier entry[T]) bool { return earlier.pattern == e.pattern })
	if i < 0 {
		m.entries = append(m.entries, e)
		return
	}
	if earlier := m.entries[i].source; earlier != e.source {
		earlier.opened = false
		earlier.notCarried("line %d has an entry for %s too. ActiveMQ applies either of them, by chance; that one is taken", e.source.Line, e.pattern)
	}
	m.entries[i] = e
}
