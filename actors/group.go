package actors

import (
	"fmt"
	"reflect"
	"sync/atomic"

	"actormq/actors/internal/manage"
	"actormq/actors/internal/policy"
	"actormq/actors/internal/record"
	"actormq/actors/internal/session"
	"actormq/actors/internal/state"
	"actormq/internal/base/message"
	"actormq/persistence"
)

// Group is one device group: its names, its quota and its part of the store. Its methods are safe for concurrent use.
// Those that operators use are manage.Group's.
type Group struct {
	Name string
	ID   persistence.GroupID
	// Traffic is counted by the connections.
	Traffic *Traffic
	management

	state   *state.Group
	broker  *Broker
	slot    *slot
	failure error // the broker's mutex guards it
	// taken are the slot's settings that are in force, as they were given.
	taken atomic.Pointer[Settings]
}

type management = manage.Group

// InstanceID sets the group apart from the others, and from those of other brokers and runs. In a cluster it outlasts a takeover.
func (g *Group) InstanceID() string {
	if c := g.broker.Cluster; c != nil {
		return fmt.Sprintf("ID:actormq-%s:%d", c.Name(), g.ID)
	}
	return fmt.Sprintf("%s:%d", message.ID{Run: g.broker.shared.Run}.AppendConnection(nil), g.ID)
}

// BrokerName is what the broker calls itself to clients.
func (g *Group) BrokerName() string { return g.broker.shared.Name }

// Settings returns what is in force. The caller must not change its policies.
func (g *Group) Settings() Settings { return *g.state.Settings() }

// Configure puts new settings in force, without disturbing any client.
func (g *Group) Configure(settings Settings) {
	g.slot.settings.Store(&settings)
	g.takeSettings()
}

// takeSettings reads the slot's under the group's lock, so that earlier ones never replace later ones.
func (g *Group) takeSettings() {
	g.update(func(tx *state.Txn) {
		g.taken.Store(nil) // whoever brings the earlier ones back meanwhile must find them stale
		settings := g.slot.settings.Load()
		tx.Configure(*settings)
		g.taken.Store(settings)
	})
}

// settingsAreStale reports whether the slot's differ from those in force.
func (g *Group) settingsAreStale() bool {
	return !reflect.DeepEqual(g.slot.settings.Load(), g.taken.Load())
}

// Evict closes the connections that pick chooses, for this cause, and returns their number.
// pick runs under the group's lock.
func (g *Group) Evict(cause error, pick func(*Login) bool) (count int) {
	g.update(func(tx *state.Txn) {
		count = tx.Evict(func(login *Login) error {
			if pick(login) {
				return cause
			}
			return nil
		})
	})
	return count
}

// EvictRevoked closes the connections whose logins have been withdrawn. One that is still on its way in is refused.
func (g *Group) EvictRevoked() {
	g.update(func(tx *state.Txn) { tx.Evict(func(login *Login) error { return policy.Revoked(login.Access) }) })
}

// Drain refuses new clients and closes the present ones, for this cause.
// It calls done when the last has left, with all that it had sent committed.
func (g *Group) Drain(cause error, done func()) { g.state.Drain(cause, done) }

// Close is Broker.CloseGroup.
func (g *Group) Close() {
	if g.broker.Group(g.Name) == g {
		g.broker.CloseGroup(g.Name)
	}
}

// Crash panics the group under its lock, in the middle of a change.
func (g *Group) Crash() { g.update((*state.Txn).Crash) }

// update is for callers that are no actors, whom a panic would cost the process.
func (g *Group) update(build func(*state.Txn)) {
	defer g.state.Contain()
	g.state.Update(nil, build)
}

// farewell announces a client that was connected when the group last ran.
func (g *Group) farewell(who record.Presence) []state.Send {
	return session.Events(g.state, who, g.state.System, record.BrokerStopped)
}
