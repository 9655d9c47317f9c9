package fleet

import (
	"fmt"
	"math"
	"strconv"

	"actormq/connectors/openwire/codec"
	"actormq/internal/base/body/javadata"
	"actormq/internal/base/message"
	"actormq/sim/history"
	"actormq/sim/scenario"
)

// openWire speaks as the JMS client does, with one session. With failover it keeps its connection
// id, sends again under the same message ids, and hides the messages that it has had before.
type openWire struct {
	*client
	codec      codec.Codec
	connection string
	commands   int32
	serial     int64 // of transactions
	requests   map[int32]func(*codec.Response)
	had        map[string]bool // the messages that it has acknowledged
	branches   []*branch
}

// dispatch is what an acknowledgement has to repeat of a delivery.
type dispatch struct {
	consumer codec.ID
	message  codec.MessageID
	key      string // in had
}

func newOpenWire(c *client) *openWire {
	return &openWire{client: c, codec: codec.Codec{Version: codec.NewestVersion}, had: make(map[string]bool)}
}

func (o *openWire) id(kind codec.Type, value int) codec.ID {
	id := codec.ID{Kind: kind, Connection: o.connection}
	if kind != codec.TypeConnectionID {
		id.Session, id.Value = 1, int64(value)
	}
	return id
}

// The session's producers.
const (
	publisher = 1 + iota
	transacted
)

func (o *openWire) destination(to scenario.Destination) message.Destination {
	if to.Queue != "" {
		return message.QueueNamed(o.group.dotted(to))
	}
	return message.TopicNamed(o.group.dotted(to))
}

// post sends a command that awaits no answer.
func (o *openWire) post(name string, command codec.Command) {
	o.commands++
	command.Head().CommandID = o.commands
	o.send(name, o.codec.Append(o.fleet.frame, command))
}

func (o *openWire) call(name string, command codec.Command, done func(*codec.Response)) {
	command.Head().ResponseRequired, o.requests[o.commands+1] = true, done
	o.post(name, command)
}

// require is call for a request without which the connection is of no use.
func (o *openWire) require(name string, command codec.Command, done func()) {
	o.call(name, command, func(r *codec.Response) {
		if failed(r) {
			o.drop(fmt.Sprintf("the broker said %.200q", r.Exception), true)
		} else {
			done()
		}
	})
}

func failed(r *codec.Response) bool { return r.Kind == codec.TypeExceptionResponse }

func (o *openWire) login() {
	o.requests, o.connection = make(map[int32]func(*codec.Response)), "ID:"+o.group.clientID(o.Name)
	if !o.class.Failover {
		o.connection += "-" + strconv.Itoa(o.link.Number)
	}
	o.post("WireFormatInfo", &codec.WireFormatInfo{Version: codec.NewestVersion, Options: javadata.AppendMap(nil, message.Properties{
		{Name: "MaxInactivityDuration", Value: message.LongValue((o.KeepAlive * 3 / 2).Milliseconds())},
		{Name: "MaxInactivityDurationInitalDelay", Value: message.LongValue(o.KeepAlive.Milliseconds() / 2)},
	}, javadata.ModifiedUTF8)})
}

func (o *openWire) read(data []byte) (int, error) {
	size, err := codec.FrameSize(data, math.MaxInt32)
	if size == 0 || size > len(data) {
		return 0, err
	}
	command, err := o.codec.Decode(data[:size])
	switch c := command.(type) {
	case nil:
		return 0, err
	case *codec.WireFormatInfo:
		o.handle("WireFormatInfo", o.introduce)
	case *codec.MessageDispatch:
		o.handle("MessageDispatch", func() { o.received(c) })
	case *codec.Response:
		if done := o.requests[c.CorrelationID]; done != nil {
			delete(o.requests, c.CorrelationID)
			o.handle("Response", func() { done(c) })
		}
	}
	return size, nil
}

