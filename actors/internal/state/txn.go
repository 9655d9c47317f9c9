package state

import (
	"sync"

	"actormq/actors/backlog"
	"actormq/actors/internal/errs"
	"actormq/actors/internal/memory"
	"actormq/actors/internal/record"
	"actormq/actors/internal/trace"
	"actormq/internal/base/message"
	"actormq/persistence"
	"actormq/persistence/keys"
)

// Txn is one atomic batch for the store in the making, and what must follow its commit.
// It changes the group's state at once, and is valid only during the call that it is given to.
type Txn struct {
	View
	// Now is its time, in epoch ms.
	Now int64

	batch persistence.Batch
	arena arena

	queues      []touched
	subscribers []*Subscriber // plain ones that it has given copies
	copies      []*Copies     // bursts; and the staged ones, once it is sealed
	shared      sharedChanges
	work        int64 // of its fan-outs; see admission
	messagesIn  int64 // that it has accepted
	due         int64 // the soonest of the messages that it schedules

	afterSubmit, afterCommit []envelope
	then                     []func() // these run once it is submitted, under the lock

	countersChanged bool
	scanned         int  // see admission
	repeated        bool // the last message that it took had been stored before, and so had the routes' copies of that
	needsBarrier    bool // its outcome rests on an earlier batch, which may not be synced yet
	freed           bool // waiting producers may now be able to go on
	drained         bool // the last connection has left
}

// touched is a queue that a Txn adds to or takes from.
type touched struct {
	queue  *Queue
	added  []backlog.Entry
	bytes  int
	tail   backlog.Tail
	review bool // its actor has to look at expiry or limits
	wake   bool // its actor has to hear of what was added, even if it is passive
}

func (g *Group) begin() *Txn { return &Txn{View: View{g}, Now: g.Now()} }

// Writes reports whether the Txn has anything for the store so far.
func (tx *Txn) Writes() bool { return len(tx.batch) > 0 || tx.countersChanged }

// add stores a copy of a message in a queue.
func (tx *Txn) add(q *Queue, from *source, grant *backlog.Grant) {
	m, lane := from.copyIn(q), backlog.LaneOf(message.DefaultPriority)
	switch {
	case !q.policy.Prioritize:
	case grant != nil && grant.Retained: // no newer value may overtake it
		lane = backlog.LaneOf(message.HighestPriority)
	default:
		lane = backlog.LaneOf(m.Priority)
	}
	if q.Kind == record.SharedQueue && grant != nil && !grant.Retained {
		grant = nil // each member has its own, and no QoS 2 handshake here keeps a message from expiring
	}
	totals := &q.totals
	totals.Serial++
	totals.Lanes |= 1 << lane
	// A copy that goes out at QoS 0 is removed only afterwards, and cannot be flagged as a repeat.
	// So it must not outlive a crash, whatever its message was sent as.
	volatile := !m.Persistent || q.Kind == record.SessionQueue && grant != nil && min(m.QoS, grant.QoS) == 0
	e := backlog.Entry{Msg: m, Grant: grant, Arrived: tx.Now, Slot: backlog.Slot{
		Pos: backlog.At(lane, totals.Serial), Size: int32(m.Size()), Volatile: volatile,
	}}
	tx.g.Trace.Made(tx.Now, m.ID, trace.In(q.Identity, e.Pos), "")
	from.refer(tx, &e.Slot)
	tx.count(q, e.Slot, +1)

	t := tx.touch(q)
	t.added, t.bytes = append(t.added, e), t.bytes+e.Footprint()
	t.review = t.review || q.policy.Limited()
	if m.Expires != 0 {
		t.review = t.review || totals.NextExpiry == 0 || m.Expires < totals.NextExpiry
		totals.NextExpiry, q.newExpiry = record.Sooner(totals.NextExpiry, m.Expires), record.Sooner(q.newExpiry, m.Expires)
	}
	key := tx.arena.key(keys.Message, q.ID, uint64(e.Pos))
	tx.arena.reserve(int(e.DiskBytes()) + record.EntryOverheadBytes - keys.MessageKeyBytes)
	if from.failure != nil {
		e.Msg = from.msg
	}
	tx.batch.Put(key, tx.arena.cut(record.AppendEntry(tx.arena, &e, from.failure)))
}

// count enters a message in the totals, or with a sign of -1 takes it out.
func (tx *Txn) count(q *Queue, slot backlog.Slot, sign int64) {
	t, bytes, saved := &q.totals, sign*int64(slot.Size), sign*int64(slot.Saved)
	t.Count, t.Bytes, t.Saved = t.Count+sign, t.Bytes+bytes, t.Saved+saved
	if slot.Volatile {
		t.VolatileCount, t.VolatileBytes, t.VolatileSaved = t.VolatileCount+sign, t.VolatileBytes+bytes, t.VolatileSaved+saved
	}
	tx.g.disk.count(q, bytes, saved)
}

func (tx *Txn) touch(q *Queue) *touched {
	if q.touch == 0 {
		tx.queues = append(tx.queues, touched{queue: q})
		q.touch = int32(len(tx.queues))
	}
	return &tx.queues[q.touch-1]
}

