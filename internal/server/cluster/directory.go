package cluster

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"actormq/internal/base/host"
	"actormq/internal/base/pack"
	"actormq/internal/server/cluster/link"
	"actormq/internal/server/config"
	"actormq/persistence"
	"actormq/persistence/replicated/layout"
)

const (
	// spreadTime bounds how long a change to the directory waits for the other nodes.
	spreadTime = time.Second
	// maxChangedKeys are remembered. Past that, all records are read again.
	maxChangedKeys = 4096
)

// directoryCopy keeps the node's directory in line with its replica of persistence.System.
type directoryCopy struct {
	member *Member
	worker worker
	loaded atomic.Bool
	term   atomic.Uint64 // in which the directory last led

	mu                   sync.Mutex
	catchingUp, caughtUp bool
	changed              [][]byte
	allChanged           bool
	absorbed             []func() // for the end of the next pass

	// One change spreads at a time.
	spreading uint64
	lacking   []string
}

func (f *directoryCopy) init(m *Member) { f.member, f.worker = m, worker{member: m, work: f.absorb} }

// recordsChanged is given nil if any may have.
func (f *directoryCopy) recordsChanged(batch persistence.Batch) {
	f.mu.Lock()
	if f.allChanged = f.allChanged || batch == nil || len(f.changed)+len(batch) > maxChangedKeys; f.allChanged {
		f.changed, batch = nil, nil
	}
	for _, entry := range batch {
		f.changed = append(f.changed, entry.Key)
	}
	f.mu.Unlock()
	f.worker.wake()
}

// catchUp reports whether the replica has been current at some time since the node started. Before that, it may lack any user.
func (f *directoryCopy) catchUp() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if leader, _ := f.member.Store.Leader(persistence.System); !f.caughtUp && !f.catchingUp && leader != "" {
		f.catchingUp = true
		f.member.Store.CatchUp(0, spreadTime, func(err error) {
			f.mu.Lock()
			f.catchingUp, f.caughtUp, f.allChanged = false, err == nil, true
			f.mu.Unlock()
			if err == nil {
				f.worker.wake()
			}
		})
	}
	return f.caughtUp
}

func (f *directoryCopy) absorb() {
	m := f.member
	replica, err := m.Store.Replica(persistence.System)
	if err != nil || !f.catchUp() {
		return
	}
	f.mu.Lock()
	keys, all, absorbed := f.changed, f.allChanged, f.absorbed
	f.changed, f.allChanged, f.absorbed = nil, false, nil
	f.mu.Unlock()

	if all {
		err = m.parts.Directory.Absorb(replica, nil)
	} else if keys != nil {
		err = m.parts.Directory.Absorb(replica, keys)
	}
	if _, term := m.Store.Leader(persistence.System); err == nil && term != 0 && term != f.term.Load() {
		if err = m.parts.Directory.Lead(replica, forgottenIDs(m.Store.Layout())); err == nil {
			f.term.Store(term)
		}
	}
	if err != nil {
		f.failed(err)
		return
	}
	if _, err := m.parts.Directory.Group(config.DefaultGroup); err == nil && !f.loaded.Swap(true) {
		m.askForPasswords()
		m.changed()
	}
	m.router.wake()
	for _, done := range absorbed {
		done()
	}
}

// forgottenIDs is how many to skip. After a recovery, a shard may hold records of groups that the directory has forgotten.
func forgottenIDs(l *layout.Layout) persistence.GroupID {
	return 4096 * persistence.GroupID(min(l.Recoveries(), 1))
}

func (f *directoryCopy) failed(err error) {
	if !errors.Is(err, persistence.ErrDeposed) && !errors.Is(err, persistence.ErrClosed) {
		f.member.log.Warn("cannot read the groups and users, and tries again", zap.Error(err))
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.allChanged = true
}

// Spread returns once the nodes that are up have the directory's latest change, so that a new user can log in on any at once.
func (m *Member) Spread() {
	f := &m.directory
	f.mu.Lock()
	f.spreading++
	f.lacking = slices.DeleteFunc(m.others(), func(node string) bool {
		return !m.Store.Up(node) || !m.peers.send(node, link.Clients, pack.Uint([]byte{absorbFrame}, f.spreading))
	})
	f.mu.Unlock()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	defer m.host.AfterFunc(spreadTime, cancel).Stop()
	host.Poll(ctx, m.host, func() bool {
		f.mu.Lock()
		defer f.mu.Unlock()
		return len(f.lacking) == 0
	})
}

func (f *directoryCopy) absorbFor(node string, number []byte) {
	m, answer := f.member, append([]byte{absorbedFrame}, number...)
	m.Store.CatchUp(0, spreadTime, func(err error) {
		f.mu.Lock()
		if err == nil && len(f.absorbed) < maxChangedKeys {
			f.absorbed = append(f.absorbed, func() { m.peers.send(node, link.Clients, answer) })
		}
		f.mu.Unlock()
		f.worker.wake()
	})
}

func (f *directoryCopy) absorbedBy(node string, number []byte) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if bytes.Equal(number, pack.Uint(nil, f.spreading)) {
		f.lacking = slices.DeleteFunc(f.lacking, func(other string) bool { return other == node })
	}
}
