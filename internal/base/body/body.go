// Package body reads a message's body for a protocol other than the sender's.
// A body is stored as it came, so that nothing is converted between clients of one protocol.
package body

import (
	"errors"
	"fmt"

	"actormq/internal/base/body/amqpdata"
	"actormq/internal/base/message"
)

var errNoItems = errors.New("the body is neither a map nor a stream")

// Bytes returns the body as a protocol without body types shows it: bytes as they are, text as
// UTF-8, an object as Java serialized it, a map or a stream as JSON. The result may be shared, and must not change.
// An error means that the sender's body is malformed, or inflates past message.MaxBytes.
func Bytes(m *message.Message) ([]byte, error) {
	if m.Encoding == message.Plain {
		return m.Body, nil
	}
	return Shared(m, plainForm, func() ([]byte, error) { return convert(m) })
}

func convert(m *message.Message) ([]byte, error) {
	if hasItems(m) {
		items, err := Items(m)
		if err != nil {
			return nil, err
		}
		return appendJSON(nil, items, m.Kind == message.MapBody), nil
	}
	switch m.Encoding {
	case message.OpenWireData, message.OpenWireZlib:
		return openWireBytes(m)
	case message.AMQPSections:
		return amqpBytes(m)
	default:
		return nil, unknownEncoding(m)
	}
}

// Items returns the entries of a map body, or the unnamed values of a stream body.
func Items(m *message.Message) (message.Properties, error) {
	if !hasItems(m) {
		return nil, errNoItems
	}
	switch m.Encoding {
	case message.OpenWireData, message.OpenWireZlib:
		return openWireItems(m)
	case message.AMQPSections:
		return amqpItems(m)
	default:
		return nil, unknownEncoding(m)
	}
}

// IsNullText reports whether the message is a JMS TextMessage whose text is null, which is not the same as empty.
func IsNullText(m *message.Message) bool {
	switch {
	case m.Kind != message.TextBody || m.Encoding == message.Plain:
		return false
	case m.Encoding == message.AMQPSections:
		sections, err := amqpdata.ReadSections(m.Body)
		return err == nil && sections.FirstBodyValue().IsNull()
	}
	return len(m.Body) == 0
}

func hasItems(m *message.Message) bool {
	return m.Kind == message.MapBody || m.Kind == message.StreamBody
}

func unknownEncoding(m *message.Message) error {
	return fmt.Errorf("a body of kind %d cannot be read in encoding %d", m.Kind, m.Encoding)
}
