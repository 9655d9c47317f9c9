package sim

import (
	"context"
	"math"
	"slices"
	"time"

	"actormq/actors"
	"actormq/actors/mail"
	"actormq/internal/server/config"
	"actormq/persistence/keys"
	"actormq/sim/fleet"
	"actormq/sim/scenario"
	"actormq/supervisor"
)

// activeFaults are the machine's faults that are under way.
type activeFaults struct {
	cut                                *outage // the one that is about to strike
	restart                            *outage // likewise, once the broker has stopped
	slowUntil, fullUntil, overrunUntil time.Duration
	slowBy                             scenario.Span
}

type outage struct {
	lasting time.Duration
	struck  func(detail string)
}

var writesOf = map[keys.Kind]scenario.Write{
	keys.FanOut: scenario.WritingFanOut, keys.Replay: scenario.WritingReplay, keys.Prepared: scenario.WritingPrepared, keys.Scheduled: scenario.WritingSchedule,
	keys.Removal: scenario.WritingRemoval, keys.Dead: scenario.WritingDeletion, keys.Will: scenario.WritingWill,
}

func (m *machine) wrote(kind keys.Kind) { m.did(writesOf[kind]) }

// did lets loose the fault that waits for this. Locks may be held, so it does that once the task is over.
func (m *machine) did(write scenario.Write) {
	if strike := m.deferred[write]; strike != nil {
		delete(m.deferred, write)
		m.loop.After(0, func() { strike(m) })
	}
}

func (m *machine) strike(fault fleet.Fault, struck func(detail string)) {
	switch b := m.serving(); {
	case fault.Kind.OfNetwork(), fault.Kind.IsChange(): // it has yet to join one
	case fault.Kind == scenario.SlowDisk:
		m.slowUntil, m.slowBy = max(m.slowUntil, m.loop.Now()+fault.Lasting), fault.By
		struck("")
	case fault.Kind == scenario.ClockJump:
		was := m.ahead
		m.setClock()
		struck("by " + (m.ahead - was).Round(time.Millisecond).String())
	case fault.Kind == scenario.FullDisk:
		struck(m.fillDisk(fault))
	case fault.Kind == scenario.PowerCut:
		m.planCut(fault, struck)
	case fault.Kind == scenario.LostDisk, fault.Kind == scenario.JournalDamage, fault.Kind == scenario.RecordDamage:
		if detail := m.harmDisk(fault); detail != "" {
			struck(detail)
		}
	case fault.Kind == scenario.NodeKill && m.boot != nil:
		struck("")
		m.kill(fault.Lasting)
	case fault.Kind == scenario.Freeze && m.boot != nil:
		struck("")
		m.boot.frozenUntil = max(m.boot.frozenUntil, m.loop.Now()+fault.Lasting)
	case b == nil || b.Frozen():
	case fault.Kind == scenario.Restart:
		m.restart = &outage{lasting: fault.Lasting}
		struck("")
		b.shutDown()
	case fault.Kind == scenario.GroupCrash:
		if g := b.pickGroup(fault); g != nil {
			struck(g.Name)
			g.Crash()
		}
	default:
		if path := b.pickActor(fault); path != "" && b.Tree.Crash(path) == nil {
			struck(path)
		}
	}
}

func (m *machine) syncTime() time.Duration {
	m.checkLimitsSoon()
	if m.loop.Now() < m.slowUntil {
		return m.slowBy.Pick(m.random)
	}
	return scenario.Span{Least: 200 * time.Microsecond, Most: 3 * time.Millisecond}.Pick(m.random)
}

// fillDisk has another program take all but some room, and give it back later.
// On a minority of a cluster it may take the store's margin too, and the node then drops out.
func (m *machine) fillDisk(fault fleet.Fault) (detail string) {
	const pastAnyMargin, untilOthersKnow = 1 << 30, 1500 * time.Millisecond
	m.fullUntil = max(m.fullUntil, m.loop.Now()+fault.Lasting)
	m.disk.SetCapacity(max(m.disk.UsedBytes()+int64(fault.Room), 1))
	if m.clustered && fault.Room == 0 && fault.Aim() != scenario.AllNodes && m.random.IntN(2) == 0 && m.admitHarm() {
		m.overrunUntil, detail = m.fullUntil+untilOthersKnow, "past its margin"
		m.disk.SetOverrun(pastAnyMargin)
	}
	m.loop.After(fault.Lasting, func() {
		if m.loop.Now() >= m.fullUntil {
			m.disk.SetCapacity(0)
			m.disk.SetOverrun(0)
		}
	})
	return detail
}

