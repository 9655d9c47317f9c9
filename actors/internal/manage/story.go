package manage

import (
	"cmp"
	"slices"
	"strings"

	"actormq/actors/backlog"
	"actormq/actors/internal/record"
	"actormq/actors/internal/state"
	"actormq/actors/internal/trace"
	"actormq/internal/base/message"
	"actormq/persistence/keys"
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
	// OtherCopies are left out of the fates: they are other clients', or too many. There may be more.
	OtherCopies int `json:"other_copies"`
	// Complete says that the trace has seen the message arrive, and has forgotten nothing since.
	Complete bool `json:"complete"`
	// Missed says that the client which was asked about neither sent it, nor is known to have had a copy.
	Missed bool   `json:"missed,omitempty"`
	Cursor string `json:"cursor"`
}

// tell returns the stories of the matches on this page, and those of messages that were removed together.
func (q *inquiry) tell() ([]Story, error) {
	stories, overtaken, err := q.tellOnce()
	if err == nil && overtaken { // a copy has left the store since the recent events were taken
		if err = q.recall(); err == nil {
			stories, _, err = q.tellOnce()
		}
	}
	return stories, err
}

func (q *inquiry) tellOnce() (stories []Story, overtaken bool, _ error) {
	ids := q.matches[:min(len(q.matches), q.Limit)]
	page := make(map[message.ID]*account, len(ids))
	for _, id := range ids {
		page[id] = &account{id: id, Story: Story{Group: q.group.Name, ID: id.String(), Count: 1, Cursor: q.rankOf(id).String()}}
	}
	if err := q.searchNewPlaces(page); err != nil {
		return nil, false, err
	}
	named := q.enterRecent(page)
	for _, id := range ids {
		for i := range q.stored[id] {
			page[id].enterStored(&q.stored[id][i])
		}
	}
	var runs []*record.Removal
	for i := range q.removals {
		if x := &q.removals[i]; page[x.ID] != nil {
			page[x.ID].enterRemoval(x)
		} else if x.LastID != "" {
			runs = append(runs, x)
		}
	}
	stories = q.bulkStories(named)
	accounts := make([]*account, len(ids))
	for i, id := range ids {
		accounts[i] = page[id]
	}
	if len(ids) == 0 && q.ID != "" && q.Cursor == "" { // only a run may know it
		accounts = append(accounts, &account{Story: Story{Group: q.group.Name, ID: q.ID, Count: 1, Cursor: rank{}.String()}})
		runs = slices.DeleteFunc(runs, func(x *record.Removal) bool { return (q.cluesOfRemoval(x)|byID)&q.wanted != q.wanted })
	}
	for _, a := range accounts {
		for _, x := range runs {
			a.enterRun(x)
		}
		gone, err := q.conclude(a)
		if err != nil {
			return nil, false, err
		}
		if overtaken = overtaken || gone; len(ids) > 0 || len(a.copies) > 0 {
			stories = append(stories, a.Story)
		}
	}
	return stories, overtaken, nil
}

// bulkKey tells one record that only counts from the others.
type bulkKey struct {
	from string
	at   int64
}

// enterRecent enters the recent events. It returns how many they can name of the messages that each such record counts.
func (q *inquiry) enterRecent(page map[message.ID]*account) (named map[bulkKey]int64) {
	named = make(map[bulkKey]int64)
	retained := make(map[string]*copyAccount) // by topic; nil for a message that is not on the page
	for i := range q.recent.Sends {
		s := &q.recent.Sends[i]
		var c *copyAccount
		if a := page[s.Event.ID]; a != nil {
			c = a.enterSend(s)
		}
		if s.Event.Kind != trace.Retained && s.Event.Kind != trace.Cleared {
			continue
		}
		earlier, known := retained[s.Event.To]
		if earlier != nil {
			earlier.supersede(s)
		}
		if retained[s.Event.To] = c; known && s.Event.Kind == trace.Cleared {
			named[bulkKey{s.Event.Destination().String(), s.At}]++
		}
	}
	deleted := make(map[uint64]*trace.Timed[trace.Step])
	for s := range q.steps {
		if a := page[s.Event.ID]; a != nil {
			a.enterStep(s.At, &s.Event)
		}
		if s.Event.Kind == trace.QueueDeleted && s.Event.Number == 0 {
			deleted[s.Event.Queue.ID] = s
		} else if s.Event.Kind == trace.QueueDeleted {
			named[bulkKey{s.Event.Removal.From, s.At}]++
		}
	}
	for _, a := range page {
		for _, c := range a.copies {
			if in := c.place.Queue; in != nil && !c.ended && deleted[in.ID] != nil {
				c.end(stepEvent(deleted[in.ID].At, &deleted[in.ID].Event))
			}
		}
	}
	return named
}

