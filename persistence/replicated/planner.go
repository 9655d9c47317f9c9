package replicated

import (
	"encoding/json"
	"errors"
	"fmt"

	"go.uber.org/zap"

	"actormq/persistence"
	"actormq/persistence/replicated/layout"
)

// Only the leader of shard 0 changes the layout, and it commits each change there before any node hears of it.

const (
	// stalledTicks without a leader are far more than an election takes.
	stalledTicks = 5 * silenceTicks
	maxEdits     = 64
)

var (
	layoutKey = []byte{'l'}

	errManyEdits = errors.New("too many changes of the cluster are waiting; try again")
)

// Edit changes a copy of the layout.
type Edit func(*layout.Layout, *layout.Facts) error

// planner is shard 0's leader, for one term.
type planner struct {
	replica *replica
	record  persistence.Handle
	latest  *layout.Layout // that is committed
	busy    bool           // reading or committing
	waiting []request
}

type request struct {
	edit Edit
	done func(*layout.Layout, error)
}

func (r *replica) startPlanner() {
	p := &planner{replica: r, busy: true}
	var err error
	if p.record, err = r.leading.term.open(layout.Record); err != nil {
		return // the term has ended
	}
	r.leading.planner = p
	r.store.options.Host.Go(func() {
		committed, err := readLayout(p.record)
		r.later(nil, func() {
			switch {
			case r.leading.planner != p:
			case err != nil: // the replica hands over if its records are damaged, and else the next tick tries again
				p.end()
			default:
				p.committed(committed)
			}
		})
	})
}

func readLayout(h persistence.Handle) (*layout.Layout, error) { return decodeLayout(h.Get(layoutKey)) }

// decodeLayout takes the outcome of reading layoutKey.
func decodeLayout(value []byte, err error) (l *layout.Layout, _ error) {
	if err == nil && value != nil && (json.Unmarshal(value, &l) != nil || l == nil || l.Check() != nil) {
		return nil, fmt.Errorf("%w: the cluster's layout cannot be read", persistence.ErrDamaged)
	}
	return l, err
}

func (p *planner) committed(l *layout.Layout) {
	s := p.replica.store
	p.latest, p.busy = layout.Later(l, s.saved.Layout), false
	s.learn(membership{s.record.identity, p.latest})
	for !p.busy && len(p.waiting) > 0 {
		next := p.waiting[0]
		p.waiting = p.waiting[1:]
		p.commit(next)
	}
}

// plan takes the steps that need no operator.
func (p *planner) plan() {
	if !p.busy {
		p.commit(request{func(l *layout.Layout, f *layout.Facts) error {
			l.Plan(f)
			return nil
		}, func(*layout.Layout, error) {}})
	}
}

func (p *planner) commit(q request) {
	r := p.replica
	p.latest = layout.Later(p.latest, r.store.saved.Layout)
	next, err := r.store.edited(p.latest, q.edit)
	if next == p.latest {
		r.store.options.Host.Go(func() { q.done(next, err) })
		return
	}
	value, _ := json.Marshal(next) // numbers and strings always encode
	p.busy = true
	p.record.Submit(persistence.Batch{{Key: layoutKey, Value: value}}, func(_ persistence.Index, err error) {
		r.later(nil, func() {
			if err == nil && r.leading.planner == p {
				r.logger.Debug("the cluster has a new layout", zap.ByteString("layout", value))
				p.committed(next)
			}
		})
		q.done(next, err)
	})
}

func (p *planner) end() {
	for _, q := range p.waiting {
		p.replica.store.options.Host.Go(func() { q.done(nil, persistence.ErrDeposed) })
	}
	p.replica.leading.planner = nil
}

func (s *Store) edited(l *layout.Layout, edit Edit) (*layout.Layout, error) {
	return l.Next(func(next *layout.Layout) error { return edit(next, s.facts()) })
}

func (s *Store) planner() *planner {
	if s.replicas == nil {
		return nil
	}
	return s.replicas[0].leading.planner
}

// tryOnLoop has work run there, or tells done why not.
func (s *Store) tryOnLoop(done func(*layout.Layout, error), work func() error) {
	if !s.loop.post(func() {
		if err := work(); err != nil {
			s.options.Host.Go(func() { done(nil, err) })
		}
	}) {
		done(nil, persistence.ErrClosed)
	}
}

// Change commits an edit, and gives done the layout that it made. That fails with persistence.ErrDeposed
// unless this node leads shard 0, and then the edit may yet take effect.
func (s *Store) Change(edit Edit, done func(*layout.Layout, error)) {
	s.tryOnLoop(done, func() error { return s.change(request{edit, done}) })
}

func (s *Store) change(q request) error {
	switch p := s.planner(); {
	case p == nil:
		return persistence.ErrDeposed
	case len(p.waiting) == maxEdits:
		return errManyEdits
	case p.busy:
		p.waiting = append(p.waiting, q)
	default:
		p.commit(q)
	}
	return nil
}

// Force is Change, except that it needs no majority once shard 0 has long been without a leader. Call it on one node only.
func (s *Store) Force(edit Edit, done func(*layout.Layout, error)) {
	s.tryOnLoop(done, func() error {
		if s.replicas == nil || s.leaderless[0] < stalledTicks {
			return s.change(request{edit, done})
		}
		next, err := s.edited(s.saved.Layout, edit)
		if err == nil {
			s.learn(membership{s.record.identity, next})
			s.records.Barrier(func(err error) { done(next, err) })
		}
		return err
	})
}

// Try gives done what an edit would make of the layout, and changes nothing.
func (s *Store) Try(edit Edit, done func(*layout.Layout, error)) {
	s.tryOnLoop(done, func() error {
		if s.replicas == nil {
			return ErrNoLeader
		}
		next, err := s.edited(s.saved.Layout, edit)
		s.options.Host.Go(func() { done(next, err) })
		return nil
	})
}

func (s *Store) facts() *layout.Facts {
	f := &layout.Facts{Nodes: map[string]layout.NodeFacts{}, Shards: make([]layout.ShardFacts, len(s.replicas))}
	for shard := range f.Shards {
		f.Shards[shard] = layout.ShardFacts{Stalled: s.leaderless[shard] >= stalledTicks, Logs: map[string]layout.Log{}}
	}
	note := func(node string, said *report) {
		f.Nodes[node] = layout.NodeFacts{Zone: said.Zone, Format: said.Format, Full: said.room < 0, Drained: said.standing != Serving, Address: said.address}
		for shard, r := range said.replicas[:min(len(said.replicas), len(f.Shards))] {
			facts := &f.Shards[shard]
			if r.id != 0 {
				facts.Logs[node] = layout.Log{Replica: r.id, Term: r.term, Index: r.last.index, LastTerm: r.last.term, Handover: r.handover, Whole: !r.unsound}
			}
			if r.leads && r.term >= facts.Logs[facts.Leader].Term {
				facts.Leader, facts.Placed, facts.Handover, facts.Cleared = node, r.placed, r.handover, r.cleared
			}
		}
	}
	note(s.options.Node, s.ownReport())
	for _, p := range s.peers {
		if p.live() {
			note(p.name, p.report)
		}
	}
	return f
}
