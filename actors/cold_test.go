package actors

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"actormq/actors/backlog"
	"actormq/actors/internal/record"
	"actormq/actors/internal/state"
	"actormq/internal/base/message"
	"actormq/persistence"
	"actormq/persistence/keys"
)

// large is a seed with which no actor starts before it has work.
const large = 1

// cool waits until every offline session is cold.
func (w *world) cool(connected int) {
	w.Helper()
	w.host.Run(2 * time.Minute)
	same(w, "sessions that are not cold", w.counts().LoadedSessions, connected)
}

func (w *world) running(clientID string) bool {
	return w.queueAt("session://" + clientID).queue.Ref.Active()
}

func expiring(id string, expiry time.Duration) Login {
	return Login{ClientID: id, Session: &SessionOptions{Expiry: expiry}}
}

func TestAColdSessionKeepsItsFiltersAndItsMessages(t *testing.T) {
	w := newWorld(t, large, Settings{})
	w.sessions(3, "topic://a", "topic://b.*", "topic://c.>")
	sender := w.anonymous()
	for _, topic := range []string{"a", "b.1", "c.1.2", "d"} {
		w.cool(0)
		sender.send("topic://"+topic, topic)
		same(t, "a message has started its actor", w.running("d1"), false)
	}
	w.cool(0)
	for range 2 {
		client, err := w.group.ClientNamed("d1")
		same(t, "looking it up", err, nil)
		same(t, "what operators see", fmt.Sprint(client.Pending, client.SubscriptionCount, len(client.Subscriptions[0].Filters)), "3 3 3")
		same(t, "it knows how it left", client.LastDisconnect != nil && client.LastDisconnect.Reason == record.Disconnected, true)
		same(t, "sessions that looking has loaded", w.counts().LoadedSessions, 0)
		w.restart()
	}
	w.connect(device("d1")).feed().expect("a", "b.1", "c.1.2").ackAll()
	w.audit()
}

func TestAStartStoresNothingForEachSessionAndTheirTimeRunsOnThroughLaterStarts(t *testing.T) {
	w := newWorld(t, large, Settings{})
	w.connect(expiring("first", time.Hour))
	records := w.stored(keys.Queue)
	w.host.Run(3 * time.Hour) // a connected one does not expire
	w.restart()
	w.host.Run(40 * time.Minute)
	same(t, "its record is as it was", slices.EqualFunc(records, w.stored(keys.Queue), func(a, b persistence.Entry) bool { return slices.Equal(a.Value, b.Value) }), true)
	w.connect(expiring("second", time.Hour))
	w.restart()
	for _, step := range []struct {
		after time.Duration
		left  int
	}{{19 * time.Minute, 2}, {2 * time.Minute, 1}, {38 * time.Minute, 1}, {2 * time.Minute, 0}} {
		w.host.Run(step.after)
		same(t, "sessions", len(w.stored(keys.Queue)), step.left)
		w.restart()
	}
	same(t, "starts that are remembered", len(w.counts().Starts), 0)
}

func TestColdSessionsMeetTheirDeadlinesWithOneTimer(t *testing.T) {
	const count = 700 // more than are woken at once
	w := newWorld(t, large, Settings{})
	w.sessions(count, "topic://t")
	m := text("topic://t", "soon stale")
	m.Expires = w.group.state.Now() + time.Hour.Milliseconds()
	w.anonymous().post(m, text("topic://t", "lasting"))
	w.cool(0)
	same(t, "timers", w.group.state.Timers(), 1)
	w.restart()
	w.host.Run(time.Hour)
	same(t, "expired", w.removed(backlog.Expired), count)
	w.cool(0)
	same(t, "timers", w.group.state.Timers(), 0)
	w.connect(device("d7")).feed().expect("lasting")
	w.audit()
}

