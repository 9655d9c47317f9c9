package tunnel

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"testing"
	"time"

	"actormq/connectors/conn"
	"actormq/internal/base/host/seeded"
	"actormq/internal/server/cluster/link"
)

// wire is one direction of a link.
type wire struct {
	host    *seeded.Host
	to      *Tunnel
	frames  [][]byte
	queued  int
	stalled bool
	broken  error
}

func (w *wire) Send(parts ...[]byte) bool {
	frame := slices.Concat(parts...)
	if w.queued+len(frame) > link.MaxQueuedBytes {
		return false
	}
	w.frames, w.queued = append(w.frames, frame), w.queued+len(frame)
	w.host.Go(w.deliver)
	return true
}

func (w *wire) deliver() {
	for len(w.frames) > 0 && !w.stalled && w.broken == nil {
		frame := w.frames[0]
		w.frames, w.queued = w.frames[1:], w.queued-len(frame)
		w.broken = w.to.Received(frame)
	}
}

func (w *wire) Close(cause error) { w.broken = cause }

// owner holds a stream, as a connection's actor does.
type owner struct {
	*Stream
	host    *seeded.Host
	got     []byte
	holding bool
	held    int
	drains  int
	endings []error
}

func (o *owner) Received(p []byte) {
	if o.got = append(o.got, p...); o.holding {
		o.held++
	} else {
		o.host.Go(o.Consumed)
	}
}
func (o *owner) Readable()        {}
func (o *owner) Drained()         { o.drains++ }
func (o *owner) Closed(err error) { o.endings = append(o.endings, err) }

func (o *owner) resume() {
	held := o.held
	o.holding, o.held = false, 0
	for range held {
		o.Consumed()
	}
}

type pair struct {
	*testing.T
	host      *seeded.Host
	near, far *Tunnel
	out, back *wire
	opened    *Stream
}

func newPair(t *testing.T, seed uint64) *pair {
	p := &pair{T: t, host: seeded.New(seed)}
	p.out, p.back = &wire{host: p.host}, &wire{host: p.host}
	p.near = New(p.host, p.out, true, func(s *Stream, _ []byte) { s.Close() })
	p.far = New(p.host, p.back, false, func(s *Stream, header []byte) {
		if p.opened = s; string(header) == "refuse" {
			s.Close()
		} else {
			s.Accept(conn.Peer{Address: string(header)})
		}
	})
	p.out.to, p.back.to = p.far, p.near
	return p
}

func (p *pair) settle() {
	p.Helper()
	if p.host.Run(time.Millisecond); p.out.broken != nil || p.back.broken != nil {
		p.Fatalf("the link broke: %v, %v", p.out.broken, p.back.broken)
	}
}

func (p *pair) open(tag int) (near, far *owner) {
	near = &owner{host: p.host}
	p.near.Open([]byte("client"), tag, func(s *Stream) { near.Stream = s })
	p.settle()
	far = &owner{Stream: p.opened, host: p.host}
	near.Start(near)
	far.Start(far)
	return near, far
}

func (o *owner) expectEnd(t *testing.T, want error) {
	t.Helper()
	if len(o.endings) != 1 || !errors.Is(o.endings[0], want) {
		t.Fatalf("it was told %v, want %v once", o.endings, want)
	}
}

func noise(random *rand.Rand, most int) []byte {
	b := make([]byte, random.IntN(most))
	for i := range b {
		b[i] = byte(random.Uint32())
	}
	return b
}

func TestStreamsCarryTheirOwnBytesInOrderWhileOwnersPause(t *testing.T) {
	p, random := newPair(t, 1), rand.New(rand.NewPCG(1, 2))
	var owners []*owner
	for range 3 {
		near, far := p.open(0)
		owners = append(owners, near, far)
	}
	want := make([][]byte, len(owners))
	for range 200 {
		i := random.IntN(len(owners))
		if owners[i].resume(); random.IntN(3) == 0 {
			owners[i].holding = true
		}
		frame, splices := noise(random, 50_000), []conn.Splice{}
		if random.IntN(4) == 0 {
			splices = append(splices, conn.Splice{At: random.IntN(len(frame) + 1), Body: noise(random, 300_000)})
		}
		want[i^1] = append(want[i^1], conn.Joined(frame, splices...)...)
		owners[i].Write(frame, splices...)
		clear(frame) // the caller may use it again
		p.settle()
	}
	for _, o := range owners {
		o.resume()
	}
	p.settle()
	for i, o := range owners {
		if !bytes.Equal(o.got, want[i]) {
			t.Errorf("end %d got %d bytes, which are not the %d that were sent", i, len(o.got), len(want[i]))
		}
	}
}

