package actors

import (
	"cmp"
	"slices"

	"actormq/actors/backlog"
	"actormq/internal/message"
)

// Span is a range of tags, both ends included. Every verb passes over
// those that are settled or in a transaction, so a repeat is harmless.
type Span struct{ First, Last Tag }

// One is the span of one delivery.
func One(tag Tag) Span { return Span{tag, tag} }

// Through is the span of a delivery and all before it.
func Through(tag Tag) Span { return Span{1, tag} }

// held is an unsettled delivery. It keeps no body, so a large prefetch costs little.
type held struct {
	tag     Tag
	link    *link // nil if no box has it
	slot    backlog.Slot
	id      message.ID
	group   uint64
	repeats int32 // deliveries that the client made of it by itself
	state   heldState
	inUse   bool // it counts against the prefetch
	// exclusive says that no other member of its shared subscription may have it (MQTT-4.8.2-5).
	exclusive bool
	kept      *keptCopy // nil unless it can be given back without a box
}

type heldState uint8

const (
	unsettled heldState = iota
	claimed             // by a transaction, or by a settlement that waits for the disk
	settled
)

func (c *Consumer) hold(w *waiting, kept *keptCopy, exclusive bool) {
	c.lastTag++
	c.inUse++
	h := held{tag: c.lastTag, slot: w.Slot, id: w.Msg.ID, group: backlog.GroupKey(w.Msg.Head().GroupID), inUse: true, exclusive: exclusive}
	switch {
	case c.spec.Browse:
	case w.link != nil:
		h.link = w.link
		h.link.out++
		h.link.touch()
	case kept != nil || c.spec.Releases && c.client.group.memory.pressure() != atLimit:
		h.kept = cmp.Or(kept, &keptCopy{topicCopy: topicCopy{w.Msg, w.Grant}, first: h.tag})
		c.waitingBytes += copyBytes(w.Msg)
	}
	if len(c.held) == cap(c.held) {
		c.held = slices.Grow(c.held, max(1, min(c.waiting.len(), c.room())))
	}
	c.held = append(c.held, h)
}

func (c *Consumer) search(tag Tag) int {
	if len(c.held) == 0 || tag <= c.held[0].tag {
		return 0
	}
	if i := tag - c.held[0].tag; i < Tag(len(c.held)) && c.held[i].tag == tag {
		return int(i)
	}
	i, _ := slices.BinarySearchFunc(c.held, tag, func(h held, tag Tag) int { return cmp.Compare(h.tag, tag) })
	return i
}

// each visits the unsettled deliveries of a span.
func (c *Consumer) each(span Span, visit func(*held)) {
	for i := c.search(max(span.First, c.claimedThrough+1)); i < len(c.held) && c.held[i].tag <= span.Last; i++ {
		if h := &c.held[i]; h.state == unsettled {
			visit(h)
		}
	}
	c.tidy()
}

// tidy drops settled deliveries from the list.
func (c *Consumer) tidy() {
	for len(c.held) > 0 && c.held[0].state == settled {
		c.held[0] = held{}
		c.held, c.holes = c.held[1:], c.holes-1
	}
	if len(c.held) == 0 && cap(c.held) > 16 {
		c.held = nil
	} else if c.holes > 64 && c.holes > len(c.held)/2 {
		c.held, c.holes = slices.DeleteFunc(c.held, func(h held) bool { return h.state == settled }), 0
	}
	c.stir()
}

func (c *Consumer) free(h *held) {
	if h.inUse {
		h.inUse = false
		c.inUse--
	}
}

// forget ends a delivery on this side. The caller tells the link what became of it.
func (c *Consumer) forget(h *held) {
	c.free(h)
	h.state = settled
	c.holes++
	if h.link != nil {
		h.link.out--
	}
	if h.kept != nil && !c.closed {
		c.waitingBytes -= copyBytes(h.kept.msg)
	}
	h.kept = nil
}

func (c *Consumer) traceStep(h *held, kind eventKind) {
	if client := c.client; !c.spec.Browse {
		client.group.trace.step(client.clock(), h.id, kind, client.Name(), h.link.boxOrNil())
	}
}

// Holds reports whether a delivery is still to be settled, or is in a transaction that may roll back.
func (c *Consumer) Holds(tag Tag) bool {
	i := c.search(tag)
	return i < len(c.held) && c.held[i].tag == tag && c.held[i].state != settled
}

// hasClaims reports whether the fate of some delivery is being decided.
func (c *Consumer) hasClaims() bool {
	return slices.ContainsFunc(c.held, func(h held) bool { return h.state == claimed })
}

// Ack consumes deliveries. The removal joins the next commit; a later reply waits for it.
func (c *Consumer) Ack(span Span) {
	c.each(span, func(h *held) {
		c.traceStep(h, settledEvent)
		if c.forget(h); h.link != nil {
			h.link.consume(h.slot)
		}
	})
}