func TestAColdSessionsVolatileMessagesEndOnceAtARestart(t *testing.T) {
	const count = 700
	w := newWorld(t, large, Settings{})
	w.sessions(count, "topic://t")
	volatile := func(body string) {
		m := text("topic://t", body)
		m.Persistent, m.QoS = false, 0
		w.anonymous().post(m, text("topic://t", "kept"))
		w.settle()
	}
	volatile("old")
	w.restart()
	w.restart()
	volatile("new")
	w.cool(0)
	same(t, "counted", w.removed(backlog.Stale), count)
	w.connect(device("d699")).feed().expect("kept", "new", "kept")
	w.audit()
}

func TestPoliciesReachColdSessions(t *testing.T) {
	w := newWorld(t, large, Settings{})
	w.sessions(1500, "topic://t") // more than are planned at once
	sender := w.anonymous()
	sender.send("topic://t", "1", "2", "3")
	for _, step := range []struct {
		policy Policy
		send   []string
		want   int64
	}{
		{Policy{MaxCount: 2, WhenFull: DropOldest}, nil, 2},
		{Policy{MaxCount: 2, WhenFull: DropOldest}, []string{"4"}, 2},
		{Policy{MaxCount: 2, WhenFull: Refuse}, []string{"5"}, 2},
		{Policy{MaxAge: time.Minute, WhenFull: DropOldest}, nil, 0},
		{Policy{MaxAge: time.Minute, WhenFull: DropOldest}, []string{"6"}, 0},
	} {
		w.cool(0)
		step.policy.Topic = "t"
		w.group.Configure(Settings{Policies: []Policy{step.policy}})
		sender.send("topic://t", step.send...)
		w.host.Run(2 * time.Minute)
		same(t, fmt.Sprintf("pending under %+v", step.policy), w.pending("session://d1499"), step.want)
	}
	same(t, "refused", len(sender.refused), 1)
	w.cool(0)
	w.group.Configure(Settings{Policies: []Policy{{Topic: "t", AbandonAfter: time.Minute}}})
	w.cool(0)
	same(t, "sessions left", w.counts().Queues, 0)
	w.audit()
}

func TestAColdSessionStaysAMemberOfItsSharedSubscription(t *testing.T) {
	w := newWorld(t, large, Settings{})
	p := w.connect(device("member"))
	same(t, "subscribing", p.feed().Add(Filter{To: to("topic://t"), Share: "team", QoS: 1}, RetainedNever), nil)
	p.Close(nil)
	w.cool(0)
	w.restart()
	w.host.Run(time.Hour)
	w.anonymous().send("topic://t", "a")
	r := w.connect(device("member")).feed().expect("a")
	r.ackAll()
	r.Remove(Filter{To: to("topic://t"), Share: "team"})
	w.audit()
	same(t, "queues", w.counts().Queues, 1)
}

func TestAConnectedSessionWithNothingPendingHasNoActor(t *testing.T) {
	w := newWorld(t, large, Settings{})
	sender, p := w.anonymous(), w.connect(device("d"))
	r := p.feed("topic://t").expect()
	for _, body := range []string{"a", "b"} {
		same(t, "its actor runs", w.running("d"), false)
		sender.send("topic://t", body)
		r.expect(body)
		w.cool(1)
		same(t, "its actor runs while a message is out", w.running("d"), true)
		r.ackAll()
		w.cool(1)
	}
	p.Close(nil)
	w.settle()
	same(t, "its leaving has started its actor", w.running("d"), false)
	sender.send("topic://t", "c")
	w.connect(device("d")).feed().expect("c") // and not as a repeat
	w.audit()
}

func TestALiteralSubscriptionOutdatesOnlyItsOwnTopicsRoutes(t *testing.T) {
	w := newWorld(t, large, Settings{})
	p := w.anonymous()
	first := p.read("topic://a")
	routes := func() (set *state.Routes) {
		w.group.state.Topics().Each(func(v state.View, name message.Destination, topic *state.Topic) {
			if name.Name == "a" {
				set, _ = topic.LookUp(v)
			}
		})
		return set
	}
	p.send("topic://a", "1", "2")
	for i, filter := range []string{"topic://b", "topic://a", "topic://*"} {
		before := routes()
		r := p.read(filter)
		same(t, "the routes outlast "+filter, routes() == before, i == 0)
		if p.send("topic://a", filter); i > 0 {
			r.expect(filter)
		}
	}
	first.expect("1", "2", "topic://b", "topic://a", "topic://*")
}

