package directory

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"testing"

	"go.uber.org/zap"

	"actormq/internal/base/host"
	"actormq/internal/server/config"
	"actormq/persistence"
	"actormq/persistence/memstore"
)

// nodeStore is one node's view of records that all share. It lists the keys that it writes.
type nodeStore struct {
	persistence.Store
	leads   atomic.Bool
	written [][]byte
}

func leaderOf(store persistence.Store) *nodeStore {
	s := &nodeStore{Store: store}
	s.leads.Store(true)
	return s
}

type nodeHandle struct {
	persistence.Handle
	of *nodeStore
}

func (s *nodeStore) Open(id persistence.GroupID) (persistence.Handle, error) {
	if !s.leads.Load() || id != persistence.System {
		return nil, persistence.ErrDeposed
	}
	h, err := s.Store.Open(id)
	return nodeHandle{h, s}, err
}

func (h nodeHandle) Submit(batch persistence.Batch, done func(persistence.Index, error)) {
	for _, entry := range batch {
		h.of.written = append(h.of.written, entry.Key)
	}
	h.Handle.Submit(batch, done)
}

func replica(t *testing.T, store *nodeStore, file *config.Config) *Directory {
	d := OpenReplica(host.Real{}, store, file, zap.NewNop(), func() {})
	t.Cleanup(d.Close)
	return d
}

func describe(d *Directory) string {
	var text strings.Builder
	for _, g := range d.Groups() {
		fmt.Fprintf(&text, "%s %d %+v\n", g.Name, g.ID, *g.State())
		for _, u := range g.Users() {
			fmt.Fprintf(&text, "  %s %s %+v\n", u.Name, u.Origin, u.User)
		}
	}
	return text.String()
}

func TestAFollowerEqualsItsLeaderHoweverSeldomItLooks(t *testing.T) {
	for seed := range uint64(20) {
		random, state := rand.New(rand.NewPCG(seed, 0)), memstore.NewState()
		store, file := memstore.Open(host.Real{}, state), declaring(map[string]config.User{"u0": {}})
		leading := leaderOf(store)
		leader, follower := replica(t, leading, file), replica(t, &nodeStore{Store: store}, file)
		want(t, leader.Lead(state, 0), nil)
		want(t, follower.Absorb(state, nil), nil)
		for step := range 200 {
			group, user := []string{"default", "acme", "a", "b"}[random.IntN(4)], fmt.Sprint("u", random.IntN(3))
			change := [][]byte{suspend, resume}[random.IntN(2)]
			switch random.IntN(8) { // many of these are refused
			case 0:
				_, _ = leader.CreateGroup(group, none)
			case 1:
				_, _ = leader.ChangeGroup(group, change)
			case 2:
				_ = leader.DeleteGroup(group)
			case 3, 4:
				_, _ = leader.AddUser(group, user, none)
			case 5:
				_, _ = leader.ChangeUser(group, user, change)
			case 6:
				_ = leader.DeleteUser(group, user)
			default:
				keys := append([][]byte{}, leading.written...)
				if leading.written = nil; random.IntN(4) == 0 {
					keys = nil
				}
				if want(t, follower.Absorb(state, keys), nil); describe(follower) != describe(leader) {
					t.Fatalf("seed %d, step %d: the follower has\n%sand the leader\n%s", seed, step, describe(follower), describe(leader))
				}
			}
		}
	}
}

func TestOnlyTheLeaderGivesOutIDsAndItsSuccessorReusesNone(t *testing.T) {
	state := memstore.NewState()
	store := memstore.Open(host.Real{}, state)
	second := &nodeStore{Store: store}
	leader, follower := replica(t, leaderOf(store), config.Default()), replica(t, second, declaring(nil))
	want(t, leader.Lead(state, 0), nil)
	gone := must(leader.CreateGroup("gone", none))
	want(t, leader.DeleteGroup("gone"), nil)

	want(t, follower.Absorb(state, nil), nil)
	want(t, follower.Declare(declaring(nil)), nil)
	want(t, errorOf(follower.Group("acme")), ErrNotFound)
	want(t, errorOf(follower.CreateGroup("other", none)), persistence.ErrDeposed)
	if follower.Empty() {
		t.Fatal("a node whose file declares a group must not be open to all while it waits for it")
	}

	second.leads.Store(true)
	want(t, follower.Lead(state, 0), nil)
	if id := must(follower.Group("acme")).ID; id <= gone.ID {
		t.Fatalf("the id is %d, and %d has been used", id, gone.ID)
	}
	last := must(follower.Group("acme")).ID
	want(t, follower.Lead(state, 1000), nil)
	if id := must(follower.CreateGroup("later", none)).ID; id != last+1001 {
		t.Fatalf("the id is %d", id)
	}
}
