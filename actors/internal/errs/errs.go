// Package errs has the errors that the core gives to clients and operators.
package errs

import (
	"errors"
	"fmt"
)

// The causes of a refusal or of a closed connection. Errors from the core wrap one
// of them, so that a connector can pick its protocol's code. Their text is fit for the client.
var (
	ErrInvalid         = errors.New("invalid request")
	ErrBadSelector     = errors.New("invalid selector")
	ErrBadName         = errors.New("invalid destination")
	ErrNotFound        = errors.New("not found")
	ErrInUse           = errors.New("in use")
	ErrClientIDInUse   = errors.New("the client id is in use")
	ErrDenied          = errors.New("not authorized")
	ErrQuota           = errors.New("limit reached")            // a quota, a destination's limit or a full disk
	ErrMessageTooLarge = errors.New("the message is too large") // for its group, so another try is no use
	ErrTakenOver       = errors.New("another connection took over the client id")
	ErrEvicted         = errors.New("disconnected by an operator")
	ErrShutdown        = errors.New("the broker is shutting down")
	ErrInternal        = errors.New("internal error")
)

var (
	// ErrGroupFailed keeps the cause from clients, as it may name what is not theirs.
	ErrGroupFailed = fmt.Errorf("%w: the group failed, and is being loaded again", ErrInternal)
	// ErrGroupMoved ends the connections of a group that this node no longer leads.
	ErrGroupMoved = fmt.Errorf("%w: the cluster is choosing another node for the group; connect again", ErrInternal)
	// ErrKeepAlive refuses a client that cannot be told to use a shorter one.
	ErrKeepAlive = fmt.Errorf("%w: the keep-alive is not allowed", ErrInvalid)
	// ErrQueueDeleted ends work on a queue that is gone.
	ErrQueueDeleted = fmt.Errorf("%w: it was deleted", ErrNotFound)
)

// Store words a store's error for a client. It passes nil through.
func Store(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: the store failed: %w", ErrInternal, err)
}
