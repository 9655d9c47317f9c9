package fleet

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"actormq/internal/base/message"
	"actormq/sim/history"
	"actormq/sim/scenario"
	"actormq/sim/wire"
)

// stomp is a STOMP 1.2 client that uses ActiveMQ's headers.
type stomp struct {
	*client
	serial   uint64             // of receipts and transactions
	requests map[uint64]request // of the present connection
}

// request is a frame that awaits its receipt.
type request struct {
	asked history.Moment
	done  func(accepted bool) // may be nil
}

func (s *stomp) command(name string) []byte { return wire.AppendCommand(s.fleet.frame, name) }

// ask adds the request for a receipt.
func (s *stomp) ask(frame []byte, done func(accepted bool)) []byte {
	s.serial++
	s.requests[s.serial] = request{s.fleet.stamp(), done}
	return wire.AppendNumber(frame, "receipt", s.serial)
}

func (s *stomp) destination(to scenario.Destination) string {
	if to.Queue == "" {
		return "/topic/" + s.group.dotted(to)
	}
	return "/queue/" + strings.ReplaceAll(s.group.dotted(to), ",", ",/queue/")
}

func (s *stomp) login() {
	s.requests = make(map[uint64]request)
	keepAlive := s.KeepAlive.Milliseconds()
	frame := wire.AppendRaw(wire.AppendRaw(s.command("CONNECT"), "accept-version", "1.2"), "host", "/")
	frame = wire.AppendRaw(frame, "heart-beat", fmt.Sprintf("%d,%d", keepAlive*5/4, keepAlive/2))
	if s.account.User != "" {
		frame = wire.AppendRaw(wire.AppendRaw(frame, "login", s.account.User), "passcode", s.password())
	}
	if slices.ContainsFunc(s.consumers, (*consumer).stored) {
		frame = wire.AppendRaw(frame, "client-id", s.group.clientID(s.Name))
	}
	s.send("CONNECT", wire.AppendEnd(frame))
}

func (s *stomp) read(data []byte) (int, error) {
	var f wire.Frame
	used, err := f.Parse(data)
	if used > 0 {
		s.handle(string(f.Command), func() { s.dispatch(&f) })
	}
	return used, err
}

func (s *stomp) dispatch(f *wire.Frame) {
	id, _ := f.Number("receipt-id")
	r := s.requests[id]
	delete(s.requests, id)
	switch string(f.Command) {
	case "CONNECTED":
		s.loggedIn()
	case "MESSAGE":
		s.received(f)
	case "RECEIPT":
		if s.answered(r.asked); r.done != nil {
			r.done(true)
		}
	case "ERROR":
		if s.link.closing = true; r.done != nil {
			r.done(false)
		}
		s.drop(fmt.Sprintf("the broker said %.200q", unescapes.Replace(string(f.Header("message")))), true)
	}
}

func (s *stomp) subscribe() (requests int) {
	for _, r := range s.consumers {
		s.send("SUBSCRIBE", wire.AppendEnd(s.ask(s.appendSubscribe(r), func(accepted bool) {
			if accepted {
				s.granted()
			}
		})))
	}
	return len(s.consumers)
}

func (s *stomp) appendSubscribe(r *consumer) []byte {
	mode := "client-individual"
	if r.qos == 0 {
		mode = "auto"
	}
	frame := wire.AppendHeader(wire.AppendRaw(s.command("SUBSCRIBE"), "id", r.name()), "destination", s.destination(r.from))
	frame = wire.AppendNumber(wire.AppendRaw(frame, "ack", mode), "activemq.prefetchSize", uint64(r.spec.Prefetch))
	if r.stored() {
		frame = wire.AppendRaw(frame, "activemq.subscriptionName", r.name())
	}
	if r.spec.Order == scenario.Exclusive {
		frame = wire.AppendRaw(frame, "activemq.exclusive", "true")
	}
	if r.spec.Selector != "" {
		frame = wire.AppendHeader(frame, "selector", r.spec.Selector)
	}
	return frame
}

