package actors

import "errors"

// The causes of a refusal or of a closed connection. Errors from this package wrap one
// of them, so that a connector can pick its protocol's code. Their text is fit for the client.
var (
	ErrInvalid       = errors.New("invalid request")
	ErrBadSelector   = errors.New("invalid selector")
	ErrBadName       = errors.New("invalid destination")
	ErrNotFound      = errors.New("not found")
	ErrInUse         = errors.New("in use")
	ErrClientIDInUse = errors.New("the client id is in use")
	ErrDenied        = errors.New("not authorized")
	ErrQuota         = errors.New("limit reached") // a quota, a destination's limit or a full disk
	ErrTakenOver     = errors.New("another connection took over the client id")
	ErrEvicted       = errors.New("disconnected by an operator")
	ErrShutdown      = errors.New("the broker is shutting down")
	ErrInternal      = errors.New("internal error")
)
