package actors

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"actormq/actors/backlog"
	"actormq/actors/mail"
	"actormq/internal/host/seeded"
	"actormq/internal/message"
	"actormq/internal/selector"
	"actormq/persistence"
	"actormq/persistence/keys"
	"actormq/persistence/memstore"
	"actormq/supervisor"
)

// world is one group on a seeded host. The test's own goroutine stands in for every connector.
type world struct {
	*testing.T
	host     *seeded.Host
	state    *memstore.State
	store    *memstore.Store
	tree     *supervisor.Tree
	group    *Group
	settings Settings
	logs     *observer.ObservedLogs
	runs     uint64
	broker   *Broker
	mayFail  bool // the test breaks the disk
}

func newWorld(t *testing.T, seed uint64, settings Settings) *world {
	w := &world{T: t, state: memstore.NewState(), settings: settings, runs: seed << 8}
	w.restart()
	t.Cleanup(w.checkFailures)
	return w
}

// restart is a crash of the whole broker: what was not synced is lost.
func (w *world) restart() {
	var elapsed time.Duration
	if w.host != nil {
		w.checkFailures()
		elapsed = w.host.Now().Sub(seeded.Epoch) + time.Second
	}
	w.runs++
	w.host = seeded.New(w.runs)
	w.host.Run(elapsed)
	core, logs := observer.New(zap.WarnLevel)
	w.logs, w.store, w.tree = logs, memstore.Open(w.host, w.state), supervisor.Start(w.host, zap.New(core))
	w.broker = NewBroker(Options{Host: w.host, Store: w.store, Log: zap.New(core), Supervisor: w.tree.Groups, DebugFaults: true})
	var err error
	if w.group, err = w.broker.OpenGroup("g", 1, w.settings); err != nil {
		w.Fatal(err)
	}
	w.settle()
}

// checkFailures fails on any panic that the test did not ask for.
func (w *world) checkFailures() {
	for _, line := range w.logs.FilterFieldKey("stack").All() {
		if fields := line.ContextMap(); !strings.HasPrefix(fields["cause"].(string), "crashed on") && !w.mayFail {
			w.Fatalf("%s failed: %s\n%s", fields["path"], fields["cause"], fields["stack"])
		}
	}
}

// settle lets all finish that waits for no timer of a client's or an operator's choosing.
func (w *world) settle() { w.host.Run(100 * time.Millisecond) }

func (w *world) stored(kind keys.Kind) []persistence.Entry {
	entries, err := w.state.Scan(1, persistence.Range{Prefix: keys.Of(kind)})
	if err != nil {
		w.Fatal(err)
	}
	return entries
}

// audit holds the counts to what the store really has.
func (w *world) audit() {
	w.Helper()
	w.host.Run(5 * time.Second)
	g := w.group
	counts, references := map[uint64]int64{}, map[uint64]int64{}
	total := g.retainedBytes + g.counters.scheduledBytes
	var last []byte
	for _, record := range w.stored(keys.Message) {
		if len(record.Key) > keys.MessageKeyBytes {
			if !bytes.HasPrefix(record.Key, last) || last == nil {
				w.Fatalf("a delivery count has outlived its message: %x", record.Key)
			}
			continue
		}
		e := readEntry(0, record.Value)
		counts[keys.Number(record.Key, 0)]++
		references[e.Shared]++
		total, last = total+e.DiskBytes(), record.Key
	}
	for id, count := range counts {
		if g.boxes[id] == nil {
			w.Fatalf("%d messages of the deleted box %d are still stored", count, id)
		}
	}
	for id, b := range g.boxes {
		if total += b.names.disk; b.totals.count != counts[id] {
			w.Fatalf("%s counts %d messages, and has %d", b, b.totals.count, counts[id])
		}
		if b.subscriber != nil {
			for _, f := range b.subscriber.filters {
				total += b.subscriber.costOf(&f.Filter).disk
			}
		}
	}
	var reserved int64
	for _, b := range g.branches {
		total, reserved = total+b.storedBytes, reserved+b.room.diskBytes
	}
	delete(references, 0)
	for _, record := range w.stored(keys.References) {
		var count, size int64
		readInts(newRecordReader(record.Value), &count, &size)
		same(w, "the references to a shared message", count, references[keys.Number(record.Key, 0)])
		total += size
	}
	same(w, "shared messages", len(w.stored(keys.Shared)), len(references))
	same(w, "counts of references", len(w.stored(keys.References)), len(references))
	same(w, "unfinished work", len(w.stored(keys.ReferenceLog))+len(w.stored(keys.FanOut)), 0)
	same(w, "the group's bytes on disk", g.diskBytes, total)
	same(w, "reserved bytes", g.reservedBytes, reserved)
	same(w, "work in progress", g.writingWork, 0)
}

// peer is a connection with no protocol.
type peer struct {
	*Client
	w         *world
	ref       *mail.Ref
	greeting  *Welcome
	closedBy  error
	congested bool
	confirmed []string
	refused   []error
}

type peerActor struct{ *peer }

func (peerActor) Start()                  {}
func (a peerActor) Receive(l mail.Letter) { a.Client.Receive(l) }
func (a peerActor) Flush()                { a.Client.Flush() }

func (p *peer) Congested() bool { return p.congested }
func (p *peer) Close(cause error) {
	p.closedBy = cause
	p.Client.Close(cause)
	p.poke()
}

// poke has the peer's actor flush what the test has done.
func (p *peer) poke() { p.ref.Send(&nudge{}) }

