package admin

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"actormq/actors"
	"actormq/internal/server/directory"
	"actormq/persistence/replicated"
)

// A route that spans groups puts questions, and merges the answers. A single node gives one answer. In a cluster each
// shard is given to one node, so that no group is counted twice, not even while two nodes believe that they lead it.

// Gap is something that an answer leaves out: a group, or else a node's own part.
type Gap struct {
	Group  string `json:"group,omitempty"`
	Node   string `json:"node,omitempty"`
	Reason string `json:"reason"`
}

func (g Gap) String() string {
	if g.Group != "" {
		return "group " + g.Group + ": " + g.Reason
	}
	return "node " + g.Node + ": " + g.Reason
}

// Gaps is part of every answer that is gathered from a cluster's nodes.
type Gaps struct {
	Missing []Gap `json:"missing,omitempty"`
}

// reach says which nodes a question is for.
type reach uint8

const (
	leaders   reach = iota // of the groups that the request is about
	everyNode              // that is up, unless the operator is bound to a group
)

// question is what one node can tell, with an argument, of the groups in a request's scope.
type question[Argument, Answer any] struct {
	name   string
	reach  reach
	answer func(*request, Argument) (Answer, error)
}

// none is the argument of a question that needs only the request.
type none = struct{}

const partsPath = "/parts/"

// questions answer other nodes, by name. They are all made as the program starts.
var questions = map[string]func(*request) error{}

func newQuestion[Argument, Answer any](name string, reach reach, answer func(*request, Argument) (Answer, error)) question[Argument, Answer] {
	q := question[Argument, Answer]{name, reach, answer}
	questions[name] = func(r *request) error {
		task, err := decode[task[Argument]](r, maxRequestBytes)
		if err != nil {
			return err
		}
		answer, err := q.answerFor(r, task, nil)
		if errors.As(err, new(notYet)) { // the node that asks does the waiting
			return failure(http.StatusMisdirectedRequest, "%v", err)
		} else if err != nil {
			return err
		}
		return reply(r, http.StatusOK, answer)
	}
	return q
}

func answerPart(r *request) error {
	if answer := questions[r.PathValue("question")]; answer != nil {
		return answer(r)
	}
	return failure(http.StatusMisdirectedRequest, "it does not know the question")
}

// task is one node's share of a question.
type task[Argument any] struct {
	Shards []replicated.Shard
	// Patient says that a group that is being loaded is worth waiting for.
	Patient  bool
	Argument Argument
}

// part is one node's answer.
type part[Answer any] struct {
	Node   string
	Answer Answer
	Gaps
}

// plan shares a request's groups out among the nodes. All the questions of one try have the same.
type plan struct {
	patient  bool
	shards   map[string][]replicated.Shard
	unserved []actors.Outage // which this node tells of
	gaps     map[Gap]bool
}

// errPlanAgain follows a change of leaders, or a node's failure to answer.
var errPlanAgain = errors.New("the nodes have to be asked again")

// gatherWait is how long an answer waits to be whole, if there is a majority to make it so.
const gatherWait = 4 * time.Second

// errNoServer is the cause of an outage that is the cluster's, and not the group's own.
type errNoServer struct{ error }

func (r *request) makePlan() (*plan, error) {
	c := r.server.Cluster
	groups, err := r.entries()
	if err != nil {
		return nil, err
	}
	p := &plan{patient: time.Since(r.arrived) < gatherWait && c.HasMajority(), shards: map[string][]replicated.Shard{}, gaps: map[Gap]bool{}}
	leaders, noLeader := c.Store.Leaders(), sync.OnceValue(c.NoLeader)
	for _, g := range groups {
		shard, _ := c.Store.ShardOf(g.ID) // there is no group before the cluster has formed
		node := leaders[shard]
		cause, majority := r.leftOut[node], c.HasMajorityFor(g.ID)
		if node == "" || !c.Store.Up(node) || !majority {
			cause = noLeader()
		}
		switch {
		case cause != nil && p.patient && majority:
			return nil, errPlanAgain
		case cause != nil:
			p.unserved = append(p.unserved, actors.Outage{Group: g.Name, Cause: errNoServer{cause}})
		case !slices.Contains(p.shards[node], shard):
			p.shards[node] = append(p.shards[node], shard)
		}
	}
	return p, nil
}

// ask puts the question to all whom it concerns.
func (q question[Argument, Answer]) ask(r *request, argument Argument) ([]part[Answer], error) {
	return q.askEach(r, func(string) Argument { return argument })
}

