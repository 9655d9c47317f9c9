package sim

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"actormq/actors"
	"actormq/internal/base/rare"
	"actormq/persistence/replicated"
	"actormq/sim/history"
)

// When the site has the inspector look into the broker.

// watch has the groups compared with a cold load, and the replicas with each other, at a few moments of the run.
func (s *site) watch(duration time.Duration) {
	const coldLoads, comparisons = 2, 4
	if s.tamper.unwatched {
		return
	}
	for range coldLoads {
		s.loop.After(time.Duration(s.machines[0].random.Int64N(int64(duration))), s.compareWithColdLoad)
	}
	for i := 0; i < comparisons && len(s.machines) > 1; i++ {
		s.loop.After(time.Duration(s.dice.Int64N(int64(duration))), func() {
			for shard := range s.shards() {
				s.compareReplicas(shard, func(uint64) {})
			}
		})
	}
}

func (s *site) shards() replicated.Shard { return replicated.Shard(1 + s.scenario.Shards) }

func (s *site) compareWithColdLoad() {
	for _, b := range s.boots() {
		if !b.machine.hasDamage() {
			s.inspector.CompareWithColdLoad(b.Broker, b.store, b.machine.ahead)
		}
	}
}

// compareReplicas lets each catch up first, so that its records are not ahead of its log. compared is told the entry of each that was read.
func (s *site) compareReplicas(shard replicated.Shard, compared func(applied uint64)) {
	groups := 1 + len(s.config.Groups)
	for _, b := range s.boots() {
		if !b.holds(shard) || b.machine.hasDamage() {
			continue
		}
		store, pulls := b.Member.Store, b.reached[rare.PullFinished]
		store.CatchUp(shard, time.Second, func(err error) {
			if err != nil {
				return
			}
			store.Inspect(shard, func(applied uint64) {
				if applied != 0 && pulls == b.reached[rare.PullFinished] && s.inspector.CompareReplica(b.machine.name, store, shard, applied, groups) {
					compared(applied)
				}
			})
		})
	}
}

func (b *boot) holds(shard replicated.Shard) bool {
	return b.inCluster && b.Member.Store.Layout() != nil && b.Member.Store.Layout().Holds(b.machine.name, shard)
}

// compareAllReplicas goes on until all of a shard's were read at one entry.
func (s *site) compareAllReplicas(shard replicated.Shard) {
	const tries, pause = 20, 150 * time.Millisecond
	for range tries {
		var applied []uint64
		s.compareReplicas(shard, func(index uint64) { applied = append(applied, index) })
		holders := slices.DeleteFunc(s.boots(), func(b *boot) bool { return !b.holds(shard) })
		if s.loop.Advance(pause); len(applied) >= min(int(s.scenario.Replicas), len(s.machines)) && len(applied) == len(holders) && slices.Min(applied) == slices.Max(applied) {
			return
		}
	}
	s.inspector.Find(history.Undrained, "after the run, the replicas of shard %d never came to the same entry", shard)
}

// checkLimitsSoon follows each write to a disk. That of a node which only follows tells nothing new.
func (m *machine) checkLimitsSoon() {
	if m.inspector.HasLimits() && !m.tamper.unwatched && (!m.clustered || m.boot.leadsAny()) {
		m.loop.After(0, m.checkLimits)
	}
}

func (s *site) checkLimits() {
	if s.boots() == nil || !s.inspector.CheckLimits(s.running) || s.rechecking {
		return
	}
	s.rechecking = true
	s.loop.After(100*time.Millisecond, func() {
		s.rechecking = false
		s.checkLimits()
	})
}

func (s *site) running(group string) *actors.Group {
	if b := s.leaderOf(group); b != nil {
		return b.Broker.Group(group)
	}
	return nil
}

// groups lists those that run, on any node.
func (s *site) groups() (all []*actors.Group) {
	for _, b := range s.boots() {
		all = append(all, b.Broker.Groups()...)
	}
	return all
}

// Idle implements fleet.Simulated.
func (s *site) Idle(connections int) bool {
	if s.unfit() != nil || slices.ContainsFunc(s.boots(), func(b *boot) bool { return len(b.Broker.Outages()) > 0 }) {
		return false
	}
	var all actors.Totals
	for _, g := range s.groups() {
		g.AddTotals(&all)
	}
	return all.Connections == int64(connections) && all.Scheduled+all.PreparedTransactions+all.InFlight == 0
}

var errMoved = errors.New("a group moved while it was being read")

// Audit implements fleet.Simulated.
func (s *site) Audit(h *history.History, done func(*history.Audit, error)) {
	if err := s.unfit(); err != nil {
		s.loop.After(0, func() { done(nil, err) })
		return
	}
	all, groups := new(history.Audit), s.groups()
	s.auditEach(s.boots(), h, all, func(err error) {
		if s.clustered && !slices.Equal(groups, s.groups()) {
			err = cmp.Or(err, errMoved)
		}
		if err != nil {
			all = nil
		}
		done(all, err)
	})
}

func (s *site) auditEach(boots []*boot, h *history.History, all *history.Audit, done func(error)) {
	b := boots[0]
	if !b.alive() {
		done(errDown)
		return
	}
	b.spawn(func() {
		if err := s.inspector.Audit(b.Broker, h, all); err != nil || len(boots) == 1 {
			done(err)
		} else {
			s.auditEach(boots[1:], h, all, done)
		}
	}, func() { done(errDown) })
}

// conclude waits until the clients have gone, and looks for what they have left behind.
func (s *site) conclude() {
	if s.unfit() != nil || s.tamper.unwatched {
		return
	}
	s.runUntil(func() bool {
		return !slices.ContainsFunc(s.groups(), func(g *actors.Group) bool { return g.QuotaUse().Connections.Used > 0 })
	})
	s.compareWithColdLoad()
	for _, g := range s.groups() {
		s.inspector.AuditCounts(g, "after the run", s.loop.Advance)
	}
	if s.clustered {
		s.probe()
		for shard := range s.shards() {
			s.compareAllReplicas(shard)
		}
	}
}
