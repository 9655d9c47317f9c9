package node

import (
	"slices"
	"time"

	"actormq/actors"
	"actormq/internal/server/bridge"
	"actormq/internal/server/config"
)

var outcomes = map[config.Outcome]actors.Outcome{
	config.Hold: actors.Hold, config.Refuse: actors.Refuse, config.DropOldest: actors.DropOldest, config.DeadLetter: actors.DeadLetter,
	config.DropNewest: actors.DropNewest,
}

var affinities = map[config.Affinity]actors.Affinity{config.ByTopic: actors.ByTopic, config.BySender: actors.BySender}

var disposals = map[config.Disposal]actors.Disposal{config.DeadLetterIt: actors.DeadLetterIt, config.DropIt: actors.DropIt}

// SettingsOf turns what an operator chose for a group into what its actors obey.
func SettingsOf(g config.Group) actors.Settings {
	return actors.Settings{
		Quota: actors.Quota{
			Connections:       g.Quota.Connections,
			Destinations:      g.Quota.Destinations,
			Subscriptions:     g.Quota.Subscriptions,
			DiskBytes:         int64(g.Quota.Disk),
			MemoryBytes:       int64(g.Quota.Memory),
			MessagesPerSecond: int64(g.Quota.MessageRate),
			BytesPerSecond:    int64(g.Quota.ByteRate),
		},
		Limits: actors.Limits{
			MessageBytes:      int(g.Limits.MessageSize),
			KeepAlive:         time.Duration(g.Limits.KeepAlive),
			ReceiveMaximum:    uint16(g.Limits.ReceiveMaximum),
			MessagesPerSecond: int64(g.Limits.MessageRate),
			BytesPerSecond:    int64(g.Limits.ByteRate),
			QueuedMessages:    int64(g.Limits.QueuedMessages),
			QueuedBytes:       int64(g.Limits.QueuedBytes),
		},
		WhenFull:            outcomes[g.WhenFull],
		DuplicateWindow:     g.DuplicateWindow,
		SlowSubscriberBytes: int64(g.SlowSubscriberBuffer),
		DropDenied:          g.OnDenied == config.Drop,
		SetUserID:           g.SetUserID,
		HoldTimeout:         time.Duration(g.HoldTimeout),
		DefaultTTL:          time.Duration(g.DefaultTTL),
		MaxTTL:              time.Duration(g.MaxTTL),
		Statistics:          g.Statistics,
		Policies:            converted(g.Policies, policyOf),
		Routes:              converted(g.Routes, routeOf),
		VirtualTopics:       converted(g.VirtualTopicsInUse(), virtualTopicOf),
		Destinations:        converted(g.Destinations, config.Target.Destination),
		Subscribers:         converted(g.Subscribers, subscriberOf),
		Bridges:             converted(g.Bridges, bridge.Declared),
		KeepSender:          slices.ContainsFunc(g.Bridges, bridge.TellsSender) || slices.ContainsFunc(g.Policies, sticksBySender),
	}
}

func sticksBySender(p config.Policy) bool { return p.StickBy == config.BySender }

// converted is never nil.
func converted[From, To any](all []From, convert func(From) To) []To {
	result := make([]To, len(all))
	for i, item := range all {
		result[i] = convert(item)
	}
	return result
}

func policyOf(p config.Policy) actors.Policy {
	policy := actors.Policy{
		Queue:      p.Queue,
		Subscriber: p.Subscriber,

		Prioritize:  p.Prioritize,
		Exclusive:   p.Exclusive,
		StickBy:     affinities[p.StickBy],
		Prefetch:    p.Prefetch,
		KeepLast:    p.KeepLast,
		Retroactive: p.Retroactive,

		DeadLetterQueue:         p.DeadLetterQueue,
		DeadLetterTTL:           time.Duration(p.DeadLetterTTL),
		DeadLetterNonPersistent: p.DeadLetterNonPersistent,
		OnExpired:               disposals[p.OnExpired],
		OnRejected:              disposals[p.OnRejected],

		MaxDeliveries:   p.MaxDeliveries,
		RetryOnNack:     p.RetryOnNack,
		RetryOnReject:   p.RetryOnReject,
		MaxRetries:      p.MaxRetries,
		RetryFirstDelay: time.Duration(p.RetryFirstDelay),
		RetryDelay:      time.Duration(p.RetryDelay),
		RetryMaxDelay:   time.Duration(p.RetryMaxDelay),
		RetryMultiplier: p.RetryMultiplier,

		MaxBytes:        int64(p.MaxBytes),
		MaxCount:        int64(p.MaxCount),
		MaxAge:          time.Duration(p.MaxAge),
		WhenFull:        outcomes[p.WhenFull],
		HoldTimeout:     time.Duration(p.HoldTimeout),
		AbandonAfter:    time.Duration(p.AbandonAfter),
		DeleteAfterIdle: time.Duration(p.DeleteAfterIdle),
	}
	if p.Queue == "" {
		policy.Topic = p.Destination().Name
	}
	return policy
}

func routeOf(r config.Route) actors.Route {
	return actors.Route{From: r.Destination(), Selector: r.Selector.Parsed(), To: converted(r.To, config.Target.Destination), ForwardOnly: r.ForwardOnly}
}

func virtualTopicOf(v config.VirtualTopic) actors.VirtualTopic {
	return actors.VirtualTopic{VirtualNaming: v.Naming(), SelectorAware: v.SelectorAware, RememberSelectors: v.RememberSelectors, QueueRightsOnly: v.QueueRightsOnly}
}

func subscriberOf(s config.Subscriber) actors.Subscriber {
	subscriber := actors.Subscriber{ClientID: s.ClientID, Name: s.Name, Topic: s.Destination(), Selector: s.Selector.Parsed(), QoS: 1}
	if s.QoS != nil {
		subscriber.QoS = uint8(*s.QoS)
	}
	return subscriber
}
