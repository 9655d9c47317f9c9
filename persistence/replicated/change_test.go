package replicated

import (
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"actormq/persistence"
	"actormq/persistence/memstore"
	"actormq/persistence/replicated/layout"
	"actormq/persistence/storetest"
)

var changeSeeds = flag.Uint64("change-seeds", 6, "how many runs of random changes to make")

func TestOneNodeGrowsToFiveReplacesADeadOneAndShrinksToThree(t *testing.T) {
	seeds(t, 2, func(t *testing.T, seed uint64) {
		s := newSite(t, seed, 1)
		for range 4 {
			s.must(adding(s.newNode("")))
			s.settles()
		}
		s.expectHomes(s.layout(), 3, 4)

		dead := s.nodes[1]
		s.stop(dead)
		s.progresses()
		s.must(adding(s.newNode("")))
		s.must(removing(dead))
		s.settles()
		for _, n := range []*node{s.nodes[0], s.nodes[3]} {
			s.must(removing(n))
			s.settles()
			if groups, _ := n.state.Groups(); !errors.Is(n.fatal, ErrRemoved) || !errors.Is(s.open(n, false), ErrRemoved) {
				t.Fatalf("%s ended with %v, and holds %v", n.name, n.fatal, groups)
			}
		}
		s.expectHomes(s.layout(), 6, 6)

		s.start(dead)
		s.until("the dead node learns that it was removed", func() bool { return errors.Is(dead.fatal, ErrRemoved) })
		dead.state, dead.peers = memstore.NewState(), addressesOf(dead, s.nodes[2])
		s.start(dead)
		s.until("it is told what to do", func() bool { return strings.Contains(dead.store.Status().Nodes[1].Down, "broker cluster add") })
		s.must(adding(dead))
		s.expectHomes(s.settles(), 4, 5)
	})
}

func TestANodeThatSleptThroughTheReplacementOfAllItKnewFindsItsCluster(t *testing.T) {
	s := newSite(t, 1, 3)
	sleeper := s.nodes[2]
	s.stop(sleeper)
	for range 3 {
		s.must(adding(s.newNode("")))
	}
	s.host.Run(3 * time.Second)
	for _, old := range s.nodes[:2] {
		s.must(removing(old))
		s.until("it has left", func() bool { return old.fatal != nil })
	}
	s.start(sleeper)
	s.settles()
}

func TestAZoneMayBeLost(t *testing.T) {
	s := newSite(t, 1, 3, "a", "a", "b")
	for _, zone := range []string{"b", "c"} {
		s.must(adding(s.newNode(zone)))
	}
	s.host.Run(time.Second)
	s.settles()
	s.stop(s.nodes[:2]...)
	s.progresses()
}

func TestAGroupMovesAwayAndBackWhileItIsWrittenTo(t *testing.T) {
	s := newSite(t, 1, 5)
	s.host.Run(2 * time.Second)
	for _, to := range []Shard{2, 3, 5, 1} {
		w := s.writers[0]
		s.must(movingGroup(1, to))
		var longest time.Duration
		for last, since := w.confirmed, s.host.Elapsed(); !s.layout().AtRest(); s.host.Run(time.Millisecond) {
			if longest = max(longest, s.host.Elapsed()-since); w.confirmed != last {
				last, since = w.confirmed, s.host.Elapsed()
			}
		}
		if l := s.settles(); l.ShardOf(1) != to || longest > 200*time.Millisecond {
			t.Fatalf("it is in shard %d, and confirmed nothing for %v", l.ShardOf(1), longest)
		}
	}
	if aliases := s.layout().Aliases; len(aliases) > 0 {
		t.Fatalf("it is back in its own shard, and there are the aliases %v", aliases)
	}
}

