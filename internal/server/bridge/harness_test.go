package bridge_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"runtime/pprof"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"actormq/actors"
	"actormq/internal/base/message"
	"actormq/internal/server/bridge"
	"actormq/internal/server/config"
	"actormq/internal/server/node"
	"actormq/internal/testkit/brokertest"
	"actormq/supervisor"
)

// quick is for a bridge's keys.
const quick = "retry_delay: 2ms, retry_max_delay: 20ms"

// watchAll declares the subscriber that everything names.
const (
	watchAll   = "subscribers: [{client_id: c, name: all, topic: '>'}]\n"
	everything = "subscription://c:all"
	dead       = actors.DefaultDeadLetterQueue
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// broker runs in the test's process. Its methods are about one of its groups.
type broker struct {
	*testing.T
	*running
	group string
}

type running struct {
	*node.Node
	dir    string
	config *config.Config
	logs   *observer.ObservedLogs
}

func start(t *testing.T, yaml string, values ...any) broker {
	b := broker{t, &running{dir: t.TempDir()}, config.DefaultGroup}
	b.load(yaml, values...)
	b.restart()
	t.Cleanup(b.stop)
	return b
}

func (b broker) load(yaml string, values ...any) {
	const ports = "data: data\nmqtt: 127.0.0.1:0\nopenwire: 127.0.0.1:0\nws: 127.0.0.1:0\nhttp: 127.0.0.1:0\nstomp: off\namqp: off\ndisk: {max: 512MB}\ndebug_faults: on\n"
	file := filepath.Join(b.dir, "broker.yaml")
	b.ok(os.WriteFile(file, fmt.Appendf(nil, ports+yaml, values...), 0o600))
	b.config = must(config.Load(nil, func(name string) string { return map[string]string{"ACTORMQ_CONFIG": file}[name] }))
}

func (b broker) reload(yaml string, values ...any) {
	b.load(yaml, values...)
	must(b.Reload(b.config))
}

func (b broker) restart() {
	if b.Node != nil {
		b.stop()
	}
	core, logs := observer.New(zap.InfoLevel)
	b.Node, b.logs = must(node.Start(b.config, zap.New(core))), logs
}

func (b broker) stop() {
	ctx, cancel := context.WithTimeout(context.Background(), brokertest.Patience)
	defer cancel()
	var stuck strings.Builder
	look := time.AfterFunc(brokertest.Patience/2, func() {
		_ = must(b.Tree.Inspect(supervisor.Query{})).Draw(&stuck)
		_ = pprof.Lookup("goroutine").WriteTo(&stuck, 1)
		cancel()
	})
	if b.ok(b.Stop(ctx)); !look.Stop() {
		<-ctx.Done()
		b.Errorf("the broker did not stop by itself:\n%s", &stuck)
	}
}

func (b broker) ok(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func (b broker) in(group string) broker { return broker{b.T, b.running, group} }

func (b broker) actors() (g *actors.Group) {
	brokertest.Eventually(b.T, "the group runs", func() bool { g = b.Broker.Group(b.group); return g != nil })
	return g
}

// address is that of its last listener for a protocol.
func (b broker) address(protocol config.Protocol) (address string) {
	for _, port := range b.Ports {
		if port.Protocol == protocol {
			address = port.Address.String()
		}
	}
	return address
}

func text(to, body string) *message.Message {
	return &message.Message{To: config.Target(to).Destination(), Body: []byte(body), Kind: message.TextBody, Persistent: true, QoS: 1, Priority: 4}
}

func (b broker) publish(messages ...*message.Message) {
	b.Helper()
	for _, m := range messages {
		b.ok(b.actors().Publish(b.Context(), b.Tree.Connections, actors.Login{ConnectionID: "sensor 7", User: "ann"}, actors.Send{Msg: m}))
	}
}

func (b broker) send(to string, bodies ...string) {
	b.Helper()
	for _, body := range bodies {
		b.publish(text(to, body))
	}
}

func numbers(from, count int) (all []string) {
	for i := range count {
		all = append(all, strconv.Itoa(from+i))
	}
	return all
}

func (b broker) browse(address string) (all []*message.Message) {
	for cursor := ""; ; {
		page, _ := b.actors().Browse(b.Context(), address, cursor, nil, 1000) // it may not exist yet
		for _, stored := range page.Messages {
			all = append(all, stored.Msg)
		}
		if cursor = page.Next; cursor == "" {
			return all
		}
	}
}

func (b broker) until(what string, condition func() bool) {
	b.Helper()
	defer func() {
		if b.T.Failed() {
			b.Logf("the bridges: %+v", b.Bridges.Statuses(b.actors()))
		}
	}()
	brokertest.Eventually(b.T, what, condition)
}

// await returns what an address holds, once the last of it has this body.
func (b broker) await(address, last string) (all []*message.Message) {
	b.Helper()
	b.until(address+" ends with "+last, func() bool {
		all = b.browse(address)
		return len(all) > 0 && string(all[len(all)-1].Body) == last
	})
	return all
}

func bodiesOf(all []*message.Message) (bodies []string) {
	for _, m := range all {
		bodies = append(bodies, string(m.Body))
	}
	return bodies
}

// holds waits for the last of these bodies, and expects no others.
func (b broker) holds(address string, bodies ...string) []*message.Message {
	b.Helper()
	all := b.await(address, bodies[len(bodies)-1])
	if got := bodiesOf(all); !slices.Equal(got, bodies) {
		b.Fatalf("%s holds %.300v, want %.300v", address, got, bodies)
	}
	return all
}

// holdsAtLeast is holds where any may come again.
func (b broker) holdsAtLeast(address string, bodies ...string) {
	b.Helper()
	var first []string
	for _, body := range bodiesOf(b.await(address, bodies[len(bodies)-1])) {
		if !slices.Contains(first, body) {
			first = append(first, body)
		}
	}
	if !slices.Equal(first, bodies) {
		b.Fatalf("%s first got %.300v, want %.300v", address, first, bodies)
	}
}

// status waits until the group's first bridge meets a condition.
func (b broker) status(what string, condition func(bridge.Status) bool) (s bridge.Status) {
	b.Helper()
	b.until("the bridge "+what, func() bool {
		all := b.Bridges.Statuses(b.actors())
		if len(all) > 0 {
			s = all[0]
		}
		return len(all) > 0 && condition(s)
	})
	return s
}

func (b broker) awaitUp() {
	b.Helper()
	b.status("is up", func(s bridge.Status) bool { return s.State == bridge.Up })
}

func (b broker) awaitEmpty() {
	b.Helper()
	b.status("has sent all", func(s bridge.Status) bool { return s.Pending == 0 })
}

func causeOf(m *message.Message) string {
	cause, _ := m.Head().Properties.Get(message.FailureCause)
	return cause.Text
}

// line is a proxy that can be broken.
type line struct {
	net.Listener
	mu     sync.Mutex
	broken bool
	open   []net.Conn
}

func lineTo(t *testing.T, address string) *line {
	l := &line{Listener: must(net.Listen("tcp", "127.0.0.1:0"))}
	t.Cleanup(func() { _ = l.Close(); l.set(true) })
	go func() {
		for {
			near, err := l.Accept()
			if err != nil {
				return
			}
			l.join(near, address)
		}
	}()
	return l
}

func (l *line) join(near net.Conn, address string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.broken {
		_ = near.Close()
		return
	}
	far, err := net.Dial("tcp", address)
	if err != nil {
		_ = near.Close()
		return
	}
	l.open = append(l.open, near, far)
	for _, pair := range [][2]net.Conn{{near, far}, {far, near}} {
		go func() { _, _ = io.Copy(pair[0], pair[1]); _ = pair[0].Close() }()
	}
}

// set cuts its connections, and says whether it takes new ones.
func (l *line) set(broken bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, c := range l.open {
		_ = c.Close()
	}
	l.broken, l.open = broken, nil
}
