package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"actormq/internal/base/message"
	"actormq/internal/base/printable"
	"actormq/internal/server/address"
	"actormq/internal/server/admin"
	"actormq/internal/server/admin/client"
)

func init() { commands = append(commands, browseCommand) }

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

// listing is the flags of a list of messages.
type listing struct {
	after string
	limit int
}

func addListing(cmd *cobra.Command) *listing {
	l := new(listing)
	cmd.Flags().StringVar(&l.after, "after", "", "start after this `position`")
	cmd.Flags().IntVar(&l.limit, "limit", 100, "how many messages, up to 1000")
	return l
}

// query adds them to the rest of a query.
func (l *listing) query(r *remote, rest url.Values) url.Values {
	rest.Set("cursor", l.after)
	rest.Set("limit", number(l.limit))
	rest.Set("preview", cmp.Or(note(r.json, number(1<<20)), "60"))
	return rest
}

func addSelector(cmd *cobra.Command, selector *string) {
	cmd.Flags().StringVar(selector, "selector", "", "only messages that match this JMS selector")
}

// addBodyFlag gives a command --body. What it returns shows one message, or writes its body, from the route that ends in "message".
func addBodyFlag(cmd *cobra.Command, r *remote) func(path string, query url.Values) error {
	raw := cmd.Flags().Bool("body", false, "write only the message's body, whole and as it is, to a file or a pipe")
	return func(path string, query url.Values) error {
		if !*raw {
			return show(r, client.Request{Path: path, Query: query}, describeMessage)
		}
		if out, ok := cmd.OutOrStdout().(*os.File); ok && term.IsTerminal(int(out.Fd())) {
			return errors.New("--body writes any bytes, so not to a terminal; redirect it")
		}
		c, err := r.connect()
		if err != nil {
			return err
		}
		response, err := c.Open(cmd.Root().Context(), client.Request{Path: path + "/body", Query: query})
		if err != nil {
			return err
		}
		defer response.Body.Close()
		_, err = io.Copy(cmd.OutOrStdout(), response.Body)
		return err
	}
}

func browseCommand() *cobra.Command {
	const short = "List waiting messages without consuming them"
	cmd := &cobra.Command{Use: "browse ADDRESS [POSITION]", Short: short, Args: cobra.RangeArgs(1, 2),
		Long: short + ", or show the one at a position. For a topic, show its retained message.\n\n" + addressHelp}
	var selector string
	r, list := addRemote(cmd), addListing(cmd)
	showOne, onlyCount := addBodyFlag(cmd, r), cmd.Flags().Bool("count", false, "only count the messages")
	addSelector(cmd, &selector)
	cmd.ValidArgsFunction = completeNames(r, "/queues", "/subscribers")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		at := address.Parse(args[0], address.Queue)
		query := url.Values{"address": {at.String()}, "selector": {selector}}
		switch {
		case len(args) > 1 || at.Kind == address.Topic:
			return showOne("/message", url.Values{"address": {at.String()}, "position": args[1:]})
		case cmd.Flags().Changed("body"):
			return errors.New("--body needs the position of one message")
		case *onlyCount:
			return showCount(r, "/messages/count", query)
		}
		return show(r, client.Request{Path: "/messages", Query: list.query(r, query)}, describeMessages)
	}
	return cmd
}

func describeMessages(p *page, list admin.Messages) {
	p.row("POSITION", "ID", "ARRIVED", "SIZE", "NOTE", "BODY")
	for _, m := range list.Items {
		remark := cmp.Or(note(m.DeliveredTo != "", "with "+m.DeliveredTo), note(m.Failure != "", "from "+m.Origin), note(m.Deliveries > 0, "redelivered"), "-")
		p.row(m.Position, m.ID, ago(m.Arrived), admin.Size(int64(m.BodyBytes)), remark, preview(&m))
	}
	describeRest(p, list, "pending")
}

func preview(m *admin.Message) string {
	body, _ := m.Bytes() // the broker encoded it
	return string(body) + note(m.Truncated, "…")
}

// describeRest says what a page of messages leaves out.
func describeRest(p *page, list admin.Messages, state string) {
	if list.StoppedAfter > 0 {
		p.line("(the search stopped after reading %s)", admin.Count(list.StoppedAfter, "message"))
	}
	if list.Next != "" {
		p.line("(%d %s; go on with --after %s)", list.Total, state, list.Next)
	}
	if list.Hint != "" {
		p.line("(%s)", list.Hint)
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
	due, repeats := "", ""
	if m.Schedule != nil {
		due, repeats = when(m.Schedule.Due), describeRepeats(m.Schedule)
	}
	for _, header := range [][2]string{
		{"id", m.ID}, {"destination", bothSpellings(m.Destination)}, {"sent", when(m.Timestamp)}, {"expires", when(m.Expires)},
		{"persistent", fmt.Sprint(m.Persistent)}, {"priority", number(int(m.Priority))}, {"deliveries", number(m.Deliveries)},
		{"delivered to", m.DeliveredTo}, {"correlation id", m.CorrelationID}, {"reply to", m.ReplyTo}, {"type", m.Type},
		{"content type", m.ContentType}, {"message group", m.GroupID}, {"origin", bothSpellings(m.Origin)},
		{"failure", m.FailureSummary}, {"due", due}, {"repeats", repeats},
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
