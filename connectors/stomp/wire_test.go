package stomp

import (
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"testing"

	"actormq/actors"
	"actormq/connectors/conn/conntest"
	"actormq/internal/base/host"
	"actormq/persistence/memstore"
)

// backend sends and expects frames written as "COMMAND name:value name:value | body".
// A "~" in a header stands for a space.
type backend struct{ *conntest.Socket }

func serve(t *testing.T, settings actors.Settings) (*memstore.Store, string) {
	store := memstore.New(host.Real{})
	return store, conntest.Serve(t, New, store, settings)
}

func connect(t *testing.T, address, headers string) backend {
	t.Helper()
	b := backend{conntest.Dial(t, address)}
	b.send("CONNECT " + headers).expect("CONNECTED")
	return b
}

const (
	as11 = "accept-version:1.1"
	as12 = "accept-version:1.2"
)

func spell(specs ...string) (data []byte) {
	for _, spec := range specs {
		head, body, _ := strings.Cut(spec, " | ")
		data = fmt.Appendf(data, "%s\n\n%s\x00", strings.ReplaceAll(strings.Join(strings.Fields(head), "\n"), "~", " "), body)
	}
	return data
}

func (b backend) send(specs ...string) backend {
	b.Send(spell(specs...))
	return b
}

// call sends frames, and waits for a receipt for the last.
func (b backend) call(specs ...string) backend {
	b.T.Helper()
	last := len(specs) - 1
	command, rest, _ := strings.Cut(specs[last], " ")
	b.send(specs[:last]...).send(command + " receipt:r " + rest).expect("RECEIPT receipt-id:r")
	return b
}

// reply is a frame from the broker, with its headers still escaped.
type reply struct {
	lines []string
	body  string
}

func (r reply) get(name string) string {
	for _, line := range r.lines {
		if value, ok := strings.CutPrefix(line, name+":"); ok {
			return value
		}
	}
	return ""
}

func (b backend) next() (r reply, open bool) {
	b.T.Helper()
	for {
		text, rest, whole := strings.Cut(string(b.In), "\x00\n")
		if whole {
			b.In = []byte(rest)
			head, body, _ := strings.Cut(text, "\n\n")
			return reply{strings.Split(head, "\n"), body}, true
		}
		if !b.Fill() {
			return r, false
		}
	}
}

// expect reads frames that have at least these headers, and none written as "!name". It returns the last.
func (b backend) expect(specs ...string) (got reply) {
	b.T.Helper()
	for _, spec := range specs {
		got, _ = b.next()
		head, body, hasBody := strings.Cut(spec, " | ")
		wrong := slices.ContainsFunc(strings.Fields(head), func(want string) bool {
			if name, absent := strings.CutPrefix(want, "!"); absent {
				return got.get(name) != ""
			}
			return !slices.Contains(got.lines, strings.ReplaceAll(want, "~", " "))
		})
		if wrong || hasBody && body != got.body {
			b.T.Fatalf("got %q, want %q", got, spec)
		}
	}
	return got
}

func (b backend) expectClose() {
	b.T.Helper()
	if got, open := b.next(); open {
		b.T.Fatalf("got %q, want the connection closed", got)
	}
}

// expectQueue consumes a queue, and fails unless it held just these bodies.
func expectQueue(t *testing.T, address, queue string, bodies ...string) {
	t.Helper()
	b := connect(t, address, as12).call("SEND destination:" + queue + " | end").send("SUBSCRIBE id:s destination:" + queue)
	for _, body := range append(bodies, "end") {
		b.expect("MESSAGE | " + body)
	}
	b.call("DISCONNECT")
}

func TestNoReceiptComesBeforeItsSync(t *testing.T) {
	store, address := serve(t, actors.Settings{})
	b, reader := connect(t, address, as12+" client-id:app"), connect(t, address, as12)
	synced := func(from backend, specs ...string) {
		t.Helper()
		from.SendUnanswered(store, spell(specs...))
		from.expect("RECEIPT receipt-id:r")
	}
	synced(b, "SUBSCRIBE id:d destination:/topic/t activemq.subscriptionName:d receipt:r")
	synced(b, "UNSUBSCRIBE id:d activemq.subscriptionName:d receipt:r")
	synced(b, "SEND destination:q persistent:true receipt:r | a")
	synced(b, "BEGIN transaction:t", "SEND destination:q persistent:true transaction:t | b", "COMMIT transaction:t receipt:r")
	reader.send("SUBSCRIBE id:s destination:q ack:client-individual")
	first, second := reader.expect("MESSAGE | a"), reader.expect("MESSAGE | b")
	synced(reader, "ACK receipt:r id:"+first.get("ack"))
	synced(reader, "NACK receipt:r id:"+second.get("ack"))
	synced(b, "SEND destination:other persistent:true | c", "DISCONNECT receipt:r")
	b.expectClose()

	address = conntest.Serve(t, New, store.Crash(), actors.Settings{})
	expectQueue(t, address, "q")
	expectQueue(t, address, "ActiveMQ.DLQ", "b")
	expectQueue(t, address, "other", "c")
}

