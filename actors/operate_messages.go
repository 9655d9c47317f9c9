package actors

import (
	"context"
	"errors"
	"fmt"
	"math"

	"actormq/actors/backlog"
	"actormq/internal/message"
	"actormq/internal/selector"
)

// Choice picks messages of one queue or subscriber. A message has to match all that is set.
type Choice struct {
	All       bool     `json:"all,omitempty"` // needed if nothing else is set
	Positions []string `json:"positions,omitempty"`
	IDs       []string `json:"ids,omitempty"`
	Selector  string   `json:"selector,omitempty"`
	Origin    string   `json:"origin,omitempty"` // where a dead letter was sent
	Limit     int64    `json:"limit,omitempty"`
}

// Result is what came of an action on chosen messages.
type Result struct {
	Count      int64  `json:"count"`
	InFlight   int64  `json:"in_flight"` // left, since a consumer has them
	Skipped    int64  `json:"skipped"`
	WhySkipped string `json:"why_skipped"`
}

// Purge removes every message at an address that is not with a consumer.
func (g *Group) Purge(ctx context.Context, address, operator string) (Result, error) {
	return g.run(ctx, address, Choice{All: true}, &pass{reason: backlog.Purged, cause: operator + " purged it"})
}

// DeleteMessages removes chosen messages.
func (g *Group) DeleteMessages(ctx context.Context, address, operator string, choice Choice) (Result, error) {
	return g.run(ctx, address, choice, &pass{reason: backlog.Deleted, cause: operator + " deleted it"})
}

// Move takes chosen messages to a queue. Each leaves and arrives in one batch.
func (g *Group) Move(ctx context.Context, address, operator string, choice Choice, to message.Destination) (Result, error) {
	if err := checkSend(to, nil); err != nil {
		return Result{}, err
	}
	if to.Kind != message.Queue || to == message.ParseDestination(address, message.Queue) {
		return Result{}, fmt.Errorf("%w: messages can be moved only to another lasting queue", ErrInvalid)
	}
	return g.run(ctx, address, choice, &pass{reason: backlog.Moved, cause: operator + " moved it", relabel: func(m *message.Message) (string, error) {
		m.To, m.Retain = to, false
		return "", nil
	}})
}

// Retry sends chosen dead letters back to where they failed: a subscriber's, to that subscriber alone.
// Each leaves and arrives in one batch.
func (g *Group) Retry(ctx context.Context, address, operator string, choice Choice) (Result, error) {
	return g.run(ctx, address, choice, &pass{reason: backlog.Moved, cause: operator + " retried it", relabel: revive})
}

// revive makes a dead letter the message that it was, and names the subscriber that it was for, if any.
func revive(m *message.Message) (subscriber string, err error) {
	head := m.Edit()
	if _, dead := head.Properties.Get(message.FailureCause); !dead || head.Original.IsZero() {
		return "", errors.New("it is not a dead letter")
	}
	failed, _ := head.Properties.Get(message.FailedSubscriber)
	m.To, head.Original = head.Original, message.Destination{}
	head.Properties.Delete(message.FailureCause, message.FailedSubscriber, message.OriginalExpiration)
	if m.To.IsQueue() || failed.Text == "" {
		return "", checkSend(m.To, nil)
	}
	return failed.Text, nil
}

// pass is an operator's action on the messages of one box. It runs on that box's actor.
type pass struct {
	reason backlog.Reason
	cause  string
	// relabel, if not nil, readies a copy of a message for its new place, which
	// is the subscriber that it returns or, without one, the copy's destination.
	relabel func(*message.Message) (subscriber string, err error)

	group     *Group
	box       *box
	choice    Choice
	positions map[backlog.Position]bool
	ids       map[string]bool
	filter    *selector.Selector
	result    Result
	moves     map[backlog.Position]move // decided, and yet to be written
	room      reservation               // for those; the group's lock guards it
	ledger    ledger
}

// move is a message on its way to a box or, with none, to a topic.
type move struct {
	msg *message.Message
	to  *box
}

