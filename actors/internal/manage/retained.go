package manage

import (
	"context"
	"fmt"

	"actormq/actors/internal/errs"
	"actormq/actors/internal/record"
	"actormq/actors/internal/state"
	"actormq/internal/base/message"
)

func errNoRetained(topic string) error {
	return fmt.Errorf("%w: the topic %q has no retained message", errs.ErrNotFound, topic)
}

// readRetained shows visit the retained message of each topic, or nil, until it returns false. Then it runs finish, unless that is nil.
// A message that has expired counts as none, and is cleared, as it is when a subscriber meets it. It blocks on the disk.
func (g Group) readRetained(ctx context.Context, topics []string, visit func(*message.Message) bool, finish func(*state.Txn, *state.RetainedWatch) error) error {
	var watch *state.RetainedWatch
	var expired []*message.Message
	if g.state.Update(nil, func(tx *state.Txn) { watch = tx.WatchRetained(topics) }); watch == nil {
		return g.state.Err()
	}
	defer g.state.Update(nil, func(tx *state.Txn) { watch.End(tx, expired) })
	if err := g.await(ctx, g.state.Barrier); err != nil {
		return err
	}
	for _, topic := range topics {
		m, err := g.state.Store.Retained(topic)
		if err != nil {
			return err
		}
		if m != nil && m.Expired(g.state.Now()) {
			m.Body = nil // a page of them must not fill the memory
			expired, m = append(expired, m), nil
		}
		if !visit(m) {
			break
		}
	}
	if finish == nil {
		return nil
	}
	return g.update(ctx, func(tx *state.Txn) error { return finish(tx, watch) })
}

func (g Group) retainedAt(ctx context.Context, topic string) (found Stored, err error) {
	err = g.readRetained(ctx, []string{topic}, func(m *message.Message) bool {
		if m != nil {
			found = Stored{Msg: m, Arrived: m.Timestamp}
		}
		return true
	}, nil)
	if err == nil && found.Msg == nil {
		err = errNoRetained(topic)
	}
	return found, err
}

// BrowseRetained is Browse for the retained messages, by topic. It blocks on the disk.
func (g Group) BrowseRetained(ctx context.Context, cursor string, search Search, limit int) (page Page, err error) {
	var first []string // the least names, and one more
	for name := range state.Walk(g.state.Retained(record.RetainedOrder(cursor)+"\x00"), func(_ state.View, name string, _ struct{}) (string, bool) {
		return name, search.finds(name)
	}) {
		if first = append(first, name); len(first) > limit {
			break
		}
	}
	read, bytes := 0, 0
	err = g.readRetained(ctx, first[:min(len(first), limit)], func(m *message.Message) bool {
		if read++; m != nil {
			page.Messages, bytes = append(page.Messages, Stored{Msg: m, Arrived: m.Timestamp}), bytes+m.Size()
		}
		return bytes < browseBytes
	}, nil)
	if err == nil && read < len(first) {
		page.Next = first[read-1]
	}
	page.Total = int64(g.counts().Retained)
	return page, err
}

// NoRetained stands for the id of a topic's retained message, where it has none.
const NoRetained = "none"

// ifRetained is update, unless shown is given and is not the id of the topic's retained message.
func (g Group) ifRetained(ctx context.Context, topic, shown string, build func(*state.Txn) error) error {
	if shown == "" {
		return g.update(ctx, build)
	}
	id := NoRetained
	return g.readRetained(ctx, []string{topic}, func(m *message.Message) bool {
		if m != nil {
			id = m.PublicID()
		}
		return true
	}, func(tx *state.Txn, watch *state.RetainedWatch) error {
		switch unchanged := watch.Unchanged(tx.View, topic); {
		case unchanged && id == shown:
			return build(tx)
		case unchanged && id == NoRetained:
			return errNoRetained(topic)
		}
		return outdated("the topic %q has had another message retained since, so nothing was done", topic)
	})
}

// DeleteRetained clears a topic's retained message: any, or only the one with this id.
func (g Group) DeleteRetained(ctx context.Context, topic, id string) error {
	return g.ifRetained(ctx, topic, id, func(tx *state.Txn) error {
		if !tx.DeleteRetained(topic) {
			return errNoRetained(topic)
		}
		return nil
	})
}
