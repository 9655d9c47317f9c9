package state

import (
	"actormq/actors/backlog"
	"actormq/actors/internal/record"
	"actormq/internal/base/message"
)

// RetainedWatch tells whether retained messages that are read outside the lock are still their topics' when the lock is next taken.
type RetainedWatch struct {
	unchanged map[string]bool
}

// WatchRetained begins one. Read the messages behind a Barrier, and then End it.
func (tx *Txn) WatchRetained(topics []string) *RetainedWatch {
	w := &RetainedWatch{make(map[string]bool, len(topics))}
	for _, topic := range topics {
		w.unchanged[topic] = true
	}
	tx.g.retained.watches = append(tx.g.retained.watches, w)
	return w
}

// Unchanged reports whether nothing has been retained or cleared at one of its topics since it began.
func (w *RetainedWatch) Unchanged(_ View, topic string) bool { return w.unchanged[topic] }

// End clears those of the expired messages that have not been replaced.
func (w *RetainedWatch) End(tx *Txn, expired []*message.Message) {
	for _, m := range expired {
		if w.unchanged[m.To.Name] {
			tx.expireRetained(m)
		}
	}
	tx.g.retained.watches = without(tx.g.retained.watches, w)
}

func (tx *Txn) expireRetained(m *message.Message) {
	tx.g.retained.clear(tx, m.To.Name, record.Causes[backlog.Expired])
	tx.record(m.To.String(), m, backlog.Expired, "it was the retained message", "")
}
