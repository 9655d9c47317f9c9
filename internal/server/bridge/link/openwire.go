package link

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"actormq/actors"
	"actormq/connectors/openwire"
	"actormq/connectors/openwire/codec"
	"actormq/internal/base/body/javadata"
	"actormq/internal/base/message"
	"actormq/internal/base/release"
)

// openWireLink is a JMS connection with one session, one producer, and a consumer for each entry of the bridge's In.
type openWireLink struct {
	*stream
	connection       string
	decoder, encoder codec.Codec
	dialect          javadata.Dialect
	scratch          []byte
	sequence         int64
	awaited          int // answers, before the link is open

	requests sync.Mutex
	lastID   int32
	answers  map[int32]func(codec.Exception) error
}

const (
	maxFrameBytes = message.MaxBytes + 1<<20
	prefetch      = 256
	// inactivityOption is how long either side may be silent. The lower of the two offers holds.
	inactivityOption = "MaxInactivityDuration"
)

func openOpenWire(o Options) Link {
	l := &openWireLink{stream: newStream(o), connection: "ID:actormq-bridge-" + rand.Text(), answers: make(map[int32]func(codec.Exception) error)}
	return l.start(l)
}

func (l *openWireLink) id(kind codec.Type, value int) codec.ID {
	return codec.ID{Kind: kind, Connection: l.connection, Session: 1, Value: int64(value)}
}

func (l *openWireLink) greet() error {
	if err := l.connect(); err != nil {
		return err
	}
	if err := l.negotiate(); err != nil {
		return err
	}
	b, connection := l.Bridge, l.id(codec.TypeConnectionID, 0)
	l.request("the login", &codec.ConnectionInfo{Connection: connection, ClientID: l.ClientID, User: b.User, Password: string(b.Password)})
	l.request("a session", &codec.SessionInfo{Session: l.id(codec.TypeSessionID, 0)})
	l.request("a producer", &codec.ProducerInfo{Producer: l.id(codec.TypeProducerID, 1)})
	for _, name := range l.unwanted() {
		l.request("", &codec.RemoveSubscriptionInfo{Connection: connection, Name: name, ClientID: l.ClientID})
	}
	for i, m := range l.In {
		info := &codec.ConsumerInfo{Consumer: l.id(codec.TypeConsumerID, i+1), From: m.Remote, Prefetch: prefetch}
		if !m.Remote.IsQueue() {
			info.SubscriptionName = m.Remote.Name
		}
		if !m.Remote.IsQueue() && message.Overlaps(m.Remote.Name, message.AdvisoryPrefix+">") {
			info.Selector = "JMSType IS NULL OR JMSType <> 'Advisory'"
		}
		l.request("to read "+m.Remote.String(), info)
	}
	return nil
}

// negotiate offers no tight encoding, cache or stack traces, which turns them off.
func (l *openWireLink) negotiate() error {
	l.decoder.Version, l.encoder.Version = codec.NewestVersion, codec.NewestVersion
	offer := &codec.WireFormatInfo{Version: codec.NewestVersion, Options: javadata.AppendMap(nil, message.Properties{
		{Name: "TcpNoDelayEnabled", Value: message.BoolValue(true)},
		{Name: "MaxFrameSize", Value: message.LongValue(maxFrameBytes)},
		{Name: inactivityOption, Value: message.LongValue(l.timeout().Milliseconds() / 2)},
		{Name: inactivityOption + "InitalDelay", Value: message.LongValue(l.timeout().Milliseconds() / 2)}, // the protocol's spelling
		{Name: "ProviderName", Value: message.StringValue(actors.DefaultName)},
		{Name: "ProviderVersion", Value: message.StringValue(release.Version)},
	}, javadata.ModifiedUTF8)}
	if err := cmp.Or(l.write(l.out, offer), l.out.Flush()); err != nil {
		return err
	}
	command, err := l.next()
	info, ok := command.(*codec.WireFormatInfo)
	switch {
	case isHangUp(err):
		return err
	case !ok:
		return errors.Join(errors.New("what answered is not an OpenWire broker"), err)
	case info.Version < codec.OldestVersion:
		return fmt.Errorf("the remote broker speaks OpenWire version %d, which is too old", info.Version)
	}
	l.decoder.Version = min(int(info.Version), codec.NewestVersion)
	l.encoder.Version, l.pingEvery = l.decoder.Version, l.pingEvery/2
	options, err := javadata.ReadMap(info.Options)
	l.dialect = openwire.DialectOf(options)
	if theirs, _ := options.Get(inactivityOption); theirs.Int > 0 {
		l.pingEvery = min(l.pingEvery, time.Duration(theirs.Int)*time.Millisecond/3)
	}
	return err
}

// next returns nil for a frame that is of no use to a client.
func (l *openWireLink) next() (codec.Command, error) {
	const sizeAndType = 5
	head, err := l.in.Peek(sizeAndType)
	if err != nil {
		return nil, err
	}
	size, err := codec.FrameSize(head, maxFrameBytes)
	if err != nil {
		return nil, err
	}
	if codec.Type(head[sizeAndType-1]) == codec.TypeBrokerInfo { // it may list a network of brokers
		_, err = l.in.Discard(size)
		return nil, err
	}
	var whole bytes.Buffer // it grows as bytes come, so a stated size costs nothing
	whole.Grow(min(size, bufferBytes) + bytes.MinRead)
	if _, err := io.CopyN(&whole, l.in, int64(size)); err != nil {
		return nil, err
	}
	return l.decoder.Decode(whole.Bytes())
}

