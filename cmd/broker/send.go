package main

import (
	"bufio"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"actormq/internal/base/message"
	"actormq/internal/server/admin"
	"actormq/internal/server/admin/client"
)

func init() { commands = append(commands, sendCommand) }

// sender is the send command's flags.
type sender struct {
	*remote
	admin.NewMessage
	file, encoding             string
	headers                    []string
	ttl, delay                 time.Duration
	priority, count            int
	persistent, lines, asBytes bool
}

func sendCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "send DESTINATION [BODY]", Short: "Send a message", Args: cobra.RangeArgs(1, 2),
		Long:    "Send a message, and print its id once it is on disk. Without BODY or --file, the body is read from standard input.\n\n" + destinationHelp,
		Example: "  broker send orders 'two espressos' -H table=4\n  broker send topic://sensors.7.config --retain --file config.json",
	}
	s, flags := &sender{remote: addRemote(cmd)}, cmd.Flags()
	flags.StringVarP(&s.file, "file", "f", "", "read the body from this file")
	flags.BoolVar(&s.lines, "lines", false, "send each line of the input as a message")
	flags.BoolVar(&s.asBytes, "bytes", false, "make it a bytes message even if the body is text")
	flags.StringVar(&s.encoding, "encoding", "", "the body is written in `hex` or base64; it makes a bytes message")
	flags.IntVarP(&s.count, "count", "n", 1, "send it this many times")
	flags.StringArrayVarP(&s.headers, "header", "H", nil, "a property: `NAME=TEXT`, or NAME:=JSON for a number or a boolean")
	flags.BoolVar(&s.persistent, "persistent", true, "keep it through a restart")
	flags.IntVar(&s.priority, "priority", message.DefaultPriority, "0 to 9")
	flags.DurationVar(&s.ttl, "ttl", 0, "let it expire after this long")
	flags.DurationVar(&s.delay, "delay", 0, "deliver it after this long")
	flags.BoolVar(&s.Retain, "retain", false, "make it the topic's retained message")
	flags.StringVar(&s.CorrelationID, "correlation-id", "", "its correlation id")
	flags.StringVar(&s.ReplyTo, "reply-to", "", "the `destination` for replies")
	flags.StringVar(&s.Type, "type", "", "its JMS type")
	flags.StringVar(&s.ContentType, "content-type", "", "its content type")
	flags.StringVar(&s.GroupID, "message-group", "", "its JMSXGroupID")
	cmd.ValidArgsFunction = completeNames(s.remote, "/queues", "/topics")
	cmd.RunE = func(_ *cobra.Command, args []string) error { return s.run(args[0], args[1:]) }
	return cmd
}

func (s *sender) run(to string, body []string) error {
	if err := s.prepare(to); err != nil {
		return err
	}
	input := s.cmd.InOrStdin()
	switch {
	case len(body) > 0 && s.file != "":
		return errors.New("give a body or --file, not both")
	case len(body) > 0:
		input = strings.NewReader(body[0])
	case s.file != "":
		file, err := os.Open(s.file)
		if err != nil {
			return err
		}
		defer file.Close()
		input = file
	}
	if !s.lines {
		data, err := io.ReadAll(io.LimitReader(input, s.mostInput()+1)) // one byte too many is refused
		if err != nil {
			return err
		}
		return s.send(data)
	}
	lines := bufio.NewScanner(input)
	for lines.Buffer(nil, message.MaxBytes); lines.Scan(); {
		if err := s.send(lines.Bytes()); err != nil {
			return err
		}
	}
	return lines.Err()
}

// mostInput allows for hex with a space after each pair.
func (s *sender) mostInput() int64 {
	if s.encoding != "" {
		return 3 * message.MaxBytes
	}
	return message.MaxBytes
}

func (s *sender) prepare(to string) error {
	if s.count < 1 || s.ttl < 0 || s.delay < 0 {
		return errors.New("--count must be 1 or more, and --ttl and --delay cannot be negative")
	}
	if s.encoding != "" && s.encoding != "hex" && s.encoding != "base64" {
		return errors.New("--encoding must be hex or base64")
	}
	s.To, s.Persistent, s.Priority = to, &s.persistent, &s.priority
	s.TTLMillis, s.Properties = (s.ttl + time.Millisecond - 1).Milliseconds(), make(patch)
	if s.delay > 0 {
		setKey(s.Properties, message.ScheduledDelay, s.delay.Milliseconds())
	}
	for _, header := range s.headers {
		name, value, ok := strings.Cut(header, "=")
		name, typed := strings.CutSuffix(name, ":")
		if !ok || typed && !json.Valid([]byte(value)) {
			return fmt.Errorf("the header %q is neither NAME=TEXT nor NAME:=JSON", header)
		}
		if _, repeated := s.Properties[name]; repeated {
			return fmt.Errorf("the property %q is given twice, and can have only one value", name)
		}
		if setKey(s.Properties, name, value); typed {
			s.Properties[name] = json.RawMessage(value)
		}
	}
	return nil
}

func (s *sender) send(body []byte) (err error) {
	if int64(len(body)) > s.mostInput() {
		return fmt.Errorf("a body may have %d bytes", message.MaxBytes)
	}
	if s.encoding != "" {
		if body, err = (admin.Body{Text: string(body), Encoding: s.encoding}).Bytes(); err != nil {
			return err
		}
	}
	if s.Body = admin.NewBody(body); s.asBytes || s.encoding != "" {
		s.Body = admin.Body{Text: base64.StdEncoding.EncodeToString(body), Encoding: "base64"}
	}
	for range s.count {
		request := client.Request{Method: http.MethodPost, Path: "/messages", Body: s.NewMessage}
		if err := show(s.remote, request, s.describe); err != nil {
			return err
		}
	}
	return nil
}

func (s *sender) describe(p *page, sent admin.Sent) {
	if p.row(sent.ID); sent.Clears {
		s.cmd.PrintErrln("it was empty, so it cleared the topic's retained message")
	}
}
