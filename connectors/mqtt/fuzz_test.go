package mqtt

import (
	"bytes"
	"strings"
	"testing"

	packets5 "github.com/eclipse/paho.golang/packets"
	packets3 "github.com/eclipse/paho.mqtt.golang/packets"

	"actormq/connectors/conn/conntest"
	"actormq/internal/base/message"
)

func packetsOf(specs ...string) (data []byte) {
	for _, spec := range specs {
		data = append(data, frameOf(spec).bytes()...)
	}
	return data
}

// FuzzConnection holds that no input fails an actor, and that Paho can read all that the broker writes.
func FuzzConnection(f *testing.F) {
	traffic3 := packetsOf("82 0001 't/+' 02 '$share/g/#' 01 '$SYS/#' 00", "33 't/a' 0002 61", "34 't/b' 0003 62", "30 '$reply/queue/q' 63")
	answers3 := packetsOf("40 0001", "50 0002", "62 0003", "70 0002", "c0", "a2 0004 't/+'", "31 't/a'", "e0")
	f.Add(packetsOf("10 'MQTT' 04 2c 0001 'c' 't/w' 'gone'"), traffic3, answers3)
	f.Add(packetsOf("10 'MQIsdp' 83 c2 0000 'c' 'u' 'p'"), traffic3, answers3)
	f.Add(
		packetsOf("10 'MQTT' 05 0c 0000 10 1100000100 210002 220002 2700000100 'c' 0a 1800000001 0200000009 't/w' 'gone'"),
		packetsOf("82 0001 02 0b07 't/#' 1a '$share/g/t/a' 01", "33 't/a' 0002 14 0101 0200000002 08'r' 09'x' 03'text' 61",
			"34 't/b' 0003 0a 230001 26'k''v' 62", "32 '' 0004 1e 230001 26'AMQ_SCHEDULED_DELAY''100' 63"),
		packetsOf("40 0001 80 04 1f'x'", "50 0002 10", "62 0003", "70 0002", "a2 0005 00 't/#'", "e0 04 05 1100000001"))
	f.Fuzz(func(t *testing.T, connect, first, second []byte) {
		for _, written := range conntest.Converse(t, New, connect, first, second) {
			// Only a CONNACK of MQTT 5 has properties.
			inV5 := len(written) > 1 && written[1] > 2
			for len(written) > 0 {
				_, size, err := split(written, largestPacketBytes)
				switch {
				case size == 0:
					t.Fatalf("% x is no whole packet: %v", written, err)
				case inV5:
					_, err = packets5.ReadPacket(bytes.NewReader(written[:size]))
				default:
					_, err = packets3.ReadPacket(bytes.NewReader(written[:size]))
				}
				if err != nil {
					t.Fatalf("Paho cannot read % x: %v", written[:size], err)
				}
				written = written[size:]
			}
		}
	})
}

// matchesInMQTT is section 4.7.1 of the specification.
func matchesInMQTT(filter, topic []string) bool {
	if len(filter) == 0 || filter[0] == "#" {
		return len(filter) > 0 || len(topic) == 0
	}
	return len(topic) > 0 && (filter[0] == "+" || filter[0] == topic[0]) && matchesInMQTT(filter[1:], topic[1:])
}

// FuzzTopics holds that a topic keeps its name through the core's spelling, and matches the filters that MQTT says.
func FuzzTopics(f *testing.F) {
	f.Add("a.b/*/>", "a.b/+/#")
	f.Add("/", "$share/g/+/")
	f.Add("$reply/temp-queue/x", "#")
	f.Fuzz(func(t *testing.T, topic, filter string) {
		to, err := parseTopic([]byte(topic))
		if err != nil || len(topic) > message.MaxNameBytes {
			return
		}
		if err := to.Check(); err != nil || to.IsPattern() {
			t.Fatalf("%q became %q, to which nobody can send: %v", topic, to, err)
		}
		if again := appendTopic(nil, to)[2:]; string(again) != topic {
			t.Fatalf("%q came back as %q", topic, again)
		}
		pattern, share, err := parseFilter(filter)
		if err != nil || to.Kind != message.Topic {
			return
		}
		if share != "" {
			filter = filter[len(sharePrefix+share+"/"):]
		}
		if want := matchesInMQTT(strings.Split(filter, "/"), strings.Split(topic, "/")); message.Matches(pattern.Name, to.Name) != want {
			t.Fatalf("%q matching %q should be %t", filter, topic, want)
		}
	})
}
