package admin

import (
	"context"
	"crypto/rand"
	"net/http"
	"slices"
	"sync"
	"time"

	"actormq/actors"
	"actormq/internal/base/message"
	"actormq/internal/server/auth"
)

// A queue keeps its messages between two requests to /api/message, but a topic does so only for a subscriber. So a
// topic's consumer outlasts its request. It is known by the parameter clientId or, without one, by a cookie.

const (
	maxRESTRequests = 1024 // under way, for each group
	sessionCookie   = "ACTORMQ_SESSION"
	// restIdleTime is how long a subscription waits for its next request.
	restIdleTime = 30 * time.Minute
	// cookieTrialTime is the same until the cookie has come back once. Most programs never send it.
	cookieTrialTime = 10 * time.Second
)

// restSubscriber tells one client from another. No login can reach another's subscriptions.
type restSubscriber struct {
	group            *actors.Group // a group that is loaded again has none of the last one's
	login            string
	isUser           bool
	clientID, cookie string
}

// restSubscription is a consumer. A request that uses it has it to itself.
type restSubscription struct {
	receiver   *actors.Receiver
	unanswered *actors.Delivery // what a request took, and could not pass on

	owner    restSubscriber
	operator auth.Operator // of its first request
	from     message.Destination
	selector string
	onTrial  bool        // its cookie has yet to come back
	idle     *time.Timer // nil while a request uses it
}

// restClients bounds the requests of each group, and keeps its subscriptions between them.
type restClients struct {
	mu       sync.Mutex
	requests map[*actors.Group]int
	kept     map[*actors.Group][]*restSubscription
}

func (cs *restClients) enter(g *actors.Group) error {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if cs.requests == nil {
		cs.requests, cs.kept = map[*actors.Group]int{}, map[*actors.Group][]*restSubscription{}
	}
	if cs.requests[g] == maxRESTRequests {
		return failure(http.StatusTooManyRequests, "a group may have %d requests to %s under way", maxRESTRequests, restPath)
	}
	cs.requests[g]++
	return nil
}

func (cs *restClients) exit(g *actors.Group) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if cs.requests[g]--; cs.requests[g] == 0 {
		delete(cs.requests, g)
	}
}

func (c *restCall) subscriber() restSubscriber {
	who := restSubscriber{group: c.group, login: c.operator.Name, isUser: c.operator.IsUser(), clientID: c.params.Get("clientId")}
	if cookie, err := c.Cookie(sessionCookie); err == nil && who.clientID == "" {
		who.cookie = cookie.Value
	}
	return who
}

// restSubscribe returns the subscription that the request continues, or a new one.
func (s *Server) restSubscribe(ctx context.Context, c *restCall, from message.Destination) (*restSubscription, error) {
	const maxNameBytes = 256
	sub := &restSubscription{owner: c.subscriber(), operator: c.operator, from: from, selector: c.Header.Get("Selector")}
	selector, err := actors.ParseSelector(sub.selector)
	if err != nil {
		return nil, err
	} else if len(sub.owner.clientID)+len(sub.owner.cookie) > maxNameBytes {
		return nil, failure(http.StatusBadRequest, "a clientId may have %d bytes", maxNameBytes)
	}
	if kept, err := s.restClients.resume(sub); kept != nil || err != nil {
		return kept, err
	}
	var filters []actors.Filter
	for _, part := range from.Parts() {
		filters = append(filters, actors.Filter{To: part, Selector: selector})
	}
	if sub.receiver, err = c.group.Pull(ctx, s.Tree.Connections, c.login(), filters...); err != nil {
		return nil, err
	}
	if c.flag("oneShot") || slices.ContainsFunc(from.Parts(), message.Destination.IsQueue) {
		return sub, nil
	}
	if sub.onTrial = sub.owner.clientID == "" && sub.owner.cookie == ""; sub.onTrial {
		sub.owner.cookie = rand.Text()
		http.SetCookie(c.w, &http.Cookie{
			Name: sessionCookie, Value: sub.owner.cookie, Path: restPath,
			HttpOnly: true, SameSite: http.SameSiteStrictMode, Secure: c.origin().Transport == "tls",
		})
	}
	if err := s.restClients.keep(sub); err != nil {
		sub.receiver.Close()
		return nil, err
	}
	return sub, nil
}

