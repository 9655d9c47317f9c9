package actors

import (
	"fmt"
	"io"
	"slices"
	"testing"
	"time"

	"actormq/actors/backlog"
	"actormq/actors/internal/memory"
	"actormq/actors/internal/record"
	"actormq/internal/base/message"
	"actormq/persistence/keys"
)

func TestAConsumerHasOnePrefetchForAllItsQueues(t *testing.T) {
	for seed := range uint64(10) {
		w := newWorld(t, seed, Settings{})
		p := w.anonymous()
		for i := range 200 {
			p.post(text(fmt.Sprint("w.", i%40), fmt.Sprint(i)))
		}
		w.settle()
		wide := w.anonymous().open(Subscription{Filters: from("w.>"), Prefetch: 5})
		for round := 1; round <= 10; round++ {
			w.settle()
			var out int64
			for _, q := range w.queues() {
				out += q.queue.InFlight.Load()
			}
			same(t, "messages that it locks", out, 5)
			same(t, "deliveries", len(wide.got), 5*round)
			wide.ackAll()
		}
		rest := w.anonymous().read("w.>")
		w.settle()
		same(t, "left for another", len(rest.got), 200-55)
	}
}

func TestIdleQueuesCostAWildcardConsumerNothing(t *testing.T) {
	tasks := func(queues int) (count int) {
		w := newWorld(t, 1, Settings{})
		p := w.anonymous()
		for i := range queues {
			p.post(text(fmt.Sprint("w.", i), ""))
		}
		r := w.anonymous().read("w.>")
		w.settle()
		r.ackAll()
		p.post(text("w.0", "one"))
		for ; w.host.Step(); count++ {
		}
		for r.Ack(Through(AllSeen)); count == 0 || w.host.Step(); count++ {
			r.peer.Flush()
		}
		return count
	}
	if few, many := tasks(10), tasks(500); many > 2*few {
		t.Fatalf("a message takes %d tasks among 10 queues, and %d among 500", few, many)
	}
}

func TestAReleasedMessageIsNeverOvertaken(t *testing.T) {
	for seed := range uint64(100) {
		w := newWorld(t, seed, Settings{})
		p := w.anonymous()
		p.send("q", "1")
		r := w.anonymous().open(Subscription{Filters: from("q"), Prefetch: 1}).expect("1")
		p.post(text("q", "2"))
		for range seed % 10 {
			w.host.Step()
		}
		r.Release(One(1), true)
		r.expect("1+")
	}
}

func TestAPlainSubscriberGetsAgainWhatItReleases(t *testing.T) {
	w := newWorld(t, 1, Settings{})
	r := w.anonymous().open(Subscription{Filters: from("topic://t"), Releases: true})
	w.anonymous().send("topic://t", "1", "2", "3", "4")
	r.expect("1", "2", "3", "4")
	r.Release(Span{First: 2, Last: 4}, false)
	r.Release(One(1), true)
	r.expect("1+", "2", "3", "4").ackAll()
	same(t, "bytes at hand", w.memoryFor(memory.Queued), 0)
}

func TestAStandbyWaitsForTheHeldCommitOfAConsumerThatUnsubscribed(t *testing.T) {
	w := newWorld(t, 1, Settings{Policies: []Policy{{Queue: "out", MaxCount: 1}}})
	p := w.anonymous()
	p.send("out", "in the way")
	p.send("in", "0", "1", "2")
	first := w.anonymous().open(Subscription{Filters: from("in"), Exclusive: true}).expect("0", "1", "2")
	standby := w.anonymous().open(Subscription{Filters: from("in"), Exclusive: true})
	tx, _ := first.peer.Begin()
	tx.Ack(first.Consumer, Through(2))
	same(t, "sending", tx.Publish(first.peer.Client, Send{Msg: text("out", "result")}), nil)
	tx.Commit(first.peer.Client, func(error) {})
	first.Close(AllSeen)
	first.expect()
	same(t, "crashing its queue", w.tree.Crash("/groups/g/queues/in"), nil)
	standby.expect()
	first.peer.Close(io.ErrClosedPipe)
	standby.expect("0+", "1+", "2+")
}

func retain(w *world, count int) *peer {
	p := w.anonymous()
	for i := range count {
		m := text(fmt.Sprintf("topic://r.%04d", i), "old")
		m.Retain = true
		p.post(m)
	}
	w.settle()
	return p
}

func (r *reader) valuesOf(topic string) (values []string) {
	for _, d := range r.got {
		if d.Msg.To.Name == topic {
			values = append(values, string(d.Msg.Body))
		}
	}
	return values
}

