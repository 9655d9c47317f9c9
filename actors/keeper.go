package actors

import (
	"actormq/actors/backlog"
	"actormq/actors/mail"
	"actormq/internal/message"
	"actormq/internal/pack"
	"actormq/persistence/keys"
)

// poisonStrikes is how many panics in a row one message may cause before it is dead-lettered.
const poisonStrikes = 3

// keeper is the actor of a queue or a subscription, and the part of a session's
// that keeps its box. It is a shell around a Backlog.
//
// A successor starts from the store. It hands out nothing until every consumer
// has said what it holds, so a failure neither repeats nor reorders a delivery.
type keeper struct {
	group   *Group
	box     *box
	backlog *backlog.Backlog
	policy  *Policy

	consumers map[*link]*backlog.Consumer // nil for one that has closed
	links     map[*backlog.Consumer]*link
	awaited   map[*link]bool
	tasks     map[*backlog.Job]*task
	chores    chores
}

// Start implements mail.Behavior.
func (k *keeper) Start() {
	g, b := k.group, k.box
	g.mu.Lock()
	defer g.mu.Unlock()
	k.backlog = backlog.New(b.totals.Tail, b.progress, b.totals.count == 0 && !b.totals.hasStale)
	k.backlog.Rules.StaleThrough = b.staleThrough
	if b.strikes >= poisonStrikes {
		k.backlog.Rules.Poisoned = b.suspect
	}
	for pos := range b.pinned {
		k.backlog.Hold(nil, pos, 0)
	}
	k.consumers, k.links = make(map[*link]*backlog.Consumer), make(map[*backlog.Consumer]*link)
	for _, l := range b.links {
		if k.awaited == nil {
			k.awaited = make(map[*link]bool)
		}
		k.awaited[l] = true
		l.consumer.client.ref.Send(&reattach{link: l, keeper: k})
	}
	k.policy, k.chores.due = b.policy, true
	g.store.Barrier(k.saved) // the predecessor's writes
}

func (k *keeper) saved(err error) {
	if err == nil {
		k.box.ref.Send(&resume{actor: k, work: k.backlog.Saved})
	}
}

// Receive implements mail.Behavior.
func (k *keeper) Receive(letter mail.Letter) {
	switch m := letter.(type) {
	case *report:
		k.report(m)
	case *attach:
		k.attach(m)
	case *resume:
		if m.actor == k {
			m.work()
		}
	case *review:
		k.chores.due = true
	case *unpin:
		if m.box == k.box {
			k.unpin(m)
		}
	case *task:
		k.takeInbox() // the pass covers all that was committed before it was asked for
		k.begin(m)
	case *retire:
		k.stop()
		k.box.ref.Retire()
	}
}

// stop lets go of a box that has been deleted.
func (k *keeper) stop() {
	k.abandon(errBoxDeleted)
	k.box.alarm.clear()
	k.account(0)
}

// account enters the size of the box's windows in the group's total.
func (k *keeper) account(bytes int64) {
	if b := k.box; bytes != b.windowBytes {
		k.group.windowBytes.Add(bytes - b.windowBytes)
		b.windowBytes = bytes
	}
}

// frugal reports whether the group's boxes have filled its memory quota, and must keep less at hand.
func (g *Group) frugal() bool { return g.windowBytes.Load() > g.memoryQuota() }

func (k *keeper) attach(m *attach) {
	l := m.link
	if _, known := k.consumers[l]; known || l.box != k.box || k.awaited[l] && m.answers != k {
		return
	}
	delete(k.awaited, l)
	var c *backlog.Consumer
	if !m.closed {
		spec := &l.consumer.spec
		c = &backlog.Consumer{ID: l.serial, Exclusive: spec.Exclusive, Priority: spec.Priority, Browser: spec.Browse, Sent: m.sent}
		if k.group.broker.DebugFaults {
			c.Filter = faultyFilter{l.filter}
		} else if l.filter.Selector != nil {
			c.Filter = l.filter.Selector
		}
		k.backlog.Attach(c)
		k.links[c] = l
		if m.browsed != 0 {
			c.ResumeBrowse(m.browsed)
		}
	}
	k.consumers[l] = c
	for _, held := range m.held {
		k.backlog.Hold(c, held.pos, held.group)
	}
}

