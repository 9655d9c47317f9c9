package manage

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"actormq/actors/backlog"
	"actormq/actors/internal/record"
	"actormq/actors/internal/trace"
	"actormq/internal/base/message"
)

// Event is one step in a Story, or where one of its copies stands now.
type Event struct {
	At       int64  `json:"at"`
	State    string `json:"state"`
	Address  string `json:"address"`
	Position string `json:"position"`
	Client   string `json:"client"`
	Reason   string `json:"reason"`
	Detail   string `json:"detail"`
	// Unconfirmed marks a copy that was settled by going out, as at QoS 0.
	Unconfirmed bool `json:"unconfirmed,omitempty"`

	movedTo string
}

// The states, beside those named after the reason for a removal: expired, purged, deleted and moved.
const (
	stateSent         = "sent"
	stateRefused      = "refused"
	stateDuplicate    = "duplicate"
	stateRolledBack   = "rolled-back"
	statePrepared     = "prepared"
	stateScheduled    = "scheduled"
	stateRouted       = "routed"
	stateUnrouted     = "unrouted"
	stateUnmatched    = "unmatched"
	stateRetained     = "retained"
	stateReplaced     = "replaced"
	stateWaiting      = "waiting"
	stateDelivered    = "delivered"
	stateReturned     = "returned"
	stateSettled      = "settled"
	stateDropped      = "dropped"
	stateDeadLettered = "dead-lettered"
	stateUnknown      = "unknown"
)

const detailStored = "it is stored, and has not been acknowledged"

func counted(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}

// sendEvent words what happened to a message as a whole.
func sendEvent(at int64, s *trace.Send) Event {
	e := Event{At: at, State: stateSent, Client: s.Client, Detail: s.Cause}
	switch s.Kind {
	case trace.Refused:
		e.State, e.Detail = stateRefused, "the broker did not accept it: "+s.Cause
	case trace.Repeated:
		e.State, e.Detail = stateDuplicate, "the broker had accepted it before, and did not store it again"
	case trace.RolledBack:
		e.State, e.Detail = stateRolledBack, strings.TrimSuffix("its transaction was rolled back: "+s.Cause, ": ")
	case trace.Scheduled:
		e.State = stateScheduled
	case trace.Answered:
		e.State, e.Detail = stateSettled, "it was a request to the broker itself"
	case trace.Withheld:
		if s.Cause != "" {
			e.State = stateRouted
		}
	case trace.Resumed:
		e.Detail = "it was accepted before the group was loaded, and the rest of its copies were made since"
	default:
		describeAudience(&e, s)
	}
	return e
}

func describeAudience(e *Event, s *trace.Send) {
	if s.Destination().IsQueue() {
		e.Address = s.Destination().String()
		return
	}
	var parts []string
	if s.Copies > 0 {
		parts = append(parts, counted(int(s.Copies), "subscriber", "subscribers")+" took it")
	}
	if s.Dropped > 0 {
		parts = append(parts, counted(int(s.Dropped), "subscriber", "subscribers")+" had no room for it")
	}
	if s.Filtered > 0 {
		parts = append(parts, counted(int(s.Filtered), "subscriber", "subscribers")+" left it out by a selector or no-local")
	}
	if e.Detail = strings.Join(parts, "; "); s.Copies+s.Dropped > 0 {
		return
	}
	if e.State = stateUnrouted; s.Filtered > 0 {
		e.Reason = "filtered"
	} else {
		e.Detail = "it matched nothing: nobody subscribed to its topic at the time"
	}
}

// stepEvent words what happened to a copy.
func stepEvent(at int64, s *trace.Step) Event {
	e := Event{At: at, State: stateSettled, Client: s.Client}
	if s.Queue != nil {
		e.Address = s.Queue.String()
		e.Client = cmp.Or(s.Client, clientAt(e.Address))
	}
	switch s.Kind {
	case trace.Made:
		if e.State, e.Detail = stateWaiting, detailStored; s.Queue == nil {
			e.Detail = "it is in memory, until its subscriber has room for it"
		}
	case trace.Delivered:
		e.State, e.Detail = stateDelivered, "it went out, and awaits its acknowledgement"
	case trace.Returned:
		e.State, e.Detail = stateReturned, "it came back unacknowledged, and waits to go out again"
	case trace.Settled:
		e.Detail = "it was consumed"
	case trace.Bridged:
		e.Detail = "a bridge took it, and has finished with it"
	case trace.Unconfirmed:
		e.Detail, e.Unconfirmed = "it went out, as at QoS 0: no acknowledgement says whether it arrived", true
	case trace.PassedOn:
		e.State, e.Detail = backlog.Moved.String(), "it was handed on to a subscriber's session or connection, or to the back of its queue"
	case trace.Abandoned:
		e.State, e.Reason, e.Detail = stateDropped, "disconnected", "its connection or its subscription ended before it was consumed, and was not durable"
	case trace.Removed, trace.QueueDeleted:
		x := record.Removal{Reason: s.Reason}
		if s.Removal != nil {
			x = *s.Removal
		}
		x.At, x.Count = at, 1
		removal := removalEvent(&x)
		removal.Address, removal.Client = cmp.Or(e.Address, removal.Address), cmp.Or(e.Client, removal.Client)
		return removal
	}
	return e
}

func removalEvent(x *record.Removal) Event {
	e := Event{
		At: x.At, State: stateDropped, Address: x.From, Client: clientAt(x.From), Reason: x.Reason.String(),
		Detail: cmp.Or(x.Cause, record.Causes[x.Reason]),
	}
	if !strings.Contains(x.From, "://") || strings.HasPrefix(x.From, "client://") { // the scheduler and a plain subscriber have no address
		e.Address = ""
	}
	switch {
	case x.MovedTo != "" && x.Reason != backlog.Moved:
		e.State = stateDeadLettered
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

// retainedFate is that of a message which is stored as its topic's retained one.
func (q *inquiry) retainedFate(m *message.Message) Event {
	if m.Expired(q.group.Now()) {
		return Event{State: backlog.Expired.String(), Reason: backlog.Expired.String(), Address: m.To.String(), Detail: "it was the retained message"}
	}
	return Event{State: stateRetained, Address: m.To.String(), Detail: detailRetained}
}

const detailRetained = "it is its topic's retained message"

// unknown is the fate of a copy of which this is the last that is known.
func unknown(last Event) Event {
	last.State, last.Position, last.Detail = stateUnknown, "", "it was here, and the trace no longer knows what became of it"
	return last
}
