package admin

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"actormq/actors"
)

const (
	maxAlarms = 100
	// patience is how long a backlog may grow, or stand still with a consumer, before an alarm.
	patience = time.Minute
	// A queue with messages and no consumer is only worth knowing of, until it has been so this long.
	abandoned = 10 * time.Minute
	// notableBacklog is the least that counts as growing.
	notableBacklog = 1000
	// Shares of a limit.
	warningShare, criticalShare = 0.75, 0.9
)

// The levels of an Alarm.
const (
	critical = "critical"
	warning  = "warning"
	info     = "info"
)

// Alarm is something that an operator should know.
type Alarm struct {
	Level   string `json:"level"`
	Kind    string `json:"kind"`
	Text    string `json:"text"`
	Group   string `json:"group"`
	Address string `json:"address"`
	Client  string `json:"client"`
	Node    string `json:"node,omitempty"`

	weight int64 // orders those of one level
}

// alarms gathers the gravest alarms.
type alarms struct {
	ranking[Alarm]
	now int64
}

func newAlarms(now time.Time) *alarms {
	rank := map[string]int{critical: 0, warning: 1, info: 2}
	return &alarms{now: now.UnixMilli(), ranking: ranking[Alarm]{size: maxAlarms, order: func(a, b *Alarm) int {
		return cmp.Or(cmp.Compare(rank[a.Level], rank[b.Level]), cmp.Compare(b.weight, a.weight), strings.Compare(a.Text, b.Text), strings.Compare(a.Group, b.Group))
	}}}
}

// Alarms about the cluster, the whole broker or a whole group go before those about one backlog or client.
const (
	clusterWeight = brokerWeight + 1
	brokerWeight  = 1 << 62
	groupWeight   = 1 << 61
)

func (as *alarms) checkStore(s *StoreInfo) {
	disk := "The disk"
	damage := "Stored data is damaged (" + s.Damage + "). Stop the broker and run `broker store verify`."
	full := "The disk is full. New messages are held or refused until consumers drain it, or room is made."
	if s.Node != "" {
		disk = "The disk of node " + s.Node
		damage = "Node " + s.Node + " has found damaged data (" + s.Damage + "), and mends itself from the others. Check its disk; this alarm ends when it restarts."
		full = disk + " is full. Once that is so on a majority of a shard's nodes, its new messages are held or refused."
	}
	if s.Damage != "" {
		as.offer(Alarm{Level: critical, Kind: "damage", Node: s.Node, weight: brokerWeight, Text: damage})
	}
	alarm := Alarm{Level: s.State, Kind: "disk", Node: s.Node, weight: brokerWeight, Text: fmt.Sprintf(
		"%s is at %.0f%% of its limit, with %s free. At 100%% new messages are kept out.", disk, 100*s.Usage, Size(s.FreeBytes))}
	if s.State == "full" {
		alarm.Level, alarm.Text = critical, full
	}
	if s.State != "ok" {
		as.offer(alarm)
	}
}

func (as *alarms) checkOutage(o actors.Outage) {
	level, progress := warning, "The broker is loading it."
	if o.Attempts > 0 {
		level = critical
		progress = fmt.Sprintf("%s failed in %s, and the broker keeps trying.", Count(int64(o.Attempts), "load"), Span(time.UnixMilli(as.now).Sub(o.Since)))
	}
	if errors.As(o.Cause, new(errNoServer)) {
		level, progress = critical, "The cause: "+causeOf(o)+"."
	} else if o.Cause != nil {
		progress = "The cause: " + causeOf(o) + ". " + progress
	}
	as.offer(Alarm{Level: level, Kind: "group-down", Group: o.Group, weight: brokerWeight,
		Text: fmt.Sprintf("Group %s is not running, and refuses its clients. %s", o.Group, progress)})
}

func (as *alarms) checkGroup(name string, use actors.QuotaUse, heldProducers int64) {
	for _, q := range quotas(use) {
		share := float64(q.Used) / float64(q.Limit)
		if q.Limit == 0 || share < warningShare {
			continue
		}
		alarm := Alarm{Level: warning, Kind: "quota", Group: name, weight: groupWeight,
			Text: fmt.Sprintf("Group %s uses %.0f%% of its quota of %s: %s of %s.", name, 100*share, q.words, q.format(q.Used), q.format(q.Limit))}
		if share >= criticalShare {
			alarm.Level = critical
		}
		as.offer(alarm)
	}
	if heldProducers > 0 {
		as.offer(Alarm{Level: warning, Kind: "producers-held", Group: name, weight: groupWeight,
			Text: fmt.Sprintf("A limit is holding back %s of group %s.", Count(heldProducers, "producer"), name)})
	}
}

