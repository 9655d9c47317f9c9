package manage

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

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
	Direction         Direction
	Destination       string // as namesDestination reads it, or a subscriber's address
	Cursor            string // the Next of the page before
	Limit             int
}

// Direction says which of a client's messages are meant. Empty means both.
type Direction string

// The directions.
const (
	ToClient   Direction = "to"
	FromClient Direction = "from"
)

// TraceAnswer is a page of stories, the newest message first.
type TraceAnswer struct {
	Items []Story `json:"items"`
	// Complete is false if there may be more to tell: on the next page, or in stored messages that the search had no time for.
	Complete bool   `json:"complete"`
	Next     string `json:"next"`
	// The trace knows all that has happened from Since on, and what went wrong from FailuresSince on.
	Since         int64 `json:"since"`
	FailuresSince int64 `json:"failures_since"`
	// Forgotten says that Since is where memory ends, and not when the group was loaded.
	Forgotten bool `json:"forgotten"`
	// Filters are the topic filters that the client has now.
	Filters []FilterInfo `json:"filters"`
}

// Add merges in the answer of another group.
func (a *TraceAnswer) Add(more TraceAnswer, limit int) {
	if more.Since > a.Since {
		a.Since, a.Forgotten = more.Since, more.Forgotten
	}
	a.FailuresSince, a.Complete = max(a.FailuresSince, more.FailuresSince), a.Complete && more.Complete
	a.Items, a.Filters = append(a.Items, more.Items...), append(a.Filters, more.Filters...)
	a.Filters = a.Filters[:min(len(a.Filters), maxListed)]
	a.cut(limit, a.Next != "" || more.Next != "")
}

// cut puts the stories in order, and ends the page.
func (a *TraceAnswer) cut(limit int, more bool) {
	slices.SortStableFunc(a.Items, CompareStories)
	if more = more || len(a.Items) > limit; more && len(a.Items) > 0 {
		a.Items = a.Items[:min(len(a.Items), limit)]
		a.Next, a.Complete = a.Items[len(a.Items)-1].Cursor, false
	}
}

// CompareStories puts the newest message first.
func CompareStories(a, b Story) int { return strings.Compare(b.Cursor, a.Cursor) }

// rank is a story's place in that order: when its message is first heard of, and then its id.
type rank [32]byte

func rankOf(at int64, id message.ID) (r rank) {
	for i, n := range [...]uint64{uint64(max(at, 0)), id.Run, id.Producer, id.Sequence} {
		binary.BigEndian.PutUint64(r[8*i:], n)
	}
	return r
}

func (r rank) String() string { return hex.EncodeToString(r[:]) }

func (r rank) compare(other rank) int { return bytes.Compare(r[:], other[:]) }

// inquiry answers one TraceQuery. What is known of a message is spread over the recent
// events, the stored removals and the queues, and each source may satisfy only part of the query.
type inquiry struct {
	TraceQuery // with its texts cut as the trace's are
	group      *state.Group
	ctx        context.Context
	until      time.Time
	id         message.ID // if ID is one of the broker's
	before     rank       // the cursor
	wanted     clues
	places     map[uint64]clues // by queue

	recent   trace.Snapshot
	removals []record.Removal
	leads    map[message.ID]lead
	// matches are the leads with all the clues that may be on this page. Once ranked, they are in order and one more than the limit at most.
	matches []message.ID
	storeSearch
}

// lead is what points to a message, and when the first of that happened.
type lead struct {
	clues clues
	at    int64
}

// Trace tells what became of messages. Its search of the store ends at the time until. It blocks on the disk.
func (g Group) Trace(ctx context.Context, query TraceQuery, until time.Time) (TraceAnswer, error) {
	q, err := newInquiry(query)
	if err != nil {
		return TraceAnswer{}, err
	}
	q.group, q.ctx, q.until = g.state, ctx, until
	answer := TraceAnswer{Filters: g.topicFilters(query.Client)}
	if err := q.recall(); err != nil {
		return TraceAnswer{}, err
	}
	q.followRecalled(answer.Filters)
	if err := q.searchStore(); err != nil {
		return TraceAnswer{}, err
	}
	if answer.Items, err = q.tell(); err != nil {
		return TraceAnswer{}, err
	}
	answer.Complete, answer.Since, answer.Forgotten = !q.cutShort, q.recent.Since, q.recent.Since > q.recent.Began
	answer.FailuresSince = q.failuresSince()
	answer.cut(q.Limit, len(q.matches) > q.Limit)
	return answer, nil
}

