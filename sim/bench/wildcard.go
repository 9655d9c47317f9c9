package bench

import (
	"fmt"
	"sync/atomic"
	"time"
)

const allWork = "/queue/work.>"

// wildcardConsumer compares what a message costs a consumer of 100 queues with what it costs one of 10,000.
func wildcardConsumer(b *broker) (Figures, error) {
	few, err := consumeQueues(b, 100)
	if err != nil {
		return nil, err
	}
	if err := b.startEmpty(); err != nil {
		return nil, err
	}
	many, err := consumeQueues(b, b.scaled(10_000))
	if err != nil {
		return nil, err
	}
	got := Figures{"lost": few["lost"] + many["lost"], "disorder": few["disorder"] + many["disorder"]}
	for _, cost := range []string{"backlog_cpu", "backlog_time", "single_cpu", "single_time"} {
		got[cost+"_few_us"], got[cost+"_many_us"], got[cost+"_ratio"] = few[cost], many[cost], many[cost]/few[cost]
	}
	return got, nil
}

// consumeQueues gives the microseconds for each message: of a backlog that is spread over the queues, and then of one at a time.
func consumeQueues(b *broker, queues int) (Figures, error) {
	inTurn := func(_ int, sequence int64) string { return fmt.Sprint("/queue/work.", sequence%int64(queues)) }
	spread := flow{stomp: true, producers: 1, size: 256, window: 1024, limit: int64(b.scaled(200_000)), to: inTurn}
	t, err := fill(b, spread)
	if err != nil {
		return nil, err
	}
	t.close()
	b.pause(3 * time.Second) // or the checkpoint would count as the consumer's cost
	got, err := drainQueues(b, queues, spread.limit)
	if err != nil {
		return nil, err
	}
	single, err := flow{stomp: true, producers: 1, consumers: 1, size: 256, window: 1, lag: 1, to: inTurn, from: from(allWork)}.throughput(b)
	if err != nil {
		return nil, err
	}
	got["single_cpu"], got["single_time"] = single["cpu_us"], 1e6/single["per_s"]
	got["lost"] += single["lost"]
	got["disorder"] += single["disorder"]
	return got, nil
}

// drainQueues measures from the subscription to the last message.
func drainQueues(b *broker, queues int, total int64) (Figures, error) {
	c, err := dialSTOMP(b.stompAddr())
	if err != nil {
		return nil, err
	}
	defer c.close()
	cpu, began := b.cpu(), time.Now()
	if err := c.subscribe(allWork); err != nil {
		return nil, err
	}
	var delivered, disorder atomic.Int64
	last := make([]int64, queues) // there is an order only within each queue
	go func() {
		_ = c.read(nil, func(body []byte) {
			if n := readStamp(body).sequence; n <= last[n%int64(queues)] {
				disorder.Add(1)
			} else {
				last[n%int64(queues)] = n
				delivered.Add(1)
			}
		})
	}()
	count := await(total, replyTimeout, delivered.Load)
	each := func(d time.Duration) float64 { return float64(d.Microseconds()) / float64(max(count, 1)) }
	got := Figures{"backlog_cpu": each(b.cpu() - cpu), "backlog_time": each(time.Since(began)), "lost": float64(total - count)}
	b.pause(3 * time.Second) // for the last acknowledgements, and their checkpoint
	got["disorder"] = float64(disorder.Load())
	return got, nil
}
