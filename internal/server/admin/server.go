// Package admin serves the HTTP port: the operator API that openapi.yaml describes, the console,
// metrics, and the pages that tools made for ActiveMQ read.
package admin

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"actormq/actors"
	"actormq/connectors/listen"
	"actormq/internal/server/admin/console"
	"actormq/internal/server/audit"
	"actormq/internal/server/auth"
	"actormq/internal/server/bridge"
	"actormq/internal/server/directory"
	"actormq/persistence"
	"actormq/persistence/datadir"
	"actormq/supervisor"
)

// Options are the parts of the broker that a Server shows and changes.
type Options struct {
	Broker *actors.Broker
	Tree   *supervisor.Tree
	Store  *datadir.Store
	// StoreLimit is disk.max, or 0.
	StoreLimit int64
	Directory  *directory.Directory
	Gate       *auth.Gate
	Bridges    *bridge.Runner
	Audit      *audit.Log
	// Outages lists the groups that are not running.
	Outages func() []actors.Outage
	// Reload has this node read its configuration again, and record that in an entry that says who asked. It returns the keys that need a restart.
	Reload func(by audit.Entry) (needRestart []string, err error)
	// Cluster is nil on a single node.
	Cluster *Cluster
}

// Server is the HTTP port. Until Start it has no Options, and answers only that the broker is recovering.
type Server struct {
	Options
	log       *zap.Logger
	http      *http.Server
	handler   http.Handler
	recovered chan struct{} // closed by Start
	started   time.Time
	closing   context.Context
	stop      context.CancelFunc
	running   sync.WaitGroup

	restoring   chan struct{} // full while a group is restored
	history     history
	receivers   receivers
	restClients restClients
	peers       peers
	mirror      mirror
	// providerWarned is the minute in which the log last said that OpenID Connect is failing.
	providerWarned atomic.Int64
}

// NewServer returns a server that listens nowhere yet.
func NewServer(log *zap.Logger) *Server {
	s := &Server{log: log, recovered: make(chan struct{}), restoring: make(chan struct{}, 1)}
	s.closing, s.stop = context.WithCancel(context.Background())
	s.http = s.newHTTPServer(s.serveOnceRecovered)
	return s
}

const idleTimeout = 2 * time.Minute

func (s *Server) newHTTPServer(handler http.HandlerFunc) *http.Server {
	errorLog, _ := zap.NewStdLogAt(s.log, zap.DebugLevel) // it fails only for an unknown level
	return &http.Server{
		Handler: handler, ErrorLog: errorLog, BaseContext: func(net.Listener) context.Context { return s.closing },
		ReadHeaderTimeout: 10 * time.Second, IdleTimeout: idleTimeout, ConnContext: listen.WithConn,
	}
}

// Serve answers on the listener until Close.
func (s *Server) Serve(l net.Listener) { s.running.Go(func() { s.serve(s.http, l) }) }

func (s *Server) serve(server *http.Server, l net.Listener) {
	if err := server.Serve(l); !errors.Is(err, http.ErrServerClosed) && !errors.Is(err, net.ErrClosed) {
		s.log.Error("the HTTP port has stopped", zap.Error(err))
	}
}

// Start opens every route. The broker must have recovered, and be listening on its other ports.
func (s *Server) Start(options Options) {
	s.Options, s.started = options, time.Now()
	s.handler = s.router()
	s.receivers.open = make(map[persistence.GroupID]map[string]*actors.Receiver)
	s.running.Go(func() { s.history.run(s.closing, s.Broker.Groups, s.Outages) })
	if s.mirror.run = rand.Text(); s.Cluster != nil {
		s.Gate.Sessions.CatchUp = s.catchUp
		s.startPeers()
	}
	s.running.Go(s.keepSessions)
	close(s.recovered)
}

// Close cancels the requests that are under way, and gives them a moment to say so.
func (s *Server) Close() {
	s.stop()
	shutDown(s.http)
	s.restClients.endAll()
	s.running.Wait()
}

func shutDown(server *http.Server) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if server.Shutdown(ctx) != nil {
		_ = server.Close() // the listeners are closed already
	}
}

// access is who may use a route. Within it, a handler still shows an operator only the groups that it sees.
type access uint8

