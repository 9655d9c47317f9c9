package main

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"actormq/internal/server/admin"
	"actormq/internal/server/admin/client"
	"actormq/internal/server/cluster"
	"actormq/persistence/replicated"
)

// The commands that change a running cluster.

const goesOn = "\nIf the command is interrupted the change goes on, and the command can be repeated."

func nodePath(name string) string { return "/cluster/nodes/" + url.PathEscape(name) }

func addNodeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "add NAME=HOST:PORT",
		Short: "Add a node, and wait until it has its share of the data",
		Long: "Add a node, and wait until it has its share of the data. Start it, before or after, on an empty folder,\n" +
			"with itself and at least one member as its --peers. For a member, this sets its address." + goesOn,
		Example: "  broker cluster add n3=10.0.0.13:7000",
		Args:    cobra.RangeArgs(1, 2),
	}
	w := addWatch(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		name, address, found := strings.Cut(strings.Join(args, "="), "=")
		if !found {
			return errors.New("give the node as NAME=HOST:PORT, with the address of its cluster port")
		}
		accepted, err := ask[admin.Accepted](w.remote, client.Request{Method: http.MethodPost, Path: "/cluster/nodes", Body: admin.NewNode{Name: name, Address: address}})
		if err != nil {
			return err
		}
		const toBeHeard = 5 * time.Second
		began, refuses := time.Now(), false
		err = w.until(accepted.Layout, func(s *cluster.Status) (string, bool) {
			switch n := s.NodeNamed(name); {
			case n == nil:
				return name + " has been removed again.", true
			case n.State == cluster.Down && time.Since(began) > toBeHeard:
				refuses = n.Refuses
				return fmt.Sprintf("%s has been added, and is down: %s.\nIt gets its share once it runs on an empty folder, with the cluster's secret and: --node %s --peers %s\n"+
					"To call that off: broker cluster remove %[3]s", name, n.Problem, name, peersOf(s)), true
			case n.State == cluster.Down || n.State == cluster.Forming || n.State == cluster.CatchingUp || len(s.Changes) > 0:
				return cmp.Or(strings.Join(s.Changes, "; "), name+" is "+string(n.State)), false
			default:
				return fmt.Sprintf("%s is a member, and holds %s.\n%s", name, admin.Count(int64(n.Holds), "shard"), advise(s)), true
			}
		})
		if err == nil && refuses {
			return fmt.Errorf("what listens at %s cannot join", address)
		}
		return err
	}
	return cmd
}

func peersOf(s *cluster.Status) string {
	var peers []string
	for _, n := range s.Nodes {
		peers = append(peers, n.Name+"="+n.Address)
	}
	return strings.Join(peers, ",")
}

// advise is for after a change of members. A node that loses its folder finds the cluster only by its peers.
func advise(s *cluster.Status) string {
	return note(len(s.Nodes) < 3, "With fewer than three nodes, the cluster stops when any of them does.\n") +
		"Before each node's next start, set its peers to: " + peersOf(s)
}

func removeNodeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "remove NAME",
		Short: "Remove a node, be it up or dead, once the others hold its data",
		Long: "Remove a node, be it up or dead, once the others hold its data. The node then ends by itself, and its folder can be deleted.\n" +
			"It is refused if a shard would lose its majority." + goesOn,
		Args: cobra.ExactArgs(1),
	}
	w := addWatch(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		name := args[0]
		accepted, err := ask[admin.Accepted](w.remote, client.Request{Method: http.MethodDelete, Path: nodePath(name)})
		if err != nil {
			return err
		}
		w.leaving = name
		return w.until(accepted.Layout, func(s *cluster.Status) (string, bool) {
			switch n := s.NodeNamed(name); {
			case n == nil:
				return name + " has been removed.\n" + advise(s), true
			case len(s.Changes) == 0:
				return name + " has been added again.", true
			}
			return strings.Join(s.Changes, "; "), false
		})
	}
	return cmd
}

func drainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "drain NAME",
		Short: "Have a node hand over all that it leads, and its clients, so that it can be stopped",
		Long: "Have a node hand over all that it leads, and its clients, so that it can be stopped. It is refused if a shard\n" +
			"would have no majority without the node. The node goes on voting, and is drained until it restarts, or until --undo.",
		Args: cobra.ExactArgs(1),
	}
	w := addWatch(cmd)
	undo := cmd.Flags().Bool("undo", false, "let the node lead, and take clients, again")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		name, request := args[0], client.Request{Method: http.MethodPost, Path: nodePath(args[0]) + "/drain"}
		if *undo {
			request.Method = http.MethodDelete
		}
		if _, err := ask[struct{}](w.remote, request); err != nil {
			return err
		}
		return w.until(0, func(s *cluster.Status) (string, bool) {
			switch n := s.NodeNamed(name); {
			case n == nil:
				return name + " has been removed.", true
			case n.State == cluster.Down || n.State == cluster.Removing || *undo && n.State != cluster.Drained && n.State != cluster.Draining:
				return fmt.Sprintf("%s is %s.", name, n.State), true
			case !*undo && n.State == cluster.Drained && s.AllLed():
				return name + " is drained, and can be stopped.", true
			default:
				return fmt.Sprintf("%s is %s, and leads %s", name, n.State, admin.Count(int64(n.Leads), "shard")), false
			}
		})
	}
	return cmd
}

func moveGroupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "move GROUP [NODE]",
		Short: "Put a group on another shard or node",
		Long: "Put a group on the shard that it shares with the fewest others, or on --shard. Given a NODE, that leads the shard from then on\n" +
			"whenever it can; given neither, the cluster chooses. The group runs while it is copied, and its clients reconnect." + goesOn,
		Example: "  broker cluster move acme n3\n  broker cluster move acme --shard 9",
		Args:    cobra.RangeArgs(1, 2),
	}
	w := addWatch(cmd)
	shard := cmd.Flags().Int("shard", 0, "the shard to put it on, from 1")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		move := admin.GroupMove{Group: args[0], Shard: replicated.Shard(*shard), Node: strings.Join(args[1:], "")}
		if cmd.Flags().Changed("shard") && *shard < 1 {
			return errors.New("groups are in the shards from 1 on")
		}
		accepted, err := ask[admin.Accepted](w.remote, client.Request{Method: http.MethodPost, Path: "/cluster/moves", Body: move})
		if err != nil {
			return err
		}
		return w.until(accepted.Layout, func(s *cluster.Status) (string, bool) {
			i := slices.IndexFunc(s.Shards, func(shard cluster.ShardStatus) bool { return slices.Contains(shard.Groups, move.Group) })
			if i < 0 {
				return "The group has been deleted.", true
			}
			switch shard := s.Shards[i]; {
			case s.Moving != "", len(s.Changes) > 0 && !slices.ContainsFunc(s.Nodes, func(n cluster.NodeStatus) bool { return n.State == cluster.Down }):
				return strings.Join(s.Changes, "; "), false
			case shard.Leader == "" || shard.Leader != cmp.Or(move.Node, shard.Leader) && shard.Pinned == move.Node:
				return fmt.Sprintf("shard %d is changing its leader", i), false
			default:
				return fmt.Sprintf("%s is in shard %d, with %s, and %s leads it.", move.Group, i, admin.Count(int64(len(shard.Groups)-1), "other group"), shard.Leader), true
			}
		})
	}
	return cmd
}
