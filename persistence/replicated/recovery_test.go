package replicated

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"actormq/persistence"
	"actormq/persistence/keys"
	"actormq/persistence/memstore"
	"actormq/persistence/storetest"
)

// fill writes several pages, and a value that takes several parts.
func (c *cluster) fill(leader *node, model storetest.Model, prefix string) {
	var batch persistence.Batch
	for i := range 1500 {
		batch.Put(fmt.Appendf(nil, "%s%05d", prefix, i), fmt.Appendf(nil, "%40d", i))
	}
	c.write(leader, model, append(batch, large(prefix+"large", 5*c.entryBytes)...))
}

func TestAReplicaFromBeyondTheLogCopiesTheShardWhileWritesGoOnAndItsPullsAreCut(t *testing.T) {
	seeds(t, 6, func(t *testing.T, seed uint64) {
		c := idleCluster(t, seed, 3)
		c.logBytes, c.entryBytes = 128<<10, 16<<10
		c.start(c.nodes...)
		leader, model := c.leader(), storetest.Model{}
		behind := c.others(leader)[0]
		c.fill(leader, model, "gone")
		c.expectWhole(model)
		c.stop(behind)
		var deletes persistence.Batch
		for _, entry := range model.Scan(persistence.Range{}) {
			deletes.Delete(entry.Key)
		}
		c.write(leader, model, deletes)
		c.fill(leader, model, "kept")
		c.host.Run(time.Second)

		c.start(behind)
		parts := 0
		c.lost = func(_, _ *node, frame []byte) bool {
			if frame[0] == partFrame {
				parts++
			}
			return false
		}
		for cut := false; c.logged("has copied the shard") == 0; {
			if c.write(leader, model, storetest.RandomBatch(c.random)); !cut && parts > int(seed) {
				c.stop(behind)
				c.start(behind)
				cut = true
			}
			if c.host.Elapsed() > time.Minute {
				t.Fatal("the copy never ends")
			}
		}
		c.expectWhole(model)
	})
}

// confirmedByTwo leaves a write on the leader and on one follower, which it returns with what that had before.
func (c *cluster) confirmedByTwo(model storetest.Model) (leader, witness, absent *node, before *memstore.State) {
	leader = c.leader()
	witness, absent = c.others(leader)[0], c.others(leader)[1]
	c.write(leader, model, storetest.Batch("early=1"))
	c.expectWhole(model)
	c.stop(absent)
	before = copyOf(witness.state)
	c.write(leader, model, storetest.Batch("confirmed=1"))
	return leader, witness, absent, before
}

func TestANodeThatHasForgottenAWriteHelpsNobodyToLeadWithoutIt(t *testing.T) {
	for name, forget := range map[string]func(c *cluster, n *node, before *memstore.State) (torn bool){
		"its disk is wiped":      func(_ *cluster, n *node, _ *memstore.State) bool { n.state = memstore.NewState(); return false },
		"its last write is lost": func(_ *cluster, n *node, before *memstore.State) bool { n.state = before; return true },
		"its log cannot be read": func(_ *cluster, n *node, _ *memstore.State) bool {
			entries, _ := n.state.Scan(logGroup(1), persistence.Range{Prefix: keys.Of(keys.LogEntry)})
			return !n.state.Damage(logGroup(1), entries[len(entries)-1].Key)
		},
	} {
		t.Run(name, func(t *testing.T) {
			seeds(t, 4, func(t *testing.T, seed uint64) {
				c, model := newCluster(t, seed), storetest.Model{}
				leader, witness, absent, before := c.confirmedByTwo(model)
				c.stop(leader, witness)
				if err := c.open(witness, forget(c, witness, before)); err != nil {
					t.Fatal(err)
				}
				c.start(absent)
				c.expectNoLeader()
				c.stop(witness) // a second start does not make it forget that too
				c.start(witness)
				c.expectNoLeader()

				// The others hear of it, and then elect nobody while the only node that has the write cannot campaign.
				c.lost = func(from, to *node, frame []byte) bool {
					return frame[0] == raftFrame && (from == leader || to == leader)
				}
				c.start(leader)
				c.expectNoLeader()
				c.lost = nil
				c.expectWhole(model)
			})
		})
	}
}

func TestALeaderLearnsThatAFollowerHasLostWhatItCounted(t *testing.T) {
	for _, torn := range []bool{true, false} {
		c, model := newCluster(t, 1), storetest.Model{}
		_, witness, absent, before := c.confirmedByTwo(model)
		c.start(absent)
		c.expectWhole(model)
		c.stop(witness)
		witness.state = before
		if err := c.open(witness, torn); err != nil {
			t.Fatal(err)
		}
		if c.expectWhole(model); c.logged("forces an election") == 0 {
			t.Errorf("with a torn write: %t, it forced no election", torn)
		}
	}
}

