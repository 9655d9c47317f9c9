package link

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"time"

	"actormq/internal/base/message"
)

// A link may have this much received and not yet stored.
const maxUnstored, maxUnstoredBytes = 1024, 8 << 20

const (
	// roomPatience is how long reading may wait for room while confirmations of our own sends could be behind it.
	roomPatience = time.Second
	// goodbyeTime bounds the last writes of a link that is closed.
	goodbyeTime = time.Second
	bufferBytes = 64 << 10
)

// frame writes something. It runs on the stream's writer.
type frame func(*bufio.Writer) error

// session is a protocol on a stream.
type session interface {
	// greet connects, with stream.connect, and logs in. It has the connection to itself.
	greet() error
	// read deals with the next frame.
	read() error
	// due counts the sends that await a confirmation.
	due() int
	// These run on the writer.
	send(*bufio.Writer, Outgoing) error
	ping(*bufio.Writer) error
	goodbye(*bufio.Writer) error
}

// stream is a Link over one connection, with a goroutine that reads and one that writes.
type stream struct {
	Options
	session session
	in      *bufio.Reader
	out     *bufio.Writer
	// pingEvery may be shortened by greet.
	pingEvery time.Duration

	ctx     context.Context
	stop    context.CancelFunc
	ended   sync.Once
	pending chan struct{} // there is something for the writer
	room    chan struct{} // messages have been stored

	mu       sync.Mutex
	conn     net.Conn
	frames   []frame
	outgoing []Outgoing
	receipts []Receipt
	unstored struct{ count, bytes int }
	behind   bool // messages are being passed over
}

func newStream(o Options) *stream {
	s := &stream{Options: o, pingEvery: o.timeout() / 3, pending: make(chan struct{}, 1), room: make(chan struct{}, 1)}
	s.ctx, s.stop = context.WithCancel(context.Background())
	return s
}

func (s *stream) start(speaker session) Link {
	s.session = speaker
	go s.run(func() error {
		if err := speaker.greet(); err != nil {
			return err
		}
		go s.run(s.write)
		for {
			if err := speaker.read(); err != nil {
				return err
			}
		}
	})
	return s
}

// run ends the link with its work. What the remote side sends must not be able to panic the broker.
func (s *stream) run(work func() error) {
	var err error
	defer func() {
		if reason := recover(); reason != nil {
			err = fmt.Errorf("a frame could not be handled: %v", reason)
		}
		s.ended.Do(func() { s.Ended(s.explain(err)) })
		s.stop()
		s.hangUp()
	}()
	err = work()
}

func (s *stream) explain(err error) error {
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return fmt.Errorf("the remote side did not answer for %s", s.timeout())
	case isHangUp(err):
		return ErrHungUp
	}
	return err
}

func isHangUp(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}

// connect replaces any earlier connection.
func (s *stream) connect() error {
	s.hangUp()
	c, err := s.dial(s.ctx, s.session.due)
	if err != nil {
		return fmt.Errorf("cannot connect: %v", err) //nolint:errorlint // a reset here is no answer to a message
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.conn, s.in, s.out = c, bufio.NewReaderSize(c, bufferBytes), bufio.NewWriterSize(c, bufferBytes)
	return s.ctx.Err()
}

func (s *stream) hangUp() {
	s.mu.Lock()
	c := s.conn
	s.mu.Unlock()
	if c != nil {
		_ = c.Close()
	}
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (s *stream) enqueue(add func()) {
	s.mu.Lock()
	add()
	s.mu.Unlock()
	signal(s.pending)
}

// post has a frame written.
func (s *stream) post(f frame) { s.enqueue(func() { s.frames = append(s.frames, f) }) }

// Send implements Link.
func (s *stream) Send(more []Outgoing) {
	s.enqueue(func() { s.outgoing = append(s.outgoing, more...) })
}

// Confirm implements Link.
func (s *stream) Confirm(more []Receipt) {
	s.enqueue(func() { s.receipts = append(s.receipts, more...) })
}

// Close implements Link.
func (s *stream) Close() {
	s.stop()
	time.AfterFunc(goodbyeTime, s.hangUp)
}

func (s *stream) write() error {
	pings := time.NewTicker(max(s.pingEvery, time.Millisecond))
	defer pings.Stop()
	for {
		var err error
		select {
		case <-s.pending:
			err = s.writePending()
		case <-pings.C:
			err = s.session.ping(s.out)
		case <-s.ctx.Done():
			return errors.Join(s.writeReceipts(), s.session.goodbye(s.out), s.out.Flush())
		}
		if flushed := s.out.Flush(); err != nil || flushed != nil {
			return errors.Join(err, flushed)
		}
	}
}

func (s *stream) writePending() error {
	s.mu.Lock()
	frames, outgoing := s.frames, s.outgoing
	s.frames, s.outgoing = nil, nil
	s.mu.Unlock()
	for _, write := range frames {
		if err := write(s.out); err != nil {
			return err
		}
	}
	for _, o := range outgoing {
		if err := s.session.send(s.out, o); err != nil {
			return err
		}
	}
	return s.writeReceipts()
}

func (s *stream) writeReceipts() error {
	s.mu.Lock()
	receipts := s.receipts
	for _, r := range receipts {
		s.unstored.count, s.unstored.bytes = s.unstored.count-1, s.unstored.bytes-r.bytes
	}
	caughtUp := s.behind && s.unstored.count == 0
	s.receipts = nil
	s.mu.Unlock()
	signal(s.room)
	for _, r := range receipts {
		if r.reply == nil {
			continue
		}
		if err := r.reply(s.out); err != nil {
			return err
		}
	}
	if caughtUp {
		return ErrBehind
	}
	return nil
}

// receive passes a message on once there is room for it. The group may be full of what this same link is to carry out,
// so if that takes long the link passes messages over, unconfirmed, and goes on reading the answers to its sends.
func (s *stream) receive(m *message.Message, reply frame) error {
	var patience <-chan time.Time
	for size, impatient := m.Size(), false; ; {
		s.mu.Lock()
		fits := s.unstored.count < maxUnstored && s.unstored.bytes < maxUnstoredBytes
		s.behind = s.behind || impatient && !fits
		behind := s.behind
		if fits && !behind {
			s.unstored.count, s.unstored.bytes = s.unstored.count+1, s.unstored.bytes+size
		}
		s.mu.Unlock()
		if behind {
			return nil
		} else if fits {
			s.Received(m, Receipt{size, reply})
			return nil
		} else if patience == nil && len(s.Bridge.Out) > 0 {
			patience = time.After(roomPatience)
		}
		select {
		case <-s.room:
		case <-patience:
			impatient = true
		case <-s.ctx.Done():
			return nil // the writer says goodbye, and hangs up
		}
	}
}
