package actors

import (
	"runtime"

	"actormq/internal/message"
	"actormq/internal/selector"
)

// Selectors are the one thing whose cost a client chooses freely. Costs are in the steps of Selector.Cost.
const (
	// From this cost on, a group's evaluations share half the processors.
	sharedCost = 2_000
	// From this cost on, those of all groups together leave one processor free.
	heavyCost = 200_000
)

// turns is a semaphore that serves in order of arrival.
type turns chan struct{}

func (t turns) take()    { t <- struct{}{} }
func (t turns) release() { <-t }

func newGroupTurns() turns  { return make(turns, max(runtime.GOMAXPROCS(0)/2, 1)) }
func newBrokerTurns() turns { return make(turns, max(runtime.GOMAXPROCS(0)-1, 1)) }

// inTurn runs selectors so that they do not starve other groups of processors. evaluate takes no lock.
func (g *Group) inTurn(cost int, evaluate func()) {
	if cost >= sharedCost {
		g.selecting.take()
		defer g.selecting.release()
	}
	if cost >= heavyCost {
		g.broker.selecting.take()
		defer runtime.Gosched()
		defer g.broker.selecting.release()
	}
	evaluate()
}

// selects is Selector.Matches, in its turn.
func (g *Group) selects(s *selector.Selector, m *message.Message, deliveryCount int) (matches bool) {
	if s == nil {
		return true
	}
	g.inTurn(s.Cost(headerBytes(m)), func() { matches = s.Matches(m, deliveryCount) })
	return matches
}

func headerBytes(m *message.Message) int { return m.Size() - len(m.Body) }

// consumerFilter is a consumer's selector, which may be nil, with the panic of Options.DebugFaults.
type consumerFilter struct {
	group    *Group
	selector *selector.Selector
}

// String implements backlog.Filter.
func (f consumerFilter) String() string { return f.selector.String() }

// Matches implements backlog.Filter.
func (f consumerFilter) Matches(m *message.Message, deliveryCount int) bool {
	if f.group.broker.DebugFaults {
		crashIfAsked(m)
	}
	return f.group.selects(f.selector, m, deliveryCount)
}

func crashIfAsked(m *message.Message) {
	if _, asked := m.Head().Properties.Get(CrashProperty); asked {
		panic("crashed on a message that asked for it")
	}
}
