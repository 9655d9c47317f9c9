// Package state is a group's shared state, and the one lock that guards it.
//
// A publish with its copies, a dead letter and a transaction each concern several queues, and must be one
// batch in one order. So whoever has such work takes the lock, numbers and counts, and submits. No other package
// sees the lock: Group.View reads under it, and Group.Update changes things in a Txn, whose batch goes to the store.
// Neither may wait for the disk or for an actor. The one wait under the lock is a costly selector's, for its turn at a processor.
//
// Exported fields of the types here never change, or are atomic, unless they say otherwise.
// The package knows actors and connections only as mailboxes; letters.go lists what it sends them.
package state
