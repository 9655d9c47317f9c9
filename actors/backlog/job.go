package backlog

import (
	"cmp"
	"slices"
)

// Job goes once through the messages that a queue holds when it starts, a page at a
// time, while consumers carry on. It takes the lowest priority first, the oldest first.
type Job struct {
	// Visit judges a message. Only one that is free, and so with no consumer, can be removed.
	Visit func(e *Entry, free bool) (Reason, Next)
	// PageCount is the size of the first read, for a job that expects to end early.
	PageCount int
	// InDeliveryOrder takes the highest priority first.
	InDeliveryOrder bool
	// First and Last, unless 0, confine it to the messages with these serials and those between.
	First, Last uint64

	lanes []Position // where it stands in each lane that is left
	until uint64
	next  Next
}

// Next is how a job goes on after a message.
type Next uint8

// The ways to go on.
const (
	NextMessage Next = iota
	NextLane
	Finish
)

// Start begins a job. It comes back in Effects.Finished.
func (b *Backlog) Start(job *Job) {
	job.until = min(b.tail.Serial, cmp.Or(job.Last, b.tail.Serial))
	for lane := Lanes - 1; lane >= 0; lane-- {
		if head := max(b.progress.Heads[lane]+1, job.First) - 1; b.tail.Lanes&(1<<lane) != 0 && head < job.until {
			job.lanes = append(job.lanes, At(lane, head))
		}
	}
	if job.InDeliveryOrder {
		slices.Reverse(job.lanes)
	}
	b.jobs = append(b.jobs, job)
}

func (j *Job) read() *reading {
	count := min(cmp.Or(j.PageCount, pageCount), pageCount)
	j.PageCount = 2 * count
	return &reading{job: j, Read: Read{After: j.lanes[0], Through: At(j.lanes[0].Lane(), j.until), MaxCount: count}}
}

// visit shows the job a message, and reports whether it is still stored.
func (b *Backlog) visit(j *Job, e Entry, free bool) bool {
	if j.next != NextMessage {
		return true
	}
	reason := Poison
	if !b.Rules.Poisoned[e.Pos] {
		b.InHand = e.Pos
		reason, j.next = j.Visit(&e, free)
		b.InHand = 0
	}
	if reason == Kept || !free {
		return true
	}
	b.remove(e, reason, j)
	return false
}

func (j *Job) reached(pos Position) {
	switch j.lanes[0] = pos; {
	case j.next == Finish:
		j.lanes = nil
	case j.next == NextLane || pos.Serial() >= j.until:
		j.lanes, j.next = j.lanes[1:], NextMessage
	}
}

func (b *Backlog) finishJobs() {
	b.jobs = slices.DeleteFunc(b.jobs, func(j *Job) bool {
		if len(j.lanes) == 0 {
			b.effects.Finished = append(b.effects.Finished, j)
		}
		return len(j.lanes) == 0
	})
}
