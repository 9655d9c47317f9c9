package admin

import (
	"cmp"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"

	"actormq/supervisor"
)

// A cluster's actor tree has all groups under /groups, wherever they run, and each node's other actors under /nodes/NAME.
const groupsPath, nodesPath = "/groups", "/nodes"

// Actors is a part of the actor tree.
type Actors struct {
	*supervisor.Node
	Gaps
}

func (r *request) inspect(q supervisor.Query) (Actors, error) {
	if r.server.Cluster != nil && (q.Path == "/" || q.Path == groupsPath || q.Path == nodesPath || path.Dir(q.Path) == nodesPath) {
		return r.inspectAll(q)
	}
	local, err := r.localPath(q.Path)
	if err != nil {
		return Actors{}, err
	}
	prefix := strings.TrimSuffix(q.Path, local)
	q.Path = local
	top, err := r.inspectOwn(q)
	if err == nil && prefix != "" {
		moveUnder(prefix, top)
	}
	return Actors{Node: top}, err
}

// localPath returns an actor's path in this node's own tree, if it is there.
func (r *request) localPath(path string) (string, error) {
	c := r.server.Cluster
	top, rest, _ := strings.Cut(strings.TrimPrefix(path, "/"), "/")
	name, below, _ := strings.Cut(rest, "/")
	switch {
	case c == nil || name == "":
	case "/"+top == groupsPath:
		g, err := r.entry(name)
		if err != nil {
			return "", err
		}
		return path, r.locate(g.ID, name)
	case "/"+top != nodesPath:
	case name == c.Node():
		return "/" + below, nil
	case slices.Contains(c.Nodes(), name) && !c.Store.Up(name):
		return "", failure(http.StatusServiceUnavailable, "the node %s is down", name)
	case slices.Contains(c.Nodes(), name):
		return "", elsewhere(name)
	}
	return path, nil
}

func moveUnder(prefix string, n *supervisor.Node) {
	n.Path = prefix + strings.TrimSuffix(n.Path, "/")
	for _, child := range n.Children {
		moveUnder(prefix, child)
	}
}

// inspectOwn reads this node's tree. In a cluster, each actor names the node.
func (r *request) inspectOwn(q supervisor.Query) (*supervisor.Node, error) {
	q.Matches, q.ClientOf = r.search(), r.connectionOwners()
	top, err := r.server.Tree.Inspect(q)
	if c := r.server.Cluster; c != nil && err == nil {
		placeOn(c.Node(), top)
	}
	return top, err
}

func placeOn(node string, n *supervisor.Node) {
	n.Host = node
	for _, child := range n.Children {
		placeOn(node, child)
	}
}

var treeOfNode = newQuestion("actors", everyNode, (*request).inspectOwn)

// inspectAll is for the top of the tree, which is made of every node's.
func (r *request) inspectAll(q supervisor.Query) (Actors, error) {
	const rootChildren = 8 // more than there are, so that none is paged away
	enough := supervisor.Query{Search: q.Search, Limit: max(q.Offset+q.Limit, rootChildren)}
	if q.Depth > 0 {
		enough.Depth = q.Depth + 1
	}
	parts, err := treeOfNode.ask(r, enough)
	if err != nil {
		return Actors{}, err
	}
	for _, node := range r.server.Cluster.Nodes() {
		if !r.server.Cluster.Store.Up(node) {
			r.plan.gaps[Gap{Node: node, Reason: errSilent.Error()}] = true
		}
	}
	places := joinTrees(parts, q.Search != "")
	i := slices.IndexFunc(places, func(n *supervisor.Node) bool { return n.Path == q.Path })
	if i < 0 { // it is a node that has not answered, if any
		_, err := r.localPath(q.Path)
		if statusOf(err) != http.StatusServiceUnavailable {
			err = fmt.Errorf("%w: %q", supervisor.ErrNoActor, q.Path)
		}
		return Actors{}, err
	}
	top := places[i]
	top.Children = top.Children[min(q.Offset, len(top.Children)):]
	prune(top, q.Limit, cmp.Or(q.Depth, -1))
	return Actors{top, r.gaps()}, nil
}

// joinTrees returns the root, /groups, /nodes and each node's own root.
func joinTrees(parts []part[*supervisor.Node], searched bool) []*supervisor.Node {
	folder := func(path string) *supervisor.Node {
		return &supervisor.Node{Path: path, Kind: "folder", State: "idle", Incarnation: 1, Children: []*supervisor.Node{}}
	}
	adopt := func(parent, child *supervisor.Node) {
		if child.ChildCount > 0 || !searched {
			parent.Children, parent.ChildCount = append(parent.Children, child), parent.ChildCount+1
		}
	}
	root, groups, nodes := folder("/"), folder(groupsPath), folder(nodesPath)
	places := []*supervisor.Node{root, groups, nodes}
	for _, p := range parts {
		own := p.Answer
		if i := slices.IndexFunc(own.Children, func(n *supervisor.Node) bool { return n.Path == groupsPath }); i >= 0 {
			groups.Children, groups.ChildCount = append(groups.Children, own.Children[i].Children...), groups.ChildCount+own.Children[i].ChildCount
			own.Children, own.ChildCount = slices.Delete(own.Children, i, i+1), own.ChildCount-1
		}
		moveUnder(nodesPath+"/"+p.Node, own)
		adopt(nodes, own)
		places = append(places, own)
	}
	slices.SortStableFunc(groups.Children, func(a, b *supervisor.Node) int { return strings.Compare(a.Path, b.Path) })
	adopt(root, groups)
	adopt(root, nodes)
	return places
}

func prune(n *supervisor.Node, limit, depth int) {
	if n.Children = n.Children[:min(len(n.Children), limit)]; depth == 0 {
		n.Children = n.Children[:0]
	}
	for _, child := range n.Children {
		prune(child, limit, depth-1)
	}
}
