package actors

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"actormq/actors/backlog"
	"actormq/actors/internal/memory"
	"actormq/internal/base/message"
)

func TestTheBrokerRetriesARejectedMessageAndThenDeadLettersIt(t *testing.T) {
	w := newWorld(t, 1, onQueues(Policy{RetryOnReject: true, MaxRetries: 3, RetryFirstDelay: 5 * time.Second, RetryMultiplier: 1}))
	p := w.anonymous()
	p.send("q", "a")
	r := p.read("q").expect("a")
	for i, wait := range []time.Duration{5 * time.Second, time.Second, time.Second} {
		r.Redelivered(Through(AllSeen)) // the client's own tries use up none of the broker's
		r.Reject(Through(AllSeen), "")
		r.expect()
		w.host.Run(wait - 200*time.Millisecond)
		same(t, "early", len(r.got), i+1)
		w.host.Run(100 * time.Millisecond)
		r.expect("a" + strings.Repeat("+", i+1))
	}
	r.Nack(Through(AllSeen), "")
	p.read(DefaultDeadLetterQueue).expect("a")
	w.audit()
}

func TestBackoffNeverOverflows(t *testing.T) {
	p := Policy{RetryMultiplier: 5, RetryMaxDelay: time.Hour}
	same(t, "waits", fmt.Sprint(p.Backoff(1), p.Backoff(3), p.Backoff(1<<30)), "1s 25s 1h0m0s")
}

func TestAPolicySaysWhatIsDeadLettered(t *testing.T) {
	for want, policy := range map[string]Policy{
		"[expired rejected]":          {},
		"[rejected]":                  {OnExpired: DropIt},
		"[expired]":                   {OnRejected: DropIt},
		"[expired rejected volatile]": {DeadLetterNonPersistent: true},
	} {
		w := newWorld(t, 1, onQueues(policy))
		p, expired, volatile := w.anonymous(), text("q", "expired"), text("q", "volatile")
		expired.Expires, volatile.Persistent = w.host.Now().UnixMilli()+1, false
		p.post(expired, text("q", "rejected"), volatile)
		w.host.Run(time.Second)
		r := p.read("q").expect("rejected", "volatile")
		r.Reject(Through(AllSeen), "")
		r.expect()
		w.restart()
		w.anonymous().read(DefaultDeadLetterQueue).expect(strings.Fields(strings.Trim(want, "[]"))...)
		same(t, "recorded", w.removed(backlog.Expired)+w.removed(backlog.Rejected), 3)
		w.audit()
	}
}

func TestADeadLetterExpiresAfterItsTimeAndGoesNoFurther(t *testing.T) {
	w := newWorld(t, 1, Settings{Policies: []Policy{{Queue: ">", DeadLetterQueue: "Other.{name}"}, {Queue: "q", DeadLetterQueue: "DLQ.{name}", DeadLetterTTL: time.Minute}}})
	p := w.anonymous()
	p.send("q", "a")
	r := p.read("q").expect("a")
	r.Reject(Through(AllSeen), "")
	r.expect()
	w.restart()
	w.host.Run(50 * time.Second)
	w.has("DLQ.q", 1)
	w.host.Run(10 * time.Second)
	w.has("DLQ.q", 0, "Other.DLQ.q", 0)
	same(t, "expired", w.removed(backlog.Expired), 1)
	w.audit()
}

func TestAPolicyMakesConsumersExclusive(t *testing.T) {
	w := newWorld(t, 1, onQueues(Policy{Exclusive: true}))
	p := w.anonymous()
	first := p.read("q").expect()
	second := p.read("q").expect()
	p.send("q", "a", "b", "c")
	first.expect("a", "b", "c")
	first.Close(0)
	second.expect("a", "b", "c")
}

func TestAPolicyGivesThePrefetch(t *testing.T) {
	w := newWorld(t, 1, Settings{Policies: []Policy{{Queue: "q.>", Prefetch: 1}, {Topic: "t", Prefetch: 2}, {Subscriber: "c:s", Prefetch: 3}}})
	p := w.connect(Login{ClientID: "c"})
	for want, spec := range []Subscription{{Filters: from("q.a"), Browse: true}, {Filters: from("q.a")}, {Filters: from("topic://t")}, {Filters: from("topic://t"), Name: "s"}} {
		same(t, "the prefetch", p.PolicyPrefetch(&spec), want)
	}
}

