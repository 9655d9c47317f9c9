package fleet

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"actormq/internal/base/message"
	"actormq/sim/history"
	"actormq/sim/scenario"
	"actormq/sim/wire"
)

// stomp is a STOMP 1.2 client that uses ActiveMQ's headers.
type stomp struct {
	*client
	serial uint64 // of receipts and transactions
	// These are the present connection's.
	requests     map[uint64]request
	transactions map[*subscription]*transaction
}

// request is a frame that awaits its receipt.
type request struct {
	asked history.Moment
	done  func()
}

type transaction struct {
	id       uint64
	acks     []*history.Delivery
	forwards []*history.Copy
}

func (s *stomp) begin(command string) []byte { return wire.AppendCommand(s.fleet.frame, command) }

// ask adds the request for a receipt. done may be nil.
func (s *stomp) ask(frame []byte, done func()) []byte {
	s.serial++
	s.requests[s.serial] = request{s.fleet.stamp(), done}
	return wire.AppendNumber(frame, "receipt", s.serial)
}

func (s *stomp) destination(to scenario.Destination) string {
	kind := "/topic/"
	if to.Queue != "" {
		kind = "/queue/"
	}
	return kind + message.SwapMQTT(s.group.scoped(to.Name(), "/"))
}

// stored reports whether the broker keeps the subscription under the client's id.
func stored(sub *subscription) bool { return sub.Durable && sub.To.Topic != "" }

