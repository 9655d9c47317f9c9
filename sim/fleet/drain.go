package fleet

import (
	"slices"
	"strings"
	"time"

	"actormq/internal/base/message"
	"actormq/sim/history"
	"actormq/sim/scenario"
)

// arrivals is what the clients have finished with.
type arrivals struct {
	all     map[history.Arrival]struct{}
	entries map[*scenario.Subscribe]bool
	last    time.Duration
	settled int // the messages before this one are owed to nobody
}

func (f *Fleet) overdue() bool { return f.loop.Now() > f.history.Calm+time.Duration(f.scenario.Drain) }

// drained reports whether the run could end, as far as can be told without reading the broker's backlogs.
func (f *Fleet) drained() bool {
	switch {
	case f.acting > 0 || slices.ContainsFunc(f.clients, (*client).busy) || slices.ContainsFunc(f.groups, (*group).unproven):
		return false
	case f.simulated != nil:
		// One that has heard nothing since may be holding a dead connection.
		return !slices.ContainsFunc(f.clients, func(c *client) bool { return c.link.heardAt <= f.history.Calm }) && f.simulated.Idle(len(f.clients))
	case f.allArrived():
		return true
	}
	// Of a real broker's removals nothing is known, so what may have been removed is awaited for a while.
	const patience = 45 * time.Second
	return slices.ContainsFunc(f.groups, (*group).mayRemove) && f.loop.Now() > max(f.arrivals.last, f.history.Calm)+patience
}

func (f *Fleet) allArrived() bool {
	a := &f.arrivals
	for ; a.settled < len(f.history.Messages); a.settled++ {
		m := f.history.Messages[a.settled]
		missing := func(s *history.Subscription) bool {
			_, arrived := a.all[history.Arrival{Subscription: s, Message: m}]
			return !arrived && !s.GapWithin(m.Created, m.Confirmed+m.Delay)
		}
		if m.Confirmed != 0 && (slices.ContainsFunc(m.Owed, missing) || f.loop.Now() < m.Confirmed+time.Duration(m.Repeat+1)*m.Delay) {
			return false
		}
	}
	return true
}

// conclude ends the run, unless the broker turns out to have more to deliver.
func (f *Fleet) conclude() {
	const lingering = time.Second // for any repeat that is on its way
	f.loop.After(lingering, func() {
		switch {
		case f.phase != draining:
		case f.simulated == nil:
			f.end()
		default:
			f.simulated.Audit(&f.history, f.audited)
		}
	})
}

func (f *Fleet) audited(audit *history.Audit, err error) {
	if f.phase != draining {
		return
	}
	if done := err == nil && !f.awaitsDelivery(audit) && f.drained(); !done && !f.overdue() {
		f.watch()
		return
	}
	if err != nil {
		f.find(history.Undrained, "when the run ended the broker could not say what it had: %v", err)
	}
	if f.history.Audit = audit; !f.simulated.Idle(f.online()) {
		f.find(history.Undrained, "when the run ended the broker was down, or had connections or work that no client knew of")
	}
	f.end()
}

func (f *Fleet) end() {
	for _, g := range f.groups {
		if g.unproven() {
			f.find(history.Undrained, "the group %s confirmed no message after the faults had stopped", g.Name)
		}
	}
	if i := slices.IndexFunc(f.clients, func(c *client) bool { return !c.ready() }); i >= 0 && f.overdue() {
		f.find(history.Undrained, "%s was not online when the run ended: %s", f.clients[i].Client, f.clients[i].lastCause)
	}
	f.loop.Stop()
}

// awaitsDelivery reports whether the broker holds anything that a client wants. It also enters the queues that only the broker knew.
func (f *Fleet) awaitsDelivery(audit *history.Audit) (awaits bool) {
	groups := make(map[string]*group)
	for _, g := range f.groups {
		groups[g.Name] = g
	}
	queueAt := func(group, address string) *history.Subscription {
		if name, ok := strings.CutPrefix(address, "queue://"); ok && groups[group] != nil {
			return groups[group].queue(message.SwapMQTT(name))
		}
		return nil
	}
	for _, x := range audit.Removals {
		queueAt(x.Group, x.MovedTo)
	}
	for _, stored := range audit.Waiting {
		q := queueAt(stored.Group, stored.Address)
		onItsWay := stored.Copy.SentTo() != stored.Copy.To && stored.Address == stored.Copy.SentTo().Address() // to a bridge
		awaits = awaits || q == nil || onItsWay || q.Takes(stored.Copy.Message)
	}
	return awaits
}
