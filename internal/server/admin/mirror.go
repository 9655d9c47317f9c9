package admin

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"actormq/internal/server/audit"
	"actormq/internal/server/auth/session"
)

// Every node of a cluster has all sessions and the whole audit log. Each pulls what is new from each other one, now and
// then and when it is told to. They are not in the replicated store, since they are needed most where there is no majority.

const (
	updatesPath, pullPath = "/updates", "/pull"

	pullInterval = 2 * time.Second
	// pullWait is how long a request waits for the other nodes.
	pullWait = time.Second
	// firstPullWait is for how long after its start a node takes an unknown session for one that it has yet to hear of.
	firstPullWait = 5 * time.Second
	entriesAtOnce = 500
)

// cursor is how far a node's sessions and audit log have been copied. Its versions count only within one run of that node.
type cursor struct {
	Run             string
	Sessions, Audit uint64
}

// updates is what is new after a cursor.
type updates struct {
	Next     cursor
	Sessions []session.Session
	Entries  []audit.Entry
}

// mirror is a node's side of that.
type mirror struct {
	run     string
	sources sync.Map    // of *source, by node
	heard   atomic.Bool // from any node, since the start
}

type source struct {
	pulling chan struct{} // full while the cursor is in use
	cursor  cursor
	tried   atomic.Int64 // when the last pull ended, in epoch ms
}

func (m *mirror) source(node string) *source {
	known, _ := m.sources.LoadOrStore(node, &source{pulling: make(chan struct{}, 1)})
	return known.(*source)
}

// mirrorRoutes are served only to other nodes, which have proved themselves.
func (s *Server) mirrorRoutes() []route {
	return []route{{"POST " + updatesPath, anyone, s.sendUpdates}, {"POST " + pullPath, anyone, s.pullNow}}
}

// keepSessions ends those that expire, and follows the other nodes, until the server closes.
func (s *Server) keepSessions() {
	for ticks := time.Tick(pullInterval); ; {
		s.withOthers(fetchTime, (*request).pull)
		s.Gate.ReviewSessions()
		select {
		case <-ticks:
		case <-s.closing.Done():
			return
		}
	}
}

// withOthers does something with each other node that is up, for a limited time. What fails is made up for by a later pull.
func (s *Server) withOthers(limit time.Duration, do func(r *request, node string)) {
	if s.Cluster == nil {
		return
	}
	ctx, cancel := context.WithTimeout(s.closing, limit)
	defer cancel()
	var doing sync.WaitGroup
	for _, node := range s.Cluster.Nodes() {
		if node != s.Cluster.Node() && s.Cluster.Store.Up(node) {
			doing.Go(func() { do(s.ownRequest(ctx), node) })
		}
	}
	doing.Wait()
}

// unreached lists the nodes that may have sessions and entries which this one lacks.
func (s *Server) unreached() (nodes []string) {
	if s.Cluster == nil {
		return nil
	}
	for _, node := range s.Cluster.Nodes() {
		if node != s.Cluster.Node() && !s.Cluster.Store.Up(node) {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// ownRequest is one that the node makes of others on its own authority.
func (s *Server) ownRequest(ctx context.Context) *request {
	raw, _ := http.NewRequestWithContext(ctx, http.MethodPost, "/", nil) // the method and the path are valid
	return &request{Request: raw, server: s}
}

func (s *Server) sendUpdates(r *request) error {
	from, err := decode[cursor](r, maxRequestBytes)
	if err != nil {
		return err
	} else if from.Run != s.mirror.run {
		from = cursor{}
	}
	u := updates{Next: cursor{Run: s.mirror.run}}
	u.Sessions, u.Next.Sessions = s.Gate.Sessions.Since(from.Sessions)
	u.Entries, u.Next.Audit = s.Audit.Since(from.Audit, entriesAtOnce)
	return reply(r, http.StatusOK, u)
}

func (r *request) pull(node string) {
	s, from := r.server, r.server.mirror.source(node)
	select {
	case from.pulling <- struct{}{}:
		defer func() { <-from.pulling }()
	case <-r.Context().Done():
		return
	}
	defer func() { from.tried.Store(time.Now().UnixMilli()) }()
	for more := true; more; {
		u, err := fetch[updates](r, node, updatesPath, from.cursor)
		if err != nil {
			return
		}
		if s.Gate.Sessions.Merge(time.Now().UnixMilli(), u.Sessions...); len(u.Sessions) > 0 {
			s.Gate.ReviewSessions()
		}
		s.mirror.heard.Store(true)
		s.Audit.Merge(u.Entries)
		from.cursor, more = u.Next, len(u.Entries) == entriesAtOnce
	}
}

// spread returns once the other nodes that are up have all that this one has.
func (s *Server) spread() {
	s.withOthers(pullWait, func(r *request, node string) { _, _ = fetch[none](r, node, pullPath, s.Cluster.Node()) })
}

func (s *Server) pullNow(r *request) error {
	node, err := decode[string](r, maxRequestBytes)
	if err != nil {
		return err
	} else if slices.Contains(s.Cluster.Nodes(), node) {
		s.ownRequest(r.Context()).pull(node)
	}
	return reply(r, http.StatusOK, none{})
}

// catchUp comes before a session is judged. It has work to do only on a node that has just started, or was cut off.
func (s *Server) catchUp(raw *http.Request, unknown bool) {
	for {
		s.withOthers(pullWait, func(r *request, node string) {
			if time.Since(time.UnixMilli(s.mirror.source(node).tried.Load())) > pullInterval+pullWait {
				r.pull(node)
			}
		})
		if !unknown || s.mirror.heard.Load() || time.Since(s.started) > firstPullWait {
			return
		}
		select {
		case <-time.After(retryPause):
		case <-raw.Context().Done():
			return
		}
	}
}
