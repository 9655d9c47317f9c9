package check

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"actormq/actors"
	"actormq/sim/history"
)

// ledger gathers all that is known of each copy, in each place where it may have been.
type ledger struct {
	// tick is how far a time by the broker's clock may be off: its grain, and the skew between nodes.
	tick     time.Duration
	accounts map[entry]*account
	moves    []entry // those that a copy was moved into, in order
	// stored is when each root is known to have been with the broker, at the latest.
	stored map[*history.Copy]history.Moment
	// withheld are removals of a root before it reached any subscription; republished counts its returns to its topic.
	withheld    map[*history.Copy][]*history.Removal
	republished map[*history.Copy]int
	cancelled   map[*history.Copy]history.Moment // when a root left the schedule, with all the repeats that it had left
	applied     map[*history.Transaction]bool
	places      map[place][]*history.Subscription
	deletions   map[place][]*deletion
	trimmed     map[place]bool // anything was removed there
}

// place is a backlog. A session's holds the messages of several subscriptions.
type place struct{ group, address string }

func placeOf(s *history.Subscription) place { return place{s.Group, s.Address} }

// placesOf adds the sessions of a shared subscription's members, which take its QoS 2 messages over.
func placesOf(s *history.Subscription) []place {
	all := []place{placeOf(s)}
	for _, c := range s.Clients {
		if s.Shared && s.To.Topic != "" && !c.Clean {
			all = append(all, sessionOf(c))
		}
	}
	return all
}

func sessionOf(c *history.Client) place { return place{c.Group, "session://" + c.Name} }

// entry is a root, with all its resends, as one subscription has it.
type entry struct {
	subscription *history.Subscription
	root         *history.Copy
}

func entryOf(d *history.Delivery) entry { return entry{d.Subscription, d.Copy.Root} }

type account struct {
	deliveries       []*history.Delivery
	removals         []*history.Removal
	waiting, movedIn int
}

// deletion is a backlog's end, or a drop, of whose messages the broker knows only the number.
type deletion struct {
	at        history.Moment
	unclaimed int
}

func newLedger(h *history.History) *ledger {
	l := &ledger{
		tick:     time.Millisecond + h.ClockSkew,
		accounts: make(map[entry]*account, len(h.Deliveries)), stored: make(map[*history.Copy]history.Moment, len(h.Copies)),
		withheld: make(map[*history.Copy][]*history.Removal), republished: make(map[*history.Copy]int),
		applied: make(map[*history.Transaction]bool), places: make(map[place][]*history.Subscription),
		deletions: make(map[place][]*deletion), trimmed: make(map[place]bool), cancelled: make(map[*history.Copy]history.Moment),
	}
	for _, s := range h.Subscriptions {
		for _, at := range placesOf(s) {
			l.places[at] = append(l.places[at], s)
		}
	}
	for _, c := range h.Copies {
		if c.Confirmed != 0 {
			l.witness(c, c.Confirmed)
		}
	}
	for _, d := range h.Deliveries {
		if l.witness(d.Copy, d.Seen); d.Tx != nil && d.Tx.Confirmed != 0 {
			l.applied[d.Tx] = true
		}
	}
	if h.Audit != nil {
		l.enterAudit(h.Audit, h.Ended)
	}
	return l
}

// witness notes that the broker had a copy by this time, and so all of its transaction.
func (l *ledger) witness(c *history.Copy, at history.Moment) {
	whole := []*history.Copy{c}
	if c.Tx != nil && (c.Tx.Committed == 0 || c.Tx.Failed != 0) {
		return // it should not have it, and owes it to nobody
	}
	if c.Tx != nil && !l.applied[c.Tx] {
		whole, l.applied[c.Tx] = c.Tx.Copies, true
	}
	for _, c := range whole {
		l.stored[c.Root] = min(cmp.Or(l.stored[c.Root], at), at)
	}
}

func (l *ledger) account(e entry) *account {
	if l.accounts[e] == nil {
		l.accounts[e] = new(account)
	}
	return l.accounts[e]
}

