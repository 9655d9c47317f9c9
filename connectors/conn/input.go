package conn

import (
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"actormq/actors"
	"actormq/internal/base/message"
)

const (
	// maxPartialBytes is a backstop behind each protocol's own limit on a frame.
	maxPartialBytes = message.MaxBytes + 16<<20
	// A frame that is partly received, or partly sent, counts against the group's memory quota from this size on.
	chargedBytes = 256 << 10
	// readBytes is the most that a socket reads at once, and so what may follow the end of a frame.
	readBytes = 64 << 10
)

// ErrTooLarge says that a frame is over a limit.
var ErrTooLarge = errors.New("the frame is too large")

// input is what has been received and not yet used.
type input struct {
	lent     [][]byte // the socket's own slices; while it waits for them, it reads no more
	partial  []byte   // what the protocol has been shown and has left
	stopped  bool     // partial may hold whole frames, because reading paused
	blocked  bool     // there is input that may not be read yet
	expected int32    // the length of the frame that partial starts with, if the protocol has said
	charged  int      // of partial, against the quota
	skip     int      // what is still to come of a refused frame
	end      error    // the peer has gone, after this input
}

// Expect is for Read to give the whole length of a frame that it has only the start of.
func (c *Conn) Expect(frameBytes int) { c.input.expected = int32(min(frameBytes, math.MaxInt32)) }

// Keep returns a body within Read's data as bytes that will not change. A large one
// has been gathered in a buffer of its own, and takes that over. Any other is copied.
func (c *Conn) Keep(body []byte) []byte {
	if size := cap(c.input.partial); size >= chargedBytes && len(body) >= size-size/8 {
		return slices.Clip(body)
	}
	kept := make([]byte, len(body))
	copy(kept, body)
	return kept
}

func (in *input) add(c *Conn, data []byte) {
	if c.client != nil {
		c.client.Group().Traffic.BytesIn.Add(int64(len(data)))
	}
	c.record(data)
	in.lent, c.heard = append(in.lent, data), true
}

// finish notes that the socket has no more to report.
func (in *input) finish(c *Conn, end error) {
	if in.end, c.ended = end, true; errors.Is(end, ErrCertificateRevoked) {
		c.Close(end) // what it has sent and is still unread counts for nothing
	} else if !errors.Is(end, io.EOF) {
		in.end = fmt.Errorf("%w: %w", io.EOF, end)
	}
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
		in.discard(c)
	}
	in.blocked = in.stopped || len(in.lent) > 0
	if c.client != nil {
		c.client.Awaiting(in.blocked || in.end != nil)
	}
	// A peer that has only shut its sending side still gets the replies to its sends.
	switch {
	case in.end == nil || in.blocked:
	case c.relaying && !c.closed:
		c.protocol.(*relay).upstream.CloseWrite()
	case !c.loggedIn || c.closed || c.client.Settled():
		c.Close(in.end)
	}
}

func (in *input) discard(c *Conn) {
	for len(in.lent) > 0 {
		in.giveBack(c)
	}
	in.partial, in.stopped = nil, false
}

func (in *input) giveBack(c *Conn) {
	if in.lent[0], in.lent = nil, in.lent[1:]; len(in.lent) == 0 {
		in.lent = nil // an idle connection keeps no list
	}
	c.socket.Consumed()
}

func (in *input) feed(c *Conn, data []byte) {
	skipped := min(in.skip, len(data))
	in.skip, data = in.skip-skipped, data[skipped:]
	own := len(in.partial) > 0
	if own {
		in.grow(len(data))
		in.partial = append(in.partial, data...)
		data = in.partial
	}
	in.expected = 0
	used, err := c.protocol.Read(data)
	switch rest := data[used:]; {
	case len(rest) == 0:
		in.partial = nil
	case used > 0 || !own:
		in.partial = append([]byte(nil), rest...)
	}
	in.stopped = len(in.partial) > 0 && (c.Paused() || c.settling)
	noRoom := errors.Is(err, ErrTooLarge)
	if err == nil && !in.stopped {
		err = in.check(c)
		noRoom = err != nil
	}
	if err == nil || noRoom && in.refuse(c, err) {
		return
	}
	if noRoom && c.loggedIn && !c.closed {
		err = c.client.Refused(actors.Sending, message.Destination{}, err)
	}
	c.Close(err)
}

// grow makes room for more of a large frame. Doubling copies each byte about once, the last step
// fits the frame, and a client that announces much and sends little gets little.
func (in *input) grow(more int) {
	needed, size := len(in.partial)+more, int(in.expected)+readBytes
	if needed <= cap(in.partial) || needed < chargedBytes {
		return
	}
	if size < needed {
		size = min(2*needed, max(needed, maxPartialBytes))
	}
	for size/2 > needed {
		size /= 2
	}
	in.partial = append(make([]byte, 0, size), in.partial...)
}

// check bounds what a client can make the broker hold with a frame that it never finishes.
func (in *input) check(c *Conn) error {
	size := len(in.partial)
	if limit := c.MaxFrameBytes(maxPartialBytes); size > limit {
		return fmt.Errorf("%w: the limit is %d bytes", ErrTooLarge, limit)
	}
	if size < chargedBytes || !c.loggedIn {
		size = 0
	} else if err := c.client.CheckPartial(size); err != nil {
		return err
	}
	err := c.Reserve(size - in.charged)
	if err == nil {
		in.charged = size
	}
	return err
}

// refuse has the protocol answer the partial frame, whose rest is then dropped as it comes.
func (in *input) refuse(c *Conn, cause error) bool {
	refuser, can := c.protocol.(Refuser)
	if !can || !c.loggedIn || c.closed {
		return false
	}
	frameBytes := refuser.Refuse(in.partial, cause)
	if frameBytes < len(in.partial) {
		return false
	}
	in.skip, in.partial, in.stopped = frameBytes-len(in.partial), nil, false
	return in.check(c) == nil
}
