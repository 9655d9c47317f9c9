package message

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// DestinationKind tells queues from topics. The values are stored.
type DestinationKind uint8

// The kinds of destination. The zero kind stands for no destination.
const (
	Queue DestinationKind = 1 + iota
	Topic
	TempQueue
	TempTopic
)

var schemes = [...]string{Queue: "queue://", Topic: "topic://", TempQueue: "temp-queue://", TempTopic: "temp-topic://"}

// MaxNameBytes is MQTT's limit on a topic, applied to every name.
const MaxNameBytes = 65535

// Destination is a queue or a topic, or a pattern of them. Names are in JMS form:
// levels part at ".", "*" stands for one level and a last ">" for any number, none included.
type Destination struct {
	Kind DestinationKind
	Name string
}

// QueueNamed returns the queue with this name.
func QueueNamed(name string) Destination { return Destination{Queue, name} }

// TopicNamed returns the topic with this name.
func TopicNamed(name string) Destination { return Destination{Topic, name} }

// ParseDestination reads "queue://NAME" and its like. A bare name is of the given kind.
func ParseDestination(text string, bare DestinationKind) Destination {
	for kind := Queue; kind <= TempTopic; kind++ {
		if name, ok := strings.CutPrefix(text, schemes[kind]); ok {
			return Destination{kind, name}.Normal()
		}
	}
	return Destination{bare, text}.Normal()
}

// Normal drops what repeats a last ">", as ActiveMQ does: "a.>.>" is "a.>".
func (d Destination) Normal() Destination {
	for !d.IsTemporary() && (d.Name == ">.>" || strings.HasSuffix(d.Name, ".>.>")) {
		d.Name = d.Name[:len(d.Name)-len(".>")]
	}
	return d
}

// String gives what ParseDestination reads.
func (d Destination) String() string { return schemes[d.Kind] + d.Name }

// IsZero reports whether d stands for no destination.
func (d Destination) IsZero() bool { return d.Kind == 0 }

// IsQueue reports whether d is a queue, temporary or not.
func (d Destination) IsQueue() bool { return d.Kind == Queue || d.Kind == TempQueue }

// IsTemporary reports whether d ends with the connection that made it.
func (d Destination) IsTemporary() bool { return d.Kind == TempQueue || d.Kind == TempTopic }

// IsPattern reports whether a level of the name is a wildcard.
func (d Destination) IsPattern() bool {
	if d.IsTemporary() || strings.IndexByte(d.Name, '*') < 0 && strings.IndexByte(d.Name, '>') < 0 {
		return false
	}
	for level := range strings.SplitSeq(d.Name, ".") {
		if level == "*" || level == ">" {
			return true
		}
	}
	return false
}

// IsSystemTopic reports whether only the broker may send to the topic.
func IsSystemTopic(name string) bool {
	return name == "$SYS" || strings.HasPrefix(name, "$SYS.") || strings.HasPrefix(name, AdvisoryPrefix)
}

// MaxParts bounds the parts of a composite destination.
const MaxParts = 256

// Split takes a composite destination apart: "a,topic://b". It stops once there are too many parts to be
// accepted. Without a part, first has no name, which is refused in its turn.
func (d Destination) Split() (first Destination, others []Destination) {
	if strings.IndexByte(d.Name, ',') < 0 {
		return d.Normal(), nil
	}
	for name := range strings.SplitSeq(d.Name, ",") {
		switch part := ParseDestination(strings.TrimSpace(name), d.Kind); {
		case part.Name == "" || part == first || slices.Contains(others, part):
		case first.IsZero():
			first = part
		case len(others) > MaxParts:
			return first, others
		default:
			others = append(others, part)
		}
	}
	return first, others
}

// Parts is Split into one list.
func (d Destination) Parts() []Destination {
	first, others := d.Split()
	return slices.Insert(others, 0, first)
}

// Check says why d cannot name a destination or a pattern.
func (d Destination) Check() error {
	switch {
	case d.Kind < Queue || d.Kind > TempTopic || d.Name == "":
		return errors.New("the destination has no name")
	case len(d.Name) > MaxNameBytes:
		return fmt.Errorf("the destination's name is longer than %d bytes", MaxNameBytes)
	case !utf8.ValidString(d.Name) || strings.IndexByte(d.Name, 0) >= 0:
		return errors.New("the destination's name is not UTF-8 text without NUL")
	case strings.HasPrefix(d.Name, ">.") || strings.Contains(d.Name, ".>."):
		return errors.New(`the wildcard ">" must be the last level`)
	}
	return nil
}

// Matches reports whether the pattern covers the name. If the name is itself
// a pattern, it reports whether all that it stands for is covered.
func Matches(pattern, name string) bool {
	for {
		want, patternRest, patternGoesOn := strings.Cut(pattern, ".")
		got, nameRest, nameGoesOn := strings.Cut(name, ".")
		switch {
		case want == ">":
			return true
		case got == ">" || want != "*" && want != got:
			return false
		case !nameGoesOn:
			return !patternGoesOn || patternRest == ">"
		case !patternGoesOn:
			return false
		}
		pattern, name = patternRest, nameRest
	}
}

// Overlaps reports whether some name matches both patterns.
func Overlaps(a, b string) bool {
	for {
		levelA, restA, moreA := strings.Cut(a, ".")
		levelB, restB, moreB := strings.Cut(b, ".")
		switch {
		case levelA == ">" || levelB == ">":
			return true
		case levelA != levelB && levelA != "*" && levelB != "*":
			return false
		case !moreA || !moreB:
			return moreA == moreB || restA == ">" || restB == ">"
		}
		a, b = restA, restB
	}
}

// LiteralPrefix returns text that every name matching the pattern starts with.
func LiteralPrefix(pattern string) string {
	length := 0
	for level := range strings.SplitSeq(pattern, ".") {
		if level == "*" || level == ">" {
			break
		}
		length += len(level) + 1
	}
	return pattern[:max(0, length-1)]
}

// SwapMQTT turns an MQTT topic or filter into a JMS name, or back: it swaps
// "/" with ".", "+" with "*" and "#" with ">". Doing it twice changes nothing.
func SwapMQTT[T string | []byte](name T) string {
	var short [128]byte
	return string(AppendSwapMQTT(short[:0], name))
}

// AppendSwapMQTT is SwapMQTT into a buffer.
func AppendSwapMQTT[T string | []byte](b []byte, name T) []byte {
	start := len(b)
	b = append(b, name...)
	for i, c := range b[start:] {
		b[start+i] = mqttSwaps[c]
	}
	return b
}

var mqttSwaps = func() (table [256]byte) {
	for c := range table {
		table[c] = byte(c)
	}
	for _, pair := range [...]string{"/.", "+*", "#>"} {
		table[pair[0]], table[pair[1]] = pair[1], pair[0]
	}
	return table
}()
