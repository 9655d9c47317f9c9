package actors

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/zap"

	"actormq/actors/backlog"
	"actormq/actors/internal/queue"
	"actormq/actors/internal/state"
	"actormq/actors/internal/trace"
	"actormq/actors/mail"
	"actormq/internal/base/host"
	"actormq/internal/base/message"
	"actormq/persistence"
	"actormq/persistence/keys"
	"actormq/persistence/memstore"
	"actormq/supervisor"
)

// desk is one group on real goroutines, since an operator's calls block.
type desk struct {
	testing.TB
	*Group
	tree *supervisor.Tree
}

func newDesk(t testing.TB, store persistence.Store, noTrace bool) *desk {
	d := &desk{TB: t, tree: supervisor.Start(host.Real{}, zap.NewNop())}
	t.Cleanup(d.tree.Stop)
	var err error
	d.Group, err = NewBroker(Options{Host: host.Real{}, Store: store, Log: zap.NewNop(), Supervisor: d.tree.Groups, NoTrace: noTrace}).OpenGroup("g", 1, Settings{})
	d.check(err)
	return d
}

func inMemory() *memstore.Store { return memstore.New(host.Real{}) }

func (d *desk) check(err error) {
	d.Helper()
	if err != nil {
		d.Fatal(err)
	}
}

func (d *desk) await(start func(done func(error))) {
	outcome := make(chan error, 1)
	start(func(err error) { outcome <- err })
	d.check(<-outcome)
}

var lastPair atomic.Int64

// fill sends count messages as one producer, and returns them once they are stored.
func (d *desk) fill(count int, build func(i int) *message.Message) (sent []*message.Message) {
	from := d.state.NewProducer("filler")
	for len(sent) < count {
		var sends []state.Send
		for len(sends) < 1000 && len(sent) < count {
			m := build(len(sent))
			from.AssignID(m, d.state.Now())
			sends, sent = append(sends, state.Send{Msg: m}), append(sent, m)
		}
		d.await(func(done func(error)) { from.Post(append(sends, state.Send{Done: done})...) })
	}
	return sent
}

func allTo(destination string) func(int) *message.Message {
	return func(int) *message.Message { return text(destination, "x") }
}

func (d *desk) fates(query TraceQuery) string {
	query.Limit = 10
	answer, err := d.Trace(d.Context(), query, time.Now().Add(time.Minute))
	d.check(err)
	var all []string
	for _, story := range answer.Items {
		for _, fate := range story.Fates {
			all = append(all, fate.State+": "+fate.Detail)
		}
	}
	return strings.Join(all, "; ")
}

func (d *desk) removalRecords() int {
	records, err := d.state.Store.Scan(persistence.Range{Prefix: keys.Of(keys.Removal)})
	d.check(err)
	return len(records)
}

func TestViewsAnswerWhileAnActorIsStuck(t *testing.T) {
	d := newDesk(t, inMemory(), false)
	sent := d.fill(3, allTo("q"))
	stuck, freed := make(chan struct{}), make(chan struct{})
	defer close(freed)
	var q *state.Queue
	d.state.View(func(v state.View) { q = v.Destination(to("q")) })
	q.Ref.Send(&queue.Task{Queue: q, Job: backlog.Job{Visit: func(*backlog.Entry, bool) (backlog.Reason, backlog.Next) {
		close(stuck)
		<-freed
		return backlog.Kept, backlog.Finish
	}}})
	<-stuck

	info, err := d.Backlog("q")
	d.check(err)
	page, err := d.Browse(t.Context(), "q", "", nil, 10)
	d.check(err)
	node, err := d.tree.Inspect(supervisor.Query{Path: "/groups/g/queues/q"})
	d.check(err)
	same(t, "the views", fmt.Sprintln(info.Pending, len(page.Messages), node.State), "3 3 busy\n")
	same(t, "the trace", d.fates(TraceQuery{ID: sent[1].PublicID()}), "waiting: it is stored, and has not been acknowledged")

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = d.Purge(ctx, "q", "someone")
	same(t, "an action gives up with its request", err, context.Canceled)
}

func TestAWaitingMessageIsFoundAfterItHasLeftTheWindow(t *testing.T) {
	d := newDesk(t, inMemory(), false)
	m := text("q", "x")
	m.Edit().SenderID, m.Edit().CorrelationID = "their-id", "job-7"
	d.check(d.Send(t.Context(), "someone", m))
	d.fill(trace.MaxSends, allTo("topic://noise"))
	for _, query := range []TraceQuery{{ID: "their-id"}, {ID: m.ID.String()}, {CorrelationID: "job-7"}, {Destination: "q"}} {
		same(t, fmt.Sprint(query), d.fates(query), "waiting: it is stored, and has not been acknowledged")
	}
}

