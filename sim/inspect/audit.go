package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"actormq/actors"
	"actormq/internal/base/host/seeded"
	"actormq/internal/base/message"
	"actormq/sim/history"
)

var errChanged = errors.New("the group changed while it was being read")

// Audit adds to all what the broker has and has removed, and holds its counts and its trace to that.
// It fails if the broker did not hold still. It waits for the disk.
func (in *Inspector) Audit(broker *actors.Broker, h *history.History, all *history.Audit) error {
	if len(broker.Outages()) > 0 {
		return errors.New("a group is not loaded")
	}
	findings := in.Findings
	for _, g := range broker.Groups() {
		a := audit{in, h, all, g, context.Background()}
		if err := a.read(); err != nil {
			in.Findings = findings
			return fmt.Errorf("%s: %w", g.Name, err)
		}
	}
	return nil
}

// audit is the reading of one group.
type audit struct {
	*Inspector
	history *history.History
	all     *history.Audit
	group   *actors.Group
	ctx     context.Context
}

// counts are a group's, as they stand.
type counts struct {
	removed   map[string]int64
	scheduled int64
	backlogs  []actors.BacklogInfo
}

func (a *audit) count() counts {
	var t actors.Totals
	a.group.AddCounts(&t)
	return counts{t.Removed, t.Scheduled, slices.SortedFunc(a.group.Backlogs(actors.Queues|actors.Subscribers, nil), func(x, y actors.BacklogInfo) int {
		return strings.Compare(x.Locate(), y.Locate())
	})}
}

func (c counts) equal(other counts) bool {
	return maps.Equal(c.removed, other.removed) && slices.EqualFunc(c.backlogs, other.backlogs, func(x, y actors.BacklogInfo) bool { return x.Figures == y.Figures })
}

func (a *audit) read() error {
	before := a.count()
	if err := cmp.Or(a.readRetained(), a.readRemovals(before.removed)); err != nil {
		return err
	}
	for i := range before.backlogs {
		if err := a.readBacklog(&before.backlogs[i]); err != nil {
			return err
		}
	}
	after := a.count()
	a.all.Scheduled += after.scheduled
	if !before.equal(after) {
		return errChanged
	}
	return nil
}

// browse passes on the simulated messages of a list, page by page, and counts all.
func (a *audit) browse(next func(cursor string) (actors.Page, error), each func(*history.Copy)) (count int64, _ error) {
	for cursor, more := "", true; more; more = cursor != "" {
		page, err := next(cursor)
		if err != nil {
			return 0, err
		}
		for _, stored := range page.Messages {
			if c := a.history.CopyNumbered(numberOf(stored.Msg)); c != nil {
				each(c)
			}
		}
		cursor, count = page.Next, count+int64(len(page.Messages))
	}
	return count, nil
}

const pageCount = 1000

func (a *audit) readBacklog(info *actors.BacklogInfo) error {
	address, name := info.Locate(), a.group.Name
	// An expired message that became a dead letter is counted as both, and one that was moved only in the records.
	var moved int64
	for _, x := range a.all.Removals {
		if x.Group == name && x.Address == address && x.Reason == "moved" {
			moved += int64(x.Count)
		}
	}
	if gone := info.Dequeued - info.Acknowledged; gone < max(info.DeadLettered, info.Expired) || gone > info.Dropped+info.DeadLettered+info.Expired+moved {
		a.Find(history.Miscounted, "%s of %s has had %d messages leave, of which %d were acknowledged, %d expired, %d dropped, %d dead-lettered and %d moved",
			address, name, info.Dequeued, info.Acknowledged, info.Expired, info.Dropped, info.DeadLettered, moved)
	}
	found, err := a.readWaiting(info)
	if err == nil && found != info.Pending {
		a.Find(history.Miscounted, "%s of %s counts %d messages, and a browse finds %d", address, name, info.Pending, found)
	}
	return err
}

func (a *audit) readWaiting(info *actors.BacklogInfo) (found int64, _ error) {
	if info.Pending == 0 {
		return 0, nil
	}
	address := info.Locate()
	return a.browse(func(cursor string) (actors.Page, error) {
		return a.group.Browse(a.ctx, address, cursor, nil, pageCount)
	}, func(c *history.Copy) {
		a.all.Waiting = append(a.all.Waiting, history.Stored{Group: a.group.Name, Address: address, Copy: c})
	})
}

func (a *audit) readRetained() error {
	_, err := a.browse(func(cursor string) (actors.Page, error) { return a.group.BrowseRetained(a.ctx, cursor, nil, pageCount) }, func(c *history.Copy) {
		a.all.Retained = append(a.all.Retained, history.Stored{Group: a.group.Name, Address: "retained", Copy: c})
	})
	return err
}

func (a *audit) readRemovals(counted map[string]int64) error {
	records, err := a.group.Removals(a.ctx)
	if err != nil {
		return err
	}
	slices.SortStableFunc(records, func(x, y actors.Removal) int { return cmp.Compare(x.At, y.At) })
	sums := make(map[string]int64)
	for _, x := range records {
		sums[x.Reason.String()] += x.Count
		a.all.Removals = append(a.all.Removals, a.removalOf(x))
	}
	for _, reason := range slices.Sorted(maps.Keys(counted)) {
		whole := slices.Contains(recorded, reason) && len(records) < actors.StoredRemovals
		if sums[reason] > counted[reason] || whole && sums[reason] < counted[reason] {
			a.Find(history.Miscounted, "the group %s counts %d messages removed as %s, and has records of %d", a.group.Name, counted[reason], reason, sums[reason])
		}
	}
	for i := len(records) - 1; i >= 0; i -= max(len(records)/2, 1) {
		if err := a.trace(records[i]); err != nil {
			return err
		}
	}
	return nil
}

func (a *audit) removalOf(x actors.Removal) history.Removal {
	removal := history.Removal{
		Stored: history.Stored{Group: a.group.Name, Address: x.From}, Count: int(x.Count),
		At: time.UnixMilli(x.At).Sub(seeded.Epoch) - a.history.ClockSkew, Reason: x.Reason.String(), MovedTo: x.MovedTo,
	}
	if x.MovedTo != "" && removal.Reason != "moved" { // a dead letter's record has its queue's bare name
		removal.MovedTo = message.QueueNamed(x.MovedTo).String()
	}
	if number, stored := a.copies[x.ID]; stored {
		removal.Copy = a.history.CopyNumbered(number)
	} else if number, err := strconv.Atoi(x.Correlation); err == nil {
		removal.Copy = a.history.CopyNumbered(number)
	}
	return removal
}

// trace asks what became of a message that was removed, as an operator would.
func (a *audit) trace(x actors.Removal) error {
	if x.ID == (message.ID{}) {
		return nil
	}
	answer, err := a.group.Trace(a.ctx, actors.TraceQuery{ID: x.ID.String(), Limit: 1}, never)
	const cutAt = 200 // events of one story
	if err == nil && !slices.ContainsFunc(answer.Items, func(s actors.Story) bool {
		return len(s.Events) >= cutAt || slices.ContainsFunc(s.Events, func(e actors.Event) bool {
			return e.Reason == x.Reason.String() && (e.Address == x.From || e.Address == "")
		})
	}) {
		a.Find(history.Miscounted, "the trace of %s in %s does not tell of its removal from %s as %s", x.ID, a.group.Name, x.From, x.Reason)
	}
	return err
}
