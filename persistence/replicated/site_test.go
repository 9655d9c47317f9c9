package replicated

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"actormq/persistence"
	"actormq/persistence/memstore"
	"actormq/persistence/replicated/layout"
	"actormq/persistence/storetest"
)

const groupsInUse = 4

// site is a cluster of several shards, with a writer in each group that goes on through every change.
type site struct {
	*cluster
	writers []*writer
}

// writer keeps one batch under way. Each adds a key, and deletes one that came earlier.
type writer struct {
	group   persistence.GroupID
	handle  persistence.Handle
	on      *life
	outcome *error
	// confirmed batches are certainly stored, and the next may be.
	confirmed int
	paused    bool
}

const keptKeys = 40

func batchNumbered(n int) (batch persistence.Batch) {
	batch.Put(fmt.Appendf(nil, "k%07d", n*7919%100_003), fmt.Appendf(nil, "%100d", n))
	batch.Put([]byte("last"), fmt.Append(nil, n))
	if n > keptKeys {
		batch.Delete(fmt.Appendf(nil, "k%07d", (n-keptKeys)*7919%100_003))
	}
	return batch
}

func modelAfter(batches int) storetest.Model {
	model := storetest.Model{}
	for n := max(batches-keptKeys, 0) + 1; n <= batches; n++ {
		model.Apply(batchNumbered(n))
	}
	return model
}

func newSite(t *testing.T, seed uint64, nodes int, zones ...string) *site {
	s := &site{cluster: idleCluster(t, seed, nodes)}
	s.shards, s.replicas, s.entryBytes, s.logBytes = 5, 3, 1024, 64<<10
	for i, n := range s.nodes {
		if n.peers = addressesOf(s.nodes...); i < len(zones) {
			n.Zone = zones[i]
		}
	}
	s.start(s.nodes...)
	for group := range persistence.GroupID(groupsInUse) {
		s.writers = append(s.writers, &writer{group: 1 + group})
	}
	var write func()
	write = func() {
		for _, w := range s.writers {
			s.step(w)
		}
		s.host.AfterFunc(20*time.Millisecond, write)
	}
	write()
	s.progresses()
	return s
}

func (s *site) running() []*node {
	return slices.DeleteFunc(slices.Clone(s.nodes), func(n *node) bool { return n.life == nil || n.store == nil })
}

// step checks, with each new handle that a majority stands behind, that the group has all that was confirmed and nothing else.
func (s *site) step(w *writer) {
	switch {
	case w.handle == nil || w.on.node.life != w.on:
		w.handle = nil
		nodes := s.running()
		for _, i := range s.random.Perm(len(nodes)) {
			if h, err := nodes[i].store.Open(w.group); err == nil {
				outcome := errPending
				w.handle, w.on, w.outcome = h, nodes[i].life, &outcome
				h.Barrier(func(err error) {
					if outcome = err; err == nil && w.handle == h {
						outcome = s.verify(w)
					}
				})
				break
			}
		}
	case errors.Is(*w.outcome, errPending):
	case *w.outcome != nil:
		w.handle = nil
	case !w.paused:
		outcome, h := errPending, w.handle
		w.outcome = &outcome
		h.Submit(batchNumbered(w.confirmed+1), func(_ persistence.Index, err error) {
			if outcome = err; err == nil && w.handle == h {
				w.confirmed++
			}
		})
	}
}

func (s *site) verify(w *writer) error {
	entries, err := w.handle.Scan(persistence.Range{})
	if err != nil {
		return err
	}
	stored := storetest.Model{}
	stored.Apply(entries)
	if stored.Equal(modelAfter(w.confirmed + 1)) {
		w.confirmed++
	} else if !stored.Equal(modelAfter(w.confirmed)) {
		s.Errorf("group %d has %d records on %s, the last %s, and %d batches were confirmed", w.group, len(stored), w.on.node.name, stored["last"], w.confirmed)
	}
	return nil
}

func (s *site) progresses() {
	s.Helper()
	for _, w := range s.writers {
		before := w.confirmed
		s.until(fmt.Sprint("group ", w.group, " confirms"), func() bool { return w.confirmed > before+1 })
	}
}

