package state

import "iter"

// A topic's actor routes a batch's sends with these, outside the lock.

// Unrouted yields the sends of a batch that this topic has to route now. Each counts as done once the loop's body has run.
func (b *Batch) Unrouted(t *Topic, version uint64) iter.Seq[*Send] {
	const lookAhead = 64 // past its last message, for another
	return func(yield func(*Send) bool) {
		if b.version == 0 || version < b.version {
			b.version = version
		}
		for i, last := b.next, b.next; i < len(b.sends) && i <= last+lookAhead; i++ {
			if s := &b.sends[i]; s.topic == t && s.visit {
				if !yield(s) {
					return
				}
				s.visit, last = false, i
			}
		}
	}
}

// Route notes on a send those of its topic's subscribers that want it. One that is left without is routed as it is written.
func (b *Batch) Route(s *Send, all *Routes) {
	const maxNarrowed = 16_384
	if all == nil || b.narrowed > maxNarrowed {
		return
	}
	if s.routes = all.Narrow(s.Msg, b.From.Name, &b.From.group.Selectors); s.routes != all {
		b.narrowed += len(s.routes.Routes)
	}
}

// Poison has a send dead-lettered, and not routed.
func (s *Send) Poison() { s.poison, s.visit = true, false }