// bulkStories tells of the matching records that name no message, unless each of their messages has a story of its own.
func (q *inquiry) bulkStories(named map[bulkKey]int64) (stories []Story) {
	for i := range q.removals {
		x := &q.removals[i]
		if isOfOne(x) || q.ID != "" || q.cluesOfBulk(x)&q.wanted != q.wanted || named[bulkKey{x.From, x.At}] >= x.Count {
			continue
		}
		if r := rankOf(x.At, message.ID{Producer: uint64(q.group.ID), Sequence: uint64(i)}); r.compare(q.before) < 0 {
			e := removalEvent(x)
			e.Detail += "; the record does not name them"
			stories = append(stories, Story{
				Group: q.group.Name, Destination: cmp.Or(x.To, x.From), Count: x.Count, At: x.At, Fates: []Event{e}, Events: []Event{e}, Cursor: r.String(),
			})
		}
	}
	return stories
}

// arrival is what a message's sends come to.
type arrival struct {
	events []Event
	fates  []Event // of the sends that made no copy
	copies int     // that the others made, or dropped
}

func (q *inquiry) arrivalOf(a *account) (all arrival) {
	var otherwise Event // its fate if it has no other
	for i, s := range a.sends {
		kind, e := s.Event.Kind, sendEvent(s.At, &s.Event)
		if i == 0 {
			a.Complete = s.At >= q.recent.Since && kind != trace.Resumed && kind != trace.Unscheduled &&
				s.Event.Client != "" && q.leads[a.id].at >= q.recent.Since && !a.beginsWithDue()
		}
		switch all.copies += int(s.Event.Copies + s.Event.Dropped); {
		case kind == trace.Unscheduled:
			otherwise = Event{At: s.At, State: stateSent, Detail: "it has left the scheduler; if it repeated, each time was a message with an id of its own"}
			continue
		case e.State == stateUnrouted:
			all.fates = append(all.fates, e)
		case e.State != stateSent && e.State != stateScheduled && otherwise.State != stateRefused:
			otherwise = e
		}
		all.events = append(all.events, e)
	}
	if otherwise.State != "" && len(all.fates)+len(a.copies)+all.copies == 0 {
		all.fates = append(all.fates, otherwise)
	}
	return all
}

// beginsWithDue reports whether the first that is known of the message is that the scheduler has sent it.
func (a *account) beginsWithDue() bool {
	i := slices.IndexFunc(a.sends, func(s *trace.Timed[trace.Send]) bool {
		return s.Event.Kind == trace.Scheduled || s.Event.Kind == trace.Unscheduled
	})
	return i >= 0 && a.sends[i].Event.Kind == trace.Unscheduled
}

// conclude fills in the story. It reports whether a copy has left the store that the recent events should know the end of.
func (q *inquiry) conclude(a *account) (overtaken bool, _ error) {
	sent := q.arrivalOf(a)
	untold := max(sent.copies-a.copiesGiven(), 0)
	shown, own := a.copies, q.Client == "" || q.Direction != ToClient && a.Sender == q.Client
	if !own {
		shown, a.Missed = q.copiesOfClient(a)
	}
	a.Events = append([]Event{}, sent.events...)
	for _, c := range shown {
		a.Events = append(a.Events, c.events...)
	}
	current := a.withoutSuperseded(a.copies)
	if left := a.withoutSuperseded(shown); len(left) > 0 { // or else what came after was another client's
		shown = left
	}
	slices.SortStableFunc(shown, q.compareCopies)
	shown = shown[:min(len(shown), maxFates)]

	a.Fates, a.OtherCopies = append([]Event{}, sent.fates...), max(len(current)-len(shown), 0)
	switch {
	case a.Missed && sent.copies > 0:
		a.Fates, a.OtherCopies = append(a.Fates, q.missedFate(a, untold == 0 && !a.mayHaveUntracedCopy(sent.copies))), a.OtherCopies+untold
	case untold > 0 && own && a.OtherCopies == 0:
		a.Fates = append(a.Fates, Event{State: stateUnknown, Detail: counted(untold, "copy is", "copies are") + " still on the way to a subscriber, or forgotten"})
	default:
		a.OtherCopies += untold
	}
	for _, c := range shown {
		gone, err := q.verify(a, c)
		if err != nil {
			return false, err
		}
		a.Fates, overtaken = append(a.Fates, c.fate), overtaken || gone
	}
	if len(a.Fates) == 0 {
		a.Fates = append(a.Fates, Event{State: stateUnknown, Detail: "the trace no longer knows what became of it"})
	}
	a.OtherCopies, a.Fates = a.OtherCopies+max(len(a.Fates)-maxFates, 0), a.Fates[:min(len(a.Fates), maxFates)]
	slices.SortStableFunc(a.Events, func(x, y Event) int { return cmp.Compare(x.At, y.At) })
	for _, e := range slices.Concat(a.Events, a.Fates) {
		a.At = max(a.At, e.At)
	}
	a.Events = a.Events[:min(len(a.Events), maxEvents)]
	return overtaken, nil
}

// copiesGiven counts the copies that are known. A plain subscriber's are told apart only by their steps.
func (a *account) copiesGiven() (count int) {
	for _, c := range a.copies {
		if c.place.Queue == nil && c.place.Number != 0 {
			count += max(c.lives, 1)
		} else if !c.retains && !c.passedOn && c.fate.State != stateScheduled {
			count++
		}
	}
	return count
}

