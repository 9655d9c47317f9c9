package inspect

import (
	"time"

	"actormq/persistence"
	"actormq/sim/history"
)

// reign is the time in which one node leads a group.
type reign struct {
	node string
	term uint64
}

// Node is one of a cluster's, as the inspector needs to know it.
type Node struct {
	Name string
	// Term gives that in which it leads a group, and in its upper half how often the group has been moved.
	Term func(persistence.GroupID) uint64
	// HeardMajority reports whether, with itself, a majority has sent it anything since then.
	HeardMajority func(since time.Duration) bool
	// SyncedMajority reports whether a majority of the cluster's disks have synced anything since then.
	SyncedMajority func(since time.Duration) bool
}

// WatchTerms wraps a node's replicated store, to find a minority that confirms, or two leaders that do at once.
func (in *Inspector) WatchTerms(store persistence.Store, node Node) persistence.Store {
	return termsStore{store, in, node}
}

type termsStore struct {
	persistence.Store
	inspector *Inspector
	node      Node
}

func (s termsStore) Open(group persistence.GroupID) (persistence.Handle, error) {
	opened, err := s.Store.Open(group)
	if err != nil {
		return nil, err
	}
	in, own := s.inspector, reign{s.node.Name, s.node.Term(group)}
	switch latest := in.reigns[group]; {
	case own.term == latest.term && own.node != latest.node:
		in.Find(history.Diverged, "%s and %s both led group %d in term %d", latest.node, own.node, group, own.term)
	case own.term > latest.term:
		in.reigns[group] = own
		in.Takeovers = append(in.Takeovers, history.Takeover{At: in.now(), Node: own.node, Group: int(group), Term: uint64(uint32(own.term))})
		in.ExpectDelays(0)
	}
	return termHandle{opened, in, group, s.node, own}, nil
}

type termHandle struct {
	persistence.Handle
	inspector *Inspector
	group     persistence.GroupID
	on        Node
	reign
}

// asked returns what judges the answer to a request that is made now. One that was made before the takeover may still succeed.
func (h termHandle) asked(writes bool) (answered func(error)) {
	latest, at := h.inspector.reigns[h.group], h.inspector.now()
	return func(err error) {
		switch {
		case err != nil:
		case writes && !h.on.SyncedMajority(at):
			h.inspector.Find(history.Diverged, "%s confirmed a write of %s before a majority had synced", h.node, history.Clock(at))
		case !h.on.HeardMajority(at):
			h.inspector.Find(history.Diverged, "%s confirmed what it was asked at %s, and had not heard from a majority since", h.node, history.Clock(at))
		case latest.term > h.term:
			h.inspector.Find(history.Diverged, "%s confirmed in term %d what it was asked after %s had taken group %d over in term %d",
				h.node, h.term, latest.node, h.group, latest.term)
		}
	}
}

func (h termHandle) Submit(batch persistence.Batch, done func(persistence.Index, error)) {
	if done == nil {
		h.Handle.Submit(batch, nil)
		return
	}
	answered := h.asked(len(batch) > 0)
	h.Handle.Submit(batch, func(index persistence.Index, err error) {
		answered(err)
		done(index, err)
	})
}

func (h termHandle) Barrier(done func(error)) {
	answered := h.asked(false)
	h.Handle.Barrier(func(err error) {
		answered(err)
		done(err)
	})
}
