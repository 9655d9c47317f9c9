package kahadb

import (
	"bytes"
	"maps"
	"slices"

	"actormq/internal/base/message"
)

// Destination is a queue or a topic in a store.
type Destination struct {
	message.Destination
	// Messages counts a queue's.
	Messages int

	number        uint32 // a destination that is removed and made again gets a new one
	removed       bool
	subscriptions map[string]*Subscription
	serial        uint32 // of a topic's last message
}

// Subscription is a durable subscription's part in one topic. One with a wildcard has a part in each topic that it matches.
type Subscription struct {
	// Key is CLIENT:NAME, and Info its SubscriptionInfo in OpenWire.
	Key  string
	Info []byte
	At   Place

	owed serials
}

// operation is a send or an acknowledgement, which may be waiting for its transaction.
type operation struct {
	key          messageKey
	at           location
	isAck        bool
	subscription *Subscription // whose acknowledgement it is, in a topic
}

type transaction struct {
	operations []operation
	preparedAt location // 0 until then
}

// replay is the state that a journal's commands build up.
type replay struct {
	journal      *journal
	destinations []*Destination // by number
	byName       [message.TempTopic + 1]map[string]*Destination
	messages     table
	transactions map[string]*transaction
	lastOrder    location
	// checkpoint is nil unless the state began as an index had it.
	checkpoint *checkpoint
}

func newReplay(j *journal) *replay {
	return &replay{journal: j, messages: table{scratch: j.scratch}, transactions: make(map[string]*transaction)}
}

// destination returns the one with this name, making it if need be.
func (r *replay) destination(kind message.DestinationKind, name []byte) *Destination {
	d := r.byName[kind][string(name)]
	if d == nil {
		d = &Destination{Destination: message.Destination{Kind: kind, Name: string(name)}, number: uint32(len(r.destinations))}
		if r.byName[kind] == nil {
			r.byName[kind] = make(map[string]*Destination)
		}
		r.byName[kind][d.Name], r.destinations = d, append(r.destinations, d)
	}
	return d
}

// apply replays a command. Of one that the checkpoint covers, only its part in a transaction is still needed.
func (r *replay) apply(c *command, at, order location) {
	covered := r.checkpoint != nil && order <= r.checkpoint.through
	switch c.kind {
	case addMessage, updateMessage, removeMessage:
		r.applyOperation(c, at, order, covered)
	case prepare:
		if tx := r.transactions[string(c.transaction)]; tx != nil {
			tx.preparedAt = at
		}
	case commit, rollback:
		if tx := r.transactions[string(c.transaction)]; tx != nil && c.kind == commit && !covered {
			r.commit(tx, order)
		}
		delete(r.transactions, string(c.transaction))
	case removeDestination:
		if d := r.byName[c.destinationKind][string(c.destinationName)]; d != nil && !covered {
			d.removed = true
			delete(r.byName[d.Kind], d.Name)
		}
	case subscribe:
		if !covered {
			r.subscribe(r.destination(c.destinationKind, c.destinationName), c, at)
		}
	default:
	}
}

func (r *replay) applyOperation(c *command, at, order location, covered bool) {
	d := r.byName[c.destinationKind][string(c.destinationName)]
	if d == nil && (covered || c.kind == removeMessage) {
		return
	} else if d == nil {
		d = r.destination(c.destinationKind, c.destinationName)
	}
	op := operation{key: keyOf(d.number, c.id), at: at, isAck: c.kind == removeMessage, subscription: d.subscriptions[string(c.subscription)]}
	if covered && !op.isAck {
		r.checkpoint.confirm(&r.messages, op)
	}
	switch {
	case len(c.transaction) > 0:
		tx := r.transactions[string(c.transaction)]
		if tx == nil {
			tx = new(transaction)
			r.transactions[string(c.transaction)] = tx
		}
		tx.operations = append(tx.operations, op)
	case covered:
	case c.kind == updateMessage && r.messages.find(op.key) != 0:
		r.messages.at(r.messages.find(op.key)).at = at
	default:
		r.execute(op, order)
	}
}

func (r *replay) commit(tx *transaction, order location) {
	for _, op := range tx.operations {
		r.execute(op, order)
	}
}

func (r *replay) execute(op operation, order location) {
	d, found := r.destinations[op.key.destination], r.messages.find(op.key)
	switch {
	case op.isAck && found != 0:
		r.acknowledge(d, found, op.subscription)
	case !op.isAck && found == 0: // else it is a repeat, which ActiveMQ ignores too
		r.lastOrder = max(r.lastOrder+1, order)
		r.add(d, entry{key: op.key, at: op.at, order: r.lastOrder}, func(*Subscription) bool { return true })
	}
}

// add enters a message, and reports false for a topic's message that nobody waits for.
func (r *replay) add(d *Destination, e entry, waits func(*Subscription) bool) bool {
	isOwed := d.IsQueue()
	d.serial++
	for _, s := range d.subscriptions {
		if waits(s) {
			s.owed.push(int64(d.serial))
			isOwed = true
		}
	}
	if e.serial = d.serial; isOwed {
		r.messages.add(e)
	}
	return isOwed
}

func (r *replay) acknowledge(d *Destination, found slot, by *Subscription) {
	serial := int64(r.messages.at(found).serial)
	if by != nil {
		by.owed.remove(serial)
	}
	for _, s := range d.subscriptions {
		if s.owed.has(serial) {
			return
		}
	}
	r.messages.remove(found)
}

// subscribe leaves in the table what was owed only to a subscription that goes. That spares a search, and nobody claims it.
func (r *replay) subscribe(d *Destination, c *command, at location) {
	switch s := d.subscriptions[string(c.subscription)]; {
	case c.frame == nil:
		if delete(d.subscriptions, string(c.subscription)); len(d.subscriptions) == 0 {
			d.removed = true
			delete(r.byName[d.Kind], d.Name)
		}
	case s != nil: // ActiveMQ has written it anew, to free an old file
		s.Info, s.At = bytes.Clone(c.frame), r.journal.place(at)
	default:
		s = &Subscription{Info: bytes.Clone(c.frame), At: r.journal.place(at), Key: string(c.subscription)}
		if c.retroactive {
			s.owed = d.allOwed()
		}
		d.addSubscription(s)
	}
}

// allOwed is what a retroactive subscription begins with: all that the topic's others wait for.
func (d *Destination) allOwed() serials {
	var runs serials
	for _, s := range d.subscriptions {
		runs = append(runs, s.owed...)
	}
	return merged(runs)
}

func (d *Destination) addSubscription(s *Subscription) {
	if d.subscriptions == nil {
		d.subscriptions = make(map[string]*Subscription)
	}
	d.subscriptions[s.Key] = s
}

// Subscriptions lists a topic's, by name.
func (d *Destination) Subscriptions() (list []*Subscription) {
	for _, key := range slices.Sorted(maps.Keys(d.subscriptions)) {
		list = append(list, d.subscriptions[key])
	}
	return list
}
