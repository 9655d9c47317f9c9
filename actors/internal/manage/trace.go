package manage

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"actormq/actors/backlog"
	"actormq/actors/internal/errs"
	"actormq/actors/internal/record"
	"actormq/actors/internal/state"
	"actormq/actors/internal/trace"
	"actormq/internal/base/message"
	"actormq/persistence"
	"actormq/persistence/keys"
)

// TraceQuery picks messages. One has to match all that is set.
type TraceQuery struct {
	ID, CorrelationID string
	Client            string // it sent the message, or the message was for it
	Destination       string // as namesDestination reads it, or a subscriber's address
	Limit             int
}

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

// inquiry answers one TraceQuery. What is known of a message is spread over the window of
// recent events, the stored removals and the queues, and each source may satisfy only part of the query.
type inquiry struct {
	TraceQuery
	group    *state.Group
	ctx      context.Context
	until    time.Time
	looked   int        // stored messages
	id       message.ID // if ID is one of the broker's
	wanted   clues
	complete bool

	sends    []trace.Send
	steps    []trace.Step
	removals []record.Removal
	copies   []storedCopy
	leads    map[message.ID]lead
	matches  int // leads with all the clues
	scanned  map[uint64]bool
}

// lead is what points to a message, and when the latest of that happened.
type lead struct {
	clues clues
	at    int64
}

// storedCopy is a message found waiting, without its body. A scheduled one has no address.
type storedCopy struct {
	trace.Send
	address, position string
	due               int64
}

// Trace tells what became of messages, the latest first. It reports false if there may be more to
// tell: beyond the limit, or in stored messages that it had not reached by the time until. It blocks on the disk.
func (g Group) Trace(ctx context.Context, query TraceQuery, until time.Time) (stories []Story, complete bool, err error) {
	q := &inquiry{TraceQuery: query, group: g.state, ctx: ctx, until: until, complete: true, leads: make(map[message.ID]lead), scanned: make(map[uint64]bool)}
	if id, ours := message.ParseID(q.ID); ours {
		q.id = id
	}
	q.wanted = clue(byID, q.ID != "") | clue(byCorrelation, q.CorrelationID != "") | clue(byClient, q.Client != "") | clue(byDestination, q.Destination != "")
	if q.wanted == 0 {
		return nil, false, fmt.Errorf("%w: name a message id, a correlation id, a client or a destination", errs.ErrInvalid)
	}
	if err := q.recall(); err != nil {
		return nil, false, err
	}
	if err := q.searchStore(); err != nil {
		return nil, false, err
	}
	told := q.choose()
	if err := q.findRecentCopies(told); err != nil {
		return nil, false, err
	}
	return q.tell(told), q.complete, nil
}

// recall follows the leads in the window and in the stored removals.
func (q *inquiry) recall() error {
	g := q.group
	q.sends, q.steps = g.Trace.Sends(), g.Trace.Steps()
	for i := range q.sends {
		s := &q.sends[i]
		q.follow(s.ID, s.At, q.cluesOfSend(s))
	}
	places := map[*record.Identity]clues{nil: 0}
	for _, s := range q.steps {
		if _, known := places[s.Queue]; !known {
			places[s.Queue] = q.cluesOfPlace(s.Queue.String())
		}
		q.follow(s.ID, s.At, places[s.Queue]|clue(byID, s.ID == q.id)|clue(byClient, s.Client == record.Clip(q.Client)))
	}
	var err error
	q.removals, err = New(g).Removals(q.ctx)
	for i := range q.removals {
		if x := &q.removals[i]; isOfOne(x) {
			q.follow(x.ID, x.At, q.cluesOfRemoval(x))
		}
	}
	return err
}

func isOfOne(x *record.Removal) bool { return x.ID != message.ID{} }

// follow notes clues to a message.
func (q *inquiry) follow(id message.ID, at int64, found clues) {
	if found &= q.wanted; found == 0 {
		return
	}
	old := q.leads[id]
	q.leads[id] = lead{old.clues | found, max(old.at, at)}
	if old.clues != q.wanted && old.clues|found == q.wanted {
		q.matches++
	}
}

func (q *inquiry) cluesOfSend(s *trace.Send) clues {
	return clue(byID, s.ID == q.id || s.SenderID == record.Clip(q.ID)) | clue(byCorrelation, s.Correlation == record.Clip(q.CorrelationID)) |
		clue(byClient, s.Client == record.Clip(q.Client)) | clue(byDestination, namesDestination(record.Clip(q.Destination), s.Destination()))
}

