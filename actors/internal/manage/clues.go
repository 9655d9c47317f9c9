package manage

import (
	"strings"

	"actormq/actors/backlog"
	"actormq/actors/internal/record"
	"actormq/actors/internal/trace"
	"actormq/internal/base/message"
)

// Which of a query's criteria each source of the trace meets.

// clues is a set of a query's criteria.
type clues uint8

const (
	byID clues = 1 << iota
	byCorrelation
	byClient
	byDestination
)

func clue(c clues, holds bool) clues {
	if holds {
		return c
	}
	return 0
}

func (q *inquiry) cluesOfSend(s *trace.Send) clues {
	return clue(byID, s.ID == q.id || s.SenderID == q.ID) | clue(byCorrelation, s.Correlation == q.CorrelationID) |
		clue(byClient, q.Direction != ToClient && s.Client == q.Client) | clue(byDestination, namesDestination(q.Destination, s.Destination()))
}

func (q *inquiry) cluesOfRemoval(x *record.Removal) clues {
	to := message.ParseDestination(x.To, 0)
	found := q.cluesOfSend(&trace.Send{ID: x.ID, To: to.Name, ToKind: to.Kind, SenderID: x.SenderID, Correlation: x.Correlation})
	return found | q.cluesOfPlace(x.From) | q.cluesOfPlace(newPlace(x))
}

// cluesOfBulk is cluesOfRemoval for a record that names no message. What a client's subscriber has lost may have been of any topic.
func (q *inquiry) cluesOfBulk(x *record.Removal) clues {
	found := q.cluesOfRemoval(x)
	named := message.ParseDestination(q.Destination, message.Topic)
	return found | clue(byDestination, found&q.wanted&byClient != 0 && x.To == "" && named.Kind == message.Topic && !strings.Contains(named.Name, "://"))
}

func (q *inquiry) cluesOfStep(s *trace.Step) clues {
	found := clue(byID, s.ID == q.id) | clue(byClient, q.isFor(s.Client))
	if s.Queue != nil && q.wanted&(byClient|byDestination) != 0 {
		place, known := q.places[s.Queue.ID]
		if !known {
			place = q.cluesOfPlace(s.Queue.String())
			q.places[s.Queue.ID] = place
		}
		found |= place
	}
	if s.Removal != nil {
		found |= q.cluesOfRemoval(s.Removal)
	}
	return found
}

func (q *inquiry) cluesOfPlace(address string) clues {
	return clue(byClient, q.isFor(clientAt(address))) |
		clue(byDestination, record.Clip(address) == q.Destination || namesDestination(q.Destination, message.ParseDestination(address, 0)))
}

// isFor reports whether the query asks for what was for this client.
func (q *inquiry) isFor(client string) bool {
	return client != "" && q.Direction != FromClient && record.Clip(client) == q.Client
}

// missedMessages are the messages that the client may have expected, whether or not it was given a copy: those of the very topic
// or id that is asked for, those that its filters match now, and those whose topic has its id as a level.
func (q *inquiry) missedMessages(filters []FilterInfo, visit func(message.ID)) {
	var matching message.Tree[struct{}]
	for _, f := range filters {
		if to := message.ParseDestination(f.Destination, 0); to.Kind == message.Topic && !strings.HasPrefix(f.MQTT, "$share/") {
			matching.Add(to.Name, struct{}{})
		}
	}
	name := message.ParseDestination(q.Destination, message.Topic).Name
	precise := q.wanted&(byID|byCorrelation) != 0 ||
		name != "" && !message.TopicNamed(name).IsPattern() && !message.TopicNamed(message.SwapMQTT(name)).IsPattern()
	var others []*trace.Send
	for i := range q.recent.Sends {
		s := &q.recent.Sends[i].Event
		switch found := q.cluesOfSend(s); {
		case s.Kind != trace.Sent || s.ToKind != message.Topic || (found|byClient)&q.wanted != q.wanted:
		case found&byClient != 0: // where it sends itself, what the others send is not meant for it
			precise = false
		default:
			others = append(others, s)
		}
	}
	level, swapped := "."+q.Client+".", "."+message.SwapMQTT(q.Client)+"."
	for _, s := range others {
		levels := "." + s.To + "."
		if precise || !message.IsSystemTopic(s.To) && (strings.Contains(levels, level) || strings.Contains(levels, swapped) || len(matching.Match(nil, s.To)) > 0) {
			visit(s.ID)
		}
	}
}

// newPlace returns the address that a message went to, or "". A dead letter's record has its queue's bare name.
func newPlace(x *record.Removal) string {
	if x.MovedTo == "" || x.Reason == backlog.Moved {
		return x.MovedTo
	}
	return message.QueueNamed(x.MovedTo).String()
}

// clientAt returns the client that an address belongs to, or "".
func clientAt(address string) string {
	switch scheme, name, _ := strings.Cut(address, "://"); {
	case scheme == "session" || scheme == "client":
		return name
	case scheme != "subscription":
		return ""
	case strings.HasPrefix(name, "$overflow/"):
		return strings.TrimPrefix(name[:strings.LastIndexByte(name, '/')], "$overflow/")
	case strings.HasPrefix(name, "$"):
		return ""
	default:
		escaped, _, _ := strings.Cut(name, ":")
		return clientUnescapes.Replace(escaped)
	}
}

var clientUnescapes = strings.NewReplacer("%25", "%", "%3A", ":", "%24", "$")

// namesDestination reports whether an operator's text covers a destination. It may be a pattern,
// and may give a topic in MQTT's form. Without a scheme it stands for either kind.
func namesDestination(text string, to message.Destination) bool {
	pattern := message.ParseDestination(text, to.Kind)
	return text != "" && !to.IsZero() && pattern.Kind == to.Kind && (message.Matches(pattern.Name, to.Name) ||
		to.Kind == message.Topic && message.Matches(message.SwapMQTT(pattern.Name), to.Name))
}
