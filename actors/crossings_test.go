package actors

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"actormq/actors/backlog"
	"actormq/actors/internal/memory"
	"actormq/actors/internal/record"
	"actormq/internal/base/message"
	"actormq/persistence"
	"actormq/persistence/keys"
)

func (w *world) neighbour(settings Settings) *peer {
	own := w.group
	defer func() { w.group = own }()
	var err error
	w.group, err = w.broker.OpenGroup("other", 2, settings)
	same(w, "opening a group", err, nil)
	return w.anonymous()
}

// fallBehind leaves a plain subscriber with a megabyte or two on disk.
func (w *world) fallBehind() {
	stalled, p := w.anonymous().read("topic://dash"), w.anonymous()
	stalled.peer.congested = true
	for _, body := range numbers(60, 100_000) {
		p.send("topic://dash", body)
	}
}

func TestOverflowTakesNoRoomButItsOwn(t *testing.T) {
	w := newWorld(t, 1, Settings{})
	w.store.SetCapacity(1 << 30)
	neighbour := w.neighbour(Settings{WhenFull: Refuse})
	w.fallBehind()
	w.anonymous().send("unrelated", numbers(1000, 0)...)
	neighbour.send("q", strings.Repeat("x", 4<<20))
	same(t, "dropped on an empty disk", w.removed(backlog.OverLimit), 0)
	same(t, "the neighbour's refusals", fmt.Sprint(neighbour.refused), "[]")
}

func TestASendThatCanNeverFitDropsNoOverflow(t *testing.T) {
	w := newWorld(t, 1, Settings{Quota: Quota{DiskBytes: 4 << 20}})
	w.fallBehind()
	p := w.anonymous()
	p.send("q", strings.Repeat("x", 5<<20))
	same(t, "refused", len(p.refused), 1)
	same(t, "dropped", w.removed(backlog.OverLimit), 0)
}

func TestScheduledMessagesThatFillTheRoomAreDelivered(t *testing.T) {
	for name, c := range map[string]struct {
		quota, capacity int64
		to              string
		repeats, copies int
	}{
		"a broadcast at the quota": {100_000, 0, "topic://t", 0, 5},
		"a repeat at the quota":    {100_000, 0, "q", 1, 2},
		"a full disk":              {0, 100_000, "q", 0, 1},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1, Settings{Quota: Quota{DiskBytes: c.quota}})
			readers, p := []*reader{w.anonymous().read("q")}, w.anonymous()
			for i := range 5 {
				readers = append(readers, w.connect(device(fmt.Sprint("d", i))).feed("topic://t"))
			}
			if c.capacity > 0 {
				w.store.SetCapacity(c.capacity)
			}
			for sent := 0; sent == len(p.confirmed); sent++ {
				p.post(text(c.to, strings.Repeat("x", 200), message.ScheduledDelay, "60000", message.ScheduledRepeat, fmt.Sprint(c.repeats), message.ScheduledPeriod, "1000"))
				w.settle()
			}
			got := 0
			for range 400 {
				got = 0
				for _, r := range readers {
					r.ackAll()
					got += len(r.got)
				}
			}
			same(t, "deliveries", got, c.copies*len(p.confirmed))
			w.audit()
		})
	}
}

func TestDeadLettersTakeNoMoreRoomThanTheirCopies(t *testing.T) {
	w := newWorld(t, 1, Settings{Quota: Quota{DiskBytes: 1 << 20}})
	p, header := w.anonymous(), strings.Repeat("h", 200_000)
	for i := range 50 {
		p.read(fmt.Sprint("Consumer.", i, ".VirtualTopic.t")).Close(0)
	}
	messages := append(texts("q", numbers(100, 0)), text("topic://VirtualTopic.t", "x", "h", header))
	for _, m := range messages {
		m.Expires = w.group.state.Now() + 1000
	}
	p.post(messages...)
	w.settle()
	before := w.counts().DiskBytes
	w.audit()
	if after := w.counts().DiskBytes; w.pending(DefaultDeadLetterQueue) != 150 || after > before+150*40 {
		t.Fatalf("%d bytes became %d, in %d dead letters", before, after, w.pending(DefaultDeadLetterQueue))
	}
	w.restart()
	r, origins := w.anonymous().read(DefaultDeadLetterQueue), map[string]int{}
	for range 20 {
		r.ackAll()
	}
	for _, d := range r.got {
		head := d.Msg.Head()
		kept, _ := head.Properties.Get("h")
		cause, _ := head.Properties.Get(message.FailureCause)
		_, hadExpiry := head.Properties.Get(message.OriginalExpiration)
		same(t, "the letter", fmt.Sprintln(d.Msg.To.Name, d.Msg.Expires, hadExpiry, cause.Text), "ActiveMQ.DLQ 0 true the message expired\n")
		same(t, "it has the broadcast's header", kept.Text == header, head.Original.Name != "q")
		origins[head.Original.Name]++
	}
	same(t, "origins", fmt.Sprint(len(origins), origins["q"], origins["Consumer.7.VirtualTopic.t"]), "51 100 1")
	w.audit()
}

