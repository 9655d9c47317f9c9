package state

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"actormq/actors/internal/errs"
	"actormq/actors/internal/policy"
	"actormq/actors/internal/record"
)

// declareBridges brings the bridges' subscriptions in line with the settings. Their backlogs stay, even that of a bridge which is gone.
func (tx *Txn) declareBridges() {
	g, declared := tx.g, map[string]bool{}
	for _, b := range g.Settings().Bridges {
		declared[policy.BridgePrefix+b.Name] = true
		tx.declareBridge(&b)
	}
	for _, name := range slices.Sorted(maps.Keys(g.bridges)) {
		if q := g.bridges[name]; !declared[name] && q.totals.Count > 0 {
			q.Subscriber.removeAll(tx)
		} else if !declared[name] {
			q.Delete(tx, "its bridge was removed")
		}
	}
}

func (tx *Txn) declareBridge(b *policy.Bridge) *Queue {
	g, name := tx.g, policy.BridgePrefix+b.Name
	q := g.bridges[name]
	if q == nil {
		q = tx.createQueue(record.DurableQueue, name, "")
	}
	s, wanted := q.Subscriber, make([]record.Filter, len(b.Topics))
	for i, t := range b.Topics {
		wanted[i] = record.Filter{To: t.Pattern, MQTT: t.MQTT, QoS: t.QoS, RetainAsPublished: true}
	}
	had := slices.Collect(s.Filters(tx.View))
	for _, f := range wanted {
		isNew := s.find(g, &f) == 0
		if !slices.Contains(had, f) {
			s.set(tx, f)
		}
		if isNew && b.Retained {
			s.beginReplay(tx, f)
		}
	}
	for _, old := range had {
		if !slices.ContainsFunc(wanted, func(f record.Filter) bool { return f.To == old.To }) {
			s.remove(tx, s.find(g, &old))
		}
	}
	g.choosePolicy(q)
	return q
}

// bridgeDeleted makes a declared bridge's subscription anew, empty, so that an operator who deletes it opens no gap.
func (tx *Txn) bridgeDeleted(q *Queue) {
	delete(tx.g.bridges, q.Name)
	for _, b := range tx.g.Settings().Bridges {
		if policy.BridgePrefix+b.Name == q.Name {
			b.Retained = false
			fresh := tx.declareBridge(&b)
			fresh.attributes.Memo = q.attributes.Memo
			fresh.save(tx)
		}
	}
}

func (q *Queue) isBridges() bool {
	return q.Kind == record.DurableQueue && strings.HasPrefix(q.Name, policy.BridgePrefix)
}

// BridgeQueue returns the queue of the subscription of the bridge that the connection is.
func (e *Endpoint) BridgeQueue(v View) (*Queue, error) {
	if q := v.g.bridges[policy.BridgePrefix+e.Login.Bridge]; q != nil && e.Login.Bridge != "" {
		return q, nil
	}
	return nil, fmt.Errorf("%w: the group has no bridge %q", errs.ErrNotFound, e.Login.Bridge)
}

func (c *Consumer) openBridge(tx *Txn) error {
	q, err := c.Endpoint.BridgeQueue(tx.View)
	if err == nil {
		c.Link(tx, q, record.Filter{})
		c.resumeReplays(q.Subscriber)
	}
	return err
}

// SetMemo stores what a bridge has to remember of the other side.
func (q *Queue) SetMemo(tx *Txn, memo string) {
	if q.attributes.Memo != memo {
		q.attributes.Memo = memo
		q.save(tx)
	}
}
