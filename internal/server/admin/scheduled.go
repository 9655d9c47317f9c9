package admin

import (
	"net/http"

	"actormq/actors"
	"actormq/internal/server/address"
)

// ScheduledChoice is the body of a request to cancel scheduled messages. One has to match all that is set.
type ScheduledChoice struct {
	All       bool     `json:"all,omitempty"`
	Address   string   `json:"address,omitempty"`
	Search    string   `json:"search,omitempty"`
	Selector  string   `json:"selector,omitempty"`
	Positions []string `json:"positions,omitempty"`
	IDs       []string `json:"ids,omitempty"`
	Through   string   `json:"through,omitempty"`
}

// read needs no destination to exist: one that has been deleted may still have messages scheduled.
func (c ScheduledChoice) read() (actors.ScheduledChoice, error) {
	choice := actors.ScheduledChoice{All: c.All, Search: searchFor(c.Search), Selector: c.Selector, Positions: c.Positions, IDs: c.IDs, Through: c.Through}
	if c.Address == "" {
		return choice, nil
	}
	a := address.Parse(c.Address, address.Queue)
	if a.IsSubscriber() || a.Name == "" {
		return choice, failure(http.StatusBadRequest, "messages are scheduled for a queue or a topic, and %.200q names neither", c.Address)
	}
	choice.To = a.Destination()
	return choice, nil
}

func (r *request) scheduledChoice() (actors.ScheduledChoice, error) {
	c := ScheduledChoice{Address: r.param("address"), Search: r.param("search"), Selector: r.param("selector"), Through: r.param("through")}
	c.IDs, c.Positions = r.query["id"], r.query["position"]
	return c.read()
}

var scheduledList = newMessageList("scheduled",
	func(r *request, g *actors.Group, cursor string, limit int) (actors.Page, error) {
		choice, err := r.scheduledChoice()
		if err != nil {
			return actors.Page{}, err
		}
		return g.BrowseScheduled(r.Context(), cursor, choice, limit)
	},
	func(m *Message) string { return m.Position },
	func(t *actors.Totals) int64 { return t.Scheduled })

func countScheduled(r *request, g *actors.Group) error {
	choice, err := r.scheduledChoice()
	if err != nil {
		return err
	}
	count, err := g.CountScheduled(r.Context(), r.param("cursor"), choice)
	if err != nil {
		return withHint(err, choice.Selector)
	}
	return reply(r, http.StatusOK, count)
}

func scheduledMessage(r *request, g *actors.Group) (actors.Stored, error) {
	position, err := r.required("position")
	if err != nil {
		return actors.Stored{}, err
	}
	return g.ScheduledAt(r.Context(), position)
}

func cancelScheduled(r *request, g *actors.Group) error {
	body, err := decode[ScheduledChoice](r, maxRequestBytes)
	if err != nil {
		return err
	}
	if r.param("address")+r.param("search")+r.param("selector")+r.param("through")+r.param("id")+r.param("position") != "" { // overlooked, it would widen what is cancelled
		return failure(http.StatusBadRequest, "say which messages in the body, not in the query")
	}
	choice, err := body.read()
	if err != nil {
		return err
	}
	result, err := g.CancelScheduled(r.Context(), r.who(), choice)
	if err != nil {
		return err
	}
	return reply(r, http.StatusOK, result)
}