func TestACompositeSendInStepsMeetsTheQuota(t *testing.T) {
	w := newWorld(t, 1, Settings{Quota: Quota{DiskBytes: 1 << 20}, WhenFull: Refuse})
	w.sessions(2500, "topic://t")
	p, also := w.anonymous(), []message.Destination{to("topic://t")}
	for i := range 200 {
		also = append(also, to(fmt.Sprint("q", i)))
	}
	p.Publish(Send{Msg: text("q", strings.Repeat("x", 200_000)), Also: also, Done: p.outcome("c")})
	p.poke()
	w.audit()
	same(t, "refused", len(p.refused), 1)
}

func TestAFanOutSkipsASessionThatWasReplacedMeanwhile(t *testing.T) {
	w := newWorld(t, 1, smallSteps)
	w.sessions(300, "topic://t")
	last := w.connect(device("last")).feed("topic://t")
	w.settle()
	halfway(w, w.anonymous(), text("topic://t", strings.Repeat("x", 500)))
	same(t, "subscribing again", last.Add(from("topic://t")[0], RetainedNever), nil)
	_, err := w.dial(Login{ClientID: "last", Session: &SessionOptions{Fresh: true}})
	same(t, "starting afresh", err, nil)
	w.settle()
	w.store.ReleaseSyncs()
	w.audit()
}

type hookedStore struct {
	persistence.Store
	hook func()
}

func (s *hookedStore) Fits(bytes int64) error {
	if hook := s.hook; hook != nil {
		s.hook = nil
		hook()
	}
	return s.Store.Fits(bytes)
}

func TestAFanOutOutlastsAChangeOfStepDuringAdmission(t *testing.T) {
	w := newWorld(t, 1, Settings{})
	w.sessions(300, "topic://t")
	for i := range 30 {
		w.connect(device(fmt.Sprint("e", i))).feed("topic://u").peer.Close(nil)
	}
	other, a, b := w.neighbour(Settings{}).Group(), w.anonymous(), w.anonymous()
	store := &hookedStore{Store: w.store}
	w.broker.shared.Memory.Bound, w.broker.shared.Store = 2<<20, store
	a.transact(texts("topic://t", numbers(5, 0))...)
	for len(w.stored(keys.FanOut)) == 0 {
		w.host.Step()
	}
	w.store.HoldSyncs()
	store.hook = func() { other.state.Memory.Add(memory.Queued, 1<<20) }
	b.transact(texts("topic://u", numbers(5, 0))...)
	w.settle()
	w.store.ReleaseSyncs()
	w.audit()
	same(t, "copies", fmt.Sprint(w.pending("session://d299"), w.pending("session://e29")), "5 5")
}

func TestASendThatWaitsForAFanOutGoesBeforeTheNext(t *testing.T) {
	w := newWorld(t, 1, smallSteps)
	w.sessions(100, "topic://t")
	a, b, m := w.anonymous(), w.anonymous(), text("topic://state", "on")
	a.post(texts("topic://t", numbers(200, 0))...)
	for len(w.stored(keys.FanOut)) == 0 {
		w.host.Step()
	}
	m.Retain = true
	for b.post(m); len(b.confirmed) == 0; {
		if !w.host.Step() {
			w.host.Run(time.Millisecond)
		}
	}
	if len(a.confirmed) > 10 {
		t.Fatalf("a retained publish waited for %d fan-outs", len(a.confirmed))
	}
}

