package manage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"

	"actormq/actors/backlog"
	"actormq/actors/internal/errs"
	"actormq/actors/internal/queue"
	"actormq/actors/internal/state"
	"actormq/internal/base/message"
	"actormq/internal/base/selector"
)

// Choice picks messages of one queue or subscriber. A message has to match all that is set.
type Choice struct {
	All       bool     `json:"all,omitempty"` // needed if nothing else is set
	Positions []string `json:"positions,omitempty"`
	IDs       []string `json:"ids,omitempty"`
	Selector  string   `json:"selector,omitempty"`
	Origin    string   `json:"origin,omitempty"` // where a dead letter was sent
	Limit     int64    `json:"limit,omitempty"`
	Through   string   `json:"through,omitempty"` // as a Count gave it
}

var errNoChoice = fmt.Errorf("%w: say which messages, or that you mean all", errs.ErrInvalid)

// Result is what came of an action on chosen messages.
type Result struct {
	Count      int64  `json:"count"`
	InFlight   int64  `json:"in_flight"` // left, since a consumer has them
	Skipped    int64  `json:"skipped"`
	WhySkipped string `json:"why_skipped"`
}

// Purge removes every message at an address that is not with a consumer.
func (g Group) Purge(ctx context.Context, address, operator string) (Result, error) {
	return g.PurgeCounted(ctx, address, operator, "", 0)
}

// PurgeCounted is Purge within the bounds of a Choice.
func (g Group) PurgeCounted(ctx context.Context, address, operator, through string, limit int64) (Result, error) {
	return g.run(ctx, address, Choice{All: true, Through: through, Limit: limit}, &pass{reason: backlog.Purged, cause: operator + " purged it"})
}

// DeleteMessages removes chosen messages.
func (g Group) DeleteMessages(ctx context.Context, address, operator string, choice Choice) (Result, error) {
	return g.run(ctx, address, choice, &pass{reason: backlog.Deleted, cause: operator + " deleted it"})
}

// Move takes chosen messages to a queue. Each leaves and arrives in one batch.
func (g Group) Move(ctx context.Context, address, operator string, choice Choice, to message.Destination) (Result, error) {
	if err := g.state.Settings().CheckSendToOne(to, nil); err != nil {
		return Result{}, err
	}
	if to.Kind != message.Queue || to == message.ParseDestination(address, message.Queue) {
		return Result{}, fmt.Errorf("%w: messages can be moved only to another lasting queue", errs.ErrInvalid)
	}
	return g.run(ctx, address, choice, &pass{reason: backlog.Moved, cause: operator + " moved it", relabel: func(m *message.Message) (string, error) {
		m.To, m.Retain = to, false
		return "", nil
	}})
}

// Retry sends chosen dead letters back to where they failed: a subscriber's, to that subscriber alone.
// Each leaves and arrives in one batch.
func (g Group) Retry(ctx context.Context, address, operator string, choice Choice) (Result, error) {
	return g.run(ctx, address, choice, &pass{reason: backlog.Moved, cause: operator + " retried it", relabel: g.revive})
}

// revive makes a dead letter the message that it was, and names the subscriber that it was for, if any.
func (g Group) revive(m *message.Message) (subscriber string, err error) {
	head := m.Edit()
	if _, dead := head.Properties.Get(message.FailureCause); !dead || head.Original.IsZero() {
		return "", errors.New("it is not a dead letter")
	}
	failed, _ := head.Properties.Get(message.FailedSubscriber)
	m.To, m.Expires, head.Original = head.Original, 0, message.Destination{}
	head.Properties.Delete(message.FailureCause, message.FailedSubscriber, message.OriginalExpiration, message.OriginalDeliveryMode)
	if failed.Text == state.Unrouted {
		return failed.Text, g.state.Settings().CheckSend(m.To, nil)
	} else if m.To.IsQueue() || failed.Text == "" {
		return "", g.state.Settings().CheckSend(m.To, nil)
	}
	return failed.Text, nil
}

// pass is an operator's action on the messages of one queue. It runs on that queue's actor.
type pass struct {
	reason backlog.Reason
	cause  string
	// relabel, if not nil, readies a copy of a message for its new place, which
	// is the subscriber that it returns or, without one, the copy's destination.
	relabel func(*message.Message) (subscriber string, err error)

	group     *state.Group
	choice    Choice
	positions map[backlog.Position]bool
	ids       map[string]bool
	filter    *selector.Selector
	removals  state.Removals
	result    Result
}

