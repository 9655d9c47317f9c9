package actors

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"actormq/actors/backlog"
	"actormq/actors/internal/memory"
	"actormq/internal/base/message"
)

func (p *peer) schedule(destination string, bodies ...string) {
	for _, body := range bodies {
		p.post(text(destination, body, message.ScheduledDelay, "1000"))
	}
	p.w.settle()
}

func TestScheduledMessagesWaitAtALimitInOrder(t *testing.T) {
	for seed := range uint64(5) {
		w := newWorld(t, seed, Settings{Policies: []Policy{{Queue: "small", MaxCount: 100}}})
		p, bodies := w.anonymous(), numbers(700, 0)
		p.schedule("small", bodies...)
		p.schedule("other", "passes")
		w.host.Run(2 * time.Second)
		if same(t, "behind the held ones", w.pending("other"), 1); seed%2 == 1 {
			w.restart()
		}
		r := w.anonymous().read("small")
		for i := 0; i < len(bodies); i += 100 {
			w.host.Run(time.Second)
			r.expect(bodies[i : i+100]...).ackAll()
		}
		same(t, "still scheduled", w.counts().ScheduledCount, 0)
		w.audit()
	}
}

func TestScheduledMessagesThatAreRefusedAreDeadLettered(t *testing.T) {
	w := newWorld(t, 1, Settings{Quota: Quota{Destinations: 3}, Policies: []Policy{{Queue: "small", MaxCount: 2, WhenFull: Refuse}}})
	p := w.anonymous()
	p.schedule("small", numbers(5, 0)...)
	for i := range 5 {
		m := text(fmt.Sprint("topic://t", i), "kept", message.ScheduledDelay, "500")
		m.Retain = true
		p.post(m)
	}
	w.audit()
	same(t, "in the queue", w.pending("small"), 2)
	same(t, "retained", w.counts().Retained, 2)
	same(t, "dead letters", w.pending(DefaultDeadLetterQueue), 6)
	same(t, "counted", w.removed(backlog.OverLimit), 6)
}

func TestAScheduledFanOutWaitsAtTheDiskQuota(t *testing.T) {
	const quota = 20_000
	w := newWorld(t, 1, Settings{Quota: Quota{DiskBytes: quota}})
	w.sessions(100, "topic://t")
	w.anonymous().schedule("topic://t", numbers(10, 200)...)
	w.audit()
	if w.counts().DiskBytes > quota || w.pending("session://d0")+w.counts().ScheduledCount != 10 {
		t.Fatalf("%d bytes on disk, %d sent, %d scheduled", w.counts().DiskBytes, w.pending("session://d0"), w.counts().ScheduledCount)
	}
	w.group.Configure(Settings{})
	w.audit()
	same(t, "sent in the end", w.pending("session://d0"), 10)
}

func TestDeadLettersWithoutRoomGoToTheSharedQueue(t *testing.T) {
	w := newWorld(t, 1, Settings{Quota: Quota{Destinations: 3}, Policies: []Policy{
		{Topic: "t.>", DeadLetterQueue: "DLQ.{name}"}, {Queue: "DLQ.>", MaxCount: 1},
	}})
	p := w.connect(device("d"))
	r := p.feed("topic://t.>")
	for _, name := range []string{"a", "a", "b", "c", "d"} {
		p.send("topic://t."+name, name)
	}
	r.expect("a", "a", "b", "c", "d").Reject(Through(AllSeen), "no")
	r.expect()
	same(t, "queues", w.counts().Destinations, 3)
	letters := w.anonymous().read(DefaultDeadLetterQueue).expect("a", "c", "d")
	if first, second := letters.got[0].Msg.Head().Copy, letters.got[1].Msg.Head().Copy; first == 0 || first == second {
		t.Fatalf("the copies are numbered %d and %d", first, second)
	}
}

func TestOnlyAPolicyThatNamesADeadLetterQueueRemovesFromIt(t *testing.T) {
	all := Policy{Queue: ">", DeadLetterQueue: "DLQ.{name}", MaxAge: time.Second, WhenFull: DeadLetter}
	for want, policies := range [][]Policy{{all, {Queue: "DLQ.>", MaxAge: time.Second, WhenFull: DropOldest}}, {all}} {
		w := newWorld(t, 1, Settings{Policies: policies})
		w.anonymous().send("orders", "x")
		w.audit()
		same(t, "dead letters", w.pending("DLQ.orders"), int64(want))
	}
}

func TestLongNamesCount(t *testing.T) {
	long := func(i int) string { return fmt.Sprint(i, strings.Repeat("x", 60_000)) }
	for name, create := range map[string]func(*world, *peer, int) error{
		"filters": func(_ *world, p *peer, i int) error {
			return p.open(Subscription{Session: true}).Add(from("topic://" + long(i))[0], RetainedNever)
		},
		"queues": func(_ *world, p *peer, i int) error {
			_, err := p.Subscribe(Subscription{Filters: from(long(i))})
			return err
		},
		"selectors": func(_ *world, p *peer, i int) error {
			_, err := p.Subscribe(Subscription{Name: fmt.Sprint(i), Durable: true, Filters: where("topic://t", "a = '"+long(i)+"'")})
			return err
		},
		"client ids": func(w *world, _ *peer, i int) error { return w.refusal(device(long(i))) },
		"wills": func(w *world, _ *peer, i int) error {
			return w.refusal(Login{Will: &Will{Msg: text("topic://w", long(i))}})
		},
	} {
		for _, quota := range []Quota{{MemoryBytes: 1 << 20}, {DiskBytes: 1 << 20}} {
			t.Run(fmt.Sprint(name, quota), func(t *testing.T) {
				w := newWorld(t, 1, Settings{Quota: quota})
				p := w.connect(device("d"))
				for i := range 100 {
					if err := create(w, p, i); errors.Is(err, ErrQuota) {
						return
					}
				}
				t.Fatal("6 MB of them were taken")
			})
		}
	}
}

