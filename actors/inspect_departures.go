package actors

import (
	"errors"
	"io"
)

// keptDepartures is how many ended connections a group remembers, beyond the last of each stored session.
const keptDepartures = 4096

// departure is a connection that has ended.
type departure struct {
	client string
	Departure
}

// noteDeparture runs under the group's lock. A client with no id never comes back
// under its name, so it is worth remembering only if the broker closed it.
func (c *Client) noteDeparture(now int64) {
	if c.login.ClientID == "" && (c.cause == nil || errors.Is(c.cause, io.EOF)) {
		return
	}
	*c.group.departures.next(keptDepartures) = departure{clip(c.Name()), c.departure(now)}
}

func (c *Client) departure(now int64) Departure {
	return Departure{
		At: now, Cause: clip(describeEnd(c.cause)), Protocol: c.login.Protocol,
		User: c.login.User, Address: c.login.Address, Dropped: c.dropped.Load(),
	}
}
