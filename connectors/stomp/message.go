package stomp

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"actormq/actors"
	"actormq/internal/base/body"
	"actormq/internal/base/message"
)

const qosHeader = "ActiveMQ.MQTT.QoS"

// isReserved reports whether a header is the broker's to write. No property of that name travels.
func isReserved(name string) bool {
	switch name {
	case "", "destination", "message-id", "subscription", "ack", "redelivered", "receipt", "transaction", "content-length",
		"persistent", "priority", "expires", "timestamp", "JMSXGroupID", "JMSXUserID", "ActiveMQ.Retained":
		return true
	}
	return false
}

func (p *protocol) send(f *frame) error {
	text, err := f.require("destination")
	if err != nil {
		return err
	}
	tx, err := p.transactionOf(f)
	if err != nil {
		return err
	}
	var send actors.Send
	if send.Msg, err = p.readMessage(f); err != nil {
		return err
	}
	if send.Msg.To, send.Also, err = p.names.parseList(p.client, text); err != nil {
		return err
	}
	if tx != nil {
		if err = tx.Publish(p.client, send); err == nil {
			p.confirm(f)
		}
		return err
	}
	done, wantsReceipt := p.outcome(f)
	send.Done, send.OnlyErrors = done, !wantsReceipt
	p.client.Publish(send)
	return nil
}

// readMessage copies a SEND into an envelope.
func (p *protocol) readMessage(f *frame) (*message.Message, error) {
	m := &message.Message{Body: p.conn.Keep(f.body), QoS: 1, Priority: message.DefaultPriority}
	_, sized := f.lookup("content-length")
	if kind := f.get("amq-msg-type"); (kind == "text" || kind != "bytes" && !sized) && utf8.Valid(m.Body) {
		m.Kind = message.TextBody
	}
	for i, h := range f.headers {
		if slices.ContainsFunc(f.headers[:i], func(earlier header) bool { return earlier.name == h.name }) {
			continue
		}
		if err := p.readHeader(m, h); err != nil {
			return nil, err
		}
	}
	return m, nil
}

func (p *protocol) readHeader(m *message.Message, h header) (err error) {
	var n int64
	switch h.name {
	case "persistent":
		m.Persistent = isTrue(h.value)
	case "priority":
		n, err = h.number(32)
		m.Priority = uint8(min(max(n, 0), 9))
	case "expires":
		m.Expires, err = h.number(64)
	case "timestamp":
		m.Timestamp, err = h.number(64)
	case "correlation-id", "JMSCorrelationID":
		m.Edit().CorrelationID = parseCorrelationID(h.value)
	case "reply-to":
		if h.value != "" {
			m.Edit().ReplyTo, err = p.names.parse(p.client, h.value)
		}
	case "type", "JMSType":
		m.Edit().Type = strings.Clone(h.value)
	case "content-type":
		m.Edit().ContentType = strings.Clone(h.value)
	case "JMSXGroupID":
		m.Edit().GroupID = strings.Clone(h.value)
	case "JMSXGroupSeq":
		n, err = h.number(32)
		m.Edit().GroupSequence = int32(n)
	case "ActiveMQ.Retain":
		m.Retain = isTrue(h.value)
	case qosHeader:
		if n, err = h.number(8); err != nil || n < 0 || n > 2 {
			return fmt.Errorf("%s is not 0, 1 or 2", qosHeader)
		}
		m.QoS = uint8(n)
		fallthrough
	default:
		if !isReserved(h.name) {
			property := message.Property{Name: strings.Clone(h.name), Value: message.StringValue(strings.Clone(h.value))}
			m.Edit().Properties = append(m.Edit().Properties, property)
		}
	}
	return err
}

func (h header) number(bits int) (int64, error) {
	n, err := strconv.ParseInt(strings.TrimSpace(h.value), 10, bits)
	if err != nil {
		return 0, fmt.Errorf("%s is not a whole number of %d bits", h.name, bits)
	}
	return n, nil
}

// binaryPrefix marks a correlation id that no header can carry, such as MQTT's
// correlation data. Hex digits follow, and a reply that repeats them gets the bytes back.
const binaryPrefix = "binary:"

func formatCorrelationID(id string) string {
	if utf8.ValidString(id) && strings.IndexByte(id, 0) < 0 {
		return id
	}
	return binaryPrefix + hex.EncodeToString([]byte(id))
}

func parseCorrelationID(text string) string {
	if digits, ok := strings.CutPrefix(text, binaryPrefix); ok {
		if id, err := hex.DecodeString(digits); err == nil && formatCorrelationID(string(id)) == text {
			return string(id)
		}
	}
	return strings.Clone(text)
}

// writeMessage sends a MESSAGE.
func (p *protocol) writeMessage(s *subscription, d *actors.Delivery) {
	m, content := d.Msg, body.Shown(d.Msg)
	e := startFrame(p.conn.Out, p.version, "MESSAGE")
	p.names.write(&e, "destination", m.To)
	var scratch [64]byte
	if id := m.Head().SenderID; id != "" {
		e.header("message-id", id)
	} else {
		e.prefixed("message-id", "", string(m.ID.Append(scratch[:0])))
	}
	e.optional("subscription", s.id)
	if s.mode != autoAck && p.version == v12 {
		e.out = append(appendAckID(append(e.out, "ack:"...), s.number, d.Tag), '\n')
	}
	e.number("timestamp", m.Timestamp)
	e.number("expires", m.Expires)
	e.number("priority", int64(m.Priority))
	e.flag("persistent", m.Persistent)
	e.flag("redelivered", d.Earlier > 0)
	e.flag("ActiveMQ.Retained", d.Retained)
	if m.FromMQTT {
		e.number(qosHeader, int64(m.QoS))
	}
	// As from ActiveMQ, text has no content-length: that is how a client tells it from bytes.
	if m.Kind != message.TextBody && m.Kind != message.NoBody || bytes.IndexByte(content, 0) >= 0 {
		e.number("content-length", int64(len(content)))
	}
	if m.Headers != nil {
		p.writeHeaders(&e, m.Headers, s.browser)
	}
	if (m.Kind == message.MapBody || m.Kind == message.StreamBody) && m.Head().ContentType == "" {
		e.header("content-type", "application/json")
	}
	p.conn.Out = append(p.conn.AppendBody(append(e.out, '\n'), content), frameEnd...)
}

func (p *protocol) writeHeaders(e *encoder, h *message.Headers, browsing bool) {
	e.optional("correlation-id", formatCorrelationID(h.CorrelationID))
	p.names.write(e, "reply-to", h.ReplyTo)
	p.names.write(e, "original-destination", h.Original)
	e.optional("type", h.Type)
	e.optional("content-type", h.ContentType)
	e.optional("JMSXUserID", h.UserID)
	for i := range h.Properties {
		if name := h.Properties[i].Name; !isReserved(name) && (name != "browser" || !browsing) {
			e.header(name, h.Properties[i].Value.String())
		}
	}
}
