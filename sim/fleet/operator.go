package fleet

import (
	"errors"
	"slices"
	"time"

	"actormq/actors"
	"actormq/sim/history"
	"actormq/sim/scenario"
)

// action is one occurrence of a scenario's action.
type action struct {
	*history.Action
	spec    *scenario.Action
	group   *group
	op      Operation
	lasting time.Duration
	client  *client               // whose backlog or connection it is done to, or nil
	queue   *history.Subscription // or else, unless it is a suspension
}

// startOperator draws the times of the group's actions from the seed alone.
func (g *group) startOperator(index int) {
	f := g.fleet
	for i := range g.Operator {
		spec, random := &g.Operator[i], f.random(forActions, index<<20|i)
		f.occur(&spec.Timing, random, 1, func(_ int, at, lasting time.Duration) {
			draw := int(random.Int32())
			f.loop.After(at, func() {
				a := &action{spec: spec, group: g, lasting: lasting, op: Operation{Kind: spec.Kind, Group: g.Name}}
				if f.phase == faulty && a.choose(draw) {
					a.begin()
				}
			})
		})
	}
}

// choose picks what the action is done to, and reports whether there is anything.
func (a *action) choose(draw int) bool {
	g, spec := a.group, a.spec
	switch {
	case spec.Kind == scenario.Suspend:
		a.op.Name = spec.On
		return true
	case spec.Queue != "":
		if spec.To != "" {
			a.op.To = g.queue(spec.To).Address
		}
		if a.queue = g.pickQueue(scenario.Destination{Queue: spec.Queue}, draw); a.queue != nil {
			a.op.Address = a.queue.Address
		}
		return a.queue != nil
	}
	// A subscriber can be deleted only while it is away.
	a.client = pick(g.clients, draw, func(c *client) bool {
		return c.Class == spec.On && (spec.Kind != scenario.Delete || c.link == nil && !c.deleting)
	})
	switch {
	case a.client == nil:
		return false
	case spec.Kind == scenario.Disconnect:
		a.op.Name = a.client.Name
	case a.client.hasSession():
		a.op.Address = "session://" + a.client.Name
	default:
		a.op.Address = pick(a.client.consumers, draw>>16, (*consumer).stored).topic.Address
	}
	return true
}

func (g *group) pickQueue(pattern scenario.Destination, draw int) *history.Subscription {
	if pattern.IsOne() {
		return g.queue(pattern.Queue)
	}
	return pick(g.queues, draw, func(q *history.Subscription) bool { return pattern.Matches(q.To) })
}

// pick returns one of those that fit, or nil.
func pick[T any](all []*T, draw int, fits func(*T) bool) *T {
	if all = slices.DeleteFunc(slices.Clone(all), func(item *T) bool { return !fits(item) }); len(all) > 0 {
		return all[draw%len(all)]
	}
	return nil
}

func (a *action) begin() {
	g, f, subject := a.group, a.group.fleet, a.op.Address+a.op.Name
	if a.lasting > 0 && g.held[subject] {
		return
	}
	if a.lasting > 0 {
		g.held[subject] = true
	}
	a.Action = &history.Action{Kind: a.op.Kind, Group: g.Name, Address: a.op.Address, Began: f.stamp()}
	entry := history.Fault{Kind: scenario.FaultKind(a.Kind), At: f.stamp(), Lasting: a.lasting, Detail: subject}
	if a.client != nil {
		entry.Client = a.client.Client
	}
	f.history.Actions, f.history.Faults = append(f.history.Actions, a.Action), append(f.history.Faults, entry)
	if f.acting++; a.Kind == scenario.Delete && a.client != nil {
		a.client.deleting = true
		a.client.openGap(a.Began)
	}
	f.simulated.Operate(a.op, func(err error) {
		if a.Answered = f.stamp(); err == nil {
			a.Done, f.tookEffect[&a.spec.Timing] = a.Answered, true
		}
		if a.lasting > 0 {
			f.loop.After(a.Began+a.lasting-f.loop.Now(), a.undo)
		} else {
			a.end()
		}
	})
}

// undo ends a pause or a suspension, even one that may not have begun. It is tried until the broker confirms it.
func (a *action) undo() {
	const again = 200 * time.Millisecond
	f := a.group.fleet
	if !a.op.Undo {
		a.op.Undo, a.Undone = true, f.stamp()
	}
	f.simulated.Operate(a.op, func(err error) {
		if err == nil || errors.Is(err, actors.ErrNotFound) {
			delete(a.group.held, a.op.Address+a.op.Name)
			a.end()
		} else if f.phase != leaving {
			f.loop.After(again, a.undo)
		}
	})
}

func (a *action) end() {
	a.group.fleet.acting--
	switch {
	case a.Kind != scenario.Delete:
	case a.client != nil:
		a.client.deleting = false
	case a.queue.To.VirtualTopic().Topic != "": // it gets nothing until a consumer has made it again
		for _, c := range a.group.clients {
			if slices.Contains(a.queue.Clients, c.Client) {
				c.drop("its queue was deleted", true)
				c.openGap(a.Began)
			}
		}
	}
}
