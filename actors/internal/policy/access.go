package policy

import (
	"time"

	"actormq/internal/base/message"
)

// Action is something that a user may or may not do to a destination.
type Action uint8

// The actions.
const (
	Read   Action = iota // subscribe, consume, browse
	Write                // send, retain, leave a will
	Create               // bring a queue, a temporary destination or a durable subscription into being
)

// Access is one login's rights within its group. A nil Access allows everything.
// It is asked from several goroutines, for every message, and may change its answers on a reload.
type Access interface {
	// Allows reports whether the action is allowed on the destination. For a pattern it
	// reports whether it is allowed on any part: each message is then checked by its own name.
	Allows(action Action, to message.Destination) bool
	// AllowsAll reports whether the action is allowed on all that the pattern covers.
	AllowsAll(action Action, pattern message.Destination) bool
}

// Allows asks an Access that may be nil.
func Allows(access Access, action Action, to message.Destination) bool {
	return access == nil || access.Allows(action, to)
}

// Revocable is an Access whose login can be withdrawn.
type Revocable interface {
	// Revoked says why the client may no longer be connected, or is nil. It runs under the group's lock.
	Revoked() error
}

// Revoked says why a login may no longer be connected, or is nil.
func Revoked(access Access) error {
	if login, ok := access.(Revocable); ok {
		return login.Revoked()
	}
	return nil
}

// Expiring is a Revocable that may be revoked by the clock.
type Expiring interface {
	Revocable
	// Expires is zero for a login that does not.
	Expires() time.Time
}

// UserList is an Access that knows the other users of its group.
type UserList interface {
	// HasUser reports whether anyone could still log in under this name. It runs under the group's lock.
	HasUser(name string) bool
}

// Knows is false for a user who has been deleted, and whose sessions and subscriptions are therefore anyone's to replace.
func Knows(access Access, user string) bool {
	list, ok := access.(UserList)
	return !ok || user == "" || list.HasUser(user)
}
