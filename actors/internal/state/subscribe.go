package state

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"actormq/actors/backlog"
	"actormq/actors/internal/errs"
	"actormq/actors/internal/record"
	"actormq/actors/internal/routing"
	"actormq/internal/base/message"
)

// maxFilters bounds one session's filters.
const maxFilters = 200_000

// CheckFilter says why the connection may not subscribe with a filter.
func (e *Endpoint) CheckFilter(f record.Filter, shared bool) error {
	// What a member may not read would be lost to the other members, unless the group says that it may be.
	whole := (shared || f.Share != "") && !e.group.Settings().DropDenied
	return e.group.Settings().CheckRead(f.To, e.Login.Access, whole)
}

// Open subscribes the consumer to all that its Spec asks for, or to nothing.
func (c *Consumer) Open(tx *Txn) (err error) {
	e := c.Endpoint
	tx.g.consumersOpened++
	c.place = tx.g.consumersOpened
	switch q := e.Session.Queue(tx.View); {
	case c.Spec.Session && q != nil:
		c.resumeSession(tx, q)
	case c.Spec.Name != "" && e.Login.Bridge != "":
		err = c.openBridge(tx)
	case c.Spec.Name != "":
		err = c.openNamed(tx)
	default:
		err = c.openFilters(tx)
	}
	if err == nil {
		c.number = tx.g.NewID()
		c.adviseAll(tx.View, true)
		e.consumers = append(e.consumers, c)
	}
	return err
}

func (c *Consumer) resumeSession(tx *Txn, q *Queue) {
	c.Subscriber = q.Subscriber
	c.Link(tx, q, record.Filter{})
	c.resumeReplays(q.Subscriber)
	for f := range q.Subscriber.Filters(tx.View) {
		if shared := tx.g.sharedBy(&f); shared != nil && c.Endpoint.CheckFilter(f, true) == nil {
			c.Link(tx, shared, f)
		}
	}
}

func (c *Consumer) openFilters(tx *Txn) error {
	g := tx.g
	if err := c.admitFilters(g); err != nil {
		return err
	}
	for _, f := range c.Spec.Filters {
		if !f.To.IsQueue() {
			c.addFilter(tx, f, c.Spec.Retroactive)
			continue
		}
		if c.queues == nil {
			c.queues = new(queueFilters)
		}
		switch {
		case f.To.IsTemporary():
			c.Link(tx, g.temporaries[f.To].queue, f)
		case g.Settings().IsPattern(f.To):
			c.openPattern(tx, f)
		default:
			c.Link(tx, tx.namedQueue(f.To.Name), f)
		}
		c.linkWildcards(tx, f)
		cost := costOfFilter(&f).onlyInMemory()
		g.charge(cost, +1)
		g.subscribed++
		c.queues.count, c.queues.names = c.queues.count+1, c.queues.names.plus(cost)
	}
	return nil
}

func (c *Consumer) admitFilters(g *Group) error {
	var fresh newDestinations
	var names nameCost
	for _, f := range c.Spec.Filters {
		names = names.plus(costOfFilter(&f).onlyInMemory())
		switch t := g.temporaries[f.To]; {
		case f.To.IsTemporary() && t == nil:
			return fmt.Errorf("%w: %s does not exist, or its connection has ended", errs.ErrNotFound, f.To)
		case f.To.IsTemporary() && t.owner != c.Endpoint:
			return fmt.Errorf("%w: %s belongs to another connection", errs.ErrBadName, f.To)
		case c.Spec.Browse && !f.To.IsQueue():
			return fmt.Errorf("%w: only a queue can be browsed", errs.ErrBadName)
		case f.To.Kind == message.Queue && !g.Settings().IsPattern(f.To) && g.named[f.To.Name] == nil:
			if err := cmp.Or(fresh.add(g, f.To, c.Endpoint.Login.Access), g.limits.roomForRecords(fresh.names)); err != nil {
				return err
			}
		}
	}
	return cmp.Or(g.limits.maySubscribe(len(c.Spec.Filters)+fresh.filters), g.limits.roomForName(names.plus(fresh.names)))
}

func (c *Consumer) openPattern(tx *Txn, f record.Filter) {
	for _, q := range slices.SortedFunc(maps.Values(tx.g.named), func(a, b *Queue) int { return cmp.Compare(a.ID, b.ID) }) {
		if message.Matches(f.To.Name, q.Name) && c.MayRead(q) {
			c.Link(tx, q, f)
		}
	}
	if !c.Spec.Browse {
		p := &queuePattern{c, f}
		tx.g.queuePatterns.Add(f.To.Name, p)
		c.queues.patterns = append(c.queues.patterns, p)
	}
}

