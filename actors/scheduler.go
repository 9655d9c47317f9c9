package actors

import (
	"slices"
	"time"

	"actormq/actors/backlog"
	"actormq/actors/mail"
	"actormq/internal/message"
	"actormq/persistence"
	"actormq/persistence/keys"
)

// scheduler is the actor that sends scheduled messages when they are due. Each is sent in one batch with the
// deletion of its record, so none is sent twice. One that would be held at a limit stays stored, as do the
// later ones for its destination, and the scheduler goes on with the others.
type scheduler struct {
	group *Group
	alarm alarm
	look  bool
	busy  bool
	// fired is a key below which all has been sent or is held, which spares a scan over deleted keys.
	fired []byte

	held    []*heldLine // the next to be tried comes first
	retries int         // how many of those are left to try in this round
	retryAt int64
	// lookedLast has it take turns between new messages and held ones.
	lookedLast bool
}

// heldLine is the due messages of one destination that wait for room.
type heldLine struct {
	to    message.Destination
	from  []byte // the key of the first; the group's lock guards it while a page is being sent
	cause error
}

const (
	// maxHeldLines destinations may wait while others pass. With more, all wait.
	maxHeldLines = 4096
	// The pause between two rounds of retries grows with their number.
	retryPause, retryPausePerLine = 50 * time.Millisecond, time.Millisecond
	schedulePageCount             = 256
)

// Start implements mail.Behavior. It waits for what a predecessor was sending.
func (s *scheduler) Start() {
	s.look = true
	s.send(nil, func() {})
}

// send posts a page's sends, and goes on with then in the actor once they are on disk.
func (s *scheduler) send(sends []send, then func()) {
	s.busy = true
	s.group.scheduled.post(append(sends, send{done: s.carryOn(then)})...)
}

// carryOn returns a callback that goes on with work in the actor.
func (s *scheduler) carryOn(work func()) func(error) {
	return func(err error) {
		s.group.scheduler.Send(&resume{actor: s, work: func() {
			if err != nil {
				panic(err)
			}
			s.busy = false
			work()
		}})
	}
}

// Receive implements mail.Behavior.
func (s *scheduler) Receive(letter mail.Letter) {
	if m, ok := letter.(*resume); !ok {
		s.alarm.clear()
		s.look = true
	} else if m.actor == s {
		m.work()
	}
}

// Flush implements mail.Behavior.
func (s *scheduler) Flush() {
	g := s.group
	if s.busy || s.serveRequest() {
		return
	}
	if s.retries == 0 && len(s.held) > 0 && g.now() >= s.retryAt {
		s.retries = len(s.held)
	}
	switch {
	case s.look && len(s.held) < maxHeldLines && (s.retries == 0 || !s.lookedLast):
		s.look, s.lookedLast = false, true
		g.view(func() {
			if first := keys.Of(keys.Scheduled, uint64(g.nextDue)); g.nextDue != 0 && string(first) < string(s.fired) {
				s.fired = first
			}
			g.nextDue = 0 // whatever is scheduled from now on, we are told
		})
		s.scan(s.fired, s.fire)
	case s.retries > 0:
		s.lookedLast = false
		s.scan(s.held[0].from, s.retry)
	case len(s.held) > 0:
		s.alarm.set(g.host, g.scheduler, s.retryAt)
	}
}

// scan reads a page of scheduled messages, and goes on with them in the actor.
func (s *scheduler) scan(from []byte, then func([]persistence.Entry)) {
	g := s.group
	s.busy = true
	g.read(func(err error) {
		var page []persistence.Entry
		if err == nil {
			page, err = g.store.Scan(persistence.Range{Prefix: keys.Of(keys.Scheduled), From: from, Limit: schedulePageCount, MaxBytes: 1 << 20})
		}
		s.carryOn(func() { then(page) })(err)
	})
}

// fire sends the messages of a page that are due, but for those behind a held one.
func (s *scheduler) fire(page []persistence.Entry) {
	g, now := s.group, s.group.now()
	lines := make(map[message.Destination]*heldLine)
	for _, line := range s.held {
		lines[line.to] = line
	}
	var sends []send
	var fresh []*heldLine
	for _, record := range page {
		if due := int64(keys.Number(record.Key, 0)); due > now {
			s.alarm.set(g.host, g.scheduler, due)
			g.view(func() { g.nextDue = sooner(g.nextDue, due) })
			break
		}
		job := readJob(record)
		if s.look, s.fired = true, persistence.After(record.Key); lines[job.to()] == nil {
			line := &heldLine{to: job.to()}
			lines[line.to], fresh = line, append(fresh, line)
		}
		if line := lines[job.to()]; line.from == nil {
			sends = append(sends, g.dueSend(job, line, now))
		} else if string(record.Key) < string(line.from) {
			line.from = record.Key
		}
	}
	if len(sends) > 0 {
		s.send(sends, func() {
			if len(s.held) == 0 {
				s.retryAt = now + retryPause.Milliseconds()
			}
			s.held = append(s.held, slices.DeleteFunc(fresh, func(line *heldLine) bool { return line.from == nil })...)
		})
	}
}

