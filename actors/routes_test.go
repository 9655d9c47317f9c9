package actors

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"actormq/actors/backlog"
	"actormq/actors/internal/record"
	"actormq/actors/internal/state"
	"actormq/internal/base/message"
	"actormq/internal/testkit/brokertest"
	"actormq/persistence/keys"
)

func route(source string, targets ...string) Route {
	r := Route{From: to(source)}
	for _, target := range targets {
		r.To = append(r.To, to(target))
	}
	return r
}

func forwardOnly(r Route) Route {
	r.ForwardOnly = true
	return r
}

func onlyIf(condition string, r Route) Route {
	r.Selector = where("any", condition)[0].Selector
	return r
}

// has checks the number of messages at each address, given as address, count, address, count.
func (w *world) has(pairs ...any) {
	w.Helper()
	for i := 0; i < len(pairs); i += 2 {
		same(w, pairs[i].(string), w.pending(pairs[i].(string)), int64(pairs[i+1].(int)))
	}
}

func TestACompositeQueueForwardsBySelectorAndKeepsNothing(t *testing.T) {
	w := newWorld(t, 1, Settings{Routes: []Route{forwardOnly(route("in", "fulfil", "audit")), onlyIf("size = 'big'", route("in", "review", "audit"))}})
	p := w.connect(Login{Access: mayNotCreate{}})
	p.post(text("in", "a", "size", "small"), text("in", "b", "size", "big"))
	w.settle()
	same(t, "confirmed", fmt.Sprint(p.confirmed), "[a b]")
	w.restart()
	p = w.anonymous()
	w.has("in", 0)
	audit := p.read("audit").expect("a", "b")
	p.read("fulfil").expect("a", "b")
	review := p.read("review").expect("b").got[0].Msg
	same(t, "its destination", review.To, to("review"))
	same(t, "its original one", review.Head().Original, to("in"))
	same(t, "its id", review.ID, audit.got[1].Msg.ID)
	w.audit()
}

func TestDeviceTopicsFeedAQueueAndRoutesChain(t *testing.T) {
	w := newWorld(t, 2, Settings{Routes: []Route{route("topic://devices.>", "ingest"), route("ingest", "topic://Mirror.{name}")}})
	p := w.anonymous()
	direct, mirror := p.read("topic://devices.1"), p.read("topic://Mirror.>")
	retained := text("topic://devices.1", "a")
	retained.Retain = true
	p.post(retained)
	p.send("topic://other", "x")
	direct.expect("a")
	same(t, "the mirror's topic", mirror.expect("a").got[0].Msg.To, to("topic://Mirror.ingest"))
	same(t, "retained in a queue", p.read("ingest").expect("a").got[0].Msg.Retain, false)
	w.audit()
}

func TestTheBrokersOwnTopicsAreRoutedOnlyByName(t *testing.T) {
	w := newWorld(t, 1, Settings{Routes: []Route{route("topic://>", "all"), route("topic://$SYS.presence.>", "presence")}})
	w.connect(device("d")).Close(nil)
	w.settle()
	w.has("all", 0, "presence", 2)
}

func TestARouteToNowhereIsRecorded(t *testing.T) {
	w := newWorld(t, 1, Settings{Routes: []Route{forwardOnly(route("in")), onlyIf("keep = 'yes'", route("in", "out"))}})
	p := w.anonymous()
	p.post(text("in", "a"), text("in", "b", "keep", "yes"))
	w.settle()
	w.has("in", 0, "out", 1)
	same(t, "confirmed", len(p.confirmed), 2)
	same(t, "recorded", w.removed(backlog.Deleted), 1)
}