// MayRead reports whether its login may read a queue that a pattern has led it to.
func (c *Consumer) MayRead(q *Queue) bool {
	return q.Kind != record.NamedQueue || c.Endpoint.CheckFilter(record.Filter{To: q.Destination()}, false) == nil
}

// Retained says when a new filter is sent the retained messages. The values are MQTT 5's.
type Retained uint8

// The choices.
const (
	RetainedAlways Retained = iota
	RetainedIfNew
	RetainedNever
)

// AddFilter gives a session's consumer a topic filter, or replaces the one with the same To and Share.
func (c *Consumer) AddFilter(tx *Txn, f record.Filter, retained Retained) (err error) {
	g, s := tx.g, c.Subscriber
	isNew := s.find(g, &f) == 0
	switch {
	case s != nil && s.Queue != nil && s.Queue.deleted:
		err = errs.ErrQueueDeleted
	case isNew && s != nil && s.list(g).Len() >= maxFilters:
		err = fmt.Errorf("%w: a session may have %d subscriptions", errs.ErrQuota, maxFilters)
	case isNew:
		filters, cost := 1, s.costOf(&f)
		if f.Share != "" && g.subscriptions[f.Key()] == nil { // its queue has a name and a filter too
			filters, cost = 2, cost.plus(costOfName(f.Key())).plus(costOfFilter(&f))
		}
		err = cmp.Or(g.limits.maySubscribe(filters), g.limits.roomForName(cost))
	}
	if err != nil {
		return err
	}
	if isNew {
		c.advise(g, f, true)
	}
	c.addFilter(tx, f, retained == RetainedAlways || retained == RetainedIfNew && isNew)
	return nil
}

func (c *Consumer) addFilter(tx *Txn, spec record.Filter, retained bool) {
	if c.Subscriber == nil {
		c.Subscriber = &Subscriber{plain: &plain{Consumer: c}, rank: routing.PlainRank | tx.g.NewID(), client: c.Endpoint.Name}
		tx.g.index.AddPlain(c.Subscriber.rank, c.Subscriber)
	}
	if !spec.MQTT && spec.To.Kind == message.Topic && !spec.To.IsPattern() {
		tx.g.noteTopic(spec.To) // so that advisories tell of it
	}
	c.Subscriber.set(tx, spec)
	if shared := tx.g.sharedBy(&spec); shared != nil {
		c.Link(tx, shared, spec)
	}
	c.catchUp(tx, c.Subscriber, spec, retained)
}

// catchUp gives a new filter what came before it, as far as it, or a policy, asks for that.
func (c *Consumer) catchUp(tx *Txn, s *Subscriber, f record.Filter, asked bool) {
	if asked || !f.MQTT && tx.g.Settings().ForTopic(f.To).Retroactive {
		c.replay(tx, s, f)
	}
	if f.MQTT || f.To.Kind != message.Topic {
		return
	}
	for m := range tx.g.latest.recover(tx.g, s, f, asked) {
		if !c.begin(tx, s, f, m) {
			break
		}
	}
	if s.Queue == nil {
		c.beginAdvisories(tx, f)
	}
}

// begin gives a new filter one message that is older than it, and reports whether there may be room for more.
func (c *Consumer) begin(tx *Txn, s *Subscriber, f record.Filter, m *message.Message) bool {
	g, from, size := tx.g, &source{msg: m}, int64(m.Size())
	switch {
	case m.Expired(tx.Now) || routing.Hides(&f, m.To.Name) || !g.Selectors.Matches(f.Selector, m, 1):
	case s.Queue == nil && s.tooSlow(g, from, false), s.Queue != nil && g.limits.roomForCopy(s.Queue, size, size) != nil:
		s.drop(tx, m, backlog.OverLimit)
		return false
	case s.Queue != nil:
		tx.add(s.Queue, from, routing.GrantOf(f))
	default:
		owed := Copy{m, routing.GrantOf(f)}
		s.Owe(g, owed.Bytes())
		c.opening.Push(owed)
	}
	return true
}

// TakeOpening returns the copies that have to go before any that a letter brings. They may not be on disk yet.
func (c *Consumer) TakeOpening(*Txn) []Copy { return c.opening.Take() }

// RemoveFilter undoes AddFilter, and reports whether there was such a filter.
// shared is the link to its shared subscription, if any, for the caller to close.
func (c *Consumer) RemoveFilter(tx *Txn, like record.Filter) (shared *Link, found bool) {
	g, s := tx.g, c.Subscriber
	id := s.find(g, &like)
	if id == 0 {
		return nil, false
	}
	shared = c.linkTo(g.sharedBy(&like))
	c.advise(g, like, false)
	if s.remove(tx, id); s.Queue != nil && s.Queue.policy.Covers(like.To) {
		g.choosePolicy(s.Queue)
	}
	return shared, true
}
