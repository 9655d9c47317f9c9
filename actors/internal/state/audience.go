package state

import (
	"runtime"
	"slices"

	"actormq/actors/internal/record"
	"actormq/actors/internal/routing"
	"actormq/internal/base/message"
)

// countedAtOnce of a topic's subscribers are looked at under one hold of the lock.
const countedAtOnce = 512

// Audience is a count of a topic's subscribers. That of a wide topic is begun by View.Audience, and ended by Group.Finish.
type Audience struct {
	Subscribers int64
	Pending     int64 // for the durable ones that take this topic alone

	byPattern *Routes
	uncounted []routing.Taker
}

// Audience counts a topic's subscribers, given its Leader. It makes no route set of those that subscribe by name.
func (v View) Audience(to message.Destination, leader routing.FilterID) Audience {
	a := Audience{byPattern: v.g.index.SurveyPatterns(to)}
	a.Subscribers = int64(len(a.byPattern.Routes))
	counted := 0
	for taker := range v.g.catalog.Filters.Takers(to.Name, leader) {
		if counted++; counted <= countedAtOnce {
			a.count(v.g, taker)
		} else {
			a.uncounted = append(a.uncounted, taker)
		}
	}
	return a
}

// Whole reports whether Finish has nothing to add.
func (a *Audience) Whole() bool { return len(a.uncounted) == 0 }

// Finish counts the rest, a part at a time. The caller must not hold the lock.
func (g *Group) Finish(a *Audience) {
	for part := range slices.Chunk(a.uncounted, countedAtOnce) {
		g.View(func(View) {
			for _, taker := range part {
				a.count(g, taker)
			}
		})
		runtime.Gosched()
	}
	a.uncounted = nil
}

func (a *Audience) count(g *Group, taker routing.Taker) {
	if taker.Alone || !a.byPattern.Has(taker.Rank) {
		a.Subscribers++
	}
	if taker.Alone && taker.Rank&routing.PlainRank == 0 {
		if row := g.catalog.Find(taker.Rank); row != 0 && g.catalog.Kind(row) != record.NamedQueue {
			a.Pending += g.catalog.Pending(row)
		}
	}
}
