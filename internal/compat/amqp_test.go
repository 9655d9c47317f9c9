package compat

import (
	"time"

	"github.com/Azure/go-amqp"
)

func (w *world) amqp() *amqp.Session {
	connection := must(amqp.NewConn(w.Context(), w.dial(w.broker.AMQP), &amqp.ConnOptions{SASLType: amqp.SASLTypeAnonymous()}))
	return must(connection.NewSession(w.Context(), nil))
}

// everyAMQPMessage covers each body section, and the annotations and footer that are kept as native headers.
func everyAMQPMessage() []*amqp.Message {
	return []*amqp.Message{
		{
			Value:                 "text",
			Annotations:           amqp.Annotations{"x-opt-route": "north"},
			Footer:                amqp.Annotations{"x-opt-digest": []byte{1, 2}},
			ApplicationProperties: map[string]any{"unsigned": uint16(7), "uuid": amqp.UUID{1, 2, 3}},
			Properties: &amqp.MessageProperties{
				MessageID: uint64(42), CorrelationID: []byte{0, 255}, Subject: new("invoice"), CreationTime: new(time.UnixMilli(1_700_000_000_000)),
			},
		},
		{Data: [][]byte{[]byte("two "), []byte("sections")}},
		{Value: map[string]any{"key": int32(1)}},
		{Sequence: [][]any{{"item", true}}},
	}
}

var amqpMessages = exhibit{
	name: "AMQP's messages",
	early: func(w *world) {
		sender := must(w.amqp().NewSender(w.Context(), "queue://amqp", nil))
		for _, m := range everyAMQPMessage() {
			m.Header = &amqp.MessageHeader{Durable: true, Priority: 6}
			w.ok(sender.Send(w.Context(), m, nil))
		}
	},
	check: func(w *world) {
		w.stomp().subscribe("/queue/amqp", "browser:true").take("text", "two sections", `{"key":1}`, `["item",true]`)
		receiver := must(w.amqp().NewReceiver(w.Context(), "queue://amqp", &amqp.ReceiverOptions{Credit: 10}))
		for _, want := range everyAMQPMessage() {
			got, err := receiver.Receive(w.Context(), nil)
			w.ok(err)
			w.equal("the header", got.Header, &amqp.MessageHeader{Durable: true, Priority: 6, FirstAcquirer: true})
			w.equal("the body", []any{got.Value, got.Data, got.Sequence}, []any{want.Value, want.Data, want.Sequence})
			if want.Properties == nil {
				continue
			}
			got.Properties.CreationTime = new(got.Properties.CreationTime.Local())
			w.equal("the properties", got.Properties, want.Properties)
			w.equal("the application's properties", got.ApplicationProperties, want.ApplicationProperties)
			w.equal("the annotation", got.Annotations["x-opt-route"], "north")
			w.equal("the footer", got.Footer, want.Footer)
		}
	},
}
