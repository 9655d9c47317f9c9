package replicated

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"

	"actormq/persistence"
	"actormq/persistence/keys"
	"actormq/persistence/storetest"
)

func TestAWriteIsConfirmedOnlyOnceAMajorityHasSyncedIt(t *testing.T) {
	c := newCluster(t, 1)
	leader := c.leader()
	followers := c.others(leader)
	for _, n := range followers {
		n.local.HoldSyncs()
	}
	outcome := submit(storetest.Open(t, leader.store, 1), storetest.Batch("k=v"))
	if c.host.Run(3 * time.Second); !errors.Is(*outcome, errPending) {
		t.Fatalf("with one copy on disk, the outcome is %v", *outcome)
	}
	followers[0].local.ReleaseSyncs()
	if err := c.await(outcome); err != nil {
		t.Fatal(err)
	}
}

func TestReadsSeeEveryConfirmedWriteThroughTakeovers(t *testing.T) {
	seeds(t, 3, func(t *testing.T, seed uint64) {
		c, model := newCluster(t, seed), storetest.Model{}
		for step := range 200 {
			leader := c.leader()
			c.write(leader, model, storetest.RandomBatch(c.random))
			h := storetest.Open(t, leader.store, 1)
			for range 4 {
				key := storetest.RandomKey(c.random)
				if got, err := h.Get(key); err != nil || !bytes.Equal(got, model[string(key)]) {
					t.Fatalf("step %d: Get(%q) = %.20q, %v", step, key, got, err)
				}
				r := persistence.Range{Prefix: key[:c.random.IntN(len(key)+1)], From: storetest.RandomKey(c.random), Limit: c.random.IntN(6), MaxBytes: c.random.IntN(3) * 400}
				got, err := h.Scan(r)
				same := func(a, b persistence.Entry) bool { return bytes.Equal(a.Key, b.Key) && bytes.Equal(a.Value, b.Value) }
				if want := model.Scan(r); err != nil || !slices.EqualFunc(got, want, same) {
					t.Fatalf("step %d: Scan(%+v) = %.18q, %v; want %.18q", step, r, got, err, want)
				}
			}
			switch step % 40 {
			case 10:
				c.stop(leader)
				c.leader()
				c.start(leader)
			case 30:
				c.stop(c.nodes...)
				c.start(c.nodes...)
			}
		}
		c.expectWhole(model)
	})
}

func TestALeaderThatIsCutOffConfirmsNothingAndItsHandlesEnd(t *testing.T) {
	c := newCluster(t, 1)
	old := c.leader()
	busy, waiting, idle := storetest.Open(t, old.store, 1), storetest.Open(t, old.store, 2), storetest.Open(t, old.store, 3)
	var told error
	idle.OnFailure(func(err error) { told = err })
	c.isolate(old)
	barrier := errPending
	waiting.Barrier(func(err error) { barrier = err })
	c.host.Run(time.Millisecond)
	write := submit(busy, storetest.Batch("stale=1"))

	outcomes := []error{c.await(&barrier), c.await(write), told}
	_, openErr := old.store.Open(1)
	_, readErr := idle.Get([]byte("k"))
	for i, err := range append(outcomes, openErr, readErr) {
		if !errors.Is(err, persistence.ErrDeposed) {
			t.Errorf("outcome %d is %v", i, err)
		}
	}
	model := storetest.Model{}
	c.write(c.leader(c.others(old)...), model, storetest.Batch("fresh=1"))
	c.lost = nil
	c.expectWhole(model)
}

func TestAHandleStaysFencedWhenItsNodeLeadsAgain(t *testing.T) {
	c := newCluster(t, 1)
	first := c.leader()
	h, second := storetest.Open(t, first.store, 1), c.others(first)[0]
	for _, step := range [][2]*node{{first, second}, {second, first}} {
		c.until("the shard has moved", func() bool {
			step[0].store.Transfer(1, step[1].name)
			return step[1].term() != 0
		})
	}
	if err := c.await(submit(h, storetest.Batch("k=v"))); !errors.Is(err, persistence.ErrDeposed) {
		t.Fatal(err)
	}
}