func (g *Group) run(ctx context.Context, address string, choice Choice, p *pass) (Result, error) {
	t := &task{removal: p.remove, job: backlog.Job{InDeliveryOrder: true}}
	if err := p.prepare(choice, &t.job); err != nil {
		return Result{}, err
	}
	t.job.Visit = func(e *backlog.Entry, free bool) (backlog.Reason, backlog.Next) {
		reason := p.judge(e, free)
		if p.result.Count == choice.Limit && choice.Limit > 0 || ctx.Err() != nil {
			return reason, backlog.Finish
		}
		return reason, backlog.NextMessage
	}
	// Behind a barrier, the box's actor has heard of every message that the box counts.
	x, err := g.extentAt(ctx, address)
	if err != nil {
		return Result{}, err
	}
	p.group, p.box, t.box = g, x.box, x.box
	err = g.await(ctx, func(done func(error)) {
		t.done = func(_ int64, err error) {
			g.host.Go(func() { g.update(func(error) { done(err) }, p.room.release) })
		}
		g.mu.Lock()
		defer g.unlock()
		if x.box.deleted {
			done(errBoxDeleted)
		} else {
			x.box.ref.Send(t)
		}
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
		return fmt.Errorf("%w: say which messages, or that you mean all", ErrInvalid)
	} else if choice.Limit < 0 {
		return fmt.Errorf("%w: the limit is negative", ErrInvalid)
	}
	p.choice, p.positions, p.ids = choice, make(map[backlog.Position]bool), make(map[string]bool)
	p.moves = make(map[backlog.Position]move)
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

func (p *pass) chooses(e *backlog.Entry) bool {
	return (len(p.positions) == 0 || p.positions[e.Pos]) &&
		(len(p.ids) == 0 || p.ids[e.Msg.PublicID()]) &&
		(p.choice.Origin == "" || namesDestination(p.choice.Origin, e.Msg.Head().Original)) &&
		p.group.selects(p.filter, e.Msg, int(e.Returns)+1)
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

// plan finds the message's new place, and room there. It is the last chance to leave the message where it is.
func (p *pass) plan(e *backlog.Entry) error {
	g, next := p.group, move{msg: e.Msg.Clone()}
	subscriber, err := p.relabel(next.msg)
	if err != nil {
		return err
	}
	g.update(nil, func(c *change) {
		next.msg.Edit().Copy = c.numberCopy()
		if next.to, err = c.placeFor(next.msg.To, subscriber); err != nil {
			return
		}
		from, size := sourceFrom(e.Slot, next.msg), int64(next.msg.Size())
		if next.to == nil {
			from.bodyOf = nil
		}
		// What it is beyond a copy of its own, as a broadcast's are, has to fit the quota.
		var grows int64
		if e.Saved > 0 {
			grows = max(from.diskBytes()-e.DiskBytes(), 0)
		}
		switch err = g.overDiskQuota(grows); {
		case err != nil:
		case next.to == p.box:
			err = fmt.Errorf("it is in %s already", p.box)
		case next.to != nil:
			err = next.to.full(amount{1, size})
		}
		if err == nil {
			p.room.add(g, grows, next.to, size)
		}
	})
	if err == nil {
		p.moves[e.Pos] = next
	}
	return err
}

// placeFor returns the box that a moved message goes to, or nil for all subscribers of a topic.
func (c *change) placeFor(to message.Destination, subscriber string) (*box, error) {
	g := c.group
	switch {
	case subscriber != "":
		// Any sender can write the property that named it, so it has to be a subscriber of that topic.
		if b, _ := g.boxAt(subscriber); b != nil && b.subscriber.grantFor(to) != nil {
			return b, nil
		}
		return nil, fmt.Errorf("%s no longer subscribes to %s", subscriber, to)
	case !to.IsQueue():
		if len(g.routingOf(to).routes) == 0 {
			return nil, fmt.Errorf("nobody subscribes to %s", to)
		}
		return nil, nil
	case to.Kind == message.Queue:
		if err := c.ensureQueue(to); err != nil {
			return nil, err
		}
	}
	return g.boxAt(to.String())
}

// grantFor returns nil unless the subscriber, which may be nil, takes the topic.
func (s *subscriber) grantFor(to message.Destination) (grant *backlog.Grant) {
	if s == nil || to.IsQueue() {
		return nil
	}
	if f := s.filters.find(Filter{To: to}); f != nil {
		return f.grant
	}
	for _, f := range s.filters {
		if f.Share == "" && message.Matches(f.To.Name, to.Name) {
			grant = mergeGrants(grant, f.grant)
		}
	}
	return grant
}

func (p *pass) remove(c *change, r *backlog.Removal) {
	b := p.box
	c.remove(b, r.Slot)
	next, moved := p.moves[r.Pos]
	delete(p.moves, r.Pos)
	p.room.release(c) // all that it was for is in this batch
	x := removalOf(b.String(), r.Msg, p.reason)
	switch x.cause = p.cause; {
	case !moved:
		b.totals.dropped++
	case next.to == nil:
		x.movedTo = next.msg.To.String()
		c.schedule(next.msg, &schedule{due: c.now}) // which gives it a turn at admission, and at fan-out
	case next.to.deleted: // since the plan was made
		c.add(b, sourceFrom(r.Slot, r.Msg), r.Grant)
		p.result.Count, p.result.Skipped = p.result.Count-1, p.result.Skipped+1
		return
	default:
		x.movedTo = next.to.String()
		c.add(next.to, sourceFrom(r.Slot, next.msg), next.to.subscriber.grantFor(next.msg.To))
	}
	p.ledger.enter(c, x)
}
