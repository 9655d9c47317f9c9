package actors

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"actormq/internal/base/body"
	"actormq/internal/base/message"
)

func (p *peer) watch(family string) *reader { return p.read("topic://ActiveMQ.Advisory." + family) }

// told checks some properties of the advisories that have come since it was last called.
func (r *reader) told(properties string, want ...string) {
	r.peer.w.Helper()
	r.peer.poke()
	r.peer.w.settle()
	var got []string
	for _, d := range r.got[r.seen:] {
		var values []string
		for name := range strings.FieldsSeq(properties) {
			value, _ := d.Msg.Head().Properties.Get(name)
			values = append(values, value.String())
		}
		got = append(got, strings.Join(values, " "))
	}
	if r.seen = len(r.got); !slices.Equal(got, want) {
		r.peer.w.Fatalf("got %q, want %q", got, want)
	}
}

func TestDestinationAdvisoriesBeginWithWhatExists(t *testing.T) {
	const shown = "event advisedDestination"
	w := newWorld(t, 1, Settings{})
	p := w.anonymous()
	p.send("old", "a")
	p.send("topic://old", "a")
	queues, topics := p.watch("Queue"), p.watch("Topic")
	p.send("new", "a")
	p.read("topic://read")
	p.AddProducer("p", []message.Destination{to("written"), to("topic://written")})
	same(t, "deleting", p.DeleteQueue("old"), nil)
	queues.told(shown, "added queue://old", "added queue://new", "added queue://written", "removed queue://old")
	topics.told(shown, "added topic://old", "added topic://read", "added topic://written")
	p.read("topic://>").expect()
	w.audit()
}

func TestConsumerAndProducerAdvisoriesCountThem(t *testing.T) {
	w := newWorld(t, 1, Settings{})
	p, app := w.anonymous(), w.anonymous()
	first := app.read("q")
	app.AddProducer("1", []message.Destination{to("q")})
	consumers, producers, topics := p.watch("Consumer.Queue.q"), p.watch("Producer.>"), p.watch("Consumer.Topic.>")
	app.read("q")
	app.read("other")
	first.Close(AllSeen)
	app.AddProducer("2", []message.Destination{to("q")})
	d := w.connect(device("d"))
	d.feed("topic://t.>", "topic://u").Remove(from("topic://u")[0])
	d.Close(nil)
	app.Close(nil)
	w.settle()
	w.connect(device("d")).feed()
	consumers.told("event consumerCount", "added 1", "added 2", "removed 1", "removed 0")
	producers.told("event producerCount", "added 1", "added 2", "removed 1", "removed 0")
	topics.told("event advisedDestination consumerCount", "added topic://t.> 1", "added topic://u 1", "removed topic://u 0", "removed topic://t.> 0", "added topic://t.> 1")
	id := func(i int) string {
		value, _ := consumers.got[i].Msg.Head().Properties.Get(message.AdvisedConsumer)
		return value.Text
	}
	if id(0) != id(2) || id(0) == id(1) {
		t.Fatal(id(0), id(1), id(2))
	}
}

func TestAdvisoriesTellOfExpiredAndDeadLetteredMessages(t *testing.T) {
	w := newWorld(t, 1, Settings{})
	p := w.connect(Login{ClientID: "c"})
	expired := p.watch("Expired.Queue.>")
	dead := p.open(Subscription{Filters: from("topic://ActiveMQ.Advisory.MessageDLQd.Queue.q"), Name: "s", Durable: true})
	m := text("q", "a", "k", "v")
	m.Expires = w.host.Now().UnixMilli() + 1
	p.post(m)
	w.host.Run(time.Second)
	expired.told(message.AdvisedMessageID, m.PublicID())
	dead.told(message.AdvisedMessageID, m.PublicID())
	subject := dead.got[0].Msg.Subject()
	value, _ := subject.Head().Properties.Get("k")
	same(t, "what it is about", fmt.Sprint(subject.To, " ", value.Text, " ", len(subject.Body)), "queue://q v 0")
	w.audit()
}

func TestConnectionAdvisoriesBeginWithThoseConnected(t *testing.T) {
	w := newWorld(t, 1, Settings{})
	early := w.connect(device("early"))
	r := w.connect(Login{ClientID: "watcher"}).watch("Connection")
	early.Close(nil)
	r.told("event clientId", "connected early", "connected watcher", "disconnected early")
}

func TestInquiriesAreAnsweredOnlyWhereTheGroupSaysSo(t *testing.T) {
	w := newWorld(t, 1, Settings{Statistics: true})
	p := w.anonymous()
	p.send("a.1", "x", "y")
	p.send("a.2", "x")
	p.send("b", "x")
	replies := p.read("reply")
	ask := func(name, shown string) (answers []string) {
		m := text("ActiveMQ.Statistics."+name, "")
		m.Edit().ReplyTo, m.Edit().CorrelationID = to("reply"), name
		p.post(m)
		w.settle()
		for _, d := range replies.got[replies.seen:] {
			items, err := body.Items(d.Msg)
			same(t, "the answer", fmt.Sprint(err, d.Msg.Head().CorrelationID), "<nil>"+name)
			value, _ := items.Get(shown)
			answers = append(answers, value.String())
		}
		replies.seen = len(replies.got)
		replies.ackAll()
		return answers
	}
	same(t, "sizes", fmt.Sprint(ask("Destination.a.>", "size")), "[2 1]")
	same(t, "names", fmt.Sprintf("%q", ask("Destination.bActiveMQ.Statistics.Destination.List.End.With.Null", "destinationName")), `["queue://b" ""]`)
	same(t, "the broker", fmt.Sprint(ask("Broker", "size"), ask("Broker", "brokerName")), "[4] [ActorMQ]")
	same(t, "consumers", fmt.Sprint(ask("Subscription", "destinationName")), "[reply]")
	w.has("ActiveMQ.Statistics.Broker", 0)

	limited, m := w.connect(Login{Access: rights{}}), text("ActiveMQ.Statistics.Broker", "")
	m.Edit().ReplyTo = to("topic://s.secret")
	limited.post(m)
	w.settle()
	same(t, "refused", errors.Is(limited.refused[0], ErrDenied), true)

	limited, m = w.connect(Login{Access: mayNotCreate{}}), text("ActiveMQ.Statistics.Broker", "")
	m.Edit().ReplyTo = to("new")
	limited.post(m)
	w.settle()
	same(t, "refused a queue that it may not make", errors.Is(limited.refused[0], ErrDenied), true)

	w.group.Configure(Settings{})
	same(t, "answers", len(ask("Broker", "size")), 0)
	w.has("ActiveMQ.Statistics.Broker", 1)
	w.audit()
}
