package stomp

import (
	"strings"
	"testing"

	"actormq/actors"
	"actormq/connectors/conn"
)

// BenchmarkSendToMessage is the connector's own work for one persistent message of 1 KB.
func BenchmarkSendToMessage(b *testing.B) {
	data := spell("SEND destination:/queue/work persistent:true receipt:12345 content-length:1024 | " + strings.Repeat("x", 1024))
	p, s := &protocol{conn: new(conn.Conn), version: v12}, &subscription{id: "1", mode: individualAck}
	var d actors.Delivery
	b.ReportAllocs()
	for b.Loop() {
		_, _, err := p.parser.next(data, v12, maxFrameBytes)
		if err != nil {
			b.Fatal(err)
		}
		d.Msg, _ = p.readMessage(&p.parser.frame)
		d.Msg.To, _, _ = p.names.parseList(nil, p.parser.frame.get("destination"))
		p.conn.Out = p.conn.Out[:0]
		p.writeReceipt("12345")
		p.writeMessage(s, &d)
	}
}
