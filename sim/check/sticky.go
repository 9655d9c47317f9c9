package check

import (
	"slices"

	"actormq/actors"
	"actormq/sim/history"
	"actormq/sim/scenario"
)

// bond is a topic or a sender whose messages a shared subscription keeps with one member.
type bond struct {
	subscription *history.Subscription
	topic        scenario.Destination
	sender       *history.Connection
}

// sticky finds two members that have both held a message of one bond at one time.
// It judges QoS 1 alone: at QoS 0 nothing is held, and at QoS 2 a message moves to its member's session.
func (j *judge) sticky() {
	held := make(map[bond][]*history.Delivery)
	for _, d := range j.h.Deliveries {
		s := d.Subscription
		if s == nil || !s.Shared || s.To.Topic == "" || s.Policy.StickBy == 0 || d.QoS != 1 || d.Copy.Message.Will || !holds(d, d.Seen) ||
			j.acted(placeOf(s), 0, d.Seen, scenario.Delete) {
			continue
		}
		key := bond{subscription: s, sender: d.Copy.Conn}
		if s.Policy.StickBy == actors.ByTopic {
			key = bond{subscription: s, topic: d.Copy.To}
		}
		others := slices.DeleteFunc(held[key], func(earlier *history.Delivery) bool { return !holds(earlier, d.Seen) })
		if i := slices.IndexFunc(others, func(earlier *history.Delivery) bool { return earlier.Conn != d.Conn }); i >= 0 {
			j.blameDelivery(&j.Reordered, d, "while %s held %s, which it has to stick with", others[i].Conn.Client, others[i].Copy.Message)
		}
		held[key] = append(others, d)
	}
}

// holds reports whether the broker is sure to have counted a delivery as unsettled then.
func holds(d *history.Delivery, at history.Moment) bool {
	return (d.Acked == 0 || d.Acked >= at) && d.Conn.Answered > at
}
