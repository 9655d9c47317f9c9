package compat

import (
	"encoding/binary"
	"fmt"
	"hash/adler32"
	"io"
	"net"
	"strings"

	"actormq/connectors/openwire/codec"
	"actormq/internal/base/body/javadata"
	"actormq/internal/base/message"
	"actormq/internal/testkit/brokertest"
)

// openWireClient is a failover client, whose name is its connection's id.
type openWireClient struct {
	*world
	name     string
	socket   net.Conn
	codec    codec.Codec
	commands int32
	early    []*codec.MessageDispatch // what came before a response
}

func (w *world) openWire(name string) *openWireClient { return w.openWireAs(name, "", "") }

func (w *world) openWireAs(name, user, password string) *openWireClient {
	w.Helper()
	c := &openWireClient{world: w, name: name, socket: w.dial(w.broker.OpenWire), codec: codec.Codec{Version: codec.NewestVersion}}
	options := message.Properties{{Name: "ProviderName", Value: message.StringValue("ActiveMQ")}}
	must(c.socket.Write(c.codec.Append(nil, &codec.WireFormatInfo{Version: codec.NewestVersion, Options: javaMap(options)})))
	c.ask(&codec.ConnectionInfo{Connection: c.id(codec.TypeConnectionID, 0), ClientID: name, User: user, Password: password, FaultTolerant: true})
	return c
}

func javaMap(items message.Properties) []byte {
	return javadata.AppendMap(nil, items, javadata.ModifiedUTF8)
}

// byName reads a Java map, whose order means nothing.
func byName(javaMap []byte) map[string]message.Value {
	values := make(map[string]message.Value)
	for _, item := range must(javadata.ReadMap(javaMap)) {
		values[item.Name] = item.Value
	}
	return values
}

func (c *openWireClient) id(kind codec.Type, value int64) codec.ID {
	return codec.ID{Kind: kind, Connection: "ID:" + c.name, Session: min(value, 1), Value: value}
}

// read takes one command, and returns it if it is a response.
func (c *openWireClient) read() *codec.Response {
	c.Helper()
	frame := make([]byte, 4)
	_, err := io.ReadFull(c.socket, frame)
	c.ok(err)
	frame = append(frame, make([]byte, binary.BigEndian.Uint32(frame))...)
	must(io.ReadFull(c.socket, frame[4:]))
	command := must(c.codec.Decode(frame))
	if dispatch, ok := command.(*codec.MessageDispatch); ok {
		c.early = append(c.early, new(*dispatch))
	}
	response, _ := command.(*codec.Response)
	return response
}

// ask is try for a command that must succeed.
func (c *openWireClient) ask(command codec.Command) *codec.Response {
	c.Helper()
	response := c.try(command)
	c.equal("the exception", response.Exception, codec.Exception{})
	return response
}

func (c *openWireClient) try(command codec.Command) (response *codec.Response) {
	c.Helper()
	c.commands++
	*command.Head() = codec.Header{CommandID: c.commands, ResponseRequired: true}
	must(c.socket.Write(c.codec.Append(nil, command)))
	for response == nil {
		response = c.read()
	}
	return response
}

func (c *openWireClient) consume(queue string) *openWireClient {
	c.Helper()
	c.ask(&codec.ConsumerInfo{Consumer: c.id(codec.TypeConsumerID, 1), From: message.QueueNamed(queue), Prefetch: 100})
	return c
}

func (c *openWireClient) next() (dispatch *codec.MessageDispatch) {
	c.Helper()
	for len(c.early) == 0 {
		c.read()
	}
	dispatch, c.early = c.early[0], c.early[1:]
	return dispatch
}

func (c *openWireClient) text(sequence int64, queue, text string) *codec.Message {
	return &codec.Message{
		Kind: codec.TypeTextMessage, ID: codec.MessageID{Producer: c.id(codec.TypeProducerID, 1), Sequence: sequence},
		To: message.QueueNamed(queue), Persistent: true, Priority: 4, Timestamp: 1_700_000_000_000, Content: javadata.AppendLongText(nil, text),
	}
}

