package sim

import (
	"cmp"
	"crypto/pbkdf2"
	"crypto/sha512"
	"encoding/base64"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"time"

	"go.uber.org/zap"

	"actormq/connectors/conn"
	"actormq/internal/base/host/seeded"
	"actormq/internal/base/rare"
	"actormq/internal/server/cluster"
	"actormq/internal/server/config"
	"actormq/internal/server/password"
	"actormq/persistence"
	"actormq/sim/fleet"
	"actormq/sim/history"
	"actormq/sim/inspect"
	"actormq/sim/loop"
	"actormq/sim/network"
	"actormq/sim/scenario"
	"actormq/supervisor"
)

// site is the simulated broker as a whole: one machine or several, their network, and a TCP balancer before them.
type site struct {
	loop      *loop.Loop
	dice      *rand.Rand // for the choices among machines
	scenario  *scenario.Scenario
	config    *config.Config
	system    *supervisor.System
	inspector *inspect.Inspector
	tamper    tampering
	log       io.Writer // may be nil

	seed         uint64
	machines     []*machine // those that have not been removed
	everyMachine []*machine
	stays        map[persistence.GroupID][]stay
	network      *network.Network
	// clustered says that a machine starts as a member. Until then only the first runs, as a single node.
	clustered bool

	faultsStopped time.Duration // 0 until then
	recovered     bool          // so a shard may have had one voter
	sockets       int
	rechecking    bool // the limits
	reached       rare.Counts
	deferred      map[scenario.Write]func(on *machine) // the latest fault that waits for each
	// failure is the broker's first own: a panic that nobody asked for, or a start that failed.
	failure string
}

// tampering lets the checker's tests break the broker from outside.
type tampering struct {
	store  func(persistence.Store, *boot) persistence.Store
	socket func(conn.Socket) conn.Socket
	gate   func(conn.Gate) conn.Gate
	config func(*config.Config)
	member func(*cluster.Options, *boot)
	trace  func(*history.Trace)
	// unwatched leaves the verdict to what clients see, and to the audit at the end.
	unwatched bool
}

// newSite returns one whose broker is ready, unless that has failed.
func newSite(l *loop.Loop, played *scenario.Scenario, options Options) *site {
	s := &site{
		seed: options.Seed, stays: map[persistence.GroupID][]stay{},
		loop: l, dice: rand.New(rand.NewPCG(options.Seed, 2)), scenario: played, config: configOf(played), system: supervisor.NewSystem(zap.NewNop()),
		tamper: options.tamper, log: options.Log, clustered: played.StartsAsCluster(), deferred: make(map[scenario.Write]func(*machine)),
	}
	if s.inspector = inspect.New(played, s.system, l.Now); s.tamper.config != nil {
		s.tamper.config(s.config)
	}
	s.network = network.New(l, rand.New(rand.NewPCG(options.Seed, 3)))
	for _, name := range played.NodeNames() {
		m := s.addMachine(name)
		m.addedIn, m.unmended = 1, m.number > 0 // it has yet to copy what the first may hold
	}
	for _, m := range s.inUse() {
		m.start()
	}
	s.runUntil(func() bool { return s.failure != "" || s.unfit() == nil })
	s.watch(time.Duration(played.Duration))
	return s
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
		for _, b := range declared.Bridges {
			file.Groups[b.URL.Group()] = config.Declared{}
		}
	}
	return file
}

// runUntil lets time pass, for a minute at most.
func (s *site) runUntil(condition func() bool) {
	for end := s.loop.Now() + time.Minute; !condition() && s.loop.Now() < end; {
		s.loop.Advance(10 * time.Millisecond)
	}
}

func (s *site) fail(what string) {
	s.failure = cmp.Or(s.failure, history.Clock(s.loop.Now())+"  "+what)
}

func (s *site) inUse() []*machine {
	if s.clustered {
		return s.machines
	}
	return s.machines[:1]
}

// boots lists those that take clients and operators.
func (s *site) boots() (serving []*boot) {
	for _, m := range s.machines {
		if b := m.serving(); b != nil {
			serving = append(serving, b)
		}
	}
	return serving
}

// anyBoot picks one of them that fits, or nil.
func (s *site) anyBoot(fits func(*boot) bool) *boot {
	if all := slices.DeleteFunc(s.boots(), func(b *boot) bool { return !fits(b) }); len(all) > 0 {
		return all[s.dice.IntN(len(all))]
	}
	return nil
}

// Now implements fleet.Broker. A machine's clock may be ahead of it, or behind.
func (s *site) Now() time.Time {
	return seeded.Epoch.Add(s.loop.Now() + time.Duration(s.scenario.ClockSkew)/2)
}

// Speaks implements fleet.Broker.
func (s *site) Speaks(scenario.Protocol) bool { return true }

// Account implements fleet.Broker. Groups share their names, so a leak between them shows.
func (s *site) Account(g *scenario.Group, class *scenario.Class) fleet.Account {
	return fleet.Account{User: g.Name + ":" + class.Name, Password: simulatedPassword}
}

// Dial implements fleet.Broker. The balancer knows only whether a port is open, as a frozen node's is.
func (s *site) Dial(protocol scenario.Protocol, far fleet.Receiver) fleet.Pipe {
	return s.dial(s.anyBoot(func(*boot) bool { return true }), protocol, far)
}

func (s *site) dial(b *boot, protocol scenario.Protocol, far fleet.Receiver) fleet.Pipe {
	s.sockets++
	end := &socket{loop: s.loop, boot: b, far: far, address: fmt.Sprintf("sim:%d", s.sockets)}
	if b == nil {
		return (*pipe)(end)
	}
	var served conn.Socket = end
	if s.tamper.socket != nil {
		served = s.tamper.socket(end)
	}
	b.sockets = append(b.sockets, end)
	if accept := func() { b.Serve(protocol.Listener(), served) }; b.Frozen() {
		b.Go(accept)
	} else {
		accept()
	}
	return (*pipe)(end)
}

// switchOff ends the run.
func (s *site) switchOff() {
	for _, m := range s.machines {
		if b := m.boot; b != nil {
			m.boot = nil
			b.abandon()
		}
	}
}
