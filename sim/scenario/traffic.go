package scenario

import (
	"cmp"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"actormq/internal/base/selector"
	"actormq/internal/server/config"
)

// Publish is a flow of messages from each client of a class.
type Publish struct {
	Destination
	// Via is where the client sends them instead. The broker has a route from there.
	Via Destination `json:"via"`
	// Bridged has them cross a bridge to another group, and one back, before that route.
	Bridged bool            `json:"bridged"`
	QoS     *QoS            `json:"qos"`
	Every   config.Duration `json:"every"` // on average
	Burst   Count           `json:"burst"` // messages each time
	Size    config.Size     `json:"size"`
	Spread  Count           `json:"spread"` // over so many names, one level further down
	Retain  bool            `json:"retain"`
	Expiry  config.Duration `json:"expiry"`
	// Each message gets one of the priorities, and one of each property's values.
	Priority   []Priority          `json:"priority"`
	Properties map[string][]string `json:"properties"`
	// The broker sends it after Delay, and then Repeat more times at that interval.
	Delay  Span  `json:"delay"`
	Repeat Count `json:"repeat"`
	Transacted
}

// Transacted is how an entry uses transactions.
type Transacted struct {
	Transaction Count      `json:"transaction"` // the most messages in one; 0 for none
	Rollback    Percentage `json:"rollback"`
}

func (t Transacted) check() error {
	if t.Rollback > 0 && t.Transaction == 0 {
		return refuse("rollback", `it needs "transaction"`)
	}
	return nil
}

// Validate implements config.Validator.
func (p *Publish) Validate() error {
	const minSize, maxSize, maxRepeat = 32, 16 << 20, 1000
	p.QoS, p.Burst, p.Size = cmp.Or(p.QoS, new(QoS(1))), cmp.Or(p.Burst, 1), cmp.Or(p.Size, 128)
	switch {
	case p.Every == 0 || time.Duration(p.Every) > longest:
		return errors.New(`it needs "every", to say how often: a time of up to a year`)
	case p.Size < minSize || p.Size > maxSize:
		return refuse("size", "it must be from %d bytes, which name the message, to %s", minSize, config.Size(maxSize))
	case strings.ContainsAny(p.Name(), "+#"):
		return refuse(p.key(), "a message cannot be sent to a wildcard")
	case strings.ContainsAny(strings.NewReplacer(Self, "", "{"+cmp.Or(p.Peer(), "id")+"}", "").Replace(p.Name()), "{}"):
		return refuse(p.key(), "a name may hold %s and one {CLASS}", Self)
	case p.Retain && (p.Queue != "" || p.Delay.Most > 0):
		return refuse("retain", "it is for a topic's messages that are sent at once")
	case p.Delay.Most > 0 && p.Delay.Least < time.Millisecond:
		return refuse("delay", "it must be at least 1ms")
	case p.Repeat > 0 && p.Delay.Most == 0:
		return refuse("repeat", `it needs "delay", which is also the time between the repeats`)
	case p.Repeat > maxRepeat:
		return refuse("repeat", "it may be up to %d", maxRepeat)
	case *p.QoS == 0 && p.Transaction > 0:
		return refuse("qos", "a transaction is confirmed, so it cannot be 0")
	}
	return cmp.Or(p.Destination.check(), config.At(p.checkVia(), "via"), p.Transacted.check(), p.checkProperties(), checkSeconds("expiry", p.Expiry))
}

func (p *Publish) checkProperties() error {
	for _, name := range slices.Sorted(maps.Keys(p.Properties)) {
		switch values := p.Properties[name]; {
		case !plainName.MatchString(name) || slices.ContainsFunc(reserved, func(start string) bool { return strings.HasPrefix(name, start) }):
			return refuse("properties", `%.80q is a header's name, or is not up to 32 letters, digits, "-" and "_" that start with a letter`, name)
		case len(values) == 0 || slices.ContainsFunc(values, func(v string) bool { return len(v) > maxNameBytes || unprintable(v) }):
			return config.At(refuse(name, "it needs a value, or a list of them, each of up to %d printable bytes", maxNameBytes), "properties")
		}
	}
	return nil
}

