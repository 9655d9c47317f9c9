// Package fleet plays a scenario's devices, backends and operators against a broker, through a proxy that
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

// Progress is how far a run has come.
type Progress struct {
	Elapsed                             time.Duration // since the traffic began
	Online, Clients, Published, Arrived int
}

// Fleet is one run's clients.
type Fleet struct {
	// Progress, if set, is called a few times in each second of the loop's time.
	Progress func(Progress)

	scenario  *scenario.Scenario
	seed      uint64
	loop      *loop.Loop
	broker    Broker
	simulated Simulated // the same, or nil
	groups    []*group
	clients   []*client
	history   history.History
	last      history.Moment
	phase     phase
	err       error

	arrivals   arrivals
	tookEffect map[*scenario.Timing]bool // of faults and actions
	loads      int                       // how often the broker has loaded any group, at most
	acting     int                       // operators' actions that are not over
	frame      []byte                    // for building one
	body       []byte                    // likewise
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
	f := &Fleet{scenario: s, seed: seed, loop: l, broker: broker, loads: 1, arrivals: arrivals{all: make(map[history.Arrival]struct{}), entries: make(map[*scenario.Subscribe]bool)}}
	f.tookEffect = make(map[*scenario.Timing]bool)
	if f.simulated, _ = broker.(Simulated); f.simulated != nil {
		f.history.ClockSkew = time.Duration(s.ClockSkew)
	}
	for i := range s.Groups {
		g := f.addGroup(&s.Groups[i])
		for _, class := range g.Classes() {
			protocols := class.Protocols()
			spoken := slices.IndexFunc(protocols, broker.Speaks)
			if spoken < 0 {
				return nil, fmt.Errorf("no target's protocol can do all that %q does, so it needs a %s:// target too", class.Name, class.Protocol.Listener())
			}
			for member := range int(class.Count) {
				f.addClient(g, class, class.Member(member), protocols[spoken])
			}
		}
	}
	for _, c := range f.clients {
		c.findQueues()
	}
	return f, nil
}

// Run plays the scenario to its end, and has the clients remove what the broker keeps for them.
func (f *Fleet) Run(ctx context.Context) (*history.History, error) {
	const loginsPerSecond, farewell = 200, 2 * time.Second
	for i, c := range f.clients {
		if !c.joinsLate() {
			f.loop.After(time.Duration(i)*time.Second/loginsPerSecond, c.connect)
		}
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

func (f *Fleet) find(kind history.FindingKind, format string, values ...any) {
	f.history.Findings = append(f.history.Findings, history.Find(kind, f.stamp(), format, values...))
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
	forActions
)

// watch moves the run from phase to phase.
func (f *Fleet) watch() {
	const every = 250 * time.Millisecond
	h, now := &f.history, f.loop.Now()
	switch {
	case f.phase == leaving:
		return
	case f.phase == joining && !slices.ContainsFunc(f.clients, func(c *client) bool { return !c.ready() && !c.joinsLate() }):
		f.begin()
	case f.phase == draining && (f.overdue() || f.drained()):
		f.conclude()
		return
	}
	if f.Progress != nil && f.phase != joining {
		f.Progress(Progress{max(now-h.Began, 0), f.online(), len(f.clients), len(h.Messages), len(f.arrivals.all)})
	}
	f.loop.After(every, f.watch)
}

func (f *Fleet) online() (count int) {
	for _, c := range f.clients {
		if c.ready() {
			count++
		}
	}
	return count
}

func (f *Fleet) begin() {
	duration := time.Duration(f.scenario.Duration)
	f.phase, f.history.Began = faulty, f.stamp()
	for _, c := range f.clients {
		if c.joinsLate() {
			c.connectAfter(min(c.class.Joins.Pick(c.random), duration))
		}
		c.startTraffic()
	}
	for _, fault := range f.plan() {
		f.loop.After(fault.At, func() { f.inject(fault) })
	}
	for i := 0; f.simulated != nil && i < len(f.groups); i++ {
		f.groups[i].startOperator(i)
	}
	f.loop.After(duration, f.calm)
}

// calm ends the faults. Every flow gets a last message, so that one which went
// missing near the end can be told from a backlog that does not move.
func (f *Fleet) calm() {
	if f.phase != faulty {
		return
	}
	f.phase, f.history.Calm = draining, f.stamp()
	if f.simulated != nil {
		f.simulated.StopFaults()
	}
	for _, c := range f.clients {
		c.nextCut, c.wrongPassword = nil, false
		if c.endTraffic(); c.online() {
			c.protocol.ping()
		}
	}
}
