package manage

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"strconv"
	"strings"

	"actormq/actors/internal/errs"
	"actormq/actors/internal/record"
	"actormq/actors/internal/state"
	"actormq/actors/internal/system"
	"actormq/internal/base/message"
	"actormq/internal/base/selector"
	"actormq/persistence"
	"actormq/persistence/keys"
)

// ScheduledChoice picks scheduled messages. One has to match all that is set.
type ScheduledChoice struct {
	All       bool // needed to cancel if nothing else is set
	To        message.Destination
	Search    Search // in the names of their destinations
	Selector  string
	Positions []string
	IDs       []string
	Through   string // as a Count gave it
}

// jobPosition is where a scheduled message was when it was listed. One that recurs moves on with each repeat, and keeps its serial.
type jobPosition struct {
	due    int64
	serial uint64
	recurs bool
}

const recursSuffix = "-r"

func positionOf(job record.Job) jobPosition {
	return jobPosition{record.DueAt(job.Key), job.Serial(), job.Schedule != nil && job.Schedule.Recurs()}
}

func (p jobPosition) key() []byte { return keys.Of(keys.Scheduled, uint64(p.due), p.serial) }

// until is the latest time at which the message can be due by now.
func (p jobPosition) until() int64 {
	if p.recurs {
		return math.MaxInt64
	}
	return p.due
}

func (p jobPosition) String() string {
	text := fmt.Sprintf("%d-%d", p.due, p.serial)
	if p.recurs {
		text += recursSuffix
	}
	return text
}

func parseJobPosition(text string) (p jobPosition, err error) {
	rest, recurs := strings.CutSuffix(text, recursSuffix)
	first, second, _ := strings.Cut(rest, "-")
	p.due, _ = strconv.ParseInt(first, 10, 64) // any mistake shows in the comparison
	p.serial, _ = strconv.ParseUint(second, 10, 64)
	if p.recurs = recurs; p.String() != text {
		return p, fmt.Errorf("%w: %.60q is not a position that the list of scheduled messages gave", errs.ErrInvalid, text)
	}
	return p, nil
}

// jobPicker is a ScheduledChoice, made ready.
type jobPicker struct {
	ScheduledChoice
	group   *state.Group
	filter  *selector.Selector
	serials map[uint64]bool
	ids     map[string]bool
	// Those that it picks lie between these.
	from  []byte
	until int64

	watermark watermark
	total     int64 // of the group's scheduled messages
}

// pickJobs waits until the store has all that the picker may pick.
func (g Group) pickJobs(ctx context.Context, choice ScheduledChoice) (p *jobPicker, err error) {
	p = &jobPicker{ScheduledChoice: choice, group: g.state, serials: map[uint64]bool{}, ids: map[string]bool{}, until: math.MaxInt64}
	if p.filter, err = ParseSelector(choice.Selector); err != nil {
		return nil, err
	}
	for _, id := range choice.IDs {
		p.ids[id] = true
	}
	for i, text := range choice.Positions {
		at, err := parseJobPosition(text)
		if err != nil {
			return nil, err
		} else if i == 0 {
			p.from, p.until = at.key(), 0
		}
		p.serials[at.serial], p.from, p.until = true, []byte(min(string(p.from), string(at.key()))), max(p.until, at.until())
	}
	g.state.View(func(v state.View) { p.watermark, p.total = g.watermarkOf(v, nil), v.Counts().ScheduledCount })
	if choice.Through != "" {
		if p.watermark, err = g.parseWatermark(choice.Through, nil); err != nil {
			return nil, err
		}
	}
	return p, g.await(ctx, g.state.Barrier)
}

func (p *jobPicker) narrows() bool {
	return !p.To.IsZero() || p.Search != nil || p.filter != nil || len(p.serials)+len(p.ids) > 0
}

func (p *jobPicker) picks(job record.Job) bool {
	return job.Serial() <= p.watermark.scheduled && p.matches(job)
}

func (p *jobPicker) matches(job record.Job) bool {
	m := job.Msg
	return m != nil && (p.To.IsZero() || p.To == m.To) && p.Search.finds(m.To.Name) &&
		(len(p.serials) == 0 || p.serials[job.Serial()]) && (len(p.ids) == 0 || p.ids[m.PublicID()]) &&
		p.group.Selectors.Matches(p.filter, m, 1)
}

// scan visits the jobs after a cursor, the soonest first, until visit returns false. Then it returns the cursor
// from which that job is visited again; at the end it returns none. It blocks on the disk.
func (p *jobPicker) scan(cursor string, visit func(record.Job) bool) (next string, err error) {
	from := p.from
	if cursor != "" {
		after, err := parseJobPosition(cursor)
		if err != nil {
			return "", err
		}
		from = persistence.After(after.key())
	}
	var last record.Job
	for count := 16; p.total > 0; count = min(2*count, 1024) {
		page, err := system.ScanJobs(p.group, from, count)
		if err != nil || len(page) == 0 {
			return "", err
		}
		for _, stored := range page {
			job := record.ReadJob(stored)
			switch {
			case record.DueAt(stored.Key) > p.until:
				return "", nil
			case visit(job):
				last = job
			case last.Key == nil:
				return cursor, nil
			default:
				return positionOf(last).String(), nil
			}
		}
		from = persistence.After(last.Key)
	}
	return "", nil
}