func TestADetachedNodeHasAMovedGroupUnderItsOwnID(t *testing.T) {
	s := newSite(t, 1, 3)
	s.must(movingGroup(1, 2))
	s.settles()
	s.must(adding(s.newNode("")))
	s.host.Run(time.Second)
	s.settles()
	detach := func(n *node) error {
		s.pause(true)
		s.stop(n)
		n.life = &life{Host: s.host, node: n}
		defer s.stop(n)
		return Detach(n.life, memstore.Open(n.life, n.state))
	}
	if err := detach(s.nodes[3]); !errors.Is(err, ErrPartial) {
		t.Fatal(err)
	}
	s.must(removing(s.nodes[3]))
	s.pause(false)
	s.settles()
	n := s.nodes[0]
	if err := detach(n); err != nil {
		t.Fatal(err)
	}
	if groups, _ := n.state.Groups(); len(groups) != groupsInUse || !n.records(1).Equal(modelAfter(s.writers[0].confirmed)) {
		t.Fatalf("it has the groups %v, and group 1 at %s", groups, n.records(1)["last"])
	}
}

func TestChangesSurviveCrashesPartitionsAndLostDisks(t *testing.T) {
	seeds(t, *changeSeeds, func(t *testing.T, seed uint64) {
		s := newSite(t, seed, 3+int(seed%3))
		for range 10 {
			s.changeAtRandom()
			for range s.random.IntN(4) {
				s.host.Run(time.Duration(s.random.IntN(600)) * time.Millisecond)
				s.harmAtRandom()
			}
		}
		s.settles()
	})
}

func (s *site) member() *node {
	names := s.layout().Names()
	return s.named(names[s.random.IntN(len(names))])
}

func (s *site) changeAtRandom() {
	edit := movingGroup(persistence.GroupID(1+s.random.IntN(groupsInUse)), Shard(1+s.random.IntN(s.shards)))
	switch members := len(s.layout().Nodes); {
	case s.random.IntN(2) == 0:
	case members <= 3 || members < 6 && s.random.IntN(2) == 0:
		edit = adding(s.newNode([]string{"", "a", "b"}[s.random.IntN(3)]))
	default:
		edit = removing(s.member())
	}
	if err := s.try((*Store).Change, edit); err != nil && !errors.Is(err, layout.ErrRefused) && !errors.Is(err, layout.ErrUnknown) {
		s.Fatal(err)
	}
}

func (s *site) harmAtRandom() {
	victims, kind := []*node{s.member()}, s.random.IntN(6)
	switch {
	case kind == 0:
		s.isolate(victims[0])
	case kind == 1:
		victims = s.running()
		s.stop(victims...)
	case kind == 2 && len(s.layout().Nodes) >= 3:
		s.until("it is whole", s.isWhole)
		s.stop(victims...)
		victims[0].state, victims[0].peers = memstore.NewState(), addressesOf(victims[0], s.running()[0])
	default:
		s.stop(victims...)
	}
	s.host.Run(time.Duration(s.random.IntN(2500)) * time.Millisecond)
	s.lost = nil
	for _, n := range victims {
		if n.life == nil && n.fatal == nil {
			if n.fatal = s.open(n, s.random.IntN(4) == 0); n.fatal != nil && !errors.Is(n.fatal, ErrRemoved) {
				s.Fatal(n.fatal)
			}
		}
	}
	s.until("a node has the layout", func() bool { return s.layout() != nil })
}

func (s *site) recovering(revived *[]Shard, lost ...*node) Edit {
	return func(l *layout.Layout, f *layout.Facts) (err error) {
		var names []string
		for _, n := range lost {
			names = append(names, n.name)
		}
		*revived, err = l.Recover(names, f)
		return err
	}
}

