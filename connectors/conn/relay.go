package conn

import (
	"fmt"

	"actormq/actors"
	"actormq/actors/mail"
)

// In a cluster, only the leader of a client's group can serve it, and the group is known only at the login. So a node
// records what a client sends until then. If the leader is another node, that is given the recording and all that follows.
// It speaks the protocol from the start, and discards its own output up to the login, which the client has had already.

// maxPrologueBytes is a login, and what a socket may read behind it.
const maxPrologueBytes = LoginBytes + 4*readBytes

var errNotHere = fmt.Errorf("%w: another node leads the group, and only a new connection can be passed to it", actors.ErrInternal)

// Upstream is the connection to the node that serves a client.
type Upstream interface {
	Socket
	// CloseWrite says that nothing more will be written. Replies still come.
	CloseWrite()
}

// prologue is all that a client has sent, until its login is answered.
type prologue struct{ bytes []byte }

func (c *Conn) record(data []byte) {
	if p := c.prologue; p != nil && len(p.bytes)+len(data) <= maxPrologueBytes {
		p.bytes = append(p.bytes, data...)
	} else if p != nil {
		c.prologue = nil
	}
}

// admitted is the gate's answer.
type admitted struct {
	mail.Stamp
	identity Identity
	err      error
	user     string // as the client gave it
	done     func(Identity, error)
}

func (c *Conn) takeAnswer(m *admitted) {
	recorded, upstream := c.prologue, m.identity.Upstream
	c.admitting, c.muted, c.prologue = false, false, nil
	if m.err != nil {
		c.RefuseLogin(m.user, c.clientID, m.err)
	}
	switch {
	case upstream != nil && recorded != nil && !c.closed:
		c.startRelay(upstream, recorded.bytes)
	case upstream != nil:
		if upstream.Close(); !c.closed {
			m.done(Identity{}, errNotHere)
		}
	case !c.closed:
		m.done(m.identity, m.err)
	}
}

// relay takes the place of a connection's Protocol, and passes bytes both ways.
type relay struct {
	conn     *Conn
	upstream Upstream
	arrived  [][]byte // lent by the upstream
}

func (c *Conn) startRelay(upstream Upstream, recorded []byte) {
	r := &relay{conn: c, upstream: upstream}
	c.timers.stop()
	c.timers, c.protocol, c.relaying = timers{}, r, true
	c.input.discard(c)
	upstream.Start(r)
	_, _ = r.Read(recorded) // it cannot fail
}

// Read implements Protocol.
func (r *relay) Read(data []byte) (used int, err error) {
	r.conn.pausing = r.upstream.Write(data) > 0
	return len(data), nil
}

// Closing implements Protocol.
func (r *relay) Closing(error) {}

// Flush implements Flusher.
func (r *relay) Flush() {
	for len(r.arrived) > 0 && !r.conn.Congested() {
		r.passOn()
	}
}

func (r *relay) passOn() {
	r.conn.Out = append(r.conn.Out, r.arrived[0]...)
	last := copy(r.arrived, r.arrived[1:])
	r.arrived[last], r.arrived = nil, r.arrived[:last]
	r.upstream.Consumed()
}

// fromUpstream is what the upstream reports: bytes, its end, or else that it has drained.
type fromUpstream struct {
	mail.Stamp
	data  []byte
	ended bool
}

func (r *relay) Received(p []byte) { r.conn.ref.Send(&fromUpstream{data: p}) }
func (r *relay) Readable()         {}
func (r *relay) Drained()          { r.conn.ref.Send(&fromUpstream{}) }
func (r *relay) Closed(error)      { r.conn.ref.Send(&fromUpstream{ended: true}) }

func (r *relay) take(m *fromUpstream) {
	switch c := r.conn; {
	case c.closed:
	case m.data != nil:
		r.arrived = append(r.arrived, m.data)
	case m.ended:
		for len(r.arrived) > 0 {
			r.passOn()
		}
		c.Close(nil) // the other node has logged why
	default:
		c.pausing = false
	}
}
