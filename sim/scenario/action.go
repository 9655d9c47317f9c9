package scenario

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"actormq/internal/server/config"
)

// Action is something that a group's operator does, once or again and again.
type Action struct {
	Kind ActionKind `json:"action"`
	// It is done to one queue that matches Queue, or to one client of the class On.
	Queue string `json:"queue"`
	On    string `json:"on"`
	To    string `json:"to"` // the queue of a move
	Timing
}

// ActionKind is what an operator can do.
type ActionKind string

// The actions.
const (
	Purge      ActionKind = "purge"
	Move       ActionKind = "move"
	Retry      ActionKind = "retry"  // of dead letters
	Cancel     ActionKind = "cancel" // of scheduled messages
	Pause      ActionKind = "pause"
	Delete     ActionKind = "delete"
	Disconnect ActionKind = "disconnect"
	Suspend    ActionKind = "suspend" // a class's user or, without On, the group
)

// UnmarshalText implements encoding.TextUnmarshaler.
func (k *ActionKind) UnmarshalText(text []byte) error {
	return config.OneOf(k, text, Purge, Move, Retry, Cancel, Pause, Delete, Disconnect, Suspend)
}

// Validate implements config.Validator.
func (a *Action) Validate() error {
	what := "the action " + string(a.Kind)
	switch err := a.check(what, a.Kind == Pause || a.Kind == Suspend); {
	case a.Kind == "":
		return errors.New(`it needs an "action"`)
	case err != nil:
		return err
	case a.Queue != "" && (a.Kind == Disconnect || a.Kind == Suspend):
		return refuse("queue", `%s is done to clients; use "on"`, what)
	case a.Queue == "" && (a.Kind == Move || a.Kind == Retry || a.Kind == Cancel):
		return fmt.Errorf(`%s needs "queue"`, what)
	case (a.Queue == "") == (a.On == "") && a.Kind != Suspend:
		return fmt.Errorf(`%s needs either "queue", or "on" with a device or backend`, what)
	case a.To != "" && a.Kind != Move:
		return refuse("to", "it is only for %s", Move)
	case a.Kind == Move && a.To == "":
		return fmt.Errorf(`%s needs "to", the queue that gets the messages`, what)
	case strings.ContainsAny(a.Queue, "{}"):
		return refuse("queue", `it may hold no braces; "+" stands for any client`)
	case a.Kind == Move && checkOneQueue(a.To) != nil:
		return config.At(checkOneQueue(a.To), "to")
	case a.Queue != "":
		return Destination{Queue: a.Queue}.check()
	}
	return nil
}

func (a *Action) checkIn(g *Group) error {
	switch class := g.class(a.On); {
	case a.On == "":
	case class == nil:
		return refuse("on", "the group has no device or backend named %q", a.On)
	case a.Kind == Disconnect || a.Kind == Suspend:
	case class.CleanSession || !slices.ContainsFunc(class.Subscribe, func(s Subscribe) bool { return s.Topic != "" && *s.QoS > 0 }):
		return refuse("on", "nothing waits for %q: it has no durable subscription to a topic", a.On)
	}
	return nil
}
