package listen

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/gorilla/websocket"
	"go.uber.org/zap"
)

// WebSocketProtocols are the takers of a WebSocket listener's clients. A nil one is not offered.
type WebSocketProtocols struct {
	MQTT, STOMP, AMQP Accept
}

// choose picks the first subprotocol on offer that is served. A client that offers
// none gets STOMP, as from ActiveMQ, unless it asks for the path /mqtt.
func (p WebSocketProtocols) choose(r *http.Request) (subprotocol string, accept Accept, stomp bool) {
	var offers []string
	for _, header := range r.Header.Values("Sec-WebSocket-Protocol") {
		offers = append(offers, strings.Fields(strings.ReplaceAll(header, ",", " "))...)
	}
	if len(offers) == 0 {
		if strings.HasSuffix(r.URL.Path, "/mqtt") {
			return "", p.MQTT, false
		}
		return "", p.STOMP, true
	}
	for _, offer := range offers {
		switch offer {
		case "mqtt", "mqttv3.1", "mqttv3.1.1", "mqttv3":
			accept, stomp = p.MQTT, false
		case "v12.stomp", "v11.stomp", "v10.stomp", "stomp":
			accept, stomp = p.STOMP, true
		case "amqp":
			accept, stomp = p.AMQP, false
		}
		if accept != nil {
			return offer, accept, stomp
		}
	}
	return "", nil, false
}

// ListenWebSocket opens the endpoint for WebSocket clients, on any path, and returns the address that it got.
func (s *Server) ListenWebSocket(at Endpoint, protocols WebSocketProtocols) (net.Addr, error) {
	l, err := s.open(at, s.clients)
	if err != nil {
		return nil, err
	}
	server := &http.Server{
		Handler:        &upgrader{l, protocols},
		ReadTimeout:    greetingTime,
		WriteTimeout:   greetingTime,
		MaxHeaderBytes: 32 << 10,
		ErrorLog:       zap.NewStdLog(l.log),
	}
	server.SetKeepAlivesEnabled(false)
	go func() { _ = server.Serve(l) }() // it ends when the listener is closed
	return l.Addr(), nil
}

type upgrader struct {
	*listener
	protocols WebSocketProtocols
}

var handshaker = websocket.Upgrader{
	HandshakeTimeout: greetingTime,
	WriteBufferSize:  mediumChunk,
	WriteBufferPool:  new(sync.Pool),
	CheckOrigin:      func(*http.Request) bool { return true }, // ServeHTTP has done so
}

func (u *upgrader) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	refuse := func(status int, cause error) {
		u.refused(r.RemoteAddr, cause)
		http.Error(w, cause.Error(), status)
	}
	subprotocol, accept, stomp := u.protocols.choose(r)
	switch {
	case !websocket.IsWebSocketUpgrade(r):
		refuse(http.StatusUpgradeRequired, errors.New("this port serves MQTT and STOMP over WebSocket"))
		return
	case !allowsOrigin(u.at.Origins, r):
		refuse(http.StatusForbidden, fmt.Errorf("the origin %.200q is not among this listener's origins", r.Header.Get("Origin")))
		return
	case accept == nil:
		refuse(http.StatusBadRequest, errors.New("none of the subprotocols on offer is served; offer mqtt or v12.stomp"))
		return
	}
	reply := http.Header{}
	if subprotocol != "" {
		reply.Set("Sec-WebSocket-Protocol", subprotocol)
	}
	taken := &hijacker{ResponseWriter: w}
	ws, err := handshaker.Upgrade(taken, r, reply)
	if err != nil {
		u.refused(r.RemoteAddr, err)
		return
	}
	ws.SetCloseHandler(func(int, string) error { return nil }) // CloseWrite answers, after what is still to be sent
	peer := u.peer(ws.NetConn())
	if peer.Transport = "ws"; r.TLS != nil {
		peer.Transport = "wss"
	}
	accept(newStreamSocket(&webStream{ws: ws, in: taken.in, stomp: stomp}, peer, u.pollers))
}

// hijacker gives a WebSocket a read buffer that is small, and ours to look into.
type hijacker struct {
	http.ResponseWriter
	in *bufio.Reader
}

func (h *hijacker) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	const size = 512 // longer payloads pass it by, and the library would replace one of 256 bytes
	client, buffers, err := http.NewResponseController(h.ResponseWriter).Hijack()
	if err == nil && buffers.Reader.Buffered() == 0 { // or else the upgrade is refused
		h.in = bufio.NewReaderSize(client, size)
		buffers.Reader = h.in
	}
	return client, buffers, err
}

