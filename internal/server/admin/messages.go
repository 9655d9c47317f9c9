package admin

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"time"

	"actormq/actors"
	"actormq/internal/base/body"
	"actormq/internal/server/address"
)

// maxShownBytes is how much of a body goes into JSON, except to a receiver.
const maxShownBytes = 1 << 20

// Messages is one page of a browse.
type Messages struct {
	Items []Message `json:"items"`
	Next  string    `json:"next"`
	Total int64     `json:"total"`
}

func replyMessages(r *request, read func(cursor string, limit int) (actors.Page, error)) error {
	limit, badLimit := r.limit()
	preview, badPreview := r.number("preview", 256, 0, maxShownBytes)
	if err := cmp.Or(badLimit, badPreview); err != nil {
		return err
	}
	page, err := read(r.param("cursor"), limit)
	if err != nil {
		return err
	}
	shown := Messages{Items: []Message{}, Next: page.Next, Total: page.Total}
	for _, stored := range page.Messages {
		shown.Items = append(shown.Items, describe(stored, preview))
	}
	return reply(r, http.StatusOK, shown)
}

func browse(r *request, g *actors.Group, address string) error {
	filter, err := actors.ParseSelector(r.param("selector"))
	if err != nil {
		return err
	}
	return replyMessages(r, func(cursor string, limit int) (actors.Page, error) {
		return g.Browse(r.Context(), address, cursor, filter, limit)
	})
}

func browseRetained(r *request, g *actors.Group) error {
	return replyMessages(r, func(cursor string, limit int) (actors.Page, error) {
		return g.BrowseRetained(r.Context(), cursor, r.search(), limit)
	})
}

func deleteRetained(r *request, g *actors.Group, topic string) error {
	return r.done(g.DeleteRetained(r.Context(), topic))
}

// storedAt returns the message that a request is about. Positions start again in a queue that is made anew, so an id may come with one.
func storedAt(r *request, g *actors.Group, address string) (actors.Stored, error) {
	stored, err := g.MessageAt(r.Context(), address, r.param("position"))
	if id := r.param("id"); err == nil && id != "" && id != stored.Msg.PublicID() {
		err = failure(http.StatusNotFound, "that message has left %s", address)
	}
	return stored, err
}

func showMessage(r *request, g *actors.Group, address string) error {
	stored, err := storedAt(r, g, address)
	if err != nil {
		return err
	}
	return reply(r, http.StatusOK, describe(stored, maxShownBytes))
}

// downloadBody ignores the sender's content type: a browser must never run a body as a page of this origin.
func downloadBody(r *request, g *actors.Group, address string) error {
	stored, err := storedAt(r, g, address)
	if err != nil {
		return err
	}
	r.w.Header().Set("Content-Disposition", `attachment; filename="message.bin"`)
	return r.write(http.StatusOK, "application/octet-stream", body.Shown(stored.Msg))
}

// Sent answers a send.
type Sent struct {
	ID string `json:"id"`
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
	return reply(r, http.StatusCreated, Sent{m.PublicID()})
}

func purge(r *request, g *actors.Group, address string) error {
	data, err := r.body(maxRequestBytes)
	if err != nil {
		return err
	}
	if len(data) > len("{}\n") || r.param("selector") != "" {
		return failure(http.StatusBadRequest, "a purge takes every message; to choose some, use /api/v1/messages/delete")
	}
	result, err := g.Purge(r.Context(), address, r.who())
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
