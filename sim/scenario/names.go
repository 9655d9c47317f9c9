package scenario

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"actormq/internal/server/config"
)

// Destination is a topic or a queue, spelled as in MQTT. Queue may list several, with commas.
type Destination struct {
	Topic string `json:"topic"`
	Queue string `json:"queue"`
}

// Name is the topic's or the queue's.
func (d Destination) Name() string { return d.Topic + d.Queue }

// Parts returns the destinations that it lists.
func (d Destination) Parts() (parts []Destination) {
	if !strings.Contains(d.Queue, ",") {
		return []Destination{d}
	}
	for name := range strings.SplitSeq(d.Queue, ",") {
		parts = append(parts, Destination{Queue: name})
	}
	return parts
}

// Matches reports whether a name or a pattern, or one that it lists, matches one that the other lists.
func (d Destination) Matches(other Destination) bool {
	if d.Topic != "" || other.Topic != "" {
		return d.Topic != "" && other.Topic != "" && overlap(d.Topic, other.Topic)
	}
	for pattern := range strings.SplitSeq(d.Queue, ",") {
		for name := range strings.SplitSeq(other.Queue, ",") {
			if overlap(pattern, name) {
				return true
			}
		}
	}
	return false
}

// Covers reports whether a subscription to d gets what is sent to the other.
func (d Destination) Covers(other Destination) bool {
	return d.Matches(other) || other.Topic != "" && d.VirtualTopic().Matches(other)
}

// Overlaps is Matches for names that may hold placeholders.
func (d Destination) Overlaps(other Destination) bool { return d.wild().Matches(other.wild()) }

// wild turns the levels that differ from client to client into wildcards.
func (d Destination) wild() Destination {
	return Destination{placeholderLevel.ReplaceAllString(d.Topic, "+"), placeholderLevel.ReplaceAllString(d.Queue, "+")}
}

// VirtualTopic returns the topic that feeds the queue Consumer/NAME/VirtualTopic/..., or nothing for any other.
func (d Destination) VirtualTopic() Destination {
	if rest, ok := strings.CutPrefix(d.Queue, "Consumer/"); ok {
		if _, topic, _ := strings.Cut(rest, "/"); strings.HasPrefix(topic, VirtualTopics) {
			return Destination{Topic: topic}
		}
	}
	return Destination{}
}

// Names with a meaning to the broker.
const (
	VirtualTopics = "VirtualTopic/"
	Presence      = "$SYS/presence/"
)

// IsPresence reports whether it is the filter of all clients' presence events.
func (d Destination) IsPresence() bool { return d.Topic == Presence+"#" || d.Topic == Presence+"+" }

// Self, in a name, stands for the client's own id. "{CLASS}" stands for that of any client of a class.
const Self = "{id}"

// Peer returns the class that the name's "{CLASS}" stands for, or "".
func (d Destination) Peer() string {
	return strings.Trim(placeholder.FindString(strings.ReplaceAll(d.Name(), Self, "")), "{}")
}

// Fill replaces a placeholder.
func (d Destination) Fill(placeholder, name string) Destination {
	return Destination{strings.ReplaceAll(d.Topic, placeholder, name), strings.ReplaceAll(d.Queue, placeholder, name)}
}

func (d Destination) key() string {
	if d.Queue != "" {
		return "queue"
	}
	return "topic"
}

const maxNameBytes = 1024

var (
	placeholder      = regexp.MustCompile(`\{[^{}]*\}`)
	placeholderLevel = regexp.MustCompile(`[^/,]*\{[^/,]*`)
	plainName        = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_-]{0,31}$`)
	filter           = regexp.MustCompile(`^(([^/+#]+|\+)/)*([^/+#]+|\+|#)$`)
)

func (d Destination) check() error {
	switch {
	case (d.Topic == "") == (d.Queue == ""):
		return errors.New(`it needs either "topic" or "queue" (in YAML, quote a name that starts with "{" or "#")`)
	case d.Queue != "":
		return config.At(checkQueues(d.Parts()), "queue")
	case strings.HasPrefix(d.Topic, "ActiveMQ/Advisory"):
		return refuse("topic", "the checker knows nothing of advisory messages")
	case len(d.Topic) > maxNameBytes || !filter.MatchString(d.Topic) || unportable(d.Topic):
		return refuse("topic", `%.80q is not a topic such as "a/b", or a filter such as "a/+/b" or "a/#"`, d.Topic)
	}
	return nil
}

func checkQueues(parts []Destination) error {
	for i, part := range parts {
		switch {
		case !filter.MatchString(part.Queue) || unportable(part.Queue):
			return fmt.Errorf(`%.80q is not a queue such as "orders/new", or a pattern such as "orders/+"`, part.Queue)
		case strings.HasPrefix(part.Queue, "Consumer/") && strings.ContainsAny(part.Queue, "+#"):
			return fmt.Errorf("%.80q: name a virtual topic's queue in full", part.Queue)
		case slices.ContainsFunc(parts[:i], part.Overlaps):
			return fmt.Errorf("%.80q overlaps another name of the list", part.Queue)
		}
	}
	return nil
}

func checkOneQueue(name string) error {
	if !filter.MatchString(name) || strings.ContainsAny(name, "+#{}") || unportable(name) {
		return fmt.Errorf(`%.80q is not a queue's name such as "orders/new", without wildcards or braces`, name)
	}
	return nil
}

// unportable reports whether brokers would read the name in different ways.
func unportable(name string) bool {
	return name[0] == '$' || strings.ContainsAny(name, ",?") || unprintable(name)
}

func unprintable(text string) bool {
	return text != strings.TrimSpace(text) || strings.ContainsFunc(text, unicode.IsControl)
}

func checkName(name string) error {
	if !plainName.MatchString(name) || name == "id" {
		return refuse("name", `%.80q is not a name of up to 32 letters, digits, "-" and "_" that starts with a letter, other than "id"`, name)
	}
	return nil
}

// overlap reports whether some topic matches both filters. Either may be a plain topic.
func overlap(a, b string) bool {
	for {
		first, restA, moreA := strings.Cut(a, "/")
		second, restB, moreB := strings.Cut(b, "/")
		switch {
		case first == "#" || second == "#":
			return true
		case first != second && first != "+" && second != "+":
			return false
		case !moreA || !moreB:
			return moreA == moreB || restA+restB == "#"
		}
		a, b = restA, restB
	}
}

// IsOne reports whether it is one name, and neither a pattern nor a list.
func (d Destination) IsOne() bool { return !strings.ContainsAny(d.Name(), "+#,") }
