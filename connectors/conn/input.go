package conn

import (
	"errors"
	"fmt"

	"actormq/internal/message"
)

const (
	// maxPartialBytes is a backstop behind each protocol's own limit on a frame.
	maxPartialBytes = message.MaxBytes + 16<<20
	// A partial frame counts against the group's memory quota from this size on.
	chargedBytes = 256 << 10
)

// ErrTooLarge says that a frame is over a limit.
var ErrTooLarge = errors.New("the frame is too large")

// input is what has been received and not yet used.
type input struct {
	lent    [][]byte // the socket's own slices; while it waits for them, it reads no more
	partial []byte   // what the protocol has been shown and has left
	stopped bool     // partial may hold whole frames, because reading paused
	blocked bool     // there is input that may not be read yet
	charged bool
	end     error // the peer has gone, after this input
}

func (in *input) add(c *Conn, data []byte) {
	if c.client != nil {
		c.client.Group().Traffic.BytesIn.Add(int64(len(data)))
	}
	in.lent = append(in.lent, data)
}

// mayRead is where credit slows a producer. Once the peer has gone, what little
// is left is read regardless, so that the connection ends.
func (in *input) mayRead(c *Conn) bool {
	if c.Paused() || c.settling && !c.Settled() {
		return false
	}
	return in.end != nil || c.piled < deafBytes && (!c.loggedIn || c.client.HasCredit())
}

// unblocked reports whether input that had to wait can be read now.
func (in *input) unblocked(c *Conn) bool { return in.blocked && in.mayRead(c) }

// read passes the protocol as much as may be read now.
func (in *input) read(c *Conn) {
	for (in.stopped || len(in.lent) > 0) && in.mayRead(c) {
		if in.stopped {
			in.feed(c, nil)
		} else {
			in.feed(c, in.lent[0])
			in.giveBack(c)
		}
	}
	if c.closed {
		for len(in.lent) > 0 {
			in.giveBack(c)
		}
		in.partial, in.stopped = nil, false
	}
	in.blocked = in.stopped || len(in.lent) > 0
	if c.client != nil {
		c.client.Awaiting(in.blocked || in.end != nil)
	}
	// A peer that has only shut its sending side still gets the replies to its sends.
	if in.end != nil && !in.blocked && (!c.loggedIn || c.closed || c.client.Settled()) {
		c.Close(in.end)
	}
}

func (in *input) giveBack(c *Conn) {
	last := copy(in.lent, in.lent[1:])
	in.lent[last], in.lent = nil, in.lent[:last]
	c.socket.Consumed()
}

func (in *input) feed(c *Conn, data []byte) {
	own := len(in.partial) > 0
	if own {
		in.partial = append(in.partial, data...)
		data = in.partial
	}
	used, err := c.protocol.Read(data)
	switch rest := data[used:]; {
	case len(rest) == 0:
		in.partial = nil
	case used > 0 || !own:
		in.partial = append([]byte(nil), rest...)
	}
	in.stopped = len(in.partial) > 0 && (c.Paused() || c.settling)
	if err == nil && !in.stopped {
		err = in.check(c)
	}
	if err != nil {
		c.Close(err)
	}
}

// check bounds what a client can make the broker hold with a frame that it never finishes.
func (in *input) check(c *Conn) error {
	size := len(in.partial)
	if limit := c.MaxFrameBytes(maxPartialBytes); size > limit {
		return fmt.Errorf("%w: the limit is %d bytes", ErrTooLarge, limit)
	}
	if size < chargedBytes {
		size = 0
	}
	if c.loggedIn && (size > 0 || in.charged) {
		in.charged = size > 0
		return c.client.Reserve(size)
	}
	return nil
}
