package openwire

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"actormq/actors"
	"actormq/connectors/openwire/codec"
	"actormq/internal/base/host"
	"actormq/internal/base/message"
	"actormq/internal/base/selector"
)

// consumer is a JMS consumer or browser.
type consumer struct {
	*actors.Consumer
	protocol *protocol
	id       codec.ID
	browser  bool
	prefetch int
	// byPolicy, if not 0, replaces a prefetch of usual, which is the client's default.
	byPolicy, usual int
	ledger          ledger
	duplicates      duplicates
	pull            *pull // the one not yet answered

	lastTimeoutMillis   int64 // of a pull
	severalDestinations bool
}

// pull is a request for one message. The client has no timer of its own, and waits for an answer.
type pull struct{ timer host.Timer }

func (p *protocol) addConsumer(info *codec.ConsumerInfo) error {
	key, parts := endpointOf(info.Consumer), info.From.Parts()
	if p.consumers[key] != nil || p.watcher(key) != nil { // a failover client may replay the request
		return nil
	}
	if !slices.ContainsFunc(parts, isNotTemporaryAdvisory) {
		return p.addWatcher(info.Consumer, parts)
	}
	condition, err := selector.Parse(info.Selector, selector.Options{})
	if err != nil {
		return selectorError{err}
	}
	c := &consumer{protocol: p, id: info.Consumer, browser: info.Browser}
	spec := actors.Subscription{
		ID: string(info.Consumer.Append(nil)), Name: info.SubscriptionName, Durable: info.SubscriptionName != "", Browse: info.Browser, Exclusive: info.Exclusive,
		Priority: int(int8(info.Priority)), Retroactive: info.Retroactive, Deliver: c.deliver,
	}
	if c.browser {
		spec.Ended = func(error) { c.sendNothing() }
	}
	c.duplicates.harmless = info.OptimizedAcknowledge
	c.severalDestinations = len(parts) > 1 || parts[0].IsPattern()
	for _, from := range parts {
		spec.Filters = append(spec.Filters, actors.Filter{To: from, Selector: condition, NoLocal: info.NoLocal, QoS: 1})
	}
	if !info.OptimizedAcknowledge { // that would wait for most of its own prefetch before it acknowledged any
		c.byPolicy, c.usual = p.client.PolicyPrefetch(&spec), usualPrefetch(&spec)
	}
	c.prefetch = c.inForce(info.Prefetch)
	spec.Prefetch = c.prefetch
	if c.Consumer, err = p.client.Subscribe(spec); err == nil {
		stored := !c.browser && (spec.Durable || slices.ContainsFunc(parts, message.Destination.IsQueue))
		p.consumers[key], c.ledger = c, ledger{holds: c.Holds, firstSequence: p.firstSequence, stored: stored}
	}
	return err
}

func (c *consumer) deliver(d *actors.Delivery) actors.Answer {
	p := c.protocol
	defer p.export.release()
	dispatch, start := p.export.fill(d, c.messageID(d.Msg), p.dialect), len(p.conn.Out)
	p.lastSequence++
	dispatch.Consumer, dispatch.Message.ID.BrokerSequence = c.id, p.lastSequence
	p.write(dispatch)
	if _, err := codec.FrameSize(p.conn.Out[start:], maxFrameBytes); err != nil { // converting can make a body larger
		p.conn.Retract(start)
		return actors.Skipped
	}
	c.ledger.add(dispatch.Message.ID, d)
	c.endPull()
	return actors.Held
}

// sendNothing ends a browse, or answers a pull.
func (c *consumer) sendNothing() { c.protocol.write(&codec.MessageDispatch{Consumer: c.id}) }

func (c *consumer) setPrefetch(prefetch int32) {
	c.prefetch = c.inForce(prefetch)
	c.SetPrefetch(c.prefetch)
}

// inForce returns the prefetch of a consumer that has asked for this one.
func (c *consumer) inForce(asked int32) int {
	if int(asked) == c.usual && c.byPolicy > 0 {
		return c.byPolicy
	}
	return int(max(0, asked))
}

// usualPrefetch is what the Java client asks for, unless it is told otherwise.
func usualPrefetch(spec *actors.Subscription) int {
	switch {
	case spec.Filters[0].To.IsQueue():
		return 1000
	case spec.Durable:
		return 100
	}
	return math.MaxInt16
}

func (p *protocol) pull(request *codec.MessagePull) {
	c := p.consumers[endpointOf(request.Consumer)]
	if c == nil || c.prefetch > 0 {
		return
	}
	c.endPull()
	c.lastTimeoutMillis = request.TimeoutMillis
	if c.Allow(1); c.browser || request.TimeoutMillis == 0 { // to a browser, nothing means the end
		return
	}
	this := new(pull)
	c.pull = this
	lastCall := func() {
		if c.pull == this {
			c.Drain(func() {
				if c.pull == this {
					c.pull = nil
					c.sendNothing()
				}
			})
		}
	}
	const century = 100 * 365 * 24 * time.Hour // Long.MAX_VALUE is a common timeout, and would overflow
	if wait := min(request.TimeoutMillis, century.Milliseconds()); wait > 0 {
		this.timer = p.conn.AfterFunc(time.Duration(wait)*time.Millisecond, lastCall)
	} else {
		lastCall()
	}
}

func (c *consumer) endPull() {
	if c.pull != nil && c.pull.timer != nil {
		c.pull.timer.Stop()
	}
	c.pull = nil
}

func (p *protocol) removeConsumer(key endpoint, lastDelivered int64) {
	c := p.consumers[key]
	if c == nil {
		p.removeWatchers(func(e endpoint) bool { return e == key })
		return
	}
	delete(p.consumers, key)
	c.endPull()
	c.Close(c.ledger.lastSeen(lastDelivered))
}

// removeEndpoints does what the client leaves to the broker when it closes a session or a connection.
func (p *protocol) removeEndpoints(chosen func(endpoint) bool, lastDelivered int64) {
	for _, key := range keysOf(p.producers, chosen) {
		p.removeProducer(key)
	}
	p.removeWatchers(chosen)
	for _, key := range keysOf(p.consumers, chosen) {
		p.removeConsumer(key, lastDelivered)
	}
}

func keysOf[T any](all map[endpoint]T, chosen func(endpoint) bool) []endpoint {
	keys := slices.DeleteFunc(slices.Collect(maps.Keys(all)), func(e endpoint) bool { return !chosen(e) })
	slices.SortFunc(keys, func(a, b endpoint) int {
		return cmp.Or(cmp.Compare(a.session, b.session), cmp.Compare(a.value, b.value))
	})
	return keys
}

func (p *protocol) unsubscribe(info *codec.RemoveSubscriptionInfo) error {
	if info.ClientID != "" && info.ClientID != p.clientID {
		return fmt.Errorf("%w to delete a subscription of another client id", actors.ErrDenied)
	}
	return p.client.DeleteSubscription(info.Name, false)
}
