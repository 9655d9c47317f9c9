package mqtt

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/mochi-mqtt/server/v2/packets"

	"actormq/actors"
	"actormq/connectors/conn"
	"actormq/internal/base/message"
)

// BenchmarkWritePublish sets our encoder beside mochi's, which is the reason to have one.
func BenchmarkWritePublish(b *testing.B) {
	d := &actors.Delivery{Msg: &message.Message{To: message.TopicNamed("fleet.7.data"), Body: make([]byte, 256)}, QoS: 1}
	for _, l := range []level{v311, v5} {
		b.Run(fmt.Sprint("ours/level", l), func(b *testing.B) {
			p := &protocol{conn: new(conn.Conn), level: l, clientMaxBytes: largestPacketBytes}
			b.ReportAllocs()
			for b.Loop() {
				p.conn.Out = p.conn.Out[:0]
				p.writePublish(d, 1)
			}
		})
		b.Run(fmt.Sprint("mochi/level", l), func(b *testing.B) {
			var out bytes.Buffer
			pk := &packets.Packet{
				FixedHeader: packets.FixedHeader{Type: packets.Publish, Qos: 1}, ProtocolVersion: byte(l),
				TopicName: "fleet/7/data", PacketID: 1, Payload: d.Msg.Body,
			}
			b.ReportAllocs()
			for b.Loop() {
				out.Reset()
				_ = pk.PublishEncode(&out)
			}
		})
	}
}

// BenchmarkReadPublish goes from bytes to an envelope.
func BenchmarkReadPublish(b *testing.B) {
	data := frame{0x30, append(octets("'fleet/7/data'"), make([]byte, 256)...)}.bytes()
	var in inbound
	b.ReportAllocs()
	for b.Loop() {
		var pub publish
		f, _, _ := split(data, maxPacketBytes)
		_ = pub.decode(f, v311)
		to, _ := in.destination(&pub)
		if _, err := pub.message(to, 0, bytes.Clone); err != nil {
			b.Fatal(err)
		}
	}
}
