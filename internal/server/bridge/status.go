package bridge

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"actormq/actors"
	"actormq/internal/base/message"
	"actormq/internal/base/printable"
	"actormq/internal/server/config"
)

// State is how a bridge is doing.
type State string

// The states.
const (
	Connecting State = "connecting"
	Up         State = "up"
	Down       State = "down"    // it keeps trying
	Stopped    State = "stopped" // its group is suspended
)

// Status describes a bridge. Its counts are since this node started it.
type Status struct {
	Group string            `json:"group"`
	Name  string            `json:"name"`
	URL   string            `json:"url"`
	Out   []config.Flow     `json:"out"`
	In    []config.Flow     `json:"in"`
	State State             `json:"state"`
	Since int64             `json:"since"`
	Kind  config.BridgeKind `json:"kind"`
	// Backlog is the address of what its topics' messages wait in.
	Backlog string `json:"backlog"`
	// Pending messages wait to go out, there and in its queues, or are in flight. The Oldest came at that time, in epoch ms.
	Pending  int64 `json:"pending"`
	Oldest   int64 `json:"oldest"`
	InFlight int64 `json:"in_flight"`
	Sent     int64 `json:"sent"`
	Received int64 `json:"received"`
	Refused  int64 `json:"refused"`
	// Returned messages were not passed on, since they had crossed it before.
	Returned    int64  `json:"returned"`
	Failures    int64  `json:"failures"`
	LastError   string `json:"last_error"`
	LastErrorAt int64  `json:"last_error_at"`
}

// record is what a bridge's actors tell operators. It is safe for concurrent use.
type record struct {
	inFlight, sent, received, returned atomic.Int64

	mu     sync.Mutex
	plan   *plan
	latest Status
}

func (r *record) setPlan(p *plan) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.plan = p; r.latest.State == "" {
		r.latest.State = Connecting
	}
}

func (r *record) setState(state State, now int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.enter(state, now)
}

func (r *record) enter(state State, now int64) {
	if s := &r.latest; s.State != state || s.Since == 0 {
		s.State, s.Since = state, now
	}
}

// noteFailure reports whether its cause is another than the last.
func (r *record) noteFailure(cause error, now int64) (isNew bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	s, text := &r.latest, describe(cause)
	isNew, s.LastError, s.LastErrorAt, s.Failures = s.LastError != text, text, now, s.Failures+1
	r.enter(Down, now)
	return isNew
}

func (r *record) noteRefusal(cause error, now int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := &r.latest
	s.LastError, s.LastErrorAt, s.Refused = describe(cause), now, s.Refused+1
}

// describe makes one short line of an error, whose text may be the remote side's.
func describe(err error) string { return printable.Line(fmt.Sprintf("%.400s", err)) }

// status blocks on the disk.
func (r *record) status(g *actors.Group, runner *Runner) Status {
	r.mu.Lock()
	s, p := r.latest, r.plan
	r.mu.Unlock()
	s.Group, s.Name, s.URL, s.Kind = g.Name, p.Name, p.URL.Redacted(), p.kind
	s.Out, s.In = append([]config.Flow{}, p.Out...), append(append([]config.Flow{}, p.In...), p.reversed...)
	if len(p.reversed) > 0 && s.State == Up {
		if err := runner.CheckGroup(p.URL.Group()); err != nil {
			s.State, s.LastError, s.LastErrorAt = Down, describe(err), runner.Host.Now().UnixMilli()
		}
	}
	s.InFlight, s.Sent, s.Received, s.Returned = r.inFlight.Load(), r.sent.Load(), r.received.Load(), r.returned.Load()
	s.Backlog = "subscription://" + actors.BridgePrefix + p.Name
	if own, err := g.Backlog(s.Backlog); err == nil {
		s.add(&own)
	}
	if !slices.ContainsFunc(p.out, func(m config.Mapping) bool { return m.Local.IsQueue() }) {
		return s
	}
	rights := accessOf(p, g)
	for q := range g.Backlogs(actors.Queues, nil) {
		to := message.QueueNamed(q.Name)
		carried := slices.ContainsFunc(p.out, func(m config.Mapping) bool { return covers(m.Local, to) })
		if q.Kind == "queue" && q.Pending > 0 && carried && (rights == nil || rights.Allows(actors.Read, to)) {
			q.Describe()
			s.add(&q)
		}
	}
	return s
}

func (s *Status) add(backlog *actors.BacklogInfo) {
	if s.Pending += backlog.Pending; backlog.Oldest != 0 && (s.Oldest == 0 || backlog.Oldest < s.Oldest) {
		s.Oldest = backlog.Oldest
	}
}