func TestEachVersionAcknowledgesInItsOwnWay(t *testing.T) {
	_, address := serve(t, actors.Settings{})
	for _, c := range []struct{ connect, header, from, extra string }{
		{"", "message-id", "message-id", ""},
		{as11, "message-id", "message-id", " subscription:s"},
		{as12, "id", "ack", ""},
	} {
		b := connect(t, address, c.connect).call("SUBSCRIBE id:s destination:q ack:client")
		for n := range 200 { // enough for the table of message ids to be swept
			b.send(fmt.Sprint("SEND destination:q persistent:true | ", n))
			if m := b.expect(fmt.Sprint("MESSAGE !redelivered | ", n)); n%9 == 8 {
				b.call("ACK " + c.header + ":" + m.get(c.from) + c.extra)
			}
		}
		b.call("DISCONNECT").expectClose()
		expectQueue(t, address, "q", "198", "199")
	}
}

func TestOneMessageIDFromTwoQueuesIsAcknowledgedTwice(t *testing.T) {
	_, address := serve(t, actors.Settings{})
	b := connect(t, address, as11).call("SEND destination:a,~b,/queue/a persistent:true | x").send("SUBSCRIBE id:s destination:a,b ack:client-individual")
	ack := "ACK subscription:s transaction:t message-id:" + b.expect("MESSAGE", "MESSAGE").get("message-id")
	b.call("BEGIN transaction:t", ack, ack, "COMMIT transaction:t").call("DISCONNECT")
	expectQueue(t, address, "a")
	expectQueue(t, address, "b")
}

func TestAStaleAckIsNeverConfirmed(t *testing.T) {
	_, address := serve(t, actors.Settings{})
	const subscribe = "SUBSCRIBE id:s destination:q ack:client"
	old := connect(t, address, as11).send("SEND destination:q | x", subscribe)
	id := old.expect("MESSAGE").get("message-id")
	old.send("UNSUBSCRIBE id:s", "ACK subscription:s receipt:late message-id:"+id).expect("ERROR receipt-id:late")
	old.call("DISCONNECT")

	b := connect(t, address, as12).send(subscribe)
	id = b.expect("MESSAGE redelivered:true").get("ack")
	b.send("UNSUBSCRIBE id:s", subscribe).expect("MESSAGE")
	b.send("ACK receipt:late id:" + id).expect("ERROR receipt-id:late")
	b.expectClose()
}

func TestCumulativeAckPassesOverANackOfItsTransaction(t *testing.T) {
	_, address := serve(t, actors.Settings{})
	b := connect(t, address, as12).call("SUBSCRIBE id:s destination:q ack:client", "BEGIN transaction:t")
	var ids []string
	for _, body := range []string{"a", "poison", "c", "d"} {
		ids = append(ids, b.send("SEND destination:q persistent:true | "+body).expect("MESSAGE").get("ack"))
	}
	b.call("NACK transaction:t id:"+ids[1], "ACK transaction:t id:"+ids[2], "COMMIT transaction:t").call("DISCONNECT")
	expectQueue(t, address, "ActiveMQ.DLQ", "poison")
	expectQueue(t, address, "q", "d")
}

func TestHeaders(t *testing.T) {
	_, address := serve(t, actors.Settings{})
	b := connect(t, address, as12).call("SUBSCRIBE id:s destination:/topic/>")
	for sent, want := range map[string]string{
		"| text":                                 "!content-length !persistent !ack priority:4 expires:0 | text",
		"| \xff":                                 "content-length:1 | \xff",
		"content-length:1 | x":                   "content-length:1",
		"amq-msg-type:bytes | x":                 "content-length:1",
		"amq-msg-type:text content-length:1 | x": "!content-length",
		"amq-msg-type:text content-length:2 | \x00x": "content-length:2",
		`a\cb:~\n\\😀`: `a\cb:~\n\\😀`,
		"ack:x JMSXUserID:root ActiveMQ.Retained:true": "!ack !JMSXUserID !ActiveMQ.Retained",
		"reply-to:/temp-queue/r JMSType:t":             "reply-to:/temp-queue/r type:t",
		"reply-to:topic://r priority:-1":               "reply-to:/topic/r priority:0",
		`correlation-id:binary\c00ff`:                  `correlation-id:binary\c00ff`,
		`correlation-id:binary\c61`:                    `correlation-id:binary\c61`,
	} {
		b.send("SEND destination:/topic/t " + sent).expect("MESSAGE destination:/topic/t subscription:s " + want)
	}
}

