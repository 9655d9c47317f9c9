package bench

import (
	"fmt"
	"sync/atomic"
	"time"
)

// fill runs a flow that has a limit until the broker has confirmed all of it. The caller closes it.
func fill(b *broker, f flow) (*traffic, error) {
	t, err := f.begin(b)
	if err != nil {
		return nil, err
	}
	want := f.limit * int64(f.producers)
	if got := await(want, replyTimeout, func() int64 { _, n, _ := t.totals(); return n }); got < want {
		t.close()
		return nil, fmt.Errorf("the broker stopped confirming at %d of %d", got, want)
	}
	return t, nil
}

// backlog stores 500,000 messages of 1 KB in one queue, crashes the broker, and drains the queue.
func backlog(b *broker) (Figures, error) {
	f := flow{stomp: true, producers: 16, size: 1024, window: 32, limit: int64(b.scaled(31250)), to: to("/queue/backlog")}
	total, began := f.limit*int64(f.producers), time.Now()
	t, err := fill(b, f)
	if err != nil {
		return nil, err
	}
	got := Figures{"fill_per_s": float64(total) / time.Since(began).Seconds(), "memory_mb": b.memoryMB()}
	got["disk_mb"], _ = b.diskMB()
	b.kill()
	t.close()
	if err := b.start(); err != nil {
		return nil, err
	}
	began = time.Now()
	drained, err := f.drain(b, "/queue/backlog")
	if err != nil {
		return nil, err
	}
	defer drained.close()
	count := await(total, 10*time.Second, func() int64 { _, _, n := drained.totals(); return n })
	got["restart_s"], got["drain_per_s"] = b.startup.Seconds(), float64(count)/time.Since(began).Seconds()
	got["lost"], got["disorder"] = float64(total-count), float64(drained.disorder.Load())
	return got, nil
}

// pin passes 512 MB through a queue that is consumed, with one message in 1,000 going to a queue
// that is not. It then waits up to a minute for the data folder to shrink to the 0.5 MB still owed.
func pin(b *broker) (Figures, error) {
	f := flow{stomp: true, producers: 16, consumers: 2, size: 4096, window: 32, limit: int64(b.scaled(8192)), from: from("/queue/fast")}
	f.to = func(producer int, sequence int64) string {
		if (sequence+int64(producer)*62)%1000 == 0 {
			return "/queue/slow"
		}
		return "/queue/fast"
	}
	t, err := fill(b, f)
	if err != nil {
		return nil, err
	}
	defer t.close()
	sent, _, _ := t.totals()
	owed := sent - await(sent, time.Second, func() int64 { _, _, n := t.totals(); return n })
	got := Figures{"owed_mb": float64(owed) * float64(f.size) / mb}
	for began := time.Now(); ; time.Sleep(500 * time.Millisecond) {
		got["disk_mb"], got["apparent_mb"] = b.diskMB()
		got["waited_s"] = time.Since(began).Seconds()
		if got["disk_mb"] <= 2*got["owed_mb"]+64 || got["waited_s"] > 60 {
			break
		}
	}
	slow, err := f.drain(b, "/queue/slow")
	if err != nil {
		return nil, err
	}
	defer slow.close()
	got["lost"] = float64(owed - await(owed, 3*time.Second, func() int64 { _, _, n := slow.totals(); return n }))
	return got, nil
}

// crash kills the broker five times while devices publish at QoS 1 to an offline persistent session,
// then counts the confirmed messages that the session never gets, and those that it gets twice.
func crash(b *broker) (Figures, error) {
	const rounds, devices = 5, 20
	session := func() (client, error) { return dialMQTT(b.mqttAddr(), "backend", false, 1) }
	c, err := session()
	if err != nil {
		return nil, err
	}
	if err := c.subscribe("fleet/+/data"); err != nil {
		return nil, err
	}
	c.close()

	var senders []*producer
	for round := range rounds {
		stop := make(chan struct{})
		for range devices {
			id := len(senders)
			c, err := dialMQTT(b.mqttAddr(), fmt.Sprint("device", id), true, 1)
			if err != nil {
				return nil, err
			}
			defer c.close()
			p := &producer{id: id, size: 256, window: 8, copies: 1, wake: make(chan struct{}, 1),
				destination: func(int64) string { return ownTopic(id) }}
			senders = append(senders, p)
			go p.run(c, stop)
		}
		time.Sleep(time.Duration(500+70*round) * time.Millisecond)
		b.kill()
		close(stop)
		if err := b.start(); err != nil {
			return nil, err
		}
	}

	var confirmed int64
	for _, p := range senders {
		confirmed += p.confirmed.Load()
	}
	if c, err = session(); err != nil {
		return nil, err
	}
	defer c.close()
	var found, repeated atomic.Int64
	seen := map[stamp]bool{}
	deliver := func(body []byte) {
		s := readStamp(body)
		if seen[s] {
			repeated.Add(1)
		} else if s.sequence <= senders[s.producer].confirmed.Load() {
			found.Add(1)
		}
		seen[s] = true
	}
	go func() { _ = c.read(nil, deliver) }()
	lost := confirmed - await(confirmed, 5*time.Second, found.Load)
	return Figures{"confirmed": float64(confirmed), "lost": float64(lost), "repeated": float64(repeated.Load())}, nil
}
