package sim

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"actormq/actors"
	"actormq/connectors/conn"
	"actormq/internal/server/cluster"
	"actormq/persistence"
	"actormq/persistence/replicated"
	"actormq/sim/history"
	"actormq/sim/inspect"
	"actormq/sim/scenario"
)

// What a boot has as one node of several.

func (b *boot) memberOptions() *cluster.Options {
	m := b.machine
	options := &cluster.Options{
		Node: m.name, Peers: make(map[string]string), Local: b.local, Torn: m.torn,
		Random: rand.New(rand.NewPCG(m.random.Uint64(), 0)),
		Fatal:  m.refused,
		Shards: int(m.scenario.Shards), Replicas: int(m.scenario.Replicas), LogBytes: int(m.scenario.LogSize), EntryBytes: int(m.scenario.LogSize) / 4,
	}
	if zones := int(m.scenario.Zones); zones > 0 {
		options.Zone = fmt.Sprint("z", m.number%zones)
	}
	for _, peer := range m.machines {
		options.Peers[peer.name] = peer.name
	}
	if m.tamper.member != nil {
		m.tamper.member(options, b)
	}
	return options
}

func (b *boot) wrapReplicated(store persistence.Store) persistence.Store {
	m := b.machine
	if store = b.wrap(store); m.tamper.unwatched {
		return store
	}
	return m.inspector.WatchTerms(store, inspect.Node{Name: m.name, Term: b.termOf, HeardMajority: m.heardMajority, SyncedMajority: m.syncedMajority})
}

func (m *machine) heardMajority(since time.Duration) bool {
	return m.recovered || m.network.Heard(m.number, since) >= m.scenario.Quorum()-1
}

func (s *site) syncedMajority(since time.Duration) bool {
	synced := 0
	for _, m := range s.everyMachine {
		if m.lastSync >= since {
			synced++
		}
	}
	return synced >= s.scenario.Quorum() || s.recovered && synced > 0
}

// termOf returns the term in which it believes that it leads a group, or 0. Each shard counts its own, so the group's moves come before it.
func (b *boot) termOf(group persistence.GroupID) (term uint64) {
	if b.inCluster {
		if _, term = b.Member.Store.Leader(group); term != 0 {
			term |= b.machine.movesOf(group, b.Member.Store.Layout()) << 32
		}
	}
	return term
}

// leadsAny reports whether it runs one of the scenario's groups.
func (b *boot) leadsAny() bool {
	return b != nil && b.serving && slices.ContainsFunc(b.machine.scenario.Groups, func(g scenario.Group) bool { return b.Broker.Group(g.Name) != nil })
}

func (b *boot) join() {
	m := b.machine
	m.network.Join(m.number, b, b.Member)
	b.Connections.Gate = watchedGate{b.Connections.Gate, m.site}
	b.auditDiskSoon()
}

// watchedGate finds a node that judges a login before it knows the users. A client would take that refusal as final.
type watchedGate struct {
	conn.Gate
	site *site
}

func (g watchedGate) Admit(c conn.Credentials, done func(conn.Identity, error)) {
	right := string(c.Password) == simulatedPassword
	g.Gate.Admit(c, func(identity conn.Identity, err error) {
		if right && (errors.Is(err, conn.ErrBadLogin) || errors.Is(err, actors.ErrDenied) && !g.site.scenario.Suspends()) {
			g.site.inspector.Find(history.Undrained, "%s was denied with the right password: %v", c.User, err)
		}
		done(identity, err)
	})
}

// whole reports whether it is a sound voter in every shard that it holds, by its own word.
func (b *boot) whole() bool {
	shards := b.Member.Store.Status().Shards
	return len(shards) > 0 && !slices.ContainsFunc(shards, func(s replicated.ShardStatus) bool {
		return b.hasRole(s, func(role replicated.Role) bool { return !role.Whole() || role == replicated.Leaving })
	})
}

// hasRole reports whether the node has a replica of the shard whose role passes a test.
func (b *boot) hasRole(shard replicated.ShardStatus, passes func(replicated.Role) bool) bool {
	return slices.ContainsFunc(shard.Replicas, func(r replicated.ReplicaStatus) bool { return r.Node == b.machine.name && passes(r.Role) })
}

// unfit says why not every node could take every client, and outlive the loss of any other.
func (s *site) unfit() error {
	for _, m := range s.inUse() {
		switch b := m.serving(); {
		case b == nil || b.Frozen() || b.inCluster != s.clustered:
			return fmt.Errorf("%s is down", m)
		case !b.inCluster:
		case m.leaving || m.addedIn == 0:
			return fmt.Errorf("%s has yet to be added or removed: %+v", m, b.Member.Store.Layout())
		case b.Member.Unready() != "":
			return fmt.Errorf("%s is not ready: %s", m, b.Member.Unready())
		case !b.Member.Store.Layout().AtRest():
			return fmt.Errorf("%s sees a change under way: %+v", m, b.Member.Store.Layout())
		case !b.whole() || m.hasDamage():
			return fmt.Errorf("%s has not mended: %v", m, b.Member.Store.Status().Shards)
		}
	}
	for _, g := range s.scenario.Groups {
		if running := slices.DeleteFunc(s.boots(), func(b *boot) bool { return b.Broker.Group(g.Name) == nil }); s.clustered && len(running) != 1 {
			return fmt.Errorf("the group %s runs on %d nodes", g.Name, len(running))
		}
	}
	return nil
}

func (m *machine) String() string {
	if m.scenario.Nodes <= 1 {
		return "it"
	}
	return m.name
}

// leaderOf returns the boot that runs a group, in the latest term if several do, or nil.
func (s *site) leaderOf(group string) (leader *boot) {
	var latest uint64
	for _, b := range s.boots() {
		if g := b.Broker.Group(group); g != nil && (leader == nil || b.termOf(g.ID) > latest) {
			leader, latest = b, b.termOf(g.ID)
		}
	}
	return leader
}

// formCluster starts the other machines, and the single node again as one of them.
func (s *site) formCluster() {
	s.clustered = true
	for _, m := range s.machines[1:] {
		s.loop.After(scenario.Span{Most: replicated.Tick}.Pick(s.dice), m.start)
	}
	switch first := s.machines[0]; {
	case first.boot == nil:
	case first.boot.serving && s.dice.IntN(2) == 0:
		first.restart = new(outage)
		first.boot.shutDown()
	default:
		first.kill(0)
	}
}

// Takeovers implements fleet.Simulated.
func (s *site) Takeovers() []history.Takeover { return s.inspector.Takeovers }
