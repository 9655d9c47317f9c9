package fleet

import (
	"math/rand/v2"
	"slices"
	"time"

	"actormq/internal/server/config"
	"actormq/sim/history"
	"actormq/sim/scenario"
)

// Fault is one occurrence of a scenario's fault.
type Fault struct {
	*scenario.Fault
	At, Lasting time.Duration
	// Draw decides whatever the scenario leaves open: which actor, which packet.
	Draw   uint32
	client *client // nil for the broker's
}

// activeFaults is what the faults have done to a client.
type activeFaults struct {
	awayUntil, darkUntil, slowUntil time.Duration
	slowBy                          scenario.Span
	nextCut                         *plannedCut
	wrongPassword                   bool // at its next login
}

// plan draws every fault of the run from the seed alone.
func (f *Fleet) plan() (faults []Fault) {
	for i := range f.scenario.Faults {
		spec, random := &f.scenario.Faults[i], f.random(forFaults, i)
		victims := f.victims(spec)
		f.occur(&spec.Timing, random, len(victims), func(victim int, at, lasting time.Duration) {
			faults = append(faults, Fault{Fault: spec, At: at, Lasting: lasting, Draw: random.Uint32(), client: victims[victim]})
		})
	}
	return faults
}

// occur draws the times of a fault or an action, for each of its subjects. None lasts past the scenario's duration.
func (f *Fleet) occur(t *scenario.Timing, random *rand.Rand, subjects int, each func(subject int, at, lasting time.Duration)) {
	duration := time.Duration(f.scenario.Duration)
	for _, span := range t.At {
		at := span.Pick(random)
		lasting := min(t.For.Pick(random), duration-at)
		for subject := range subjects {
			each(subject, at, lasting)
		}
	}
	for subject := 0; t.Every > 0 && subject < subjects; subject++ {
		for at := pause(random, t.Every); at < duration; at += pause(random, t.Every) {
			each(subject, at, min(t.For.Pick(random), duration-at))
		}
	}
}

// pause returns the time to the next of some events that come at random, this often on average.
func pause(random *rand.Rand, every config.Duration) time.Duration {
	return time.Duration(min(random.ExpFloat64()*float64(every), 1<<60))
}

func (f *Fleet) hasFault(kind scenario.FaultKind) bool {
	return slices.ContainsFunc(f.scenario.Faults, func(spec scenario.Fault) bool { return spec.Kind == kind })
}

func (f *Fleet) victims(spec *scenario.Fault) (victims []*client) {
	if spec.Kind.OfBroker() {
		return []*client{nil}
	}
	for _, c := range f.clients {
		if spec.Hits(c.group.Group, c.class) {
			victims = append(victims, c)
		}
	}
	return victims
}

func (f *Fleet) record(fault Fault, detail string) {
	entry := history.Fault{Kind: fault.Kind, At: f.stamp(), Lasting: fault.Lasting, Detail: detail}
	if fault.client != nil {
		entry.Client = fault.client.Client
	}
	if fault.Kind == scenario.PowerCut || fault.Kind == scenario.Restart || fault.Kind == scenario.NodeKill || fault.Kind == scenario.GroupCrash {
		f.loads++
	}
	f.history.Faults, f.tookEffect[&fault.Timing] = append(f.history.Faults, entry), true
}

func (f *Fleet) inject(fault Fault) {
	switch {
	case f.phase != faulty:
	case fault.client != nil:
		fault.client.suffer(fault)
	case f.simulated != nil:
		f.simulated.Inject(fault, func(detail string) { f.record(fault, detail) })
	}
}

func (c *client) suffer(fault Fault) {
	if fault.Kind == scenario.Cut {
		c.planCut(fault)
		return
	}
	if c.link == nil && (fault.Lasting == 0 || fault.Kind == scenario.Stall) {
		return // it needs a connection to happen to
	}
	if fault.Kind == scenario.BadLogin && c.account.Password == "" {
		return // nor can there be a wrong password without a right one
	}
	c.fleet.record(fault, "")
	switch until := c.fleet.loop.Now() + fault.Lasting; fault.Kind {
	case scenario.Tunnel:
		c.darkUntil = max(c.darkUntil, until)
	case scenario.Delay:
		c.slowUntil, c.slowBy = max(c.slowUntil, until), fault.By
	case scenario.Stall:
		c.link.stall(until)
	case scenario.HalfOpen:
		c.link.severed = true
	case scenario.Handover:
		c.drop("its address changed", false)
	case scenario.Absence:
		c.awayUntil = max(c.awayUntil, until)
		c.sayGoodbye()
		c.drop("it was switched off", true)
	case scenario.BadLogin:
		c.wrongPassword = true
		c.drop("it was restarted with a wrong password", true)
	default:
		c.awayUntil = max(c.awayUntil, until)
		c.drop("it was killed", true)
	}
}

// step is one kind of packet, in one direction.
type step struct {
	packet   string
	received bool // by the client
}

func sending(packet string) step   { return step{packet, false} }
func receiving(packet string) step { return step{packet, true} }

// plannedCut breaks the connection at the next packet of one kind.
type plannedCut struct {
	step
	fault  Fault
	random *rand.Rand
	// passes says that the packet gets through whole first.
	passes bool
}

func (c *client) planCut(fault Fault) {
	random, steps := rand.New(rand.NewPCG(uint64(fault.Draw), 0)), c.protocol.steps()
	c.nextCut = &plannedCut{step: steps[random.IntN(len(steps))], fault: fault, random: random, passes: random.IntN(2) == 0}
	if (c.nextCut.step == steps[0] || c.nextCut.step == steps[1]) && c.link != nil { // the login's, which need a new connection
		c.fleet.record(fault, "between packets")
		c.drop("it was cut", true)
	}
}

// cutNow cuts the connection. Half of the time the broker is not told.
func (c *client) cutNow(where string) {
	t, way := c.nextCut, "sending "
	if c.nextCut = nil; t.received {
		way = "receiving "
	}
	c.fleet.record(t.fault, where+way+t.packet)
	c.drop("it was cut", t.random.IntN(2) == 0)
}

// send writes a frame, which was built in the fleet's buffer, unless the connection is cut first.
func (c *client) send(packet string, frame []byte) {
	c.fleet.frame = frame[:0]
	switch t := c.nextCut; {
	case c.link == nil:
	case t == nil || t.step != sending(packet):
		c.link.write(frame)
	case t.passes:
		c.link.write(frame)
		c.cutNow("after ")
	case t.random.IntN(2) == 0:
		c.link.write(frame[:1+t.random.IntN(len(frame)-1)])
		c.cutNow("while ")
	default:
		c.cutNow("before ")
	}
}

// handle deals with a frame that has come, unless the connection is cut first.
func (c *client) handle(packet string, work func()) {
	switch t := c.nextCut; {
	case t == nil || t.step != receiving(packet):
		work()
	case t.passes:
		l := c.link
		if work(); c.link == l {
			c.cutNow("after ")
		}
	default:
		c.cutNow("before ")
	}
}
