package sim

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"go.uber.org/zap"

	"actormq/actors"
	"actormq/connectors/conn"
	"actormq/connectors/mqtt"
	"actormq/connectors/stomp"
	"actormq/internal/server/config"
	"actormq/internal/server/node"
	"actormq/persistence"
	"actormq/persistence/commit"
	"actormq/persistence/faultdisk"
	"actormq/sim/fleet"
	"actormq/sim/history"
	"actormq/sim/loop"
	"actormq/sim/scenario"
	"actormq/supervisor"
)

// journalFileBytes is small, so that checkpoints are frequent and power cuts meet them.
const journalFileBytes = 64 << 10

var connectors = map[scenario.Protocol]func(*conn.Conn) conn.Protocol{scenario.MQTT: mqtt.New, scenario.STOMP: stomp.New}

// machine is the simulated computer under the real broker: its clock, scheduler, disk and power.
type machine struct {
	loop     *loop.Loop
	random   *rand.Rand
	scenario *scenario.Scenario
	disk     *faultdisk.Disk
	log      *zap.Logger
	tamper   tampering
	boot     *boot // nil while the power is off
	sockets  int

	cut       *powerCut // the one that is about to strike
	slowUntil time.Duration
	slowBy    scenario.Span
	// failures are the broker's own: panics that nobody asked for, and a start that failed.
	failures []string
}

// tampering lets the checker's tests break the broker from outside.
type tampering struct {
	store  func(persistence.Store, *boot) persistence.Store
	socket func(conn.Socket) conn.Socket
	gate   func(conn.Gate) conn.Gate
}

type powerCut struct {
	lasting time.Duration
	struck  func(detail string)
}

func newMachine(l *loop.Loop, s *scenario.Scenario, seed uint64, tamper tampering) *machine {
	m := &machine{loop: l, random: rand.New(rand.NewPCG(seed, 1)), scenario: s, disk: faultdisk.New(seed, journalFileBytes), tamper: tamper}
	m.log = zap.New(failureLog{m.fail})
	m.start()
	return m
}

func (m *machine) fail(what string) {
	const maxFailures = 100 // an actor may fail in a loop
	if len(m.failures) < maxFailures {
		m.failures = append(m.failures, history.Clock(m.loop.Now())+"  "+what)
	}
}

// start runs the broker on whatever the disk holds.
func (m *machine) start() {
	b := &boot{machine: m}
	m.boot = b
	if err := m.wire(b); errors.Is(err, faultdisk.ErrPowerCut) {
		m.losePower(b, "while recovering")
	} else if err != nil {
		m.fail(fmt.Sprintf("the broker could not start: %v", err))
		m.boot = nil
	}
}

func (m *machine) wire(b *boot) error {
	var store persistence.Store
	store, err := m.disk.Start(commit.Options{Host: b, BeforeSync: commit.Delay(b, m.syncTime), Fatal: func(err error) {
		if !errors.Is(err, faultdisk.ErrPowerCut) {
			m.fail(fmt.Sprintf("the store failed: %v", err))
		}
		m.losePower(b, "in mid-write")
	}})
	if err != nil {
		return err
	}
	if m.tamper.store != nil {
		store = m.tamper.store(store, b)
	}
	b.tree = supervisor.Start(b, m.log)
	broker := actors.NewBroker(actors.Options{Host: b, Store: store, Log: m.log, Supervisor: b.tree.Groups})
	for i, g := range m.scenario.Groups {
		if _, err := broker.OpenGroup(g.Name, persistence.GroupID(i+1), node.SettingsOf(config.Group{Quota: g.Quota})); err != nil {
			return err
		}
	}
	b.server = &conn.Server{Host: b, Log: m.log, Gate: gate{broker}, Supervisor: b.tree.Connections}
	if m.tamper.gate != nil {
		b.server.Gate = m.tamper.gate(b.server.Gate)
	}
	return nil
}

