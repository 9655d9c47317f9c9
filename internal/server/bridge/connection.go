package bridge

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"actormq/actors"
	"actormq/actors/mail"
	"actormq/internal/base/host"
	"actormq/internal/base/message"
	"actormq/internal/server/bridge/link"
	"actormq/internal/server/config"
)

// calmSpell is how long a link must last, with nothing to carry, to have proved itself.
const calmSpell = 10 * time.Second

// connection is the actor of one try at bridging: a client of the group, and a link. They end together, at any failure
// of either, and whatever is unsettled returns to its place on both sides. The successor of a failed incarnation has only to close it.
type connection struct {
	bridge *bridge
	plan   *plan
	group  *actors.Group
	ref    *mail.Ref

	client *actors.Client
	link   link.Link
	memo   memo
	marks  marker
	calm   host.Timer
	outbound
	receipts []link.Receipt
	doubts   doubts

	// wary says that the last connection got nowhere. One message at a time is then sent, until one is settled.
	wary, worked      bool
	started, reported bool
	cause             error // nil until it is closed
}

// memo is what a bridge stores of its remote side.
type memo struct {
	// ID sets it apart from the bridges of the same name on other brokers.
	ID         string           `json:"id"`
	Subscribed map[string]uint8 `json:"subscribed,omitempty"` // with their QoS
	// Strays may have been subscribed to, by a link that did not open.
	Strays []string `json:"strays,omitempty"`
}

func (c *connection) later(work func()) { c.ref.Send(&call{work: work}) }

// Start implements mail.Behavior.
func (c *connection) Start() {
	if c.started {
		c.Close(fmt.Errorf("%w: the bridge's actor failed", actors.ErrInternal))
		return
	}
	c.started = true
	login := actors.Login{
		Protocol: link.GroupProtocol, Transport: string(c.plan.kind), Address: c.plan.URL.Redacted(), Access: accessOf(c.plan, c.group),
		ConnectionID: actors.BridgePrefix + c.plan.Name, Bridge: c.plan.Name, StopAtRefusal: true,
	}
	client, err := c.group.Connect(c.ref, c, login, func(_ actors.Welcome, err error) {
		if err == nil {
			err = c.prepare()
		}
		c.closeOn(err)
	})
	c.client = client
	c.closeOn(err)
}

// prepare opens the link, once all that it may leave on the remote side is on record.
func (c *connection) prepare() error {
	if c.plan.kind == config.ToGroup || c.plan.kind == config.ToHTTP {
		c.open()
		return nil
	}
	stored, err := c.client.Memo()
	if err != nil {
		return err
	}
	_ = json.Unmarshal([]byte(stored), &c.memo) // a new bridge has none
	const idLength = 8
	c.memo.ID = cmp.Or(c.memo.ID, strings.ToLower(rand.Text()[:idLength]))
	c.memo.Strays = slices.Compact(slices.Sorted(slices.Values(append(c.memo.Strays, link.Subscriptions(c.plan.in)...))))
	return c.remember(c.open)
}

// remember stores the memo, and goes on once it is on disk. In a cluster that also shows that this node still leads.
func (c *connection) remember(then func()) error {
	if c.memo.ID != "" {
		text, _ := json.Marshal(c.memo) // strings cannot fail
		if err := c.client.SetMemo(string(text)); err != nil {
			return err
		}
	}
	c.client.AfterAcks(then)
	return nil
}

func (c *connection) open() {
	b := c.bridge
	c.marks = markerOf(b.group, c.plan, c.memo.ID)
	c.link = link.Open(link.Options{
		Events: (*events)(c), Group: b.group, Bridge: &c.plan.Bridge, In: c.plan.in, Subscribed: c.memo.Subscribed, Strays: c.memo.Strays,
		ClientID: cmp.Or(c.plan.ClientID, "actormq-"+b.group+"-"+b.name+"-"+c.memo.ID), Serve: b.runner.Serve,
	})
}

