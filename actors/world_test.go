package actors

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"actormq/actors/backlog"
	"actormq/actors/internal/memory"
	"actormq/actors/internal/state"
	"actormq/actors/mail"
	"actormq/internal/base/host"
	"actormq/internal/base/host/seeded"
	"actormq/internal/base/message"
	"actormq/internal/base/selector"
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
	// waiting, unless it is nil, lets the test make an operator's blocking calls. It runs before each task that they wait for.
	waiting func()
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
	var h host.Host = w.host
	if w.waiting != nil {
		h = operated{w.host, w}
	}
	w.broker = NewBroker(Options{Host: h, Store: w.store, Log: zap.New(core), Supervisor: w.tree.Groups, DebugFaults: true})
	if w.runs>>8%2 == 1 { // with an odd seed, the group is like a large one
		w.broker.shared.EagerActors = 0
	}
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

// What the docs say of stored sizes and of the limits on memory.
const (
	stubBytes       = 48
	largeBytes      = 256 << 10
	overdraftBytes  = 4 << 20
	overflowAtBytes = 4 << 20
)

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
	if differences, err := w.group.Audit(); err != nil || differences != nil {
		w.Fatalf("the audit: %v\n%s", err, strings.Join(differences, "\n"))
	}
}

func (w *world) counts() (counts state.Counts) {
	w.group.state.View(func(v state.View) { counts = v.Counts() })
	return counts
}

func (w *world) memoryFor(use memory.Use) int64 { return w.group.state.Memory.UsedFor(use) }

type queueView struct {
	state.QueueStatus
	name  string
	queue *state.Queue
}

func (w *world) queues() map[uint64]queueView {
	all := map[uint64]queueView{}
	w.group.state.Queues().Each(func(v state.View, _ uint64, q *state.Queue) {
		all[q.ID] = queueView{q.Status(v), q.String(), q}
	})
	return all
}

// queueAt returns nothing if there is no queue at the address.
func (w *world) queueAt(address string) (found queueView) {
	w.group.state.View(func(v state.View) {
		if q, err := v.QueueAt(address); err == nil {
			found = queueView{q.Status(v), q.String(), q}
		}
	})
	return found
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
func (p *peer) Throttle()       {}
func (p *peer) Close(cause error) {
	p.closedBy = cause
	p.Client.Close(cause)
	p.poke()
}

// poke has the peer's actor flush what the test has done.
func (p *peer) poke() { p.ref.Send(&state.Nudge{}) }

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

func (w *world) pending(address string) int64 { return w.queueAt(address).Count }

func (w *world) removed(reason backlog.Reason) int64 { return w.counts().Removed[reason] }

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
	// skips picks the deliveries that its protocol cannot carry.
	skips func(*Delivery) bool
	seen  int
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
		if r.skips != nil && r.skips(d) {
			return Skipped
		}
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
