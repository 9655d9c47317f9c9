package main

import (
	"cmp"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"actormq/internal/server/admin"
	"actormq/internal/server/admin/client"
	"actormq/supervisor"
)

func init() { commands = append(commands, statusCommand, actorsCommand) }

func statusCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "status", Short: "Show a running broker's totals and alarms", Args: cobra.NoArgs}
	r := addRemote(cmd)
	cmd.RunE = func(*cobra.Command, []string) error {
		return show(r, client.Request{Path: "/overview"}, describeStatus)
	}
	return cmd
}

func describeStatus(p *page, o admin.Overview) {
	t := &o.Totals
	p.row("Broker", fmt.Sprintf("ActorMQ %s, up %s, %s", o.Version, admin.Span(time.Duration(o.Now-o.Started)*time.Millisecond), admin.Count(int64(o.Groups), "group")))
	if c := o.Cluster; c != nil {
		p.row("Cluster", fmt.Sprintf("%d of %d nodes are up, and this is %s; see `broker cluster status`", c.Up, c.Nodes, c.Node))
	}
	p.row("Clients", admin.Count(t.Connections, "connection"))
	p.row("Destinations", admin.Count(t.Queues, "queue")+", "+admin.Count(t.Topics, "topic")+", "+admin.Count(t.Subscribers, "durable subscriber"))
	p.row("Messages", fmt.Sprintf("%d pending, %d in flight, %d retained, %d scheduled", t.Pending, t.InFlight, t.Retained, t.Scheduled))
	p.row("Rate", fmt.Sprintf("%.0f/s in, %.0f/s out", o.InPerSecond, o.OutPerSecond))
	p.row("Disk", describeDisk(t.LiveBytes, o.Store))
	p.row("Alarms", cmp.Or(note(o.AlarmCount == 0, "none"), number(o.AlarmCount)))
	for _, alarm := range o.Alarms {
		p.row("  "+alarm.Level, note(o.Groups > 1 && alarm.Group != "", "["+alarm.Group+"] ")+alarm.Text)
		p.row("", alarm.Cure)
	}
}

func actorsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "actors [PATH]", Short: "Draw the actor tree", Args: cobra.MaximumNArgs(1), ValidArgsFunction: cobra.NoFileCompletions}
	r, flags := addRemote(cmd), cmd.Flags()
	search := flags.String("search", "", "only the actors whose path, or whose client's name or address, holds this")
	depth := flags.Int("depth", 0, "levels to show; 0 for all")
	offset, limit := flags.Int("offset", 0, "skip this many children of PATH"), flags.Int("limit", 50, "children to show on each level")
	cmd.RunE = func(_ *cobra.Command, path []string) error {
		query := url.Values{"path": path, "search": {*search}, "depth": {number(*depth)}, "offset": {number(*offset)}, "limit": {number(*limit)}}
		return show(r, client.Request{Path: "/actors", Query: query}, func(p *page, node supervisor.Node) {
			var text strings.Builder
			_ = node.Draw(&text) // a Builder never fails
			for line := range strings.Lines(text.String()) {
				p.row(strings.TrimSuffix(line, "\n"))
			}
		})
	}
	return cmd
}
