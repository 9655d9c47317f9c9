package inspect

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"actormq/actors"
	"actormq/internal/base/message"
	"actormq/internal/server/bridge/link"
	"actormq/internal/server/config"
	"actormq/internal/server/node"
	"actormq/sim/history"
	"actormq/sim/scenario"
)

// limits is what docs/guarantees.md lets one group have beyond its quotas and its policies.
type limits struct {
	*scenario.Group
	settings  actors.Settings
	unit      int64 // the most messages that enter an empty queue as one
	unitBytes int64
	readBytes int64                  // the memory around the sends that one read of each producer's socket may bring
	exempt    []scenario.Destination // the topics of its wills and presence events, which pass the limits
	wills     int                    // clients that have one
	remade    int64                  // queues that its operator may delete, and that come back past the quota
	schedules bool
	adopts    bool                     // it has shared subscriptions at QoS 2, whose messages pass the limits of their members' sessions
	overSince map[string]time.Duration // of backlogs whose oldest messages are to be removed
	absences  map[string]absence       // by client id
}

const (
	// headerBytes is ample for all of a simulated message but its body.
	headerBytes = 2 << 10
	// sendOverheadBytes is about what the broker counts beside the body of a small one.
	sendOverheadBytes = 512
)

func limitsOf(g *scenario.Group) *limits {
	l := &limits{Group: g, settings: node.SettingsOf(g.Settings()), unit: int64(g.LargestTransaction()), overSince: make(map[string]time.Duration)}
	l.unitBytes = l.unit * (g.LargestMessage() + headerBytes)
	for _, c := range g.Classes() {
		l.readBytes += int64(c.Count) * sendsInOneRead(c) * sendOverheadBytes
		if c.Will != nil {
			l.exempt, l.wills = append(l.exempt, scenario.Destination{Topic: c.Will.Topic}), l.wills+int(c.Count)
		}
		if slices.ContainsFunc(c.Subscribe, func(s scenario.Subscribe) bool { return s.IsPresence() }) {
			l.exempt = append(l.exempt, scenario.Destination{Topic: scenario.Presence + "#"})
		}
		l.adopts = l.adopts || slices.ContainsFunc(c.Subscribe, func(s scenario.Subscribe) bool { return s.Share != "" && s.QoS != nil && *s.QoS == 2 })
		l.schedules = l.schedules || slices.ContainsFunc(c.Publish, func(p scenario.Publish) bool { return p.Delay.Most > 0 })
	}
	for _, a := range g.Operator {
		if a.Kind == scenario.Delete && a.Queue != "" {
			l.remade += int64(len(scenario.Destination{Queue: a.Queue}.Parts()))
		}
	}
	return l
}

// sendsInOneRead is how many a client may get past the memory quota at once, since credit is looked at only between reads.
func sendsInOneRead(c *scenario.Class) (most int64) {
	const socketReadBytes = 64 << 10
	for _, p := range c.Publish {
		most = max(most, min(int64(c.InFlight), socketReadBytes/int64(p.Size)))
	}
	return most
}

// HasLimits reports whether CheckLimits has anything to do.
func (in *Inspector) HasLimits() bool { return len(in.limited) > 0 }

// CheckLimits holds the groups, as they stand, to their quotas and their policies.
// It reports whether a backlog is over a limit for now, and has to be looked at again.
func (in *Inspector) CheckLimits(running func(group string) *actors.Group) (again bool) {
	for _, l := range in.limited {
		if g := running(l.Name); g != nil {
			in.checkQuotas(g, l)
			in.checkPolicies(g, l)
			in.checkOffline(g, l)
		} else {
			clear(l.overSince) // a group that is down removes nothing
			clear(l.absences)
		}
		again = again || len(l.overSince) > 0
	}
	return again
}

func (in *Inspector) checkQuotas(g *actors.Group, l *limits) {
	use := g.QuotaUse()
	check := func(what string, used, quota, beyond int64) {
		if quota > 0 && used > quota+beyond {
			in.Find(history.Exceeded, "the group %s had %d "+what+", with a quota of %d", l.Name, used, quota)
		}
	}
	if quota := int64(l.Quota.Connections); quota > 0 && use.Connections.Used > quota {
		check("clients", clientsOnline(g), quota, 0)
	}
	check("subscriptions", use.Subscriptions.Used, int64(l.Quota.Subscriptions), 0)
	check("destinations", use.Destinations.Used, int64(l.Quota.Destinations), 1+l.remade) // ActiveMQ.DLQ is always made
	if quota := int64(l.Quota.Memory); quota > 0 && use.MemoryBytes.Used > quota {
		check("bytes in memory", use.MemoryBytes.Used, quota, l.memoryAtHand(g))
	}
	if quota := int64(l.Quota.Disk); quota > 0 && use.DiskBytes.Used > quota {
		check("bytes on disk", use.DiskBytes.Used, quota, l.overdraft(g))
	}
}