// once is picks for a scan, ahead of which a job that recurs may move.
func (p *jobPicker) once() func(record.Job) bool {
	seen := map[uint64]bool{}
	return func(job record.Job) bool {
		if seen[job.Serial()] || !p.picks(job) {
			return false
		}
		if job.Schedule.Recurs() {
			seen[job.Serial()] = true
		}
		return true
	}
}

func storedJob(job record.Job) Stored {
	return Stored{Msg: job.Msg, Position: positionOf(job).String(), Arrived: job.Msg.Timestamp, Schedule: new(job.Schedule.Info())}
}

// BrowseScheduled is Browse for the scheduled messages, the soonest first. It blocks on the disk.
func (g Group) BrowseScheduled(ctx context.Context, cursor string, choice ScheduledChoice, limit int) (page Page, err error) {
	p, err := g.pickJobs(ctx, choice)
	if err != nil {
		return page, err
	}
	var budget scanBudget
	bytes, picks := 0, p.once()
	page.Total = p.total
	next, err := p.scan(cursor, func(job record.Job) bool {
		if page.ends(ctx, false, &budget) {
			return false
		}
		if budget.spend(len(job.Value)); !picks(job) {
			return true
		} else if len(page.Messages) == limit || bytes >= browseBytes {
			return false
		}
		page.Messages, bytes = append(page.Messages, storedJob(job)), bytes+len(job.Value)
		return true
	})
	page.Next = next
	return page, cmp.Or(err, ctx.Err())
}

// CountScheduled is CountMessages for the scheduled messages. One that repeats counts once. It blocks on the disk.
func (g Group) CountScheduled(ctx context.Context, cursor string, choice ScheduledChoice) (count Count, err error) {
	p, err := g.pickJobs(ctx, choice)
	if err != nil {
		return count, err
	}
	if count.Through = p.watermark.String(); !p.narrows() && cursor == "" && choice.Through == "" {
		count.Count = p.total
		return count, nil
	}
	var budget scanBudget
	picks := p.once()
	next, err := p.scan(cursor, func(job record.Job) bool {
		if budget.spent(ctx) {
			return false
		}
		if budget.spend(len(job.Value)); picks(job) {
			count.Count++
		}
		return true
	})
	count.Next, count.Looked = next, budget.messages
	return count, cmp.Or(err, ctx.Err())
}

// ScheduledAt returns the scheduled message that was listed at a position, with the position that it has now. It blocks on the disk.
func (g Group) ScheduledAt(ctx context.Context, position string) (found Stored, err error) {
	p, err := g.pickJobs(ctx, ScheduledChoice{Positions: []string{position}})
	if err != nil {
		return found, err
	}
	_, err = p.scan("", func(job record.Job) bool {
		if p.picks(job) {
			found = storedJob(job)
		}
		return found.Msg == nil && ctx.Err() == nil
	})
	if err = cmp.Or(err, ctx.Err()); err == nil && found.Msg == nil {
		err = fmt.Errorf("%w: that message is no longer scheduled", errs.ErrNotFound)
	}
	return found, err
}

// scheduledSince reports whether a message that the choice matches has been scheduled after its Through.
func (g Group) scheduledSince(ctx context.Context, choice ScheduledChoice) (later bool, err error) {
	p, err := g.pickJobs(ctx, choice)
	if err != nil || g.counts().Schedules == p.watermark.scheduled {
		return false, err
	}
	_, err = p.scan("", func(job record.Job) bool {
		later = job.Serial() > p.watermark.scheduled && p.matches(job)
		return !later && ctx.Err() == nil
	})
	return later, cmp.Or(err, ctx.Err())
}

// CancelScheduled deletes chosen scheduled messages with all their repeats. Copies that have been sent stay where they are.
func (g Group) CancelScheduled(ctx context.Context, operator string, choice ScheduledChoice) (Result, error) {
	count, err := g.cancel(ctx, choice, operator+" cancelled it")
	return Result{Count: count}, err
}

func (g Group) cancel(ctx context.Context, choice ScheduledChoice, cause string) (int64, error) {
	p, err := g.pickJobs(ctx, choice)
	switch {
	case err != nil:
		return 0, err
	case !choice.All && !p.narrows():
		return 0, errNoChoice
	case p.total == 0:
		return 0, nil
	}
	c := &system.Cancellation{Context: ctx, Picks: p.picks, From: p.from, Until: p.until, Most: int64(len(p.serials))}
	c.Record.Cause = cause
	err = g.await(ctx, func(done func(error)) {
		c.Done = done
		c.Start(g.state)
	})
	return c.Record.Count.Load(), err
}
