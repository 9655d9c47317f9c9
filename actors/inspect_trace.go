package actors

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"actormq/actors/backlog"
	"actormq/internal/message"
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
// recent events, the stored removals and the boxes, and each source may satisfy only part of the query.
type inquiry struct {
	TraceQuery
	group    *Group
	ctx      context.Context
	until    time.Time
	looked   int        // stored messages
	id       message.ID // if ID is one of the broker's
	wanted   clues
	complete bool

	sends    []sendEvent
	steps    []stepEvent
	removals []removalRecord
	copies   []storedCopy
	leads    map[message.ID]lead
	matches  int // leads with all the clues
	scanned  map[*box]bool
}

// lead is what points to a message, and when the latest of that happened.
type lead struct {
	clues clues
	at    int64
}

// storedCopy is a message found waiting, without its body. A scheduled one has no address.
type storedCopy struct {
	sendEvent
	address, position string
	due               int64
}

// Trace tells what became of messages, the latest first. It reports false if there may be more to
// tell: beyond the limit, or in stored messages that it had not reached by the time until. It blocks on the disk.
func (g *Group) Trace(ctx context.Context, query TraceQuery, until time.Time) (stories []Story, complete bool, err error) {
	q := &inquiry{TraceQuery: query, group: g, ctx: ctx, until: until, complete: true, leads: make(map[message.ID]lead), scanned: make(map[*box]bool)}
	if id, ours := message.ParseID(q.ID); ours {
		q.id = id
	}
	q.wanted = clue(byID, q.ID != "") | clue(byCorrelation, q.CorrelationID != "") | clue(byClient, q.Client != "") | clue(byDestination, q.Destination != "")
	if q.wanted == 0 {
		return nil, false, fmt.Errorf("%w: name a message id, a correlation id, a client or a destination", ErrInvalid)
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
	g.view(func() { q.sends = g.trace.sends.snapshot() })
	q.steps = g.trace.recentSteps()
	for i := range q.sends {
		s := &q.sends[i]
		q.follow(s.id, s.at, q.cluesOfSend(s))
	}
	places := map[*box]clues{nil: 0}
	for _, s := range q.steps {
		if _, known := places[s.box]; !known {
			places[s.box] = q.cluesOfPlace(s.box.String())
		}
		q.follow(s.id, s.at, places[s.box]|clue(byID, s.id == q.id)|clue(byClient, s.client == clip(q.Client)))
	}
	if err := g.await(q.ctx, g.store.Barrier); err != nil {
		return err
	}
	return persistence.Each(g.store, keys.Of(keys.Removal), func(entry persistence.Entry) error {
		var x removalRecord
		r := newRecordReader(entry.Value)
		if x.read(r); r.Err() == nil {
			if q.removals = append(q.removals, x); x.isOfOne() {
				q.follow(x.id, x.at, q.cluesOfRemoval(&x))
			}
		}
		return nil
	})
}

func (t *trace) recentSteps() []stepEvent {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.steps.snapshot()
}

// holders returns who has which of a box's messages in flight, as far as the window shows.
func (t *trace) holders(b *box) map[message.ID]string {
	holders := make(map[message.ID]string)
	if b.out.Load() == 0 {
		return holders
	}
	for _, s := range t.recentSteps() {
		if s.box == b && s.kind == deliveredEvent {
			holders[s.id] = s.client
		} else if s.box == b {
			delete(holders, s.id)
		}
	}
	return holders
}

func (x *removalRecord) isOfOne() bool { return x.id != message.ID{} }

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

func (q *inquiry) cluesOfSend(s *sendEvent) clues {
	return clue(byID, s.id == q.id || s.senderID == clip(q.ID)) | clue(byCorrelation, s.correlation == clip(q.CorrelationID)) |
		clue(byClient, s.client == clip(q.Client)) | clue(byDestination, namesDestination(clip(q.Destination), s.destination()))
}

func (s *sendEvent) destination() message.Destination {
	return message.Destination{Kind: s.toKind, Name: s.to}
}

func (q *inquiry) cluesOfRemoval(x *removalRecord) clues {
	to := message.ParseDestination(x.to, 0)
	found := q.cluesOfSend(&sendEvent{id: x.id, to: to.Name, toKind: to.Kind, senderID: x.senderID, correlation: x.correlation})
	return found | q.cluesOfPlace(x.from) | q.cluesOfPlace(x.newPlace())
}

// newPlace returns the address that a message went to, or "". A dead letter's record has its queue's bare name.
func (x *removalRecord) newPlace() string {
	if x.movedTo == "" || x.reason == backlog.Moved {
		return x.movedTo
	}
	return message.QueueNamed(x.movedTo).String()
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
	if q.matches > q.Limit || q.ID != "" && slices.ContainsFunc(q.sends, func(s sendEvent) bool { return q.cluesOfSend(&s)&byID != 0 }) {
		return nil
	}
	g := q.group
	extents := slices.Collect(briefly(g, g.boxes, func(_ uint64, b *box) (extent, bool) {
		return b.extent(), b.totals.count > 0 && q.mayBeIn(b)
	}))
	// The small ones first, so that one deep queue does not use up the time.
	slices.SortFunc(extents, func(a, b extent) int { return cmp.Or(cmp.Compare(a.count, b.count), cmp.Compare(a.box.id, b.box.id)) })
	for _, x := range extents {
		place := q.cluesOfPlace(x.box.String())
		q.scanned[x.box] = true
		err := g.scan(x, 0, 64, func(e *backlog.Entry) backlog.Next {
			if !q.consider(copyOf(e.Msg, e.Arrived), place, x.box, e.Pos) {
				delete(q.scanned, x.box)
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

func (q *inquiry) mayBeIn(b *box) bool {
	place := q.cluesOfPlace(b.String())
	switch {
	case q.wanted&(byID|byCorrelation) != 0 && q.Destination == "", place&q.wanted != 0:
		return true
	case q.Destination == "" || q.Client != "" || b.subscriber == nil || b.kind.isQueue():
		return false
	}
	name := message.ParseDestination(q.Destination, message.Topic).Name
	return b.subscriber.takes(func(pattern string) bool {
		return message.Matches(pattern, name) || message.Matches(pattern, message.SwapMQTT(name)) || namesDestination(q.Destination, message.TopicNamed(pattern))
	})
}

func copyOf(m *message.Message, arrived int64) storedCopy {
	head := m.Head()
	return storedCopy{sendEvent: sendEvent{
		at: arrived, id: m.ID, to: clip(m.To.Name), toKind: m.To.Kind, senderID: clip(head.SenderID), correlation: clip(head.CorrelationID),
	}}
}

// consider keeps a stored message if it matches, and reports whether to look at more.
func (q *inquiry) consider(found storedCopy, place clues, b *box, pos backlog.Position) bool {
	if q.matches > q.Limit || len(q.copies) >= q.Limit*maxFates || q.outOfTime() {
		q.complete = false
		return false
	}
	if clues := (q.cluesOfSend(&found.sendEvent) | place) & q.wanted; clues|q.leads[found.id].clues == q.wanted {
		q.follow(found.id, found.at, q.wanted)
		q.keep(found, b, pos)
	}
	return true
}

// outOfTime is asked once for each stored message, and reads the clock for few of them.
func (q *inquiry) outOfTime() bool {
	q.looked++
	return q.looked%1024 == 0 && (q.ctx.Err() != nil || q.group.host.Now().After(q.until))
}

func (q *inquiry) keep(found storedCopy, b *box, pos backlog.Position) {
	if b != nil {
		found.address, found.position = b.String(), formatPosition(pos)
	}
	found.senderID, found.correlation, found.to = strings.Clone(found.senderID), strings.Clone(found.correlation), strings.Clone(found.to)
	q.copies = append(q.copies, found)
}

func (q *inquiry) searchScheduled() error {
	err := persistence.Each(q.group.store, keys.Of(keys.Scheduled), func(entry persistence.Entry) error {
		r := newRecordReader(entry.Value)
		plan, m := readSchedule(r), message.Read(r)
		if r.Err() != nil {
			return nil
		}
		found := copyOf(m, m.Timestamp)
		if found.due = plan.due; !q.consider(found, 0, nil, 0) {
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

// findRecentCopies finds where the chosen messages wait. One that is in the window is near the end of its boxes.
func (q *inquiry) findRecentCopies(told map[message.ID]*Story) error {
	places := make(map[string]bool)
	for i := range q.sends {
		if s := &q.sends[i]; told[s.id] != nil {
			places[s.destination().String()] = true
		}
	}
	for i := range q.removals {
		if x := &q.removals[i]; told[x.id] != nil && x.movedTo != "" {
			places[x.newPlace()] = true
		}
	}
	for _, x := range q.extentsBehind(slices.Sorted(maps.Keys(places))) {
		for lane := range x.heads {
			x.heads[lane] = max(x.heads[lane], x.tail.Serial-min(x.tail.Serial, tracedSends))
		}
		err := q.group.scan(x, 0, 64, func(e *backlog.Entry) backlog.Next {
			if q.outOfTime() || len(q.copies) >= len(told)*maxFates {
				q.complete = false
				return backlog.Finish
			}
			if told[e.Msg.ID] != nil {
				q.keep(copyOf(e.Msg, e.Arrived), x.box, e.Pos)
			}
			return backlog.NextMessage
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// extentsBehind returns the boxes at these addresses, and those that these topics feed, if they are yet to be scanned.
func (q *inquiry) extentsBehind(places []string) (extents []extent) {
	g := q.group
	add := func(b *box) {
		if b != nil && b.totals.count > 0 && !q.scanned[b] {
			q.scanned[b], extents = true, append(extents, b.extent())
		}
	}
	for _, place := range places {
		g.view(func() {
			if to := message.ParseDestination(place, message.Queue); to.IsQueue() {
				b, _ := g.boxAt(place)
				add(b)
			} else {
				for _, r := range g.routingOf(to).routes {
					add(cmp.Or(r.subscriber.box, r.subscriber.spill))
				}
			}
		})
	}
	// Of a broadcast's many copies, the one that was asked about comes first.
	if i := slices.IndexFunc(extents, func(x extent) bool { return q.cluesOfPlace(x.box.String())&q.wanted != 0 }); i > 0 {
		extents[0], extents[i] = extents[i], extents[0]
	}
	if len(extents) > maxListed {
		extents, q.complete = extents[:maxListed], false
	}
	return extents
}
