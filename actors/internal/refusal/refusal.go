// Package refusal keeps account of the logins, sends and subscriptions that were refused: in the log, in counts, and
// for each client. Strangers can cause all of it, so every part has a bound. It has its own locks, and takes no other.
package refusal

import (
	"errors"
	"strings"

	"actormq/actors/internal/errs"
	"actormq/actors/internal/record"
)

// Request is what was refused.
type Request string

// The requests.
const (
	Login     Request = "login"
	Send      Request = "send"
	Subscribe Request = "subscription"
)

// Kind is what refusals are counted by.
type Kind struct {
	Request Request `json:"request"`
	Reason  string  `json:"reason"`
}

// Refusal is one, or with a Count the latest of several that were alike.
type Refusal struct {
	Kind
	Group       string `json:"group"`
	Client      string `json:"client"`
	User        string `json:"user"`
	Protocol    string `json:"protocol"`
	Listener    string `json:"listener"`
	Address     string `json:"remote_address"`
	Node        string `json:"node"` // that refused it, if that does not lead the group
	Destination string `json:"destination"`
	Cause       string `json:"cause"`
	At          int64  `json:"at"`
	First       int64  `json:"first"`
	Count       int64  `json:"count"`
}

// Clip bounds the texts that a client chooses, and frees them of the bytes that they came in.
func (r *Refusal) Clip() {
	r.Client = strings.Clone(record.ClipName(r.Client))
	for _, text := range [...]*string{&r.User, &r.Destination, &r.Cause} {
		*text = strings.Clone(record.Clip(*text))
	}
}

var reasons = [...]struct {
	cause  error
	reason string
}{
	{errs.ErrInternal, "unavailable"}, {errs.ErrShutdown, "unavailable"}, {errs.ErrDenied, "denied"}, {errs.ErrQuota, "quota"},
	{errs.ErrMessageTooLarge, "too-large"}, {errs.ErrKeepAlive, "keep-alive"}, {errs.ErrNotFound, "not-found"},
	{errs.ErrInUse, "in-use"}, {errs.ErrClientIDInUse, "in-use"},
}

// ReasonFor returns the word under which a cause is counted.
func ReasonFor(cause error) string {
	for _, known := range reasons {
		if errors.Is(cause, known.cause) {
			return known.reason
		}
	}
	return "invalid"
}
