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

	"actormq/internal/config"
	"actormq/internal/node"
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
	log := newLogger(cfg)
	n, err := node.Start(cfg, log)
	if err != nil {
		return err
	}
	for _, port := range n.Ports {
		fmt.Printf("listening for %s on %s\n", port.Protocol, port.Address)
	}
	fmt.Printf("ready, with data in %s\n", cfg.Data)

	select {
	case <-stopping.Done():
	case err = <-n.Failed():
		err = fmt.Errorf("stopping, since the disk failed: %w", err)
	}
	stop() // a second signal ends the process at once
	draining, cancel := context.WithTimeout(context.Background(), drainTimeout)
	defer cancel()
	return errors.Join(err, n.Stop(draining))
}

func newLogger(cfg *config.Config) *zap.Logger {
	level, _ := zapcore.ParseLevel(string(cfg.LogLevel)) // the configuration has checked it
	layout := zap.NewProductionEncoderConfig()
	layout.EncodeTime = zapcore.ISO8601TimeEncoder
	encoder := zapcore.NewConsoleEncoder(layout)
	if cfg.LogFormat == "json" {
		encoder = zapcore.NewJSONEncoder(layout)
	}
	return zap.New(zapcore.NewCore(encoder, zapcore.Lock(os.Stderr), level))
}