// planCut has the power fail in one of the disk's next few steps, where a cut at a random time would
// seldom fall. If the power is off, those are the steps of the recovery.
func (m *machine) planCut(fault fleet.Fault, struck func(detail string)) {
	const maxSteps, patience = 6, time.Second
	if m.cut != nil {
		return
	}
	cut := &outage{fault.Lasting, struck}
	m.cut = cut
	m.disk.CutAt(1 + int(fault.Draw%maxSteps))
	m.loop.After(patience, func() {
		if m.cut == cut && m.boot != nil {
			m.disk.Cut()
			m.losePower(m.boot, "between writes")
		}
	})
}

// cutPower does so now, unless it is off.
func (m *machine) cutPower(lasting time.Duration) {
	if m.boot != nil {
		m.restart, m.cut = &outage{lasting: lasting}, nil
		m.disk.Cut()
		m.losePower(m.boot, "")
	}
}

// kill is SIGKILL.
func (m *machine) kill(lasting time.Duration) {
	m.restart = &outage{lasting: lasting}
	m.disk.Kill()
	m.endProcess(m.boot)
}

// endProcess leaves the machine running, which resets all connections.
func (m *machine) endProcess(b *boot) {
	for _, s := range b.sockets {
		s.reset()
	}
	m.network.Leave(m.number, true)
	m.stop(b, "")
}

// losePower stops a boot where it stands. Some clients are reset; the rest find out by writing.
func (m *machine) losePower(b *boot, detail string) {
	if m.boot == b {
		m.network.Leave(m.number, false)
		m.stop(b, detail)
	}
}

// stop plans the next start too. A detail says that the power cut which was planned has struck.
func (m *machine) stop(b *boot, detail string) {
	m.boot = nil
	m.loop.After(0, b.abandon)
	for _, s := range b.sockets {
		if m.random.IntN(2) == 0 {
			s.reset()
		}
	}
	if m.cut != nil && detail != "" {
		m.cut.struck(detail)
		m.restart, m.cut = m.cut, nil
	}
	if m.restart != nil {
		m.loop.After(max(m.restart.lasting, time.Millisecond), m.start)
		m.restart = nil
	}
}

// shutDown is what the broker does on SIGTERM.
func (b *boot) shutDown() {
	const patience = 10 * time.Second
	m := b.machine
	b.serving = false
	b.Spawn(func() {
		ctx, cancel := context.WithCancel(context.Background())
		defer cancel()
		b.AfterFunc(patience, cancel)
		b.Await(func() bool { return !b.changingDirectory })
		b.Stop(ctx)
		if !b.inCluster {
			b.Await(b.store.Flush())
		} else if b.local.Close() != nil {
			m.losePower(b, "while stopping")
		}
		if b.alive() {
			m.disk.Cut() // so that nothing of this boot can write any more
			m.cut = nil
			m.endProcess(b)
		}
	})
}

func (b *boot) pickGroup(fault fleet.Fault) *actors.Group {
	groups := slices.DeleteFunc(b.Broker.Groups(), func(g *actors.Group) bool {
		return g.Name == config.DefaultGroup && len(b.machine.config.Groups[g.Name].Users) == 0 || len(fault.On) > 0 && !slices.Contains(fault.On, g.Name)
	})
	if len(groups) == 0 {
		return nil
	}
	return groups[int(fault.Draw)%len(groups)]
}

// pickActor chooses a kind first, so that a few queues are not lost among many sessions.
func (b *boot) pickActor(fault fleet.Fault) (path string) {
	paths := make(map[string][]string)
	var visit func(*supervisor.Node)
	visit = func(n *supervisor.Node) {
		if n.State != string(mail.Restarting) { // requests would pile up, and crash one successor after another
			paths[n.Kind] = append(paths[n.Kind], n.Path)
		}
		for _, child := range n.Children {
			visit(child)
		}
	}
	root, _ := b.Tree.Inspect(supervisor.Query{Limit: math.MaxInt}) // the root is always there
	visit(root)
	kinds := slices.DeleteFunc(slices.Clone(scenario.ActorKinds), func(kind string) bool {
		return paths[kind] == nil || len(fault.On) > 0 && !slices.Contains(fault.On, kind)
	})
	if len(kinds) == 0 {
		return ""
	}
	some := paths[kinds[int(fault.Draw)%len(kinds)]]
	return some[int(fault.Draw>>8)%len(some)]
}
