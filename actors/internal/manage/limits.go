package manage

import (
	"cmp"

	"actormq/actors/internal/policy"
	"actormq/actors/internal/record"
	"actormq/actors/internal/state"
)

// BacklogLimits are those in force for a queue or a subscriber. 0 is no limit.
type BacklogLimits struct {
	// Policy is the one that they come from.
	Policy            string `json:"policy"`
	MaxCount          int64  `json:"max_count"`
	MaxBytes          int64  `json:"max_bytes"`
	MaxAgeMillis      int64  `json:"max_age_ms"`
	WhenFull          string `json:"when_full"`
	HoldTimeoutMillis int64  `json:"hold_timeout_ms"`
	MaxDeliveries     int    `json:"max_deliveries"`
	// These are the group's, and bound a session while it is offline.
	MaxQueuedMessages int64 `json:"max_queued_messages"`
	MaxQueuedBytes    int64 `json:"max_queued_bytes"`
	// DiskQuota is shared by all of the group.
	DiskQuota Use `json:"disk_quota"`
}

var outcomeNames = [...]string{
	policy.Hold: "hold", policy.Refuse: "refuse", policy.DropOldest: "drop-oldest", policy.DeadLetter: "dead-letter", policy.DropNewest: "drop-newest",
}

// addLimits fills in a backlog's limits, and what holds those who send to it. It may block on the disk.
func (g Group) addLimits(info *BacklogInfo) {
	var p *policy.Policy
	g.state.View(func(v state.View) { p = v.PolicyOf(info.queue.ID) })
	settings := g.state.Settings()
	info.Limits = &BacklogLimits{
		Policy: policyName(p), MaxCount: p.MaxCount, MaxBytes: p.MaxBytes, MaxAgeMillis: p.MaxAge.Milliseconds(),
		WhenFull: outcomeNames[p.WhenFull], HoldTimeoutMillis: cmp.Or(p.HoldTimeout, settings.HoldTimeout).Milliseconds(),
		MaxDeliveries: p.MaxDeliveries, DiskQuota: g.QuotaUse().DiskBytes,
	}
	if info.queue.Kind == record.SessionQueue && p.MaxCount == 0 && p.MaxBytes == 0 {
		info.Limits.MaxQueuedMessages, info.Limits.MaxQueuedBytes = settings.Limits.QueuedMessages, settings.Limits.QueuedBytes
	}
	info.Holds = g.holdsWhere(func(h *state.Hold) bool {
		return h.Queue == info.queue.ID || info.queue.Kind.IsDestination() && h.To == info.queue.Destination()
	})
}