var errSubscriptionInUse = failure(http.StatusConflict, "another request of this client is waiting on the same topic")

func (sub *restSubscription) same(other *restSubscription) bool {
	return sub.owner == other.owner && sub.from == other.from
}

// resume returns the kept subscription that is like the wanted one, or nil. One with another selector ends.
func (cs *restClients) resume(wanted *restSubscription) (*restSubscription, error) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	kept := cs.kept[wanted.owner.group]
	i := slices.IndexFunc(kept, wanted.same)
	if i < 0 {
		return nil, nil
	}
	switch sub := kept[i]; {
	case sub.idle == nil:
		return nil, errSubscriptionInUse
	case sub.selector != wanted.selector || sub.hasEnded():
		cs.end(sub)
		return nil, nil
	default:
		sub.idle.Stop()
		sub.idle, sub.onTrial = nil, false
		sub.operator.Renew(wanted.operator)
		return sub, nil
	}
}

func (sub *restSubscription) hasEnded() bool {
	select {
	case <-sub.receiver.Ended():
		return true
	default:
		return false
	}
}

// keep adds a subscription that is in use. A login has one idle subscription on trial, so that a loop of curl commands leaves no more.
func (cs *restClients) keep(sub *restSubscription) error {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	g := sub.owner.group
	for _, other := range slices.Clone(cs.kept[g]) {
		if other.idle != nil && (other.hasEnded() || sub.onTrial && other.onTrial && other.owner.login == sub.owner.login) {
			cs.end(other)
		}
	}
	switch {
	case slices.ContainsFunc(cs.kept[g], sub.same):
		return errSubscriptionInUse
	case len(cs.kept[g]) < maxReceivers:
		cs.kept[g] = append(cs.kept[g], sub)
	case !sub.onTrial:
		return failure(http.StatusTooManyRequests, "a group may keep %d subscriptions for %s; end one with action=unsubscribe, or use oneShot=true", maxReceivers, restPath)
	}
	return nil
}

// release ends a request's use of a subscription, and reports whether that stays for the next.
func (cs *restClients) release(sub *restSubscription, wanted bool) (stays bool) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if !wanted || !slices.Contains(cs.kept[sub.owner.group], sub) {
		cs.forget(sub)
		return false
	}
	limit := restIdleTime
	if sub.onTrial {
		limit = cookieTrialTime
	}
	var timer *time.Timer
	timer = time.AfterFunc(limit, func() {
		cs.mu.Lock()
		defer cs.mu.Unlock()
		if sub.idle == timer {
			cs.end(sub)
		}
	})
	sub.idle = timer
	return true
}

// takeAll forgets a client's subscriptions, and returns those that are idle. Each of the others ends with its request.
func (cs *restClients) takeAll(owner restSubscriber) (idle []*restSubscription) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	for _, sub := range slices.Clone(cs.kept[owner.group]) {
		if sub.owner == owner {
			if sub.idle != nil {
				idle = append(idle, sub)
			}
			cs.forget(sub)
		}
	}
	return idle
}

// endAll is for a server that has no more requests.
func (cs *restClients) endAll() {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	for _, kept := range cs.kept {
		for _, sub := range slices.Clone(kept) {
			cs.end(sub)
		}
	}
}

func (cs *restClients) end(sub *restSubscription) {
	cs.forget(sub)
	sub.receiver.Close()
}

func (cs *restClients) forget(sub *restSubscription) {
	if sub.idle != nil {
		sub.idle.Stop()
		sub.idle = nil
	}
	g := sub.owner.group
	if cs.kept[g] = slices.DeleteFunc(cs.kept[g], func(other *restSubscription) bool { return other == sub }); len(cs.kept[g]) == 0 {
		delete(cs.kept, g)
	}
}
