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
	// Cure says what to do, and Link is the console's page for that.
	Cure string           `json:"cure"`
	Link string           `json:"link"`
	Hold *actors.HoldInfo `json:"hold,omitempty"`

	weight int64 // orders those of one level
}

// alarms gathers the gravest alarms.
type alarms struct {
	gravest ranking[Alarm]
	now     int64
}

func newAlarms(now time.Time) *alarms {
	rank := map[string]int{critical: 0, warning: 1, info: 2}
	return &alarms{now: now.UnixMilli(), gravest: ranking[Alarm]{size: maxAlarms, order: func(a, b *Alarm) int {
		return cmp.Or(cmp.Compare(rank[a.Level], rank[b.Level]), cmp.Compare(b.weight, a.weight), strings.Compare(a.Text, b.Text), strings.Compare(a.Group, b.Group))
	}}}
}

func (as *alarms) raise(kind *alarmKind, a Alarm) {
	a.Kind, a.Cure, a.Link = kind.name, cmp.Or(a.Cure, kind.cure), cmp.Or(a.Link, kind.page(&a))
	as.gravest.offer(a)
}

// list returns the gravest, and how many there are in all.
func (as *alarms) list() ([]*Alarm, int) {
	return append([]*Alarm{}, as.gravest.sorted()...), as.gravest.offered
}

// Alarms about the cluster, the whole broker or a whole group go before those about one backlog or client.
const (
	clusterWeight = brokerWeight + 1
	brokerWeight  = 1 << 62
	groupWeight   = 1 << 61
)

func (as *alarms) checkStore(s *StoreInfo) {
	disk := "The disk"
	damage := Alarm{Level: critical, Node: s.Node, weight: brokerWeight, Text: "Stored data is damaged (" + s.Damage + ")."}
	full := "The disk is full. New messages are held or refused."
	if s.Node != "" {
		disk = "The disk of node " + s.Node
		damage.Text = "Node " + s.Node + " has found damaged data (" + s.Damage + "), and mends itself from the others."
		damage.Cure, damage.Link = "Check its disk. Then drain and restart it, which ends this alarm.", toCluster(&damage)
		full = disk + " is full. Once that is so on a majority of a shard's nodes, its new messages are held or refused."
	}
	if s.Damage != "" {
		as.raise(damageAlarm, damage)
	}
	alarm := Alarm{Level: s.State, Node: s.Node, weight: brokerWeight, Text: fmt.Sprintf(
		"%s is at %.0f%% of its limit, with %s free. At 100%% new messages are kept out.", disk, 100*s.Usage, Size(s.FreeBytes))}
	if s.State == "full" {
		alarm.Level, alarm.Text = critical, full
	}
	if s.State != "ok" {
		as.raise(diskAlarm, alarm)
	}
}

func (as *alarms) checkOutage(o actors.Outage) {
	level, progress := warning, "The broker is loading it."
	if o.Attempts > 0 {
		level = critical
		progress = fmt.Sprintf("%s failed in %s, and the broker keeps trying.", Count(int64(o.Attempts), "load"), Span(time.UnixMilli(as.now).Sub(o.Since)))
	}
	alarm := Alarm{Group: o.Group, weight: brokerWeight}
	if errors.As(o.Cause, new(errNoServer)) {
		alarm.Cure, alarm.Link = "Start the nodes of its shard that are down.", toCluster(&alarm)
		level, progress = critical, "The cause: "+causeOf(o)+"."
	} else if o.Cause != nil {
		progress = "The cause: " + causeOf(o) + ". " + progress
	}
	alarm.Level, alarm.Text = level, fmt.Sprintf("Group %s is not running, and refuses its clients. %s", o.Group, progress)
	as.raise(groupDownAlarm, alarm)
}

func (as *alarms) checkGroup(name string, use actors.QuotaUse) {
	for _, q := range quotas(use) {
		share := float64(q.Used) / float64(q.Limit)
		if q.Limit == 0 || share < warningShare {
			continue
		}
		alarm := Alarm{Level: warning, Group: name, weight: groupWeight, Cure: q.cure,
			Text: fmt.Sprintf("Group %s uses %.0f%% of its quota of %s: %s of %s.", name, 100*share, q.words, q.format(q.Used), q.format(q.Limit))}
		if share >= criticalShare {
			alarm.Level = critical
		}
		as.raise(quotaAlarm, alarm)
	}
}

// quota is one of a group's quotas.
type quota struct {
	actors.Use
	key, words string
	format     func(int64) string
	cure       string
}

