package inspect

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"actormq/actors"
	"actormq/internal/base/message"
	"actormq/internal/server/config"
	"actormq/sim/history"
	"actormq/sim/scenario"
)

// limits is what docs/guarantees.md lets one group have beyond its quotas and its policies.
type limits struct {
	*scenario.Group
	unit      int64 // the most messages that enter an empty queue as one
	unitBytes int64
	overdraws bool // it has wills or presence events, which pass the limits
	schedules bool
	adopts    bool                     // it has shared subscriptions at QoS 2, whose messages pass the limits of their members' sessions
	overSince map[string]time.Duration // of backlogs whose oldest messages are to be removed
}

// headerBytes is ample for all of a simulated message but its body.
const headerBytes = 2 << 10

func limitsOf(g *scenario.Group) *limits {
	l := &limits{Group: g, unit: int64(g.LargestTransaction()), overSince: make(map[string]time.Duration)}
	l.unitBytes = l.unit * (g.LargestMessage() + headerBytes)
	for _, c := range g.Classes() {
		l.overdraws = l.overdraws || c.Will != nil || slices.ContainsFunc(c.Subscribe, func(s scenario.Subscribe) bool { return s.IsPresence() })
		l.adopts = l.adopts || slices.ContainsFunc(c.Subscribe, func(s scenario.Subscribe) bool { return s.Share != "" && s.QoS != nil && *s.QoS == 2 })
		l.schedules = l.schedules || slices.ContainsFunc(c.Publish, func(p scenario.Publish) bool { return p.Delay.Most > 0 })
	}
	return l
}

// HasLimits reports whether CheckLimits has anything to do.
func (in *Inspector) HasLimits() bool { return len(in.limited) > 0 }

// CheckLimits holds the groups, as they stand, to their quotas and their policies.
func (in *Inspector) CheckLimits(broker *actors.Broker) {
	for _, l := range in.limited {
		if g := broker.Group(l.Name); g != nil {
			in.checkQuotas(g, l)
			in.checkPolicies(g, l)
		}
	}
}

func (in *Inspector) checkQuotas(g *actors.Group, l *limits) {
	use := g.QuotaUse()
	check := func(what string, used, quota, beyond int64) {
		if quota > 0 && used > quota+beyond {
			in.find(history.Exceeded, "the group %s had %d "+what+", with a quota of %d", l.Name, used, quota)
		}
	}
	// A connection may stand beside the one that it replaces, until that has left.
	check("connections", use.Connections.Used, int64(l.Quota.Connections), int64(l.Quota.Connections))
	check("subscriptions", use.Subscriptions.Used, int64(l.Quota.Subscriptions), 0)
	check("destinations", use.Destinations.Used, int64(l.Quota.Destinations), 1) // ActiveMQ.DLQ is always made
	// Each connection may have sends on their way, and a few messages at hand.
	check("bytes in memory", use.MemoryBytes.Used, int64(l.Quota.Memory), (1+use.Connections.Used)*(1<<20+4*l.unitBytes))
	if quota := int64(l.Quota.Disk); quota > 0 && use.DiskBytes.Used > quota {
		check("bytes on disk", use.DiskBytes.Used, quota, l.overdraft(g))
	}
}

// overdraft is how far the group may be past its disk quota.
func (l *limits) overdraft(g *actors.Group) (bytes int64) {
	var t actors.Totals
	g.AddCounts(&t)
	for _, count := range t.Removed { // each may have become a dead letter, which grows by its cause or its new headers
		bytes += count * 512
	}
	if l.overdraws {
		bytes += min(max(int64(l.Quota.Disk), 1<<20), 4<<20)
	}
	if l.schedules { // one that falls due passes while scheduled messages are nearly all that the group has
		bytes += int64(l.Quota.Disk)/8 + l.unitBytes + 4<<10
	}
	return bytes
}

func (in *Inspector) checkPolicies(g *actors.Group, l *limits) {
	if !slices.ContainsFunc(l.Policies, func(p config.Policy) bool { return p.MaxCount > 0 || p.MaxBytes > 0 }) {
		return
	}
	var exceeded []history.Finding
	for info := range g.Backlogs(actors.Queues|actors.Subscribers, nil) {
		if info.Pending <= l.unit || info.Name == actors.DefaultDeadLetterQueue {
			delete(l.overSince, info.Name)
		} else if p := policyOf(g, info); l.exceeds(&info, p, in.now()) {
			exceeded = append(exceeded, history.Find(history.Exceeded, in.now(), "%s of %s held %d messages of %d bytes, where its policy allows %d and %d (0 for any)",
				info.Locate(), l.Name, info.Pending, info.Bytes, p.MaxCount, p.MaxBytes))
		}
	}
	if exceeded != nil { // they came in no order
		in.note(slices.MinFunc(exceeded, func(a, b history.Finding) int { return strings.Compare(a.What, b.What) }))
	}
}

func policyOf(g *actors.Group, info actors.BacklogInfo) *actors.Policy {
	settings := g.Settings()
	if info.In(actors.Queues) {
		return settings.ForQueue(info.Name)
	}
	return settings.ForSubscriber(info.Name, func(yield func(message.Destination) bool) {
		for _, f := range info.ListFilters() {
			if !yield(message.ParseDestination(f.Destination, message.Topic)) {
				return
			}
		}
	})
}

func (l *limits) exceeds(info *actors.BacklogInfo, p *actors.Policy, now time.Duration) bool {
	const grace = 10 * time.Second // for removing the oldest, through crashes of the actor that does it
	over := p.MaxCount > 0 && info.Pending > p.MaxCount || p.MaxBytes > 0 && info.Bytes > max(p.MaxBytes, l.unitBytes)
	switch {
	case !over || p.Trims() && info.InFlight > 0:
		delete(l.overSince, info.Name)
		return false
	case p.Trims():
		l.overSince[info.Name] = cmp.Or(l.overSince[info.Name], now)
		return now > l.overSince[info.Name]+grace
	}
	fromTopic := !info.In(actors.Queues) || strings.HasPrefix(info.Name, "Consumer.")
	return (!l.overdraws || !fromTopic) && (!l.adopts || info.Kind != "session")
}
