package kahadb

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"maps"
	"path/filepath"
	"slices"

	"actormq/internal/base/message"
)

// Store is what one KahaDB holds.
type Store struct {
	Dir string
	// Files counts those of its journal, and UsedIndex says that the replay began at the index's checkpoint.
	Files     int
	UsedIndex bool
	// Destinations are its queues and topics, by name.
	Destinations []*Destination
	// Branches are the prepared XA branches. In an mKahaDB, one branch may have a part in several stores.
	Branches []*Branch

	replay *replay
	order  []slot
	held   map[claimKey]*Branch
}

// Branch is a prepared XA branch. What it has acknowledged is among the store's messages.
type Branch struct {
	Xid
	sends []location
}

type claimKey struct {
	message      messageKey
	subscription *Subscription
}

// Message is a stored message. It is valid until the next is read.
type Message struct {
	At       Place
	Location Location
	In       message.Destination
	// Frame is the message in OpenWire.
	Frame []byte
	// Prioritized says that its destination delivered by priority.
	Prioritized bool
	// Claims are one for a queue's message, and one for each subscription that waits for a topic's.
	Claims []Claim
}

// Location is where a store can read a message again.
type Location struct{ at location }

// Claim is a copy of a message that has yet to be consumed.
type Claim struct {
	Subscription *Subscription // nil in a queue
	// HeldBy is the prepared branch that has acknowledged it, or nil.
	HeldBy *Branch
}

// readStore replays a journal, with the index in indexDir unless that is "". decided are the transactions that mKahaDB chose to commit.
func readStore(j *journal, indexDir string, decided map[string]bool, findings *Findings) (*Store, error) {
	var x *index
	var indexErr error
	if indexDir != "" {
		if x, indexErr = openIndex(indexDir); x != nil {
			defer x.close()
		}
	}
	var whole *attempt
	if x == nil || j.isComplete() {
		if whole = replayAlone(j); whole.err != nil {
			return nil, whole.err
		}
	}
	chosen := whole
	if x != nil && (whole == nil || len(whole.findings.Damage) > 0 || whole.last < x.lastUpdate) {
		if chosen = replayFrom(x, j); errors.Is(chosen.err, errBadIndex) {
			indexErr, x, chosen = chosen.err, nil, replayAlone(j)
		}
	} else if x != nil {
		chosen.addEmptyQueues(x)
	}
	if chosen.err != nil {
		return nil, chosen.err
	}
	if findings.add(&chosen.findings); x == nil {
		noteNoIndex(j, indexDir, indexErr, findings)
	}
	return chosen.finish(decided), nil
}

func noteNoIndex(j *journal, indexDir string, why error, findings *Findings) {
	what := fmt.Sprintf("%s %v", filepath.Join(indexDir, indexName+".data"), why)
	switch {
	case why == nil:
		what = "the index of " + j.dir + " was not used"
	case errors.Is(why, fs.ErrNotExist):
		what = j.dir + " has no index (--index names one that is kept elsewhere)"
	case errors.As(why, new(*fs.PathError)):
		what = why.Error()
	}
	risk := ""
	if gaps := j.gaps(); gaps > 0 {
		risk = fmt.Sprintf(" ActiveMQ has collected %d files from within it, so a queue or a subscription that was deleted may be back.", gaps)
	}
	findings.Note("%s. The journal was replayed alone, which knows nothing of queues that have long been empty.%s", what, risk)
}

// attempt is one way to replay a store.
type attempt struct {
	*replay
	findings Findings
	last     location
	err      error
}

func (a *attempt) scan() *scanner {
	s := &scanner{journal: a.journal, findings: &a.findings, visit: a.apply}
	a.err = s.scan()
	a.last = s.last
	return s
}

func replayAlone(j *journal) *attempt {
	j.fillGaps()
	a := &attempt{replay: newReplay(j)}
	a.scan()
	return a
}

func replayFrom(x *index, j *journal) *attempt {
	a := &attempt{replay: newReplay(j)}
	if a.err = x.restore(a.replay); a.err != nil {
		return a
	}
	a.lastOrder = x.lastUpdate
	if s := a.scan(); a.err == nil {
		a.err = x.checkAgainst(a.replay, s)
	}
	// Compaction drops rollbacks, so the journal can show a branch as prepared that is long over.
	maps.DeleteFunc(a.transactions, func(_ string, tx *transaction) bool {
		return tx.preparedAt <= x.lastUpdate && (x.firstOpen == 0 || tx.preparedAt < x.firstOpen)
	})
	return a
}

