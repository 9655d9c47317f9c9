// Package importer writes what another broker held into the records of a group that is not running. So nothing is routed,
// announced, expired or limited on the way in, and the same source always makes the same steps.
//
// Each batch records how many steps are stored. An interrupted import is given all its steps again, and passes over those.
package importer

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"actormq/actors/backlog"
	"actormq/actors/internal/policy"
	"actormq/actors/internal/record"
	"actormq/actors/internal/state"
	"actormq/internal/base/host"
	"actormq/internal/base/message"
	"actormq/persistence"
	"actormq/persistence/keys"
)

// Target is the group to import into.
type Target struct {
	Host  host.Host
	Store persistence.Store
	Group persistence.GroupID
	// Settings say which queues deliver by priority. No limit of theirs applies.
	Settings policy.Settings
}

// Plan is all of a source but its messages.
type Plan struct {
	// Source differs whenever the plan or the steps that follow it do.
	Source record.Fingerprint
	Queues []Queue
	Xids   []string
	// HasJob, if not nil, reports whether the source has a scheduled message with this id.
	HasJob func(id string) bool
}

// Queue is a named queue, a durable subscription or, with a client id and no name, an MQTT session.
type Queue struct {
	ClientID, Name string
	Filters        []record.Filter // none in a named queue
}

func (q *Queue) identity() record.Identity {
	switch {
	case len(q.Filters) == 0:
		return record.Identity{Kind: record.NamedQueue, Name: q.Name}
	case q.Name == "":
		return record.Identity{Kind: record.SessionQueue, Name: q.ClientID}
	}
	return record.Identity{Kind: record.DurableQueue, Name: policy.SubscriptionName(q.ClientID, q.Name, false)}
}

// String is its address.
func (q *Queue) String() string { return new(q.identity()).String() }

// Message is one that waits in some of the plan's queues.
type Message struct {
	Msg    *message.Message
	Copies []Copy
	// Deliveries is how often it has gone out before.
	Deliveries int32
	// Prioritized gives it its place by priority, whatever its queue's policy.
	Prioritized bool
}

// Copy is a message's place in one queue.
type Copy struct {
	Queue int   // in the plan
	QoS   uint8 // that a subscriber was granted
	// HeldBy is the xid of the prepared branch that has acknowledged it, if any.
	HeldBy string
}

// Why an import does not begin.
var (
	ErrImported = errors.New("this data has been imported already")
	ErrConflict = errors.New("the group holds data that the import would mix with")
)

// Import is one that has begun. Give it each branch of the plan, then the messages, retained ones and jobs, and Finish it.
// It copies what it is given. After an error, all that was stored stays, for the next import to go on from.
type Import struct {
	// Resumed says that some of it was stored before, and Undid that an unfinished import of another source was removed.
	Resumed, Undid bool

	*writer
	settings policy.Settings
	progress record.UnfinishedImport
	step     uint64
	counters record.Counters
	queues   []queue // as in the plan
	touched  []*queue
	branches map[string]*branch
}

type queue struct {
	record.Identity
	totals     record.Totals
	prioritize bool
	isTouched  bool
}

type branch struct {
	record.Prepared
	isTouched bool
}

// Begin checks that the plan fits what the group has, and makes its queues. It blocks on the disk, as all methods do.
func Begin(target Target, plan Plan) (*Import, error) {
	w, err := newWriter(target)
	if err != nil {
		return nil, err
	}
	i := &Import{writer: w, settings: target.Settings, branches: make(map[string]*branch)}
	if err := i.begin(&plan); err != nil {
		return nil, err
	}
	for n := range plan.Queues {
		if err := i.take(func() { i.createQueue(&i.queues[n], &plan.Queues[n]) }); err != nil {
			return nil, err
		}
	}
	return i, nil
}

