package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"strconv"
	"strings"
	"syscall"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"actormq/internal/server/admin/client"
	"actormq/internal/server/config"
	"actormq/sim"
	"actormq/sim/fleet"
	"actormq/sim/report"
	"actormq/sim/scenario"
	"actormq/sim/swarm"
)

func init() { commands = append(commands, simCommand) }

// simFlags are what `broker sim` was asked for.
type simFlags struct {
	seed                    uint64
	seeds, duration, report string
	nodes                   nodesFlag
	targets                 []string
	devices                 int
	json, shrink, log       bool
	secure                  client.Options // only its files
	written                 []byte         // the scenario's text, unless it is drawn
}

// nodesFlag is a pflag.Value.
type nodesFlag struct{ swarm.Nodes }

func (n *nodesFlag) given() bool { return n.Nodes != swarm.Single }

func (*nodesFlag) Type() string { return "number" }

func (n *nodesFlag) String() string {
	switch n.Nodes {
	case swarm.Single:
		return ""
	case swarm.Changing:
		return "changing"
	case swarm.Mixed:
		return "mixed"
	}
	return strconv.Itoa(int(n.Nodes))
}

func (n *nodesFlag) Set(text string) error {
	number, _ := strconv.Atoi(text)
	for _, n.Nodes = range []swarm.Nodes{swarm.Mixed, swarm.Changing, swarm.Nodes(min(max(number, 3), scenario.MaxNodes))} {
		if n.String() == text {
			return nil
		}
	}
	return errors.New("it may be from 3 to 15, mixed or changing")
}

func simCommand() *cobra.Command {
	f := simFlags{nodes: nodesFlag{swarm.Single}}
	cmd := &cobra.Command{
		Use:   "sim SCENARIO",
		Short: "Replay a flaky fleet from a seed, and get a verdict",
		Long: "Runs a scenario against this broker's code on a simulated network, clock and disk or, with --target, against\n" +
			"any running broker. SCENARIO is a YAML file, one of " + strings.Join(scenario.Names(), ", ") + ",\n" +
			"or swarm, which draws a scenario from each seed.",
		Example: "  broker sim flaky-mobile --seed 7 --report report.html\n  broker sim swarm --seeds 1-1000 --nodes 3\n" +
			"  broker sim flaky-mobile --devices 200 --duration 1h\n  broker sim flaky-mobile --target mqtt://127.0.0.1:1883",
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("name one scenario or file; `broker sim list` shows the scenarios")
			}
			return f.run(cmd, args[0])
		},
		Args: cobra.ArbitraryArgs,
	}
	flags := cmd.Flags()
	flags.Uint64Var(&f.seed, "seed", 1, "the `number` that decides the traffic, the faults and every interleaving")
	flags.StringVar(&f.seeds, "seeds", "", "run a `range` of seeds, such as 1-1000")
	flags.StringVar(&f.duration, "duration", "", "how long traffic and faults go on: a `time` such as 1h (default: the scenario's)")
	flags.IntVar(&f.devices, "devices", 0, "scale the scenario to this `number` of devices")
	flags.Var(&f.nodes, "nodes", "simulate a cluster of this `number` of nodes: 3 to 15 or, for swarm, mixed or changing (default: the scenario's)")
	flags.StringArrayVar(&f.targets, "target", nil, "drive a running broker: a `URL`, mqtt://[USER:PASSWORD@]HOST:PORT, stomp://, amqp:// or openwire://, or mqtts:// and so on for TLS; may be given once for each")
	flags.StringVar(&f.secure.CAFile, "ca", "", "PEM `file` of the authorities to trust, for a target with TLS")
	flags.StringVar(&f.secure.CertFile, "cert", "", "PEM `file` of a certificate to show to that target")
	flags.StringVar(&f.secure.KeyFile, "key", "", "PEM `file` of that certificate's key")
	flags.BoolVar(&f.shrink, "shrink", false, "look for a smaller scenario that fails in the same way (default: only for swarm)")
	flags.StringVar(&f.report, "report", "", "write an HTML `file` of charts; in a sweep, of the first failure or else the last seed")
	flags.BoolVar(&f.json, "json", false, "print the result as one JSON object")
	flags.BoolVar(&f.log, "log", false, "print the simulated broker's log on standard error")
	show := &cobra.Command{Use: "show SCENARIO", Short: "Print a scenario, to start your own from", Args: cobra.ExactArgs(1), RunE: f.show}
	show.Flags().Uint64Var(&f.seed, "seed", 1, "the `number` that swarm draws its scenario from")
	show.Flags().Var(&f.nodes, "nodes", "the `number` of nodes that swarm draws its scenario for: 3 to 15, mixed or changing")
	cmd.AddCommand(&cobra.Command{Use: "list", Short: "List the shipped scenarios", Args: cobra.NoArgs, RunE: listScenarios}, show)
	return cmd
}

