package main

import (
	"cmp"
	"errors"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"actormq/actors"
	"actormq/internal/server/admin"
	"actormq/internal/server/admin/client"
)

func init() { commands = append(commands, traceCommand) }

func traceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "trace [MESSAGE-ID]", Short: "Tell what became of messages", Args: cobra.MaximumNArgs(1), ValidArgsFunction: cobra.NoFileCompletions,
		Example: "  broker trace --correlation-id order-1042\n  broker trace --client sensor-7 --destination commands/sensor-7",
	}
	r, flags := addRemote(cmd), cmd.Flags()
	id := flags.String("id", "", "the message id")
	correlation := flags.String("correlation-id", "", "the correlation id")
	clientID := flags.String("client", "", "a client that sent them, or that they were for")
	destination := flags.String("destination", "", "a queue, a topic, a pattern of either, or a subscriber's address")
	direction := flags.String("direction", "", `with --client: "to" for those that were for it, "from" for those that it sent`)
	limit := flags.Int("limit", 20, "how many messages, the newest first")
	cursor := flags.String("cursor", "", "go on with older messages, from where an answer ended")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		if *id = cmp.Or(*id, strings.Join(args, "")); *id+*correlation+*clientID+*destination == "" {
			return errors.New("give a message id, --correlation-id, --client or --destination")
		}
		query := url.Values{"id": {*id}, "correlation_id": {*correlation}, "client": {*clientID}, "destination": {*destination}, "limit": {number(*limit)}}
		query.Set("direction", *direction)
		query.Set("cursor", *cursor)
		return show(r, client.Request{Path: "/trace", Query: query}, func(p *page, trace admin.Trace) { describeTrace(p, trace, *clientID) })
	}
	return cmd
}

func traceTime(at int64) string { return time.UnixMilli(at).Format("2006-01-02 15:04:05.000") }

func describeTrace(p *page, trace admin.Trace, clientID string) {
	missed := len(trace.Items) == 0
	for _, story := range trace.Items {
		describeStory(p, story)
		p.row()
		missed = missed || story.Missed
	}
	switch {
	case trace.Next != "":
		p.line("There are older ones: add --cursor %s", trace.Next)
	case !trace.Complete:
		p.line("There may be more: a group is not running, or the search of the store ran out of time. Narrow it.")
	case len(trace.Items) == 0:
		p.line("The trace knows of no such message.")
	}
	if clientID != "" && missed {
		var filters []string
		for _, f := range trace.Filters {
			filters = append(filters, cmp.Or(f.MQTT, f.Destination)+note(f.Selector != "", " where "+f.Selector))
		}
		p.line("%s now subscribes to %s.", clientID, cmp.Or(strings.Join(filters, ", "), "no topic"))
	}
	if trace.Since != 0 {
		p.line("The trace sees back to %s%s%s. Of earlier messages it knows those that are stored, and those that a rule or an operator removed.",
			traceTime(trace.Since), note(!trace.Forgotten, ", when the group was loaded"),
			note(trace.FailuresSince < trace.Since, ", and what went wrong back to "+traceTime(trace.FailuresSince)))
	}
}

func describeStory(p *page, story actors.Story) {
	event := func(label string, e actors.Event) {
		who := e.Address
		if e.Client != "" && !strings.HasSuffix(e.Address, "://"+e.Client) {
			who = strings.TrimSpace(who + " (" + e.Client + ")")
		}
		p.row("  "+label, e.State, who, e.Detail)
	}
	p.line("%s%s in group %s%s", cmp.Or(story.ID, admin.Count(story.Count, "message")), note(story.Destination != "", " to "+bothSpellings(story.Destination)),
		story.Group, note(story.CorrelationID != "", ", correlation id "+story.CorrelationID))
	for _, e := range story.Events {
		event(traceTime(e.At), e)
	}
	for _, e := range story.Fates {
		event("now", e)
	}
	if story.OtherCopies > 0 {
		p.line("  Other copies, not shown: %d", story.OtherCopies)
	}
	if !story.Complete && story.ID != "" {
		p.line("  It is older than the trace sees, so steps and copies may be missing.")
	}
}
