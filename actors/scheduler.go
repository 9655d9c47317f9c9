package actors

import (
	"actormq/actors/backlog"
	"actormq/actors/mail"
	"actormq/internal/message"
	"actormq/persistence"
	"actormq/persistence/keys"
)

// scheduler is the actor that sends scheduled messages when they are due. Each is
// sent in one batch with the deletion of its record, so none is sent twice.
type scheduler struct {
	group *Group
	alarm alarm
	look  bool
	busy  bool
	// fired is a key below which all has been sent, which spares a scan over deleted keys.
	fired []byte
}

// Start implements mail.Behavior. It waits for what a predecessor was sending.
func (s *scheduler) Start() {
	s.busy, s.look = true, true
	s.group.system.post(send{done: s.carryOn(func() {})})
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
		s.look = true
	} else if m.actor == s {
		m.work()
	}
}

// Flush implements mail.Behavior.
func (s *scheduler) Flush() {
	g := s.group
	if s.busy || s.serveRequest() || !s.look {
		return
	}
	s.busy, s.look = true, false
	g.mu.Lock()
	if first := keys.Of(keys.Scheduled, uint64(g.nextDue)); g.nextDue != 0 && string(first) < string(s.fired) {
		s.fired = first
	}
	g.nextDue = 0 // whatever is scheduled from now on, we are told
	g.mu.Unlock()
	s.scan(s.fired, s.fire)
}

// scan reads a page of scheduled messages, and goes on with them in the actor.
func (s *scheduler) scan(from []byte, then func([]persistence.Entry)) {
	g := s.group
	g.read(func(err error) {
		var page []persistence.Entry
		if err == nil {
			page, err = g.store.Scan(persistence.Range{Prefix: keys.Of(keys.Scheduled), From: from, Limit: 256, MaxBytes: 1 << 20})
		}
		s.carryOn(func() { then(page) })(err)
	})
}

func (s *scheduler) fire(page []persistence.Entry) {
	g, now := s.group, s.group.now()
	s.alarm.clear()
	var sends []send
	for _, record := range page {
		if due := int64(keys.Number(record.Key, 0)); due > now {
			s.alarm.set(g.host, g.scheduler, due)
			g.mu.Lock()
			g.nextDue = sooner(g.nextDue, due)
			g.mu.Unlock()
			break
		}
		sends, s.fired = append(sends, g.dueSend(record, now)), record.Key
	}
	if len(sends) > 0 {
		s.busy, s.look = true, true
		g.system.post(append(sends, send{done: s.carryOn(func() {})})...)
	}
}

// asJob returns a copy of a scheduled message that names its job, and is not scheduled again.
func asJob(stored *message.Message) *message.Message {
	m := stored.Clone()
	m.Edit().Properties.Delete(scheduleProperties...)
	m.Edit().Properties.Set(message.ScheduledJobID, message.StringValue(stored.PublicID()))
	return m
}

// dueSend turns a scheduled record into its send.
func (g *Group) dueSend(record persistence.Entry, now int64) send {
	r := newRecordReader(record.Value)
	plan, stored := readSchedule(r), message.Read(r)
	if r.Err() != nil {
		return send{sendExtras: &sendExtras{also: func(c *change) {
			c.batch.Delete(record.Key)
			c.batch.Put(append(keys.Of(keys.Damaged), record.Key...), record.Value)
			c.recordMany("scheduler", backlog.Damaged, 1, "")
		}}}
	}
	m := asJob(stored)
	if plan.fired > 0 { // each repeat is a message of its own
		m.Edit().SenderID = ""
		g.system.stamp(m, now)
	}
	if m.Expires != 0 { // its time to live starts now
		m.Timestamp, m.Expires = now, now+max(stored.Expires-stored.Timestamp, 1)
	}
	rest := plan.after(now)
	advance := func(c *change) {
		c.batch.Delete(record.Key)
		c.countScheduled(stored, -1)
		if c.freed = true; rest != nil {
			c.schedule(stored, rest)
		}
	}
	// The last copy takes the record's place. Earlier ones are extra, and are skipped at a limit.
	return send{msg: m, resent: true, force: rest == nil, noWait: true, metered: true, sendExtras: &sendExtras{also: advance, otherwise: func(c *change) {
		advance(c)
		c.record(m.To.String(), m, backlog.OverLimit, "a scheduled repeat found no room", "")
	}}}
}
