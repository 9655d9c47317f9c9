package network

import (
	"bytes"
	"time"

	"actormq/internal/server/cluster/link"
)

// end is one end of a connection, and a link.Link.
type end struct {
	port   *port
	far    *end
	lane   link.Lane
	reader link.Reader // nil until its process has taken the connection, and once it has been told of the end
	cause  error       // why it is closed

	inbox      []frame // on their way here
	inboxBytes int
	moving     bool
	silent     int // beats
}

// frame is some bytes or, without any, the end of the stream.
type frame struct {
	sent, due time.Duration
	data      []byte
}

func connect(dialler, listener *port, lane link.Lane) {
	near, far := &end{port: dialler, lane: lane}, &end{port: listener, lane: lane}
	near.far, far.far = far, near
	listener.process.Go(far.serve)
	near.serve()
}

func (e *end) slot() **end { return &e.port.ends[e.far.port.number][e.lane] }

func (e *end) serve() {
	if earlier := *e.slot(); earlier != nil {
		earlier.Close(errReplaced)
		earlier.tellClosed()
	}
	*e.slot() = e
	e.reader = e.port.handler.Linked(e.port.nodes[e.far.port.number].name, e.lane, e)
	e.moveSoon()
}

// Send implements link.Link.
func (e *end) Send(parts ...[]byte) bool {
	data := bytes.Join(parts, nil)
	if e.cause != nil || len(data) > link.MaxFrameBytes || e.far.inboxBytes+len(data) > link.MaxQueuedBytes {
		return false
	}
	e.far.expect(data)
	return true
}

// Close implements link.Link.
func (e *end) Close(cause error) {
	if e.cause == nil {
		e.shut(cause, true)
		e.port.process.Go(e.tellClosed)
	}
}

// shut may lose the last frames that were sent, which had yet to leave.
func (e *end) shut(cause error, tellFar bool) {
	e.cause, e.inbox = cause, nil
	if far, random := e.far, e.port.random; random.IntN(2) == 0 {
		far.inbox = far.inbox[:random.IntN(len(far.inbox)+1)]
	}
	if tellFar {
		e.far.expect(nil)
	}
}

func (e *end) tellClosed() {
	p, reader := e.port, e.reader
	if reader == nil {
		return
	}
	e.reader, *e.slot() = nil, nil
	if reader.Closed(e.cause); p.number < e.far.port.number {
		p.dialAfter(firstRedial, e.far.port.number, e.lane, p.loop.Now())
	}
}

func (e *end) inbound() *way { return e.port.way(e.far.port.number, e.port.number, e.lane) }

func (e *end) expect(data []byte) {
	if e.cause == nil {
		now := e.port.loop.Now()
		e.inbox, e.inboxBytes = append(e.inbox, frame{now, now + e.port.latency(e.inbound()), data}), e.inboxBytes+len(data)
		e.moveSoon()
	}
}

func (e *end) moveSoon() {
	if !e.moving && e.reader != nil && len(e.inbox) > 0 {
		e.moving = true
		e.port.process.AfterFunc(e.inbox[0].due-e.port.loop.Now(), e.move)
	}
}

// move gives the reader what is due, unless a partition holds it.
func (e *end) move() {
	for now := e.port.loop.Now(); len(e.inbox) > 0 && e.inbox[0].due <= now; {
		if until := e.inbound().blockedUntil; now < until {
			e.inbox[0].due = until + e.port.within(retransmission)
			break
		}
		data := e.inbox[0].data
		e.inbound().lastSent = max(e.inbound().lastSent, e.inbox[0].sent)
		if e.inbox, e.inboxBytes, e.silent = e.inbox[1:], e.inboxBytes-len(data), 0; data == nil {
			e.Close(errHungUp)
		} else if err := e.reader.Received(data); err != nil {
			panic("a node refused another's frame: " + err.Error()) // this network damages none
		}
		clear(data) // so that a reader which keeps it is found out
	}
	e.moving = false
	e.moveSoon()
}
