// Package sim runs a scenario and gives a verdict. By default all of the broker between its sockets and Badger
// runs on one thread over a simulated network, clock and disk, so that a seed decides every fault and
// interleaving. With a Target, the same clients, faults and checker meet a running broker.
package sim

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"runtime"
	"strings"
	"sync"

	"actormq/internal/base/rare"
	"actormq/persistence/replicated"
	"actormq/sim/check"
	"actormq/sim/fleet"
	"actormq/sim/history"
	"actormq/sim/loop"
	"actormq/sim/scenario"
	"actormq/sim/swarm"
)

// Options say what to run.
type Options struct {
	// Scenario gives the one for each seed.
	Scenario func(seed uint64) (*scenario.Scenario, error)
	Seed     uint64
	// Target is nil for the simulated broker.
	Target   *Target
	Progress func(fleet.Progress) // may be nil
	Log      io.Writer            // for the simulated broker's log; may be nil

	tamper tampering
}

// Always is an Options.Scenario that gives the same for every seed.
func Always(s *scenario.Scenario) func(uint64) (*scenario.Scenario, error) {
	return func(uint64) (*scenario.Scenario, error) { return s, nil }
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

	// Shrunk is for the caller to fill in too.
	Shrunk *swarm.Shrunk `json:"shrunk,omitempty"`
	// Warnings tell of what the scenario most likely does not mean.
	Warnings []string `json:"warnings,omitempty"`

	Played  *scenario.Scenario `json:"-"`
	History *history.History   `json:"-"`
	// Branches is nil for a Target.
	Branches *rare.Counts `json:"-"`
}

// Run plays a scenario once. An error means that there is no verdict.
func Run(ctx context.Context, options Options) (*Result, error) {
	s, err := options.Scenario(options.Seed)
	if err != nil {
		return nil, err
	}
	result := &Result{Scenario: s.Name, Seed: options.Seed, Verdict: Pass, Played: s}
	if options.Target == nil {
		return result.simulate(ctx, options)
	}
	if s.HasRoutes() {
		return nil, errors.New(`a scenario with "via" gives the broker routes, so it cannot run against a target`)
	}
	l := loop.Real(options.Seed)
	remote := options.Target.open(l)
	defer remote.close()
	result.Target = options.Target.URLs()
	if err := result.play(ctx, options, l, remote); err != nil {
		return nil, err
	}
	result.judge()
	return result, nil
}

func (r *Result) simulate(ctx context.Context, options Options) (*Result, error) {
	l := loop.Virtual(options.Seed)
	s := newSite(l, r.Played, options)
	defer s.switchOff()
	if err := r.play(ctx, options, l, s); err != nil && (s.failure == "" || ctx.Err() != nil) {
		return nil, fmt.Errorf("seed %d: %w", r.Seed, err)
	}
	s.conclude()
	s.askTraces(r.History)
	r.History.Findings, r.Branches = append(r.History.Findings, s.inspector.Findings...), new(s.reached)
	r.History.Takeovers = s.Takeovers()
	if r.judge(); s.failure != "" {
		r.Verdict, r.Violation = Fail, &check.Violation{What: "the broker failed by itself", Rule: placeOf(s.failure), Story: []string{s.failure}}
	}
	return r, nil
}

var sourceLine = regexp.MustCompile(`\w+\.go:\d+`)

// placeOf tells one failure from another: by the top of its stack, or else by its first words.
func placeOf(failure string) string {
	const frames = 8
	if lines := sourceLine.FindAllString(failure, frames); lines != nil {
		return strings.Join(lines, " ")
	}
	_, what, _ := strings.Cut(failure, "  ")
	return what[:strings.IndexAny(what+",", ",:")]
}

func (r *Result) play(ctx context.Context, options Options, l *loop.Loop, broker fleet.Broker) error {
	f, err := fleet.New(r.Played, options.Seed, l, broker)
	if err != nil {
		return err
	}
	f.Progress = options.Progress
	r.History, err = f.Run(ctx)
	r.Warnings = f.Warnings()
	return err
}

func (r *Result) judge() {
	h := r.History
	r.Digest, r.Clients, r.Faults = h.Digest(), len(h.Clients), len(h.Faults)
	for _, c := range h.Connections {
		if c.Online != 0 {
			r.Connections++
		}
	}
	if r.Counts, r.Violation = check.Judge(h); r.Violation != nil {
		r.Verdict = Fail
	}
}

// Sweep runs the seeds from options.Seed to last, and passes on each result in the order of the seeds.
// Simulated runs go side by side; a Target gets one at a time.
func Sweep(ctx context.Context, options Options, last uint64, each func(*Result)) error {
	type outcome struct {
		result *Result
		err    error
	}
	ahead := 0
	if cores := runtime.GOMAXPROCS(0); cores > 1 {
		ahead = 2*cores - 1 // runs differ in length, and a core must not wait for the first in line
	}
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

// maxShrinkEvents ends a shrinking whose runs are long, after about a minute.
const maxShrinkEvents = 500_000

// Shrink looks for a smaller scenario that breaks the same promise as a run of this text did.
func Shrink(ctx context.Context, text []byte, failed *Result) (swarm.Shrunk, error) {
	return shrink(ctx, text, failed, tampering{})
}

func shrink(ctx context.Context, text []byte, failed *Result, tamper tampering) (swarm.Shrunk, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	events := 0
	return swarm.Shrink(ctx, text, failed.Seed, func(s *scenario.Scenario, seed uint64) bool {
		r, err := Run(ctx, Options{Scenario: Always(s), Seed: seed, tamper: tamper})
		if err != nil {
			return false
		}
		heartbeats := int(s.Nodes-1) * int(r.History.Ended/replicated.Tick) // a cluster works even while its clients do not
		if events += r.Connections + r.Faults + r.Published + r.Delivered + r.Redelivered + heartbeats; events > maxShrinkEvents {
			stop()
		}
		return r.Violation != nil && r.Violation.Rule == failed.Violation.Rule
	})
}