func (o *openWire) introduce() {
	o.require("ConnectionInfo", &codec.ConnectionInfo{
		Connection: o.id(codec.TypeConnectionID, 0), ClientID: o.group.clientID(o.Name),
		User: o.account.User, Password: o.password(), FaultTolerant: o.class.Failover,
	}, o.loggedIn)
}

func (o *openWire) subscribe() (requests int) {
	o.post("SessionInfo", &codec.SessionInfo{Session: o.id(codec.TypeSessionID, 0)})
	for _, producer := range []int{publisher, transacted} {
		o.post("ProducerInfo", &codec.ProducerInfo{Producer: o.id(codec.TypeProducerID, producer)})
	}
	for _, r := range o.consumers {
		info := &codec.ConsumerInfo{
			Consumer: o.id(codec.TypeConsumerID, r.index+1), From: o.destination(r.from), Prefetch: int32(r.spec.Prefetch),
			Selector: r.spec.Selector, Exclusive: r.spec.Order == scenario.Exclusive,
		}
		if r.stored() {
			info.SubscriptionName = r.name()
		}
		o.require("ConsumerInfo", info, o.granted)
	}
	o.resumeBranches()
	return len(o.consumers)
}

// message gives a copy's id the serial of its message, so that a resend has the same.
func (o *openWire) message(sent *history.Copy) *codec.Message {
	m := sent.Message
	out := &codec.Message{
		Kind: codec.TypeBytesMessage, ID: codec.MessageID{Producer: o.id(codec.TypeProducerID, publisher), Sequence: int64(m.Serial)},
		To: o.destination(sent.SentTo()), GroupID: o.groupOf(sent), CorrelationID: strconv.Itoa(sent.Number),
		Persistent: m.QoS > 0, Priority: m.Priority, Content: o.fleet.bodyOf(sent),
	}
	if sent.Tx != nil { // a transaction that is made again is a new one
		out.ID = codec.MessageID{Producer: o.id(codec.TypeProducerID, transacted), Sequence: int64(sent.Number) + 1}
	}
	out.Timestamp, out.Expires = o.timesOf(sent)
	if properties := o.jmsPropertiesOf(sent); len(properties) > 0 {
		out.Properties = javadata.AppendMap(nil, properties, javadata.ModifiedUTF8)
	}
	return out
}

func (o *openWire) publish(out *outgoing) {
	if m := o.message(o.transmit(out, o.class.Failover)); m.Persistent {
		o.call("Message", m, func(r *codec.Response) { o.answer(out, !failed(r)) })
	} else {
		o.post("Message", m)
	}
}

func (o *openWire) received(d *codec.MessageDispatch) {
	m, index := &d.Message, int(d.Consumer.Value)-1
	if m.Kind == 0 || index < 0 || index >= len(o.consumers) {
		o.garbage("a dispatch that no consumer awaits")
		return
	}
	r := o.consumers[index]
	in := &incoming{consumer: r, Delivery: &history.Delivery{Copy: o.identify(m.Content), ID: m.ID.String(), QoS: r.qos, Flagged: d.Redeliveries > 0}}
	in.jms = &dispatch{d.Consumer, m.ID, fmt.Sprint(index, m.To, m.ID.Producer, m.ID.Sequence)}
	if in.Hidden = o.had[in.jms.key]; in.Hidden {
		in.QoS, in.Rejected = 0, in.Flagged // a repeat may be dead-lettered for this, but no other message
	}
	o.deliver(in, message.SwapMQTT(m.To.Name))
	switch {
	case in.Hidden:
		in.QoS = r.qos
		ack := in.jms.ack(codec.AckPoison)
		ack.Cause = codec.Exception{Class: "java.lang.Throwable", Text: "Suppressing duplicate delivery on connection, consumer " + o.connection}
		o.post("MessageAck", ack)
	case in.QoS == 0:
		o.post("MessageAck", in.jms.ack(codec.AckStandard))
	}
}

func (d *dispatch) ack(kind codec.AckKind) *codec.MessageAck {
	return &codec.MessageAck{Consumer: d.consumer, Kind: kind, First: d.message, Last: d.message, Count: 1}
}

