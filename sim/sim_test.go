package sim

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"actormq/sim/fleet"
	"actormq/sim/history"
	"actormq/sim/scenario"
)

func load(t testing.TB, name string) *scenario.Scenario {
	t.Helper()
	s, err := scenario.Load(name)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func run(t testing.TB, options Options) *Result {
	t.Helper()
	r, err := Run(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func mustPass(t testing.TB, r *Result) {
	t.Helper()
	if v := r.Violation; v != nil {
		t.Fatalf("%s, seed %d: %s\n%s", r.Scenario, r.Seed, v.What, strings.Join(v.Story, "\n"))
	}
	if r.Verdict != Pass || r.Acknowledged == 0 || r.Delivered == 0 || r.Faults == 0 && len(r.Played.Faults) > 0 {
		t.Fatalf("%s, seed %d: %s after %d faults, with %+v", r.Scenario, r.Seed, r.Verdict, r.Faults, r.Counts)
	}
}

func sweepFile(t *testing.T, file string, seeds uint64) {
	t.Helper()
	options := Options{Scenario: Always(load(t, "testdata/"+file)), Seed: 1}
	if err := Sweep(t.Context(), options, seeds, func(r *Result) { mustPass(t, r) }); err != nil {
		t.Fatal(err)
	}
}

func TestEveryKindOfClientAndFaultAtOnce(t *testing.T) { sweepFile(t, "everything.yaml", 2) }

func TestStickySharingAndTheBoundOnOfflineSessions(t *testing.T) {
	sweepFile(t, "client-limits.yaml", 2)
}

func TestEveryLimitAtOnce(t *testing.T) { sweepFile(t, "at-every-limit.yaml", 2) }

func TestBacklogsDeeperThanMemory(t *testing.T) { sweepFile(t, "deep-backlog.yaml", 1) }

func TestScenariosPassAndTheSeedDecidesTheHistory(t *testing.T) {
	for _, name := range scenario.Names() {
		t.Run(name, func(t *testing.T) {
			options, seeds := Options{Scenario: Always(load(t, name)), Seed: 1}, map[string]uint64{}
			if err := Sweep(t.Context(), options, 3, func(r *Result) {
				mustPass(t, r)
				seeds[r.Digest] = r.Seed
			}); err != nil {
				t.Fatal(err)
			}
			if again := run(t, options); len(seeds) != 3 || seeds[again.Digest] != 1 {
				t.Errorf("the seeds gave %v, and then seed 1 gave %s", seeds, again.Digest)
			}
		})
	}
}

func TestFlakyMobileCutsEveryStepOfEveryHandshake(t *testing.T) {
	s := load(t, "flaky-mobile")
	if err := s.Scale(30*time.Minute, 10); err != nil {
		t.Fatal(err)
	}
	r, met := run(t, Options{Scenario: Always(s), Seed: 1}), map[string]bool{}
	mustPass(t, r)
	for _, f := range r.History.Faults {
		met[string(f.Kind)], met[f.Detail] = true, true
	}
	want := []string{"tunnel", "handover", "half-open", "delay", "absence", "while sending CONNECT", "before receiving CONNACK"}
	for _, packet := range []string{"PUBLISH", "PUBACK", "PUBREC", "PUBREL", "PUBCOMP"} {
		for _, where := range []string{"before sending ", "while sending ", "after sending ", "before receiving ", "after receiving "} {
			want = append(want, where+packet)
		}
	}
	for _, fault := range want {
		if !met[fault] {
			t.Errorf("no fault was %q", fault)
		}
	}
}

func TestClientsStayConnectedThroughCrashesOfTheirActors(t *testing.T) {
	s := load(t, "actor-crashes")
	s.Faults = s.Faults[:1] // queues, topics, sessions and subscriptions
	r := run(t, Options{Scenario: Always(s), Seed: 1})
	if mustPass(t, r); r.Connections != r.Clients || r.Redelivered != 0 {
		t.Errorf("%d crashes cost %d clients %d logins and %d repeats", r.Faults, r.Clients, r.Connections, r.Redelivered)
	}
}

func TestTheSeedAloneDecidesTrafficAndFaults(t *testing.T) {
	plan := func(tamper tampering) (times []time.Duration) {
		h := run(t, Options{Scenario: Always(load(t, "flaky-mobile")), Seed: 5, tamper: tamper}).History
		add := func(at history.Moment) { times = append(times, (at - h.Began).Round(time.Millisecond)) }
		for _, f := range h.Faults {
			if f.Kind == scenario.Tunnel {
				add(f.At)
			}
		}
		for _, m := range h.Messages {
			add(m.Created)
		}
		return times
	}
	if usual, other := plan(tampering{}), plan(confirmBeforeSync); !slices.Equal(usual, other) {
		t.Errorf("a broker with other timing met another plan: %d and %d events", len(usual), len(other))
	}
}

func TestAnInterruptedRunHasNoVerdict(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	options := Options{Scenario: Always(load(t, "flaky-mobile")), Progress: func(fleet.Progress) { cancel() }}
	if r, err := Run(ctx, options); r != nil || !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, %v", r, err)
	}
}

func BenchmarkSeed(b *testing.B) {
	for _, name := range scenario.Names() {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for options := (Options{Scenario: Always(load(b, name))}); b.Loop(); options.Seed++ {
				run(b, options)
			}
		})
	}
}

func TestASubscriptionThatGetsNothingIsWarnedOf(t *testing.T) {
	s := load(t, "cdc-pipeline")
	if r := run(t, Options{Scenario: Always(s)}); r.Warnings != nil {
		t.Fatalf("got %q", r.Warnings)
	}
	s.Groups[0].Classes()[0].Publish[0].Queue = "misspelt"
	if r := run(t, Options{Scenario: Always(s)}); r.Verdict != Pass || len(r.Warnings) == 0 || !strings.Contains(r.Warnings[0], "never got a message from") {
		t.Errorf("got %s and %q", r.Verdict, r.Warnings)
	}
}

func TestWhatHasNoEffectIsWarnedOf(t *testing.T) {
	s, err := scenario.Parse("idle", []byte(`
duration: 2s
groups:
  - policies: [{queue: "orders/#", max_count: 5}, {queue: "orders.>", max_count: 5}]
    backends: [{name: till, publish: [{queue: orders/new, every: 100ms}], subscribe: [{queue: orders/new}]}]
    operator: [{action: purge, queue: odrers, at: 1s}, {action: purge, queue: orders/new, at: 1s}]
faults: [{kind: kill, at: 1s, for: 1ms}, {kind: power-cut, during: xa-prepare, at: 1s, for: 1ms}]
`))
	if err != nil {
		t.Fatal(err)
	}
	want := []string{
		"the operator of default never got to purge odrers", "the policy of default for orders/# covers nothing; policies spell a/# as a.>",
		"fault 2, power-cut, never happened",
	}
	if r := run(t, Options{Scenario: Always(s)}); !slices.Equal(r.Warnings, want) {
		t.Errorf("got %q", r.Warnings)
	}
}

func TestAScheduledMessageIsCancelledOrSentThroughCrashes(t *testing.T) {
	options := Options{Scenario: Always(load(t, "testdata/cancelled-schedules.yaml")), Seed: 1}
	if err := Sweep(t.Context(), options, 3, func(r *Result) {
		if mustPass(t, r); r.Removed == 0 || r.Delivered == 0 {
			t.Errorf("seed %d cancelled %d messages and delivered %d", r.Seed, r.Removed, r.Delivered)
		}
	}); err != nil {
		t.Fatal(err)
	}
}
