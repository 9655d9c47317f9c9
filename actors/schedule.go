package actors

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/robfig/cron/v3"

	"actormq/internal/message"
	"actormq/internal/pack"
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

const maxRepeatsAtOnce = 1000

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
	if (s.repeat < 0 || s.repeat > maxRepeatsAtOnce) && s.period == 0 {
		return nil, fmt.Errorf("%w: more than %d repeats need %s", ErrInvalid, maxRepeatsAtOnce, message.ScheduledPeriod)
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

// isResend tells a message that an operator sent again, and that waits only for its turn, from one that a client scheduled.
func (s *schedule) isResend() bool { return s.delay == 0 && s.repeat == 0 && s.cron == "" }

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
