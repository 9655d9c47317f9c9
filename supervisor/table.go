package supervisor

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"actormq/actors/mail"
)

// ErrNoActor says that nothing is running at a path.
var ErrNoActor = errors.New("no such actor")

// Node is an actor, or a folder of actors, as /debug/actors shows it.
type Node struct {
	Path        string   `json:"path"`
	Kind        string   `json:"kind"`
	State       string   `json:"state"`
	Incarnation int      `json:"incarnation"`
	Mailbox     int      `json:"mailbox"`
	BusyMillis  int64    `json:"busy_ms"`
	LastFailure *Failure `json:"last_failure"`
	// Host is the node of a cluster on which it runs. Inspect leaves it empty.
	Host string `json:"node,omitempty"`
	// Client is whose connection it is, if Query.ClientOf knows.
	Client *Client `json:"client,omitempty"`
	// ChildCount is how many children there are; Children holds one page of them.
	ChildCount int     `json:"child_count"`
	Children   []*Node `json:"children"`
}

// Client is one that has logged in.
type Client struct {
	Group    string `json:"group"`
	Name     string `json:"name"`
	Protocol string `json:"protocol"`
	Address  string `json:"remote_address"`
}

// Failure is an actor's last panic.
type Failure struct {
	At     time.Time `json:"at"`
	Reason string    `json:"reason"`
}

// Query picks a part of the tree.
type Query struct {
	Path   string // empty or "/" for the root
	Search string // keep only actors whose path holds this, and their ancestors
	Offset int    // into the children of Path
	Limit  int    // children per level; 0 for DefaultLimit
	Depth  int    // levels below Path; 0 for all
	// Matches, unless it is nil, decides whether a text holds Search.
	Matches func(text string) bool `json:"-"`
	// ClientOf, unless it is nil, names the clients of connections. Search looks at their names and addresses too.
	ClientOf func(*mail.Ref) *Client `json:"-"`
}

// DefaultLimit is how many children a level shows unless asked otherwise.
const DefaultLimit = 200

// place is an actor, or a folder under one.
type place struct {
	ref    *mail.Ref
	folder string
}

func (p place) path() string {
	if p.folder != "" {
		return p.ref.Path() + "/" + p.folder
	}
	return cmp.Or(p.ref.Path(), "/")
}

// step is what the place adds to its parent's path.
func (p place) step() string { return cmp.Or(p.folder, p.ref.Name) }

func (p place) children() (places []place) {
	var folders []string
	for _, child := range p.ref.Children() {
		switch {
		case child.Folder() == p.folder:
			if child.Status().State != mail.Stopped {
				places = append(places, place{ref: child})
			}
		case p.folder == "" && !slices.Contains(folders, child.Folder()):
			folders = append(folders, child.Folder())
			places = append(places, place{p.ref, child.Folder()})
		}
	}
	return places
}

// find resolves a path. A name may hold slashes, so a whole match is tried before a prefix.
func (p place) find(rest string) (place, bool) {
	if rest == "" {
		return p, true
	}
	children := p.children()
	if i := slices.IndexFunc(children, func(child place) bool { return child.step() == rest }); i >= 0 {
		return children[i], true
	}
	for _, child := range children {
		if below, ok := strings.CutPrefix(rest, child.step()+"/"); ok {
			if found, ok := child.find(below); ok {
				return found, true
			}
		}
	}
	return place{}, false
}

func (t *Tree) find(path string) (place, error) {
	if found, ok := (place{ref: t.root}).find(strings.TrimPrefix(path, "/")); ok {
		return found, nil
	}
	return place{}, fmt.Errorf("%w: %q", ErrNoActor, path)
}

// Inspect returns a subtree. It asks no actor, so it answers while one is stuck.
func (t *Tree) Inspect(q Query) (*Node, error) {
	top, err := t.find(q.Path)
	if err != nil {
		return nil, err
	}
	q.Limit, q.Depth = cmp.Or(max(q.Limit, 0), DefaultLimit), cmp.Or(q.Depth, -1)
	if q.Matches == nil {
		q.Matches = func(text string) bool { return strings.Contains(text, q.Search) }
	}
	if q.ClientOf == nil {
		q.ClientOf = func(*mail.Ref) *Client { return nil }
	}
	return t.describe(top, q), nil
}

