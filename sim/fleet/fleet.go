// Package fleet plays a scenario's devices and backends against a broker, through a proxy that
// injects the faults, and records what they see. Everything is an event on one loop, so the same
// code runs by a virtual clock against the simulated broker and by the real one against any other.
package fleet

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"actormq/sim/history"
	"actormq/sim/loop"
	"actormq/sim/scenario"
)

// Broker is what a fleet runs against. All calls, both ways, are made on the loop, and none blocks.
type Broker interface {
	Speaks(scenario.Protocol) bool
	// Account says how a group's clients log in.
	Account(*scenario.Group) Account
	// Dial starts a connection. A failure comes later, as Receiver.Closed.
	Dial(scenario.Protocol, Receiver) Pipe
}

// Account is a group's login, and the level, if any, that goes before all its names and client ids.
type Account struct{ User, Password, Prefix string }

// Pipe is a connection to the broker.
type Pipe interface {
	// Write takes the bytes over.
	Write([]byte)
	// Pause stops reading, or resumes it.
	Pause(bool)
	// Close follows what was written.
	Close()
}

// Receiver is told what comes out of a Pipe, and takes the bytes over.
type Receiver interface {
	Received([]byte)
	Closed(cause string)
}

// Breakable is a Broker that can be given faults of its own.
type Breakable interface {
	// Inject calls struck when the fault takes effect, if it does.
	Inject(fault Fault, struck func(detail string))
	// Mend calls off the faults that have yet to strike.
	Mend()
}

// Progress is how far a run has come.
type Progress struct {
	Elapsed                             time.Duration // since the traffic began
	Online, Clients, Published, Arrived int
}

// Fleet is one run's clients.
type Fleet struct {
	// Progress, if set, is called a few times in each second of the loop's time.
	Progress func(Progress)

	scenario *scenario.Scenario
	seed     uint64
	loop     *loop.Loop
	broker   Broker
	clients  []*client
	history  history.History
	last     history.Moment
	phase    phase
	err      error

	arrived map[history.Arrival]struct{}
	settled int    // the messages before this one are owed to nobody
	frame   []byte // for building one
	body    []byte // likewise
}

type phase uint8

const (
	joining  phase = iota // until every client has subscribed
	faulty                // traffic and faults
	draining              // until nothing is owed
	leaving
)

// New prepares a run. It fails if the broker lacks a protocol that the scenario cannot do without.
func New(s *scenario.Scenario, seed uint64, l *loop.Loop, broker Broker) (*Fleet, error) {
	f := &Fleet{scenario: s, seed: seed, loop: l, broker: broker, arrived: make(map[history.Arrival]struct{})}
	for i := range s.Groups {
		g := newGroup(&s.Groups[i], broker.Account(&s.Groups[i]))
		for _, class := range g.Classes() {
			protocol := class.Protocol
			switch {
			case broker.Speaks(protocol):
			case class.UsesQueues():
				return nil, fmt.Errorf("%q uses a queue, so it needs a stomp:// target too", class.Name)
			case protocol == scenario.MQTT:
				protocol = scenario.STOMP
			default:
				protocol = scenario.MQTT
			}
			for member := range int(class.Count) {
				f.addClient(g, class, class.Member(member), protocol)
			}
		}
	}
	return f, nil
}

// Run plays the scenario to its end, and has the clients remove what the broker keeps for them.
func (f *Fleet) Run(ctx context.Context) (*history.History, error) {
	const loginsPerSecond, farewell = 200, 2 * time.Second
	for i, c := range f.clients {
		f.loop.After(time.Duration(i)*time.Second/loginsPerSecond, c.connect)
	}
	f.watch()
	if err := f.loop.Run(ctx); err != nil {
		f.err = err
	}
	f.history.Ended, f.phase = f.stamp(), leaving
	for _, c := range f.clients {
		c.leave()
	}
	f.loop.After(farewell, f.loop.Stop)
	_ = f.loop.Run(context.WithoutCancel(ctx)) // it fails only when its context ends
	return &f.history, f.err
}

// stamp returns the present moment, which no earlier call has returned.
func (f *Fleet) stamp() history.Moment {
	f.last = max(f.last+1, f.loop.Now())
	return f.last
}

// random returns a stream of the seed's. Each purpose has its own, so that a
// real broker's timing changes neither the traffic nor the faults.
func (f *Fleet) random(purpose, index int) *rand.Rand {
	return rand.New(rand.NewPCG(f.seed, uint64(purpose)<<48|uint64(index)))
}

const (
	forNetwork = iota + 1
	forTraffic
	forFaults
)

// watch moves the run from phase to phase.
func (f *Fleet) watch() {
	const every, lingering = 250 * time.Millisecond, time.Second
	h, now := &f.history, f.loop.Now()
	online := 0
	for _, c := range f.clients {
		if c.ready() {
			online++
		}
	}
	switch {
	case f.phase == leaving:
		return
	case f.phase == joining && online == len(f.clients):
		f.begin()
	case f.phase == draining && (now > h.Calm+time.Duration(f.scenario.Drain) || online == len(f.clients) && f.drained()):
		f.loop.After(lingering, func() { // for any repeat that is on its way
			if f.phase == draining {
				f.loop.Stop()
			}
		})
		return
	}
	if f.Progress != nil && f.phase != joining {
		f.Progress(Progress{max(now-h.Began, 0), online, len(f.clients), len(h.Messages), len(f.arrived)})
	}
	f.loop.After(every, f.watch)
}

func (f *Fleet) begin() {
	f.phase, f.history.Began = faulty, f.stamp()
	for _, c := range f.clients {
		c.startTraffic()
	}
	for _, fault := range f.plan() {
		f.loop.After(fault.At, func() { f.inject(fault) })
	}
	f.loop.After(time.Duration(f.scenario.Duration), f.calm)
}

// calm ends the faults. Every flow gets a last message, so that one which went
// missing near the end can be told from a backlog that does not move.
func (f *Fleet) calm() {
	if f.phase != faulty {
		return
	}
	f.phase, f.history.Calm = draining, f.stamp()
	if broker, ok := f.broker.(Breakable); ok {
		broker.Mend()
	}
	for _, c := range f.clients {
		c.trap = nil
		c.endTraffic()
	}
}

func (f *Fleet) drained() bool {
	for ; f.settled < len(f.history.Messages); f.settled++ {
		m := f.history.Messages[f.settled]
		missing := func(s *history.Subscription) bool {
			_, arrived := f.arrived[history.Arrival{Subscription: s, Message: m}]
			return !arrived
		}
		if m.Confirmed == 0 && m.QoS > 0 && m.Abandoned == 0 || m.Confirmed != 0 && slices.ContainsFunc(m.Owed, missing) {
			return false
		}
	}
	return !slices.ContainsFunc(f.clients, func(c *client) bool { return len(c.outbox)+len(c.link.inbox) > 0 })
}
