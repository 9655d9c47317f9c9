package system

import (
	"slices"
	"time"

	"actormq/actors/internal/fifo"
	"actormq/actors/internal/record"
	"actormq/actors/internal/state"
	"actormq/actors/mail"
	"actormq/internal/base/message"
	"actormq/persistence"
	"actormq/persistence/keys"
)

// scheduler is the actor that sends scheduled messages when they are due. Each is sent in one batch with the
// deletion of its record, so none is sent twice. One that would be blocked at a limit stays stored, as do the
// later ones for its destination, and the scheduler goes on with the others.
type scheduler struct {
	worker
	*schedulerLineage
	alarm state.Alarm
	look  bool  // there may be messages that are due
	next  int64 // when the first that it has seen will be, or 0
	// fired is a key below which all has been sent or is blocked, which spares a scan over deleted keys.
	fired []byte
	// rewind is the soonest of the messages that have been scheduled since the last look began, or 0.
	rewind int64

	blocked    []*blockedLine // the next to be tried comes first
	retries    int            // how many of those are left to try in this round
	retryAt    int64
	stalls     int  // tries in a row that sent nothing
	lookedLast bool // it takes turns between new messages and blocked ones
	// cancelledLast makes a long cancellation take turns with both.
	cancelledLast bool
}

// schedulerLineage passes from one incarnation to the next.
type schedulerLineage struct {
	producer *state.Producer
	requests fifo.Queue[*jobRequest]
	// Only the first of these is under way.
	cancellations fifo.Queue[*Cancellation]
}

// blockedLine is the due messages of one destination that wait for room.
type blockedLine struct {
	to message.Destination
	state.Blockage
	moving bool // its last try sent all that it read; else one message is enough to try with
}

const (
	// maxBlockedLines destinations may wait while others pass. With more, all wait.
	maxBlockedLines = 4096
	// The pause between two rounds of retries grows with their number.
	retryPause, retryPausePerLine = 50 * time.Millisecond, time.Millisecond
	// stalledFactor lengthens the second part while nothing moves.
	stalledFactor = 5
	pageCount     = 256
)

// NewScheduler is state.Actors.Scheduler.
func NewScheduler(g *state.Group, ref *mail.Ref) func() mail.Behavior {
	lineage := &schedulerLineage{producer: g.NewProducer("broker")}
	return func() mail.Behavior {
		s := &scheduler{schedulerLineage: lineage}
		s.worker = worker{group: g, ref: ref, self: s}
		return s
	}
}

// Start implements mail.Behavior. It waits for what a predecessor was sending.
func (s *scheduler) Start() {
	s.look = true
	s.send(nil, func() {})
}

// send posts a page's sends, and goes on with then in the actor once they are on disk.
func (s *scheduler) send(sends []state.Send, then func()) {
	s.producer.Post(append(sends, state.Send{Done: s.await(then)})...)
}

// Receive implements mail.Behavior.
func (s *scheduler) Receive(letter mail.Letter) {
	switch m := letter.(type) {
	case *state.Resume:
		s.resume(m)
	case *state.Scheduled:
		s.rewind = record.Sooner(s.rewind, m.Due)
		s.look = s.look || s.busy || s.next == 0 || m.Due < s.next
	case *jobRequest:
		s.requests.Push(m)
		s.group.JobRequests.Add(1)
	case *Cancellation:
		s.cancellations.Push(m)
		s.group.JobRequests.Add(1)
	case *requestServed:
		s.advance(m)
	default:
		s.alarm.Clear()
		s.look = true
	}
}

// Flush implements mail.Behavior.
func (s *scheduler) Flush() {
	if s.busy {
		return
	}
	if s.retries == 0 && len(s.blocked) > 0 && s.group.Now() >= s.retryAt {
		s.retries = len(s.blocked)
	}
	mayLook := s.look && len(s.blocked) < maxBlockedLines
	s.cancelledLast = s.cancellations.Len() > 0 && (!s.cancelledLast || !mayLook && s.retries == 0)
	switch {
	case s.requests.Len() > 0:
		s.serve(*s.requests.First())
	case s.cancelledLast:
		s.cancel(*s.cancellations.First())
	case mayLook && (s.retries == 0 || !s.lookedLast):
		if first := keys.Of(keys.Scheduled, uint64(s.rewind)); s.rewind != 0 && string(first) < string(s.fired) {
			s.fired = first
		}
		s.look, s.lookedLast, s.rewind, s.next = false, true, 0, 0
		s.scan(s.fired, pageCount, s.fire)
	case s.retries > 0:
		s.lookedLast = false
		count := 1
		if s.blocked[0].moving {
			count = pageCount
		}
		s.scan(s.blocked[0].First, count, s.retry)
	case len(s.blocked) > 0:
		s.alarm.Set(s.group.Host, s.ref, s.retryAt)
	}
}