func TestAnOwnerThatDoesNotReadHoldsUpItsOwnWriterAlone(t *testing.T) {
	p := newPair(t, 1)
	deaf, toDeaf := p.open(0)
	other, toOther := p.open(0)
	deaf.holding = true
	if waiting := toDeaf.Write(make([]byte, 3*streamWindow)); waiting != 2*streamWindow {
		t.Fatalf("%d bytes wait", waiting)
	}
	toOther.Write([]byte("hello"))
	if p.settle(); string(other.got) != "hello" || len(deaf.got) > streamWindow || toDeaf.drains != 0 {
		t.Fatalf("got %q and %d bytes, and %d drains", other.got, len(deaf.got), toDeaf.drains)
	}
	deaf.resume()
	if p.settle(); len(deaf.got) != 3*streamWindow || toDeaf.drains != 1 {
		t.Fatalf("got %d bytes, and %d drains", len(deaf.got), toDeaf.drains)
	}
}

func TestManyStreamsTogetherStayWithinAStalledLink(t *testing.T) {
	p, body := newPair(t, 1), make([]byte, streamWindow)
	var readers, writers []*owner
	for range link.MaxQueuedBytes/streamWindow + 2 {
		near, far := p.open(0)
		readers, writers = append(readers, near), append(writers, far)
	}
	p.back.stalled = true
	for _, w := range writers {
		w.Write(nil, conn.Splice{Body: body})
	}
	if p.settle(); p.back.queued > linkWindow+dataBytes {
		t.Fatalf("the link holds %d bytes", p.back.queued)
	}
	p.back.stalled = false
	p.back.deliver()
	p.settle()
	if i := slices.IndexFunc(readers, func(r *owner) bool { return len(r.got) != len(body) }); i >= 0 {
		t.Fatalf("stream %d got %d bytes", i, len(readers[i].got))
	}
}

func TestEachWayOfEndingIsToldOnceAndLeavesNothing(t *testing.T) {
	errMoved := errors.New("moved")
	for name, end := range map[string]func(p *pair, near, far *owner) (nearIsTold, farIsTold error){
		"the client shuts its sending side, and still gets its reply": func(p *pair, near, far *owner) (error, error) {
			near.CloseWrite()
			p.settle()
			far.Write([]byte("reply"))
			far.Close()
			if p.settle(); string(near.got) != "reply" {
				p.Errorf("got %q", near.got)
			}
			return io.EOF, io.EOF
		},
		"the leader closes, and the client does not read": func(p *pair, near, far *owner) (error, error) {
			near.holding = true
			far.Write(make([]byte, 2*streamWindow))
			far.Close()
			p.host.Run(closeTime)
			return io.EOF, net.ErrClosed
		},
		"another node leads": func(p *pair, _, _ *owner) (error, error) {
			other, _ := p.open(2)
			if p.near.CloseTagged(1, errMoved); other.endings != nil {
				p.Error("another shard's stream was closed")
			}
			other.Close()
			return errMoved, io.EOF
		},
		"the link breaks": func(p *pair, _, _ *owner) (error, error) {
			p.near.Closed(io.ErrClosedPipe)
			p.far.Closed(io.ErrClosedPipe)
			return io.ErrClosedPipe, io.ErrClosedPipe
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPair(t, 1)
			near, far := p.open(1)
			nearIsTold, farIsTold := end(p, near, far)
			p.settle()
			near.Close()
			far.Close()
			p.settle()
			near.expectEnd(t, nearIsTold)
			far.expectEnd(t, farIsTold)
			if left := len(p.near.streams) + len(p.far.streams); left > 0 {
				t.Fatalf("%d streams are left", left)
			}
		})
	}
}

func TestAnOpenThatIsNotTakenIsAnswered(t *testing.T) {
	p, refusals := newPair(t, 1), 0
	answered := func(s *Stream) {
		if s == nil {
			refusals++
		}
	}
	p.near.Open([]byte("refuse"), 0, answered)
	p.settle()
	p.out.stalled = true
	p.near.Open(nil, 0, answered)
	p.near.Closed(io.EOF)
	p.near.Open(nil, 0, answered)
	if p.settle(); refusals != 3 {
		t.Fatalf("%d of 3 were answered", refusals)
	}
}

// FuzzFrames holds that no run of frames makes an end panic, hold more than a window, or tell an owner of its end twice.
func FuzzFrames(f *testing.F) {
	f.Add([]byte("d\x01hello|w\x01\xff\xff\x03|f\x01|c\x01"))
	f.Add([]byte("o\x02x|a\x01|w\x00\x01|d\x02x|o\x01"))
	f.Fuzz(func(t *testing.T, frames []byte) {
		p := newPair(t, 1)
		near, _ := p.open(0)
		near.holding, p.out.stalled = true, true
		near.Write(make([]byte, streamWindow+10))
		for frame := range bytes.SplitSeq(frames, []byte("|")) {
			if p.near.Received(frame) != nil {
				break
			}
		}
		p.near.Closed(io.EOF)
		if p.host.Run(closeTime); len(near.got) > streamWindow || len(near.endings) != 1 {
			t.Fatalf("it got %d bytes, and was told %v", len(near.got), near.endings)
		}
	})
}
