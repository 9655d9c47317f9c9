package replicated

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"actormq/persistence/replicated/layout"
)

// introduction is what two nodes tell each other before they are linked. It carries the membership, so that a node
// learns of the others even from one that it does not know, and learns that it was removed from one that refuses it.
type introduction struct {
	Format     int        `json:"format"`
	Number     int        `json:"number,omitempty"`
	Membership membership `json:"membership,omitzero"`
	// Peers are those with which it would form a cluster, while it has none.
	Peers []string `json:"peers,omitempty"`
}

func (s *Store) introduction() introduction {
	s.mu.Lock()
	defer s.mu.Unlock()
	own := introduction{Format: s.options.Format, Number: s.published.number, Membership: s.published.membership}
	if !own.Membership.formed() {
		own.Peers = s.published.names
	}
	return own
}

// Introduction returns the JSON that another node's Meet needs.
func (s *Store) Introduction() []byte {
	text, _ := json.Marshal(s.introduction()) // numbers and strings always encode
	return text
}

// Meet takes in the Introduction of a node that has proved itself, and says why the two must not be linked. Its words make sense at both ends.
func (s *Store) Meet(node string, text []byte) error {
	var theirs introduction
	if json.Unmarshal(text, &theirs) != nil || theirs.Membership.formed() && !theirs.Membership.sound() {
		return errors.New("the node's introduction cannot be read")
	}
	own, name := s.introduction(), s.options.Node
	ours, other := own.Membership, theirs.Membership
	switch {
	case !ours.formed() && !other.formed():
		if !slices.Equal(own.Peers, theirs.Peers) || !slices.Contains(own.Peers, node) {
			return fmt.Errorf("the peers of %.80q are %.400q, and those of %q are %q", node, strings.Join(theirs.Peers, ","), name, strings.Join(own.Peers, ","))
		}
		return nil
	case !other.formed():
		other.Layout = nil
	case ours.formed() && ours.Cluster != other.Cluster:
		return fmt.Errorf("%.80q belongs to the cluster %q, and %q to another, %q: check their addresses and data folders", node, Name(other.Cluster), name, Name(ours.Cluster))
	case other.version() > ours.version():
		s.loop.post(func() { s.learn(other) })
	}
	latest := layout.Later(ours.Layout, other.Layout)
	if err := theirs.checkIn(latest, node); err != nil {
		return err
	}
	return own.checkIn(latest, name)
}

func (i *introduction) checkIn(l *layout.Layout, node string) error {
	switch member := l.Node(node); {
	case i.Number != 0 && (member == nil || member.Number != i.Number):
		return fmt.Errorf("%.80q has been removed from the cluster", node)
	case member == nil:
		return fmt.Errorf("%.80q is not a member of the cluster, whose nodes are %.400q: check its name, or add it with `broker cluster add`", node, strings.Join(l.Names(), ","))
	case i.Format < l.Format:
		return errTooOld(node, i.Format, l)
	}
	return nil
}