func TestARetainedMessageComesBeforeALiveOneOnAnyPage(t *testing.T) {
	const count = 3 * record.RetainedPageCount
	last := fmt.Sprintf("r.%04d", count-1)
	for name, login := range map[string]Login{"plain": {}, "stored": device("d"), "stored, through a crash": device("d")} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1, Settings{})
			p, subscriber := retain(w, count), w.connect(login)
			subscriber.congested = true
			r := subscriber.open(Subscription{Session: true, Prefetch: 2 * count})
			same(t, "adding", r.Add(from("topic://r.>")[0], RetainedAlways), nil)
			if p.send("topic://"+last, "new"); name == "stored, through a crash" {
				w.restart()
				r = w.connect(login).open(Subscription{Session: true, Prefetch: 2 * count})
			}
			r.peer.congested = false
			r.peer.poke()
			w.settle()
			same(t, "its values", fmt.Sprint(r.valuesOf(last)), "[old new]")
			same(t, "deliveries", len(r.got), count+1)
			same(t, "replays left", w.counts().RetainedReplays+len(w.stored(keys.Replay)), 0)
			same(t, "memory for them", w.memoryFor(memory.Named), 0)
		})
	}
}

func TestACutReplayOfRetainedMessagesResumes(t *testing.T) {
	const count = 3 * record.RetainedPageCount
	for seed := range uint64(12) {
		w := newWorld(t, seed, Settings{})
		retain(w, count)
		p := w.connect(device("d"))
		p.feed("topic://r.>")
		for len(w.stored(keys.Filter)) == 0 {
			w.host.Step()
		}
		for range 3 * seed {
			w.host.Step()
		}
		if p.Close(io.EOF); seed%2 == 0 {
			w.restart()
		}
		r := w.connect(device("d")).open(Subscription{Session: true, Prefetch: 2 * count})
		w.audit()
		same(t, "deliveries", len(r.got), count)
	}
}

func TestAWillOutlivesACrashAndIsSentOnce(t *testing.T) {
	for name, c := range map[string]struct {
		delay, backAfter time.Duration
		want             []string
	}{
		"at once":         {0, 0, []string{"offline", "online"}},
		"after its delay": {time.Minute, 2 * time.Minute, []string{"offline", "online"}},
		"back in time":    {time.Minute, time.Second, []string{"online"}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1, Settings{})
			w.sessions(1, "topic://lamp")
			login := device("lamp")
			login.Will = &Will{Msg: text("topic://lamp", "offline"), Delay: c.delay}
			w.connect(login)
			w.restart()
			w.restart()
			w.host.Run(c.backAfter)
			lamp := w.connect(login)
			lamp.send("topic://lamp", "online")
			lamp.SetWill(nil)
			lamp.Close(nil)
			w.settle()
			w.restart()
			w.host.Run(time.Hour)
			w.connect(device("d0")).feed().expect(c.want...)
			same(t, "stored wills", len(w.stored(keys.Will)), 0)
		})
	}
}

func TestAClientIDIsFreeOnceTheEndOfItsConnectionIsNoticed(t *testing.T) {
	w := newWorld(t, 1, Settings{})
	old := w.connect(Login{ClientID: "app"})
	next, err := w.dial(Login{ClientID: "app"})
	w.settle()
	old.Close(io.EOF)
	w.host.Run(time.Second)
	same(t, "logged in", err == nil && next.greeting != nil && next.closedBy == nil, true)
}

// rights denies one topic, and knows these users.
type rights struct{ users []string }

func (rights) Allows(_ Action, to message.Destination) bool { return to.Name != "s.secret" }
func (rights) AllowsAll(_ Action, pattern message.Destination) bool {
	return !message.Matches(pattern.Name, "s.secret")
}
func (r rights) HasUser(name string) bool { return slices.Contains(r.users, name) }

func TestADeletedUsersSessionIsNotHandedOver(t *testing.T) {
	w := newWorld(t, 1, Settings{})
	login, durable := device("truck"), Subscription{Name: "n", Durable: true, Filters: from("topic://cmd")}
	login.User = "old"
	old := w.connect(login)
	old.feed("topic://cmd")
	old.open(durable)
	old.Close(nil)
	w.anonymous().send("topic://cmd", "for the old one")
	login.User, login.Access = "new", rights{[]string{"old", "new"}}
	same(t, "while the user exists", w.refusal(login) != nil, true)
	login.Access = rights{[]string{"new"}}
	p := w.connect(login)
	same(t, "resumed", p.greeting.SessionPresent, false)
	p.feed().expect()
	p.open(durable).expect()
	same(t, "counted", w.removed(backlog.Deleted), 2)
}