func TestAFullTargetHoldsTheWholeSendUntilItsTimeout(t *testing.T) {
	w := newWorld(t, 1, Settings{
		Routes:   []Route{route("in", "roomy", "tight")},
		Policies: []Policy{{Queue: "tight", MaxCount: 1, HoldTimeout: 3 * time.Second}}, HoldTimeout: time.Hour,
	})
	p := w.anonymous()
	p.send("in", "a", "b")
	p.send("in", "c")
	w.host.Run(2500 * time.Millisecond)
	w.has("in", 1, "roomy", 1, "tight", 1)
	same(t, "answered", len(p.confirmed)+len(p.refused), 1)
	w.host.Run(time.Second)
	if len(p.refused) != 2 || !errors.Is(p.refused[1], ErrQuota) || !says(p.refused[0], "no room was made within 3s") {
		t.Fatal(p.refused)
	}
	p.send("in", "d")
	w.host.Run(2 * time.Second)
	w.anonymous().read("tight").expect("a").ackAll()
	same(t, "confirmed", fmt.Sprint(p.confirmed), "[a d]")
	w.has("in", 2, "roomy", 2)
	w.audit()
}

func TestARepeatIsJudgedAtTheSourceAlone(t *testing.T) {
	w := newWorld(t, 1, Settings{Routes: []Route{forwardOnly(route("a", "out")), route("b", "out")}})
	p := w.anonymous()
	p.post(text("a", "1", message.DuplicateID, "x"), text("a", "2", message.DuplicateID, "x"), text("b", "3", message.DuplicateID, "x"))
	tx, _ := p.Begin()
	for _, body := range []string{"4", "5"} {
		same(t, "sending", tx.Publish(p.Client, Send{Msg: text("a", body, message.DuplicateID, "y")}), nil)
	}
	tx.Commit(p.Client, p.outcome("commit"))
	for range 2 {
		p.Publish(Send{Msg: text("a", "6"), Origin: "p", Sequence: 1})
	}
	p.read("out").expect("1", "3", "4", "6")
	w.audit()
}

func TestAPreparedBranchKeepsItsCopiesThroughARestart(t *testing.T) {
	for _, r := range []Route{route("out", "copy"), forwardOnly(route("out", "copy")), forwardOnly(route("out"))} {
		w := newWorld(t, 1, Settings{Routes: []Route{r}})
		m := w.manager()
		m.begin("x", "a")
		same(t, "preparing", *m.ask("x", prepare), nil)
		w.has("out", 0, "copy", 0)
		w.restart()
		same(t, "committing", *w.manager().ask("x", commitPrepared), nil)
		kept := map[bool]int{false: 1}[r.ForwardOnly]
		w.has("out", kept, "copy", len(r.To))
		same(t, "recorded", w.removed(backlog.Deleted), int64(1-len(r.To)))
		w.audit()
	}
}

func TestAScheduledMessageAndAWillAreRoutedWhenTheyAreSent(t *testing.T) {
	w := newWorld(t, 1, Settings{Routes: []Route{forwardOnly(route("in", "out")), route("topic://gone", "out")}, Quota: Quota{Destinations: 1}})
	w.anonymous().post(text("in", "later", message.ScheduledDelay, "5000"))
	w.settle()
	w.has("out", 0)
	w.restart()
	w.host.Run(5 * time.Second)
	w.connect(Login{Will: &Will{Msg: text("topic://gone", "will")}}).Close(errors.New("lost"))
	w.settle()
	w.anonymous().read("out").expect("later", "will")
	w.has("in", 0)
	w.audit()
}

func TestAMovedMessageIsNotRouted(t *testing.T) {
	d := newDesk(t, inMemory(), false)
	d.Configure(Settings{Routes: []Route{route("in", "copy")}})
	d.fill(1, allTo("in"))
	d.fill(1, allTo("aside"))
	_, err := d.Move(t.Context(), "aside", "op", Choice{All: true}, to("in"))
	d.check(err)
	for address, want := range map[string]int64{"in": 2, "copy": 1} {
		purged, err := d.Purge(t.Context(), address, "op")
		d.check(err)
		same(t, address, purged.Count, want)
	}
}

