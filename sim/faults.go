package sim

import (
	"context"
	"math"
	"slices"
	"time"

	"actormq/actors"
	"actormq/actors/mail"
	"actormq/persistence/keys"
	"actormq/sim/fleet"
	"actormq/sim/scenario"
	"actormq/supervisor"
)

// activeFaults are the machine's faults that are under way.
type activeFaults struct {
	cut                  *outage // the one that is about to strike
	restart              *outage // likewise, once the broker has stopped
	slowUntil, fullUntil time.Duration
	slowBy               scenario.Span
	deferred             map[keys.Kind]func() // the latest fault that waits for each kind of record
}

type outage struct {
	lasting time.Duration
	struck  func(detail string)
}

var recordsOf = map[scenario.Write]keys.Kind{
	scenario.WritingFanOut: keys.FanOut, scenario.WritingReplay: keys.Replay, scenario.WritingPrepared: keys.Prepared, scenario.WritingSchedule: keys.Scheduled,
	scenario.WritingRemoval: keys.Removal, scenario.WritingDeletion: keys.Dead, scenario.WritingWill: keys.Will,
}

// Inject implements fleet.Simulated.
func (m *machine) Inject(fault fleet.Fault, struck func(detail string)) {
	if fault.During == "" {
		m.strike(fault, struck)
		return
	}
	m.deferred[recordsOf[fault.During]] = func() { m.strike(fault, struck) }
}

// wrote lets loose the fault that waits for this kind of record. The group's lock is held, so it does that once the task is over.
func (m *machine) wrote(kind keys.Kind) {
	if strike := m.deferred[kind]; strike != nil {
		delete(m.deferred, kind)
		m.loop.After(0, strike)
	}
}

func (m *machine) strike(fault fleet.Fault, struck func(detail string)) {
	m.inspector.ExpectDelays(fault.Lasting + fault.By.Most)
	switch b := m.serving(); {
	case fault.Kind == scenario.SlowDisk:
		m.slowUntil, m.slowBy = max(m.slowUntil, m.loop.Now()+fault.Lasting), fault.By
		struck("")
	case fault.Kind == scenario.FullDisk:
		m.fillDisk(fault)
		struck("")
	case fault.Kind == scenario.PowerCut:
		m.planCut(fault, struck)
	case b == nil:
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

// StopFaults implements fleet.Simulated.
func (m *machine) StopFaults() {
	clear(m.deferred)
	m.cut = nil
	m.disk.CutAt(0)
}

func (m *machine) syncTime() time.Duration {
	m.checkLimitsSoon()
	if m.loop.Now() < m.slowUntil {
		return m.slowBy.Pick(m.random)
	}
	return scenario.Span{Least: 200 * time.Microsecond, Most: 3 * time.Millisecond}.Pick(m.random)
}

// fillDisk has another program take all but some room, and give it back later.
func (m *machine) fillDisk(fault fleet.Fault) {
	m.fullUntil = max(m.fullUntil, m.loop.Now()+fault.Lasting)
	m.disk.SetCapacity(max(m.disk.UsedBytes()+int64(fault.Room), 1))
	m.loop.After(fault.Lasting, func() {
		if m.loop.Now() >= m.fullUntil {
			m.disk.SetCapacity(0)
		}
	})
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

// losePower stops a boot where it stands. Some clients are reset; the rest find out by writing.
func (m *machine) losePower(b *boot, detail string) {
	if m.boot != b {
		return
	}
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
		b.Await(b.store.Flush())
		for _, s := range b.sockets {
			s.reset()
		}
		m.disk.Cut() // so that nothing of this boot can write any more
		m.cut = nil
		m.losePower(b, "")
	})
}

func (b *boot) pickGroup(fault fleet.Fault) *actors.Group {
	groups := slices.DeleteFunc(b.Broker.Groups(), func(g *actors.Group) bool {
		return len(b.machine.config.Groups[g.Name].Users) == 0 || len(fault.On) > 0 && !slices.Contains(fault.On, g.Name)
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
