package admin

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"actormq/internal/server/auth"
	"actormq/internal/server/cluster"
	"actormq/persistence/replicated"
)

// This file carries operators' requests between the nodes of a cluster.

// Cluster is what a Server needs of the one that its node is part of.
type Cluster struct {
	*cluster.Member
	// Requests accepts the connections that Dial opens. Only a node that has proved itself gets through.
	Requests net.Listener
	Dial     func(ctx context.Context, node string) (net.Conn, error)
	// Declared returns a digest of each thing that all nodes should declare alike, by its name for people.
	Declared func() map[string]string
	// Peers returns the names in cluster.peers as it was last read, in order.
	Peers func() []string
	// CaughtUp reports whether the node has, at some time since it started, been a full replica that lacked nothing.
	CaughtUp func() bool
}

// peers is the HTTP server and the client for the other nodes.
type peers struct {
	server    *http.Server
	transport *http.Transport
}

// originHeader holds an origin. Only the server for other nodes reads it.
const originHeader = "Actormq-Origin"

// origin is what the node that admitted a request vouches for.
type origin struct {
	Operator  auth.Pass `json:"operator"`
	Address   string    `json:"address"`
	Transport string    `json:"transport"`
	// These are for the audit log.
	Via          string `json:"via,omitempty"`
	ForwardedFor string `json:"forwarded_for,omitempty"`
}

type originKey struct{}

func (s *Server) startPeers() {
	mux := http.NewServeMux()
	mux.Handle("/", s.handler)
	mux.Handle("POST "+partsPath+"{question}", s.guard(route{access: readers, handle: answerPart}))
	mux.Handle("POST "+portionPath, s.guard(route{access: brokerAdmins, handle: s.sendPortion}))
	mux.Handle("POST "+restoredPagePath, s.guard(route{access: brokerAdmins, handle: s.takeRestoredPage}))
	for _, route := range s.mirrorRoutes() {
		mux.Handle(route.pattern, s.guard(route))
	}
	s.peers.server = s.newHTTPServer(func(w http.ResponseWriter, raw *http.Request) {
		r, from := &request{Request: raw, w: w, server: s}, new(origin)
		text, err := url.QueryUnescape(raw.Header.Get(originHeader))
		switch {
		case err != nil || json.Unmarshal([]byte(text), from) != nil:
			r.fail(failure(http.StatusBadRequest, "the request does not say whose it is"))
		case s.closing.Err() != nil:
			r.fail(failure(http.StatusMisdirectedRequest, "it is stopping"))
		default:
			mux.ServeHTTP(w, raw.WithContext(context.WithValue(raw.Context(), originKey{}, from)))
		}
	})
	s.peers.transport = &http.Transport{
		DisableCompression: true, MaxIdleConnsPerHost: 16, ExpectContinueTimeout: bodyTimeout,
		IdleConnTimeout: idleTimeout / 2, // so that the other end never closes one under a request
		DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			node, _, _ := net.SplitHostPort(address) // the transport has made it
			return s.Cluster.Dial(ctx, node)
		},
	}
	go s.serve(s.peers.server, s.Cluster.Requests)
}

// ClosePeers follows Close, once the node leads nothing. Until then the others are told to try elsewhere.
func (s *Server) ClosePeers() {
	if s.peers.server != nil {
		shutDown(s.peers.server)
		s.peers.transport.CloseIdleConnections()
	}
}

// passedOn reports whether the request came from another node. Such a request goes no further.
func (r *request) passedOn() bool { return r.Context().Value(originKey{}) != nil }

func (r *request) origin() origin {
	if from, ok := r.Context().Value(originKey{}).(*origin); ok {
		return *from
	}
	from := origin{r.operator.Pass(), r.RemoteAddr, "tcp", r.via(), fmt.Sprintf("%.200s", strings.Join(r.Header.Values("X-Forwarded-For"), ", "))}
	if r.TLS != nil {
		from.Transport = "tls"
	}
	return from
}

