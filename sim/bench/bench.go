// Package bench runs the same workloads against ActorMQ and its peers.
// It starts every broker itself, on loopback, with an empty data folder.
package bench

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"actormq/interop/brokers"
)

// ActorMQ's names among the brokers.
const (
	Self        = "actormq"
	SelfCluster = "actormq3"
)

// IsSelf reports whether a broker is ActorMQ.
func IsSelf(broker string) bool { return broker == Self || broker == SelfCluster }

// Options say what to measure.
type Options struct {
	Binary    string   // ActorMQ's
	Brokers   []string // nil for each workload's usual peers, as far as they are installed
	Workloads []string
	Runs      int
	Port      int           // the first of eight; a cluster's other nodes begin 100 and 200 further
	Spread    bool          // deals the clients over a cluster's nodes; or else all go to the first
	Warmup    time.Duration // not counted in a throughput workload
	Measure   time.Duration
	Soak      time.Duration
	Scale     float64 // of the workloads that have a size
	Tries     int     // of each fault in the failover workload
	Progress  io.Writer
}

// Figures are a workload's results by name.
type Figures map[string]float64

// Result is one workload on one broker.
type Result struct {
	Workload string `json:"workload"`
	Broker   string `json:"broker"`
	// Figures are medians over the runs, except for faults, which are totals.
	Figures Figures `json:"figures"`
	Error   string  `json:"error,omitempty"`
}

// faults are the figures that must be zero in every run.
var faults = []string{"lost", "disorder", "repeated", "elections"}

// Failed reports whether the broker did not finish, or broke a promise.
func (r Result) Failed() bool {
	return r.Error != "" || slices.ContainsFunc(faults, func(name string) bool { return r.Figures[name] != 0 })
}

// installed lists ActorMQ and the peers that this machine has.
func installed() []string {
	names := []string{Self}
	for _, peer := range [][]string{
		{"activemq", "dpkg", "-L", "libactivemq-java"}, {"mosquitto", "dpkg", "-L", "mosquitto"}, {"nats", "nats-server", "-v"},
		{"artemis", "artemis", "version"},
	} {
		if exec.Command(peer[1], peer[2:]...).Run() == nil {
			names = append(names, peer[0])
		}
	}
	return names
}

// Run measures each workload on each broker. The brokers take
// turns within a workload, so that a slow spell of the machine falls on all of them.
func Run(ctx context.Context, options Options) ([]Result, error) {
	scripts, err := os.MkdirTemp("", "actormq-bench-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scripts)
	if err := errors.Join(os.CopyFS(scripts, brokers.Scripts), os.CopyFS(scripts, jmsSource),
		os.Chmod(filepath.Join(scripts, "classpath"), 0o700)); err != nil {
		return nil, err
	}
	for _, name := range options.Workloads {
		if _, ok := find(name); !ok {
			return nil, fmt.Errorf("there is no workload %q; choose from %v", name, Names(true))
		}
	}
	var results []Result
	available := sync.OnceValue(installed)
	for _, name := range options.Workloads {
		w, _ := find(name)
		runs, failures := map[string][]Figures{}, map[string]error{}
		names := options.Brokers
		if names == nil && w.clustered {
			names = []string{SelfCluster}
		} else if names == nil {
			names = slices.DeleteFunc(slices.Clone(available()), func(name string) bool { return name != Self && !slices.Contains(w.peers, name) })
		}
		for run := 1; run <= options.Runs; run++ {
			for _, brokerName := range names {
				got, err := w.runOn(ctx, &broker{Options: &options, name: brokerName, scripts: scripts})
				if ctx.Err() != nil {
					return results, ctx.Err()
				} else if err != nil {
					failures[brokerName] = err
				} else {
					runs[brokerName] = append(runs[brokerName], got)
				}
				fmt.Fprintf(options.Progress, "%s on %s, run %d: %s\n", name, brokerName, run, describe(got, err))
			}
		}
		for _, brokerName := range names {
			result := Result{Workload: name, Broker: brokerName, Figures: combine(runs[brokerName])}
			if err := failures[brokerName]; err != nil {
				result.Error = err.Error()
			}
			results = append(results, result)
		}
	}
	return results, nil
}

func (w workload) runOn(ctx context.Context, b *broker) (_ Figures, err error) {
	if w.clustered && b.name != SelfCluster {
		return nil, errors.New("the workload is for " + SelfCluster)
	}
	if b.dir, err = os.MkdirTemp("", "actormq-bench-"); err != nil {
		return nil, err
	}
	defer os.RemoveAll(b.dir)
	b.ctx, b.env, b.capMB = ctx, w.env, w.capMB
	if w.config != "" {
		if err := b.configure(w.config); err != nil {
			return nil, err
		}
	}
	if w.prepare != nil {
		if err := w.prepare(b); err != nil {
			return nil, err
		}
	}
	defer b.kill()
	if err := b.start(); err != nil {
		return nil, err
	}
	return w.run(b)
}

func combine(runs []Figures) Figures {
	if len(runs) == 0 {
		return nil
	}
	combined := Figures{}
	for name := range maps.Keys(runs[0]) {
		var values []float64
		for _, run := range runs {
			values = append(values, run[name])
			combined[name] += run[name]
		}
		if !slices.Contains(faults, name) {
			combined[name] = median(values)
		}
	}
	return combined
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
