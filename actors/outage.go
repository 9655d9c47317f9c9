package actors

import "time"

// Outage is a group that is not running, because it failed or could not be loaded. The broker keeps trying to load it.
type Outage struct {
	Group string
	Since time.Time
	Cause error
	// Attempts counts the loads that have failed. It is 0 while the first is under way.
	Attempts int
}

// Outages lists the groups that are not running, by name.
func (b *Broker) Outages() []Outage { return nil }