// everyValue has each kind of value, with the list and the map last, since a stream can hold neither.
var everyValue = message.Properties{
	{Name: "null"},
	{Name: "bool", Value: message.BoolValue(true)},
	{Name: "byte", Value: message.Value{Kind: message.Byte, Int: -8}},
	{Name: "short", Value: message.Value{Kind: message.Short, Int: -1 << 15}},
	{Name: "int", Value: message.Value{Kind: message.Int, Int: 1 << 30}},
	{Name: "long", Value: message.LongValue(-1 << 62)},
	{Name: "char", Value: message.Value{Kind: message.Char, Int: 'ß'}},
	{Name: "float", Value: message.FloatValue(message.Float, 1.5)},
	{Name: "double", Value: message.FloatValue(message.Double, -1e300)},
	{Name: "string", Value: message.StringValue("grün")},
	{Name: "bytes", Value: message.Value{Kind: message.Bytes, Text: "\x00\xff"}},
	{Name: "list", Value: message.Value{Kind: message.List, Items: message.Properties{{Value: message.LongValue(1)}}}},
	{Name: "map", Value: message.Value{Kind: message.Map, Items: message.Properties{{Name: "in", Value: message.LongValue(2)}}}},
}

// zipped stores its content in one uncompressed block, which no release of Go will write differently.
func zipped(content []byte) []byte {
	b := binary.LittleEndian.AppendUint16([]byte{0x78, 1, 1}, uint16(len(content)))
	b = append(binary.LittleEndian.AppendUint16(b, ^uint16(len(content))), content...)
	return binary.BigEndian.AppendUint32(b, adler32.Checksum(content))
}

// everyJMSMessage covers each kind of body, the encodings Plain, OpenWireData and OpenWireZlib, and the native headers.
func (c *openWireClient) everyJMSMessage() (all []*codec.Message) {
	add := func(kind codec.Type, content []byte) *codec.Message {
		m := c.text(int64(len(all)+1), "jms", "")
		m.Kind, m.Content, all = kind, content, append(all, m)
		return m
	}
	m := add(codec.TypeTextMessage, javadata.AppendLongText(nil, "grün"))
	m.CorrelationID, m.JMSType, m.ReplyTo, m.Properties = "c-1", "invoice", message.TopicNamed("answers"), javaMap(everyValue)
	m.GroupID, m.GroupSequence, m.Priority, m.Expires = "g", 3, 9, 9_000_000_000_000
	add(codec.TypeTextMessage, javadata.AppendLongText(nil, "beyond the basic plane: 😀"))
	add(codec.TypeTextMessage, zipped(javadata.AppendLongText(nil, "compressed"))).Compressed = true
	add(codec.TypeBytesMessage, []byte{0, 255})
	add(codec.TypeMapMessage, javaMap(everyValue))
	add(codec.TypeStreamMessage, javadata.AppendStream(nil, everyValue[:len(everyValue)-2]))
	add(codec.TypeObjectMessage, []byte("\xac\xed\x00\x05t\x00\x02hi"))
	add(codec.TypeMessage, nil)
	add(codec.TypeBlobMessage, nil).Blob = codec.Blob{URL: "http://files.example/1", MimeType: "image/png"}
	return all
}

var openWireMessages = exhibit{
	name: "OpenWire's messages",
	early: func(w *world) {
		c := w.openWire("jms")
		for _, m := range c.everyJMSMessage() {
			c.ask(m)
		}
	},
	check: func(w *world) {
		// Another protocol gets the right text only if the encodings kept their meaning.
		w.stomp().subscribe("/queue/jms", "browser:true").take("grün", "beyond the basic plane: 😀", "compressed")
		c := w.openWire("jms").consume("jms")
		for _, want := range c.everyJMSMessage() {
			got := &c.next().Message
			w.equal("the properties", byName(got.Properties), byName(want.Properties))
			w.equal("the broker's times are set", got.TimeIn > 0 && got.TimeOut >= got.TimeIn, true)
			got.ID.BrokerSequence, got.FirstOfGroup, got.TimeIn, got.TimeOut, got.Properties = 0, false, 0, 0, want.Properties
			w.equal("a message", got, want)
		}
	},
}

var deliveryCounts = exhibit{
	name: "a delivery count",
	early: func(w *world) {
		w.stomp().send("/queue/returned", "three times")
		for range 3 {
			c := w.stomp().subscribe("/queue/returned")
			c.take("three times")
			c.leave()
		}
	},
	check: func(w *world) {
		w.equal("its earlier deliveries", w.openWire("counter").consume("returned").next().Redeliveries, int32(3))
	},
}

var branch = codec.TransactionID{Kind: codec.TypeXATransactionID, Format: 7, Global: "global\x00\xff", Branch: "branch"}

