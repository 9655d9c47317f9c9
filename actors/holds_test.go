package actors

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"actormq/actors/internal/record"
	"actormq/internal/base/host/seeded"
	"actormq/internal/base/message"
)

// operate runs an operator's calls, which may wait for the store.
func (w *world) operate(calls func()) {
	w.Helper()
	w.broker.shared.Host = waitingHost{w.host, w}
	defer func() { w.broker.shared.Host = w.host }()
	calls()
}

// waitingHost runs the world while an operator waits.
type waitingHost struct {
	*seeded.Host
	w *world
}

func (waitingHost) Spawn(work func()) { work() }

func (h waitingHost) Await(ready func() bool) {
	h.w.settle()
	same(h.w, "the operator has an answer", ready(), true)
}

func describeHolds(holds ...HoldInfo) string {
	var lines []string
	for _, h := range holds {
		line := fmt.Sprintf("%s %s %s (%s) %d of %d %s:", h.Scope, h.Limit, h.Address, h.Policy, h.Used, h.Max, h.Unit)
		for _, waiter := range h.Waiting {
			line += fmt.Sprintf(" %s %s %s", waiter.Kind, waiter.Client, waiter.Destination)
		}
		lines = append(lines, strings.Join(strings.Fields(line), " "))
	}
	return strings.Join(lines, "\n")
}

func TestAHeldProducerNamesItsLimit(t *testing.T) {
	size := int64(text("q", "0"+strings.Repeat(" ", 1000)).Size())
	for _, c := range []struct {
		settings Settings
		to, want string
	}{
		{Settings{Policies: []Policy{{Queue: ">", MaxCount: 2}}}, "q", "queue max_count queue://q (queue: >) 2 of 2 messages: send app queue://q"},
		{Settings{Policies: []Policy{{Queue: "q", MaxBytes: 1500}}}, "q", "queue max_bytes queue://q (queue: q) SIZE of 1500 bytes: send app queue://q"},
		{Settings{Policies: []Policy{{Topic: "t", MaxCount: 1}}}, "topic://t", "queue max_count session://d0 (topic: t) 1 of 1 messages: send app topic://t"},
		{Settings{Quota: Quota{DiskBytes: 1500}}, "q", "group max_disk () SIZE of 1500 bytes: send app queue://q"},
		{Settings{Quota: Quota{MessagesPerSecond: 1}}, "q", "group max_message_rate () 1 of 1 messages/s: send app queue://q"},
		{Settings{Quota: Quota{MessagesPerSecond: 100, BytesPerSecond: 10}}, "q", "group max_byte_rate () 10 of 10 bytes/s: send app queue://q"},
		{Settings{}, "q", "disk disk () 0 of 0 percent: send app queue://q"},
	} {
		w := newWorld(t, 1, c.settings)
		w.sessions(1, "topic://t")
		app := w.connect(Login{ClientID: "app"})
		w.host.Run(3 * time.Second) // the session is cold by then
		w.store.SetFull(strings.HasPrefix(c.want, "disk"))
		app.send(c.to, numbers(9, 1000)...)
		holds := w.group.Holds()
		if len(holds) == 1 && holds[0].Unit == "bytes" && holds[0].Used >= size && holds[0].Used < size+100 { // with its id and its time
			c.want = strings.Replace(c.want, "SIZE", fmt.Sprint(holds[0].Used), 1)
		}
		same(t, "in the group", describeHolds(holds...), c.want)
		info, _ := w.group.ClientNamed("app")
		same(t, "of the client", describeHolds(*info.Hold), c.want)
		if backlog, err := w.group.Backlog(strings.Replace(c.to, "topic://t", "session://d0", 1)); err == nil {
			same(t, "of the backlog", describeHolds(backlog.Holds...), c.want)
		}
		w.store.SetFull(false)
		w.group.Configure(Settings{})
		w.settle()
		same(t, "once there is room", fmt.Sprint(len(w.group.Holds()), len(app.confirmed)), "0 9")
	}
}

