package link

import (
	"bufio"
	"bytes"
	"net"
	"testing"

	"github.com/eclipse/paho.golang/packets"
	packets3 "github.com/eclipse/paho.mqtt.golang/packets"
)

func TestAFewBytesAreReadWhileManyConfirmationsAreDue(t *testing.T) {
	server, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	asked := make(chan struct{})
	go func() {
		if far, err := server.Accept(); err == nil {
			defer far.Close()
			for range asked {
				_, _ = far.Write([]byte("x"))
			}
		}
	}()
	defer close(asked)
	near, err := net.Dial("tcp", server.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer near.Close()
	c := &gatheringConn{TCPConn: near.(*net.TCPConn), due: func() int {
		go func() { asked <- struct{}{} }()
		return manyDue
	}}
	for range 20 {
		if n, err := c.Read(make([]byte, 8)); n != 1 {
			t.Fatal(n, err)
		}
	}
}

func TestAPlainPublishIsWrittenAsPahoWritesIt(t *testing.T) {
	for _, size := range []int{0, 120, 127, 16384, 1 << 21} {
		for qos := range byte(2) {
			p := &packets.Publish{Topic: "a/b", Payload: make([]byte, size), QoS: qos, Retain: size%2 == 0, PacketID: 258 * uint16(qos)}
			var got, want bytes.Buffer
			w := bufio.NewWriterSize(&got, 16)
			theirs := packets3.PublishPacket{
				FixedHeader: packets3.FixedHeader{MessageType: packets3.Publish, Qos: qos, Retain: p.Retain}, TopicName: p.Topic, MessageID: p.PacketID, Payload: p.Payload,
			}
			if writePlain(w, p) != nil || w.Flush() != nil || theirs.Write(&want) != nil || !bytes.Equal(got.Bytes(), want.Bytes()) {
				t.Errorf("%d bytes at QoS %d differ", size, qos)
			}
		}
	}
}