func TestSurvivorsOfALostMajorityGoOnWithAllThatTheyHave(t *testing.T) {
	for seed, c := range []struct{ nodes, lost int }{{3, 2}, {3, 2}, {4, 2}, {5, 2}, {5, 3}, {5, 4}, {6, 2}} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			s := newSite(t, uint64(seed), c.nodes)
			s.must(movingGroup(1, 2))
			s.settles()
			s.pause(true)
			s.host.Run(time.Second)
			lost := s.nodes[seed%2:][:c.lost]
			s.stop(s.nodes...)
			for _, n := range s.nodes {
				if !slices.Contains(lost, n) && s.open(n, seed%2 == 1) != nil {
					t.Fatal("a survivor did not start")
				}
			}
			var revived []Shard
			s.host.Run(time.Second)
			wantError(t, s.try((*Store).Try, s.recovering(&revived, lost...)), "try again in a few seconds")
			s.host.Run(6 * time.Second)
			wantError(t, s.try((*Store).Force, s.recovering(&revived, lost[0])), "these are down too")
			wantError(t, s.try((*Store).Force, s.recovering(&revived, s.nodes...)), "is up, and so not lost")
			before := s.layout()
			if err := s.try((*Store).Force, s.recovering(&revived, lost...)); err != nil || revived == nil {
				t.Fatal(revived, err)
			}
			for _, w := range s.writers {
				if !slices.ContainsFunc(s.running(), func(n *node) bool { return before.Holds(n.name, before.ShardOf(w.group)) }) {
					w.confirmed = 0
				}
			}
			s.host.Run(time.Duration(seed) * 500 * time.Microsecond)
			survivors := s.running()
			s.stop(survivors...)
			s.start(survivors...)
			s.pause(false)
			s.settles()

			s.start(lost...)
			s.until("the lost learn that they are out", func() bool { return len(s.running()) == len(survivors) })
			s.must(adding(s.newNode("")))
			s.host.Run(time.Second)
			s.settles()
		})
	}
}

func TestTwoNodesOfWhichOneIsWipedStopUntilTheyAreRecovered(t *testing.T) {
	s := newSite(t, 1, 3)
	s.must(removing(s.nodes[2]))
	s.settles()
	s.pause(true)
	s.host.Run(time.Second)
	wiped := s.nodes[1]
	s.stop(wiped)
	wiped.state = memstore.NewState()
	s.start(wiped)
	s.host.Run(10 * time.Second)
	var revived []Shard
	wantError(t, s.try((*Store).Force, s.recovering(&revived, wiped)), "if it has lost its folder, stop it first")
	s.stop(wiped)
	s.host.Run(7 * time.Second)
	if err := s.try((*Store).Force, s.recovering(&revived, wiped)); err != nil || len(revived) != len(s.layout().Shards) {
		t.Fatal(revived, err)
	}
	s.pause(false)
	s.settles()
}

func TestTheFormatRisesOnceEveryNodeReadsItAndThenKeepsOlderNodesOut(t *testing.T) {
	s := newSite(t, 1, 3)
	for i, n := range s.nodes {
		s.stop(n)
		n.Format = 1
		s.start(n)
		if s.host.Run(3 * time.Second); (s.layout().Format == 1) != (i == 2) {
			t.Fatalf("with %d nodes upgraded, the format is %d", i+1, s.layout().Format)
		}
	}
	n := s.nodes[0]
	s.stop(n)
	n.Format = 0
	wantError(t, s.open(n, false), "the cluster stores format 1")
}

func TestADrainedNodeLeadsOnlyWhatNoOtherCan(t *testing.T) {
	c, model := newCluster(t, 1), storetest.Model{}
	drained := c.leader()
	drained.store.Stand(Drained)
	next := c.leader(c.others(drained)...)
	behind := c.others(drained)[1-slices.Index(c.others(drained), next)]
	c.stop(behind)
	c.write(next, model, storetest.Batch("k=v"))
	c.stop(next)
	c.start(behind)
	c.write(c.leader(behind), model, storetest.Batch("l=w"))
}

func TestARoundOfBarriersOutlivesTheRemovalOfTheOnlyOtherVoter(t *testing.T) {
	seeds(t, 3, func(t *testing.T, seed uint64) {
		s := &site{cluster: idleCluster(t, seed, 2)}
		s.start(s.nodes...)
		leader := s.leader()
		h, barriers := storetest.Open(t, leader.store, 1), 0
		var again func(error)
		again = func(err error) {
			if barriers++; err == nil {
				leader.AfterFunc(100*time.Microsecond, func() { h.Barrier(again) })
			}
		}
		again(nil)
		s.must(removing(s.others(leader)[0]))
		s.until("there is one voter", func() bool { return len(leader.replica().applied.voters) == 1 })
		before := barriers
		s.until("barriers pass", func() bool { return barriers > before+10 })
	})
}

