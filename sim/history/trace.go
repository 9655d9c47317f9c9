package history

import "actormq/actors"

// Trace is what a group's trace said once the clients had gone.
type Trace struct {
	Group string
	// Since is from when on it claims to know everything, at the latest.
	Since Moment
	// Stories are its answer when asked about every message.
	Stories []Story
	// ToClient are the first pages of its answer when asked what was for Client.
	Client   *Client
	ToClient []Story
	// Waiting is what browsing found at the same time.
	Waiting []Stored
}

// Story is what the trace told of one message. Copy is nil if that cannot be told from what the broker has kept of it.
type Story struct {
	actors.Story
	Copy *Copy
}
