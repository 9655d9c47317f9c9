package policy

import "actormq/internal/base/message"

// Bridge is a client of the broker's own that carries messages elsewhere. It has a durable subscription, which
// collects from when it is configured, and which no other client can name.
type Bridge struct {
	Name   string
	Topics []BridgeTopic
	// Retained has a new topic begin with the retained messages.
	Retained bool
}

// BridgeTopic is a filter of a bridge's subscription.
type BridgeTopic struct {
	Pattern message.Destination
	MQTT    bool
	QoS     uint8
}

// BridgePrefix starts the names of their subscriptions.
const BridgePrefix = "$bridge/"
