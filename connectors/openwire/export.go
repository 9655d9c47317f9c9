package openwire

import (
	"bytes"
	"cmp"
	"slices"

	"actormq/actors"
	"actormq/connectors/openwire/codec"
	"actormq/internal/base/body"
	"actormq/internal/base/body/javadata"
	"actormq/internal/base/message"
	"actormq/internal/base/pack"
)

// keptScratchBytes is the largest buffer that a connection keeps between messages.
const keptScratchBytes = 4 << 10

// exporter turns envelopes into dispatches, reusing its memory.
type exporter struct {
	dispatch            codec.MessageDispatch
	content, properties []byte
	// producer names the last sender that did not speak OpenWire, which was sender.
	producer codec.ID
	sender   message.ID
}

var messageTypes = [...]codec.Type{
	message.BytesBody: codec.TypeBytesMessage, message.TextBody: codec.TypeTextMessage, message.MapBody: codec.TypeMapMessage,
	message.StreamBody: codec.TypeStreamMessage, message.ObjectBody: codec.TypeObjectMessage, message.NoBody: codec.TypeMessage,
}

// fill describes a delivery. What it returns is valid until release.
func (e *exporter) fill(d *actors.Delivery, id codec.MessageID, dialect javadata.Dialect) *codec.MessageDispatch {
	m, h := d.Msg, d.Msg.Head()
	e.dispatch = codec.MessageDispatch{Redeliveries: int32(d.Earlier), Message: headersOf(m, id)}
	out := &e.dispatch.Message
	out.FirstOfGroup, out.TimeIn, out.TimeOut = d.FirstOfGroup, cmp.Or(d.Arrived, d.Now), d.Now
	if err := e.fillContent(out, m, dialect); err != nil { // malformed: the consumer gets the bytes as they came
		out.Kind, out.Content = codec.TypeBytesMessage, m.Body
	}
	if properties := shownProperties(d); len(properties) > 0 {
		e.properties = javadata.AppendMap(e.properties[:0], properties, dialect)
		out.Properties = e.properties
	}
	if rest, isBlob := bytes.CutPrefix(h.Native, blobMark); isBlob {
		r := pack.NewReader(rest)
		out.Kind, out.Blob = codec.TypeBlobMessage, codec.Blob{URL: r.Text(), MimeType: r.Text()}
	}
	if m.IsAdvisory() {
		out.Data = subjectOf(m, dialect)
	}
	return &e.dispatch
}

func headersOf(m *message.Message, id codec.MessageID) codec.Message {
	h := m.Head()
	return codec.Message{
		Kind: messageTypes[m.Kind], ID: id, To: readable(m.To), Original: readable(h.Original), ReplyTo: readable(h.ReplyTo),
		GroupID: h.GroupID, GroupSequence: h.GroupSequence, CorrelationID: h.CorrelationID, JMSType: h.Type, UserID: h.UserID,
		Persistent: m.Persistent, Priority: m.Priority, Timestamp: m.Timestamp, Expires: m.Expires,
	}
}

func (e *exporter) release() {
	e.dispatch.Message = codec.Message{}
	if cap(e.content)+cap(e.properties) > keptScratchBytes {
		e.content, e.properties = nil, nil
	}
}

func (e *exporter) fillContent(out *codec.Message, m *message.Message, dialect javadata.Dialect) error {
	asItCame := m.Encoding == message.OpenWireData || m.Encoding == message.OpenWireZlib
	switch {
	case m.Kind == message.NoBody || !asItCame && body.IsNullText(m):
		return nil
	case asItCame && (dialect == javadata.ModifiedUTF8 || !misread(m)):
		if len(m.Body) > 0 {
			out.Content, out.Compressed = m.Body, m.Encoding == message.OpenWireZlib
		}
		return nil
	case m.Kind == message.MapBody || m.Kind == message.StreamBody:
		return e.convert(out, m, dialect, func(b []byte) ([]byte, error) {
			items, err := body.Items(m)
			if m.Kind == message.MapBody {
				return javadata.AppendMap(b, items, dialect), err
			}
			return javadata.AppendStream(b, items), err
		})
	}
	content, err := body.Bytes(m)
	switch {
	case err != nil || m.Kind != message.TextBody:
		out.Content = content
		return err
	case javadata.IsModified(content):
		out.Content, out.BareText = content, true
		return nil
	}
	return e.convert(out, m, dialect, func(b []byte) ([]byte, error) { return javadata.AppendLongText(b, content), nil })
}

// convert fills in content that has to be made. A large one is shared, and release will not keep it as scratch.
func (e *exporter) convert(out *codec.Message, m *message.Message, dialect javadata.Dialect, appendTo func([]byte) ([]byte, error)) (err error) {
	e.content, err = body.Shared(m, body.OpenWireForm(dialect), func() ([]byte, error) { return appendTo(e.content[:0]) })
	out.Content = e.content
	return err
}

// misread reports whether the body is a map with a string that the Java client wrote and cannot read back.
func misread(m *message.Message) bool {
	// Each of those strings has one of two bytes, which spares reading most maps.
	if m.Kind != message.MapBody || m.Encoding == message.OpenWireData && bytes.IndexByte(m.Body, 0xc0) < 0 && bytes.IndexByte(m.Body, 0xed) < 0 {
		return false
	}
	items, err := body.Items(m)
	return err == nil && javadata.DependsOnDialect(items)
}

// shownProperties adds what JMS has no header for.
func shownProperties(d *actors.Delivery) message.Properties {
	m, h := d.Msg, d.Msg.Head()
	properties := slices.Clip(h.Properties)
	if h.ContentType != "" {
		properties = append(properties, message.Property{Name: contentTypeProperty, Value: message.StringValue(h.ContentType)})
	}
	if m.FromMQTT {
		properties = append(properties, message.Property{Name: qosProperty, Value: message.Value{Kind: message.Int, Int: int64(m.QoS)}})
	}
	// Without this property, a client in a transaction rejects a retry unseen once the count is past its own maximumRedeliveries.
	if d.RetryMillis != 0 {
		properties = slices.Clone(properties)
		properties.Delete(retryProperty)
		properties = append(properties, message.Property{Name: retryProperty, Value: message.LongValue(d.RetryMillis)})
	}
	if d.Retained {
		properties = append(properties, message.Property{Name: retainedProperty, Value: message.BoolValue(true)})
	}
	return properties
}