func TestRetainedMessagesAreMatchedByName(t *testing.T) {
	w := newWorld(t, large, Settings{})
	p, want := w.anonymous(), []string(nil)
	for i := range 9000 {
		m := text(fmt.Sprintf("topic://%04d.%d", i, i%4500), fmt.Sprint(i))
		m.Retain = true
		p.post(m)
		want = append(want, fmt.Sprint(i))
	}
	w.settle()
	w.restart()
	replay := func(filter string) *reader {
		return w.anonymous().open(Subscription{Filters: from(filter), Retroactive: true, Prefetch: 9000})
	}
	replay("topic://>").expect(want...)
	// The first match lies far past a page of other topics.
	page, _, err := (&state.Replay{Filter: state.Filter{Filter: from("topic://*.4499")[0]}}).ReadPage(w.group.state, nil)
	same(t, "the first page", fmt.Sprint(len(page), err), "1 <nil>")
	replay("topic://*.4499").expect("4499", "8999")
	replay("topic://*.none").expect()
}

func TestPipelinedBroadcastsReachEachSessionTogetherAndInOrderThroughACrash(t *testing.T) {
	const sessions = 300
	bodies := numbers(10, 200)
	for steps := 0; ; steps += 7 {
		w := newWorld(t, large, Settings{Quota: Quota{MemoryBytes: 1 << 20}})
		w.sessions(sessions, "topic://t")
		sender := w.anonymous()
		for _, body := range bodies {
			sender.post(text("topic://t", body))
		}
		for range steps {
			w.host.Step()
		}
		confirmed := len(sender.confirmed)
		for i := range sessions {
			if pending := w.pending(fmt.Sprint("session://d", i)); pending != 0 && pending != 10 {
				t.Fatalf("after %d steps, a session has %d of the messages", steps, pending)
			}
		}
		if w.restart(); w.pending("session://d0") > 0 || confirmed > 0 {
			for _, id := range []string{"d0", "d150", "d299"} {
				w.connect(device(id)).feed().expect(bodies...)
			}
		}
		if w.audit(); confirmed > 0 {
			return
		}
	}
}

func TestAnOutlineHasWhatListsAreSortedBy(t *testing.T) {
	w := newWorld(t, large, Settings{})
	w.sessions(300, "topic://t")
	volatile := text("topic://t", "lost at the restart")
	volatile.Persistent = false
	w.connect(device("online at the crash")).post(volatile, text("topic://t", "kept"))
	w.settle()
	w.restart()
	w.connect(Login{ClientID: "d7", Address: "here", Session: &SessionOptions{Expiry: Forever}}).Close(nil)
	w.cool(0)
	outlines := map[string]string{}
	backlog := func(b *BacklogInfo) string {
		return fmt.Sprint(b.Group, b.Kind, b.Figures, b.Dropped, b.Bytes, b.LastSeen, b.InFlight)
	}
	for b := range w.group.ShortlistBacklogs(Subscribers, nil, func(b *BacklogInfo) bool { outlines[strings.Clone(b.Name)] = backlog(b); return true }, WithNumbers) {
		same(t, b.Name, outlines[b.Name], backlog(&b))
	}
	same(t, "outlines", len(outlines), 301)
	client := func(c *ClientInfo) string {
		return fmt.Sprint(c.Group, c.RemoteAddress, c.Pending, c.Dropped, c.LastSeen, c.Reconnects)
	}
	for c := range w.group.ShortlistClients(nil, func(c *ClientInfo) bool { outlines[strings.Clone(c.Name)] = client(c); return true }, WithNumbers) {
		same(t, c.Name, outlines[c.Name] == client(&c), c.Name != "d7") // one that left lately is always described
	}
	var ofBacklogs, ofClients int64
	for range w.group.ShortlistBacklogs(Subscribers, nil, func(b *BacklogInfo) bool { ofBacklogs += b.Pending; return false }, WithPending) {
		t.Fatal("a cold session that was turned down is listed")
	}
	for c := range w.group.ShortlistClients(nil, func(c *ClientInfo) bool { ofClients += c.Pending; return false }, WithPending) {
		ofClients += c.Pending
	}
	same(t, "pending in the cheaper outlines", fmt.Sprint(ofBacklogs, ofClients), "300 300")
	var totals Totals
	w.group.AddTotals(&totals)
	same(t, "the totals", fmt.Sprint(totals.Subscribers, totals.Pending), "301 300")
}

