package bench

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"actormq/sim/wire"
)

// flow is steady traffic from producers to consumers.
type flow struct {
	clients              string // sets its client ids apart from another flow's
	user, password       string // over MQTT
	stomp                bool
	qos                  byte
	producers, consumers int
	size                 int
	window, lag, copies  int64 // see producer
	limit                int64
	pace                 time.Duration
	to                   func(producer int, sequence int64) string
	from                 func(consumer int) string
}

// traffic is a running flow.
type traffic struct {
	flow
	senders   []*producer
	clients   []client
	stop      func()
	disorder  atomic.Int64 // deliveries that repeat or precede an earlier one
	mu        sync.Mutex
	latencies []time.Duration
}

func (f flow) dial(b *broker, id string, clean bool) (client, error) {
	if f.stomp {
		return dialSTOMP(b.stompAddr())
	}
	return logInMQTT(b.mqttAddr(), wire.Login{ClientID: id, Clean: clean, User: f.user, Password: f.password}, f.qos)
}

func (f flow) producer(i int) *producer {
	return &producer{
		id: i, size: f.size, window: f.window, lag: f.lag, copies: max(1, f.copies), limit: f.limit, pace: f.pace,
		destination: func(sequence int64) string { return f.to(i, sequence) },
		wake:        make(chan struct{}, 1),
	}
}

func (f flow) begin(b *broker) (*traffic, error) {
	stop := make(chan struct{})
	t := &traffic{flow: f, stop: sync.OnceFunc(func() { close(stop) })}
	for i := range f.producers {
		t.senders = append(t.senders, f.producer(i))
	}
	for i := range f.consumers + f.producers {
		consumes := i < f.consumers
		c, err := f.dial(b, fmt.Sprint(f.clients, "client", i), !consumes || f.qos == 0)
		if err == nil && consumes {
			err = c.subscribe(f.from(i))
		}
		if err != nil {
			t.close()
			return nil, err
		}
		t.clients = append(t.clients, c)
	}
	for _, c := range t.clients[:f.consumers] {
		go t.consume(c)
	}
	for i, c := range t.clients[f.consumers:] {
		go t.senders[i].run(c, stop)
	}
	return t, nil
}

// drain starts one consumer of what this flow's producers left in a queue.
func (f flow) drain(b *broker, queue string) (*traffic, error) {
	c, err := f.dial(b, "drain", true)
	if err != nil {
		return nil, err
	}
	t := &traffic{flow: f, clients: []client{c}, stop: func() {}}
	for range f.producers {
		t.senders = append(t.senders, &producer{copies: 1})
	}
	if err := c.subscribe(queue); err != nil {
		return nil, err
	}
	go t.consume(c)
	return t, nil
}

func (t *traffic) consume(c client) {
	last := make([]int64, t.producers)
	count := 0
	_ = c.read(nil, func(body []byte) {
		s := readStamp(body)
		if s.sequence <= last[s.producer] {
			t.disorder.Add(1)
			return
		}
		last[s.producer] = s.sequence
		p := t.senders[s.producer]
		if p.delivered.Add(1)%p.copies == 0 && p.lag > 0 {
			p.nudge()
		}
		if count++; count%16 == 0 || t.lag == 1 {
			t.mu.Lock()
			t.latencies = append(t.latencies, time.Since(epoch)-s.sent)
			t.mu.Unlock()
		}
	})
}

func (t *traffic) totals() (expected, confirmed, delivered int64) {
	for _, p := range t.senders {
		expected += p.sent.Load() * p.copies
		confirmed += p.confirmed.Load()
		delivered += p.delivered.Load()
	}
	return expected, confirmed, delivered
}

func (t *traffic) takeLatencies() []time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	taken := t.latencies
	t.latencies = nil
	return taken
}

func (t *traffic) close() {
	t.stop()
	for _, c := range t.clients {
		c.close()
	}
}

// await polls count until it reaches want or has stood still for patience, and returns its last value.
func await(want int64, patience time.Duration, count func() int64) int64 {
	last, moved := count(), time.Now()
	for last < want && time.Since(moved) < patience {
		time.Sleep(20 * time.Millisecond)
		if now := count(); now != last {
			last, moved = now, time.Now()
		}
	}
	return last
}

// throughput counts deliveries end to end. Producers are held to their consumers' pace,
// so a broker gains nothing by accepting messages that it cannot pass on.
func (f flow) throughput(b *broker) (Figures, error) {
	t, err := f.begin(b)
	if err != nil {
		return nil, err
	}
	defer t.close()
	delivered := func() int64 { _, _, n := t.totals(); return n }

	b.pause(b.Warmup)
	t.takeLatencies()
	before, cpu, load, began := delivered(), b.cpu(), loadCPU(), time.Now()
	b.pause(b.Measure)
	count, elapsed := float64(delivered()-before), time.Since(began)
	cpu, load = b.cpu()-cpu, loadCPU()-load
	latencies := t.takeLatencies()
	if len(latencies) == 0 {
		return nil, errors.New("deliveries stopped")
	}
	slices.Sort(latencies)

	t.stop()
	time.Sleep(200 * time.Millisecond)
	expected, _, _ := t.totals()
	return Figures{
		"per_s":       count / elapsed.Seconds(),
		"cpu_us":      float64(cpu.Microseconds()) / count,
		"load_cpu_us": float64(load.Microseconds()) / count,
		"p50_ms":      latencies[len(latencies)/2].Seconds() * 1000,
		"p99_ms":      latencies[len(latencies)*99/100].Seconds() * 1000,
		"memory_mb":   b.memoryMB(),
		"lost":        float64(expected - await(expected, 3*time.Second, delivered)),
		"disorder":    float64(t.disorder.Load()),
	}, nil
}
