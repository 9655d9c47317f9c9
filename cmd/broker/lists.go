package main

import (
	"cmp"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"actormq/actors"
	"actormq/internal/server/admin"
	"actormq/internal/server/admin/client"
)

func init() {
	commands = append(commands, queuesCommand, topicsCommand, subscribersCommand, clientsCommand, refusalsCommand, diskCommand)
}

// table says how a command shows one of the API's lists.
type table[T any] struct {
	use, short, path string
	sorts            string // the fields, with spaces between
	states           bool   // it has --online and --offline
	head             string // the columns, with spaces between
	row              func(*T) []string
}

func (t table[T]) command() (*cobra.Command, *remote) {
	cmd := &cobra.Command{Use: t.use, Short: t.short, Args: cobra.MaximumNArgs(1), ValidArgsFunction: cobra.NoFileCompletions}
	r, query := addRemote(cmd), listFlags(cmd, t.sorts, t.states)
	cmd.RunE = func(_ *cobra.Command, search []string) error {
		return show(r, client.Request{Path: t.path, Query: query(search)}, t.print)
	}
	return cmd, r
}

func (t table[T]) print(p *page, list admin.List[T]) {
	p.row(strings.Fields(t.head)...)
	for i := range list.Items {
		p.row(t.row(&list.Items[i])...)
	}
	if len(list.Items) < list.Total {
		p.line("(%d of %d; see --offset and --limit)", len(list.Items), list.Total)
	}
}

// listFlags adds the flags of a list. What it returns makes the query from them and the arguments.
func listFlags(cmd *cobra.Command, sorts string, states bool) func(search []string) url.Values {
	flags := cmd.Flags()
	sort := flags.String("sort", "", "by "+strings.ReplaceAll(sorts, " ", ", ")+`; as in --sort=-FIELD, the largest first`)
	offset, limit := flags.Int("offset", 0, "skip this many rows"), flags.Int("limit", 100, "show this many rows, up to 1000")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("sort", cobra.FixedCompletions(strings.Fields(sorts), cobra.ShellCompDirectiveNoFileComp)))
	var online, offline bool
	if states {
		flags.BoolVar(&online, "online", false, "only those that are connected")
		flags.BoolVar(&offline, "offline", false, "only those that are away")
		cmd.MarkFlagsMutuallyExclusive("online", "offline")
	}
	return func(search []string) url.Values {
		return url.Values{
			"search": search, "sort": {*sort}, "offset": {strconv.Itoa(*offset)}, "limit": {strconv.Itoa(*limit)},
			"state": {note(online, "online") + note(offline, "offline")},
		}
	}
}

// note gives the text only if it applies.
func note(applies bool, text string) string {
	if applies {
		return text
	}
	return ""
}

func number[T int | int32 | int64](n T) string { return strconv.FormatInt(int64(n), 10) }

// ago writes a time, in epoch ms, by its distance from now.
func ago(at int64) string {
	if at == 0 {
		return "-"
	}
	if since := time.Since(time.UnixMilli(at)); since >= time.Second {
		return admin.Span(since) + " ago"
	}
	return "just now"
}

func lastSeen(online bool, at int64) string { return cmp.Or(note(online, "now"), ago(at)) }

const (
	figuresHead  = " PENDING CONSUMERS ENQUEUED DEQUEUED "
	backlogSorts = "name group pending consumers enqueued dequeued in_flight dropped bytes last_seen"
)

func withFigures(group, name string, f actors.Figures, more ...string) []string {
	return append([]string{group, name, number(f.Pending), number(f.Consumers), number(f.Enqueued), number(f.Dequeued)}, more...)
}

func queuesCommand() *cobra.Command {
	cmd, _ := table[actors.BacklogInfo]{
		use: "queues [SEARCH]", short: "List queues", path: "/queues", sorts: backlogSorts,
		head: "GROUP QUEUE" + figuresHead + "IN-FLIGHT SIZE OLDEST",
		row: func(b *actors.BacklogInfo) []string {
			name := cmp.Or(note(b.Kind != "queue", b.Address), b.Name) + note(b.Paused, " (paused)")
			return withFigures(b.Group, name, b.Figures, number(b.InFlight)+note(b.Retrying > 0, " ("+number(b.Retrying)+" to retry)"), admin.Size(b.Bytes), ago(b.Oldest))
		},
	}.command()
	return cmd
}

func topicsCommand() *cobra.Command {
	cmd, _ := table[actors.TopicInfo]{
		use: "topics [SEARCH]", short: "List topics", path: "/topics", sorts: "name group pending consumers enqueued dequeued",
		head: "GROUP TOPIC" + figuresHead + "RETAINED MQTT",
		row: func(t *actors.TopicInfo) []string {
			return withFigures(t.Group, t.Name, t.Figures, cmp.Or(note(t.Retained, "yes"), "no"), t.MQTTName)
		},
	}.command()
	return cmd
}

func subscribersCommand() *cobra.Command {
	cmd, _ := table[actors.BacklogInfo]{
		use: "subscribers [SEARCH]", short: "List durable subscribers and stored sessions", path: "/subscribers", sorts: backlogSorts, states: true,
		head: "GROUP SUBSCRIBER" + figuresHead + "SIZE LAST-SEEN TOPICS",
		row: func(b *actors.BacklogInfo) []string {
			return withFigures(b.Group, b.Address+note(b.Paused, " (paused)"), b.Figures, admin.Size(b.Bytes), lastSeen(b.Consumers > 0, b.LastSeen), describeFilters(b.Filters))
		},
	}.command()
	return cmd
}

