package manage

import (
	"cmp"
	"errors"
	"maps"
	"math"
	"slices"

	"actormq/actors/backlog"
	"actormq/actors/internal/record"
	"actormq/actors/internal/state"
	"actormq/actors/internal/trace"
	"actormq/internal/base/message"
	"actormq/persistence"
	"actormq/persistence/keys"
)

// storeSearch is the part of an inquiry that looks for waiting messages which are older than the recent events.
type storeSearch struct {
	stored   map[message.ID][]storedCopy
	searched map[uint64]bool // queues
	floor    int64           // no message that is older is on this page
	ranked   int             // the number of matches when they were last put in order
	looked   int
	cutShort bool
}

// storedCopy is a message found in the store, without its body.
type storedCopy struct {
	trace.Send
	at    int64
	place trace.Place // zero unless it is in a queue
	fate  Event       // of one that is in none
}

func (q *inquiry) searchStore() error {
	q.stored, q.searched = make(map[message.ID][]storedCopy), make(map[uint64]bool)
	defer q.rankMatches()
	var prepared []*message.Message
	q.group.View(func(v state.View) { prepared = v.PreparedSends() })
	for _, m := range prepared {
		q.considerUnqueued(m, Event{State: statePrepared, Detail: "its XA transaction is prepared, and has yet to be committed or rolled back"})
	}
	if q.recentSuffices() {
		return nil
	}
	for x := range q.queuesToSearch {
		if err := q.searchQueue(x); err != nil || q.cutShort {
			return err
		}
	}
	return cmp.Or(q.searchScheduled(), q.searchRetained())
}

// recentSuffices reports whether the recent events have all that can be on this page.
func (q *inquiry) recentSuffices() bool {
	return q.floor >= q.recent.Since || q.ID != "" && slices.ContainsFunc(q.recent.Sends, func(s trace.Timed[trace.Send]) bool {
		return s.Event.Kind == trace.Sent && s.At >= q.recent.Since && s.Event.ID == q.id
	})
}

// mostQueuesListed bounds the memory of a search through a fleet whose sessions all have messages.
const mostQueuesListed = 2048

// queuesToSearch yields the small ones first, so that one deep queue does not use up the time.
func (q *inquiry) queuesToSearch(yield func(record.Extent) bool) {
	var listed []record.Extent
	yieldSmallest := func(count int) bool {
		slices.SortFunc(listed, func(a, b record.Extent) int {
			return cmp.Or(cmp.Compare(a.Count, b.Count), cmp.Compare(a.Queue.ID, b.Queue.ID))
		})
		stopped := slices.ContainsFunc(listed[:count], func(x record.Extent) bool { return !yield(x) })
		listed = slices.Delete(listed, 0, count)
		return !stopped
	}
	cold := func(o *state.Outline) bool { return o.Count > 0 && (q.Client == "" || q.isFor(o.ClientID)) }
	for x := range state.Walk(q.group.QueuesWhere(cold), func(v state.View, _ uint64, in *state.Queue) (record.Extent, bool) {
		if in.Status(v).Count == 0 || !q.mayBeIn(v, in) {
			return record.Extent{}, false
		}
		return in.Extent(v), true
	}) {
		if listed = append(listed, x); len(listed) == mostQueuesListed && !yieldSmallest(mostQueuesListed/2) {
			return
		}
	}
	yieldSmallest(len(listed))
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
		return message.Overlaps(pattern, name) || message.Overlaps(pattern, message.SwapMQTT(name))
	})
}

// searchQueue goes from the newest message back, in stretches that grow, until it is past all that can be on this page.
func (q *inquiry) searchQueue(whole record.Extent) error {
	const firstStretch, longestStretch = 64, 16_384
	q.searched[whole.Queue.ID] = true
	place, left := q.cluesOfPlace(whole.Queue.String()), whole.Count
	for end, length := whole.Tail.Serial, uint64(firstStretch); end > 0 && left > 0; {
		x, start, oldest := whole, end-min(end, length), int64(math.MaxInt64)
		for lane := range x.Heads {
			x.Heads[lane] = max(x.Heads[lane], start)
		}
		x.Tail.Serial = end
		err := q.group.Store.Browse(x, 0, firstStretch, func(e *backlog.Entry) backlog.Next {
			if left, oldest = left-1, min(oldest, e.Arrived); !q.consider(storedIn(x.Queue, e), place) {
				return backlog.Finish
			}
			return backlog.NextMessage
		})
		if err != nil || q.cutShort || oldest < q.floor {
			return err
		}
		if end, length = start, 4*length; oldest != math.MaxInt64 { // an empty stretch costs little, however long
			length = min(length, longestStretch)
		}
	}
	return nil
}

func storedIn(queue *record.Identity, e *backlog.Entry) storedCopy {
	return storedCopy{Send: trace.SendOf(e.Msg), at: e.Arrived, place: trace.In(queue, e.Pos)}
}

