package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"actormq/internal/base/printable"
	"actormq/internal/server/admin"
	"actormq/internal/server/admin/client"
)

func init() { commands = append(commands, receiveCommand) }

// receiver is the receive command's flags.
type receiver struct {
	*remote
	admin.Receive
	timeout     time.Duration
	follow, raw bool
}

func receiveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "receive DESTINATION", Short: "Consume messages, and print their bodies", Args: cobra.ExactArgs(1),
		Long:    "Wait for a message, print its body, and only then acknowledge it: if the command dies, the message stays.\n\n" + destinationHelp,
		Example: "  broker receive orders\n  broker receive --follow 'mqtt://sensors/#'",
	}
	c, flags := &receiver{remote: addRemote(cmd)}, cmd.Flags()
	flags.IntVarP(&c.Count, "count", "n", 1, "stop after this many messages")
	flags.BoolVarP(&c.follow, "follow", "f", false, "go on until interrupted, or until --timeout")
	flags.DurationVarP(&c.timeout, "timeout", "t", 0, "give up after this long without a message")
	flags.StringVar(&c.Selector, "selector", "", "only messages that match this JMS selector")
	flags.BoolVar(&c.raw, "raw", false, "write each body's exact bytes, with nothing between them")
	cmd.MarkFlagsMutuallyExclusive("count", "follow")
	cmd.ValidArgsFunction = completeNames(c.remote, "/queues", "/topics")
	cmd.RunE = func(_ *cobra.Command, args []string) error { return c.run(args[0]) }
	return cmd
}

var errNoMessage = errors.New("no message came in time")

func (c *receiver) run(from string) error {
	if c.Count < 1 || c.timeout < 0 || c.raw && c.json {
		return errors.New("--count must be 1 or more, --timeout cannot be negative, and --raw does not go with --json")
	}
	if c.From = from; c.follow {
		c.Count = 0
	}
	broker, err := c.connect()
	if err != nil {
		return err
	}
	ctx, end := context.WithCancelCause(c.cmd.Context())
	defer end(nil)
	response, err := broker.Open(ctx, client.Request{Method: http.MethodPost, Path: "/receivers", Body: c.Receive})
	if err != nil {
		return err
	}
	defer response.Body.Close()
	stream, lines := json.NewDecoder(response.Body), make(chan admin.Received)
	go func() {
		for {
			var line admin.Received
			if err := stream.Decode(&line); err != nil {
				end(fmt.Errorf("lost the broker: %w", err))
				return
			}
			select {
			case lines <- line:
			case <-ctx.Done():
				return
			}
		}
	}()
	if err := c.consume(ctx, broker, lines); !c.follow || !errors.Is(err, errNoMessage) {
		return err
	}
	return nil
}

func (c *receiver) consume(ctx context.Context, broker *client.Client, lines <-chan admin.Received) error {
	// A first signal waits for the acknowledgement of what was printed.
	interrupted, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(interrupted, stop)
	var id string
	for taken := 0; c.follow || taken < c.Count; {
		var idle <-chan time.Time
		if c.timeout > 0 {
			idle = time.After(c.timeout)
		}
		var line admin.Received
		select {
		case line = <-lines:
		case <-idle:
			return errNoMessage
		case <-interrupted.Done():
			if c.follow {
				return nil
			}
			return errors.New("interrupted")
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		if line.Error != "" {
			return errors.New(line.Error)
		} else if line.Message == nil {
			id = line.Receiver
			continue
		}
		if err := c.print(line.Message); err != nil {
			return err
		}
		ack := client.Request{Method: http.MethodPost, Path: "/receivers/" + url.PathEscape(id) + "/ack", Query: url.Values{"tag": {strconv.FormatUint(uint64(line.Tag), 10)}}}
		if err := broker.Do(c.cmd.Context(), ack); err != nil {
			return fmt.Errorf("the last message may come again: %w", err)
		}
		taken++
	}
	return nil
}

func (c *receiver) print(m *admin.Message) error {
	if c.json {
		return printJSON(c.remote, m)
	}
	body, err := m.Bytes()
	if err != nil {
		return err
	}
	if !c.raw {
		body = []byte(printable.Lines(string(body)) + "\n")
	}
	_, err = c.cmd.OutOrStdout().Write(body)
	return err
}
