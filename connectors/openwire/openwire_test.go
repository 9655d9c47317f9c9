package openwire

import (
	"bytes"
	"strings"
	"testing"

	"actormq/actors"
	"actormq/connectors/openwire/codec"
	"actormq/internal/base/body/javadata"
	"actormq/internal/base/host"
	"actormq/internal/base/message"
	"actormq/persistence/memstore"
	"actormq/persistence/storetest"
)

func TestBadInputIsNamedAndEndsTheConnection(t *testing.T) {
	address := start(t)
	raw := func(text string) func(*peer) { return func(p *peer) { p.out = append(p.out, text...) } }
	for want, misbehave := range map[string]func(*peer){
		"the limits are":        raw("GET / HTTP/1.1\r\n\r\n"),
		"a frame of 1048576":    raw("\x00\x10\x00\x00"), // too large before a login
		"this is not OpenWire":  raw("\x00\x00\x00\x09\x01RabbitMQ"),
		"unknown command type":  raw("\x00\x00\x00\x01\xee"),
		"past the end":          raw("\x00\x00\x00\x02\x1c\x00"),
		"too old":               func(p *peer) { p.post(&codec.WireFormatInfo{Version: 8}) },
		"must come first":       func(p *peer) { p.post(&codec.SessionInfo{}) },
		"and once":              func(p *peer) { p.greet().greet() },
		"before ConnectionInfo": func(p *peer) { p.greet().post(p.text("q", "sneaky")) },
		"networks of brokers":   func(p *peer) { p.greet().post(&codec.BrokerInfo{}) },
	} {
		p := dial(t, address)
		misbehave(p)
		if got := next[*codec.ConnectionError](p).Exception.Text; !strings.Contains(got, want) || p.read() != nil {
			t.Errorf("got %q, want %q and the end", got, want)
		}
	}
	connect(t, address, "a").holds("q")
}

func TestRefusalsAreJMSExceptionsAndKeepTheConnection(t *testing.T) {
	address := start(t, actors.Policy{Queue: "small", MaxCount: 1, WhenFull: actors.Refuse})
	p := connect(t, address, "a")
	badSelector, toGone, truncated := p.consumerInfo("q", 1), p.text("gone", ""), p.text("q", "")
	badSelector.Selector, toGone.To.Kind, truncated.Properties = "a =", message.TempQueue, []byte{0, 0, 0, 1, 0}
	p.refused("InvalidSelectorException invalid selector at character 4", badSelector)
	p.refused("InvalidDestinationException", toGone)
	p.refused("InvalidDestinationException", p.text(" , ", ""))
	p.refused("InvalidDestinationException", &codec.ProducerInfo{To: message.QueueNamed("a,b.>.c")})
	p.refused("InvalidDestinationException", &codec.RemoveSubscriptionInfo{Name: "none"})
	p.refused("SecurityException", &codec.RemoveSubscriptionInfo{Name: "theirs", ClientID: "b"})
	p.refused("SecurityException", p.text("topic://ActiveMQ.Advisory.TempQueue,q", ""))
	p.refused("MessageFormatException", truncated)
	p.refused("the limit is 1000", p.text("q", "", make(message.Properties, 1001)...))
	p.refused(message.ScheduledCron, p.text("q", "", message.Property{Name: message.ScheduledCron, Value: message.StringValue("soon")}))
	p.send("small", "fits")
	p.refused("ResourceAllocationException", p.text("small", "too much"))
	p.post(p.text("small", "unwaited"))
	if got := next[*codec.ConnectionError](p).Exception; !strings.Contains(got.Class, "ResourceAllocation") {
		t.Errorf("got %+v", got)
	}
	p.holds("q")

	rival := dial(t, address).greet()
	rival.refused("InvalidClientIDException", &codec.ConnectionInfo{Connection: rival.id(codec.TypeConnectionID, 0), ClientID: "a"})
	p.leave()
	connect(t, address, "a").holds("small", "fits")
}

