package mqtt

import (
	"bytes"
	"math"
	"strings"

	"github.com/mochi-mqtt/server/v2/packets"

	"actormq/internal/base/message"
)

// replyPrefixes give a topic name to the destinations that are not topics, so that a device can
// answer a JMS request. The rest of the name is the destination's own, swapped.
var replyPrefixes = [...]string{
	message.Queue:     "$reply/queue/",
	message.TempQueue: "$reply/temp-queue/",
	message.TempTopic: "$reply/temp-topic/",
}

const sharePrefix = "$share/"

// parseTopic checks a topic name and returns the destination that it stands for.
func parseTopic(topic []byte) (message.Destination, error) {
	switch {
	case !isText(topic):
		return message.Destination{}, errNotText
	case len(topic) == 0:
		return message.Destination{}, protocolError("a topic name is empty")
	case bytes.IndexByte(topic, '+') >= 0 || bytes.IndexByte(topic, '#') >= 0:
		return message.Destination{}, violation(packets.ErrTopicNameInvalid, "a topic name holds a wildcard")
	case topic[0] == '$':
		for kind, prefix := range replyPrefixes {
			if name, ok := bytes.CutPrefix(topic, []byte(prefix)); ok && prefix != "" && len(name) > 0 {
				return message.Destination{Kind: message.DestinationKind(kind), Name: message.SwapMQTT(name)}, nil
			}
		}
	}
	return message.TopicNamed(message.SwapMQTT(topic)), nil
}

// topicBytes is the length of a destination's topic name; 0 if it has none.
func topicBytes(d message.Destination) int {
	if n := len(replyPrefixes[d.Kind]) + len(d.Name); n <= math.MaxUint16 {
		return n
	}
	return 0
}

// appendTopic appends a destination's topic name as an MQTT string.
func appendTopic(b []byte, d message.Destination) []byte {
	b = append(appendUint16(b, uint16(topicBytes(d))), replyPrefixes[d.Kind]...)
	start := len(b)
	b = append(b, d.Name...)
	for i, c := range b[start:] {
		b[start+i] = topicCharacters[c]
	}
	return b
}

// topicCharacters is message.SwapMQTT, but for a "*" or ">" within a JMS name. Those
// stay as they are: swapped they would be wildcards, which no topic name may hold.
var topicCharacters = func() (table [256]byte) {
	for c := range table {
		table[c] = message.SwapMQTT([]byte{byte(c)})[0]
	}
	table['*'], table['>'] = '*', '>'
	return table
}()

// parseFilter checks a topic filter, and returns its pattern and the name that it is shared under, if any.
func parseFilter(filter string) (pattern message.Destination, share string, err error) {
	invalid := func(why string) (message.Destination, string, error) {
		return message.Destination{}, "", violation(packets.ErrTopicFilterInvalid, "invalid topic filter: %s", why)
	}
	if rest, shared := strings.CutPrefix(filter, sharePrefix); shared {
		share, filter, _ = strings.Cut(rest, "/")
		if share == "" || strings.ContainsAny(share, "+#") {
			return invalid("a share name must be one level without wildcards")
		}
	}
	if filter == "" {
		return invalid("it is empty")
	}
	if strings.Contains(filter, "#/") {
		return invalid(`"#" must come last`)
	}
	for part := range strings.SplitSeq(filter, "/") {
		if len(part) > 1 && strings.ContainsAny(part, "+#") {
			return invalid("a wildcard must be a whole level")
		}
	}
	return message.TopicNamed(message.SwapMQTT(filter)), share, nil
}

// namesTopic reports whether parseTopic would give this name, which it has given before.
func namesTopic(topic []byte, name string) bool {
	if len(topic) != len(name) || name == "" {
		return false
	}
	for i, c := range topic {
		if c != topicCharacters[name[i]] {
			return false
		}
	}
	return true
}