func newInquiry(query TraceQuery) (*inquiry, error) {
	q := &inquiry{TraceQuery: query, before: rankOf(math.MaxInt64, message.ID{}), leads: make(map[message.ID]lead), places: make(map[uint64]clues)}
	if id, ours := message.ParseID(q.ID); ours {
		q.id = id
	} else {
		q.id.Run = math.MaxUint64 // no event has that, while some have none
	}
	for _, text := range [...]*string{&q.ID, &q.CorrelationID, &q.Client, &q.Destination} {
		*text = record.Clip(*text)
	}
	q.wanted = clue(byID, q.ID != "") | clue(byCorrelation, q.CorrelationID != "") | clue(byClient, q.Client != "") | clue(byDestination, q.Destination != "")
	switch cursor, err := hex.DecodeString(q.Cursor); {
	case q.wanted == 0:
		return nil, fmt.Errorf("%w: name a message id, a correlation id, a client or a destination", errs.ErrInvalid)
	case q.Direction != "" && q.Direction != ToClient && q.Direction != FromClient:
		return nil, fmt.Errorf(`%w: the direction is "to" or "from", not %.40q`, errs.ErrInvalid, q.Direction)
	case q.Direction != "" && q.Client == "":
		return nil, fmt.Errorf("%w: a direction needs a client", errs.ErrInvalid)
	case q.Cursor == "":
	case err != nil || len(cursor) != len(q.before):
		return nil, fmt.Errorf("%w: %.40q is not a cursor that the trace gave", errs.ErrInvalid, q.Cursor)
	default:
		q.before = rank(cursor)
	}
	return q, nil
}

func (g Group) topicFilters(client string) []FilterInfo {
	filters := []FilterInfo{}
	if client == "" {
		return filters
	}
	info, _ := g.ClientNamed(client) // one that is not known has none
	for _, s := range info.Subscriptions {
		for _, f := range s.Filters {
			if !message.ParseDestination(f.Destination, message.Queue).IsQueue() && len(filters) < maxListed && !slices.Contains(filters, f) {
				filters = append(filters, f)
			}
		}
	}
	return filters
}

// recall takes the recent events, waits until what they tell of is on disk, and reads the stored removals.
func (q *inquiry) recall() (err error) {
	q.recent = q.group.TraceSnapshot()
	q.removals, err = Group{state: q.group}.Removals(q.ctx)
	return err
}

func (q *inquiry) failuresSince() int64 {
	if len(q.removals) < record.StoredRemovals {
		return q.recent.FailuresSince
	}
	oldest := int64(math.MaxInt64)
	for i := range q.removals {
		oldest = min(oldest, q.removals[i].At)
	}
	return max(q.recent.FailuresSince, min(oldest+1, q.recent.Since))
}

func (q *inquiry) followRecalled(filters []FilterInfo) {
	for i := range q.recent.Sends {
		s := &q.recent.Sends[i]
		q.follow(s.Event.ID, s.At, q.cluesOfSend(&s.Event))
	}
	for s := range q.steps {
		q.follow(s.Event.ID, s.At, q.cluesOfStep(&s.Event))
	}
	for i := range q.removals {
		x := &q.removals[i]
		q.follow(x.ID, x.At, q.cluesOfRemoval(x))
	}
	if q.Client != "" && q.Direction != FromClient {
		q.missedMessages(filters, func(id message.ID) { q.follow(id, math.MaxInt64, byClient) })
	}
	q.rankMatches()
}

// steps yields what has lately happened to copies, each copy's in order.
func (q *inquiry) steps(yield func(*trace.Timed[trace.Step]) bool) {
	for _, list := range [...][]trace.Timed[trace.Step]{q.recent.Copies, q.recent.Steps, q.recent.Unconfirmed} {
		for i := range list {
			if !yield(&list[i]) {
				return
			}
		}
	}
}

// follow notes clues to a message.
func (q *inquiry) follow(id message.ID, at int64, found clues) {
	if id == (message.ID{}) {
		return
	}
	old, known := q.leads[id]
	if known {
		at = min(at, old.at)
	}
	l := lead{old.clues | found&q.wanted, at}
	if q.leads[id] = l; l != old && l.clues == q.wanted {
		q.matches = append(q.matches, id)
	}
}

func (q *inquiry) rankOf(id message.ID) rank { return rankOf(q.leads[id].at, id) }

// rankMatches leaves those that are on this page so far, and the first of the next.
func (q *inquiry) rankMatches() {
	type ranked struct {
		rank
		id message.ID
	}
	all := make([]ranked, 0, len(q.matches))
	for _, id := range q.matches {
		if r := q.rankOf(id); r.compare(q.before) < 0 {
			all = append(all, ranked{r, id})
		}
	}
	slices.SortFunc(all, func(a, b ranked) int { return b.compare(a.rank) })
	q.matches = q.matches[:0]
	for _, r := range slices.Compact(all) {
		if len(q.matches) <= q.Limit {
			q.matches = append(q.matches, r.id)
		} else {
			delete(q.stored, r.id)
		}
	}
	if q.ranked = len(q.matches); len(q.matches) > q.Limit {
		q.floor = q.leads[q.matches[q.Limit]].at
	}
}

func isOfOne(x *record.Removal) bool { return x.ID != message.ID{} }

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