func (i *Import) begin(plan *Plan) (err error) {
	if done, err := i.handle.Get(record.FinishedImportKey(plan.Source)); err != nil || done != nil {
		return cmp.Or(err, ErrImported)
	}
	if i.Resumed, err = i.read(record.UnfinishedImportKey, i.progress.Read); err != nil {
		return err
	}
	if i.Resumed && i.progress.Source != plan.Source {
		if i.Resumed, i.Undid, err = false, true, i.undo(&i.progress); err != nil {
			return err
		}
	}
	if _, err := i.read(keys.Of(keys.Group), i.counters.Read); err != nil {
		return err
	}
	if !i.Resumed {
		i.progress = record.UnfinishedImport{Source: plan.Source, Began: i.host.Now().UnixMilli(), Before: i.counters}
		if err := i.clear(record.ReplacedPrefix, nil, nil); err != nil { // a crash may have kept the last import from that
			return err
		}
	}
	if err := i.findQueues(plan); err != nil {
		return err
	}
	if i.Resumed {
		return i.readBranches(plan)
	}
	return i.findConflicts(plan)
}

// take does the next step, unless it is stored already.
func (i *Import) take(step func()) error {
	if i.step++; i.step <= i.progress.Steps {
		return nil
	}
	if step(); i.pendingBytes < batchBytes {
		return nil
	}
	i.seal()
	i.put(record.UnfinishedImportKey, i.progress.Encode())
	return i.submit()
}

// seal adds the counts that the batch has moved.
func (i *Import) seal() {
	for _, q := range i.touched {
		q.isTouched = false
		i.put(keys.Of(keys.Totals, q.ID), q.totals.Append(nil))
	}
	for xid, b := range i.branches {
		if b.isTouched {
			b.isTouched = false
			i.put(record.PreparedKey(xid), b.Encode())
		}
	}
	i.put(keys.Of(keys.Group), i.counters.Encode())
	i.touched, i.progress.Steps = i.touched[:0], i.step
}

func (i *Import) createQueue(q *queue, planned *Queue) {
	if q.ID != 0 {
		i.noteReplaced(keys.Of(keys.Totals, q.ID), q.totals.Append(nil))
		return
	}
	i.counters.Queues++
	q.ID = i.counters.Queues
	attributes, client := record.Attributes{LastSeen: i.progress.Began}, planned.ClientID
	if q.Kind == record.SessionQueue {
		attributes.Expiry, client = state.Forever, ""
	}
	i.put(keys.Of(keys.Queue, q.ID), record.EncodeQueue(&q.Identity, &attributes))
	for _, f := range planned.Filters {
		i.put(record.FilterKey(q.ID, &f), (&record.StoredFilter{Filter: f, Client: client}).Encode())
	}
}

func (i *Import) noteReplaced(key, value []byte) {
	i.put(slices.Concat(record.ReplacedPrefix, key), slices.Concat(record.Present, value))
}

// number gives a message the broker's own id, beside the one that its sender gave it.
func (i *Import) number(m *message.Message, nth int) {
	m.ID = message.ID{Run: uint64(i.progress.Began), Producer: uint64(nth), Sequence: i.step}
}

// Branch stores a prepared branch with its sends, among which are the copies that routes and virtual topics have made. Any user may end it.
func (i *Import) Branch(xid string, sends []*message.Message) error {
	return i.take(func() {
		b := &branch{Prepared: record.Prepared{Xid: xid}, isTouched: true}
		for n, m := range sends {
			m = m.Clone()
			m.Body, m.QueuesFed = slices.Clone(m.Body), !m.To.IsQueue()
			i.number(m, n)
			b.Sends, i.pendingBytes = append(b.Sends, m), i.pendingBytes+m.Size()
		}
		i.branches[xid] = b
		i.noteReplaced(record.PreparedKey(xid), nil)
	})
}

