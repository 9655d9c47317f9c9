package replicated

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"actormq/internal/base/host"
	"actormq/internal/base/host/seeded"
	"actormq/persistence"
	"actormq/persistence/commit"
	"actormq/persistence/memstore"
	"actormq/persistence/replicated/layout"
	"actormq/persistence/storetest"
)

// cluster is some nodes on one seeded host, with one shard for groups unless the test wants more.
type cluster struct {
	*testing.T
	host                 *seeded.Host
	random               *rand.Rand
	nodes                []*node
	logBytes, entryBytes int
	shards, replicas     int
	// lost decides which frames never arrive.
	lost func(from, to *node, frame []byte) bool
	// congested decides which frames the link refuses.
	congested func(frame []byte) bool
	log       *zap.Logger
	logs      *observer.ObservedLogs
}

type node struct {
	name string
	About
	peers map[string]string // nil for all nodes
	state *memstore.State
	*life // nil while it is down
	fatal error
}

// life is one run of a node, and its host.
type life struct {
	*seeded.Host
	node  *node
	local *memstore.Store
	store *Store
	inbox []func()
	met   map[*life]meeting
}

// meeting holds until either node has another layout.
type meeting struct {
	own, theirs *layout.Layout
	refusal     error
}

func (l *life) Go(work func()) { l.AfterFunc(0, work) }

func (l *life) AfterFunc(d time.Duration, work func()) host.Timer {
	return l.Host.AfterFunc(d, func() {
		if l.node.life == l {
			work()
		}
	})
}

func (l *life) Spawn(work func()) { work() }

func (l *life) Await(ready func() bool) {
	for !ready() {
		l.Run(time.Millisecond)
	}
}

// idleCluster has nodes that are not started.
func idleCluster(t *testing.T, seed uint64, nodes int) *cluster {
	core, logs := observer.New(zap.DebugLevel)
	c := &cluster{T: t, host: seeded.New(seed), random: rand.New(rand.NewPCG(seed, 1)), log: zap.New(core), logs: logs, shards: 1, replicas: nodes}
	for i := range nodes {
		c.nodes = append(c.nodes, &node{name: fmt.Sprint("n", i), state: memstore.NewState()})
	}
	t.Cleanup(func() {
		for _, line := range logs.FilterMessageSnippet("a replica failed").All() {
			t.Errorf("%s: %v", line.Message, line.ContextMap())
		}
	})
	return c
}

func newCluster(t *testing.T, seed uint64) *cluster {
	c := idleCluster(t, seed, 3)
	c.start(c.nodes...)
	c.leader()
	return c
}

func (c *cluster) start(nodes ...*node) {
	c.Helper()
	for _, n := range nodes {
		if err := c.open(n, false); err != nil {
			c.Fatal(err)
		}
	}
}

func (c *cluster) open(n *node, torn bool) (err error) {
	l, peers := &life{Host: c.host, node: n, met: map[*life]meeting{}}, n.peers
	if n.life, l.local = l, memstore.Open(l, n.state); peers == nil {
		peers = addressesOf(c.nodes...)
	}
	l.store, err = Open(Options{
		Host: l, Log: c.log.With(zap.String("on", n.name)), Random: c.random, Local: l.local, Torn: torn,
		Node: n.name, About: n.About, Peers: peers, Shards: c.shards, Replicas: c.replicas, LogBytes: c.logBytes, EntryBytes: c.entryBytes,
		Send:    func(to string, _ bool, frame []byte) bool { return c.send(n, c.named(to), frame) },
		Changed: func() {}, Applied: func(commit.Write) {}, Replaced: func(Shard) {}, Fatal: func(err error) { n.fatal, n.life = err, nil },
	})
	if err != nil {
		n.life = nil
	}
	return err
}

func addressesOf(nodes ...*node) map[string]string {
	peers := map[string]string{}
	for _, n := range nodes {
		peers[n.name] = n.name + ":7000"
	}
	return peers
}

func (c *cluster) named(name string) *node {
	return c.nodes[slices.IndexFunc(c.nodes, func(n *node) bool { return n.name == name })]
}

// meet does what the making of a link would.
func (l *life) meet(other *life) error {
	now := meeting{own: l.store.Layout(), theirs: other.store.Layout()}
	if last, met := l.met[other]; met && last.own == now.own && last.theirs == now.theirs {
		return last.refusal
	}
	now.refusal = cmp.Or(other.store.Meet(l.node.name, l.store.Introduction()), l.store.Meet(other.node.name, other.store.Introduction()))
	if l.met[other] = now; now.refusal != nil {
		l.store.Unlinked(other.node.name, false, now.refusal)
	}
	return now.refusal
}

