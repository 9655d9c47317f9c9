package admin

import (
	"iter"
	"net/http"

	"actormq/actors"
)

var clientColumns = columns[actors.ClientInfo]{
	usual:    "name",
	identity: func(c *actors.ClientInfo) (string, string, string) { return c.Name, c.Group, c.RemoteAddress },
	numbers: map[string]func(*actors.ClientInfo) int64{
		"pending":    func(c *actors.ClientInfo) int64 { return c.Pending },
		"in_flight":  func(c *actors.ClientInfo) int64 { return c.InFlight },
		"dropped":    func(c *actors.ClientInfo) int64 { return c.Dropped },
		"sent":       func(c *actors.ClientInfo) int64 { return c.Sent },
		"delivered":  func(c *actors.ClientInfo) int64 { return c.Delivered },
		"reconnects": func(c *actors.ClientInfo) int64 { return int64(c.Reconnects) },
		"last_seen":  func(c *actors.ClientInfo) int64 { return c.LastSeen },
	},
}

var clientList = newListing("clients", clientColumns, func(r *request, best *ranking[actors.ClientInfo]) error {
	wanted, err := r.state()
	if err != nil {
		return err
	}
	return offerEach(r, best, func(g *actors.Group, shortlist actors.Shortlist[actors.ClientInfo]) iter.Seq[actors.ClientInfo] {
		listed := g.ShortlistClients(r.search(), func(offline *actors.ClientInfo) bool { return wanted(false) && shortlist(offline) }, r.detail())
		return where(listed, func(c actors.ClientInfo) bool { return wanted(c.Online) })
	})
}, nil)

func showClient(r *request, g *actors.Group, name string) error {
	info, err := g.ClientNamed(name)
	if err != nil {
		return err
	}
	if info.Hold != nil {
		explainHold(info.Hold, r.store())
	}
	return reply(r, http.StatusOK, info)
}

func disconnectClient(r *request, g *actors.Group, name string) error {
	return r.done(g.Disconnect(name))
}
