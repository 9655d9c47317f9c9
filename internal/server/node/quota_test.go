package node_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"actormq/actors"
	"actormq/internal/testkit/brokertest"
)

// startWithQuota runs a broker with a group for each protocol, all with these settings, and the unbounded group free.
func startWithQuota(t *testing.T, settings string) *brokertest.Broker {
	t.Parallel()
	yaml := "groups:\n  free: {users: &users {app: {password: secret}}}\n"
	for _, p := range protocols {
		yaml += fmt.Sprintf("  %s: {users: *users, %s}\n", p.name, settings)
	}
	return brokertest.Start(t, brokertest.Config(t, yaml))
}

func (p protocol) bounded() login { return login{user: p.name + ":app"} }

var free = login{user: "free:app"}

func TestConnectionQuota(t *testing.T) {
	b := startWithQuota(t, "quota: {max_connections: 1}")
	eachProtocol(t, func(t *testing.T, p protocol) {
		first := p.connect(t, b, p.bounded())
		refused(t, errorOf(p.try(t, b, p.bounded())), atQuota...)
		p.connect(t, b, free)
		_ = first.socket.Close()
		brokertest.Eventually(t, "the place is free again", func() bool { return errorOf(p.try(t, b, p.bounded())) == nil })
	})
}

func TestDestinationQuota(t *testing.T) {
	b := startWithQuota(t, "quota: {max_destinations: 1}")
	eachProtocol(t, func(t *testing.T, p protocol) {
		kind := queue
		if p.name == "mqtt" {
			kind = topic
		}
		c := p.connect(t, b, p.bounded())
		ok(t, c.send(kind("a"), retainedPrefix))
		ok(t, c.send(kind("a"), retainedPrefix))
		refused(t, c.send(kind("b"), retainedPrefix), atQuota...)
		ok(t, p.connect(t, b, free).send(kind(p.name), retainedPrefix))
	})
}

func TestSubscriptionQuota(t *testing.T) {
	b := startWithQuota(t, "quota: {max_subscriptions: 2}")
	eachProtocol(t, func(t *testing.T, p protocol) {
		refused(t, p.connect(t, b, p.bounded(), topic("a"), topic("b")).subscribe(topic("c")), atQuota...)
		p.connect(t, b, free, topic("a"), topic("b"), topic("c"))
	})
}

// backlog makes sends to the topic "kept" pile up on disk, and returns the login that can drain them.
func backlog(t testing.TB, b *brokertest.Broker, l login) login {
	l.clientID, l.stored = "away", true
	watcher := mqtt.connect(t, b, login{user: l.user}, topic("gone"))
	leaving := l
	leaving.will = "gone"
	_ = mqtt.connect(t, b, leaving, topic("kept")).socket.Close()
	watcher.expect(t, "will")
	return l
}

func TestDiskQuotaRefuses(t *testing.T) {
	b := startWithQuota(t, "quota: {max_disk: 100 KiB}, when_full: refuse")
	body := strings.Repeat("x", 40<<10)
	backlog(t, b, free)
	eachProtocol(t, func(t *testing.T, p protocol) {
		away, c := backlog(t, b, p.bounded()), p.connect(t, b, p.bounded())
		ok(t, c.send(topic("kept"), body))
		ok(t, c.send(topic("kept"), body))
		refused(t, c.send(topic("kept"), body), atQuota...)
		ok(t, p.connect(t, b, free).send(topic("kept"), body))
		mqtt.connect(t, b, away).expect(t, body, body)
		brokertest.Eventually(t, "sending resumes", func() bool { return p.connect(t, b, p.bounded()).send(topic("kept"), body) == nil })
	})
}

func TestDiskQuotaHoldsUntilItIsRaised(t *testing.T) {
	b := startWithQuota(t, "")
	command(t, b, "group create small --max-disk 100k")
	command(t, b, "user add small:app --password-stdin")
	small, body := login{user: "small:app"}, strings.Repeat("x", 60<<10)
	c, held := stomp.connect(t, b, small), make(chan error, 1)
	ok(t, c.send(queue("q"), body))
	go func() { held <- c.send(queue("q"), body) }()
	for range 20 {
		ok(t, stomp.connect(t, b, free).send(queue("q"), body))
	}
	if len(held) > 0 {
		t.Fatalf("a send past the quota was answered: %v", <-held)
	}
	command(t, b, "group change small --max-disk 1MB")
	ok(t, await(t, held, "the held send"))
	stomp.connect(t, b, small, queue("q")).expect(t, body, body)
}

func TestMemoryQuota(t *testing.T) {
	b := startWithQuota(t, "quota: {max_memory: 1MB}")
	body := strings.Repeat("x", 4<<20)
	refused(t, stomp.connect(t, b, stomp.bounded()).send(queue("q"), body), atQuota...)
	ok(t, stomp.connect(t, b, stomp.bounded()).send(queue("q"), "small"))
	ok(t, stomp.connect(t, b, free).send(queue("q"), body))
}

// A busy machine can only make these slower, so the lower bound is safe to test.
func TestRateQuotasSlowAndLoseNothing(t *testing.T) {
	for _, quota := range []string{"max_message_rate: 50", "max_byte_rate: 50k"} {
		t.Run(quota, func(t *testing.T) {
			b := startWithQuota(t, "quota: {"+quota+"}")
			c, body, start := mqtt.connect(t, b, mqtt.bounded(), topic("t")), strings.Repeat("x", 1<<10), time.Now()
			for range 80 {
				ok(t, c.send(topic("t"), body))
				c.expect(t, body)
			}
			if took := time.Since(start); took < 500*time.Millisecond {
				t.Fatalf("80 messages, at 50 a second after the first 50, took %s", took)
			}
		})
	}
}

func TestAHeldProducerOfAnyProtocolIsNamedWithItsLimit(t *testing.T) {
	b := startWithQuota(t, "quota: {max_disk: 100 KiB}")
	body := strings.Repeat("x", 60<<10)
	eachProtocol(t, func(t *testing.T, p protocol) {
		sender := p.bounded()
		sender.clientID = "sender"
		away, c, held := backlog(t, b, p.bounded()), p.connect(t, b, sender), make(chan error, 1)
		ok(t, c.send(topic("kept"), body))
		go func() { held <- c.send(topic("kept"), body) }()
		var info actors.ClientInfo
		describe := func() *actors.HoldInfo {
			_, reply := call(t, b, "", http.MethodGet, "/api/v1/client?name=sender&group="+p.name, "")
			info = actors.ClientInfo{}
			ok(t, json.Unmarshal([]byte(reply), &info))
			return info.Hold
		}
		brokertest.Eventually(t, "it is held", func() bool { return describe() != nil })
		contains(t, info.Hold.Text+" "+info.Hold.Waiting[0].Destination, "1 producer (sender)", "max_disk is 100 KiB", "topic://kept")
		mqtt.connect(t, b, away).expect(t, body, body)
		ok(t, await(t, held, "the held send"))
		if describe() != nil || !info.Online {
			t.Errorf("once there is room, it is described as %+v", info)
		}
	})
}
