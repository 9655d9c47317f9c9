package actors

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"actormq/actors/backlog"
	"actormq/actors/internal/record"
	"actormq/persistence/keys"
)

func TestAnOfflineSessionKeepsItsOldestAndHoldsNobodyUp(t *testing.T) {
	for seed := range uint64(2) {
		w := newWorld(t, seed, Settings{Limits: Limits{QueuedMessages: 2}, Policies: []Policy{
			{Subscriber: "backend", MaxCount: 10}, {Subscriber: "scrapped", MaxAge: time.Hour, WhenFull: DropNewest},
		}})
		for _, id := range []string{"scrapped", "backend"} {
			away := w.connect(device(id))
			away.feed("topic://t")
			w.settle()
			away.Close(nil)
			away.poke()
		}
		online, p := w.connect(device("online")).feed("topic://t"), w.anonymous()
		w.host.Run(time.Minute) // the first two go cold
		p.send("topic://t", "a", "b", "c", "d")
		same(t, "confirmed", len(p.confirmed), 4)
		online.expect("a", "b", "c", "d")
		w.restart()
		w.anonymous().send("topic://t", "e")
		same(t, "dropped", w.queueAt("session://scrapped").Dropped, 3)
		same(t, "counted", w.removed(backlog.OverLimit), 4) // one is for the session that the crash left offline
		same(t, "recorded", len(w.stored(keys.Removal)), 4)
		w.connect(device("scrapped")).feed().expect("a", "b")
		w.connect(device("backend")).feed().expect("a", "b", "c", "d", "e")
		w.audit()
	}
}

func TestNonPersistentMessagesTakeNoConfirmedOnesPlaceInAnOfflineSession(t *testing.T) {
	w := newWorld(t, 1, Settings{Limits: Limits{QueuedMessages: 1}})
	away := w.connect(device("d"))
	away.feed("topic://t")
	w.settle()
	away.Close(nil)
	away.poke()
	w.settle()
	reading, p := text("topic://t", "reading"), w.anonymous()
	reading.Persistent = false
	p.post(reading)
	p.send("topic://t", "command")
	w.connect(device("d")).feed().expect("command")
	w.audit()
}

func TestTheBoundOnOfflineSessionsHoldsInAFanOutInSteps(t *testing.T) {
	const fleet = 300
	w := newWorld(t, 1, Settings{Limits: Limits{QueuedBytes: 120}, Quota: Quota{MemoryBytes: 1 << 20}})
	w.sessions(fleet, "topic://t")
	before := w.broker.WideFanOuts()
	w.anonymous().send("topic://t", "a", "b", "c")
	w.host.Run(time.Minute)
	same(t, "in steps", w.broker.WideFanOuts() > before, true)
	same(t, "dropped", w.removed(backlog.OverLimit), fleet)
	w.audit()
}

func TestATransactionMeetsDropNewestAndTheSizeLimit(t *testing.T) {
	settings := onQueues(Policy{MaxCount: 2, WhenFull: DropNewest})
	settings.Limits.MessageBytes = 3
	w := newWorld(t, 1, settings)
	p := w.anonymous()
	commit := func(bodies ...string) {
		tx, _ := p.Begin()
		for _, body := range bodies {
			_ = tx.Publish(p.Client, Send{Msg: text("q", body)}) // the commit says it again
		}
		tx.Commit(p.Client, p.outcome("commit"))
		p.poke()
		w.settle()
	}
	commit("x", "long")
	commit("one", "b", "c")
	if len(p.refused) != 1 || !errors.Is(p.refused[0], ErrMessageTooLarge) || len(p.confirmed) != 1 {
		t.Fatalf("refused %v, confirmed %v", p.refused, p.confirmed)
	}
	p.read("q").expect("one", "b")
	same(t, "dropped", w.removed(backlog.OverLimit), 1)
	same(t, "refusals", fmt.Sprint(w.group.Traffic.Refusals.Counts()), "map[{send too-large}:1]")
	w.audit()
}

