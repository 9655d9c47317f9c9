package sim

import (
	"errors"
	"slices"
	"strconv"
	"time"

	"actormq/internal/server/cluster"
	"actormq/persistence"
	"actormq/persistence/replicated"
	"actormq/persistence/replicated/layout"
	"actormq/sim/fleet"
	"actormq/sim/scenario"
)

// An operator's changes of a cluster. Each makes the call that the HTTP API's handler makes.

const (
	// The operator leaves a cluster three nodes, and adds at most two to those that it began with.
	leastNodes, mostAdded = 3, 2
	operatorsPause        = 300 * time.Millisecond
	// leavingTime is left to a removed node to find that out, before its machine is taken away.
	leavingTime = 3 * time.Second
	// stuckTime after the faults have stopped, the operator recovers a cluster that still waits for a dead node.
	stuckTime = 20 * time.Second
)

// layout returns the latest that any running node has, or nil.
func (s *site) layout() (latest *layout.Layout) {
	for _, b := range s.boots() {
		if b.inCluster {
			latest = layout.Later(latest, b.Member.Store.Layout())
		}
	}
	return latest
}

// staying lists the machines that nobody has asked to remove.
func (s *site) staying() []*machine {
	return slices.DeleteFunc(slices.Clone(s.machines), func(m *machine) bool { return m.leaving })
}

func (s *site) change(fault fleet.Fault, m *machine, struck func(detail string)) {
	switch staying := len(s.staying()); {
	case s.layout() == nil:
	case fault.Kind == scenario.AddNode && staying < int(s.scenario.Nodes)+mostAdded:
		struck(s.addNode().name)
	case fault.Kind == scenario.RemoveNode && staying > leastNodes && !m.leaving:
		struck(m.name)
		m.remove()
	case fault.Kind == scenario.ReplaceNode && !m.leaving && m.addedIn != 0 && m.admitHarm():
		struck(m.name + " by " + s.addNode().name)
		m.dead = true
		m.cutPower(0)
		m.remove()
	case fault.Kind == scenario.Drain:
		m.drain(fault.Lasting, struck)
	case fault.Kind == scenario.MoveGroup:
		s.moveGroup(struck)
	}
}

// askPlanner has whichever node leads the directory make a change, and calls again after a pause whatever comes of it.
func (s *site) askPlanner(change func(*cluster.Member), again func()) {
	later := func() { s.loop.After(operatorsPause, again) }
	if b := s.anyBoot(func(b *boot) bool { return b.inCluster && b.Member.Planner() == b.machine.name }); b == nil {
		later()
	} else {
		b.spawn(func() { change(b.Member); later() }, later)
	}
}

func (s *site) addNode() *machine {
	m := s.addMachine("n" + strconv.Itoa(len(s.everyMachine)))
	s.loop.After(scenario.Span{Most: time.Second}.Pick(s.dice), m.start)
	m.add()
	return m
}

func (m *machine) add() {
	if m.addedIn == 0 {
		m.askPlanner(func(planner *cluster.Member) { m.addedIn, _ = planner.AddNode(m.name, m.name) }, m.add)
	}
}

// addAgainAfterRecovery repeats each addition that no node had heard of when the majority was lost.
func (s *site) addAgainAfterRecovery(l *layout.Layout) {
	for _, m := range s.staying() {
		if l.Recoveries() > 0 && m.addedIn != 0 && m.addedIn <= l.Version && l.Node(m.name) == nil {
			m.addedIn = 0
			m.add()
		}
	}
}

