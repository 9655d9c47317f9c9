package main

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"actormq/internal/base/message"
	"actormq/internal/server/address"
	"actormq/internal/server/admin"
	"actormq/internal/server/admin/client"
)

func init() { commands = append(commands, retainedCommand) }

func retainedCommand() *cobra.Command {
	cmd := family("retained", "List, show and clear retained messages")
	cmd.Long = cmd.Short + ". To retain one, use `broker send --retain`.\n\n" + topicHelp + " Here a name with a slash and no prefix is MQTT's too."
	r := addRemote(cmd)

	list := &cobra.Command{Use: "list [SEARCH]", Short: "List retained messages, by topic", Args: cobra.MaximumNArgs(1), ValidArgsFunction: cobra.NoFileCompletions}
	paging := addListing(list)
	list.RunE = func(_ *cobra.Command, search []string) error {
		return show(r, client.Request{Path: "/retained", Query: paging.query(r, url.Values{"search": search, "all_groups": {"true"}})}, describeRetained)
	}

	one := &cobra.Command{Use: "show TOPIC", Short: "Show a topic's retained message", Args: cobra.ExactArgs(1), ValidArgsFunction: completeNames(r, "/topics")}
	showOne := addBodyFlag(one, r)
	one.RunE = func(_ *cobra.Command, args []string) error {
		return showOne("/message", url.Values{"address": {retainedTopic(args[0])}})
	}

	var confirm *confirmation
	remove := named("clear TOPIC", "Clear a topic's retained message", func(topic string) error { return clearRetained(r, confirm, retainedTopic(topic)) })
	confirm, remove.ValidArgsFunction = addConfirmation(remove), completeNames(r, "/topics")
	cmd.AddCommand(list, one, remove)
	return cmd
}

// retainedTopic reads a bare name that has a slash as MQTT's, and any other as the other commands do.
func retainedTopic(text string) string {
	a := address.Parse(text, address.Topic)
	if a.Name == text && strings.Contains(text, "/") {
		a.Name = message.SwapMQTT(text)
	}
	return a.String()
}

func describeRetained(p *page, list admin.Messages) {
	p.row("GROUP", "TOPIC", "SENT", "QOS", "SIZE", "BODY")
	for _, m := range list.Items {
		topic := "mqtt://" + message.SwapMQTT(strings.TrimPrefix(m.Destination, "topic://"))
		p.row(m.Group, topic, ago(m.Timestamp), number(int(m.QoS)), admin.Size(int64(m.BodyBytes)), preview(&m))
	}
	describeRest(p, list, "retained")
}

func clearRetained(r *remote, confirm *confirmation, topic string) error {
	query := url.Values{"topic": {topic}}
	if confirm.needed() {
		m, err := ask[admin.Message](r, client.Request{Path: "/message", Query: url.Values{"address": {topic}, "preview": {"0"}}})
		if query.Set("id", m.ID); err == nil {
			err = confirm.ask("Remove the message that was retained " + ago(m.Timestamp) + " at " + bothSpellings(topic) + " in group " + m.Group + " for good")
		}
		if err != nil {
			return err
		}
	}
	return show(r, client.Request{Method: http.MethodDelete, Path: "/retained", Query: query}, func(p *page, _ struct{}) {
		p.line("cleared the retained message of %s", bothSpellings(topic))
	})
}
