// Package audit keeps the record of what operators have done: who changed what, when, from where, and with what result.
// It is a file of its own beside the store, so it needs neither room for messages nor a cluster's majority.
package audit

import (
	"cmp"
	"fmt"
	"strings"

	"actormq/internal/base/printable"
	"actormq/internal/server/config"
	"actormq/persistence"
)

// Kind says what an entry is about. Each kind has its own bound, so none can push out another.
type Kind string

// The kinds.
const (
	Change   Kind = "change"
	Session  Kind = "session"  // a log-in, a log-out or a revocation
	Transfer Kind = "transfer" // messages or a backup went in or out
	Refusal  Kind = "refusal"  // a login, or a request that was not allowed or not valid
)

// Kept is how many entries of each kind there can be.
var Kept = map[Kind]int{Change: 10_000, Session: 2000, Transfer: 1000, Refusal: 1000}

// Result is what came of a request.
type Result string

// The results.
const (
	Done    Result = "done"
	Refused Result = "refused"
	Failed  Result = "failed" // perhaps after a part was done
	Unknown Result = "unknown"
)

// Entry is one thing that happened, or a run of the same. Its JSON is the API's, and the file's.
type Entry struct {
	ID string `json:"id"`
	// At and LastAt are when it first and last happened, in epoch ms, and Count how often.
	At     int64 `json:"at"`
	LastAt int64 `json:"last_at"`
	Count  int64 `json:"count"`
	Kind   Kind  `json:"kind"`

	Operator      string      `json:"operator"`
	Role          config.Role `json:"role,omitempty"`
	OperatorGroup string      `json:"operator_group,omitempty"`
	Login         string      `json:"login,omitempty"`
	Via           string      `json:"via,omitempty"`
	Address       string      `json:"address,omitempty"`
	// ForwardedFor is what the request's headers claim.
	ForwardedFor string `json:"forwarded_for,omitempty"`
	Node         string `json:"node,omitempty"`

	Group string `json:"group"`
	// GroupID tells a group from an earlier one of its name.
	GroupID persistence.GroupID `json:"group_id,omitempty"`
	Action  string              `json:"action"`
	Route   string              `json:"route,omitempty"`
	Target  string              `json:"target,omitempty"`
	Details []string            `json:"details,omitempty"`
	Result  Result              `json:"result"`
	Error   string              `json:"error,omitempty"`
}

const maxTextBytes, maxDetailBytes = 300, 1500

// bound cuts an entry down to size, and makes users' text in it safe to show.
func (e *Entry) bound() {
	for _, text := range []*string{&e.Operator, &e.ForwardedFor, &e.Group, &e.Target, &e.Error} {
		*text = clip(*text, maxTextBytes)
	}
	var details []string
	for room := maxDetailBytes; len(details) < len(e.Details); {
		detail := clip(e.Details[len(details)], maxTextBytes)
		if room -= len(detail) + len(`"",`); room < 0 {
			details = append(details, fmt.Sprintf("and %d more", len(e.Details)-len(details)))
			break
		}
		details = append(details, detail)
	}
	e.Details = details
}

func clip(text string, bytes int) string {
	if text = printable.Line(text[:min(len(text), 2*bytes)]); len(text) > bytes {
		return strings.ToValidUTF8(text[:bytes], "") + "…"
	}
	return text
}

// compare puts the older entry first.
func compare(a, b *Entry) int { return cmp.Or(cmp.Compare(a.At, b.At), strings.Compare(a.ID, b.ID)) }

// supersedes picks the same one of two copies on every node.
func (e *Entry) supersedes(old *Entry) bool {
	return cmp.Or(cmp.Compare(e.Count, old.Count), cmp.Compare(old.At, e.At), strings.Compare(old.Node, e.Node)) > 0
}