// at returns the subscription whose copy lies at an address, or nil.
func (l *ledger) at(group, address string, c *history.Copy) *history.Subscription {
	all := l.places[place{group, address}]
	if i := slices.IndexFunc(all, func(s *history.Subscription) bool { return s.To.Queue != "" || s.To.Covers(c.To) }); i >= 0 {
		return all[i]
	}
	return nil
}

func (l *ledger) enterAudit(audit *history.Audit, ended history.Moment) {
	for _, stored := range slices.Concat(audit.Waiting, audit.Retained) {
		l.witness(stored.Copy, ended)
		if s := l.at(stored.Group, stored.Address, stored.Copy); s != nil {
			l.account(entry{s, stored.Copy.Root}).waiting++
		}
	}
	for i := range audit.Removals {
		x := &audit.Removals[i]
		from := place{x.Group, x.Address}
		if l.trimmed[from] = true; x.Copy != nil {
			l.enterRemoval(x)
		} else if x.Reason == "deleted" || x.Reason == "over-limit" && slices.ContainsFunc(l.places[from], dropsNewest) {
			l.deletions[from] = append(l.deletions[from], &deletion{x.At + l.tick, x.Count})
		}
	}
}

// dropsNewest reports whether it may drop a message that was never stored. The record of one from MQTT 3.1.1 does not say which copy it was.
func dropsNewest(s *history.Subscription) bool {
	return s.Queued.Limited() || s.Policy.WhenFull == actors.DropNewest
}

func (l *ledger) enterRemoval(x *history.Removal) {
	root := x.Copy.Root
	l.witness(x.Copy, x.At+l.tick)
	if isCancellation(x) {
		l.cancelled[root] = x.At + l.tick
	} else if s := l.at(x.Group, x.Address, root); s != nil {
		a := l.account(entry{s, root})
		a.removals = append(a.removals, x)
	} else if beforeFanOut(root, x.Address) {
		l.withheld[root] = append(l.withheld[root], x)
	}
	if s := l.at(x.Group, x.MovedTo, root); x.MovedTo != "" && s != nil {
		a := l.account(entry{s, root})
		if a.movedIn++; a.movedIn == 1 {
			l.moves = append(l.moves, entry{s, root})
		}
	} else if beforeFanOut(root, x.MovedTo) {
		l.republished[root]++
	}
}

// beforeFanOut reports whether an address is one from which the root's copies are yet to be made: a topic, or its route's source.
func beforeFanOut(root *history.Copy, address string) bool {
	return strings.HasPrefix(address, "topic://") || root.SentTo() != root.To && address == root.SentTo().Address()
}

// entries counts how often the broker may have put the root there.
func (l *ledger) entries(e entry) (count int) {
	if e.subscription.Gets(e.root.Message, e.root.To) {
		count = 1 + e.root.Repeat() + l.republished[e.root]
	}
	if a := l.accounts[e]; a != nil {
		count += a.movedIn
	}
	return count
}

// moved reports whether the root may have come there by another way than its producer's sending.
func (l *ledger) moved(e entry) bool {
	a := l.accounts[e]
	return a != nil && a.movedIn > 0 || l.republished[e.root] > 0
}

// claim takes one message that was sent then from those that went with a deleted backlog.
func (l *ledger) claim(s *history.Subscription, sent history.Moment) (at history.Moment) {
	for _, from := range placesOf(s) {
		for _, d := range l.deletions[from] {
			if d.at > sent && d.unclaimed > 0 {
				d.unclaimed--
				return d.at
			}
		}
	}
	return 0
}

// settled reports whether the broker has promised that the delivery is over.
func (l *ledger) settled(d *history.Delivery) bool {
	if d.Tx != nil {
		return l.applied[d.Tx]
	}
	return d.Acked != 0 && d.Acked < d.Conn.Answered && !retried(d)
}

// retried reports whether the client has refused it, to be given it again.
func retried(d *history.Delivery) bool { return d.Rejected && d.Subscription.Policy.Retries(0, true) }
