package amqp

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"actormq/actors"
	"actormq/internal/base/body"
	"actormq/internal/base/body/amqpdata"
	"actormq/internal/base/message"
)

const (
	// originAnnotation and originProperty say where a dead letter was sent. A virtual topic's copy has the first.
	originAnnotation = "x-opt-original-destination"
	originProperty   = "originalDestination"
	qosProperty      = "ActiveMQ.MQTT.QoS"
)

// jmsTypes are the values of x-opt-jms-msg-type.
var jmsTypes = [...]int8{
	message.NoBody: 0, message.ObjectBody: 1, message.MapBody: 2, message.BytesBody: 3, message.StreamBody: 4, message.TextBody: 5,
}

// exportMessage encodes a delivery. The first piece is appended to b, and the others may share the message's bytes.
func exportMessage(b []byte, d *actors.Delivery, now func() int64) encoded {
	w, m := amqpdata.Writer{B: b}, d.Msg
	header := w.Fields(amqpdata.Header)
	w.Bool(m.Persistent)
	w.Ubyte(m.Priority)
	if m.Expires == 0 {
		w.Null()
	} else {
		w.Uint(uint32(min(max(m.Expires-now(), 1), math.MaxUint32)))
	}
	w.Bool(d.Earlier == 0 && !d.Returned)
	w.Uint(uint32(d.Earlier))
	w.Close(header)
	if m.Encoding == message.AMQPSections {
		return exportNative(&w, m)
	}
	return exportForeign(&w, m)
}

// exportNative passes on what an AMQP client sent.
func exportNative(w *amqpdata.Writer, m *message.Message) encoded {
	h := m.Head()
	var annotations, footer amqpdata.Value
	if len(h.Native) > 0 && message.Protocol(h.Native[0]) == message.AMQP {
		var rest []byte
		annotations, rest, _ = amqpdata.Parse(h.Native[1:]) // importMessage wrote it
		footer, _, _ = amqpdata.Parse(rest)
	}
	if !h.Original.IsZero() {
		w.Describe(amqpdata.MessageAnnotations)
		entries := w.Map()
		copyEntries(w, annotations, func(key amqpdata.Value) bool { return key.Is(originAnnotation) })
		writeOrigin(w, h)
		w.Close(entries)
	} else if !annotations.IsNull() {
		w.Describe(amqpdata.MessageAnnotations)
		w.Copy(annotations)
	}
	rest := m.Body
	if added := deadLetterProperties(h); added != nil || h.UserID != "" {
		if sections, err := amqpdata.ReadSections(m.Body); err == nil {
			rewriteBare(w, &sections, h.UserID, added)
			rest = sections.Body
		}
	}
	var tail amqpdata.Writer
	if !footer.IsNull() {
		tail.Describe(amqpdata.Footer)
		tail.Copy(footer)
	}
	return encoded{w.B, rest, tail.B}
}

func copyEntries(w *amqpdata.Writer, from amqpdata.Value, except func(key amqpdata.Value) bool) {
	for entries := from.Items(); entries.More(); {
		if key, v := entries.Next(), entries.Next(); !except(key) {
			w.Copy(key)
			w.Copy(v)
		}
	}
}

func writeOrigin(w *amqpdata.Writer, h *message.Headers) {
	if !h.Original.IsZero() {
		w.Symbol(originAnnotation)
		w.String(h.Original.String())
	}
}

// deadLetterProperties returns what the broker has to say of a dead letter, and nil for any other message.
func deadLetterProperties(h *message.Headers) (added message.Properties) {
	if h.Original.IsZero() {
		return nil
	}
	if _, dead := h.Properties.Get(message.FailureCause); !dead {
		return nil
	}
	for _, name := range [...]string{message.FailureCause, message.OriginalExpiration, message.FailedSubscriber} {
		if v, ok := h.Properties.Get(name); ok {
			added.Set(name, v)
		}
	}
	added.Set(originProperty, message.StringValue(h.Original.String()))
	return added
}

// content is the body of a message from another protocol.
type content struct {
	kind  message.BodyKind
	bytes []byte // of a map or a stream, its whole section
}

// serializedNull is null in Java's serialization. OpenWire sends no bytes for it, which AMQP's JMS clients cannot read.
var serializedNull = []byte{0xac, 0xed, 0, 5, 0x70}

