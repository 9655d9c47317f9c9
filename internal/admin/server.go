// Package admin serves the HTTP port: the operator API that openapi.yaml describes, the console,
// metrics, and the pages that tools made for ActiveMQ read.
package admin

import (
	"context"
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
	"actormq/internal/admin/console"
	"actormq/internal/auth"
	"actormq/internal/directory"
	"actormq/persistence/datadir"
	"actormq/supervisor"
)

// Options are the parts of the broker that a Server shows and changes.
type Options struct {
	Broker    *actors.Broker
	Tree      *supervisor.Tree
	Store     *datadir.Store
	Directory *directory.Directory
	Gate      *auth.Gate
	Log       *zap.Logger
}

// Server is the HTTP port of a broker that has recovered.
type Server struct {
	Options
	http    *http.Server
	started time.Time
	ready   atomic.Bool
	stop    context.CancelFunc
	running sync.WaitGroup

	history   history
	receivers receivers
}

// Serve answers on the listeners until Close.
func Serve(options Options, listeners ...net.Listener) *Server {
	ctx, stop := context.WithCancel(context.Background())
	s := &Server{Options: options, started: time.Now(), stop: stop}
	errorLog, _ := zap.NewStdLogAt(s.Log, zap.DebugLevel) // it fails only for an unknown level
	s.http = &http.Server{
		Handler: s.router(), ErrorLog: errorLog, BaseContext: func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute,
	}
	s.receivers.open = make(map[*actors.Group]map[string]*actors.Receiver)
	s.running.Go(func() { s.history.run(ctx, s.Broker) })
	s.ready.Store(true)
	for _, l := range listeners {
		s.running.Go(func() {
			if err := s.http.Serve(l); !errors.Is(err, http.ErrServerClosed) && !errors.Is(err, net.ErrClosed) {
				s.Log.Error("the HTTP port has stopped", zap.Error(err))
			}
		})
	}
	return s
}

// Close cancels the requests that are under way, and gives them a moment to say so.
func (s *Server) Close() {
	s.ready.Store(false)
	s.stop()
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if s.http.Shutdown(ctx) != nil {
		_ = s.http.Close() // the listeners are closed already
	}
	s.running.Wait()
}

// access is who may use a route. Within it, a handler still shows an operator only the groups that it sees.
type access uint8

const (
	anyone       access = iota // no login
	readers                    // every operator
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
	for _, route := range append(s.routes(), foreignRoutes()...) {
		mux.Handle(route.pattern, s.guard(route))
	}
	pages := console.Handler()
	mux.Handle("/", s.guard(route{access: readers, handle: func(r *request) error {
		if allowed := otherMethods(mux, r.Request); len(allowed) > 0 {
			r.w.Header().Set("Allow", strings.Join(allowed, ", "))
			return failure(http.StatusMethodNotAllowed, "this route takes %s", strings.Join(allowed, " or "))
		}
		if strings.HasPrefix(r.URL.Path, "/api/") || strings.HasPrefix(r.URL.Path, "/debug/") {
			return failure(http.StatusNotFound, "there is no such route; /api/v1/openapi.yaml lists them")
		}
		pages.ServeHTTP(r.w, r.Request)
		return nil
	}}))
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
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		r := &request{Request: raw, w: w, server: s}
		err := r.admit(route.access)
		if err == nil {
			err = route.handle(r)
		}
		if err != nil {
			r.fail(err)
		} else if route.access >= admins && r.Method != http.MethodGet && !r.unlogged {
			s.Log.Info("an operator made a change", zap.String("operator", r.operator.Name), zap.String("request", fmt.Sprintf("%s %.500s", r.Method, r.URL.RequestURI())))
		}
	}
}

func (r *request) admit(needed access) error {
	if needed == anyone {
		return nil
	}
	operator, refusal := r.server.Gate.Operator(r.w, r.Request)
	r.operator = operator
	switch {
	case refusal != nil:
		return failure(refusal.Status, "%s", refusal.Text)
	case needed >= admins && !operator.MayChange():
		return failure(http.StatusForbidden, "this login is read-only")
	case needed == brokerAdmins && operator.Group != "":
		return failure(http.StatusForbidden, "this needs an admin of the whole broker")
	}
	return nil
}
