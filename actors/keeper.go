package actors

import (
	"fmt"

	"actormq/actors/backlog"
	"actormq/actors/mail"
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

	consumers map[*link]*consumer
	awaited   map[*link]bool
	tasks     map[*backlog.Job]*task
	chores    chores
	wide      bool // a consumer that it has had reads many boxes
}

// consumer is a link as its box's actor sees it.
type consumer struct {
	backlog.Consumer
	linkCredit
	drain uint64 // the last that was asked for
}

// Start implements mail.Behavior.
func (k *keeper) Start() {
	g, b := k.group, k.box
	g.mu.Lock()
	defer g.unlock()
	k.backlog = backlog.New(b.totals.Tail, b.progress, b.totals.count == 0 && !b.totals.hasStale)
	k.backlog.Rules.StaleThrough = b.staleThrough
	for pos, strikes := range b.strikes {
		if strikes >= poisonStrikes {
			if k.backlog.Rules.Poisoned == nil {
				k.backlog.Rules.Poisoned = make(map[backlog.Position]bool)
			}
			k.backlog.Rules.Poisoned[pos] = true
		}
	}
	for pos := range b.pinned {
		k.backlog.Hold(nil, pos, 0)
	}
	k.consumers = make(map[*link]*consumer)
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
		k.group.memory.add(queued, bytes-b.windowBytes)
		b.windowBytes = bytes
	}
}

// shrink is how far the box keeps less at hand than usual: when memory is short, or it is one of many that share a consumer.
func (k *keeper) shrink() uint {
	pressure := k.group.memory.pressure()
	if k.wide {
		pressure = max(pressure, tight)
	}
	return pressure.shrink()
}

func (k *keeper) attach(m *attach) {
	l := m.link
	if _, known := k.consumers[l]; known || l.box != k.box || k.awaited[l] && m.answers != k {
		return
	}
	delete(k.awaited, l)
	spec := &l.consumer.spec
	c := &consumer{linkCredit: linkCredit{link: l, heard: m.returns}}
	c.Consumer = backlog.Consumer{ID: l.serial, Credit: c, Exclusive: spec.Exclusive, Priority: spec.Priority, Browser: spec.Browse}
	if l.filter.Selector != nil || k.group.broker.DebugFaults {
		c.Filter = consumerFilter{k.group, l.filter.Selector}
	}
	k.consumers[l], k.wide = c, l.consumer.wide.Load() && (k.wide || len(k.consumers) == 0)
	k.backlog.Attach(&c.Consumer)
	if m.closed {
		k.backlog.Close(&c.Consumer, nil)
	} else if spec.Browse && m.browsed != 0 {
		c.ResumeBrowse(m.browsed)
	}
	for _, held := range m.held {
		k.backlog.Hold(&c.Consumer, held.pos, held.group)
	}
}

func (k *keeper) report(m *report) {
	c := k.consumers[m.link]
	if c == nil { // it is for a predecessor; the answer to our reattach will cover it
		if m.finished {
			delete(k.awaited, m.link)
		}
		return
	}
	for _, pos := range m.settled {
		k.backlog.Settle(pos)
	}
	k.takeBack(c, m.returned)
	if m.wake {
		c.Wake()
	}
	if m.drain != 0 {
		c.drain = m.drain
		c.Drain()
	}
	if m.finished {
		k.backlog.Detach(&c.Consumer)
		delete(k.consumers, m.link)
	} else if m.close {
		k.backlog.Close(&c.Consumer, m.keep)
	}
}

func (k *keeper) takeBack(c *consumer, messages []returned) {
	var exhausted []uint64
	for _, r := range messages {
		var notBefore int64
		switch {
		case r.declined != backlog.Kept:
			k.backlog.Decline(&c.Consumer, r.slot, r.declined)
			continue
		case k.exhausts(r.slot):
			exhausted = append(exhausted, r.slot.Pos.Serial())
		case r.retry:
			notBefore = k.group.now() + k.policy.retryDelay(int(r.slot.Returns)).Milliseconds()
		}
		k.backlog.Return(&c.Consumer, r.slot, notBefore)
	}
	c.heard += int64(len(messages))
	k.giveUpOn(exhausted)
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
	k.backlog.Rules.Shrink = k.shrink()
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
		c := h.To.Credit.(*consumer)
		c.unsent = amount{}
		c.link.consumer.client.ref.Send(&handover{link: c.link, entries: h.Entries, dry: h.Dry, starved: h.Starved, woken: h.Woken, drain: c.drain})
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
			if delete(b.strikes, r.Pos); r.Reason == backlog.Poison {
				delete(k.backlog.Rules.Poisoned, r.Pos)
			}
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
		if err == nil { // it may have waited behind many others, which have filled the memory
			r.MaxBytes = min(r.MaxBytes, creditWindowBytes>>k.group.memory.pressure().shrink())
			page, err = k.group.readPage(k.box, r)
		}
		k.box.ref.Send(&resume{actor: k, work: func() {
			if err != nil {
				k.abandon(fmt.Errorf("%w: %s cannot be read: %w", ErrInternal, k.box, err))
				panic(err) // the successor tries again, after a backoff
			}
			k.backlog.Loaded(page)
		}})
	})
}

// Failed implements mail.Mourner.
func (k *keeper) Failed(inHand mail.Letter) {
	if b := k.box; k.backlog != nil && k.backlog.InHand != 0 {
		const maxSuspects = 4096
		if b.strikes == nil || len(b.strikes) >= maxSuspects {
			b.strikes = make(map[backlog.Position]int)
		}
		b.strikes[k.backlog.InHand]++
	}
	for l, c := range k.consumers {
		l.consumer.credit.add(c.unsent)
	}
	if t, ok := inHand.(*task); ok && k.tasks[&t.job] == nil {
		t.done(t.count, errInterrupted)
	}
	k.abandon(errInterrupted)
}