func TestAHoldAtMaxAgeSaysHowOld(t *testing.T) {
	w := newWorld(t, 1, Settings{Policies: []Policy{{Queue: "q", MaxAge: time.Second}}})
	app := w.connect(Login{ClientID: "app"})
	app.send("q", "old")
	w.host.Run(4800 * time.Millisecond)
	app.send("q", "new")
	h := w.group.Holds()[0]
	same(t, "the hold", fmt.Sprintln(h.Limit, h.Max, (h.Used+50)/100), "max_age 1000 50\n")
	app.Close(io.EOF)
	app.poke()
	w.host.Run(time.Minute)
	same(t, "holds once it has left", len(w.group.Holds()), 0)
}

func TestHeldTransactionsAndScheduledMessagesNameTheirLimit(t *testing.T) {
	w := newWorld(t, 1, oneAtATime)
	_, out := heldPrepare(w)
	app := w.connect(Login{ClientID: "app"})
	tx, _ := app.Begin()
	for _, destination := range []string{"free", "out"} {
		same(t, "a send", tx.Publish(app.Client, Send{Msg: text(destination, "x")}), nil)
	}
	tx.Commit(app.Client, app.outcome("tx"))
	app.poke()
	w.settle()
	w.anonymous().post(text("out", "due", "AMQ_SCHEDULED_DELAY", "10"))
	w.host.Run(time.Second)
	var kinds []string
	h := w.group.Holds()[0]
	for _, waiter := range h.Waiting {
		kinds = append(kinds, waiter.Kind+" "+waiter.Destination)
	}
	same(t, "who waits", fmt.Sprintln(h.Address, h.Producers, h.Scheduled, kinds), "queue://out 2 1 [transaction queue://out transaction  scheduled queue://out]\n")
	out.ackAll()
	w.group.Configure(Settings{})
	w.host.Run(time.Second)
	same(t, "once there is room", len(w.group.Holds()), 0)
}

func TestOnlyAcceptedSendsCountAsMessagesIn(t *testing.T) {
	w := newWorld(t, 1, Settings{Policies: []Policy{{Queue: "q", MaxCount: 2, WhenFull: Refuse}}})
	app := w.anonymous()
	app.send("q", numbers(5, 0)...)
	app.send("", "nameless")
	w.operate(func() { _ = w.group.Send(context.Background(), "operator", text("q", "x")) })
	same(t, "with five refused", w.group.Traffic.MessagesIn.Load(), 2)
	w.operate(func() { _ = w.group.Send(context.Background(), "operator", text("other", "x")) })
	app.post(text("other", "later", "AMQ_SCHEDULED_DELAY", "10"))
	app.Publish(Send{Msg: text("a", "x"), Also: []message.Destination{to("b")}})
	app.poke()
	w.host.Run(time.Second)
	same(t, "each once", w.group.Traffic.MessagesIn.Load(), 5)
}

// ages returns those of the queues, in seconds, rounded down to tens.
func (w *world) ages() (seconds []int) {
	w.operate(func() {
		var all []*BacklogInfo
		for b := range w.group.Backlogs(Queues, nil) {
			all = append(all, &b)
		}
		slices.SortFunc(all, func(a, b *BacklogInfo) int { return strings.Compare(a.Name, b.Name) })
		found := w.group.Ages(context.Background(), all)
		for _, b := range all {
			seconds = append(seconds, int(found[b]/(10*time.Second))*10)
		}
	})
	return seconds
}

func TestTheOldestMessagesAge(t *testing.T) {
	w := newWorld(t, 1, Settings{Policies: []Policy{{Queue: "q", Prioritize: true}}})
	app := w.anonymous()
	for i, name := range []string{"fleeting", "low", "high", "usual"} {
		m := text("q", name, "name", name)
		m.Persistent, m.Priority = i > 0, []uint8{4, 0, 9, 4}[i]
		app.post(m)
		w.host.Run(100 * time.Second)
	}
	expect := func(when string, want int) { t.Helper(); same(t, when, w.ages()[0], want) }
	take := func(name string) {
		w.anonymous().open(Subscription{Filters: where("q", "name = '"+name+"'")}).expect(name).ackAll()
	}
	expect("at first", 400)
	w.restart()
	expect("after a restart, which loses the first", 300)
	take("high")
	expect("after a selector has passed it by", 300)
	low := w.anonymous().open(Subscription{Filters: where("q", "name = 'low'")}).expect("low")
	w.operate(func() { same(t, "the pause", w.group.Pause(context.Background(), "q", true), nil) })
	w.host.Run(100 * time.Second)
	expect("in flight and paused", 400)
	low.ackAll()
	expect("once it has left", 200)
	w.operate(func() { same(t, "the resumption", w.group.Pause(context.Background(), "q", false), nil) })
	take("usual")
	expect("empty", 0)
}