func (c *connection) opened(o link.Opening) {
	if !o.Untried || !c.wary {
		c.bridge.record.setState(Up, c.bridge.now())
	}
	c.calm = c.bridge.runner.Host.AfterFunc(calmSpell, func() {
		c.later(func() {
			if c.cause == nil && (len(c.inFlight) == 0 || !o.Untried) {
				c.proved()
			}
		})
	})
	c.memo.Subscribed, c.memo.Strays = map[string]uint8{}, link.Subscriptions(c.plan.in)
	for _, m := range c.plan.in {
		c.memo.Subscribed[m.Remote.Name] = m.QoS
	}
	c.closeOn(c.remember(func() { c.closeOn(c.consume(o)) }))
}

// proved notes that the link works.
func (c *connection) proved() {
	if c.worked {
		return
	}
	if c.worked = true; c.wary {
		c.bridge.log.Info("a bridge is up again")
	}
	c.wary = false
	c.bridge.record.setState(Up, c.bridge.now())
}

// The link's reports, as letters.
type (
	events  connection
	settled struct {
		mail.Stamp
		tag     uint64
		refusal error
	}
	received struct {
		mail.Stamp
		msg     *message.Message
		receipt link.Receipt
	}
)

func (e *events) Opened(o link.Opening) {
	c := (*connection)(e)
	c.later(func() {
		if c.cause == nil {
			c.opened(o)
		}
	})
}

func (e *events) Settled(tag uint64, refusal error) { e.ref.Send(&settled{tag: tag, refusal: refusal}) }

func (e *events) Received(m *message.Message, r link.Receipt) {
	e.ref.Send(&received{msg: m, receipt: r})
}

func (e *events) Ended(cause error) {
	c := (*connection)(e)
	c.later(func() {
		if c.cause == nil {
			c.blame(cause)
			c.Close(cmp.Or(cause, link.ErrHungUp))
		}
	})
}

// Receive implements mail.Behavior.
func (c *connection) Receive(letter mail.Letter) {
	switch m := letter.(type) {
	case *call:
		m.work()
	case *settled:
		c.answered(m.tag, m.refusal)
	case *received:
		c.publish(m.msg, m.receipt)
	default:
		if c.client != nil {
			c.client.Receive(letter)
		}
	}
}

// Flush implements mail.Behavior.
func (c *connection) Flush() {
	if c.client != nil {
		c.forgetSettled()
		c.client.Flush()
	}
	if c.cause == nil {
		c.passOn()
		return
	}
	if c.client != nil && !c.client.Gone() {
		return
	}
	if b := c.bridge; !c.reported {
		c.reported = true
		cause, worked, doubts := c.cause, c.worked, c.doubts
		b.later(func() {
			b.doubts = doubts
			b.ended(cause, worked)
		})
	}
	c.ref.Passivate()
}

// passOn gives the link what this run of letters has gathered for it.
func (c *connection) passOn() {
	if len(c.gathered) > 0 {
		c.link.Send(c.gathered)
		c.gathered = nil
	}
	if len(c.receipts) > 0 {
		c.link.Confirm(c.receipts)
		c.receipts = nil
	}
	c.bridge.record.inFlight.Store(int64(len(c.inFlight)))
}

func (c *connection) closeOn(err error) {
	if err != nil {
		c.Close(err)
	}
}

// Close implements actors.Wire. An outage does not count among a message's deliveries.
func (c *connection) Close(cause error) {
	if c.cause != nil {
		return
	}
	c.cause = cause
	c.settleUnanswered()
	c.gathered, c.inFlight = nil, nil
	if c.calm != nil {
		c.calm.Stop()
	}
	if c.link != nil {
		c.passOn()
		c.link.Close()
	}
	for _, consumer := range c.consumers {
		consumer.Close(0)
	}
	if c.client != nil {
		c.client.Close(cause)
	}
	c.later(func() {}) // this may run at the end of a flush
}