func (t *Tree) describe(p place, q Query) *Node {
	status := p.ref.Status()
	node := &Node{Path: p.path(), Kind: "folder", State: string(mail.Idle), Incarnation: status.Incarnation, Children: []*Node{}}
	if p.folder == "" {
		node.Kind, node.State, node.Mailbox = p.ref.Kind(), string(status.State), status.Mailbox
		if node.Client = q.ClientOf(p.ref); !status.BusySince.IsZero() {
			node.BusyMillis = t.host.Now().Sub(status.BusySince).Milliseconds()
		}
		if f := status.Failure; f != nil {
			node.LastFailure = &Failure{At: f.At, Reason: f.Reason}
		}
	}
	children := slices.DeleteFunc(p.children(), func(child place) bool { return !child.holds(&q) })
	if node.ChildCount = len(children); q.Depth == 0 {
		return node
	}
	slices.SortFunc(children, func(a, b place) int { return strings.Compare(a.step(), b.step()) })
	children = children[min(max(q.Offset, 0), len(children)):]
	q.Offset, q.Depth = 0, q.Depth-1
	for _, child := range children[:min(q.Limit, len(children))] {
		node.Children = append(node.Children, t.describe(child, q))
	}
	return node
}

func (p place) holds(q *Query) bool {
	if q.Search == "" || q.Matches(p.path()) {
		return true
	}
	if c := q.ClientOf(p.ref); c != nil {
		return q.Matches(c.Name) || q.Matches(c.Address)
	}
	return slices.ContainsFunc(p.children(), func(child place) bool { return child.holds(q) })
}

// Crash makes the actor at path panic, once it has read the letters before this one.
func (t *Tree) Crash(path string) error {
	p, err := t.find(path)
	if err != nil {
		return err
	}
	if p.folder != "" || p.ref == t.root {
		return fmt.Errorf("%w: %q has no supervisor to replace it", ErrNoActor, path)
	}
	p.ref.Send(&mail.Crash{})
	return nil
}

// Quiet reports whether no actor has work to do.
func (t *Tree) Quiet() bool { return quiet(t.root) }

func quiet(ref *mail.Ref) bool {
	if state := ref.Status().State; state == mail.Busy || state == mail.Restarting {
		return false
	}
	return !slices.ContainsFunc(ref.Children(), func(child *mail.Ref) bool { return !quiet(child) })
}

// Draw writes the subtree as text, a line to an actor.
func (n *Node) Draw(w io.Writer) error {
	var text strings.Builder
	n.draw(&text, n.Path, "")
	_, err := io.WriteString(w, text.String())
	return err
}

func (n *Node) draw(text *strings.Builder, label, indent string) {
	if strings.ContainsFunc(label, func(r rune) bool { return !strconv.IsPrint(r) }) {
		label = strconv.Quote(label)
	}
	text.WriteString(label)
	if n.Kind != "folder" {
		fmt.Fprintf(text, "  %s #%d %s mailbox=%d", n.Kind, n.Incarnation, n.State, n.Mailbox)
		if n.Host != "" {
			text.WriteString(" node=" + n.Host)
		}
	}
	if c := n.Client; c != nil {
		fmt.Fprintf(text, " client=%q group=%s from %s", c.Name, c.Group, c.Address)
	}
	if n.LastFailure != nil {
		fmt.Fprintf(text, " last failure: %q", n.LastFailure.Reason)
	}
	text.WriteByte('\n')
	hidden := n.ChildCount - len(n.Children)
	for i, child := range n.Children {
		branch, below := "├─ ", "│  "
		if i == len(n.Children)-1 && hidden == 0 {
			branch, below = "└─ ", "   "
		}
		text.WriteString(indent + branch)
		child.draw(text, strings.TrimPrefix(strings.TrimPrefix(child.Path, n.Path), "/"), indent+below)
	}
	if hidden > 0 {
		fmt.Fprintf(text, "%s└─ (%d more)\n", indent, hidden)
	}
}