// Received settles nothing, but stops deliveries counting against the prefetch.
func (c *Consumer) Received(span Span) {
	span.First = max(span.First, c.receivedThrough+1)
	if i := c.search(c.receivedThrough + 1); i == len(c.held) || span.First <= c.held[i].tag {
		c.receivedThrough = max(c.receivedThrough, min(span.Last, c.lastTag))
	}
	c.each(span, c.free)
}

// Redelivered counts one more delivery that the client made from its own buffer.
func (c *Consumer) Redelivered(span Span) { c.each(span, func(h *held) { h.repeats++ }) }

// Release returns deliveries to their place in line. If seen, they count as delivered.
func (c *Consumer) Release(span Span, seen bool) {
	c.each(span, func(h *held) { c.giveBack(h, seen, false) })
}

func (c *Consumer) giveBack(h *held, seen, retry bool) {
	kept := h.kept
	if c.forget(h); h.link == nil {
		c.giveBackDirect(h, kept, seen)
		return
	}
	slot := h.slot
	slot.Returned = true
	if slot.Returns += h.repeats; seen {
		slot.Returns++
	}
	c.traceStep(h, returnedEvent)
	h.link.giveBack(returned{slot: slot, retry: retry})
}

// giveBackDirect puts a plain subscriber's message in line again, if it was kept. If not, it is dropped.
func (c *Consumer) giveBackDirect(h *held, kept *keptCopy, seen bool) {
	if c.spec.Browse {
		return
	}
	if kept == nil || c.closed {
		if c.traceStep(h, droppedEvent); !c.closed {
			c.client.dropped.Add(1)
			c.client.writes = append(c.client.writes, func(ch *change) { ch.group.counters.removed[backlog.Slow]++ })
		}
		return
	}
	if kept.returns += h.repeats; seen {
		kept.returns++
	}
	at, _ := slices.BinarySearchFunc(c.released, kept.first, func(other *keptCopy, first Tag) int { return cmp.Compare(other.first, first) })
	c.released = slices.Insert(c.released, at, kept)
	c.waitingBytes += copyBytes(kept.msg)
	c.traceStep(h, returnedEvent)
}

// Nack is a consumer's "this one failed": Reject, unless the box's policy says to retry.
func (c *Consumer) Nack(span Span, cause string) {
	c.each(span, func(h *held) {
		if c.retries(h) {
			c.giveBack(h, true, true)
		} else {
			c.remove(h, backlog.Rejected, cause)
		}
	})
}

func (c *Consumer) retries(h *held) bool {
	g := c.client.group
	g.mu.Lock()
	defer g.unlock()
	return h.link != nil && h.link.box.policy.RetryOnNack
}

// Reject dead-letters deliveries, with the client's cause. Non-persistent ones are discarded.
func (c *Consumer) Reject(span Span, cause string) {
	c.each(span, func(h *held) { c.remove(h, backlog.Rejected, cause) })
}

// Expire treats deliveries as expired, because the client found them so.
func (c *Consumer) Expire(span Span) {
	c.each(span, func(h *held) { c.remove(h, backlog.Expired, "") })
}

// remove discards a delivery by a rule. A dead letter needs the message, so it is read back first.
func (c *Consumer) remove(h *held, reason backlog.Reason, cause string) {
	if h.link == nil {
		c.traceStep(h, droppedEvent)
		c.forget(h)
		return
	}
	client, tag, l, e := c.client, h.tag, h.link, backlog.Entry{Slot: h.slot}
	c.claim(h)
	client.readBack(l.box, e.Pos, func(m *message.Message, err error) {
		if h := &c.held[c.search(tag)]; err != nil {
			c.giveBack(h, true, false)
		} else {
			e.Msg = m
			client.writes = append(client.writes, func(ch *change) { ch.discard(l.box, &e, reason, cause) })
			c.forget(h)
			l.settle(e.Slot)
		}
		c.tidy()
	})
}

func (c *Consumer) claim(h *held) {
	c.free(h)
	h.state = claimed
}

// lookup is a delivered message that has to be read back.
type lookup struct {
	box  *box
	pos  backlog.Position
	then func(*message.Message, error)
}

// readBack gives then a delivered message, or nil if it is no longer stored. The client's later
// sends and replies wait for that. An error also closes the connection.
func (c *Client) readBack(b *box, pos backlog.Position, then func(*message.Message, error)) {
	if c.lookups.push(lookup{b, pos, then}); c.lookups.len() == 1 {
		c.lookUpNext()
	}
}

// lookUpNext does the first in line. One at a time keeps dead letters in order, and memory bounded.
func (c *Client) lookUpNext() {
	g, next := c.group, *c.lookups.first()
	g.host.read(func() {
		page, err := g.readPage(next.box, backlog.Read{Only: []backlog.Position{next.pos}, MaxCount: 1})
		c.later(func() {
			var m *message.Message
			if len(page.Entries) > 0 {
				m = page.Entries[0].Msg
			}
			if next.then(m, err); err != nil {
				c.wire.Close(storeFailed(err))
			}
			if c.lookups.pop(); c.lookups.len() > 0 {
				c.lookUpNext()
			}
		})
	})
}
