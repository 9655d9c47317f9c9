package bench

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

// compare runs a flow before and after a change to the broker.
func compare(b *broker, f flow, change func() error) (Figures, error) {
	before, err := f.throughput(b)
	if err != nil {
		return nil, err
	}
	peak := b.watchMemory()
	if err := change(); err != nil {
		peak()
		return nil, err
	}
	after, err := f.throughput(b)
	return Figures{
		"before_per_s": before["per_s"], "after_per_s": after["per_s"], "slowdown": before["per_s"] / after["per_s"],
		"peak_memory_mb": peak(), "lost": before["lost"] + after["lost"], "disorder": before["disorder"] + after["disorder"],
	}, err
}

// watchMemory samples the broker's memory until the function that it returns is called for the peak.
func (b *broker) watchMemory() func() float64 {
	stop, peak := make(chan struct{}), make(chan float64)
	go func() {
		for most := 0.0; ; {
			most = max(most, b.memoryMB())
			select {
			case <-stop:
				peak <- most
				return
			case <-time.After(20 * time.Millisecond):
			}
		}
	}()
	return func() float64 {
		close(stop)
		return <-peak
	}
}

// growth fills a broker with count things, and measures publishes that match one of them.
// grow returns what has to stay connected.
func growth(count int, grow func(b *broker, count int) ([]client, error)) func(*broker) (Figures, error) {
	f := flow{qos: 1, producers: 1, consumers: 1, size: 256, window: 256, lag: 1024, to: to("things/0/state"), from: from("things/0/+")}
	return func(b *broker) (Figures, error) {
		var kept []client
		defer func() { closeAll(kept) }()
		return compare(b, f, func() (err error) {
			kept, err = grow(b, b.scaled(count))
			return err
		})
	}
}

func closeAll(clients []client) {
	for _, c := range clients {
		if c != nil {
			c.close()
		}
	}
}

// inParallel calls work for 0 to count-1, from this many goroutines, each of which stops at its first error.
func inParallel(workers, count int, work func(i int) error) error {
	errs := make([]error, workers)
	var running sync.WaitGroup
	for w := range errs {
		running.Go(func() {
			for i := w; i < count && errs[w] == nil; i += workers {
				errs[w] = work(i)
			}
		})
	}
	running.Wait()
	for _, err := range errs {
		if err != nil {
			return err
		}
	}
	return nil
}

// manyTopics leaves a retained message on each, so that the broker cannot simply forget them.
func manyTopics(b *broker, count int) ([]client, error) {
	c, err := dialMQTT(b.mqttAddr(), "filler", true, 1)
	if err != nil {
		return nil, err
	}
	defer c.close()
	c.(*mqttClient).retain = true
	p := &producer{size: 32, window: 1024, copies: 1, limit: int64(count), wake: make(chan struct{}, 1),
		destination: func(n int64) string { return fmt.Sprintf("things/%d/state", n) }}
	return nil, p.finish(c)
}

// finish runs a producer that has a limit until all is confirmed.
func (p *producer) finish(c client) error {
	stop := make(chan struct{})
	defer close(stop)
	go p.run(c, stop)
	if got := await(p.limit, replyTimeout, p.confirmed.Load); got < p.limit {
		return fmt.Errorf("the broker stopped confirming at %d of %d", got, p.limit)
	}
	return nil
}

func offlineID(i int) string { return fmt.Sprint("thing", i) }

// subscribeOffline leaves persistent sessions, each with one filter.
func subscribeOffline(b *broker, count int, filter func(i int) string) error {
	return inParallel(200, count, func(i int) error {
		c, err := dialMQTT(b.mqttAddr(), offlineID(i), false, 1)
		if err != nil {
			return err
		}
		defer c.close()
		return c.subscribe(filter(i))
	})
}

func wildcardSubscriptions(b *broker, count int) ([]client, error) {
	clients := make([]client, 100)
	return clients, inParallel(len(clients), count, func(i int) (err error) {
		if i < len(clients) {
			if clients[i], err = dialMQTT(b.mqttAddr(), fmt.Sprint("watcher", i), true, 1); err != nil {
				return err
			}
		}
		return clients[i%len(clients)].subscribe(fmt.Sprintf([]string{"things/%d/+", "+/%d/state", "things/%d/#"}[i%3], i+1))
	})
}

// stalled has a subscriber to all of the qos0 workload's traffic stop reading.
func stalled(b *broker) (Figures, error) {
	var c client
	defer func() { closeAll([]client{c}) }()
	return compare(b, qos0, func() (err error) {
		if c, err = dialMQTT(b.mqttAddr(), "stalled", true, 1); err != nil {
			return err
		}
		return c.subscribe("fleet/#")
	})
}

// deepSelector asks for the last of a million queued messages, while another consumer works on the queue.
func deepSelector(b *broker) (Figures, error) {
	const name = "/queue/haystack"
	f := flow{stomp: true, producers: 16, size: 256, window: 64, limit: int64(b.scaled(62500)), to: to(name)}
	t, err := fill(b, f)
	if err != nil {
		return nil, err
	}
	t.close()
	clients := make([]client, 3)
	defer closeAll(clients)
	for i, headers := range []string{"kind:needle\n", "selector:kind = 'needle'\n", "selector:kind IS NULL\n"} {
		if clients[i], err = dialSTOMP(b.stompAddr()); err != nil {
			return nil, err
		}
		clients[i].(*stompClient).headers = headers
	}
	needle := &producer{size: 256, copies: 1, limit: 1, destination: func(int64) string { return name }, wake: make(chan struct{}, 1)}
	if err := needle.finish(clients[0]); err != nil {
		return nil, err
	}
	peak, began := b.watchMemory(), time.Now()
	var found, others atomic.Int64
	err = errors.Join(clients[1].subscribe(name), clients[2].subscribe(name))
	go func() { _ = clients[1].read(nil, func([]byte) { found.Add(1) }) }()
	go func() {
		_ = clients[2].read(nil, func([]byte) {
			if others.Add(1)%10 == 0 {
				time.Sleep(time.Millisecond) // or it would soon leave no depth
			}
		})
	}()
	lost := 1 - await(1, 2*time.Minute, found.Load)
	return Figures{"found_s": time.Since(began).Seconds(), "others_got": float64(others.Load()), "peak_memory_mb": peak(), "lost": float64(lost)}, err
}
