package state

import (
	"cmp"
	"fmt"
	"slices"

	"actormq/actors/internal/record"
	"actormq/actors/internal/routing"
	"actormq/actors/internal/trace"
	"actormq/internal/base/message"
	"actormq/internal/base/rare"
	"actormq/persistence"
	"actormq/persistence/keys"
)

// fanOut is a unit of sends that has too many copies for one batch. Its first batch stores the messages, with all
// else that the unit does, and from then on the unit cannot fail: each later batch adds a step's worth of copies and
// moves the cursor, and a restart carries on from there. Its sender hears after the last. A group has one at a time.
type fanOut struct {
	record.FanOut
	stored   bool // else its messages are in memory alone, and a crash may end it
	resumed  bool
	began    int64
	messages []source
	topics   []*Topic
	// Of the run of messages at the cursor:
	routes    *Routes
	audiences [maxRun]trace.Audience

	room       reservation
	overdraw   bool
	unit, rest *Batch // nil if it was resumed
}

// maxRun bounds a run: messages to one topic, which a subscriber is given together. Its session is then loaded,
// its totals are stored and its pack on the disk is rewritten once for them all.
const maxRun = 64

// runAt returns the length of the run that begins at the cursor.
func (f *fanOut) runAt(step int64) (length uint64) {
	first, work := f.messages[f.Next].msg, int64(0)
	if first == nil || first.To.IsQueue() {
		return 1
	}
	for _, from := range f.messages[f.Next:min(f.Next+maxRun, f.Count)] {
		if from.msg == nil || from.msg.To != first.To || work > step/4 {
			break
		}
		length, work = length+1, work+storedCopyWork+from.diskBytes()
	}
	return length
}

// runOf returns how many of these sends, each a unit by itself, would be one run of a fan-out in steps, and may be admitted as one unit.
func (g *Group) runOf(sends []Send, step int64) (length int) {
	first := &sends[0]
	joins := func(s *Send) bool {
		return s.delivers() && s.Msg.To == first.Msg.To && !s.Msg.Retain && s.Err == nil && s.Exempt == 0 && s.Metered == first.Metered && !s.poison &&
			s.Denied == nil && s.Schedule == nil && s.Origin == ""
	}
	if int64(g.catalog.Len())*storedCopyWork <= step || first.Msg == nil || first.Msg.To.IsQueue() || !joins(first) {
		return 0
	}
	// A queue that is empty takes a unit of any size, so a run could carry it past its limit.
	to := first.Msg.To
	if routes := first.topic.lookUp(g, to); int64(routes.Stored)*storedCopyWork <= step || g.Settings().IsVirtualTopic(to) || len(g.limitedIn(routes, to)) > 0 {
		return 0
	}
	for length < min(len(sends), maxRun) && joins(&sends[length]) && (length+1 == len(sends) || !sends[length+1].Joined) {
		length++
	}
	return length
}

// beginFanOut is accept for an admitted unit whose copies are made in steps.
func beginFanOut(tx *Txn, unit []Send, a *admission) {
	g, from, before := tx.g, a.from, tx.g.disk.bytes
	if g.flow.fanOut != nil {
		panic("a fan-out in steps was admitted while another runs")
	}
	rare.FanOutInSteps.Reach(g.Host)
	f := &fanOut{began: tx.Now, stored: a.diskBytes > 0, overdraw: unit[0].Exempt == Overdraw}
	for i := range unit {
		if s := &unit[i]; s.Msg != nil && s.begin(tx, from) {
			tx.expectAt(s.Msg.To)
			// Admission has asked for no room for a message that is not persistent.
			f.stored = f.stored || s.share && cmp.Or(g.limits.overDiskQuota(a.sent.Bytes), g.limits.roomOnDisk(a.sent.Bytes)) == nil
			f.messages, f.topics = append(f.messages, source{msg: s.Msg, share: s.share}), append(f.topics, s.topic)
		}
		unit[i].routes = nil
	}
	f.FanOut = record.FanOut{
		Number: tx.number(&g.counters.FanOuts), LastQueue: g.counters.Queues, Sender: from.Name, First: g.counters.Shared + 1, Count: uint64(len(f.messages)),
	}
	for i := 0; f.stored && i < len(f.messages); i++ {
		f.messages[i].store(tx)
		tx.shared.refer(f.messages[i].shared, +1)
	}
	f.room = g.reserve(a.diskBytes, a.queues)
	f.room.useDisk(g, g.disk.bytes-before)
	for i := range unit {
		if s := &unit[i]; s.Op != nil {
			s.Op.accepted(tx)
		}
	}
	g.flow.fanOut = f
}

