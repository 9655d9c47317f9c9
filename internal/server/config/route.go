package config

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"actormq/internal/base/message"
)

// Route forwards what is sent to some queues or topics; actors.Route says what each field does.
type Route struct {
	Pattern
	Selector    Selector `json:"selector,omitempty"`
	To          []Target `json:"to,omitempty"`
	ForwardOnly bool     `json:"forward_only,omitempty"`
}

// maxRoutes bounds a group's routes, since each pair of them is looked at for loops.
const maxRoutes = 4096

// sourceName stands, in a route's target, for the name that the message was sent to.
const sourceName = "{name}"

func (r *Route) check() error {
	if err := r.checkAlone(); err != nil {
		return err
	}
	switch {
	case len(r.To) == 0 && !r.ForwardOnly:
		return errors.New("a route needs to, such as to: [queue://ingest]; to discard messages instead, set forward_only")
	case len(r.To) > message.MaxParts:
		return at("to", fmt.Errorf("it may list %d destinations", message.MaxParts))
	}
	for i, a := range r.To {
		var err error
		switch to := a.Destination(); {
		case to.IsPattern():
			err = fmt.Errorf("%s is a pattern; name one destination, in which %s may stand for the source", a, sourceName)
		case to.Kind == message.Topic && message.IsSystemTopic(to.Name):
			err = fmt.Errorf("only the broker sends to %s", a)
		}
		if err != nil {
			return At(err, "to", strconv.Itoa(i+1))
		}
	}
	return nil
}

// reach returns a pattern that covers all that a route may send to as this target.
func (r *Route) reach(target Target) message.Destination {
	to, from := target.Destination(), r.Destination()
	if before, after, found := strings.Cut(to.Name, sourceName); !found || !from.IsPattern() {
		to.Name = strings.ReplaceAll(to.Name, sourceName, from.Name)
	} else if whole := before == "" || strings.HasSuffix(before, "."); whole && after == "" {
		to.Name = before + from.Name
	} else {
		to.Name = before[:strings.LastIndexByte(before, '.')+1] + ">"
	}
	return to
}

func (r *Route) leadsTo(next *Route) bool {
	from := next.Destination()
	for _, target := range r.To {
		if to := r.reach(target); to.Kind == from.Kind && message.Overlaps(to.Name, from.Name) {
			return true
		}
	}
	return false
}

// checkLoops refuses routes along which a message could return to one that it has passed. Selectors are not looked at.
func checkLoops(routes []Route) error {
	if len(routes) > maxRoutes {
		return fmt.Errorf("a group may have %d routes", maxRoutes)
	}
	const onPath, cleared = 1, 2
	marks := make([]uint8, len(routes))
	var visit func(path []int) error
	visit = func(path []int) error {
		last := path[len(path)-1]
		marks[last] = onPath
		for next := range routes {
			if marks[next] == cleared || !routes[last].leadsTo(&routes[next]) {
				continue
			} else if marks[next] == onPath {
				return at(strconv.Itoa(last+1), describeLoop(routes, path, next))
			} else if err := visit(append(path, next)); err != nil {
				return err
			}
		}
		marks[last] = cleared
		return nil
	}
	for first := range routes {
		if marks[first] != cleared {
			if err := visit([]int{first}); err != nil {
				return err
			}
		}
	}
	return nil
}

func describeLoop(routes []Route, path []int, again int) error {
	var steps []string
	for _, i := range append(path, again) {
		if i == again || len(steps) > 0 {
			steps = append(steps, routes[i].Destination().String())
		}
	}
	return fmt.Errorf("a message could go round for ever: %.400s", strings.Join(steps, " to "))
}
