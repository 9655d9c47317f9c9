package manage

import (
	"actormq/actors/backlog"
	"actormq/actors/internal/record"
	"actormq/actors/internal/state"
	"actormq/internal/base/message"
)

// Totals sums up a group, or several.
type Totals struct {
	Connections          int64            `json:"connections"`
	Queues               int64            `json:"queues"`
	Topics               int64            `json:"topics"`
	Subscribers          int64            `json:"subscribers"`
	Consumers            int64            `json:"consumers"`
	Retained             int64            `json:"retained"`
	RetainedBytes        int64            `json:"retained_bytes"`
	Scheduled            int64            `json:"scheduled"`
	ScheduledBytes       int64            `json:"scheduled_bytes"`
	PreparedTransactions int64            `json:"prepared_transactions"`
	HeldProducers        int64            `json:"held_producers"`
	Pending              int64            `json:"pending"`
	InFlight             int64            `json:"in_flight"`
	Retrying             int64            `json:"retrying"`
	DeadLetters          int64            `json:"dead_letters"`
	LiveBytes            int64            `json:"live_bytes"`
	MessagesIn           int64            `json:"messages_in"`
	MessagesOut          int64            `json:"messages_out"`
	BytesIn              int64            `json:"bytes_in"`
	BytesOut             int64            `json:"bytes_out"`
	Logins               int64            `json:"logins"`
	Removed              map[string]int64 `json:"removed"`
}

// AddCounts adds to t what the group keeps count of, which is all but the sums over its backlogs.
func (g Group) AddCounts(t *Totals) {
	t.MessagesIn += g.state.Traffic.MessagesIn.Load()
	t.MessagesOut += g.state.Traffic.MessagesOut.Load()
	t.BytesIn += g.state.Traffic.BytesIn.Load()
	t.BytesOut += g.state.Traffic.BytesOut.Load()
	t.Logins += g.state.Traffic.Logins.Load()
	if t.Removed == nil {
		t.Removed = make(map[string]int64)
	}
	counts := g.counts()
	t.Connections += int64(counts.Connections)
	t.Topics += int64(counts.Topics)
	t.Retained += int64(counts.Retained)
	t.RetainedBytes += counts.RetainedBytes
	t.Scheduled += counts.ScheduledCount
	t.ScheduledBytes += counts.ScheduledBytes
	t.PreparedTransactions += int64(counts.PreparedBranches)
	t.HeldProducers += int64(counts.BlockedProducers)
	t.LiveBytes += counts.DiskBytes
	for reason := backlog.Kept + 1; reason < backlog.Reasons; reason++ {
		t.Removed[reason.String()] += counts.Removed[reason]
	}
}

func (g Group) counts() (counts state.Counts) {
	g.state.View(func(v state.View) { counts = v.Counts() })
	return counts
}

// AddTotals adds the whole group to t. It looks at no cold session.
func (g Group) AddTotals(t *Totals) {
	g.AddCounts(t)
	sessions := g.counts().Sessions
	t.Subscribers, t.Pending = t.Subscribers+sessions.Count, t.Pending+sessions.Pending
	for info := range g.describeAll(g.state.LoadedQueues()) {
		t.InFlight += info.InFlight
		t.Retrying += info.Retrying
		t.Consumers += info.Consumers
		if info.queue.Kind == record.SessionQueue {
			continue
		}
		if t.Pending += info.Pending; info.In(Queues) {
			t.Queues++
		} else if info.In(Subscribers) {
			t.Subscribers++
		}
		if info.DeadLetterQueue {
			t.DeadLetters += info.Pending
		}
	}
}

// Use is how much of one quota is taken.
type Use struct {
	Used  int64 `json:"used"`
	Limit int64 `json:"limit"` // 0 for none
}

// QuotaUse is a group's use against its Quota.
type QuotaUse struct {
	Connections       Use `json:"connections"`
	Destinations      Use `json:"destinations"`
	Subscriptions     Use `json:"subscriptions"`
	DiskBytes         Use `json:"disk_bytes"`
	MemoryBytes       Use `json:"memory_bytes"`
	MessagesPerSecond Use `json:"messages_per_second"`
	BytesPerSecond    Use `json:"bytes_per_second"`
}

// QuotaUse leaves the use of the two rates to a caller that watches Traffic.
func (g Group) QuotaUse() QuotaUse {
	quota, counts := g.state.Settings().Quota, g.counts()
	return QuotaUse{
		Connections:       Use{int64(counts.Connections), int64(quota.Connections)},
		Destinations:      Use{int64(counts.Destinations), int64(quota.Destinations)},
		Subscriptions:     Use{int64(counts.Subscriptions), int64(quota.Subscriptions)},
		DiskBytes:         Use{counts.DiskBytes, quota.DiskBytes},
		MemoryBytes:       Use{g.state.Memory.Used(), g.state.Memory.Quota()},
		MessagesPerSecond: Use{Limit: quota.MessagesPerSecond},
		BytesPerSecond:    Use{Limit: quota.BytesPerSecond},
	}
}

// Producers counts those that JMS and AMQP clients have announced for a destination.
func (g Group) Producers(to message.Destination) (count int64) {
	g.state.View(func(v state.View) { count = int64(v.Producers(to)) })
	return count
}

// AllProducers is the sum of Producers over the destinations.
func (g Group) AllProducers() (count int64) {
	g.state.View(func(v state.View) { count = int64(v.AllProducers()) })
	return count
}
