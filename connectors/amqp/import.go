package amqp

import (
	"cmp"
	"mime"
	"slices"
	"strings"
	"unicode/utf8"

	"actormq/internal/base/body/amqpdata"
	"actormq/internal/base/message"
)

// Names from the AMQP JMS mapping.
const (
	typeAnnotation         = "x-opt-jms-msg-type"
	destinationAnnotation  = "x-opt-jms-dest"
	replyToAnnotation      = "x-opt-jms-reply-to"
	deliveryTimeAnnotation = "x-opt-delivery-time"

	contentEncodingProperty = "JMS_AMQP_CONTENT_ENCODING"
	replyToGroupProperty    = "JMS_AMQP_REPLY_TO_GROUP_ID"
	groupProperty           = "JMSXGroupID"

	javaObjectType = "application/x-java-serialized-object"
	bytesType      = "application/octet-stream"
)

// scheduleAnnotations are ActiveMQ's, and the properties that they stand for.
var scheduleAnnotations = map[string]string{
	"x-opt-delivery-delay": message.ScheduledDelay, "x-opt-delivery-period": message.ScheduledPeriod,
	"x-opt-delivery-repeat": message.ScheduledRepeat, "x-opt-delivery-cron": message.ScheduledCron,
}

// importMessage keeps the bare message as it came, and shows what it says in the envelope.
// Without a destination, the message's own "to" counts. now gives the time in epoch ms, and keep makes bytes the message's own.
func importMessage(payload []byte, to message.Destination, now func() int64, keep func([]byte) []byte) (*message.Message, error) {
	sections, err := amqpdata.ReadSections(payload)
	if err != nil {
		return nil, fail(decodeError, "malformed message: %v", err)
	}
	header := sections.Header.Items()
	m := &message.Message{
		To: to, Encoding: message.AMQPSections, QoS: 1,
		Persistent: header.Bool(), Priority: uint8(min(header.Uint(message.DefaultPriority), 9)),
	}
	if ttl := header.Uint(0); ttl > 0 {
		m.Expires = now() + int64(ttl)
	}
	if err := cmp.Or(malformed("header", &header), liftApplicationProperties(m, &sections), liftProperties(m, &sections)); err != nil {
		return nil, err
	}
	if !sections.Annotations.IsNull() || !sections.Footer.IsNull() {
		liftSchedule(m, sections.Annotations, now)
		w := amqpdata.Writer{B: []byte{byte(message.AMQP)}}
		w.Copy(sections.Annotations)
		w.Copy(sections.Footer)
		m.Edit().Native = w.B
	}
	m.Kind = bodyKind(&sections, m.Head().ContentType)
	if claimsUser(&sections, m.Head()) {
		var w amqpdata.Writer
		rewriteBare(&w, &sections, "", nil)
		m.Body = slices.Concat(w.B, sections.Body)
	} else {
		m.Body = keep(sections.Bare)
	}
	return m, nil
}

func liftApplicationProperties(m *message.Message, sections *amqpdata.Sections) error {
	if sections.ApplicationProperties.IsNull() {
		return nil
	}
	h, converter := m.Edit(), amqpdata.Converter{Limit: message.MaxProperties}
	if h.Properties = converter.Append(nil, sections.ApplicationProperties); converter.Err() != nil {
		return fail(limitExceeded, "a message may have %d application properties", message.MaxProperties)
	}
	if group, ok := h.Properties.Get(groupProperty); ok {
		h.GroupID = group.String()
		h.Properties.Delete(groupProperty)
	}
	return nil
}

