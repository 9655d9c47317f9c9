package admin

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"

	"actormq/actors"
	"actormq/internal/server/config"
	"actormq/internal/server/directory"
)

// This file finds the groups that a request is about. A group that fails is replaced by
// another *actors.Group of the same name, so none may be kept beyond its request.

// hasDirectory fails on a node of a cluster that has yet to load the groups and users, and would deny them all.
func (r *request) hasDirectory() error {
	if c := r.server.Cluster; c != nil && !c.HasDirectory() {
		return notYet{c.NoLeader()}
	}
	return nil
}

// entry finds a group in the directory. One that the operator may not see does not exist.
func (r *request) entry(name string) (*directory.Group, error) {
	if err := r.hasDirectory(); err != nil {
		return nil, err
	}
	g, err := r.server.Directory.Group(name)
	if !r.operator.Sees(name) { // whether or not there is one
		return nil, failure(http.StatusNotFound, "there is no group %q for this login, which sees only the group %s", name, r.operator.Group)
	} else if err != nil {
		return nil, failure(http.StatusNotFound, "there is no group %q", name)
	}
	return g, nil
}

// named returns the only group that the request may be about, or "".
func (r *request) named() string { return cmp.Or(r.param("group"), r.operator.Group) }

// entries returns the group that the request names or, without one, all.
func (r *request) entries() ([]*directory.Group, error) {
	if r.named() != "" {
		g, err := r.entry(r.named())
		return []*directory.Group{g}, err
	}
	if err := r.hasDirectory(); err != nil {
		return nil, err
	}
	return r.server.Directory.Groups(), nil
}

// groupNamed finds a group that runs on this node.
func (r *request) groupNamed(name string) (*actors.Group, error) {
	entry, err := r.entry(name)
	if err == nil {
		err = r.locate(entry.ID, name)
	}
	if err != nil {
		return nil, err
	}
	switch running, outages := r.server.find(name); {
	case len(outages) > 0:
		return nil, errOutage(outages[0])
	case len(running) == 0:
		return nil, notYet{r.server.Cluster.NoLeader()}
	default:
		return running[0], nil
	}
}

// group returns the one group that the request is about.
func (r *request) group() (*actors.Group, error) {
	return r.groupNamed(cmp.Or(r.named(), config.DefaultGroup))
}

// groups returns the group that the request names or, without one, all running groups that the operator sees.
func (r *request) groups() ([]*actors.Group, error) {
	running, outages, err := r.scope()
	if len(outages) > 0 && r.named() != "" {
		return nil, errOutage(outages[0])
	}
	return running, err
}

// scope is groups for the routes that tell of outages, and so must answer during one.
func (r *request) scope() (running []*actors.Group, outages []actors.Outage, err error) {
	if r.share != nil {
		return r.share.running, r.share.outages, nil
	}
	if name := r.named(); name != "" {
		if _, err = r.entry(name); err == nil {
			running, outages = r.server.find(name)
		}
		return running, outages, err
	}
	outages = r.server.Outages()
	return slices.DeleteFunc(r.server.Broker.Groups(), func(g *actors.Group) bool { return outageOf(outages, g.Name) >= 0 }), outages, nil
}

// find returns a group or its outage, or in a cluster neither if it is not this node's.
func (s *Server) find(name string) ([]*actors.Group, []actors.Outage) {
	outages := s.Outages()
	if i := outageOf(outages, name); i >= 0 {
		return nil, outages[i : i+1]
	}
	if g := s.Broker.Group(name); g != nil {
		return []*actors.Group{g}, nil
	}
	if s.Cluster != nil {
		return nil, nil
	}
	return nil, []actors.Outage{{Group: name}} // it is new, or has only just failed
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