// contentOf gives a malformed body as the bytes that came.
func contentOf(m *message.Message) content {
	c := content{kind: m.Kind}
	var err error
	if m.Kind == message.MapBody || m.Kind == message.StreamBody {
		c.bytes, err = body.Shared(m, body.AMQPForm, func() ([]byte, error) { return itemsSection(m) })
	} else {
		c.bytes, err = body.Bytes(m)
	}
	if err != nil {
		return content{kind: message.BytesBody, bytes: m.Body}
	}
	if c.kind == message.TextBody && !utf8.Valid(c.bytes) {
		c.kind = message.BytesBody
	}
	if c.kind == message.ObjectBody && len(c.bytes) == 0 {
		c.bytes = serializedNull
	}
	return c
}

func itemsSection(m *message.Message) ([]byte, error) {
	items, err := body.Items(m)
	section, kind := amqpdata.Sequence, message.List
	if m.Kind == message.MapBody {
		section, kind = amqpdata.AMQPValue, message.Map
	}
	w := amqpdata.Writer{B: make([]byte, 0, len(m.Body)+len(m.Body)/4)}
	w.Describe(section)
	w.Value(message.Value{Kind: kind, Items: items})
	return w.B, err
}

// exportForeign makes of another protocol's message what a JMS client would have sent over AMQP.
func exportForeign(w *amqpdata.Writer, m *message.Message) encoded {
	h, c := m.Head(), contentOf(m)
	w.Describe(amqpdata.MessageAnnotations)
	annotations := w.Map()
	w.Symbol(typeAnnotation)
	w.Byte(jmsTypes[c.kind])
	writeKind(w, destinationAnnotation, m.To)
	writeKind(w, replyToAnnotation, h.ReplyTo)
	writeOrigin(w, h)
	w.Close(annotations)
	writeProperties(w, m, c.kind)
	if properties := applicationProperties(m); len(properties) > 0 {
		w.Describe(amqpdata.ApplicationProperties)
		w.Value(message.Value{Kind: message.Map, Items: properties})
	}
	if body.IsNullText(m) {
		c.kind = message.NoBody
	}
	switch c.kind {
	case message.TextBody:
		w.Describe(amqpdata.AMQPValue)
		w.BeginString(len(c.bytes))
	case message.MapBody, message.StreamBody:
	case message.NoBody:
		w.Describe(amqpdata.AMQPValue)
		w.Null()
		c.bytes = nil
	default:
		w.Describe(amqpdata.Data)
		w.BeginBinary(len(c.bytes))
	}
	return encoded{w.B, c.bytes}
}

func writeKind(w *amqpdata.Writer, annotation string, to message.Destination) {
	for i, k := range destinationKinds {
		if k.kind == to.Kind {
			w.Symbol(annotation)
			w.Byte(int8(i))
		}
	}
}

func writeProperties(w *amqpdata.Writer, m *message.Message, kind message.BodyKind) {
	h := m.Head()
	encoding, _ := h.Properties.Get(contentEncodingProperty)
	replyToGroup, _ := h.Properties.Get(replyToGroupProperty)
	contentType := asciiOnly(h.ContentType)
	switch kind {
	case message.ObjectBody:
		contentType = javaObjectType
	case message.BytesBody:
		contentType = cmp.Or(contentType, bytesType)
	}
	fields := w.Fields(amqpdata.Properties)
	writeID(w, m.PublicID())
	if h.UserID == "" {
		w.Null()
	} else {
		w.Binary([]byte(h.UserID))
	}
	w.String(m.To.String())
	w.OptionalString(h.Type)
	w.OptionalString(h.ReplyTo.String())
	writeID(w, h.CorrelationID)
	optionalSymbol(w, contentType)
	optionalSymbol(w, asciiOnly(encoding.String()))
	w.Timestamp(m.Expires)
	w.Timestamp(m.Timestamp)
	w.OptionalString(h.GroupID)
	if h.GroupSequence == 0 {
		w.Null()
	} else {
		w.Uint(uint32(h.GroupSequence))
	}
	w.OptionalString(replyToGroup.String())
	w.Close(fields)
}

// asciiOnly drops text that cannot be a symbol.
func asciiOnly(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII }) {
		return ""
	}
	return text
}

// applicationProperties gives lists and maps as text, since that section holds only simple values (3.2.5).
func applicationProperties(m *message.Message) message.Properties {
	h := m.Head()
	properties := slices.Concat(deadLetterProperties(h), h.Properties)
	properties.Delete(contentEncodingProperty, replyToGroupProperty)
	for i, p := range properties {
		if p.Value.Kind == message.List || p.Value.Kind == message.Map {
			properties[i].Value = message.StringValue(p.Value.String())
		}
	}
	if m.FromMQTT {
		properties.Set(qosProperty, message.Value{Kind: message.Int, Int: int64(m.QoS)})
	}
	return properties
}