func (g Group) run(ctx context.Context, address string, choice Choice, p *pass) (Result, error) {
	t := &queue.Task{Remove: p.remove, Job: backlog.Job{InDeliveryOrder: true}}
	if err := p.prepare(choice, &t.Job); err != nil {
		return Result{}, err
	}
	t.Job.Visit = func(e *backlog.Entry, free bool) (backlog.Reason, backlog.Next) {
		reason := p.judge(e, free)
		if p.result.Count == choice.Limit && choice.Limit > 0 || ctx.Err() != nil {
			return reason, backlog.Finish
		}
		return reason, backlog.NextMessage
	}
	// Behind a barrier, the queue's actor has heard of every message that the queue counts.
	q, _, err := g.queueAt(ctx, address)
	if err != nil {
		return Result{}, err
	}
	if choice.Through != "" {
		w, err := g.parseWatermark(choice.Through, q)
		if err != nil || w.serial == 0 {
			return Result{}, err
		}
		t.Job.Last = min(w.serial, cmp.Or(t.Job.Last, w.serial))
	}
	p.group, p.removals = g.state, state.Removals{Reason: p.reason, Cause: p.cause}
	err = g.await(ctx, func(done func(error)) {
		t.Done = func(err error) {
			g.state.Host.Go(func() { g.state.Update(func(error) { done(err) }, p.removals.End) })
		}
		g.state.View(func(v state.View) {
			if t.Queue = v.Queue(q.ID); t.Queue == nil { // a session may have been loaded anew
				done(errs.ErrQueueDeleted)
			} else {
				p.removals.From = t.Queue
				t.Queue.Ref.Send(t)
			}
		})
	})
	if err != nil {
		return Result{}, err
	}
	return p.result, nil
}

func (p *pass) prepare(choice Choice, job *backlog.Job) (err error) {
	if p.filter, err = ParseSelector(choice.Selector); err != nil {
		return err
	}
	if !choice.All && len(choice.Positions)+len(choice.IDs) == 0 && p.filter == nil && choice.Origin == "" {
		return errNoChoice
	} else if choice.Limit < 0 {
		return fmt.Errorf("%w: the limit is negative", errs.ErrInvalid)
	}
	p.choice, p.positions, p.ids = choice, make(map[backlog.Position]bool), make(map[string]bool)
	for _, id := range choice.IDs {
		p.ids[id] = true
	}
	if len(choice.Positions) > 0 {
		job.First = math.MaxUint64
	}
	for _, text := range choice.Positions {
		pos, err := parsePosition(text)
		if err != nil {
			return err
		}
		p.positions[pos], job.First, job.Last = true, min(job.First, pos.Serial()), max(job.Last, pos.Serial())
	}
	return nil
}

func (p *pass) choosesAll() bool {
	return len(p.positions)+len(p.ids) == 0 && p.choice.Origin == "" && p.filter == nil
}

func (p *pass) chooses(e *backlog.Entry) bool {
	return (len(p.positions) == 0 || p.positions[e.Pos]) &&
		(len(p.ids) == 0 || p.ids[e.Msg.PublicID()]) &&
		(p.choice.Origin == "" || namesDestination(p.choice.Origin, e.Msg.Head().Original)) &&
		p.group.Selectors.Matches(p.filter, e.Msg, int(e.Returns)+1)
}

func (p *pass) judge(e *backlog.Entry, free bool) backlog.Reason {
	if !p.chooses(e) {
		return backlog.Kept
	}
	if !free {
		p.result.InFlight++
		return backlog.Kept
	}
	if p.relabel != nil {
		if err := p.plan(e); err != nil {
			if p.result.Skipped++; p.result.Skipped == 1 {
				p.result.WhySkipped = err.Error()
			}
			return backlog.Kept
		}
	}
	p.result.Count++
	return p.reason
}

// plan finds the message's new place, and room there.
func (p *pass) plan(e *backlog.Entry) error {
	m := e.Msg.Clone()
	subscriber, err := p.relabel(m)
	if err == nil {
		p.group.Update(nil, func(tx *state.Txn) { err = p.removals.PlanMove(tx, e.Slot, m, subscriber) })
	}
	return err
}

func (p *pass) remove(tx *state.Txn, e *backlog.Entry) {
	if !p.removals.Remove(tx, e) {
		p.result.Count, p.result.Skipped = p.result.Count-1, p.result.Skipped+1
	}
}
