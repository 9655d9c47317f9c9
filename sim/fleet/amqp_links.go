package fleet

import (
	"encoding/binary"
	"strconv"
	"strings"

	"actormq/internal/base/body/amqpdata"
	"actormq/sim/history"
	"actormq/sim/scenario"
)

// amqpSender is a link on which the client sends.
type amqpSender struct{ sent, limit uint32 }

// amqpReceiver is a consumer's link.
type amqpReceiver struct {
	received, unsettled uint32
	id                  uint32 // of the delivery whose frames are coming
	partial             []byte
}

// amqpRequest waits its turn for credit, or for its transaction's id.
type amqpRequest struct {
	sender *amqpSender // may be nil
	tx     *transaction
	send   func()
}

func (a *amqp) address(to scenario.Destination) string {
	if to.Queue == "" {
		return "topic://" + a.group.dotted(to)
	}
	return "queue://" + strings.ReplaceAll(a.group.dotted(to), ",", ",queue://")
}

func (a *amqp) subscribe() (requests int) {
	for _, r := range a.consumers {
		a.attachReceiver(r)
		a.grant(r)
	}
	if a.sends() {
		a.attachSender(relay, amqpdata.Target)
	}
	if a.transacts() {
		a.attachSender(coordinator, amqpdata.Coordinator)
	}
	return len(a.consumers)
}

func (a *amqp) attachSender(handle uint32, target amqpdata.Descriptor) {
	a.perform("attach", amqpdata.Attach, func(w *amqpdata.Writer) {
		w.String(strconv.Itoa(int(handle) - firstReceiver))
		w.Uint(handle)
		w.Bool(false)
		w.Skip(2)
		describe(w, amqpdata.Source, nil)
		describe(w, target, nil)
		w.Skip(2)
		w.Uint(0)
	})
}

func (a *amqp) attachReceiver(r *consumer) {
	const settled, second, unsettledState = 1, 1, 2
	a.perform("attach", amqpdata.Attach, func(w *amqpdata.Writer) {
		w.String(r.name())
		w.Uint(uint32(firstReceiver + r.index))
		w.Bool(true)
		if r.qos == 0 {
			w.Ubyte(settled)
			w.Null()
		} else {
			w.Ubyte(0)
			w.Ubyte(second)
		}
		describe(w, amqpdata.Source, func(w *amqpdata.Writer) {
			if address := a.address(r.from); r.spec.Order == scenario.Exclusive {
				w.String(address + "?consumer.exclusive=true")
			} else {
				w.String(address)
			}
			if r.stored() {
				w.Uint(unsettledState)
				w.Symbol("never")
			} else {
				w.Skip(2)
			}
			if w.Skip(4); r.spec.Selector != "" {
				filters := w.Map()
				w.Symbol("jms-selector")
				w.Describe(amqpdata.SelectorFilter)
				w.String(r.spec.Selector)
				w.Close(filters)
			}
		})
		describe(w, amqpdata.Target, nil)
	})
}

// attached takes the broker's answer. One without a source is a refusal, which a detach explains.
func (a *amqp) attached(fields *amqpdata.Items) {
	index, _ := strconv.Atoi(fields.Text())
	a.handles[fields.Uint(0)] = firstReceiver + index
	if fields.Skip(3); index >= 0 && !fields.Next().IsNull() && a.fleet.phase != leaving {
		a.granted()
	}
}

// grant tops a consumer's credit up to its prefetch.
func (a *amqp) grant(r *consumer) {
	link := &a.receivers[r.index]
	a.perform("flow", amqpdata.Flow, func(w *amqpdata.Writer) {
		w.Uint(a.framesIn)
		w.Uint(wideWindow)
		w.Uint(a.framesOut)
		w.Uint(wideWindow)
		w.Uint(uint32(firstReceiver + r.index))
		w.Uint(link.received)
		w.Uint(uint32(r.spec.Prefetch) - min(link.unsettled, uint32(r.spec.Prefetch)))
	})
}

func (a *amqp) credited(fields *amqpdata.Items) {
	fields.Skip(4)
	theirs, ofLink := fields.OptionalUint()
	if handle, known := a.handles[theirs]; ofLink && known && handle >= 0 && handle < firstReceiver {
		a.senders[handle].limit = fields.Uint(0) + fields.Uint(0)
		a.proceed()
	}
}

