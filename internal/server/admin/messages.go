package admin

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"net/http"
	"strings"
	"time"

	"actormq/actors"
	"actormq/internal/base/body"
	"actormq/internal/server/address"
)

// maxShownBytes is how much of a body goes into JSON, except to a receiver.
const maxShownBytes = 1 << 20

// Messages is one page of a browse.
type Messages struct {
	Items        []Message `json:"items"`
	Next         string    `json:"next"`
	Total        int64     `json:"total"`
	StoppedAfter int64     `json:"stopped_after,omitempty"`
	Hint         string    `json:"hint,omitempty"`
	Gaps
}

// pageReader reads one group's part of a list of messages.
type pageReader func(r *request, g *actors.Group, cursor string, limit int) (actors.Page, error)

// read returns the page after a cursor, of the size that the request asks for.
func (read pageReader) read(r *request, g *actors.Group, cursor string) (Messages, error) {
	limit, badLimit := r.limit()
	preview, badPreview := r.number("preview", 256, 0, maxShownBytes)
	if err := cmp.Or(badLimit, badPreview); err != nil {
		return Messages{}, err
	}
	page, err := read(r, g, cursor, limit)
	shown := Messages{Items: []Message{}, Next: page.Next, Total: page.Total, StoppedAfter: page.StoppedAfter, Hint: selectorHint(r.param("selector"))}
	for _, stored := range page.Messages {
		m := describe(stored, preview)
		m.Group = g.Name
		shown.Items = append(shown.Items, m)
	}
	return shown, withHint(err, r.param("selector"))
}

func (read pageReader) serve(r *request, g *actors.Group) error {
	page, err := read.read(r, g, r.param("cursor"))
	if err != nil {
		return err
	}
	return reply(r, http.StatusOK, page)
}

func browse(r *request, g *actors.Group, address string) error {
	return pageReader(func(r *request, g *actors.Group, cursor string, limit int) (actors.Page, error) {
		filter, err := actors.ParseSelector(r.param("selector"))
		if err != nil {
			return actors.Page{}, err
		}
		return g.Browse(r.Context(), address, cursor, filter, limit)
	}).serve(r, g)
}

func countMessages(r *request, g *actors.Group, address string) error {
	choice := actors.Choice{All: true, Selector: r.param("selector"), Origin: respell(r.param("origin")), Through: r.param("through")}
	choice.IDs, choice.Positions = r.query["id"], r.query["position"]
	count, err := g.CountMessages(r.Context(), address, r.param("cursor"), choice)
	if err != nil {
		return withHint(err, choice.Selector)
	}
	return reply(r, http.StatusOK, count)
}

var retainedList = newMessageList("retained",
	func(r *request, g *actors.Group, cursor string, limit int) (actors.Page, error) {
		return g.BrowseRetained(r.Context(), cursor, r.search(), limit)
	},
	func(m *Message) string { return strings.TrimPrefix(m.Destination, "topic://") },
	func(t *actors.Totals) int64 { return t.Retained })

// browseRetained spans groups only if asked to: without that, it is about the default group.
func browseRetained(r *request) error {
	switch r.param("all_groups") {
	case "true":
		return retainedList.serve(r)
	case "", "false":
		return in(retainedList.reader.serve)(r)
	}
	return failure(http.StatusBadRequest, "all_groups must be true or false")
}

func deleteRetained(r *request, g *actors.Group, topic string) error {
	return r.done(g.DeleteRetained(r.Context(), topic, r.param("id")))
}

// finder looks up the one message that a request is about.
type finder func(*request, *actors.Group) (actors.Stored, error)

func waitingMessage(r *request, g *actors.Group) (actors.Stored, error) {
	text, err := r.required("address")
	if err != nil {
		return actors.Stored{}, err
	}
	at, err := locate(g, text, address.Queue)
	if err != nil {
		return actors.Stored{}, err
	}
	return g.MessageAt(r.Context(), at.String(), r.param("position"))
}

// find also heeds an id, since positions start again in a queue that is made anew.
func (find finder) find(r *request, g *actors.Group) (actors.Stored, error) {
	stored, err := find(r, g)
	if id := r.param("id"); err == nil && id != "" && id != stored.Msg.PublicID() {
		err = failure(http.StatusNotFound, "that message has left %s", cmp.Or(r.param("address"), "the schedule"))
	}
	return stored, err
}

func (find finder) show(r *request, g *actors.Group) error {
	preview, err := r.number("preview", maxShownBytes, 0, maxShownBytes)
	if err != nil {
		return err
	}
	stored, err := find.find(r, g)
	if err != nil {
		return err
	}
	shown := describe(stored, preview)
	shown.Group = g.Name
	return reply(r, http.StatusOK, shown)
}

// download ignores the sender's content type: a browser must never run a body as a page of this origin.
func (find finder) download(r *request, g *actors.Group) error {
	stored, err := find.find(r, g)
	if err != nil {
		return err
	}
	r.w.Header().Set("Content-Disposition", `attachment; filename="message.bin"`)
	return r.write(http.StatusOK, "application/octet-stream", body.Shown(stored.Msg))
}

// Sent answers a send.
type Sent struct {
	ID string `json:"id"`
	// Clears says that it is an empty retained message, which clears its topic's and is not kept.
	Clears bool `json:"clears_retained,omitempty"`
}

func send(r *request, g *actors.Group) error {
	r.unlogged = true
	request, err := decode[NewMessage](r, maxSendBytes)
	if err != nil {
		return err
	}
	m, err := request.build(g, time.Now())
	if err != nil {
		return err
	}
	if err := g.Send(r.Context(), r.who(), m); err != nil {
		return err
	}
	return reply(r, http.StatusCreated, Sent{m.PublicID(), m.Retain && len(m.Body) == 0})
}

func purge(r *request, g *actors.Group, address string) error {
	data, err := r.body(maxRequestBytes)
	if err != nil {
		return err
	}
	if len(data) > len("{}\n") || r.param("selector") != "" {
		return failure(http.StatusBadRequest, "a purge takes every message; to choose some, use /api/v1/messages/delete")
	}
	limit, err := r.number("limit", 0, 1, math.MaxInt)
	if err != nil {
		return err
	}
	result, err := g.PurgeCounted(r.Context(), address, r.who(), r.param("through"), int64(limit))
	if err != nil {
		return err
	}
	return reply(r, http.StatusOK, result)
}

// Choice is the body of a request to delete, move or retry messages.
type Choice struct {
	actors.Choice
	To string `json:"to,omitempty"`
}

// chosen makes a handler of an action on chosen messages.
func chosen(act func(g *actors.Group, ctx context.Context, address, operator string, choice actors.Choice) (actors.Result, error)) func(*request) error {
	return atAddress(func(r *request, g *actors.Group, address string) error {
		choice, err := decode[actors.Choice](r, maxRequestBytes)
		if err != nil {
			return err
		}
		choice.Origin = respell(choice.Origin)
		result, err := act(g, r.Context(), address, r.who(), choice)
		if err != nil {
			return err
		}
		return reply(r, http.StatusOK, result)
	})
}

func move(r *request, g *actors.Group, from string) error {
	choice, err := decode[Choice](r, maxRequestBytes)
	if err != nil {
		return err
	}
	to, err := target(g, choice.To, address.Queue)
	if err != nil {
		return fmt.Errorf("to: %w", err)
	}
	choice.Origin = respell(choice.Origin)
	result, err := g.Move(r.Context(), from, r.who(), choice.Choice, to)
	if err != nil {
		return err
	}
	return reply(r, http.StatusOK, result)
}