var preparedBranch = exhibit{
	name: "a prepared XA branch",
	early: func(w *world) {
		c := w.openWire("xa")
		c.ask(c.text(1, "xa.in", "taken"))
		c.ask(c.text(2, "xa.in", "left"))
		taken, sent := c.consume("xa.in").next(), c.text(3, "xa.out", "sent")
		sent.Transaction = branch
		c.ask(&codec.TransactionInfo{Transaction: branch, Step: codec.Begin})
		c.ask(&codec.MessageAck{Transaction: branch, Consumer: taken.Consumer, Kind: codec.AckIndividual, Last: taken.Message.ID, Count: 1})
		c.ask(sent)
		c.ask(&codec.TransactionInfo{Transaction: branch, Step: codec.End})
		c.ask(&codec.TransactionInfo{Transaction: branch, Step: codec.Prepare})
	},
	check: func(w *world) {
		in, out, manager := w.stomp(), w.stomp(), w.openWire("manager")
		in.holds("/queue/xa.in", "left")
		out.holds("/queue/xa.out")
		w.equal("the branches in doubt", manager.ask(&codec.TransactionInfo{Step: codec.Recover}).Recovered, []codec.TransactionID{branch})
		manager.ask(&codec.TransactionInfo{Transaction: branch, Step: codec.CommitTwoPhase})
		out.take("sent")
		brokertest.Eventually(w, "the branch's acknowledgement counts", func() bool {
			return strings.Contains(w.call("GET /api/v1/backlog?address=queue://xa.in", ""), `"acknowledged":1`)
		})
	},
}

// runBranch does what a failover client does, and does again if the last answer is lost: begin, send, end, and these steps.
func (c *openWireClient) runBranch(sequence int64, name string, steps ...codec.Step) {
	c.Helper()
	xid, sent := branchNamed(name), c.text(sequence, "xa.finished", name)
	sent.Transaction = xid
	c.ask(&codec.TransactionInfo{Transaction: xid, Step: codec.Begin})
	c.ask(sent)
	for _, step := range append([]codec.Step{codec.End}, steps...) {
		c.ask(&codec.TransactionInfo{Transaction: xid, Step: step})
	}
}

func branchNamed(name string) codec.TransactionID {
	return codec.TransactionID{Kind: codec.TypeXATransactionID, Format: 7, Global: "finished", Branch: name}
}

func finishBranches(w *world) {
	c := w.openWire("finisher")
	c.runBranch(1, "two phases", codec.Prepare, codec.CommitTwoPhase)
	c.runBranch(2, "one phase", codec.CommitOnePhase)
	c.runBranch(3, "rolled back", codec.Prepare, codec.Rollback)
}

var finishedBranches = exhibit{
	name:  "finished XA branches, and one that cannot be repeated",
	early: finishBranches,
	late:  func(w *world) { w.openWire("relay").consume("xa.source").runBranch(1, "cut off") },
	check: func(w *world) {
		finishBranches(w)
		relay, xid := w.openWire("relay"), branchNamed("cut off")
		relay.ask(&codec.TransactionInfo{Transaction: xid, Step: codec.Begin})
		refusal := relay.try(&codec.TransactionInfo{Transaction: xid, Step: codec.Prepare}).Exception
		w.contains(fmt.Sprint(refusal), "cannot be repeated")
		for _, inDoubt := range relay.ask(&codec.TransactionInfo{Step: codec.Recover}).Recovered {
			w.equal("a branch in doubt", inDoubt, branch) // preparedBranch's, unless that was checked
		}
		w.stomp().holds("/queue/xa.finished", "two phases", "one phase")
	},
}

var refusedSend = exhibit{
	name: "a refused send, before one that was accepted",
	early: func(w *world) {
		c := w.openWire("sent.again")
		unfit := c.text(1, "sent.again", "first")
		unfit.Properties = javaMap(message.Properties{{Name: "AMQ_SCHEDULED_CRON", Value: message.StringValue("never")}})
		w.contains(fmt.Sprint(c.try(unfit).Exception), "never")
		c.ask(c.text(2, "sent.again", "second"))
	},
	check: func(w *world) {
		c := w.openWire("sent.again")
		w.contains(fmt.Sprint(c.try(c.text(1, "sent.again", "first")).Exception), "refused before")
		c.ask(c.text(2, "sent.again", "second"))
		w.stomp().holds("/queue/sent.again", "second")
	},
}
