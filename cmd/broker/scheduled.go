package main

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"actormq/actors"
	"actormq/internal/server/admin"
	"actormq/internal/server/admin/client"
)

func init() { commands = append(commands, scheduledCommand) }

func scheduledCommand() *cobra.Command {
	cmd := family("scheduled", "List, show and cancel scheduled messages")
	r := addRemote(cmd)
	one := &cobra.Command{Use: "show POSITION", Short: "Show a scheduled message", Args: cobra.ExactArgs(1), ValidArgsFunction: cobra.NoFileCompletions}
	showOne := addBodyFlag(one, r)
	one.RunE = func(_ *cobra.Command, args []string) error {
		return showOne("/scheduled/message", url.Values{"position": args})
	}
	cmd.AddCommand(listScheduledCommand(r), one, cancelScheduledCommand(r))
	return cmd
}

func listScheduledCommand(r *remote) *cobra.Command {
	const short = "List scheduled messages, the soonest first"
	cmd := &cobra.Command{
		Use: "list [DESTINATION]", Short: short, Long: short + ".\n\n" + destinationHelp, Args: cobra.MaximumNArgs(1),
		ValidArgsFunction: completeNames(r, "/queues", "/topics"),
	}
	var selector string
	paging := addListing(cmd)
	addSelector(cmd, &selector)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		return show(r, client.Request{Path: "/scheduled", Query: paging.query(r, url.Values{"address": args, "selector": {selector}})}, describeScheduled)
	}
	return cmd
}

func describeScheduled(p *page, list admin.Messages) {
	p.row("GROUP", "POSITION", "ID", "DESTINATION", "DUE", "REPEATS", "SIZE", "BODY")
	for _, m := range list.Items {
		due := "now"
		if wait := time.Until(time.UnixMilli(m.Schedule.Due)); wait >= time.Second {
			due = "in " + admin.Span(wait)
		} else if wait <= -time.Second {
			due = ago(m.Schedule.Due)
		}
		p.row(m.Group, m.Position, m.ID, m.Destination, due, describeRepeats(m.Schedule), admin.Size(int64(m.BodyBytes)), preview(&m))
	}
	describeRest(p, list, "scheduled")
}

func describeRepeats(t *actors.ScheduleInfo) string {
	every := " every " + (time.Duration(t.Period) * time.Millisecond).String()
	switch {
	case t.Cron != "":
		return "cron " + t.Cron
	case t.Left < 0:
		return "for ever," + every
	case t.Left > 0:
		return fmt.Sprintf("%d more%s", t.Left, note(t.Period > 0, ","+every))
	}
	return "no"
}

func cancelScheduledCommand(r *remote) *cobra.Command {
	const short = "Cancel scheduled messages, with all their repeats"
	cmd := &cobra.Command{
		Use: "cancel [DESTINATION]", Short: short, Args: cobra.MaximumNArgs(1), ValidArgsFunction: completeNames(r, "/queues", "/topics"),
		Long:    short + ": those of a destination, those that flags choose, or with --all the whole group's. On a terminal it asks first.\n\n" + destinationHelp,
		Example: "  broker scheduled cancel reminders --selector \"customer = '17'\"",
	}
	var choice admin.ScheduledChoice
	confirm, flags := addConfirmation(cmd), cmd.Flags()
	flags.BoolVar(&choice.All, "all", false, "every scheduled message of the group")
	flags.StringArrayVar(&choice.IDs, "id", nil, "only the message with this id; may be repeated")
	flags.StringArrayVar(&choice.Positions, "position", nil, "only the message at this position; may be repeated")
	addSelector(cmd, &choice.Selector)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		choice.Address = strings.Join(args, "")
		if len(args) > 0 && choice.Address == "" || !choice.All && choice.Address+choice.Selector == "" && len(choice.IDs)+len(choice.Positions) == 0 {
			return errors.New("name a destination, choose messages with flags, or give --all")
		}
		if confirm.needed() {
			if err := confirmCancelling(r, confirm, &choice); err != nil {
				return err
			}
		}
		return show(r, client.Request{Method: http.MethodPost, Path: "/scheduled/cancel", Body: choice}, describeResult("cancelled"))
	}
	return cmd
}

// confirmCancelling asks, and binds the choice to the messages that it has counted.
func confirmCancelling(r *remote, confirm *confirmation, choice *admin.ScheduledChoice) error {
	found, err := countAll(r, "/scheduled/count", url.Values{"address": {choice.Address}, "selector": {choice.Selector}, "id": choice.IDs, "position": choice.Positions})
	if choice.Through = found.Through; err != nil {
		return err
	} else if found.Count == 0 {
		return errors.New("no such message is scheduled, so nothing was cancelled")
	}
	return confirm.ask("Cancel " + admin.Count(found.Count, "scheduled message") + note(choice.Address != "", " to "+exactly(choice.Address)) + " for good")
}