// webStream reads a WebSocket's text and binary messages as one run of bytes.
type webStream struct {
	ws      *websocket.Conn
	in      *bufio.Reader // ws reads from it
	stomp   bool
	message io.Reader // the one being read
}

func (s *webStream) Read(p []byte) (int, error) { return s.read(p, func() error { return nil }) }

// ReadNow can give up only between messages, since the library takes any error for the end.
func (s *webStream) ReadNow(p []byte) (int, error) {
	return s.read(p, func() error {
		tcp := s.TCP()
		tcp.setWaiting(false)
		defer tcp.setWaiting(true)
		_, err := s.in.Peek(1)
		return err
	})
}

func (s *webStream) read(p []byte, beforeMessage func() error) (n int, err error) {
	for n == 0 && err == nil {
		if s.message != nil {
			if n, err = s.message.Read(p); errors.Is(err, io.EOF) {
				s.message, err = nil, nil
			}
		} else if err = beforeMessage(); err == nil {
			_, s.message, err = s.ws.NextReader()
		}
	}
	if _, hungUp := errors.AsType[*websocket.CloseError](err); hungUp {
		err = io.EOF
	}
	return n, err
}

// Write gives each STOMP frame a message of its own, as text if it can be, which is what browser clients expect.
func (s *webStream) Write(p []byte) (written int, err error) {
	for written < len(p) {
		kind, message := websocket.BinaryMessage, p[written:]
		if s.stomp {
			if message = message[:stompFrameLength(message)]; utf8.Valid(message) {
				kind = websocket.TextMessage
			}
		}
		if err := s.ws.WriteMessage(kind, message); err != nil {
			return written, err
		}
		written += len(message)
	}
	return written, nil
}

// Send keeps a STOMP frame in one message even if its body lies apart. The other protocols
// may be cut anywhere, and some MQTT clients cannot read a fragmented message.
func (s *webStream) Send(b *backlog) error {
	if !s.stomp {
		return b.writeTo(s.Write)
	}
	frames := b.take()
	for b.size > 0 { // frames ends in a head, and its body comes next
		head := bytes.TrimLeft(frames[bytes.LastIndexByte(frames, 0)+1:], "\n")
		if _, err := s.Write(frames[:len(frames)-len(head)]); err != nil {
			return err
		}
		body, rest := b.take(), b.take()
		if err := s.writeFragments(head, body, rest[:len(stompEnd)]); err != nil {
			return err
		}
		frames = rest[len(stompEnd):]
	}
	_, err := s.Write(frames)
	return err
}

// stompEnd is how the broker ends a frame.
const stompEnd = "\x00\n"

func (s *webStream) writeFragments(parts ...[]byte) error {
	kind := websocket.TextMessage
	if slices.ContainsFunc(parts, func(part []byte) bool { return !utf8.Valid(part) }) {
		kind = websocket.BinaryMessage
	}
	message, err := s.ws.NextWriter(kind)
	if err != nil {
		return err
	}
	for _, part := range parts {
		if _, err := message.Write(part); err != nil {
			return err
		}
	}
	return message.Close()
}

// stompFrameLength measures the heart-beat or frame, as the broker writes them, at the start of p.
// A frame that is cut short takes all of p.
func stompFrameLength(p []byte) int {
	if p[0] == '\n' {
		return 1
	}
	head, body, _ := bytes.Cut(p, []byte("\n\n"))
	end := len(p) - len(body)
	if _, rest, ok := bytes.Cut(head, []byte("\ncontent-length:")); ok {
		digits, _, _ := bytes.Cut(rest, []byte("\n"))
		length, _ := strconv.Atoi(string(digits))
		end += max(0, min(length, len(body)))
	}
	nul := bytes.IndexByte(p[end:], 0)
	if nul < 0 {
		return len(p)
	}
	if end += nul + 1; end < len(p) && p[end] == '\n' {
		end++
	}
	return end
}

func (s *webStream) CloseWrite() error {
	goodbye := websocket.FormatCloseMessage(websocket.CloseNormalClosure, "")
	return errors.Join(
		s.ws.WriteControl(websocket.CloseMessage, goodbye, time.Now().Add(closeTime)),
		netStream{s.ws.NetConn()}.CloseWrite())
}

func (s *webStream) TCP() *counted { return netStream{s.ws.NetConn()}.TCP() }

func (s *webStream) Abort() { netStream{s.ws.NetConn()}.Abort() }