func TestALargePurgeCanBeLookedUpAndSparesOtherRecords(t *testing.T) {
	store := inMemory()
	d := newDesk(t, store, false)
	whole := d.fill(1500, allTo("q"))
	// This sender's ids have gaps, and the last senders are too many to tell apart.
	gapped := d.fill(3000, func(i int) *message.Message { return text([]string{"q", "other"}[i%2], "x") })
	strays := d.fill(1200, func(i int) *message.Message {
		m := text("q", "x")
		m.Edit().SenderID = fmt.Sprintf("ID:sender-%d:1", i)
		return m
	})
	result, err := d.Purge(t.Context(), "q", "ada")
	d.check(err)
	same(t, "purged", result.Count, 4200)
	same(t, "records", d.removalRecords(), 3001)

	d = newDesk(t, store.Crash(), false)
	for m, want := range map[*message.Message]string{
		whole[0]:     "purged: ada purged it",
		whole[1200]:  "purged: ada purged it (500 messages in all)",
		gapped[2]:    "purged: ada purged it",
		gapped[2500]: "unknown: its id lies in a range, with gaps, of which the record says: ada purged it (502 messages in all)",
		gapped[2501]: "waiting: it is stored, and has not been acknowledged",
		strays[999]:  "purged: ada purged it",
	} {
		same(t, m.PublicID(), d.fates(TraceQuery{ID: m.PublicID()}), want)
	}
	answer, err := d.Trace(t.Context(), TraceQuery{Destination: "q", Limit: 5000}, time.Now().Add(time.Minute))
	d.check(err)
	var told int64
	for _, story := range answer.Items {
		told += story.Count
	}
	same(t, "every message is accounted for", told, 4200)
}

func TestAMoveIsWholeOrNotAtAllInACrash(t *testing.T) {
	store := inMemory()
	d := newDesk(t, store, false)
	const count = 3000 // several batches
	d.fill(count, allTo("from"))
	d.check(d.CreateQueue(t.Context(), "to"))
	go func() { _, _ = d.Move(t.Context(), "from", "ada", Choice{All: true}, to("to")) }() // the crash ends it
	for info, _ := d.QueueFigures("to"); info.Pending < count/2; info, _ = d.QueueFigures("to") {
		d.await(d.state.Barrier)
	}
	after := newDesk(t, store.Crash(), false)
	var serials []uint64
	for _, queue := range []string{"to", "from"} {
		page, err := after.Browse(t.Context(), queue, "", nil, count)
		d.check(err)
		same(t, queue+" counts what it has", page.Total, int64(len(page.Messages)))
		for _, stored := range page.Messages {
			serials = append(serials, stored.Msg.ID.Sequence)
		}
	}
	same(t, "each once, in order", slices.IsSorted(serials) && len(slices.Compact(slices.Clone(serials))) == count && len(serials) == count, true)
}

// pair is a connection that sends to its own queue and acknowledges what comes, a window at a time.
type pair struct {
	client     *Client
	consumer   *Consumer
	to         message.Destination
	left, open int
	last       Tag
	start      func()
	finished   func()
}

func (p *pair) Start()                     { p.start() }
func (p *pair) Receive(letter mail.Letter) { p.client.Receive(letter) }
func (p *pair) Congested() bool            { return false }
func (p *pair) Close(cause error)          { panic(cause) }

var benchBody = make([]byte, 256)

func (p *pair) Flush() {
	if p.client.Flush(); p.consumer == nil {
		return
	}
	p.consumer.Ack(Through(p.last))
	for ; p.open < 100 && p.left > 0; p.open, p.left = p.open+1, p.left-1 {
		p.client.Publish(Send{Msg: &message.Message{To: p.to, Body: benchBody, Persistent: true}})
	}
	if p.client.Flush(); p.left == 0 && p.open == 0 {
		p.finished()
	}
}

// pass times how long some pairs take for count messages each.
func (d *desk) pass(pairs, count int) time.Duration {
	var running sync.WaitGroup
	began := time.Now()
	for range pairs {
		running.Add(1)
		p := &pair{to: to(fmt.Sprint("q", lastPair.Add(1))), left: count, finished: sync.OnceFunc(running.Done)}
		ref := d.tree.Connections.Child("connection", "", "pair", func() mail.Behavior { return p })
		p.start = func() {
			p.client, _ = d.Connect(ref, p, Login{}, func(Welcome, error) {
				p.consumer, _ = p.client.Subscribe(Subscription{Filters: []Filter{{To: p.to}}, Prefetch: 1000, Deliver: func(d *Delivery) Answer {
					p.open, p.last = p.open-1, d.Tag
					return Held
				}})
			})
		}
		ref.Wake()
	}
	running.Wait()
	return time.Since(began)
}

