package actors

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/robfig/cron/v3"

	"actormq/actors/backlog"
	"actormq/actors/mail"
	"actormq/internal/message"
	"actormq/internal/pack"
	"actormq/persistence"
	"actormq/persistence/keys"
)

// schedule says when a message is to be sent, by ActiveMQ's rules: at each time of the cron
// expression, or once without one, wait for the delay, send, and repeat after each period.
type schedule struct {
	delay, period int64 // ms
	repeat        int64 // extra copies; negative for no end
	cron          string

	due   int64
	left  int64 // repeats still to come in this round
	fired int64
}

var scheduleProperties = []string{message.ScheduledDelay, message.ScheduledPeriod, message.ScheduledRepeat, message.ScheduledCron}

// scheduleOf returns nil for a message that is to go now.
func scheduleOf(m *message.Message, now int64) (*schedule, error) {
	properties := m.Head().Properties
	if len(properties) == 0 {
		return nil, nil
	}
	var s schedule
	for i, field := range [...]*int64{&s.delay, &s.period, &s.repeat} {
		if value, ok := properties.Get(scheduleProperties[i]); ok {
			var err error
			*field, err = strconv.ParseInt(strings.TrimSpace(value.String()), 10, 64)
			if err != nil || *field > math.MaxInt64/4 || *field < 0 && field != &s.repeat {
				return nil, fmt.Errorf("%w: %s must be a whole number that is not negative", ErrInvalid, scheduleProperties[i])
			}
		}
	}
	if value, ok := properties.Get(message.ScheduledCron); ok {
		s.cron = strings.TrimSpace(value.String())
	}
	if s.delay == 0 && s.repeat == 0 && s.cron == "" {
		return nil, nil
	}
	if s.repeat < 0 && s.period == 0 {
		return nil, fmt.Errorf("%w: endless repeats need %s", ErrInvalid, message.ScheduledPeriod)
	}
	timed := s
	return &timed, timed.beginRound(now)
}

func (s *schedule) beginRound(now int64) error {
	if s.cron != "" {
		if strings.Contains(s.cron, "TZ=") { // the parser would read a file that the client names
			return fmt.Errorf("%w: %s takes no time zone", ErrInvalid, message.ScheduledCron)
		}
		times, err := cron.ParseStandard(s.cron)
		if err != nil {
			return fmt.Errorf("%w: %s: %w", ErrInvalid, message.ScheduledCron, err)
		}
		next := times.Next(time.UnixMilli(now))
		if next.IsZero() {
			return fmt.Errorf("%w: %s names a time that never comes", ErrInvalid, message.ScheduledCron)
		}
		now = next.UnixMilli()
	}
	s.due, s.left = now+s.delay, s.repeat
	return nil
}

// after returns the schedule that is left once it has fired, or nil.
func (s schedule) after(now int64) *schedule {
	s.fired++
	switch {
	case s.left != 0:
		s.left = max(s.left-1, -1)
		if s.due += s.period; s.due < now { // time that the broker was down is not made up for in a burst
			s.due = now + s.period
		}
	case s.cron == "" || s.beginRound(now) != nil:
		return nil
	}
	return &s
}

func (s *schedule) append(b []byte) []byte {
	return pack.Text(appendInts(b, &s.delay, &s.period, &s.repeat, &s.due, &s.left, &s.fired), s.cron)
}

func readSchedule(r *pack.Reader) *schedule {
	s := new(schedule)
	readInts(r, &s.delay, &s.period, &s.repeat, &s.due, &s.left, &s.fired)
	s.cron = r.Text()
	return s
}

// schedule stores a message for later.
func (c *change) schedule(m *message.Message, s *schedule) {
	g := c.group
	g.counters.schedules++
	c.countScheduled(m, +1)
	c.batch.Put(keys.Of(keys.Scheduled, uint64(s.due), g.counters.schedules), m.Append(s.append([]byte{recordVersion})))
	if g.nextDue == 0 || s.due < g.nextDue {
		g.nextDue, c.scheduled = s.due, true
	}
}

func (c *change) countScheduled(m *message.Message, sign int64) {
	g, bytes := c.group, sign*int64(m.Size())
	g.counters.scheduledCount += sign
	g.counters.scheduledBytes += bytes
	g.diskBytes += bytes
	c.countersChanged = true
}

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
	if s.busy || !s.look {
		return
	}
	g := s.group
	s.busy, s.look = true, false
	g.mu.Lock()
	if first := keys.Of(keys.Scheduled, uint64(g.nextDue)); g.nextDue != 0 && string(first) < string(s.fired) {
		s.fired = first
	}
	g.nextDue = 0 // whatever is scheduled from now on, we are told
	g.mu.Unlock()
	from := s.fired
	g.read(func(err error) {
		var page []persistence.Entry
		if err == nil {
			page, err = g.store.Scan(persistence.Range{Prefix: keys.Of(keys.Scheduled), From: from, Limit: 256, MaxBytes: 1 << 20})
		}
		s.carryOn(func() { s.fire(page) })(err)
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
	m := stored.Clone()
	head := m.Edit()
	head.Properties.Delete(scheduleProperties...)
	head.Properties.Set(message.ScheduledJobID, message.StringValue(stored.PublicID()))
	if plan.fired > 0 { // each repeat is a message of its own
		head.SenderID = ""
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
	return send{msg: m, resent: true, force: rest == nil, noWait: true, sendExtras: &sendExtras{also: advance, otherwise: func(c *change) {
		advance(c)
		c.record(m.To.String(), m, backlog.OverLimit, "a scheduled repeat found no room", "")
	}}}
}
