package manage

import (
	"context"
	"fmt"
	"strings"

	"actormq/actors/internal/errs"
	"actormq/actors/internal/policy"
	"actormq/actors/internal/record"
	"actormq/actors/internal/state"
)

// DeleteTopic forgets a topic's counts and its retained message. Its subscribers stay.
// retainedID, unless it is empty, is the id that the retained message must have, or NoRetained.
func (g Group) DeleteTopic(ctx context.Context, name, retainedID string) error {
	return g.ifRetained(ctx, name, retainedID, func(tx *state.Txn) error {
		if retained, counted := tx.DeleteRetained(name), tx.DeleteTopic(name); !retained && !counted {
			return fmt.Errorf("%w: nothing is kept of the topic %q", errs.ErrNotFound, name)
		}
		return nil
	})
}

// Deletion says how much goes with a queue or a subscriber.
type Deletion struct {
	// Through, as a Count gave it, has the deletion refused if it would take a message that came later.
	Through string
	// Scheduled cancels the messages that are scheduled for a queue, which would else bring it back.
	Scheduled bool
}

// DeleteBacklog deletes a lasting queue, or a subscriber that nobody is using, with its messages.
func (g Group) DeleteBacklog(ctx context.Context, address, operator string) error {
	return g.DeleteBacklogWith(ctx, address, operator, Deletion{})
}

// DeleteBacklogWith is DeleteBacklog with more to say. The scheduled messages go first, so one that is cut off can be repeated.
func (g Group) DeleteBacklogWith(ctx context.Context, address, operator string, d Deletion) (err error) {
	var cancelled int64
	if d.Scheduled {
		if cancelled, err = g.cancelFor(ctx, address, operator, d.Through); err != nil {
			return err
		}
	}
	err = g.update(ctx, func(tx *state.Txn) error {
		q, err := g.toDelete(tx.View, address, d.Through)
		if err == nil {
			q.Delete(tx, fmt.Sprintf("%s deleted %s", operator, q))
		}
		return err
	})
	if err != nil && cancelled > 0 {
		return fmt.Errorf("%w; its scheduled messages, %d in all, had been cancelled by then", err, cancelled)
	}
	return err
}

// cancelFor cancels what is scheduled for a queue that could be deleted.
func (g Group) cancelFor(ctx context.Context, address, operator, through string) (cancelled int64, err error) {
	var q *state.Queue
	err = g.update(ctx, func(tx *state.Txn) (refusal error) {
		q, refusal = g.toDelete(tx.View, address, through)
		return refusal
	})
	if err != nil || q.Kind != record.NamedQueue {
		return 0, err
	}
	choice := ScheduledChoice{To: q.Destination(), Through: through}
	if through != "" {
		if later, err := g.scheduledSince(ctx, choice); err != nil {
			return 0, err
		} else if later {
			return 0, outdated("more messages have been scheduled for %s since they were counted, so it stays", q)
		}
	}
	return g.cancel(ctx, choice, fmt.Sprintf("%s cancelled it, and deleted %s", operator, q))
}

// toDelete finds the queue, unless there is a reason to keep it.
func (g Group) toDelete(v state.View, address, through string) (*state.Queue, error) {
	q, err := v.QueueAt(address)
	if err != nil {
		return nil, err
	}
	if use := useOf(v, q); use != "" {
		return nil, fmt.Errorf("%s is %w: %s", q, errs.ErrInUse, use)
	} else if through == "" {
		return q, nil
	}
	w, err := g.parseWatermark(through, q)
	if status := q.Status(v); err == nil && status.Serial > w.serial && status.Count > 0 {
		err = outdated("more messages have come to %s since they were counted, so it stays", q)
	}
	return q, err
}

// useOf says what keeps a queue from being deleted, if anything does.
func useOf(v state.View, q *state.Queue) string {
	switch status := q.Status(v); {
	case !q.Kind.Lasts():
		return "it ends with its client's connection"
	case q.Kind == record.SessionQueue && status.Online, q.Kind != record.NamedQueue && status.Members > 0:
		return "disconnect its clients first"
	}
	return ""
}

// whyKept is useOf, and also tells of a queue that would be made anew at once.
func (g Group) whyKept(v state.View, q *state.Queue) string {
	switch {
	case q.Kind == record.NamedQueue && g.state.Settings().Declares(q.Destination()):
		return "the group's settings declare it"
	case q.Kind == record.DurableQueue && strings.HasPrefix(q.Name, policy.BridgePrefix):
		return "it belongs to a bridge, and ends with that"
	}
	return useOf(v, q)
}
