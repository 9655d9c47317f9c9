package state

import (
	"sync"
	"sync/atomic"

	"actormq/actors/internal/fifo"
	"actormq/actors/internal/memory"
	"actormq/actors/internal/record"
	"actormq/actors/mail"
	"actormq/internal/base/message"
)

// Send is one message on its way to one destination or, with no message, only a place in line.
type Send struct {
	Msg *message.Message
	// Done gets the outcome, after the sync that covers it: on the connection's actor, or anywhere for the broker's own.
	Done func(error)
	// Err refuses it, in its turn.
	Err error
	*Options

	Exempt     Exemption
	OnlyErrors bool // Done wants to hear only of a failure
	Closes     bool // its refusal ends the connection, so the sends behind it are refused too
	Joined     bool // it is one unit with the send before it: all are accepted, or none
	NoWait     bool // at a limit, refuse it rather than block
	Metered    bool // it counts against the rates, though the broker sends it
	Resent     bool // the broker sends it again on purpose, so its duplicate id is no bar
	Inbound    bool // a client or an operator has sent it, so it counts as a message in once it is accepted

	topic      *Topic // its counts; nil if none are kept
	routes     *Routes
	visit      bool // its topic's actor has yet to route it
	request    bool // it is one to the broker
	poison     bool // it kept crashing its topic
	repeat     bool // it was stored before
	share      bool // its copies are to be stubs
	unplaced   bool // it is a copy for whose queue there is no room
	unretained bool // there is no room to retain it
	forwarding forwarding
}

// Options is what few sends have.
type Options struct {
	// Origin and Sequence identify a send that its client may repeat.
	Origin   string
	Sequence uint64
	Schedule *record.Schedule
	Denied   error // it is to be confirmed, and dropped for this cause
	Op       Op

	bodyOf *source // the parts of a composite send share their body
	// On the first send of a unit:
	afterLog    uint64 // it waits for the janitor to fold the reference log up to here
	waitedSince int64  // for retained messages to go first
}

var noOptions Options

// Edit returns the send's options for writing.
func (s *Send) Edit() *Options {
	if s.Options == nil || s.Options == &noOptions {
		s.Options = new(Options)
	}
	return s.Options
}

// sendOverheadBytes makes even an empty send use up credit.
const sendOverheadBytes = 128

// bytes is the memory that the send takes.
func (s *Send) bytes() int64 {
	switch {
	case s.Msg == nil:
		return sendOverheadBytes
	case s.Joined && s.Options != nil && s.bodyOf != nil:
		return int64(s.Msg.HeaderSize() + s.Msg.Overhead())
	}
	return int64(s.Msg.Size() + s.Msg.Overhead())
}

// Batch is a run of one producer's sends. It is written in one Txn, once it has visited the actors of those topics that have selectors.
type Batch struct {
	mail.Stamp
	From *Producer
	// SyncWatermark, if not 0, is the connection's own count of the writes that must be on disk before a reply.
	SyncWatermark uint64
	// Crashes is for topic actors to count how often it has made them panic.
	Crashes int

	sends     []Send
	bytes     int64
	heldSince int64  // when it, or the batch before it, was first found blocked; 0 if it has not been
	next      int    // sends before this one are routed
	version   uint64 // the oldest version of the index that a topic used
	narrowed  int    // routes in the sets that were made for single sends
	replies   bool   // some send wants to hear of its success
	failed    bool
	hasTopics bool // they have been found
}

// NewBatch returns an empty one, with room for some sends.
func (p *Producer) NewBatch(room int) *Batch {
	if room >= longBatch {
		if sends, ok := idleSends.Get().(*[]Send); ok {
			return &Batch{From: p, sends: *sends}
		}
	}
	return &Batch{From: p, sends: make([]Send, 0, room)}
}

// idleSends are the lists of long batches that needed no answer. A list that was just used is still in the processor's cache.
var idleSends sync.Pool

const longBatch = 32

// recycle is for a finished batch that nobody is to look at again.
func (b *Batch) recycle() {
	if sends := b.sends; cap(sends) >= longBatch && cap(sends) <= 32*longBatch {
		clear(sends)
		b.sends = nil
		idleSends.Put(new(sends[:0]))
	}
}

