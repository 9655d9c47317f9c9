package sim

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"actormq/persistence"
	"actormq/sim/history"
)

// logger returns the broker's log. If it is shown, its times are those of a violation's story.
func (b *boot) logger() *zap.Logger {
	m := b.machine
	if m.log == nil {
		return zap.New(failureLog{b})
	}
	format := zap.NewDevelopmentEncoderConfig()
	format.EncodeTime = func(_ time.Time, line zapcore.PrimitiveArrayEncoder) { line.AppendString(history.Clock(m.loop.Now())) }
	log := zap.New(zapcore.NewTee(failureLog{b}, zapcore.NewCore(zapcore.NewConsoleEncoder(format), zapcore.AddSync(m.log), zapcore.DebugLevel)))
	if len(m.machines) > 1 {
		return log.Named(m.name)
	}
	return log
}

// failureLog keeps the errors, except the crashes that were asked for, and what a node says of the harm that was done to its disk.
type failureLog struct{ boot *boot }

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
	m, text, excused := l.boot.machine, entry.Message, false
	for _, field := range fields {
		if strings.HasPrefix(field.String, "crashed on ") {
			m.inspector.ExpectDelays(0)
			return nil
		}
		if err, ok := field.Interface.(error); ok {
			field.String, excused = err.Error(), m.excuses(entry.Message, err)
		} else if strings.HasPrefix(field.String, persistence.ErrDamaged.Error()) { // an actor failed of it
			excused = m.everHarmed
		}
		text += fmt.Sprintf(", %s: %s", field.Key, field.String)
	}
	if l.boot.alive() && !excused {
		m.fail(text)
	}
	return nil
}

// excuses reports whether an error follows from what was done to the disk. A replica may not refuse a large
// batch that the leader has accepted, so one that has no room for it can only stop, and try again.
func (m *machine) excuses(message string, err error) bool {
	if errors.Is(err, persistence.ErrFull) {
		const inFlight = time.Second // the refusal is told with the next sync
		return strings.HasPrefix(message, "a replica failed") && m.fullUntil > 0 && m.loop.Now() < m.fullUntil+inFlight
	}
	return m.everHarmed && errors.Is(err, persistence.ErrDamaged)
}
