package sim

import (
	"fmt"
	"slices"
	"strings"

	"actormq/internal/server/cluster/link"
	"actormq/persistence"
	"actormq/sim/fleet"
	"actormq/sim/scenario"
)

// Which machines a fault hits, and which ways between them.

// Inject implements fleet.Simulated.
func (s *site) Inject(fault fleet.Fault, struck func(detail string)) {
	if fault.During == "" {
		s.strike(fault, nil, struck)
	} else {
		s.deferred[fault.During] = func(on *machine) { s.strike(fault, on, struck) }
	}
}

// StopFaults implements fleet.Simulated.
func (s *site) StopFaults() {
	clear(s.deferred)
	s.faultsStopped = s.loop.Now()
	for _, m := range s.machines {
		m.cut = nil
		m.disk.CutAt(0)
	}
}

// strike is given the machine that has done what the fault waited for, or nil.
func (s *site) strike(fault fleet.Fault, doer *machine, struck func(detail string)) {
	s.inspector.ExpectDelays(fault.Lasting + fault.By.Most)
	if fault.Kind == scenario.FormCluster {
		struck("")
		s.formCluster()
		return
	}
	if !s.clustered {
		s.machines[0].strike(fault, struck)
		return
	}
	s.noteMended()
	m := s.aim(fault, doer)
	switch all := fault.Aim() == scenario.AllNodes; {
	case fault.Kind.IsChange():
		s.change(fault, m, struck)
	case fault.Kind.OfNetwork():
		struck(s.disturbNetwork(fault, m))
	case all && fault.Kind == scenario.PowerCut:
		m.strike(fault, func(detail string) {
			struck("on all nodes, " + detail)
			for _, other := range s.machines {
				other.cutPower(scenario.Span{Least: fault.Lasting / 2, Most: fault.Lasting}.Pick(s.dice))
			}
		})
	case all:
		struck("on all nodes")
		for _, m := range s.machines {
			m.strike(fault, func(string) {})
		}
	default:
		m.strike(fault, func(detail string) { struck(strings.TrimSpace("on " + m.name + " " + detail)) })
	}
}

// aim returns a fault's machine. Left to itself, it is a leader's more often than not.
func (s *site) aim(fault fleet.Fault, doer *machine) *machine {
	leader, other := s.someLeader(), s.machines[s.dice.IntN(len(s.machines))]
	switch aim := fault.Aim(); {
	case aim == scenario.Leader, fault.Kind == scenario.GroupCrash:
		return leader
	case aim == scenario.Follower:
		return s.besides(leader)
	case aim != "" && aim != scenario.AllNodes:
		if m := s.everyMachine[slices.Index(s.scenario.NodeNames(), aim)]; !m.dead {
			return m
		}
	case doer != nil && !doer.dead:
		return doer
	case s.dice.IntN(2) == 0:
		return leader
	}
	return other
}

// someLeader returns the machine that leads one of the scenario's groups or, if none does, the directory, or else any.
func (s *site) someLeader() *machine {
	b := s.leaderOf(s.scenario.Groups[s.dice.IntN(len(s.scenario.Groups))].Name)
	if b == nil {
		b = s.anyBoot(func(b *boot) bool { return b.termOf(persistence.System) != 0 })
	}
	if b == nil {
		return s.machines[s.dice.IntN(len(s.machines))]
	}
	return b.machine
}

func (s *site) besides(m *machine) *machine {
	return s.machines[(slices.Index(s.machines, m)+1+s.dice.IntN(len(s.machines)-1))%len(s.machines)]
}

var laneNames = [link.Lanes]string{link.Control: "control", link.Bulk: "bulk", link.Clients: "clients"}

// disturbNetwork does a fault to some of the ways to and from a machine, and says which.
func (s *site) disturbNetwork(fault fleet.Fault, m *machine) (detail string) {
	shape, peer, only := fault.Shape, s.besides(m), link.Lane(s.dice.IntN(int(link.Lanes)))
	if shape == "" {
		shape = scenario.Shapes[s.dice.IntN(len(scenario.Shapes))]
	}
	if shape == scenario.Minority && len(s.machines) == 3 {
		shape = scenario.Isolated
	}
	between := func(from, to *machine) bool { return from == m && to == peer || from == peer && to == m }
	var hits func(from, to *machine) bool
	switch shape {
	case scenario.Isolated:
		detail, hits = "around "+m.name, func(from, to *machine) bool { return from == m || to == m }
	case scenario.Minority:
		detail, hits = fmt.Sprintf("around %s and %s", m, peer), func(from, to *machine) bool { return (from == m || from == peer) != (to == m || to == peer) }
	case scenario.Inbound:
		detail, hits = "of all that goes to "+m.name, func(_, to *machine) bool { return to == m }
	case scenario.Outbound:
		detail, hits = "of all that comes from "+m.name, func(from, _ *machine) bool { return from == m }
	case scenario.OnePair:
		detail, hits = fmt.Sprintf("between %s and %s", m, peer), between
	case scenario.OneLane:
		detail, hits = fmt.Sprintf("of the %s lane between %s and %s", laneNames[only], m, peer), between
	case scenario.Everywhere:
		detail, hits = "between all nodes", func(_, _ *machine) bool { return true }
	}
	for _, from := range s.machines {
		for _, to := range s.machines {
			for lane := range link.Lanes {
				if from != to && hits(from, to) && (shape != scenario.OneLane || lane == only) {
					s.disturbWay(fault, from.number, to.number, lane)
				}
			}
		}
	}
	return detail
}

func (s *site) disturbWay(fault fleet.Fault, from, to int, lane link.Lane) {
	switch fault.Kind {
	case scenario.Partition:
		s.network.Block(from, to, lane, fault.Lasting)
	case scenario.SlowNetwork:
		s.network.Slow(from, to, lane, fault.Lasting, fault.By)
	default:
		s.network.Reset(from, to, lane)
	}
}
