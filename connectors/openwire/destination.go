package openwire

import (
	"fmt"
	"strings"

	"actormq/connectors/openwire/codec"
	"actormq/internal/base/message"
)

// readable percent-encodes what the Java client would fail on, and drop its connection:
// it reads options after a "?", and wants a name between commas. Other protocols allow both.
func readable(to message.Destination) message.Destination {
	blank := func(name string) bool { return strings.TrimFunc(name, isBlank) == "" }
	unreadable := strings.IndexByte(to.Name, '?') >= 0 || blank(to.Name)
	if strings.IndexByte(to.Name, ',') >= 0 {
		for part := range strings.SplitSeq(to.Name, ",") {
			unreadable = unreadable || blank(message.ParseDestination(strings.TrimFunc(part, isBlank), to.Kind).Name)
		}
	}
	if !unreadable {
		return to
	}
	var name []byte
	for _, c := range []byte(to.Name) {
		if c == '?' || c == ',' || isBlank(rune(c)) {
			name = fmt.Appendf(name, "%%%02X", c)
		} else {
			name = append(name, c)
		}
	}
	if len(name) == 0 {
		return message.Destination{}
	}
	return message.Destination{Kind: to.Kind, Name: string(name)}
}

// isBlank is what Java trims.
func isBlank(r rune) bool { return r <= ' ' }

// changeDestination has nothing to do to add a queue or a topic, or to remove a topic: they exist by being used.
func (p *protocol) changeDestination(info *codec.DestinationInfo) error {
	switch to := info.Destination; {
	case to.IsTemporary() && info.Remove:
		return p.client.DeleteTemporary(to)
	case to.IsTemporary():
		return p.client.CreateTemporary(to)
	case to.IsQueue() && info.Remove:
		return p.client.DeleteQueue(to.Name)
	}
	return nil
}
