package link

import (
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"actormq/internal/base/message"
	"actormq/internal/base/release"
)

// maxHeaderBytes keeps a header within what servers take. A longer one is left out.
const maxHeaderBytes = 4096

// describe puts all of a message but its body in headers.
func describe(h http.Header, group string, o Outgoing) {
	m, head := o.Msg, o.Msg.Head()
	set := func(name, value string) {
		if value != "" && len(value) <= maxHeaderBytes {
			h.Set("ActorMQ-"+name, value)
		}
	}
	switch {
	case m.To.IsQueue():
		set("Queue", escape(m.To.Name))
	case o.InMQTT:
		set("Topic", escape(message.SwapMQTT(m.To.Name)))
	default:
		set("Topic", escape(m.To.Name))
	}
	set("Group", escape(group))
	set("Client-Id", escape(head.Sender.Client))
	set("User", escape(head.Sender.User))
	set("Message-Id", escape(m.PublicID()))
	set("Correlation-Id", escape(head.CorrelationID))
	set("Timestamp", strconv.FormatInt(m.Timestamp, 10))
	if m.Retain {
		set("Retain", "true")
	}
	properties := url.Values{}
	for i := range head.Properties {
		properties.Add(head.Properties[i].Name, head.Properties[i].Value.String())
	}
	set("Properties", properties.Encode())
	h.Set("Content-Type", contentTypeOf(m))
	h.Set("User-Agent", "ActorMQ/"+release.Version)
}

// escape percent-encodes all that is not printable ASCII, so that what clients choose stays text.
func escape(text string) string {
	var b strings.Builder
	for _, c := range []byte(text) {
		if c <= ' ' || c > '~' || c == '%' {
			fmt.Fprintf(&b, "%%%02X", c)
		} else {
			b.WriteByte(c)
		}
	}
	return b.String()
}

func contentTypeOf(m *message.Message) string {
	const longest = 256
	given := m.Head().ContentType
	_, _, err := mime.ParseMediaType(given)
	switch {
	case err == nil && len(given) <= longest && httpguts.ValidHeaderFieldValue(given):
		return given
	case m.Kind == message.MapBody || m.Kind == message.StreamBody || strings.HasPrefix(m.To.Name, "$SYS.presence."):
		return "application/json"
	case m.Kind == message.TextBody:
		return "text/plain; charset=utf-8"
	}
	return "application/octet-stream"
}
