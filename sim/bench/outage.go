package bench

import (
	"errors"
	"fmt"
	"maps"
	"syscall"
	"time"
)

// outage passes 8 GB through a cluster that lacks a node, and notes the most memory and disk that either of the others takes
// in each half. The node then returns under the same load. To show that it is whole, the cluster has to do without its leader.
func outage(b *broker) (Figures, error) {
	v, err := b.whole()
	if err != nil {
		return nil, err
	}
	f, absent := qos1, b.nodes[(v.leader()+1)%len(b.nodes)]
	f.size = 4096
	load, err := f.beginRoaming(b)
	if err != nil {
		return nil, err
	}
	defer load.stop()
	absent.kill()
	got, half := Figures{}, int64(b.scaled(1<<20))
	for i, name := range []string{"early", "late"} {
		if got["memory_mb_"+name], got["disk_mb_"+name], err = peaks(b, load, int64(i+1)*half); err != nil {
			return nil, err
		}
	}
	got["missed_mb"] = float64(load.confirmed()) * float64(f.size) / mb

	began := time.Now()
	if err := b.restart(absent); err != nil {
		return nil, err
	}
	// It may look whole for a moment, before it learns how much it has missed.
	const steady = time.Second
	if v, err = b.awaitWhole(steady); err != nil {
		return nil, err
	}
	got["catch_up_s"] = (time.Since(began) - steady).Seconds()
	leader := b.nodes[v.leader()]
	took, err := load.timeTakeover(func() { leader.signal(syscall.SIGKILL) })
	if err != nil {
		return nil, fmt.Errorf("once the node was back: %w", err)
	}
	got["takeover_s"] = took.Seconds()
	maps.Copy(got, load.audit())
	return got, nil
}

// peaks watches the running nodes until so many messages have been confirmed.
func peaks(b *broker, load *roaming, until int64) (memory, disk float64, _ error) {
	confirmed := await(until, replyTimeout, func() int64 {
		for _, n := range b.nodes {
			if allocated, _ := diskMB(n.dir); n.alive() {
				memory, disk = max(memory, n.memoryMB()), max(disk, allocated)
			}
		}
		b.pause(200 * time.Millisecond)
		return load.confirmed()
	})
	if confirmed < until {
		return 0, 0, errors.New("confirmations stopped")
	}
	return memory, disk, nil
}
