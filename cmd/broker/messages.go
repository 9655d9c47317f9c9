package main

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"actormq/actors"
	"actormq/internal/base/message"
	"actormq/internal/base/printable"
	"actormq/internal/server/address"
	"actormq/internal/server/admin"
	"actormq/internal/server/admin/client"
)

func init() { commands = append(commands, browseCommand, purgeCommand, retryCommand) }

const (
	destinationHelp = "A destination is a queue's name, queue://NAME or /queue/NAME; topic://NAME or /topic/NAME; or mqtt://TOPIC, a topic as MQTT writes it."
	addressHelp     = "An address is a queue's name, or a subscriber as `broker subscribers` lists it."
)

// exactly spells an address as the lists do, so that /queue/a is the queue a even beside one that is named /queue/a.
func exactly(text string) string { return address.Parse(text, address.Queue).String() }

// completeNames completes a command's first argument from the broker's lists.
func completeNames(r *remote, paths ...string) cobra.CompletionFunc {
	return func(_ *cobra.Command, args []string, typed string) (names []string, _ cobra.ShellCompDirective) {
		search := typed
		if _, name, ok := strings.Cut(typed, "://"); ok {
			search = name
		}
		for _, path := range paths {
			// A broker that cannot be reached offers nothing.
			found, _ := ask[admin.List[struct{ Name, Address string }]](r, client.Request{Path: path, Query: url.Values{"search": {search}}})
			for _, item := range found.Items {
				name := cmp.Or(item.Address, "topic://"+item.Name)
				if !strings.HasPrefix(typed, "queue://") {
					name = strings.TrimPrefix(name, "queue://")
				}
				if len(args) == 0 && strings.HasPrefix(name, typed) && printable.Line(name) == name {
					names = append(names, name)
				}
			}
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	}
}

func browseCommand() *cobra.Command {
	const short = "List waiting messages without consuming them"
	cmd := &cobra.Command{Use: "browse ADDRESS [POSITION]", Short: short, Args: cobra.RangeArgs(1, 2),
		Long: short + ", or show the one at a position. For a topic, show its retained message.\n\n" + addressHelp}
	r, flags := addRemote(cmd), cmd.Flags()
	after := flags.String("after", "", "start after this `position`")
	selector := flags.String("selector", "", "only messages that match this JMS selector")
	limit := flags.Int("limit", 100, "how many messages, up to 1000")
	cmd.ValidArgsFunction = completeNames(r, "/queues", "/subscribers")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		at := address.Parse(args[0], address.Queue)
		if len(args) > 1 || at.Kind == address.Topic {
			return show(r, client.Request{Path: "/message", Query: url.Values{"address": {at.String()}, "position": args[1:]}}, describeMessage)
		}
		preview := cmp.Or(note(r.json, number(1<<20)), "60")
		query := url.Values{"address": {at.String()}, "cursor": {*after}, "selector": {*selector}, "limit": {number(*limit)}, "preview": {preview}}
		return show(r, client.Request{Path: "/messages", Query: query}, describeMessages)
	}
	return cmd
}

func describeMessages(p *page, list admin.Messages) {
	p.row("POSITION", "ID", "ARRIVED", "SIZE", "NOTE", "BODY")
	for _, m := range list.Items {
		remark := cmp.Or(note(m.DeliveredTo != "", "with "+m.DeliveredTo), note(m.Failure != "", "from "+m.Origin), note(m.Deliveries > 0, "redelivered"), "-")
		body, _ := m.Bytes() // the broker encoded it
		p.row(m.Position, m.ID, ago(m.Arrived), admin.Size(int64(m.BodyBytes)), remark, string(body)+note(m.Truncated, "…"))
	}
	if list.Next != "" {
		p.line("(%d pending; go on with --after %s)", list.Total, list.Next)
	}
}

// bothSpellings adds MQTT's spelling to a topic's address, where that differs.
func bothSpellings(at string) string {
	if name, isTopic := strings.CutPrefix(at, "topic://"); isTopic && message.SwapMQTT(name) != name {
		return at + " (mqtt://" + message.SwapMQTT(name) + ")"
	}
	return at
}

