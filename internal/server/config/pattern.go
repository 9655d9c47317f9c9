package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"actormq/internal/base/message"
	"actormq/internal/base/selector"
	"actormq/internal/server/address"
)

// Pattern picks destinations. At most one field is set.
type Pattern struct {
	Queue string `json:"queue,omitempty"`
	Topic string `json:"topic,omitempty"`
	MQTT  string `json:"mqtt,omitempty"` // a topic, in MQTT's spelling
}

// Destination returns the pattern in the broker's own spelling, or the zero Destination.
func (p Pattern) Destination() message.Destination {
	switch {
	case p.Queue != "":
		return message.QueueNamed(p.Queue)
	case p.Topic != "":
		return message.TopicNamed(p.Topic)
	case p.MQTT != "":
		return message.TopicNamed(message.SwapMQTT(p.MQTT))
	}
	return message.Destination{}
}

func (p Pattern) keysSet() int {
	return len(slices.DeleteFunc([]string{p.Queue, p.Topic, p.MQTT}, func(name string) bool { return name == "" }))
}

const quoteHint = `(in YAML, quote a pattern such as ">" or "#")`

// checkBeside checks a pattern that has one more alternative.
func (p Pattern) checkBeside(otherKey string, otherSet bool) error {
	switch set := p.keysSet(); {
	case otherSet && set == 0:
		return nil
	case otherSet || set != 1:
		return fmt.Errorf("it needs exactly one of queue, topic, mqtt and %s %s", otherKey, quoteHint)
	}
	return p.checkAlone()
}

func (p Pattern) checkAlone() error {
	switch {
	case p.keysSet() != 1:
		return errors.New("it needs exactly one of queue, topic and mqtt " + quoteHint)
	case p.MQTT != "":
		return at("mqtt", checkFilter(p.MQTT))
	case p.Queue != "":
		return at("queue", p.Destination().Check())
	case strings.Contains(p.Topic, "/") || p.Topic == "#" || p.Topic == "+":
		// It would match nothing that its author meant, which in a deny rule is dangerous.
		return at("topic", fmt.Errorf(`%q is in MQTT's spelling; use the key "mqtt" in place of "topic"`, p.Topic))
	}
	return at("topic", p.Destination().Check())
}

func checkFilter(filter string) error {
	levels := strings.Split(filter, "/")
	for i, level := range levels {
		if strings.ContainsAny(level, "+#") && level != "+" && (level != "#" || i < len(levels)-1) {
			return fmt.Errorf(`%q is not an MQTT filter: "+" must be a whole level, and "#" the last one`, filter)
		}
	}
	return message.TopicNamed(message.SwapMQTT(filter)).Check()
}

// Target names a queue or a topic as the commands do: queue://NAME, topic://NAME or mqtt://NAME.
type Target string

// UnmarshalText implements encoding.TextUnmarshaler.
func (a *Target) UnmarshalText(text []byte) error {
	parsed := address.Parse(string(text), "")
	if *a = Target(text); parsed.Kind != address.Queue && parsed.Kind != address.Topic {
		return fmt.Errorf("%.200q must begin with queue://, topic:// or mqtt://", text)
	}
	if err := parsed.Check(); err != nil {
		return err
	}
	return parsed.Destination().Check()
}

// Destination returns it in the broker's own spelling.
func (a Target) Destination() message.Destination { return address.Parse(string(a), "").Destination() }

// Selector is the text of a JMS message selector. Empty matches every message.
type Selector string

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Selector) UnmarshalText(text []byte) error {
	*s = Selector(text)
	_, err := selector.Parse(string(text), selector.Options{})
	return err
}

// Parsed returns nil for an empty one.
func (s Selector) Parsed() *selector.Selector {
	parsed, _ := selector.Parse(string(s), selector.Options{}) // it was checked when it was read
	return parsed
}