func TestKeepAliveBeatsAndEndsASilentConnection(t *testing.T) {
	p := dial(t, start(t)).greet(message.Property{Name: inactivityOption, Value: message.LongValue(300)})
	next[*codec.Signal](p)
	for {
		if end, ok := p.read().(*codec.ConnectionError); ok {
			if !strings.Contains(end.Exception.Text, "silent") {
				t.Fatalf("got %+v", end)
			}
			return
		}
	}
}

func TestASendIsConfirmedOnlyAfterItsSync(t *testing.T) {
	store := memstore.New(host.Real{})
	p := connect(t, serve(t, store), "a")
	store.HoldSyncs()
	sent := p.begin(p.text("q", "m"))
	storetest.Eventually(t, "the send waits for its sync", store.Held)
	p.call(&codec.Signal{Kind: codec.TypeFlushCommand}) // fails if the send's response comes first
	store.ReleaseSyncs()
	p.await(sent)
}

func TestAHeldProducerDoesNotStopItsConnectionsConsumer(t *testing.T) {
	p := connect(t, start(t, actors.Policy{Queue: "q", MaxCount: 1}), "a")
	p.send("q", "first")
	held := p.begin(p.text("q", "second"))
	p.consume("q", 1)
	p.post(ackOf(codec.AckStandard, p.expect("first")...))
	p.await(held)
	p.expect("second")
}

func TestTheProducerWindowReopensByWhatTheClientCharged(t *testing.T) {
	p := connect(t, start(t), "a")
	m := p.text("q", "12345", message.Property{Name: "n"})
	p.call(&codec.ProducerInfo{Producer: m.ID.Producer, WindowBytes: 2000})
	p.post(m)
	m.Transaction = p.localTransaction()
	p.post(m)
	for range 2 {
		if ack := next[*codec.ProducerAck](p); ack.Bytes != 1024+9+8 || ack.Producer != m.ID.Producer {
			t.Errorf("got %+v", ack)
		}
	}
}

func TestEveryBodyComesOutAsItWentIn(t *testing.T) {
	p := connect(t, start(t), "a")
	p.consume("q", 100)
	items := message.Properties{{Name: "k", Value: message.StringValue("한")}}
	for _, want := range []codec.Message{
		{Kind: codec.TypeMessage},
		{Kind: codec.TypeTextMessage},
		{Kind: codec.TypeTextMessage, Content: []byte{0, 0, 0, 0}},
		{Kind: codec.TypeTextMessage, Content: javadata.AppendLongText(nil, "🚀\x00")},
		{Kind: codec.TypeTextMessage, Content: []byte("not even zlib"), Compressed: true},
		{Kind: codec.TypeBytesMessage, Content: []byte{0, 0xff}},
		{Kind: codec.TypeObjectMessage, Content: []byte("\xac\xed never opened")},
		{Kind: codec.TypeMapMessage, Content: javadata.AppendMap(nil, items, javadata.ModifiedUTF8)},
		{Kind: codec.TypeStreamMessage, Content: javadata.AppendStream(nil, items)},
		{Kind: codec.TypeBlobMessage, Blob: codec.Blob{URL: "file:/never-read", MimeType: "image/png"}},
	} {
		m := p.text("q", "")
		m.Kind, m.Content, m.Compressed, m.Blob = want.Kind, want.Content, want.Compressed, want.Blob
		p.call(m)
		got := next[*codec.MessageDispatch](p).Message
		if got.Kind != m.Kind || !bytes.Equal(got.Content, m.Content) || got.Compressed != m.Compressed || got.Blob != m.Blob || got.ID.String() != m.ID.String() {
			t.Errorf("got %+v, want %+v", got, m)
		}
	}
}

func TestNamesThatWouldBreakTheClientAreEscaped(t *testing.T) {
	for name, want := range map[string]string{
		"home.거실 1": "home.거실 1", "a,b": "a,b", "a?%zz": "a%3F%zz", " ": "%20", "a, queue://": "a%2C%20queue://", "": "",
	} {
		if got := readable(message.TopicNamed(name)); got.Name != want || got.IsZero() != (want == "") {
			t.Errorf("%q: got %q", name, got)
		}
	}
}

