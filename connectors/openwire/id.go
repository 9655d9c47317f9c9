package openwire

import (
	"bytes"
	"hash/fnv"
	"math"
	"strings"

	"actormq/connectors/openwire/codec"
	"actormq/internal/base/message"
	"actormq/internal/base/pack"
)

// A client knows a message by its producer and sequence, and a failover client drops one that it knows already.
// So these must differ between any two messages, and be the same whenever one comes again. The JMSMessageID,
// which copies and forwarded messages do share, travels beside them as text.

// aliasMark is the Native headers of a message whose id came as such text.
var aliasMark = []byte{byte(message.OpenWire), byte(codec.TypeMessageID)}

// messageID gives a message's id on the wire.
func (c *consumer) messageID(m *message.Message) codec.MessageID {
	p, h := c.protocol, m.Head()
	shown, wellFormed := codec.ParseMessageID(h.SenderID)
	id := shown
	if forwarded := m.Encoding == message.AMQPSections || bytes.Equal(h.Native, aliasMark); forwarded || !wellFormed {
		id = p.export.brokersID(m)
	}
	// Only its destination tells apart the copies of a composite send. MQTT makes none.
	if h.Copy != 0 || !h.Original.IsZero() || c.severalDestinations && !m.FromMQTT {
		id.Producer.Value ^= copyHash(m)
		id.Text = m.PublicID()
	}
	// An old client reads no text, and any client puts "ID:" before it. One without failover can keep the true id.
	if wellFormed && !p.resends && (p.codec.Version < 10 || !strings.HasPrefix(h.SenderID, "ID:")) {
		return shown
	}
	return id
}

func (e *exporter) brokersID(m *message.Message) codec.MessageID {
	if sender := (message.ID{Run: m.ID.Run, Producer: m.ID.Producer}); sender != e.sender || e.producer.Kind == 0 {
		e.sender = sender
		e.producer = codec.ID{Kind: codec.TypeProducerID, Connection: string(sender.AppendConnection(nil)), Session: 1, Value: 1}
	}
	return codec.MessageID{Text: m.Head().SenderID, Producer: e.producer, Sequence: int64(m.ID.Sequence)}
}

// copyHash stands for what differs between the copies of one message. It is the same after a restart.
func copyHash(m *message.Message) int64 {
	var short [128]byte
	h, hash := m.Head(), fnv.New64a()
	subscriber, _ := h.Properties.Get(message.FailedSubscriber) // for dead letters that were stored without a Copy
	_, _ = hash.Write(pack.Text(h.Original.Append(m.To.Append(pack.Uint(short[:0], h.Copy))), subscriber.Text))
	return int64(hash.Sum64() & math.MaxInt64)
}
