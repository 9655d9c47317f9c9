package stomp

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"actormq/actors"
	"actormq/connectors/conn"
	"actormq/internal/base/selector"
)

type ackMode uint8

const (
	autoAck ackMode = iota
	cumulativeAck
	individualAck
)

var ackModes = map[string]ackMode{"": autoAck, "auto": autoAck, "client": cumulativeAck, "client-individual": individualAck}

// ActiveMQ's defaults for activemq.prefetchSize.
const (
	queuePrefetch   = 1000
	browserPrefetch = 500
	durablePrefetch = 100
	topicPrefetch   = 32767
)

type subscription struct {
	consumer    *actors.Consumer
	id          string // empty if a STOMP 1.0 client gave none
	destination string // as the client wrote it, in STOMP 1.0 and for a browser
	number      uint64 // unique in the connection, unlike an id that is used again
	mode        ackMode
	browser     bool
	unacked     unacked // before STOMP 1.2
}

// key is what the client knows the subscription by.
func (s *subscription) key() string { return cmp.Or(s.id, s.destination) }

func (p *protocol) subscribe(f *frame) (err error) {
	if !p.conn.Settled() {
		return conn.ErrUnsettled
	}
	destination, err := f.require("destination")
	if err != nil {
		return err
	}
	s := &subscription{number: p.lastNumber + 1, browser: isTrue(f.get("browser"))}
	if p.version == v10 || s.browser {
		s.destination = strings.Clone(destination)
	}
	if p.version > v10 || f.get("id") != "" {
		if s.id, err = f.id("id"); err != nil {
			return err
		}
	}
	if p.subscriptions[s.key()] != nil {
		return fmt.Errorf("the subscription %q exists already", s.key())
	}
	var known bool
	if s.mode, known = ackModes[f.get("ack")]; !known {
		return errors.New("ack is not auto, client or client-individual")
	}
	spec, err := p.readSubscription(f, destination)
	if err != nil {
		return err
	}
	spec.Deliver = func(d *actors.Delivery) actors.Answer { return p.deliver(s, d) }
	if s.browser {
		spec.Ended = func(err error) { p.endBrowse(s, err) }
	}
	if s.consumer, err = p.client.Subscribe(spec); err != nil {
		return err
	}
	if p.subscriptions == nil {
		p.subscriptions, p.numbered = make(map[string]*subscription), make(map[uint64]*subscription)
	}
	p.subscriptions[s.key()], p.numbered[s.number], p.lastNumber = s, s, s.number
	return nil
}

// readSubscription reads a SUBSCRIBE's destinations and ActiveMQ's headers.
func (p *protocol) readSubscription(f *frame, destination string) (spec actors.Subscription, err error) {
	first, rest, err := p.names.parseList(p.client, destination)
	if err != nil {
		return spec, err
	}
	filter := actors.Filter{To: first, NoLocal: isTrue(cmp.Or(f.get("activemq.noLocal"), f.get("no-local")))}
	if filter.Selector, err = selector.Parse(strings.Clone(f.get("selector")), selector.Options{ConvertStrings: true}); err != nil {
		return spec, fmt.Errorf("%w: %w", actors.ErrBadSelector, err)
	}
	spec = actors.Subscription{
		Filters: []actors.Filter{filter}, Browse: isTrue(f.get("browser")),
		Exclusive: isTrue(f.get("activemq.exclusive")), Retroactive: isTrue(f.get("activemq.retroactive")),
	}
	for _, filter.To = range rest {
		spec.Filters = append(spec.Filters, filter)
	}
	// Without a client id nobody could come back for a durable subscription. ActiveMQ accepts one, so it is a plain one here.
	if name := durableName(f); name != "" && first.IsQueue() {
		return spec, errors.New("a durable subscription needs a topic")
	} else if name != "" && p.hasClientID {
		spec.Name, spec.Durable = strings.Clone(name), true
	}
	switch {
	case spec.Browse:
		spec.Prefetch = browserPrefetch
	case first.IsQueue():
		spec.Prefetch = queuePrefetch
	case spec.Durable:
		spec.Prefetch = durablePrefetch
	default:
		spec.Prefetch = topicPrefetch
	}
	spec.Prefetch = cmp.Or(p.client.PolicyPrefetch(&spec), spec.Prefetch)
	err = errors.Join(f.readInt("activemq.prefetchSize", &spec.Prefetch), f.readInt("activemq.priority", &spec.Priority))
	spec.Prefetch = max(spec.Prefetch, 1) // STOMP has no way to pull
	return spec, err
}

// durableName also knows the misspelling that ActiveMQ has always accepted.
func durableName(f *frame) string {
	return cmp.Or(f.get("activemq.subscriptionName"), f.get("activemq.subcriptionName"))
}

// readInt leaves n as it is if there is no such header.
func (f *frame) readInt(name string, n *int) error {
	text, ok := f.lookup(name)
	if !ok {
		return nil
	}
	value, err := header{name, text}.number(32)
	*n = int(value)
	return err
}

func (p *protocol) deliver(s *subscription, d *actors.Delivery) actors.Answer {
	if p.leaving {
		return actors.NotNow
	}
	if p.writeMessage(s, d); s.mode == autoAck || s.browser {
		return actors.Consumed
	}
	if p.version < v12 {
		s.unacked.add(d.Msg.PublicID(), d.Tag)
	}
	return actors.Held
}

func (p *protocol) endBrowse(s *subscription, err error) {
	if err != nil {
		p.conn.Close(err)
		return
	}
	e := startFrame(p.conn.Out, p.version, "MESSAGE")
	e.header("destination", s.destination)
	e.header("message-id", "0")
	e.optional("subscription", s.id)
	e.header("browser", "end")
	p.conn.Out = e.end(nil)
}

// unsubscribe detaches. Given a durable subscription's name, it also deletes that.
func (p *protocol) unsubscribe(f *frame) error {
	if !p.conn.Settled() {
		return conn.ErrUnsettled
	}
	id, name := f.get("id"), durableName(f)
	var ending []*subscription
	if s := p.subscriptions[id]; s != nil {
		ending = append(ending, s)
	} else if destination := f.get("destination"); id == "" && destination != "" && p.version == v10 {
		ending = slices.DeleteFunc(p.inOrder(), func(s *subscription) bool { return s.destination != destination })
	}
	for _, s := range ending {
		s.consumer.Close(actors.AllSeen)
		delete(p.subscriptions, s.key())
		delete(p.numbered, s.number)
	}
	switch {
	case name != "" && p.hasClientID:
		return p.client.DeleteSubscription(name, false)
	case len(ending) > 0 || name != "":
		return nil
	case id == "":
		return errors.New("UNSUBSCRIBE needs the id of a subscription")
	}
	return fmt.Errorf("there is no subscription %q", id)
}

// inOrder lists the subscriptions, the oldest first.
func (p *protocol) inOrder() []*subscription {
	return slices.SortedFunc(maps.Values(p.numbered), func(a, b *subscription) int { return cmp.Compare(a.number, b.number) })
}
