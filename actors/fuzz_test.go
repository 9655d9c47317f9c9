package actors

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"

	"actormq/internal/base/host/seeded"
	"actormq/internal/base/message"
	"actormq/persistence"
	"actormq/persistence/commit"
	"actormq/persistence/memstore"
	"actormq/supervisor"
)

// busyGroup returns the records that a crash leaves of a group which uses most features.
func busyGroup(t *testing.T) persistence.Batch {
	w := newWorld(t, 1, Settings{})
	w.sessions(2, "topic://t.>")
	p := w.connect(Login{ClientID: "online", Will: &Will{Msg: text("topic://t.will", "gone")}})
	retained, expiring := text("topic://t.a", strings.Repeat("shared", 100), message.DuplicateID, "x"), text("q", "old")
	retained.Retain, expiring.Expires = true, 1
	p.post(retained, expiring, text("q", "a", "n", "1"), text("q", "b"), text("q", "later", message.ScheduledDelay, "2000"))
	p.read("q")
	w.settle()
	m := w.manager()
	m.begin("x", "prepared")
	m.ask("x", prepare)
	records, err := w.state.Scan(1, persistence.Range{})
	same(t, "scanning", err, nil)
	return records
}

// FuzzLoad changes one stored record behind the store's checksums, as a bug or a faulty repair might. It holds that the
// group is then reported as damaged, or else loads and serves its clients with no actor failing.
func FuzzLoad(f *testing.F) {
	for record := range uint8(48) {
		f.Add(record, record/4, []byte{0x7f}, false)
	}
	f.Add(uint8(0), uint8(3), []byte{}, true)
	var records persistence.Batch
	f.Fuzz(func(t *testing.T, record, at uint8, noise []byte, cut bool) {
		if records == nil {
			records = busyGroup(t)
		}
		changed := slices.Clone(records)
		e := &changed[int(record)%len(changed)]
		start := int(at) % len(e.Value)
		if e.Value = bytes.Clone(e.Value); cut {
			e.Value = append(e.Value[:start+1], noise...)
		} else {
			copy(e.Value[start:], noise)
		}
		t.Logf("%q is now %q", e.Key, e.Value)
		stored := func() *memstore.State {
			s := memstore.NewState()
			same(t, "storing", s.Apply([]commit.Write{{Group: 1, Batch: changed}}, commit.Mark{Applied: 1}), nil)
			return s
		}
		h := seeded.New(1)
		trial := NewBroker(Options{Host: h, Store: memstore.Open(h, stored()), Log: zap.NewNop(), Supervisor: supervisor.Start(h, zap.NewNop()).Groups})
		if _, err := trial.OpenGroup("g", 1, Settings{}); errors.Is(err, persistence.ErrDamaged) {
			return
		}
		w := &world{T: t, state: stored()}
		w.restart()
		w.host.Run(3 * time.Second)
		w.checkFailures()
		p := w.anonymous()
		readers := []*reader{p.read("q"), p.read("out"), p.read("ActiveMQ.DLQ"), p.read("topic://t.>")}
		if d, err := w.dial(device("d0")); err == nil {
			if w.settle(); d.closedBy == nil {
				readers = append(readers, d.feed())
			}
		}
		p.ask("x", commitPrepared)
		p.send("topic://t.b", "new")
		for _, r := range readers {
			r.ackAll()
		}
		w.checkFailures()
		fresh := p.read("fresh")
		p.send("fresh", "works")
		fresh.expect("works")
	})
}