func (o *openWire) settle(in *incoming) {
	ack := in.jms.ack(codec.AckIndividual)
	switch {
	case in.Rejected:
		ack.Kind = codec.AckPoison
	case o.class.Failover:
		ack.Kind, o.had[in.jms.key] = codec.AckStandard, true
	}
	if asked := o.fleet.stamp(); o.random.IntN(3) == 0 { // so that some are confirmed at once, and some stay in doubt
		o.require("MessageAck", ack, func() { o.answered(asked) })
	} else {
		o.post("MessageAck", ack)
	}
}

func (o *openWire) transactionID(tx *transaction) codec.TransactionID {
	if o.class.XA {
		return codec.TransactionID{Kind: codec.TypeXATransactionID, Format: 1, Global: o.group.clientID(o.Name), Branch: strconv.FormatUint(tx.number, 10)}
	}
	return codec.TransactionID{Kind: codec.TypeLocalTransactionID, Connection: o.id(codec.TypeConnectionID, 0), Value: int64(tx.number)}
}

func (o *openWire) step(id codec.TransactionID, step codec.Step) *codec.TransactionInfo {
	return &codec.TransactionInfo{Connection: o.id(codec.TypeConnectionID, 0), Transaction: id, Step: step}
}

func (o *openWire) begin(tx *transaction) {
	if o.serial++; o.class.XA {
		o.branches = append(o.branches, &branch{transaction: tx})
	}
	tx.number = uint64(o.serial)
	o.post("Begin", o.step(o.transactionID(tx), codec.Begin))
}

func (o *openWire) sendIn(tx *transaction, sent *history.Copy) {
	m := o.message(sent)
	m.Transaction = o.transactionID(tx)
	o.post("Message", m)
}

func (o *openWire) ackIn(tx *transaction, in *incoming) {
	ack := in.jms.ack(codec.AckIndividual)
	ack.Transaction = o.transactionID(tx)
	o.post("MessageAck", ack)
}

func (o *openWire) end(tx *transaction) {
	switch asked := o.fleet.stamp(); {
	case o.class.XA:
		o.prepare(o.branchOf(tx))
	case tx.rollback:
		o.call("Commit", o.step(o.transactionID(tx), codec.Rollback), func(*codec.Response) { o.ended(tx, false) })
	default:
		o.call("Commit", o.step(o.transactionID(tx), codec.CommitOnePhase), func(r *codec.Response) {
			switch {
			case !failed(r):
				o.answered(asked)
				o.ended(tx, true)
			case r.Exception.Class == "javax.jms.TransactionRolledBackException":
				o.ended(tx, false)
			default:
				o.drop(fmt.Sprintf("its commit is in doubt: %.200q", r.Exception), true)
			}
		})
	}
}

func (o *openWire) ping() {
	if o.post("KeepAliveInfo", &codec.Signal{Kind: codec.TypeKeepAliveInfo}); o.class.XA && o.link != nil {
		o.recoverBranches()
	}
}

func (o *openWire) goodbye() {
	o.post("RemoveInfo", &codec.RemoveInfo{Object: o.id(codec.TypeConnectionID, 0), LastDelivered: codec.UnknownSequence})
	o.post("ShutdownInfo", &codec.Signal{Kind: codec.TypeShutdownInfo})
}

func (o *openWire) erase() {
	for _, r := range o.consumers {
		if r.stored() {
			o.post("RemoveSubscriptionInfo", &codec.RemoveSubscriptionInfo{Connection: o.id(codec.TypeConnectionID, 0), Name: r.name(), ClientID: o.group.clientID(o.Name)})
		}
	}
}

func (o *openWire) steps() []step {
	ofTransactions := []string{"Begin", "Commit", "Commit"}
	if o.class.XA {
		ofTransactions = append(ofTransactions, "End", "Prepare", "Prepare")
	}
	return o.stepsOf("ConnectionInfo", "WireFormatInfo", "Response", "Message", "MessageDispatch", "MessageAck", ofTransactions...)
}
