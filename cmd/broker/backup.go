package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/spf13/cobra"

	"actormq/internal/server/admin/client"
	"actormq/persistence/badgerstore"
	"actormq/persistence/datadir"
)

func init() { commands = append(commands, backupCommand) }

func backupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Copy all that a running broker stores into a file",
		Long: "Copy all that a running broker or its whole cluster stores into a file; - is standard output. With --group, copy one group.\n" +
			"Clients carry on meanwhile. The file appears, or is replaced, only once the backup is whole and checked.",
		Args: cobra.ExactArgs(1),
	}
	r := addRemote(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if args[0] == "-" {
			_, err := download(r, cmd.OutOrStdout())
			return err
		}
		summary, err := downloadFile(r, args[0])
		if err != nil {
			return err
		}
		if r.json {
			return printJSON(r, map[string]int64{"records": summary.Records, "bytes": summary.Bytes})
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "backed up %s to %s\n", describeRecords(summary), args[0])
		return err
	}
	return cmd
}

// backupTries lets a backup outlast the loss of a node that it was reading from.
const backupTries = 3

func downloadFile(r *remote, path string) (summary datadir.Summary, err error) {
	for try := 1; ; try++ {
		err = replaceFile(path, func(file io.Writer) (err error) {
			summary, err = download(r, file)
			return err
		})
		if try == backupTries || !errors.Is(err, datadir.ErrBadBackup) {
			return summary, err
		}
		r.cmd.PrintErrln("the backup broke off, and starts again")
	}
}

// download checks the backup as it passes it on.
func download(r *remote, to io.Writer) (datadir.Summary, error) {
	c, err := r.connect()
	if err != nil {
		return datadir.Summary{}, err
	}
	ctx, stop := signal.NotifyContext(r.cmd.Context(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	// ACTORMQ_GROUP may be set for other commands; only the flag is taken as a wish to back up one group.
	request := client.Request{Path: "/backup", Query: url.Values{"group": {""}}}
	if r.options.Group != "" {
		request.Path = "/groups/" + url.PathEscape(r.options.Group) + "/backup"
	}
	response, err := c.Open(ctx, request)
	if err != nil {
		return datadir.Summary{}, err
	}
	defer func() { _ = response.Body.Close() }()
	progress := newMeter(r.cmd, "backing up")
	progress.totalBytes, _ = strconv.ParseInt(response.Header.Get("ActorMQ-Estimated-Bytes"), 10, 64) // 0 is "not known"
	summary, err := datadir.CheckBackup(io.TeeReader(response.Body, io.MultiWriter(to, progress)))
	if errors.Is(err, datadir.ErrBadBackup) {
		err = fmt.Errorf("%w; the broker's log may say why", err)
	}
	return summary, err
}

// replaceFile gives path what write writes, durably, or leaves it as it was.
func replaceFile(path string, write func(io.Writer) error) error {
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a plain file; use - to write to standard output", path)
	}
	file, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".partial-")
	if err != nil {
		return err
	}
	if err = cmp.Or(write(file), file.Sync(), file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return badgerstore.SyncPath(filepath.Dir(path))
}
