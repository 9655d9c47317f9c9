package main

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"actormq/actors"
	"actormq/internal/server/admin"
	"actormq/internal/server/admin/client"
)

func init() { commands = append(commands, purgeCommand, deleteCommand, moveCommand, retryCommand) }

func purgeCommand() *cobra.Command {
	const short = "Remove every waiting message of a queue or a subscriber"
	cmd := &cobra.Command{Use: "purge ADDRESS", Short: short, Long: short + ". On a terminal it asks first.\n\n" + addressHelp, Args: cobra.ExactArgs(1)}
	r, confirm := addRemote(cmd), addConfirmation(cmd)
	cmd.ValidArgsFunction = completeNames(r, "/queues", "/subscribers")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		query := url.Values{"address": {exactly(args[0])}}
		if confirm.needed() {
			choice := actors.Choice{All: true}
			if err := confirmRemoval(r, confirm, args[0], &choice); err != nil {
				return err
			}
			query.Set("through", choice.Through)
		}
		return show(r, client.Request{Method: http.MethodPost, Path: "/messages/purge", Query: query}, describeResult("purged"))
	}
	return cmd
}

// confirmRemoval asks, and binds the choice to the messages that it has counted.
func confirmRemoval(r *remote, confirm *confirmation, at string, choice *actors.Choice) error {
	b, err := ask[actors.BacklogInfo](r, client.Request{Path: "/backlog", Query: url.Values{"address": {exactly(at)}}})
	if err != nil {
		return err
	}
	found, err := countAll(r, "/messages/count", url.Values{"address": {b.Address}, "selector": {choice.Selector}, "origin": {choice.Origin}, "id": choice.IDs, "position": choice.Positions})
	if err != nil {
		return err
	}
	most := min(found.Count, cmp.Or(choice.Limit, found.Count))
	if choice.Through, choice.Limit = found.Through, most; most == 0 && choice.All {
		return nil // there is nothing to ask about, and what comes later is safe
	} else if most == 0 {
		return errors.New("there is no such message, so nothing was removed")
	}
	return confirm.ask(fmt.Sprintf("Remove %s from %s in group %s for good", admin.Count(most, "message"), b.Address, b.Group))
}

// addChoice gives a command the flags that choose messages.
func addChoice(cmd *cobra.Command, choice *actors.Choice) {
	flags := cmd.Flags()
	flags.StringArrayVar(&choice.IDs, "id", nil, "only the message with this id; may be repeated")
	flags.StringArrayVar(&choice.Positions, "position", nil, "only the message at this position; may be repeated")
	flags.StringVar(&choice.Origin, "origin", "", "only those that were sent to this `destination`")
	flags.Int64Var(&choice.Limit, "limit", 0, "at most this many")
	addSelector(cmd, &choice.Selector)
}

func act(r *remote, verb, at string, choice admin.Choice, done string) error {
	return show(r, client.Request{Method: http.MethodPost, Path: "/messages/" + verb, Query: url.Values{"address": {exactly(at)}}, Body: choice}, describeResult(done))
}

func deleteCommand() *cobra.Command {
	const short = "Remove chosen messages of a queue or a subscriber"
	cmd := &cobra.Command{
		Use: "delete ADDRESS", Short: short, Args: cobra.ExactArgs(1), Example: "  broker delete orders --selector 'table = 4'",
		Long: short + ". On a terminal it asks first. To remove all, use `broker purge`; to delete the queue, `broker queue delete`.\n\n" + addressHelp,
	}
	var choice actors.Choice
	r, confirm := addRemote(cmd), addConfirmation(cmd)
	addChoice(cmd, &choice)
	cmd.MarkFlagsOneRequired("id", "position", "origin", "selector")
	cmd.ValidArgsFunction = completeNames(r, "/queues", "/subscribers")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		if confirm.needed() {
			if err := confirmRemoval(r, confirm, args[0], &choice); err != nil {
				return err
			}
		}
		return act(r, "delete", args[0], admin.Choice{Choice: choice}, "deleted")
	}
	return cmd
}

func moveCommand() *cobra.Command {
	const short = "Move messages to another queue"
	cmd := &cobra.Command{
		Use: "move ADDRESS QUEUE", Short: short, Args: cobra.ExactArgs(2), Example: "  broker move orders orders.held --selector 'table = 4'",
		Long: short + ", which is created if need be. They keep their ids.\n\n" + addressHelp,
	}
	var choice actors.Choice
	r := addRemote(cmd)
	addChoice(cmd, &choice)
	cmd.Flags().BoolVar(&choice.All, "all", false, "every message")
	cmd.MarkFlagsOneRequired("all", "id", "position", "origin", "selector")
	cmd.ValidArgsFunction = completeNames(r, "/queues", "/subscribers")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		return act(r, "move", args[0], admin.Choice{Choice: choice, To: args[1]}, "moved")
	}
	return cmd
}

func retryCommand() *cobra.Command {
	const short = "Send dead letters back to where they failed"
	cmd := &cobra.Command{Use: "retry [QUEUE]", Short: short, Long: short + ": all of them, unless flags choose some. QUEUE is " + actors.DefaultDeadLetterQueue + " if left out.", Args: cobra.MaximumNArgs(1)}
	r, choice := addRemote(cmd), actors.Choice{All: true}
	addChoice(cmd, &choice)
	cmd.ValidArgsFunction = completeNames(r, "/queues")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		return act(r, "retry", cmp.Or(strings.Join(args, ""), actors.DefaultDeadLetterQueue), admin.Choice{Choice: choice}, "retried")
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
