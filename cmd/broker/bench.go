package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"actormq/sim/bench"
)

func init() { commands = append(commands, benchCommand) }

func benchCommand() *cobra.Command {
	var options bench.Options
	var asJSON bool
	var chart string
	cmd := &cobra.Command{
		Use:   "bench",
		Short: "Measure this broker beside the peers that are installed",
		Long: "Starts each broker on loopback with an empty data folder in $TMPDIR, runs the workloads, and prints a table.\n" +
			"Workloads: " + strings.Join(bench.Names(true), ", ") + ".",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if options.Runs < 1 || options.Tries < 1 || options.Scale <= 0 {
				return errors.New("--runs, --tries and --scale must be more than 0")
			}
			if options.Binary, err = os.Executable(); err != nil {
				return err
			}
			options.Progress = cmd.ErrOrStderr()
			ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGTERM, os.Interrupt)
			defer stop()
			results, err := bench.Run(ctx, options)
			if err != nil {
				return err
			}
			return reportBench(cmd, results, asJSON, chart)
		},
	}
	flags := cmd.Flags()
	flags.StringSliceVar(&options.Brokers, "brokers", nil, "of actormq, activemq, artemis, mosquitto, nats, rabbitmq, and the clusters actormq3, nats3 and rabbitmq3 (default: each workload's usual peers, if installed)")
	flags.StringSliceVar(&options.Workloads, "workloads", bench.Names(false), "what to run")
	flags.IntVar(&options.Runs, "runs", 3, "runs to take the median of")
	flags.IntVar(&options.Port, "port", 24000, "first of the eight loopback ports to use; a cluster's other nodes begin 100 and 200 further")
	flags.BoolVar(&options.Spread, "spread", true, "deal the clients over a cluster's nodes, as a balancer would; or else all connect to the first")
	flags.IntVar(&options.Tries, "tries", 20, "times that the failover workload kills the leader, freezes it and stops it")
	flags.DurationVar(&options.Warmup, "warmup", 6*time.Second, "time not counted in a throughput workload")
	flags.DurationVar(&options.Measure, "for", 5*time.Second, "time counted in a throughput workload")
	flags.DurationVar(&options.Soak, "soak", 20*time.Minute, "length of the soak workload")
	flags.Float64Var(&options.Scale, "scale", 1, "size factor for the workloads that have a size")
	flags.BoolVar(&asJSON, "json", false, "print JSON instead of the table")
	flags.StringVar(&chart, "chart", "", "also draw the rates into this SVG `file`")
	return cmd
}

func reportBench(cmd *cobra.Command, results []bench.Result, asJSON bool, chart string) (err error) {
	if asJSON {
		err = json.NewEncoder(cmd.OutOrStdout()).Encode(results)
	} else {
		err = bench.WriteTable(cmd.OutOrStdout(), results)
	}
	if chart != "" {
		var picture bytes.Buffer
		err = errors.Join(err, bench.WriteChart(&picture, results), os.WriteFile(chart, picture.Bytes(), 0o644))
	}
	if i := slices.IndexFunc(results, func(r bench.Result) bool { return bench.IsSelf(r.Broker) && r.Failed() }); i >= 0 {
		return errors.Join(err, fmt.Errorf("the workload %s failed", results[i].Workload))
	}
	return err
}
