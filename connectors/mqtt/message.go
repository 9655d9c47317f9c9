package mqtt

import (
	"encoding/binary"
	"math"
	"strings"
	"unicode/utf8"

	"github.com/mochi-mqtt/server/v2/packets"

	"actormq/internal/base/message"
)

// User properties that mean what they do in JMS. Only the broker sets the second.
const (
	groupProperty = "JMSXGroupID"
	userProperty  = "JMSXUserID"
)

// message copies a PUBLISH into an envelope, the payload with keep. Its expiry counts from now, in epoch ms.
func (p *publish) message(to message.Destination, now int64, keep func([]byte) []byte) (*message.Message, error) {
	m := new(message.Message) // filled field by field, since copying a struct that was just written stalls the processor
	m.To.Kind, m.To.Name, m.Body, m.Priority, m.FromMQTT = to.Kind, to.Name, keep(p.payload), message.DefaultPriority, true
	m.Persistent, m.Retain, m.QoS = p.qos > 0, p.retain, p.qos
	if len(p.properties) == 0 {
		return m, nil
	}
	return m, setProperties(m, p.properties, now)
}

func setProperties(m *message.Message, block properties, now int64) error {
	for prop := range block.all() {
		if err := setProperty(m, prop, now); err != nil {
			return err
		}
	}
	return nil
}

func setProperty(m *message.Message, p property, now int64) (err error) {
	switch p.id {
	case packets.PropPayloadFormat:
		if p.number == 1 {
			if !utf8.Valid(m.Body) {
				return violation(packets.ErrPayloadFormatInvalid, "the payload is marked as UTF-8 and is not")
			}
			m.Kind = message.TextBody
		}
	case packets.PropMessageExpiryInterval:
		if p.number > 0 {
			m.Expires = now + 1000*int64(p.number)
		}
	case packets.PropContentType:
		m.Edit().ContentType = string(p.value)
	case packets.PropResponseTopic:
		if m.Edit().ReplyTo, err = parseTopic(p.value); err != nil {
			return protocolError("the response topic is not a topic name")
		}
	case packets.PropCorrelationData:
		m.Edit().CorrelationID = string(p.value)
	case packets.PropUser:
		if string(p.name) == userProperty {
			break
		}
		h, name, value := m.Edit(), string(p.name), string(p.value)
		h.Properties = append(h.Properties, message.Property{Name: name, Value: message.StringValue(value)})
		if name == groupProperty && h.GroupID == "" {
			h.GroupID = value
		}
	}
	return nil
}

// appendMessageProperties appends what MQTT 5 can show of an envelope, without the block's length.
// A header from another protocol that MQTT cannot carry is left out.
func appendMessageProperties(b []byte, m *message.Message, payload []byte, now int64) []byte {
	if m.Kind == message.TextBody && (m.FromMQTT || utf8.Valid(payload)) {
		b = append(b, packets.PropPayloadFormat, 1)
	}
	if m.Expires != 0 {
		secondsLeft := min(max((m.Expires-now-1)/1000+1, 1), math.MaxUint32)
		b = binary.BigEndian.AppendUint32(append(b, packets.PropMessageExpiryInterval), uint32(secondsLeft))
	}
	h := m.Headers
	if h == nil {
		return b
	}
	if h.ContentType != "" && fitsString(h.ContentType) {
		b = appendField(append(b, packets.PropContentType), h.ContentType)
	}
	if h.ReplyTo.Check() == nil && topicBytes(h.ReplyTo) > 0 {
		b = appendTopic(append(b, packets.PropResponseTopic), h.ReplyTo)
	}
	if data := h.CorrelationData(); data != "" && len(data) <= math.MaxUint16 {
		b = appendField(append(b, packets.PropCorrelationData), data)
	}
	for i := range h.Properties {
		b = appendUserProperty(b, h.Properties[i].Name, h.Properties[i].Value.String())
	}
	if h.GroupID != "" && !m.FromMQTT {
		b = appendUserProperty(b, groupProperty, h.GroupID)
	}
	if h.UserID != "" {
		b = appendUserProperty(b, userProperty, h.UserID)
	}
	return b
}

func appendUserProperty(b []byte, name, value string) []byte {
	if !fitsString(name) || !fitsString(value) {
		return b
	}
	return appendField(appendField(append(b, packets.PropUser), name), value)
}

func fitsString(s string) bool {
	return len(s) <= math.MaxUint16 && utf8.ValidString(s) && strings.IndexByte(s, 0) < 0
}
