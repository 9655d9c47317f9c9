package manage

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"actormq/actors/backlog"
	"actormq/actors/internal/record"
	"actormq/actors/internal/trace"
	"actormq/internal/base/message"
)

// The bounds of a Story.
const (
	maxFates  = 100
	maxEvents = 200
)

// Story is what became of one message or, with no ID, of several that were removed together.
type Story struct {
	Group         string  `json:"group"`
	ID            string  `json:"id"`
	CorrelationID string  `json:"correlation_id"`
	Destination   string  `json:"destination"`
	Sender        string  `json:"sender"`
	Count         int64   `json:"count"`
	At            int64   `json:"at"`
	Fates         []Event `json:"fates"` // where each copy stands now
	Events        []Event `json:"events"`

	id     message.ID
	stored []Event
}

// Event is one step in a Story.
type Event struct {
	At       int64  `json:"at"`
	State    string `json:"state"`
	Address  string `json:"address"`
	Position string `json:"position"`
	Client   string `json:"client"`
	Reason   string `json:"reason"`
	Detail   string `json:"detail"`

	ofSend  bool
	movedTo string
}

// CompareStories puts the latest first.
func CompareStories(a, b Story) int { return cmp.Or(cmp.Compare(b.At, a.At), compareIDs(b.id, a.id)) }

// tell fills in the chosen stories, and adds those of messages that were removed together.
func (q *inquiry) tell(told map[message.ID]*Story) []Story {
	for i := range q.sends {
		if s := &q.sends[i]; told[s.ID] != nil {
			told[s.ID].learn(s.SenderID, s.Correlation, s.Destination().String())
			told[s.ID].Sender = cmp.Or(told[s.ID].Sender, s.Client)
			told[s.ID].add(sendEvent(s))
		}
	}
	for i := range q.steps {
		if s := &q.steps[i]; told[s.ID] != nil {
			told[s.ID].add(stepEvent(s))
		}
	}
	var bulk []*record.Removal
	for i := range q.removals {
		if x := &q.removals[i]; !isOfOne(x) {
			bulk = append(bulk, x)
		} else if story := told[x.ID]; story != nil {
			story.learn(x.SenderID, x.Correlation, x.To)
			story.add(removalEvent(x))
		}
	}
	for i := range q.copies {
		if c := &q.copies[i]; told[c.ID] != nil {
			told[c.ID].learn(c.SenderID, c.Correlation, c.Destination().String())
			told[c.ID].stored = append(told[c.ID].stored, c.event())
		}
	}
	stories := q.bulkStories(bulk, len(told) > 0)
	for _, story := range told {
		story.findAmong(bulk)
		stories = append(stories, *story)
	}
	for i := range stories {
		stories[i].conclude(q.Client)
	}
	slices.SortFunc(stories, CompareStories)
	q.complete = q.complete && len(stories) <= q.Limit
	return stories[:min(len(stories), q.Limit)]
}

// bulkStories tells of the removals of many that match the query, or that hold its id.
func (q *inquiry) bulkStories(bulk []*record.Removal, idIsKnown bool) (stories []Story) {
	one := Story{Group: q.group.Name, ID: q.ID, Count: 1}
	for _, x := range bulk {
		if (q.cluesOfRemoval(x)|byID)&q.wanted != q.wanted {
			continue
		}
		if q.ID == "" {
			stories = append(stories, Story{Group: q.group.Name, Destination: cmp.Or(x.To, x.From), Count: x.Count, Events: []Event{removalEvent(x)}})
		} else if !idIsKnown {
			one.findAmong([]*record.Removal{x})
		}
	}
	if len(one.Events) > 0 {
		stories = append(stories, one)
	}
	return stories
}

func (s *Story) learn(senderID, correlation, destination string) {
	s.ID, s.CorrelationID, s.Destination = cmp.Or(senderID, s.ID), cmp.Or(s.CorrelationID, correlation), cmp.Or(s.Destination, destination)
}

func (s *Story) add(e Event) { s.Events = append(s.Events, e) }

// findAmong adds the removals of many that took this message too.
func (s *Story) findAmong(bulk []*record.Removal) {
	sender, _ := record.SplitID(s.ID)
	for _, x := range bulk {
		var within, certain bool
		if x.LastID == "" { // only a count: it took whatever was waiting there
			within = x.Reason == backlog.Deleted && x.From == s.Destination && len(s.Events) > 0 && s.Events[0].At <= x.At
		} else if strings.HasPrefix(x.LastID, sender) {
			within, certain = x.Covers(s.ID)
		}
		here := func(e Event) bool {
			return e.Address == x.From && !e.ofSend && e.State != "delivered" && e.State != "returned"
		}
		elsewhere := x.To != "" && s.Destination != "" && x.To != s.Destination
		if !within || !certain && (elsewhere || slices.ContainsFunc(s.Events, here) || slices.ContainsFunc(s.stored, here)) {
			continue
		}
		e := removalEvent(x)
		if !certain {
			e.Detail = "most likely: " + e.Detail
		}
		s.Destination = cmp.Or(s.Destination, x.To)
		s.add(e)
	}
}

