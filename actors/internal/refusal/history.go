package refusal

import (
	"container/list"
	"maps"
	"slices"
	"sync"
)

// A group keeps this many refusals, and this many of one client.
const (
	keptInAll     = 4096
	keptForClient = 8
)

// History is a group's counts, and the latest refusals of the clients that were refused last. It is safe for concurrent use.
type History struct {
	mu      sync.Mutex
	counts  map[Kind]int64
	clients map[who]*list.Element
	order   list.List // of *client, the one refused longest ago first
	kept    int
}

// who is a client id or, without one, a user.
type who struct{ client, user string }

type client struct {
	who
	refusals []Refusal // the oldest first
}

// Count counts a refusal, and keeps no more of it.
func (h *History) Count(kind Kind) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.counts == nil {
		h.counts, h.clients = make(map[Kind]int64), make(map[who]*list.Element)
	}
	h.counts[kind]++
}

// Add counts a refusal, and keeps it.
func (h *History) Add(r Refusal) {
	h.Count(r.Kind)
	r.Clip()
	r.First, r.Count = r.At, 1
	h.mu.Lock()
	defer h.mu.Unlock()
	c := h.clientOf(&r)
	h.kept -= len(c.refusals)
	if i := slices.IndexFunc(c.refusals, r.repeats); i >= 0 {
		r.First, r.Count = c.refusals[i].First, c.refusals[i].Count+1
		c.refusals = slices.Delete(c.refusals, i, i+1)
	} else if len(c.refusals) == keptForClient {
		c.refusals = slices.Delete(c.refusals, 0, 1)
	}
	c.refusals = append(c.refusals, r)
	for h.kept += len(c.refusals); h.kept > keptInAll; {
		oldest := h.order.Remove(h.order.Front()).(*client)
		delete(h.clients, oldest.who)
		h.kept -= len(oldest.refusals)
	}
}

func (r *Refusal) repeats(earlier Refusal) bool {
	return r.Kind == earlier.Kind && r.Cause == earlier.Cause && r.Destination == earlier.Destination && r.User == earlier.User
}

// clientOf returns a refusal's client, as the latest.
func (h *History) clientOf(r *Refusal) *client {
	key := who{client: r.Client}
	if r.Client == "" {
		key.user = r.User
	}
	if h.clients[key] == nil {
		h.clients[key] = h.order.PushBack(&client{who: key})
	}
	h.order.MoveToBack(h.clients[key])
	return h.clients[key].Value.(*client)
}

// Counts returns how many there have been of each kind.
func (h *History) Counts() map[Kind]int64 {
	h.mu.Lock()
	defer h.mu.Unlock()
	return maps.Clone(h.counts)
}

// All returns those that are kept. Each client's come together, the oldest first.
func (h *History) All() []Refusal {
	h.mu.Lock()
	defer h.mu.Unlock()
	all := make([]Refusal, 0, h.kept)
	for e := h.order.Front(); e != nil; e = e.Next() {
		all = append(all, e.Value.(*client).refusals...)
	}
	return all
}
