package bench

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"
)

var deviceTopics = sync.OnceValue(func() []string {
	topics := make([]string, 1000)
	for i := range topics {
		topics[i] = fmt.Sprintf("fleet/%d/data", i)
	}
	return topics
})

func ownTopic(i int) string            { return deviceTopics()[i] }
func toOwnTopic(i int, _ int64) string { return ownTopic(i) }

func to(name string) func(int, int64) string { return func(int, int64) string { return name } }
func from(name string) func(int) string      { return func(int) string { return name } }

type workload struct {
	name      string
	run       func(*broker) (Figures, error)
	headline  string
	peers     []string // those that it is compared with, unless others are asked for
	env       []string
	config    string              // ActorMQ's, in YAML
	prepare   func(*broker) error // runs before the broker starts
	capMB     int                 // of the broker's memory; 0 for none
	clustered bool                // it is for SelfCluster alone
	long      bool                // it runs only when asked for
}

var (
	qos0   = flow{producers: 8, consumers: 8, size: 256, lag: 512, to: toOwnTopic, from: ownTopic}
	fanout = flow{producers: 1, consumers: 100, size: 256, lag: 256, copies: 100, to: to("news"), from: from("news")}
	qos1   = flow{qos: 1, producers: 50, consumers: 50, size: 256, window: 16, lag: 64, to: toOwnTopic, from: ownTopic}
	fleet  = flow{qos: 1, producers: 1000, consumers: 1, size: 256, window: 1, lag: 2, to: toOwnTopic, from: from("fleet/+/data")}
	// sparse is a large fleet that reports rarely: no topic is used twice.
	sparse = flow{qos: 1, producers: 50, consumers: 50, size: 256, window: 16, lag: 64,
		to:   func(producer int, sequence int64) string { return fmt.Sprintf("site/%d/%d/data", producer, sequence) },
		from: func(consumer int) string { return fmt.Sprintf("site/%d/+/data", consumer) },
	}
	queue = flow{stomp: true, producers: 16, consumers: 4, size: 1024, window: 32, lag: 128, to: to("/queue/work"), from: from("/queue/work")}
)

func workloads() []workload {
	activemq, mosquitto, both := []string{"activemq"}, []string{"mosquitto"}, []string{"activemq", "mosquitto"}
	durable := []string{"activemq", "artemis"}
	return []workload{
		{name: "qos1", run: qos1.throughput, headline: "per_s", peers: []string{"activemq", "artemis", "mosquitto"}},
		{name: "queue", run: queue.throughput, headline: "per_s", peers: durable},
		{name: "fleet", run: fleet.throughput, headline: "per_s", peers: mosquitto},
		{name: "sparse", run: sparse.throughput, headline: "per_s", peers: mosquitto},
		{name: "single", run: single, headline: "per_s", peers: activemq},
		{name: "qos0", run: qos0.throughput, headline: "per_s", peers: []string{"activemq", "nats"}},
		{name: "fanout", run: fanout.throughput, headline: "per_s", peers: []string{"nats"}},
		{name: "idle", run: idle(overTCP), headline: "connects_per_s", peers: mosquitto, env: []string{"ACTIVEMQ_TRANSPORT=+nio"}},
		{name: "jms1", run: jms(1), headline: "per_s", peers: durable},
		{name: "jms16", run: jms(16), headline: "per_s", peers: durable},
		{name: "empty", run: empty, long: true},
		{name: "idle-tls", run: idle(overTLS), prepare: listenForTLS, long: true},
		{name: "idle-ws", run: idle(overWebSocket), long: true},
		{name: "backlog", run: backlog, headline: "fill_per_s", peers: activemq, long: true},
		{name: "pin", run: pin, peers: activemq, long: true},
		{name: "crash", run: crash, peers: both, long: true},
		{name: "stalled", run: stalled, long: true},
		{name: "selector", run: deepSelector, long: true},
		{name: "topics", run: growth(1_000_000, manyTopics), long: true},
		{name: "sessions", run: sessions, long: true},
		{name: "leave", run: leave, long: true},
		{name: "wildcards", run: growth(100_000, wildcardSubscriptions), long: true},
		{name: "broadcast", run: broadcast, config: broadcastConfig, capMB: 1024, long: true},
		{name: "wildcard", run: wildcardConsumer, long: true},
		{name: "soak", run: soak, long: true},
		{name: "failover", run: failover, clustered: true, long: true},
		{name: "outage", run: outage, clustered: true, long: true},
	}
}

func find(name string) (workload, bool) {
	for _, w := range workloads() {
		if w.name == name {
			return w, true
		}
	}
	return workload{}, false
}

// Names lists the workloads, with or without those that take long.
func Names(long bool) (names []string) {
	for _, w := range workloads() {
		if long || !w.long {
			names = append(names, w.name)
		}
	}
	return names
}

// single sends one persistent message at a time, beside what one synced write costs on the same disk.
func single(b *broker) (Figures, error) {
	got, err := flow{qos: 1, producers: 1, consumers: 1, size: 256, window: 1, lag: 1, to: toOwnTopic, from: ownTopic}.throughput(b)
	if err != nil {
		return nil, err
	}
	file, err := os.Create(filepath.Join(b.dir, "sync-probe"))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	began, count := time.Now(), 0.0
	for ; time.Since(began) < time.Second; count++ {
		_, err := file.Write(make([]byte, 256))
		if err = errors.Join(err, file.Sync()); err != nil {
			return nil, err
		}
	}
	got["disk_syncs_per_s"] = count / time.Since(began).Seconds()
	return got, nil
}
