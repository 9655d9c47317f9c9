package conn

import (
	"time"

	"actormq/actors/mail"
)

// The connection's own letters.
type (
	received struct {
		mail.Stamp
		data []byte
	}
	readable struct{ mail.Stamp }
	drained  struct{ mail.Stamp }
	lookDue  struct{ mail.Stamp }
	hungUp   struct {
		mail.Stamp
		err error
	}
	call struct {
		mail.Stamp
		work func()
	}
)

// events turns what the socket reports into letters.
type events Conn

func (e *events) Received(p []byte) { e.ref.Send(&received{data: p}) }
func (e *events) Readable()         { e.ref.Send(&readable{}) }
func (e *events) Drained()          { e.ref.Send(&drained{}) }
func (e *events) Closed(err error)  { e.ref.Send(&hungUp{err: err}) }

// wire is the connection as its Client sees it.
type wire Conn

func (w *wire) Close(cause error) { (*Conn)(w).Close(cause) }

func (w *wire) Congested() bool { return (*Conn)(w).Congested() }

func (w *wire) Listener() string { return w.socket.Peer().Listener }

// Throttle looks again at least each second, since the limit may be lifted.
func (w *wire) Throttle() {
	const shortest, longest = 5 * time.Millisecond, time.Second
	c := (*Conn)(w)
	c.pausing = true
	c.AfterFunc(min(max(c.client.RateWait(), shortest), longest), func() {
		if c.pausing = false; c.client.RateWait() > 0 {
			w.Throttle()
		}
	})
}

// behavior is the connection as an actor. Every incarnation shares the one Conn:
// the successor of a failed one has only to close it.
type behavior Conn

func (b *behavior) Start() {
	c := (*Conn)(b)
	switch {
	case c.failed:
		c.Retract(0) // it may end in half a frame
		c.Close(errCrashed)
	case !c.started:
		c.started = true
		c.timers.beginLogin(c)
		c.socket.Start((*events)(c))
		c.protocol, c.speak = c.speak(c), nil
	}
}

func (b *behavior) Failed(mail.Letter) { b.failed = true }

func (b *behavior) Receive(letter mail.Letter) {
	c := (*Conn)(b)
	c.borrowOut()
	switch m := letter.(type) {
	case *received:
		c.input.add(c, m.data)
	case *readable:
		if data, end := c.socket.(Polled).Poll(); data != nil {
			c.input.add(c, data)
		} else if end != nil {
			c.input.finish(c, end)
		}
	case *drained:
		c.drained()
	case *hungUp:
		c.input.finish(c, m.err)
	case *lookDue:
		if !c.closed && !c.relaying {
			c.timers.look(c)
		}
	case *call:
		if !c.closed && !c.relaying {
			m.work()
		}
	case *admitted:
		c.takeAnswer(m)
	case *fromUpstream:
		c.protocol.(*relay).take(m)
	default:
		if c.client != nil {
			c.client.Receive(letter)
		}
	}
}

func (b *behavior) Flush() {
	c := (*Conn)(b)
	c.borrowOut()
	for again := true; again; {
		c.overflowed = false
		c.input.read(c)
		c.wakeWaiters()
		wasLeaving := c.leaving
		if c.client != nil {
			c.client.Flush()
			if c.leaving && c.client.Gone() {
				c.leaving, c.admitting = false, false
			}
		}
		if flusher, ok := c.protocol.(Flusher); ok && !c.closed {
			flusher.Flush()
		}
		c.write()
		again = !c.closed && (c.overflowed && c.unsent == 0 || wasLeaving != c.leaving || c.input.unblocked(c))
	}
	c.returnOut()
	if !c.closed {
		return
	}
	if !c.hungUp {
		c.hungUp = true
		c.socket.Close()
	}
	if c.client != nil {
		c.client.Flush()
	}
	if c.ended && (c.client == nil || c.client.Gone()) {
		c.ref.Passivate()
	}
}
