package stomp

import (
	"bytes"
	"slices"
	"testing"

	"actormq/connectors/conn/conntest"
)

// FuzzConnection holds that no input fails an actor, and that the broker writes only whole frames, with nothing after an ERROR in STOMP 1.2.
func FuzzConnection(f *testing.F) {
	traffic := spell(
		"SUBSCRIBE id:q destination:/queue/q,/queue/ActiveMQ.DLQ ack:client-individual activemq.prefetchSize:2 selector:n~>~1",
		"SUBSCRIBE id:d destination:/topic/t.> activemq.subscriptionName:d activemq.retroactive:true ack:client",
		"SUBSCRIBE id:v destination:/queue/Consumer.a.VirtualTopic.* activemq.exclusive:true",
		"SUBSCRIBE id:r destination:/temp-queue/r",
		"SEND destination:/queue/q,/topic/t.a n:2 persistent:true priority:7 reply-to:/temp-queue/r JMSXGroupID:g receipt:1 | a",
		"SEND destination:/topic/VirtualTopic.x ActiveMQ.Retain:true correlation-id:binary:ff _AMQ_DUPL_ID:x content-length:1 | b",
		"SEND destination:/queue/q n:3 persistent:true expires:1 | c",
		"SEND destination:/queue/q n:4 persistent:true AMQ_SCHEDULED_DELAY:200 AMQ_SCHEDULED_REPEAT:1 AMQ_SCHEDULED_PERIOD:300 | d",
		"SEND destination:/topic/ActiveMQ.Scheduler.Management AMQ_SCHEDULER_ACTION:BROWSE reply-to:/temp-queue/r")
	f.Add(spell("CONNECT accept-version:1.2 client-id:c heart-beat:100,100"), traffic, spell(
		"BEGIN transaction:x", "ACK transaction:x id:"+string(appendAckID(nil, 1, 1)), "SEND transaction:x destination:q | e", "COMMIT transaction:x receipt:2",
		"NACK id:"+string(appendAckID(nil, 2, 1)), "UNSUBSCRIBE id:d activemq.subscriptionName:d", "DISCONNECT receipt:3"))
	f.Add(spell("STOMP accept-version:1.0,1.1 client-id:c"), traffic, spell(
		"SUBSCRIBE id:b destination:/queue/q browser:true", "BEGIN transaction:x", "ABORT transaction:x", "ACK subscription:q message-id:m"))
	f.Add(spell("CONNECT client-id:c login:u passcode:p"), traffic, spell("UNSUBSCRIBE destination:/temp-queue/r"))
	f.Fuzz(func(t *testing.T, connect, first, second []byte) {
		for _, written := range conntest.Converse(t, New, connect, first, second) {
			expectBrokerFrames(t, written)
		}
	})
}

func expectBrokerFrames(t *testing.T, written []byte) {
	errorIsLast := bytes.HasPrefix(written, []byte("CONNECTED\nversion:1.2\n"))
	for len(written) > 0 {
		if written[0] == '\n' {
			written = written[1:]
			continue
		}
		// The parser knows only what clients send.
		end := slices.Index(written, '\n')
		command := string(written[:max(end, 0)])
		if !slices.Contains([]string{"CONNECTED", "MESSAGE", "RECEIPT", "ERROR"}, command) {
			t.Fatalf("%q starts no frame", written)
		}
		var p parser
		written = append([]byte("SEND"), written[end:]...)
		used, complete, err := p.next(written, v10, maxFrameBytes)
		if !complete || err != nil {
			t.Fatalf("%s in %q is no whole frame: %v", command, written, err)
		}
		if written = written[used:]; command == "ERROR" && errorIsLast && len(written) > 1 {
			t.Fatalf("%q follows an ERROR", written)
		}
	}
}

// FuzzCorrelationID holds that any bytes pass through a header, but for the text that already stands for other bytes.
func FuzzCorrelationID(f *testing.F) {
	f.Add("\xff\x00")
	f.Add("binary:61")
	f.Add("binary:ff")
	f.Fuzz(func(t *testing.T, id string) {
		if again := formatCorrelationID(parseCorrelationID(formatCorrelationID(id))); again != formatCorrelationID(id) {
			t.Fatalf("a reply to %q shows as %q", id, again)
		}
		if header := formatCorrelationID(id); header != id && parseCorrelationID(header) != id {
			t.Fatalf("%q came back as %q", id, parseCorrelationID(header))
		}
	})
}
