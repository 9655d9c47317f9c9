package stomp

import (
	"fmt"
	"slices"
	"strings"

	"actormq/actors"
	"actormq/internal/base/message"
)

// prefixes start the names that mean the same to every connection.
var prefixes = [...]string{
	message.Queue: "/queue/", message.Topic: "/topic/",
	message.TempQueue: "/remote-temp-queue/", message.TempTopic: "/remote-temp-topic/",
}

// names holds a connection's own names for its temporary destinations, both ways.
type names struct {
	temporaries map[string]message.Destination
	own         map[message.Destination]string
}

// parse reads one destination. A temporary one of the connection's own comes into being when it is first named.
func (n *names) parse(client *actors.Client, text string) (message.Destination, error) {
	for kind := message.Queue; kind <= message.TempTopic; kind++ {
		if name, ok := strings.CutPrefix(text, prefixes[kind]); ok {
			return message.Destination{Kind: kind, Name: strings.Clone(name)}.Normal(), nil
		}
	}
	switch {
	case strings.HasPrefix(text, "/temp-queue/"):
		return n.temporary(client, message.TempQueue, text)
	case strings.HasPrefix(text, "/temp-topic/"):
		return n.temporary(client, message.TempTopic, text)
	}
	return message.ParseDestination(strings.Clone(text), message.Queue), nil
}

// parseList reads a destination header: one destination, or several with commas between them. A repeated one counts once.
func (n *names) parseList(client *actors.Client, text string) (first message.Destination, rest []message.Destination, err error) {
	// ActiveMQ's options may follow a name. Any other "?" is part of it, as in an MQTT topic.
	text, _, _ = strings.Cut(text, "?consumer.")
	if strings.Count(text, ",") >= actors.MaxDestinations {
		return first, nil, fmt.Errorf("a composite destination may have %d parts", actors.MaxDestinations)
	}
	for part := range strings.SplitSeq(text, ",") {
		to, err := n.parse(client, strings.TrimSpace(part))
		switch {
		case err != nil:
			return first, nil, err
		case to == first || slices.Contains(rest, to):
		case first.IsZero():
			first = to
		default:
			rest = append(rest, to)
		}
	}
	return first, rest, nil
}

func (n *names) temporary(client *actors.Client, kind message.DestinationKind, text string) (message.Destination, error) {
	if to, ok := n.temporaries[text]; ok {
		return to, nil
	}
	if len(text) > maxIDBytes {
		return message.Destination{}, fmt.Errorf("a temporary destination's name is longer than %d bytes", maxIDBytes)
	}
	to := message.Destination{Kind: kind, Name: client.NewTemporaryName()}
	if err := client.CreateTemporary(to); err != nil {
		return to, err
	}
	if n.temporaries == nil {
		n.temporaries, n.own = make(map[string]message.Destination), make(map[message.Destination]string)
	}
	text = strings.Clone(text)
	n.temporaries[text], n.own[to] = to, text
	return to, nil
}

// write appends a header that names a destination, unless there is none.
func (n *names) write(e *encoder, name string, d message.Destination) {
	if own := n.own[d]; own != "" {
		e.header(name, own)
	} else if !d.IsZero() {
		e.prefixed(name, prefixes[d.Kind], d.Name)
	}
}
