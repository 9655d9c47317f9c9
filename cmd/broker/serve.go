package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"actormq/internal/server/config"
	"actormq/internal/server/node"
)

// drainTimeout bounds the wait for clients at shutdown.
const drainTimeout = 8 * time.Second

func init() { commands = append(commands, serveCommand) }

func serveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the broker",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return serve(cmd) },
	}
	config.AddFlags(cmd.Flags())
	return cmd
}

func serve(cmd *cobra.Command) error {
	cfg, err := config.Load(cmd.Flags(), os.Getenv)
	if err != nil {
		return err
	}
	stopping, stop := signal.NotifyContext(cmd.Context(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	hangUps := make(chan os.Signal, 1)
	signal.Notify(hangUps, syscall.SIGHUP)
	level := zap.NewAtomicLevelAt(levelOf(cfg))
	log := newLogger(cfg.LogFormat, level)
	node.ThinHeapProfile()
	go node.TuneMemory(stopping)
	n, err := node.Start(cfg, log)
	if err != nil {
		return err
	}
	n.ReloadFrom(node.Source{
		Load:     func() (*config.Config, error) { return config.Load(cmd.Flags(), os.Getenv) },
		Reloaded: func(cfg *config.Config) { level.SetLevel(levelOf(cfg)) },
	})
	go n.TuneScheduler(stopping)
	for _, port := range n.Ports {
		fmt.Printf("listening for %s\n", port)
	}
	if n.Mesh != nil {
		fmt.Printf("listening for the cluster on %s, as the node %s\n", n.Mesh.Address(), cfg.Cluster.Node)
	}
	fmt.Printf("ready, with data in %s\n", cfg.Data)

	for stopping.Err() == nil && err == nil {
		select {
		case <-hangUps:
			n.ReloadAll(stopping)
		case <-stopping.Done():
		case err = <-n.Failed():
			err = fmt.Errorf("stopping, since %w", err)
		}
	}
	stop() // a second signal ends the process at once
	draining, cancel := context.WithTimeout(context.Background(), drainTimeout)
	defer cancel()
	return errors.Join(err, n.Stop(draining))
}

func levelOf(cfg *config.Config) zapcore.Level {
	level, _ := zapcore.ParseLevel(string(cfg.LogLevel)) // the configuration has checked it
	return level
}

func newLogger(format config.LogFormat, level zap.AtomicLevel) *zap.Logger {
	layout := zap.NewProductionEncoderConfig()
	layout.EncodeTime = zapcore.ISO8601TimeEncoder
	encoder := zapcore.NewConsoleEncoder(layout)
	if format == "json" {
		encoder = zapcore.NewJSONEncoder(layout)
	}
	return zap.New(zapcore.NewCore(encoder, zapcore.Lock(os.Stderr), level))
}
