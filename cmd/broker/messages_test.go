package main_test

import (
	"strings"
	"testing"

	"actormq/internal/testkit/brokertest"
)

func TestCommandsForDestinationsAndTheirMessages(t *testing.T) {
	t.Parallel()
	s := shellFor(t, brokertest.Start(t))
	s.expect("created queue://orders", "queue", "create", "orders")
	s.expect("paused queue://orders", "queue", "pause", "orders")
	s.expect("created subscription://billing:all", "subscriber", "create", "billing", "all", "mqtt://lab/#")
	s.fails("not the address of a queue", "queue", "delete", "subscription://billing:all")
	s.expect("deleted subscription://billing:all", "subscriber", "delete", "subscription://billing:all")
	s.expect("created topic://lab.a (mqtt://lab/a)", "topic", "create", "mqtt://lab/a")

	s.run("send", "mqtt://lab/a", "00 ff 0d0a", "--encoding", "hex", "--retain")
	s.expect("default mqtt://lab/a", "retained", "list", "lab/")
	if body := s.run("retained", "show", "lab/a", "--body"); body != "\x00\xff\r\n" {
		t.Fatalf("the body came back as %q", body)
	}
	s.expect("cleared", "retained", "clear", "lab/a")
	s.expect("deleted topic://lab.a", "topic", "delete", "lab.a")
	s.fails("given twice", "send", "orders", "x", "-H", "a=1", "-H", "a=2")

	s.run("send", "orders", "x", "-n", "3", "-H", "table:=4")
	s.expect("moved 1 message", "move", "orders", "held", "--selector", "table = 4", "--limit", "1")
	s.fails("at least one of the flags", "delete", "orders")
	s.expect("deleted 1 message", "delete", "orders", "--selector", "table = 4", "--limit", "1")
	s.expect("1\n", "browse", "orders", "--count")

	id := strings.TrimSpace(s.run("send", "orders", "later", "--delay", "1h"))
	s.run("send", "orders", "hourly", "--delay", "1h", "-H", "AMQ_SCHEDULED_PERIOD=3600000", "-H", "AMQ_SCHEDULED_REPEAT=-1")
	s.expect("for ever, every 1h0m0s", "scheduled", "list", "orders")
	s.fails("--all", "scheduled", "cancel")
	s.expect("cancelled 1 message", "scheduled", "cancel", "--id", id)
	s.expect("deleted queue://orders", "queue", "delete", "orders")
	s.expect(`"total":0`, "scheduled", "list", "--json")
}