// BenchmarkTraceCost reports the time with the trace over the time without, as the median of rounds that alternate.
// There is no socket, codec or disk, so a real broker pays less.
func BenchmarkTraceCost(b *testing.B) {
	const pairs, count = 4, 5000
	traced, untraced := newDesk(b, inMemory(), false), newDesk(b, inMemory(), true)
	var ratios, extra []float64
	for b.Loop() {
		with, without := traced.pass(pairs, count), untraced.pass(pairs, count)
		without, with = without+untraced.pass(pairs, count), with+traced.pass(pairs, count)
		ratios, extra = append(ratios, float64(with)/float64(without)), append(extra, float64(with-without)/(2*pairs*count))
	}
	slices.Sort(ratios)
	slices.Sort(extra)
	b.ReportMetric(ratios[len(ratios)/2], "traced/untraced")
	b.ReportMetric(extra[len(extra)/2], "extra-ns/message")
}

func TestWhatABrowseListsIsWhatIsActedOn(t *testing.T) {
	d := newDesk(t, inMemory(), false)
	d.fill(6, func(i int) *message.Message { return text("q", fmt.Sprint(i)) })
	receiver, err := d.Receive(d.Context(), d.tree.Connections, Login{}, Filter{To: to("q")}, 0)
	d.check(err)
	<-receiver.Deliveries
	receiver.Close()
	const condition = "JMSXDeliveryCount > 1"
	filter, err := ParseSelector(condition)
	d.check(err)
	for listed := 0; listed == 0; runtime.Gosched() { // until the queue has stored the return
		page, err := d.Browse(d.Context(), "q", "", filter, 10)
		d.check(err)
		listed = len(page.Messages)
	}
	result, err := d.DeleteMessages(d.Context(), "q", "op", Choice{Selector: condition})
	d.check(err)
	same(t, "deleted", result.Count, 1)
}

func TestAMoveKeepsTheListedOrder(t *testing.T) {
	d := newDesk(t, inMemory(), false)
	d.Configure(Settings{Policies: []Policy{{Queue: "from", Prioritize: true}, {Queue: "to", MaxCount: 4}}})
	d.fill(6, func(i int) *message.Message {
		m := text("from", fmt.Sprint(i))
		m.Priority = uint8(i % 3)
		return m
	})
	result, err := d.Move(d.Context(), "from", "op", Choice{All: true}, to("to"))
	d.check(err)
	page, err := d.Browse(d.Context(), "to", "", nil, 10)
	d.check(err)
	var order []byte
	for _, stored := range page.Messages {
		order = append(order, stored.Msg.Body...)
	}
	same(t, "moved, and left at the limit", fmt.Sprint(string(order), " ", result.Skipped), "2514 2")
}

func TestAMoveToALongerNameMeetsTheDiskQuota(t *testing.T) {
	d := newDesk(t, inMemory(), false)
	d.fill(3, func(int) *message.Message { return text("from", "x") })
	quota := d.QuotaUse().DiskBytes.Used + 150
	d.Configure(Settings{Quota: Quota{DiskBytes: quota}})
	result, err := d.Move(d.Context(), "from", "op", Choice{All: true}, to(strings.Repeat("n", 100)))
	d.check(err)
	same(t, "left where they were", result.Skipped, 2)
	same(t, "within the quota", d.QuotaUse().DiskBytes.Used <= quota, true)
}

func TestAPurgeNamesTheDamageThatStopsIt(t *testing.T) {
	store := inMemory()
	d := newDesk(t, store, false)
	d.fill(3, allTo("q"))
	records, err := d.state.Store.Scan(persistence.Range{Prefix: keys.Of(keys.Message)})
	d.check(err)
	store.Damage(1, records[1].Key)
	if _, err = d.Purge(d.Context(), "q", "op"); !errors.Is(err, persistence.ErrDamaged) {
		t.Fatalf("got %v", err)
	}
}

func TestASearchThatStopsSaysSo(t *testing.T) {
	const atOnce = 200_000
	d := newDesk(t, inMemory(), true)
	d.fill(atOnce, allTo("q"))
	d.fill(2, func(int) *message.Message { return text("q", "x", "wanted", "yes") })
	choice := Choice{Selector: "wanted = 'yes'"}
	page := answered(d.Browse(t.Context(), "q", "", answered(ParseSelector(choice.Selector)), 10))
	same(t, "the page", fmt.Sprint(len(page.Messages), page.StoppedAfter, page.Next != ""), "0 200000 true")

	first := answered(d.CountMessages(t.Context(), "q", "", choice))
	d.fill(1, func(int) *message.Message { return text("q", "late", "wanted", "yes") })
	choice.Through = first.Through
	rest := answered(d.CountMessages(t.Context(), "q", first.Next, choice))
	same(t, "the parts of the count", fmt.Sprint(first.Count, first.Looked, rest.Count, rest.Next == ""), "0 200000 2 true")
}
