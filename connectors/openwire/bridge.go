package openwire

import (
	"actormq/actors"
	"actormq/connectors/openwire/codec"
	"actormq/internal/base/body/javadata"
	"actormq/internal/base/message"
)

// DialectOf says how to write strings for the broker whose WireFormatInfo has these options.
// ActiveMQ passes them on as they are, to clients that are most likely of its own release.
func DialectOf(options message.Properties) javadata.Dialect { return habitsOf(options).dialect }

// Export returns a message as a producer would send it to another broker.
func Export(m *message.Message, id codec.MessageID, dialect javadata.Dialect) *codec.Message {
	if m.Retain {
		m = m.Clone()
		m.Edit().Properties.Set(retainProperty, message.BoolValue(true))
	}
	out := &new(exporter).fill(&actors.Delivery{Msg: m}, id, dialect).Message
	out.UserID = "" // the other broker has its own logins
	return out
}

// Import copies a message that another broker has dispatched into the envelope. Its body is still the frame's.
func Import(in *codec.Message) (*message.Message, error) {
	m, err := importMessage(in, func(body []byte) []byte { return body })
	if err == nil {
		m.To = in.To
	}
	return m, err
}