// conclude works out where each copy stands. The one for this client comes first.
func (s *Story) conclude(client string) {
	slices.SortStableFunc(s.Events, func(a, b Event) int { return cmp.Compare(a.At, b.At) })
	type holder struct{ address, plainClient string }
	fates, send := make(map[holder]Event), []Event{}
	for _, e := range s.Events {
		switch {
		case e.ofSend:
			send = append(send[:0], e)
		case e.Address == "":
			fates[holder{plainClient: e.Client}] = e
		default:
			fates[holder{address: e.Address}] = e
		}
		s.At = e.At
	}
	for _, e := range s.stored {
		if last := fates[holder{address: e.Address}]; last.At >= e.At && last.State == "delivered" {
			last.Position = e.Position
			e = last
		}
		fates[holder{address: e.Address}], s.At = e, max(s.At, e.At)
	}
	if s.Fates = send; len(fates) > 0 {
		// A move is no fate, once it is known what came after.
		s.Fates = slices.DeleteFunc(slices.Collect(maps.Values(fates)), func(e Event) bool {
			next, known := fates[holder{address: e.movedTo}]
			return e.State == "moved" && known && next.At >= e.At && next.State != "moved"
		})
	}
	rank := func(e Event) int {
		switch {
		case client != "" && e.Client == client:
			return 0
		case e.movedTo != "": // before where it went
			return 1
		}
		return 2
	}
	slices.SortFunc(s.Fates, func(a, b Event) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.At, b.At), strings.Compare(a.Address+a.Client, b.Address+b.Client))
	})
	s.Fates, s.Events = s.Fates[:min(len(s.Fates), maxFates)], append([]Event{}, s.Events[:min(len(s.Events), maxEvents)]...)
}

func sendEvent(s *trace.Send) Event {
	e := Event{At: s.At, State: "sent", Client: s.Client, ofSend: true}
	switch {
	case s.Kind == trace.Refused:
		e.State, e.Detail = "refused", "the broker did not accept it: a limit was reached, or the sender may not send there"
	case s.Kind == trace.Repeated:
		e.State, e.Detail = "duplicate", "the broker had accepted it before, and did not store it again"
	case s.Kind == trace.Scheduled:
		e.State, e.Detail = "scheduled", "it was stored for later"
	case s.Destination().IsQueue():
		e.Address = s.Destination().String()
	case s.Copies == 0:
		e.State, e.Detail = "unrouted", "no subscriber took it"
	case s.Copies == 1:
		e.Detail = "1 subscriber took it"
	default:
		e.Detail = fmt.Sprintf("%d subscribers took it", s.Copies)
	}
	return e
}

var stepWords = map[trace.Kind][2]string{
	trace.Delivered: {"delivered", "it went out, and awaits its acknowledgement"},
	trace.Settled:   {"settled", "it was consumed"},
	trace.Returned:  {"returned", "it came back unacknowledged"},
	trace.Dropped:   {"dropped", "the subscriber was too far behind, refused it or may not read it, or it had expired"},
}

func stepEvent(s *trace.Step) Event {
	e := Event{At: s.At, Client: s.Client, State: stepWords[s.Kind][0], Detail: stepWords[s.Kind][1]}
	if s.Queue != nil {
		e.Address = s.Queue.String()
	}
	return e
}

func removalEvent(x *record.Removal) Event {
	e := Event{
		At: x.At, State: "dropped", Address: x.From, Client: clientAt(x.From), Reason: x.Reason.String(),
		Detail: cmp.Or(x.Cause, record.Causes[x.Reason]),
	}
	if strings.HasPrefix(x.From, "client://") {
		e.Address = ""
	}
	switch {
	case x.MovedTo != "" && x.Reason != backlog.Moved:
		e.State = "dead-lettered"
	case slices.Contains([]backlog.Reason{backlog.Expired, backlog.Purged, backlog.Deleted, backlog.Moved}, x.Reason):
		e.State = e.Reason
	}
	if x.MovedTo != "" {
		e.movedTo = newPlace(x)
		e.Detail += "; it went to " + e.movedTo
	}
	if x.Count > 1 {
		e.Detail += fmt.Sprintf(" (%d messages in all)", x.Count)
	}
	return e
}

func (c *storedCopy) event() Event {
	if c.address == "" {
		return Event{At: c.At, State: "scheduled", Detail: "it is due at " + time.UnixMilli(c.due).UTC().Format(time.RFC3339)}
	}
	return Event{At: c.At, State: "waiting", Address: c.address, Position: c.position, Client: clientAt(c.address), Detail: "it is stored, and has not been acknowledged"}
}
