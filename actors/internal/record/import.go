package record

import (
	"errors"
	"fmt"

	"actormq/actors/internal/errs"
	"actormq/internal/base/message"
	"actormq/internal/base/pack"
	"actormq/persistence"
	"actormq/persistence/keys"
)

// The keys of imports.
var (
	// UnfinishedImportKey holds an UnfinishedImport. A group has at most one, and does not load meanwhile.
	UnfinishedImportKey = append(keys.Of(keys.Import), 0)
	// ReplacedPrefix is followed by the key of a record that the unfinished import has written, and that was not its own
	// to number. It holds the version byte, and what that record was before, if anything.
	ReplacedPrefix = append(keys.Of(keys.Import), 1)
)

// FinishedImportKey marks a source that has been imported whole.
func FinishedImportKey(source Fingerprint) []byte {
	return append(append(keys.Of(keys.Import), 2), source[:]...)
}

// UnfinishedImport is stored with each batch of an import.
type UnfinishedImport struct {
	Source Fingerprint // zero once it is being undone
	Began  int64
	Steps  uint64   // that are stored
	Before Counters // the group's: all that has a higher number is the import's
}

// Encode returns the record.
func (u *UnfinishedImport) Encode() []byte {
	return append(pack.Uint(pack.Int(pack.Text(start(), u.Source[:]), u.Began), u.Steps), u.Before.Encode()...)
}

// Read undoes Encode.
func (u *UnfinishedImport) Read(r *pack.Reader) {
	copy(u.Source[:], r.Bytes())
	if u.Began, u.Steps = r.Int(), r.Uint(); r.Byte() != version {
		r.Fail()
	}
	u.Before.Read(r)
}

// ErrHalfImported keeps a group from serving a part of a backlog as if it were all.
var ErrHalfImported = errors.New("an import into it was interrupted: run `broker migrate data` again to finish it, or with --undo to remove it")

// CheckImported returns ErrHalfImported if the group has an unfinished import.
func CheckImported(store persistence.Handle) error {
	value, err := store.Get(UnfinishedImportKey)
	if value != nil {
		return ErrHalfImported
	}
	return err
}

// Timing is a schedule that another broker has begun. Times are in milliseconds.
type Timing struct {
	Due           int64
	Delay, Period int64
	// Repeat is how often it fires after Due and, with Cron, after the first time in each later round. It is negative for no end.
	Repeat int64
	Cron   string
}

// Resume returns the schedule that goes on from there, if a client could have asked for it.
func (t Timing) Resume() (*Schedule, error) {
	asked := new(message.Message)
	for i, number := range [...]int64{max(t.Delay, 1), max(t.Period, 0), t.Repeat} { // without a delay it would be no schedule
		asked.Edit().Properties.Set(scheduleProperties[i], message.LongValue(number))
	}
	asked.Edit().Properties.Set(message.ScheduledCron, message.StringValue(t.Cron))
	if t.Due < 0 {
		return nil, fmt.Errorf("%w: it is due before 1970", errs.ErrInvalid)
	}
	s, err := ScheduleOf(asked, t.Due)
	if err != nil {
		return nil, err
	}
	if s.due = t.Due; s.cron != "" {
		s.delay = max(t.Delay, 0)
	}
	return s, nil
}
