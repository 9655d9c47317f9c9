package inspect

import (
	"context"
	"math"
	"slices"
	"strconv"
	"time"

	"actormq/actors"
	"actormq/internal/base/host/seeded"
	"actormq/internal/base/message"
	"actormq/sim/history"
	"actormq/sim/scenario"
)

// never is a deadline that no search of the store meets.
var never = seeded.Epoch.Add(math.MaxInt64)

// AskTrace asks a group's trace about every message, and about one client.
// It returns nil for a group that the scenario does not have, and fails if the group did not hold still. It waits for the disk.
func (in *Inspector) AskTrace(g *actors.Group, h *history.History) (*history.Trace, error) {
	if in.groups[g.Name] == nil {
		return nil, nil
	}
	a := audit{in, h, new(history.Audit), g, context.Background()}
	before, t := a.count(), &history.Trace{Group: g.Name}
	all, err := g.Trace(a.ctx, actors.TraceQuery{Destination: ">", Limit: math.MaxInt32}, never)
	if err != nil {
		return nil, err
	}
	// A node's clock may have been ahead by any amount when it gave that time, but is never behind the history's.
	t.Since, t.Stories = time.UnixMilli(all.Since+1).Sub(seeded.Epoch), a.number(all.Items)
	if err := a.askForClient(t); err != nil {
		return nil, err
	}
	for i := range before.backlogs {
		if _, err := a.readWaiting(&before.backlogs[i]); err != nil {
			return nil, err
		}
	}
	if t.Waiting = a.all.Waiting; !before.equal(a.count()) {
		return nil, errChanged
	}
	return t, nil
}

// askForClient picks one that the broker always knows by its name, if there is one.
func (a *audit) askForClient(t *history.Trace) error {
	const pages, pageCount = 2, 10
	named := slices.DeleteFunc(slices.Clone(a.history.Clients), func(c *history.Client) bool {
		return c.Group != t.Group || !c.Protocol.IsMQTT() && c.Protocol != scenario.OpenWire
	})
	if len(named) == 0 {
		return nil
	}
	t.Client = named[len(a.history.Deliveries)%len(named)]
	query := actors.TraceQuery{Client: t.Client.Name, Direction: actors.ToClient, Limit: pageCount}
	for i := 0; i < pages && (i == 0 || query.Cursor != ""); i++ {
		page, err := a.group.Trace(a.ctx, query, never)
		if err != nil {
			return err
		}
		t.ToClient, query.Cursor = append(t.ToClient, a.number(page.Items)...), page.Next
	}
	return nil
}

// number finds the copy that each story is of.
func (a *audit) number(stories []actors.Story) []history.Story {
	numbered := make([]history.Story, len(stories))
	for i, s := range stories {
		numbered[i].Story = s
		id, _ := message.ParseID(s.ID)
		if number, err := strconv.Atoi(s.CorrelationID); err == nil {
			numbered[i].Copy = a.history.CopyNumbered(number)
		} else if number, stored := a.copies[id]; stored {
			numbered[i].Copy = a.history.CopyNumbered(number)
		}
	}
	return numbered
}
