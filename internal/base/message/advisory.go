package message

import (
	"strings"

	"actormq/internal/base/pack"
)

// AdvisoryPrefix starts the topics on which the broker tells of its own events, as ActiveMQ does.
const AdvisoryPrefix = "ActiveMQ.Advisory."

// An advisory has no body, and says all in its properties. ActiveMQ has these of them, with its own spelling.
const (
	AdvisedBrokerID      = "originBrokerId"
	AdvisedBrokerName    = "originBrokerName"
	AdvisedConsumerCount = "consumerCount"
	AdvisedProducerCount = "producerCount"
	AdvisedMessageID     = "orignalMessageId" // spelled as ActiveMQ does
	AdvisedOriginal      = "orignalDestination"
)

// These stand for the data structure that only OpenWire can carry.
const (
	AdvisedEvent        = "event" // Added or Removed; for a connection, connected or disconnected
	AdvisedDestination  = "advisedDestination"
	AdvisedConsumer     = "consumerId"
	AdvisedProducer     = "producerId"
	AdvisedClient       = "clientId"
	AdvisedSelector     = "consumerSelector"
	AdvisedSubscription = "subscriptionName"
	AdvisedPrefetch     = "prefetchSize"
	AdvisedBrowser      = "browsing"
	AdvisedExclusive    = "exclusive"
)

// The events.
const (
	Added   = "added"
	Removed = "removed"
)

// IsAdvisory reports whether the message is one.
func (m *Message) IsAdvisory() bool {
	return m.To.Kind == Topic && strings.HasPrefix(m.To.Name, AdvisoryPrefix)
}

// SetSubject has an advisory carry the headers of the message that it is about.
func (m *Message) SetSubject(subject *Message) {
	bare := *subject
	bare.Body, bare.Encoding = nil, Plain
	m.Edit().Native = bare.Append([]byte{byte(Advisory)})
}

// Subject undoes SetSubject. It returns nil for any other message.
func (m *Message) Subject() *Message {
	native := m.Head().Native
	if len(native) == 0 || Protocol(native[0]) != Advisory {
		return nil
	}
	r := pack.NewReader(native[1:])
	if subject := Read(r); r.Err() == nil {
		return subject
	}
	return nil
}
