package openwire

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"actormq/actors"
	"actormq/connectors/openwire/codec"
	"actormq/internal/base/body/javadata"
	"actormq/internal/base/message"
	"actormq/internal/base/pack"
)

// producer is one that has a destination of its own, or a window. The others take no memory.
type producer struct {
	listed   bool // the core knows of it
	windowed bool // it needs ProducerAcks
}

// maxProducers bounds those on one connection. Past it, only one with a window is refused.
const maxProducers = 65_536

// windowOverheadBytes is what the client charges to its window for a message, beside its content and properties.
const windowOverheadBytes = 1024

// Properties that stand for fields of the envelope.
const (
	retainProperty      = "ActiveMQ.Retain"
	retainedProperty    = "ActiveMQ.Retained"
	retryProperty       = "redeliveryDelay"
	qosProperty         = "ActiveMQ.MQTT.QoS"
	contentTypeProperty = "content-type"
)

func (p *protocol) addProducer(info *codec.ProducerInfo) error {
	if !info.To.IsZero() {
		for _, to := range info.To.Parts() {
			if err := p.client.CheckSend(to); err != nil {
				return err
			}
		}
	}
	added := producer{listed: !info.To.IsZero(), windowed: info.WindowBytes > 0}
	if full := len(p.producers) >= maxProducers; full && added.windowed {
		return fmt.Errorf("%w: a connection with %d producers may have no more with a window", actors.ErrQuota, maxProducers)
	} else if full || added == (producer{}) {
		return nil
	}
	key := endpointOf(info.Producer)
	if p.producers[key] = added; added.listed {
		p.client.AddProducer(p.producerName(key), info.To.Parts())
	}
	return nil
}

func (p *protocol) removeProducer(key endpoint) {
	if p.producers[key].listed {
		p.client.RemoveProducer(p.producerName(key))
	}
	delete(p.producers, key)
}

func (p *protocol) producerName(key endpoint) string {
	return string(codec.ID{Connection: p.id.Connection, Session: key.session, Value: key.value}.Append(nil))
}

var errLargeMessage = fmt.Errorf("%w: a message may have %d bytes", actors.ErrQuota, message.MaxBytes)

func (p *protocol) send(in *codec.Message) {
	request := p.sendRequest(in, len(in.Content)+len(in.Properties))
	var err error
	if request.Msg, err = importMessage(in, p.conn.Keep); err == nil {
		request.Msg.To, request.Also = in.To.Split()
		if p.mayRepeat(in) {
			request.Origin, request.Sequence = origin(in.ID, request.Msg.Headers.SenderID), uint64(in.ID.Sequence)
		}
	}
	p.publish(in, request, err)
}

// Refuse implements conn.Refuser.
func (p *protocol) Refuse(start []byte, cause error) (frameBytes int) {
	defer p.codec.Release()
	in, ok := p.codec.DecodeStart(start)
	if !ok {
		return 0
	}
	frameBytes, _ = codec.FrameSize(start, largestFrameBytes) // Read has checked it
	request := p.sendRequest(in, min(frameBytes, largestFrameBytes-windowOverheadBytes))
	if in.Persistent = true; in.Transaction.Kind != 0 || !p.mayRepeat(in) { // its delivery mode is yet to come
		p.publish(in, request, cause)
		return frameBytes
	}
	// The core has to know of the refusal, or it would take a resend for a repeat once it has accepted a later send.
	request.Msg, request.Err = new(message.Message), cause
	request.Msg.To, request.Also = in.To.Split()
	request.Origin, request.Sequence = origin(in.ID, in.ID.String()), uint64(in.ID.Sequence)
	p.client.Publish(request)
	return frameBytes
}

// sendRequest returns a request that will answer a message of this size as its producer expects.
func (p *protocol) sendRequest(in *codec.Message, bytes int) actors.Send {
	header := in.Header
	switch {
	case header.ResponseRequired:
		return actors.Send{Done: func(err error) { p.answerOrClose(header, err) }}
	case p.producers[endpointOf(in.ID.Producer)].windowed:
		ack := &codec.ProducerAck{Producer: in.ID.Producer, Bytes: int32(windowOverheadBytes + bytes)}
		return actors.Send{Done: func(err error) {
			p.answerOrClose(header, err)
			p.write(ack)
		}}
	}
	return actors.Send{Done: p.sendFailed, OnlyErrors: true}
}

// publish passes a request on or, given an error, refuses it.
func (p *protocol) publish(in *codec.Message, request actors.Send, err error) {
	if err = p.client.Refused(actors.Sending, in.To, err); in.Transaction.Kind != 0 {
		err = p.sendWithin(in.Transaction, request, err)
	} else if err == nil {
		p.client.Publish(request)
		return
	}
	if err != nil || !request.OnlyErrors {
		request.Done(err)
	}
}

