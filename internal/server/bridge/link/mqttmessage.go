package link

import (
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/eclipse/paho.golang/packets"

	"actormq/internal/base/body"
	"actormq/internal/base/message"
)

// groupProperty is the user property that stands for a message's group.
const groupProperty = "JMSXGroupID"

// exportPlain returns what an MQTT 3 subscriber of this broker would get.
func exportPlain(m *message.Message) (packets.Publish, error) {
	topic, ok := topicOf(m.To)
	if !ok {
		return packets.Publish{}, errors.New("its name cannot be an MQTT topic")
	}
	p := packets.Publish{Topic: topic, Payload: body.Shown(m), Retain: m.Retain}
	if m.Persistent && m.QoS > 0 {
		p.QoS = 1
	}
	return p, nil
}

// exportPublish adds the properties of MQTT 5. A header that MQTT cannot carry is left out.
func exportPublish(m *message.Message, now time.Time) (*packets.Publish, error) {
	p, err := exportPlain(m)
	if err != nil {
		return nil, err
	}
	h, properties := m.Head(), new(packets.Properties)
	p.Properties = properties
	if m.Kind == message.TextBody && utf8.Valid(p.Payload) {
		properties.PayloadFormat = new(byte(1))
	}
	if m.Expires != 0 {
		properties.MessageExpiry = new(uint32(min(max((m.Expires-now.UnixMilli()-1)/1000+1, 1), math.MaxUint32)))
	}
	if fitsString(h.ContentType) {
		properties.ContentType = h.ContentType
	}
	if reply, ok := topicOf(h.ReplyTo); ok && h.ReplyTo.Kind == message.Topic {
		properties.ResponseTopic = reply
	}
	if data := h.CorrelationData(); data != "" && len(data) <= math.MaxUint16 {
		properties.CorrelationData = []byte(data)
	}
	add := func(name, value string) {
		if fitsString(name) && fitsString(value) {
			properties.User = append(properties.User, packets.User{Key: name, Value: value})
		}
	}
	for i := range h.Properties {
		add(h.Properties[i].Name, h.Properties[i].Value.String())
	}
	if _, listed := h.Properties.Get(groupProperty); h.GroupID != "" && !listed {
		add(groupProperty, h.GroupID)
	}
	return &p, nil
}

func topicOf(to message.Destination) (string, bool) {
	return message.SwapMQTT(to.Name), to.Name != "" && fitsString(to.Name) && !strings.ContainsAny(to.Name, "*>")
}

// fitsString is false also for the control characters and non-characters at which a receiver may hang up (MQTT 5, 1.5.4).
func fitsString(s string) bool {
	return len(s) <= math.MaxUint16 && utf8.ValidString(s) &&
		!strings.ContainsFunc(s, func(r rune) bool {
			return unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.Is(unicode.Noncharacter_Code_Point, r)
		})
}

// checkSize holds a packet to the remote broker's limit, if it has named one.
func checkSize(p *packets.Publish, limit *uint32) error {
	if limit == nil {
		return nil
	}
	size, err := p.WriteTo(io.Discard)
	if size > int64(*limit) {
		return fmt.Errorf("its packet has %d bytes, and the remote broker takes %d", size, *limit)
	}
	return err
}

// importPublish undoes exportPublish.
func importPublish(p *packets.Publish, now time.Time) *message.Message {
	m := &message.Message{
		To: message.TopicNamed(message.SwapMQTT(p.Topic)), Body: p.Payload, Priority: message.DefaultPriority,
		Persistent: p.QoS > 0, Retain: p.Retain, QoS: p.QoS, FromMQTT: true,
	}
	properties := p.Properties
	if properties == nil {
		return m
	}
	if valueOr(properties.PayloadFormat, 0) == 1 && utf8.Valid(p.Payload) {
		m.Kind = message.TextBody
	}
	if seconds := valueOr(properties.MessageExpiry, 0); seconds > 0 {
		m.Expires = now.UnixMilli() + 1000*int64(seconds)
	}
	h := m.Edit()
	if h.ContentType, h.CorrelationID = properties.ContentType, string(properties.CorrelationData); properties.ResponseTopic != "" {
		h.ReplyTo = message.TopicNamed(message.SwapMQTT(properties.ResponseTopic))
	}
	for _, user := range properties.User {
		if h.Properties = append(h.Properties, message.Property{Name: user.Key, Value: message.StringValue(user.Value)}); user.Key == groupProperty && h.GroupID == "" {
			h.GroupID = user.Value
		}
	}
	return m
}
