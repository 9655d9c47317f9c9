package admin

import (
	"fmt"
	"net/http"

	"actormq/internal/server/config"
	"actormq/persistence/replicated"
	"actormq/persistence/replicated/layout"
)

// memberRoutes change a cluster's nodes, and what is where. Each answers once the change is stored, and can be repeated.
func (s *Server) memberRoutes() []route {
	return []route{
		{"POST /api/v1/cluster/nodes", brokerAdmins, inCluster(atDirectory(s.addNode))},
		{"DELETE /api/v1/cluster/nodes/{node}", brokerAdmins, inCluster(atDirectory(s.removeNode))},
		{"POST /api/v1/cluster/nodes/{node}/drain", brokerAdmins, inCluster(atNode(s.drainNode))},
		{"DELETE /api/v1/cluster/nodes/{node}/drain", brokerAdmins, inCluster(atNode(s.resumeNode))},
		{"POST /api/v1/cluster/moves", brokerAdmins, inCluster(atDirectory(s.moveGroup))},
		{"POST /api/v1/cluster/recovery", brokerAdmins, inCluster(s.recoverCluster)},
	}
}

// inCluster repeats a change that a new leader has cut short.
func inCluster(handle func(*request) error) func(*request) error {
	return func(r *request) (err error) {
		if r.server.Cluster == nil {
			return failure(http.StatusConflict, "this broker is a single node; start it with --node and --peers to make it a cluster's first")
		}
		if r.kept, err = r.body(maxRequestBytes); err == nil {
			err = handle(r)
		}
		if deposed(err) {
			return notYet{fmt.Errorf("the cluster may be electing a leader; %w", layout.ErrTooSoon)}
		}
		return err
	}
}

// atNode has the node in the path run a handler.
func atNode(handle func(*request) error) func(*request) error {
	return func(r *request) error {
		c, name := r.server.Cluster, r.PathValue("node")
		status := c.Status()
		switch node := status.NodeNamed(name); {
		case node == nil:
			return fmt.Errorf("the node %.80q %w", name, layout.ErrUnknown)
		case name == c.Node():
			return handle(r)
		case !c.Store.Up(name):
			return failure(http.StatusConflict, "%s is down: %s", name, node.Problem)
		}
		return elsewhere(name)
	}
}

// Accepted answers a change that the cluster goes on to carry out.
type Accepted struct {
	// Layout has the change. It is done once a node's status has this layout or a later one, and lists no changes.
	Layout uint64 `json:"layout"`
}

func (r *request) accepted(version uint64, err error) error {
	if err != nil {
		return err
	}
	return reply(r, http.StatusAccepted, Accepted{version})
}

// NewNode is one to be added.
type NewNode struct {
	Name    string `json:"name"`
	Address string `json:"address"`
}

func (s *Server) addNode(r *request) error {
	node, err := decode[NewNode](r, maxRequestBytes)
	if err != nil {
		return err
	}
	if err := (config.Peers{node.Name: node.Address}).Check(); err != nil {
		return failure(http.StatusBadRequest, "%.500v", err)
	}
	return r.accepted(s.Cluster.AddNode(node.Name, node.Address))
}

func (s *Server) removeNode(r *request) error {
	return r.accepted(s.Cluster.RemoveNode(r.PathValue("node")))
}

func (s *Server) drainNode(r *request) error { return r.done(s.Cluster.Drain()) }

func (s *Server) resumeNode(r *request) error {
	s.Cluster.Resume()
	return r.done(nil)
}

// GroupMove says where a group is to go. What it leaves out, the cluster chooses.
type GroupMove struct {
	Group string           `json:"group"`
	Shard replicated.Shard `json:"shard,omitempty"`
	Node  string           `json:"node,omitempty"`
}

func (s *Server) moveGroup(r *request) error {
	move, err := decode[GroupMove](r, maxRequestBytes)
	if err != nil {
		return err
	}
	g, err := s.Directory.Group(move.Group)
	if err != nil {
		return err
	}
	return r.accepted(s.Cluster.MoveGroup(g, move.Shard, move.Node))
}

// Loss names the nodes that a cluster has to go on without.
type Loss struct {
	Lost []string `json:"lost"`
	// Force makes the change. Without it, the answer only says what that would cost.
	Force bool `json:"force"`
}

func (s *Server) recoverCluster(r *request) error {
	if planner := s.Cluster.Planner(); planner != s.Cluster.Node() {
		return elsewhere(planner)
	}
	loss, err := decode[Loss](r, maxRequestBytes)
	if err != nil {
		return err
	} else if len(loss.Lost) == 0 {
		return failure(http.StatusBadRequest, "name the nodes that are lost")
	}
	recovery, err := s.Cluster.Recover(loss.Lost, !loss.Force)
	if r.unlogged = !loss.Force; err != nil {
		return err
	}
	return reply(r, http.StatusOK, recovery)
}
