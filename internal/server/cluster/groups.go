package cluster

import (
	"sync"

	"go.uber.org/zap"

	"actormq/internal/base/host"
	"actormq/internal/server/directory"
	"actormq/persistence"
	"actormq/persistence/replicated"
)

// runner starts the groups of the shards that this node leads. It never stops one for that
// reason: a group whose term ends is dropped by the broker, as after any failure of its store.
type runner struct {
	member  *Member
	worker  worker
	warming worker

	mu     sync.Mutex
	shards map[replicated.Shard]*shardRunner
	// changing is held while a group is started or deleted. It goes by the group's id, which a move does not change.
	changing [64]host.Mutex
}

// shardRunner has a worker of its own, so that a large group's load holds up no other shard.
type shardRunner struct {
	*runner
	shard  replicated.Shard
	worker worker
	swept  [2]uint64 // the term in which it last cleared its deleted groups, and the last move to it by then
}

func (r *runner) init(m *Member) {
	r.member, r.worker, r.shards = m, worker{member: m, work: r.review}, map[replicated.Shard]*shardRunner{}
	r.warming = worker{member: m, work: r.warmCatalogs}
}

func (r *runner) of(group persistence.GroupID) *shardRunner {
	shard, _ := r.member.Store.ShardOf(group) // there is no group before the cluster has formed
	r.mu.Lock()
	defer r.mu.Unlock()
	s := r.shards[shard]
	if s == nil {
		s = &shardRunner{runner: r, shard: shard}
		s.worker = worker{member: r.member, work: s.startGroups}
		r.shards[shard] = s
	}
	return s
}

func (r *runner) lock(group persistence.GroupID) *host.Mutex {
	changing := &r.changing[int(group)%len(r.changing)]
	changing.Lock(r.member.host)
	return changing
}

func (r *runner) leads(group persistence.GroupID) bool {
	_, term := r.member.Store.Leader(group)
	return term != 0 && r.member.directory.loaded.Load() && r.member.running()
}

func (r *runner) review() {
	m := r.member
	for _, g := range m.parts.Directory.Groups() {
		if r.leads(g.ID) && !m.parts.Broker.IsOpen(g.Name) {
			r.of(g.ID).worker.wake()
		}
	}
	r.warming.wake()
	m.parts.Directory.SweepDeleted(r.newlyLed())
}

// warmCatalogs loads, one at a time, those of the groups that other nodes lead.
func (r *runner) warmCatalogs() {
	m := r.member
	for _, g := range m.parts.Directory.Groups() {
		leader, _ := m.Store.Leader(g.ID)
		replica, err := m.Store.Replica(g.ID)
		if err != nil || leader == "" || leader == m.Node() || !m.running() {
			continue
		}
		if err := m.parts.Broker.StandBy(g.Name, g.ID, replica); err != nil {
			m.log.Debug("cannot keep a group's catalog ready, and tries again", zap.String("group", g.Name), zap.Error(err))
		}
		if current, _ := m.parts.Directory.Group(g.Name); current != g {
			r.dropStandby(g)
		}
	}
}

func (r *runner) dropStandby(g *directory.Group) {
	r.member.parts.Broker.DropStandbys(func(id persistence.GroupID) bool { return id == g.ID })
}

// newlyLed picks the groups of the shards whose term has changed, or that have received a group, since the last time.
func (r *runner) newlyLed() func(persistence.GroupID) bool {
	fresh := map[*shardRunner]bool{}
	return func(group persistence.GroupID) bool {
		s := r.of(group)
		_, term := r.member.Store.Leader(group)
		if now := [2]uint64{term, r.member.Store.Layout().Shards[s.shard].Received}; term != 0 && now != s.swept {
			s.swept, fresh[s] = now, true
		}
		return fresh[s]
	}
}

func (s *shardRunner) startGroups() {
	m := s.member
	for _, g := range m.parts.Directory.Groups() {
		if s.of(g.ID) == s && !m.parts.Broker.IsOpen(g.Name) {
			s.GroupChanged(g)
		}
	}
}

// GroupChanged implements directory.Watcher.
func (r *runner) GroupChanged(g *directory.Group) {
	m := r.member
	defer r.lock(g.ID).Unlock()
	if current, _ := m.parts.Directory.Group(g.Name); current == g && r.leads(g.ID) {
		m.parts.Groups.GroupChanged(g)
		m.router.wake()
	}
}

// GroupDeleted implements directory.Watcher.
func (r *runner) GroupDeleted(g *directory.Group) {
	m := r.member
	defer r.lock(g.ID).Unlock()
	m.parts.Groups.GroupDeleted(g)
	r.dropStandby(g)
}
