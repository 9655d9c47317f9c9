package main

import (
	"cmp"

	"github.com/spf13/cobra"

	"actormq/internal/server/bridge"
)

func init() { commands = append(commands, bridgesCommand) }

func bridgesCommand() *cobra.Command {
	cmd, _ := table[bridge.Status]{
		use: "bridges [SEARCH]", short: "List bridges, with their state, lag and last error", path: "/bridges", sorts: "name group pending",
		head: "GROUP BRIDGE URL STATE PENDING OLDEST SENT RECEIVED REFUSED LAST-ERROR",
		row: func(b *bridge.Status) []string {
			return []string{
				b.Group, b.Name, b.URL, string(b.State), number(b.Pending), cmp.Or(note(b.Oldest != 0, ago(b.Oldest)), "-"),
				number(b.Sent), number(b.Received), number(b.Refused), cmp.Or(note(b.LastError != "", ago(b.LastErrorAt)+": "+b.LastError), "-"),
			}
		},
	}.command()
	return cmd
}
