package sim

import (
	"cmp"
	"crypto/pbkdf2"
	"crypto/sha512"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"time"

	"go.uber.org/zap"

	"actormq/connectors/conn"
	"actormq/internal/base/host/seeded"
	"actormq/internal/base/rare"
	"actormq/internal/server/config"
	"actormq/internal/server/node"
	"actormq/internal/server/password"
	"actormq/persistence"
	"actormq/persistence/commit"
	"actormq/persistence/faultdisk"
	"actormq/persistence/keys"
	"actormq/sim/fleet"
	"actormq/sim/history"
	"actormq/sim/inspect"
	"actormq/sim/loop"
	"actormq/sim/scenario"
	"actormq/supervisor"
)

// journalFileBytes is small, so that checkpoints are frequent and power cuts meet them.
const journalFileBytes = 64 << 10

// machine is the simulated computer under the real broker: its clock, scheduler, disk and power.
type machine struct {
	loop       *loop.Loop
	random     *rand.Rand
	config     *config.Config
	system     *supervisor.System
	disk       *faultdisk.Disk
	inspector  *inspect.Inspector
	tamper     tampering
	log        io.Writer // may be nil
	boot       *boot     // nil while the power is off
	sockets    int
	rechecking bool // the limits
	reached    rare.Counts
	activeFaults
	// failure is the broker's first own: a panic that nobody asked for, or a start that failed.
	failure string
}

// tampering lets the checker's tests break the broker from outside.
type tampering struct {
	store  func(persistence.Store, *boot) persistence.Store
	socket func(conn.Socket) conn.Socket
	gate   func(conn.Gate) conn.Gate
	config func(*config.Config)
	// unwatched leaves the verdict to what clients see, and to the audit at the end.
	unwatched bool
}

// newMachine returns one whose broker is ready, unless that has failed.
func newMachine(l *loop.Loop, s *scenario.Scenario, options Options) *machine {
	seed, tamper := options.Seed, options.tamper
	m := &machine{loop: l, random: rand.New(rand.NewPCG(seed, 1)), config: configOf(s), disk: faultdisk.New(seed, journalFileBytes), tamper: tamper, log: options.Log}
	m.deferred = make(map[keys.Kind]func())
	m.system = supervisor.NewSystem(zap.NewNop())
	if m.inspector = inspect.New(s, m.system, l.Now); tamper.config != nil {
		tamper.config(m.config)
	}
	m.start()
	m.runUntil(func() bool { return m.boot == nil || m.boot.serving })
	m.watch(time.Duration(s.Duration))
	return m
}

// Every user has one password. Its hash is checked as any other is, but takes no time to compute.
const simulatedPassword = "sim"

var simulatedHash = func() password.Hash {
	salt := make([]byte, 12)
	key, _ := pbkdf2.Key(sha512.New, simulatedPassword, salt, 1, sha512.Size) // if it is refused, so is every login
	return password.Hash("$7$1$" + base64.StdEncoding.EncodeToString(salt) + "$" + base64.StdEncoding.EncodeToString(key))
}()

// configOf declares the scenario's groups, with a user for each class.
func configOf(s *scenario.Scenario) *config.Config {
	file := &config.Config{DebugFaults: true, Groups: map[string]config.Declared{config.DefaultGroup: {}}}
	for _, g := range s.Groups {
		declared := config.Declared{Group: g.Settings(), Users: make(map[string]config.User)}
		for _, class := range g.Classes() {
			declared.Users[class.Name] = config.User{Secret: config.Secret{Hash: simulatedHash}}
		}
		file.Groups[g.Name] = declared
	}
	return file
}

// runUntil lets time pass, for a minute at most.
func (m *machine) runUntil(condition func() bool) {
	for end := m.loop.Now() + time.Minute; !condition() && m.loop.Now() < end; {
		m.loop.Advance(10 * time.Millisecond)
	}
}

func (m *machine) fail(what string) {
	m.failure = cmp.Or(m.failure, history.Clock(m.loop.Now())+"  "+what)
}

// start runs the broker on whatever the disk holds.
func (m *machine) start() {
	b := &boot{machine: m}
	m.boot = b
	b.Spawn(func() {
		if err := m.open(b); errors.Is(err, faultdisk.ErrPowerCut) {
			m.losePower(b, "while recovering")
		} else if err != nil && b.alive() {
			m.fail(fmt.Sprintf("the broker could not start: %v", err))
			m.losePower(b, "")
		}
	})
}

func (m *machine) open(b *boot) error {
	journal, err := m.disk.Start(commit.Options{Host: b, BeforeSync: commit.Delay(b, m.syncTime), Fatal: func(err error) {
		if !errors.Is(err, faultdisk.ErrPowerCut) {
			m.fail(fmt.Sprintf("the store failed: %v", err))
		}
		m.losePower(b, "in mid-write")
	}})
	if err != nil {
		return err
	}
	b.store = m.inspector.Record(journal, m.wrote)
	var store persistence.Store = b.store
	if m.tamper.store != nil {
		store = m.tamper.store(store, b)
	}
	if err := b.Open(node.CoreOptions{Host: b, System: m.system, Store: store, Log: b.logger(), Config: m.config}); err != nil {
		return err
	}
	if b.serving = true; m.tamper.gate != nil {
		b.Connections.Gate = m.tamper.gate(b.Gate)
	}
	return nil
}

// serving returns the boot that takes clients and operators, or nil.
func (m *machine) serving() *boot {
	if m.boot != nil && m.boot.serving {
		return m.boot
	}
	return nil
}

// Now implements fleet.Broker.
func (m *machine) Now() time.Time { return seeded.Epoch.Add(m.loop.Now()) }

// Speaks implements fleet.Broker.
func (m *machine) Speaks(scenario.Protocol) bool { return true }

// Account implements fleet.Broker. Groups share their names, so a leak between them shows.
func (m *machine) Account(g *scenario.Group, class *scenario.Class) fleet.Account {
	return fleet.Account{User: g.Name + ":" + class.Name, Password: simulatedPassword}
}

// Dial implements fleet.Broker.
func (m *machine) Dial(protocol scenario.Protocol, far fleet.Receiver) fleet.Pipe {
	m.sockets++
	s := &socket{machine: m, boot: m.serving(), far: far, address: fmt.Sprintf("sim:%d", m.sockets)}
	if b := s.boot; b != nil {
		var served conn.Socket = s
		if m.tamper.socket != nil {
			served = m.tamper.socket(s)
		}
		b.sockets = append(b.sockets, s)
		b.Serve(protocol.Listener(), served)
	}
	return (*pipe)(s)
}

// switchOff ends the run.
func (m *machine) switchOff() {
	if b := m.boot; b != nil {
		m.boot = nil
		b.abandon()
	}
}
