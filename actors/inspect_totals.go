package actors

import "actormq/actors/backlog"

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
func (g *Group) AddCounts(t *Totals) {
	t.MessagesIn += g.Traffic.MessagesIn.Load()
	t.MessagesOut += g.Traffic.MessagesOut.Load()
	t.BytesIn += g.Traffic.BytesIn.Load()
	t.BytesOut += g.Traffic.BytesOut.Load()
	t.Logins += g.Traffic.Logins.Load()
	if t.Removed == nil {
		t.Removed = make(map[string]int64)
	}
	g.mu.Lock()
	defer g.unlock()
	t.Connections += int64(len(g.clients))
	t.Topics += int64(len(g.topics))
	t.Retained += int64(len(g.retained))
	t.RetainedBytes += g.retainedBytes
	t.Scheduled += g.counters.scheduledCount
	t.ScheduledBytes += g.counters.scheduledBytes
	for _, b := range g.branches {
		if b.storedBytes > 0 || b.state == branchPrepared {
			t.PreparedTransactions++
		}
	}
	t.HeldProducers += g.heldProducers()
	t.LiveBytes += g.diskBytes
	for reason := backlog.Kept + 1; reason < backlog.Reasons; reason++ {
		t.Removed[reason.String()] += g.counters.removed[reason]
	}
}

// AddTotals adds the whole group to t. Its backlogs pass through visit, which may be nil.
func (g *Group) AddTotals(t *Totals, visit func(*BacklogInfo)) {
	g.AddCounts(t)
	var info BacklogInfo
	for info = range g.Backlogs(AllBacklogs, nil) {
		t.Pending += info.Pending
		t.InFlight += info.InFlight
		t.Consumers += info.Consumers
		if info.In(Queues) {
			t.Queues++
		} else if info.In(Subscribers) {
			t.Subscribers++
		}
		if info.DeadLetterQueue {
			t.DeadLetters += info.Pending
		}
		if visit != nil {
			visit(&info)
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
func (g *Group) QuotaUse() QuotaUse {
	quota := g.settings.Load().Quota
	g.mu.Lock()
	defer g.unlock()
	return QuotaUse{
		Connections:       Use{int64(len(g.clients)), int64(quota.Connections)},
		Destinations:      Use{int64(g.destinations()), int64(quota.Destinations)},
		Subscriptions:     Use{int64(g.subscribed), int64(quota.Subscriptions)},
		DiskBytes:         Use{g.diskBytes, quota.DiskBytes},
		MemoryBytes:       Use{g.memory.used(), g.memory.quota.Load()},
		MessagesPerSecond: Use{Limit: quota.MessagesPerSecond},
		BytesPerSecond:    Use{Limit: quota.BytesPerSecond},
	}
}
