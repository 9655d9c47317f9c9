package link

import (
	"bufio"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// A link that has carried nothing for silentBeats is taken for broken. Beats are counted,
	// and not timed, so that a node which was paused first reads what has come meanwhile.
	beatEvery   = 500 * time.Millisecond
	silentBeats = 6
	// keptBytes of a buffer are kept for the next frames.
	keptBytes = 2 << 20
)

var (
	errSilent = errors.New("it has fallen silent")
	errHungUp = errors.New("it closed the connection")
)

// tlsLink is a Link over a connection that has been greeted.
type tlsLink struct {
	conn  *tls.Conn
	heard atomic.Bool
	wake  chan struct{}
	ended chan struct{}

	mu      sync.Mutex
	queue   []byte
	writing int // bytes that the writer has taken
	cause   error
}

func newLink(conn *tls.Conn) *tlsLink {
	return &tlsLink{conn: conn, wake: make(chan struct{}, 1), ended: make(chan struct{})}
}

func (l *tlsLink) Send(parts ...[]byte) bool {
	size := 0
	for _, part := range parts {
		size += len(part)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.cause != nil || size > MaxFrameBytes || l.writing+len(l.queue)+size > MaxQueuedBytes {
		return false
	}
	l.queue = binary.BigEndian.AppendUint32(l.queue, uint32(size))
	for _, part := range parts {
		l.queue = append(l.queue, part...)
	}
	select {
	case l.wake <- struct{}{}:
	default:
	}
	return true
}

func (l *tlsLink) Close(cause error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.cause == nil {
		l.cause = cause
		close(l.ended)
	}
}

// serve returns once the link has ended, and the reader has been told.
func (l *tlsLink) serve(reader Reader) {
	var tasks sync.WaitGroup
	tasks.Go(l.write)
	tasks.Go(l.watch)
	l.Close(plain(l.read(reader)))
	reader.Closed(l.cause) // it never changes again
	tasks.Wait()
}

func (l *tlsLink) read(reader Reader) (err error) {
	source := bufio.NewReaderSize(listener{l}, 16<<10)
	for frame := []byte(nil); err == nil; {
		if cap(frame) > keptBytes {
			frame = nil
		}
		if frame, err = readFrame(source, frame, MaxFrameBytes); err == nil && len(frame) > 0 {
			err = reader.Received(frame)
		}
	}
	return err
}

// listener notes every read, since a large frame on a slow network may take long.
type listener struct{ *tlsLink }

func (l listener) Read(p []byte) (int, error) {
	defer l.heard.Store(true)
	return l.conn.Read(p)
}

func (l *tlsLink) write() {
	var spare []byte
	for {
		select {
		case <-l.ended:
			return
		case <-l.wake:
		}
		l.mu.Lock()
		taken := l.queue
		l.queue, l.writing = spare[:0], len(taken)
		l.mu.Unlock()
		_, err := l.conn.Write(taken)
		if err == nil {
			err = l.conn.NetConn().(*gathering).flush()
		}
		if err != nil {
			l.Close(plain(err))
		}
		if spare = taken; cap(spare) > keptBytes {
			spare = nil
		}
		l.mu.Lock()
		l.writing = 0
		l.mu.Unlock()
	}
}

func (l *tlsLink) watch() {
	defer l.conn.NetConn().Close() // which ends the reader and the writer; TLS would wait to say goodbye
	beats := time.NewTicker(beatEvery)
	defer beats.Stop()
	for silent := 0; silent < silentBeats; silent++ {
		select {
		case <-l.ended:
			return
		case <-beats.C:
		}
		if l.Send(); l.heard.Swap(false) {
			silent = -1
		}
	}
	l.Close(errSilent)
}

// gathering is the connection under a link's TLS, which makes a system call for each 16 KiB. Once it is on, it makes one for many.
type gathering struct {
	net.Conn
	mu      sync.Mutex
	on      bool
	records []byte
}

func (g *gathering) Write(p []byte) (int, error) {
	const gatheredBytes = 256 << 10
	g.mu.Lock()
	g.records = append(g.records, p...)
	due := !g.on || len(g.records) >= gatheredBytes
	g.mu.Unlock()
	if due {
		return len(p), g.flush()
	}
	return len(p), nil
}

func (g *gathering) flush() (err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.records) > 0 {
		_, err = g.Conn.Write(g.records)
		g.records = g.records[:0]
	}
	return err
}

// plain leaves out a network error's addresses, whose ports would make each repeat look new.
func plain(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errHungUp
	}
	if failed, ok := errors.AsType[*net.OpError](err); ok && failed.Addr != nil {
		return failed.Err
	}
	return err
}
