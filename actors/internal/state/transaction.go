package state

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	"actormq/actors/backlog"
	"actormq/actors/internal/errs"
	"actormq/actors/internal/memory"
	"actormq/actors/internal/trace"
	"actormq/internal/base/message"
)

// Transaction is a client's sends and acknowledgements, gathered in memory to be committed as one unit.
// An XA branch may be worked on from several connections, so it is safe for concurrent use, with or without the lock.
type Transaction struct {
	Xid   string // empty for a local one
	group *Group
	// sealed is the replay of a branch that is prepared already. It takes only what that has.
	sealed bool

	mu sync.Mutex
	work
	ended bool
}

// work is what a transaction has gathered.
type work struct {
	sends     []Send
	acks      []Ack
	sequences map[string]uint64 // the highest of each origin's sends
	bytes     int64             // of memory
	err       error
	sender    string // the client that added the last send
}

// Ack is an acknowledgement that waits for its transaction.
type Ack struct {
	Consumer *Consumer // nil if it was prepared in an earlier run
	Tag      uint64    // the consumer's own number for the delivery
	Queue    *Queue    // nil if no queue has the message
	Slot     backlog.Slot
	Nack     *Nack // nil unless the delivery is refused
}

// Nack is what a refusal in a transaction comes to.
type Nack struct {
	Retry bool
	Cause string
	Msg   *message.Message // for the dead letter; it has been read by the time of the commit
}

// NewTransaction returns an empty one.
func (g *Group) NewTransaction(xid string) *Transaction { return &Transaction{Xid: xid, group: g} }

var errTxEnded = fmt.Errorf("%w: the transaction has ended", errs.ErrNotFound)

// AddSends adds the parts of one send. An error also dooms the transaction.
func (t *Transaction) AddSends(sender string, parts []Send, origin string, sequence uint64) error {
	var sends []Send
	for _, s := range parts {
		copies := t.group.forward(&s)
		sends = append(append(sends, s), copies...)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ended {
		return errTxEnded
	}
	if t.sender = sender; t.sealed {
		t.err = errBranchSealed
	}
	for _, s := range sends {
		if t.err = cmp.Or(t.err, s.Err); !t.stage(s.bytes()) {
			return t.err
		}
		t.sends = append(t.sends, s)
	}
	if t.Xid != "" && origin != "" {
		if t.sequences == nil {
			t.sequences = make(map[string]uint64)
		}
		t.sequences[origin] = max(t.sequences[origin], sequence)
	}
	return nil
}

// AddAcks adds acknowledgements, and reports whether it has taken them.
func (t *Transaction) AddAcks(acks []Ack) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.sealed {
		t.err = errBranchSealed
	}
	if t.ended || t.sealed {
		return false
	}
	t.acks = append(t.acks, acks...)
	return true
}

// Stage accounts for more memory that the transaction holds, and reports whether it can still commit.
func (t *Transaction) Stage(bytes int64) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return !t.ended && t.stage(bytes)
}

func (t *Transaction) stage(bytes int64) bool {
	if t.err == nil {
		if t.err = t.group.Memory.Stage(bytes); t.err == nil {
			t.bytes += bytes
		}
	}
	return t.err == nil
}

// Fail dooms the transaction.
func (t *Transaction) Fail(cause error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.err = cmp.Or(t.err, cause)
}

// Ended reports whether it has been committed, prepared or rolled back.
func (t *Transaction) Ended() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.ended
}

// peek returns what it has gathered so far.
func (t *Transaction) peek() work {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.work
}

// end takes what it has gathered. If someone has already, that is the work's error.
func (t *Transaction) end() work {
	t.mu.Lock()
	defer t.mu.Unlock()
	w := t.work
	if t.ended {
		w.err = errTxEnded
	}
	t.work, t.ended = work{}, true
	return w
}

func (w *work) empty() bool { return len(w.sends)+len(w.acks) == 0 && w.err == nil }

// Commit ends a local transaction, and returns the unit that writes it. If done gets an error, it has been rolled back.
func (t *Transaction) Commit(done func(error)) []Send {
	w := t.end()
	return w.unit(0, done, &commitWork{w})
}

// Rollback ends the transaction, and returns the letters that tell its consumers so. An XA branch has to be abandoned too.
func (t *Transaction) Rollback() (letters []*TxEnded) {
	w := t.end()
	if len(w.sends) > 0 {
		t.group.withLock(func() { w.trace(t.group, trace.RolledBack, "") })
	}
	for _, e := range w.release(t.group, false) {
		letters = append(letters, e.letter.(*TxEnded))
	}
	return letters
}

// unit returns the sends, joined, and a last one that carries the rest.
func (w *work) unit(exempt Exemption, done func(error), op Op) []Send {
	unit := append(slices.Clip(w.sends), Send{Err: w.err, Done: done, Options: &Options{Op: op}})
	for i := range unit {
		unit[i].Joined, unit[i].Exempt = i > 0, exempt
	}
	return unit
}

// commitWork writes a transaction's acknowledgements with its sends.
type commitWork struct{ work }

// admit takes off what the transaction consumes. Otherwise one that only moves messages on
// would wait for room that nobody else can make.
func (w *work) admit(a *admission) error {
	for _, ack := range w.acks {
		if q := ack.Queue; q != nil && !q.deleted && ack.Nack == nil {
			if a.freedBytes += int64(ack.Slot.Size); q.policy.LimitsEntry() {
				a.leaves.add(q.ID, 1, int64(ack.Slot.Size))
			}
		}
	}
	return nil
}

func (op *commitWork) accepted(tx *Txn)         { op.commit(tx) }
func (op *commitWork) refused(tx *Txn, _ error) { op.rollBack(tx) }

func (w *work) commit(tx *Txn) {
	for _, ack := range w.acks {
		switch {
		case ack.Queue == nil:
		case ack.Nack == nil:
			ack.Queue.Consume(tx, ack.Slot)
		case !ack.Nack.Retry:
			ack.Queue.Discard(tx, &backlog.Entry{Slot: ack.Slot, Msg: ack.Nack.Msg}, backlog.Rejected, ack.Nack.Cause)
		}
	}
	tx.afterSubmit = append(tx.afterSubmit, w.release(tx.g, true)...)
}

func (w *work) rollBack(tx *Txn) { tx.afterSubmit = append(tx.afterSubmit, w.release(tx.g, false)...) }

// release gives back the work's memory, and returns what tells the holders of its deliveries how it ended.
func (w *work) release(g *Group, committed bool) (letters []envelope) {
	g.Memory.Add(memory.Staged, -w.bytes)
	for rest := w.acks; len(rest) > 0; {
		first, n := rest[0], 1
		for n < len(rest) && rest[n].Consumer == first.Consumer && (first.Consumer != nil || rest[n].Queue == first.Queue) {
			n++
		}
		if first.Consumer != nil {
			letters = append(letters, envelope{first.Consumer.Endpoint.Mailbox, &TxEnded{Acks: rest[:n], Committed: committed}})
		} else {
			unpin := &Unpin{Queue: first.Queue, Committed: committed}
			for _, ack := range rest[:n] {
				unpin.Slots = append(unpin.Slots, ack.Slot)
			}
			letters = append(letters, envelope{first.Queue.Ref, unpin})
		}
		rest = rest[n:]
	}
	return letters
}
