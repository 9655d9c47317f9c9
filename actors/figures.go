package actors

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"actormq/actors/backlog"
	"actormq/internal/host"
	"actormq/internal/message"
	"actormq/internal/release"
)

const (
	figuresPeriod = 10 * time.Second
	// A new subscriber gets the figures this soon, as it would get Mosquitto's retained ones.
	figuresSoon = 200 * time.Millisecond
)

// figures publishes the group's own numbers under Mosquitto's $SYS/broker names.
// It costs nothing while nobody subscribes to them. The group's lock guards it.
type figures struct {
	timer host.Timer
	soon  bool
	at    int64 // of the last round
	loads map[string]*load
}

// load is a counter's rate per minute, averaged over each of loadMinutes.
type load struct {
	count    int64
	averages [len(loadMinutes)]float64
}

var loadMinutes = [...]int{1, 5, 15}

type figure struct{ name, value string }

// offerFigures brings the next round forward if a new filter may match it.
func (g *Group) offerFigures(spec Filter) {
	f, name := &g.figures, spec.To.Name
	if strings.HasPrefix(name, "$SYS.") && !strings.HasPrefix(name, "$SYS.presence.") && !f.soon && (f.timer == nil || f.timer.Stop()) {
		f.soon, f.timer = true, g.host.AfterFunc(figuresSoon, g.publishFigures)
	}
}

// resumeFigures serves the filters that were loaded from the store.
func (g *Group) resumeFigures() {
	for _, b := range g.boxes {
		if b.subscriber != nil {
			for _, f := range b.subscriber.filters {
				g.offerFigures(f.Filter)
			}
		}
	}
}

func (g *Group) publishFigures() {
	if sends := g.figureSends(); len(sends) > 0 {
		g.system.post(sends...)
	}
}

func (g *Group) figureSends() (sends []send) {
	g.mu.Lock()
	defer g.unlock()
	f, now, wanted := &g.figures, g.now(), false
	if f.soon, f.timer = false, nil; g.closing != nil {
		return nil
	}
	for _, figure := range g.measure(now) {
		to := message.TopicNamed(message.SwapMQTT("$SYS/broker/" + figure.name))
		routes := g.routingOf(to).routes
		wanted = wanted || len(routes) > 0
		if slices.ContainsFunc(routes, func(r route) bool { return r.subscriber.box == nil || len(r.subscriber.box.links) > 0 }) {
			m := &message.Message{To: to, Body: []byte(figure.value), Kind: message.TextBody, Priority: message.DefaultPriority}
			g.system.stamp(m, now)
			sends = append(sends, send{msg: m, exempt: overdraw, noWait: true})
		}
	}
	if wanted {
		f.timer = g.host.AfterFunc(figuresPeriod, g.publishFigures)
	}
	return sends
}

func (g *Group) measure(now int64) []figure {
	stored, offline := int64(len(g.retained)), int64(0)
	for _, b := range g.boxes {
		if stored += b.totals.count; b.kind == sessionBox && !b.online {
			offline++
		}
	}
	started := int64(g.broker.run)
	all := []figure{{"version", "ActorMQ version " + release.Version}, {"uptime", strconv.FormatInt((now-started)/1000, 10) + " seconds"}}
	minutes := float64(max(now-max(g.figures.at, started), 1)) / 60_000
	g.figures.at = now
	t, connected := g.Traffic, int64(len(g.clients))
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
		{"publish/messages/dropped", "publish/dropped", g.counters.removed[backlog.Slow] + g.counters.removed[backlog.OverLimit]},
		{"bytes/received", "bytes/received", t.BytesIn.Load()},
		{"bytes/sent", "bytes/sent", t.BytesOut.Load()},
		{"messages/stored", "", stored},
		{"store/messages/count", "", stored},
		{"store/messages/bytes", "", g.diskBytes},
		{"subscriptions/count", "", int64(g.subscribed)},
		{"retained messages/count", "", int64(len(g.retained))},
	} {
		if all = append(all, figure{n.name, strconv.FormatInt(n.value, 10)}); n.loadName != "" {
			all = append(all, g.figures.average(n.loadName, n.value, minutes)...)
		}
	}
	return all
}

// average takes in a counter's new value, this many minutes after the last.
func (f *figures) average(name string, count int64, minutes float64) (averages []figure) {
	if f.loads == nil {
		f.loads = make(map[string]*load)
	}
	if f.loads[name] == nil {
		f.loads[name] = new(load)
	}
	l := f.loads[name]
	rate := float64(count-l.count) / minutes
	l.count = count
	for i, span := range loadMinutes {
		l.averages[i] = rate + (l.averages[i]-rate)*math.Exp(-minutes/float64(span))
		averages = append(averages, figure{"load/" + name + "/" + strconv.Itoa(span) + "min", strconv.FormatFloat(l.averages[i], 'f', 2, 64)})
	}
	return averages
}
