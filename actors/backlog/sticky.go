package backlog

import (
	"maps"

	"actormq/internal/base/message"
)

// Affinity is what keeps messages that name no message group with one consumer.
type Affinity uint8

// The affinities.
const (
	NoAffinity Affinity = iota
	ByTopic
	BySender
)

// buckets is how many parts the topics or senders are hashed into, which bounds what a view remembers.
const buckets = 1 << 16

// bucketOf returns a message's bucket, from 1, or 0 if it may go to any consumer.
func (a Affinity) bucketOf(m *message.Message) uint32 {
	var name string
	switch head := m.Head(); {
	case a == BySender:
		name = head.Sender.Client
	case m.To.IsQueue() && !head.Original.IsZero(): // a route or a virtual topic has brought it
		name = head.Original.Name
	default:
		name = m.To.Name
	}
	if name == "" {
		return 0
	}
	return uint32(GroupKey(name)%buckets) + 1
}

// Bond is what ties the message to its consumer: the GroupKey of its message group, its bucket, or 0.
func (e *Entry) Bond() uint64 {
	if e.Bucket != 0 {
		return uint64(e.Bucket)
	}
	return GroupKey(e.Msg.Head().GroupID)
}

func (v *view) stick(bucket uint32, c *Consumer) {
	if v.sticky == nil {
		v.sticky = make(map[uint32]*Consumer)
	}
	v.sticky[bucket] = c
}

// rebalance lets a new consumer have its share. It frees the buckets that have no message out, since those can move without losing their order.
func (b *Backlog) rebalance(v *view) {
	if len(v.sticky) == 0 {
		return
	}
	busy := make(map[uint32]bool)
	for _, l := range b.leases {
		busy[l.bucket] = true
	}
	maps.DeleteFunc(v.sticky, func(bucket uint32, _ *Consumer) bool { return !busy[bucket] })
}