func TestAScheduledMessageThatWasRefusedIsRoutedWhenItIsRetried(t *testing.T) {
	d := newDesk(t, inMemory(), false)
	settings := Settings{Routes: []Route{forwardOnly(route("in", "out"))}, Policies: []Policy{{Queue: "out", MaxCount: 1, WhenFull: Refuse}}}
	d.Configure(settings)
	d.fill(1, allTo("out"))
	from, m := d.state.NewProducer("p"), text("in", "later")
	from.AssignID(m, d.state.Now())
	from.Post(state.Send{Msg: m, Options: &state.Options{Schedule: record.AtOnce(d.state.Now())}})
	purged := func(address string) bool {
		result, err := d.Purge(t.Context(), address, "op")
		return err == nil && result.Count == 1
	}
	brokertest.Eventually(t, "it is dead-lettered", func() bool {
		found, err := d.Browse(t.Context(), DefaultDeadLetterQueue, "", nil, 1)
		return err == nil && len(found.Messages) == 1
	})
	same(t, "room was made", purged("out"), true)
	_, err := d.Retry(t.Context(), DefaultDeadLetterQueue, "op", Choice{All: true})
	d.check(err)
	brokertest.Eventually(t, "it follows the route", func() bool { return purged("out") })
}

func TestTheCopiesOfALargeMessageShareItsBodyAndCountOnceAgainstTheRate(t *testing.T) {
	w := newWorld(t, 1, Settings{Routes: []Route{forwardOnly(route("in", "a", "b", "c"))}, Quota: Quota{DiskBytes: 30_000, MessagesPerSecond: 2}})
	p, body := w.anonymous(), strings.Repeat("x", 10_000)
	p.send("in", body, body)
	same(t, "confirmed", len(p.confirmed), 2)
	same(t, "bodies", len(w.stored(keys.Shared)), 2)
	w.restart()
	for _, name := range []string{"a", "b", "c"} {
		w.anonymous().read(name).expect(body, body).ackAll()
	}
	w.audit()
	same(t, "bodies", len(w.stored(keys.Shared)), 0)
}

func TestARouteIntoAWideTopicFansOutInSteps(t *testing.T) {
	w := newWorld(t, 1, Settings{Routes: []Route{forwardOnly(route("in", "topic://all", "log"))}, Quota: Quota{MemoryBytes: 1 << 20}})
	w.sessions(400, "topic://all")
	p := w.anonymous()
	p.send("in", "a", "b")
	w.host.Run(time.Second)
	same(t, "confirmed", len(p.confirmed), 2)
	w.has("in", 0, "log", 2, "session://d0", 2, "session://d399", 2)
	w.audit()
}

func TestASendToAWildcardReachesThoseWhoseNamesItCovers(t *testing.T) {
	w := newWorld(t, 1, Settings{})
	p := w.anonymous()
	early, other := p.read("w.a"), p.read("x.a")
	one, all, system := p.read("topic://w.a"), p.read("topic://*.>"), p.read("topic://$SYS.presence.nobody")
	p.send("w.*", "q1")
	p.send("topic://*.*", "t1")
	two := p.read("topic://w.b")
	p.send("topic://*.*", "t2")
	p.send("topic://>", "t3")
	early.expect("q1").ackAll()
	early.Close(AllSeen)
	one.expect("t1", "t2", "t3")
	two.expect("t2", "t3")
	all.expect("t1", "t2", "t3")
	other.expect()
	system.expect()
	p.send("w.*", "q2")
	w.restart()
	w.anonymous().read("w.b").expect("q2")

	limited := w.connect(Login{Access: rights{}})
	limited.send("topic://s.*", "no")
	same(t, "refused", errors.Is(limited.refused[0], ErrDenied), true)
	w.audit()
}

func virtual(topic, prefix string) VirtualTopic {
	return VirtualTopic{VirtualNaming: message.VirtualNaming{Topic: topic, Prefix: prefix}}
}

