package actors

import (
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"actormq/actors/backlog"
	"actormq/actors/internal/memory"
	"actormq/actors/internal/policy"
	"actormq/internal/base/message"
	"actormq/persistence/keys"
)

func onQueues(p Policy) Settings {
	p.Queue = "q.>"
	return Settings{Policies: []Policy{p}}
}

func TestAHeldProducerResumesWhileItsAcksStillCount(t *testing.T) {
	w := newWorld(t, 1, onQueues(Policy{MaxCount: 2}))
	p := w.anonymous()
	r := p.read("q")
	p.send("q", "a", "b", "c", "d")
	w.host.Run(time.Minute)
	same(t, "confirmed", strings.Join(p.confirmed, ""), "ab")
	r.expect("a", "b").ackAll()
	r.expect("c", "d")
	same(t, "confirmed", strings.Join(p.confirmed, ""), "abcd")
}

func TestAHeldProducerDoesNotBlockItsSuccessor(t *testing.T) {
	w := newWorld(t, 1, onQueues(Policy{MaxCount: 1}))
	old := w.connect(device("d"))
	old.send("q", "a", "b")
	w.connect(device("d"))
	same(t, "closed by", old.closedBy, ErrTakenOver)
	w.audit()
}

func TestOutcomesAtALimit(t *testing.T) {
	for _, c := range []struct {
		policy     Policy
		left, dead string
		refused    int
	}{
		{Policy{MaxCount: 2, WhenFull: Refuse}, "a b", "", 2},
		{Policy{MaxCount: 2, WhenFull: DropOldest}, "c d", "", 0},
		{Policy{MaxCount: 2, WhenFull: DropNewest}, "a b", "", 0},
		{Policy{MaxAge: 3 * time.Second, WhenFull: DropNewest}, "a b", "", 0},
		{Policy{MaxBytes: 110, WhenFull: DeadLetter}, "c d", "a b", 0},
		{Policy{MaxAge: 3500 * time.Millisecond, WhenFull: DropOldest}, "d", "", 0},
		{Policy{MaxAge: 3 * time.Second, WhenFull: Refuse}, "a b", "", 2},
	} {
		w := newWorld(t, 1, onQueues(c.policy))
		p := w.anonymous()
		for _, body := range []string{"a", "b", "c", "d"} {
			p.send("q", body)
			w.host.Run(2 * time.Second)
		}
		p.read("q").expect(strings.Fields(c.left)...)
		p.read(DefaultDeadLetterQueue).expect(strings.Fields(c.dead)...)
		same(t, "refused", len(p.refused), c.refused)
		same(t, "recorded removals", len(w.stored(keys.Removal)), 4-c.refused-len(strings.Fields(c.left)))
		w.audit()
	}
}

func TestAFullDiskHoldsSendsAndLetsConsumersDrain(t *testing.T) {
	w := newWorld(t, 1, Settings{})
	p := w.anonymous()
	p.send("q", "a")
	w.store.SetFull(true)
	p.send("q", "b")
	r := w.anonymous().read("q").expect("a")
	r.ackAll()
	same(t, "stored", len(w.stored(keys.Message)), 0)
	w.store.SetFull(false)
	r.expect("b")
}

func TestARateQuotaSlowsAndLosesNothing(t *testing.T) {
	w := newWorld(t, 1, Settings{Quota: Quota{MessagesPerSecond: 10}})
	p := w.anonymous()
	p.send("q", numbers(50, 0)...)
	w.host.Run(2 * time.Second)
	if n := len(p.confirmed); n < 25 || n > 35 {
		t.Fatalf("%d sends were confirmed in 2 s at 10 a second, with a burst of 10", n)
	}
	w.host.Run(3 * time.Second)
	p.read("q").expect(numbers(50, 0)...)
}

func TestMessagesExpireWithNoConsumer(t *testing.T) {
	w := newWorld(t, 1, Settings{})
	phone := w.connect(device("phone"))
	phone.feed("topic://t")
	phone.Close(nil)
	p := w.anonymous()
	for _, destination := range []string{"q", "topic://t"} {
		m := text(destination, "stale")
		m.Expires = w.host.Now().Add(time.Hour).UnixMilli()
		p.post(text(destination, "fresh"), m)
	}
	w.settle()
	w.restart()
	w.host.Run(time.Hour)
	same(t, "expired", w.counts().Removed[backlog.Expired], 2)
	w.anonymous().read(DefaultDeadLetterQueue).expect("stale")
	w.audit()
}

