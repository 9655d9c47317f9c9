package actors

import (
	"sync"
	"sync/atomic"

	"actormq/actors/mail"
	"actormq/internal/message"
)

// send is one message on its way to one destination or, with no message, only a place in line.
type send struct {
	msg     *message.Message
	topic   *topic // its counts; nil if none are kept
	routing *routing
	done    func(error)
	err     error
	*sendExtras

	exempt     exemption
	visit      bool // its topic's actor has yet to route it
	quiet      bool // done wants to hear only of a failure
	joined     bool // it is atomic with the send before it
	noWait     bool // at a limit, refuse it rather than hold it
	metered    bool // it counts against the rates, though the broker sends it
	poison     bool // it kept crashing its topic
	repeat     bool // it was stored before
	resent     bool // the broker sends it again on purpose, so its duplicate id is no bar
	share      bool // its copies are to be stubs
	unretained bool // there is no room to retain it
}

// sendExtras is what few sends have.
type sendExtras struct {
	// origin and sequence identify a send that its client may repeat.
	origin   string
	sequence uint64
	schedule *schedule
	denied   error   // it is to be confirmed, and dropped for this cause
	bodyOf   *source // the parts of a composite send share their body
	// later are sends that have to be admitted along with this one, and have room set aside.
	later []send
	// On the first send of a unit:
	afterLog    uint64 // it waits for the janitor to fold the reference log up to here
	waitedSince int64  // for retained messages to go first
	// On the last:
	acks  []txAck // a transaction's, which make room for its messages
	frees int64   // other room that it makes on the disk
	veto  *error  // once this is set, under the group's lock, it is what the unit meets
	// also writes more in the batch of an accepted send; otherwise, in that of a refused one.
	also      func(*change)
	otherwise func(c *change, cause error)
}

var noExtras sendExtras

// parcel is a run of one producer's sends. It goes from topic actor to topic actor,
// and is then written as one batch.
type parcel struct {
	mail.Stamp
	from    *producer
	sends   []send
	bytes   int64
	next    int    // sends before this one are routed
	version uint64 // the oldest version of the index that a topic used
	strikes int
	routes  int    // in the routings that were narrowed for its sends
	replies bool   // some send wants to hear of its success
	covers  uint64 // if not 0, the client's writes up to this one must be on disk before a reply
	failed  bool
}

// producer keeps one client's parcels in order: the next leaves when the last has been
// routed and submitted, which is long before it is synced.
type producer struct {
	group  *Group
	client *Client // nil for the broker's own
	name   string
	id     uint64
	serial atomic.Uint64

	pendingBytes atomic.Int64 // of parcels that are not finished
	writing      atomic.Int64 // parcels with the store
	held         atomic.Bool  // a parcel waits at a limit
	watched      atomic.Bool  // the client wants to hear when a parcel is finished
	// The group's lock guards these.
	refusal error // what its sends get from now on
	gaveUp  bool  // it no longer waits at limits

	mu      sync.Mutex
	line    []*parcel
	routing bool
}

func (g *Group) newProducer(client *Client, name string) *producer {
	return &producer{group: g, client: client, name: name, id: g.broker.producers.Add(1)}
}

// stamp gives a new message its id and, if it has none, its time.
func (p *producer) stamp(m *message.Message, now int64) {
	m.ID = message.ID{Run: p.group.broker.run, Producer: p.id, Sequence: p.serial.Add(1)}
	if m.Timestamp == 0 {
		m.Timestamp = now
	}
}

// sendOverheadBytes makes even an empty send use up credit.
const sendOverheadBytes = 128

func (p *parcel) add(s send) {
	if s.sendExtras == nil {
		s.sendExtras = &noExtras
	}
	p.sends = append(p.sends, s)
	p.count(&s)
}

func (p *parcel) count(s *send) {
	p.bytes += s.bytes()
	p.replies = p.replies || s.done != nil && !s.quiet
}

// bytes is the memory that the send takes.
func (s *send) bytes() int64 {
	switch {
	case s.msg == nil:
		return sendOverheadBytes
	case s.joined && s.sendExtras != nil && s.bodyOf != nil:
		return int64(headerBytes(s.msg) + s.msg.Overhead())
	}
	return int64(s.msg.Size() + s.msg.Overhead())
}

// storedBytes is what it counts as in a prepared transaction.
func (s *send) storedBytes() int64 { return int64(s.msg.Size()) + sendOverheadBytes }

// post sends messages on the broker's own behalf. Their done runs on any goroutine.
func (p *producer) post(sends ...send) {
	parcel := &parcel{from: p}
	for _, s := range sends {
		parcel.add(s)
	}
	p.launch(parcel)
}

// launch puts a parcel in line.
func (p *producer) launch(parcel *parcel) {
	p.pendingBytes.Add(parcel.bytes)
	p.group.memory.add(inbound, parcel.bytes)
	p.group.findTopics(parcel.sends)
	p.mu.Lock()
	busy := p.routing
	if p.routing = true; busy {
		p.line = append(p.line, parcel)
	}
	p.mu.Unlock()
	if !busy {
		parcel.travel()
	}
}

func (g *Group) findTopics(sends []send) {
	var last *send
	for i := range sends {
		s := &sends[i]
		if s.msg == nil || s.msg.To.IsQueue() || s.schedule != nil || s.err != nil || s.denied != nil {
			continue
		}
		if last == nil {
			g.mu.Lock()
			defer g.unlock()
		}
		if last == nil || last.msg.To != s.msg.To {
			s.topic, s.visit = g.useTopic(s.msg.To)
		} else {
			s.topic, s.visit = last.topic, last.visit
		}
		last = s
	}
}

// travel takes the parcel to its next topic or, past the last, commits it and starts the one behind.
func (p *parcel) travel() {
	for p != nil {
		for ; p.next < len(p.sends); p.next++ {
			if s := &p.sends[p.next]; s.visit {
				s.topic.ref.Send(p)
				return
			}
		}
		from := p.from
		if !from.group.commit(p) {
			return
		}
		p = from.nextInLine()
	}
}

func (p *producer) nextInLine() *parcel {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.line) == 0 {
		p.line, p.routing = nil, false
		return nil
	}
	next := p.line[0]
	p.line[0], p.line = nil, p.line[1:]
	return next
}

// finish reports a parcel's outcome; err is the store's.
func (p *parcel) finish(err error) {
	from := p.from
	if err != nil {
		p.failed = true
		for i := range p.sends {
			p.sends[i].err = err
		}
	}
	from.group.memory.add(inbound, -p.bytes)
	switch c := from.client; {
	case c == nil:
		p.reply()
	case p.replies || p.failed:
		c.ref.Send(p) // it stays pending until the client has heard
	default:
		if from.pendingBytes.Add(-p.bytes); from.watched.Load() {
			c.ref.Send(&nudge{})
		}
	}
}

func (p *parcel) reply() {
	for i := range p.sends {
		if s := &p.sends[i]; s.done != nil && (!s.quiet || s.err != nil) {
			s.done(s.err)
		}
	}
}

// fail closes the connection of a producer whose parcel is beyond saving. Nothing in it was confirmed.
func (p *producer) fail(cause error) {
	if c := p.client; c != nil {
		c.later(func() {
			c.wrecked = true
			c.wire.Close(cause)
		})
	} else if next := p.nextInLine(); next != nil {
		p.group.host.Go(next.travel)
	}
}