const (
	anyone       access = iota // no login
	visitors                   // no login, but nothing from other sites' pages
	readers                    // every operator
	messengers                 // admins, and the groups' users under their rules
	admins                     // those that may change what they see
	brokerAdmins               // admins that are bound to no group
)

// route is one method and path. The error of its handler becomes the reply.
type route struct {
	pattern string // as http.ServeMux takes it
	access  access
	handle  func(*request) error
}

func (s *Server) router() http.Handler {
	mux := http.NewServeMux()
	for _, route := range slices.Concat(s.routes(), jolokiaRoutes(), s.restRoutes(), foreignRoutes()) {
		mux.Handle(route.pattern, s.guard(route))
	}
	pages := console.Handler()
	files, others := s.guard(route{access: visitors, handle: plain(pages.ServeHTTP)}), s.guard(route{access: readers, handle: func(r *request) error {
		if allowed := otherMethods(mux, r.Request); len(allowed) > 0 {
			r.w.Header().Set("Allow", strings.Join(allowed, ", "))
			return failure(http.StatusMethodNotAllowed, "this route takes %s", strings.Join(allowed, " or "))
		}
		if strings.HasPrefix(r.URL.Path, "/api/") || strings.HasPrefix(r.URL.Path, "/debug/") {
			return failure(http.StatusNotFound, "there is no such route; /api/v1/openapi.yaml lists them")
		}
		pages.ServeHTTP(r.w, r.Request)
		return nil
	}})
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		if console.Serves(r) {
			files(w, r)
		} else {
			others(w, r)
		}
	})
	return mux
}

// otherMethods lists the methods for which the request's path has a route.
func otherMethods(mux *http.ServeMux, r *http.Request) []string {
	methods := []string{http.MethodGet, http.MethodPost, http.MethodPatch, http.MethodDelete}
	return slices.DeleteFunc(methods, func(method string) bool {
		_, pattern := mux.Handler(&http.Request{Method: method, URL: r.URL, Host: r.Host})
		return pattern == "/"
	})
}

func (s *Server) guard(route route) http.HandlerFunc {
	return func(w http.ResponseWriter, raw *http.Request) {
		r := &request{Request: raw, w: w, server: s, arrived: time.Now()}
		r.changes = route.access == messengers || route.access >= admins && raw.Method != http.MethodGet
		// A proxy may share the answer to a request that has only a cookie, and a browser's copy would outlast the log-out.
		w.Header().Set("Cache-Control", "no-store")
		defer r.endUpload()
		if err := r.admit(route.access); err != nil {
			r.recordRefusal(route.access, err)
			r.fail(err)
			return
		}
		err := errBrokeOff // unless the handler returns
		defer func() { r.record(route.access, err) }()
		err = r.wherever(func() error {
			r.noteBefore(route.access)
			return route.handle(r)
		}, r.forward)
		if err != nil {
			r.fail(err)
		} else if r.changes && !r.unlogged {
			s.log.Info("an operator made a change", zap.String("operator", r.operator.Name), zap.String("request", fmt.Sprintf("%s %.500s", r.Method, r.shownURI())))
		}
	}
}

func (r *request) admit(needed access) error {
	if needed == anyone {
		return nil
	}
	var refusal *auth.Refusal
	if r.passedOn() {
		pass := r.origin().Operator
		if r.operator = r.server.Gate.Honour(pass); pass.IsUser && !r.operator.IsUser() { // one of the two directories is behind
			return failure(http.StatusMisdirectedRequest, "it does not know this user")
		}
		refusal = r.operator.LoggedOut()
	} else if needed == visitors {
		r.operator, refusal = r.server.Gate.Visitor(r.w, r.Request)
	} else if needed == messengers {
		r.operator, refusal = r.server.Gate.Messenger(r.w, r.Request)
	} else {
		r.operator, refusal = r.server.Gate.Operator(r.w, r.Request)
	}
	switch operator := r.operator; {
	case refusal != nil:
		return errRefused(refusal)
	case needed == messengers && operator.IsUser():
	case needed >= messengers && !operator.MayChange():
		return failure(http.StatusForbidden, "this login is read-only")
	case needed == brokerAdmins && operator.Group != "":
		return failure(http.StatusForbidden, "this needs an admin of the whole broker")
	}
	return nil
}