// remove asks until the machine is no longer a member, and takes it away some time after.
func (m *machine) remove() {
	m.leaving = true
	switch l := m.layout(); {
	case m.dead && m.faultsStopped != 0 && m.loop.Now() > m.faultsStopped+stuckTime && l != nil && l.Node(m.name) != nil:
		// A node that may have lost its last write cannot vote without the dead one. Nothing is missing, since a majority is left.
		m.askPlanner(func(planner *cluster.Member) {
			if _, err := planner.Recover([]string{m.name}, true); err == nil {
				m.recovered = true
				_, _ = planner.Recover([]string{m.name}, false) // the next look shows
			} else {
				_, _ = planner.RemoveNode(m.name)
			}
		}, m.remove)
	case m.addedIn == 0 || l == nil || l.Version < m.addedIn:
		m.loop.After(operatorsPause, m.remove)
	case l.Node(m.name) == nil:
		m.addAgainAfterRecovery(l)
		m.loop.After(leavingTime, m.retire)
	case !m.dead && !leavesEnough(l, m.name):
		m.loop.After(operatorsPause, m.remove)
	default:
		m.askPlanner(func(planner *cluster.Member) { _, _ = planner.RemoveNode(m.name) }, m.remove)
	}
}

// leavesEnough counts members, since a machine may not have been added yet. Of fewer than three, no disk may be lost.
func leavesEnough(l *layout.Layout, leaver string) bool {
	return len(slices.DeleteFunc(slices.Clone(l.Nodes), func(n layout.Node) bool { return n.Removing || n.Name == leaver })) >= leastNodes
}

// refused hears why a node cannot take part.
func (m *machine) refused(cause error) {
	if errors.Is(cause, replicated.ErrRemoved) && m.leaving {
		m.loop.After(0, m.retire)
	} else {
		m.fail("a node could not join: " + cause.Error())
	}
}

func (m *machine) retire() {
	if m.dead = true; m.boot != nil {
		m.kill(0)
	}
	m.network.Retire(m.number)
	m.machines = slices.DeleteFunc(slices.Clone(m.machines), func(other *machine) bool { return other == m })
}

// drain ends in a restart, or is undone.
func (m *machine) drain(lasting time.Duration, struck func(detail string)) {
	b := m.serving()
	if b == nil || b.Frozen() || b.Member.Drain() != nil {
		return
	}
	struck(m.name)
	b.AfterFunc(lasting, func() {
		if !b.serving || m.dice.IntN(3) == 0 {
			b.Member.Resume()
			return
		}
		m.restart = new(outage)
		b.shutDown()
	})
}

func (s *site) moveGroup(struck func(detail string)) {
	name, shard, node := s.scenario.Groups[s.dice.IntN(len(s.scenario.Groups))].Name, replicated.Shard(0), ""
	if s.dice.IntN(3) == 0 {
		node = s.machines[s.dice.IntN(len(s.machines))].name
		struck(name + " to " + node)
	} else {
		shard = replicated.Shard(1 + s.dice.IntN(int(s.scenario.Shards)))
		struck(name + " to shard " + strconv.Itoa(int(shard)))
	}
	b := s.anyBoot(func(b *boot) bool { return b.termOf(persistence.System) != 0 })
	if b == nil {
		return
	}
	b.Spawn(func() {
		if g, err := b.Directory.Group(name); err == nil {
			_, _ = b.Member.MoveGroup(g, shard, node) // a refusal is as good
		}
	})
}

// stay is a group's time under one id in the store.
type stay struct {
	stored persistence.GroupID
	seen   uint64 // in this version of the layout, and perhaps since an earlier one
}

// movesOf counts how often a group had been moved by the time of a layout.
func (s *site) movesOf(group persistence.GroupID, l *layout.Layout) uint64 {
	stays, stored := s.stays[group], l.StoredAs(group)
	if stays == nil {
		stays = []stay{{stored: group}}
	}
	if last := stays[len(stays)-1]; last.stored != stored && l.Version > last.seen {
		stays = append(stays, stay{stored, l.Version})
	}
	s.stays[group] = stays
	for i := len(stays) - 1; i > 0; i-- {
		if stays[i].stored == stored && stays[i-1].seen < l.Version {
			return uint64(i)
		}
	}
	return 0
}
