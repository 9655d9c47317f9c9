package message

import (
	"errors"
	"strings"
)

// VirtualNaming says how the queues of virtual topics are named: the prefix, a topic's name, and the postfix.
// In place of that name a queue may have a pattern, and is then fed by all the topics that it covers.
type VirtualNaming struct {
	Topic string // the pattern of the topics that are virtual
	// In these, "*" stands for a level that the consumers choose.
	Prefix, Postfix string
}

// UsualNaming is ActiveMQ's default.
var UsualNaming = VirtualNaming{Topic: "VirtualTopic.>", Prefix: "Consumer.*."}

// Check says what is wrong with the prefix or the postfix.
func (v VirtualNaming) Check() error {
	switch {
	case !strings.HasSuffix(v.Prefix, ".") || v.Postfix != "" && !strings.HasPrefix(v.Postfix, "."):
		return errors.New(`a prefix ends with ".", as Consumer.*. does, and a postfix begins with one`)
	case strings.Contains(v.Prefix+v.Postfix, ">"):
		return errors.New(`a prefix or a postfix may hold "*", but not ">"`)
	}
	return QueueNamed(v.Prefix + "x" + v.Postfix).Check()
}

// TopicOf returns the topic, or the pattern of topics, that feeds a queue.
func (v VirtualNaming) TopicOf(queue string) (topic string, feeds bool) {
	topic = queue
	for prefix := v.Prefix; prefix != ""; {
		var want, got string
		want, prefix, _ = strings.Cut(prefix, ".")
		if got, topic, _ = strings.Cut(topic, "."); !levelFits(want, got) {
			return "", false
		}
	}
	for postfix := v.Postfix; postfix != ""; {
		i, j := strings.LastIndexByte(postfix, '.'), strings.LastIndexByte(topic, '.')
		if j < 0 || !levelFits(postfix[i+1:], topic[j+1:]) {
			return "", false
		}
		postfix, topic = postfix[:i], topic[:j]
	}
	// A topic that only "X.>" standing for no further level would cover has never been virtual.
	return topic, topic != "" && Matches(v.Topic, topic) && topic+".>" != v.Topic
}

// levelFits is false for a wildcard, which makes the name a pattern of queues.
func levelFits(want, got string) bool {
	return got != "*" && got != ">" && (want == "*" || want == got)
}
