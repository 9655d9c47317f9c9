package main

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"actormq/internal/server/admin"
	"actormq/internal/server/admin/client"
	"actormq/internal/server/cluster"
)

func recoverCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "recover LOST-NODE...",
		Short: "Go on without a majority that is lost for good",
		Long: "Go on without a majority that is lost for good. All the other nodes must be running. What only the lost nodes had\n" +
			"confirmed is missing afterwards. Without --force this says what that may be, and changes nothing.\n" +
			"Make sure that the lost nodes are not merely cut off, or two clusters deliver the same messages.",
		Example: "  broker cluster recover n1 n2\n  broker cluster recover n1 n2 --force",
		Args:    cobra.MinimumNArgs(1),
	}
	w := addWatch(cmd)
	force := cmd.Flags().Bool("force", false, "do it")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		loss := admin.Loss{Lost: strings.Split(strings.Join(args, ","), ","), Force: *force}
		recovery, err := askPatiently(w.remote, loss)
		if err != nil {
			return err
		}
		var status cluster.Status
		if *force { // the survivors may know the groups only afterwards; if they never get there, the loss is still told
			status, err = w.await(recovery.Layout, func(s *cluster.Status) (string, bool) {
				return "the shards are starting anew", s.Unready == "" && s.AllLed()
			})
		}
		for i := range recovery.Shards {
			if shard := &recovery.Shards[i]; shard.Shard < len(status.Shards) {
				shard.Groups = status.Shards[shard.Shard].Groups
			}
		}
		if w.json {
			return errors.Join(err, printJSON(w.remote, recovery))
		}
		p := newPage(cmd.OutOrStdout())
		describeRecovery(p, recovery)
		switch {
		case len(recovery.Shards) == 0 || err != nil:
		case *force:
			p.line("The cluster goes on without %s. Add nodes with empty folders in their place.", strings.Join(loss.Lost, ", "))
			p.lines(advise(&status))
		default:
			p.line("Nothing was changed. To go on at this cost, add --force.")
		}
		return errors.Join(err, p.flush())
	}
	return cmd
}

// askPatiently outlasts the seconds for which a shard may still elect a leader by itself.
func askPatiently(r *remote, loss admin.Loss) (cluster.Recovery, error) {
	for began := time.Now(); ; time.Sleep(watchEvery) {
		recovery, err := ask[cluster.Recovery](r, client.Request{Method: http.MethodPost, Path: "/cluster/recovery", Body: loss})
		if refusal, ok := errors.AsType[*client.Error](err); !ok || refusal.Status != http.StatusServiceUnavailable || time.Since(began) > watchOutage {
			return recovery, err
		}
	}
}

func describeRecovery(p *page, recovery cluster.Recovery) {
	if len(recovery.Shards) == 0 {
		p.line("These have been removed already, so there is nothing to recover from.")
		return
	}
	p.row("SHARD", "GOES ON FROM", "MAY BE MISSING", "GROUPS")
	for _, shard := range recovery.Shards {
		groups := strings.Join(shard.Groups, ", ")
		switch {
		case shard.Shard == 0:
			p.row("0", shard.From, "the latest changes", "(the groups and users)")
		case shard.From == "":
			p.row(number(shard.Shard), "nothing", "everything", groups)
		default:
			p.row(number(shard.Shard), shard.From, "the latest writes", groups)
		}
	}
	p.row()
	p.line("The latest writes are those that only the lost nodes had: a moment's worth, or more if the survivor lagged, or was down or cut off.")
	p.line("Messages that were confirmed in them are gone, and messages that were acknowledged in them come again.")
	if slices.ContainsFunc(recovery.Shards, func(shard cluster.RevivedShard) bool { return shard.From == "" }) {
		p.line("A group that goes on from nothing keeps its settings and users, and is otherwise empty. `broker restore --group NAME --replace` fills it from a backup.")
	}
	p.line("Keep the lost nodes off for good. If they run again, they confirm messages that are then lost, until they hear from a survivor.")
}
