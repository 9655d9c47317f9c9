package system

import (
	"fmt"
	"math"
	"strconv"

	"actormq/actors/internal/errs"
	"actormq/actors/internal/policy"
	"actormq/actors/internal/record"
	"actormq/actors/internal/state"
	"actormq/actors/mail"
	"actormq/internal/base/message"
	"actormq/persistence"
	"actormq/persistence/keys"
)

// maxJobRequests bounds those that wait for a group's scheduler.
const maxJobRequests = 10_000

// jobRequest is a pass through the scheduled messages. It sees only those that its sender
// could have sent or, to browse, could read.
type jobRequest struct {
	mail.Stamp
	access  policy.Access
	replyTo message.Destination // where a browse sends its copies; zero for a removal
	jobID   string              // empty for all
	from    []byte
	until   int64
}

// requestServed says that a page of the first request is on disk.
type requestServed struct {
	mail.Stamp
	next []byte // nil after the last
}

// JobRequest reads a message to policy.SchedulerManagement. The op hands it to the scheduler.
func JobRequest(g *state.Group, m *message.Message, access policy.Access) (state.Op, error) {
	if err := roomForRequest(g); err != nil {
		return nil, err
	}
	request, err := readJobRequest(g.Settings(), m.Head(), access)
	if err != nil {
		return nil, err
	}
	return g.NotifyScheduler(request), nil
}

func roomForRequest(g *state.Group) error {
	if g.JobRequests.Load() >= maxJobRequests {
		return fmt.Errorf("%w: the scheduler has %d requests waiting", errs.ErrQuota, maxJobRequests)
	}
	return nil
}

func readJobRequest(settings *policy.Settings, head *message.Headers, access policy.Access) (*jobRequest, error) {
	text := func(name string) string {
		value, _ := head.Properties.Get(name)
		return value.String()
	}
	r, start := &jobRequest{access: access, until: math.MaxInt64}, int64(0)
	for name, field := range map[string]*int64{"ACTION_START_TIME": &start, "ACTION_END_TIME": &r.until} {
		if given := text(name); given != "" {
			var err error
			if *field, err = strconv.ParseInt(given, 10, 64); err != nil {
				return nil, fmt.Errorf("%w: ACTION_START_TIME and ACTION_END_TIME must be epoch milliseconds", errs.ErrInvalid)
			}
		}
	}
	r.from = keys.Of(keys.Scheduled, uint64(max(start, 0)))
	switch action := text("AMQ_SCHEDULER_ACTION"); {
	case action == "BROWSE":
		r.replyTo = head.ReplyTo
		return r, settings.CheckSendToOne(r.replyTo, r.access)
	case action == "REMOVE" && text(message.ScheduledJobID) != "":
		r.jobID = text(message.ScheduledJobID)
	case action != "REMOVEALL":
		return nil, fmt.Errorf("%w: AMQ_SCHEDULER_ACTION must be BROWSE, REMOVEALL, or REMOVE with a %s", errs.ErrInvalid, message.ScheduledJobID)
	}
	return r, nil
}

// serve takes a request one page further. Nothing falls due meanwhile, so no message is both cancelled and sent.
func (s *scheduler) serve(r *jobRequest) {
	s.scan(r.from, pageCount, func(page []persistence.Entry) {
		var sends []state.Send
		served := new(requestServed)
		for _, stored := range page {
			if served.next = nil; record.DueAt(stored.Key) > r.until {
				break
			}
			sends, served.next = append(sends, r.visit(record.ReadJob(stored))...), persistence.After(stored.Key)
		}
		s.group.Update(nil, func(tx *state.Txn) {
			for i := range sends {
				if m := sends[i].Msg; m != nil { // a client would take a second answer with the same id for a repeat
					m.Edit().Copy = tx.NumberCopy()
				}
			}
		})
		s.send(append(sends, state.Send{Options: &state.Options{Op: state.Notify(s.ref, served)}}), func() {})
	})
}

func (s *scheduler) advance(m *requestServed) {
	if (*s.requests.First()).from = m.next; m.next == nil {
		s.requests.Pop()
		s.group.JobRequests.Add(-1)
	}
}

func (r *jobRequest) visit(job record.Job) []state.Send {
	switch stored := job.Msg; {
	case stored == nil:
	case !r.replyTo.IsZero() && policy.Allows(r.access, policy.Read, stored.To):
		m := job.Listed()
		m.To, m.Persistent, m.Retain, m.Edit().Original = r.replyTo, false, false, stored.To
		return []state.Send{{Msg: m, Resent: true, NoWait: true}}
	case r.replyTo.IsZero() && policy.Allows(r.access, policy.Write, stored.To) && (r.jobID == "" || r.jobID == stored.PublicID()):
		return []state.Send{state.DropJob(job)}
	}
	return nil
}