func TestAdmissionLoadsNoColdSession(t *testing.T) {
	const sessions = 6000
	for name, limit := range map[string]Policy{
		"another topic": {Topic: "other"}, "another subscriber": {Subscriber: "backend"}, "this topic": {Topic: "t"}, "all subscribers": {Subscriber: "*"},
	} {
		t.Run(name, func(t *testing.T) {
			limit.MaxCount, limit.WhenFull = 3, Refuse
			w := newWorld(t, large, Settings{Policies: []Policy{limit}})
			w.sessions(sessions, "topic://t")
			sender := w.anonymous()
			w.cool(0)
			sender.post(texts("topic://t", numbers(3, 0))...)
			for w.counts().SteppedFanOuts == 0 && w.host.Step() {
			}
			if loaded := w.counts().LoadedSessions; loaded > sessions/2 {
				t.Fatalf("the first step has loaded %d sessions", loaded)
			}
			limited := limit.Topic == "t" || limit.Subscriber == "*"
			same(t, "the messages go as a run", w.pending("session://d0") == 3 || w.pending("session://d1") == 3, !limited)
			w.cool(0)
			same(t, "confirmed", len(sender.confirmed), 3)
			if limited {
				sender.send("topic://t", "one too many")
				same(t, "refused", len(sender.refused), 1)
				same(t, "sessions that the refusal has loaded", w.counts().LoadedSessions, 0)
			}
			w.audit()
		})
	}
}

func TestALimitReachesATopicThroughASubscribersOtherFilter(t *testing.T) {
	w := newWorld(t, large, Settings{Policies: []Policy{{Topic: "other", MaxCount: 1, WhenFull: Refuse}}})
	w.sessions(600, "topic://t")
	sender := w.anonymous()
	refuses := func(want bool) {
		t.Helper()
		w.cool(0)
		sender.refused = nil
		sender.send("topic://t", "m")
		same(t, "refused", len(sender.refused) > 0, want)
	}
	refuses(false)
	change := func(do func(*reader)) {
		p := w.connect(device("d7"))
		do(p.feed())
		p.Close(nil)
		w.settle()
		sender.send("topic://t", "while the route set is kept")
	}
	sender.send("topic://t", "m")
	change(func(r *reader) { same(t, "subscribing", r.Add(from("topic://other")[0], RetainedNever), nil) })
	same(t, "refused at once", len(sender.refused), 1)
	refuses(true)
	change(func(r *reader) { r.Remove(from("topic://other")[0]) })
	same(t, "refused after it has unsubscribed", len(sender.refused), 1)
	refuses(false)
	w.group.Configure(Settings{Policies: []Policy{{Subscriber: "d9", MaxCount: 1, WhenFull: Refuse}}})
	sender.send("topic://t", "m")
	same(t, "refused under a new policy", len(sender.refused), 1)
}

func TestRoomStaysReservedInAColdSession(t *testing.T) {
	w := newWorld(t, large, Settings{Quota: smallSteps.Quota, Policies: []Policy{{Topic: "t", MaxCount: 1, WhenFull: Refuse}}})
	w.sessions(600, "topic://t")
	last := w.connect(device("last"))
	last.feed("topic://t", "topic://own")
	last.Close(nil)
	wide, narrow := w.anonymous(), w.anonymous()
	w.cool(0)
	wide.post(text("topic://t", "to all"))
	for w.counts().SteppedFanOuts == 0 && w.host.Step() {
	}
	narrow.send("topic://own", "to one")
	same(t, "confirmed and refused", fmt.Sprint(len(wide.confirmed), len(narrow.refused)), "1 1")
	w.connect(device("last")).feed().expect("to all").ackAll()
	narrow.send("topic://own", "to one")
	same(t, "confirmed once there is room", len(narrow.confirmed), 1)
	w.audit()
}

