package actors

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"actormq/actors/backlog"
	"actormq/internal/message"
	"actormq/internal/selector"
	"actormq/persistence"
	"actormq/persistence/keys"
)

// Stored is a message where it waits.
type Stored struct {
	Msg        *message.Message
	Position   string // empty for a retained message
	Arrived    int64
	Deliveries int
	// DeliveredTo is the client that has it in flight, if the trace still knows.
	DeliveredTo string
}

// A page of a browse ends after this many bytes of messages, or after looking at this many.
const (
	browseBytes  = 32 << 20
	browseLooked = 200_000
)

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
	return 0, fmt.Errorf("%w: %.40q is not a position that browsing gave", ErrInvalid, text)
}

// ParseSelector is selector.Parse for operators, who cannot tell a number from a header that has no type.
func ParseSelector(text string) (*selector.Selector, error) {
	s, err := selector.Parse(text, selector.Options{ConvertStrings: true})
	if err != nil {
		return nil, fmt.Errorf("%w: %s", ErrBadSelector, strings.TrimPrefix(err.Error(), ErrBadSelector.Error()+": "))
	}
	return s, nil
}

// await starts work that calls back, and waits for its outcome, the end of ctx or the group's failure.
func (g *Group) await(ctx context.Context, start func(done func(error))) error {
	outcome := make(chan error, 1)
	func() {
		defer g.contain()
		start(func(err error) { outcome <- err })
	}()
	select {
	case err := <-outcome:
		return err
	case <-g.failed:
		return errGroupFailed
	case <-ctx.Done():
		return ctx.Err()
	}
}

// extent is where in the store a box's messages lie.
type extent struct {
	box          *box
	tail         backlog.Tail
	heads        [backlog.Lanes]uint64
	staleThrough uint64
	count        int64
}

func (b *box) extent() extent {
	return extent{b, b.totals.Tail, b.progress.Heads, b.staleThrough, b.totals.count}
}

// extentAt finds a box, and waits until the store has all that it counts.
func (g *Group) extentAt(ctx context.Context, address string) (x extent, err error) {
	g.view(func() {
		var b *box
		if b, err = g.boxAt(address); err == nil {
			x = b.extent()
		}
	})
	if err != nil {
		return x, err
	}
	return x, g.await(ctx, g.store.Barrier)
}

// scan visits a box's messages after a position, in the order of delivery, until visit says
// otherwise. It changes nothing. It blocks on the disk.
func (g *Group) scan(x extent, after backlog.Position, firstPage int, visit func(*backlog.Entry) backlog.Next) error {
	for lane := after.Lane(); lane < backlog.Lanes && x.count > 0; lane++ {
		if x.tail.Lanes&(1<<lane) == 0 {
			continue
		}
		from := keys.Of(keys.Message, x.box.id, uint64(max(after, backlog.At(lane, x.heads[lane]))+1))
		r := persistence.Range{Prefix: from[:keys.MessageKeyBytes-7], From: from, Limit: firstPage, MaxBytes: 1 << 20}
		if next, err := g.scanLane(x, r, visit); err != nil || next == backlog.Finish {
			return err
		}
	}
	return nil
}

func (g *Group) scanLane(x extent, r persistence.Range, visit func(*backlog.Entry) backlog.Next) (backlog.Next, error) {
	for {
		page, err := g.store.Scan(r)
		if err != nil || len(page) == 0 {
			return backlog.NextLane, err
		}
		for i, record := range page {
			pos := backlog.Position(keys.Number(record.Key, 1))
			if pos.Serial() > x.tail.Serial {
				return backlog.NextLane, nil
			}
			if len(record.Key) > keys.MessageKeyBytes {
				continue
			}
			e, err := g.completeEntry(x.box, readEntry(pos, record.Value))
			if err == nil {
				err = g.scanReturns(x.box, &e.Slot, page[i+1:])
			}
			if err != nil {
				return backlog.Finish, err
			}
			if e.Msg == nil || e.Volatile && pos.Serial() <= x.staleThrough {
				continue
			}
			if next := visit(&e); next != backlog.NextMessage {
				return next, nil
			}
		}
		r.From, r.Limit = persistence.After(page[len(page)-1].Key), min(2*r.Limit, 1024)
	}
}

// scanReturns fills in a message's count of deliveries, which is the next record of its page if it has one.
func (g *Group) scanReturns(b *box, slot *backlog.Slot, rest []persistence.Entry) (err error) {
	var value []byte
	if len(rest) == 0 {
		value, err = g.store.Get(returnsKey(b.id, slot.Pos))
	} else if key := rest[0].Key; len(key) > keys.MessageKeyBytes && keys.Number(key, 1) == uint64(slot.Pos) {
		value = rest[0].Value
	}
	if value != nil {
		setReturns(slot, value)
	}
	return err
}