// step adds a step's worth of copies to the Txn, and submits it.
func (f *fanOut) step(tx *Txn) {
	g := tx.g
	g.Broker.FanOutSteps.Add(1)
	for step := g.flow.stepBytes(); f.Next < f.Count && tx.work < step; {
		if f.After == 0 {
			f.Run = f.runAt(step)
		}
		run := f.messages[f.Next:][:f.Run]
		if !f.copyOn(tx, run, step) {
			break
		}
		for i := 0; i < len(run) && f.stored; i++ {
			tx.shared.refer(run[i].shared, -1)
		}
		clear(run)
		f.routes, f.audiences = nil, [maxRun]trace.Audience{}
		f.Next, f.After, f.Run = f.Next+f.Run, 0, 0
	}
	if f.Next < f.Count {
		if f.stored {
			tx.batch.Put(keys.Of(keys.FanOut), f.Encode())
		}
		for i := f.Next; i < f.Next+f.Run && !f.stored; i++ {
			f.messages[i].shared = 0 // it holds no reference, so that one may be gone by the next step
		}
		tx.seal()
		tx.submit(g.flow.carryOnFanOut)
		return
	}
	if f.stored {
		tx.batch.Delete(keys.Of(keys.FanOut))
	}
	f.room.release(tx)
	if g.flow.fanOut = nil; f.resumed {
		tx.seal()
		tx.submit(nil)
		return
	}
	g.flow.wait(f.rest, false) // behind those who have waited for this one
	tx.seal()
	f.unit.submit(tx)
}

func (f *flow) carryOnFanOut(err error) {
	g := f.g
	if err != nil {
		g.Host.Go(func() { f.abandonFanOut(err) })
		return
	}
	g.Host.Go(func() {
		g.mu.Lock()
		defer g.unlock()
		if g.Err() == nil {
			f.fanOut.step(g.begin())
		}
	})
}

// abandonFanOut tells the sender that the store has failed. The next load finishes the work.
func (f *flow) abandonFanOut(err error) {
	var unit, rest *Batch
	f.g.View(func(View) { unit, rest = f.fanOut.unit, f.fanOut.rest })
	if unit != nil {
		unit.finish(err)
		rest.finish(err)
	}
}

