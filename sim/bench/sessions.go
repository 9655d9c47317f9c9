package bench

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"actormq/sim/wire"
)

// bystander is one message at a time, whose longest trip shows whether other work held up traffic.
var bystander = flow{clients: "bystander-", qos: 1, producers: 1, consumers: 1, size: 256, window: 1, lag: 1, to: toOwnTopic, from: ownTopic}

// worstTrip runs work beside the bystander, and returns the longest trip in milliseconds.
func worstTrip(b *broker, work func() error) (float64, error) {
	t, err := bystander.begin(b)
	if err != nil {
		return 0, err
	}
	defer t.close()
	if err := work(); err != nil {
		return 0, err
	}
	// A message that was held up until now has yet to arrive.
	delivered := func() int64 { _, _, n := t.totals(); return n }
	if want := delivered() + 1; await(want, replyTimeout, delivered) < want {
		return 0, errors.New("deliveries stopped")
	}
	return slices.Max(append(t.takeLatencies(), 0)).Seconds() * 1000, nil
}

// sessions leaves 1,000,000 persistent sessions offline, each with one subscription, and measures what
// they cost: memory, the pace of other traffic, the operator's pages, and a restart after SIGKILL.
func sessions(b *broker) (Figures, error) {
	before, err := qos1.throughput(b)
	if err != nil {
		return nil, err
	}
	count, began := b.scaled(1_000_000), time.Now()
	if err := subscribeOffline(b, count, func(i int) string { return fmt.Sprintf("commands/%d", i) }); err != nil {
		return nil, err
	}
	got := Figures{"connects_per_s": float64(count) / time.Since(began).Seconds()}
	b.pause(5 * time.Second)
	after, err := qos1.throughput(b)
	if err != nil {
		return nil, err
	}
	maps.Copy(got, Figures{
		"memory_mb": after["memory_mb"], "slowdown": before["per_s"] / after["per_s"],
		"lost": before["lost"] + after["lost"], "disorder": before["disorder"] + after["disorder"],
	})
	if IsSelf(b.name) {
		if got["pages_worst_trip_ms"], err = worstTrip(b, func() error { return timePages(b, got) }); err != nil {
			return nil, err
		}
	}
	b.kill()
	if err := b.start(); err != nil {
		return nil, err
	}
	got["restart_s"], got["restart_memory_mb"] = b.startup.Seconds(), b.memoryMB()
	return got, nil
}

// pages are what the console and a monitoring system ask for.
var pages = [...]struct{ figure, path string }{
	{"metrics_ms", "/metrics"},
	{"overview_ms", "/api/v1/overview"},
	{"groups_ms", "/api/v1/groups"},
	{"queues_ms", "/api/v1/queues"},
	{"topics_ms", "/api/v1/topics"},
	{"clients_ms", "/api/v1/clients"},
	{"subscribers_ms", "/api/v1/subscribers"},
	{"sorted_ms", "/api/v1/subscribers?sort=-pending"},
	{"search_ms", "/api/v1/subscribers?search=thing4242"},
	{"clients_search_ms", "/api/v1/clients?search=thing4242"},
	{"actors_ms", "/api/v1/actors"},
}

// timePages notes the median of three requests for each page.
func timePages(b *broker, got Figures) error {
	for _, page := range pages {
		var times [3]float64
		for i := range times {
			began := time.Now()
			if _, err := b.get(page.path); err != nil {
				return err
			}
			times[i] = time.Since(began).Seconds() * 1000
		}
		got[page.figure] = median(times[:])
	}
	return nil
}

// leave has 100,000 subscribers of one topic hang up at once. A machine seldom allows as many sockets,
// so a tenth are clean MQTT sessions, and the rest are STOMP subscriptions, 100 to a connection.
func leave(b *broker) (Figures, error) {
	const perConnection = 100
	clean := b.scaled(10_000)
	clients := make([]client, clean+9*clean/perConnection)
	defer closeAll(clients)
	began := time.Now()
	err := inParallel(200, len(clients), func(i int) (err error) {
		if i < clean {
			if clients[i], err = dialMQTT(b.mqttAddr(), fmt.Sprint("device", i), true, 1); err != nil {
				return err
			}
			return clients[i].subscribe("news")
		}
		if clients[i], err = dialSTOMP(b.stompAddr()); err != nil {
			return err
		}
		return clients[i].(*stompClient).subscribeMany("/topic/news", perConnection)
	})
	if err != nil {
		return nil, err
	}
	got := Figures{"join_s": time.Since(began).Seconds()}
	got["worst_trip_ms"], err = worstTrip(b, func() error {
		cpu, began := b.cpu(), time.Now()
		closeAll(clients)
		err := b.awaitClients(bystander.producers + bystander.consumers)
		got["leave_s"], got["leave_cpu_s"] = time.Since(began).Seconds(), (b.cpu() - cpu).Seconds()
		return err
	})
	return got, err
}

// subscribeMany returns once the broker has confirmed the last of the subscriptions.
func (c *stompClient) subscribeMany(destination string, count int) error {
	for id := 1; id <= count; id++ {
		c.out = wire.AppendNumber(wire.AppendHeader(wire.AppendCommand(c.out, "SUBSCRIBE"), "destination", destination), "id", uint64(id))
		if id == count {
			c.out = wire.AppendNumber(c.out, "receipt", 1)
		}
		c.out = wire.AppendEnd(c.out)
	}
	err := c.ask(c.frame.Parse)
	for err == nil && len(c.frame.Command) == 0 { // a line end between frames
		err = c.ask(c.frame.Parse)
	}
	if err == nil && string(c.frame.Command) != "RECEIPT" {
		err = fmt.Errorf("wanted RECEIPT, got %s %.200s", c.frame.Command, c.frame.Header("message"))
	}
	return err
}

// awaitClients waits until no more clients than this are online.
func (b *broker) awaitClients(most int) error {
	for began := time.Now(); ; b.pause(20 * time.Millisecond) {
		var list struct{ Total int }
		body, err := b.get("/api/v1/clients?state=online&limit=1")
		if err != nil {
			return err
		}
		if err := json.Unmarshal(body, &list); err != nil || list.Total <= most {
			return err
		}
		if time.Since(began) > 2*time.Minute {
			return fmt.Errorf("%d clients are still online", list.Total)
		}
	}
}