// consider keeps a stored message if it may be on this page, and reports whether there is time to look at more.
func (q *inquiry) consider(found storedCopy, place clues) bool {
	l, known := q.leads[found.ID]
	if known {
		l.at = min(l.at, found.at)
	} else {
		l.at = found.at
	}
	if (q.cluesOfSend(&found.Send)|place|l.clues)&q.wanted == q.wanted && (known || l.at >= q.floor && rankOf(l.at, found.ID).compare(q.before) < 0) {
		q.follow(found.ID, found.at, q.wanted)
		q.keep(found, place&q.wanted&byClient != 0)
	}
	if len(q.matches) > 2*q.ranked+1024 || q.floor == 0 && len(q.matches) > max(q.Limit, 2*q.ranked) {
		q.rankMatches()
	}
	return !q.outOfTime()
}

// considerUnqueued is consider for a message whose only time is its sender's word.
func (q *inquiry) considerUnqueued(m *message.Message, fate Event) bool {
	fate.At = min(m.Timestamp, q.recent.Since-1)
	if l, known := q.leads[m.ID]; known {
		fate.At = l.at
	}
	return q.consider(storedCopy{Send: trace.SendOf(m), at: fate.At, fate: fate}, 0)
}

// outOfTime is asked once for each stored message, and reads the clock for few of them.
func (q *inquiry) outOfTime() bool {
	q.looked++
	q.cutShort = q.cutShort || q.looked%256 == 0 && (q.ctx.Err() != nil || q.group.Host.Now().After(q.until))
	return q.cutShort
}

// keep notes as many copies of a message as a story can show, one more to show that there are more, and those that were asked for.
func (q *inquiry) keep(found storedCopy, asked bool) {
	if had := q.stored[found.ID]; len(had) <= maxFates || asked && len(had) <= 2*maxFates {
		found.Own()
		q.stored[found.ID] = append(had, found)
	}
}

var errOutOfTime = errors.New("the search has run out of time")

// searchAll looks at every record of a kind.
func (q *inquiry) searchAll(kind keys.Kind, consider func(persistence.Entry) bool) error {
	if q.cutShort {
		return nil
	}
	err := q.group.Store.Each(kind, func(entry persistence.Entry) error {
		if !consider(entry) {
			return errOutOfTime
		}
		return nil
	})
	if errors.Is(err, errOutOfTime) {
		return nil
	}
	return err
}

// A scheduled or a retained message is for no client yet, and its record does not say who sent it. So a query for a client looks at neither.

func (q *inquiry) searchScheduled() error {
	if q.Client != "" {
		return nil
	}
	return q.searchAll(keys.Scheduled, func(entry persistence.Entry) bool {
		job := record.ReadJob(entry)
		return job.Msg == nil || q.considerUnqueued(job.Msg, Event{State: stateScheduled, Detail: trace.DueAt(job.Schedule.Due())})
	})
}

func (q *inquiry) searchRetained() error {
	consider := func(m *message.Message) bool { return m == nil || q.considerUnqueued(m, q.retainedFate(m)) }
	named := message.ParseDestination(q.Destination, message.Topic)
	swapped := message.TopicNamed(message.SwapMQTT(named.Name))
	switch {
	case q.Client != "" || named.Kind != message.Topic:
		return nil
	case q.Destination == "" || named.IsPattern() || swapped.IsPattern():
		return q.searchAll(keys.Retained, func(entry persistence.Entry) bool { return consider(record.MessageIn(entry)) })
	}
	for _, topic := range slices.Compact([]string{named.Name, swapped.Name}) {
		m, err := q.group.Store.Retained(topic)
		if consider(m); err != nil {
			return err
		}
	}
	return nil
}

// searchNewPlaces looks for the messages of this page in the queues to which they were moved before the recent events.
func (q *inquiry) searchNewPlaces(page map[message.ID]*account) error {
	places := make(map[string]bool)
	for i := range q.removals {
		if x := &q.removals[i]; page[x.ID] != nil && x.MovedTo != "" && x.At < q.recent.Since {
			places[newPlace(x)] = true
		}
	}
	for _, address := range slices.Sorted(maps.Keys(places)) {
		var x record.Extent
		q.group.View(func(v state.View) {
			if in, err := v.QueueAt(address); err == nil && !q.searched[in.ID] {
				x = in.Extent(v)
			}
		})
		if x.Queue == nil {
			continue
		}
		q.searched[x.Queue.ID] = true
		for lane := range x.Heads {
			x.Heads[lane] = max(x.Heads[lane], x.Tail.Serial-min(x.Tail.Serial, trace.MaxCopies))
		}
		err := q.group.Store.Browse(x, 0, 64, func(e *backlog.Entry) backlog.Next {
			if page[e.Msg.ID] != nil {
				q.keep(storedIn(x.Queue, e), false)
			}
			if q.outOfTime() {
				return backlog.Finish
			}
			return backlog.NextMessage
		})
		if err != nil {
			return err
		}
	}
	return nil
}