// oldest returns when the oldest message of a box arrived, or 0. It blocks on the disk.
func (g *Group) oldest(b *box) (arrived int64, err error) {
	var x extent
	g.view(func() { x = b.extent() })
	err = g.scan(x, 0, 1, func(e *backlog.Entry) backlog.Next {
		arrived = sooner(arrived, e.Arrived)
		return backlog.NextLane
	})
	return arrived, err
}

// Page is a part of a list of messages.
type Page struct {
	Messages []Stored
	Next     string // the cursor to go on with; empty at the end
	Total    int64  // of the whole list, before any filter
}

// Browse returns up to limit of the messages at an address that follow a cursor, which at first
// is empty. The page may be short before the end. It blocks on the disk.
func (g *Group) Browse(ctx context.Context, address, cursor string, filter *selector.Selector, limit int) (page Page, err error) {
	var after backlog.Position
	if cursor != "" {
		if after, err = parsePosition(cursor); err != nil {
			return page, err
		}
	}
	x, err := g.extentAt(ctx, address)
	if err != nil {
		return page, err
	}
	var found []backlog.Entry
	var bytes, looked int
	err = g.scan(x, after, limit+1, func(e *backlog.Entry) backlog.Next {
		if len(found) == limit || bytes >= browseBytes || looked == browseLooked || ctx.Err() != nil {
			page.Next = formatPosition(after)
			return backlog.Finish
		}
		if after, looked = e.Pos, looked+1; g.selects(filter, e.Msg, int(e.Returns)+1) {
			found, bytes = append(found, *e), bytes+int(e.Size)
		}
		return backlog.NextMessage
	})
	if err != nil {
		return page, err
	}
	page.Total, page.Messages = x.count, g.describe(x.box, found)
	return page, nil
}

func (g *Group) describe(b *box, entries []backlog.Entry) []Stored {
	holders := g.trace.holders(b)
	list := make([]Stored, len(entries))
	for i, e := range entries {
		list[i] = Stored{e.Msg, formatPosition(e.Pos), e.Arrived, int(e.Returns), holders[e.Msg.ID]}
	}
	return list
}

// MessageAt returns the message at a position or, for a topic, its retained one. It blocks on the disk.
func (g *Group) MessageAt(ctx context.Context, address, position string) (Stored, error) {
	if to := message.ParseDestination(address, message.Queue); to.Kind == message.Topic {
		if err := g.await(ctx, g.store.Barrier); err != nil {
			return Stored{}, err
		}
		return g.retainedAt(to)
	}
	pos, err := parsePosition(position)
	if err != nil {
		return Stored{}, err
	}
	x, err := g.extentAt(ctx, address)
	if err != nil {
		return Stored{}, err
	}
	value, err := g.store.Get(keys.Of(keys.Message, x.box.id, uint64(pos)))
	if err != nil {
		return Stored{}, err
	}
	e, err := g.completeEntry(x.box, readEntry(pos, value))
	if err = cmp.Or(err, g.scanReturns(x.box, &e.Slot, nil)); err != nil {
		return Stored{}, err
	} else if e.Msg == nil {
		return Stored{}, fmt.Errorf("%w: that message has left %s", ErrNotFound, x.box)
	}
	return g.describe(x.box, []backlog.Entry{e})[0], nil
}

func (g *Group) retainedAt(topic message.Destination) (Stored, error) {
	found, _, err := g.readRetained(topic, nil)
	if err != nil {
		return Stored{}, err
	} else if len(found) == 0 || found[0].To != topic {
		return Stored{}, errNoRetained(topic.Name)
	}
	return Stored{Msg: found[0], Arrived: found[0].Timestamp}, nil
}

func errNoRetained(topic string) error {
	return fmt.Errorf("%w: the topic %q has no retained message", ErrNotFound, topic)
}

// BrowseRetained is Browse for the retained messages, by topic. It blocks on the disk.
func (g *Group) BrowseRetained(ctx context.Context, cursor string, search Search, limit int) (page Page, err error) {
	var first []string // the least names, and one more
	keep := func() {
		slices.Sort(first)
		first = first[:min(len(first), limit+1)]
	}
	for name := range briefly(g, g.retained, func(name string, _ int32) (string, bool) {
		page.Total++
		return name, name > cursor && search.finds(name)
	}) {
		if first = append(first, name); len(first) > 4*(limit+1) {
			keep()
		}
	}
	keep()
	if err := g.await(ctx, g.store.Barrier); err != nil {
		return page, err
	}
	bytes := 0
	for i, name := range first {
		if i == limit || bytes >= browseBytes {
			page.Next = first[i-1]
			break
		}
		switch stored, err := g.retainedAt(message.TopicNamed(name)); {
		case err == nil:
			page.Messages, bytes = append(page.Messages, stored), bytes+stored.Msg.Size()
		case !errors.Is(err, ErrNotFound):
			return page, err
		}
	}
	return page, nil
}
