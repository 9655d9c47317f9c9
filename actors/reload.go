package actors

import (
	"errors"
	"fmt"
	"reflect"
	"time"

	"go.uber.org/zap"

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
	g, err := b.newGroupFor(s)
	if err == nil {
		err = g.load()
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.groups[s.name] != s {
		err = errGroupClosed
	} else if err == nil && g.failure.Load() != nil {
		err = g.failure.Load().cause
	}
	if err == nil {
		if s.group = g; !reflect.DeepEqual(s.settings, g.Settings()) {
			b.Host.Go(func() { b.reconfigure(s) })
		}
		return g, nil
	}
	if g != nil {
		g.failure.CompareAndSwap(nil, &failure{cause: err})
		g.stop()
	}
	if !errors.Is(err, errGroupClosed) && !errors.Is(err, persistence.ErrClosed) {
		if s.outage.Cause == nil {
			s.outage = Outage{Group: s.name, Since: b.Host.Now()}
		}
		s.outage.Cause, s.outage.Attempts = err, s.outage.Attempts+1
		b.planLoad(s)
	}
	return nil, err
}

// newGroupFor opens the group's part of the store, unless the slot has been closed and that may be another's by now.
func (b *Broker) newGroupFor(s *slot) (*Group, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.groups[s.name] != s {
		return nil, errGroupClosed
	}
	handle, err := b.Store.Open(s.id)
	if err != nil {
		return nil, err
	}
	return newGroup(b, s, handle), nil
}

// reconfigure passes on settings that came while the group was loading.
func (b *Broker) reconfigure(s *slot) {
	b.mu.Lock()
	settings := s.settings
	b.mu.Unlock()
	b.Configure(s.name, settings)
}

// fence takes a failed group out of service, and has the store refuse all that it writes from now on.
// It reports whether the group was running, and so has to be loaded again.
func (b *Broker) fence(g *Group, cause error) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	s, now := g.slot, b.Host.Now()
	if s.group != g {
		return false
	}
	if now.Sub(g.started) > calmSpell {
		s.streak = 0
	}
	s.group, s.outage = nil, Outage{Group: s.name, Since: now, Cause: cause}
	_, _ = b.Store.Open(s.id) // it fails only if the store is closed, which fences too
	return true
}

// reloadLater loads a failed group again, once all that it had submitted is in the store.
func (b *Broker) reloadLater(g *Group) {
	g.store.Barrier(func(error) {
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
			b.Log.Info("the group is running again", zap.String("group", s.name))
		case !errors.Is(err, errGroupClosed) && !errors.Is(err, persistence.ErrClosed):
			b.Log.Error("a group cannot load, and refuses its clients", zap.String("group", s.name), zap.Error(err))
		}
	})
}
