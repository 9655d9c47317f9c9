package admin

import (
	"context"
	"net/http"
	"slices"
	"sync"

	"actormq/internal/server/auth"
	"actormq/internal/server/config"
)

const reloadPath = "/api/v1/reload"

// BySignal is how the audit log says that a reload was asked for with SIGHUP.
const BySignal = "signal"

// Reload is what came of having each node read its own configuration again.
type Reload struct {
	// Complete says that every node has put its configuration in force.
	Complete bool         `json:"complete"`
	Nodes    []NodeReload `json:"nodes"`
}

// NodeReload is one node's outcome. A single node has no name.
type NodeReload struct {
	Node  string `json:"node"`
	Error string `json:"error"`
	// NeedRestart lists the keys that have changed, and take effect only at a restart.
	NeedRestart []string `json:"need_restart"`
}

func nodeReload(node string, needRestart []string, err error) NodeReload {
	outcome := NodeReload{Node: node, NeedRestart: append([]string{}, needRestart...)}
	if err != nil {
		outcome.Error = err.Error()
	}
	return outcome
}

// reload goes no further if another node has asked for it, so there is no loop.
func (s *Server) reload(r *request) error {
	var others []NodeReload
	if s.Cluster != nil && !r.passedOn() {
		others = r.reloadOthers()
	}
	needRestart, err := s.Reload(r.actor())
	r.audit.settled = true // the node knows what has changed
	s.spread()
	own := nodeReload("", needRestart, err)
	if r.passedOn() {
		r.unlogged = err != nil // nothing was changed
		return reply(r, http.StatusOK, own)
	} else if s.Cluster != nil {
		own.Node = s.Cluster.Node()
	}
	outcomes := append([]NodeReload{own}, others...)
	return reply(r, http.StatusOK, Reload{!slices.ContainsFunc(outcomes, func(n NodeReload) bool { return n.Error != "" }), outcomes})
}

// ReloadOthers has the other nodes of the cluster reload, on this node's own authority.
func (s *Server) ReloadOthers(ctx context.Context) []NodeReload {
	raw, _ := http.NewRequestWithContext(ctx, http.MethodPost, reloadPath, nil) // the method and the path are valid
	r := &request{Request: raw, server: s, operator: auth.Operator{Name: "node " + s.Cluster.Node(), Role: config.RoleAdmin}}
	r.audit.via = BySignal
	return r.reloadOthers()
}

// reloadOthers comes before this node's own reload, after which it might no longer share their secret.
// The directory's leader comes after the rest, so that they know of a group before it is stored.
func (r *request) reloadOthers() []NodeReload {
	c := r.server.Cluster
	others := slices.DeleteFunc(slices.Clone(c.Nodes()), func(node string) bool { return node == c.Node() })
	outcomes := make([]NodeReload, len(others))
	ask := func(i int) {
		outcome, err := NodeReload{}, errSilent
		if c.Store.Up(others[i]) {
			outcome, err = fetch[NodeReload](r, others[i], reloadPath, none{})
		}
		if outcome.Node = others[i]; err != nil {
			outcome = nodeReload(others[i], nil, err)
		}
		outcomes[i] = outcome
	}
	leader := slices.Index(others, c.Planner())
	var asking sync.WaitGroup
	for i := range others {
		if i != leader {
			asking.Go(func() { ask(i) })
		}
	}
	if asking.Wait(); leader >= 0 {
		ask(leader)
	}
	return outcomes
}