// seal adds the counts that the Txn has moved.
func (tx *Txn) seal() {
	g := tx.g
	g.advisories.publish(tx)
	for i := range tx.queues {
		t := &tx.queues[i]
		q := t.queue
		q.touch, t.tail = 0, q.totals.Tail
		if q.totals.Count == 0 {
			q.forgetBytes(g) // any are left only if a damaged record hid its size
			q.totals.NextExpiry, q.tooOld = 0, false
			q.noteUse(tx)
		}
		if q.saveTotals(tx); t.added != nil {
			t.decideOnWaking(tx)
		}
	}
	if g.idle.tooMany() {
		tx.unloadIdle()
	}
	tx.sealCopies()
	if tx.messagesIn > 0 {
		g.Traffic.MessagesIn.Add(tx.messagesIn)
	}
	tx.noteAlive()
	if tx.shared.seal(tx); tx.countersChanged {
		tx.batch.Put(keys.Of(keys.Group), g.counters.Encode())
	}
	if tx.due != 0 {
		tx.afterCommit = append(tx.afterCommit, envelope{g.scheduler, &Scheduled{Due: tx.due}})
	}
	if tx.freed {
		g.flow.retrySoon()
	}
	g.Memory.SetCatalog(g.catalogBytes())
}

// decideOnWaking leaves an offline session's actor passive, with a deadline if the new messages call for one.
func (t *touched) decideOnWaking(tx *Txn) {
	q := t.queue
	if t.wake = t.review || len(q.links) > 0; !t.wake || q.Kind != record.SessionQueue || q.Ref.Active() {
		return
	}
	wasEmpty := q.totals.Count == int64(len(t.added)) && !q.totals.HasStale
	if t.wake = len(q.links) > 0; !t.wake {
		q.planAfterArrival(tx, wasEmpty)
	} else if wasEmpty {
		q.wokenAt = t.added[0].Pos.Serial()
	}
}

func (tx *Txn) sealCopies() {
	for _, s := range tx.subscribers {
		s.seal(tx)
	}
	tx.subscribers = nil
}

// submit hands the sealed Txn to the store.
func (tx *Txn) submit(done func(error)) {
	g, batch := tx.g, tx.batch
	follows := done != nil || len(tx.afterCommit) > 0 || len(tx.copies) > 0 || tx.work > 0
	for i := range tx.queues {
		follows = follows || tx.queues[i].added != nil
	}
	tx.batch, tx.arena = nil, nil
	g.flow.writingWork += tx.work
	g.Memory.Add(memory.Inbound, tx.work)
	switch {
	case follows && len(batch) > 0:
		g.handle.Submit(batch, func(_ persistence.Index, err error) { tx.committed(done, err) })
	case follows:
		g.handle.Barrier(func(err error) { tx.committed(done, err) })
	case len(batch) > 0:
		g.handle.Submit(batch, nil)
	}
	tx.submitted()
}

// submitted does, still under the lock, what has to come after the batch in the store's order.
func (tx *Txn) submitted() {
	for _, then := range tx.then {
		then()
	}
	if sendAll(tx.afterSubmit); tx.drained {
		tx.g.checkDrained()
	}
}

// committed runs on the store's goroutine, after the sync.
func (tx *Txn) committed(done func(error), err error) {
	defer tx.g.Contain()
	if err == nil {
		tx.announce()
	}
	if tx.work > 0 {
		tx.g.flow.endWork(tx.work)
	}
	if done != nil {
		done(errs.Store(err))
	}
}

// announce tells everyone whom the Txn concerns.
func (tx *Txn) announce() {
	// These go first: they are older than what the same Txn put in a subscriber's overflow.
	tx.sendCopies()
	for i := range tx.queues {
		if t := &tx.queues[i]; t.added != nil {
			t.queue.arrive(t, &tx.g.Memory)
		}
	}
	sendAll(tx.afterCommit)
}

func (tx *Txn) sendCopies() {
	for _, letter := range tx.copies {
		letter.Consumer.Endpoint.Mailbox.Send(letter)
	}
	tx.copies = nil
}

// arrive tells the queue's actor of committed messages. A passive one is activated only if it has to act.
func (q *Queue) arrive(t *touched, account *memory.Account) {
	if (t.wake || q.Ref.Active()) && q.Inbox.put(t, account) {
		q.Ref.Send(&Nudge{})
	}
}

// Inbox passes committed messages to a queue's actor. Past a bound it passes
// only the tail, and the actor finds the rest in the store.
type Inbox struct {
	mu       sync.Mutex
	entries  []backlog.Entry
	bytes    int
	tail     backlog.Tail
	review   bool
	signaled bool
}

// put reports whether the actor has yet to be told that there is something.
func (in *Inbox) put(t *touched, account *memory.Account) (first bool) {
	const mostBytes = 8 << 20
	in.mu.Lock()
	defer in.mu.Unlock()
	switch {
	case in.entries == nil:
		in.entries, in.bytes = t.added, t.bytes
	case in.bytes < mostBytes>>account.Shrink(memory.Ample):
		in.entries, in.bytes = append(in.entries, t.added...), in.bytes+t.bytes
	}
	first = !in.signaled
	in.tail, in.review, in.signaled = t.tail, in.review || t.review, true
	return first
}

// Take empties the inbox. review says that the actor has to look at expiry or limits.
func (in *Inbox) Take() (entries []backlog.Entry, tail backlog.Tail, review bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	entries, tail, review = in.entries, in.tail, in.review
	in.entries, in.bytes, in.review, in.signaled = nil, 0, false, false
	return entries, tail, review
}