func TestABatchOverSeveralEntriesIsAppliedWhollyOrNotAtAll(t *testing.T) {
	for arrived := range 5 {
		c := newCluster(t, uint64(arrived))
		old, passed := c.leader(), map[*node]int{}
		c.host.Run(time.Second)
		c.lost = func(from, to *node, frame []byte) bool {
			if from == old && len(frame) > entryBytes/4 {
				passed[to]++
			}
			return from == old && passed[to] > arrived
		}
		batch := slices.Concat(storetest.Batch("first=1"), large("middle", 3*entryBytes+entryBytes/2), storetest.Batch("last=1"))
		outcome := submit(storetest.Open(t, old.store, 1), batch)
		c.host.Run(50 * time.Millisecond)
		model := storetest.Model{}
		if whole := arrived == 4; whole != (*outcome == nil) {
			t.Fatalf("with %d of 4 entries, the outcome is %v", arrived, *outcome)
		} else if whole {
			model.Apply(batch)
		}
		c.stop(old)
		c.lost = nil
		c.write(c.leader(), model, storetest.Batch("after=1"))
		c.start(old)
		c.expectWhole(model)
	}
}

func TestALeaderIsReplacedAtOnceWhenItsLinksCloseAndAfterASecondWhenItIsSilent(t *testing.T) {
	seeds(t, 10, func(t *testing.T, seed uint64) {
		for unlinked, limit := range map[bool]time.Duration{true: 4 * Tick, false: (silenceTicks + 4) * Tick} {
			c := newCluster(t, seed)
			old := c.leader()
			c.host.Run(time.Second + time.Duration(seed)*Tick/10)
			c.stop(old)
			for _, n := range c.others(old) {
				if unlinked {
					n.store.Unlinked(old.name, false, errors.New("reset"))
				}
			}
			began := c.host.Elapsed()
			if c.leader(); c.host.Elapsed()-began > limit {
				t.Errorf("with its links closed: %t, it took %s", unlinked, c.host.Elapsed()-began)
			}
		}
	})
}

func TestANodeThatHearsNobodyDoesNotDisturbTheLeader(t *testing.T) {
	c := newCluster(t, 1)
	leader := c.leader()
	term, deaf := leader.term(), c.others(leader)[0]
	c.lost = func(_, to *node, _ []byte) bool { return to == deaf }
	c.host.Run(20 * time.Second)
	c.lost = nil
	if c.host.Run(5 * time.Second); leader.term() != term {
		t.Fatalf("the term went from %d to %d", term, leader.term())
	}
}

func TestALeaderHandsOverWhenItLeavesOrItsDiskHangsOrFills(t *testing.T) {
	for name, trouble := range map[string]func(*node){
		"leaves": func(n *node) { n.store.Stand(Stopping) },
		"hangs": func(n *node) {
			n.local.HoldSyncs()
			submit(storetest.Open(t, n.store, 1), storetest.Batch("k=v"))
		},
		"fills": func(n *node) { n.local.SetFull(true) },
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, 1)
			old := c.leader()
			trouble(old)
			c.write(c.leader(c.others(old)...), storetest.Model{}, storetest.Batch("k=v"))
		})
	}
}

func TestNewMessagesNeedRoomOnAMajority(t *testing.T) {
	c := newCluster(t, 1)
	leader := c.leader()
	for i, n := range c.others(leader) {
		n.local.SetFull(true)
		c.host.Run(time.Second)
		if err := leader.store.Room(); errors.Is(err, persistence.ErrFull) != (i == 1) {
			t.Fatalf("with %d followers full, Room says %v", i+1, err)
		}
	}
	if err := leader.store.RoomFor(-1 << 20); err != nil {
		t.Fatalf("there is no overdraft: %v", err)
	}
	c.write(leader, storetest.Model{}, storetest.Batch("consumed"))
}