// quota is one of a group's quotas.
type quota struct {
	actors.Use
	key, words string
	format     func(int64) string
}

func quotas(use actors.QuotaUse) []quota {
	return []quota{
		{use.Connections, "connections", "connections", humanize.Comma},
		{use.Destinations, "destinations", "destinations", humanize.Comma},
		{use.Subscriptions, "subscriptions", "subscriptions", humanize.Comma},
		{use.DiskBytes, "disk_bytes", "disk", Size},
		{use.MemoryBytes, "memory_bytes", "memory", Size},
		{use.MessagesPerSecond, "messages_per_second", "messages a second", humanize.Comma},
		{use.BytesPerSecond, "bytes_per_second", "bytes a second", Size},
	}
}

// mayRaiseAlarms leaves out the offline sessions that checkBacklog would pass over.
func mayRaiseAlarms(g *actors.Group) iter.Seq[actors.BacklogInfo] {
	return g.NotableBacklogs(notableBacklog)
}

// checkBacklog raises at most one alarm: the one that best explains the backlog.
func (as *alarms) checkBacklog(b *actors.BacklogInfo, t trend) {
	if b.Pending == 0 {
		return
	}
	since := func(at int64) time.Duration { return time.Duration(as.now-cmp.Or(at, as.now)) * time.Millisecond }
	raise := func(level, kind, format string, args ...any) {
		subject := "Subscriber "
		if b.In(actors.Queues) {
			subject = "Queue "
		}
		as.offer(Alarm{Level: level, Kind: kind, Group: b.Group, Address: b.Locate(), Client: b.Client, weight: b.Pending,
			Text: fmt.Sprintf("%s%.200s ", subject, b.Name) + fmt.Sprintf(format, args...)})
	}
	switch {
	case b.Paused:
		raise(info, "paused", "is paused, with %s waiting.", Count(b.Pending, "message"))
	case b.DeadLetterQueue && b.Consumers == 0:
		raise(warning, "dead-letters", "holds %s.", Count(b.Pending, "dead letter"))
	case b.Consumers > 0 && b.Dequeued == t.dequeued && since(t.stillSince) >= patience:
		why := "Nothing is in flight: look at selectors and prefetch."
		if b.InFlight > 0 {
			why = fmt.Sprintf("%s went out, and no acknowledgement came.", Count(b.InFlight, "message"))
		}
		raise(warning, "stuck-consumer", "has a consumer, but nothing has been consumed for %s. %s", Span(since(t.stillSince)), why)
	case since(t.risingSince) >= patience && b.Pending >= notableBacklog && b.Pending > t.base+t.base/100:
		raise(warning, "backlog-growing", "has grown from %s to %s in %s, with %s.",
			humanize.Comma(t.base), Count(b.Pending, "message"), Span(since(t.risingSince)), Count(b.Consumers, "consumer"))
	case b.Consumers == 0 && (b.In(actors.Queues) || b.Pending >= notableBacklog): // devices are often away
		level := info
		if since(b.LastSeen) >= abandoned {
			level = warning
		}
		raise(level, "no-consumer", "holds %s (%s), and has had no consumer for %s.", Count(b.Pending, "message"), Size(b.Bytes), Span(since(b.LastSeen)))
	}
}

func (as *alarms) checkClient(c *actors.ClientInfo) {
	if !c.Slow && !c.Flapping {
		return
	}
	alarm := Alarm{Level: warning, Kind: "flapping-client", Group: c.Group, Client: c.Name, weight: int64(c.Reconnects)}
	switch {
	case c.Slow:
		alarm.Kind, alarm.weight = "slow-client", c.Dropped
		alarm.Text = fmt.Sprintf("Client %.200s reads too slowly: %s waits for it in memory, and it has missed %s.", c.Name, Size(c.BufferedBytes), Count(c.Dropped, "message"))
	case c.RivalAddress != "":
		alarm.Text = fmt.Sprintf("Client %.200s keeps being taken over, from %s and %s. Two devices may share the id.", c.Name, c.RemoteAddress, c.RivalAddress)
	default:
		alarm.Text = fmt.Sprintf("Client %.200s has disconnected %d times in the last minute.", c.Name, c.Reconnects)
	}
	as.offer(alarm)
}

// Size writes bytes for people.
func Size(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }

// Count writes a number with its noun.
func Count(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(n) + " " + noun
}

// Span writes a duration in its one largest sensible unit.
func Span(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d >= 2*day:
		return Count(int64(d/day), "day")
	case d >= 2*time.Hour:
		return Count(int64(d/time.Hour), "hour")
	case d >= 2*time.Minute:
		return Count(int64(d/time.Minute), "minute")
	}
	return Count(int64(max(d, 0)/time.Second), "second")
}