// copyOn makes copies of the run at the cursor until the step is full, and reports whether it has made the last.
// A restart leaves out the messages that were not persistent.
func (f *fanOut) copyOn(tx *Txn, run []source, step int64) bool {
	first := slices.IndexFunc(run, func(from source) bool { return from.msg != nil })
	if first < 0 {
		return true
	}
	g, m := tx.g, run[first].msg
	before := g.disk.bytes
	defer func() { f.room.useDisk(g, g.disk.bytes-before) }()
	if m.To.IsQueue() {
		tx.work += storedCopyWork + run[0].diskBytes()
		f.room.useQueue(g, enqueue(tx, &run[0]), int64(m.Size()))
		g.Trace.Sent(tx.Now, m, f.Sender, trace.Sent, trace.Audience{Copies: 1})
		return true
	}
	if f.routes == nil {
		f.routes = g.index.LookUp(m.To)
	}
	if g.retained.replaying > 0 && slices.ContainsFunc(run, func(from source) bool { return from.msg != nil && !from.msg.Retain }) {
		g.retained.overtake(tx, m.To.Name, func(filter *Filter) bool { return f.reaches(g, filter.Subscriber.find(g, &filter.Filter)) })
	}
	routes := f.routes.After(f.After)
	if f.stored && cap(tx.queues) == 0 {
		queues := min(len(routes), int(step/storedCopyWork)/len(run)+1)
		tx.queues, tx.batch = make([]touched, 0, queues), slices.Grow(tx.batch, queues*(len(run)+1)+4) // the copies, and their queues' totals
	}
	for ; len(routes) > 0 && tx.work < step; routes = routes[1:] {
		f.After = routes[0].Rank
		f.give(tx, run, &routes[0])
	}
	for i := 0; i < len(run) && len(routes) == 0; i++ {
		kind := trace.Resumed
		if !f.resumed {
			kind = trace.Sent
			f.topics[f.Next+uint64(i)].count(int(f.audiences[i].Copies))
		}
		if run[i].msg != nil {
			g.Trace.Sent(f.began, run[i].msg, f.Sender, kind, f.audiences[i])
		}
	}
	return len(routes) == 0
}

// give makes one subscriber's copies of a run.
func (f *fanOut) give(tx *Txn, run []source, r *Route) {
	g := tx.g
	var to *Subscriber
	for i := range run {
		from, m := &run[i], run[i].msg
		tx.work += plainCopyWork
		reached := false
		grant := f.routes.GrantIf(r, func(filter *routing.Match) bool {
			if m == nil || !f.reaches(g, filter.ID) {
				return false
			}
			reached = true
			return filter.Hears(f.Sender) && g.Selectors.Matches(filter.Selector(), m, 1)
		})
		if grant == nil {
			if reached {
				f.audiences[i].Filtered++
			}
			continue
		} else if to == nil {
			to = g.subscriberOf(r)
		}
		size := int64(m.Size())
		if to.Queue != nil || to.overflow != nil {
			tx.work += storedCopyWork + min(size, from.diskBytes())
		} else if to.staged == nil {
			tx.work += storedCopyWork / 2
		}
		if m.Persistent {
			f.room.useQueue(g, to.Queue, size)
		}
		to.count(&f.audiences[i], m, to.give(tx, from, grant, f.overdraw, len(run)))
	}
}

// loadFanOut reads the fan-out that the last run left unfinished. It blocks on the disk.
func (fl *flow) loadFanOut() error {
	g := fl.g
	value, err := g.Store.Get(keys.Of(keys.FanOut))
	if value == nil {
		return err
	}
	f, r := &fanOut{began: g.Now(), stored: true, resumed: true}, record.NewReader(value)
	if f.Read(r); r.Err() != nil || f.Run > maxRun || f.After != 0 && (f.Run == 0 || f.Next+f.Run > f.Count) || f.Next > f.Count || f.First+f.Count > g.counters.Shared+1 {
		return fmt.Errorf("%w: cannot read the record of an unfinished fan-out", persistence.ErrDamaged)
	}
	f.messages = make([]source, f.Count)
	for i := f.Next; i < f.Count; i++ {
		var m *message.Message
		if m, err = g.Store.Shared(f.First+i, 0); err != nil {
			return err
		}
		if f.messages[i].shared = f.First + i; m != nil && m.Persistent {
			f.messages[i].msg, f.messages[i].share = m, worthSharing(m.Size(), routing.WideRoutes) && !m.To.IsQueue()
		}
	}
	rare.FanOutResumed.Reach(g.Host)
	fl.fanOut = f
	return nil
}

// reaches reports whether a filter was there when the fan-out began, and still is.
// One that has taken the id of another since then bears the fan-out's number.
func (f *fanOut) reaches(g *Group, id routing.FilterID) bool {
	table := &g.catalog.Filters
	if id == 0 || !table.Has(id) || table.During(id) == f.Number {
		return false
	}
	return table.Rank(id) <= f.LastQueue || table.Rank(id)&routing.PlainRank != 0
}
