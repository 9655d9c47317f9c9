package admin

import (
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"maps"
	"math"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"actormq/actors"
	"actormq/internal/base/body"
	"actormq/internal/base/message"
	"actormq/internal/server/address"
)

// Headers are what a Message and a NewMessage have in common.
type Headers struct {
	CorrelationID string `json:"correlation_id"`
	ReplyTo       string `json:"reply_to"`
	Type          string `json:"type"`
	ContentType   string `json:"content_type"`
	GroupID       string `json:"group_id"`
}

// Body is a message's body in JSON.
type Body struct {
	Text     string `json:"body"`
	Encoding string `json:"body_encoding"` // utf-8 or base64; a sender may also give hex
}

// NewBody uses base64 only for what is not UTF-8.
func NewBody(data []byte) Body {
	if utf8.Valid(data) {
		return Body{string(data), "utf-8"}
	}
	return Body{base64.StdEncoding.EncodeToString(data), "base64"}
}

// Bytes undoes NewBody.
func (b Body) Bytes() ([]byte, error) {
	switch b.Encoding {
	case "", "utf-8":
		return []byte(b.Text), nil
	case "base64":
		data, err := base64.StdEncoding.DecodeString(b.Text)
		if err != nil {
			return nil, failure(http.StatusBadRequest, "the body is not base64: %v", err)
		}
		return data, nil
	case "hex":
		data, err := hex.DecodeString(strings.Join(strings.Fields(b.Text), ""))
		if err != nil {
			return nil, failure(http.StatusBadRequest, "the body is not pairs of hex digits: %v", strings.TrimPrefix(err.Error(), "encoding/hex: "))
		}
		return data, nil
	}
	return nil, failure(http.StatusBadRequest, "body_encoding must be utf-8, base64 or hex")
}

// Message is a message as operators see it.
type Message struct {
	Group       string `json:"group,omitempty"`
	ID          string `json:"id"`
	Position    string `json:"position"`
	Destination string `json:"destination"`
	Timestamp   int64  `json:"timestamp"`
	Arrived     int64  `json:"arrived"`
	Expires     int64  `json:"expires"`
	Persistent  bool   `json:"persistent"`
	Priority    uint8  `json:"priority"`
	QoS         uint8  `json:"qos"`
	Retained    bool   `json:"retained"`
	Deliveries  int    `json:"deliveries"`
	DeliveredTo string `json:"delivered_to"`
	Headers
	UserID         string               `json:"user_id"`
	Origin         string               `json:"origin"`
	Failure        string               `json:"failure"`
	FailureSummary string               `json:"failure_summary"`
	Schedule       *actors.ScheduleInfo `json:"schedule,omitempty"`
	Properties     []Property           `json:"properties"`
	BodyKind       string               `json:"body_kind"`
	BodyBytes      int                  `json:"body_bytes"`
	Body
	Truncated bool `json:"truncated"`
}

// Property is one of a Message's properties.
type Property struct {
	Name  string `json:"name"`
	Type  string `json:"type"`
	Value string `json:"value"`
}

var bodyKinds = map[message.BodyKind]string{
	message.BytesBody: "bytes", message.TextBody: "text", message.MapBody: "map",
	message.StreamBody: "stream", message.ObjectBody: "object", message.NoBody: "none",
}

var valueKinds = map[message.ValueKind]string{
	message.Null: "null", message.Bool: "boolean", message.Byte: "byte", message.Short: "short", message.Int: "int",
	message.Long: "long", message.Char: "char", message.Float: "float", message.Double: "double",
	message.String: "string", message.Bytes: "bytes", message.List: "list", message.Map: "map",
}

// describe includes at most bodyBytes of the body.
func describe(s actors.Stored, bodyBytes int) Message {
	m, head, data := s.Msg, s.Msg.Head(), body.Shown(s.Msg)
	failure, _ := head.Properties.Get(message.FailureCause)
	shown := Message{
		ID: m.PublicID(), Position: s.Position, Destination: m.To.String(), Timestamp: m.Timestamp, Arrived: s.Arrived, Expires: m.Expires,
		Persistent: m.Persistent, Priority: m.Priority, QoS: m.QoS, Retained: m.Retain, Deliveries: s.Deliveries, DeliveredTo: s.DeliveredTo,
		Headers: Headers{head.CorrelationID, head.ReplyTo.String(), head.Type, head.ContentType, head.GroupID},
		UserID:  head.UserID, Origin: head.Original.String(), Failure: failure.String(), Properties: []Property{},
		FailureSummary: summarize(failure.String()), Schedule: s.Schedule,
		BodyKind: bodyKinds[m.Kind], BodyBytes: len(data), Truncated: len(data) > bodyBytes,
	}
	for _, p := range head.Properties {
		shown.Properties = append(shown.Properties, Property{p.Name, valueKinds[p.Value.Kind], p.Value.String()})
	}
	if shown.Truncated { // text is cut between characters, so that it stays text
		end := bodyBytes
		for end > 0 && end > bodyBytes-utf8.UTFMax+1 && !utf8.RuneStart(data[end]) {
			end--
		}
		if data = data[:bodyBytes]; utf8.Valid(data[:end]) {
			data = data[:end]
		}
	}
	shown.Body = NewBody(data)
	return shown
}

