package state

import (
	"maps"
	"slices"
	"time"

	"actormq/actors/internal/fifo"
	"actormq/actors/internal/record"
	"actormq/internal/base/pack"
	"actormq/persistence/keys"
)

// A stored session has its last departure in its own record, which each login and logout writes anyway.
// Those of other clients are written a moment later, many at a time, so that no logout costs a write.

// Departure is how a connection ended.
type Departure = record.Departure

// saveDeparturesAfter is how much of them a crash may lose.
const saveDeparturesAfter = 2 * time.Second

// departures are a group's latest.
type departures struct {
	latest, unsaved recentDepartures
	saved           uint64 // the number of the last that was
}

// recentDepartures has record.KeptDepartures at most.
type recentDepartures struct{ fifo.Queue[Departure] }

func (r *recentDepartures) add(departure Departure) {
	if r.Len() == record.KeptDepartures {
		r.Pop()
	}
	r.Push(departure)
}

func (d *departures) saveSoon(g *Group, departure Departure) {
	if d.unsaved.Len() == 0 {
		g.Host.AfterFunc(saveDeparturesAfter, func() { g.Update(nil, d.save) })
	}
	d.unsaved.add(departure)
}

func (d *departures) save(tx *Txn) {
	if d.unsaved.Len() > 0 && tx.g.limits.roomOnDisk(0) == nil { // they are not worth the last of the disk
		for _, departure := range d.unsaved.All() {
			d.saved++
			tx.batch.Put(record.DepartureKey(d.saved), record.EncodeDeparture(d.saved, &departure))
		}
	}
	d.unsaved = recentDepartures{}
}

// departures reads those of earlier runs. It blocks on the disk.
func (l *loader) departures() error {
	stored := make(map[uint64]Departure)
	err := record.Each(l.g.handle, keys.Departure, func(_ []byte, r *pack.Reader) {
		number, departure := record.ReadDeparture(r)
		stored[number] = departure
	})
	l.g.withLock(func() {
		d := &l.g.connections.departures
		for _, d.saved = range slices.Sorted(maps.Keys(stored)) {
			d.latest.add(stored[d.saved])
		}
	})
	return err
}

// Departures returns the latest ones, the oldest first.
func (v View) Departures() []Departure { return slices.Clone(v.g.connections.departures.latest.All()) }

// LastDeparture returns how a stored session's last connection ended.
func (q *Queue) LastDeparture(v View) (d Departure) {
	if a := &q.attributes; wasCutOff(a) {
		d = v.g.cutOff(q.Name, a)
	} else {
		d.Decode([]byte(a.Departure), q.Name, a.User)
	}
	return d
}

// wasCutOff reports whether a session was connected when an earlier run ended, and has not been since.
func wasCutOff(a *record.Attributes) bool { return !a.Online && a.Address != "" }
