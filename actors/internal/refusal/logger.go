package refusal

import (
	"sync"

	"go.uber.org/zap"
)

// In each minute, a group may put this many lines in the log, and each of its clients this many.
const (
	linesForGroup  = 200
	linesForClient = 10
	windowMillis   = 60_000
)

// Logger writes a line for each refusal, within bounds that keep one group's storm from hiding another's. It is safe for concurrent use.
type Logger struct {
	mu     sync.Mutex
	since  int64
	groups map[string]*lines
}

// lines are a group's in the present minute.
type lines struct {
	all      int
	byClient map[who]int
	leftOut  int64 // since its last line
}

// Write logs a refusal. Its group has to be one that exists, or empty.
func (l *Logger) Write(log *zap.Logger, r Refusal) {
	r.Clip()
	leftOut, room := l.take(&r)
	if !room {
		return
	}
	fields := []zap.Field{
		zap.String("group", r.Group), zap.String("client", r.Client), zap.String("user", r.User), zap.String("protocol", r.Protocol),
		zap.String("listener", r.Listener), zap.String("address", r.Address), zap.String("reason", r.Reason), zap.String("cause", r.Cause),
	}
	if r.Request == Subscribe {
		fields = append(fields, zap.String("filter", r.Destination))
	} else if r.Destination != "" {
		fields = append(fields, zap.String("destination", r.Destination))
	}
	if leftOut > 0 {
		fields = append(fields, zap.Int64("left_out", leftOut))
	}
	log.Warn(string(r.Request)+" refused", fields...)
}

// take reports whether there is room for a line, and how many of the group's have been left out before it.
func (l *Logger) take(r *Refusal) (leftOut int64, room bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.groups == nil || r.At-l.since >= windowMillis || r.At < l.since-windowMillis {
		l.beginMinute(r.At)
	}
	g := l.groups[r.Group]
	if g == nil {
		g = &lines{byClient: make(map[who]int)}
		l.groups[r.Group] = g
	}
	key := who{r.Client, r.User}
	if g.all >= linesForGroup || g.byClient[key] >= linesForClient {
		g.leftOut++
		return 0, false
	}
	g.byClient[key]++
	leftOut, g.leftOut, g.all = g.leftOut, 0, g.all+1
	return leftOut, true
}

func (l *Logger) beginMinute(now int64) {
	last := l.groups
	l.since, l.groups = now, make(map[string]*lines)
	for name, g := range last {
		if g.leftOut > 0 {
			l.groups[name] = &lines{byClient: make(map[who]int), leftOut: g.leftOut}
		}
	}
}