// redeliveryLimit is how ActiveMQ's client words a poison acknowledgement: its whole policy, and only then the exception.
var redeliveryLimit = regexp.MustCompile(`(?s)^(?:java\.lang\.Throwable: )?(?:Delivery|Dispatch|listener dispatch)\[(\d+)\].*? exceeds redelivery policy limit.*?(?:, cause: ?(.*))?$`)

// summarize puts a dead letter's cause on one short line, with what the consumer threw first.
func summarize(cause string) string {
	const most = 200
	after := ""
	if found := redeliveryLimit.FindStringSubmatch(cause); found != nil {
		if cause, after = found[2], " (delivery "+found[1]+" was past the client's limit)"; cause == "" || cause == "null" {
			cause = "the consumer kept rolling it back"
		}
	}
	line, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimSpace(cause), "java.lang.Throwable: "), "\n")
	if len(line) > most {
		line = strings.ToValidUTF8(line[:most], "") + "…"
	}
	return strings.TrimSpace(line) + after
}

// NewMessage is a message that an operator sends.
type NewMessage struct {
	To string `json:"to"`
	Body
	Persistent *bool `json:"persistent,omitempty"`
	Priority   *int  `json:"priority,omitempty"`
	TTLMillis  int64 `json:"ttl_ms"`
	Retain     bool  `json:"retain"`
	Headers
	Properties map[string]json.RawMessage `json:"properties,omitempty"`
}

func (n *NewMessage) build(g *actors.Group, now time.Time) (m *message.Message, err error) {
	m = &message.Message{
		Timestamp: now.UnixMilli(), Kind: message.TextBody,
		Persistent: n.Persistent == nil || *n.Persistent, Priority: message.DefaultPriority, Retain: n.Retain,
	}
	if m.To, err = target(g, n.To, address.Queue); err != nil {
		return nil, err
	}
	if m.Body, err = n.Bytes(); err != nil {
		return nil, err
	}
	if n.Encoding == "base64" || n.Encoding == "hex" {
		m.Kind = message.BytesBody
	}
	if m.Persistent {
		m.QoS = 1
	}
	switch {
	case len(m.Body) > message.MaxBytes:
		return nil, failure(http.StatusRequestEntityTooLarge, "a body may have %d bytes", message.MaxBytes)
	case n.Priority != nil && (*n.Priority < 0 || *n.Priority > 9):
		return nil, failure(http.StatusBadRequest, "the priority must be from 0 to 9")
	case n.TTLMillis < 0 || n.TTLMillis > math.MaxInt64/2:
		return nil, failure(http.StatusBadRequest, "the time to live is negative, or too large")
	case n.Retain && m.To.Kind != message.Topic:
		return nil, failure(http.StatusBadRequest, "only a topic retains a message")
	case len(n.Properties) > message.MaxProperties:
		return nil, failure(http.StatusBadRequest, "a message may have %d properties", message.MaxProperties)
	}
	if n.Priority != nil {
		m.Priority = uint8(*n.Priority)
	}
	if n.TTLMillis > 0 {
		m.Expires = m.Timestamp + n.TTLMillis
	}
	if n.Headers != (Headers{}) || len(n.Properties) > 0 {
		err = n.fill(g, m.Edit())
	}
	return m, err
}

func (n *NewMessage) fill(g *actors.Group, head *message.Headers) (err error) {
	head.CorrelationID, head.Type, head.ContentType, head.GroupID = n.CorrelationID, n.Type, n.ContentType, n.GroupID
	if n.ReplyTo != "" {
		head.ReplyTo, err = target(g, n.ReplyTo, address.Queue)
		if err := cmp.Or(err, head.ReplyTo.Check()); err != nil {
			return failure(http.StatusBadRequest, "reply_to: %v", err)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(n.Properties)) {
		value, ok := propertyValue(n.Properties[name])
		if !ok || name == "" {
			return failure(http.StatusBadRequest, "the property %q needs a name, and a string, a number or a boolean", name)
		}
		head.Properties = append(head.Properties, message.Property{Name: name, Value: value})
	}
	return nil
}

func propertyValue(raw json.RawMessage) (message.Value, bool) {
	var text string
	var truth bool
	var whole int64
	var number float64
	switch {
	case string(raw) == "null":
	case json.Unmarshal(raw, &text) == nil:
		return message.StringValue(text), true
	case json.Unmarshal(raw, &truth) == nil:
		return message.BoolValue(truth), true
	case json.Unmarshal(raw, &whole) == nil:
		if whole == int64(int32(whole)) { // JMS reads an int as a long, but not a long as an int
			return message.Value{Kind: message.Int, Int: whole}, true
		}
		return message.LongValue(whole), true
	case json.Unmarshal(raw, &number) == nil:
		return message.FloatValue(message.Double, number), true
	}
	return message.Value{}, false
}