func describeFilters(filters []actors.FilterInfo) string {
	const most = 3
	var names []string
	for _, f := range filters[:min(len(filters), most)] {
		names = append(names, cmp.Or(f.MQTT, f.Destination)+note(f.Selector != "", " where "+f.Selector))
	}
	return strings.Join(names, ", ") + note(len(filters) > most, " and "+number(len(filters)-most)+" more")
}

var clientTable = table[actors.ClientInfo]{
	use: "clients [SEARCH]", short: "List clients, online and offline", path: "/clients", states: true,
	sorts: "name group pending in_flight dropped sent delivered reconnects last_seen",
	head:  "GROUP CLIENT STATE PROTOCOL ADDRESS PENDING IN-FLIGHT DROPPED LAST-SEEN LAST-DISCONNECT",
	row: func(c *actors.ClientInfo) []string {
		state := cmp.Or(note(c.Online, "online"), "offline") + note(c.Slow, ",slow") + note(c.Flapping, ",flapping") + note(c.Held, ",held") + note(isRefused(c), ",refused")
		reason := "-"
		if isRefused(c) {
			reason = "refused: " + c.LastRefusal.Cause
		} else if c.LastDisconnect != nil {
			reason = c.LastDisconnect.Reason
		}
		return []string{
			c.Group, c.Name, state, cmp.Or(c.Protocol, "-"), cmp.Or(c.RemoteAddress, "-"),
			number(c.Pending), number(c.InFlight), number(c.Dropped), lastSeen(c.Online, c.LastSeen), reason,
		}
	},
}

// isRefused reports whether the last that is known of a client is a refused login.
func isRefused(c *actors.ClientInfo) bool {
	return c.LastRefusal != nil && c.LastRefusal.Request == actors.LoggingIn && c.LastRefusal.At >= c.LastSeen && !c.Online
}

var refusalTable = table[actors.Refusal]{
	use: "refusals [SEARCH]", short: "List the logins, sends and subscriptions that were refused lately", path: "/refusals", sorts: "name group at count",
	head: "GROUP CLIENT USER REFUSED WHEN TIMES ADDRESS LISTENER CAUSE",
	row: func(r *actors.Refusal) []string {
		return []string{
			cmp.Or(r.Group, "-"), cmp.Or(r.Client, "-"), cmp.Or(r.User, "-"), strings.TrimSpace(string(r.Request) + " " + r.Destination), ago(r.At), number(r.Count),
			cmp.Or(r.Address, "-"), cmp.Or(r.Listener, "-") + note(r.Node != "", " of "+r.Node), r.Cause,
		}
	},
}

func refusalsCommand() *cobra.Command {
	cmd, _ := refusalTable.command()
	return cmd
}

func clientsCommand() *cobra.Command {
	cmd, r := clientTable.command()
	name, list := cmd.Flags().String("name", "", "show this one client, with its subscriptions and refusals"), cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *name == "" {
			return list(cmd, args)
		}
		return show(r, client.Request{Path: "/client", Query: url.Values{"name": {*name}}}, func(p *page, c actors.ClientInfo) {
			clientTable.print(p, admin.List[actors.ClientInfo]{Items: []actors.ClientInfo{c}})
			if shown := c.Certificate; shown != nil {
				p.line("its certificate has the serial %s, and expires at %s", shown.Serial, time.UnixMilli(shown.Expires).Format(time.RFC3339))
			}
			if c.LoginExpires != 0 {
				p.line("its login expires at %s", time.UnixMilli(c.LoginExpires).Format(time.RFC3339))
			}
			p.row()
			p.row("KIND", "ADDRESS", "PENDING", "IN-FLIGHT", "TAKES")
			for _, s := range c.Subscriptions {
				p.row(s.Kind, cmp.Or(s.Address, "-"), number(s.Pending), number(s.InFlight), describeFilters(s.Filters))
			}
			if len(c.Refusals) > 0 {
				p.row()
				refusalTable.print(p, admin.List[actors.Refusal]{Items: c.Refusals})
			}
		})
	}
	return cmd
}

func diskCommand() *cobra.Command {
	holders := table[admin.Holder]{
		use: "disk [SEARCH]", short: "List who holds the disk, the largest first", path: "/disk", sorts: "name group bytes messages last_seen",
		head: "GROUP HOLDER SIZE MESSAGES OLDEST CONSUMER-SEEN",
		row: func(h *admin.Holder) []string {
			return []string{h.Group, cmp.Or(h.Address, h.Name), admin.Size(h.Bytes), number(h.Messages), ago(h.Oldest), lastSeen(h.Consumers > 0, h.LastSeen)}
		},
	}
	cmd := &cobra.Command{Use: holders.use, Short: holders.short, Args: cobra.MaximumNArgs(1), ValidArgsFunction: cobra.NoFileCompletions}
	r, query := addRemote(cmd), listFlags(cmd, holders.sorts, false)
	cmd.RunE = func(_ *cobra.Command, search []string) error {
		return show(r, client.Request{Path: holders.path, Query: query(search)}, func(p *page, disk admin.Disk) {
			p.line("%s", describeDisk(disk.LiveBytes, disk.Store))
			p.row()
			holders.print(p, disk.List)
		})
	}
	return cmd
}

func describeDisk(liveBytes int64, s *admin.StoreInfo) string {
	text := admin.Size(liveBytes) + " of messages"
	if s != nil {
		text += "; the data folder" + note(s.Node != "", " of "+s.Node+", the fullest,") + " takes " + admin.Size(s.AllocatedBytes) + ", " + admin.Size(s.FreeBytes) + " is free, " + number(int(100*s.Usage)) + "% of the limit is used"
	}
	return text
}
