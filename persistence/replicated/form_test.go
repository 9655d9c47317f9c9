package replicated

import (
	"errors"
	"strings"
	"testing"
	"time"

	"actormq/persistence"
	"actormq/persistence/commit"
	"actormq/persistence/memstore"
	"actormq/persistence/storetest"
)

func (n *node) hold(model storetest.Model) {
	_ = n.state.Apply([]commit.Write{{Group: 1, Batch: model.Scan(persistence.Range{})}}, commit.Mark{})
}

func TestAClusterFormsOnlyOnceAllItsNodesHaveMet(t *testing.T) {
	c := idleCluster(t, 1, 3)
	c.start(c.nodes[:2]...)
	c.expectNoLeader()
	c.start(c.nodes[2])
	c.expectWhole(storetest.Model{})
}

func TestAPowerCutAtAnyMomentOfFormingIsSurvived(t *testing.T) {
	for moment := time.Duration(0); moment < 3*time.Millisecond; moment += 100 * time.Microsecond {
		c, model := idleCluster(t, uint64(moment), 3), storetest.Model{"k": []byte("v")}
		c.nodes[1].hold(model)
		c.start(c.nodes...)
		c.until("the first has drawn the cluster up", func() bool { return c.nodes[0].store.saved.formed() })
		c.host.Run(moment)
		c.stop(c.nodes...)
		c.start(c.nodes...)
		c.expectWhole(model)
	}
}

func TestTheOneNodeThatHoldsDataGivesItToTheOthersWhichDoNotLeadWithoutIt(t *testing.T) {
	for seed := range 3 {
		c, model := idleCluster(t, 1, 3), storetest.Model{"k": []byte("v")}
		c.nodes[seed].hold(model)
		c.lost = func(from, to *node, frame []byte) bool {
			return frame[0] != reportFrame && (from == c.nodes[seed] || to == c.nodes[seed])
		}
		c.start(c.nodes...)
		c.expectNoLeader()
		c.lost = nil
		c.expectWhole(model)
	}
}

func TestTwoNodesThatHoldDataFormNothing(t *testing.T) {
	c := idleCluster(t, 1, 3)
	c.nodes[1].hold(storetest.Model{"a": []byte("1")})
	c.nodes[2].hold(storetest.Model{"b": []byte("2")})
	c.start(c.nodes...)
	c.expectNoLeader()
	if nodes := c.nodes[0].store.Status().Nodes; nodes[0].HasData || !nodes[1].HasData || !nodes[2].HasData {
		t.Fatalf("%+v", nodes)
	}
}

func TestAFolderOfAnotherNodeOrClusterOrOfASingleNodeIsRefusedAndLeftAsItIs(t *testing.T) {
	c, other, model := newCluster(t, 1), newCluster(t, 2), storetest.Model{}
	other.write(other.leader(), model, storetest.Batch("theirs=1"))
	other.expectWhole(model)
	n := c.nodes[2]
	c.stop(n)

	n.state = copyOf(c.nodes[1].state)
	wantError(t, c.open(n, false), `is that of the node "n1"`)

	n.state = copyOf(other.nodes[2].state)
	c.start(n)
	c.write(c.leader(c.others(n)...), storetest.Model{}, storetest.Batch("ours=1"))
	c.host.Run(5 * time.Second)
	if ours, theirs := c.nodes[0].store.Status().Nodes[2].Down, n.store.Status().Nodes[0].Down; !strings.Contains(ours, "to another") || !strings.Contains(theirs, "to another") || !n.records(1).Equal(model) {
		t.Fatalf("they say %q and %q, and it holds %v", ours, theirs, n.records(1))
	}

	c.stop(n)
	n.state = memstore.NewState()
	n.hold(model)
	c.start(n)
	if c.host.Run(5 * time.Second); !errors.Is(n.fatal, errOwnData) || !n.records(1).Equal(model) {
		t.Fatalf("got %v, and it holds %v", n.fatal, n.records(1))
	}
}

func TestADetachedNodeHasAllThatItsLogHeldAndCanSeedAnotherCluster(t *testing.T) {
	c, model := newCluster(t, 1), storetest.Model{}
	n := c.leader()
	c.write(n, model, storetest.Batch("k=v"))
	c.stop(c.nodes...)
	if n.records(1).Equal(model) {
		t.Fatal("the write was to be in the log alone")
	}
	n.life = &life{Host: c.host, node: n}
	local := memstore.Open(n.life, n.state)
	if name, err := Member(local); name != n.name || err != nil {
		t.Fatal(name, err)
	}
	if err := Detach(n.life, local); err != nil {
		t.Fatal(err)
	}
	if groups, _ := local.Groups(); len(groups) != 1 || !n.records(1).Equal(model) {
		t.Fatalf("it has the groups %v, and %v", groups, n.records(1))
	}
	for _, other := range c.others(n) {
		other.state = memstore.NewState()
	}
	c.start(c.nodes...)
	c.expectWhole(model)
}

// withoutGroups fails to open any but the cluster's own.
type withoutGroups struct{ Local }

func (l withoutGroups) Open(group persistence.GroupID) (persistence.Handle, error) {
	if !Reserved(group) {
		return nil, persistence.ErrClosed
	}
	return l.Local.Open(group)
}

func TestANodeWhoseDetachWasInterruptedNeverVotesAgain(t *testing.T) {
	c, model := newCluster(t, 1), storetest.Model{}
	n := c.leader()
	c.write(n, model, storetest.Batch("k=v"))
	c.stop(c.nodes...)
	reopen := func() Local {
		n.life = &life{Host: c.host, node: n}
		return memstore.Open(n.life, n.state)
	}
	local := reopen()
	wantError(t, Detach(n.life, withoutGroups{local}), persistence.ErrClosed.Error())
	wantError(t, c.open(n, false), "run `broker cluster detach` again")
	local = reopen()
	if err := Detach(n.life, local); err != nil || !n.records(1).Equal(model) {
		t.Fatalf("the second detach: %v, with %v", err, n.records(1))
	}
}

func TestOneNodeIsAClusterToo(t *testing.T) {
	c, model := idleCluster(t, 1, 1), storetest.Model{}
	c.start(c.nodes...)
	c.write(c.leader(), model, storetest.Batch("k=v"))
	c.write(c.leader(), model, nil)
	c.expectWhole(model)
}