func TestAgesAreReadOnlyForBacklogsThatMovedAndThoseTakeTurns(t *testing.T) {
	w := newWorld(t, 1, Settings{})
	app := w.anonymous()
	for _, body := range []string{"old", "new"} {
		for i := range 150 {
			app.post(text(fmt.Sprint("q.", i), body, "name", body))
		}
		w.host.Run(100 * time.Second)
	}
	count := func(want int) (n int) {
		for _, age := range w.ages() {
			if age == want {
				n++
			}
		}
		return n
	}
	same(t, "at the first reading", count(200), 150)
	w.store.HoldSyncs() // a reading would wait for this
	app.send("q.0", "unsynced")
	w.host.Run(100 * time.Second)
	same(t, "while they stand still", count(300), 150)
	w.store.ReleaseSyncs()
	old := w.anonymous().open(Subscription{Filters: where("q.*", "name = 'old'")})
	w.host.Run(time.Second)
	old.ackAll()
	w.host.Run(100 * time.Second)
	same(t, "read again at once", count(300), 100)
	same(t, "and the next time", count(300), 150)
}

func TestASessionThatACrashCutOffWasLastSeenBeforeIt(t *testing.T) {
	w := newWorld(t, 1, Settings{})
	login := device("d")
	login.Address = "a:1"
	w.connect(login)
	w.host.Run(time.Minute)
	alive := w.host.Now().UnixMilli()
	w.anonymous().send("q", "x")
	w.host.Run(time.Hour)
	for i := range 3 {
		w.restart()
		info, _ := w.group.ClientNamed("d")
		same(t, "last seen", fmt.Sprintln((info.LastSeen-alive)/1000, info.LastDisconnect.Reason), fmt.Sprintln(0, record.BrokerStopped))
		w.connect(device(fmt.Sprint("other", i)))
		w.host.Run(time.Hour)
		w.anonymous().send("q", "x")
	}
	w.audit()
}

func TestALongClientIDHasOneRow(t *testing.T) {
	w := newWorld(t, 1, Settings{})
	long := strings.Repeat("é", 150)
	for _, login := range []Login{device(long + "one"), device(long + "two"), {ClientID: long + "jms"}} {
		p := w.connect(login)
		p.send("", "nameless")
		p.Close(nil)
		p.poke()
		w.settle()
	}
	w.connect(device(long + "two"))
	same(t, "rows", len(slices.Collect(w.group.Clients(nil))), 3)
	for _, ending := range []string{"one", "two", "jms"} {
		info, err := w.group.ClientNamed(long + ending)
		same(t, ending, fmt.Sprint(err, info.Reconnects, len(info.Refusals)), "<nil> 1 1")
	}
}

func TestARepeatingMessagesHoldEndsWithItsTurn(t *testing.T) {
	w := newWorld(t, 1, oneAtATime)
	app := w.anonymous()
	app.send("out", "in the way")
	app.post(text("out", "due", "AMQ_SCHEDULED_DELAY", "10", "AMQ_SCHEDULED_PERIOD", "3600000", "AMQ_SCHEDULED_REPEAT", "5"))
	w.host.Run(time.Second)
	same(t, "holds", len(w.group.Holds()), 1)
	w.anonymous().read("out").expect("in the way").ackAll()
	w.host.Run(time.Second)
	same(t, "holds once it has been sent", len(w.group.Holds()), 0)
}

func TestAClientIsHeldByItsOwnRateUntilItIsReadAgain(t *testing.T) {
	w := newWorld(t, 1, Settings{Limits: Limits{MessagesPerSecond: 100}})
	p := w.connect(Login{ClientID: "c"})
	held := func() bool {
		info, err := w.group.ClientNamed("c")
		same(t, "asking", err, nil)
		return info.Held
	}
	p.send("q", numbers(101, 0)...)
	w.settle() // past the time at which it may send again
	same(t, "held during its pause", held(), true)
	same(t, "the wait", p.RateWait(), 0)
	same(t, "held after it", held(), false)
}