// scan reads a page of scheduled messages, and goes on with them in the actor.
func (s *scheduler) scan(from []byte, count int, then func([]persistence.Entry)) {
	var page []persistence.Entry
	s.read(func() (err error) {
		page, err = ScanJobs(s.group, from, count)
		return err
	}, func() { then(page) })
}

// ScanJobs reads a page of scheduled messages, the soonest first. It blocks on the disk.
func ScanJobs(g *state.Group, from []byte, count int) ([]persistence.Entry, error) {
	bytes := int(min(1<<20, max(g.Memory.Limit()/4, 1)))
	return g.Store.Scan(persistence.Range{Prefix: keys.Of(keys.Scheduled), From: from, Limit: count, MaxBytes: bytes})
}

// fire sends the messages of a page that are due, but for those behind a blocked one.
func (s *scheduler) fire(page []persistence.Entry) {
	now := s.group.Now()
	lines := make(map[message.Destination]*blockedLine)
	for _, line := range s.blocked {
		lines[line.to] = line
	}
	var sends []state.Send
	var fresh []*blockedLine
	for _, stored := range page {
		if due := record.DueAt(stored.Key); due > now {
			s.next = due
			s.alarm.Set(s.group.Host, s.ref, due)
			break
		}
		job := record.ReadJob(stored)
		if s.look, s.fired = true, persistence.After(stored.Key); lines[job.To()] == nil {
			line := &blockedLine{to: job.To()}
			lines[line.to], fresh = line, append(fresh, line)
		}
		if line := lines[job.To()]; line.First == nil {
			sends = append(sends, s.dueSend(job, line, now))
		} else if string(stored.Key) < string(line.First) {
			line.First = stored.Key
		}
	}
	if len(sends) > 0 {
		s.send(sends, func() {
			if len(s.blocked) == 0 {
				s.retryAt = now + retryPause.Milliseconds()
			}
			s.blocked = append(s.blocked, slices.DeleteFunc(fresh, func(line *blockedLine) bool { return line.First == nil })...)
		})
	}
}

// retry sends a page of the first blocked destination's messages.
func (s *scheduler) retry(page []persistence.Entry) {
	line, now := s.blocked[0], s.group.Now()
	var sends []state.Send
	var next []byte // nil once it has caught up with the others
	for _, stored := range page {
		if next = nil; string(stored.Key) >= string(s.fired) {
			break
		}
		if job := record.ReadJob(stored); job.To() == line.to {
			sends = append(sends, s.dueSend(job, line, now))
		}
		next = persistence.After(stored.Key)
	}
	line.Blockage = state.Blockage{}
	s.send(sends, func() {
		if line.moving, s.stalls = line.First == nil, s.stalls+1; line.moving {
			s.stalls = 0
		}
		if s.blocked = s.blocked[1:]; line.First != nil || next == nil {
			s.retries--
		} else {
			line.First = next // it has room, and goes on in this round
		}
		if line.First != nil {
			s.blocked = append(s.blocked, line)
		}
		pause := time.Duration(len(s.blocked)) * retryPausePerLine
		if s.stalls > 2*len(s.blocked) {
			pause *= stalledFactor
		}
		s.retryAt = s.group.Now() + (retryPause + pause).Milliseconds()
	})
}

// dueSend turns a job into its send.
func (s *scheduler) dueSend(job record.Job, line *blockedLine, now int64) state.Send {
	if job.Msg == nil {
		return state.DropJob(job)
	}
	if s.cancellations.Len() > 0 { // or else a repeating one could keep ahead of the pass
		if c := *s.cancellations.First(); c.Picks(job) {
			return c.Record.Cancel(job)
		}
	}
	m := job.Message()
	if job.Schedule.Repeats() { // each repeat is a message of its own
		m.Edit().SenderID = ""
		s.producer.AssignID(m, now)
	}
	if m.Expires != 0 { // its time to live starts now
		m.Timestamp, m.Expires = now, now+max(job.Msg.Expires-job.Msg.Timestamp, 1)
	}
	return state.FireJob(job, m, job.Schedule.After(now), &line.Blockage)
}
