package state

import (
	"bytes"
	"errors"
	"fmt"

	"actormq/actors/internal/errs"
	"actormq/actors/internal/policy"
	"actormq/actors/internal/record"
	"actormq/internal/base/message"
)

// This file remembers who waits at which limit, for operators. A send that passes does none of it.

// The keys of the limits at which a send can wait, as the configuration spells them. Disk is the data folder's own.
const (
	MaxCount       = "max_count"
	MaxBytes       = "max_bytes"
	MaxAge         = "max_age"
	MaxDisk        = "max_disk"
	MaxMessageRate = "max_message_rate"
	MaxByteRate    = "max_byte_rate"
	Disk           = "disk"
)

// Limit is one that a send has met.
type Limit struct {
	Key   string
	Queue uint64 // whose policy sets it; 0 for the group's and the disk's
	// Max and Used are 0 where admission does not know them.
	Max, Used int64
}

// limitError is a refusal that says which limit it comes from.
type limitError struct {
	error
	limit Limit
}

func (e limitError) Unwrap() error { return e.error }

func (l Limit) errorf(format string, values ...any) error {
	return limitError{fmt.Errorf("%w: %w", errs.ErrQuota, fmt.Errorf(format, values...)), l}
}

func limitOf(err error) Limit {
	known, _ := errors.AsType[limitError](err)
	return known.limit
}

// Hold is a producer that waits at a limit, or the scheduled messages of one destination that do.
type Hold struct {
	Limit
	From *Endpoint           // nil for the broker's own
	To   message.Destination // zero for a transaction that sends to several
	// Since is when it began to wait, in epoch ms.
	Since                  int64
	Transaction, Scheduled bool

	job []byte // the key of the first scheduled message
}

// holds are a group's. They outlast the retries, during which a batch is on no list.
type holds struct {
	producers map[*Producer]*Hold
	scheduled map[message.Destination]*Hold
}

// block notes that a producer's next unit has found no room.
func (hs *holds) block(from *Producer, unit []Send, cause error, now int64) {
	h := hs.producers[from]
	if h == nil {
		if h = (&Hold{From: from.endpoint, Since: now}); hs.producers == nil {
			hs.producers = make(map[*Producer]*Hold)
		}
		hs.producers[from] = h
	}
	last := &unit[len(unit)-1]
	if prepare, ok := last.Op.(prepareBranch); ok {
		unit = prepare.sends
	}
	h.Limit, h.To, h.Transaction = limitOf(cause), soleDestination(unit), last.Msg == nil
}

func soleDestination(sends []Send) (to message.Destination) {
	for i := range sends {
		switch s := &sends[i]; {
		case s.Msg == nil || s.forwarding == forwarded:
		case !to.IsZero() && to != s.Msg.To:
			return message.Destination{}
		default:
			to = s.Msg.To
		}
	}
	return to
}

func (hs *holds) unblock(from *Producer) {
	if delete(hs.producers, from); len(hs.producers) == 0 {
		hs.producers = nil // it may have had a whole fleet
	}
}

// blockJob notes the first of a destination's due messages that has found no room.
func (hs *holds) blockJob(j record.Job, cause error) {
	if hs.scheduled == nil {
		hs.scheduled = make(map[message.Destination]*Hold)
	}
	hs.scheduled[j.Msg.To] = &Hold{Limit: limitOf(cause), To: j.Msg.To, Since: record.DueAt(j.Key), Scheduled: true, job: bytes.Clone(j.Key)}
}

// endJob is told of each scheduled message that is sent or removed.
func (hs *holds) endJob(j record.Job) {
	if h := hs.scheduled[j.Msg.To]; h != nil && bytes.Equal(h.job, j.Key) {
		delete(hs.scheduled, j.Msg.To)
	}
}

// Holds are those of the producers, and then those of the scheduled messages.
func (g *Group) Holds() Table[struct{}, *Hold] {
	return Table[struct{}, *Hold]{g, func(yield func(struct{}, *Hold) bool, _ func() bool) {
		for _, h := range g.flow.holds.producers {
			if !yield(struct{}{}, h) {
				return
			}
		}
		for _, h := range g.flow.holds.scheduled {
			if !yield(struct{}{}, h) {
				return
			}
		}
	}}
}

// Hold returns the connection's, or nil.
func (e *Endpoint) Hold(v View) *Hold { return v.g.flow.holds.producers[&e.Producer] }

// PolicyOf returns that of the queue with this id, even if it is cold.
func (v View) PolicyOf(queue uint64) *policy.Policy { return v.g.policyOf(queue) }
