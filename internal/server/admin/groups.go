package admin

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"

	"actormq/actors"
	"actormq/internal/server/config"
)

// This file finds the groups that a request is about. A group that fails is replaced by
// another *actors.Group of the same name, so none may be kept beyond its request.

// groupNamed finds a running group. One that the operator may not see does not exist.
func (r *request) groupNamed(name string) (*actors.Group, error) {
	running, outages, err := r.find(name)
	switch {
	case err != nil:
		return nil, err
	case len(outages) > 0:
		return nil, errOutage(outages[0])
	}
	return running[0], nil
}

// group returns the one group that the request is about.
func (r *request) group() (*actors.Group, error) {
	return r.groupNamed(cmp.Or(r.param("group"), r.operator.Group, config.DefaultGroup))
}

// groups returns the group that the request names or, without one, all running groups that the operator sees.
func (r *request) groups() ([]*actors.Group, error) {
	running, outages, err := r.scope()
	if len(outages) > 0 && (r.param("group") != "" || r.operator.Group != "") {
		return nil, errOutage(outages[0])
	}
	return running, err
}

// scope is groups for the routes that tell of outages, and so must answer during one.
func (r *request) scope() (running []*actors.Group, outages []actors.Outage, err error) {
	if name := cmp.Or(r.param("group"), r.operator.Group); name != "" {
		return r.find(name)
	}
	outages = r.server.Outages()
	return slices.DeleteFunc(r.server.Broker.Groups(), func(g *actors.Group) bool { return outageOf(outages, g.Name) >= 0 }), outages, nil
}

// find returns a group, or its outage, or an error.
func (r *request) find(name string) ([]*actors.Group, []actors.Outage, error) {
	if _, err := r.server.Directory.Group(name); err != nil || !r.operator.Sees(name) {
		return nil, nil, failure(http.StatusNotFound, "there is no group %q", name)
	}
	outages := r.server.Outages()
	if i := outageOf(outages, name); i >= 0 {
		return nil, outages[i : i+1], nil
	}
	if g := r.server.Broker.Group(name); g != nil {
		return []*actors.Group{g}, nil, nil
	}
	return nil, []actors.Outage{{Group: name}}, nil // it is new, or has only just failed
}

func outageOf(outages []actors.Outage, group string) int {
	return slices.IndexFunc(outages, func(o actors.Outage) bool { return o.Group == group })
}

func errOutage(o actors.Outage) error {
	return failure(http.StatusServiceUnavailable, "the group %s is not running: %s", o.Group, causeOf(o))
}

func causeOf(o actors.Outage) string {
	if o.Cause == nil {
		return "it is being loaded"
	}
	return fmt.Sprintf("%.500s", o.Cause)
}
