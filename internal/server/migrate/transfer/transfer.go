// Package transfer brings what a stopped ActiveMQ holds into a data folder.
//
// It goes through the source twice. The first time it only counts, and finds what cannot be brought, so
// that nothing is written unless the operator has agreed to go without that.
package transfer

import (
	"context"
	"crypto/sha256"
	"hash"
	"hash/maphash"

	"actormq/actors"
	"actormq/internal/base/message"
	"actormq/internal/base/pack"
	"actormq/internal/server/migrate/kahadb"
)

// Progress hears how many of the source's messages are done.
type Progress func(done, total int64)

// Survey is what a source holds, in this broker's terms.
type Survey struct {
	// Backlogs are the queues, durable subscriptions and MQTT sessions.
	Backlogs []Backlog
	// Jobs are the scheduled messages. Branches are the prepared XA branches, with what they have sent and acknowledged.
	Jobs, Branches, BranchSends, BranchAcks int64
	// RetainedTopics counts those that get a retained message.
	RetainedTopics int64
	// Findings are the source's, and what cannot be brought of it.
	kahadb.Findings

	source *kahadb.Source
	places *places
	plan   actors.ImportPlan
}

// Backlog counts what waits in one queue or for one subscriber.
type Backlog struct {
	Address                      string
	Messages, Bytes, DeadLetters int64
}

// sink takes the steps of an import. *actors.Import is one.
type sink interface {
	Branch(xid string, sends []*message.Message) error
	Message(actors.ImportedMessage) error
	Retained(*message.Message) error
	Job(*message.Message, actors.ImportedTiming) error
}

// Take reads and converts every message of a source, and keeps only counts.
func Take(ctx context.Context, source *kahadb.Source, progress Progress) (*Survey, error) {
	s := &Survey{Findings: source.Findings, source: source}
	s.places = findPlaces(source, &s.Findings)
	t := &tally{Survey: s, digest: sha256.New(), jobSeed: maphash.MakeSeed(), jobIDs: make(map[uint64]bool)}
	for n := range s.places.queues {
		t.addQueue(&s.places.queues[n])
	}
	if err := s.walk(ctx, t, &s.Findings, progress); err != nil {
		return nil, err
	}
	s.plan.Queues, s.plan.HasJob = s.places.queues, func(id string) bool { return t.jobIDs[maphash.String(t.jobSeed, id)] }
	copy(s.plan.Source[:], t.digest.Sum(nil))
	return s, nil
}

// tally is the sink of the first pass. Its digest covers what is to be imported and not the files, so a copy of the folder has the same.
type tally struct {
	*Survey
	digest  hash.Hash
	scratch []byte
	jobSeed maphash.Seed
	jobIDs  map[uint64]bool
}

func (t *tally) note(b []byte) {
	_, _ = t.digest.Write(b) // a hash takes anything
	t.scratch = b[:0]
}

func (t *tally) describe(m *message.Message) []byte {
	return pack.Int(pack.Int(m.To.Append(pack.Text(t.scratch, m.Head().SenderID)), m.Timestamp), int64(m.Size()))
}

func (t *tally) addQueue(q *actors.ImportedQueue) {
	t.Backlogs = append(t.Backlogs, Backlog{Address: q.String()})
	t.note(pack.Text(t.scratch, q.String()))
	for _, f := range q.Filters {
		t.note(append(pack.Text(f.To.Append(t.scratch), f.Selector.String()), f.QoS, pack.Flags(f.NoLocal)))
	}
}

func (t *tally) Branch(xid string, sends []*message.Message) error {
	t.Branches, t.BranchSends, t.plan.Xids = t.Branches+1, t.BranchSends+int64(len(sends)), append(t.plan.Xids, xid)
	t.note(pack.Text(t.scratch, xid))
	for _, m := range sends {
		t.note(t.describe(m))
	}
	return nil
}

func (t *tally) Message(stored actors.ImportedMessage) error {
	described := t.describe(stored.Msg)
	_, isDead := stored.Msg.Head().Properties.Get(message.FailureCause)
	for _, c := range stored.Copies {
		b := &t.Backlogs[c.Queue]
		if b.Messages, b.Bytes = b.Messages+1, b.Bytes+int64(stored.Msg.Size()); isDead {
			b.DeadLetters++
		}
		if described = pack.Text(pack.Int(described, int64(c.Queue)), c.HeldBy); c.HeldBy != "" {
			t.BranchAcks++
		}
	}
	t.note(described)
	return nil
}

func (t *tally) Retained(m *message.Message) error {
	t.RetainedTopics++
	t.note(t.describe(m))
	return nil
}

func (t *tally) Job(m *message.Message, timing actors.ImportedTiming) error {
	t.Jobs, t.jobIDs[maphash.String(t.jobSeed, m.PublicID())] = t.Jobs+1, true
	t.note(pack.Int(pack.Int(t.describe(m), timing.Due), timing.Repeat))
	return nil
}

// Outcome is how an import went.
type Outcome struct {
	// Resumed says that it went on from an interrupted one, and Undid that it first removed an interrupted one of other data.
	Resumed, Undid bool
}

// Into imports all that the survey has counted. It returns actors.ErrImported if that has been done before.
func (s *Survey) Into(ctx context.Context, target actors.ImportTarget, progress Progress) (Outcome, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go pageOutValueLogs(ctx)
	into, err := actors.BeginImport(target, s.plan)
	if err != nil {
		return Outcome{}, err
	}
	if err = s.walk(ctx, into, new(kahadb.Findings), progress); err == nil {
		err = s.source.CheckUnchanged()
	}
	if err == nil {
		err = into.Finish()
	}
	return Outcome{into.Resumed, into.Undid}, err
}
