package main

import "github.com/spf13/cobra"

func init() { commands = append(commands, migrateCommand) }

// migrations lists the constructors of migrate's subcommands. Each file adds its own.
var migrations []func() *cobra.Command

func migrateCommand() *cobra.Command {
	cmd := family("migrate", "Bring another broker's configuration or messages over")
	for _, migration := range migrations {
		cmd.AddCommand(migration())
	}
	return cmd
}