// mayHaveUntracedCopy reports whether copies that were made later, as from a retained message, may hide that one of its send's is still on its way.
func (a *account) mayHaveUntracedCopy(sent int) bool {
	return slices.ContainsFunc(a.sends, func(s *trace.Timed[trace.Send]) bool { return s.Event.Volatile }) &&
		(a.copiesGiven() != sent || slices.ContainsFunc(a.copies, func(c *copyAccount) bool { return c.retains || c.fate.movedTo != "" }))
}

// copiesOfClient returns those that were for the client that is asked about, and where they were moved to.
// If it has missed the message, it returns those that belong to no client: they may yet come to this one.
func (q *inquiry) copiesOfClient(a *account) (copies []*copyAccount, missed bool) {
	isFor := func(c *copyAccount) bool {
		return q.isFor(c.fate.Client) || slices.ContainsFunc(c.events, func(e Event) bool { return q.isFor(e.Client) })
	}
	missed = !slices.ContainsFunc(a.copies, isFor)
	movedTo := make(map[string]bool)
	for _, c := range a.copies {
		if isFor(c) && c.fate.movedTo != "" {
			movedTo[c.fate.movedTo] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(a.copies), func(c *copyAccount) bool {
		ownerless := c.fate.Client == "" || c.place.Queue != nil && clientAt(c.fate.Address) == ""
		return !isFor(c) && !movedTo[c.fate.Address] && (!missed || !ownerless)
	}), missed
}

// missedFate is the client's, for a message that others were given.
func (q *inquiry) missedFate(a *account, allKnown bool) Event {
	e := Event{At: q.leads[a.id].at, State: stateUnknown, Client: q.Client, Detail: "the trace does not know whether it was given a copy"}
	if a.Complete && allKnown {
		e.State, e.Detail = stateUnmatched, "no subscription of its own matched the message at the time"
	}
	return e
}

// withoutSuperseded leaves out the copies whose end is no fate, since it is known what came after.
func (a *account) withoutSuperseded(copies []*copyAccount) []*copyAccount {
	return slices.DeleteFunc(slices.Clone(copies), func(c *copyAccount) bool {
		if c.fate.movedTo == "" {
			return c.passedOn
		}
		return slices.ContainsFunc(a.copies, func(next *copyAccount) bool {
			cameBack := next.fate.Address == c.fate.Address && next.since > c.since
			arrived := next.fate.Address == c.fate.movedTo && c.fate.State != stateDeadLettered
			return next != c && next.fate.At >= c.fate.At && (cameBack || arrived)
		})
	})
}

// compareCopies puts the client's first, then those that were lost, and those that went well last.
func (q *inquiry) compareCopies(a, b *copyAccount) int {
	order := func(c *copyAccount) int {
		switch {
		case q.isFor(c.fate.Client):
			return 0
		case c.fate.Reason != "":
			return 1
		case !c.ended:
			return 2
		}
		return 3
	}
	return cmp.Or(cmp.Compare(order(a), order(b)), cmp.Compare(a.fate.At, b.fate.At),
		strings.Compare(a.fate.Address, b.fate.Address), strings.Compare(a.fate.Client, b.fate.Client))
}

// verify lets the fate of a copy that has not ended stand only if that is certain. See conclude for overtaken.
func (q *inquiry) verify(a *account, c *copyAccount) (overtaken bool, err error) {
	const clockLag = 1000 // of a connection's steps behind the making of their copies, at most
	remembered := !c.made || q.recent.StepsSince == q.recent.Began || c.fate.At >= q.recent.StepsSince+clockLag
	switch in, pos := c.place.Queue, backlog.Position(c.place.Number); {
	case c.ended:
	case c.retains:
		m, err := q.group.Store.Retained(message.ParseDestination(c.fate.Address, 0).Name)
		if at := c.fate.At; m != nil && m.ID == a.id {
			c.fate = q.retainedFate(m)
			c.fate.At = at
		}
		return false, err
	case in != nil:
		if err = q.lookUp(a, c); c.found {
			c.fate.Position = formatPosition(pos)
		} else {
			c.fate = unknown(c.fate)
		}
		return !c.found && remembered, err
	case !remembered:
		c.fate = unknown(c.fate)
	}
	return false, nil
}

// lookUp finds out whether a copy is still stored. A queue that has been deleted keeps its records for a moment.
func (q *inquiry) lookUp(a *account, c *copyAccount) error {
	in, pos := c.place.Queue, backlog.Position(c.place.Number)
	if c.found || !q.queueExists(in.ID) {
		return nil
	}
	if a.Destination != "" {
		value, err := q.group.Store.Get(keys.Of(keys.Message, in.ID, uint64(pos)))
		c.found = value != nil
		return err
	}
	e, err := q.group.Store.EntryAt(in, pos)
	if c.found = e.Msg != nil; c.found {
		a.learnFrom(new(trace.SendOf(e.Msg)))
	}
	return err
}

func (q *inquiry) queueExists(id uint64) (exists bool) {
	q.group.View(func(v state.View) { exists = v.Peek(id) != nil })
	return exists
}
