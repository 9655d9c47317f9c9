//go:build interop

package bridges

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"actormq/internal/testkit/brokertest"
)

// endpoint is an HTTP server that can stall, and die with its requests unanswered.
type endpoint struct {
	t       *testing.T
	address string
	server  *http.Server
	frozen  atomic.Bool

	mu     sync.Mutex
	bodies []string
	ids    map[string]string // by body
}

func (e *endpoint) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil || e.frozen.Load() {
		<-r.Context().Done()
		panic(http.ErrAbortHandler)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	id := r.Header.Get("Webhook-Id")
	if first, again := e.ids[string(body)]; again && first != id {
		e.t.Errorf("message %s came as %s, and again as %s", body, first, id)
	}
	e.bodies, e.ids[string(body)] = append(e.bodies, string(body)), id
}

func (e *endpoint) Freeze() { e.frozen.Store(true) }
func (e *endpoint) Kill()   { _ = e.server.Close() }

func (e *endpoint) Restart() {
	listener, err := net.Listen("tcp", e.address)
	if err != nil {
		e.t.Fatal(err)
	}
	server := &http.Server{Handler: e, ReadHeaderTimeout: brokertest.Patience}
	e.server = server
	e.frozen.Store(false)
	go func() { _ = server.Serve(listener) }()
}

func (e *endpoint) drain(last string) (bodies []string) {
	brokertest.Eventually(e.t, "the endpoint has "+last, func() bool {
		e.mu.Lock()
		defer e.mu.Unlock()
		bodies = slices.Clone(e.bodies)
		return slices.Contains(bodies, last)
	})
	return bodies
}

func TestInteropBridgeToHTTP(t *testing.T) {
	t.Parallel()
	far := &endpoint{t: t, address: brokertest.ReserveAddress(t), ids: map[string]string{}}
	far.Restart()
	defer far.Kill()
	near := brokertest.Start(t, brokertest.Config(t, fmt.Sprintf(`bridges: [{name: hook, url: "http://%s/in", out: ["mqtt://up/#"], %s}]`, far.address, quick)))
	out := &ledger{name: "up/n", send: func(bodies []string) { mqttOf(near).Send(t, "up/n", bodies...) }, drain: far.drain}
	throughFaults(t, near, far, []*ledger{out}, nil)
}
