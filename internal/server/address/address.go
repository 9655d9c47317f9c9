// Package address reads the names that operators type: those of queues, topics and subscribers,
// in the spelling of the API, of STOMP or of MQTT.
package address

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"actormq/internal/base/message"
)

// Kind is what an address names. It is written before "://".
type Kind string

// The kinds.
const (
	Queue        Kind = "queue"
	Topic        Kind = "topic"
	TempQueue    Kind = "temp-queue"
	TempTopic    Kind = "temp-topic"
	Subscription Kind = "subscription"
	Session      Kind = "session"
)

// Address names a destination or a subscriber.
type Address struct {
	Kind Kind
	Name string // a topic's is in JMS form

	asMQTT bool
}

const mqttPrefix = "mqtt://"

var prefixes = map[string]Kind{
	"queue://": Queue, "topic://": Topic, "temp-queue://": TempQueue, "temp-topic://": TempTopic,
	"subscription://": Subscription, "session://": Session, mqttPrefix: Topic,
	"/queue/": Queue, "/topic/": Topic, "/remote-temp-queue/": TempQueue, "/remote-temp-topic/": TempTopic,
}

// Parse takes off one prefix, in any case. A name without one is of the kind bare.
// It keeps the name as it was typed, however odd: Check is for that.
func Parse(text string, bare Kind) Address {
	for prefix, kind := range prefixes {
		if len(text) < len(prefix) || !strings.EqualFold(text[:len(prefix)], prefix) {
			continue
		}
		if prefix == mqttPrefix {
			return Address{Kind: kind, Name: message.SwapMQTT(text[len(prefix):]), asMQTT: true}
		}
		return Address{Kind: kind, Name: text[len(prefix):]}
	}
	return Address{Kind: bare, Name: text}
}

// String gives the form that the API's lists show. Without a kind, that is the name alone.
func (a Address) String() string {
	if a.Kind == "" {
		return a.Name
	}
	return string(a.Kind) + "://" + a.Name
}

// InMQTT reports whether it was written in MQTT's spelling.
func (a Address) InMQTT() bool { return a.asMQTT }

// IsSubscriber reports whether the address is a durable subscription's or a stored session's.
func (a Address) IsSubscriber() bool { return a.Kind == Subscription || a.Kind == Session }

// Destination returns the queue or topic that the address names. It must not be a subscriber's.
func (a Address) Destination() message.Destination {
	return message.ParseDestination(a.String(), message.Queue)
}

// strayPrefix finds what was meant as a prefix: an unknown one, a second one, or one that was mistyped.
var strayPrefix = regexp.MustCompile(`(?i)^([a-z][a-z0-9-]*://|(queue|topic|mqtt|subscription|session):/|/(temp-)?(queue|topic)/)`)

// Check says why the address is most likely a slip of the hand. A client can still make such a name.
func (a Address) Check() error {
	name := a.Name
	if a.asMQTT {
		name = message.SwapMQTT(name)
	}
	if err := CheckSpaces(name); err != nil || a.Kind != Queue && a.Kind != Topic {
		return err
	}
	switch prefix := strayPrefix.FindString(name); {
	case prefix != "" && (!a.asMQTT || strings.HasSuffix(prefix, "://")):
		return fmt.Errorf("the name %.200q begins with %q; write one prefix at most, of queue://, topic:// and mqtt://", name, prefix)
	case a.asMQTT: // MQTT has neither lists nor options
	case strings.Contains(name, ","):
		return fmt.Errorf("the name %.200q holds a comma, which to clients makes it a list; name one at a time", name)
	case strings.Contains(name, "?consumer."):
		return fmt.Errorf("the name %.200q holds a client's options; leave out all from the \"?\" on", name)
	}
	return nil
}

// CheckSpaces refuses a name that is blank, or has a space at either end.
func CheckSpaces(name string) error {
	switch trimmed := Trim(name); {
	case trimmed == "":
		return errors.New("the name is blank")
	case trimmed != name:
		return fmt.Errorf("the name %.200q begins or ends with a space; did you mean %.200q?", name, trimmed)
	}
	return nil
}

// Trim takes off the spaces around a text, and the unseen characters that come with copying it.
func Trim(text string) string {
	return strings.TrimFunc(text, func(r rune) bool { return unicode.IsSpace(r) || r == '\u200b' || r == '\ufeff' })
}