func (q *inquiry) cluesOfRemoval(x *record.Removal) clues {
	to := message.ParseDestination(x.To, 0)
	found := q.cluesOfSend(&trace.Send{ID: x.ID, To: to.Name, ToKind: to.Kind, SenderID: x.SenderID, Correlation: x.Correlation})
	return found | q.cluesOfPlace(x.From) | q.cluesOfPlace(newPlace(x))
}

// newPlace returns the address that a message went to, or "". A dead letter's record has its queue's bare name.
func newPlace(x *record.Removal) string {
	if x.MovedTo == "" || x.Reason == backlog.Moved {
		return x.MovedTo
	}
	return message.QueueNamed(x.MovedTo).String()
}

func (q *inquiry) cluesOfPlace(address string) clues {
	return clue(byClient, q.Client != "" && clientAt(address) == q.Client) |
		clue(byDestination, address == q.Destination || namesDestination(q.Destination, message.ParseDestination(address, 0)))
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

// searchStore looks for waiting messages that have left the window.
func (q *inquiry) searchStore() error {
	if q.matches > q.Limit || q.ID != "" && slices.ContainsFunc(q.sends, func(s trace.Send) bool { return q.cluesOfSend(&s)&byID != 0 }) {
		return nil
	}
	g := q.group
	extents := slices.Collect(state.Walk(g.QueuesWhere(func(o *state.Outline) bool { return o.Count > 0 }), func(v state.View, _ uint64, in *state.Queue) (record.Extent, bool) {
		if in.Status(v).Count == 0 || !q.mayBeIn(v, in) {
			return record.Extent{}, false
		}
		return in.Extent(v), true
	}))
	// The small ones first, so that one deep queue does not use up the time.
	slices.SortFunc(extents, func(a, b record.Extent) int {
		return cmp.Or(cmp.Compare(a.Count, b.Count), cmp.Compare(a.Queue.ID, b.Queue.ID))
	})
	for _, x := range extents {
		place := q.cluesOfPlace(x.Queue.String())
		q.scanned[x.Queue.ID] = true
		err := g.Store.Browse(x, 0, 64, func(e *backlog.Entry) backlog.Next {
			if !q.consider(copyOf(e.Msg, e.Arrived), place, x.Queue, e.Pos) {
				delete(q.scanned, x.Queue.ID)
				return backlog.Finish
			}
			return backlog.NextMessage
		})
		if err != nil || !q.complete {
			return err
		}
	}
	return q.searchScheduled()
}

func (q *inquiry) mayBeIn(v state.View, in *state.Queue) bool {
	place := q.cluesOfPlace(in.String())
	switch {
	case q.wanted&(byID|byCorrelation) != 0 && q.Destination == "", place&q.wanted != 0:
		return true
	case q.Destination == "" || q.Client != "" || in.Subscriber == nil || in.Kind.IsDestination():
		return false
	}
	name := message.ParseDestination(q.Destination, message.Topic).Name
	return takes(v, in.Subscriber, func(pattern string) bool {
		return message.Matches(pattern, name) || message.Matches(pattern, message.SwapMQTT(name)) || namesDestination(q.Destination, message.TopicNamed(pattern))
	})
}

func copyOf(m *message.Message, arrived int64) storedCopy {
	return storedCopy{Send: trace.SendOf(m, arrived)}
}

// consider keeps a stored message if it matches, and reports whether to look at more.
func (q *inquiry) consider(found storedCopy, place clues, in *record.Identity, pos backlog.Position) bool {
	if q.matches > q.Limit || len(q.copies) >= q.Limit*maxFates || q.outOfTime() {
		q.complete = false
		return false
	}
	if clues := (q.cluesOfSend(&found.Send) | place) & q.wanted; clues|q.leads[found.ID].clues == q.wanted {
		q.follow(found.ID, found.At, q.wanted)
		q.keep(found, in, pos)
	}
	return true
}

// outOfTime is asked once for each stored message, and reads the clock for few of them.
func (q *inquiry) outOfTime() bool {
	q.looked++
	return q.looked%1024 == 0 && (q.ctx.Err() != nil || q.group.Host.Now().After(q.until))
}

func (q *inquiry) keep(found storedCopy, in *record.Identity, pos backlog.Position) {
	if in != nil {
		found.address, found.position = in.String(), formatPosition(pos)
	}
	found.SenderID, found.Correlation, found.To = strings.Clone(found.SenderID), strings.Clone(found.Correlation), strings.Clone(found.To)
	q.copies = append(q.copies, found)
}

func (q *inquiry) searchScheduled() error {
	err := q.group.Store.Each(keys.Scheduled, func(entry persistence.Entry) error {
		job := record.ReadJob(entry)
		if job.Msg == nil {
			return nil
		}
		found := copyOf(job.Msg, job.Msg.Timestamp)
		if found.due = job.Schedule.Due(); !q.consider(found, 0, nil, 0) {
			return context.Canceled
		}
		return nil
	})
	if !q.complete {
		return nil
	}
	return err
}

// choose begins the stories of the latest messages that match.
func (q *inquiry) choose() map[message.ID]*Story {
	maps.DeleteFunc(q.leads, func(_ message.ID, l lead) bool { return l.clues != q.wanted })
	ids := slices.SortedFunc(maps.Keys(q.leads), func(a, b message.ID) int {
		return cmp.Or(cmp.Compare(q.leads[b].at, q.leads[a].at), compareIDs(b, a))
	})
	q.complete = q.complete && len(ids) <= q.Limit
	told := make(map[message.ID]*Story)
	for _, id := range ids[:min(len(ids), q.Limit)] {
		told[id] = &Story{Group: q.group.Name, ID: id.String(), Count: 1, id: id}
	}
	return told
}

func compareIDs(a, b message.ID) int {
	return cmp.Or(cmp.Compare(a.Run, b.Run), cmp.Compare(a.Producer, b.Producer), cmp.Compare(a.Sequence, b.Sequence))
}

// findRecentCopies finds where the chosen messages wait. One that is in the window is near the end of its queues.
func (q *inquiry) findRecentCopies(told map[message.ID]*Story) error {
	places := make(map[string]bool)
	for i := range q.sends {
		if s := &q.sends[i]; told[s.ID] != nil {
			places[s.Destination().String()] = true
		}
	}
	for i := range q.removals {
		if x := &q.removals[i]; told[x.ID] != nil && x.MovedTo != "" {
			places[newPlace(x)] = true
		}
	}
	for _, x := range q.extentsBehind(slices.Sorted(maps.Keys(places))) {
		for lane := range x.Heads {
			x.Heads[lane] = max(x.Heads[lane], x.Tail.Serial-min(x.Tail.Serial, trace.MaxSends))
		}
		err := q.group.Store.Browse(x, 0, 64, func(e *backlog.Entry) backlog.Next {
			if q.outOfTime() || len(q.copies) >= len(told)*maxFates {
				q.complete = false
				return backlog.Finish
			}
			if told[e.Msg.ID] != nil {
				q.keep(copyOf(e.Msg, e.Arrived), x.Queue, e.Pos)
			}
			return backlog.NextMessage
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// extentsBehind returns the queues at these addresses, and those that these topics feed, if they are yet to be scanned.
func (q *inquiry) extentsBehind(places []string) (extents []record.Extent) {
	add := func(v state.View, in *state.Queue) {
		if in != nil && in.Status(v).Count > 0 && !q.scanned[in.ID] {
			q.scanned[in.ID], extents = true, append(extents, in.Extent(v))
		}
	}
	for _, place := range places {
		q.group.View(func(v state.View) {
			if to := message.ParseDestination(place, message.Queue); to.IsQueue() {
				in, _ := v.QueueAt(place)
				add(v, in)
			} else {
				for _, r := range v.SurveyRoutes(to).Routes {
					if r.Plain != nil {
						add(v, r.Plain.Status(v).Overflow)
					} else {
						add(v, v.Peek(r.Rank))
					}
				}
			}
		})
	}
	// Of a broadcast's many copies, the one that was asked about comes first.
	if i := slices.IndexFunc(extents, func(x record.Extent) bool { return q.cluesOfPlace(x.Queue.String())&q.wanted != 0 }); i > 0 {
		extents[0], extents[i] = extents[i], extents[0]
	}
	if len(extents) > maxListed {
		extents, q.complete = extents[:maxListed], false
	}
	return extents
}

// Removal is the stored account of messages that a rule removed.
type Removal = record.Removal

// Removals returns those that the group still keeps, in no order. It blocks on the disk.
func (g Group) Removals(ctx context.Context) (removals []Removal, err error) {
	if err := g.await(ctx, g.state.Barrier); err != nil {
		return nil, err
	}
	err = g.state.Store.Each(keys.Removal, func(stored persistence.Entry) error {
		var x Removal
		r := record.NewReader(stored.Value)
		if x.Read(r); r.Err() == nil {
			removals = append(removals, x)
		}
		return nil
	})
	return removals, err
}