// mayRepeat reports whether the send has to be told from a repeat of itself. Any connection may join an XA branch and send again.
func (p *protocol) mayRepeat(in *codec.Message) bool {
	switch {
	case in.ID.Producer.Kind == 0 || in.ID.Sequence <= 0:
		return false
	case in.Transaction.Kind != 0:
		return in.Transaction.Kind == codec.TypeXATransactionID
	}
	return p.resends && in.Persistent && in.ID.Text == ""
}

// origin names a message's producer. It is cut from shown, the id's text, where that saves an allocation.
func origin(id codec.MessageID, shown string) string {
	if id.Text != "" {
		return string(id.Producer.Append(nil))
	}
	return shown[:strings.LastIndexByte(shown, ':')]
}

var bodyKinds = map[codec.Type]message.BodyKind{
	codec.TypeMessage: message.NoBody, codec.TypeBlobMessage: message.NoBody, codec.TypeBytesMessage: message.BytesBody,
	codec.TypeMapMessage: message.MapBody, codec.TypeObjectMessage: message.ObjectBody,
	codec.TypeStreamMessage: message.StreamBody, codec.TypeTextMessage: message.TextBody,
}

// importMessage copies a message into the envelope, all but its destination.
// Its user and original destination are left out: only the broker says who sent it, and where a dead letter came from.
func importMessage(in *codec.Message, keep func([]byte) []byte) (*message.Message, error) {
	if len(in.Content)+len(in.Properties) > message.MaxBytes {
		return nil, errLargeMessage
	}
	properties, err := readProperties(in.Properties)
	if err != nil {
		return nil, err
	}
	both := &struct { // one allocation
		message.Message
		headers message.Headers
	}{
		message.Message{
			Timestamp: in.Timestamp, Expires: max(0, in.Expires), Persistent: in.Persistent, QoS: 1,
			Priority: uint8(min(max(int8(in.Priority), 0), 9)), Kind: bodyKinds[in.Kind],
		},
		message.Headers{
			CorrelationID: in.CorrelationID, ReplyTo: in.ReplyTo, Type: in.JMSType,
			GroupID: in.GroupID, GroupSequence: in.GroupSequence, Properties: properties,
		},
	}
	m := &both.Message
	if m.Headers = &both.headers; in.ID.Producer.Kind != 0 {
		m.Headers.SenderID = in.ID.String()
	}
	if in.ID.Text != "" {
		m.Headers.Native = aliasMark
	}
	importBody(m, in, keep)
	if len(properties) > 0 {
		liftProperties(m)
	}
	return m, nil
}

func readProperties(b []byte) (message.Properties, error) {
	if count := javadata.NewReader(b).Int32(); count > message.MaxProperties {
		return nil, fmt.Errorf("%w: %d properties, and the limit is %d", errMalformed, count, message.MaxProperties)
	}
	properties, err := javadata.ReadMap(b)
	if err != nil {
		return nil, fmt.Errorf("%w: properties: %w", errMalformed, err)
	}
	return properties, nil
}

// blobMark starts the Native headers of a blob message. Its URL and MIME type follow.
var blobMark = []byte{byte(message.OpenWire), byte(codec.TypeBlobMessage)}

// importBody stores a body as Plain where that takes no conversion, so that every protocol can read it for free.
func importBody(m *message.Message, in *codec.Message, keep func([]byte) []byte) {
	content := in.Content
	switch {
	case in.Kind == codec.TypeBlobMessage:
		m.Headers.Native = pack.Text(pack.Text(bytes.Clone(blobMark), in.Blob.URL), in.Blob.MimeType)
		return
	case m.Kind == message.NoBody:
		return
	case in.Compressed && len(content) > 0:
		m.Encoding = message.OpenWireZlib
	case m.Kind == message.BytesBody || m.Kind == message.ObjectBody:
	default:
		r := javadata.NewReader(content)
		if text := r.Block(); m.Kind == message.TextBody && r.Err() == nil && utf8.Valid(text) {
			content = text
		} else {
			m.Encoding = message.OpenWireData
		}
	}
	if content != nil {
		m.Body = keep(content)
	}
}

// liftProperties moves what the envelope has a field for out of the properties.
func liftProperties(m *message.Message) {
	properties := &m.Headers.Properties
	if value, ok := properties.Get(retainProperty); ok {
		m.Retain = value.String() == "true"
	}
	if value, ok := properties.Get(qosProperty); ok {
		if qos, err := strconv.ParseUint(value.String(), 10, 8); err == nil {
			m.QoS = uint8(min(qos, 2))
		}
	}
	if value, _ := properties.Get(contentTypeProperty); value.Kind == message.String && value.Text != "" {
		m.Headers.ContentType = value.Text
		properties.Delete(contentTypeProperty)
	}
	properties.Delete(retainProperty, retainedProperty) // a forwarded message is not a retained one
}
