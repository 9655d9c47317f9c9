package actors

import (
	"testing"
	"time"

	"actormq/internal/base/host/seeded"
	"actormq/persistence"
	"actormq/persistence/commit"
	"actormq/persistence/keys"
	"actormq/persistence/memstore"
	"actormq/supervisor"

	"go.uber.org/zap"
)

// tapped is a store whose batches, and whose scans, others hear of.
type tapped struct {
	persistence.Store
	wrote   func(persistence.Batch)
	scanned func(persistence.Range)
}

type tappedHandle struct {
	persistence.Handle
	tap *tapped
}

func (s *tapped) Open(id persistence.GroupID) (persistence.Handle, error) {
	h, err := s.Store.Open(id)
	return tappedHandle{h, s}, err
}

func (h tappedHandle) Submit(batch persistence.Batch, done func(persistence.Index, error)) {
	h.tap.wrote(batch)
	h.Handle.Submit(batch, done)
}

func (h tappedHandle) Scan(r persistence.Range) ([]persistence.Entry, error) {
	h.tap.scanned(r)
	return h.Handle.Scan(r)
}

// busyReplica has the group change before each of its scans.
type busyReplica struct {
	commit.Reader
	change func()
}

func (r busyReplica) Scan(id persistence.GroupID, x persistence.Range) ([]persistence.Entry, error) {
	r.change()
	return r.Reader.Scan(id, x)
}

func TestAStandbyThatLoadsWhileItsGroupChangesTakesOverWithoutReadingTheCatalog(t *testing.T) {
	w, h := newWorld(t, large, Settings{}), seeded.New(1)
	catalogScans := 0
	standby := NewBroker(Options{Host: h, Log: zap.NewNop(), Supervisor: supervisor.Start(h, zap.NewNop()).Groups})
	w.broker.CloseGroup("g")
	w.settle()
	w.broker.Store = &tapped{w.store, func(batch persistence.Batch) { standby.Replicated(commit.Write{Group: 1, Batch: batch}) }, func(persistence.Range) {}}
	var err error
	w.group, err = w.broker.OpenGroup("g", 1, Settings{})
	same(t, "opening", err, nil)

	w.sessions(3, "topic://a", "topic://b.*")
	sender, round := w.anonymous(), 0
	change := func() {
		round++
		id := "passing" + numbers(round, 0)[round-1]
		first := w.connect(device(id))
		first.feed("topic://a", "topic://"+id)
		retained := text("topic://kept."+id[:7+round%2], []string{"", id, id}[round%3])
		retained.Retain = true
		sender.post(retained, text("topic://a", id), text("work", id))
		if first.Close(nil); round%2 == 0 {
			w.connect(Login{ClientID: id, Session: &SessionOptions{Fresh: true}}).Close(nil)
		}
		w.settle()
	}
	same(t, "loading", standby.StandBy("g", 1, busyReplica{w.state, change}), nil)
	change()
	w.host.Run(time.Second)

	store := &tapped{memstore.Open(h, w.state), func(persistence.Batch) {}, func(r persistence.Range) {
		if len(r.Prefix) == 1 && keys.Kind(r.Prefix[0]) == keys.Queue {
			catalogScans++
		}
	}}
	standby.Store, standby.shared.Store = store, store
	w.host = h
	w.group, err = standby.OpenGroup("g", 1, Settings{})
	same(t, "taking over", err, nil)
	same(t, "scans of the catalog", catalogScans, 0)
	same(t, "accounts of memory", standby.shared.Memory.Groups(), 1)
	same(t, "pending", w.pending("session://d1"), int64(round))
	w.audit()
}
