package transfer

import (
	"cmp"
	"strings"

	"actormq/connectors/amqp"
	"actormq/connectors/openwire"
	"actormq/connectors/openwire/codec"
	"actormq/internal/base/message"
)

// converter turns ActiveMQ's stored frames into envelopes.
type converter struct{ codec codec.Codec }

// convert also returns how often the message has been delivered. Its body is still the frame's.
func (c *converter) convert(frame []byte) (*message.Message, int32, error) {
	stored, err := c.codec.DecodeStored(frame)
	if err != nil {
		return nil, 0, err
	}
	m, err := openwire.ImportStored(stored)
	if err != nil {
		return nil, 0, err
	}
	m = unwrapAMQP(m)
	h := m.Edit()
	// ActiveMQ stamps every dead letter with its expiry, but gives a cause only if it was told one. Here the cause is what makes it a dead letter.
	if _, isDead := h.Properties.Get(message.OriginalExpiration); isDead && !h.Original.IsZero() {
		if _, hasCause := h.Properties.Get(message.FailureCause); !hasCause {
			h.Properties.Set(message.FailureCause, message.StringValue("ActiveMQ gave no cause"))
		}
	}
	return m, max(stored.Redeliveries, 0), nil
}

// nativeProperty marks a bytes message that holds the sections of an AMQP message, as ActiveMQ's native and raw transformers store it.
const nativeProperty = "JMS_AMQP_NATIVE"

// brokersProperties are those that ActiveMQ may have set, or removed, outside the sections.
var brokersProperties = []string{
	message.FailureCause, message.OriginalExpiration, message.ScheduledJobID,
	message.ScheduledDelay, message.ScheduledPeriod, message.ScheduledRepeat, message.ScheduledCron,
}

// unwrapAMQP returns the AMQP message inside such a one, with what ActiveMQ has made of its headers. Any other stays as it is.
func unwrapAMQP(outer *message.Message) *message.Message {
	wrapper := outer.Head()
	if native, _ := wrapper.Properties.Get(nativeProperty); native.String() != "true" || outer.Kind != message.BytesBody || outer.Encoding != message.Plain {
		return outer
	}
	m, err := amqp.ImportStored(outer.Body, outer.To, outer.Timestamp)
	if err != nil {
		return outer // its consumers get the bytes that ActiveMQ would have given them
	}
	h := m.Edit()
	m.Timestamp, m.Expires, m.Priority, m.Persistent = outer.Timestamp, outer.Expires, outer.Priority, outer.Persistent
	h.SenderID, h.Original, h.UserID = cmp.Or(h.SenderID, wrapper.SenderID), wrapper.Original, wrapper.UserID
	for _, name := range brokersProperties {
		if value, ok := wrapper.Properties.Get(name); ok {
			h.Properties.Set(name, value)
		} else {
			h.Properties.Delete(name)
		}
	}
	return m
}

// address makes a message one that was sent to the destination that stores it. Old brokers leave a forwarded message's destination as it was.
func address(m *message.Message, in message.Destination) {
	if h := m.Edit(); m.To != in {
		m.To, h.Original = in, cmp.Or(h.Original, m.To)
	}
}

// addressToDevice gives a message in a virtual topic's queue the topic that its MQTT subscriber would have seen.
func addressToDevice(m *message.Message, filter message.Destination) {
	h := m.Edit()
	if m.To = filter; h.Original.Kind == message.Topic {
		m.To.Name = strings.TrimPrefix(h.Original.Name, virtualPrefix)
	}
	h.Original = message.Destination{}
}
