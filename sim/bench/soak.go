package bench

import (
	"fmt"
	"os"
	"strings"
	"time"
)

const soakSamples = 40

// soak runs rounds of mixed traffic, in each of which every client reconnects and 500 devices come and go.
// For each resource it reports the median of the second quarter of the time, and of the last.
func soak(b *broker) (Figures, error) {
	got, series := Figures{}, map[string][]float64{}
	for round, began := 0, time.Now(); (round < 4 || time.Since(began) < b.Soak) && b.ctx.Err() == nil; round++ {
		sample, err := soakRound(b, round, got)
		if err != nil {
			return nil, err
		}
		fmt.Fprintf(b.Progress, "soak at %s: %s\n", time.Since(began).Round(time.Second), describe(sample, nil))
		for name, value := range sample {
			series[name] = append(series[name], value)
		}
	}
	for name, values := range series {
		if quarter := len(values) / 4; quarter > 0 {
			got[name+"_early"], got[name+"_late"] = median(values[quarter:2*quarter]), median(values[len(values)-quarter:])
		}
	}
	return got, nil
}

func soakRound(b *broker, round int, got Figures) (Figures, error) {
	const perSecond = 100 // for each producer: steady, so that it is time that tells and not load
	length := b.Soak / soakSamples
	var running []*traffic
	defer func() {
		for _, t := range running {
			t.close()
		}
	}()
	plain := qos0
	plain.clients, plain.to, plain.from = "plain", func(i int, _ int64) string { return ownTopic(100 + i) }, func(i int) string { return ownTopic(100 + i) }
	for _, f := range []flow{qos1, queue, plain} {
		f.pace = time.Second / perSecond
		t, err := f.begin(b)
		if err != nil {
			return nil, err
		}
		running = append(running, t)
	}
	err := inParallel(10, 500, func(i int) error {
		c, err := dialMQTT(b.mqttAddr(), fmt.Sprint("visitor", round, "-", i), true, 1)
		if err != nil {
			return err
		}
		defer c.close()
		b.pause(length / 50)
		c.send(fmt.Sprint("visits/", round, "/", i), []byte("hello"))
		return c.flush()
	})
	sample := b.resources()
	for _, t := range running {
		t.stop()
		b.pause(200 * time.Millisecond)
		expected, _, _ := t.totals()
		got["lost"] += float64(expected - await(expected, 3*time.Second, func() int64 { _, _, n := t.totals(); return n }))
		got["disorder"] += float64(t.disorder.Load())
		got["messages"] += float64(expected)
	}
	b.pause(200 * time.Millisecond) // for the last acknowledgements, which a reset would discard
	return sample, err
}

func (b *broker) resources() Figures {
	descriptors, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", b.nodes[0].cmd.Process.Pid))
	disk, _ := b.diskMB()
	return Figures{"memory_mb": b.memoryMB(), "descriptors": float64(len(descriptors)), "disk_mb": disk, "goroutines": b.metric("go_goroutines")}
}

// metric returns -1 if the broker does not give it.
func (b *broker) metric(name string) float64 {
	value := -1.0
	if text, err := b.get("/metrics"); err == nil {
		_, rest, _ := strings.Cut(string(text), "\n"+name+" ")
		_, _ = fmt.Sscan(rest, &value)
	}
	return value
}