func (m *machine) syncTime() time.Duration {
	if m.loop.Now() < m.slowUntil {
		return m.slowBy.Pick(m.random)
	}
	return scenario.Span{Least: 200 * time.Microsecond, Most: 3 * time.Millisecond}.Pick(m.random)
}

// gate admits every client to the group that its login names.
type gate struct{ broker *actors.Broker }

func (g gate) Admit(credentials conn.Credentials, done func(conn.Identity, error)) {
	group, user := config.SplitLogin(credentials.User, "")
	done(conn.Identity{Group: g.broker.Group(group), User: user}, nil)
}

// Speaks implements fleet.Broker.
func (m *machine) Speaks(scenario.Protocol) bool { return true }

// Account implements fleet.Broker. Groups share their names, so a leak between them shows.
func (m *machine) Account(g *scenario.Group) fleet.Account {
	return fleet.Account{User: g.Name + ":sim"}
}

// Dial implements fleet.Broker.
func (m *machine) Dial(protocol scenario.Protocol, far fleet.Receiver) fleet.Pipe {
	m.sockets++
	s := &socket{machine: m, boot: m.boot, far: far, address: fmt.Sprintf("sim:%d", m.sockets)}
	if m.boot != nil {
		var served conn.Socket = s
		if m.tamper.socket != nil {
			served = m.tamper.socket(s)
		}
		m.boot.sockets = append(m.boot.sockets, s)
		m.boot.server.Serve(string(protocol), served, connectors[protocol])
	}
	return (*pipe)(s)
}

// Inject implements fleet.Breakable.
func (m *machine) Inject(fault fleet.Fault, struck func(detail string)) {
	switch {
	case fault.Kind == scenario.SlowDisk:
		m.slowUntil, m.slowBy = max(m.slowUntil, m.loop.Now()+fault.Lasting), fault.By
		struck("")
	case fault.Kind == scenario.PowerCut:
		m.planCut(fault, struck)
	case m.boot != nil:
		if path := m.pickActor(fault); path != "" && m.boot.tree.Crash(path) == nil {
			struck(path)
		}
	}
}

// planCut has the power fail in one of the disk's next few steps, where a cut at a random time would
// seldom fall. If the power is off, those are the steps of the recovery.
func (m *machine) planCut(fault fleet.Fault, struck func(detail string)) {
	const maxSteps, patience = 6, time.Second
	if m.cut != nil {
		return
	}
	cut := &powerCut{fault.Lasting, struck}
	m.cut = cut
	m.disk.CutAt(1 + int(fault.Luck%maxSteps))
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
	for _, s := range b.sockets {
		if m.random.IntN(2) == 0 {
			s.reset()
		}
	}
	if cut := m.cut; cut != nil {
		m.cut = nil
		cut.struck(detail)
		m.loop.After(max(cut.lasting, time.Millisecond), m.start)
	}
}

// Mend implements fleet.Breakable.
func (m *machine) Mend() {
	m.cut = nil
	m.disk.CutAt(0)
}

// pickActor chooses a kind first, so that a few queues are not lost among many sessions.
func (m *machine) pickActor(fault fleet.Fault) (path string) {
	paths := make(map[string][]string)
	var visit func(*supervisor.Node)
	visit = func(n *supervisor.Node) {
		paths[n.Kind] = append(paths[n.Kind], n.Path)
		for _, child := range n.Children {
			visit(child)
		}
	}
	root, _ := m.boot.tree.Inspect(supervisor.Query{Limit: math.MaxInt}) // the root is always there
	visit(root)
	kinds := slices.DeleteFunc(slices.Clone(scenario.ActorKinds), func(kind string) bool {
		return paths[kind] == nil || len(fault.On) > 0 && !slices.Contains(fault.On, kind)
	})
	if len(kinds) == 0 {
		return ""
	}
	some := paths[kinds[int(fault.Luck)%len(kinds)]]
	return some[int(fault.Luck>>8)%len(some)]
}
