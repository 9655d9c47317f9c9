package manage

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"actormq/actors/backlog"
	"actormq/actors/internal/errs"
	"actormq/actors/internal/record"
	"actormq/actors/internal/state"
	"actormq/internal/base/message"
	"actormq/internal/base/selector"
)

// Stored is a message where it waits.
type Stored struct {
	Msg        *message.Message
	Position   string // empty for a retained message
	Arrived    int64
	Deliveries int
	// DeliveredTo is the client that has it in flight, if the trace still knows.
	DeliveredTo string
	Schedule    *record.ScheduleInfo // nil unless it is scheduled
}

// browseBytes of messages end a page of a browse.
const browseBytes = 32 << 20

func formatPosition(pos backlog.Position) string {
	return strconv.Itoa(pos.Lane()) + "-" + strconv.FormatUint(pos.Serial(), 10)
}

func parsePosition(text string) (backlog.Position, error) {
	first, second, _ := strings.Cut(text, "-")
	lane, _ := strconv.ParseUint(first, 10, 4) // any mistake shows in the comparison
	serial, _ := strconv.ParseUint(second, 10, 55)
	if pos := backlog.At(int(lane), serial); lane < backlog.Lanes && serial > 0 && formatPosition(pos) == text {
		return pos, nil
	}
	return 0, fmt.Errorf("%w: %.40q is not a position that browsing gave", errs.ErrInvalid, text)
}

// parseCursor is parsePosition, with nothing for the start.
func parseCursor(text string) (backlog.Position, error) {
	if text == "" {
		return 0, nil
	}
	return parsePosition(text)
}

// ParseSelector is selector.Parse for operators, who cannot tell a number from a header that has no type.
func ParseSelector(text string) (*selector.Selector, error) {
	s, err := selector.Parse(text, selector.Options{ConvertStrings: true})
	if err != nil {
		return nil, fmt.Errorf("%w: %s", errs.ErrBadSelector, strings.TrimPrefix(err.Error(), errs.ErrBadSelector.Error()+": "))
	}
	return s, nil
}

// queueAt finds a queue, and waits until the store has all that it counts.
func (g Group) queueAt(ctx context.Context, address string) (*state.Queue, record.Extent, error) {
	return g.queueAnd(ctx, address, func(state.View, *state.Queue) {})
}

// queueAnd is queueAt with one more look in the same hold of the lock.
func (g Group) queueAnd(ctx context.Context, address string, look func(state.View, *state.Queue)) (q *state.Queue, x record.Extent, err error) {
	g.state.View(func(v state.View) {
		if q, err = v.QueueAt(address); err == nil {
			x = q.Extent(v)
			look(v, q)
		}
	})
	if err == nil {
		err = g.await(ctx, g.state.Barrier)
	}
	return q, x, err
}

// Page is a part of a list of messages.
type Page struct {
	Messages []Stored
	Next     string // the cursor to go on with; empty at the end
	Total    int64  // of the whole list, before any filter
	// StoppedAfter is how many were looked at, if the search gave up there with the page not yet full.
	StoppedAfter int64
}

// ends reports whether the page takes no more, and notes if that is only because the search has read enough.
func (p *Page) ends(ctx context.Context, full bool, budget *scanBudget) bool {
	if !full && budget.spent(ctx) {
		p.StoppedAfter = budget.messages
		return true
	}
	return full
}

// Browse returns up to limit of the messages at an address that follow a cursor, which at first
// is empty. The page may be short before the end. It blocks on the disk.
func (g Group) Browse(ctx context.Context, address, cursor string, filter *selector.Selector, limit int) (page Page, err error) {
	after, err := parseCursor(cursor)
	if err != nil {
		return page, err
	}
	q, x, err := g.queueAt(ctx, address)
	if err != nil {
		return page, err
	}
	var found []backlog.Entry
	var bytes int
	var budget scanBudget
	err = g.state.Store.Browse(x, after, limit+1, func(e *backlog.Entry) backlog.Next {
		if page.ends(ctx, len(found) == limit || bytes >= browseBytes, &budget) {
			page.Next = formatPosition(after)
			return backlog.Finish
		}
		budget.spend(int(e.Size))
		if after = e.Pos; g.state.Selectors.Matches(filter, e.Msg, int(e.Returns)+1) {
			found, bytes = append(found, *e), bytes+int(e.Size)
		}
		return backlog.NextMessage
	})
	if err != nil {
		return page, err
	}
	page.Total, page.Messages = x.Count, g.describe(q, found)
	return page, nil
}

func (g Group) describe(q *state.Queue, entries []backlog.Entry) []Stored {
	var holders map[backlog.Position]string
	if q.InFlight.Load() > 0 {
		holders = g.state.Trace.Holders(q.ID)
	}
	list := make([]Stored, len(entries))
	for i, e := range entries {
		list[i] = Stored{Msg: e.Msg, Position: formatPosition(e.Pos), Arrived: e.Arrived, Deliveries: int(e.Returns), DeliveredTo: holders[e.Pos]}
	}
	return list
}

// MessageAt returns the message at a position or, for a topic, its retained one. It blocks on the disk.
func (g Group) MessageAt(ctx context.Context, address, position string) (Stored, error) {
	if to := message.ParseDestination(address, message.Queue); to.Kind == message.Topic {
		return g.retainedAt(ctx, to.Name)
	}
	pos, err := parsePosition(position)
	if err != nil {
		return Stored{}, err
	}
	q, x, err := g.queueAt(ctx, address)
	if err != nil {
		return Stored{}, err
	}
	e, err := g.state.Store.EntryAt(x.Queue, pos)
	if err != nil {
		return Stored{}, err
	} else if e.Msg == nil {
		return Stored{}, fmt.Errorf("%w: that message has left %s", errs.ErrNotFound, q)
	}
	return g.describe(q, []backlog.Entry{e})[0], nil
}