// holders says which readers have had the messages of each key, which is a body's first letter.
func holders(readers ...*reader) map[byte][]int {
	all := map[byte][]int{}
	for i, r := range readers {
		for _, d := range r.got {
			if key := d.Msg.Body[0]; !slices.Contains(all[key], i) {
				all[key] = append(all[key], i)
			}
		}
	}
	return all
}

func TestStickyMessagesStayWithOneMemberUntilTheyAreSettledAndAnotherJoins(t *testing.T) {
	for _, by := range []Affinity{ByTopic, BySender} {
		w := newWorld(t, 1, Settings{KeepSender: true, Policies: []Policy{{Topic: "t.>", StickBy: by}, {Subscriber: "*", AbandonAfter: time.Hour}}})
		join := func() *reader {
			return w.anonymous().open(Subscription{Filters: from("topic://t.>"), Name: "team", Global: true, Shared: true})
		}
		senders := map[string]*peer{"a": w.connect(device("a")), "b": w.connect(device("b")), "c": w.connect(device("c"))}
		send := func() {
			for i, key := range strings.Split("aabacbbcca", "") {
				if by == ByTopic {
					senders[string(rune('a'+i%3))].send("topic://t."+key, key)
				} else {
					senders[key].send(fmt.Sprint("topic://t.", i), key)
				}
			}
		}
		first, second := join(), join()
		send()
		if err := w.tree.Crash("/groups/g/subscriptions/" + w.sharedName()); err != nil {
			t.Fatal(err)
		}
		w.host.Run(time.Second)
		third := join()
		send()
		same(t, "while all is unsettled", fmt.Sprint(holders(first, second, third)), "map[97:[0] 98:[1] 99:[0]]")
		for _, r := range []*reader{first, second} {
			r.ackAll()
			r.got = nil
		}
		third.Close(AllSeen)
		third = join()
		send()
		if held := holders(first, second, third); len(first.got)*len(second.got)*len(third.got) == 0 || len(held['a'])+len(held['b'])+len(held['c']) != 3 {
			t.Fatalf("after a member has joined: %v", held)
		}
		first.peer.Close(io.EOF)
		first.peer.poke()
		w.settle()
		same(t, "taken over", len(second.got)+len(third.got), 10)
		w.audit()
	}
}

func (w *world) sharedName() string {
	for info := range w.group.Backlogs(Subscribers, nil) {
		if info.Kind == "shared" {
			return info.Name
		}
	}
	return ""
}

func TestTheLastAddressAndDisconnectSurviveARestart(t *testing.T) {
	w := newWorld(t, 1, Settings{})
	connect := func(login Login, address string) *peer {
		login.Protocol, login.Address = "mqtt", address
		return w.connect(login)
	}
	for _, p := range []*peer{connect(device("stored"), "a:1"), connect(Login{ClientID: "clean"}, "b:2")} {
		p.Close(errors.New("it was silent"))
		p.poke()
	}
	connect(device("online"), "c:3")
	w.host.Run(3 * time.Second)
	last := func(name string) string {
		info, err := w.group.ClientNamed(name)
		if err != nil || info.LastDisconnect == nil {
			t.Fatalf("%s: %+v, %v", name, info, err)
		}
		listed := slices.Collect(w.group.Clients(func(text string) bool { return text == info.RemoteAddress }))
		same(t, "found by its address", len(listed), 1)
		return info.LastDisconnect.RemoteAddress + " " + info.LastDisconnect.Reason
	}
	for range 2 {
		w.restart()
		same(t, "stored", last("stored"), "a:1 it was silent")
		same(t, "clean", last("clean"), "b:2 it was silent")
		same(t, "online", last("online"), "c:3 "+record.BrokerStopped)
	}
	connect(device("online"), "c:3")
	same(t, "once it is back", last("online"), "c:3 "+record.BrokerStopped)
	w.audit()
}
