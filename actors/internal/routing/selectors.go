package routing

import (
	"runtime"

	"actormq/internal/base/host"
	"actormq/internal/base/message"
	"actormq/internal/base/selector"
)

// Selectors are the one thing whose cost a client chooses freely. Costs are in the steps of Selector.Cost.
const (
	// From this cost on, a group's evaluations share half the processors.
	sharedCost = 2_000
	// From this cost on, those of all groups together leave one processor free.
	heavyCost = 200_000
)

// Turns is the broker's share of processors for heavy selectors: a semaphore that serves in order of arrival.
type Turns chan struct{}

// NewTurns leaves one processor free.
func NewTurns() Turns { return make(Turns, max(host.Processors()-1, 1)) }

func (t Turns) take()    { t <- struct{}{} }
func (t Turns) release() { <-t }

// Selectors runs one group's selectors so that they do not starve other groups. It is safe for concurrent use.
type Selectors struct{ group, broker Turns }

// NewSelectors returns those of a new group.
func NewSelectors(broker Turns) Selectors {
	return Selectors{make(Turns, max(host.Processors()/2, 1)), broker}
}

// Matches is Selector.Matches, in its turn.
func (s *Selectors) Matches(condition *selector.Selector, m *message.Message, deliveryCount int) (matches bool) {
	if condition == nil {
		return true
	}
	s.inTurn(condition.Cost(m.HeaderSize()), func() { matches = condition.Matches(m, deliveryCount) })
	return matches
}

// inTurn runs evaluate, which takes no lock.
func (s *Selectors) inTurn(cost int, evaluate func()) {
	if cost >= sharedCost {
		s.group.take()
		defer s.group.release()
	}
	if cost >= heavyCost {
		s.broker.take()
		defer runtime.Gosched()
		defer s.broker.release()
	}
	evaluate()
}
