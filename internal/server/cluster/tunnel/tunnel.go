// Package tunnel carries many clients' connections over one link between two nodes.
package tunnel

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"actormq/internal/base/host"
	"actormq/internal/base/pack"
	"actormq/internal/base/rare"
	"actormq/internal/server/cluster/link"
)

// A frame is its kind, a stream's number, and what the kind calls for.
const (
	openFrame   = 'o' // the opener's header
	acceptFrame = 'a'
	dataFrame   = 'd' // bytes
	windowFrame = 'w' // how many more the stream may send or, for stream 0, the link
	finishFrame = 'f' // no more data follows
	closeFrame  = 'c'
)

// Each stream has a window, so that a client that does not read holds up no other.
// So has the link, which keeps all streams together within its queue.
const (
	streamWindow = 256 << 10
	linkWindow   = link.MaxQueuedBytes / 4
	dataBytes    = 64 << 10
	// frameCost is what a frame counts against the link's window beyond its data.
	frameCost = 16
)

var errOverrun = errors.New("the other node sent more than it was allowed to")

// Tunnel is one end of a link. It is that link's Reader, and is safe for concurrent use.
type Tunnel struct {
	host   host.Host
	link   link.Link
	opened func(s *Stream, header []byte)

	mu      sync.Mutex
	streams map[uint64]*Stream // nil once the link has ended
	next    uint64             // the two ends number their streams apart
	window  int
	owed    int       // received, and not yet given back to the other end's window
	waiting []*Stream // for the link's window, next first
	header  []byte    // scratch
}

// New returns an end. Exactly one of the two is first. opened is given each stream that
// the other end opens, to Accept or to Close. It must not block, or keep the header.
func New(h host.Host, l link.Link, first bool, opened func(s *Stream, header []byte)) *Tunnel {
	t := &Tunnel{host: h, link: l, opened: opened, streams: map[uint64]*Stream{}, next: 2, window: linkWindow}
	if first {
		t.next = 1
	}
	return t
}

// Open asks the other end to take a stream. answered is called once, later, with nil if it did not. tag is for CloseTagged.
func (t *Tunnel) Open(header []byte, tag int, answered func(*Stream)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.streams == nil {
		t.host.Go(func() { answered(nil) })
		return
	}
	s := t.add(t.next)
	s.tag, s.answered, t.next = tag, answered, t.next+2
	t.send(openFrame, s.id, header)
}

func (t *Tunnel) add(id uint64) *Stream {
	s := &Stream{tunnel: t, id: id, tag: -1, window: streamWindow}
	t.streams[id] = s
	return s
}

// CloseTagged ends, at once, the streams that this end opened with a tag.
func (t *Tunnel) CloseTagged(tag int, cause error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, s := range t.sorted(func(s *Stream) bool { return s.tag == tag }) {
		rare.RelayCut.Reach(t.host)
		t.send(closeFrame, s.id, nil)
		s.end(cause)
	}
}

// sorted picks streams, in an order that is the same in every run.
func (t *Tunnel) sorted(pick func(*Stream) bool) (streams []*Stream) {
	for _, id := range slices.Sorted(maps.Keys(t.streams)) {
		if s := t.streams[id]; pick(s) {
			streams = append(streams, s)
		}
	}
	return streams
}

var errCongested = errors.New("the other node does not read")

func (t *Tunnel) send(kind byte, id uint64, content []byte) {
	if t.header = pack.Uint(append(t.header[:0], kind), id); !t.link.Send(t.header, content) {
		t.link.Close(errCongested)
	}
}

// Received implements link.Reader.
func (t *Tunnel) Received(frame []byte) error {
	fields := pack.NewReader(frame)
	kind, id := fields.Byte(), fields.Uint()
	if err := fields.Err(); err != nil {
		return err
	}
	content := fields.Rest()
	opened, err := t.receive(kind, id, content)
	if opened != nil {
		t.opened(opened, content)
	}
	return err
}

func (t *Tunnel) receive(kind byte, id uint64, content []byte) (opened *Stream, _ error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	s := t.streams[id]
	switch kind {
	case openFrame:
		if s != nil || id == 0 || id%2 == t.next%2 {
			return nil, fmt.Errorf("the other node may not open stream %d", id)
		}
		return t.add(id), nil
	case dataFrame:
		if t.owed += len(content) + frameCost; t.owed >= linkWindow/8 {
			t.send(windowFrame, 0, pack.Uint(nil, uint64(t.owed)))
			t.owed = 0
		}
	case windowFrame:
		if id == 0 {
			t.widen(windowIn(content))
		}
	case acceptFrame, finishFrame, closeFrame:
	default:
		return nil, fmt.Errorf("a frame's kind, %d, is unknown", kind)
	}
	if s == nil { // this end has closed it
		return nil, nil
	}
	return nil, s.receive(kind, content)
}

func windowIn(content []byte) int { return int(min(pack.NewReader(content).Uint(), linkWindow)) }

// widen gives the waiting streams a frame each, in turn.
func (t *Tunnel) widen(bytes int) {
	for t.window += bytes; t.window > 0 && len(t.waiting) > 0; {
		s := t.waiting[0]
		t.waiting[0], t.waiting, s.queued = nil, t.waiting[1:], false
		s.flush()
	}
}

// Closed implements link.Reader.
func (t *Tunnel) Closed(cause error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	cause = fmt.Errorf("the link to the other node broke: %w", cause)
	for _, s := range t.sorted(func(*Stream) bool { return true }) {
		s.end(cause)
	}
	t.streams, t.waiting = nil, nil
}