// call is a request to another node.
type call struct {
	node, method, target string
	body                 []byte
	changes              bool
	headers              []string // the only ones of the operator's that go with it
	// upload takes the place of body. It is not read unless the node's handler reads it.
	upload io.Reader
}

// send returns the node's response, whose body breaks off if the node falls silent. Its error is a notYet if the call may be made again.
func (r *request) send(ctx context.Context, c call) (*http.Response, error) {
	ctx, cancel := r.server.whileUp(ctx, c.node)
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	request, err := http.NewRequestWithContext(ctx, c.method, "http://"+c.node+c.target, bytes.NewReader(c.body))
	if err != nil {
		cancel()
		return nil, err
	}
	if c.upload != nil {
		request.Body, request.GetBody, request.ContentLength = io.NopCloser(c.upload), nil, -1
		request.Header.Set("Expect", "100-continue")
	}
	for _, name := range c.headers {
		request.Header[name] = r.Header[name]
	}
	from, _ := json.Marshal(r.origin()) // strings always encode
	request.Header.Set(originHeader, url.QueryEscape(string(from)))
	response, err := r.server.peers.transport.RoundTrip(request)
	if err != nil {
		cancel()
		if err = r.noAnswer(c.node, err); c.changes && connected.Load() {
			return nil, errUnknownOutcome(err)
		}
		return nil, notYet{err}
	}
	response.Body = cancelOnClose{response.Body, cancel}
	if response.StatusCode == http.StatusMisdirectedRequest {
		defer response.Body.Close()
		return nil, notYet{fmt.Errorf("the node %s cannot answer: %w", c.node, refusalIn(response))}
	}
	return response, nil
}

// noAnswer keeps the cause, which may name the cluster's addresses, from an operator that is bound to a group.
func (r *request) noAnswer(node string, cause error) error {
	if r.operator.Group != "" {
		return fmt.Errorf("the node %s does not answer", node)
	}
	return fmt.Errorf("the node %s does not answer (%w)", node, cause)
}

// fetch posts a request that can be repeated, and decodes the answer.
func fetch[Answer, Body any](r *request, node, path string, body Body) (answer Answer, _ error) {
	data, err := json.Marshal(body)
	if err != nil {
		return answer, err
	}
	ctx, cancel := context.WithTimeout(r.Context(), fetchTime)
	defer cancel()
	response, err := r.send(ctx, call{node: node, method: http.MethodPost, target: path + "?" + r.URL.Query().Encode(), body: data})
	if err != nil {
		return answer, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return answer, refusalIn(response)
	}
	if data, err = io.ReadAll(response.Body); err != nil {
		return answer, notYet{r.noAnswer(node, err)}
	}
	return answer, json.Unmarshal(data, &answer)
}

// fetchTime bounds the wait for a node that is heard from, and yet does not answer.
const fetchTime = traceTime + 3*time.Second

func refusalIn(response *http.Response) error {
	refusal := struct{ Error string }{response.Status}
	_ = json.NewDecoder(io.LimitReader(response.Body, maxRequestBytes)).Decode(&refusal) // the status will do
	return statusError{errors.New(refusal.Error), response.StatusCode}
}

var errSilent = errors.New("it is down")

// whileUp returns a context that ends when the cluster counts the node as down. A frozen node closes no connection.
func (s *Server) whileUp(parent context.Context, node string) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(parent)
	go func() {
		for looks := time.Tick(replicated.Tick); s.Cluster.Store.Up(node); {
			select {
			case <-looks:
			case <-ctx.Done():
				return
			}
		}
		cancel(errSilent)
	}()
	return ctx, func() { cancel(nil) }
}

type cancelOnClose struct {
	io.ReadCloser
	cancel func()
}

func (c cancelOnClose) Close() error {
	defer c.cancel()
	return c.ReadCloser.Close()
}