// Message stores one at the end of each of its queues.
func (i *Import) Message(stored Message) error {
	return i.take(func() {
		m := stored.Msg
		i.number(m, 0)
		size := m.Size()
		slot := backlog.Slot{Size: int32(size), Returns: stored.Deliveries, Returned: stored.Deliveries > 0}
		if slot.Saved, slot.Stub = state.Sharing(size, len(stored.Copies)); slot.Stub {
			i.counters.Shared++
			slot.Shared, i.counters.SharedBytes = i.counters.Shared, i.counters.SharedBytes+int64(size)
			i.put(keys.Of(keys.Shared, slot.Shared), record.EncodeMessage(m))
			i.put(keys.Of(keys.References, slot.Shared), record.References{Count: int64(len(stored.Copies)), Bytes: int64(size)}.Encode())
		}
		for _, c := range stored.Copies {
			i.addCopy(&stored, c, slot)
		}
	})
}

func (i *Import) addCopy(stored *Message, c Copy, slot backlog.Slot) {
	q, m, lane := &i.queues[c.Queue], stored.Msg, backlog.LaneOf(message.DefaultPriority)
	if stored.Prioritized || q.prioritize {
		lane = backlog.LaneOf(m.Priority)
	}
	t := &q.totals
	t.Serial, t.Lanes, t.NextExpiry = t.Serial+1, t.Lanes|1<<lane, record.Sooner(t.NextExpiry, m.Expires)
	t.Count, t.Bytes, t.Saved = t.Count+1, t.Bytes+int64(slot.Size), t.Saved+int64(slot.Saved)
	if !q.isTouched {
		q.isTouched, i.touched, i.pendingBytes = true, append(i.touched, q), i.pendingBytes+record.TotalsBytes
	}
	slot.Pos = backlog.At(lane, t.Serial)
	e := backlog.Entry{Slot: slot, Msg: m, Arrived: i.progress.Began}
	if q.Kind != record.NamedQueue {
		e.Grant = &backlog.Grant{QoS: c.QoS}
	}
	i.put(keys.Of(keys.Message, q.ID, uint64(slot.Pos)), record.AppendEntry(make([]byte, 0, slot.DiskBytes()+record.EntryOverheadBytes), &e, nil))
	if slot.Returned {
		i.put(record.ReturnsKey(q.ID, slot.Pos), record.EncodeReturns(slot.Returns))
	}
	if b := i.branches[c.HeldBy]; b != nil {
		b.Acks, b.isTouched = append(b.Acks, record.Ack{Queue: q.ID, Slot: slot}), true
	}
}

// Retained makes a message its topic's retained one, unless the group has one there already. Give it at most one for each topic.
func (i *Import) Retained(m *message.Message) error {
	key := record.RetainedKey(m.To.Name)
	stored, err := i.handle.Get(key)
	if err != nil {
		return err
	}
	return i.take(func() {
		if stored == nil {
			i.number(m, 0)
			i.noteReplaced(key, nil)
			i.put(key, record.EncodeMessage(m))
		}
	})
}

// Job stores a scheduled message.
func (i *Import) Job(m *message.Message, timing record.Timing) error {
	s, err := timing.Resume()
	if err != nil {
		return err
	}
	return i.take(func() {
		n := &i.counters
		i.number(m, 0)
		n.Schedules, n.ScheduledCount, n.ScheduledBytes = n.Schedules+1, n.ScheduledCount+1, n.ScheduledBytes+int64(m.Size())
		i.put(keys.Of(keys.Scheduled, uint64(s.Due()), n.Schedules), record.EncodeJob(s, m))
	})
}

// Finish returns once all is on disk, and the group can load.
func (i *Import) Finish() error {
	if i.step < i.progress.Steps {
		return fmt.Errorf("the import has %d steps, and %d were stored before", i.step, i.progress.Steps)
	}
	i.seal()
	i.put(record.FinishedImportKey(i.progress.Source), record.Present)
	i.put(record.UnfinishedImportKey, nil)
	if err := cmp.Or(i.submit(), i.await(0)); err != nil {
		return err
	}
	return i.clear(record.ReplacedPrefix, nil, nil)
}
