package state

import (
	"slices"

	"actormq/actors/internal/record"
)

// A crash leaves sessions stored as online. To say when they were last seen, a run keeps the time in the group's counters.
// That rides on batches which are written anyway, so it costs no sync, and stands still while the group writes nothing.

// aliveEveryMillis is how often that time is stored, at most.
const aliveEveryMillis = 1000

func (tx *Txn) noteAlive() {
	g := tx.g
	if since := tx.Now - g.counters.Alive; (since >= aliveEveryMillis || since < 0) && len(tx.batch) > 0 &&
		len(g.connections.endpoints) > 0 && g.catalog.Sessions().Count > 0 {
		g.counters.Alive, tx.countersChanged = tx.Now, true
	}
}

// setStarts replaces the counters' starts, and gives one that is new the end of the last run.
func (g *Group) setStarts(starts []int64) {
	var ends []int64
	for _, start := range starts {
		end, known := g.endBefore(start)
		if !known && g.counters.Alive != 0 {
			end = min(g.counters.Alive, start)
		}
		ends = append(ends, end)
	}
	g.counters.Starts, g.counters.Ends = starts, ends
}

// endBefore returns when the run before a start was last known to be alive. If that was not kept, it is the start itself.
func (g *Group) endBefore(start int64) (end int64, isStart bool) {
	i, found := slices.BinarySearch(g.counters.Starts, start)
	if found && i < len(g.counters.Ends) {
		return g.counters.Ends[i], true
	}
	return start, found
}

// cutOff is the departure of a session that was connected when an earlier run ended.
func (g *Group) cutOff(clientID string, a *record.Attributes) Departure {
	at, _ := g.endBefore(a.LastSeen)
	return Departure{Client: clientID, At: at, Cause: record.BrokerStopped, Protocol: "mqtt", User: a.User, Address: a.Address}
}