func TestTemporaryDestinationsAreAdvisedBeforeTheyAreNamed(t *testing.T) {
	address := start(t)
	caller, server := connect(t, address, "caller"), connect(t, address, "server")
	old, fresh := message.Destination{Kind: message.TempTopic, Name: "ID:caller:1"}, message.Destination{Kind: message.TempQueue, Name: "ID:caller:2"}
	advised := func(want message.Destination, removed bool) {
		t.Helper()
		if got, _ := next[*codec.MessageDispatch](server).Message.Data.(*codec.DestinationInfo); got == nil || got.Destination != want || got.Remove != removed {
			t.Fatalf("got %+v, want %v", got, want)
		}
	}
	caller.call(&codec.DestinationInfo{Destination: old})
	watch := server.consumerInfo("", 1000)
	watch.From = message.TopicNamed(tempQueueAdvisory.Name + "," + tempTopicAdvisory.Name)
	server.call(watch)
	server.consume("requests", 1)
	advised(old, false)
	caller.call(&codec.DestinationInfo{Destination: fresh})
	caller.send("requests", "ping")
	advised(fresh, false)
	server.expect("ping")
	caller.leave()
	advised(old, true)
	advised(fresh, true)
}

func TestAQueueInUseCannotBeDestroyed(t *testing.T) {
	p := connect(t, start(t), "a")
	destroy := &codec.DestinationInfo{Destination: message.QueueNamed("q"), Remove: true}
	p.send("q", "m")
	consumer := p.consume("q", 0)
	p.refused("in use", destroy)
	p.post(&codec.RemoveInfo{Object: consumer})
	p.call(destroy)
	p.holds("q")
}

func TestCopiesDifferOnTheWireAndShowOneID(t *testing.T) {
	const shown = "ID:sender:1:1:1"
	c := &consumer{protocol: &protocol{codec: codec.Codec{Version: codec.NewestVersion}, login: login{resends: true}}, severalDestinations: true}
	seen := make(map[codec.MessageID]string)
	for name, change := range map[string]func(*message.Message){
		"as sent":              func(*message.Message) {},
		"composite":            func(m *message.Message) { m.To.Name = "other" },
		"virtual":              func(m *message.Message) { m.Headers.Original = message.TopicNamed("VirtualTopic.a") },
		"another virtual":      func(m *message.Message) { m.Headers.Original = message.TopicNamed("VirtualTopic.b") },
		"moved":                func(m *message.Message) { m.Headers.Copy = 1 },
		"moved again":          func(m *message.Message) { m.Headers.Copy = 2 },
		"forwarded":            func(m *message.Message) { m.Encoding, m.ID.Sequence = message.AMQPSections, 2 },
		"forwarded again":      func(m *message.Message) { m.Encoding, m.ID.Sequence = message.AMQPSections, 3 },
		"forwarded, with text": func(m *message.Message) { m.Headers.Native, m.ID.Sequence = aliasMark, 4 },
	} {
		m := &message.Message{ID: message.ID{Run: 1, Producer: 1, Sequence: 1}, To: message.QueueNamed("q"), Headers: &message.Headers{SenderID: shown}}
		change(m)
		id := c.messageID(m)
		if id.String() != shown || id != c.messageID(m.Clone()) {
			t.Errorf("%s shows %s, and then %+v", name, id, c.messageID(m))
		}
		if id.Text = ""; seen[id] != "" {
			t.Errorf("%s and %s are both %s", name, seen[id], id)
		}
		seen[id] = name
	}
}

func TestEachClientIsToldExceptionsThatItCanLoad(t *testing.T) {
	address := start(t)
	for version, want := range map[string]string{"5.17.2": "javax.jms.", "6.0.1": "jakarta.jms."} {
		p := dial(t, address).greet(message.Property{Name: "ProviderVersion", Value: message.StringValue(version)})
		p.call(&codec.ConnectionInfo{Connection: p.id(codec.TypeConnectionID, 0)})
		p.refused(want+"InvalidDestinationException", p.text("a.>.b", ""))
	}
}