func TestAQoS2HandshakeOutlastsItsMessagesExpiry(t *testing.T) {
	w := newWorld(t, 1, Settings{})
	phone := w.connect(device("phone"))
	r := phone.feed("topic://t")
	for qos, body := range []string{"once", "exactly once"} {
		m := text("topic://t", body)
		m.QoS, m.Expires = uint8(qos+1), w.host.Now().Add(time.Minute).UnixMilli()
		phone.post(m)
	}
	r.expect("once", "exactly once")
	phone.Close(io.EOF)
	w.host.Run(time.Hour)
	w.connect(device("phone")).feed().expect("exactly once+")
}

func TestNackRetriesWithBackoffThenDeadLetters(t *testing.T) {
	w := newWorld(t, 1, onQueues(Policy{RetryOnNack: true, MaxDeliveries: 3, DeadLetterQueue: "DLQ.{name}"}))
	p := w.anonymous()
	p.send("q", "a")
	r := p.read("q").expect("a")
	for i, wait := range []time.Duration{time.Second, 2 * time.Second} {
		r.Nack(Through(AllSeen), "")
		r.expect()
		w.host.Run(wait - 300*time.Millisecond)
		r.expect()
		w.host.Run(300 * time.Millisecond)
		r.expect("a" + strings.Repeat("+", i+1))
	}
	r.Nack(Through(AllSeen), "")
	r.expect()
	p.read("DLQ.q").expect("a")
	w.audit()
}

func TestAnAbandonedSubscriptionExpires(t *testing.T) {
	w := newWorld(t, 1, Settings{Policies: []Policy{{Topic: ">", AbandonAfter: time.Hour}}})
	gone, staying := w.connect(Login{ClientID: "gone"}), w.connect(device("staying"))
	gone.open(Subscription{Filters: from("topic://t"), Name: "s", Durable: true})
	staying.feed("topic://t")
	gone.Close(nil)
	staying.send("topic://t", "a")
	w.host.Run(61 * time.Minute)
	same(t, "boxes", w.counts().Queues, 1)
	same(t, "counted", w.counts().Removed[backlog.Deleted], 1)
	w.audit()
}

func TestATransactionIsAllOrNothing(t *testing.T) {
	w := newWorld(t, 1, Settings{Policies: []Policy{{Queue: "small", MaxCount: 1, WhenFull: Refuse}}})
	p := w.anonymous()
	p.send("small", "first")
	p.send("in", "work")
	in, out := p.read("in").expect("work"), p.read("out")
	for _, second := range []string{"small", "out"} {
		tx, _ := p.Begin()
		tx.Ack(in.Consumer, One(1))
		if err := errors.Join(tx.Publish(p.Client, Send{Msg: text("out", "a")}), tx.Publish(p.Client, Send{Msg: text(second, "b")})); err != nil {
			t.Fatal(err)
		}
		out.expect()
		same(t, "still held", in.Holds(1), true)
		tx.Commit(p.Client, p.outcome("commit"))
		p.poke()
		w.settle()
	}
	out.expect("a", "b")
	same(t, "refused", len(p.refused) == 1 && errors.Is(p.refused[0], ErrQuota), true)
	same(t, "staged bytes", w.memoryFor(memory.Staged), 0)
	w.restart()
	w.anonymous().read("in").expect()
	w.audit()
}

func TestPreparedWorkSurvivesAndStaysHidden(t *testing.T) {
	for _, restart := range []bool{false, true} {
		for _, commit := range []bool{false, true} {
			w := newWorld(t, 1, Settings{})
			p := w.anonymous()
			p.send("in", "work")
			tx, _ := p.BeginBranch("xid")
			tx.Ack(p.read("in").expect("work").Consumer, One(1))
			same(t, "send", tx.Publish(p.Client, Send{Msg: text("out", "result")}), nil)
			p.PrepareBranch("xid", func(_ bool, err error) { same(t, "prepare", err, nil) })
			p.Close(io.EOF)
			if w.settle(); restart {
				w.restart()
			}
			same(t, "crash", w.tree.Crash("/groups/g/queues/in"), nil)
			p = w.anonymous()
			in, out := p.read("in").expect(), p.read("out").expect()
			same(t, "recovered", strings.Join(p.PreparedBranches(), ","), "xid")
			if commit {
				p.CommitBranch("xid", p.outcome("end"))
				in.expect()
				out.expect("result")
			} else {
				p.RollbackBranch("xid", p.outcome("end"))
				in.expect("work+")
				out.expect()
			}
			same(t, "ended", len(p.confirmed)-len(w.stored(keys.Prepared)), 1)
			w.audit()
		}
	}
}

