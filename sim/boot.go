package sim

import (
	"fmt"
	"runtime/debug"
	"time"

	"go.uber.org/zap/zapcore"

	"actormq/connectors/conn"
	"actormq/internal/base/host"
	"actormq/internal/base/host/seeded"
	"actormq/supervisor"
)

// boot is one life of the broker, from power on to power off, and its host.Host.
type boot struct {
	machine *machine
	tree    *supervisor.Tree
	server  *conn.Server
	sockets []*socket
}

func (b *boot) alive() bool { return b != nil && b.machine.boot == b }

// Now implements host.Host.
func (b *boot) Now() time.Time { return seeded.Epoch.Add(b.machine.loop.Now()) }

// Go implements host.Host.
func (b *boot) Go(work func()) { b.AfterFunc(0, work) }

// AfterFunc implements host.Host. The work is forgotten if the power fails first.
func (b *boot) AfterFunc(d time.Duration, work func()) host.Timer {
	const never = 100 * 365 * 24 * time.Hour
	return b.machine.loop.After(min(d, never)+b.lag(), func() {
		if b.alive() {
			defer b.contain()
			work()
		}
	})
}

// lag is how long a task waits for a processor, which is how the seed decides every interleaving.
// Now and then it is long enough for a sync, or a round trip to a client, to overtake the task.
func (b *boot) lag() time.Duration {
	random, most := b.machine.random, 100*time.Microsecond
	switch luck := random.IntN(256); {
	case luck == 0:
		most = 40 * time.Millisecond
	case luck < 16:
		most = 4 * time.Millisecond
	}
	return 1 + time.Duration(random.Int64N(int64(most)))
}

// contain treats a panic outside any actor as the end of the process, which it would be.
func (b *boot) contain() {
	if reason := recover(); reason != nil {
		b.machine.fail(fmt.Sprintf("the broker panicked: %v\n%s", reason, debug.Stack()))
		b.machine.losePower(b, "")
	}
}

// failureLog is the simulated broker's log. It keeps the errors, except the crashes that were asked for.
type failureLog struct{ fail func(string) }

func (failureLog) Enabled(level zapcore.Level) bool    { return level >= zapcore.ErrorLevel }
func (l failureLog) With([]zapcore.Field) zapcore.Core { return l }
func (failureLog) Sync() error                         { return nil }

func (l failureLog) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	if l.Enabled(entry.Level) {
		return checked.AddCore(entry, l)
	}
	return checked
}

func (l failureLog) Write(entry zapcore.Entry, fields []zapcore.Field) error {
	text := entry.Message
	for _, field := range fields {
		if field.String == supervisor.CrashedOnRequest {
			return nil
		}
		if err, ok := field.Interface.(error); ok {
			field.String = err.Error()
		}
		text += fmt.Sprintf(", %s: %s", field.Key, field.String)
	}
	l.fail(text)
	return nil
}
