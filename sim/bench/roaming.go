package bench

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"actormq/sim/wire"
)

// silence is how long a roaming client waits for a byte before it takes its node for frozen, as a keep-alive of a second would.
const silence = time.Second

// impatient is a connection that ends when it has been silent.
type impatient struct{ *net.TCPConn }

func (c impatient) Read(p []byte) (int, error) {
	if err := c.SetDeadline(time.Now().Add(silence)); err != nil {
		return 0, err
	}
	return c.TCPConn.Read(p)
}

// roam keeps a client logged in. It tries the next node when its own refuses it or falls silent.
func (b *broker) roam(ctx context.Context, at int, login wire.Login, use func(client) error) {
	for ctx.Err() == nil {
		var c client
		s, err := dial(b.nodes[at%len(b.nodes)].addr(mqttPort))
		if err == nil {
			s.conn = impatient{s.tcp}
			c, err = s.logInMQTT(login, 1)
		}
		if err != nil {
			at++
			time.Sleep(10 * time.Millisecond)
			continue
		}
		release := context.AfterFunc(ctx, c.close)
		if errors.Is(use(c), os.ErrDeadlineExceeded) {
			at++
		}
		release()
		c.close()
	}
}

// pair is a producer and a consumer that outlive their connections.
type pair struct {
	*producer
	// resumed is when the first confirmation came on a connection that was made since the last fault, or 0.
	resumed  atomic.Int64
	repeated atomic.Int64
	skipped  atomic.Int64 // messages that had not come when a later one did
}

// roaming is a flow at QoS 1 between pairs, spread over a cluster's nodes.
type roaming struct {
	pairs   []*pair
	faultAt atomic.Int64 // since epoch, as resumed is
	stop    func()
}

func (f flow) beginRoaming(b *broker) (*roaming, error) {
	consumer := func(i int) wire.Login { return wire.Login{ClientID: fmt.Sprint("consumer", i)} }
	for i := range f.consumers {
		c, err := logInMQTT(b.mqttAddr(), consumer(i), 1)
		if err != nil {
			return nil, err
		}
		err = c.subscribe(f.from(i))
		if c.close(); err != nil {
			return nil, err
		}
	}
	ctx, cancel := context.WithCancel(b.ctx)
	var clients sync.WaitGroup
	r := &roaming{stop: func() { cancel(); clients.Wait() }}
	for i := range f.producers {
		p := &pair{producer: f.producer(i)}
		r.pairs = append(r.pairs, p)
		clients.Go(func() { b.roam(ctx, i+1, consumer(i), func(c client) error { return c.read(nil, p.receive) }) })
		clients.Go(func() {
			b.roam(ctx, i, wire.Login{ClientID: fmt.Sprint("producer", i), Clean: true}, func(c client) error { return r.produce(p, c) })
		})
	}
	return r, nil
}

// produce begins with what the last connection left unconfirmed.
func (r *roaming) produce(p *pair, c client) error {
	p.sent.Store(p.confirmed.Load())
	connected, ended := int64(time.Since(epoch)), make(chan struct{})
	var writing sync.WaitGroup
	writing.Go(func() { p.write(c, ended) })
	err := c.read(func() {
		if p.confirm(); p.resumed.Load() == 0 && connected > r.faultAt.Load() {
			p.resumed.Store(int64(time.Since(epoch)))
		}
	}, nil)
	close(ended)
	c.close()
	writing.Wait()
	return err
}

func (p *pair) receive(body []byte) {
	sequence, last := readStamp(body).sequence, p.delivered.Load()
	if sequence <= last {
		p.repeated.Add(1)
		return
	}
	p.skipped.Add(sequence - last - 1)
	p.delivered.Store(sequence)
	p.nudge()
}

// timeTakeover causes a fault, and returns how long it took until every producer was confirmed again.
func (r *roaming) timeTakeover(fault func()) (time.Duration, error) {
	began := time.Since(epoch)
	r.faultAt.Store(int64(began))
	for _, p := range r.pairs {
		p.resumed.Store(0)
	}
	fault()
	for slices.ContainsFunc(r.pairs, func(p *pair) bool { return p.resumed.Load() == 0 }) {
		if time.Sleep(20 * time.Millisecond); time.Since(epoch)-began > replyTimeout {
			return 0, errors.New("confirmations did not resume")
		}
	}
	var last int64
	for _, p := range r.pairs {
		last = max(last, p.resumed.Load())
	}
	return time.Duration(last) - began, nil
}

func (r *roaming) confirmed() (sum int64) {
	for _, p := range r.pairs {
		sum += p.confirmed.Load()
	}
	return sum
}

// audit waits for all that has been confirmed until now.
func (r *roaming) audit() Figures {
	got := Figures{"lost": 0, "redelivered": 0, "confirmed": 0}
	for _, p := range r.pairs {
		confirmed := p.confirmed.Load()
		missing := max(0, confirmed-await(confirmed, 5*time.Second, p.delivered.Load))
		got["lost"] += float64(missing + p.skipped.Load())
		got["redelivered"] += float64(p.repeated.Load())
		got["confirmed"] += float64(confirmed)
	}
	return got
}
