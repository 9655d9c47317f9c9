package link

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync"

	"actormq/connectors/conn"
	"actormq/internal/base/message"
	"actormq/internal/base/pack"
)

// A link to another group is a connection like a client's, on a socket in memory. So a node of a cluster passes it on to
// that group's leader, as it does any other. Its frames are a length, a kind and packed fields, and messages go in their stored form.

// GroupProtocol is the name under which NewGroupEnd is served. No listener can have it.
const GroupProtocol = "bridge"

// The kinds of frame, with their fields.
const (
	helloFrame   = iota // the bridge's group and name
	welcomeFrame        //
	messageFrame        // tag, key, message
	settledFrame        // tag, the refusal's text if any
	forgetFrame         // destination, key
	errorFrame          // text
)

const lengthBytes = 4

func appendFrame(b []byte, kind byte, fields func([]byte) []byte) []byte {
	start := len(b)
	b = fields(append(b, 0, 0, 0, 0, kind))
	binary.BigEndian.PutUint32(b[start:], uint32(len(b)-start))
	return b
}

// cutFrame returns the first frame's size, which is 0 until that is known, and its fields once they have all come.
func cutFrame(data []byte) (size int, kind byte, fields []byte) {
	if len(data) <= lengthBytes {
		return 0, 0, nil
	}
	if size = max(int(binary.BigEndian.Uint32(data)), lengthBytes+1); size > len(data) {
		return size, 0, nil
	}
	return size, data[lengthBytes], data[lengthBytes+1 : size]
}

// groupLink is the Link at one end, and groupSocket the same thing as the socket of the other.
type (
	groupLink struct {
		Options
		mu      sync.Mutex
		end     conn.Events // nil until the other end has started
		partial []byte
		closed  bool
	}
	groupSocket groupLink
)

func openGroup(o Options) Link {
	l := &groupLink{Options: o}
	o.Serve((*groupSocket)(l))
	return l
}

// keyOf is the same whenever a message is sent again, and differs between those that are on their way to one destination.
func keyOf(m *message.Message) string {
	if !m.Persistent {
		return ""
	}
	return string(pack.Uint(m.ID.Pack(nil), m.Head().Copy))
}

// Send implements Link.
func (l *groupLink) Send(all []Outgoing) {
	var frames []byte
	for _, o := range all {
		m := o.Msg.Clone()
		if m.Edit().SenderID, m.QueuesFed = m.PublicID(), false; !m.Persistent {
			l.Settled(o.Tag, nil) // before it leaves, so that it never leaves twice
		}
		frames = appendFrame(frames, messageFrame, func(b []byte) []byte { return m.Append(pack.Text(pack.Uint(b, o.Tag), keyOf(m))) })
	}
	l.pass(frames)
}

// Forget implements Deduplicator.
func (l *groupLink) Forget(all []Outgoing) {
	var frames []byte
	for _, o := range all {
		if key := keyOf(o.Msg); key != "" {
			frames = appendFrame(frames, forgetFrame, func(b []byte) []byte { return pack.Text(o.Msg.To.Append(b), key) })
		}
	}
	l.pass(frames)
}

func (l *groupLink) pass(frames []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.closed && len(frames) > 0 {
		l.end.Received(frames)
	}
}

// Confirm implements Link. Nothing is ever received: the other group has a bridge of its own for that way.
func (*groupLink) Confirm([]Receipt) {}

// Close implements Link.
func (l *groupLink) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.closed && l.end != nil {
		l.end.Closed(io.EOF)
	}
	l.closed = true
}

// Start implements conn.Socket.
func (s *groupSocket) Start(end conn.Events) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.end = end; s.closed {
		end.Closed(io.EOF)
		return
	}
	end.Received(appendFrame(nil, helloFrame, func(b []byte) []byte { return pack.Text(pack.Text(b, s.Group), s.Bridge.Name) }))
}

// Consumed implements conn.Socket. The bridge's window bounds what is passed.
func (*groupSocket) Consumed() {}

// Write implements conn.Socket.
func (s *groupSocket) Write(p []byte, splices ...conn.Splice) (waiting int) {
	data := append(s.partial, conn.Joined(p, splices...)...)
	for {
		size, kind, fields := cutFrame(data)
		if fields == nil {
			s.partial = bytes.Clone(data)
			return 0
		}
		s.take(kind, pack.NewReader(fields))
		data = data[size:]
	}
}

func (s *groupSocket) take(kind byte, r *pack.Reader) {
	switch kind {
	case welcomeFrame:
		s.Opened(Opening{})
	case settledFrame:
		var refusal error
		tag := r.Uint()
		if text := r.Text(); text != "" {
			refusal = fmt.Errorf("the group %s refused it: %s", s.Bridge.URL.Group(), text)
		}
		s.Settled(tag, refusal)
	default:
		s.Ended(fmt.Errorf("the group %s: %s", s.Bridge.URL.Group(), r.Text()))
	}
}

// Close implements conn.Socket.
func (s *groupSocket) Close() {
	s.Ended(errors.New("the way to the group " + s.Bridge.URL.Group() + " was closed"))
	(*groupLink)(s).Close()
}

// Peer implements conn.Socket.
func (s *groupSocket) Peer() conn.Peer {
	return conn.Peer{Address: "group://" + s.Group, Transport: GroupProtocol, Group: s.Bridge.URL.Group()}
}
