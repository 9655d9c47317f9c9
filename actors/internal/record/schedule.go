package record

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/robfig/cron/v3"

	"actormq/actors/internal/errs"
	"actormq/internal/base/message"
	"actormq/internal/base/pack"
	"actormq/persistence"
	"actormq/persistence/keys"
)

// Schedule says when a message is to be sent, by ActiveMQ's rules: at each time of the cron
// expression, or once without one, wait for the delay, send, and repeat after each period.
type Schedule struct {
	delay, period int64 // ms
	repeat        int64 // extra copies; negative for no end
	cron          string

	due   int64
	left  int64 // repeats still to come in this round
	fired int64
}

const maxRepeatsAtOnce = 1000

var scheduleProperties = []string{message.ScheduledDelay, message.ScheduledPeriod, message.ScheduledRepeat, message.ScheduledCron}

// ScheduleOf returns nil for a message that is to go now.
func ScheduleOf(m *message.Message, now int64) (*Schedule, error) {
	properties := m.Head().Properties
	if len(properties) == 0 {
		return nil, nil
	}
	var s Schedule
	for i, field := range [...]*int64{&s.delay, &s.period, &s.repeat} {
		if value, ok := properties.Get(scheduleProperties[i]); ok {
			var err error
			*field, err = strconv.ParseInt(strings.TrimSpace(value.String()), 10, 64)
			if err != nil || *field > math.MaxInt64/4 || *field < 0 && field != &s.repeat {
				return nil, fmt.Errorf("%w: %s must be a whole number that is not negative", errs.ErrInvalid, scheduleProperties[i])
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
		return nil, fmt.Errorf("%w: more than %d repeats need %s", errs.ErrInvalid, maxRepeatsAtOnce, message.ScheduledPeriod)
	}
	timed := s
	return &timed, timed.beginRound(now)
}

func (s *Schedule) beginRound(now int64) error {
	if s.cron != "" {
		if strings.Contains(s.cron, "TZ=") { // the parser would read a file that the client names
			return fmt.Errorf("%w: %s takes no time zone", errs.ErrInvalid, message.ScheduledCron)
		}
		times, err := cron.ParseStandard(s.cron)
		if err != nil {
			return fmt.Errorf("%w: %s: %w", errs.ErrInvalid, message.ScheduledCron, err)
		}
		next := times.Next(time.UnixMilli(now))
		if next.IsZero() {
			return fmt.Errorf("%w: %s names a time that never comes", errs.ErrInvalid, message.ScheduledCron)
		}
		now = next.UnixMilli()
	}
	s.due, s.left = now+s.delay, s.repeat
	return nil
}

// IsResend tells a message that an operator sent again, and that waits only for its turn, from one that a client scheduled.
func (s *Schedule) IsResend() bool { return s.delay == 0 && s.repeat == 0 && s.cron == "" }

// After returns the schedule that is left once it has fired, or nil.
func (s Schedule) After(now int64) *Schedule {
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

// Resend is the schedule of a message that an operator sends again, and that waits only for its turn.
func Resend(now int64) *Schedule { return &Schedule{due: now} }

// AtOnce is the schedule of a message that is due now, as if its sender had scheduled it.
func AtOnce(now int64) *Schedule { return &Schedule{delay: 1, due: now} }

// Due is when it next fires, in epoch ms.
func (s *Schedule) Due() int64 { return s.due }

// Repeats reports whether it has fired before.
func (s *Schedule) Repeats() bool { return s.fired > 0 }

// ScheduleInfo is a Schedule as operators see it. Its times are in ms.
type ScheduleInfo struct {
	Due    int64  `json:"due"`
	Period int64  `json:"period_ms"`
	Left   int64  `json:"repeats_left"` // after the next, in this round; -1 for no end
	Cron   string `json:"cron"`
	Sent   int64  `json:"times_sent"`
}

// Info returns it.
func (s *Schedule) Info() ScheduleInfo {
	return ScheduleInfo{s.due, s.period, max(s.left, -1), s.cron, s.fired}
}

// Recurs reports whether it will be scheduled again when it next fires.
func (s *Schedule) Recurs() bool { return s.left != 0 || s.cron != "" }

// EncodeJob returns the record of a scheduled message.
func EncodeJob(s *Schedule, m *message.Message) []byte {
	return m.Append(pack.Text(appendInts(start(), &s.delay, &s.period, &s.repeat, &s.due, &s.left, &s.fired), s.cron))
}

// Job is a scheduled message as it is stored. Msg is nil if the record is malformed.
type Job struct {
	persistence.Entry
	Schedule *Schedule
	Msg      *message.Message
}

// ReadJob undoes EncodeJob.
func ReadJob(stored persistence.Entry) Job {
	r := NewReader(stored.Value)
	if s, m := readJob(r); r.Err() == nil {
		return Job{stored, s, m}
	}
	return Job{Entry: stored}
}

func readJob(r *pack.Reader) (*Schedule, *message.Message) {
	s := new(Schedule)
	readInts(r, &s.delay, &s.period, &s.repeat, &s.due, &s.left, &s.fired)
	s.cron = r.Text()
	return s, message.Read(r)
}

// DueAt returns the time in a job's key.
func DueAt(key []byte) int64 { return int64(keys.Number(key, 0)) }

// Serial returns the number in the job's key. It is the same for all of its repeats, and higher for each later job.
func (j Job) Serial() uint64 { return keys.Number(j.Key, 1) }

// To is where the job's message goes, or zero.
func (j Job) To() message.Destination {
	if j.Msg == nil {
		return message.Destination{}
	}
	return j.Msg.To
}

// Listed returns a copy that names its job.
func (j Job) Listed() *message.Message {
	m := j.Msg.Clone()
	if !j.Schedule.IsResend() {
		m.Edit().Properties.Set(message.ScheduledJobID, message.StringValue(j.Msg.PublicID()))
	}
	return m
}

// Message is Listed without what would have it scheduled again.
func (j Job) Message() *message.Message {
	m := j.Listed()
	if !j.Schedule.IsResend() {
		m.Edit().Properties.Delete(scheduleProperties...)
	}
	return m
}
