package scenario

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"actormq/internal/server/config"
)

// MaxNodes may start a scenario.
const MaxNodes = 15

const (
	defaultShards   = 2
	defaultReplicas = 3
	maxShards       = 64
	minLogSize      = 1 << 10
	maxClockSkew    = config.Duration(time.Minute)
)

// SetNodes runs the scenario on so many machines.
func (s *Scenario) SetNodes(nodes int) error {
	s.Nodes = Count(nodes)
	return s.checkCluster()
}

func (s *Scenario) checkCluster() error {
	switch s.Nodes = cmp.Or(s.Nodes, 1); {
	case s.Nodes == 2 || s.Nodes > MaxNodes:
		return refuse("nodes", "it may be 1, or from 3 to %d", MaxNodes)
	case s.Nodes == 1 && (s.Shards != 0 || s.Replicas != 0 || s.Zones != 0 || s.LogSize != 0 || s.ClockSkew != 0):
		return refuse("nodes", "shards, replicas, zones, log_size and clock_skew are for 3 or more")
	case s.Replicas != 0 && s.Replicas != 3 && s.Replicas != 5:
		return refuse("replicas", "it may be 3 or 5")
	case s.Shards > maxShards:
		return refuse("shards", "it may be up to %d", maxShards)
	case s.LogSize != 0 && s.LogSize < minLogSize:
		return refuse("log_size", "it must be at least %s", config.Size(minLogSize))
	case s.ClockSkew > maxClockSkew:
		return refuse("clock_skew", "it may be up to %s", time.Duration(maxClockSkew))
	case s.Nodes > 1:
		s.Shards, s.Replicas = cmp.Or(s.Shards, defaultShards), cmp.Or(s.Replicas, defaultReplicas)
	}
	formed := false
	for i, f := range s.Faults {
		err := f.checkOn(s.NodeNames())
		if f.Kind == FormCluster && (formed || len(f.At) != 1 || f.Every > 0 || f.During != "") {
			err = refuse("kind", `a cluster forms once, so this needs one time in "at"`)
		}
		if f.Kind == ClockJump && s.ClockSkew == 0 && err == nil {
			err = refuse("kind", "a clock jumps within clock_skew, so this needs one")
		}
		if formed = formed || f.Kind == FormCluster; err != nil {
			return config.At(err, "faults", position(i))
		}
	}
	return nil
}

// NodeNames lists the machines, in order.
func (s *Scenario) NodeNames() []string {
	names := make([]string, max(s.Nodes, 1))
	for i := range names {
		names[i] = "n" + strconv.Itoa(i)
	}
	return names
}

// Quorum is the least that a shard ever has: how many nodes make its majority.
func (s *Scenario) Quorum() int {
	if slices.ContainsFunc(s.Faults, func(f Fault) bool { return f.Kind == RemoveNode || f.Kind == ReplaceNode }) {
		return 2
	}
	return (int(min(s.Replicas, s.Nodes)) + 1) / 2
}

// StartsAsCluster is false for a single node, even one that becomes a cluster later.
func (s *Scenario) StartsAsCluster() bool {
	return s.Nodes > 1 && !slices.ContainsFunc(s.Faults, func(f Fault) bool { return f.Kind == FormCluster })
}

// Suspends reports whether an operator may suspend a group or a user.
func (s *Scenario) Suspends() bool {
	return slices.ContainsFunc(s.Groups, func(g Group) bool {
		return slices.ContainsFunc(g.Operator, func(a Action) bool { return a.Kind == Suspend })
	})
}

// A fault of a machine, or of the network around one, is on one of these, or on a node's name.
const (
	Leader   = "leader"
	Follower = "follower"
	AllNodes = "all"
)

// aimed reports whether the fault's On names a node.
func (f *Fault) aimed() bool {
	return f.Kind.OfBroker() && f.Kind != ActorCrash && f.Kind != GroupCrash
}

// Aim returns the node that the fault is on, or "" for any.
func (f *Fault) Aim() string {
	if f.aimed() && len(f.On) > 0 {
		return f.On[0]
	}
	return ""
}

func (f *Fault) checkOn(nodes []string) error {
	aims := append([]string{Leader, Follower}, nodes...)
	if !slices.Contains(clusterFaults, f.Kind) {
		aims = append(aims, AllNodes)
	}
	switch single := len(nodes) == 1; {
	case single && slices.Contains(clusterFaults, f.Kind):
		return refuse("kind", "the fault %s needs a cluster, such as nodes: 3", f.Kind)
	case single && (f.During == WritingSnapshot || f.During == WritingVote || f.During == WritingChange):
		return refuse("during", "it needs a cluster, such as nodes: 3")
	case f.Aim() == "":
	case single || f.Kind == FormCluster || f.Kind == AddNode || f.Kind == MoveGroup:
		return refuse("on", "the fault %s is the whole broker's", f.Kind)
	case len(f.On) > 1 || !slices.Contains(aims, f.Aim()):
		return refuse("on", "it must be one of %v", aims)
	}
	return nil
}

// Shape says which ways between the nodes a fault of the network hits.
type Shape string

// The shapes.
const (
	Isolated   Shape = "node"
	Minority   Shape = "minority"
	Inbound    Shape = "inbound"
	Outbound   Shape = "outbound"
	OnePair    Shape = "pair"
	OneLane    Shape = "lane"
	Everywhere Shape = "everywhere"
)

// Shapes lists them.
var Shapes = []Shape{Isolated, Minority, Inbound, Outbound, OnePair, OneLane, Everywhere}

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Shape) UnmarshalText(text []byte) error { return config.OneOf(s, text, Shapes...) }
