package main

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"actormq/internal/base/release"
)

func init() { commands = append(commands, versionCommand) }

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		Run: func(cmd *cobra.Command, _ []string) {
			fmt.Fprintf(cmd.OutOrStdout(), "ActorMQ %s %s/%s (%s)\n", release.Version, runtime.GOOS, runtime.GOARCH, runtime.Version())
		},
	}
}
