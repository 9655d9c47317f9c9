package system

import (
	"context"

	"actormq/actors/internal/record"
	"actormq/actors/internal/state"
	"actormq/actors/mail"
	"actormq/persistence"
)

// Cancellation is an operator's pass through the scheduled messages. The scheduler makes it, so each is either
// sent or cancelled. Others keep falling due meanwhile, and one that it picks is cancelled when it does.
type Cancellation struct {
	mail.Stamp
	// Context ends the pass early.
	Context context.Context
	// Picks is asked only of jobs that can be read. It must give the same answer each time.
	Picks func(record.Job) bool
	// From is the key at which the pass goes on. It ends after the time Until or, unless that is 0, once it has found Most.
	From        []byte
	Until, Most int64
	Record      state.Cancellations
	// Done runs on the scheduler, once all is on disk.
	Done func(error)
}

// Start hands it to a group's scheduler.
func (c *Cancellation) Start(g *state.Group) {
	if err := roomForRequest(g); err != nil {
		c.Done(err)
		return
	}
	g.TellScheduler(c)
}

// cancel takes the first cancellation one page further. A successor may repeat the page, and finds only what is left of it.
func (s *scheduler) cancel(c *Cancellation) {
	var page []persistence.Entry
	failure := c.Context.Err()
	s.read(func() error {
		if failure == nil { // damage is for the operator to hear of, and is no reason to stop the scheduler
			page, failure = ScanJobs(s.group, c.From, pageCount)
		}
		return nil
	}, func() {
		var sends []state.Send
		var next []byte
		for _, stored := range page {
			if next = nil; record.DueAt(stored.Key) > c.Until {
				break
			}
			if job := record.ReadJob(stored); job.Msg != nil && c.Picks(job) {
				sends = append(sends, c.Record.Cancel(job))
			}
			next = persistence.After(stored.Key)
		}
		s.send(sends, func() {
			if c.From = next; next == nil || c.Most > 0 && c.Record.Count.Load() >= c.Most {
				s.cancellations.Pop()
				s.group.JobRequests.Add(-1)
				c.Done(failure)
			}
		})
	})
}
