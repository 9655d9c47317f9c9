package kahadb

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"iter"
	"maps"
	"path/filepath"
	"slices"

	"actormq/internal/base/body/javadata"
)

// Timing is when a job fires. Times are in milliseconds.
type Timing struct {
	Next          int64
	Delay, Period int64
	// Repeat is how often it fires after Next or, with Cron, after the first time in each round. It is negative for no end.
	Repeat int64
	Cron   string
}

// Scheduler is what the scheduler's store holds.
type Scheduler struct {
	Dir string

	journal *journal
	jobs    []*job
}

// job is a scheduled message.
type job struct {
	Timing
	at    location
	fired int64 // as the last command said
	twin  *job  // another with the same id, for another time
}

// Job is a scheduled message. Its frame is valid until the next is read.
type Job struct {
	Timing
	At    Place
	Frame []byte
}

// jobs are those that the commands so far have left, by id.
type jobs map[messageKey]*job

// jmsScheduler is the one in which the broker keeps messages. Programs that embed it may keep other things in others.
const jmsScheduler = "JMS"

func (all jobs) apply(c *command, at, _ location) {
	if string(c.scheduler) != jmsScheduler {
		return
	}
	id := keyOf(0, c.id)
	first := all[id]
	switch j := first.dueAt(c.from); c.kind {
	case addJob:
		if twin := first.dueAt(c.timing.Next); twin == nil || twin.Next != c.timing.Next {
			all[id] = &job{Timing: c.timing, at: at, twin: first}
		}
	case rescheduleJob:
		if j != nil {
			j.reschedule(c)
		}
	case removeJob:
		all.removeFrom(id, func(other *job) bool { return other == j })
	case removeJobs:
		for id := range all {
			all.removeFrom(id, func(j *job) bool { return c.from <= j.Next && j.Next <= c.to })
		}
	case destroyScheduler:
		clear(all)
	default:
	}
}

// dueAt returns the twin that is due then. If none is, the command that moved it has been collected, and it returns j.
func (j *job) dueAt(next int64) *job {
	for twin := j; twin != nil; twin = twin.twin {
		if twin.Next == next {
			return twin
		}
	}
	return j
}

func (j *job) reschedule(c *command) {
	times := max(c.fired-j.fired, 1) // more than one if commands have been collected
	if j.Next, j.fired = c.to, c.fired; j.Cron == "" && j.Repeat > 0 {
		j.Repeat = max(j.Repeat-times, 0)
	}
}

func (all jobs) removeFrom(id messageKey, pick func(*job) bool) {
	first := all[id]
	for link := &first; *link != nil; {
		if pick(*link) {
			*link = (*link).twin
		} else {
			link = &(*link).twin
		}
	}
	if all[id] = first; first == nil {
		delete(all, id)
	}
}

func readScheduler(j *journal, useIndex bool, findings *Findings) (*Scheduler, error) {
	s, all, replayed := &Scheduler{Dir: j.dir, journal: j}, make(jobs), new(Findings)
	if err := (&scanner{journal: j, findings: replayed, visit: all.apply}).scan(); err != nil {
		return nil, err
	}
	byLocation := make(map[location]*job)
	for _, first := range all {
		for twin := first; twin != nil; twin = twin.twin {
			byLocation[twin.at] = twin
		}
	}
	if useIndex {
		indexed, isLegacy := readSchedulerIndex(j.dir)
		if isLegacy {
			findings.Damaged(Place{File: j.dir}, "this scheduler's store is in the format of ActiveMQ 5.10 or older, and none of its messages is read: "+
				"start a later ActiveMQ on a copy of the folder once, which converts it")
			return s, nil
		}
		s.correct(byLocation, indexed, replayed)
	}
	findings.add(replayed)
	s.jobs = slices.SortedFunc(maps.Values(byLocation), func(a, b *job) int { return cmp.Or(cmp.Compare(a.Next, b.Next), cmp.Compare(a.at, b.at)) })
	return s, nil
}

// correct takes from the index how many repeats are left, which the journal cannot say once the commands that counted them have been collected.
func (s *Scheduler) correct(replayed map[location]*job, indexed []job, findings *Findings) {
	for _, stored := range indexed {
		switch j := replayed[stored.at]; {
		case j == nil && s.journal.file(stored.at.file()) == nil:
			findings.Damaged(s.journal.place(stored.at), "the file is missing: the index says that a scheduled message was here")
		case j != nil && j.Cron == "" && stored.Next <= j.Next && 0 <= stored.Repeat && stored.Repeat < j.Repeat:
			j.Repeat = stored.Repeat
		}
	}
}

// schedulerToken starts the index since ActiveMQ 5.11.
const schedulerToken = "57ed642b1ee347b3be6db7297d500409"

// readSchedulerIndex returns nothing if the index is missing or damaged: the journal has every job.
func readSchedulerIndex(dir string) (indexed []job, isLegacy bool) {
	file, err := openPageFile(filepath.Join(dir, schedulerIndexName))
	if err != nil {
		return nil, false
	}
	defer file.close()
	r := file.value(0)
	if length := len(r.Rest()); hex.EncodeToString(r.Take(16)) != schedulerToken {
		return nil, length == 16 // it had only the roots of two trees
	}
	r.Int32() // the version
	readOptionalLocation(r)
	readRoot := func(r *javadata.Reader) int64 { readText(r); return r.Int64() }
	for name, root := range (tree[[]byte, int64]{file, r.Int64(), readText, readRoot}).all {
		for _, due := range (tree[int64, []job]{file, root, (*javadata.Reader).Int64, readIndexedJobs}).all {
			if string(name) == jmsScheduler {
				indexed = append(indexed, due...)
			}
		}
	}
	if file.err != nil {
		return nil, false
	}
	return indexed, false
}

func readIndexedJobs(r *javadata.Reader) (due []job) {
	const sizeAndType = 4 + 1
	for n := r.Int32(); n > 0 && r.Err() == nil; n-- {
		var j job
		readText(r) // its id
		j.Repeat = int64(r.Int32())
		r.Int64() // when it was scheduled
		j.Delay, j.Next, j.Period, j.Cron, j.at = r.Int64(), r.Int64(), r.Int64(), string(readText(r)), readLocation(r)
		if r.Take(sizeAndType); readOptionalLocation(r) != 0 {
			r.Take(sizeAndType)
		}
		due = append(due, j)
	}
	return due
}

// Len is how many jobs there are. The scheduler may be nil.
func (s *Scheduler) Len() int {
	if s == nil {
		return 0
	}
	return len(s.jobs)
}

// Jobs yields them by their due times. The scheduler may be nil.
func (s *Scheduler) Jobs() iter.Seq2[Job, error] {
	return func(yield func(Job, error) bool) {
		if s == nil {
			return
		}
		defer s.journal.release()
		var c command
		for _, j := range s.jobs {
			at, err := s.journal.place(j.at), s.journal.commandAt(j.at, &c)
			if err != nil {
				err = fmt.Errorf("%s: %w", at, err)
			}
			if !yield(Job{j.Timing, at, c.frame}, err) {
				return
			}
		}
	}
}