func listScenarios(cmd *cobra.Command, _ []string) error {
	table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	for _, name := range scenario.Names() {
		s, err := scenario.Load(name)
		if err != nil {
			return err
		}
		fmt.Fprintf(table, "%s\t%s\n", name, s.Summary)
	}
	fmt.Fprintf(table, "%s\t%s\n", swarm.Name, swarm.Summary)
	return table.Flush()
}

// text reads a file only once, since it may change, or be a pipe.
func (f *simFlags) text(name string, seed uint64) (_ []byte, err error) {
	if name == swarm.Name {
		return f.nodes.Text(seed), nil
	}
	if f.written == nil {
		f.written, err = scenario.Text(name)
	}
	return f.written, err
}

func (f *simFlags) show(cmd *cobra.Command, args []string) error {
	if f.nodes.given() && args[0] != swarm.Name {
		return errors.New("--nodes is for swarm; a file says `nodes: 3`")
	}
	text, err := f.text(args[0], f.seed)
	if err == nil {
		_, err = cmd.OutOrStdout().Write(text)
	}
	return err
}

// options reads the flags, and returns the last seed too.
func (f *simFlags) options(name string) (o sim.Options, last uint64, err error) {
	if o.Seed, last = f.seed, f.seed; f.seeds != "" {
		from, to, ranged := strings.Cut(f.seeds, "-")
		if !ranged {
			to = from
		}
		var lastErr error
		o.Seed, err = strconv.ParseUint(from, 10, 64)
		if last, lastErr = strconv.ParseUint(to, 10, 64); err != nil || lastErr != nil || last < o.Seed {
			return o, 0, fmt.Errorf("--seeds: %q is not a rising range such as 1-1000", f.seeds)
		}
	}
	var duration config.Duration
	if err := duration.UnmarshalText([]byte(cmp.Or(f.duration, "0"))); err != nil {
		return o, 0, fmt.Errorf("--duration: %w", err)
	}
	if f.nodes.Nodes < 0 && name != swarm.Name {
		return o, 0, fmt.Errorf("--nodes %s is for swarm; give a number", &f.nodes)
	}
	if o.Target, err = f.target(); err != nil {
		return o, 0, fmt.Errorf("--target: %w", err)
	}
	o.Scenario = func(seed uint64) (*scenario.Scenario, error) {
		text, err := f.text(name, seed)
		if err != nil {
			return nil, err
		}
		s, err := scenario.Parse(name, text)
		if err == nil && f.nodes.given() && name != swarm.Name {
			err = s.SetNodes(int(f.nodes.Nodes))
		}
		if err != nil {
			return nil, err
		}
		return s, s.Scale(time.Duration(duration), f.devices)
	}
	return o, last, nil
}

func (f *simFlags) target() (*sim.Target, error) {
	if f.targets == nil {
		return nil, nil
	}
	secured, err := f.secure.TLS()
	if err != nil {
		return nil, err
	}
	return sim.ParseTarget(f.targets, secured)
}

func (f *simFlags) run(cmd *cobra.Command, name string) error {
	options, last, err := f.options(name)
	if err = cmp.Or(f.checkTogether(cmd), err); err != nil {
		return err
	}
	if _, err := os.Stat(filepath.Dir(f.report)); err != nil { // better to learn of it before a long run
		return fmt.Errorf("--report: %w", err)
	}
	first, err := options.Scenario(options.Seed)
	if err != nil {
		return err
	}
	if name != swarm.Name {
		options.Scenario = sim.Always(first)
	}
	if f.log {
		options.Log = cmd.ErrOrStderr()
	}
	if err := f.checkShrink(cmd, name); err != nil {
		return err
	}
	if options.Target != nil && first.NeedsSimulation() {
		fmt.Fprintln(cmd.ErrOrStderr(), "The broker's own faults, operators, dead letters and presence can only be simulated, so this run has none.")
	}
	ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once

	progress, sweeping := newTicker(cmd.ErrOrStderr()), f.seeds != ""
	if sweeping && os.Getenv("GOGC") == "" {
		debug.SetGCPercent(400) // each seed leaves nothing but garbage
	} else if !sweeping {
		options.Progress = func(p fleet.Progress) {
			stage := "draining"
			if duration := time.Duration(first.Duration); p.Elapsed < duration {
				stage = fmt.Sprintf("%s of %s", p.Elapsed.Round(time.Second), duration)
			}
			progress.show("%s: %d of %d clients online, %d published, %d delivered", stage, p.Online, p.Clients, p.Published, p.Arrived)
		}
	}
	var sweep report.Sweep
	var result *sim.Result
	err = sim.Sweep(ctx, options, last, func(r *sim.Result) {
		if result = r; r.Verdict == sim.Fail {
			r.Replay = f.replay(r)
		}
		if sweep.Add(r); sweeping {
			progress.show("seed %d of %s: %d failed", r.Seed, f.seeds, len(sweep.FailedSeeds))
		}
	})
	if progress.clear(); errors.Is(err, context.Canceled) {
		return errors.New("interrupted, so there is no verdict")
	} else if err != nil {
		return err
	}
	if failed := sweep.FirstFailure; failed != nil && f.shrink {
		fmt.Fprintf(cmd.ErrOrStderr(), "Seed %d failed. Shrinking it; Ctrl-C stops that.\n", failed.Seed)
		if err := f.shrinkFailure(ctx, failed); err != nil {
			return err
		}
	}
	return f.conclude(cmd.OutOrStdout(), &sweep, result)
}