// askEach is ask with an argument for each node. The parts come in the order of the nodes, and there is at least one.
func (q question[Argument, Answer]) askEach(r *request, argument func(node string) Argument) ([]part[Answer], error) {
	c := r.server.Cluster
	if c == nil {
		answer, err := q.answer(r, argument(""))
		return []part[Answer]{{Answer: answer}}, err
	}
	nodes, err := r.nodes(q.reach)
	if err != nil {
		return nil, err
	}
	parts, failures := make([]part[Answer], len(nodes)), make([]error, len(nodes))
	var asking sync.WaitGroup
	taskOf := func(node string) task[Argument] {
		return task[Argument]{r.plan.shards[node], r.plan.patient, argument(node)}
	}
	for i, node := range nodes {
		if node != c.Node() {
			asking.Go(func() { parts[i], failures[i] = fetch[part[Answer]](r, node, partsPath+q.name, taskOf(node)) })
		}
	}
	if i := slices.Index(nodes, c.Node()); i >= 0 { // here, where the HTTP server recovers a panic
		parts[i], failures[i] = q.answerFor(r, taskOf(c.Node()), r.plan.unserved)
	}
	asking.Wait()
	for i, failure := range failures {
		if errors.As(failure, new(notYet)) {
			r.doWithout(nodes[i], failure)
			failures[i] = errPlanAgain
		}
		for _, gap := range parts[i].Missing {
			r.plan.gaps[gap] = true
		}
	}
	return parts, cmp.Or(failures...)
}

// nodes returns those that have a part in the request.
func (r *request) nodes(reach reach) (nodes []string, err error) {
	c := r.server.Cluster
	if c == nil {
		return []string{""}, nil
	}
	if r.plan == nil {
		if r.plan, err = r.makePlan(); err != nil {
			return nil, err
		}
	}
	for _, node := range c.Nodes() {
		switch {
		case r.plan.shards[node] != nil, node == c.Node() && (r.plan.unserved != nil || len(r.plan.shards) == 0):
			nodes = append(nodes, node)
		case reach != everyNode || r.operator.Group != "":
		case r.leftOut[node] != nil:
			r.plan.gaps[Gap{Node: node, Reason: r.leftOut[node].Error()}] = true
		case c.Store.Up(node):
			nodes = append(nodes, node)
		}
	}
	return nodes, nil
}

// doWithout gives up on a node once the time for another try is over. That bounds the tries.
func (r *request) doWithout(node string, cause error) {
	if !r.plan.patient {
		r.leaveOut(node, cause)
	}
}

func (r *request) leaveOut(node string, cause error) {
	if r.leftOut == nil {
		r.leftOut = map[string]error{}
	}
	r.leftOut[node] = cause
}

// share is the scope of one node's part.
type share struct {
	running []*actors.Group
	outages []actors.Outage
}

func (q question[Argument, Answer]) answerFor(whole *request, t task[Argument], unserved []actors.Outage) (p part[Answer], err error) {
	r, s := *whole, whole.server
	r.share, p.Node = &share{outages: slices.Clone(unserved)}, s.Cluster.Node()
	var groups []*directory.Group
	if t.Shards != nil {
		if groups, err = r.entries(); err != nil {
			return p, err
		}
	}
	outages := s.Outages()
	for _, g := range groups {
		if shard, _ := s.Cluster.Store.ShardOf(g.ID); !slices.Contains(t.Shards, shard) {
			continue
		}
		if i := outageOf(outages, g.Name); i >= 0 {
			r.share.outages = append(r.share.outages, outages[i])
		} else if running := s.Broker.Group(g.Name); running != nil {
			r.share.running = append(r.share.running, running)
		} else if t.Patient {
			return p, notYet{fmt.Errorf("the group %s is being loaded", g.Name)}
		} else {
			r.share.outages = append(r.share.outages, actors.Outage{Group: g.Name})
		}
	}
	for _, outage := range r.share.outages {
		p.Missing = append(p.Missing, Gap{Group: outage.Group, Reason: causeOf(outage)})
	}
	if p.Answer, err = q.answer(&r, t.Argument); deposed(err) {
		err = notYet{err}
	}
	return p, err
}

// gaps returns what the answers to the request's questions have left out.
func (r *request) gaps() Gaps {
	if r.plan == nil {
		return Gaps{}
	}
	return Gaps{slices.SortedFunc(maps.Keys(r.plan.gaps), func(a, b Gap) int {
		return cmp.Or(strings.Compare(a.Group, b.Group), strings.Compare(a.Node, b.Node), strings.Compare(a.Reason, b.Reason))
	})}
}
