package actors

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"

	"actormq/actors/internal/manage"
	"actormq/actors/internal/state"
	"actormq/internal/base/rare"
	"actormq/persistence"
)

// A group that keeps failing is loaded again after a wait that doubles.
const (
	firstReloadWait = 10 * time.Millisecond
	maxReloadWait   = 30 * time.Second
	// calmSpell is how long a group must run for its next failure to start afresh.
	calmSpell = 5 * time.Second
)

var errGroupClosed = fmt.Errorf("%w: the group was closed", ErrShutdown)

// load makes one attempt to run the slot's group, and plans the next if it fails. It blocks on the disk.
func (b *Broker) load(s *slot) (*Group, error) {
	g, err := b.newGroup(s)
	if err == nil {
		err = g.state.Load(b.standbys.take(s.id), g.farewell)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.groups[s.name] != s {
		err = errGroupClosed
	} else if g != nil {
		err = cmp.Or(g.failure, err)
	}
	if err == nil {
		if s.group, s.started = g, b.Host.Now(); g.settingsAreStale() {
			b.Host.Go(func() { b.reconfigure(s) })
		}
		return g, nil
	}
	if g != nil {
		g.state.Stop()
	}
	if errors.Is(err, persistence.ErrDeposed) {
		b.vacate(s)
	} else if !isFinal(err) {
		if s.outage.Cause == nil {
			s.outage = Outage{Group: s.name, Since: b.Host.Now()}
		}
		s.outage.Cause, s.outage.Attempts = err, s.outage.Attempts+1
		if g == nil {
			b.planLoad(s)
		} else {
			b.planLoadAfter(g)
		}
	}
	return nil, err
}

// isFinal reports whether a load's error leaves nothing to try again.
func isFinal(err error) bool {
	return errors.Is(err, errGroupClosed) || errors.Is(err, persistence.ErrClosed) || errors.Is(err, persistence.ErrDeposed)
}

// vacate closes a slot whose group is not running. The caller holds the mutex.
func (b *Broker) vacate(s *slot) {
	if b.groups[s.name] == s {
		delete(b.groups, s.name)
	}
}

// newGroup opens the group's part of the store, unless the slot has been closed and that may be another's by now.
func (b *Broker) newGroup(s *slot) (*Group, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.groups[s.name] != s {
		return nil, errGroupClosed
	}
	handle, err := b.Store.Open(s.id)
	if err != nil {
		return nil, err
	}
	g := &Group{Name: s.name, ID: s.id, Traffic: s.traffic, broker: b, slot: s}
	g.taken.Store(s.settings.Load())
	g.state = state.New(&b.shared, state.Config{
		Name: s.name, ID: s.id, Instance: g.InstanceID(), Handle: handle, Settings: *g.taken.Load(), Traffic: s.traffic,
		Failed: func(f state.Failure) { b.failed(g, f) },
	})
	g.management = manage.New(g.state)
	return g, nil
}

// reconfigure passes on settings that came while the group was loading.
func (b *Broker) reconfigure(s *slot) {
	b.mu.Lock()
	g := s.group
	b.mu.Unlock()
	if g != nil {
		g.takeSettings()
	}
}

// failed takes a group out of service, has the store refuse all that it writes from now on,
// and loads it again once all that it had submitted is there.
func (b *Broker) failed(g *Group, f state.Failure) {
	b.mu.Lock()
	defer b.mu.Unlock()
	s, now := g.slot, b.Host.Now()
	wasRunning := s.group == g
	if g.failure = f.Cause; errors.Is(f.Cause, persistence.ErrDeposed) {
		b.dropDeposed(g, wasRunning)
		return
	}
	if wasRunning {
		if now.Sub(s.started) > calmSpell {
			s.streak = 0
		}
		s.group, s.outage = nil, Outage{Group: s.name, Since: now, Cause: f.Cause}
		_, _ = b.Store.Open(s.id) // it fails only if the store is closed, which fences too
	}
	b.Host.Go(func() {
		g.state.Log.Error("the group failed, and is loaded again", zap.String("cause", f.Cause.Error()), zap.String("stack", f.Stack))
		if g.state.Drop(); wasRunning {
			b.planLoadAfter(g)
		}
	})
}

// dropDeposed closes a group that another node is to run. Its store has fenced it. The caller holds the mutex.
func (b *Broker) dropDeposed(g *Group, wasRunning bool) {
	if wasRunning {
		g.slot.group = nil
	}
	b.Host.Go(func() {
		if g.state.Drop(); wasRunning {
			b.mu.Lock()
			defer b.mu.Unlock()
			b.vacate(g.slot)
		}
	})
}

// planLoadAfter waits until the store has all that the group submitted.
func (b *Broker) planLoadAfter(g *Group) {
	g.state.Barrier(func(error) {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.planLoad(g.slot)
	})
}

func (b *Broker) planLoad(s *slot) {
	wait := min(firstReloadWait<<min(s.streak, 16), maxReloadWait)
	s.streak++
	b.Host.AfterFunc(wait, func() {
		switch _, err := b.load(s); {
		case err == nil:
			rare.GroupReloaded.Reach(b.Host)
			b.Log.Info("the group is running again", zap.String("group", s.name))
		case !isFinal(err):
			b.Log.Error("a group cannot load, and refuses its clients", zap.String("group", s.name), zap.Error(err))
		}
	})
}