func (w *world) dial(login Login) (*peer, error) {
	p := &peer{w: w}
	p.ref = w.tree.Connections.Child("connection", "", "peer", func() mail.Behavior { return peerActor{p} })
	var err error
	p.Client, err = w.group.Connect(p.ref, p, login, func(greeting Welcome, err error) {
		if p.greeting = &greeting; err != nil {
			p.Close(err)
		}
	})
	return p, err
}

func (w *world) connect(login Login) *peer {
	w.Helper()
	p, err := w.dial(login)
	if w.settle(); err != nil || p.greeting == nil || p.closedBy != nil {
		w.Fatalf("the login failed: %v, %v", err, p.closedBy)
	}
	return p
}

// refusal returns why a login fails, at once or later, or nil.
func (w *world) refusal(login Login) error {
	p, err := w.dial(login)
	w.host.Run(2 * time.Second)
	return cmp.Or(err, p.closedBy)
}

// reloaded waits for a failed group's successor.
func (w *world) reloaded() {
	w.Helper()
	w.host.Run(time.Second)
	failed := w.group
	if w.group = w.broker.Group("g"); w.group == nil || w.group == failed {
		w.Fatalf("the group was not loaded again: %v", w.broker.Outages())
	}
}

// sessions leaves stored sessions d0, d1 and so on with these filters, and offline.
func (w *world) sessions(count int, filters ...string) {
	var peers []*peer
	for i := range count {
		p, _ := w.dial(device(fmt.Sprint("d", i)))
		peers = append(peers, p)
	}
	w.settle()
	for _, p := range peers {
		p.feed(filters...)
		p.Close(nil)
	}
	w.settle()
}

// pending is the number of messages at an address.
func (w *world) pending(address string) int64 {
	if b, err := w.group.boxAt(address); err == nil {
		return b.totals.count
	}
	return 0
}

func (w *world) removed(reason backlog.Reason) int64 { return w.group.counters.removed[reason] }

func (w *world) anonymous() *peer { return w.connect(Login{}) }

func device(id string) Login { return Login{ClientID: id, Session: &SessionOptions{Expiry: Forever}} }

func to(text string) message.Destination { return message.ParseDestination(text, message.Queue) }

// text makes a persistent message. Properties are given as name, value, name, value.
func text(destination, body string, properties ...string) *message.Message {
	m := &message.Message{To: to(destination), Body: []byte(body), Persistent: true, QoS: 1, Priority: message.DefaultPriority}
	for pair := range slices.Chunk(properties, 2) {
		m.Edit().Properties.Set(pair[0], message.StringValue(pair[1]))
	}
	return m
}

// post sends without waiting.
func (p *peer) post(messages ...*message.Message) {
	for _, m := range messages {
		p.Publish(Send{Msg: m, Done: p.outcome(string(m.Body))})
	}
	p.poke()
}

func (p *peer) outcome(name string) func(error) {
	return func(err error) {
		if err != nil {
			p.refused = append(p.refused, err)
		} else {
			p.confirmed = append(p.confirmed, name)
		}
	}
}

func (p *peer) send(destination string, bodies ...string) {
	for _, body := range bodies {
		p.post(text(destination, body))
	}
	p.w.settle()
}

// reader is a consumer that holds all that it gets.
type reader struct {
	*Consumer
	peer *peer
	got  []Delivery
	seen int
}

func from(destination string) []Filter { return []Filter{{To: to(destination), QoS: 2}} }

func where(destination, condition string) []Filter {
	parsed, err := selector.Parse(condition, selector.Options{})
	if err != nil {
		panic(err)
	}
	return []Filter{{To: to(destination), Selector: parsed}}
}

func (p *peer) open(spec Subscription) *reader {
	p.w.Helper()
	r := &reader{peer: p}
	if spec.Prefetch == 0 {
		spec.Prefetch = 1000
	}
	spec.Prefetch = max(spec.Prefetch, 0)
	spec.Deliver = func(d *Delivery) Answer {
		r.got = append(r.got, *d)
		return Held
	}
	var err error
	if r.Consumer, err = p.Subscribe(spec); err != nil {
		p.w.Fatal(err)
	}
	p.poke()
	return r
}

func (p *peer) read(destination string) *reader {
	return p.open(Subscription{Filters: from(destination)})
}

func (p *peer) feed(filters ...string) *reader {
	r := p.open(Subscription{Session: true})
	for _, filter := range filters {
		if err := r.Add(from(filter)[0], RetainedAlways); err != nil {
			p.w.Fatal(err)
		}
	}
	return r
}

// expect checks what has come since it was last called. A repeat is written with a "+".
func (r *reader) expect(want ...string) *reader {
	r.peer.w.Helper()
	r.peer.poke()
	r.peer.w.settle()
	var got []string
	for _, d := range r.got[r.seen:] {
		got = append(got, string(d.Msg.Body)+strings.Repeat("+", d.Earlier))
	}
	if r.seen = len(r.got); !slices.Equal(got, want) {
		r.peer.w.Fatalf("got %d messages, want %d:\n%.300s\n%.300s", len(got), len(want), fmt.Sprintf("%.12q", got), fmt.Sprintf("%.12q", want))
	}
	return r
}

func (r *reader) ackAll() {
	r.Ack(Through(AllSeen))
	r.peer.poke()
	r.peer.w.settle()
}

func numbers(count int, padding int) (bodies []string) {
	for i := range count {
		bodies = append(bodies, fmt.Sprint(i)+strings.Repeat(" ", padding))
	}
	return bodies
}

func same[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}
