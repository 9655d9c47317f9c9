package sim

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"strings"
	"sync"
	"time"

	"actormq/sim/fleet"
	"actormq/sim/loop"
	"actormq/sim/scenario"
)

const socketTimeout = 30 * time.Second

// Target is a running broker.
type Target struct {
	addresses      map[scenario.Protocol]string
	user, password string
}

var usualPorts = map[scenario.Protocol]string{scenario.MQTT: "1883", scenario.STOMP: "61613"}

// ParseTarget reads a broker's URLs: mqtt://[USER:PASSWORD@]HOST[:PORT], its like for stomp://, or both.
func ParseTarget(urls []string) (*Target, error) {
	t := &Target{addresses: make(map[scenario.Protocol]string)}
	for _, text := range urls {
		u, err := url.Parse(text)
		if err != nil || usualPorts[scenario.Protocol(u.Scheme)] == "" || u.Hostname() == "" {
			return nil, errors.New("a target is mqtt://HOST:PORT or stomp://HOST:PORT") // the text may hold a password
		}
		protocol := scenario.Protocol(u.Scheme)
		if t.addresses[protocol] != "" {
			return nil, fmt.Errorf("there can be only one %s:// target", protocol)
		}
		t.addresses[protocol] = net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), usualPorts[protocol]))
		if u.User != nil {
			t.user = u.User.Username()
			t.password, _ = u.User.Password()
		}
	}
	return t, nil
}

// URLs lists where the broker is, without its password.
func (t *Target) URLs() (urls []string) {
	for _, protocol := range []scenario.Protocol{scenario.MQTT, scenario.STOMP} {
		if address := t.addresses[protocol]; address != "" {
			urls = append(urls, string(protocol)+"://"+address)
		}
	}
	return urls
}

// remote is one run's way to a Target.
type remote struct {
	*Target
	loop *loop.Loop
	// prefix sets the run's names apart from the broker's own, and from those of other runs.
	prefix  string
	ctx     context.Context // ends with the run, and closes every socket
	hangUp  context.CancelFunc
	workers sync.WaitGroup
}

func (t *Target) open(l *loop.Loop) *remote {
	r := &remote{Target: t, loop: l, prefix: "sim-" + strings.ToLower(rand.Text()[:6])}
	r.ctx, r.hangUp = context.WithCancel(context.Background())
	return r
}

func (r *remote) close() {
	r.hangUp()
	r.workers.Wait()
}

// Speaks implements fleet.Broker.
func (r *remote) Speaks(protocol scenario.Protocol) bool { return r.addresses[protocol] != "" }

// Account implements fleet.Broker. Groups with logins of their own share their names, which the broker must keep apart.
func (r *remote) Account(g *scenario.Group) fleet.Account {
	if g.User != "" {
		return fleet.Account{User: g.User, Password: g.Password, Prefix: r.prefix}
	}
	return fleet.Account{User: r.user, Password: r.password, Prefix: r.prefix + "-" + g.Name}
}

// Dial implements fleet.Broker.
func (r *remote) Dial(protocol scenario.Protocol, far fleet.Receiver) fleet.Pipe {
	p := &tcpPipe{}
	p.changed.L = &p.mu
	r.workers.Go(func() {
		defer context.AfterFunc(r.ctx, p.Close)()
		cause := "the broker closed it"
		if err := p.run(r.ctx, r.addresses[protocol], func(data []byte) { r.loop.Post(r.ctx, func() { far.Received(data) }) }); !errors.Is(err, io.EOF) {
			cause = err.Error()
		}
		r.loop.Post(r.ctx, func() { far.Closed(cause) })
	})
	return p
}

// tcpPipe is a real connection. Its methods leave the waiting to its goroutines.
type tcpPipe struct {
	mu             sync.Mutex
	changed        sync.Cond
	unsent         net.Buffers
	paused, closed bool
}

func (p *tcpPipe) Write(data []byte) { p.change(func() { p.unsent = append(p.unsent, data) }) }
func (p *tcpPipe) Pause(paused bool) { p.change(func() { p.paused = paused }) }
func (p *tcpPipe) Close()            { p.change(func() { p.closed = true }) }

func (p *tcpPipe) change(apply func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	apply()
	p.changed.Broadcast()
}

// await waits, with the mutex held, until the condition holds or the pipe is closed.
func (p *tcpPipe) await(condition func() bool) {
	for !p.closed && !condition() {
		p.changed.Wait()
	}
}

// run connects, and reads until the connection ends.
func (p *tcpPipe) run(ctx context.Context, address string, received func([]byte)) error {
	socket, err := (&net.Dialer{Timeout: socketTimeout, KeepAlive: -1}).DialContext(ctx, "tcp", address)
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
	var writer sync.WaitGroup
	writer.Go(func() { p.write(socket) })
	defer writer.Wait()
	defer p.Close()
	for buffer := make([]byte, 16<<10); ; {
		p.change(func() { p.await(func() bool { return !p.paused }) })
		n, err := socket.Read(buffer)
		if n > 0 {
			received(bytes.Clone(buffer[:n]))
		}
		if err != nil {
			return err
		}
	}
}

func (p *tcpPipe) write(socket net.Conn) {
	defer func() { _ = socket.Close() }()
	for {
		var unsent net.Buffers
		p.change(func() {
			p.await(func() bool { return len(p.unsent) > 0 })
			unsent, p.unsent = p.unsent, nil
		})
		if len(unsent) == 0 {
			return
		}
		_ = socket.SetWriteDeadline(time.Now().Add(socketTimeout)) // if it fails, so does the write
		if _, err := unsent.WriteTo(socket); err != nil {
			return
		}
	}
}