// reserved are the starts of names that a protocol would not pass on as properties.
var reserved = []string{
	"JMS", "AMQ_", "ActorMQCrashGroup", "ack", "amq-msg-type", "content-", "correlation-id", "destination", "expires", "message-id",
	"persistent", "priority", "receipt", "redelivered", "reply-to", "subscription", "timestamp", "transaction", "type",
}

// Subscribe is a subscription of each client of a class. They share a queue's messages.
type Subscribe struct {
	Destination
	QoS      *QoS       `json:"qos"`
	Share    string     `json:"share"` // names a shared subscription, whose members share its messages
	Selector string     `json:"selector"`
	Work     Span       `json:"work"` // the time before each acknowledgement
	Prefetch Count      `json:"prefetch"`
	Reject   Percentage `json:"reject"`
	// MaxLatency makes a later delivery a violation; 0 for no bound.
	MaxLatency config.Duration `json:"max_latency"`
	// These are for queues.
	Order Order `json:"order"`
	Transacted
	Forward string `json:"forward"` // a queue that gets each message, in the transaction
}

// Validate implements config.Validator.
func (s *Subscribe) Validate() error {
	s.QoS, s.Prefetch = cmp.Or(s.QoS, new(QoS(1))), cmp.Or(s.Prefetch, 100)
	switch _, err := selector.Parse(s.Selector, selector.Options{}); {
	case err != nil:
		return config.At(err, "selector")
	case unknownHeader(s.Selector) != "":
		return refuse("selector", "the checker cannot tell what %s will be; use properties, JMSPriority or JMSDeliveryMode", unknownHeader(s.Selector))
	case strings.ContainsAny(strings.ReplaceAll(s.Name(), Self, ""), "{}"):
		return refuse(s.key(), `a subscription may hold only %s; "+" stands for any client`, Self)
	case s.Queue == "" && (s.Order != "" || s.Transaction > 0 || s.Forward != ""):
		return errors.New(`"order", "transaction" and "forward" are for queues`)
	case s.Queue != "" && *s.QoS == 0:
		return refuse("qos", "a queue's consumers acknowledge, so it cannot be 0")
	case s.Reject > 0 && *s.QoS == 0:
		return refuse("reject", "at QoS 0 nothing is acknowledged, or rejected")
	case s.Share != "" && s.IsPresence():
		return refuse("share", "the checker follows presence events only to a subscriber that gets them all")
	case s.Share != "" && (s.Queue != "" || !plainName.MatchString(s.Share)):
		return refuse("share", "it is for a topic, and is a name of up to 32 letters and digits")
	case s.Forward != "" && s.Transaction == 0:
		return refuse("forward", `it needs "transaction"`)
	case s.Forward != "":
		if err := checkOneQueue(s.Forward); err != nil {
			return config.At(err, "forward")
		}
	case s.IsPresence():
		return nil
	}
	return cmp.Or(s.Destination.check(), s.Transacted.check())
}

// brokersName finds, in a selector, quoted text and the names that a client or the broker fills in.
var brokersName = regexp.MustCompile(`'[^']*'|\b(JMS|AMQ_|ActiveMQ|dlq|scheduledJobId|originalExpiration)\w*`)

func unknownHeader(condition string) string {
	for _, name := range brokersName.FindAllString(condition, -1) {
		if name[0] != '\'' && name != "JMSPriority" && name != "JMSDeliveryMode" {
			return name
		}
	}
	return ""
}

// Order is how a queue's consumers keep each producer's messages in order. Empty means that they do not.
type Order string

// The orders.
const (
	Exclusive Order = "exclusive" // one consumer at a time gets all
	Grouped   Order = "grouped"   // each producer is a message group
)

// UnmarshalText implements encoding.TextUnmarshaler.
func (o *Order) UnmarshalText(text []byte) error { return config.OneOf(o, text, Exclusive, Grouped) }
