package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"
	"golang.org/x/term"

	"actormq/internal/base/printable"
	"actormq/internal/server/admin"
	"actormq/internal/server/admin/client"
	"actormq/internal/server/config"
)

func init() { commands = append(commands, groupCommand) }

func groupCommand() *cobra.Command {
	cmd := family("group", "Create, change and delete device groups")
	r := addRemote(cmd)
	cmd.AddCommand(
		editGroupCommand("create", "Create a group", func(name string, p patch) error {
			setKey(p, "name", name)
			return sendGroup(r, http.MethodPost, "/groups", p, "created")
		}),
		editGroupCommand("change", "Change a group's quota, rules or policies", func(name string, p patch) error {
			if len(p) == 0 {
				return errNoChange
			}
			return sendGroup(r, http.MethodPatch, groupPath(name), p, "changed")
		}),
		&cobra.Command{
			Use: "list", Short: "List the groups, with use against quota", Args: cobra.NoArgs,
			RunE: func(*cobra.Command, []string) error { return listGroups(r) },
		},
		named("show NAME", "Show a group's settings", func(name string) error {
			return show(r, client.Request{Path: groupPath(name)}, describeAsYAML)
		}),
		named("suspend NAME", "Disconnect a group's clients and refuse its logins, keeping its messages", func(name string) error {
			return sendGroup(r, http.MethodPatch, groupPath(name), suspension(true), "suspended")
		}),
		named("resume NAME", "End a group's suspension", func(name string) error {
			return sendGroup(r, http.MethodPatch, groupPath(name), suspension(false), "resumed")
		}),
		importGroupCommand(r),
		deleteGroupCommand(r),
	)
	return cmd
}

// family makes a command that only holds others. Left to cobra, a misspelt one would print help and succeed.
func family(use, short string) *cobra.Command {
	return &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
}

// named makes a command that takes one name.
func named(use, short string, run func(name string) error) *cobra.Command {
	return &cobra.Command{
		Use: use, Short: short, Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error { return run(args[0]) },
	}
}

func groupPath(name string) string { return "/groups/" + segment(name) }

// segment escapes dots too, or the names "." and ".." would be steps in the path.
func segment(name string) string { return strings.ReplaceAll(url.PathEscape(name), ".", "%2E") }

func sendGroup(r *remote, method, path string, body patch, done string) error {
	return show(r, client.Request{Method: method, Path: path, Body: body}, func(p *page, g admin.GroupSettings) {
		r.warn(g.Warnings)
		p.line("%s the group %s", done, g.Name)
	})
}

func (r *remote) warn(warnings []string) {
	for _, warning := range warnings {
		r.cmd.PrintErrln("warning:", printable.Line(warning))
	}
}

func editGroupCommand(verb, short string, send func(name string, p patch) error) *cobra.Command {
	var shared patchFlags
	var quotaFlags, otherFlags pflag.FlagSet
	quotaFlags.String("max-connections", "", "the most clients at once; here and below, `N` of 0 removes the bound")
	quotaFlags.String("max-destinations", "", "at most `N` queues, temporary destinations and retained topics")
	quotaFlags.String("max-subscriptions", "", "at most `N` topic filters, queue consumers and stored sessions")
	quotaFlags.String("max-disk", "", "the `size` of the stored messages, such as 2GB")
	quotaFlags.String("max-memory", "", "the `size` of what waits in memory (default 256MB)")
	quotaFlags.String("max-message-rate", "", "at most `N` messages sent a second")
	quotaFlags.String("max-byte-rate", "", "the `size` of what is sent a second")
	otherFlags.String("when-full", "", "the `outcome` of a send at the disk quota: hold (the default) or refuse")
	otherFlags.String("on-denied", "", "the `outcome` of a denied send that the protocol cannot refuse: drop or disconnect")
	otherFlags.Bool("deny-by-default", false, "refuse what no rule allows, even to a client that has no rules")
	otherFlags.String("anonymous-roles", "", "the `names` of the roles of clients without a login, with commas between them, or none")
	otherFlags.Bool("set-user-id", false, "put the sender's login in each message's JMSXUserID")
	otherFlags.Bool("allow-anonymous", false, "let clients in without a login, through a listener of this group")
	otherFlags.Bool("allow-unlisted-certificates", false, "let a client certificate log in although no user has its name")
	cmd := named(verb+" NAME", short, func(name string) error {
		p, err := readPatch[config.Group](&shared)
		if err != nil {
			return err
		}
		otherFlags.VisitAll(p.setFlag)
		quota := patch{}
		if inFile := p["quota"]; inFile != nil && string(inFile) != "null" {
			if err := json.Unmarshal(inFile, &quota); err != nil {
				return err
			}
		}
		if quotaFlags.VisitAll(quota.setFlag); len(quota) > 0 {
			setKey(p, "quota", quota)
		}
		return send(name, p)
	})
	cmd.Flags().AddFlagSet(&quotaFlags)
	cmd.Flags().AddFlagSet(&otherFlags)
	shared.add(cmd.Flags())
	return cmd
}