func (s *stomp) login() {
	s.requests, s.transactions = make(map[uint64]request), make(map[*subscription]*transaction)
	keepAlive := time.Duration(s.class.KeepAlive).Milliseconds()
	frame := wire.AppendRaw(wire.AppendRaw(s.begin("CONNECT"), "accept-version", "1.2"), "host", "/")
	frame = wire.AppendRaw(frame, "heart-beat", fmt.Sprintf("%d,%d", keepAlive*5/4, keepAlive/2))
	if account := s.group.account; account.User != "" {
		frame = wire.AppendRaw(wire.AppendRaw(frame, "login", account.User), "passcode", account.Password)
	}
	if slices.ContainsFunc(s.subscriptions, stored) {
		frame = wire.AppendRaw(frame, "client-id", s.group.scoped(s.Name, "-"))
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
	switch string(f.Command) {
	case "CONNECTED":
		s.loggedIn()
		l := s.link
		l.subscribing = len(s.subscriptions)
		for i := range s.subscriptions {
			s.send("SUBSCRIBE", wire.AppendEnd(s.ask(s.appendSubscribe(i), func() { l.subscribing-- })))
		}
		s.pump()
	case "MESSAGE":
		s.received(f)
	case "RECEIPT":
		id, _ := f.Number("receipt-id")
		r := s.requests[id]
		delete(s.requests, id)
		if s.answered(r.asked); r.done != nil {
			r.done()
		}
	case "ERROR":
		s.drop(fmt.Sprintf("the broker said %.200q", f.Header("message")), true)
	}
}

func (s *stomp) appendSubscribe(i int) []byte {
	sub, mode := s.subscriptions[i], "client-individual"
	if sub.QoS == 0 {
		mode = "auto"
	}
	frame := wire.AppendHeader(wire.AppendNumber(s.begin("SUBSCRIBE"), "id", uint64(i)), "destination", s.destination(sub.To))
	frame = wire.AppendNumber(wire.AppendRaw(frame, "ack", mode), "activemq.prefetchSize", uint64(sub.spec.Prefetch))
	if stored(sub) {
		frame = wire.AppendNumber(frame, "activemq.subscriptionName", uint64(i))
	}
	if sub.spec.Order == scenario.Exclusive {
		frame = wire.AppendRaw(frame, "activemq.exclusive", "true")
	}
	return frame
}

func (s *stomp) appendSend(sent *history.Copy) []byte {
	m := sent.Message
	frame := wire.AppendHeader(s.begin("SEND"), "destination", s.destination(sent.To))
	frame = wire.AppendRaw(frame, "persistent", strconv.FormatBool(m.QoS > 0))
	if sent.To.Topic != "" {
		frame = wire.AppendNumber(frame, "ActiveMQ.MQTT.QoS", uint64(m.QoS))
	} else if s.group.grouped(sent.To) {
		frame = wire.AppendRaw(frame, "JMSXGroupID", m.Producer.Name)
	}
	return frame
}

func (s *stomp) publish(o *outgoing) {
	sent := s.copyOf(o.Message, o.To)
	frame := s.appendSend(sent)
	if o.QoS > 0 {
		frame = s.ask(frame, func() {
			s.confirmed(o)
			s.finish(o)
		})
	}
	s.send("SEND", wire.AppendBody(frame, s.fleet.bodyOf(sent)))
}

func (s *stomp) received(f *wire.Frame) {
	in := &incoming{ackID: string(f.Header("ack")), Delivery: &history.Delivery{
		Copy: s.identify(f.Body), ID: string(f.Header("message-id")), Flagged: string(f.Header("redelivered")) == "true",
	}}
	if i, ok := f.Number("subscription"); ok && i < uint64(len(s.subscriptions)) {
		in.subscription, in.QoS = s.subscriptions[i], s.subscriptions[i].QoS
	}
	if in.Copy != nil {
		escaped := wire.AppendHeader(s.fleet.frame, "", s.destination(in.Copy.To))
		s.checkName(in.Copy, f.Header("destination"), string(escaped[1:len(escaped)-1]))
	}
	s.deliver(in)
}

func (s *stomp) acknowledge(in *incoming) {
	if in.subscription.spec.Transaction > 0 {
		s.transact(in)
		return
	}
	in.Acked = s.fleet.stamp()
	frame := wire.AppendRaw(s.begin("ACK"), "id", in.ackID)
	if s.random.IntN(3) == 0 { // so that some are confirmed at once, and some stay in doubt
		frame = s.ask(frame, nil)
	}
	s.send("ACK", wire.AppendEnd(frame))
}

// transact acknowledges and forwards a delivery in a transaction, which it commits when that
// is full or has nothing more to wait for. A cut may end the connection at any frame.
func (s *stomp) transact(in *incoming) {
	sub, l := in.subscription, s.link
	tx := s.transactions[sub]
	within := func(frame []byte) []byte { return wire.AppendNumber(frame, "transaction", tx.id) }
	if tx == nil {
		s.serial++
		tx = &transaction{id: s.serial}
		s.transactions[sub] = tx
		s.send("BEGIN", wire.AppendEnd(within(s.begin("BEGIN"))))
	}
	if sub.spec.Forward != "" && in.Copy != nil && s.link == l {
		sent := s.copyOf(in.Copy.Message, scenario.Destination{Queue: sub.spec.Forward})
		sent.Root, sent.Forwards, tx.forwards = in.Copy.Root, in.Delivery, append(tx.forwards, sent)
		s.send("SEND", wire.AppendBody(within(s.appendSend(sent)), s.fleet.bodyOf(sent)))
	}
	tx.acks = append(tx.acks, in.Delivery)
	s.send("ACK", wire.AppendEnd(within(wire.AppendRaw(s.begin("ACK"), "id", in.ackID))))
	more := slices.ContainsFunc(l.inbox, func(next *incoming) bool { return next.subscription == sub })
	if s.link != l || more && len(tx.acks) < int(sub.spec.Transaction) {
		return
	}
	delete(s.transactions, sub)
	now := s.fleet.stamp()
	for _, d := range tx.acks {
		d.Acked = now
	}
	for _, sent := range tx.forwards {
		sent.Committed = now
	}
	s.send("COMMIT", wire.AppendEnd(s.ask(within(s.begin("COMMIT")), nil)))
}

func (s *stomp) ping() { s.send("", append(s.fleet.frame, '\n')) }

func (s *stomp) goodbye() { s.send("DISCONNECT", wire.AppendEnd(s.begin("DISCONNECT"))) }

// erase logs in once more, to delete the durable subscriptions.
func (s *stomp) erase() {
	if !slices.ContainsFunc(s.subscriptions, stored) {
		return
	}
	s.dial()
	s.login()
	s.fleet.loop.After(500*time.Millisecond, func() {
		for i, sub := range s.subscriptions {
			if stored(sub) {
				frame := wire.AppendNumber(s.begin("UNSUBSCRIBE"), "id", uint64(i))
				s.send("UNSUBSCRIBE", wire.AppendEnd(wire.AppendNumber(frame, "activemq.subscriptionName", uint64(i))))
			}
		}
		s.goodbye()
	})
}

func (s *stomp) steps() []step {
	steps := []step{sending("CONNECT"), receiving("CONNECTED"), receiving("RECEIPT")}
	if len(s.class.Publish) > 0 {
		steps = append(steps, sending("SEND"), receiving("RECEIPT"))
	}
	for _, sub := range s.class.Subscribe {
		steps = append(steps, receiving("MESSAGE"), sending("ACK"))
		if sub.Transaction > 0 {
			steps = append(steps, sending("BEGIN"), sending("COMMIT"), sending("COMMIT"))
		}
		if sub.Forward != "" {
			steps = append(steps, sending("SEND"))
		}
	}
	return steps
}