func TestRepeatedSendsAreStoredOnceAcrossARestart(t *testing.T) {
	w := newWorld(t, 1, Settings{DuplicateWindow: 2})
	for range 2 {
		p := w.anonymous()
		p.post(text("q", "a", message.DuplicateID, "1"), text("q", "b", message.DuplicateID, "2"))
		p.Publish(Send{Msg: text("q", "c"), Origin: "producer", Sequence: 1, Done: p.outcome("c")})
		w.settle()
		same(t, "confirmed", len(p.confirmed), 3)
		w.restart()
	}
	p := w.anonymous()
	p.post(text("q", "d", message.DuplicateID, "3"), text("q", "forgotten", message.DuplicateID, "1"))
	p.read("q").expect("a", "b", "c", "d", "forgotten")
	same(t, "stored window", len(w.stored(keys.SeenID)), 2)
}

func TestSchedulesSurviveRestartsAndCrashes(t *testing.T) {
	w := newWorld(t, 1, Settings{})
	p := w.anonymous()
	p.post(text("q", "thrice", message.ScheduledDelay, "10000", message.ScheduledPeriod, "10000", message.ScheduledRepeat, "2"),
		text("hourly", "tick", message.ScheduledCron, "0 * * * *"), text("q", "bad", message.ScheduledCron, "never"))
	w.settle()
	same(t, "refused", len(p.refused), 1)
	w.restart()
	r := w.anonymous().read("q").expect()
	for range 3 {
		same(t, "crash", w.tree.Crash("/groups/g/scheduler"), nil)
		w.host.Run(10 * time.Second)
		r.expect("thrice")
	}
	w.host.Run(2 * time.Hour)
	r.expect().peer.read("hourly").expect("tick", "tick")
	w.audit()
}

func TestScheduledMessagesCanBeListedAndCancelled(t *testing.T) {
	w := newWorld(t, 1, Settings{})
	p := w.anonymous()
	p.post(text("q", "a", message.ScheduledDelay, "1000"), text("q", "b", message.ScheduledDelay, "2000"), text("q", "c", message.ScheduledCron, "* * * * *"))
	browse := text(policy.SchedulerManagement.String(), "", "AMQ_SCHEDULER_ACTION", "BROWSE")
	browse.Edit().ReplyTo = to("jobs")
	p.post(browse)
	id, _ := p.read("jobs").expect("a", "b", "c").got[0].Msg.Head().Properties.Get(message.ScheduledJobID)
	p.post(text(policy.SchedulerManagement.String(), "", "AMQ_SCHEDULER_ACTION", "REMOVE", message.ScheduledJobID, id.Text))
	r := p.read("q")
	w.host.Run(time.Minute)
	r.expect("b", "c")
	p.post(text(policy.SchedulerManagement.String(), "", "AMQ_SCHEDULER_ACTION", "REMOVEALL"), text(policy.SchedulerManagement.String(), ""))
	w.host.Run(time.Hour)
	r.expect()
	same(t, "refused", len(p.refused), 1)
	same(t, "still scheduled", w.counts().ScheduledCount, 0)
}

func TestARetainedMessageKeepsItsPlaceBehindASlowSocket(t *testing.T) {
	w := newWorld(t, 1, Settings{})
	sender := w.anonymous()
	retain := func(body string) {
		m := text("topic://state", body)
		m.Retain = true
		sender.post(m)
		w.settle()
	}
	retain("old")
	r := w.anonymous().open(Subscription{Filters: from("topic://state"), Retroactive: true, Prefetch: -1}).expect()
	retain("new")
	r.Allow(2)
	r.expect("old", "new")
}

func TestARetainedMessageComesBeforeOneSentAfterTheSubscriptionIsConfirmed(t *testing.T) {
	for seed := range uint64(40) {
		w := newWorld(t, seed, Settings{})
		sender, late := w.anonymous(), w.connect(Login{ClientID: "late", Session: &SessionOptions{Expiry: time.Duration(seed % 2)}})
		m := text("topic://state", "retained")
		m.Retain = true
		sender.post(m)
		w.settle()
		r := late.feed("topic://state")
		late.After(func() { sender.post(text("topic://state", "live")) })
		r.expect("retained", "live")
	}
}