func (k *keeper) report(m *report) {
	c, known := k.consumers[m.link]
	finished := m.detach && len(m.keep) == 0
	if !known { // it is for a predecessor; the answer to our reattach will cover it
		if finished {
			delete(k.awaited, m.link)
		}
		return
	}
	for _, pos := range m.settled {
		k.backlog.Settle(pos)
	}
	var exhausted []uint64
	for _, r := range m.returned {
		var notBefore int64
		if k.exhausts(r.slot) {
			exhausted = append(exhausted, r.slot.Pos.Serial())
		} else if r.retry {
			notBefore = k.group.now() + k.policy.retryDelay(int(r.slot.Returns)).Milliseconds()
		}
		k.backlog.Return(c, r.slot, notBefore)
	}
	k.giveUpOn(exhausted)
	switch {
	case c == nil:
	case m.detach:
		k.backlog.Detach(c, m.keep)
		delete(k.links, c)
		k.consumers[m.link] = nil
	case !m.draining || m.drain || c.Draining(): // else the credit crossed the drain's end
		c.Grant(m.credit, m.draining)
	}
	if finished {
		delete(k.consumers, m.link)
	}
}

func (k *keeper) unpin(m *unpin) {
	for _, slot := range m.slots {
		if m.committed {
			k.backlog.Settle(slot.Pos)
		} else {
			slot.Returns++
			k.backlog.Return(nil, slot, 0)
		}
	}
}

func (k *keeper) takeInbox() {
	entries, tail, needsReview := k.box.inbox.take()
	for _, e := range entries {
		k.backlog.Arrive(e)
	}
	k.backlog.Extend(tail)
	k.chores.due = k.chores.due || needsReview
}

// Flush implements mail.Behavior. It is the only place where the Backlog's effects happen.
func (k *keeper) Flush() {
	b := k.box
	k.backlog.Rules.Frugal = k.group.frugal()
	k.takeInbox()
	if len(k.awaited) > 0 {
		return
	}
	if k.chores.due {
		k.review()
	}
	effects := k.backlog.Step(k.group.now())
	if len(effects.Removals) > 0 || len(effects.Returns) > 0 || effects.Progress != nil {
		k.store(&effects)
	}
	k.account(k.backlog.Bytes())
	b.out.Store(int64(k.backlog.Out()))
	for _, h := range effects.Handovers {
		l := k.links[h.To]
		l.consumer.client.ref.Send(&handover{link: l, entries: h.Entries, dry: h.Dry})
	}
	if effects.Read != nil {
		k.read(*effects.Read)
	}
	for _, job := range effects.Finished {
		k.finish(job)
	}
	b.alarm.set(k.group.host, b.ref, effects.WakeAt)
}

func (k *keeper) store(effects *backlog.Effects) {
	b := k.box
	var done func(error)
	if effects.Progress != nil {
		done = k.saved
	}
	k.group.update(done, func(c *change) {
		if b.deleted {
			return
		}
		for _, slot := range effects.Returns {
			c.batch.Put(returnsKey(b.id, slot.Pos), pack.Uint(nil, uint64(slot.Returns)))
		}
		for i := range effects.Removals {
			r := &effects.Removals[i]
			if t := k.tasks[r.Job]; t != nil {
				t.remove(c, b, r)
			} else {
				c.discard(b, &r.Entry, r.Reason, "")
			}
		}
		if effects.Progress != nil {
			if b.progress = *effects.Progress; b.kind.lasts() {
				c.batch.Put(keys.Of(keys.Progress, b.id), appendProgress(nil, &b.progress))
			}
		}
	})
}

func (k *keeper) read(r backlog.Read) {
	k.group.read(func(err error) {
		var page backlog.Page
		if err == nil {
			page, err = k.group.readPage(k.box, r)
		}
		k.box.ref.Send(&resume{actor: k, work: func() {
			if err != nil {
				panic(err) // the successor tries again, after a backoff
			}
			k.backlog.Loaded(page)
		}})
	})
}

// Failed implements mail.Mourner.
func (k *keeper) Failed(inHand mail.Letter) {
	if b := k.box; k.backlog != nil && k.backlog.InHand != 0 {
		if b.suspect != k.backlog.InHand {
			b.suspect, b.strikes = k.backlog.InHand, 0
		}
		b.strikes++
	}
	if t, ok := inHand.(*task); ok && k.tasks[&t.job] == nil {
		t.done(t.count, errInterrupted)
	}
	k.abandon(errInterrupted)
}

// faultyFilter is a consumer's selector, with the panic of Options.DebugFaults.
type faultyFilter struct{ Filter }

func (f faultyFilter) String() string { return f.Selector.String() }

func (f faultyFilter) Matches(m *message.Message, deliveryCount int) bool {
	crashIfAsked(m)
	return f.Selector.Matches(m, deliveryCount)
}

func crashIfAsked(m *message.Message) {
	if _, asked := m.Head().Properties.Get(CrashProperty); asked {
		panic("crashed on a message that asked for it")
	}
}
