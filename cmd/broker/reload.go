package main

import (
	"cmp"
	"errors"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"actormq/internal/server/admin"
	"actormq/internal/server/admin/client"
)

func init() { commands = append(commands, reloadCommand) }

func reloadCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "reload", Short: "Have a running broker, or every node of a cluster, read its configuration again", Args: cobra.NoArgs}
	r := addRemote(cmd)
	cmd.RunE = func(*cobra.Command, []string) error {
		reload, err := ask[admin.Reload](r, client.Request{Method: http.MethodPost, Path: "/reload"})
		if err != nil {
			return err
		}
		if r.json {
			err = printJSON(r, reload)
		} else {
			p := newPage(cmd.OutOrStdout())
			describeReload(p, reload)
			err = p.flush()
		}
		if err == nil && !reload.Complete {
			err = errors.New("the reload is not complete")
		}
		return err
	}
	return cmd
}

func describeReload(p *page, reload admin.Reload) {
	for _, n := range reload.Nodes {
		outcome := "reloaded" + note(len(n.NeedRestart) > 0, "; these take effect only at a restart: "+strings.Join(n.NeedRestart, ", "))
		if n.Error != "" {
			outcome = "not reloaded: " + n.Error
		}
		p.row(cmp.Or(n.Node, "broker"), outcome)
	}
}