func (a *amqp) enqueue(r amqpRequest) {
	a.line = append(a.line, r)
	a.proceed()
}

func (a *amqp) proceed() {
	for len(a.line) > 0 && a.link != nil {
		r := a.line[0]
		if r.sender != nil && r.sender.sent >= r.sender.limit || r.tx != nil && r.tx.id == nil {
			return
		}
		a.line = a.line[1:]
		r.send()
	}
}

// transfer sends a message in as many frames as it takes. Without done it is settled already.
func (a *amqp) transfer(name string, handle uint32, tx *transaction, payload []byte, done func(state amqpdata.Value)) {
	const fieldsBytes = 128
	id := a.deliveries
	if a.deliveries++; done != nil {
		a.outcomes[id] = done
	}
	a.senders[handle].sent++
	for more := true; more; {
		part := payload[:min(len(payload), a.frameBytes-fieldsBytes)]
		payload = payload[len(part):]
		more = len(payload) > 0
		a.framesOut++
		a.perform(name, amqpdata.Transfer, func(w *amqpdata.Writer) {
			w.Uint(handle)
			w.Uint(id)
			w.Binary(binary.BigEndian.AppendUint32(nil, id))
			w.Uint(0)
			w.Bool(done == nil)
			w.Bool(more)
			if w.Null(); tx != nil {
				describe(w, amqpdata.TransactionalState, func(w *amqpdata.Writer) { w.Binary(tx.id) })
			}
		}, part...)
	}
}

func (a *amqp) encode(sent *history.Copy) []byte {
	var w amqpdata.Writer
	timestamp, expires := a.timesOf(sent)
	describe(&w, amqpdata.Header, func(w *amqpdata.Writer) {
		w.Bool(sent.Message.QoS > 0)
		w.Ubyte(sent.Message.Priority)
	})
	describe(&w, amqpdata.Properties, func(w *amqpdata.Writer) {
		w.Skip(2)
		w.String(a.address(sent.SentTo()))
		w.Skip(2)
		w.String(strconv.Itoa(sent.Number))
		w.Skip(2)
		w.Timestamp(expires)
		w.Timestamp(timestamp)
		w.OptionalString(a.groupOf(sent))
	})
	w.Describe(amqpdata.ApplicationProperties)
	properties := w.Map()
	w.Entries(a.propertiesOf(sent))
	w.Close(properties)
	w.Describe(amqpdata.Data)
	w.Binary(a.fleet.bodyOf(sent))
	return w.B
}

func accepted(state amqpdata.Value) bool {
	kind, _ := state.Describe()
	return kind == amqpdata.Accepted
}

func (a *amqp) publish(o *outgoing) {
	var done func(amqpdata.Value)
	if o.QoS > 0 {
		done = func(state amqpdata.Value) { a.answer(o, accepted(state)) }
	}
	payload := a.encode(a.transmit(o, false))
	a.enqueue(amqpRequest{sender: &a.senders[relay], send: func() { a.transfer("transfer", relay, nil, payload, done) }})
}

func (a *amqp) disposed(fields *amqpdata.Items) {
	l, ofSends, first := a.link, fields.Bool(), fields.Uint(0)
	last := fields.Uint(first)
	fields.Skip(1)
	state := fields.Next()
	for id := first; id <= min(last, first+wideWindow) && a.link == l; id++ {
		if done := a.outcomes[id]; ofSends && done != nil {
			delete(a.outcomes, id)
			done(state)
		} else if settled := a.settlements[id]; !ofSends && settled != nil {
			delete(a.settlements, id)
			settled()
		}
	}
}

