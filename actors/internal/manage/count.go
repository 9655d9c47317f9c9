package manage

import (
	"cmp"
	"context"
	"fmt"

	"actormq/actors/backlog"
	"actormq/actors/internal/errs"
	"actormq/actors/internal/state"
)

// Count is how many messages a choice picks. A long count comes in parts, to be added up.
type Count struct {
	Count int64 `json:"count"`
	// InFlight is how many of those a consumer has. It is known only where all are picked.
	InFlight int64 `json:"in_flight"`
	// Looked is how many were read for this part.
	Looked int64 `json:"looked"`
	// Next is the cursor of the next part; empty at the end.
	Next string `json:"next"`
	// Through keeps the next part, or an action, away from messages that come after this count began.
	Through string `json:"through"`
}

// watermark is how far a queue and its group's schedule had been filled at one moment. It names
// the group and the queue by their ids, since serials start again in one that is made anew.
type watermark struct{ group, queue, serial, scheduled uint64 }

const watermarkFormat = "%d.%d.%d.%d"

func (w watermark) String() string {
	return fmt.Sprintf(watermarkFormat, w.group, w.queue, w.serial, w.scheduled)
}

// watermarkOf takes nil for the schedule alone.
func (g Group) watermarkOf(v state.View, q *state.Queue) watermark {
	w := watermark{group: uint64(g.state.ID), scheduled: v.Counts().Schedules}
	if q != nil {
		w.queue, w.serial = q.ID, q.Status(v).Serial
	}
	return w
}

// parseWatermark reads one that was given for this group and, unless that is nil, this queue.
func (g Group) parseWatermark(text string, q *state.Queue) (w watermark, err error) {
	if _, err = fmt.Sscanf(text, watermarkFormat, &w.group, &w.queue, &w.serial, &w.scheduled); err != nil || w.String() != text {
		return w, fmt.Errorf("%w: through is %.80q, which no count gave", errs.ErrInvalid, text)
	}
	if w.group != uint64(g.state.ID) {
		return w, outdated("the group %s is not the one in which the messages were counted", g.state.Name)
	} else if q != nil && w.queue != q.ID {
		return w, outdated("%s is not the one whose messages were counted: it may have been deleted and made anew", q)
	}
	return w, nil
}

// outdatedError refuses an action because what the operator was shown has changed. It is an errs.ErrInUse.
type outdatedError string

func outdated(format string, args ...any) error { return outdatedError(fmt.Sprintf(format, args...)) }

func (e outdatedError) Error() string { return string(e) }
func (outdatedError) Unwrap() error   { return errs.ErrInUse }

// scanBudget bounds how much one request reads, however little it finds.
type scanBudget struct{ messages, bytes int64 }

const (
	scanMessages = 200_000
	scanBytes    = 256 << 20
)

func (b *scanBudget) spend(bytes int) { b.messages, b.bytes = b.messages+1, b.bytes+int64(bytes) }

func (b *scanBudget) spent(ctx context.Context) bool {
	return b.messages >= scanMessages || b.bytes >= scanBytes || ctx.Err() != nil
}

// CountMessages counts those at an address that a choice picks, whatever its limit, from a cursor on. It blocks on the disk.
func (g Group) CountMessages(ctx context.Context, address, cursor string, choice Choice) (count Count, err error) {
	p, after := &pass{group: g.state}, backlog.Position(0)
	var job backlog.Job
	if err = p.prepare(choice, &job); err != nil {
		return count, err
	} else if after, err = parseCursor(cursor); err != nil {
		return count, err
	}
	var w watermark
	q, x, err := g.queueAnd(ctx, address, func(v state.View, q *state.Queue) { w = g.watermarkOf(v, q) })
	if err == nil && choice.Through != "" {
		w, err = g.parseWatermark(choice.Through, q)
	}
	if count.Through = w.String(); err != nil {
		return count, err
	}
	if p.choosesAll() && cursor == "" && w.serial >= x.Tail.Serial {
		count.Count, count.InFlight = x.Count, min(q.InFlight.Load(), x.Count)
		return count, nil
	}
	var budget scanBudget
	if x.Tail.Serial = min(x.Tail.Serial, w.serial); len(choice.Positions) > 0 { // only what lies between them is read
		x.Tail.Serial = min(x.Tail.Serial, job.Last)
		for lane := range x.Heads {
			x.Heads[lane] = max(x.Heads[lane], max(job.First, 1)-1)
		}
	}
	err = g.state.Store.Browse(x, after, 256, func(e *backlog.Entry) backlog.Next {
		if budget.spent(ctx) {
			count.Next = formatPosition(after)
			return backlog.Finish
		}
		if budget.spend(int(e.Size)); p.chooses(e) {
			count.Count++
		}
		after = e.Pos
		return backlog.NextMessage
	})
	count.Looked = budget.messages
	return count, cmp.Or(err, ctx.Err())
}
