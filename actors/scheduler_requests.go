package actors

import (
	"fmt"
	"math"
	"strconv"

	"actormq/actors/backlog"
	"actormq/internal/message"
	"actormq/persistence"
	"actormq/persistence/keys"
)

// schedulerManagement is the topic through which ActiveMQ's clients list and cancel scheduled messages.
var schedulerManagement = message.TopicNamed("ActiveMQ.Scheduler.Management")

// maxJobRequests bounds those that wait for a group's scheduler.
const maxJobRequests = 10_000

// jobRequest is a pass through the scheduled messages. It sees only those that its sender
// could have sent or, to browse, could read.
type jobRequest struct {
	access  Access
	replyTo message.Destination // where a browse sends its copies; zero for a removal
	jobID   string              // empty for all
	from    []byte
	until   int64
}

// manageJobs turns a message to schedulerManagement into a send that hands it to the scheduler.
func (c *Client) manageJobs(m *message.Message) send {
	s := send{msg: m}
	request, err := c.readJobRequest(m.Head())
	g := c.group
	g.mu.Lock()
	defer g.unlock()
	if s.err = err; len(g.jobRequests) >= maxJobRequests {
		s.err = fmt.Errorf("%w: the scheduler has %d requests waiting", ErrQuota, maxJobRequests)
	}
	s.extras().also = func(ch *change) { g.jobRequests, ch.scheduled = append(g.jobRequests, request), true }
	return s
}

func (c *Client) readJobRequest(head *message.Headers) (*jobRequest, error) {
	text := func(name string) string {
		value, _ := head.Properties.Get(name)
		return value.String()
	}
	r, start := &jobRequest{access: c.login.Access, until: math.MaxInt64}, int64(0)
	for name, field := range map[string]*int64{"ACTION_START_TIME": &start, "ACTION_END_TIME": &r.until} {
		if given := text(name); given != "" {
			var err error
			if *field, err = strconv.ParseInt(given, 10, 64); err != nil {
				return nil, fmt.Errorf("%w: ACTION_START_TIME and ACTION_END_TIME must be epoch milliseconds", ErrInvalid)
			}
		}
	}
	r.from = keys.Of(keys.Scheduled, uint64(max(start, 0)))
	switch action := text("AMQ_SCHEDULER_ACTION"); {
	case action == "BROWSE":
		r.replyTo = head.ReplyTo
		return r, checkSend(r.replyTo, r.access)
	case action == "REMOVE" && text(message.ScheduledJobID) != "":
		r.jobID = text(message.ScheduledJobID)
	case action != "REMOVEALL":
		return nil, fmt.Errorf("%w: AMQ_SCHEDULER_ACTION must be BROWSE, REMOVEALL, or REMOVE with a %s", ErrInvalid, message.ScheduledJobID)
	}
	return r, nil
}

// serveRequest takes the oldest request one page further, and reports whether there was one.
// Nothing is sent meanwhile, so no message is both cancelled and sent.
func (s *scheduler) serveRequest() bool {
	g := s.group
	g.mu.Lock()
	defer g.unlock()
	if len(g.jobRequests) == 0 {
		return false
	}
	r := g.jobRequests[0]
	s.scan(r.from, func(page []persistence.Entry) {
		var sends []send
		for _, record := range page {
			if int64(keys.Number(record.Key, 0)) > r.until {
				page = nil
				break
			}
			sends = append(sends, r.visit(record)...)
		}
		s.send(append(sends, send{sendExtras: &sendExtras{also: func(*change) {
			if len(page) == 0 {
				g.jobRequests = without(g.jobRequests, r)
			} else {
				r.from = persistence.After(page[len(page)-1].Key)
			}
		}}}), func() {})
	})
	return true
}

func (r *jobRequest) visit(record persistence.Entry) []send {
	job := readJob(record)
	switch stored := job.msg; {
	case stored == nil:
	case !r.replyTo.IsZero() && allows(r.access, Read, stored.To):
		m := job.message()
		m.To, m.Persistent, m.Retain, m.Edit().Original = r.replyTo, false, false, stored.To
		return []send{{msg: m, resent: true, noWait: true}}
	case r.replyTo.IsZero() && allows(r.access, Write, stored.To) && (r.jobID == "" || r.jobID == stored.PublicID()):
		return []send{{sendExtras: &sendExtras{also: func(c *change) {
			c.batch.Delete(record.Key)
			c.countScheduled(stored, -1)
			c.record("scheduler", stored, backlog.Deleted, "a client cancelled it", "")
			c.freed = true
		}}}}
	}
	return nil
}
