package fleet

import (
	"bytes"
	"time"

	"actormq/sim/history"
)

// link is one connection, with the proxy in its way: two legs that delay, hold, split and lose bytes.
// It lives on after its client has given it up, so old bytes can reach the broker behind new ones.
type link struct {
	*history.Connection
	owner    *client
	pipe     Pipe
	up, down leg

	severed   bool // nothing passes any more, and neither end is told
	deafUntil time.Duration

	// The client's side.
	partial       []byte
	heardAt       time.Duration
	quiet         bool // nothing has come since the last ping
	subscribing   int  // requests that await their answer
	wrongPassword bool
	closing       bool // the broker has said so
	inbox         []*incoming
	working       bool              // on the first of those
	unacked       map[*consumer]int // under nil for all of MQTT's
	open          map[*consumer]*transaction
	ending        []*transaction // whose outcome it awaits
}

// leg is what is on its way in one direction, in order.
type leg struct {
	segments []segment
	moving   bool
}

// segment is some bytes or, without any, the end of the stream.
type segment struct {
	sent, due time.Duration
	data      []byte
	cause     string
}

func (c *client) dial() {
	c.link = &link{owner: c, Connection: &history.Connection{Client: c.Client, Opened: c.fleet.stamp()}}
	c.link.unacked, c.link.open = make(map[*consumer]int), make(map[*consumer]*transaction)
	c.link.pipe = c.fleet.broker.Dial(c.Protocol, c.link)
}

// write sends bytes to the broker: with others of the same instant, by themselves, or in two parts.
func (l *link) write(data []byte) {
	c := l.owner
	switch last, draw := len(l.up.segments)-1, c.random.IntN(16); {
	case draw == 0 && len(data) > 1:
		cut := 1 + c.random.IntN(len(data)-1)
		l.push(&l.up, segment{data: bytes.Clone(data[:cut])})
		l.push(&l.up, segment{data: bytes.Clone(data[cut:])})
	case draw > 3 && last >= 0 && l.up.segments[last].sent == c.fleet.loop.Now():
		l.up.segments[last].data = append(l.up.segments[last].data, data...)
	default:
		l.push(&l.up, segment{data: bytes.Clone(data)})
	}
}

// hangUp closes the connection, behind what was written.
func (l *link) hangUp() { l.push(&l.up, segment{}) }

// Received implements Receiver.
func (l *link) Received(data []byte) {
	if l.owner.link == l {
		l.push(&l.down, segment{data: data})
	}
}

// Closed implements Receiver.
func (l *link) Closed(cause string) {
	l.pipe.Close()
	l.push(&l.down, segment{cause: cause})
}

func (l *link) push(way *leg, s segment) {
	c := l.owner
	s.sent = c.fleet.loop.Now()
	if s.due = s.sent + c.class.Latency.Pick(c.random); s.sent < c.slowUntil {
		s.due += c.slowBy.Pick(c.random)
	}
	if way.segments = append(way.segments, s); !way.moving {
		way.moving = true
		l.moveAt(way, s.due)
	}
}

func (l *link) moveAt(way *leg, due time.Duration) {
	clock := l.owner.fleet.loop
	clock.After(due-clock.Now(), func() { l.move(way) })
}

// move passes on what is due, unless a fault holds it.
func (l *link) move(way *leg) {
	const retransmission = time.Second // TCP takes up to this long to notice that the signal is back
	c := l.owner
	for now := c.fleet.loop.Now(); len(way.segments) > 0 && !l.severed; {
		s := way.segments[0]
		switch {
		case now < c.darkUntil:
			s.due = c.darkUntil + c.within(retransmission)
		case way == &l.down:
			s.due = max(s.due, l.deafUntil)
		}
		if s.due > now {
			l.moveAt(way, s.due)
			return
		}
		way.segments = way.segments[1:]
		l.arrive(way, s)
	}
	way.segments, way.moving = nil, false
}

func (l *link) arrive(way *leg, s segment) {
	switch c := l.owner; {
	case way == &l.up && s.data == nil:
		l.pipe.Close()
	case way == &l.up:
		l.pipe.Write(s.data)
	case c.link != l:
	case s.data == nil:
		l.closing = true
		c.drop(s.cause, false)
	default:
		c.receive(l, s.data)
	}
}

// stall stops reading the connection for a while, so that the broker's writes back up.
func (l *link) stall(until time.Duration) {
	clock := l.owner.fleet.loop
	l.deafUntil = max(l.deafUntil, until)
	l.pipe.Pause(true)
	clock.After(until-clock.Now(), func() {
		if clock.Now() >= l.deafUntil {
			l.quiet = false
			l.pipe.Pause(false)
		}
	})
}
