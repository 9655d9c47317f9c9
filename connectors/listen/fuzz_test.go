package listen

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/gorilla/websocket"
)

// recording is a connection whose client has sent all that it will, and a ResponseWriter that hands it over.
type recording struct {
	net.Conn
	http.ResponseWriter
	in io.Reader
}

func (r recording) Read(p []byte) (int, error)     { return r.in.Read(p) }
func (recording) Write(p []byte) (int, error)      { return len(p), nil }
func (recording) SetDeadline(time.Time) error      { return nil }
func (recording) SetWriteDeadline(time.Time) error { return nil }

func (r recording) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	return r, bufio.NewReadWriter(bufio.NewReader(r), bufio.NewWriter(r)), nil
}

func readWebSocket(frames []byte) ([]byte, error) {
	request := httptest.NewRequest(http.MethodGet, "/", nil)
	request.Header = http.Header{
		"Connection": {"upgrade"}, "Upgrade": {"websocket"}, "Sec-Websocket-Version": {"13"}, "Sec-Websocket-Key": {strings.Repeat("A", 22) + "=="},
	}
	ws := must(handshaker.Upgrade(recording{ResponseWriter: httptest.NewRecorder(), in: bytes.NewReader(frames)}, request, nil))
	return io.ReadAll(&webStream{ws: ws})
}

// appendFrame masks with zeros, which leave a payload as it is.
func appendFrame(b []byte, opcode int, final bool, payload []byte) []byte {
	if final {
		opcode |= 0x80
	}
	return append(append(b, byte(opcode), 0x80|byte(len(payload)), 0, 0, 0, 0), payload...)
}

// FuzzWebSocketFrames holds that bytes arrive as one run however they are cut into messages and fragments,
// with pings between those, and that no frames after them can take any back or make more than were sent.
func FuzzWebSocketFrames(f *testing.F) {
	f.Add([]byte("SEND\n\nbody\x00"), []byte{3, 0x80, 0x42, 0xc0, 9}, appendFrame(nil, websocket.CloseMessage, true, []byte{3, 232}))
	f.Add([]byte{0xff}, []byte{0x81}, []byte{0x82, 0xff, 0x7f, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0, 0, 0, 0, 1})
	f.Fuzz(func(t *testing.T, data, cuts, after []byte) {
		var frames []byte
		sent, opcode := 0, websocket.TextMessage
		for _, cut := range cuts {
			size, final := min(int(cut&0x3f), len(data)-sent), cut&0x80 != 0
			frames = appendFrame(frames, opcode, final, data[sent:sent+size])
			if sent, opcode = sent+size, 0; final {
				opcode = websocket.BinaryMessage
			}
			if cut&0x40 != 0 {
				frames = appendFrame(frames, websocket.PingMessage, true, nil)
			}
		}
		if got, err := readWebSocket(frames); !bytes.Equal(got, data[:sent]) || err != nil && !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Fatalf("%q arrived as %q, %v", data[:sent], got, err)
		}
		if got, _ := readWebSocket(append(frames, after...)); !bytes.HasPrefix(got, data[:sent]) || len(got) > sent+len(after) {
			t.Fatalf("%q and then %q arrived as %q", data[:sent], after, got)
		}
	})
}

// FuzzSTOMPFrameLength holds that a WebSocket message ends where its frame does, whatever the body, and that every cut moves on.
func FuzzSTOMPFrameLength(f *testing.F) {
	f.Add([]byte("\x00\n\ncontent-length:1\n"), []byte("\nMESSAGE\ncontent-length:99\n\n"))
	f.Add([]byte("text"), []byte{})
	f.Fuzz(func(t *testing.T, body, next []byte) {
		frame := fmt.Appendf(nil, "MESSAGE\na:b\n\n%s%s", body, stompEnd)
		if bytes.IndexByte(body, 0) >= 0 {
			frame = fmt.Appendf(nil, "MESSAGE\ncontent-length:%d\na:b\n\n%s%s", len(body), body, stompEnd)
		}
		if got := stompFrameLength(append(frame, next...)); got != len(frame) {
			t.Fatalf("%q was measured as %d bytes", frame, got)
		}
		for n := 0; len(next) > 0; next = next[n:] {
			if n = stompFrameLength(next); n < 1 || n > len(next) {
				t.Fatalf("%q was measured as %d bytes", next, n)
			}
		}
	})
}