// Add appends a send, and the copies that the routes make of it.
func (b *Batch) Add(send *Send) {
	b.sends = append(b.sends, *send)
	s := &b.sends[len(b.sends)-1]
	if s.Options == nil {
		s.Options = &noOptions
	}
	copies := b.From.group.forward(s)
	if copies != nil {
		shareWithCopies(s, copies)
	}
	b.count(s)
	for i := range copies {
		b.Add(&copies[i])
	}
}

func (b *Batch) count(s *Send) {
	b.bytes += s.bytes()
	b.replies = b.replies || s.Done != nil && !s.OnlyErrors
}

// Len is the number of its sends.
func (b *Batch) Len() int { return len(b.sends) }

// Bytes is the memory that they take.
func (b *Batch) Bytes() int64 { return b.bytes }

// Producer keeps one sender's batches in order: the next leaves when the last has been
// routed and submitted, which is long before it is synced.
type Producer struct {
	ID   uint64
	Name string

	group    *Group
	endpoint *Endpoint // nil for the broker's own
	serial   atomic.Uint64

	pendingBytes atomic.Int64 // of batches that are not finished
	writing      atomic.Int64 // batches with the store
	blocked      atomic.Bool
	// Watched has the connection nudged whenever a batch finishes.
	Watched atomic.Bool
	// The group's lock guards these.
	refusal error // what its sends get from now on
	gaveUp  bool  // it no longer waits at limits

	routing bool // a batch of its is on its way; mu guards this and the line
	mu      sync.Mutex
	line    fifo.Rare[*Batch]
}

// NewProducer returns one that sends on the broker's own behalf.
func (g *Group) NewProducer(name string) *Producer {
	return &Producer{ID: g.NewID(), Name: name, group: g}
}

// PendingBytes is the size of its batches that are not yet finished and answered.
func (p *Producer) PendingBytes() int64 { return p.pendingBytes.Load() }

// Blocked reports whether a batch of its waits at a limit.
func (p *Producer) Blocked() bool { return p.blocked.Load() }

// NextSerial returns a number that the producer has not given out before.
func (p *Producer) NextSerial() uint64 { return p.serial.Add(1) }

// AssignID gives a new message its id and, if it has none, its time.
func (p *Producer) AssignID(m *message.Message, now int64) {
	m.ID.Run, m.ID.Producer, m.ID.Sequence = p.group.Broker.Run, p.ID, p.NextSerial()
	if m.Timestamp == 0 {
		m.Timestamp = now
	}
}

// Post launches a batch of these sends.
func (p *Producer) Post(sends ...Send) {
	b := p.NewBatch(len(sends))
	for i := range sends {
		b.Add(&sends[i])
	}
	p.Launch(b)
}

// Launch puts a batch in line.
func (p *Producer) Launch(b *Batch) {
	p.pendingBytes.Add(b.bytes)
	p.group.Memory.Add(memory.Inbound, b.bytes)
	p.mu.Lock()
	busy := p.routing
	if p.routing = true; busy {
		if p.Blocked() {
			b.heldSince = p.group.Now()
		}
		p.line.Push(b)
	}
	p.mu.Unlock()
	if !busy {
		b.Forward()
	}
}

// findTopics notes each send's topic, and reports whether any has to visit that topic's actor.
func (b *Batch) findTopics(g *Group) (visits bool) {
	var last *Send
	for i := range b.sends {
		s := &b.sends[i]
		if !s.delivers() || s.Msg.To.IsQueue() || s.Schedule != nil || s.Err != nil || s.Denied != nil {
			continue
		}
		if last == nil || last.Msg.To != s.Msg.To || g.Broker.DebugFaults {
			s.topic, s.visit = g.useTopic(s.Msg)
		} else {
			s.topic, s.visit = last.topic, last.visit
		}
		last, visits = s, visits || s.visit
	}
	if b.hasTopics = true; visits {
		b.next = 0
	}
	return visits
}

// Forward sends the batch to its next topic's actor or, past the last, commits it and forwards the one behind.
func (b *Batch) Forward() {
	for b != nil {
		for ; b.next < len(b.sends); b.next++ {
			if s := &b.sends[b.next]; s.visit {
				s.topic.Ref.Send(b)
				return
			}
		}
		from := b.From
		if progress := from.group.commit(b); progress == allWritten {
			b = from.nextInLine()
		} else if progress != mustVisit {
			return
		}
	}
}

func (p *Producer) nextInLine() *Batch {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.routing = p.line.Len() > 0; !p.routing {
		return nil
	}
	next := *p.line.First()
	p.line.Pop()
	return next
}