func quotas(use actors.QuotaUse) []quota {
	return []quota{
		{use.Connections, "connections", "connections", humanize.Comma, "Raise quota.max_connections, or disconnect clients."},
		{use.Destinations, "destinations", "destinations", humanize.Comma, "Raise quota.max_destinations, or delete unused queues and retained messages."},
		{use.Subscriptions, "subscriptions", "subscriptions", humanize.Comma, "Raise quota.max_subscriptions, or delete unused subscribers."},
		{use.DiskBytes, "disk_bytes", "disk", Size, "Raise quota.max_disk, or consume or purge the group's largest holders."},
		{use.MemoryBytes, "memory_bytes", "memory", Size, "Raise quota.max_memory, or look for slow clients and large transactions."},
		{use.MessagesPerSecond, "messages_per_second", "messages a second", humanize.Comma, "Raise quota.max_message_rate, or have the clients send less."},
		{use.BytesPerSecond, "bytes_per_second", "bytes a second", Size, "Raise quota.max_byte_rate, or have the clients send less."},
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
	var cure string
	raise := func(level string, kind *alarmKind, format string, args ...any) {
		subject := "Subscriber "
		if b.In(actors.Queues) {
			subject = "Queue "
		}
		as.raise(kind, Alarm{Level: level, Cure: cure, Group: b.Group, Address: b.Locate(), Client: b.Client, weight: b.Pending,
			Text: fmt.Sprintf("%s%.200s ", subject, b.Name) + fmt.Sprintf(format, args...)})
	}
	switch {
	case b.Paused:
		raise(info, pausedAlarm, "is paused, with %s waiting.", Count(b.Pending, "message"))
	case b.DeadLetterQueue && b.Consumers == 0:
		raise(warning, deadLettersAlarm, "holds %s.", Count(b.Pending, "dead letter"))
	case b.Consumers > 0 && b.Dequeued == t.dequeued && since(t.stillSince) >= patience:
		why := fmt.Sprintf("%s went out, and no acknowledgement came.", Count(b.Dispatched(), "message"))
		if b.Dispatched() == 0 && b.Retrying > 0 {
			why, cure = Count(b.Retrying, "message")+" failed, and will be tried again.", "Look in the consumer's log for why. A policy's max_deliveries dead-letters such messages."
		} else if b.InFlight == 0 {
			why, cure = "Nothing is in flight.", "Look at its consumers' selectors and prefetch. Move or delete what none of them takes."
		}
		raise(warning, stuckAlarm, "has a consumer, but nothing has been consumed for %s. %s", Span(since(t.stillSince)), why)
	case since(t.risingSince) >= patience && b.Pending >= notableBacklog && b.Pending > t.base+t.base/100:
		raise(warning, growingAlarm, "has grown from %s to %s in %s, with %s.",
			humanize.Comma(t.base), Count(b.Pending, "message"), Span(since(t.risingSince)), Count(b.Consumers, "consumer"))
	case b.Consumers == 0 && (b.In(actors.Queues) || b.Pending >= notableBacklog): // devices are often away
		level := info
		if since(b.LastSeen) >= abandoned {
			level = warning
		}
		raise(level, noConsumerAlarm, "holds %s (%s), and has had no consumer for %s.", Count(b.Pending, "message"), Size(b.Bytes), Span(since(b.LastSeen)))
	}
}

func (as *alarms) checkClient(c *actors.ClientInfo) {
	if !c.Slow && !c.Flapping || strings.HasPrefix(c.Name, actors.BridgePrefix) { // a bridge that keeps trying has an alarm of its own
		return
	}
	kind, alarm := flappingAlarm, Alarm{Level: warning, Group: c.Group, Client: c.Name, weight: int64(c.Reconnects)}
	switch {
	case c.Slow:
		kind, alarm.weight = slowAlarm, c.Dropped
		alarm.Text = fmt.Sprintf("Client %.200s reads too slowly: %s waits for it in memory, and it has missed %s.", c.Name, Size(c.BufferedBytes), Count(c.Dropped, "message"))
	case c.RivalAddress != "":
		alarm.Text = fmt.Sprintf("Client %.200s keeps being taken over, from %s and %s. Two devices may share the id.", c.Name, c.RemoteAddress, c.RivalAddress)
		alarm.Cure = "Give each device a client id of its own."
	default:
		alarm.Text = fmt.Sprintf("Client %.200s has disconnected %d times in the last minute.", c.Name, c.Reconnects)
	}
	as.raise(kind, alarm)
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
