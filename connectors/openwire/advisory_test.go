package openwire

import (
	"testing"

	"actormq/actors"
	"actormq/connectors/openwire/codec"
	"actormq/internal/base/message"
)

func (p *peer) watch(advisory string) {
	p.t.Helper()
	info := p.consumerInfo("", 100)
	info.From = message.TopicNamed("ActiveMQ.Advisory." + advisory)
	p.call(info)
}

func advised[T codec.Command](p *peer) T {
	p.t.Helper()
	data := next[*codec.MessageDispatch](p).Message.Data
	typed, ok := data.(T)
	if !ok {
		p.t.Fatalf("the advisory is about %+v, want a %T", data, typed)
	}
	return typed
}

func TestAdvisoriesOfConsumersAndProducersCarryTheirCommand(t *testing.T) {
	address := start(t)
	watcher, p := connect(t, address, "watcher"), connect(t, address, "a")
	consumer := p.consume("q", 7)
	watcher.watch("Consumer.Queue.q")
	watcher.watch("Producer.Queue.q")
	if got := advised[*codec.ConsumerInfo](watcher); got.Consumer != consumer || got.Prefetch != 7 || got.From != message.QueueNamed("q") {
		t.Fatalf("the consumer that exists: %+v", got)
	}
	producer := p.id(codec.TypeProducerID, 1)
	p.call(&codec.ProducerInfo{Producer: producer, To: message.QueueNamed("q")})
	if got := advised[*codec.ProducerInfo](watcher); got.Producer != producer {
		t.Fatalf("the new producer: %+v", got)
	}
	for _, id := range []codec.ID{producer, consumer} {
		p.call(&codec.RemoveInfo{Object: id})
		if got := advised[*codec.RemoveInfo](watcher); got.Object != id {
			t.Fatalf("%+v was removed, want %+v", got.Object, id)
		}
	}
}

func TestTheAdvisoryOfADeadLetterCarriesTheMessage(t *testing.T) {
	address := start(t)
	watcher, p := connect(t, address, "watcher"), connect(t, address, "a")
	watcher.watch("MessageDLQd.Queue.q")
	p.send("q", "bad")
	p.consume("q", 1)
	got := p.expect("bad")
	p.post(ackOf(codec.AckPoison, got...))
	p.flush()
	if about := advised[*codec.Message](watcher); about.ID.Producer != got[0].Message.ID.Producer || about.To != message.QueueNamed("q") {
		t.Fatalf("got %+v", about)
	}
}

func TestAPolicysPrefetchReplacesOnlyTheClientsDefault(t *testing.T) {
	address := start(t, actors.Policy{Queue: ">", Prefetch: 1})
	for asked, want := range map[int32][]string{1000: {"a"}, 2: {"a", "b"}} {
		queue := "q" + want[len(want)-1]
		slow, idle := connect(t, address, queue+"-slow"), connect(t, address, queue+"-idle")
		slow.consume(queue, asked)
		idle.send(queue, "a", "b", "c")
		slow.expect(want...)
		idle.consume(queue, 10)
		idle.expect([]string{"a", "b", "c"}[len(want):]...)
	}
}
