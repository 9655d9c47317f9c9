package bench

import (
	"encoding/binary"
	"math/rand/v2"
	"sync/atomic"
	"time"
)

var epoch = time.Now()

// stamp is the start of every body; the rest is random, so that no store can compress it away.
type stamp struct {
	producer int
	sequence int64
	sent     time.Duration // since epoch
}

func readStamp(body []byte) stamp {
	field := func(i int) int64 { return int64(binary.LittleEndian.Uint64(body[8*i:])) }
	return stamp{int(field(0)), field(1), time.Duration(field(2))}
}

func (s stamp) fill(body []byte) {
	for i, value := range [...]int64{int64(s.producer), s.sequence, int64(s.sent)} {
		binary.LittleEndian.PutUint64(body[8*i:], uint64(value))
	}
	for i := 24; i+8 <= len(body); i += 8 {
		binary.LittleEndian.PutUint64(body[i:], rand.Uint64())
	}
}

// producer sends as fast as its two windows allow.
type producer struct {
	id          int
	size        int
	destination func(sequence int64) string
	window      int64         // most messages the broker has not confirmed; 0 where it confirms none
	lag         int64         // most messages consumers have not received; 0 for no limit
	copies      int64         // deliveries that each message should lead to
	limit       int64         // messages to send; 0 for no limit
	pace        time.Duration // between messages; 0 for none

	sent, confirmed, delivered atomic.Int64
	wake                       chan struct{}
}

func (p *producer) nudge() {
	select {
	case p.wake <- struct{}{}:
	default:
	}
}

func (p *producer) maySend() bool {
	sent := p.sent.Load()
	return (p.window == 0 || sent-p.confirmed.Load() < p.window) &&
		(p.lag == 0 || sent-p.delivered.Load()/p.copies < p.lag) &&
		(p.limit == 0 || sent < p.limit)
}

// run sends until stop closes or the connection ends.
func (p *producer) run(c client, stop <-chan struct{}) {
	go func() { _ = c.read(p.confirm, nil) }()
	p.write(c, stop)
}

func (p *producer) confirm() {
	p.confirmed.Add(1)
	p.nudge()
}

func (p *producer) write(c client, stop <-chan struct{}) {
	body := make([]byte, p.size)
	for {
		for burst := 0; burst < 1024 && p.maySend(); burst++ {
			sequence := p.sent.Add(1)
			stamp{p.id, sequence, time.Since(epoch)}.fill(body)
			if c.send(p.destination(sequence), body); p.pace > 0 {
				break
			}
		}
		if c.flush() != nil {
			return
		}
		if time.Sleep(p.pace); p.maySend() {
			p.nudge()
		}
		select {
		case <-stop:
			return
		case <-p.wake:
		}
	}
}