// addEmptyQueues takes from the index the queues that no command names.
func (r *replay) addEmptyQueues(x *index) {
	removed := make(map[message.Destination]bool)
	for _, d := range r.destinations {
		if d.removed {
			removed[d.Destination] = !x.isClean // perhaps since the index was written
		}
	}
	for _, d := range x.destinations {
		if d.Kind == message.Queue && !removed[d.Destination] {
			r.destination(d.Kind, []byte(d.Name))
		}
	}
}

// finish ends the transactions as ActiveMQ would at its next start.
func (r *replay) finish(decided map[string]bool) *Store {
	s := &Store{Dir: r.journal.dir, Files: len(r.journal.files), UsedIndex: r.checkpoint != nil, replay: r, held: make(map[claimKey]*Branch)}
	byAge := func(a, b string) int { return cmp.Compare(r.transactions[a].preparedAt, r.transactions[b].preparedAt) }
	for _, key := range slices.SortedFunc(maps.Keys(r.transactions), byAge) {
		tx := r.transactions[key]
		switch xid, isXA := xidOf(key); {
		case tx.preparedAt == 0 || !isXA:
		case xid.Format != localFormat:
			s.addBranch(xid, tx)
		case decided[key]:
			r.commit(tx, r.lastOrder)
		}
	}
	for _, e := range r.messages.all {
		r.destinations[e.key.destination].Messages++
	}
	for _, d := range r.destinations {
		if !d.removed && !d.IsTemporary() {
			s.Destinations = append(s.Destinations, d)
		}
	}
	slices.SortFunc(s.Destinations, func(a, b *Destination) int { return cmp.Compare(a.String(), b.String()) })
	s.order, r.transactions, r.checkpoint = r.messages.inOrder(), nil, nil
	return s
}

func (s *Store) addBranch(xid Xid, tx *transaction) {
	b := &Branch{Xid: xid}
	for _, op := range tx.operations {
		if claim := (claimKey{op.key, op.subscription}); !op.isAck {
			b.sends = append(b.sends, op.at)
		} else if s.held[claim] == nil { // a client acknowledges it again in each later branch, until the first has ended
			s.held[claim] = b
		}
	}
	s.Branches = append(s.Branches, b)
}

// Len is how many messages Messages yields, at most.
func (s *Store) Len() int { return len(s.order) }

// Messages yields those that are committed and not acknowledged, each destination's in the order of their arrival.
func (s *Store) Messages() iter.Seq2[*Message, error] {
	return func(yield func(*Message, error) bool) {
		defer s.replay.journal.release()
		var m Message
		subscriptions := make(map[*Destination][]*Subscription)
		for _, d := range s.Destinations {
			if subscriptions[d] = d.Subscriptions(); d.IsQueue() {
				subscriptions[d] = []*Subscription{nil}
			}
		}
		for _, number := range s.order {
			e := s.replay.messages.at(number)
			m.Claims = m.Claims[:0]
			for _, sub := range subscriptions[s.replay.destinations[e.key.destination]] {
				if sub == nil || sub.owed.has(int64(e.serial)) {
					m.Claims = append(m.Claims, Claim{sub, s.held[claimKey{e.key, sub}]})
				}
			}
			if len(m.Claims) > 0 && !yield(&m, s.replay.journal.readMessage(e.at, &m)) {
				return
			}
		}
	}
}

// Sends yields what one of the store's branches would send. They have no claims.
func (s *Store) Sends(b *Branch) iter.Seq2[*Message, error] {
	return func(yield func(*Message, error) bool) {
		defer s.replay.journal.release()
		var m Message
		for _, at := range b.sends {
			if !yield(&m, s.replay.journal.readMessage(at, &m)) {
				return
			}
		}
	}
}

// Reread returns a message that Messages has yielded, without its claims.
func (s *Store) Reread(l Location) (*Message, error) {
	defer s.replay.journal.release()
	m := new(Message)
	return m, s.replay.journal.readMessage(l.at, m)
}

// readMessage fills in all but the claims. The record has been read before, so any error is the disk's.
func (j *journal) readMessage(at location, m *Message) error {
	var c command
	m.At, m.Location = j.place(at), Location{at}
	if err := j.commandAt(at, &c); err != nil {
		return fmt.Errorf("%s: %w", m.At, err)
	}
	if m.Frame, m.Prioritized = c.frame, c.prioritized; m.In.Kind != c.destinationKind || m.In.Name != string(c.destinationName) {
		m.In = c.destination()
	}
	return nil
}

// readOutcomes reads mKahaDB's own journal, in which a prepare says that a transaction is to be committed in all its stores, and a commit that it has been.
func readOutcomes(j *journal, decided map[string]bool, findings *Findings) error {
	s := scanner{journal: j, findings: findings, visit: func(c *command, _, _ location) {
		if c.kind == prepare {
			decided[string(c.transaction)] = true
		} else {
			delete(decided, string(c.transaction))
		}
	}}
	return s.scan()
}
