package client

import (
	"errors"
	"slices"
	"strings"

	"actormq/actors/internal/errs"
	"actormq/actors/internal/memory"
	"actormq/actors/internal/refusal"
	"actormq/actors/internal/state"
	"actormq/internal/base/message"
)

// Listening is a Wire that came through a listener.
type Listening interface{ Listener() string }

// reworded is a cause in the words that its client knows.
type reworded struct {
	cause    error
	text     string
	reported bool
}

func (e *reworded) Error() string { return e.text }
func (e *reworded) Unwrap() error { return e.cause }

// IsReported reports whether an error has been through Client.Refused.
func IsReported(err error) bool {
	known, ok := errors.AsType[*reworded](err)
	return ok && known.reported
}

// spell returns a destination as the client would write it.
func spell(login *state.Login, to message.Destination) string {
	switch {
	case to.Name == "":
		return ""
	case to.Kind == message.Topic && login.Protocol == "mqtt":
		return "mqtt://" + message.SwapMQTT(to.Name)
	}
	return to.String()
}

// reword has a cause name a destination in that way.
func reword(login *state.Login, to message.Destination, cause error) *reworded {
	text := cause.Error()
	if to.Name != "" {
		text = strings.Replace(text, to.String(), spell(login, to), 1)
	}
	return &reworded{cause: cause, text: text}
}

// Refused accounts for a send or a subscription that is being refused, and returns the cause to give the client. It passes nil through,
// and counts no cause twice. A connector calls it for subscriptions, and for the sends that it does not pass to Publish.
func (c *Client) Refused(request refusal.Request, to message.Destination, cause error) error {
	if cause == nil {
		return nil
	}
	return c.RefusedAs(request, to, spell(&c.endpoint.Login, to), cause)
}

// RefusedAs is Refused for a name that the client wrote in a form of its own.
func (c *Client) RefusedAs(request refusal.Request, to message.Destination, written string, cause error) error {
	if cause == nil || IsReported(cause) || errors.Is(cause, errs.ErrInternal) { // whose outcome nobody knows
		return cause
	}
	g, login := c.group, &c.endpoint.Login
	if memory.IsShortage(cause) && slices.ContainsFunc(c.open, func(consumer *Consumer) bool { return consumer.unacked.len() > 0 }) {
		g.NoteStarvedConsumer()
	}
	told := reword(login, to, cause)
	r := refusal.Refusal{
		Kind: refusal.Kind{Request: request, Reason: refusal.ReasonFor(cause)}, At: g.Now(), Destination: written, Cause: told.text,
		Group: g.Name, Client: c.Name(), User: login.User, Protocol: login.Protocol, Address: login.Address,
	}
	if wire, ok := c.wire.(Listening); ok {
		r.Listener = wire.Listener()
	}
	g.Traffic.Refusals.Add(r)
	g.Broker.RefusalLog.Write(g.Broker.Log, r)
	told.reported = true
	return told
}

// sendRefused is given each send of a failed batch, as it is answered.
func (c *Client) sendRefused(s *state.Send) {
	switch {
	case s.Msg != nil:
		s.Err = c.Refused(refusal.Send, s.Msg.To, s.Err)
	case s.Joined: // it ends a transaction that has sends
		s.Err = c.Refused(refusal.Send, message.Destination{}, s.Err)
	}
}