func TestATornWriteThatWasNeverAnsweredCostsNoElection(t *testing.T) {
	c, model := newCluster(t, 1), storetest.Model{}
	leader := c.leader()
	c.write(leader, model, storetest.Batch("k=1"))
	term, follower := leader.term(), c.others(leader)[0]
	c.stop(follower)
	c.write(leader, model, storetest.Batch("k=2"))
	if err := c.open(follower, true); err != nil {
		t.Fatal(err)
	}
	if c.expectWhole(model); leader.term() != term {
		t.Fatalf("the term went from %d to %d", term, leader.term())
	}
	c.stop(leader)
	c.write(c.leader(), model, storetest.Batch("k=3"))
}

func TestAPowerCutThatTearsEveryNodesLastWriteIsSurvived(t *testing.T) {
	seeds(t, 5, func(t *testing.T, seed uint64) {
		c, model := newCluster(t, seed), storetest.Model{}
		c.write(c.leader(), model, storetest.Batch("k=1"))
		c.stop(c.nodes...)
		for _, n := range c.nodes {
			if err := c.open(n, true); err != nil {
				t.Fatal(err)
			}
		}
		c.write(c.leader(), model, storetest.Batch("l=1"))
		c.expectWhole(model)
	})
}

func TestOfFiveNodesOneInDoubtDoesNotWaitForOneThatStaysDown(t *testing.T) {
	c, model := idleCluster(t, 1, 5), storetest.Model{}
	c.start(c.nodes...)
	leader := c.leader()
	followers := c.others(leader)
	c.stop(followers[0], followers[1])
	if err := c.open(followers[1], true); err != nil {
		t.Fatal(err)
	}
	c.until("it votes again", func() bool { return c.logged("rejoins as a new replica") >= 2 && followers[1].replica().report().voter })
	c.stop(followers[2])
	c.write(leader, model, storetest.Batch("k=1"))
}

func TestDamagedRecordsAreMendedFromTheOthersWithoutLosingTheVote(t *testing.T) {
	c, model := newCluster(t, 1), storetest.Model{}
	old := c.leader()
	c.write(old, model, storetest.Batch("a=1", "b=2", "c=3"))
	c.expectWhole(model)
	c.host.Run(time.Second)
	follower, id := c.others(old)[1], old.replica().record.id
	old.state.Damage(1, []byte("b"))
	follower.state.Damage(1, []byte("c"))
	follower.store.Mend(errors.New("the audit found it"))
	if _, err := storetest.Open(t, old.store, 1).Get([]byte("b")); !errors.Is(err, persistence.ErrDamaged) {
		t.Fatal(err)
	}
	if c.expectWhole(model); old.replica().record.id != id || c.leader() != c.others(old)[0] {
		t.Fatal("the replica took a new id, or a damaged one leads")
	}
}

func TestTwoWipedNodesOfFiveNeverLetTwoOthersBeAQuorum(t *testing.T) {
	c, model := idleCluster(t, 1, 5), storetest.Model{}
	c.start(c.nodes...)
	leader := c.leader()
	c.write(leader, model, storetest.Batch("a=1"))
	c.expectWhole(model)
	wiped := c.others(leader)[:2]
	for _, n := range wiped {
		c.stop(n)
		n.state = memstore.NewState()
	}
	c.lost = func(from, _ *node, _ []byte) bool {
		if voters := leader.replica().applied.voters; from == leader && len(voters) < 4 {
			t.Fatalf("the voters are %x", voters)
		}
		return false
	}
	c.start(wiped...)
	c.expectWhole(model)
}

func TestAnEntryThatOnlyALearnerHasHoldsUpNoElection(t *testing.T) {
	c, model := newCluster(t, 1), storetest.Model{}
	leader := c.leader()
	c.write(leader, model, storetest.Batch("a=1"))
	learner, voter := c.others(leader)[0], c.others(leader)[1]
	c.stop(learner)
	learner.state = memstore.NewState()
	c.start(learner)
	c.until("the learner has its copy", func() bool {
		return len(learner.store.replicas) > 1 && learner.replica().report().uncounted && !learner.replica().lacksState()
	})
	c.host.Run(5 * time.Millisecond)
	before := copyOf(leader.state)
	c.stop(voter)
	submit(storetest.Open(t, leader.store, 1), storetest.Batch("b=1"))
	if c.host.Run(5 * time.Millisecond); learner.replica().synced.index <= leader.replica().record.commit || !learner.replica().uncounted() {
		t.Fatal("the learner lacks the entry, or is being promoted")
	}
	c.stop(leader)
	leader.state = before
	c.start(voter)
	if err := c.open(leader, true); err != nil {
		t.Fatal(err)
	}
	c.write(c.leader(), model, storetest.Batch("c=1"))
	c.expectWhole(model)
}

func TestADamagedLeaderDoesNotCountAsWhole(t *testing.T) {
	c := newCluster(t, 1)
	c.expectWhole(storetest.Model{})
	leader := c.leader()
	c.isolate(leader) // so that it cannot hand over
	leader.store.Mend(errors.New("the audit found it"))
	c.host.Run(2 * Tick)
	if own := leader.store.Status().Shards[1].Replicas[slices.Index(c.nodes, leader)]; !leader.replica().leads() || own.Role != Copying {
		t.Fatalf("got %+v", own)
	}
}

