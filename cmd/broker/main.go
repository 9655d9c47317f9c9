// Broker is ActorMQ: the message broker, and the commands that operate it.
package main

import (
	"fmt"
	"os"
	_ "time/tzdata" // so that TZ works in the image, which has no zone files

	"github.com/spf13/cobra"

	"actormq/internal/base/printable"
)

// commands lists the constructors of the subcommands. Each file adds its own.
var commands []func() *cobra.Command

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:           "broker",
		Short:         "ActorMQ: MQTT, STOMP, OpenWire and AMQP on the same queues and topics",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	for _, command := range commands {
		root.AddCommand(command())
	}
	return root
}

func main() {
	if err := newRoot().Execute(); err != nil {
		fmt.Fprintln(os.Stderr, "broker:", printable.Lines(err.Error()))
		os.Exit(1)
	}
}
