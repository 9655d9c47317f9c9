package main

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"actormq/internal/server/admin"
	"actormq/internal/server/admin/client"
	"actormq/internal/server/cluster"
	"actormq/persistence/datadir"
	"actormq/persistence/replicated"
)

func init() { commands = append(commands, clusterCommand) }

func clusterCommand() *cobra.Command {
	cmd := family("cluster", "Look at a cluster, change it, or try one out")
	cmd.AddCommand(clusterStatusCommand(), addNodeCommand(), removeNodeCommand(), drainCommand(), moveGroupCommand(), recoverCommand(), demoCommand(), detachCommand())
	return cmd
}

func clusterStatusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the nodes, who leads what, and how far each lags",
		Long: "Show the nodes, who leads what, and how far each lags, as the node at --url sees them.\n" +
			"A lag is a number of committed log entries. Only --json lists the shards that hold no group.",
		Args: cobra.NoArgs,
	}
	r := addRemote(cmd)
	cmd.RunE = func(*cobra.Command, []string) error {
		return show(r, client.Request{Path: "/cluster"}, describeCluster)
	}
	return cmd
}

func describeCluster(p *page, s cluster.Status) {
	if s.Node == "" {
		p.line("This broker is a single node, and part of no cluster.")
		return
	}
	p.row("Cluster", cmp.Or(s.Cluster, "not formed yet"))
	p.row("This node", s.Node+", "+cmp.Or(note(s.Unready == "", "ready"), "not ready: "+s.Unready))
	for _, change := range s.Changes {
		p.row("Under way", change)
	}
	p.row()
	p.row("NODE", "ADDRESS", "STATE", "LEADS", "HOLDS", "LAG", "ZONE", "VERSION")
	for _, n := range s.Nodes {
		cells := []string{n.Name, cmp.Or(n.Address, "-"), string(n.State), admin.Count(int64(n.Leads), "shard"), number(n.Holds),
			lag(n.State == cluster.Down, n.Lag), cmp.Or(n.Zone, "-"), cmp.Or(n.Version, "-")}
		if n.Problem != "" {
			cells = append(cells, n.Problem)
		}
		p.row(cells...)
	}
	if len(s.Shards) == 0 {
		return
	}
	p.row()
	p.row("SHARD", "LEADER", "TERM", "OTHERS", "GROUPS")
	for _, shard := range s.Shards {
		if shard.Shard == 0 || len(shard.Groups) > 0 {
			p.row(number(shard.Shard), cmp.Or(shard.Leader, "none")+note(shard.Pinned != "", " (pinned"+note(shard.Pinned != shard.Leader, " to "+shard.Pinned)+")"),
				fmt.Sprint(shard.Term), describeOthers(&shard), describeGroups(&shard))
		}
	}
}

// lag is not known of a node that is down.
func lag(down bool, entries uint64) string { return cmp.Or(note(down, "-"), fmt.Sprint(entries)) }

func describeOthers(shard *cluster.ShardStatus) string {
	var others []string
	for _, r := range shard.Replicas {
		if r.Node != shard.Leader {
			others = append(others, r.Node+note(r.Role != replicated.Follower, " "+string(r.Role))+note(r.Lag > 0 && r.Role != replicated.Down, fmt.Sprint(" lags ", r.Lag)))
		}
	}
	return strings.Join(others, ", ")
}

func describeGroups(shard *cluster.ShardStatus) string {
	const most = 5
	switch groups := shard.Groups; {
	case shard.Shard == 0:
		return "(the groups and users)"
	case len(groups) > most:
		return fmt.Sprintf("%s and %d more", strings.Join(groups[:most], ", "), len(groups)-most)
	default:
		return strings.Join(groups, ", ")
	}
}

func detachCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "detach",
		Short: "Make the data folder of a stopped node that of a single node, for good",
		Long: "Make the data folder of a stopped node that of a single node, for good. Stop all nodes first:\n" +
			"the folder lacks whatever the others confirm without it, and can never rejoin them.",
		Args: cobra.NoArgs,
	}
	salvage := cmd.Flags().Bool("salvage", false, "keep what is intact of a folder that is damaged or half copied, as store repair does")
	return onDataFolder(cmd, func(cmd *cobra.Command, dir string) (err error) {
		if *salvage {
			err = rebuildStore(cmd, dir, datadir.Salvage)
		} else {
			err = datadir.Detach(dir)
		}
		if errors.Is(err, datadir.ErrAlone) {
			return fmt.Errorf("%w, and was left as it is", err)
		} else if err != nil {
			return err
		}
		p := newPage(cmd.OutOrStdout())
		p.line("%s is now a single node's data folder: start it without --node and --peers.", dir)
		p.line("Do not start the other nodes on their folders again, or they deliver the same messages too.")
		return p.flush()
	})
}
