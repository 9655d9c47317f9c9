package actors

import "time"

// waitingParcels are the producers that cannot go on yet, one parcel each, the longest wait first.
type waitingParcels struct {
	parcels        []*parcel
	retrying, poll bool
}

// waitingPoll is how often they are tried when nothing has been freed:
// rates refill, and disks are emptied by others.
const waitingPoll = 50 * time.Millisecond

// wait has a parcel tried again later. If it is held, it waits for a limit and not for the broker's own work.
func (g *Group) wait(p *parcel, held bool) {
	w := &g.waiting
	w.parcels = append(w.parcels, p)
	if from := p.from; held && !from.held.Swap(true) && from.client != nil {
		from.client.ref.Send(&nudge{}) // it now reads further ahead, to find acknowledgements
	}
	if !w.poll {
		w.poll = true
		g.host.AfterFunc(waitingPoll, func() {
			g.view(func() {
				w.poll = false
				g.retrySoon()
			})
		})
	}
}

func (g *Group) retrySoon() {
	w := &g.waiting
	if len(w.parcels) == 0 || w.retrying {
		return
	}
	w.retrying = true
	g.host.Go(func() {
		var parcels []*parcel
		g.view(func() {
			// The first goes last next time, so that one producer cannot take all that is freed.
			parcels = append(w.parcels[1:], w.parcels[0])
			w.parcels, w.retrying = nil, false
		})
		for _, p := range parcels {
			p.travel()
		}
	})
}

// heldProducers counts those that wait at a limit.
func (g *Group) heldProducers() (count int64) {
	for _, p := range g.waiting.parcels {
		if p.from.held.Load() {
			count++
		}
	}
	return count
}
