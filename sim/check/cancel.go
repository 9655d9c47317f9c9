package check

import (
	"slices"

	"actormq/sim/history"
	"actormq/sim/scenario"
)

// scheduler is where the broker's records say that a scheduled message was removed from.
const scheduler = "scheduler"

func isCancellation(x *history.Removal) bool { return x.Address == scheduler && x.Reason == "deleted" }

// cancellation judges the record of one: an operator has asked for it, and a message that does not repeat has not been sent as well.
func (j *judge) cancellation(x history.Removal) {
	c, by := x.Copy, x.At+j.tick
	if c == nil {
		if !slices.ContainsFunc(j.h.Actions, func(a *history.Action) bool {
			return a.Group == x.Group && j.acted(place{a.Group, a.Address}, x.At, by, scenario.Cancel)
		}) {
			j.blame(&j.Lost, x.At, nil, nil, "%d scheduled messages of %s were cancelled, for which there was no cause", x.Count, x.Group)
		}
		return
	}
	if !j.acted(place{x.Group, c.SentTo().Address()}, x.At, by, scenario.Cancel) {
		j.blame(&j.Lost, x.At, c.Message, nil, "%s was cancelled, for which there was no cause", c.Message)
	}
	for _, s := range c.Root.Owed {
		if a := j.accounts[entry{s, c.Root}]; a != nil && len(a.deliveries) > 0 && c.Repeat() == 0 && !c.MayRepeat {
			j.blameDelivery(&j.Miscounted, a.deliveries[0], "yet the broker recorded that it was cancelled")
		}
	}
}

// claimCancelled takes a scheduled root from those of which a cancellation kept only the number. It returns when that was, or 0.
func (l *ledger) claimCancelled(group string, root *history.Copy) history.Moment {
	for _, d := range l.deletions[place{group, scheduler}] {
		if root.Delay() > 0 && d.at > root.Sent && d.unclaimed > 0 {
			d.unclaimed, l.cancelled[root] = d.unclaimed-1, d.at
			return d.at
		}
	}
	return 0
}
