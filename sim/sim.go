// Package sim runs a scenario and gives a verdict. By default the real connectors, actors, supervisors
// and journal run on one thread over a simulated network, clock and disk, so that a seed decides every
// fault and interleaving. With a Target, the same clients, faults and checker meet a running broker.
package sim

import (
	"context"
	"runtime"
	"sync"

	"actormq/sim/check"
	"actormq/sim/fleet"
	"actormq/sim/history"
	"actormq/sim/loop"
	"actormq/sim/scenario"
)

// Options say what to run.
type Options struct {
	Scenario *scenario.Scenario
	Seed     uint64
	// Target is nil for the simulated broker.
	Target   *Target
	Progress func(fleet.Progress) // may be nil

	tamper tampering
}

// Verdict is Pass or Fail.
type Verdict string

// The verdicts.
const (
	Pass Verdict = "pass"
	Fail Verdict = "fail"
)

// Result is what one run came to.
type Result struct {
	Scenario string   `json:"scenario"`
	Seed     uint64   `json:"seed"`
	Target   []string `json:"target,omitempty"`
	Clients  int      `json:"clients"`
	// Connections counts the logins, and Faults those that took effect.
	Connections int `json:"connections"`
	Faults      int `json:"faults"`
	check.Counts
	Digest    string           `json:"digest"`
	Verdict   Verdict          `json:"verdict"`
	Violation *check.Violation `json:"violation,omitempty"`
	// Replay is a command that runs it again, for the caller to fill in.
	Replay string `json:"replay,omitempty"`

	History *history.History `json:"-"`
}

// Run plays a scenario once. An error means that there is no verdict.
func Run(ctx context.Context, options Options) (*Result, error) {
	s := options.Scenario
	result := &Result{Scenario: s.Name, Seed: options.Seed, Verdict: Pass}
	var broker fleet.Broker
	var simulated *machine
	l := loop.Virtual(options.Seed)
	if options.Target == nil {
		simulated = newMachine(l, s, options.Seed, options.tamper)
		broker = simulated
	} else {
		l = loop.Real(options.Seed)
		remote := options.Target.open(l)
		defer remote.close()
		broker, result.Target = remote, options.Target.URLs()
	}
	f, err := fleet.New(s, options.Seed, l, broker)
	if err != nil {
		return nil, err
	}
	f.Progress = options.Progress
	h, err := f.Run(ctx)
	failed := simulated != nil && len(simulated.failures) > 0
	if err != nil && (!failed || ctx.Err() != nil) {
		return nil, err
	}
	result.History, result.Digest, result.Clients, result.Faults = h, h.Digest(), len(h.Clients), len(h.Faults)
	for _, c := range h.Connections {
		if c.Online != 0 {
			result.Connections++
		}
	}
	if result.Counts, result.Violation = check.Judge(h); failed {
		result.Violation = &check.Violation{What: "the broker failed by itself", Story: simulated.failures[:1]}
	}
	if result.Violation != nil {
		result.Verdict = Fail
	}
	return result, nil
}

// Sweep runs the seeds from options.Seed to last, and passes on each result in the order of the seeds.
// Simulated runs go side by side; a Target gets one at a time.
func Sweep(ctx context.Context, options Options, last uint64, each func(*Result)) error {
	type outcome struct {
		result *Result
		err    error
	}
	ahead := runtime.GOMAXPROCS(0) - 1
	if options.Target != nil {
		ahead = 0
	}
	ctx, cancel := context.WithCancel(ctx)
	var runs sync.WaitGroup
	defer runs.Wait()
	defer cancel()
	var running []chan outcome
	for more := true; more || len(running) > 0; running = running[1:] {
		for ; more && len(running) <= ahead; options.Seed++ {
			done, one := make(chan outcome, 1), options
			runs.Go(func() {
				result, err := Run(ctx, one)
				done <- outcome{result, err}
			})
			running, more = append(running, done), options.Seed < last
		}
		first := <-running[0]
		if first.err != nil {
			return first.err
		}
		each(first.result)
	}
	return nil
}