func TestTheLogStaysBoundedWhileANodeIsDownAndIsEmptyOnceAllHaveIt(t *testing.T) {
	c := idleCluster(t, 1, 3)
	c.logBytes = 4 << 20
	c.start(c.nodes...)
	leader, model := c.leader(), storetest.Model{}
	down := c.others(leader)[0]
	c.stop(down)
	for i := range 200 {
		c.write(leader, model, large(fmt.Sprint(i%3), 100<<10+i))
	}
	c.host.Run(time.Second)
	for _, n := range c.others(down) {
		if onDisk := n.state.UsedBytes(); n.store.logBytes > c.logBytes || onDisk > diskLogBytes+400<<10 {
			t.Errorf("%s has %d bytes of log in memory, and %d on disk", n.name, n.store.logBytes, onDisk)
		}
	}
	c.start(down)
	c.expectWhole(model)
	c.host.Run(time.Second)
	for _, n := range c.nodes {
		if entries, _ := n.state.Scan(logGroup(1), persistence.Range{Prefix: keys.Of(keys.LogEntry)}); len(entries) > 0 || n.store.logBytes != 0 {
			t.Errorf("%s keeps %d entries on disk, and %d bytes in memory", n.name, len(entries), n.store.logBytes)
		}
	}
}

func TestCatchUpWaitsForAllThatWasCommitted(t *testing.T) {
	c := newCluster(t, 1)
	leader, model := c.leader(), storetest.Model{}
	follower := c.others(leader)[0]
	c.isolate(follower)
	c.write(leader, model, storetest.Batch("k=v"))
	for _, want := range []error{ErrNoLeader, nil} {
		outcome := errPending
		follower.store.CatchUp(1, 5*time.Second, func(err error) { outcome = err })
		if err := c.await(&outcome); !errors.Is(err, want) || follower.records(1).Equal(model) != (want == nil) {
			t.Fatalf("got %v with %v, want %v", err, follower.records(1), want)
		}
		c.lost = nil
	}
}

func TestALeaderThatCannotWorkHandsOverEvenIfEveryDiskIsFull(t *testing.T) {
	for name, harm := range map[string]func(*cluster, *node){
		"damaged": func(c *cluster, n *node) {
			n.state.Damage(1, []byte("a"))
			_, _ = storetest.Open(c, n.store, 1).Get([]byte("a"))
		},
		"hung": func(c *cluster, n *node) {
			n.local.HoldSyncs()
			submit(storetest.Open(c, n.store, 1), persistence.Batch{{Key: []byte("a")}})
		},
	} {
		t.Run(name, func(t *testing.T) {
			c, model := newCluster(t, 1), storetest.Model{}
			c.write(c.leader(), model, storetest.Batch("a=1"))
			c.expectWhole(model)
			for _, n := range c.nodes {
				n.state.SetCapacity(1)
			}
			c.host.Run(3 * time.Second)
			old := c.leader()
			harm(c, old)
			c.leader(c.others(old)...)
		})
	}
}

func TestALeaderWhoseEntriesDoNotGetOutLeavesTheShardToTheOthers(t *testing.T) {
	c := newCluster(t, 1)
	old := c.leader()
	c.lost = func(from, _ *node, frame []byte) bool {
		_, content, _ := decodeFrame(frame)
		m, ok := content.(*raftMessage)
		return from == old && ok && m.GetType() == pb.MsgApp
	}
	submit(storetest.Open(t, old.store, 1), storetest.Batch("k=v"))
	c.write(c.leader(c.others(old)...), storetest.Model{}, storetest.Batch("l=w"))
}

func TestAHandoverThatFailsIsTriedWithAnotherNode(t *testing.T) {
	for i := range 2 {
		c := newCluster(t, 1)
		old := c.leader()
		c.host.Run(time.Second)
		c.lost = func(from, to *node, _ []byte) bool { return from == old && to == c.others(old)[i] }
		old.store.Stand(Drained)
		if !c.within(3*time.Second, func() bool { return c.others(old)[1-i].term() != 0 }) {
			t.Fatal("the node that can be reached does not lead")
		}
	}
}
