package main

import (
	"fmt"
	"net/http"
	"net/url"

	"github.com/spf13/cobra"

	"actormq/actors"
	"actormq/internal/server/address"
	"actormq/internal/server/admin"
	"actormq/internal/server/admin/client"
)

func init() { commands = append(commands, queueCommand, topicCommand, subscriberCommand) }

const topicHelp = "A topic is its name with dots, topic://NAME or /topic/NAME; or mqtt://TOPIC, as MQTT writes it."

func queueCommand() *cobra.Command {
	cmd := family("queue", "Create, pause and delete queues")
	r := addRemote(cmd)
	cmd.AddCommand(named("create NAME", "Create a queue", func(name string) error {
		return createBacklog(r, "/queues", map[string]string{"name": name})
	}))
	cmd.AddCommand(backlogCommands(r, "queue")...)
	return cmd
}

func subscriberCommand() *cobra.Command {
	cmd := family("subscriber", "Create, pause and delete durable subscribers")
	r := addRemote(cmd)
	const short = "Create a durable subscription ahead of its client"
	create := &cobra.Command{
		Use: "create CLIENT-ID NAME TOPIC", Short: short, Long: short + ".\n\n" + topicHelp, Args: cobra.ExactArgs(3),
		Example: "  broker subscriber create billing all 'orders.>'",
	}
	var selector string
	addSelector(create, &selector)
	create.RunE = func(_ *cobra.Command, args []string) error {
		return createBacklog(r, "/subscribers", map[string]string{"client_id": args[0], "name": args[1], "topic": args[2], "selector": selector})
	}
	cmd.AddCommand(create)
	cmd.AddCommand(backlogCommands(r, "subscriber")...)
	return cmd
}

func createBacklog(r *remote, path string, fields map[string]string) error {
	return show(r, client.Request{Method: http.MethodPost, Path: path, Body: fields}, func(p *page, b actors.BacklogInfo) { p.line("created %s", b.Address) })
}

// backlogCommands are those that queues and subscribers have alike. Each refuses the other kind's address.
func backlogCommands(r *remote, kind string) []*cobra.Command {
	argument := map[string]string{"queue": " NAME", "subscriber": " ADDRESS"}[kind]
	command := func(verb, short string, run func(at string) error) *cobra.Command {
		cmd := named(verb+argument, short, func(text string) error {
			at := address.Parse(text, address.Queue)
			if at.IsSubscriber() != (kind == "subscriber") {
				return fmt.Errorf("%q is not the address of a %s; `broker %[2]ss` lists them", text, kind)
			}
			return run(at.String())
		})
		cmd.ValidArgsFunction = completeNames(r, "/"+kind+"s")
		return cmd
	}
	setPaused := func(paused bool, done string) func(string) error {
		return func(at string) error {
			request := client.Request{Method: http.MethodPatch, Path: "/backlog", Query: url.Values{"address": {at}}, Body: map[string]bool{"paused": paused}}
			return show(r, request, func(p *page, b actors.BacklogInfo) { p.line("%s %s", done, b.Address) })
		}
	}
	var confirm *confirmation
	remove := command("delete", "Delete a "+kind+" with its messages"+note(kind == "queue", ", scheduled ones too"), func(at string) error {
		return deleteBacklog(r, confirm, at)
	})
	confirm = addConfirmation(remove)
	return []*cobra.Command{
		command("pause", "Stop a "+kind+"'s deliveries; it still accepts messages", setPaused(true, "paused")),
		command("resume", "Resume a "+kind+"'s deliveries", setPaused(false, "resumed")),
		remove,
	}
}

func deleteBacklog(r *remote, confirm *confirmation, at string) error {
	query := url.Values{"address": {at}, "scheduled": {"cancel"}}
	if confirm.needed() {
		through, question, err := describeDeletion(r, at)
		if query.Set("through", through); err == nil {
			err = confirm.ask(question)
		}
		if err != nil {
			return err
		}
	}
	return show(r, client.Request{Method: http.MethodDelete, Path: "/backlog", Query: query}, func(p *page, _ struct{}) { p.line("deleted %s", at) })
}

func describeDeletion(r *remote, at string) (through, question string, err error) {
	b, err := ask[actors.BacklogInfo](r, client.Request{Path: "/backlog", Query: url.Values{"address": {at}}})
	if err != nil {
		return "", "", err
	}
	var scheduled actors.Count
	pending, err := countAll(r, "/messages/count", url.Values{"address": {at}})
	if err == nil && b.Kind == "queue" {
		scheduled, err = countAll(r, "/scheduled/count", url.Values{"address": {at}, "through": {pending.Through}})
	}
	return pending.Through, fmt.Sprintf("Delete %s in group %s, with %s%s, for good", b.Address, b.Group, admin.Count(pending.Count, "pending message"),
		note(scheduled.Count > 0, " and "+admin.Count(scheduled.Count, "scheduled message"))), err
}

func topicCommand() *cobra.Command {
	cmd := family("topic", "Create and delete topics")
	cmd.Long = cmd.Short + ".\n\n" + topicHelp
	r := addRemote(cmd)
	var confirm *confirmation
	remove := named("delete NAME", "Forget a topic's counts and its retained message; its subscribers stay", func(name string) error {
		at := address.Parse(name, address.Topic).String()
		if confirm.needed() {
			if err := confirm.ask("Remove the counts of " + bothSpellings(at) + ", and its retained message if it has one, for good"); err != nil {
				return err
			}
		}
		return show(r, client.Request{Method: http.MethodDelete, Path: "/topics", Query: url.Values{"name": {at}}}, func(p *page, _ struct{}) {
			p.line("deleted %s", bothSpellings(at))
		})
	})
	confirm, remove.ValidArgsFunction = addConfirmation(remove), completeNames(r, "/topics")
	cmd.AddCommand(remove, named("create NAME", "Create a topic, so that it stays listed", func(name string) error {
		return show(r, client.Request{Method: http.MethodPost, Path: "/topics", Body: map[string]string{"name": name}}, func(p *page, t actors.TopicInfo) {
			p.line("created %s", bothSpellings("topic://"+t.Name))
		})
	}))
	return cmd
}
