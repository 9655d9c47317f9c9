package importer

import (
	"fmt"
	"slices"
	"strings"

	"actormq/actors/internal/record"
	"actormq/internal/base/message"
	"actormq/internal/base/pack"
	"actormq/persistence"
	"actormq/persistence/keys"
)

// findQueues gives those of the plan that the group has already their ids and their totals.
func (i *Import) findQueues(plan *Plan) error {
	i.queues = make([]queue, len(plan.Queues))
	byAddress, byID := make(map[string]*queue, len(plan.Queues)), make(map[uint64]*queue)
	for n := range plan.Queues {
		q, planned := &i.queues[n], &plan.Queues[n]
		if q.Identity = planned.identity(); q.Kind == record.NamedQueue {
			q.prioritize = i.settings.ForQueue(q.Name).Prioritize
		} else {
			q.prioritize = i.settings.ForSubscriber(q.Name, planned.topics).Prioritize
		}
		byAddress[q.String()] = q
	}
	err := record.Each(i.handle, keys.Queue, func(key []byte, r *pack.Reader) {
		if stored, _ := record.ReadQueue(keys.Number(key, 0), r); byAddress[stored.String()] != nil {
			q := byAddress[stored.String()]
			q.Identity, byID[stored.ID] = stored, q
		}
	})
	if err != nil {
		return err
	}
	return record.Each(i.handle, keys.Totals, func(key []byte, r *pack.Reader) {
		if q := byID[keys.Number(key, 0)]; q != nil {
			q.totals.Read(r)
		}
	})
}

func (q *Queue) topics(yield func(message.Destination) bool) {
	for _, f := range q.Filters {
		if !yield(f.To) {
			return
		}
	}
}

func (i *Import) readBranches(plan *Plan) error {
	for _, xid := range plan.Xids {
		b := new(branch)
		if found, err := i.read(record.PreparedKey(xid), b.Read); err != nil {
			return err
		} else if found {
			i.branches[xid] = b
		}
	}
	return nil
}

// conflicts are the first few things in an import's way.
type conflicts struct {
	listed []string
	more   int
}

func (c *conflicts) add(format string, args ...any) {
	const mostListed = 10
	if len(c.listed) == mostListed {
		c.more++
	} else {
		c.listed = append(c.listed, fmt.Sprintf(format, args...))
	}
}

// findConflicts lets an import use a queue that is empty, and a subscriber that is also the same. Anything
// else of the same name may be left from an import of the same broker, and would double its messages.
func (i *Import) findConflicts(plan *Plan) error {
	var found conflicts
	for n := range i.queues {
		if err := i.checkQueue(&i.queues[n], &plan.Queues[n], &found); err != nil {
			return err
		}
	}
	if err := i.readBranches(plan); err != nil {
		return err
	}
	for _, xid := range plan.Xids {
		if i.branches[xid] != nil {
			found.add("the XA branch %x is prepared already", xid)
		}
	}
	err := persistence.Each(i.handle, keys.Of(keys.Scheduled), func(stored persistence.Entry) error {
		if m := record.ReadJob(stored).Msg; m != nil && plan.HasJob != nil && plan.HasJob(m.PublicID()) {
			found.add("the message %s is scheduled already", m.PublicID())
		}
		return nil
	})
	if err != nil || len(found.listed) == 0 {
		return err
	}
	if found.more > 0 {
		found.listed = append(found.listed, fmt.Sprintf("and %d more", found.more))
	}
	return fmt.Errorf("%w: %s", ErrConflict, strings.Join(found.listed, "; "))
}

func (i *Import) checkQueue(q *queue, planned *Queue, found *conflicts) error {
	if lasting := q.totals.Count - q.totals.VolatileCount; lasting > 0 {
		found.add("%s is not empty (%d)", q, lasting)
		return nil
	}
	if q.ID == 0 || q.Kind == record.NamedQueue {
		return nil
	}
	stored, isSame := 0, q.Kind == planned.identity().Kind
	err := persistence.Each(i.handle, keys.Of(keys.Filter, q.ID), func(entry persistence.Entry) error {
		var have record.StoredFilter
		have.Read(record.NewReader(entry.Value))
		stored++
		isSame = isSame && slices.ContainsFunc(planned.Filters, func(want record.Filter) bool {
			return want.Key() == have.Key() && want.NoLocal == have.NoLocal && want.Selector.String() == have.Selector.String()
		})
		return nil
	})
	if !isSame || stored != len(planned.Filters) {
		found.add("%s has other topics or another selector", q)
	}
	return err
}
