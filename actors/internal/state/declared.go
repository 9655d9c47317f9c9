package state

import (
	"actormq/actors/internal/policy"
	"actormq/actors/internal/record"
	"actormq/internal/base/message"
)

// makeDeclared makes those of the settings' destinations and subscribers that are missing. No quota applies: the operator has asked for them.
func (tx *Txn) makeDeclared() {
	settings := tx.g.Settings()
	for _, to := range settings.Destinations {
		if to.Kind == message.Queue {
			tx.namedQueue(to.Name)
		} else if t := tx.g.topics.byName[to]; t == nil || !t.created {
			tx.keepTopic(to)
		}
	}
	for i := range settings.Subscribers {
		if s := &settings.Subscribers[i]; s.Name == "" {
			tx.declareSession(s)
		} else if tx.g.subscriptions[s.QueueName()] == nil {
			tx.createSubscription(s.ClientID, s.QueueName(), record.Filter{To: s.Topic, Selector: s.Selector, QoS: s.QoS})
		}
	}
	tx.declareBridges()
}

// declareSession leaves alone a client that is connected without a stored session, as it has asked to be.
func (tx *Txn) declareSession(s *policy.Subscriber) {
	g := tx.g
	q := g.sessionQueue(s.ClientID)
	if q == nil {
		if session := g.sessions[s.ClientID]; session != nil && session.connections > 0 {
			return
		}
		q = tx.createQueue(record.SessionQueue, s.ClientID, "")
		q.attributes.Expiry = Forever
		q.save(tx)
	}
	if f := (record.Filter{To: s.Topic, QoS: s.QoS, MQTT: true}); q.Subscriber.find(g, &f) == 0 {
		q.Subscriber.set(tx, f)
	}
}
