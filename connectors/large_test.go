package connectors_test

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"actormq/actors"
	"actormq/connectors/conn/conntest"
	"actormq/connectors/openwire/codec"
	"actormq/internal/base/message"
)

// letters counts what only the tests' large texts hold.
func letters(w *conntest.Wire) int { return bytes.Count(w.In, []byte("ж")[1:]) }

func TestStalledReadersShareOneLargeBody(t *testing.T) {
	const count = 1 << 20
	for name, end := range map[string]string{"as it is": "", "converted": "🚀"} {
		t.Run(name, func(t *testing.T) {
			eachClient(t, func(t *testing.T, sender client) {
				broker := conntest.Simulate(t, actors.Settings{})
				var pairs [][2]*conntest.Wire
				for _, c := range clients {
					pair := [2]*conntest.Wire{c.connect(broker, c.subscribe), c.connect(broker, c.subscribe)}
					pair[0].Stalled, pair[1].Stalled, pairs = true, true, append(pairs, pair)
				}
				sender.connect(broker, sender.publish(strings.Repeat("ж", count)+end))
				for i, pair := range pairs {
					a, b := pair[0], pair[1]
					if len(a.Bodies) == 0 || &a.Bodies[0][0] != &b.Bodies[0][0] || a.Copied > 1000 {
						t.Errorf("%s copied %d bytes, and shares none", clients[i].name, a.Copied)
					}
					if a.Drain(); letters(a) < count {
						t.Errorf("%s got %d letters", clients[i].name, letters(a))
					}
				}
			})
		})
	}
}

func TestSmallAMQPFramesAreMadeOnlyAsTheSocketTakesThem(t *testing.T) {
	const count = 1 << 20
	broker, sender, receiver := conntest.Simulate(t, actors.Settings{}), named("stomp"), named("amqp")
	receiver.login = amqpLogin(512)
	w := receiver.connect(broker, receiver.subscribe)
	w.Stalled = true
	if sender.connect(broker, sender.publish(strings.Repeat("ж", count)), sender.publish("next")); w.Copied > 256<<10 {
		t.Errorf("%d bytes wait in the socket", w.Copied)
	}
	if w.Drain(); letters(w) < count || !bytes.HasSuffix(w.In, []byte("next")) {
		t.Errorf("got %d letters, and then %q", letters(w), w.In[len(w.In)-20:])
	}
}

func TestUnreadHeadersCountAgainstTheQuota(t *testing.T) {
	broker, c := conntest.Simulate(t, actors.Settings{Quota: actors.Quota{MemoryBytes: 8 << 20}}), named("stomp")
	var stalled []*conntest.Wire
	for range 4 {
		w := c.connect(broker, c.subscribe)
		w.Stalled, stalled = true, append(stalled, w)
	}
	c.connect(broker, c.publish("", property("large", strings.Repeat("x", 3<<20))))
	stalled[3].Drain()
	broker.Host.Run(time.Minute)
	closed := 0
	for _, w := range stalled {
		if w.Closed {
			closed++
		}
	}
	if closed == 0 || closed > 2 || stalled[3].Closed {
		t.Errorf("%d were closed; the one that read: %v", closed, stalled[3].Closed)
	}
}

// A client that is cut off instead would reconnect, and send it again.
func TestAMessageWithoutRoomIsRefusedAlone(t *testing.T) {
	for name, refusal := range map[string]string{"mqtt": "\x00\x07\x97", "openwire": "ResourceAllocationException", "amqp": "resource-limit-exceeded"} {
		t.Run(name, func(t *testing.T) {
			broker, c := conntest.Simulate(t, actors.Settings{Quota: actors.Quota{MemoryBytes: 1 << 20}}), named(name)
			reader, w := c.connect(broker, c.subscribe), c.connect(broker)
			w.Send(append(c.publish(strings.Repeat("ж", 2<<20)), c.publish(strings.Repeat("fits", 200_000))...))
			if w.Closed || !has(w, refusal) || !has(reader, "fits") || letters(reader) > 100 {
				t.Errorf("closed: %v, after %q", w.Closed, w.In)
			}
		})
	}
}

func TestAnOpenWireFrameOverTheLimitIsSkippedAndDoomsItsTransaction(t *testing.T) {
	broker, c := conntest.Simulate(t, actors.Settings{}), named("openwire")
	tx := codec.TransactionID{Kind: codec.TypeLocalTransactionID, Value: 1}
	reader, w := c.connect(broker, c.subscribe), c.connect(broker, commands(&codec.TransactionInfo{Transaction: tx, Step: codec.Begin}))
	small, large := jmsMessage("half"), jmsMessage("")
	small.Transaction, large.Transaction, large.Content = tx, tx, make([]byte, message.MaxBytes+2<<20)
	frames := commands(small, large, &codec.TransactionInfo{Header: request, Transaction: tx, Step: codec.CommitOnePhase}, jmsMessage("after"))
	if w.Send(frames[:1<<20]); !has(w, "ResourceAllocationException") {
		t.Errorf("its start got %q", w.In)
	}
	if w.Send(frames[1<<20:]); w.Closed || !has(w, "TransactionRolledBackException") || has(reader, "half") || !has(reader, "after") {
		t.Errorf("closed: %v, after %q; the reader got %q", w.Closed, w.In, reader.In)
	}
}