func TestARefusedSendEndsTheConnectionAndWhatFollowsIt(t *testing.T) {
	_, address := serve(t, actors.Settings{})
	b := connect(t, address, as12).send("SEND destination:q receipt:1 | a", "SEND destination:/topic/$SYS.x receipt:2", "SEND destination:q | b")
	b.expect("RECEIPT receipt-id:1", "ERROR receipt-id:2")
	b.expectClose()
	expectQueue(t, address, "q", "a")
}

func TestAClientThatStopsWritingStillGetsItsReceipts(t *testing.T) {
	_, address := serve(t, actors.Settings{})
	b := backend{conntest.Dial(t, address)}.send("CONNECT", "SEND destination:q persistent:true receipt:1", "DISCONNECT receipt:2")
	if err := b.Conn.(*net.TCPConn).CloseWrite(); err != nil {
		t.Fatal(err)
	}
	b.expect("CONNECTED version:1.0", "RECEIPT receipt-id:1", "RECEIPT receipt-id:2")
}

func TestNegotiation(t *testing.T) {
	_, address := serve(t, actors.Settings{})
	for headers, want := range map[string]string{
		"accept-version:1.2,~1.0 heart-beat:60000,90000": "CONNECTED version:1.2 heart-beat:90000,60000",
		"accept-version:1.1 heart-beat:0,1":              "CONNECTED version:1.1 heart-beat:100,0",
		"accept-version:1.2 heart-beat:1 receipt:r":      "ERROR receipt-id:r",
		"accept-version:2.0":                             "ERROR version:1.0,1.1,1.2",
	} {
		backend{conntest.Dial(t, address)}.send("STOMP " + headers).expect(want)
	}
}

// Whatever a client does, each of its connections ends and no actor fails.
func TestRandomTrafficCrashesNothing(t *testing.T) {
	_, address := serve(t, actors.Settings{Policies: []actors.Policy{{Queue: "a.b", RetryOnNack: true, RetryDelay: 1, MaxDeliveries: 3}}})
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	for range 100 {
		b := connect(t, address, as11+" client-id:c").send("BEGIN transaction:t")
		subscribed, acks := map[string]bool{}, []string{" message-id:none"}
		for range 20 {
			to, id, tx := pick("a", "a.b", "a,a.b,/topic/t", "/topic/t", "/temp-queue/x"), pick("1", "2", "3"), pick("", " transaction:t")
			b.send("SEND destination:"+to+tx+pick("", " persistent:true", " expires:1", " JMSXGroupID:g", " n:1", " ActiveMQ.Retain:true")+" | x",
				pick("ACK", "NACK")+pick(acks...)+tx)
			switch random.IntN(3) {
			case 0:
				b.send(pick("COMMIT", "ABORT")+" transaction:t", "BEGIN transaction:t")
			case 1:
				if subscribed[id] = !subscribed[id]; !subscribed[id] {
					b.send("UNSUBSCRIBE id:" + id)
					break
				}
				b.send("SUBSCRIBE id:" + id + pick("", " ack:client", " ack:client-individual") + pick("", " selector:n=1", " activemq.prefetchSize:1") +
					" destination:" + pick(to, "a.>", "a browser:true", "a activemq.exclusive:true", "/topic/t activemq.retroactive:true activemq.subscriptionName:"+id))
			}
			b.send("SEND destination:/topic/nobody receipt:r")
			for r, _ := b.next(); r.get("receipt-id") == ""; r, _ = b.next() {
				if r.lines == nil {
					t.Fatal("the broker closed the connection")
				}
				if r.lines[0] == "MESSAGE" {
					acks = append(acks[max(0, len(acks)-5):], " subscription:"+r.get("subscription")+" message-id:"+r.get("message-id"))
				}
			}
		}
		for b.send(pick("DISCONNECT", "BAD")); b.Fill(); {
		}
	}
}
