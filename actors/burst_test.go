package actors

import (
	"io"
	"slices"
	"strings"
	"testing"

	"actormq/actors/backlog"
	"actormq/actors/internal/memory"
	"actormq/internal/base/message"
)

// bare makes messages that may go as a burst.
func bare(topic string, bodies ...string) (messages []*message.Message) {
	for _, body := range bodies {
		messages = append(messages, &message.Message{To: message.TopicNamed(topic), Body: []byte(body), Priority: message.DefaultPriority})
	}
	return messages
}

// burstReader is a subscriber that takes up to most of each burst at once.
type burstReader struct {
	*peer
	got      []string
	inBursts int
}

func (w *world) burstReader(id, filter string, most int) *burstReader {
	return w.burstReaderAs(Login{ClientID: id}, filter, most)
}

func (w *world) burstReaderAs(login Login, filter string, most int) *burstReader {
	r := &burstReader{peer: w.connect(login)}
	_, err := r.Subscribe(Subscription{
		Filters: from(filter), Prefetch: 10,
		Deliver: func(d *Delivery) Answer {
			r.got = append(r.got, string(d.Msg.Body))
			return Consumed
		},
		DeliverBurst: func(burst []Copy) int {
			for _, c := range burst[:min(len(burst), most)] {
				r.got, r.inBursts = append(r.got, string(c.Msg.Body)), r.inBursts+1
			}
			return min(len(burst), most)
		},
	})
	same(w, "subscribing", err, nil)
	return r
}

func (r *burstReader) expect(inBursts int, bodies ...string) {
	r.w.Helper()
	r.poke()
	r.w.settle()
	same(r.w, "the messages", strings.Join(r.got, " "), strings.Join(bodies, " "))
	same(r.w, "of them in bursts", r.inBursts, inBursts)
	r.got, r.inBursts = nil, 0
}

func TestBurstsKeepTheirOrderAmongOtherMessages(t *testing.T) {
	w := newWorld(t, 1, Settings{})
	whole, partly, oneByOne := w.burstReader("whole", "topic://*", 100), w.burstReader("partly", "topic://a", 1), w.anonymous().read("topic://a")
	first := bare("a", "1", "2", "3")
	w.anonymous().post(slices.Concat(first, bare("b", "4", "5"), []*message.Message{text("topic://a", "6")}, bare("a", "7", "8"))...)
	whole.expect(5, "1", "2", "3", "4", "5", "6", "7", "8")
	partly.expect(1, "1", "2", "3", "6", "7", "8")
	oneByOne.expect("1", "2", "3", "6", "7", "8")

	same(t, "owed", w.memoryFor(memory.Queued), 0)
	same(t, "in", w.group.state.Traffic.MessagesIn.Load(), 8)
	same(t, "out", w.group.state.Traffic.MessagesOut.Load(), 20)
	for _, m := range first {
		w.expectFates(TraceQuery{ID: m.PublicID()}, "delivered "+oneByOne.peer.Name()+", settled partly, settled whole")
	}
}

func TestWhatTellsMessagesApartEndsABurst(t *testing.T) {
	for name, c := range map[string]struct {
		settings Settings
		prepare  func(*world)
	}{
		"a rate":                   {settings: Settings{Quota: Quota{MessagesPerSecond: 1000}}},
		"a selector":               {prepare: func(w *world) { w.anonymous().open(Subscription{Filters: where("topic://t", "JMSPriority > 5")}) }},
		"a selector that all pass": {prepare: func(w *world) { w.anonymous().open(Subscription{Filters: where("topic://t", "JMSPriority < 5")}) }},
		"no-local": {prepare: func(w *world) {
			w.anonymous().open(Subscription{Filters: []Filter{{To: to("topic://t"), NoLocal: true}}})
		}},
		"a route":          {settings: Settings{Routes: []Route{route("topic://t", "copies")}}},
		"a stored session": {prepare: func(w *world) { w.connect(device("d")).feed("topic://t") }},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1, c.settings)
			r := w.burstReader("r", "topic://t", 100)
			if c.prepare != nil {
				c.prepare(w)
			}
			w.anonymous().post(bare("t", "1", "2", "3")...)
			r.expect(0, "1", "2", "3")
		})
	}
}