func TestASessionPassesFromConnectionToConnection(t *testing.T) {
	w := newWorld(t, 1, Settings{})
	watcher := w.anonymous().read("topic://t")
	login := device("d")
	login.Will = &Will{Msg: text("topic://t", "will")}
	old := w.connect(login)
	old.Publish(Send{Msg: text("topic://t", "old"), Mark: 9})
	old.SetMark(4)
	old.poke()
	w.settle()
	next := w.connect(device("d"))
	next.send("topic://t", "new")
	watcher.expect("old", "will", "new")
	same(t, "resumed", next.greeting.SessionPresent && len(next.greeting.Marks) == 2, true)
	same(t, "an exclusive claim", errors.Is(w.refusal(Login{ClientID: "d"}), ErrClientIDInUse), true)
	same(t, "another user's claim", errors.Is(w.refusal(Login{ClientID: "d", User: "other", Session: &SessionOptions{}}), ErrDenied), true)
}

func TestADelayedWillSurvivesARestart(t *testing.T) {
	w := newWorld(t, 1, Settings{})
	w.connect(device("watcher")).feed("topic://t")
	login := Login{ClientID: "d", Session: &SessionOptions{Expiry: time.Hour}, Will: &Will{Msg: text("topic://t", "will"), Delay: time.Minute}}
	w.connect(login).Close(io.EOF)
	w.settle()
	w.restart()
	r := w.connect(device("watcher")).feed().expect()
	w.host.Run(time.Minute)
	r.expect("will")
	w.host.Run(time.Hour)
	r.expect()
	same(t, "the session has expired", w.connect(device("d")).greeting.SessionPresent, false)
}

func TestPresenceIsTrueAfterACrash(t *testing.T) {
	w := newWorld(t, 1, Settings{})
	w.connect(device("watcher")).feed("topic://$SYS.presence.d")
	w.connect(device("d"))
	w.connect(device("d"))
	w.restart()
	r := w.connect(device("watcher")).feed()
	w.settle()
	same(t, "events", len(r.got), 4)
	for i, d := range r.got {
		same(t, "it is a disconnect", strings.Contains(string(d.Msg.Body), `"event":"disconnected"`), i%2 == 1)
	}
}

func TestARetainedMessageNeverFollowsANewerOne(t *testing.T) {
	for seed := range uint64(50) {
		w := newWorld(t, seed, Settings{})
		sender, late := w.anonymous(), w.connect(Login{ClientID: "late", Session: &SessionOptions{Expiry: time.Duration(seed % 2)}})
		var r *reader
		for i, body := range numbers(9, 0) {
			m := text("topic://state.x", body)
			m.Retain = true
			if sender.post(m); i == 4 {
				r = late.feed("topic://state.*")
			}
			for range seed % 7 {
				w.host.Step()
			}
		}
		w.settle()
		last := ""
		for _, d := range r.got {
			same(t, "rising", string(d.Msg.Body) > last, true)
			last = string(d.Msg.Body)
		}
		same(t, "the last", last, "8")
	}
}

func TestPullingFromSeveralQueuesTakesOnlyOne(t *testing.T) {
	w := newWorld(t, 1, Settings{})
	p := w.anonymous()
	puller, drained := p.open(Subscription{Filters: where("q.*", "JMSPriority = 4"), Prefetch: -1}), 0
	p.send("q.a", "x")
	p.send("q.b", "x")
	puller.Allow(1)
	puller.expect("x")
	other := p.read("q.>").expect("x")
	puller.Allow(1)
	puller.Drain(func() { drained++ })
	puller.expect()
	p.send("q.c", "y")
	other.expect("y")
	same(t, "drains", drained, 1)
}

func TestAMessageReturnedUnseenIsMarkedButNotCounted(t *testing.T) {
	w := newWorld(t, 1, Settings{})
	p := w.anonymous()
	p.send("q", "a")
	r := p.read("q").expect("a")
	r.Release(One(1), false)
	r.expect("a").ackAll()
	same(t, "returned at first", r.got[0].Returned, false)
	same(t, "returned", r.got[1].Returned, true)
	same(t, "records left", len(w.stored(keys.Message)), 0)
}

func TestConnectionsShareAContainerAndItsSubscriptions(t *testing.T) {
	w := newWorld(t, 1, Settings{})
	first, second := w.connect(Login{Container: "app"}), w.connect(Login{Container: "app"})
	spec := Subscription{Name: "s", Durable: true, Filters: []Filter{{To: to("topic://t"), NoLocal: true}}}
	first.open(spec).Close(AllSeen)
	second.send("topic://t", "kept")
	r := second.open(spec).expect("kept")
	second.send("topic://t", "own")
	first.send("topic://t", "other")
	r.expect("other")
}