// clientsOnline does not count a connection that stands beside the one that it replaces, until that has left.
func clientsOnline(g *actors.Group) int64 {
	names := make(map[string]bool)
	for info := range g.Clients(nil) {
		if info.Online && info.Protocol != link.GroupProtocol { // a bridge does not count
			names[info.Name] = true
		}
	}
	return int64(len(names))
}

// memoryAtHand is how far the group may be past its memory quota: each busy client may have a few messages on their way.
func (l *limits) memoryAtHand(g *actors.Group) int64 {
	const perConnection, perBusy = 10 << 10, 100 << 10
	bytes := perBusy + 2*l.unitBytes + l.readBytes
	for info := range g.Clients(nil) {
		if bytes += perConnection; info.Online && (info.Held || info.BufferedBytes+info.InFlight > 0) {
			bytes += perBusy + 2*l.unitBytes
		}
	}
	return bytes
}

// overdraft is how far the group may be past its disk quota.
func (l *limits) overdraft(g *actors.Group) (bytes int64) {
	const growthBytes = 512 // of a dead letter, by its cause and its new headers
	var t actors.Totals
	g.AddTotals(&t)
	// What a prepared transaction acknowledges counts as room, and is there until the commit.
	if bytes = t.DeadLetters*growthBytes + t.PreparedTransactions*l.unitBytes; l.exempt != nil { // each of those is waiting somewhere, or is retained
		var held int64
		for info := range g.Backlogs(actors.Queues|actors.Subscribers, nil) {
			if l.mayOverdraw(&info) {
				held += info.Bytes + info.Pending*growthBytes
			}
		}
		bytes += min(held+t.RetainedBytes+int64(l.wills)*headerBytes, max(int64(l.Quota.Disk), 1<<20), 4<<20)
	}
	if l.schedules { // one that falls due passes while scheduled messages are nearly all that the group has
		bytes += int64(l.Quota.Disk)/8 + l.unitBytes + 4<<10
	}
	return bytes
}

// mayOverdraw reports whether wills or presence events can enter a backlog.
func (l *limits) mayOverdraw(info *actors.BacklogInfo) bool {
	if info.In(actors.Queues) {
		fedBy := scenario.Destination{Queue: message.SwapMQTT(info.Name)}.VirtualTopic()
		return info.DeadLetterQueue && l.exempt != nil || slices.ContainsFunc(l.exempt, fedBy.Overlaps)
	}
	return slices.ContainsFunc(info.ListFilters(), func(f actors.FilterInfo) bool {
		return slices.ContainsFunc(l.exempt, scenario.Destination{Topic: message.SwapMQTT(message.ParseDestination(f.Destination, message.Topic).Name)}.Overlaps)
	})
}

func (in *Inspector) checkPolicies(g *actors.Group, l *limits) {
	if !slices.ContainsFunc(l.Policies, func(p config.Policy) bool { return p.MaxCount > 0 || p.MaxBytes > 0 }) {
		return
	}
	var exceeded []history.Finding
	before := l.overSince
	l.overSince = make(map[string]time.Duration)
	for info := range g.Backlogs(actors.Queues|actors.Subscribers, nil) {
		if info.Pending <= l.unit || info.Name == actors.DefaultDeadLetterQueue {
			continue
		}
		p := l.policyOf(info)
		over := l.exceeds(&info, p)
		if over && p.Trims() { // that takes some time, which counts from when the broker's last fault is over
			const grace = 600 * time.Millisecond
			l.overSince[info.Name] = cmp.Or(before[info.Name], in.now())
			over = in.now() > max(l.overSince[info.Name], in.delayedUntil)+grace
		}
		if over {
			exceeded = append(exceeded, history.Find(history.Exceeded, in.now(), "%s of %s held %d messages of %d bytes, where its policy allows %d and %d (0 for any)",
				info.Locate(), l.Name, info.Pending, info.Bytes, p.MaxCount, p.MaxBytes))
		}
	}
	if exceeded != nil { // they came in no order
		in.note(slices.MinFunc(exceeded, func(a, b history.Finding) int { return strings.Compare(a.What, b.What) }))
	}
}

func (l *limits) policyOf(info actors.BacklogInfo) *actors.Policy {
	settings := &l.settings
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

func (l *limits) exceeds(info *actors.BacklogInfo, p *actors.Policy) bool {
	over := p.MaxCount > 0 && info.Pending > p.MaxCount || p.MaxBytes > 0 && info.Bytes > max(p.MaxBytes, l.unitBytes)
	if p.Trims() {
		return over && info.Pending > info.InFlight+info.Retrying // those that are out stay
	}
	return over && !l.mayOverdraw(info) && (!l.adopts || info.Kind != "session")
}