func (l *openWireLink) write(w *bufio.Writer, command codec.Command) error {
	frame := l.encoder.Append(l.scratch[:0], command)
	if cap(frame) <= bufferBytes {
		l.scratch = frame
	}
	_, err := w.Write(frame)
	return err
}

// expect numbers a command, and has its answer given to then.
func (l *openWireLink) expect(command codec.Command, then func(codec.Exception) error) {
	l.requests.Lock()
	defer l.requests.Unlock()
	l.lastID++
	*command.Head(), l.answers[l.lastID] = codec.Header{CommandID: l.lastID, ResponseRequired: true}, then
}

// request is for the commands that open the link. One without a description may fail.
func (l *openWireLink) request(what string, command codec.Command) {
	l.awaited++
	l.expect(command, func(e codec.Exception) error {
		if e.Class != "" && what != "" {
			return fmt.Errorf("the remote broker refused %s: %s", what, e)
		}
		if l.awaited--; l.awaited == 0 {
			l.Opened(Opening{})
		}
		return nil
	})
	l.post(func(w *bufio.Writer) error { return l.write(w, command) })
}

func (l *openWireLink) read() error {
	command, err := l.next()
	switch c := command.(type) {
	case *codec.Response:
		l.requests.Lock()
		then := l.answers[c.CorrelationID]
		delete(l.answers, c.CorrelationID)
		l.requests.Unlock()
		if then != nil {
			return then(c.Exception)
		}
	case *codec.MessageDispatch:
		return l.dispatched(c)
	case *codec.ConnectionError:
		return fmt.Errorf("the remote broker reported an error: %s", c.Exception)
	case *codec.Signal:
		if c.Kind == codec.TypeShutdownInfo {
			return errors.New("the remote broker is stopping")
		}
	}
	return err
}

func (l *openWireLink) dispatched(d *codec.MessageDispatch) error {
	if d.Message.Kind == 0 {
		return nil
	}
	ack := &codec.MessageAck{From: d.Message.To, Consumer: d.Consumer, Kind: codec.AckIndividual, First: d.Message.ID, Last: d.Message.ID, Count: 1}
	reply := func(w *bufio.Writer) error { return l.write(w, ack) }
	m, err := openwire.Import(&d.Message)
	if err != nil { // the remote broker dead-letters it
		ack.Kind, ack.Cause = codec.AckPoison, codec.Exception{Class: "java.lang.Throwable", Text: "the bridge cannot carry it: " + err.Error()}
		return l.receive(new(message.Message), reply)
	}
	return l.receive(m, reply)
}

// refusedForGood are the ends of the names of the exceptions that another try would meet again.
var refusedForGood = []string{"SecurityException", "InvalidDestinationException", "MessageFormatException"}

// send gives the message this link's own id on the wire, beside the one that it shows. ActiveMQ would take
// one that it has seen before for a duplicate, even if that was long ago and on its way here.
func (l *openWireLink) send(w *bufio.Writer, o Outgoing) error {
	if strings.Contains(o.Msg.To.Name, ",") || o.Msg.To.IsPattern() {
		l.Settled(o.Tag, errors.New("the remote broker would take its name for several"))
		return nil
	}
	l.sequence++
	m := openwire.Export(o.Msg, codec.MessageID{Text: o.Msg.PublicID(), Producer: l.id(codec.TypeProducerID, 1), Sequence: l.sequence}, l.dialect)
	if !m.Persistent {
		l.Settled(o.Tag, nil) // before it leaves, so that it never leaves twice
		return l.write(w, m)
	}
	l.expect(m, func(e codec.Exception) error {
		var refusal error
		if e.Class != "" {
			refusal = fmt.Errorf("the remote broker refused a message: %s", e)
		}
		if refusal != nil && !slices.ContainsFunc(refusedForGood, func(name string) bool { return strings.HasSuffix(e.Class, name) }) {
			return refusal
		}
		l.Settled(o.Tag, refusal)
		return nil
	})
	return l.write(w, m)
}

func (l *openWireLink) ping(w *bufio.Writer) error {
	return l.write(w, &codec.Signal{Header: codec.Header{ResponseRequired: true}, Kind: codec.TypeKeepAliveInfo})
}

// goodbye says that no unconfirmed message was consumed, so that none counts as redelivered.
func (l *openWireLink) goodbye(w *bufio.Writer) error {
	return cmp.Or(l.write(w, &codec.RemoveInfo{Object: l.id(codec.TypeConnectionID, 0), LastDelivered: -1}), l.write(w, &codec.Signal{Kind: codec.TypeShutdownInfo}))
}

func (l *openWireLink) due() int {
	l.requests.Lock()
	defer l.requests.Unlock()
	return len(l.answers)
}