func TestVirtualTopicsFollowTheSettings(t *testing.T) {
	w := newWorld(t, 1, Settings{})
	p := w.anonymous()
	usual, other := p.read("Consumer.a.VirtualTopic.t"), p.read("VTC.a.events.t")
	publish := func(body string) {
		p.send("topic://VirtualTopic.t", body)
		p.send("topic://events.t", body)
	}
	publish("1")
	w.group.Configure(Settings{VirtualTopics: []VirtualTopic{virtual("events.>", "VTC.*.")}})
	publish("2")
	w.group.Configure(Settings{VirtualTopics: []VirtualTopic{}})
	publish("3")
	usual.expect("1")
	other.expect("2")
	same(t, "subscriptions", w.counts().Subscriptions, 2)
	w.audit()
}

func TestTheRightToAVirtualTopicsQueueMayBeEnough(t *testing.T) {
	for _, enough := range []bool{false, true} {
		v := virtual("s.>", "C.*.")
		v.QueueRightsOnly = enough
		_, err := newWorld(t, 1, Settings{VirtualTopics: []VirtualTopic{v}}).connect(Login{Access: rights{}}).Subscribe(Subscription{Filters: from("C.a.s.secret")})
		same(t, "subscribed", err == nil, enough)
	}
}

func TestASelectorAwareQueueGetsWhatItsConsumersSelect(t *testing.T) {
	for _, remembers := range []bool{false, true} {
		v := virtual("e.>", "C.*.")
		v.SelectorAware, v.RememberSelectors = true, remembers
		w := newWorld(t, 1, Settings{VirtualTopics: []VirtualTopic{v}})
		publish := func() {
			p := w.anonymous()
			p.post(text("topic://e.t", "r", "c", "red"), text("topic://e.t", "g", "c", "green"), text("topic://e.t", "b", "c", "blue"))
			w.settle()
		}
		p := w.anonymous()
		red, green := p.open(Subscription{Filters: where("C.a.e.t", "c = 'red'")}), p.open(Subscription{Filters: where("C.a.e.t", "c = 'green'")})
		publish()
		red.expect("r").ackAll()
		green.expect("g").ackAll()
		w.has("C.a.e.t", 0)
		green.Close(AllSeen)
		publish()
		red.expect("r").ackAll()
		w.restart()
		publish()
		w.has("C.a.e.t", map[bool]int{true: 3}[remembers])
		w.audit()
	}
}

func TestWhatIsDeclaredCollectsFromTheStartAndStays(t *testing.T) {
	settings := Settings{
		Destinations: []message.Destination{to("Consumer.a.VirtualTopic.t"), to("empty"), to("topic://listed")},
		Subscribers:  []Subscriber{{ClientID: "app", Name: "s", Topic: to("topic://VirtualTopic.t")}, {ClientID: "d", Topic: to("topic://VirtualTopic.*"), QoS: 1}},
		Policies:     []Policy{{Queue: ">", DeleteAfterIdle: time.Second}, {Topic: ">", AbandonAfter: time.Second}},
		Quota:        Quota{Destinations: 1},
	}
	for seed := range uint64(2) {
		w := newWorld(t, seed, settings)
		w.host.Run(time.Minute)
		w.anonymous().send("topic://VirtualTopic.t", "a")
		w.restart()
		w.host.Run(time.Minute)
		w.has("Consumer.a.VirtualTopic.t", 1, "subscription://app:s", 1, "session://d", 1)
		same(t, "deleting", w.anonymous().DeleteQueue("empty"), nil)
		same(t, "the empty queue", w.queueAt("empty").name, "queue://empty")
		w.connect(Login{ClientID: "app"}).open(Subscription{Filters: from("topic://VirtualTopic.t"), Name: "s", Durable: true}).expect("a")
		w.connect(device("d")).feed().expect("a")
		w.audit()
	}
}