func (c *cluster) send(from, to *node, frame []byte) bool {
	if c.congested != nil && c.congested(frame) {
		return false
	}
	l, frame := to.life, bytes.Clone(frame)
	if l == nil || l.store == nil || from.life == nil || c.lost != nil && c.lost(from, to, frame) || from.meet(l) != nil {
		return true
	}
	l.inbox = append(l.inbox, func() {
		if err := l.store.Receive(from.name, frame); err != nil {
			c.Error(err)
		}
	})
	l.AfterFunc(time.Duration(1+c.random.IntN(500))*time.Microsecond, func() {
		receive := l.inbox[0]
		l.inbox = l.inbox[1:]
		receive()
	})
	return true
}

func (c *cluster) stop(nodes ...*node) {
	for _, n := range nodes {
		n.life = nil
	}
}

func (c *cluster) isolate(n *node) {
	c.lost = func(from, to *node, _ []byte) bool { return from == n || to == n }
}

func (c *cluster) others(n *node) []*node {
	return slices.DeleteFunc(slices.Clone(c.nodes), func(other *node) bool { return other == n })
}

func (c *cluster) within(limit time.Duration, condition func() bool) bool {
	for end := c.host.Elapsed() + limit; !condition(); c.host.Run(time.Millisecond) {
		if c.host.Elapsed() > end {
			return false
		}
	}
	return true
}

func (c *cluster) until(what string, condition func() bool) {
	c.Helper()
	if !c.within(time.Minute, condition) {
		c.Fatalf("timed out waiting until %s", what)
	}
}

func (n *node) term() (term uint64) {
	if n.life != nil {
		_, term = n.store.Leader(1)
	}
	return term
}

// leader waits until one of the nodes, or of all, can open group 1.
func (c *cluster) leader(among ...*node) (leader *node) {
	c.Helper()
	if among == nil {
		among = c.nodes
	}
	c.until("there is a leader", func() bool {
		leader = slices.MaxFunc(among, func(a, b *node) int { return int(a.term()) - int(b.term()) })
		return leader.term() != 0
	})
	return leader
}

func (c *cluster) expectNoLeader() {
	c.Helper()
	if c.within(20*time.Second, func() bool { return slices.ContainsFunc(c.nodes, func(n *node) bool { return n.term() != 0 }) }) {
		c.Fatal("a leader was elected")
	}
}

var errPending = errors.New("there is no outcome yet")

func submit(h persistence.Handle, batch persistence.Batch) *error {
	outcome := errPending
	h.Submit(batch, func(_ persistence.Index, err error) { outcome = err })
	return &outcome
}

func (c *cluster) await(outcome *error) error {
	c.Helper()
	c.until("there is an outcome", func() bool { return !errors.Is(*outcome, errPending) })
	return *outcome
}

// write commits a batch to group 1 through a leader, and adds it to the model.
func (c *cluster) write(leader *node, model storetest.Model, batch persistence.Batch) {
	c.Helper()
	model.Apply(batch)
	if err := c.await(submit(storetest.Open(c, leader.store, 1), batch)); err != nil {
		c.Fatal(err)
	}
}

func (n *node) records(group persistence.GroupID) storetest.Model {
	model := storetest.Model{}
	entries, _ := n.state.Scan(group, persistence.Range{PastDamage: true})
	for _, entry := range entries {
		model[string(entry.Key)] = entry.Value
	}
	return model
}

// expectWhole waits until every node votes in every shard, and has the model on its disk.
func (c *cluster) expectWhole(model storetest.Model) {
	c.Helper()
	c.until("every replica is whole", func() bool {
		for _, n := range c.nodes {
			shards := n.store.Status().Shards
			if len(shards) == 0 || !n.records(1).Equal(model) || slices.ContainsFunc(shards, func(s ShardStatus) bool {
				return slices.ContainsFunc(s.Replicas, func(r ReplicaStatus) bool { return r.Role != Leader && r.Role != Follower })
			}) {
				return false
			}
		}
		return true
	})
}

func (c *cluster) logged(snippet string) int { return c.logs.FilterMessageSnippet(snippet).Len() }

func (n *node) replica() *replica { return n.store.replicas[1] }

// copyOf returns a state that has what another has now.
func copyOf(state *memstore.State) *memstore.State {
	copied := memstore.NewState()
	groups, _ := state.Groups()
	for _, group := range groups {
		entries, _ := state.Scan(group, persistence.Range{})
		_ = copied.Apply([]commit.Write{{Group: group, Batch: entries}}, state.Mark())
	}
	return copied
}

func large(key string, bytes int) persistence.Batch {
	return persistence.Batch{{Key: []byte(key), Value: storetest.Noise(uint64(len(key)+bytes), bytes)}}
}

func wantError(t *testing.T, err error, snippet string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), snippet) {
		t.Fatalf("got %v, want an error that says %q", err, snippet)
	}
}

func seeds(t *testing.T, count uint64, test func(t *testing.T, seed uint64)) {
	for seed := range count {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { test(t, seed) })
	}
}
