package actors

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"actormq/internal/base/message"
)

func TestASendThatIsGivenUpOnIsNotOvertaken(t *testing.T) {
	w := newWorld(t, 1, Settings{Policies: []Policy{{Queue: "q", MaxBytes: 1000}}})
	large := strings.Repeat("x", 990)
	sendBoth := func() *peer {
		p := w.anonymous()
		for i, body := range []string{large, "small"} {
			p.Publish(Send{Msg: text("q", body), Origin: "producer", Sequence: uint64(i + 1), Done: p.outcome(body)})
		}
		p.poke()
		w.settle()
		return p
	}
	w.anonymous().send("q", "in the way")
	sendBoth().Close(ErrEvicted)
	r := w.anonymous().read("q").expect("in the way")
	r.ackAll()

	again := sendBoth()
	r.expect(large).ackAll()
	r.expect("small")
	same(t, "confirmed", len(again.confirmed), 2)
}

func TestAMessageThatArrivesAsASweepBeginsStillExpires(t *testing.T) {
	w := newWorld(t, 1, Settings{})
	p := w.anonymous()
	post := func(body string, lifetime int64) {
		m := text("q", body)
		m.Expires = w.group.state.Now() + lifetime
		p.post(m)
		w.settle()
	}
	post("early", 1000)
	w.store.HoldSyncs()
	post("late", 5000)
	w.host.Run(2 * time.Second)
	w.store.ReleaseSyncs()
	w.host.Run(time.Minute)
	same(t, "expired", w.queueAt("q").Expired, 2)
}

func TestADelayedWillComesBeforeAnotherProtocolTakesTheClientID(t *testing.T) {
	w := newWorld(t, 1, Settings{})
	watcher := w.anonymous().read("topic://status")
	login := device("d")
	login.Will = &Will{Msg: text("topic://status", "gone"), Delay: time.Hour}
	w.connect(login).Close(ErrEvicted)
	watcher.expect()
	w.connect(Login{ClientID: "d"}).send("topic://status", "back")
	watcher.expect("gone", "back")
}

func TestConsumersTakeTurnsAtACongestedSocket(t *testing.T) {
	w := newWorld(t, 1, Settings{})
	p := w.anonymous()
	p.send("a", "a", "a", "a")
	p.send("b", "b", "b", "b")
	p.congested = true
	var got []string
	for _, queue := range []string{"a", "b"} {
		_, err := p.Subscribe(Subscription{Filters: from(queue), Prefetch: 10, Deliver: func(d *Delivery) Answer {
			got, p.congested = append(got, string(d.Msg.Body)), true
			return Consumed
		}})
		same(t, "subscribing", err, nil)
	}
	for range 5 {
		p.poke()
		w.settle()
		p.congested = false
	}
	slices.Sort(got)
	same(t, "the first four", strings.Join(got, ""), "aabb")
}

func TestAPolicyEndsWithTheFilterThatBroughtIt(t *testing.T) {
	w := newWorld(t, 1, Settings{Policies: []Policy{{Topic: "readings.>", MaxCount: 1, WhenFull: DropOldest}}})
	d := w.connect(device("d"))
	d.feed("topic://readings.a", "topic://orders").Remove(from("topic://readings.a")[0])
	d.Close(nil)
	w.anonymous().send("topic://orders", "1", "2", "3")
	w.host.Run(time.Second)
	w.connect(device("d")).feed().expect("1", "2", "3")
}

func TestATemporaryTopicIsNoPattern(t *testing.T) {
	p := newWorld(t, 1, Settings{}).anonymous()
	for _, name := range []string{">", "*", "a.*"} {
		err := p.CreateTemporary(message.Destination{Kind: message.TempTopic, Name: name})
		same(t, name+" is refused", errors.Is(err, ErrBadName), true)
	}
}

func TestWhatAnotherConnectionWroteIsNotConfirmedBeforeItsSync(t *testing.T) {
	w := newWorld(t, 1, Settings{})
	first, second, third := w.anonymous(), w.anonymous(), w.anonymous()
	w.store.HoldSyncs()
	shared := Subscription{Filters: from("topic://t"), Name: "s", Global: true, Durable: true, Shared: true}
	first.open(shared)
	first.prepareSends("x", "q")
	second.open(shared)
	second.After(func() { second.outcome("joined")(nil) })
	third.PrepareBranch("x", func(_ bool, err error) { third.outcome("prepared")(err) })
	third.poke()
	w.settle()
	same(t, "confirmed early", fmt.Sprint(second.confirmed, third.confirmed), "[] []")
	w.store.ReleaseSyncs()
	w.settle()
	same(t, "confirmed", fmt.Sprint(second.confirmed, third.confirmed), "[joined] [prepared]")
}

func TestNoLocalFollowsASubscriptionToItsNextConnection(t *testing.T) {
	w := newWorld(t, 1, Settings{})
	spec := Subscription{Filters: []Filter{{To: to("topic://t"), NoLocal: true}}, Name: "s", Durable: true}
	first, second := w.connect(Login{Container: "app"}), w.connect(Login{Container: "app"})
	first.open(spec).expect().Close(AllSeen)
	first.send("topic://t", "its own")
	r := second.open(spec)
	second.send("topic://t", "its own")
	first.send("topic://t", "another's")
	r.expect("another's")
}
