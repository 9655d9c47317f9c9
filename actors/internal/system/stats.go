package system

import (
	"math"
	"slices"
	"strconv"
	"time"

	"actormq/actors/backlog"
	"actormq/actors/internal/record"
	"actormq/actors/internal/state"
	"actormq/actors/mail"
	"actormq/internal/base/message"
	"actormq/internal/base/release"
)

const (
	statsPeriod = 10 * time.Second
	// A new subscriber gets the statistics this soon, as it would get Mosquitto's retained ones.
	statsSoon = 200 * time.Millisecond
)

// stats is the actor that publishes the group's own numbers under Mosquitto's $SYS/broker names.
// It is nudged by each filter that may match them, and stops while nobody subscribes.
type stats struct {
	group *state.Group
	ref   *mail.Ref
	alarm state.Alarm
	at    int64 // of the last round
	loads map[string]*load
}

// load is a counter's rate per minute, averaged over each of loadMinutes.
type load struct {
	count    int64
	averages [len(loadMinutes)]float64
}

var loadMinutes = [...]int{1, 5, 15}

type stat struct{ name, value string }

// NewStats is state.Actors.Stats. Its incarnations share their averages.
func NewStats(g *state.Group, ref *mail.Ref) func() mail.Behavior {
	s := &stats{group: g, ref: ref}
	return func() mail.Behavior { return s }
}

// Start implements mail.Behavior.
func (s *stats) Start() { s.plan(statsSoon) }

// Receive implements mail.Behavior.
func (s *stats) Receive(letter mail.Letter) {
	if _, due := letter.(*state.Review); !due {
		s.plan(statsSoon)
		return
	}
	if s.alarm.Clear(); s.publish() {
		s.plan(statsPeriod)
	} else {
		s.ref.Passivate()
	}
}

// Flush implements mail.Behavior.
func (s *stats) Flush() {}

func (s *stats) plan(wait time.Duration) {
	s.alarm.Set(s.group.Host, s.ref, s.group.Now()+wait.Milliseconds())
}

// publish sends a round to those who are connected, and reports whether anyone subscribes.
func (s *stats) publish() (wanted bool) {
	g, now := s.group, s.group.Now()
	var sends []state.Send
	all := s.measure(now)
	g.View(func(v state.View) {
		connected := func(r state.Route) bool { return r.Plain != nil || len(v.Peek(r.Rank).Links(v)) > 0 }
		for i := 0; i < len(all) && v.Draining() == nil; i++ {
			to := message.TopicNamed(message.SwapMQTT("$SYS/broker/" + all[i].name))
			routes := v.Routes(to).Routes
			if wanted = wanted || len(routes) > 0; slices.ContainsFunc(routes, connected) {
				m := &message.Message{To: to, Body: []byte(all[i].value), Kind: message.TextBody, Priority: message.DefaultPriority}
				g.System.AssignID(m, now)
				sends = append(sends, state.Send{Msg: m, Exempt: state.Overdraw, NoWait: true})
			}
		}
	})
	if len(sends) > 0 {
		g.System.Post(sends...)
	}
	return wanted
}

func (s *stats) measure(now int64) []stat {
	g := s.group
	var counts state.Counts
	g.View(func(v state.View) { counts = v.Counts() })
	stored, offline := int64(counts.Retained), int64(0)
	g.QueuesWhere(func(cold *state.Outline) bool {
		stored, offline = stored+cold.Count, offline+1
		return false
	}).Each(func(v state.View, _ uint64, q *state.Queue) {
		status := q.Status(v)
		if stored += status.Count; q.Kind == record.SessionQueue && !status.Online {
			offline++
		}
	})
	started := g.Broker.Started
	all := []stat{{"version", "ActorMQ version " + release.Version}, {"uptime", strconv.FormatInt((now-started)/1000, 10) + " seconds"}}
	minutes := float64(max(now-max(s.at, started), 1)) / 60_000
	s.at = now
	t, connected := g.Traffic, int64(counts.Connections)
	for _, n := range []struct {
		name, loadName string
		value          int64
	}{
		{"clients/connected", "", connected},
		{"clients/disconnected", "", offline},
		{"clients/total", "", connected + offline},
		{"connections/count", "connections", t.Logins.Load()},
		{"messages/received", "messages/received", t.MessagesIn.Load()},
		{"messages/sent", "messages/sent", t.MessagesOut.Load()},
		{"publish/messages/received", "publish/received", t.MessagesIn.Load()},
		{"publish/messages/sent", "publish/sent", t.MessagesOut.Load()},
		{"publish/messages/dropped", "publish/dropped", counts.Removed[backlog.Slow] + counts.Removed[backlog.OverLimit]},
		{"bytes/received", "bytes/received", t.BytesIn.Load()},
		{"bytes/sent", "bytes/sent", t.BytesOut.Load()},
		{"messages/stored", "", stored},
		{"store/messages/count", "", stored},
		{"store/messages/bytes", "", counts.DiskBytes},
		{"subscriptions/count", "", int64(counts.Subscriptions)},
		{"retained messages/count", "", int64(counts.Retained)},
	} {
		if all = append(all, stat{n.name, strconv.FormatInt(n.value, 10)}); n.loadName != "" {
			all = append(all, s.average(n.loadName, n.value, minutes)...)
		}
	}
	return all
}

// average takes in a counter's new value, this many minutes after the last.
func (s *stats) average(name string, count int64, minutes float64) (averages []stat) {
	if s.loads == nil {
		s.loads = make(map[string]*load)
	}
	if s.loads[name] == nil {
		s.loads[name] = new(load)
	}
	l := s.loads[name]
	rate := float64(count-l.count) / minutes
	l.count = count
	for i, span := range loadMinutes {
		l.averages[i] = rate + (l.averages[i]-rate)*math.Exp(-minutes/float64(span))
		averages = append(averages, stat{"load/" + name + "/" + strconv.Itoa(span) + "min", strconv.FormatFloat(l.averages[i], 'f', 2, 64)})
	}
	return averages
}
