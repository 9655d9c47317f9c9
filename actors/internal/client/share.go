package client

import (
	"actormq/actors/backlog"
	"actormq/actors/internal/state"
	"actormq/internal/base/rare"
)

// What MQTT asks of a member of a shared subscription.

// adopt has a QoS 2 message moved into the member's stored session. It keeps its place in
// the window until it is there, or a slow member would take the others' messages as fast as they came.
func (l *link) adopt(e backlog.Entry) {
	rare.SharedAdopted.Reach(l.consumer.client.group.Host)
	c := l.consumer
	c.credit.adopted++
	c.credit.adopting++
	c.client.writeSoon(func(tx *state.Txn) { l.Adopt(tx, e) })
	l.settle(e.Slot)
	c.client.AfterAcks(func() {
		c.credit.adopting--
		c.markReady()
	})
}

// defers reports whether a link has to let the session hand over what it has adopted, before it brings more.
func (cr *credit) defers(l *link) bool {
	s := cr.session
	return cr.adopted > 0 && s != nil && (s.starved || s.woken) && l.Grant != nil && l.Grant.QoS == 2
}

// countUnflaggable counts a delivery on disk before it is made, for those of the newest waiting messages that are persistent
// and go out at QoS 0. Their repeat could not be flagged, so after a crash they are not offered at QoS 0 again.
func (l *link) countUnflaggable(newest int) {
	c, o := l.consumer, &l.consumer.outbox
	var slots []backlog.Slot
	for i := o.waiting.Len() - newest; i < o.waiting.Len(); i++ {
		if w := &o.waiting.All()[i]; !w.Volatile && min(l.Grant.QoS, w.Msg.QoS) == 0 {
			w.afterCounts, w.Returned, slots = o.countsWritten+1, true, append(slots, w.Slot)
		}
	}
	if slots == nil {
		return
	}
	o.countsWritten++
	c.client.writeSoon(func(tx *state.Txn) {
		for _, slot := range slots {
			l.Queue.SaveReturns(tx, slot.Pos, slot.Returns+1)
		}
	})
	afterCounts := o.countsWritten
	c.client.AfterAcks(func() {
		o.countsSynced = afterCounts
		c.markReady()
	})
}