func TestNamesGiveBackWhatTheyWereCharged(t *testing.T) {
	w, long := newWorld(t, 1, Settings{}), strings.Repeat("x", 5000)
	login := device(long)
	login.Will, login.Session.Expiry = &Will{Msg: text("topic://w", long), Delay: time.Second}, 2*time.Second
	p := w.connect(login)
	r := p.feed("topic://" + long)
	same(t, "sharing", r.Add(Filter{To: to("topic://" + long), Share: long}, RetainedNever), nil)
	same(t, "a temporary topic", p.CreateTemporary(to("temp-topic://"+long)), nil)
	p.open(Subscription{Filters: where("q.>", "a = '"+long+"'")})
	p.Close(io.EOF)
	w.audit()
	same(t, "memory for names", w.memoryFor(memory.Named), 0)
	same(t, "bytes on disk", w.counts().DiskBytes, 0)
}

func TestTopicsThatNobodyReadsStayWithinTheMemoryQuota(t *testing.T) {
	w := newWorld(t, 1, Settings{Quota: Quota{MemoryBytes: 1 << 20}})
	r, p := w.anonymous().read("topic://99.>"), w.anonymous()
	for i := range 100 {
		p.send(fmt.Sprint("topic://", i, ".", strings.Repeat("x", 60_000)), "m")
	}
	if r.expect("m"); w.counts().Topics > 10 {
		t.Fatalf("%d topics are kept", w.counts().Topics)
	}
}

func TestATransactionCountsWhatItsHeadersTake(t *testing.T) {
	w := newWorld(t, 1, Settings{Quota: Quota{MemoryBytes: 1 << 20}})
	p := w.anonymous()
	tx, _ := p.Begin()
	var err error
	for i := 0; i < 20 && err == nil; i++ {
		m := text("q", "")
		m.Edit().Properties = make(message.Properties, 900)
		err = tx.Publish(p.Client, Send{Msg: m})
	}
	same(t, "refused", errors.Is(err, ErrQuota), true)
}

func TestGroupsTogetherStayWithinTheBrokersBound(t *testing.T) {
	w := newWorld(t, 1, Settings{})
	w.broker.shared.Memory.Bound = 8 << 20
	greedy := w.anonymous()
	same(t, "most of it", greedy.Reserve(7<<20), nil)
	var err error
	w.group, err = w.broker.OpenGroup("other", 2, Settings{})
	same(t, "opening", err, nil)
	other := w.anonymous()
	same(t, "more than is left", errors.Is(other.Reserve(2<<20), ErrQuota), true)
	same(t, "its share", other.Reserve(1<<20), nil)
	same(t, "giving back", greedy.Reserve(0), nil)
	same(t, "what is left now", other.Reserve(6<<20), nil)
}

func TestAPreparedBranchKeepsItsRoom(t *testing.T) {
	w := newWorld(t, 1, Settings{Policies: []Policy{{Queue: "q", MaxCount: 2, WhenFull: Refuse}}})
	w.anonymous().prepareSends("x", "q", "q")
	w.restart()
	p := w.anonymous()
	p.send("q", "would be the third")
	p.wasRefused(ErrQuota)
	p.CommitBranch("x", p.outcome("commit"))
	p.poke()
	w.audit()
	same(t, "in the queue", w.pending("q"), 2)
}

func TestWillsPassQuotasByABoundedAmount(t *testing.T) {
	const quota = 10_000
	w := newWorld(t, 1, Settings{Quota: Quota{DiskBytes: quota, Destinations: 1}})
	w.sessions(1, "topic://wills.>")
	w.anonymous().send("full", strings.Repeat("x", quota-100))
	w.store.SetFull(true)
	for i := range 40 {
		m := text(fmt.Sprint("topic://wills.", i), strings.Repeat("x", 50_000))
		m.Retain = true
		w.connect(Login{Will: &Will{Msg: m}}).Close(io.EOF)
	}
	w.audit()
	if got := w.pending("session://d0"); got < 10 || w.counts().DiskBytes > quota+overdraftBytes/4 || w.counts().Retained > 0 {
		t.Fatalf("%d wills take %d bytes, and %d are retained", got, w.counts().DiskBytes, w.counts().Retained)
	}
}

func TestAQueuesOwnFilterCountsAsASubscription(t *testing.T) {
	w := newWorld(t, 1, Settings{Quota: Quota{Subscriptions: 1}})
	p := w.anonymous()
	if _, err := p.Subscribe(Subscription{Filters: from("Consumer.a.VirtualTopic.t")}); !errors.Is(err, ErrQuota) {
		t.Errorf("a consumer of a new virtual topic's queue: %v", err)
	}
	if err := p.feed().Add(Filter{To: to("topic://t"), Share: "g", QoS: 1}, RetainedNever); !errors.Is(err, ErrQuota) {
		t.Errorf("the first member of a shared subscription: %v", err)
	}
	p.read("plain")
}