// retry sends a page of the first held destination's messages.
func (s *scheduler) retry(page []persistence.Entry) {
	g, line, now := s.group, s.held[0], s.group.now()
	var sends []send
	var next []byte // nil once it has caught up with the others
	for _, record := range page {
		if next = nil; string(record.Key) >= string(s.fired) {
			break
		}
		if job := readJob(record); job.to() == line.to {
			sends = append(sends, g.dueSend(job, line, now))
		}
		next = persistence.After(record.Key)
	}
	line.from, line.cause = nil, nil
	s.send(sends, func() {
		if s.held = s.held[1:]; line.from != nil || next == nil {
			s.retries--
		} else {
			line.from = next // it has room, and goes on in this round
		}
		if line.from != nil {
			s.held = append(s.held, line)
		}
		s.retryAt = g.now() + (retryPause + time.Duration(len(s.held))*retryPausePerLine).Milliseconds()
	})
}

// job is a scheduled message as it is stored. Its msg is nil if the record is malformed.
type job struct {
	persistence.Entry
	plan *schedule
	msg  *message.Message
}

func readJob(record persistence.Entry) job {
	r := newRecordReader(record.Value)
	if plan, m := readSchedule(r), message.Read(r); r.Err() == nil {
		return job{record, plan, m}
	}
	return job{Entry: record}
}

func (j job) to() message.Destination {
	if j.msg == nil {
		return message.Destination{}
	}
	return j.msg.To
}

// message returns a copy that names its job, and is not scheduled again.
func (j job) message() *message.Message {
	m := j.msg.Clone()
	if !j.plan.isResend() {
		m.Edit().Properties.Delete(scheduleProperties...)
		m.Edit().Properties.Set(message.ScheduledJobID, message.StringValue(j.msg.PublicID()))
	}
	return m
}

// dueSend turns a job into its send.
func (g *Group) dueSend(j job, line *heldLine, now int64) send {
	if j.msg == nil {
		return send{sendExtras: &sendExtras{also: func(c *change) {
			c.batch.Delete(j.Key)
			c.batch.Put(append(keys.Of(keys.Damaged), j.Key...), j.Value)
			c.recordMany("scheduler", backlog.Damaged, 1, "")
		}}}
	}
	m := j.message()
	if j.plan.fired > 0 { // each repeat is a message of its own
		m.Edit().SenderID = ""
		g.scheduled.stamp(m, now)
	}
	if m.Expires != 0 { // its time to live starts now
		m.Timestamp, m.Expires = now, now+max(j.msg.Expires-j.msg.Timestamp, 1)
	}
	rest := j.plan.after(now)
	extras := &sendExtras{veto: &line.cause, also: func(c *change) {
		c.batch.Delete(j.Key)
		c.countScheduled(j.msg, -1)
		if c.freed = true; rest != nil {
			c.schedule(j.msg, rest)
		}
	}}
	if rest == nil { // the last copy takes the record's place
		extras.frees = int64(m.Size()) + stubBytes
	}
	extras.otherwise = func(c *change, cause error) {
		if holds(cause) {
			if line.cause == nil {
				line.from, line.cause = j.Key, cause
			}
			return
		}
		extras.also(c)
		c.giveUpOnJob(m, rest == nil, cause)
	}
	return send{msg: m, resent: true, noWait: true, metered: rest != nil, sendExtras: extras}
}

// giveUpOnJob records a due message that is refused. Its last copy was confirmed to its sender, and is dead-lettered.
func (c *change) giveUpOnJob(m *message.Message, last bool, cause error) {
	reason, why, queue := backlog.OverLimit, "it was refused when it fell due: "+cause.Error(), ""
	if m.To.IsTemporary() && c.group.temporaries[m.To] == nil {
		reason, why = backlog.Deleted, "the temporary destination is gone"
	} else if last && m.Persistent {
		queue = c.deadLetter(nil, &backlog.Entry{Msg: m}, reason, why)
	}
	c.record(m.To.String(), m, reason, why, queue)
}