func TestABurstLeavesACompositeSendWhole(t *testing.T) {
	w := newWorld(t, 1, Settings{Quota: Quota{Destinations: 1}})
	r, p := w.burstReader("r", "topic://t", 100), w.anonymous()
	p.post(bare("t", "1", "2")...)
	p.Publish(Send{Msg: bare("t", "3")[0], Also: []message.Destination{to("one"), to("too many")}, Done: p.outcome("3")})
	p.poke()
	r.expect(2, "1", "2")
	same(t, "refused", len(p.refused), 1)
}

func TestABurstEndsBeforeAMessageThatARouteCopies(t *testing.T) {
	w := newWorld(t, 1, Settings{Routes: []Route{onlyIf("JMSPriority > 5", route("topic://t", "urgent"))}})
	r, messages := w.burstReader("r", "topic://t", 100), bare("t", "1", "2", "3", "4")
	messages[2].Priority = 9
	w.anonymous().post(messages...)
	r.expect(2, "1", "2", "3", "4")
	w.anonymous().read("urgent").expect("3")
}

func TestATopicKeepsTheLastOfABurst(t *testing.T) {
	w := newWorld(t, 1, Settings{Policies: []Policy{{Topic: "t", KeepLast: 2}}})
	r := w.burstReader("r", "topic://t", 100)
	w.anonymous().post(bare("t", "1", "2", "3")...)
	r.expect(3, "1", "2", "3")
	w.anonymous().open(Subscription{Filters: from("topic://t"), Retroactive: true}).expect("2", "3")
}

func TestABurstIsKeptFromWhoMayNotReadIt(t *testing.T) {
	w := newWorld(t, 1, Settings{DropDenied: true})
	r := w.burstReaderAs(Login{Access: rights{}}, "topic://s.>", 100)
	w.anonymous().post(slices.Concat(bare("s.secret", "1", "2"), bare("s.open", "3", "4"))...)
	r.expect(2, "3", "4")
	same(t, "owed", w.memoryFor(memory.Queued), 0)
}

func TestAStalledSubscriberOfBurstsIsHeldToItsLimit(t *testing.T) {
	const limit, rounds = 300 << 10, 20
	w := newWorld(t, 1, Settings{SlowSubscriberBytes: limit})
	quick, stalled, leaving, p := w.burstReader("quick", "topic://t", 100), w.burstReader("stalled", "topic://t", 0), w.burstReader("leaving", "topic://t", 0), w.anonymous()
	stalled.congested, leaving.congested = true, true
	bodies := numbers(40, 1000)
	for range rounds {
		p.post(bare("t", bodies...)...)
		quick.expect(len(bodies), bodies...)
	}
	if owed := w.memoryFor(memory.Queued); owed < 2*limit || owed > 2*(limit+2000) {
		t.Errorf("two subscribers are owed %d bytes", owed)
	}
	dropped := int(w.removed(backlog.Slow)) / 2
	leaving.Close(io.EOF)
	leaving.poke()
	stalled.congested = false
	stalled.expect(0, slices.Repeat(bodies, rounds)[:rounds*len(bodies)-dropped]...)
	same(t, "owed", w.memoryFor(memory.Queued), 0)
}

func TestShortOfMemoryABurstLosesNoMoreThanItsMessagesWould(t *testing.T) {
	delivered := func(kind message.BodyKind) int {
		w := newWorld(t, 1, Settings{Quota: Quota{MemoryBytes: 1 << 20}})
		r, messages := w.burstReader("r", "topic://t", 100), bare("t", numbers(350, 1000)...)
		for _, m := range messages {
			m.Kind = kind
		}
		w.anonymous().post(messages...)
		w.settle()
		return len(r.got)
	}
	same(t, "delivered", delivered(message.BytesBody), delivered(message.TextBody))
}
