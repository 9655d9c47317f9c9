package bench

import (
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"
)

// The default group broadcasts, and the other is the quiet one.
const broadcastConfig = `
allow_anonymous: true
quota: {max_memory: 64MiB}
groups:
  quiet:
    users:
      app: {password: secret}
`

const (
	broadcastTopic = "everyone"
	broadcastBytes = 900
	broadcastBurst = 50 // messages of each way of publishing
	broadcastDelay = time.Second
	// broadcastPatience is for one message to reach the last session.
	broadcastPatience = 2 * time.Minute
)

var roundTrips = flow{user: "quiet:app", password: "secret", qos: 1, producers: 1, consumers: 1, size: 256, window: 1, lag: 1, to: toOwnTopic, from: ownTopic}

// broadcaster publishes numbered messages to the sessions.
type broadcaster struct {
	*broker
	sessions int
	sent     int64
	// arrived counts at the one session that is online. It subscribed last, so its copy is the last to be made.
	arrived atomic.Int64
}

// broadcast publishes to 20,000 offline sessions in three ways, while another group times its round trips.
func broadcast(b *broker) (Figures, error) {
	p := &broadcaster{broker: b, sessions: b.scaled(20_000)}
	if err := subscribeOffline(b, p.sessions, func(int) string { return broadcastTopic }); err != nil {
		return nil, err
	}
	witness, err := dialMQTT(b.mqttAddr(), "witness", false, 1)
	if err != nil {
		return nil, err
	}
	defer witness.close()
	if err := witness.subscribe(broadcastTopic); err != nil {
		return nil, err
	}
	go func() { _ = witness.read(nil, func([]byte) { p.arrived.Add(1) }) }()

	b.pause(3 * time.Second) // for the broker to give back the memory that the logins took
	got, err := p.measure()
	if err != nil {
		return nil, err
	}
	fmt.Fprintf(b.Progress, "the publishes are done: %s\n", describe(got, nil)) // collecting them takes longer still
	return got, p.collect(got)
}

func (p *broadcaster) measure() (_ Figures, err error) {
	got := Figures{"before_mb": p.memoryMB()}
	quiet, err := roundTrips.begin(p.broker)
	if err != nil {
		return nil, err
	}
	defer quiet.close()
	p.pause(time.Second)
	got["quiet_alone_ms"] = worstMS(quiet.takeLatencies())

	peak := p.watchMemory()
	for _, way := range []struct {
		name    string
		publish func() (client, error)
		delay   time.Duration
	}{{"pipelined", p.pipelined, 0}, {"transacted", p.transacted, 0}, {"scheduled", p.scheduled, broadcastDelay}} {
		began := time.Now().Add(way.delay)
		if err := p.await(way.publish()); err != nil {
			peak()
			return nil, fmt.Errorf("%s: %w", way.name, err)
		}
		got[way.name+"_copies_per_s"] = float64(broadcastBurst*p.sessions) / time.Since(began).Seconds()
	}
	p.pause(3 * time.Second) // the checkpoint of the last copies counts too
	got["growth_mb"] = peak() - got["before_mb"]

	quiet.stop()
	sent, _, _ := quiet.totals()
	got["lost"] = float64(max(sent-await(sent, replyTimeout, quiet.senders[0].delivered.Load), 0))
	trips := quiet.takeLatencies()
	got["quiet_worst_ms"], got["quiet_trips"], got["disorder"] = worstMS(trips), float64(len(trips)), float64(quiet.disorder.Load())
	return got, nil
}

func worstMS(latencies []time.Duration) float64 {
	return slices.Max(append(latencies, 0)).Seconds() * 1000
}

func (p *broadcaster) send(c client, topic string, count int) {
	body := make([]byte, broadcastBytes)
	for range count {
		p.sent++
		stamp{sequence: p.sent}.fill(body)
		c.send(topic, body)
	}
}

func (p *broadcaster) pipelined() (client, error) { return p.overMQTT(broadcastBurst) }

func (p *broadcaster) overMQTT(count int) (client, error) {
	c, err := dialMQTT(p.mqttAddr(), "broadcaster", true, 1)
	if err == nil {
		p.send(c, broadcastTopic, count)
	}
	return c, err
}

func (p *broadcaster) transacted() (client, error) {
	c, err := dialSTOMP(p.stompAddr())
	if err == nil {
		stomp := c.(*stompClient)
		stomp.headers = inTransaction
		stomp.transact("BEGIN")
		p.send(c, "/topic/"+broadcastTopic, broadcastBurst)
		stomp.transact("COMMIT")
	}
	return c, err
}

func (p *broadcaster) scheduled() (client, error) {
	c, err := dialSTOMP(p.stompAddr())
	if err == nil {
		c.(*stompClient).headers = fmt.Sprintf("AMQ_SCHEDULED_DELAY:%d\n", broadcastDelay.Milliseconds())
		p.send(c, "/topic/"+broadcastTopic, broadcastBurst)
	}
	return c, err
}

// await lets a publisher's messages go, and waits until all of their copies are made.
func (p *broadcaster) await(c client, err error) error {
	if err != nil {
		return err
	}
	ended := make(chan error, 1)
	go func() { ended <- c.read(func() {}, nil) }()
	err = c.flush()
	arrived := await(p.sent, broadcastPatience, p.arrived.Load)
	if c.close(); arrived < p.sent {
		return errors.Join(fmt.Errorf("only %d of %d messages reached the last session", arrived, p.sent), err, <-ended)
	}
	return nil
}

// collect has every session read up to one more message, and adds to the figures what was missing or out of turn.
func (p *broadcaster) collect(got Figures) error {
	if err := p.await(p.overMQTT(1)); err != nil {
		return err
	}
	var inTurn, disorder atomic.Int64
	peak, began := p.watchMemory(), time.Now()
	err := inParallel(50, p.sessions, func(i int) error {
		c, err := dialMQTT(p.mqttAddr(), offlineID(i), false, 1)
		if err != nil {
			return err
		}
		defer c.close()
		defer time.AfterFunc(replyTimeout, c.close).Stop()
		var last int64
		err = c.read(nil, func(body []byte) {
			n := readStamp(body).sequence
			if n <= last {
				disorder.Add(1)
				return
			}
			inTurn.Add(1)
			if last = n; n == p.sent {
				c.close()
			}
		})
		if last < p.sent {
			return fmt.Errorf("%s got nothing after message %d of %d: %w", offlineID(i), last, p.sent, err)
		}
		return nil
	})
	got["drain_per_s"], got["drain_growth_mb"] = float64(inTurn.Load())/time.Since(began).Seconds(), peak()-got["before_mb"]
	got["lost"] += float64(p.sent*int64(p.sessions) - inTurn.Load())
	got["disorder"] += float64(disorder.Load())
	return err
}