func (a *amqp) transferred(fields *amqpdata.Items, payload []byte) {
	a.framesIn++
	handle, known := a.handles[fields.Uint(0)]
	if !known || handle < firstReceiver || handle-firstReceiver >= len(a.receivers) {
		a.garbage("a transfer on no consumer's link")
		return
	}
	r, link := a.consumers[handle-firstReceiver], &a.receivers[handle-firstReceiver]
	link.id, link.partial = fields.Uint(link.id), append(link.partial, payload...)
	if fields.Skip(3); fields.Bool() {
		return
	}
	sections, _ := amqpdata.ReadSections(link.partial) // what is malformed has no body that anybody sent
	header, properties := sections.Header.Items(), sections.Properties.Items()
	header.Skip(3)
	firstAcquirer := header.Bool()
	in := &incoming{consumer: r, number: link.id, Delivery: &history.Delivery{
		Copy: a.identify(sections.FirstBodyValue().Bytes()), ID: string(properties.Next().Bytes()), QoS: r.qos, Flagged: !firstAcquirer || header.Uint(0) > 0,
	}}
	link.received, link.unsettled, link.partial = link.received+1, link.unsettled+uint32(r.qos), nil
	source := r.from // a message names only where it was sent
	if in.Copy != nil && source.Topic != "" {
		source = in.Copy.To
	}
	if a.deliver(in, a.group.scoped(source)); r.qos == 0 {
		a.grant(r)
	}
}

// dispose gives a delivery's outcome, and its credit back.
func (a *amqp) dispose(in *incoming, settled bool, outcome func(*amqpdata.Writer)) {
	a.perform("disposition", amqpdata.Disposition, func(w *amqpdata.Writer) {
		w.Bool(true)
		w.Uint(in.number)
		w.Null()
		w.Bool(settled)
		outcome(w)
	})
	a.receivers[in.consumer.index].unsettled--
	a.grant(in.consumer)
}

func (a *amqp) settle(in *incoming) {
	outcome, asked, settled := amqpdata.Accepted, a.fleet.stamp(), a.random.IntN(3) > 0
	if in.Rejected {
		outcome = amqpdata.Rejected
	}
	if !settled { // so that some are confirmed at once, and some stay in doubt
		a.settlements[in.number] = func() { a.answered(asked) }
	}
	a.dispose(in, settled, func(w *amqpdata.Writer) { describe(w, outcome, nil) })
}

// control sends a message to the coordinator, once tx, which may be nil, has its id.
func (a *amqp) control(name string, tx *transaction, kind amqpdata.Descriptor, fields func(*amqpdata.Writer), done func(amqpdata.Value)) {
	a.enqueue(amqpRequest{&a.senders[coordinator], tx, func() {
		var w amqpdata.Writer
		w.Describe(amqpdata.AMQPValue)
		describe(&w, kind, fields)
		a.transfer(name, coordinator, nil, w.B, done)
	}})
}

func (a *amqp) begin(tx *transaction) {
	a.control("declare", nil, amqpdata.Declare, nil, func(state amqpdata.Value) {
		kind, list := state.Describe()
		fields := list.Items()
		if kind != amqpdata.Declared {
			a.drop("the broker began no transaction: "+causeIn(fields.Next()), true)
			return
		}
		tx.id = append([]byte{}, fields.Bytes()...)
		a.proceed()
	})
}

func (a *amqp) sendIn(tx *transaction, sent *history.Copy) {
	payload := a.encode(sent)
	a.enqueue(amqpRequest{&a.senders[relay], tx, func() { a.transfer("transfer", relay, tx, payload, func(amqpdata.Value) {}) }})
}

func (a *amqp) ackIn(tx *transaction, in *incoming) {
	a.enqueue(amqpRequest{tx: tx, send: func() {
		a.dispose(in, true, func(w *amqpdata.Writer) {
			describe(w, amqpdata.TransactionalState, func(w *amqpdata.Writer) {
				w.Binary(tx.id)
				describe(w, amqpdata.Accepted, nil)
			})
		})
	}})
}

func (a *amqp) end(tx *transaction) {
	a.control("discharge", tx, amqpdata.Discharge, func(w *amqpdata.Writer) {
		w.Binary(tx.id)
		w.Bool(tx.rollback)
	}, func(state amqpdata.Value) { a.ended(tx, accepted(state) && !tx.rollback) })
}

// erase takes each durable subscription up again, to close its link.
func (a *amqp) erase() {
	for _, r := range a.consumers {
		if r.stored() {
			a.attachReceiver(r)
			a.perform("detach", amqpdata.Detach, func(w *amqpdata.Writer) {
				w.Uint(uint32(firstReceiver + r.index))
				w.Bool(true)
			})
		}
	}
}
