package openwire

import (
	"testing"

	"actormq/connectors/conn/conntest"
	"actormq/connectors/openwire/codec"
	"actormq/internal/base/message"
)

// script returns the frames of some commands, each of which asks for a response.
func (p *peer) script(commands ...codec.Command) (frames []byte) {
	for _, command := range commands {
		command.Head().ResponseRequired = true
		p.post(command)
	}
	frames, p.out = p.out, nil
	return frames
}

// FuzzConnection holds that no input fails an actor, and that the broker writes only frames that decode.
func FuzzConnection(f *testing.F) {
	p := &peer{name: "c", codec: codec.Codec{Version: codec.NewestVersion}}
	connection, temporary := p.id(codec.TypeConnectionID, 0), message.Destination{Kind: message.TempQueue, Name: "ID:c:1"}
	greeting := p.greet().script()
	login := p.script(&codec.ConnectionInfo{Connection: connection, ClientID: "c", FaultTolerant: true})
	worker, puller, durable, browser, advised := p.consumerInfo("q", 2), p.consumerInfo("p,ActiveMQ.DLQ", 0), p.consumerInfo("", 9), p.consumerInfo("q", 9), p.consumerInfo("", 9)
	durable.From, durable.SubscriptionName, durable.Selector = message.TopicNamed("t.>"), "d", "n > 1"
	browser.Browser, advised.From = true, message.TopicNamed("ActiveMQ.Advisory.TempQueue,ActiveMQ.Advisory.TempTopic")
	one, two := p.text("q,p,topic://t.a", "a", message.Property{Name: "n", Value: message.LongValue(2)}), p.text("q", "b")
	two.GroupID, two.ReplyTo = "g", temporary
	traffic := p.script(
		&codec.SessionInfo{Session: p.id(codec.TypeSessionID, 1)}, &codec.ProducerInfo{Producer: one.ID.Producer, WindowBytes: 100},
		worker, puller, durable, advised, &codec.DestinationInfo{Connection: connection, Destination: temporary}, one, two)
	ack := func(kind codec.AckKind, in codec.TransactionID) *codec.MessageAck {
		id := two.ID
		id.BrokerSequence = 2
		return &codec.MessageAck{Consumer: worker.Consumer, Kind: kind, Last: id, Count: 2, Transaction: in}
	}
	sendIn := func(id codec.TransactionID) *codec.Message {
		m := p.text("q", "c")
		m.Transaction = id
		return m
	}
	none, local := codec.TransactionID{}, codec.TransactionID{Kind: codec.TypeLocalTransactionID, Connection: connection, Value: 1}
	xa := codec.TransactionID{Kind: codec.TypeXATransactionID, Format: 1, Global: "g", Branch: "b"}
	for _, commands := range [][]codec.Command{
		{
			browser, &codec.MessagePull{Consumer: puller.Consumer, TimeoutMillis: 10}, ack(codec.AckDelivered, none), ack(codec.AckPoison, none),
			&codec.ConsumerControl{Consumer: worker.Consumer, Prefetch: 5}, &codec.RemoveInfo{Object: durable.Consumer},
			&codec.RemoveSubscriptionInfo{Connection: connection, ClientID: "c", Name: "d"},
			&codec.DestinationInfo{Connection: connection, Destination: temporary, Remove: true},
			&codec.Signal{Kind: codec.TypeKeepAliveInfo}, &codec.RemoveInfo{Object: connection}, &codec.Signal{Kind: codec.TypeShutdownInfo},
		},
		{step(local, codec.Begin), sendIn(local), ack(codec.AckStandard, local), step(local, codec.CommitOnePhase), step(local, codec.Rollback)},
		{step(xa, codec.Begin), sendIn(xa), ack(codec.AckIndividual, xa), step(xa, codec.End), step(xa, codec.Prepare), step(xa, codec.Recover)},
		{step(xa, codec.CommitTwoPhase), step(xa, codec.Begin), sendIn(xa), step(xa, codec.Prepare), step(xa, codec.Forget)},
	} {
		f.Add(login, traffic, p.script(commands...))
	}
	f.Fuzz(func(t *testing.T, login, first, second []byte) {
		for _, written := range conntest.Converse(t, New, greeting, login, first, second) {
			for c := (codec.Codec{Version: codec.NewestVersion}); len(written) > 0; {
				size, err := codec.FrameSize(written, len(written)-4)
				if size == 0 {
					t.Fatalf("% x is no whole frame: %v", written, err)
				}
				if _, err := c.Decode(written[:size]); err != nil {
					t.Fatalf("% x: %v", written[:size], err)
				}
				written = written[size:]
			}
		}
	})
}

// FuzzGreeting holds that whatever a client opens with, the broker fails no actor, and writes nothing or its own greeting first.
func FuzzGreeting(f *testing.F) {
	f.Add(new(peer).greet(
		message.Property{Name: "MaxInactivityDuration", Value: message.LongValue(30)},
		message.Property{Name: "MaxInactivityDurationInitalDelay", Value: message.LongValue(10)},
		message.Property{Name: "MaxFrameSize", Value: message.LongValue(1000)},
		message.Property{Name: "TightEncodingEnabled", Value: message.BoolValue(true)}).script())
	f.Fuzz(func(t *testing.T, greeting []byte) {
		p := &peer{name: "c", codec: codec.Codec{Version: codec.NewestVersion}}
		for _, written := range conntest.Converse(t, New, greeting, p.script(&codec.ConnectionInfo{Connection: p.id(codec.TypeConnectionID, 0)})) {
			if len(written) > 0 && codec.Type(written[4]) != codec.TypeWireFormatInfo {
				t.Fatalf("the broker began with % x", written)
			}
		}
	})
}

// FuzzMessageID holds that an id which is taken apart is shown as it came.
func FuzzMessageID(f *testing.F) {
	f.Add("ID:host-1-2-1:1:-1:1:7")
	f.Add("a:01:+1:1")
	f.Fuzz(func(t *testing.T, text string) {
		if id, ok := codec.ParseMessageID(text); ok && id.String() != text {
			t.Fatalf("%q came back as %q", text, id)
		}
	})
}