func deleteGroupCommand(r *remote) *cobra.Command {
	var sure bool
	cmd := named("delete NAME", "Delete a group, with its users and all of its messages", func(name string) error {
		if !sure && term.IsTerminal(int(os.Stdin.Fd())) {
			r.cmd.PrintErrf("This deletes every message of %q for good. Type its name to go on: ", name)
			if typed, _ := bufio.NewReader(os.Stdin).ReadString('\n'); strings.TrimSpace(typed) != name {
				return errors.New("nothing was deleted")
			}
		}
		return show(r, client.Request{Method: http.MethodDelete, Path: groupPath(name)}, func(p *page, _ struct{}) {
			p.line("deleted the group %s", name)
		})
	})
	cmd.Flags().BoolVarP(&sure, "yes", "y", false, "do not ask first")
	return cmd
}

// describeAsYAML prints an answer in the form that the configuration file takes.
func describeAsYAML(p *page, answer json.RawMessage) {
	var document yaml.Node
	_ = yaml.Unmarshal(answer, &document) // it is JSON, and so YAML
	var plain func(*yaml.Node)
	plain = func(n *yaml.Node) {
		n.Style = 0
		for _, child := range n.Content {
			plain(child)
		}
	}
	plain(&document)
	text, _ := yaml.Marshal(&document)
	for line := range strings.Lines(string(text)) {
		p.row(strings.TrimSuffix(line, "\n"))
	}
}

// askAll gathers every page of a list.
func askAll[T any](r *remote, path string) (all admin.List[T], err error) {
	for all.Items = []T{}; ; {
		next, err := ask[admin.List[T]](r, client.Request{Path: path, Query: url.Values{"offset": {strconv.Itoa(len(all.Items))}, "limit": {"1000"}}})
		if all.Items, all.Total = append(all.Items, next.Items...), next.Total; err != nil || len(next.Items) == 0 || len(all.Items) >= all.Total {
			return all, err
		}
	}
}

func listGroups(r *remote) error {
	if r.json {
		all, err := askAll[json.RawMessage](r, "/groups")
		if err != nil {
			return err
		}
		return printJSON(r, all)
	}
	type use struct{ Used, Limit int64 }
	all, err := askAll[struct {
		Name      string
		Suspended bool
		Outage    string
		Users     int
		Quota     map[string]use
	}](r, "/groups")
	if err != nil {
		return err
	}
	ofQuota := func(u use, spell func(int64) string) string {
		if u.Limit == 0 {
			return spell(u.Used)
		}
		return fmt.Sprintf("%s of %s", spell(u.Used), spell(u.Limit))
	}
	size := func(n int64) string { return humanize.IBytes(uint64(max(n, 0))) }
	p := newPage(r.cmd.OutOrStdout())
	p.row("GROUP", "STATE", "USERS", "CONNECTIONS", "DESTINATIONS", "SUBSCRIPTIONS", "DISK")
	for _, g := range all.Items {
		p.row(g.Name, cmp.Or(note(g.Outage != "", "down"), activity(g.Suspended)), strconv.Itoa(g.Users), ofQuota(g.Quota["connections"], humanize.Comma),
			ofQuota(g.Quota["destinations"], humanize.Comma), ofQuota(g.Quota["subscriptions"], humanize.Comma), ofQuota(g.Quota["disk_bytes"], size))
	}
	return p.flush()
}