func describeMessage(p *page, m admin.Message) {
	when := func(at int64) string { return note(at != 0, time.UnixMilli(at).Format(time.RFC3339)) }
	for _, header := range [][2]string{
		{"id", m.ID}, {"destination", bothSpellings(m.Destination)}, {"sent", when(m.Timestamp)}, {"expires", when(m.Expires)},
		{"persistent", fmt.Sprint(m.Persistent)}, {"priority", number(int(m.Priority))}, {"deliveries", number(m.Deliveries)},
		{"delivered to", m.DeliveredTo}, {"correlation id", m.CorrelationID}, {"reply to", m.ReplyTo}, {"type", m.Type},
		{"content type", m.ContentType}, {"message group", m.GroupID}, {"origin", bothSpellings(m.Origin)},
		{"body", m.BodyKind + ", " + admin.Size(int64(m.BodyBytes)) + note(m.Truncated, ", shown in part")},
	} {
		if header[1] != "" {
			p.row(header[:]...)
		}
	}
	for _, property := range m.Properties {
		p.row(property.Name, property.Value)
	}
	p.row()
	body, _ := m.Bytes() // the broker encoded it
	for line := range strings.Lines(string(body)) {
		p.row(strings.TrimSuffix(line, "\n"))
	}
}

func purgeCommand() *cobra.Command {
	const short = "Remove every waiting message of a queue or a subscriber"
	cmd := &cobra.Command{Use: "purge ADDRESS", Short: short, Long: short + ". On a terminal it asks first.\n\n" + addressHelp, Args: cobra.ExactArgs(1)}
	r := addRemote(cmd)
	sure := cmd.Flags().BoolP("yes", "y", false, "do not ask first")
	cmd.ValidArgsFunction = completeNames(r, "/queues", "/subscribers")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		query := url.Values{"address": {exactly(args[0])}}
		if !*sure && term.IsTerminal(int(os.Stdin.Fd())) {
			b, err := ask[actors.BacklogInfo](r, client.Request{Path: "/backlog", Query: query})
			if err != nil {
				return err
			}
			cmd.PrintErrf("Remove %s from %s in group %s for good? [y/N] ", admin.Count(b.Pending, "message"), printable.Line(b.Address), b.Group)
			if typed, _ := bufio.NewReader(os.Stdin).ReadString('\n'); !strings.HasPrefix(strings.ToLower(typed), "y") {
				return errors.New("nothing was removed")
			}
		}
		return show(r, client.Request{Method: http.MethodPost, Path: "/messages/purge", Query: query}, describeResult("purged"))
	}
	return cmd
}

func retryCommand() *cobra.Command {
	const short = "Send dead letters back to where they failed"
	cmd := &cobra.Command{Use: "retry [QUEUE]", Short: short, Long: short + ": all of them, unless flags choose some. QUEUE is " + actors.DefaultDeadLetterQueue + " if left out.", Args: cobra.MaximumNArgs(1)}
	r, flags, choice := addRemote(cmd), cmd.Flags(), actors.Choice{All: true}
	flags.StringArrayVar(&choice.IDs, "id", nil, "only the message with this id; may be repeated")
	flags.StringVar(&choice.Selector, "selector", "", "only messages that match this JMS selector")
	flags.StringVar(&choice.Origin, "origin", "", "only those that were sent to this `destination`")
	flags.Int64Var(&choice.Limit, "limit", 0, "at most this many")
	cmd.ValidArgsFunction = completeNames(r, "/queues")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		query := url.Values{"address": {exactly(cmp.Or(strings.Join(args, ""), actors.DefaultDeadLetterQueue))}}
		return show(r, client.Request{Method: http.MethodPost, Path: "/messages/retry", Query: query, Body: choice}, describeResult("retried"))
	}
	return cmd
}

func describeResult(verb string) func(*page, actors.Result) {
	return func(p *page, result actors.Result) {
		p.line("%s %s", verb, admin.Count(result.Count, "message"))
		if result.InFlight > 0 {
			p.line("left %s with consumers", admin.Count(result.InFlight, "message"))
		}
		if result.Skipped > 0 {
			p.line("left %s; the first because %s", admin.Count(result.Skipped, "message"), result.WhySkipped)
		}
	}
}