func TestWhatIsDeniedIsDroppedWhereTheGroupSaysSo(t *testing.T) {
	w := newWorld(t, 1, Settings{DropDenied: true})
	all := w.anonymous().read("topic://s.>")
	p := w.connect(Login{Access: rights{}, CannotRefuse: true, StopAtRefusal: true, Will: &Will{Msg: text("topic://s.secret", "will")}})
	p.send("topic://s.secret", "denied")
	p.send("topic://s.open", "allowed")
	same(t, "confirmed", len(p.confirmed), 2)
	p.Close(io.EOF)
	all.expect("allowed")
	same(t, "counted", w.removed(backlog.Denied), 2)
	same(t, "recorded", len(w.stored(keys.Removal)), 2)
}

func (p *peer) share(topic string, qos uint8) *reader {
	r := p.feed()
	same(p.w, "sharing", r.Add(Filter{To: to(topic), Share: "g", QoS: qos}, RetainedNever), nil)
	return r.expect()
}

func TestASharedMessageThatOneMemberCannotTakeGoesToAnother(t *testing.T) {
	w := newWorld(t, 1, Settings{DropDenied: true})
	limited, p := w.connect(Login{Access: rights{}}).share("topic://s.>", 1), w.anonymous()
	p.send("topic://s.secret", "for nobody")
	same(t, "counted", w.removed(backlog.Denied), 1)
	other := w.anonymous().share("topic://s.>", 1)
	p.send("topic://s.secret", "1", "2", "3", "4")
	same(t, "deliveries", fmt.Sprint(len(limited.got), len(other.got)), "0 4")

	limited.skips = func(d *Delivery) bool { return len(d.Msg.Body) > 5 }
	p.send("topic://s.open", "too large", "too large", "too large")
	same(t, "deliveries", fmt.Sprint(len(limited.got), len(other.got)), "0 7")
}

func TestASharedQoS2HandshakePassesToNoOtherMember(t *testing.T) {
	w := newWorld(t, 1, Settings{})
	first, m := w.anonymous().share("topic://t", 2), text("topic://t", "once")
	m.QoS = 2
	w.anonymous().post(m)
	first.expect("once")
	second := w.anonymous().share("topic://t", 2)
	first.peer.Close(io.EOF)
	second.expect()
	same(t, "dead letters", w.pending(DefaultDeadLetterQueue), 1)
	w.audit()
}

func TestASlowMemberLeavesQoS2MessagesToTheOthers(t *testing.T) {
	const window, backlog = 4, 300
	for seed := range uint64(20) {
		w := newWorld(t, seed, Settings{})
		slow, p := w.connect(device("slow")).share("topic://t", 2), w.anonymous()
		slow.SetPrefetch(window)
		slow.expect()
		for range backlog {
			m := text("topic://t", "m")
			m.QoS = 2
			p.post(m)
		}
		for acked := range backlog {
			slow.peer.poke()
			w.settle()
			if held := w.pending("session://slow"); held > backlog/10 || len(slow.got) <= acked {
				t.Fatalf("seed %d: after %d acknowledgements it had got %d, and its session held %d", seed, acked, len(slow.got), held)
			}
			slow.Ack(Through(slow.got[acked].Tag))
		}
	}
}

func TestASharedMessageIsNotRepeatedAtQoS0(t *testing.T) {
	for steps := range 40 {
		w := newWorld(t, uint64(steps), Settings{})
		before := w.connect(device("d")).share("topic://t", 0)
		p := w.anonymous()
		p.post(text("topic://t", "m"))
		for i := 0; i < steps && w.host.Step(); i++ {
		}
		w.restart()
		after := w.connect(device("d")).feed()
		w.audit()
		if got := len(before.got) + len(after.got); got > 1 || len(p.confirmed) == 1 && got+int(w.pending(DefaultDeadLetterQueue)) == 0 {
			t.Fatalf("after %d steps it was delivered %d times", steps, got)
		}
	}
}

func TestABrowseSeesAllThatWasConfirmedBeforeIt(t *testing.T) {
	for seed := range uint64(200) {
		w := newWorld(t, seed, Settings{})
		p := w.anonymous()
		p.send("q", "a")
		for p.post(text("q", "b")); len(p.confirmed) < 2; {
			w.host.Step()
		}
		p.open(Subscription{Filters: from("q"), Browse: true}).expect("a", "b")
	}
}