func TestANonPersistentFanOutKeepsItsSharedMessageToTheEnd(t *testing.T) {
	w := newWorld(t, 1, smallSteps)
	p := w.anonymous()
	durable := func(name string, filters []Filter) Subscription {
		return Subscription{Filters: filters, Name: name, Global: true, Durable: true, Prefetch: 10, Deliver: func(*Delivery) Answer { return Consumed }}
	}
	for i := range 10 { // these let go of it at once
		_, err := p.Subscribe(durable(fmt.Sprint("a", i), from("topic://t")))
		same(t, "subscribing", err, nil)
	}
	for i := range 60 {
		p.open(durable(fmt.Sprint("z", i), from("topic://t"))).Close(0)
	}
	w.settle()
	m := text("topic://t", strings.Repeat("x", 1000))
	m.Persistent = false
	halfway(w, w.anonymous(), m)
	var count record.References
	count.Read(record.NewReader(w.stored(keys.References)[0].Value))
	same(t, "references beyond the copies'", int(count.Count)-len(w.stored(keys.Message)), 1)
	w.store.ReleaseSyncs()
	w.audit()
	w.anonymous().open(durable("z59", from("topic://t"))).expect(string(m.Body))
}

func TestALostChangeOfReferencesDeletesNothingAndStopsNobody(t *testing.T) {
	w := newWorld(t, 1, Settings{})
	p, body := w.anonymous(), strings.Repeat("x", largeBytes)
	p.send("q", body)
	r := p.read("q").expect(body)
	r.Ack(One(1))
	p.After(func() {})
	for p.poke(); len(w.stored(keys.ReferenceLog)) == 0; {
		w.host.Step()
	}
	w.store.Damage(1, w.stored(keys.ReferenceLog)[0].Key)
	w.settle()
	p.send("q", body)
	r.expect(body).ackAll()
	w.host.Run(time.Second)
	same(t, "the log", len(w.stored(keys.ReferenceLog)), 0)
	same(t, "shared messages: the first is kept, and the later one is not", len(w.stored(keys.Shared)), 1)
}

func TestOfflineReplaysLeaveMemoryForOthers(t *testing.T) {
	w := newWorld(t, 1, Settings{Quota: Quota{MemoryBytes: 1 << 20}})
	p := w.anonymous()
	retain := func(name string) {
		m := text("topic://"+name, "v")
		m.Retain = true
		p.post(m)
	}
	retain("s.a")
	for i := range 50 {
		d := w.connect(device(fmt.Sprint("d", i)))
		d.congested = true
		d.feed("topic://s.>")
		w.settle()
		d.Close(nil)
	}
	for i := range 1000 {
		retain(fmt.Sprint("s.b", i))
	}
	w.host.Run(time.Second)
	tx, _ := p.Begin()
	same(t, "a transaction", tx.Publish(p.Client, Send{Msg: text("q", strings.Repeat("x", 100_000))}), nil)
}

func TestASharedMessageThatOnlyAnAbsentMemberMayReadIsKept(t *testing.T) {
	w := newWorld(t, 1, Settings{DropDenied: true})
	w.connect(device("away")).share("topic://s.>", 1).peer.Close(nil)
	w.connect(Login{Access: rights{}}).share("topic://s.>", 1)
	w.anonymous().send("topic://s.secret", "for the other")
	w.anonymous().read(DefaultDeadLetterQueue).expect("for the other")
}

func TestATransactionThatAddsNothingPassesAQueueOverItsLimit(t *testing.T) {
	w := newWorld(t, 1, Settings{})
	p := w.anonymous()
	p.send("q", "1", "2", "3")
	r := p.read("q").expect("1", "2", "3")
	w.group.Configure(Settings{Policies: []Policy{{Queue: "q", MaxCount: 1}}})
	tx, _ := p.Begin()
	tx.Ack(r.Consumer, One(1))
	same(t, "sending", tx.Publish(p.Client, Send{Msg: text("q", "4")}), nil)
	tx.Commit(p.Client, p.outcome("commit"))
	r.expect("4")
}
