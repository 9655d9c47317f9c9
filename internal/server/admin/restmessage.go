package admin

import (
	"bytes"
	"cmp"
	"maps"
	"math"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"actormq/internal/base/body"
	"actormq/internal/base/message"
	"actormq/internal/base/printable"
)

// This file turns a request to /api/message into a message, and a message into the answer.

// restPriority is ActiveMQ's for this route, and one above that of JMS.
const restPriority = 5

// message returns all of it but the destination.
func (c *restCall) message(now time.Time) (*message.Message, error) {
	priority, badPriority := c.whole("JMSPriority", restPriority, 0, message.HighestPriority)
	ttl, badTTL := c.whole("JMSTimeToLive", 0, 0, math.MaxInt64/2)
	sequence, badSequence := c.whole("JMSXGroupSeq", 0, math.MinInt32, math.MaxInt32)
	if err := cmp.Or(badPriority, badTTL, badSequence); err != nil {
		return nil, err
	}
	m := &message.Message{Timestamp: now.UnixMilli(), Body: c.raw, QoS: 1, Priority: uint8(priority)}
	m.Persistent = !c.params.Has("JMSDeliveryMode") || strings.EqualFold(strings.TrimSpace(c.params.Get("JMSDeliveryMode")), "persistent")
	if c.params.Has("body") {
		m.Body = []byte(c.params.Get("body"))
	}
	if utf8.Valid(m.Body) {
		m.Kind = message.TextBody
	}
	if ttl > 0 {
		m.Expires = m.Timestamp + ttl
	}
	for _, name := range slices.Sorted(maps.Keys(c.params)) {
		value := c.params.Get(name)
		if len(slices.Compact(c.params[name])) > 1 || name != "body" && (name == "" || !utf8.ValidString(name) || !utf8.ValidString(value)) {
			return nil, failure(http.StatusBadRequest, "the parameter %.100q needs a name and one value, in UTF-8", name)
		}
		switch name {
		case "destination", "type", "body", "JMSDeliveryMode", "JMSPriority", "JMSTimeToLive":
		case "JMSExpiration": // in JMS a send overwrites it
		case "JMSCorrelationID":
			m.Edit().CorrelationID = value
		case "JMSType":
			m.Edit().Type = value
		case "JMSXGroupID":
			m.Edit().GroupID = value
		case "JMSXGroupSeq":
			m.Edit().GroupSequence = int32(sequence)
		case "JMSReplyTo":
			m.Edit().ReplyTo = message.ParseDestination(value, message.Queue)
			if err := m.Headers.ReplyTo.Check(); err != nil {
				return nil, failure(http.StatusBadRequest, "JMSReplyTo: %v", err)
			}
		default:
			m.Edit().Properties = append(m.Edit().Properties, message.Property{Name: name, Value: message.StringValue(value)})
		}
	}
	return m, nil
}

// writeMessage sends all of the answer but its end. Whatever its type, a browser neither shows the body nor runs it.
func (c *restCall) writeMessage(m *message.Message, earlier int) error {
	content, header := body.Shown(m), c.w.Header()
	if earlier > 0 {
		c.setHeader("JMSRedelivered", "true")
	}
	c.setMessageHeaders(m)
	header.Set("Content-Type", c.contentType(m.Kind, content))
	header.Set("Content-Disposition", "attachment")
	header.Set("Content-Security-Policy", "sandbox; default-src 'none'")
	header.Set("X-Content-Type-Options", "nosniff")
	c.w.WriteHeader(http.StatusOK)
	_, err := flushingWriter{c.w}.Write(content)
	return err
}

func (c *restCall) contentType(kind message.BodyKind, content []byte) string {
	switch {
	case c.flag("xml"):
		return "application/xml"
	case c.flag("json"), kind == message.MapBody, kind == message.StreamBody:
		return "application/json"
	case kind == message.BytesBody, kind == message.ObjectBody:
		return "application/octet-stream"
	case bytes.HasPrefix(content, []byte("<")):
		return "application/xml"
	}
	return "text/plain; charset=utf-8"
}

// An answer with more headers than this is refused by common clients, after its message has been consumed.
const (
	maxAnswerHeaders     = 80
	maxAnswerHeaderBytes = 32 << 10
)

// reservedHeader matches the names that mean something to a browser, a proxy or this route. A sender must not choose their values.
var reservedHeader = regexp.MustCompile(`(?i)^(` +
	`(accept|access-control|actormq|alt|cache|cdn|clear|content|critical|cross-origin|document|expect|feature|integrity|keep|origin|permissions|` +
	`properties|property|proxy|public-key|referrer|report|reporting|sec|service-worker|set|speculation|strict|surrogate|timing|transfer|www|` +
	`x-(accel|content|dns|frame|lighttpd|permitted|reproxy|xss))-.*|x-sendfile|last-modified|retry-after|` +
	`age|allow|connection|date|destination|etag|expires|id|link|location|nel|p3p|pragma|refresh|server|te|trailer|upgrade|vary|via|` +
	`JMSCorrelationID|JMSRedelivered|JMSReplyTo|JMSType|JMSXGroupID|JMSXUserID)$`)

func (c *restCall) setMessageHeaders(m *message.Message) {
	var count, size, omitted int
	set := func(name, value string) {
		value = printable.Line(value)
		if count == maxAnswerHeaders || size+len(name)+len(value) > maxAnswerHeaderBytes {
			omitted++
			return
		}
		count, size = count+1, size+len(name)+len(value)
		c.setHeader(name, value)
	}
	head := m.Head()
	for _, h := range [][2]string{
		{"destination", m.To.String()}, {"id", m.PublicID()}, {"JMSCorrelationID", head.CorrelationID}, {"JMSReplyTo", head.ReplyTo.String()},
		{"JMSType", head.Type}, {"JMSXGroupID", head.GroupID}, {"JMSXUserID", head.UserID},
	} {
		if h[1] != "" {
			set(h[0], h[1])
		}
	}
	for _, p := range head.Properties {
		name := url.QueryEscape(p.Name)
		if name == "" || reservedHeader.MatchString(name) {
			name = "Property-" + name
		}
		set(name, p.Value.String())
	}
	if omitted > 0 {
		c.w.Header().Set("Properties-Omitted", strconv.Itoa(omitted))
	}
}

// spellingsHeader tells the node that passed a request on how the answer's headers are spelt, which its HTTP client does not keep.
const spellingsHeader = "Actormq-Spellings"

// setHeader keeps the name's case, as scripts that read ActiveMQ's answers expect.
func (c *restCall) setHeader(name, value string) {
	header := c.w.Header()
	if header[name] = append(header[name], value); c.passedOn() {
		header.Add(spellingsHeader, name)
	}
}

// restoreSpellings undoes, in another node's answer, what its way here did to the names from setHeader.
func restoreSpellings(header http.Header) {
	for _, name := range header[spellingsHeader] {
		if canonical := http.CanonicalHeaderKey(name); canonical != name && len(header[canonical]) > 0 {
			header[name], header[canonical] = append(header[name], header[canonical][0]), header[canonical][1:]
		}
	}
	delete(header, spellingsHeader)
}
