package sim

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"strings"
	"sync"
	"time"

	"actormq/internal/server/config"
	"actormq/sim/fleet"
	"actormq/sim/loop"
	"actormq/sim/scenario"
)

const socketTimeout = 30 * time.Second

// Target is a running broker.
type Target struct {
	endpoints      map[config.Protocol]endpoint
	user, password string
	tls            *tls.Config
}

type endpoint struct {
	scheme
	name, address string
}

// scheme is what the start of a URL stands for.
type scheme struct {
	protocol  config.Protocol
	usualPort string
	secure    bool
}

var schemes = map[string]scheme{
	"mqtt": {config.MQTT, "1883", false}, "mqtts": {config.MQTT, "8883", true},
	"stomp": {config.STOMP, "61613", false}, "stomps": {config.STOMP, "61614", true},
	"amqp": {config.AMQP, "5672", false}, "amqps": {config.AMQP, "5671", true},
	"openwire": {config.OpenWire, "61616", false}, "openwires": {config.OpenWire, "61617", true},
	// As ActiveMQ spells them:
	"tcp": {config.OpenWire, "61616", false}, "ssl": {config.OpenWire, "61617", true},
	"mqtt+ssl": {config.MQTT, "8883", true}, "stomp+ssl": {config.STOMP, "61614", true}, "amqp+ssl": {config.AMQP, "5671", true},
}

// ParseTarget reads a broker's URLs, at most one for each protocol: SCHEME://[USER:PASSWORD@]HOST[:PORT].
// Those with TLS use this configuration, which may be nil.
func ParseTarget(urls []string, secured *tls.Config) (*Target, error) {
	t := &Target{endpoints: make(map[config.Protocol]endpoint), tls: secured}
	for _, text := range urls {
		u, err := url.Parse(text)
		if err != nil || schemes[u.Scheme].protocol == "" || u.Hostname() == "" { // the text may hold a password
			return nil, errors.New(`a target is mqtt://HOST:PORT, stomp://, amqp:// or openwire://, with an "s" before the colon for TLS`)
		}
		s := schemes[u.Scheme]
		if _, taken := t.endpoints[s.protocol]; taken {
			return nil, fmt.Errorf("there can be only one %s:// target", s.protocol)
		}
		t.endpoints[s.protocol] = endpoint{s, u.Scheme, net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), s.usualPort))}
		if u.User != nil {
			t.user = u.User.Username()
			t.password, _ = u.User.Password()
		}
	}
	return t, nil
}

// URLs lists where the broker is, without its password.
func (t *Target) URLs() (urls []string) {
	for _, protocol := range []config.Protocol{config.MQTT, config.STOMP, config.OpenWire, config.AMQP} {
		if at, ok := t.endpoints[protocol]; ok {
			urls = append(urls, at.name+"://"+at.address)
		}
	}
	return urls
}

// connect opens a socket.
func (t *Target) connect(ctx context.Context, protocol scenario.Protocol) (net.Conn, error) {
	at, plain := t.endpoints[protocol.Listener()], &net.Dialer{Timeout: socketTimeout, KeepAlive: -1}
	if at.secure {
		return (&tls.Dialer{NetDialer: plain, Config: t.tls}).DialContext(ctx, "tcp", at.address)
	}
	return plain.DialContext(ctx, "tcp", at.address)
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
func (r *remote) Speaks(protocol scenario.Protocol) bool {
	return r.endpoints[protocol.Listener()].address != ""
}

// Now implements fleet.Broker. The target's clock is taken to be this machine's.
func (r *remote) Now() time.Time { return time.Now() }

// Account implements fleet.Broker. Groups with logins of their own share their names, which the broker must keep apart.
func (r *remote) Account(g *scenario.Group, _ *scenario.Class) fleet.Account {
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
		socket, err := r.connect(r.ctx, protocol)
		if err == nil {
			err = p.run(r.ctx, socket, func(data []byte) { r.loop.Post(r.ctx, func() { far.Received(data) }) })
		}
		if !errors.Is(err, io.EOF) {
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

// run reads until the connection ends.
func (p *tcpPipe) run(ctx context.Context, socket net.Conn, received func([]byte)) error {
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
