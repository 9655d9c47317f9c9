package main

import (
	"bufio"
	"errors"
	"net/url"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"actormq/actors"
	"actormq/internal/base/printable"
	"actormq/internal/server/admin/client"
)

// confirmation is a destructive command's question. What the answer covers is counted first, and the action is bound to that.
type confirmation struct {
	cmd  *cobra.Command
	sure bool
}

func addConfirmation(cmd *cobra.Command) *confirmation {
	c := &confirmation{cmd: cmd}
	cmd.Flags().BoolVarP(&c.sure, "yes", "y", false, "do not ask first")
	return c
}

// needed reports whether someone is there to be asked.
func (c *confirmation) needed() bool { return !c.sure && term.IsTerminal(int(os.Stdin.Fd())) }

// ask fails unless the answer is yes.
func (c *confirmation) ask(question string) error {
	c.cmd.PrintErrf("%s? [y/N] ", printable.Line(question))
	if typed, _ := bufio.NewReader(os.Stdin).ReadString('\n'); !strings.HasPrefix(strings.ToLower(typed), "y") {
		return errors.New("nothing was removed")
	}
	return nil
}

// countAll adds up the parts of a count.
func countAll(r *remote, path string, query url.Values) (sum actors.Count, err error) {
	for {
		part, err := ask[actors.Count](r, client.Request{Path: path, Query: query})
		sum.Count, sum.InFlight, sum.Looked, sum.Through = sum.Count+part.Count, sum.InFlight+part.InFlight, sum.Looked+part.Looked, part.Through
		if err != nil || part.Next == "" {
			return sum, err
		}
		query.Set("cursor", part.Next)
		query.Set("through", part.Through)
	}
}

func showCount(r *remote, path string, query url.Values) error {
	sum, err := countAll(r, path, query)
	switch {
	case err != nil:
		return err
	case r.json:
		return printJSON(r, sum)
	}
	p := newPage(r.cmd.OutOrStdout())
	p.row(number(sum.Count))
	return p.flush()
}