func liftProperties(m *message.Message, sections *amqpdata.Sections) error {
	if sections.Properties.IsNull() {
		return nil
	}
	h, fields := m.Edit(), sections.Properties.Items()
	h.SenderID = jmsMessageID(fields.Of(amqpdata.Ubyte, amqpdata.Symbol))
	fields.Bytes() // the user id, which is only a claim
	if to := fields.Bytes(); m.To.IsZero() {
		m.To = addressed(string(to), sections.Annotations.Get(destinationAnnotation))
	}
	h.Type = fields.Text()
	h.ReplyTo = addressed(fields.Text(), sections.Annotations.Get(replyToAnnotation))
	h.CorrelationID = jmsCorrelationID(fields.Of(amqpdata.Ubyte, amqpdata.Symbol))
	h.ContentType = fields.Text()
	if encoding := fields.Text(); encoding != "" {
		h.Properties.Set(contentEncodingProperty, message.StringValue(encoding))
	}
	if expires := fields.Timestamp(); expires > 0 && (m.Expires == 0 || expires < m.Expires) {
		m.Expires = expires
	}
	m.Timestamp = max(fields.Timestamp(), 0)
	h.GroupID, h.GroupSequence = cmp.Or(fields.Text(), h.GroupID), int32(fields.Uint(0))
	if group := fields.Text(); group != "" {
		h.Properties.Set(replyToGroupProperty, message.StringValue(group))
	}
	return malformed("properties", &fields)
}

// addressed reads an address in a message. A bare name is of the kind that its annotation gives.
func addressed(address string, annotation amqpdata.Value) message.Destination {
	if address == "" {
		return message.Destination{}
	}
	index, _ := annotation.Integer()
	if index < 0 || index >= int64(len(destinationKinds)) {
		index = 0
	}
	return message.ParseDestination(address, destinationKinds[index].kind)
}

func liftSchedule(m *message.Message, annotations amqpdata.Value, now func() int64) {
	for entries := annotations.Items(); entries.More(); {
		key, v := entries.Next(), entries.Next()
		if name, ok := scheduleAnnotations[string(key.Bytes())]; ok && !v.IsNull() {
			m.Edit().Properties.Set(name, new(amqpdata.Converter).Value(v))
		} else if at, ok := v.Integer(); ok && key.Is(deliveryTimeAnnotation) && at > now() {
			m.Edit().Properties.Set(message.ScheduledDelay, message.LongValue(max(at-now(), 0)))
		}
	}
}

// bodyKind says which JMS message the body makes.
func bodyKind(sections *amqpdata.Sections, contentType string) message.BodyKind {
	switch sections.BodyKind {
	case amqpdata.Sequence:
		return message.StreamBody
	case amqpdata.Data:
		if contentType == javaObjectType {
			return message.ObjectBody
		}
		if isText(contentType) && isUTF8(sections) {
			return message.TextBody
		}
		return message.BytesBody
	}
	switch sections.FirstBodyValue().Type() {
	case amqpdata.Null:
		if kind, _ := sections.Annotations.Get(typeAnnotation).Integer(); kind == int64(jmsTypes[message.TextBody]) {
			return message.TextBody
		}
		return message.NoBody
	case amqpdata.Binary:
		return message.BytesBody
	case amqpdata.Map:
		return message.MapBody
	case amqpdata.List, amqpdata.Array:
		return message.StreamBody
	}
	return message.TextBody
}

// isText reports whether a content type stands for text in UTF-8.
func isText(contentType string) bool {
	if contentType == "" || contentType == bytesType {
		return false
	}
	media, parameters, err := mime.ParseMediaType(contentType)
	if charset := strings.ToLower(parameters["charset"]); err != nil || charset != "" && charset != "utf-8" && charset != "us-ascii" {
		return false
	}
	kind, subtype, _ := strings.Cut(media, "/")
	switch subtype[strings.LastIndexByte(subtype, '+')+1:] {
	case "json", "xml", "xml-dtd", "javascript", "ecmascript":
		return kind == "application" || kind == "text"
	}
	return kind == "text"
}

func isUTF8(sections *amqpdata.Sections) bool {
	for v := range sections.BodyValues() {
		if !utf8.Valid(v.Bytes()) {
			return false
		}
	}
	return true
}