func TestAReloadWakesOnlySessionsWhosePolicyHasChanged(t *testing.T) {
	aged := Policy{Topic: "t", MaxAge: time.Hour, WhenFull: DropOldest}
	w := newWorld(t, large, Settings{Policies: []Policy{aged}})
	w.sessions(1500, "topic://t")
	w.anonymous().send("topic://t", "m")
	w.cool(0)
	w.group.Configure(Settings{Policies: []Policy{aged, {Subscriber: "d7", MaxAge: 30 * time.Minute, WhenFull: DropOldest}}})
	w.settle()
	same(t, "sessions woken", w.counts().LoadedSessions, 1)
	w.host.Run(30 * time.Minute)
	same(t, "too old under the new policy", w.removed(backlog.TooOld), 1)
	w.host.Run(30 * time.Minute)
	same(t, "too old under either", w.removed(backlog.TooOld), 1500)

	// The second of these comes before the first has reached every row.
	w.anonymous().send("topic://t", "m")
	w.cool(0)
	aged.MaxAge = time.Minute
	w.group.Configure(Settings{Policies: []Policy{aged}})
	w.group.Configure(Settings{Policies: []Policy{aged, {Queue: "q", MaxCount: 1}}})
	w.cool(0)
	same(t, "too old after two reloads", w.removed(backlog.TooOld), 3000)
}

func TestAWideTopicIsCountedAPartAtATime(t *testing.T) {
	const sessions = 3000
	w := newWorld(t, large, Settings{})
	w.sessions(sessions, "topic://all.t")
	for id, filter := range map[string]string{"d1": "topic://all.*", "d2999": "topic://all.>", "d2": "topic://other", "watcher": "topic://all.*"} {
		p := w.connect(device(id))
		p.feed(filter)
		p.Close(nil)
	}
	p := w.anonymous()
	p.read("topic://all.t")
	volatile := text("topic://all.t", "lost at a restart")
	volatile.Persistent = false
	p.post(volatile, text("topic://all.t", "kept"), text("topic://all.u", "by pattern"))
	for _, want := range []struct{ plain, each int64 }{{1, 2}, {0, 1}} {
		w.cool(0)
		before := w.counts().Views
		info, _ := w.group.Topic("all.t")
		if holds := w.counts().Views - before - 1; holds < sessions/512 {
			t.Fatalf("%d subscribers were counted in %d holds of the lock", sessions, holds)
		}
		same(t, "consumers", info.Consumers, sessions+1+want.plain)
		same(t, "pending for those that take it alone", info.Pending, (sessions-3)*want.each)
		listed := slices.Collect(w.group.ShortlistTopics(nil, func(outline *TopicInfo) bool { return outline.Pending > 0 }, WithPending))
		same(t, "the topics with something pending", fmt.Sprint(listed), fmt.Sprint([]TopicInfo{info}))
		info, _ = w.group.Topic("all.u")
		same(t, "under the wildcards alone", fmt.Sprint(info.Consumers, info.Pending), "3 0")
		same(t, "sessions loaded", w.counts().LoadedSessions, 0)
		w.restart()
	}
	w.audit()
}

func TestOnlyColdSessionsThatAreFullOrPausedAreNotable(t *testing.T) {
	w := newWorld(t, large, Settings{})
	w.sessions(5, "topic://t")
	p := w.connect(device("d1"))
	p.feed("topic://u")
	p.Close(nil)
	w.anonymous().post(text("topic://t", "to all"), text("topic://u", "to one"))
	w.group.update(func(tx *state.Txn) {
		q, _ := tx.QueueAt("session://d3")
		q.Pause(tx, true)
	})
	for range 2 {
		w.cool(0)
		var names []string
		for b := range w.group.NotableBacklogs(2) {
			names = append(names, b.Name)
		}
		slices.Sort(names)
		same(t, "notable", fmt.Sprint(names), "[d1 d3]")
		w.restart()
	}
}
