//go:build interop

package bridges

import (
	"bufio"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"actormq/internal/testkit/brokertest"
	"actormq/internal/testkit/peertest"
)

func TestInteropBridgeToActiveMQ(t *testing.T) {
	t.Parallel()
	classes, path := t.TempDir(), strings.TrimSpace(peertest.Run(t, "../brokers/classpath"))
	peertest.Run(t, "javac", "-J-XX:TieredStopAtLevel=1", "-proc:none", "-cp", path, "-d", classes, "Remote.java", "Crossing.java")
	java := []string{"java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Dorg.slf4j.simpleLogger.defaultLogLevel=error", "-cp", classes + ":" + path}
	openWire, stomp, mqtt := brokertest.ReserveAddress(t), brokertest.ReserveAddress(t), brokertest.ReserveAddress(t)
	far := peertest.Start(t, mqtt, slices.Concat(java, []string{"Remote", t.TempDir(), "tcp://" + openWire, "stomp://" + stomp, "mqtt://" + mqtt})...)
	near := brokertest.Start(t, brokertest.Config(t, fmt.Sprintf(`
bridges:
  - {name: jms, url: "tcp://%[1]s", %[3]s,
     out: ["queue://up.>", "topic://rise.>", "topic://both.>", {pattern: "queue://>", local_prefix: trip., remote_prefix: back.}],
     in: ["queue://down.>", "topic://fall.>", "topic://both.>", {pattern: "queue://>", local_prefix: trip., remote_prefix: away.}]}
  - {name: mqtt, url: "mqtt://%[2]s", out: ["mqtt://sent/#"], in: ["mqtt://got/#"], %[3]s}
`, openWire, mqtt, quick)))
	awaitBridges(t, near, "are up", areUp)

	t.Log(peertest.Run(t, slices.Concat(java, []string{"Crossing", near.OpenWire, openWire})...))
	if dead := deadLetters(t, near, 1); !strings.Contains(string(dead[0]), "SecurityException") {
		t.Errorf("the dead letter is %s", dead[0])
	}

	here, there := mqttOf(near), peertest.Login{URL: "tcp://" + mqtt}
	throughFaults(t, near, far,
		[]*ledger{overSTOMP(t, near.STOMP, stomp, "/queue/up.n"), overMQTT(t, here, "rise/n", there, "rise/n"), overMQTT(t, here, "sent/n", there, "sent/n")},
		[]*ledger{overSTOMP(t, stomp, near.STOMP, "/queue/down.n"), overMQTT(t, there, "fall/n", here, "fall/n"), overMQTT(t, there, "got/n", here, "got/n")})
}

// overSTOMP is a ledger for a queue.
func overSTOMP(t *testing.T, from, to, queue string) *ledger {
	return &ledger{
		name: queue,
		send: func(bodies []string) {
			var frames strings.Builder
			for _, body := range bodies {
				fmt.Fprintf(&frames, "SEND\ndestination:%s\npersistent:true\nreceipt:%s\n\n%[2]s\x00", queue, body)
			}
			confirmed := 0
			converse(t, from, frames.String(), "RECEIPT", func(string) bool { confirmed++; return confirmed == len(bodies) })
		},
		drain: func(last string) (bodies []string) {
			converse(t, to, "SUBSCRIBE\nid:1\ndestination:"+queue+"\n\n\x00", "MESSAGE", func(body string) bool {
				bodies = append(bodies, body)
				return body == last
			})
			return bodies
		},
	}
}

// converse sends frames, and passes on the bodies of the answers until done says so.
func converse(t *testing.T, address, frames, answer string, done func(body string) bool) {
	t.Helper()
	c, err := net.Dial("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	_ = c.SetDeadline(time.Now().Add(brokertest.Patience))
	in := bufio.NewReader(c)
	exchange := func(frames, answer string) (body string) {
		_, _ = c.Write([]byte(frames)) // the read fails too
		frame, err := in.ReadString(0)
		if frame = strings.Trim(frame, "\n\x00"); err != nil || !strings.HasPrefix(frame, answer) {
			t.Fatalf("waiting for %s from %s: %v %.300q", answer, address, err, frame)
		}
		_, body, _ = strings.Cut(frame, "\n\n")
		return body
	}
	exchange("CONNECT\naccept-version:1.2\nhost:localhost\n\n\x00", "CONNECTED")
	for !done(exchange(frames, answer)) {
		frames = ""
	}
}