func (s *site) layout() (latest *layout.Layout) {
	for _, n := range s.running() {
		latest = layout.Later(latest, n.store.Layout())
	}
	return latest
}

// try makes a change on whichever node will.
func (s *site) try(submit func(*Store, Edit, func(*layout.Layout, error)), edit Edit) (err error) {
	s.Helper()
	s.until("the change is answered", func() bool {
		for _, n := range s.running() {
			l, outcome := n.life, errPending
			if l == nil {
				continue
			}
			submit(n.store, edit, func(_ *layout.Layout, err error) { outcome = err })
			s.until("there is an outcome", func() bool { return !errors.Is(outcome, errPending) || n.life != l })
			if err = outcome; !errors.Is(err, persistence.ErrDeposed) && !errors.Is(err, errPending) {
				return true
			}
		}
		return false
	})
	return err
}

func (s *site) must(edit Edit) {
	s.Helper()
	if err := s.try((*Store).Change, edit); err != nil {
		s.Fatalf("%v\n%+v", err, s.layout())
	}
}

func adding(n *node) Edit {
	return func(l *layout.Layout, f *layout.Facts) error { return l.Add(n.name, n.name+":7000", f) }
}

func removing(n *node) Edit {
	return func(l *layout.Layout, f *layout.Facts) error { return l.Remove(n.name, f) }
}

func movingGroup(group persistence.GroupID, to Shard) Edit {
	return func(l *layout.Layout, _ *layout.Facts) error { return l.MoveGroup(group, to) }
}

// newNode starts one that knows a single member.
func (s *site) newNode(zone string) *node {
	n := &node{name: fmt.Sprint("n", len(s.nodes)), About: About{Zone: zone}, state: memstore.NewState()}
	n.peers, s.nodes = addressesOf(n, s.running()[0]), append(s.nodes, n)
	s.start(n)
	return n
}

func (s *site) isWhole() bool {
	l := s.layout()
	return l.AtRest() && !slices.ContainsFunc(l.Nodes, func(member layout.Node) bool {
		n := s.named(member.Name)
		return n.life == nil || n.store.Layout() == nil || n.store.Layout().Version != l.Version ||
			slices.ContainsFunc(n.store.Status().Shards, func(shard ShardStatus) bool {
				return shard.Leader == "" || slices.ContainsFunc(shard.Replicas, func(r ReplicaStatus) bool { return !r.Role.Whole() })
			})
	})
}

// settles waits until nothing moves, and each member holds the groups of its shards and nothing else.
func (s *site) settles() *layout.Layout {
	s.Helper()
	if !s.within(2*time.Minute, s.isWhole) {
		s.Fatalf("it does not settle: %+v\n%+v", s.layout(), s.running()[0].store.Status())
	}
	s.progresses()
	s.pause(true)
	defer s.pause(false)
	s.host.Run(2 * time.Second)
	s.until("it is whole", s.isWhole)
	s.host.Run(time.Second)
	l := s.layout()
	for _, name := range l.Names() {
		n, want := s.named(name), 0
		for _, w := range s.writers {
			if l.Holds(name, l.ShardOf(w.group)) {
				if want++; !n.records(l.StoredAs(w.group)).Equal(modelAfter(w.confirmed)) {
					s.Fatalf("%s has group %d at %s, and not at %d", name, w.group, n.records(l.StoredAs(w.group))["last"], w.confirmed)
				}
			}
		}
		groups, _ := n.state.Groups()
		if groups = slices.DeleteFunc(groups, Reserved); len(groups) != want {
			s.Fatalf("%s holds %v, and should hold %d groups", name, groups, want)
		}
	}
	return l
}

func (s *site) pause(paused bool) {
	for _, w := range s.writers {
		w.paused = paused
	}
}

func (s *site) expectHomes(l *layout.Layout, least, most int) {
	s.Helper()
	for _, name := range l.Names() {
		homes := 0
		for _, p := range l.Shards {
			if p.HasHome(name) {
				homes++
			}
		}
		if homes < least || homes > most {
			s.Fatalf("%s holds %d shards: %+v", name, homes, l.Shards)
		}
	}
}