// checkTogether refuses a flag that the others would leave without effect.
func (f *simFlags) checkTogether(cmd *cobra.Command) error {
	switch given := cmd.Flags().Changed; {
	case given("seed") && given("seeds"):
		return errors.New("give either --seed or --seeds")
	case f.log && (given("seeds") || given("target")):
		return errors.New("--log is for one simulated run, so it cannot be used with --seeds or --target")
	case given("nodes") && given("target"):
		return errors.New("--nodes is for the simulated broker, so it cannot be used with --target")
	case !given("target") && (given("ca") || given("cert") || given("key")):
		return errors.New("--ca, --cert and --key are for a --target with TLS")
	}
	return nil
}

// checkShrink decides whether a failure is to be shrunk, which takes the scenario as it is written.
func (f *simFlags) checkShrink(cmd *cobra.Command, name string) error {
	asWritten := f.targets == nil && f.duration == "" && f.devices == 0 && (name == swarm.Name || !f.nodes.given())
	if !cmd.Flags().Changed("shrink") {
		f.shrink = name == swarm.Name && asWritten
	} else if f.shrink && !asWritten {
		return errors.New("--shrink cannot be used with --target, --duration or --devices, or with --nodes but for swarm")
	}
	return nil
}

func (f *simFlags) shrinkFailure(ctx context.Context, failed *sim.Result) error {
	text, err := f.text(failed.Scenario, failed.Seed)
	if err != nil {
		return err
	}
	shrunk, err := sim.Shrink(ctx, text, failed)
	if err == nil && shrunk.Text != string(text) {
		failed.Shrunk = &shrunk
	}
	return err
}

// conclude prints the verdict and writes the report. A violation is an error.
func (f *simFlags) conclude(out io.Writer, sweep *report.Sweep, last *sim.Result) (err error) {
	switch sweeping := f.seeds != ""; {
	case f.json && sweeping:
		err = json.NewEncoder(out).Encode(sweep)
	case f.json:
		err = json.NewEncoder(out).Encode(last)
	case sweeping:
		err = sweep.Text(out)
	default:
		err = report.Text(out, last)
	}
	if err == nil && f.report != "" {
		var page bytes.Buffer
		shown := cmp.Or(sweep.FirstFailure, last)
		if err = report.HTML(&page, shown.Played, shown); err == nil {
			err = os.WriteFile(f.report, page.Bytes(), 0o666)
		}
	}
	if err == nil && sweep.Verdict == sim.Fail {
		err = errors.New("a promise was broken")
	}
	return err
}

var plainWord = regexp.MustCompile(`^[\w./:-]+$`)

// replay returns the command that runs one seed again. It leaves a target's password out.
func (f *simFlags) replay(r *sim.Result) string {
	words := []string{"broker", "sim", r.Scenario, "--seed", strconv.FormatUint(r.Seed, 10)}
	if f.nodes.given() {
		words = append(words, "--nodes", f.nodes.String())
	}
	if f.duration != "" {
		words = append(words, "--duration", f.duration)
	}
	if f.devices != 0 {
		words = append(words, "--devices", strconv.Itoa(f.devices))
	}
	for _, url := range r.Target {
		words = append(words, "--target", url)
	}
	for _, flag := range [][]string{{"--ca", f.secure.CAFile}, {"--cert", f.secure.CertFile}, {"--key", f.secure.KeyFile}} {
		if flag[1] != "" {
			words = append(words, flag...)
		}
	}
	for i, word := range words {
		if !plainWord.MatchString(word) {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}

// ticker shows progress: in place on a terminal, and a line now and then in a log.
type ticker struct {
	w        io.Writer
	terminal bool
	last     time.Time
}

func newTicker(w io.Writer) *ticker {
	file, ok := w.(*os.File)
	return &ticker{w: w, terminal: ok && term.IsTerminal(int(file.Fd())), last: time.Now()}
}

func (t *ticker) show(format string, values ...any) {
	every, end := 5*time.Second, "\n"
	if t.terminal {
		every, end = 200*time.Millisecond, ""
	}
	if time.Since(t.last) >= every {
		t.last = time.Now()
		t.clear()
		fmt.Fprintf(t.w, format+end, values...)
	}
}

func (t *ticker) clear() {
	if t.terminal {
		fmt.Fprint(t.w, "\r\x1b[K")
	}
}