func TestASurvivorWithHalfOfAMovedGroupGoesOnFromTheOriginal(t *testing.T) {
	s, model := &site{cluster: idleCluster(t, 1, 3)}, storetest.Model{}
	s.shards, s.entryBytes = 2, 1024
	s.start(s.nodes...)
	s.fill(s.leader(), model, "k")
	s.expectWhole(model)
	slow := s.nodes[2]
	s.lost = func(_, to *node, frame []byte) bool {
		_, content, _ := decodeFrame(frame)
		m, ok := content.(*raftMessage)
		return to == slow && ok && m.shard() == 2 && len(m.GetEntries()) > 0 && slow.store.replicas[2].log.last().index > 40
	}
	s.must(movingGroup(1, 2))
	s.until("it has switched", func() bool { return slow.store.Layout().ShardOf(1) == 2 })
	s.host.Run(3 * time.Second)
	s.stop(s.nodes[:2]...)
	s.host.Run(8 * time.Second)
	if err := s.try((*Store).Force, s.recovering(new([]Shard), s.nodes[:2]...)); err != nil {
		t.Fatal(err)
	}
	s.until("the move is done", func() bool { return s.layout().AtRest() })
	if l := s.layout(); l.ShardOf(1) != 2 || !slow.records(l.StoredAs(1)).Equal(model) {
		t.Fatalf("it has %d of %d records, in shard %d", len(slow.records(l.StoredAs(1))), len(model), l.ShardOf(1))
	}
}

func TestAWipedNodeWhoseOnlyPeerIsItselfFindsTheClusterThatItHasGrownInto(t *testing.T) {
	s := newSite(t, 1, 1)
	for range 2 {
		s.must(adding(s.newNode("")))
		s.settles()
	}
	first := s.nodes[0]
	s.stop(first)
	first.state = memstore.NewState()
	s.start(first)
	s.settles()
}

func TestADamagedLeaderHandsOverToADrainedNodeIfNoOtherIsWhole(t *testing.T) {
	c, model := newCluster(t, 1), storetest.Model{}
	old := c.leader()
	c.write(old, model, storetest.Batch("a=1"))
	c.expectWhole(model)
	drained, wiped := c.others(old)[0], c.others(old)[1]
	drained.store.Stand(Drained)
	c.stop(wiped)
	wiped.state = memstore.NewState()
	old.state.Damage(1, []byte("a"))
	c.start(wiped)
	c.expectWhole(model)
}

func TestMendingWritesAVacantReplicasRecordAgain(t *testing.T) {
	s := newSite(t, 1, 3)
	s.must(adding(s.newNode("")))
	s.host.Run(time.Second)
	l, n := s.settles(), s.nodes[0]
	vacant := logGroup(Shard(slices.IndexFunc(l.Shards[1:], func(p layout.Placement) bool { return !p.HeldBy(n.name) }) + 1))
	if !n.state.Damage(vacant, replicaKey) || !n.store.Mend(errors.New("the audit found it")) {
		t.Fatal("nothing was damaged, or the node would not mend it")
	}
	s.until("it can be read", func() bool {
		_, err := n.state.Get(vacant, replicaKey)
		return err == nil
	})
}

func TestALearnerCountsOnlyWithEntriesAfterItsOwnPromotion(t *testing.T) {
	change := func(kind pb.ConfChangeType, id uint64) *pb.Entry {
		data, _ := proto.Marshal(&pb.ConfChangeV2{Changes: []*pb.ConfChangeSingle{{Type: kind.Enum(), NodeId: new(id)}}})
		return &pb.Entry{Type: pb.EntryConfChangeV2.Enum(), Data: data}
	}
	for i, c := range []struct {
		entries   []*pb.Entry
		uncounted bool
	}{
		{nil, true},
		{[]*pb.Entry{change(pb.ConfChangeAddNode, 8), change(pb.ConfChangeRemoveNode, 7), {}}, true},
		{[]*pb.Entry{{}, change(pb.ConfChangeAddNode, 7)}, true},
		{[]*pb.Entry{change(pb.ConfChangeAddNode, 7), {}}, false},
	} {
		r := &replica{record: replicaRecord{id: 7}, log: entryLog{base: position{5, 1}, entries: c.entries}}
		r.applied = progress{position: r.log.base, learners: []uint64{7}}
		for j, e := range c.entries {
			e.Index = new(uint64(6 + j))
		}
		if r.uncounted() != c.uncounted {
			t.Errorf("case %d: got %v", i, !c.uncounted)
		}
	}
}
