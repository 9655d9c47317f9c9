package openwire

import (
	"actormq/connectors/openwire/codec"
	"actormq/internal/base/message"
)

// ImportStored copies a message that ActiveMQ has stored into the envelope. Unlike a client's, it keeps what only a broker
// may say: who sent it, and where to at first. Its body is still the frame's.
func ImportStored(in *codec.Message) (*message.Message, error) {
	m, err := importMessage(in, func(body []byte) []byte { return body })
	if err != nil {
		return nil, err
	}
	h := m.Headers
	m.To, h.Original, h.UserID = in.To, in.Original, in.UserID
	// ActiveMQ marks what came over MQTT with this property, which the envelope shows again by itself.
	if qos, _ := h.Properties.Get(qosProperty); qos.Kind == message.Int && m.Kind == message.BytesBody {
		m.FromMQTT = true
		h.Properties.Delete(qosProperty)
	}
	return m, nil
}

// Xid returns the name under which the core knows an XA branch, and reports false if its parts are too long to have one.
func Xid(format int32, global, branch string) (string, bool) {
	return xidOf(codec.TransactionID{Kind: codec.TypeXATransactionID, Format: format, Global: global, Branch: branch})
}
