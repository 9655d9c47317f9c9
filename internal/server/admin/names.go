package admin

import (
	"net/http"

	"actormq/actors"
	"actormq/internal/base/message"
	"actormq/internal/server/address"
)

// Every name in a request passes through this file. One that looks like a slip is refused with
// the cause, unless the group already has a queue or a topic of that very name.

// target reads the name of a destination that the request may bring into being.
func target(g *actors.Group, text string, bare address.Kind) (message.Destination, error) {
	a := address.Parse(text, bare)
	if a.IsSubscriber() {
		return message.Destination{}, failure(http.StatusBadRequest, "%.200s is a subscriber's address; name a queue, or a topic that it subscribes to", a)
	}
	if err := a.Check(); err != nil && !exists(g, a) {
		return message.Destination{}, statusError{err, http.StatusBadRequest}
	}
	return a.Destination(), nil
}

// targetOf is target for a request that takes only one kind. It returns the name.
func targetOf(g *actors.Group, text string, kind address.Kind) (string, error) {
	if a := address.Parse(text, kind); a.Kind != kind {
		return "", errWrongKind(a, kind)
	}
	to, err := target(g, text, kind)
	return to.Name, err
}

func errWrongKind(a address.Address, wanted address.Kind) error {
	return failure(http.StatusBadRequest, "this needs a %s, and %.200s is a %s", wanted, a, a.Kind)
}

// locate reads the address of something that should exist. The form that lists show always means what it
// says. Any other text is first tried as a bare name, so that a queue named /queue/a is never taken for a.
func locate(g *actors.Group, text string, bare address.Kind) (address.Address, error) {
	a := address.Parse(text, bare)
	if literal := (address.Address{Kind: bare, Name: text}); a != literal && a.String() != text && exists(g, literal) {
		return literal, nil
	}
	if err := a.Check(); err != nil && !exists(g, a) {
		return a, failure(http.StatusNotFound, "group %s has no such %s: %w", g.Name, a.Kind, err)
	}
	return a, nil
}

func exists(g *actors.Group, a address.Address) bool {
	if a.Kind != address.Topic {
		_, err := g.Backlog(a.String())
		return err == nil
	}
	// Not Group.Topic, to which a wildcard subscriber makes every name known.
	for range g.Topics(func(name string) bool { return name == a.Name }) {
		return true
	}
	return false
}

// atAddress gives a handler the queue, the subscriber or the topic that the parameter "address" names.
func atAddress(handle func(*request, *actors.Group, string) error) func(*request) error {
	return at("address", func(r *request, g *actors.Group, text string) error {
		a, err := locate(g, text, address.Queue)
		if err != nil {
			return err
		}
		return handle(r, g, a.String())
	})
}

// atTopic gives a handler the name of the topic that a parameter names.
func atTopic(parameter string, handle func(*request, *actors.Group, string) error) func(*request) error {
	return at(parameter, func(r *request, g *actors.Group, text string) error {
		a, err := locate(g, text, address.Topic)
		if err != nil {
			return err
		} else if a.Kind != address.Topic {
			return errWrongKind(a, address.Topic)
		}
		return handle(r, g, a.Name)
	})
}

// respell puts a name or a pattern that only filters into the form that the actors read. A bare one stays, and stands for either kind.
func respell(text string) string { return address.Parse(text, "").String() }
