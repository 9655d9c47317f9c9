package badgerstore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.uber.org/zap"
)

// OnFailure has f told, on a goroutine of its own, of the first write or sync that fails,
// in Badger's background too. The state does nothing more after that.
func (s *State) OnFailure(f func(error)) { context.AfterFunc(s.healthy, func() { f(s.failure()) }) }

func (s *State) failure() error { return context.Cause(s.healthy) }

// must ends the state if err is a failure, and returns the failure that ended it, if any.
func (s *State) must(err error) error {
	if err != nil {
		s.fail(err)
	}
	return s.failure()
}

// await makes a call that waits for Badger's flushes, and abandons it if the state fails: it may never return.
func (s *State) await(call func() error) error {
	done := make(chan error, 1)
	go func() { done <- call() }()
	select {
	case err := <-done:
		return err
	case <-s.healthy.Done():
		return s.failure()
	}
}

// failedWrites start the lines in which Badger logs a failed write or sync, to carry on or to retry for ever.
var failedWrites = []string{
	"error flushing memtable",
	"While running doCompact",
	"While forcing compaction",
	"[Compactor: %d] LOG Compact FAILED",
	"Error while curlf sync",
	"writeRequests:",
	"while deleting file", // a memtable's log that stays is replayed, which can bring deleted keys back
}

// logger passes Badger's complaints on, and catches the failures that Badger only logs.
type logger struct {
	log  *zap.Logger
	fail func(error)
}

func (l logger) read(format string, args []any) zap.Field {
	text := firstLine(fmt.Sprintf(format, args...))
	if slices.ContainsFunc(failedWrites, func(start string) bool { return strings.HasPrefix(format, start) }) {
		l.fail(errors.New(strings.TrimSuffix(text, ", retrying")))
	}
	return zap.String("cause", text)
}

func (l logger) Errorf(format string, args ...any) {
	l.log.Error("Badger reports an error", l.read(format, args))
}

func (l logger) Warningf(format string, args ...any) {
	l.log.Warn("Badger warns", l.read(format, args))
}

func (logger) Infof(string, ...any) {}

func (logger) Debugf(string, ...any) {}
