package actors

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"

	"actormq/actors/internal/record"
	"actormq/internal/base/host/seeded"
	"actormq/internal/base/message"
	"actormq/persistence"
	"actormq/persistence/keys"
	"actormq/persistence/memstore"
)

// stepping runs the host's tasks while the test's goroutine waits.
type stepping struct{ *seeded.Host }

func (h stepping) Spawn(work func()) { h.Go(work) }

func (h stepping) Await(ready func() bool) {
	for !ready() {
		h.Run(time.Millisecond)
	}
}

// offline stops the world's group, and runs an import or its undoing.
func (w *world) offline(work func(ImportTarget) error) error {
	w.host = seeded.New(w.runs)
	w.store = memstore.Open(w.host, w.state)
	defer w.settle()
	return work(ImportTarget{Host: stepping{w.host}, Store: w.store, Group: 1, Settings: w.settings})
}

var errCut = errors.New("interrupted")

// bulkyOrders are enough for several batches.
var bulkyOrders = numbers(12, 200<<10)

// oldBroker imports a little of everything, and stops after so many of its steps, unless that is negative.
func oldBroker(source byte, steps int) func(ImportTarget) error {
	return func(target ImportTarget) error {
		into, err := BeginImport(target, ImportPlan{Source: record.Fingerprint{source}, Xids: []string{"x"}, Queues: []ImportedQueue{
			{Name: "orders"}, {Name: "Consumer.A.VirtualTopic.t"}, {Name: "copies"},
			{ClientID: "app", Name: "durable", Filters: from("topic://VirtualTopic.t")},
			{ClientID: "meter", Filters: []Filter{{To: to("topic://VirtualTopic.>"), QoS: 1, MQTT: true}}},
		}})
		if err != nil {
			return err
		}
		state := text("topic://state", "retained")
		state.Retain = true
		all := []func() error{
			func() error {
				return into.Branch("x", []*message.Message{
					text("orders", "prepared"), text("copies", "prepared"), text("Consumer.A.VirtualTopic.t", "prepared"), text("topic://VirtualTopic.t", "prepared"),
				})
			},
			func() error {
				return into.Message(ImportedMessage{Msg: text("orders", "held"), Copies: []ImportedCopy{{HeldBy: "x"}}})
			},
			func() error {
				return into.Message(ImportedMessage{Msg: text("topic://VirtualTopic.t", sharedBody), Copies: []ImportedCopy{{Queue: 3, QoS: 1}, {Queue: 4, QoS: 1}}})
			},
			func() error { return into.Retained(state) },
			func() error {
				return into.Job(text("later", "due"), ImportedTiming{Due: seeded.Epoch.Add(time.Hour).UnixMilli(), Period: 60_000, Repeat: 1})
			},
		}
		for _, body := range bulkyOrders {
			all = append(all, func() error {
				return into.Message(ImportedMessage{Msg: text("orders", body), Copies: []ImportedCopy{{}}})
			})
		}
		for n, step := range all {
			if n == steps {
				return errCut
			} else if err := step(); err != nil {
				return err
			}
		}
		return into.Finish()
	}
}

var sharedBody = strings.Repeat("shared", 2000)

// importWorld has a route that would copy each order, and a queue that has been used before.
func importWorld(t *testing.T) *world {
	w := newWorld(t, 1, Settings{Routes: []Route{{From: to("orders"), To: []message.Destination{to("copies")}}}})
	p := w.anonymous()
	p.send("copies", "used")
	p.read("copies").expect("used").ackAll()
	p.Close(nil)
	w.host.Run(5 * time.Second)
	return w
}

func (w *world) expectOldBroker() {
	w.Helper()
	w.restart()
	w.audit()
	p := w.anonymous()
	orders, copies, virtual := p.read("orders").expect(bulkyOrders...), p.read("copies").expect(), p.read("Consumer.A.VirtualTopic.t").expect()
	durable := w.connect(Login{ClientID: "app"}).open(Subscription{Name: "durable", Durable: true, Filters: from("topic://VirtualTopic.t")}).expect(sharedBody)
	meter := w.connect(device("meter")).feed().expect(sharedBody)
	w.connect(device("new")).feed("topic://state").expect("retained")

	p.must("x", commitPrepared)
	for _, r := range []*reader{orders, copies, virtual, durable, meter} {
		r.expect("prepared").ackAll()
	}
	same(w, "what is left of the orders", w.pending("queue://orders"), 0)
	later := p.read("later").expect()
	w.host.Run(2 * time.Hour)
	later.expect("due", "due").ackAll()
	w.audit()
}

func TestAnImportPlacesEachCopyOnce(t *testing.T) {
	w := importWorld(t)
	same(t, "the import", w.offline(oldBroker(1, -1)), nil)
	same(t, "a repeat", w.offline(oldBroker(1, -1)), ErrImported)
	other := w.offline(oldBroker(2, -1))
	same(t, fmt.Sprint(other), errors.Is(other, ErrImportConflict) && says(other, "queue://orders is not empty"), true)
	w.expectOldBroker()
}

func (w *world) records() map[string]string {
	entries, err := w.state.Scan(1, persistence.Range{})
	same(w, "the scan", err, nil)
	all := make(map[string]string)
	for _, e := range entries {
		all[string(e.Key)] = string(e.Value)
	}
	return all
}

func TestAnInterruptedImportIsNotServedUntilItIsFinishedOrUndone(t *testing.T) {
	for _, steps := range []int{8, 12, 16} {
		for _, then := range []string{"again", "another source", "undo"} {
			w := importWorld(t)
			before := w.records()
			same(t, "the import", w.offline(oldBroker(1, steps)), errCut)
			_, err := NewBroker(Options{Host: w.host, Store: w.store, Log: zap.NewNop(), Supervisor: w.tree.Groups}).OpenGroup("g", 1, w.settings)
			same(t, fmt.Sprint("loading: ", err), errors.Is(err, ErrHalfImported), true)
			switch then {
			case "again":
				same(t, then, w.offline(oldBroker(1, -1)), nil)
				w.expectOldBroker()
			case "another source":
				same(t, then, w.offline(oldBroker(2, -1)), nil)
				w.expectOldBroker()
			case "undo":
				same(t, then, w.offline(func(target ImportTarget) error { _, err := UndoImport(target); return err }), nil)
				same(t, "the records are as before", maps.Equal(w.records(), before), true)
			}
		}
	}
}

func TestAnImportStopsAtAFullDiskAndGoesOn(t *testing.T) {
	w := importWorld(t)
	w.state.SetCapacity(1 << 20)
	err := w.offline(oldBroker(1, -1))
	same(t, fmt.Sprint(err), errors.Is(err, persistence.ErrFull) && len(w.stored(keys.Message)) > 0, true)
	w.state.SetCapacity(1 << 30)
	same(t, "with room", w.offline(oldBroker(1, -1)), nil)
	w.expectOldBroker()
}
