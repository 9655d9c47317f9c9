package sim

import (
	"fmt"
	"strings"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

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
	return zap.New(zapcore.NewTee(failureLog{b}, zapcore.NewCore(zapcore.NewConsoleEncoder(format), zapcore.AddSync(m.log), zapcore.DebugLevel)))
}

// failureLog keeps the errors, except the crashes that were asked for.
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
	text := entry.Message
	for _, field := range fields {
		if strings.HasPrefix(field.String, "crashed on ") {
			l.boot.machine.inspector.ExpectDelays(0)
			return nil
		}
		if err, ok := field.Interface.(error); ok {
			field.String = err.Error()
		}
		text += fmt.Sprintf(", %s: %s", field.Key, field.String)
	}
	if l.boot.alive() {
		l.boot.machine.fail(text)
	}
	return nil
}