func TestMendingWritesTheNodesOwnRecordAgain(t *testing.T) {
	c := newCluster(t, 1)
	c.expectWhole(storetest.Model{})
	n := c.nodes[1]
	if !n.state.Damage(nodeGroup, nodeKey) || !n.store.Mend(errors.New("the audit found it")) {
		t.Fatal("nothing was damaged, or the node would not mend it")
	}
	c.host.Run(time.Second)
	c.stop(n)
	c.start(n)
	c.expectWhole(storetest.Model{})
}

func TestAnOverdraftIsRefusedOnlyWhenAMajorityIsPastIt(t *testing.T) {
	const overdraft = 2 << 20
	c, model := newCluster(t, 1), storetest.Model{}
	c.write(c.leader(), model, large("m", 3<<20))
	c.expectWhole(model)
	first, second := c.nodes[0], c.nodes[1]
	first.state.SetCapacity(1)
	if c.host.Run(3 * Tick); first.store.Fits(-overdraft) != nil || first.store.Fits(0) == nil {
		t.Fatal("a node that alone is full would drop a will, or take a message")
	}
	second.state.SetCapacity(1)
	if c.host.Run(3 * Tick); !errors.Is(first.store.Fits(-overdraft), persistence.ErrFull) || first.store.Fits(-2*overdraft) != nil {
		t.Fatal("with a majority full, an overdraft has no bound, or the wrong one")
	}
}

func TestAFollowerWithNoRoomLeftStopsGrowingAndReturnsWhenTheMessagesAreConsumed(t *testing.T) {
	c, model := newCluster(t, 1), storetest.Model{}
	leader := c.leader()
	small := c.others(leader)[0]
	const capacity, messageBytes = 1 << 20, 200 << 10
	small.state.SetCapacity(capacity)
	var deletes persistence.Batch
	for i := range 2 * overdraftBytes / messageBytes {
		c.write(leader, model, large(fmt.Sprint(i), messageBytes))
		deletes.Delete(fmt.Append(nil, i))
		c.host.Run(Tick)
	}
	if used := small.state.UsedBytes(); used > capacity+overdraftBytes+4*messageBytes {
		t.Fatalf("it has grown to %d bytes", used)
	}
	c.write(leader, model, append(deletes, storetest.Batch("k=v")...))
	c.expectWhole(model)
}

func TestAPageOfManyPartsOutlivesTheLogThatItWasMadeFrom(t *testing.T) {
	seeds(t, 3, func(t *testing.T, seed uint64) {
		c := idleCluster(t, seed, 3)
		c.logBytes, c.entryBytes = 1<<20, 4<<10
		c.start(c.nodes...)
		leader, model := c.leader(), storetest.Model{}
		behind := c.others(leader)[0]
		c.stop(behind)
		for i := range 20 {
			c.write(leader, model, large(fmt.Sprint("k", i%4), 100<<10+i))
		}
		c.start(behind)
		for i := 0; c.logged("has copied the shard") == 0 && i < 500; i++ {
			c.write(leader, model, large("hot", 20<<10+i))
			c.host.Run(5 * time.Millisecond)
		}
		if cut := c.logged("cut short"); cut > 0 {
			t.Errorf("the copy was begun again %d times", cut)
		}
		c.expectWhole(model)
	})
}

func TestAPageThatTheLinkHasNoRoomForIsSentAgain(t *testing.T) {
	c, model := idleCluster(t, 1, 3), storetest.Model{}
	c.entryBytes = 1024
	c.start(c.nodes...)
	leader := c.leader()
	c.fill(leader, model, "k")
	wiped := c.others(leader)[0]
	c.stop(wiped)
	wiped.state = memstore.NewState()
	c.congested = func(frame []byte) bool { return frame[0] == partFrame && c.random.IntN(4) == 0 }
	c.start(wiped)
	if c.expectWhole(model); c.logged("a copy was cut short") > 0 {
		t.Fatal("a copy began again")
	}
}

func TestANodeThatReturnsIsNotShownAsWholeUntilItHasCaughtUp(t *testing.T) {
	c, model := newCluster(t, 1), storetest.Model{}
	leader := c.leader()
	late := c.others(leader)[0]
	c.stop(late)
	c.write(leader, model, storetest.Batch("k=v"))
	c.host.Run(3 * time.Second)
	c.lost = func(_, to *node, frame []byte) bool { return to == late && frame[0] != reportFrame }
	c.start(late)
	c.host.Run(5 * Tick)
	for _, n := range c.nodes {
		if role := n.store.Status().Shards[1].Replicas[slices.Index(c.nodes, late)].Role; role != Lagging {
			t.Fatalf("%s takes it for a %s", n.name, role)
		}
	}
	c.lost = nil
	c.expectWhole(model)
}

func TestAWipedNodeIsNoVoterWhileAnotherIsDown(t *testing.T) {
	c := newCluster(t, 1)
	c.expectWhole(storetest.Model{})
	c.stop(c.nodes[1:]...)
	c.nodes[1].state = memstore.NewState()
	c.start(c.nodes[1])
	if c.host.Run(5 * time.Second); c.nodes[0].store.Status().Shards[1].Voters != 1 {
		t.Fatalf("%+v", c.nodes[0].store.Status())
	}
}
