// Package manage is what operators ask of a group and do to it. Its JSON is the operator API's.
//
// No view asks an actor, so all of them answer while one is stuck. Each action returns once it is on disk; if its
// context ends first, it may take effect all the same. Both may block, so no actor calls this package. Its one actor of its own is the
// short-lived connection through which an HTTP request consumes a message.
package manage

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"actormq/actors/internal/state"
	"actormq/internal/base/host"
)

// Group is a device group as its operators see it. Its methods are safe for concurrent use.
type Group struct {
	state *state.Group
	ages  *ages
}

// New returns the operators' side of a group.
func New(g *state.Group) Group { return Group{g, new(ages)} }

// maxListed bounds the filters, consumers or subscriptions shown of one thing.
const maxListed = 1000

// Search picks things by their names. Nil picks all. It runs under the group's lock, and must not keep a name.
type Search func(name string) bool

func (s Search) finds(names ...string) bool {
	return s == nil || slices.ContainsFunc(names, func(name string) bool { return name != "" && s(name) })
}

// await starts work that calls back, and waits for its outcome, the end of ctx or the group's failure.
func (g Group) await(ctx context.Context, start func(done func(error))) error {
	outcome := make(chan error, 1)
	func() {
		defer g.state.Contain()
		start(func(err error) { outcome <- err })
	}()
	host.Await(g.state.Broker.Host, func() bool { return len(outcome) > 0 || g.state.Err() != nil || ctx.Err() != nil })
	if len(outcome) > 0 { // select would choose at random, and no seed decides that
		return <-outcome
	}
	select {
	case err := <-outcome:
		return err
	case <-g.state.Failed():
		return g.state.Err()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// update runs one Txn, and waits for its sync. build must change nothing if it fails.
func (g Group) update(ctx context.Context, build func(*state.Txn) error) error {
	return g.await(ctx, func(done func(error)) {
		var refusal error
		g.state.Update(func(err error) { done(cmp.Or(err, refusal)) }, func(tx *state.Txn) { // a deposed leader may have no grounds to refuse
			if refusal = tx.Draining(); refusal == nil {
				refusal = build(tx)
			}
		})
	})
}

func concat[T any](parts ...iter.Seq[T]) iter.Seq[T] {
	return func(yield func(T) bool) {
		for _, part := range parts {
			for item := range part {
				if !yield(item) {
					return
				}
			}
		}
	}
}

// Shortlist spares a list of millions the work of describing what is not wanted. It runs under the group's lock, and may be
// shown an item in outline, with as much as a Detail asks for. It must keep none of that. Nil wants all.
type Shortlist[T any] func(outline *T) (wanted bool)

// Detail is how much a Shortlist needs in an outline. Each costs more than the one before.
type Detail uint8

// The details. Each has all of the one before.
const (
	WithName    Detail = iota // and group and kind
	WithPending               // messages
	WithNumbers               // all that lists are sorted by
)
