package bench

import (
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"syscall"
)

// failover stores 100,000 sessions in a group, and puts it under the load of qos1. It counts the elections that all this
// causes. Then it kills, freezes and stops the group's leader, and times how long the last of the producers waits for a confirmation.
func failover(b *broker) (Figures, error) {
	before, err := b.whole()
	if err != nil {
		return nil, err
	}
	sessions := b.scaled(100_000)
	if err := subscribeOffline(b, sessions, func(i int) string { return fmt.Sprintf("commands/%d", i) }); err != nil {
		return nil, err
	}
	load, err := qos1.beginRoaming(b)
	if err != nil {
		return nil, err
	}
	defer load.stop()
	calm := 6 * b.Measure
	b.pause(calm)
	rate := float64(load.confirmed()) / calm.Seconds()
	after, err := b.settle()
	if err != nil {
		return nil, err
	}
	got := Figures{"elections": float64(after.terms() - before.terms()), "load_per_s": rate}
	for _, f := range leaderFaults {
		seconds, err := f.measure(b, load)
		if err != nil {
			return nil, fmt.Errorf("after a %s: %w", f.name, err)
		}
		got[f.name+"_median_s"], got[f.name+"_p95_s"], got[f.name+"_worst_s"] = median(seconds), percentile(seconds, 95), slices.Max(seconds)
	}
	maps.Copy(got, load.audit())
	load.stop()
	forgotten, err := countForgotten(b, sessions)
	got["lost"] += float64(forgotten)
	return got, err
}

// percentile is by nearest rank: the 95th of 20 values is the 19th.
func percentile(values []float64, percent int) float64 {
	return slices.Sorted(slices.Values(values))[(len(values)*percent+99)/100-1]
}

// countForgotten logs in with each stored session.
func countForgotten(b *broker, sessions int) (int64, error) {
	var forgotten atomic.Int64
	err := inParallel(200, sessions, func(i int) error {
		c, err := dialMQTT(b.mqttAddr(), offlineID(i), false, 1)
		if err != nil {
			return err
		}
		if c.close(); !c.(*mqttClient).packet.SessionPresent {
			forgotten.Add(1)
		}
		return nil
	})
	return forgotten.Load(), err
}

type leaderFault struct {
	name   string
	signal syscall.Signal
	mend   func(*broker, *node) error
}

var leaderFaults = []leaderFault{
	{"kill", syscall.SIGKILL, (*broker).restart},
	{"freeze", syscall.SIGSTOP, func(_ *broker, n *node) error { n.signal(syscall.SIGCONT); return nil }},
	{"stop", syscall.SIGTERM, (*broker).restart},
}

func (b *broker) restart(n *node) error {
	n.kill()
	return n.launch(b.ctx)
}

// measure returns the seconds that each try took.
func (f leaderFault) measure(b *broker, load *roaming) (seconds []float64, _ error) {
	for try := 1; try <= b.Tries; try++ {
		v, err := b.settle()
		if err != nil {
			return nil, err
		}
		leader := b.nodes[v.leader()]
		took, err := load.timeTakeover(func() { leader.signal(f.signal) })
		if err != nil {
			return nil, err
		}
		fmt.Fprintf(b.Progress, "%s %d, of n%d: %.2f s\n", f.name, try, v.leader(), took.Seconds())
		seconds = append(seconds, took.Seconds())
		if err := f.mend(b, leader); err != nil {
			return nil, err
		}
	}
	_, err := b.settle()
	return seconds, err
}
