package inspect

import (
	"actormq/persistence"
	"actormq/sim/history"
)

// reign is the time in which one node leads a group.
type reign struct {
	node string
	term uint64
}

// WatchTerms wraps a node's replicated store, to find two leaders that confirm at once. term gives that in which the node leads a group.
func (in *Inspector) WatchTerms(store persistence.Store, node string, term func(persistence.GroupID) uint64) persistence.Store {
	return termsStore{store, in, node, term}
}

type termsStore struct {
	persistence.Store
	inspector *Inspector
	node      string
	term      func(persistence.GroupID) uint64
}

func (s termsStore) Open(group persistence.GroupID) (persistence.Handle, error) {
	opened, err := s.Store.Open(group)
	if err != nil {
		return nil, err
	}
	in, own := s.inspector, reign{s.node, s.term(group)}
	switch latest := in.reigns[group]; {
	case own.term == latest.term && own.node != latest.node:
		in.Find(history.Diverged, "%s and %s both led group %d in term %d", latest.node, own.node, group, own.term)
	case own.term > latest.term:
		in.reigns[group] = own
		in.Takeovers = append(in.Takeovers, history.Takeover{At: in.now(), Node: own.node, Group: int(group), Term: own.term})
		in.ExpectDelays(0)
	}
	return termHandle{opened, in, group, own}, nil
}

type termHandle struct {
	persistence.Handle
	inspector *Inspector
	group     persistence.GroupID
	reign
}

// asked returns what judges the answer to a request that is made now. One that was made before the takeover may still succeed.
func (h termHandle) asked() (answered func(error)) {
	latest := h.inspector.reigns[h.group]
	return func(err error) {
		if err == nil && latest.term > h.term {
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
	answered := h.asked()
	h.Handle.Submit(batch, func(index persistence.Index, err error) {
		answered(err)
		done(index, err)
	})
}

func (h termHandle) Barrier(done func(error)) {
	answered := h.asked()
	h.Handle.Barrier(func(err error) {
		answered(err)
		done(err)
	})
}