func TestADeclaredSubscriberIsKeptFromWhoMayNotReadItsTopic(t *testing.T) {
	w := newWorld(t, 1, Settings{Subscribers: []Subscriber{{ClientID: "app", Name: "s", Topic: to("topic://t")}, {ClientID: "d", Topic: to("topic://t"), QoS: 1}}})
	w.anonymous().send("topic://t", "a")
	stranger := w.connect(Login{ClientID: "app", User: "eve", Access: onlyOrders{}})
	_, err := stranger.Subscribe(Subscription{Filters: from("topic://C.a.s.orders"), Name: "s", Durable: true})
	same(t, "replacing is denied", errors.Is(err, ErrDenied), true)
	same(t, "deleting is denied", errors.Is(stranger.DeleteSubscription("s", false), ErrDenied), true)
	login := device("d")
	login.User, login.Access, login.Session.Fresh = "eve", onlyOrders{}, true
	same(t, "a clean login is denied", errors.Is(w.refusal(login), ErrDenied), true)
	w.has("subscription://app:s", 1, "session://d", 1)
}

// onlyOrders may read one virtual topic's queues.
type onlyOrders struct{}

func (onlyOrders) Allows(_ Action, to message.Destination) bool {
	return message.Overlaps("C.*.s.orders", to.Name)
}

func (onlyOrders) AllowsAll(_ Action, to message.Destination) bool {
	return message.Matches("C.*.s.orders", to.Name)
}

func TestTheRightToOneVirtualTopicsQueueIsNotThatToAPatternOfThem(t *testing.T) {
	v := virtual("s.>", "C.*.")
	v.QueueRightsOnly = true
	p := newWorld(t, 1, Settings{VirtualTopics: []VirtualTopic{v}}).connect(Login{Access: onlyOrders{}})
	for name, allowed := range map[string]bool{"C.a.s.orders": true, "C.a.s.>": false, "C.a.s.*": false} {
		_, err := p.Subscribe(Subscription{Filters: from(name)})
		same(t, name, err == nil, allowed)
	}
}

func TestARestartDoesNotChangeWhichOfABranchsSendsAreRepeats(t *testing.T) {
	for _, r := range []Route{route("out", "copy"), forwardOnly(route("out", "copy"))} {
		for _, sentBefore := range []bool{false, true} {
			w := newWorld(t, 1, Settings{Routes: []Route{r}})
			send := func() {
				w.anonymous().post(text("out", "a", message.DuplicateID, "X"))
				w.settle()
			}
			if sentBefore {
				send()
			}
			m := w.manager()
			tx, err := m.BeginBranch("x")
			same(t, "beginning", err, nil)
			same(t, "sending", tx.Publish(m.Client, Send{Msg: text("out", "a", message.DuplicateID, "X")}), nil)
			same(t, "preparing", *m.ask("x", prepare), nil)
			w.restart()
			same(t, "committing", *w.manager().ask("x", commitPrepared), nil)
			send()
			w.has("copy", 1)
			w.audit()
		}
	}
}

func TestAWillReachesItsTopicWhenThereIsNoRoomForItsRoutesQueue(t *testing.T) {
	w := newWorld(t, 1, Settings{Routes: []Route{route("topic://gone.>", "in.{name}")}, Quota: Quota{Destinations: 1}})
	p := w.anonymous()
	p.send("taken", "x")
	heard := p.read("topic://gone.>")
	w.connect(Login{Will: &Will{Msg: text("topic://gone.a", "will")}}).Close(errors.New("lost"))
	w.settle()
	heard.expect("will")
	same(t, "recorded", w.removed(backlog.OverLimit), int64(1))
}

func TestSettingsThatComeJustAfterAGroupOpensStay(t *testing.T) {
	for range 200 {
		d := newDesk(t, inMemory(), true)
		d.Configure(Settings{Routes: []Route{route("in", "out")}})
		d.fill(1, allTo("in"))
		same(t, "routes", len(d.Settings().Routes), 1)
	}
}
