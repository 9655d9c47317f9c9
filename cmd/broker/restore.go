package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"actormq/internal/server/admin"
	"actormq/internal/server/admin/client"
	"actormq/persistence/datadir"
)

func init() { commands = append(commands, restoreCommand) }

func restoreCommand() *cobra.Command {
	cmd := onDataFolder(&cobra.Command{
		Use:   "restore FILE",
		Short: "Make a data folder from a backup, or restore one group into a running broker",
		Long: "Make a data folder from a backup; - is standard input. The folder must be new or empty.\n" +
			"With --group, restore that group alone into the running broker or cluster at --url, from its own backup or a whole one.\n" +
			"A backup that is cut short or damaged is refused, and leaves nothing behind.",
		Args: cobra.ExactArgs(1),
	}, restoreFolder)
	r, intoFolder := addRemote(cmd), cmd.RunE
	as := cmd.Flags().String("as", "", "with --group, the `name` to restore it under")
	replace := cmd.Flags().Bool("replace", false, "with --group, delete the group that has the name, with its users and all that it stores")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		// ACTORMQ_GROUP may be set for other commands; only the flag is taken as a wish to restore one group.
		switch given := func(flags ...string) bool { return slices.ContainsFunc(flags, cmd.Flags().Changed) }; {
		case r.options.Group == "" && given("group", "as", "replace", "url", "user", "ca", "cert", "key", "json"):
			return errors.New("a running broker takes one group at a time: name it with --group, or restore all into a folder with --data alone")
		case r.options.Group == "":
			return intoFolder(cmd, args)
		case given("data", "config"):
			return errors.New("--group restores into the running broker at --url, and takes no data folder")
		}
		return restoreGroup(r, cmp.Or(*as, r.options.Group), *replace)
	}
	return cmd
}

// withBackup opens the command's file, and shows how much of it has been read.
func withBackup(cmd *cobra.Command, read func(io.Reader) error) error {
	source, progress := cmd.InOrStdin(), newMeter(cmd, "restoring")
	if path := cmd.Flags().Arg(0); path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer func() { _ = file.Close() }()
		if info, err := file.Stat(); err == nil {
			progress.totalBytes = info.Size()
		}
		source = file
	}
	return read(io.TeeReader(source, progress))
}

func restoreFolder(cmd *cobra.Command, dir string) error {
	return withBackup(cmd, func(backup io.Reader) error {
		summary, err := datadir.Restore(backup, dir)
		if err == nil {
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "restored %s into %s\n", describeRecords(summary), dir)
		}
		return err
	})
}

func restoreGroup(r *remote, name string, replace bool) error {
	return withBackup(r.cmd, func(backup io.Reader) error {
		return show(r, client.Request{
			Method: http.MethodPost, Path: "/groups/" + url.PathEscape(name) + "/restore", Upload: backup,
			Query: url.Values{"group": {""}, "from": {r.options.Group}, "replace": {strconv.FormatBool(replace)}},
		}, func(p *page, restored admin.Restored) {
			p.line("restored %s into the group %s, which has %s", describeRecords(datadir.Summary{Records: restored.Records, Bytes: restored.Bytes}),
				restored.Group, admin.Count(int64(restored.Users), "user"))
			if restored.Suspended {
				p.line("It is suspended: check its settings and users, then run `broker group resume %s`.", restored.Group)
			}
		})
	})
}