func TestARetroactiveSubscriberBeginsWithWhatItsTopicsHaveKept(t *testing.T) {
	w := newWorld(t, 1, Settings{Policies: []Policy{{Topic: "p.last", KeepLast: 1}, {Topic: "p.>", KeepLast: 2}, {Topic: "p.always", KeepLast: 1, Retroactive: true}}})
	p := w.connect(Login{ClientID: "c"})
	for _, n := range []string{"1", "2", "3"} {
		p.post(text("topic://p.last", "l"+n), text("topic://p.two", "t"+n, "n", n), text("topic://p.always", "a"+n), text("topic://none", "n"))
	}
	w.settle()
	retroactive := func(filters []Filter) *reader { return p.open(Subscription{Filters: filters, Retroactive: true}) }
	last := retroactive(from("topic://p.last"))
	fresh := text("topic://p.last", "l4")
	fresh.Persistent = false
	p.post(fresh) // it needs no sync, and must not overtake
	last.expect("l3", "l4")
	retroactive(from("topic://>")).expect("t2", "t3", "a3", "l4")
	retroactive(where("topic://p.two", "n = '2'")).expect("t2")
	p.read("topic://p.>").expect("a3")
	p.open(Subscription{Filters: from("topic://p.two"), Retroactive: true, Name: "s", Durable: true}).expect("t2", "t3")
	session := w.connect(device("d")).feed()
	same(t, "subscribing", session.Add(Filter{To: to("topic://p.>"), MQTT: true}, RetainedAlways), nil)
	session.expect()
	w.group.Configure(Settings{})
	retroactive(from("topic://>")).expect()
	w.audit()
}

func TestWhatTopicsKeepStaysWithinTheMemoryQuota(t *testing.T) {
	w := newWorld(t, 1, Settings{Policies: []Policy{{Topic: ">", KeepLast: 1000}}, Quota: Quota{MemoryBytes: 1 << 20}})
	p, bodies := w.anonymous(), numbers(100, 10_000)
	p.send("topic://t", bodies...)
	p.send("topic://large", strings.Repeat(" ", 200_000))
	if used := w.memoryFor(memory.Cached); used > 200_000 {
		t.Fatalf("%d bytes are cached", used)
	}
	p.open(Subscription{Filters: from("topic://>"), Retroactive: true}).expect(bodies[88:]...)
}

func TestAQueueIsDeletedOnceItHasBeenIdle(t *testing.T) {
	w := newWorld(t, 1, Settings{Policies: []Policy{{Queue: ">", DeleteAfterIdle: 2 * time.Second}}})
	exist := func(want string) {
		t.Helper()
		var names []string
		for _, name := range []string{"full", "read", "written"} {
			if w.queueAt(name).queue != nil {
				names = append(names, name)
			}
		}
		same(t, "the queues", strings.Join(names, " "), want)
	}
	p := w.anonymous()
	p.send("full", "a")
	r := p.read("read").expect()
	p.AddProducer("p", []message.Destination{to("written")})
	w.host.Run(time.Minute)
	exist("full read written")
	r.Close(AllSeen)
	p.RemoveProducer("p")
	p.poke()
	w.host.Run(1900 * time.Millisecond)
	exist("full read written")
	w.host.Run(200 * time.Millisecond)
	exist("full")
	last := p.read("full").expect("a")
	last.ackAll()
	last.Close(AllSeen)
	p.poke()
	w.host.Run(3 * time.Second)
	exist("")
	w.audit()
}

func TestTheGroupGivesAndBoundsTheTimeToLive(t *testing.T) {
	w := newWorld(t, 1, Settings{DefaultTTL: time.Minute, MaxTTL: time.Hour})
	p, now, long, short := w.anonymous(), w.host.Now().UnixMilli(), text("q", "long"), text("q", "short")
	long.Expires, short.Expires = now+1e9, now+5000
	p.post(text("q", "none"), long, short)
	for i, d := range p.read("q").expect("none", "long", "short").got {
		same(t, "its life", d.Msg.Expires-now, []int64{60_000, 3_600_000, 5000}[i])
	}
}