func (s *stomp) appendSend(sent *history.Copy) []byte {
	m := sent.Message
	frame := wire.AppendHeader(s.command("SEND"), "destination", s.destination(sent.SentTo()))
	frame = wire.AppendNumber(wire.AppendRaw(frame, "persistent", strconv.FormatBool(m.QoS > 0)), "priority", uint64(m.Priority))
	frame = wire.AppendNumber(frame, "correlation-id", uint64(sent.Number))
	if timestamp, expires := s.timesOf(sent); expires != 0 {
		frame = wire.AppendNumber(wire.AppendNumber(frame, "timestamp", uint64(timestamp)), "expires", uint64(expires))
	}
	if group := s.groupOf(sent); group != "" {
		frame = wire.AppendRaw(frame, "JMSXGroupID", group)
	}
	for _, p := range s.jmsPropertiesOf(sent) {
		frame = wire.AppendHeader(frame, p.Name, p.Value.String())
	}
	return frame
}

func (s *stomp) publish(o *outgoing) {
	sent := s.transmit(o, false)
	frame := s.appendSend(sent)
	if o.QoS > 0 {
		frame = s.ask(frame, func(accepted bool) { s.answer(o, accepted) })
	}
	s.send("SEND", wire.AppendBody(frame, s.fleet.bodyOf(sent)))
}

func (s *stomp) received(f *wire.Frame) {
	in := &incoming{text: string(f.Header("ack")), Delivery: &history.Delivery{
		Copy: s.identify(f.Body), ID: string(f.Header("message-id")), Flagged: string(f.Header("redelivered")) == "true",
	}}
	if i, ok := f.Number("subscription"); ok && i < uint64(len(s.consumers)) {
		in.consumer, in.QoS = s.consumers[i], s.consumers[i].qos
	}
	_, name, _ := strings.Cut(strings.TrimPrefix(string(f.Header("destination")), "/"), "/")
	s.deliver(in, message.SwapMQTT(unescapes.Replace(name)))
}

var unescapes = strings.NewReplacer(`\c`, ":", `\\`, `\`)

func (s *stomp) settle(in *incoming) {
	command := "ACK"
	if in.Rejected {
		command = "NACK"
	}
	frame := wire.AppendRaw(s.command(command), "id", in.text)
	if s.random.IntN(3) == 0 { // so that some are confirmed at once, and some stay in doubt
		frame = s.ask(frame, nil)
	}
	s.send("ACK", wire.AppendEnd(frame))
}

func within(tx *transaction, frame []byte) []byte {
	return wire.AppendNumber(frame, "transaction", tx.number)
}

func (s *stomp) begin(tx *transaction) {
	s.serial++
	tx.number = s.serial
	s.send("BEGIN", wire.AppendEnd(within(tx, s.command("BEGIN"))))
}

func (s *stomp) sendIn(tx *transaction, sent *history.Copy) {
	s.send("SEND", wire.AppendBody(within(tx, s.appendSend(sent)), s.fleet.bodyOf(sent)))
}

func (s *stomp) ackIn(tx *transaction, in *incoming) {
	s.send("ACK", wire.AppendEnd(within(tx, wire.AppendRaw(s.command("ACK"), "id", in.text))))
}

func (s *stomp) end(tx *transaction) {
	command := "COMMIT"
	if tx.rollback {
		command = "ABORT"
	}
	s.send("COMMIT", wire.AppendEnd(s.ask(within(tx, s.command(command)), func(accepted bool) { s.ended(tx, accepted && !tx.rollback) })))
}

func (s *stomp) ping() { s.send("", append(s.fleet.frame, '\n')) }

func (s *stomp) goodbye() { s.send("DISCONNECT", wire.AppendEnd(s.command("DISCONNECT"))) }

func (s *stomp) erase() {
	for _, r := range s.consumers {
		if r.stored() {
			frame := wire.AppendRaw(s.command("UNSUBSCRIBE"), "id", r.name())
			s.send("UNSUBSCRIBE", wire.AppendEnd(wire.AppendRaw(frame, "activemq.subscriptionName", r.name())))
		}
	}
}

func (s *stomp) steps() []step {
	return s.stepsOf("CONNECT", "CONNECTED", "RECEIPT", "SEND", "MESSAGE", "ACK", "BEGIN", "COMMIT", "COMMIT")
}
